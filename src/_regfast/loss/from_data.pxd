cimport cython

from _regfast.base.table cimport Indices
from _regfast.design.design cimport ColumnValues, Pass
from _regfast.loss.loss cimport Loss


@cython.final
cdef class DataLoss(Loss):
    cdef double* past_residuals

    cdef ColumnValues* columns
    cdef int* coord_numbers
    cdef int* positions
    cdef double* values
    cdef double* vectors
    cdef double* products
    cdef double job_scale

    cdef int list_columns(self, int start, int stop, const double* moves=*) except -1 nogil
    cdef Pass listed_pass(self, double* eta, double* residual) noexcept nogil
    cdef int weighted_products(
        self, Indices positions, int output, Indices others, int other, int diagonal
    ) except -1 nogil
    cdef int pair_outputs(
        self, int output, int other, int start, double* out, Py_ssize_t ld, bint by_class
    ) except -1 nogil
    cdef void balance_classes(self) noexcept nogil
    cdef void excess_part(self, int part, int parts) noexcept nogil
    cdef inline int coord_of(self, const ColumnValues* columns, int k) noexcept nogil
    cdef inline int row_of(self, const ColumnValues* columns, int k) noexcept nogil
    cdef int count_before(self, const ColumnValues* columns, int row) noexcept nogil
