"""The duality gap, and the violation of the optimality conditions.

For a dual point theta, the gap is a sum of Fenchel-Young terms, each at least 0:

    [F(eta) + F*(-theta) + theta @ eta] + sum_j [P_j(b_j) + P_j*(z_j @ theta) - b_j z_j @ theta].

theta is the residual, either as it is or scaled down until the penalty can balance every pull.
An unpenalised coefficient needs z_j @ theta = 0, which a Newton step on those coefficients would
give. That step is not taken but allowed for: with nu^2 its Newton decrement, it adds about
nu^2 / 2 to the first term and changes no other pull by more than nu * sqrt(H_jj).
"""

cimport cython
from libc.math cimport INFINITY, fabs, sqrt

from _regfast.penalty cimport elastic_net as net
from _regfast.penalty.working_set cimport Slot

cdef double NEARLY_FREE = 1e-9  # below this strength, rounding in a pull would swamp the penalty
cdef double PULL_ROUNDING = 1e-15


@cython.final
cdef class Certificate:
    def __init__(self, Loss loss, Newton newton, Screen screen):
        self.loss, self.working, self.penalty = loss, loss.working, newton.penalty
        self.newton, self.screen = newton, screen

    cdef int measure(self) except -1 nogil:
        """Looks over a freshly evaluated working set.

        Sets the L1 `norm`, the rounding `floor` of a pull, the penalty's steepest `slope`, the
        `typical_move` that would take a coefficient to zero and the largest `violation` of the
        optimality conditions, both in units of the pull, and the unpenalised Newton `decrement`.
        """
        cdef const Slot* block
        cdef double norm = 0, force = 0, slope = 0, violation = 0, weakest = INFINITY
        cdef int i
        for i in range(self.working.size):
            block = self.working.slots + i
            norm += fabs(block.coef)
            force += fabs(block.coef) * block.curvature
            slope = max(slope, block.l1 + block.l2 * fabs(block.coef))
            weakest = min(weakest, block.l1 + block.l2)
            if block.width:
                violation = max(violation, self.violation_at(i))
        self.has_free = self.penalty.alpha * weakest <= NEARLY_FREE
        self.norm, self.slope, self.violation = norm, self.penalty.alpha * slope, violation
        self.typical_move = force / max(self.working.size, 1)
        self.floor = PULL_ROUNDING * (1 + force)
        self.decrement = 0
        if self.has_free:
            self.decrement = self.newton.decrement(NEARLY_FREE, self.floor)
        return 0

    cdef double gap(self, bint whole, double target) except -1 nogil:
        """The gap over all columns if `whole`, or else over the working set. Call `measure` first.

        Once it is known to be within `target`, no work is spent on a tighter value.
        """
        if self.decrement == INFINITY:  # the dual point 0 is always feasible
            return self.loss.value + self.newton.model.penalty_value()
        cdef double noise = self.loss.rounding * (1 + self.norm), alpha = self.penalty.alpha
        cdef double slack = sqrt(self.decrement * self.loss.peak_curvature) + noise
        whole &= self.screen is not None
        cdef double outside = self.screen.pressure(slack) if whole else 0
        cdef double nu = sqrt(self.decrement / 2), unscaled = INFINITY, scale = 1
        cdef double allowed, excess, rest
        cdef int i
        if outside > alpha:
            scale = alpha / outside
        cdef double spill = self.spill(slack) if outside > alpha else 0
        if spill < INFINITY:
            unscaled = self.penalty_part(1) + nu * nu + noise * self.norm + spill
            if unscaled <= target:
                return max(unscaled, 0)
        for i in range(self.working.size):
            if self.working.slots[i].width and not (self.has_free and self.is_projected(i)):
                allowed = net.dual_scale(self.penalty, self.working.slots + i, self.slack(i))
                if allowed < scale and not self.is_held(i, target):
                    scale = allowed
        rest = self.penalty_part(scale) + noise * self.norm
        excess = (1 - scale) * self.loss.value  # by convexity, since the loss is never negative
        if rest + excess + nu * nu > target / 2 and (self.loss.quadratic or rest < 2 * target):
            excess = min(excess, self.loss.dual_excess(scale))
        excess = sqrt(excess) + nu
        return max(min(unscaled, rest + excess * excess), 0)

    cdef double spill(self, double slack) noexcept nogil:
        """Bounds the screened columns' part of the gap, if only `slack` takes them past their L1.

        Their L2 terms then balance the rest of each pull, at a cost of slack^2 / (2 alpha l2).
        """
        cdef double softness = 0
        cdef int j
        if not self.screen.pressure(0) < self.penalty.alpha:
            return INFINITY
        for j in range(self.penalty.l1.shape[0]):
            if 0 < self.penalty.l1[j] < INFINITY:
                if self.penalty.l2[j] == 0:
                    return INFINITY
                softness += 1 / self.penalty.l2[j]
        return slack * slack * softness / (2 * self.penalty.alpha)

    cdef inline double violation_at(self, int i) noexcept nogil:
        return net.violation(self.penalty, self.working.slots + i, self.newton.model.pulls,
                             self.newton.model.proposal)

    cdef inline double slack(self, int i) noexcept nogil:
        """How far the dual point's product with a slot's column may be from its pull."""
        cdef double noise = self.loss.rounding * (1 + self.norm)
        if not self.decrement:
            return noise
        return noise + sqrt(self.decrement * self.working.slots[i].curvature)

    cdef bint is_held(self, int i, double target) noexcept nogil:
        """Whether a bound is so near that it balances the pull, at a negligible cost to the gap."""
        return self.penalty.bounded and (
            net.gap(self.penalty, self.working.slots + i, 1, self.slack(i))
            <= target / 100 / self.working.size
        )

    cdef bint is_projected(self, int i) noexcept nogil:
        """Whether the block is all but unpenalised, and balanced by that step or by rounding."""
        cdef const Slot* block = self.working.slots + i
        return self.penalty.alpha * (block.l1 + block.l2) <= NEARLY_FREE and (
            net.on_face(self.penalty, block)
            or self.violation_at(i) <= self.floor
        )

    cdef double penalty_part(self, double scale) noexcept nogil:
        cdef const Slot* block
        cdef double total = 0
        cdef int i
        for i in range(self.working.size):
            block = self.working.slots + i
            if not block.width or total == INFINITY:
                continue
            if self.has_free and self.is_projected(i):
                total += (1 - scale) * net.value(self.penalty, block)
            else:
                total += net.gap(self.penalty, block, scale, self.slack(i))
        return total
