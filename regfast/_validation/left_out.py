"""Ridge's left-out residuals, from the left singular vectors U of all the rows."""

from collections.abc import Callable
from dataclasses import dataclass, field

import numpy as np

from _regfast.base.products import product
from _regfast.base.team import Team
from regfast._problem import Problem
from regfast._records.blend import Blend
from regfast._solvers.ridge import MANY_OUTPUTS
from regfast._solvers.samples import RowSample
from regfast._solvers.spectrum import LeftVectors
from regfast._types import Floats, Ints

DIGITS = 1e7  # 1 - h must exceed its rounding by this factor, or the row is refitted


@dataclass
class LeftOut:
    """A row's is (unreached + (U * kept) @ y) * gain, unless it is among the `exact`."""

    rows: RowSample
    left: LeftVectors
    problem: Problem
    refit: Callable[[Ints, Team], dict[int, Floats]]
    exact: dict[int, Floats] = field(default_factory=dict)  # by row: alphas x outputs

    def _relief(self, piece: slice) -> Floats:
        """Against a mean over fewer rows, the same alpha weighs less. One value if all agree."""
        relief = np.ones(1) if self.problem.penalty.summed else 1 - self.rows.shares[piece]
        return relief[:1] if (relief == relief[0]).all() else relief

    def _kept(self, alphas: Floats) -> Floats:
        """The share of each direction that each penalty keeps out of the fit."""
        return alphas[:, None] / (alphas[:, None] + self.left.values)

    def _terms(
        self, piece: slice, alphas: Floats, team: Team
    ) -> tuple[Floats, Floats, Floats, dict[int, Floats]]:
        """For some rows: U, unreached, gain, and the exact residuals by their places among them."""
        rows, left, U = self.rows, self.left, self.left.at(piece, team)
        (y, units), relief = rows.scaled_response, self._relief(piece)
        shares, squares = rows.shares[piece], np.square(U)
        if len(relief) == 1:
            remaining = product(squares, self._kept(alphas * relief).T, team)
        else:
            kept = (self._kept(alpha * relief) for alpha in alphas)
            remaining = np.transpose([np.einsum("ir,ir->i", squares, each) for each in kept])
        unreached, rounding = np.zeros((len(y), len(U))), 0.0
        if len(left.values) + rows.intercept != rows.n_rows:  # or U spans everything
            remaining += (1 - shares * rows.intercept - squares.sum(axis=1))[:, None]
            unreached, rounding = y[:, piece] - product(left.y, U.T, team), left.rounding
        doubtful = (remaining[:, -1] <= DIGITS * rounding) | (shares > 1 - 1e-6)
        remaining[doubtful] = 1
        places = range(rows.n_rows)[piece]
        if lacking := [places[k] for k in doubtful.nonzero()[0] if places[k] not in self.exact]:
            self.exact.update(self.refit(np.array(lacking), team))
        exact = {places.index(i): each for i, each in list(self.exact.items()) if i in places}
        return U, unreached.T, units.coef / np.sqrt(shares)[:, None] / remaining, exact

    def at(self, piece: slice, which: slice, team: Team) -> Floats:
        """rows x alphas x outputs, at some of the penalties."""
        alphas, relief, y = self.problem.alphas[which], self._relief(piece), self.left.y
        U, unreached, gain, exact = self._terms(piece, alphas, team)
        if len(relief) == 1:
            kept = (self._kept(alphas * relief)[:, None] * y).reshape(
                len(alphas) * len(y), y.shape[1]
            )
            errors = product(U, kept.T, team).reshape(len(U), len(alphas), len(y))
        else:
            errors = np.stack([U * self._kept(a * relief) @ y.T for a in alphas], axis=1)
        errors += unreached[:, None]
        errors *= gain[:, :, None]
        for i, each in exact.items():
            errors[i] = each[which]
        return errors

    def blend(self) -> Blend | None:
        left, relief = self.left, self._relief(slice(None))
        if len(left.y) < MANY_OUTPUTS or len(relief) > 1 or np.isinf(left.values).any():
            return None
        return Blend.of(self.problem.alphas * relief, left.values, left.y.T, self.rows.n_rows)

    def squares(
        self, piece: slice, shares: Floats, size: int, blend: Blend | None, team: Team
    ) -> Floats:
        """groups x alphas x outputs: weighted sums of squares over each `size` of some rows."""
        if blend is None:
            out = self.at(piece, slice(None), team)
            np.square(out, out=out)
            out *= shares[:, None, None]
            return out if size == 1 else np.add.reduceat(out, np.arange(0, len(out), size))
        U, unreached, gain, exact = self._terms(piece, self.problem.alphas, team)
        gain[list(exact)] = 0
        weights, alphas = gain**2 * shares[:, None], self.problem.alphas * self._relief(piece)
        out = blend.squares(unreached, U, alphas, weights, size, team)
        for i, each in exact.items():
            out[i // size] += shares[i] * np.square(each)
        return out
