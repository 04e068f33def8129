"""The penalised quadratic model of the loss, and the one coordinate descent sweep."""

from _regfast.penalty cimport elastic_net as net
from _regfast.penalty.working_set cimport Coordinate
from _regfast.quadratic.hessian cimport add, read


cdef class QuadraticModel(Owner):
    """m(b) = -neg_grad @ d + d @ H @ d / 2 + P(b), for the move d = b - anchor.

    `image` stands for d; see hessian.pyx. For squared error this is the objective itself, up to a
    constant.
    """

    def __init__(self, Hessian hessian, Penalty penalty):
        self.hessian, self.penalty = hessian, penalty
        self.working, self.team = hessian.working, hessian.team

    cdef bint can_factor(self) noexcept nogil:
        """A factor that only steps in for stalled sweeps must be quick to make."""
        return self.is_direct() or self.hessian.by_class or (
            self.hessian.stored and self.working.size <= LARGEST_SPARE_FACTOR
        )

    cdef bint is_direct(self) noexcept nogil:
        """Whether Newton steps do most of the work. A curved penalty would outdate each factor."""
        return self.hessian.stored and self.hessian.repeat == 1 and not self.penalty.curved

    cdef int anchor(self) except -1 nogil:
        """Takes the coordinates' negative gradients to be those at their current coefficients."""
        cdef int i
        self.zeros(&self.image, self.hessian.length * sizeof(double))
        self.reserve(&self.neg_grads, self.working.widest * sizeof(double))
        self.reserve(&self.proposal, self.working.widest * sizeof(double))
        self.reserve(&self.anchors, self.working.size * sizeof(double))
        self.reserve(&self.moves, self.working.size * sizeof(double))
        for i in range(self.working.size):
            self.anchors[i] = self.working.coords[i].coef
        self.hessian.rough = False
        return 0

    cdef int settle(self) except -1 nogil:
        """Makes a rough image exact."""
        cdef int i
        if self.hessian.rough:
            for i in range(self.working.size):
                self.moves[i] = self.working.coords[i].coef - self.anchors[i]
            self.hessian.loss.hessian_times(self.working.size, self.moves, self.image)
        self.hessian.rough = False
        return 0

    cdef int count_step(self) except -1 nogil:
        self.steps_left -= 1
        return self.team.poll() if self.hessian.length > 100 or self.steps_left % 64 == 0 else 0

    cdef double sweep(self, Indices blocks, double damping, double negligible) except -1 nogil:
        """Minimises over each block in turn, given by its start. Returns the largest move.

        A `damping` above 1 makes each move fall short. A zero stays put for a negligible gain.

        Friedman, Hastie and Tibshirani (2010), "Regularization paths for generalized linear models
        via coordinate descent".
        """
        cdef bint float32 = not self.hessian.stored and self.hessian.float32 is not None
        cdef double neg_grad, proposal, move, largest = 0
        cdef Coordinate* block
        cdef int i, k
        if float32:
            self.hessian.float32.open(self.image)
        for k in range(blocks.count):
            i = blocks.at[k]
            block = self.working.coords + i
            if block.custom:
                move = visit(
                    self, i, block.width, float32, damping, negligible, self.neg_grads,
                    self.proposal,
                )
            else:  # the same, but compiled for one coefficient
                move = visit(self, i, 0, float32, damping, negligible, &neg_grad, &proposal)
            largest = max(largest, move)
        if float32:
            self.hessian.float32.close(self.image)
        self.count_step()
        return largest

    cdef void land(self, const double* guess) noexcept nogil:
        """Moves to a guess that the image already stands for, keeping the active set and signs."""
        cdef Coordinate* block
        cdef double* confined = self.moves
        cdef int i
        for i in range(self.working.size):
            confined[i] = guess[i]
        for i in range(self.working.size):
            block = self.working.coords + i
            if block.width:
                net.confine(self.penalty, block, confined + i)
            if confined[i] != guess[i]:
                add(self.hessian, i, confined[i] - guess[i], self.image)
            block.coef = confined[i]

    cdef double penalty_value(self) noexcept nogil:
        cdef double total = 0
        cdef int i
        for i in range(self.working.size):
            if self.working.coords[i].width:
                total += net.value(self.penalty, self.working.coords + i)
        return total

    cdef double value(self) noexcept nogil:
        cdef double total = 0
        cdef int i
        for i in range(self.working.size):
            self.moves[i] = self.working.coords[i].coef - self.anchors[i]
            total -= self.working.coords[i].neg_grad * self.moves[i]
        return total + self.hessian.energy(self.moves, self.image) / 2 + self.penalty_value()


cdef inline double visit(
    QuadraticModel model, int i, int custom_width, bint float32, double damping, double negligible,
    double* neg_grads, double* proposal,
) noexcept nogil:
    """Minimises over the block that starts at coordinate i; `custom_width` is 0 for a plain one."""
    cdef Coordinate* block = model.working.coords + i
    cdef double move, step
    cdef int k
    for k in range(custom_width or 1):
        neg_grads[k] = block[k].neg_grad - (
            model.hessian.float32.read(i + k, block[k].output) if float32
            else read(model.hessian, i + k, model.image)
        )
    if custom_width:
        move = model.penalty.prox(block, neg_grads, damping, proposal)
    else:
        move = net.lone_prox(model.penalty.alpha, block, neg_grads[0], damping, proposal)
    if move > negligible or block.coef != 0:
        for k in range(custom_width or 1):
            step = proposal[k] - block[k].coef
            if float32:
                model.hessian.float32.add(i + k, block[k].output, step)
            else:
                add(model.hessian, i + k, step, model.image)
            block[k].coef = proposal[k]
    return move
