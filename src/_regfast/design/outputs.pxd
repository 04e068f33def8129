from _regfast.base.memory cimport Owner
from _regfast.design.design cimport ColumnValues, Pass


cdef class SideBySide(Owner):
    cdef Pass job
    cdef ColumnValues coefs, neg_grads
    cdef int* place_of  # each position, among those in use
    cdef int* positions
    cdef double* values

    cdef bint gather(self, const Pass* job, int n_positions) except -1 nogil
    cdef void scatter(self, const Pass* job) noexcept nogil
