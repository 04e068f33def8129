"""The penalty's factors, bounds and blocks. The maths for one coefficient is in elastic_net.pxd."""

from libc.math cimport INFINITY, fabs


cdef class Penalty(Owner):
    """P(b) = alpha * sum_j (l1_j |b_j| + l2_j b_j^2 / 2), for lower_j <= b_j <= upper_j.

    The arrays have one entry per coordinate. An infinite `l1` excludes the coordinate.
    """

    def __init__(self, l1, l2, lower=None, upper=None):
        self.l1, self.l2, self.lower, self.upper = l1, l2, lower, upper
        self.n_blocks = len(l1)
        self.bounded = lower is not None

    # Any block, by its number

    cdef void describe(self, Slot* slot) noexcept nogil:
        """Gives a slot its coordinate's factors and bounds, and moves it within those."""
        cdef int j = slot.coordinate
        slot.l1, slot.l2 = self.l1[j], self.l2[j]
        slot.lower = self.lower[j] if self.bounded else -INFINITY
        slot.upper = self.upper[j] if self.bounded else INFINITY
        slot.coef = min(max(slot.coef, slot.lower), slot.upper)

    cdef bint needed_at_once(self, int block) noexcept nogil:
        """Whether no alpha is large enough to hold the block at zero."""
        cdef int j = member_of(self, block, 0)
        return self.l1[j] == 0 or self.bounded and (self.lower[j] > 0 or self.upper[j] < 0)

    cdef void pressures(self, Indices blocks, double* pulls, double* errors) noexcept nogil:
        """Turns the blocks' pulls, and their errors, into one entry for each block.

        `pulls` gets the alpha above which zero is optimal, and `errors` the same at worst.
        """
        cdef double force, reach
        cdef int k, j
        for k in range(blocks.count):
            j = blocks.at[k]
            force, reach = fabs(pulls[k]), 1 / self.l1[j]
            if self.bounded:
                force = max(pulls[k] if self.upper[j] > 0 else -INFINITY,
                            -pulls[k] if self.lower[j] < 0 else -INFINITY)
            pulls[k], errors[k] = force * reach, (force + errors[k]) * reach

    # A subclass that describes some slots as `custom` overrides these. See elastic_net.pxd.

    cdef double entry(self, const Slot* block) noexcept nogil:
        return 0

    cdef double value(self, const Slot* block) noexcept nogil:
        return 0

    cdef double prox(
        self, const Slot* block, const double* pulls, double damping, double* out
    ) noexcept nogil:
        return 0

    cdef void confine(self, const Slot* block, double* guess) noexcept nogil:
        pass

    cdef bint on_face(self, const Slot* block) noexcept nogil:
        return False

    cdef void slope(self, const Slot* block, double* out) noexcept nogil:
        pass

    cdef void bend(self, const Slot* block, const double* direction, double* out) noexcept nogil:
        pass

    cdef double room(self, const Slot* block, const double* direction) noexcept nogil:
        return 0

    cdef double dual_scale(self, const Slot* block, double slack) noexcept nogil:
        return 0

    cdef double gap(self, const Slot* block, double scale, double slack) noexcept nogil:
        return INFINITY
