"""Which blocks join the working set, and which leave it."""

from libc.math cimport INFINITY

from _regfast.penalty cimport elastic_net as net
from _regfast.penalty.penalty cimport (
    block_of, index_of, is_penalised, member_of, threshold_of, width_of,
)

cdef enum:
    FEWEST = 16  # the working set at most doubles at a time, or grows by this many blocks

cdef double BULK = 0.5  # the share of the watched level down to which blocks join in bulk


cdef class Admission(Owner):
    """Coordinates past the loss's features are intercepts. Without a screen, every block joins."""

    def __init__(self, InnerSolver inner, Screen screen):
        self.inner, self.screen = inner, screen
        self.penalty, self.working = inner.model.penalty, inner.working
        self.first_intercept = inner.loss.n_features * inner.loss.n_outputs

    cdef int admit_all(self, Kind kind) except -1 nogil:
        """Returns how many joined. The unpenalised come first, in the Cholesky factor too."""
        cdef int block, count = 0, n_blocks = self.penalty.n_blocks
        cdef int n_intercepts = self.penalty.n_coordinates - self.first_intercept
        cdef bint penalised
        self.reserve(&self.listed, (n_blocks + 1) * sizeof(int))  # a reject is written too
        if kind == INTERCEPT:
            for count in range(n_intercepts):
                self.listed[count] = n_blocks - n_intercepts + count
            return self.admit(self.listed, n_intercepts)
        if kind == NEEDED_AT_ONCE and self.screen is not None and not self.screen.n_unscreened:
            return 0
        for penalised in range(2):
            for block in range(n_blocks - n_intercepts):
                self.listed[count] = block
                count += (
                    is_penalised(self.penalty, block) == penalised
                    and threshold_of(self.penalty, block) < INFINITY
                    and self.penalty.needed_at_once(block) == (kind == NEEDED_AT_ONCE)
                )
        return self.admit(self.listed, count)

    cdef int scan(self, double watch, double proof) except -1 nogil:
        """Admits the blocks that screening asks for, and returns their number.

        Mere guesses may not swell the working set past about three times the model.
        """
        cdef int guesses = max(3 * (self.working.n_nonzero() + FEWEST) - self.working.size, 0)
        cdef int most = self.most_newcomers()
        guesses = most if self.in_bulk() else guesses
        self.screen.scan(watch, proof, most, guesses)
        if self.screen.n_chosen and self.in_bulk():
            self.screen.scan(BULK * watch, proof, most, most)
        return self.admit_chosen()

    cdef int most_newcomers(self) noexcept nogil:
        return max(FEWEST, self.working.size // max(self.working.widest, 1))

    cdef int admit_chosen(self) except -1 nogil:
        cdef int k
        for k in range(self.screen.n_chosen):
            self.screen.enter(self.screen.chosen[k])
        return self.admit(self.screen.chosen, self.screen.n_chosen)

    cdef bint in_bulk(self) noexcept nogil:
        """Whether any admission costs a pass over tall data, so that they had better be few."""
        return self.screen.design is not None and self.screen.design.streams and not (
            self.screen.design.packs_freely
        )

    cdef int admit(self, const int* blocks, int count) except -1 nogil:
        cdef int k, m, start = self.working.size
        cdef Coordinate* coords
        for k in range(count):
            coords = self.working.grow(width_of(self.penalty, blocks[k]))
            for m in range(coords.width):
                coords[m].member = member_of(self.penalty, blocks[k], m)
                coords[m].index = index_of(self.penalty, blocks[k], m)
                coords[m].output = coords[m].index % self.inner.loss.n_outputs
                self.penalty.describe(coords + m)
        if count:
            self.inner.loss.admit(start)
            self.inner.extend(start)
        return count

    cdef double find_alpha_max(self) except -1 nogil:
        """The alpha at which the first penalised block moves, once the unpenalised are fitted."""
        cdef double largest
        if self.screen is None:
            self.admit_all(ORDINARY)
        largest = self.largest_entry()
        while self.screen is not None and self.scan(largest, largest):
            largest = self.largest_entry()
            if not 0 < largest < self.screen.outside:
                break
        return largest

    cdef double largest_entry(self) noexcept nogil:
        """A negative gradient that is only rounding, as after an exact fit, does not count."""
        cdef double entry, largest = 0, rounding = 1e-13 * (1 + self.working.norm())
        cdef int i
        for i in range(self.working.size):
            if self.working.coords[i].width:
                entry = net.entry_penalty(self.penalty, self.working.coords + i)
                if entry * net.threshold(1, self.working.coords + i) > rounding:
                    largest = max(largest, entry)
        return largest

    cdef int drop_idle(self, double watch) except -1 nogil:
        """Drops the zeros whose entry penalty is below `watch`, once there are enough of them."""
        cdef const Coordinate* block
        cdef int i, count = 0
        cdef double level = BULK * watch if self.in_bulk() else watch
        cdef bint idle = False
        self.reserve(&self.listed, self.working.size * sizeof(int))
        for i in range(self.working.size):
            block = self.working.coords + i
            idle = self.is_idle(block, level) if block.width else idle
            self.listed[count] = i
            count += not idle
        if self.working.size - count <= FEWEST + count // 16:
            return 0
        for i in range(self.working.size):
            block = self.working.coords + i
            if block.width and self.is_idle(block, level):
                self.screen.leave(block_of(self.penalty, block.member))
        return self.inner.keep(self.listed, count)

    cdef bint is_idle(self, const Coordinate* block, double watch) noexcept nogil:
        """Forecasts need the past coefficients, so those must be zero too."""
        cdef int k
        for k in range(block.width):
            if block[k].coef != 0 or block[k].past_coef[1] != 0 or block[k].past_coef[2] != 0:
                return False
        return net.threshold(1, block) > 0 and net.entry_penalty(self.penalty, block) < watch
