"""The cost model that chooses between the stored and the implicit Hessian.

Costs are rough nanoseconds. They are counted, not clocked, so an input always takes the same route.
"""

from _regfast.quadratic.model cimport LARGEST_SPARE_FACTOR

cdef enum:
    CROWDED = 8  # steps a penalty, above which many columns are taken to compete
    FEW_ROWS = 100  # up to here a Gram matrix is quick anyway, and gives more digits

# Running means over the penalties. Each new one counts for 1 / memory.
cdef double FIRST_SWEEPS = 12  # the sweeps that a penalty is expected to take, before any has
cdef double FIRST_PRODUCTS = 40  # the same for a Hessian by classes
cdef double SWEEPS_MEMORY = 3, STEPS_MEMORY = 4

# Margins that keep the choice from going to and fro
cdef double DROP_MARGIN = 2  # a Gram matrix goes once it costs this many times the sweeps,
cdef double WIDE_DISCOUNT = 5  # or just their cost over this, if the model is wide:
cdef double WIDE = 1.3  # it has this many non-zeros for each row
cdef double BUILD_MARGIN = 3  # penalties that the sweeps' regret must pay for, beside the matrix
cdef double BATCH_MARGIN = 2  # the same for each lane of a batch
cdef double REGROWTH = 1.3  # of the working set, before sweeps that lost get another chance
cdef double COUPLED_GRAM_SIZE = 1000  # up to here, a loss that couples rows keeps its Gram matrix
cdef double PASS_BOUND = 3  # the cost of an evaluation over that of a solve, for a batch to pay

# Nanoseconds with a stored Hessian, for each power of the working set's size
cdef double FACTOR_SQUARE = 2, FACTOR_CUBE = 0.007  # a new Cholesky factor
cdef double SOLVE_LINEAR = 100, SOLVE_SQUARE = 0.3  # minimising the model once
cdef double PENALTY_SQUARE = 0.4, PENALTY_CUBE = 0.004  # one penalty's solves, and a refresh
cdef double SWEEP_LINEAR = 15, SWEEP_SQUARE = 0.15  # one sweep
cdef double SWEEP_ENTRY = 0.4  # and for each entry, if the Gram matrix is sparse

cdef double NEWTON_SWEEPS = 40  # the worth of one penalty's steps on a factor that is a little old
cdef double SWEEPS_PER_SOLVE = 3  # to minimise the model once with the implicit Hessian
cdef double SOFTMAX_VISIT = 5  # times a plain one, as it also keeps up the mean over the classes
cdef double CLASS_PRODUCT = 0.6  # a product with the Hessian by classes, over an evaluation
cdef double BLOCK_VISIT = 0.4  # a visit within a block, as a fraction of a lone one
cdef double QUADRATIC_REFRESH = 0.05, CURVED_REFRESH = 0.2  # of the Hessian, for each penalty


cdef double factor_cost(double size, bint factored) noexcept nogil:
    """Of copying a Hessian of this size, and of its Cholesky factor if one is made."""
    return size * size * (FACTOR_SQUARE + FACTOR_CUBE * size * factored)


cdef class Costs:
    """No Gram matrix has more than `most_stored` rows, unless the loss has no other Hessian."""

    def __init__(self, QuadraticModel model, bint free_choice, int most_stored):
        self.model, self.loss, self.most_stored = model, model.hessian.loss, most_stored
        self.can_be_implicit = self.loss.design is not None
        self.can_switch = free_choice and self.can_be_implicit and (
            model.hessian.design.packs_freely or model.hessian.splits
        )
        self.usual_sweeps = FIRST_PRODUCTS if model.hessian.splits else FIRST_SWEEPS
        if self.can_be_implicit and not model.hessian.family.separable:
            self.committed_size = COUPLED_GRAM_SIZE  # its implicit Hessian is a slow bound

    cdef bint should_drop_gram(self) noexcept nogil:
        if not self.fits():
            return self.can_be_implicit
        if not self.can_switch or self.model.working.size <= self.committed_size:
            return False
        cdef double sweeping = self.usual_sweeps * self.implicit_sweep()
        cdef double n_rows = max(self.model.hessian.design.n * self.loss.n_outputs, FEW_ROWS)
        # Far more features than rows takes a strong L2 term, under which sweeps converge fast.
        return self.stored_penalty() > DROP_MARGIN * sweeping or (
            self.stored_penalty() > sweeping / WIDE_DISCOUNT
            and self.model.working.n_nonzero() > WIDE * n_rows
        )

    cdef bint should_build_gram(self) noexcept nogil:
        """Whether `regret`, the sweeps' extra cost so far, would have paid for a Gram matrix."""
        return self.can_switch and self.fits() and (
            self.regret > self.loss.hessian_cost() + BUILD_MARGIN * self.stored_penalty()
        )

    cdef bint lanes_have_lost(self, int n_lanes) noexcept nogil:
        """Whether a Gram matrix would beat a batch's sweeps, which spare each lane a pass."""
        cdef double each = self.stored_penalty() + self.loss.evaluation_cost()
        return self.should_build_gram() and (
            self.regret > self.loss.hessian_cost() + BATCH_MARGIN * n_lanes * each
        )

    cdef bint is_pass_bound(self) noexcept nogil:
        """Whether passes over the data cost so much more than steps that lanes pay."""
        return self.loss.evaluation_cost() > PASS_BOUND * self.solve()

    cdef bint is_crowded(self) noexcept nogil:
        """Whether so many columns compete that a sweep from a rough start admits wrong ones."""
        return self.usual_steps > CROWDED

    cdef bint prefers_newton(self) noexcept nogil:
        """Whether the slowest penalty's sweeps would have paid for factors and steps on them."""
        cdef double sweeping = max(self.most_sweeps, self.sweeps) * self.stored_sweep()
        return self.model.can_factor() and sweeping > self.newton_penalty()

    cdef double renewal(self) noexcept nogil:
        """The cost of taking a new Hessian."""
        cdef double size = self.model.working.size
        if self.model.hessian.reads_rows():
            return self.implicit_sweep()
        if self.model.hessian.by_class:
            return self.loss.hessian_cost() / self.loss.n_outputs + self.loss.evaluation_cost()
        if not self.model.hessian.stored:
            return self.model.hessian.sparse_gram.cost
        return self.loss.hessian_cost() + factor_cost(
            size, self.model.is_direct() or self.prefers_newton()
        )

    cdef double solve(self) noexcept nogil:
        """The cost of minimising the model once."""
        cdef double size = self.model.working.size
        if self.model.hessian.stored:
            return size * (SOLVE_LINEAR + SOLVE_SQUARE * size)
        return SWEEPS_PER_SOLVE * self.implicit_sweep()

    cdef void commit_to_gram(self) noexcept nogil:
        """Sweeps have proved slow, so they get no new chance until the working set has grown."""
        self.usual_sweeps = max(self.usual_sweeps, self.sweeps)
        self.committed_size = max(self.committed_size, REGROWTH * self.model.working.size)

    cdef void count_sweeps(self, int count) noexcept nogil:
        self.sweeps += count
        if not self.model.hessian.stored:
            self.regret += count * self.implicit_sweep()

    cdef void count_penalty(self, long long steps) noexcept nogil:
        if not self.model.is_direct():
            self.usual_sweeps += (self.sweeps - self.usual_sweeps) / SWEEPS_MEMORY
            self.regret = max(0, self.regret - self.stored_penalty())
        self.usual_steps += (steps - self.usual_steps) / STEPS_MEMORY
        self.most_sweeps, self.sweeps = max(self.most_sweeps, self.sweeps), 0

    cdef bint fits(self) noexcept nogil:
        return self.model.working.size // self.loss.repeat <= self.most_stored

    cdef double implicit_sweep(self) noexcept nogil:
        if self.model.hessian.sparse_gram is not None:
            return SWEEP_LINEAR * self.model.working.size + (
                SWEEP_ENTRY * self.model.hessian.sparse_gram.n_entries
            )
        if self.model.hessian.splits:
            return CLASS_PRODUCT * self.loss.evaluation_cost()
        cdef double visit = self.model.hessian.design.visit_cost()
        # As measured: it matters for lone coordinates if dense, and for blocks if sparse.
        if self.model.hessian.softmax is not None and (
            self.model.penalty.curved == self.model.hessian.design.sparse
        ):
            visit *= SOFTMAX_VISIT
        return self.model.working.size * visit * (BLOCK_VISIT if self.model.penalty.curved else 1)

    cdef double stored_sweep(self) noexcept nogil:
        cdef double size = self.model.working.size
        return size * (SWEEP_LINEAR + SWEEP_SQUARE * size / self.loss.repeat)

    cdef double newton_penalty(self) noexcept nogil:
        """The cost of one penalty if Newton steps lead, though its curvature outdates a factor."""
        return NEWTON_SWEEPS * self.stored_sweep() + factor_cost(self.model.working.size, True)

    cdef double stored_penalty(self) noexcept nogil:
        """The cost of one penalty with a Gram matrix: solves or sweeps, and part of a refresh."""
        cdef double size = self.model.working.size
        cdef double share = QUADRATIC_REFRESH if self.loss.quadratic else CURVED_REFRESH
        cdef double solving = size * size * (PENALTY_SQUARE + PENALTY_CUBE * share * size)
        if self.model.penalty.curved:
            solving = self.usual_sweeps * self.stored_sweep()
            if size <= LARGEST_SPARE_FACTOR:
                solving = min(solving, self.newton_penalty())
        return solving + share * self.loss.hessian_cost()
