from _regfast.base.memory cimport Owner
from _regfast.base.table cimport Drift, Vectors
from _regfast.design.design cimport Design
from _regfast.family.family cimport Family
from _regfast.loss.loss cimport Loss
from _regfast.penalty.penalty cimport Penalty

ctypedef struct Trend:  # of an entry penalty, as alpha falls
    float alpha, entry_penalty, slope


cdef class Screen(Owner):
    cdef Loss loss
    cdef Design design
    cdef Family family
    cdef Penalty penalty
    cdef int n_outside, n_unscreened
    cdef double unit, largest_reach, outside
    cdef double following
    cdef Trend* trends
    cdef float* bounds
    cdef float* reach
    cdef float* peak_reach
    cdef double* residual
    cdef double* earlier
    cdef double* inverse_weights
    cdef bint uses_peak, outdated

    cdef int* suspects
    cdef int* chosen
    cdef double* urgency
    cdef int n_chosen, n_doubtful
    cdef int* columns
    cdef int* places
    cdef int* ends
    cdef double* estimates

    cdef void enter(self, int block) noexcept nogil
    cdef void leave(self, int block) noexcept nogil
    cdef int scan(self, double watch, double proof, int most, int guesses) except -1 nogil
    cdef int scan_lanes(
        self, Vectors residuals, const double* scales, double watch, int most
    ) except -1 nogil
    cdef double entry_bound(self, double slack) noexcept nogil

    cdef int watch_rows(self) except -1
    cdef Drift follow_residual(self) noexcept nogil
    cdef int examine(
        self, int count, bint fine, double watch, double proof, int guesses
    ) except -1 nogil
    cdef int drop_far(self, int count, double level) noexcept nogil
    cdef int estimate(self, int count, bint fine) except -1 nogil
    cdef void keep_most_urgent(self, int most) noexcept nogil


cdef class ExactScreen(Screen):
    pass
