from _regfast.base.memory cimport Owner
from _regfast.base.table cimport Side
from _regfast.design.design cimport Design
from _regfast.family.family cimport Family
from _regfast.penalty.working_set cimport WorkingSet


cdef class Loss(Owner):
    cdef public bint has_unit_columns  # their mean squares are at most 1
    cdef WorkingSet working
    cdef Design design  # this and the family are None if the loss has no rows at hand
    cdef Family family
    cdef bint screened  # columns may be left out of the working set: takes a design, or `neg_grad`
    cdef int n_features, n_outputs, repeat
    cdef double n_rows
    cdef readonly bint quadratic
    cdef double value, rounding, peak_curvature

    cdef int admit(self, int start) except -1 nogil
    cdef int retire(self) except -1 nogil
    cdef int evaluate(self) except -1 nogil
    cdef double neg_grad(self, int index) noexcept nogil
    cdef int remember(self) except -1 nogil
    cdef int freeze(self) except -1 nogil
    cdef int hessian_rows(self, int start, double* out, Py_ssize_t ld) except -1 nogil
    cdef int class_rows(self, int start, double* out, Py_ssize_t ld) except -1 nogil
    cdef int hessian_times(self, int count, const double* moves, double* out) except -1 nogil
    cdef double dual_excess(self, double scale, double enough) except? -1 nogil
    cdef Side side(self, double sign) noexcept nogil
    cdef double projection_gap(self, const double* moves) except -1 nogil
    cdef double evaluation_cost(self) noexcept nogil
    cdef double hessian_cost(self) noexcept nogil
