"""A loss of one output whose rows are elsewhere, so that each evaluation is a call to Python."""

import numpy as np

from _regfast.loss.loss cimport Loss
from _regfast.penalty.working_set cimport Slot


cdef class PassLoss(Loss):
    """Both callables take all the coefficients, with the intercept last.

    `gradient` returns the value, the pulls and Pearson's statistic, sum(residual^2 / curvature).
    `hessian` returns the whole matrix. The two costs are theirs, in rough nanoseconds.
    """

    cdef object gradient, hessian, point
    cdef const double[::1] pulls
    cdef const double[:, ::1] frozen
    cdef double pearson, cost_of_gradient, cost_of_hessian

    def __init__(self, int n_features, gradient, hessian, double gradient_cost,
                 double hessian_cost):
        super().__init__(n_features, 1, False)
        self.gradient, self.hessian = gradient, hessian
        self.cost_of_gradient, self.cost_of_hessian = gradient_cost, hessian_cost

    cdef int admit(self, int start) except -1 nogil:
        """Nothing is screened, so every slot joins before a solution is remembered."""
        cdef Slot* slot
        cdef int i
        for i in range(start, self.working.size):
            slot = self.working.slots + i
            slot.pull = self.pulls[slot.coordinate]
        return 0

    cdef int evaluate(self) except -1 nogil:
        cdef int i
        with gil:
            self.point = np.zeros(self.n_features + 1)
            for i in range(self.working.size):
                self.point[self.working.slots[i].coordinate] = self.working.slots[i].coef
            self.value, self.pulls, self.pearson = self.gradient(self.point)
        return self.admit(0)

    cdef int freeze(self) except -1 nogil:
        with gil:
            self.frozen = self.hessian(self.point)
            self.peak_curvature = np.diagonal(self.frozen).max()
        return 0

    cdef int hessian_rows(self, int start, double* out, Py_ssize_t ld) except -1 nogil:
        cdef const Slot* slots = self.working.slots
        cdef int i, k
        for i in range(self.working.size):
            for k in range(start if i < start else 0, self.working.size):
                out[i * ld + k] = self.frozen[slots[i].coordinate, slots[k].coordinate]
        return 0

    cdef double dual_excess(self, double scale) except? -1 nogil:
        """A bound that needs no pass: a Kullback-Leibler divergence is at most the chi-square."""
        return (1 - scale) * (1 - scale) * self.pearson

    cdef double evaluation_cost(self) noexcept nogil:
        return self.cost_of_gradient

    cdef double hessian_cost(self) noexcept nogil:
        return self.cost_of_hessian
