"""The oracle for penalties on blocks: feature groups, several responses and grouped classes."""

import numpy as np
from oracle import Oracle


class GroupOracle(Oracle):
    """A block of m coefficients in g columns has the L1 term sqrt(g) * ||b||.

    That is the sum over its coefficients of sqrt(g / m) times their root mean square, which
    takes the place of the absolute value in `Oracle`. Only blocks of one may have bounds.
    """

    def __init__(self, X, y, *, feature_groups=None, **options):
        super().__init__(X, y, **options)
        labels = np.arange(X.shape[1]) if feature_groups is None else feature_groups
        _, groups, counts = np.unique(labels, return_inverse=True, return_counts=True)
        family, k = options.get("family", "gaussian"), self.y.shape[1]
        outputs = np.arange(k) * (not getattr(family, "grouped", family == "gaussian"))
        blocks = self._like_z(groups[:, None] * k + outputs, -1 - np.arange(k))
        self.blocks = np.unique(blocks, return_inverse=True)[1].reshape(blocks.shape)
        self.widths = self._sums(np.ones(blocks.shape))
        self.l1_share = np.sqrt(self._like_z(counts[groups], 1) / self.widths)

    def _sums(self, values):
        return np.bincount(self.blocks.ravel(), values.ravel())[self.blocks]

    def _sizes(self, values):
        return np.sqrt(self._sums(values**2) / self.widths)

    def _state(self, model):
        beta, eta, l1, l2 = super()._state(model)
        return beta, eta, l1 * self.l1_share, l2

    def kkt_violation(self, model):
        beta, eta, l1, l2 = self._state(model)
        v, sizes = self._correlation(self.family.residual(self.y, eta)), self._sizes(beta)
        off_slope = self._sizes(v - l2 * beta - l1 * beta / np.where(sizes > 0, sizes, 1))
        return np.where(sizes > 0, off_slope, self._sizes(v) - l1).max(initial=0)

    def entry_penalty(self, model):
        pull = self._sizes(self._correlation(self.family.residual(self.y, self._state(model)[1])))
        penalised = self.factor > 0
        return np.max(pull[penalised] / (self.factor * self.l1_share)[penalised]) / self.l1_ratio

    def _penalty_derivatives(self, beta, l1, l2, moving):
        sizes = self._sizes(beta)[moving]
        sizes[sizes == 0] = 1
        b, blocks, rate = beta[moving], self.blocks[moving], l1[moving] / sizes
        radial = np.outer(rate * b / (sizes**2 * self.widths[moving]), b)
        rate = rate + l2[moving]
        return rate * b, np.diag(rate) - radial * (blocks[:, None] == blocks)

    def _penalty_slack(self, beta, v, l1, l2):
        alone = self.widths == 1
        single = super()._penalty_slack(beta * alone, v * alone, l1, l2)
        excess = np.maximum(self._sizes(v) - l1, 0)
        with np.errstate(divide="ignore", invalid="ignore"):
            conjugate = np.where(excess > 0, excess**2 / (2 * l2), 0)
        slack = l1 * self._sizes(beta) + l2 / 2 * beta**2 + conjugate - v * beta
        return single + slack[~alone].sum()
