"""The duality gap, and the violation of the optimality conditions.

For a dual point theta, the gap is a sum of Fenchel-Young terms, each at least 0:

    [F(eta) + F*(-theta) + theta @ eta] + sum_j [P_j(b_j) + P_j*(z_j @ theta) - b_j z_j @ theta].

theta is the residual r, made orthogonal to the unpenalised columns, and then scaled down if need be
until the penalty can balance every negative gradient. docs/mathematics.md proves both ways to
orthogonality:

- for a lone intercept, the residuals of the heavier sign shrink until all sum to 0;
- otherwise theta = r - H Z d, for the Newton step d on the unpenalised coefficients. The family
  must then bound what that costs, which fails unless d moves every linear predictor little.

For the gap of a scaled residual, see Ndiaye, Fercoq, Gramfort and Salmon (2017), "Gap Safe
screening rules for sparsity enforcing penalties", JMLR 18.
"""

cimport cython
from libc.math cimport INFINITY, fabs, sqrt

from _regfast.base.table cimport Side
from _regfast.penalty cimport elastic_net as net
from _regfast.penalty.working_set cimport Coordinate

cdef double NEARLY_FREE = 1e-9  # below this strength, the gradient's rounding swamps the penalty
cdef double TINY = 3e-3  # a standardised coefficient; smaller ones are not held to their own size
cdef double GRADIENT_ROUNDING = 1e-15  # of a gradient, relative to the terms that cancel in it


@cython.final
cdef class Certificate:
    def __init__(self, Loss loss, Newton newton, Screen screen):
        self.loss, self.working, self.penalty = loss, loss.working, newton.penalty
        self.newton, self.screen = newton, screen

    cdef int measure(self) except -1 nogil:
        """Looks over a freshly evaluated working set.

        Sets the L1 `norm`, the rounding `floor` of a negative gradient, the penalty's steepest
        `slope`, the `typical_move` that would take a penalised coefficient to zero and the largest
        `violation` of the optimality conditions, both in units of the gradient, and the unpenalised
        Newton `decrement`.
        """
        cdef const Coordinate* coord
        cdef double norm = 0, force = 0, free_norm = 0, free_force = 0, slope = 0, violation = 0
        cdef int i, n_intercepts = 0, n_free_columns = 0, n_nonzero = 0
        cdef int first_intercept = self.loss.n_features * self.loss.n_outputs
        for i in range(self.working.size):
            coord = self.working.coords + i
            norm += fabs(coord.coef)
            force += fabs(coord.coef) * coord.curvature
            slope, n_nonzero = max(slope, net.steepness(coord)), n_nonzero + (coord.coef != 0)
            if self.penalty.alpha * net.strength(coord) <= NEARLY_FREE:
                free_norm += fabs(coord.coef)
                free_force += fabs(coord.coef) * coord.curvature
                n_intercepts += coord.index >= first_intercept
                n_free_columns += coord.index < first_intercept
            if coord.width:
                violation = max(violation, self.violation_at(i))
        self.nonzero_move = (force - free_force) / max(n_nonzero - n_intercepts - n_free_columns, 1)
        if not self.penalty.convex and self.penalty.alpha:  # no dual point will be needed
            n_intercepts = n_free_columns = 0
        self.n_free_columns, self.has_free = n_free_columns, n_intercepts + n_free_columns > 0
        self.lone_intercept = n_intercepts == 1 and not n_free_columns
        self.lone_intercept &= self.loss.has_unit_columns
        self.norm, self.penalised_norm = norm, norm - free_norm
        self.slope, self.violation = self.penalty.alpha * slope, violation
        self.typical_move = (force - free_force) / max(self.working.size, 1)
        self.floor = GRADIENT_ROUNDING * (1 + force)
        self.decrement = self.newton.decrement(NEARLY_FREE, self.floor) if self.has_free else 0
        self.shrinkage, self.shift, self.projection_gap = 0, 0, self.decrement
        self.is_projection_known = not self.decrement or (
            self.loss.quadratic and self.newton.model.can_factor()
        )
        return 0

    cdef double gap(self, bint whole, double target) except -1 nogil:
        """The gap over all columns if `whole`, or else over the working set. Call `measure` first.

        Once it is known to be within `target`, no work is spent on a tighter value. With several
        unpenalised coefficients it is an estimate, which `proved_gap` must confirm.
        """
        if not self.penalty.convex and self.penalty.alpha:  # stationarity is all that can be shown
            whole &= self.screen is not None and self.screen.entry_bound(0) > self.penalty.alpha
            return INFINITY if whole else self.violation
        if self.lone_intercept and not self.is_projection_known:
            self.scale_one_side()
        if self.projection_gap == INFINITY:  # the dual point 0 is always feasible
            return self.loss.value + self.newton.model.penalty_value()
        cdef double noise = self.loss.rounding * (1 + self.norm), alpha = self.penalty.alpha
        cdef double slack = sqrt(self.decrement * self.loss.peak_curvature) + self.shift + noise
        whole &= self.screen is not None
        cdef double outside = self.screen.entry_bound(slack) if whole else 0
        cdef double unscaled = INFINITY, scale = 1, allowed, rest
        cdef int i
        if outside > alpha:
            scale = alpha / outside
        cdef double spill = self.spill(slack) if outside > alpha else 0
        if spill < INFINITY:
            rest = self.penalty_part(1) + noise * self.norm + spill
            unscaled = rest + self.loss_part(1, target, rest)
            if unscaled <= target:
                return max(unscaled, 0)
        for i in range(self.working.size):
            if self.working.coords[i].width and not (self.has_free and self.is_projected(i)):
                allowed = net.dual_scale(self.penalty, self.working.coords + i, self.slack(i))
                if allowed < scale and not self.is_held(i, target):
                    scale = allowed
        rest = self.penalty_part(scale) + noise * self.norm
        return max(min(unscaled, rest + self.loss_part(scale, target, rest)), 0)

    cdef double proved_gap(self, double estimate, bint whole, double target) except -1 nogil:
        """Solves for the Newton step that `gap` allowed for, and bounds what it costs.

        Sets `free_move`, the most that the step changes a column's coefficient, over its size.
        """
        cdef const Coordinate* coord
        cdef int i
        self.free_move = 0
        if self.is_projection_known or self.decrement == INFINITY:
            return estimate
        self.is_projection_known = True
        # A step that is too small to take still shifts the other gradients.
        self.decrement = self.newton.free_step(NEARLY_FREE, self.floor, 0) or self.decrement
        self.projection_gap = self.decrement
        if not self.loss.quadratic and self.decrement < INFINITY:
            self.projection_gap = self.loss.projection_gap(self.newton.model.moves) / 2
            for i in range(self.working.size):
                coord = self.working.coords + i
                if coord.index < self.loss.n_features * self.loss.n_outputs:
                    self.free_move = max(
                        self.free_move, fabs(self.newton.model.moves[i]) / (fabs(coord.coef) + TINY)
                    )
        if self.projection_gap == INFINITY and self.n_free_columns:  # as on the way to separation
            self.free_move = INFINITY
        return self.gap(whole, target)

    cdef int scale_one_side(self) except -1 nogil:
        """Shrinks the residuals of the heavier sign. Their excess is the intercept's `neg_grad`."""
        cdef double excess = self.working.coords[0].neg_grad
        cdef Side side = self.loss.side(1 if excess > 0 else -1)
        self.shrinkage = min(fabs(excess) / side.total, 1) if side.total > 0 else 0
        self.shift = self.shrinkage * sqrt(side.squares)
        self.decrement, self.projection_gap, self.is_projection_known = 0, 0, True
        return 0

    cdef double loss_part(self, double scale, double target, double rest) except -1 nogil:
        """Bounds the loss's term G, beside the `rest` of the gap. G is convex, with G(r) = 0.

        G(0) is at most the loss, which gives a bound for free. For a sharper one, t (r - e) is the
        mean of (2 t - 1) r and r - 2 t e; `projection_gap` is half of G(r - 2 e), or more.
        """
        scale *= 1 - self.shrinkage
        cdef double excess = (1 - scale) * self.loss.value
        cdef double enough = max(target - rest - self.projection_gap, rest / 10 * (rest > target))
        if scale < 1 and rest + excess + self.projection_gap > target / 2 and (
            self.loss.quadratic or rest < 2 * target
        ):
            if not self.projection_gap:
                excess = min(excess, self.loss.dual_excess(scale, enough))
            elif scale > 0.5:
                excess = min(excess, self.loss.dual_excess(2 * scale - 1, 2 * enough) / 2)
        return excess + self.projection_gap

    cdef double spill(self, double slack) noexcept nogil:
        """Bounds the screened columns' part of the gap, if only `slack` takes them past their L1.

        Their L2 terms then balance the rest of each gradient, at a cost of slack^2 / (2 alpha l2).
        """
        if not self.screen.entry_bound(0) < self.penalty.alpha:
            return INFINITY
        cdef double softness = self.penalty.softness()
        if softness == INFINITY:
            return INFINITY
        return slack * slack * softness / (2 * self.penalty.alpha)

    cdef inline double violation_at(self, int i) noexcept nogil:
        return net.violation(self.penalty, self.working.coords + i, self.newton.model.neg_grads,
                             self.newton.model.proposal)

    cdef inline double slack(self, int i) noexcept nogil:
        """How far the dual point's product with a column may be from its `neg_grad`."""
        cdef double noise = self.loss.rounding * (1 + self.norm)
        if not self.decrement:
            return noise + self.shift
        return noise + sqrt(self.decrement * self.working.coords[i].curvature)

    cdef bint is_held(self, int i, double target) noexcept nogil:
        """Whether a bound is so near that it balances the gradient at a negligible cost."""
        return self.penalty.bounded and (
            net.gap(self.penalty, self.working.coords + i, 1, self.slack(i))
            <= target / 100 / self.working.size
        )

    cdef bint is_projected(self, int i) noexcept nogil:
        """Whether the block is all but unpenalised, and balanced by that step or by rounding."""
        cdef const Coordinate* block = self.working.coords + i
        return self.penalty.alpha * net.strength(block) <= NEARLY_FREE and (
            net.is_active(self.penalty, block)
            or self.violation_at(i) <= self.floor
        )

    cdef double penalty_part(self, double scale) noexcept nogil:
        cdef const Coordinate* block
        cdef double total = 0
        cdef int i
        for i in range(self.working.size):
            block = self.working.coords + i
            if not block.width or total == INFINITY:
                continue
            if self.has_free and self.is_projected(i):
                total += (1 - scale) * net.value(self.penalty, block)
            else:
                total += net.gap(self.penalty, block, scale, self.slack(i))
        return total
