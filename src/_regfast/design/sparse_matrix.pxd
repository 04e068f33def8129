cdef class SparseMatrix:
    cdef readonly object array
    cdef const double[::1] values
    cdef const int[::1] rows
    cdef const Py_ssize_t[::1] starts


cdef inline bint is_turn(unsigned int k, int part, int parts) noexcept nogil:
    """Threads take short runs of columns in turns, since long columns tend to lie together."""
    return (k // 32 * 40503 & 0xffff) * parts >> 16 == part
