from _regfast.base.memory cimport Owner

cdef enum:
    MEMORY = 8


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
