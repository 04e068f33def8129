"""Rough inverses of a ridge objective's Hessian that leave out the coupling of the outputs."""

from collections.abc import Callable
from functools import partial

import numpy as np

from _regfast.base.lapack import inverse_root
from _regfast.base.products import product
from _regfast.base.team import Team
from regfast._data.operator import Array, Operator
from regfast._solvers.eigen import eigh
from regfast._threads import share_out
from regfast._types import Floats

Inverse = Callable[[Array], Array]

FAINT = 0.1  # rows with less than this share of the mean curvature only add to the diagonal
LARGEST_BLOCKS = 1 << 24  # cells that the outputs' own Hessians may always take
ROWS_AS_DEAR = 5  # for each column, as inverting a Hessian


class Preconditioners:
    """`even` is cheap. `own` is worth its `cost`, in steps, once the steps have cost as much.

    `squares` are the mean squares of the columns of [Z, 1], and `gram` is an upper triangle.
    """

    def __init__(self, Z: Operator, squares: Floats, gram: Array | None) -> None:
        self.Z, self.squares, self.basis = Z, squares, None
        self.penalised = np.append(np.ones(len(squares) - 1), 0)
        if gram is not None:
            values, vectors = eigh(gram.astype(float), Z.team)
            rounding = 1e-7 * squares[:-1] @ np.square(vectors)  # the Gram matrix is of floats
            self.squares = np.append(np.maximum(values, rounding), 1)
            self.basis = np.zeros((len(squares),) * 2, np.float32)
            self.basis[:-1, :-1], self.basis[-1, -1] = vectors, 1
        self.own_squares = squares

    def centred(self, curvature: Array, alpha: float) -> Inverse:
        """`even`, on columns that are centred for each output under its own curvature."""
        inverse, weights = self.even(curvature, alpha), curvature.T.astype(np.float32, "C")
        means = self.Z.transposed_times(weights)
        means /= np.maximum(means[-1], 1e-12)
        means[-1] = 0

        def times(gradient: Array) -> Array:
            out = inverse(gradient - means * gradient[-1])
            out[-1] -= np.einsum("jk,jk->k", means, out)
            return out

        return times

    def even(self, curvature: Array, alpha: float) -> Inverse:
        """As if an output's rows all had the same curvature."""
        totals, basis, team = np.maximum(curvature.sum(axis=1), 1e-12), self.basis, self.Z.team
        by_column = np.array([self.squares, alpha * self.penalised], np.float32)
        diagonal = product(by_column.T, np.array([totals, np.ones(len(totals))], np.float32), team)
        np.reciprocal(diagonal, out=diagonal)
        if basis is None:
            return partial(np.multiply, diagonal)
        return lambda g: product(basis, product(basis.T, g, team) * diagonal, team)

    def cost(self, curvature: Array) -> float:
        (k, n), p = curvature.shape, len(self.squares)
        if not self.Z.has_blocks or k * p * p > max(LARGEST_BLOCKS, n * p):
            return np.inf
        n_rows = np.count_nonzero(_marked(curvature)) + ROWS_AS_DEAR * k * p
        return float(n_rows * p / (4 * n * (k + 8)))

    def own(self, curvature: Array, alpha: float) -> Inverse:
        """From each output's own Hessian."""
        ridge, marked = alpha * self.penalised, _marked(curvature)
        inverses = np.zeros((len(curvature), len(ridge), len(ridge)), np.float32)

        def invert(k: int, team: Team) -> None:
            rows = np.flatnonzero(marked[k])
            hessian = np.triu(self.Z.block(rows, curvature[k, rows], team))
            faint = curvature[k].sum(where=~marked[k]) * self.own_squares
            diagonal = hessian.diagonal() * (1 + 1e-4) + ridge + faint + 1e-20
            np.fill_diagonal(hessian, diagonal)
            root = hessian if inverse_root(hessian.T) else np.diag(diagonal**-0.5).astype("f")
            product(root, root.T, team, inverses[k])

        share_out(invert, range(len(curvature)), self.Z.team)
        return lambda g: np.ascontiguousarray((inverses @ g.T.copy()[:, :, None])[:, :, 0].T)


def _marked(curvature: Array) -> Array:
    return curvature > FAINT * curvature.mean(axis=1, keepdims=True)
