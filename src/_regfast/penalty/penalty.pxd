from _regfast.base.memory cimport Owner
from _regfast.base.table cimport Indices
from _regfast.penalty.working_set cimport Slot


cdef class Penalty(Owner):
    cdef double alpha
    cdef int n_blocks
    cdef bint curved, bounded
    cdef const double[::1] l1, l2, lower, upper
    # Block b has the coordinates members[starts[b]:starts[b + 1]]; if these are NULL, just b.
    cdef const int* starts
    cdef const int* members
    cdef const int* blocks  # the block of each coordinate

    cdef void describe(self, Slot* slot) noexcept nogil
    cdef bint needed_at_once(self, int block) noexcept nogil
    cdef void pressures(self, Indices blocks, double* pulls, double* errors) noexcept nogil
    cdef double entry(self, const Slot* block) noexcept nogil

    cdef double value(self, const Slot* block) noexcept nogil
    cdef double prox(
        self, const Slot* block, const double* pulls, double damping, double* out
    ) noexcept nogil
    cdef void confine(self, const Slot* block, double* guess) noexcept nogil

    cdef bint on_face(self, const Slot* block) noexcept nogil
    cdef void slope(self, const Slot* block, double* out) noexcept nogil
    cdef void bend(self, const Slot* block, const double* direction, double* out) noexcept nogil
    cdef double room(self, const Slot* block, const double* direction) noexcept nogil

    cdef double dual_scale(self, const Slot* block, double slack) noexcept nogil
    cdef double gap(self, const Slot* block, double scale, double slack) noexcept nogil


cdef inline int width_of(Penalty penalty, int block) noexcept nogil:
    return penalty.starts[block + 1] - penalty.starts[block] if penalty.starts else 1


cdef inline int member_of(Penalty penalty, int block, int k) noexcept nogil:
    return penalty.members[penalty.starts[block] + k] if penalty.starts else block


cdef inline int block_of(Penalty penalty, int coordinate) noexcept nogil:
    return penalty.blocks[coordinate] if penalty.starts else coordinate
