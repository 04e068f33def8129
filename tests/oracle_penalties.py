"""Oracles for sparse groups, groups with bounds, MCP and SCAD, from their definitions."""

import numpy as np
from oracle_groups import GroupOracle


class SparseGroupOracle(GroupOracle):
    def __init__(self, X, y, *, group_sparsity=0.0, **options):
        super().__init__(X, y, **options)
        self.sparsity = group_sparsity

    def _terms(self, model):
        """b, eta, the L2 strength, and those on each |b| and on the block's root mean square."""
        beta, eta, l1, l2 = self._state(model)
        return beta, eta, l2, self.sparsity * l1 / self.l1_share, (1 - self.sparsity) * l1

    def objective(self, model):
        beta, eta, l2, own, joint = self._terms(model)
        penalty = own * abs(beta) + joint * self._sizes(beta) + l2 / 2 * beta**2
        return self._mean_loss(eta) + penalty.sum()

    def kkt_violation(self, model):
        beta, eta, l2, own, joint = self._terms(model)
        sizes, (at_lower, at_upper) = self._sizes(beta), self._at_bounds(beta)
        v = self._correlation(self.family.residual(self.y, eta)) - l2 * beta
        v -= joint * beta / np.where(sizes > 0, sizes, 1)
        least = np.where(at_lower, -np.inf, np.where(beta > 0, own, -own))
        most = np.where(at_upper, np.inf, np.where(beta < 0, -own, own))
        excess = self._sizes(v - np.clip(v, least, most)) - joint * (sizes == 0)
        return excess.max(initial=0)


class ConcaveOracle(GroupOracle):
    """Its `kkt_violation` is that of the lasso whose L1 terms have the penalty's slopes."""

    def __init__(self, X, y, *, penalty, **options):
        super().__init__(X, y, **options)
        self.is_mcp, self.gamma = type(penalty).__name__ == "MCP", penalty.gamma

    def _state(self, model):
        beta, eta, l1, l2 = super()._state(model)
        root, gamma = np.sqrt(self.widths), self.gamma
        top, size = l1 * root, self._sizes(beta) * root
        slope = top - size / gamma if self.is_mcp else (gamma * top - size) / (gamma - 1)
        return beta, eta, np.clip(slope, 0, top) / root, l2

    def kkt_violation(self, model):
        if self.widths.max(initial=1) == 1:
            return super(GroupOracle, self).kkt_violation(model)
        return super().kkt_violation(model)
