from _regfast.base.memory cimport Owner
from _regfast.base.table cimport Lines
from _regfast.design.design cimport Pass


cdef class InPlace(Owner):
    cdef bint is_possible, by_rows
    cdef Lines lines
    cdef const int[::1] rows
    cdef const double[::1] mean, factor
    cdef int p, block_rows
    cdef Py_ssize_t ld  # of the vectors below, each of which ends with the intercept's entry
    cdef double* coefs
    cdef double* spare

    cdef bint takes(self, const Pass* job, int n_threads) except -1 nogil
    cdef double stages(
        self, const Pass* job, int start, int stop, int part, double* sums
    ) noexcept nogil
    cdef void finish(self, const Pass* job, const double* sums) noexcept nogil
