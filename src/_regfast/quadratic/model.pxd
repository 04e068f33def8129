from _regfast.base.memory cimport Owner
from _regfast.base.table cimport Indices
from _regfast.base.team cimport Team
from _regfast.penalty.penalty cimport Penalty
from _regfast.penalty.working_set cimport WorkingSet
from _regfast.quadratic.hessian cimport Hessian

cdef enum:
    LARGEST_SPARE_FACTOR = 2000  # rows of a factor that only steps in for stalled sweeps


cdef class QuadraticModel(Owner):
    cdef WorkingSet working
    cdef Penalty penalty
    cdef Hessian hessian
    cdef Team team
    cdef double* image
    cdef double* anchors
    cdef double* moves
    cdef double* neg_grads
    cdef double* proposal
    cdef long long steps_left

    cdef bint can_factor(self) noexcept nogil
    cdef bint is_direct(self) noexcept nogil
    cdef int anchor(self) except -1 nogil
    cdef int settle(self) except -1 nogil
    cdef int count_step(self) except -1 nogil
    cdef double sweep(self, Indices blocks, double damping, double negligible) except -1 nogil
    cdef void land(self, const double* guess) noexcept nogil
    cdef double penalty_value(self) noexcept nogil
    cdef double value(self) noexcept nogil
