"""The penalised quadratic model of the loss, and the one coordinate descent sweep."""

from _regfast.penalty cimport elastic_net as net
from _regfast.penalty.working_set cimport Slot
from _regfast.quadratic.hessian cimport add, read


cdef class Model(Owner):
    """m(b) = -pull @ d + d @ H @ d / 2 + P(b), where d = b - anchor and `image` stands for d.

    For squared error this is the objective itself, up to a constant.
    """

    def __init__(self, Hessian hessian, Penalty penalty):
        self.hessian, self.penalty = hessian, penalty
        self.working, self.team = hessian.working, hessian.team

    cdef bint can_factor(self) noexcept nogil:
        return self.hessian.stored and self.hessian.repeat == 1

    cdef bint is_direct(self) noexcept nogil:
        """Whether Newton steps do most of the work. A curved penalty would outdate each factor."""
        return self.can_factor() and not self.penalty.curved

    cdef int anchor(self) except -1 nogil:
        """Takes the slots' pulls to be those at their current coefficients."""
        cdef int i
        self.zeros(&self.image, self.hessian.length * sizeof(double))
        self.reserve(&self.pulls, self.working.widest * sizeof(double))
        self.reserve(&self.proposal, self.working.widest * sizeof(double))
        self.reserve(&self.anchors, self.working.size * sizeof(double))
        self.reserve(&self.moves, self.working.size * sizeof(double))
        for i in range(self.working.size):
            self.anchors[i] = self.working.slots[i].coef
        return 0

    cdef int count_step(self) except -1 nogil:
        self.steps_left -= 1
        return self.team.poll() if self.hessian.length > 100 or self.steps_left % 64 == 0 else 0

    cdef double sweep(self, Visit which, double damping, double negligible) except -1 nogil:
        """Minimises over each block in turn, and returns the largest move.

        A `damping` above 1 makes each move fall short. A zero stays put for a negligible gain.
        """
        cdef Slot* block
        cdef double pull, proposal, move, largest = 0
        cdef int i, k
        for i in range(self.working.size):
            block = self.working.slots + i
            if not block.width or (
                which != ALL and net.on_face(self.penalty, block) != (which == ON_FACE)
            ):
                continue
            if not block.custom:
                pull = block.pull - read(self.hessian, i, self.image)
                move = net.prox(self.penalty, block, &pull, damping, &proposal)
                if move > (negligible if block.coef == 0 else 0):
                    add(self.hessian, i, proposal - block.coef, self.image)
                    block.coef = proposal
            else:
                self.hessian.read_block(i, self.image, self.pulls)
                for k in range(block.width):
                    self.pulls[k] = block[k].pull - self.pulls[k]
                move = net.prox(self.penalty, block, self.pulls, damping, self.proposal)
                if move > (negligible if block.coef == 0 else 0):
                    for k in range(block.width):
                        self.moves[k] = self.proposal[k] - block[k].coef
                        block[k].coef = self.proposal[k]
                    self.hessian.add_block(i, self.moves, self.image)
            largest = max(largest, move)
        self.count_step()
        return largest

    cdef double violation(self, int i, double* proposal) noexcept nogil:
        """The move that a sweep would make from the anchor, for the block that starts at slot i."""
        cdef const Slot* block = self.working.slots + i
        cdef int k
        if not block.custom:
            return net.prox(self.penalty, block, &block.pull, 1, proposal)
        for k in range(block.width):
            self.pulls[k] = block[k].pull
        return net.prox(self.penalty, block, self.pulls, 1, proposal)

    cdef void land(self, const double* guess) noexcept nogil:
        """Moves to a guess that the image already stands for, but stays on the same face."""
        cdef Slot* block
        cdef double* confined = self.moves
        cdef int i
        for i in range(self.working.size):
            confined[i] = guess[i]
        for i in range(self.working.size):
            block = self.working.slots + i
            if block.width:
                net.confine(self.penalty, block, confined + i)
            if confined[i] != guess[i]:
                add(self.hessian, i, confined[i] - guess[i], self.image)
            block.coef = confined[i]

    cdef double penalty_value(self) noexcept nogil:
        cdef double total = 0
        cdef int i
        for i in range(self.working.size):
            if self.working.slots[i].width:
                total += net.value(self.penalty, self.working.slots + i)
        return total

    cdef double value(self) noexcept nogil:
        cdef double total = 0
        cdef int i
        for i in range(self.working.size):
            self.moves[i] = self.working.slots[i].coef - self.anchors[i]
            total -= self.working.slots[i].pull * self.moves[i]
        return total + self.hessian.energy(self.moves, self.image) / 2 + self.penalty_value()
