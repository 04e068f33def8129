from _regfast.base.memory cimport Owner
from _regfast.family.family cimport Family


cdef class Float32Hessian(Owner):
    cdef Family family
    cdef Py_ssize_t ld
    cdef int repeat
    cdef double reduction  # of the moves, past which its rounding would make sweeps useless
    cdef float* columns  # times the root of the curvature
    cdef float* v
    cdef double* roots
    cdef double* inverse_roots

    cdef int renew(self) except -1 nogil
    cdef int append(self, int row, const double* column) except -1 nogil
    cdef void keep(self, const int* kept, int count) noexcept nogil
    cdef void open(self, const double* image) noexcept nogil
    cdef void close(self, double* image) noexcept nogil
    cdef double read(self, int i, int output) noexcept nogil
    cdef void add(self, int i, int output, double move) noexcept nogil
