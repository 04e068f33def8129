from _regfast.base.memory cimport Owner
from _regfast.design.matrix cimport DenseMatrix


cdef bint seems_whole(DenseMatrix X) except -1


cdef class WholeBlock(Owner):
    cdef int p, width, length
    cdef Py_ssize_t ld
    cdef short* cells  # these three have a part for each thread
    cdef double* sums
    cdef double* spare
    cdef int* counting

    cdef bint take(
        self, const double* block, int n, const double* weights, int part
    ) noexcept nogil
    cdef void add_gram(
        self, const double* block, int n, double weight, int part, double* out
    ) noexcept nogil
