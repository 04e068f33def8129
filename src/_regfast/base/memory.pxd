cdef enum:
    MOST_ARRAYS = 24


cdef class Owner:
    cdef (void**)[MOST_ARRAYS] fields
    cdef int n_fields
    cdef void* patchy_field  # an array that is filled only here and there, so its pages stay small

    cdef int reserve(self, void* field, size_t size) except -1 nogil
    cdef int scratch(self, void* field, size_t size) except -1 nogil
    cdef int zeros(self, void* field, size_t size) except -1 nogil
    cdef int count_up(self, int** field, int count) except -1 nogil
    cdef int square(self, double** field, Py_ssize_t* ld, int used, int size) except -1 nogil
    cdef void release(self, void* field) noexcept nogil


cdef inline Py_ssize_t padded(Py_ssize_t count, Py_ssize_t multiple) noexcept nogil:
    return (count + multiple - 1) // multiple * multiple


cdef inline Py_ssize_t spacing(Py_ssize_t count) noexcept nogil:
    """An odd number of cache lines for `count` doubles, so columns do not share cache sets."""
    return padded(count, 8) | 8
