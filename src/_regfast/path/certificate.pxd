cimport cython

from _regfast.loss.loss cimport Loss
from _regfast.path.screening cimport Screen
from _regfast.penalty.penalty cimport Penalty
from _regfast.penalty.working_set cimport WorkingSet
from _regfast.quadratic.newton cimport Newton


@cython.final
cdef class Certificate:
    cdef Loss loss
    cdef WorkingSet working
    cdef Penalty penalty
    cdef Newton newton
    cdef Screen screen
    cdef bint has_free
    cdef double norm, floor, slope, typical_move, violation, decrement

    cdef int measure(self) except -1 nogil
    cdef double gap(self, bint whole, double target) except -1 nogil
    cdef double spill(self, double slack) noexcept nogil
    cdef inline double violation_at(self, int i) noexcept nogil
    cdef inline double slack(self, int i) noexcept nogil
    cdef bint is_held(self, int i, double target) noexcept nogil
    cdef bint is_projected(self, int i) noexcept nogil
    cdef double penalty_part(self, double scale) noexcept nogil
