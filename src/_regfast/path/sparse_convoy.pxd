from _regfast.path.convoy cimport Convoy
from _regfast.quadratic.lane_descent cimport LaneDescent


cdef class SparseConvoy(Convoy):
    cdef LaneDescent sweeps

    cdef bint is_screening(self) noexcept nogil
    cdef void foresee(self, int k) noexcept nogil
