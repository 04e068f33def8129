from _regfast.base.memory cimport Owner
from _regfast.base.table cimport Indices, WholeVariant
from _regfast.base.team cimport Team
from _regfast.design.byte_sketch cimport Rounded
from _regfast.design.call_matrix cimport CallMatrix

ctypedef struct Levels:  # a code's value is within `miss` of middle + unit * its whole number
    double middle, unit, miss


cdef class CallSketch(Owner):
    cdef CallMatrix matrix
    cdef Team team
    cdef const int[::1] people
    cdef const double[:, ::1] values
    cdef WholeVariant* variants
    cdef Levels* levels

    # By person of the file
    cdef const double[::1] weights
    cdef double* residual
    cdef int* places  # in `whole`
    cdef short* whole
    cdef Rounded rounded

    # The running job
    cdef Indices columns
    cdef double* out
    cdef double* errors

    cdef int observe(self, const double* residual) except -1 nogil
    cdef int estimate(
        self, Indices columns, bint fine, double* values, double* errors
    ) except -1 nogil
    cdef void round_values(self, int column) noexcept nogil
    cdef void coarse_dots(self, int first, int stop) noexcept nogil
    cdef void fine_dots(self, int first, int stop) noexcept nogil
