from _regfast.base.memory cimport Owner
from _regfast.loss.loss cimport Loss
from _regfast.penalty.working_set cimport WorkingSet
from _regfast.quadratic.anderson cimport Anderson
from _regfast.quadratic.model cimport Model
from _regfast.quadratic.newton cimport Newton


cdef class Descent(Owner):
    cdef Loss loss
    cdef WorkingSet working
    cdef Model model
    cdef Newton newton
    cdef Anderson anderson
    cdef bint stored, can_switch, can_be_implicit
    cdef bint smooth  # the penalty has no kink or bound, so there is just one face
    cdef int most_stored
    cdef double sweeps, usual_sweeps, regret, usual_steps
    cdef double* mixed

    cdef int extend(self, int start) except -1 nogil
    cdef int renew(self) except -1 nogil
    cdef int keep(self, const int* kept, int count) except -1 nogil
    cdef int minimise(self, double accuracy, double reduction) except -1 nogil
    cdef int finish_penalty(self, long steps) except -1 nogil
    cdef bint is_direct(self) noexcept nogil
    cdef double renewal_cost(self) noexcept nogil
    cdef double solve_cost(self) noexcept nogil

    cdef double sweep_cost(self) noexcept nogil
    cdef double stored_cost(self) noexcept nogil
    cdef int switch(self, bint stored) except -1 nogil
    cdef int settle_pulls(self) except -1 nogil
    cdef int accelerated_sweeps(self, double* accuracy, double reduction) except -1 nogil
