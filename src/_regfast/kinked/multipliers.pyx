"""Solves the pinball loss at one penalty, and proves the gap of that loss itself.

The family shows the certificate a smooth minorant of the loss. That problem's optimum is no higher
than the true one, so

    true gap <= the minorant's gap + (the loss - the minorant, at the coefficients).

The last term vanishes at the right multipliers, whatever the width of the smoothing. Under an L1
penalty the simplex method finds them. Under any other, each solution of the smooth problem gives
better ones: that is the method of multipliers.
"""

from libc.math cimport INFINITY

from _regfast.point.admission cimport Admission
from _regfast.point.point cimport UNSCREENED

cdef enum:
    MOST_ROUNDS = 200  # of new multipliers
    FEW_ROWS = 8192  # for which the simplex method needs no help

cdef double LEAST_TOL = 1e-13  # below this, another round would only meet rounding
cdef double PROOF_LEVEL = 0.999  # of alpha; a block that may enter above this joins
cdef double WIDEST = 0.3, NARROWEST = 1e-6  # of the smoothing, where y's usual size is 1
cdef double PROGRESS = 0.3  # the excess must fall by this factor in a round, or else the width does
cdef double NARROWING = 0.4, WIDENING = 10  # the latter for each new penalty
cdef double FIRST_TOL = 1e-4  # of the smooth problem
cdef double INEXACT = 0.1  # its later gaps, over the last round's excess
cdef double SHARP = 1e-3  # of the target: newcomers that leave the gap below this can wait


cdef class MultiplierSolver(PointSolver):
    """After `solve`, the loss's value is the pinball loss."""

    def __init__(self, Admission admission, long long max_iter):
        super().__init__(admission, max_iter)
        self.family, self.width = self.inner.loss.family, WIDEST
        self.simplex = Simplex(  # it has room for a little more than a dense X
            self.inner.loss, self.inner.model, 4.0 * self.inner.costs.most_stored ** 2
        )

    cdef double solve(self, double alpha, double watch, double tol) except -1 nogil:
        cdef double gap = INFINITY, target = max(tol, LEAST_TOL) * self.gap_unit
        self.inner.model.steps_left, self.inner.model.penalty.alpha = self.max_iter, alpha
        self.inner.working.n_past = 0  # solutions move in jumps, so there is no forecast
        if self.is_linear(alpha):
            gap = self.by_simplex(alpha, watch, target)
        if gap > target and (self.inner.model.steps_left > 0 or gap == INFINITY):
            gap = self.by_multipliers(alpha, watch, target)
        self.inner.loss.value = self.family.exact_loss(&self.excess)
        return gap / self.gap_unit

    cdef bint is_linear(self, double alpha) noexcept nogil:
        cdef const double[::1] l2 = self.inner.model.penalty.l2
        cdef int j
        for j in range(l2.shape[0] if alpha else 0):
            if l2[j]:
                return False
        return self.inner.model.penalty.plain or not alpha

    cdef int smooth(self, double width) except -1 nogil:
        self.family.smooth(width)
        self.inner.loss.evaluate()
        return self.inner.model.anchor()

    cdef double by_simplex(self, double alpha, double watch, double target) except -1 nogil:
        """A long way through many rows is quicker by smooth steps, so those then go first."""
        cdef bint screened = watch != UNSCREENED
        cdef int local_rows = max(<int> FEW_ROWS, self.family.n // 4)
        cdef int n_ones = self.certificate.penalty.n_coordinates - self.inner.loss.n_features
        while True:
            # A lone intercept starts at its optimum, with tied rows sharing their multipliers.
            if self.inner.working.size > n_ones and not self.simplex.solve(alpha, local_rows):
                self.by_multipliers(alpha, watch, FIRST_TOL * self.gap_unit)
                if not self.simplex.solve(alpha, self.family.n):
                    return INFINITY
            self.smooth(1)
            if not (screened and self.admission.scan(watch, PROOF_LEVEL * alpha)):
                break
            self.certificate.measure()
            if self.certificate.gap(True, SHARP * target) <= SHARP * target:
                break
        self.certificate.measure()
        self.family.exact_loss(&self.excess)
        cdef double gap = self.certificate.gap(screened, target / 2)
        return self.certificate.proved_gap(gap, screened, target / 2) + self.excess

    cdef double by_multipliers(self, double alpha, double watch, double target) except -1 nogil:
        """Wild rows swell the gap's unit, so the excess is held to the usual size of y too.

        It is also held to the penalty's value, since only the penalty curves the objective: the
        coefficients' relative error is about the root of their ratio.
        """
        cdef long long allowed = self.max_iter
        cdef double gap = INFINITY, before = INFINITY, tol = target / self.gap_unit, unit, enough
        cdef double needed = max(target / 2, FIRST_TOL * self.gap_unit)
        cdef bint linear = self.is_linear(alpha)
        cdef int _round
        self.width = min(self.width * WIDENING, WIDEST)
        for _round in range(MOST_ROUNDS):
            self.smooth(self.width)
            self.stepper.renew()
            self.max_iter = max(self.inner.model.steps_left, 1)  # the rounds share one allowance
            gap = PointSolver.solve(self, alpha, watch, needed / self.gap_unit) * self.gap_unit
            self.max_iter = allowed
            self.family.exact_loss(&self.excess)
            gap += self.excess
            unit = min(self.gap_unit, 1)
            enough = tol * min(unit, unit if linear else self.inner.model.penalty_value() or unit)
            enough = max(enough, LEAST_TOL * unit) / 2
            if gap <= target and self.excess <= enough or self.inner.model.steps_left <= 0:
                break
            self.family.take_residuals()
            if self.excess > max(PROGRESS * before, enough):
                self.width = max(self.width * NARROWING, NARROWEST)
            before, needed = self.excess, max(target / 2, min(needed, INEXACT * self.excess))
        return gap
