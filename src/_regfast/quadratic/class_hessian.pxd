from _regfast.base.table cimport Indices
from _regfast.quadratic.factor cimport Factor
from _regfast.quadratic.hessian cimport Hessian


cdef class ClassHessian(Hessian):
    cdef int most_stored
    cdef int* sizes  # of the classes
    cdef Py_ssize_t blocks_ld  # `ld` while `gram` holds the blocks, and otherwise 0
    cdef double* spread  # moves, by coordinate

    cdef int rank(self) except -1 nogil


ctypedef struct Shift:  # sums over the active coordinates of one column
    double side, curvature, ridge
    int count
    bint is_penalised


cdef class ClassFactors(Factor):
    cdef list factors
    cdef void** factor_at  # the same, for use without the GIL
    cdef int n_classes
    cdef int* starts  # of each class in `members`
    cdef int* members  # the active coordinates by class, then their places in the active set
    cdef double* by_class
    cdef Shift* shifts

    cdef int sort(self, Indices active) except -1 nogil
    cdef Indices of_class(self, int k) noexcept nogil
    cdef int add_shifts(self, Indices active, const double* side, double* out) except -1 nogil
