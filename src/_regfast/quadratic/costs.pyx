"""The cost model that chooses between the stored and the implicit Hessian.

Costs are rough nanoseconds. They are counted, not clocked, so an input always takes the same route.
"""

from _regfast.loss.from_data cimport DataLoss

cdef enum:
    CROWDED = 8  # steps a penalty
    FEW_ROWS = 100  # up to here a Gram matrix is quick anyway, and gives more digits


cdef class Costs:
    """No Gram matrix has more than `most_stored` rows, unless the loss has no other Hessian."""

    def __init__(self, Model model, bint free_choice, int most_stored):
        self.model, self.loss, self.most_stored = model, model.hessian.loss, most_stored
        self.can_be_implicit = isinstance(self.loss, DataLoss)
        self.can_switch = free_choice and self.can_be_implicit and model.hessian.design.packs_freely
        self.usual_sweeps = 12
        if self.can_be_implicit and not model.hessian.family.separable:
            self.committed_size = 1000  # the implicit Hessian is then only a bound, and slow

    cdef bint should_drop_gram(self) noexcept nogil:
        if not self.fits():
            return self.can_be_implicit
        if not self.can_switch or self.model.working.size <= self.committed_size:
            return False
        cdef double sweeping = self.usual_sweeps * self.implicit_sweep()
        cdef double n_rows = max(self.model.hessian.design.n * self.loss.n_outputs, FEW_ROWS)
        # Far more features than rows takes a strong L2 term, under which sweeps converge fast.
        return self.stored_penalty() > 2 * sweeping or (
            self.stored_penalty() > sweeping / 5 and self.model.working.n_nonzero() > 1.3 * n_rows
        )

    cdef bint should_build_gram(self) noexcept nogil:
        """Once the sweeps' extra cost would have paid for it."""
        return self.can_switch and self.fits() and (
            self.regret > self.loss.hessian_cost() + 3 * self.stored_penalty()
        )

    cdef bint lanes_have_lost(self, int n_lanes) noexcept nogil:
        """The same for sweeps that work on this many penalties, and spare each an evaluation."""
        return self.should_build_gram() and self.regret > self.loss.hessian_cost() + 2 * n_lanes * (
            self.stored_penalty() + self.loss.evaluation_cost()
        )

    cdef bint is_pass_bound(self) noexcept nogil:
        """Whether passes over the data cost so much more than steps that lanes pay."""
        return self.loss.evaluation_cost() > 3 * self.solve()

    cdef bint is_crowded(self) noexcept nogil:
        """Whether so many columns compete that a sweep from a rough start admits wrong ones."""
        return self.usual_steps > CROWDED

    cdef double renewal(self) noexcept nogil:
        cdef double size = self.model.working.size
        if not self.model.hessian.stored:
            return self.implicit_sweep()
        return self.loss.hessian_cost() + size * size * (2 + 0.007 * size * self.model.is_direct())

    cdef double solve(self) noexcept nogil:
        cdef double size = self.model.working.size
        return size * (100 + 0.3 * size) if self.model.hessian.stored else 3 * self.implicit_sweep()

    cdef void commit_to_gram(self) noexcept nogil:
        """Sweeps have proved slow, so they get no new chance until the working set has grown."""
        self.usual_sweeps = max(self.usual_sweeps, self.sweeps)
        self.committed_size = max(self.committed_size, 1.3 * self.model.working.size)

    cdef void count_sweeps(self, int count) noexcept nogil:
        self.sweeps += count
        if not self.model.hessian.stored:
            self.regret += count * self.implicit_sweep()

    cdef void count_penalty(self, long long steps) noexcept nogil:
        if not self.model.is_direct():
            self.usual_sweeps += (self.sweeps - self.usual_sweeps) / 3
            self.regret = max(0, self.regret - self.stored_penalty())
        self.usual_steps += (steps - self.usual_steps) / 4
        self.sweeps = 0

    cdef bint fits(self) noexcept nogil:
        return self.model.working.size // self.loss.repeat <= self.most_stored

    cdef double implicit_sweep(self) noexcept nogil:
        cdef double visit = self.model.hessian.design.visit_cost()
        return self.model.working.size * visit * (0.4 if self.model.penalty.curved else 1)

    cdef double stored_penalty(self) noexcept nogil:
        """A few products and solves, or the usual sweeps, and a share of renewing the Hessian."""
        cdef double size = self.model.working.size, share = 0.05 if self.loss.quadratic else 0.2
        cdef double solving = size * size * (0.4 + 0.004 * share * size)
        if self.model.penalty.curved:
            solving = self.usual_sweeps * size * (15 + 0.15 * size / self.loss.repeat)
        return solving + share * self.loss.hessian_cost()
