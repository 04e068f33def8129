"""Solves at one penalty: step, screen, certify, until the gap is within the tolerance."""

from libc.math cimport INFINITY, sqrt

cdef enum:
    MOST_STALLS = 6  # rounds without progress, where rounding is the likely cause
    CURVED_PATIENCE = 10  # times as many, for a curved loss that is still far from rounding

# What a solution must meet, beside the gap
cdef double FREE_SHARE = 1e-5  # of the gap's target, for the unpenalised coefficients' decrement;
# at the default tol, that is a few millionths of a standard error
cdef double FREE_MOVE = 2  # times tol: the share of itself by which such a coefficient may be off
cdef double LEAST_MOVE = 1e-7  # and the least that is asked, which rounding allows
cdef double DIRECT_VIOLATION = 1e-6  # the most, over the penalty's slope, where solves are exact
# Times sqrt(tol), the share of its size by which a non-zero may be off
cdef double DIRECT_MOVE = 0.3, SWEPT_MOVE = 3
cdef double ROUNDING_MARGIN = 4  # no violation need be below this many times its rounding
cdef double PROOF_LEVEL = 0.999  # of alpha; a block that may enter above this joins

# How well the model is minimised
cdef double LEAST_NORM = 0.01  # added to the coefficients' norm, which may be 0
cdef double CURVED_ACCURACY = 0.05  # a factor for direct solves of a curved loss's model
cdef double FREE_MARGIN = 4  # the unpenalised gradient is taken this many times lower than needed
cdef double STALL_ACCURACY = 0.03  # a factor for each round without progress

# Learning the `leniency` from the overshoot, which is the gap over its target
cdef double SHARP_GAP = 100  # the gap is then worked out down to the target over this
cdef double AIM = 0.4  # the overshoot to aim for
cdef double LEAST_OVERSHOOT = 1e-9  # stands in for a gap of 0
cdef double FAR_WITHIN = 0.01  # below this overshoot, the leniency may grow fast
cdef double SLOW_GROWTH = 1.5, FAST_GROWTH = 8, FASTEST_FALL = 0.1  # its change in one round
cdef double FAR_OUTSIDE = 10  # above this overshoot, a curved loss teaches nothing

# Telling a stall from progress
cdef double PROGRESS = 0.9  # a round must get below this fraction of the best so far
cdef double NEAR_ROUNDING = 1e3  # a violation within this many times its rounding may be stuck


cdef inline bint sweeps_gram(PointSolver point) noexcept nogil:
    """Sweeps on a sparse Gram matrix, like direct solves, cost less than another evaluation."""
    return not (point.inner.model.hessian.stored or point.inner.model.hessian.reads_rows())


cdef class PointSolver:
    """Gaps are fractions of `gap_unit`.

    `leniency` is the learned ratio of the sweeps' accuracy to the violation that the gap needs.
    """

    def __init__(self, Admission admission, long long max_iter):
        self.admission, self.inner, self.max_iter = admission, admission.inner, max_iter
        self.stepper = Stepper(self.inner)
        self.certificate = Certificate(self.inner.loss, self.inner.newton, admission.screen)
        self.gap_unit = self.leniency = 1

    cdef double solve(self, double alpha, double watch, double tol) except -1 nogil:
        """Returns the gap. Blocks whose entry penalty is likely above `watch` join on the way."""
        cdef double target = tol * self.gap_unit, gap, needed, accuracy, shortfall
        cdef bint minimised, calibrating, screened = watch != UNSCREENED
        self.inner.model.steps_left, self.stalls, self.stalled = self.max_iter, 0, False
        self.least_shortfall = self.least_violation = INFINITY
        self.stepper.begin(alpha)
        if self.inner.working.n_past == 0:
            self.certificate.measure()
        while True:
            needed, accuracy = self.needed(tol), self.accuracy(tol)
            minimised = self.stepper.step(accuracy)
            self.certificate.measure()
            calibrating = alpha > 0 and not (self.inner.model.is_direct() or sweeps_gram(self))
            gap = INFINITY
            if self.stepper.n_steps > 1 or not (screened and self.inner.model.is_direct()):
                gap = self.certificate.gap(False, target / SHARP_GAP if calibrating else target)
                if calibrating and minimised:
                    self.calibrate(accuracy, needed, gap / target)
            # The first scan finds newcomers early; the next is for a solution that may be final.
            if screened and (self.stepper.n_steps == 1 or gap <= target or self.may_stop()):
                gap = self.screen(alpha, watch, gap, target)
            shortfall = max(gap / target, self.imbalance(tol))
            if shortfall <= 1 or self.may_stop():
                gap = self.certificate.proved_gap(gap, screened, target)
                if (gap <= target and self.has_digits(tol)) or self.may_stop():
                    return gap / self.gap_unit
                self.stepper.renew()  # the proof needs a Hessian from nearby
            self.count_stall(shortfall, minimised)

    cdef double screen(self, double alpha, double watch, double gap, double target) except -1 nogil:
        """Admits newcomers, and turns the working set's gap, if known, into that of all columns."""
        cdef bint hopeless = target < gap < INFINITY and not self.may_stop()
        if self.admission.scan(watch, PROOF_LEVEL * alpha):
            self.certificate.measure()
            self.least_shortfall = self.least_violation = INFINITY
            self.stalled = False
        return gap if hopeless else self.certificate.gap(True, target)

    cdef long long steps(self) noexcept nogil:
        return self.max_iter - self.inner.model.steps_left

    cdef double needed(self, double tol) noexcept nogil:
        """The violation of the optimality conditions at which the gap should meet its target.

        With an L1 term the gap is about twice the violation times the coefficients' norm.
        """
        return tol * self.gap_unit / (LEAST_NORM + self.certificate.penalised_norm) / 2

    cdef bint is_balanced(self, double tol) noexcept nogil:
        return self.imbalance(tol) <= 1

    cdef double imbalance(self, double tol) noexcept nogil:
        """The violation of the optimality conditions, over what is allowed."""
        cdef double violation = self.certificate.violation / self.allowed_violation(tol)
        return max(violation, self.free_imbalance(tol))

    cdef double free_imbalance(self, double tol) noexcept nogil:
        """The distance of the unpenalised coefficients from their optimum, over what is allowed.

        The gap hardly sees a coefficient that rests on few rows. The root of the decrement, times
        the rows, is that distance in standard errors, whatever the coefficient.
        """
        if not self.certificate.n_free_columns:
            return 0
        cdef bint is_cheap = self.inner.model.is_direct() or not self.certificate.slope
        cdef double allowed = tol * self.gap_unit * (FREE_SHARE if is_cheap else 1)
        return sqrt(self.certificate.decrement * self.inner.loss.n_rows / allowed)

    cdef bint has_digits(self, double tol) noexcept nogil:
        """A standard error is no measure for a coefficient whose rows have next to no curvature."""
        if self.inner.model.is_direct() or not self.certificate.slope:
            return self.certificate.free_move <= max(FREE_MOVE * tol, LEAST_MOVE)
        return True

    cdef double allowed_violation(self, double tol) noexcept nogil:
        """The largest violation of the optimality conditions that a solution may have.

        A small gap alone would allow a poor fit of small or correlated coefficients. So the
        optimality conditions must hold too, and more strictly where that is cheap.
        """
        cdef double scale = self.certificate.slope or INFINITY, share = sqrt(tol)
        if not self.inner.model.is_direct():
            scale = max(scale, self.certificate.typical_move)
        elif self.inner.loss.quadratic:
            share = min(tol, DIRECT_VIOLATION)
        cdef double size = self.certificate.nonzero_move  # tiny, early on a path
        if size > 0 and not (self.inner.loss.quadratic and self.inner.model.is_direct()):
            scale = min(scale, size * (DIRECT_MOVE if self.inner.model.is_direct() else SWEPT_MOVE))
        return max(share * scale, ROUNDING_MARGIN * self.certificate.floor)

    cdef double accuracy(self, double tol) noexcept nogil:
        """How well to minimise the model."""
        cdef double allowed = self.allowed_violation(tol), needed = self.needed(tol)
        cdef double accuracy = min(allowed / 2, needed * self.leniency)
        if self.inner.model.is_direct():  # more digits cost less there than another evaluation
            accuracy = min(allowed / 2, needed)
            accuracy *= 1 if self.inner.loss.quadratic else CURVED_ACCURACY
        elif sweeps_gram(self):
            accuracy = min(allowed / 2, needed) * CURVED_ACCURACY
        cdef double imbalance = self.free_imbalance(tol)
        if imbalance > 1:
            accuracy = min(accuracy, self.inner.newton.free_gradient / imbalance / FREE_MARGIN)
        if self.stalls:
            accuracy *= STALL_ACCURACY ** self.stalls
            if self.inner.model.is_direct() and self.certificate.slope:
                return accuracy  # the floor is a worst case; Newton steps stop at the usual one
        return max(accuracy, self.certificate.floor / ROUNDING_MARGIN)

    cdef void calibrate(self, double accuracy, double needed, double overshoot) noexcept nogil:
        """Learns how small the sweeps' moves must be for the gap to come out just within target."""
        cdef double growth = SLOW_GROWTH if overshoot > FAR_WITHIN else FAST_GROWTH
        cdef double change = min(sqrt(AIM / max(overshoot, LEAST_OVERSHOOT)), growth)
        if self.inner.loss.quadratic:
            self.leniency = accuracy / needed * max(change, FASTEST_FALL)
        elif overshoot < FAR_OUTSIDE:  # further off, the model's own error hides that of the sweeps
            self.leniency = max(accuracy, self.certificate.violation) / needed * change

    cdef void count_stall(self, double shortfall, bint minimised) noexcept nogil:
        """Counts the rounds in a row that lowered neither the shortfall nor the violation."""
        cdef double violation = self.certificate.violation, floor = self.certificate.floor
        if (
            shortfall < PROGRESS * self.least_shortfall
            or ROUNDING_MARGIN * floor < violation < PROGRESS * self.least_violation
        ):
            self.stalls = 0
        elif minimised or self.inner.model.is_direct():
            self.stalls += 1
        self.least_shortfall = min(self.least_shortfall, shortfall)
        self.least_violation = min(self.least_violation, violation)
        # Far from the optimum of a curved loss, progress need not show in either measure.
        cdef bint would_show = self.inner.loss.quadratic or violation < NEAR_ROUNDING * floor
        cdef int patience = 1 if would_show else CURVED_PATIENCE
        self.stalled = self.stalls >= MOST_STALLS * patience

    cdef bint may_stop(self) noexcept nogil:
        return self.stalled or self.inner.model.steps_left <= 0
