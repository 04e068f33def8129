"""Squared errors of ridge for many outputs along a grid, from products at a few of its penalties.

For nodes (a_j, v_j), 1 / (v + a) is a blend of the 1 / (v + a_j), with the relative error
prod_j (a - a_j) (v - v_j) / ((a + v_j) (v + a_j)). Each next node is where that is largest.
"""

from dataclasses import dataclass
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray

from _regfast.base.products import add_blended_squares, product
from _regfast.base.team import Team
from regfast._threads import spans
from regfast._types import Floats

MOST_NODES = 64
FEW_OUTPUTS = 64  # up to here `right` holds a filtered copy for each node
WORTH_SINGLES = 3e8  # multiplications, from which they are in single precision


def nodes_for(alphas: Floats, values: Floats, error: float) -> tuple[Floats, Floats]:
    """Some of the penalties, and alphas x nodes: their weights in each penalty's blend."""
    by_alpha, by_value, pairs = np.ones(len(alphas)), np.ones(len(values)), []
    while (worst := np.abs(by_alpha).max()) * np.abs(by_value).max() > error:
        a, v = alphas[np.abs(by_alpha).argmax()], values[np.abs(by_value).argmax()]
        by_alpha *= (alphas - a) / (alphas + v) / worst
        by_value *= (values - v) / (values + a) * worst
        pairs.append((a, v))
    a, v = np.transpose(pairs)
    apart = a[:, None] - a + np.eye(len(a))
    lagrange = np.where(np.eye(len(a)), 1, (alphas[:, None, None] - a) / apart)
    return a, (lagrange * ((a[:, None] + v) / (alphas[:, None, None] + v))).prod(axis=2)


@dataclass(frozen=True)
class Blend:
    """Stands for the maps left -> left / (values + alpha) @ right, one for each penalty."""

    filters: NDArray[Any]  # nodes x directions, at most 1
    mix: Floats  # alphas x nodes
    right: NDArray[Any]  # directions x outputs
    units: Floats  # of the outputs

    @classmethod
    def of(cls, alphas: Floats, values: Floats, right: Floats, n_rows: int) -> Self | None:
        """Its precision is what suits so many rows. None if the scales are too far apart."""
        sizes = np.append(alphas[alphas > 0], values)
        if not (len(values) and 1e-100 < sizes.min() <= sizes.max() < 1e100):
            return None
        single = n_rows * right.size * min(len(alphas), 10) > WORTH_SINGLES
        single = single and values.max() < 1e12 * values.min()
        nodes, mix = nodes_for(alphas, values, 1e-7 if single else 1e-14)
        if len(nodes) > MOST_NODES:
            return None
        kind, least = np.float32 if single else float, nodes + values.min()
        units = np.maximum(right.max(axis=0), -right.min(axis=0))
        units[units == 0] = 1
        right = np.divide(right, units, out=np.empty_like(right, kind))
        filters = least[:, None] / (nodes[:, None] + values)
        if len(units) <= FEW_OUTPUTS:
            right = (filters.T[:, :, None] * right[:, None]).reshape(len(values), -1).astype(kind)
            filters = np.ones((1, 1))
        return cls(filters.astype(kind), mix / least, right, units)

    @property
    def shortest(self) -> int:
        """The fewest rows that make a product worth packing `right` for."""
        return -(-384 // len(self.filters))

    def squares(
        self, base: Floats, left: Floats, factors: Floats, weights: Floats, size: int, team: Team
    ) -> Floats:
        """Sums of weights * (base + factors * the map of left)^2 over each `size` rows.

        `factors` are by penalty and `weights` by row and penalty. It is groups x alphas x outputs.
        """
        out = np.zeros((-(-len(left) // size), len(self.mix), len(self.units)))
        unit = float(np.abs(left).max()) or 1.0
        left = np.divide(left, unit, out=np.empty(left.shape, self.right.dtype))
        mix = self.mix * (unit * factors[:, None])
        nodes = product((left[:, None] * self.filters).reshape(-1, left.shape[1]), self.right, team)
        nodes = nodes.reshape(len(left), -1, len(self.units))
        add_blended_squares(nodes, np.divide(base, self.units, order="C"), mix, weights, out, size)
        out *= np.square(self.units)
        return out

    def means(self, y: Floats, left: Floats, shares: Floats) -> Floats:
        """alphas x outputs: the mean squared errors of the maps as predictions of y."""
        ones, total, team = np.ones(len(self.mix)), np.zeros(()), Team(1)
        for rows in spans(len(y), self.mix.shape[1] * y.shape[1], self.shortest):
            weights = np.outer(shares[rows], ones)
            total = total + self.squares(y[rows], left[rows], -ones, weights, len(weights), team)[0]
        return total
