from _regfast.base.memory cimport Owner
from _regfast.base.table cimport MEMORY

cdef enum:
    MIX_EVERY = 4  # sweeps between two extrapolations, and between two visits to the zeros
    RARE = 20  # entries, up to which a column is visited twice in a sweep


cdef bint mixing_weights(
    const double* overlaps, int size, double jitter, double* out
) noexcept nogil


cdef class Anderson(Owner):
    cdef double* records
    cdef int n_errors, n_values, count
    cdef Py_ssize_t ld
    cdef double[MEMORY][MEMORY] overlaps
    cdef double[MEMORY] weights

    cdef int restart(self, int n_errors, int n_values) except -1 nogil
    cdef double* next_record(self) noexcept nogil
    cdef bint commit(self) noexcept nogil
    cdef void mix(self, int first, int count, double* out) noexcept nogil
