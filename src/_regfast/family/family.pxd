from _regfast.base.memory cimport Owner
from _regfast.base.table cimport Side

cdef enum:
    RUN = 256  # the most rows a separable family is given at once

cdef enum Structure:  # of a family's Hessian in eta, which decides the solver's route
    UNDECLARED
    SQUARED_ERROR  # constant and diagonal, for any number of outputs
    ROW_BY_ROW  # diagonal, for one output
    SOFTMAX  # w * (diag(p) - outer(p, p)) on each row, for the class probabilities p
    COUPLED_ROWS  # the loss is no sum over rows, so it is given all of them at once


cdef class Family(Owner):
    cdef readonly int n, n_outputs
    cdef Py_ssize_t ld
    cdef readonly bint quadratic
    cdef bint separable  # the loss is a sum over rows
    cdef bint kinked  # it is the minorant of a loss with kinks, which needs a solver of its own
    cdef const double[:, ::1] y, offset
    cdef const double[::1] weights
    cdef bint has_offset
    cdef double constant
    cdef double* inverse_weights  # NULL if the weights are equal
    cdef double* trial
    cdef object failure  # an exception that could not be raised where it arose

    cdef double* eta
    cdef double* residual
    cdef double* curvature
    cdef double* probs  # frozen with the curvature; NULL unless the structure is SOFTMAX
    cdef readonly double peak_curvature

    cdef object checked(self, result)
    cdef object rows(self, double* array)
    cdef double evaluate(self, int start, int stop) noexcept nogil
    cdef double evaluate_at(self, int start, int stop, double* eta, double* residual) noexcept nogil
    cdef void freeze(self) noexcept nogil
    cdef double dual_excess(self, int start, int stop, double scale) noexcept nogil
    cdef double rough_excess(self, double scale) noexcept nogil
    cdef Side side(self, double sign) noexcept nogil
    cdef double projection_gap(self, const double* move) except -1 nogil
    cdef const double* coupling(self, int output, int other, double* spare) noexcept nogil
    cdef void weigh(self, int output, int other, const double* z, double* out) noexcept nogil
    cdef void bend(self, int start, int count, double* move) noexcept nogil

    cdef Structure structure(self) noexcept nogil
    cdef double loss(self, int start, int count, double* eta, double* residual) noexcept nogil
    cdef void curve(self, int start, int count) noexcept nogil
    cdef double conjugate_gap(self, int start, int count, double scale) noexcept nogil


cdef inline double rounding_of(double weight, double curvature, double residual) noexcept nogil:
    """A bound on the rounding in one row's residual."""
    return 4e-15 * (weight + curvature + (residual if residual > 0 else -residual))
