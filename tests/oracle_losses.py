"""Oracles for the pinball loss and for ordered classes, with no regfast code."""

from types import SimpleNamespace

import numpy as np
from oracle_penalties import SparseGroupOracle
from scipy import optimize, sparse
from scipy.special import expit, log_expit


class QuantileOracle(SparseGroupOracle):
    def __init__(self, X, y, *, family, **options):
        super().__init__(X, y, **options)
        q = self.q = family.q
        self.family = SimpleNamespace(loss=lambda y, eta: (y - eta) * (q - (y < eta)))
        centres = (self.y - self.offset) * self.fit_intercept
        self.null = min(self._mean_loss(self.offset + centre) for centre in centres)

    def improved(self, model):
        """The optimum of a linear program whose penalty is nowhere below the true one.

        That penalty is made of chords, which shorten towards the model's coefficients. A group's
        norm gives way to the parabola that touches it there, or at 0 to the sum of sizes.
        """
        beta, eta, l1, l2 = self._state(model)
        sizes = self._sizes(beta)
        curved = (self.widths > 1) & (sizes > 0)
        l2 = l2 + curved * l1 / np.where(curved, sizes, 1)
        l1 = ~curved * l1 * np.sqrt(self.widths)
        unit, lengths = self.null or 1, np.sqrt(self.w @ self.Z**2)[:, None]
        steps = unit / lengths * 4.0 ** np.arange(-8, 6)
        knots = np.hstack([beta - steps, beta, 0 * beta, beta + steps])
        knots = np.clip(np.sort(knots), self.lower, self.upper)
        middles, spans = (knots[:, 1:] + knots[:, :-1]) / 2, np.diff(knots) * lengths / unit
        slopes, signs = (l1 * np.sign(middles) + l2 * middles) / lengths, np.sign(middles - beta)
        # The variables are each chord's part of the move, the moves, and the errors' two parts.
        (p, k), n, eye = spans.shape, len(eta), sparse.eye(len(eta))
        sums = sparse.csr_array((signs.ravel(), np.arange(p * k), k * np.arange(p + 1)), (p, p * k))
        blocks = [[sums, -sparse.eye(p), None, None], [None, self.Z / lengths.T, eye, -eye]]
        found = optimize.linprog(
            np.r_[(signs * slopes).ravel(), np.zeros(p), self.q * self.w, (1 - self.q) * self.w],
            A_eq=sparse.block_array(blocks),
            b_eq=np.r_[np.zeros(p), (self.y - eta)[:, 0] / unit],
            bounds=[(0, span) for span in spans.flat] + [(None, None)] * p + [(0, None)] * 2 * n,
            options={"presolve": False},  # which fails on chords that are tiny beside the errors
        )
        assert found.success, found.message
        beta = beta + found.x[p * k : p * k + p, None] * unit / lengths
        beta = np.clip(beta, self.lower * (1 - 1e-15), self.upper * (1 - 1e-15))[:, 0]
        coef = np.zeros(len(self.kept))
        coef[self.kept] = beta[: self.kept.sum()] / self.scale[self.kept]
        intercept = beta[self.kept.sum() :].sum() - self.mean @ coef
        return SimpleNamespace(alpha=model.alpha, coef=coef, intercept=intercept)


class ProportionalOdds:
    """At fixed thresholds. A row's class lies between a `low` and a `high` one."""

    def __init__(self, y, thresholds):
        ends = np.r_[-np.inf, thresholds, np.inf]
        self.low, self.high = ends[y.astype(int)], ends[y.astype(int) + 1]

    def loss(self, y, eta):
        width = np.log(-np.expm1(self.low - self.high))
        return -log_expit(self.high - eta) - log_expit(eta - self.low) - width

    def residual(self, y, eta):
        return expit(self.low - eta) - expit(eta - self.high)

    def threshold_slopes(self, y, eta, w):
        squeeze, classes = 1 / np.expm1(self.high - self.low), y[:, 0].astype(int)
        by_low = np.bincount(classes, w * (expit(self.low - eta) + squeeze)[:, 0])
        by_high = np.bincount(classes, w * (expit(eta - self.high) + squeeze)[:, 0])
        return by_low[1:] - by_high[:-1]


class OrdinalOracle(SparseGroupOracle):
    """For classes numbered from 0."""

    def __init__(self, X, y, *, family, **options):
        super().__init__(X, y, **options)

        def empty_loss(steps):
            self.family = ProportionalOdds(self.y, np.r_[steps[0], np.exp(steps[1:])].cumsum())
            return self._mean_loss(self.offset)

        self.null = optimize.minimize(empty_loss, np.zeros(y.max())).fun

    def _state(self, model):
        self.family = ProportionalOdds(self.y, model.thresholds)
        return super()._state(model)

    def kkt_violation(self, model):
        eta = self._state(model)[1]
        slopes = self.family.threshold_slopes(self.y, eta, self.w)
        return max(super().kkt_violation(model), abs(slopes).max())
