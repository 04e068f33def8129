from _regfast.base.table cimport Indices, Variant


cdef class CallMatrix:
    cdef const unsigned char[::1] data, tail
    cdef const Py_ssize_t[::1] starts
    cdef Py_ssize_t tail_start
    cdef int n

    cdef Variant variant(self, int column, const double* values) noexcept nogil
    cdef void dots_of(
        self, Indices columns, const double* values, const double* vector, double* out
    ) noexcept nogil


cdef inline int call_at(const unsigned char* calls, int person) noexcept nogil:
    return calls[person >> 2] >> 2 * (person & 3) & 3


cdef inline int dealt(int person, int n_lanes, int per_lane) noexcept nogil:
    """A person's place in a vector that meets calls in single precision or as whole numbers.

    A chunk of calls is loaded as words, `per_lane` calls in each. The kernels take the first call
    of every word, then the second, and so on, so the other vector is laid out in that order.
    """
    cdef int within = person & (n_lanes * per_lane - 1)
    return person - within + within % per_lane * n_lanes + within // per_lane
