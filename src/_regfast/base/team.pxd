from cpython.pythread cimport PyThread_type_lock

ctypedef void (*Task)(void* context, int part, int parts) noexcept nogil

cdef enum:
    MOST_THREADS = 64


cdef class Team:
    cdef readonly int size
    cdef readonly object on_poll
    cdef public long n_solved
    cdef list threads
    cdef (PyThread_type_lock)[MOST_THREADS] offered, finished
    cdef Task task
    cdef void* context
    cdef int n_parts
    cdef bint started, closing
    cdef double shared_work, next_poll

    cdef int parts(self, double work) noexcept nogil
    cdef int run(self, Task task, void* context, double work) except -1 nogil
    cdef void share(self, Task task, void* context, int parts) noexcept nogil
    cdef int poll(self) except -1 nogil


cdef inline Py_ssize_t part_start(Py_ssize_t count, int part, int parts) noexcept nogil:
    """Where a part of range(count) starts; a multiple of 8, unless it is the end."""
    return count if part == parts else count * part // parts // 8 * 8
