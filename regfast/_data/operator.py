"""Products of the standardised [Z, 1] with one vector for each output, all outputs at once.

They are in the precision of their argument, since single precision takes half the time.
"""

from abc import ABC, abstractmethod
from collections.abc import Callable
from functools import cached_property
from typing import Any, Protocol

import numpy as np
from numpy.typing import NDArray

from _regfast.base.products import product
from _regfast.base.team import Team
from _regfast.design.sparse_matrix import SparseMatrix
from _regfast.design.sparse_product import collect, spread
from regfast._threads import share_out, spans
from regfast._types import Floats, Ints

Array = NDArray[np.floating[Any]]

WORTH_A_THREAD = 2e7  # multiplications
ROWS_PER_COLUMN = 12  # enough for a Gram matrix that only preconditions
LARGEST_GRAM = 2500


class Operator(ABC):
    team: Team
    has_blocks = False

    @abstractmethod
    def times(self, coefs: Array) -> Array:
        """[Z, 1] @ coefs"""

    @abstractmethod
    def transposed_times(self, vectors: Array) -> Array:
        """[Z, 1].T @ vectors"""

    def rough_gram(self, shares: Floats, n_products: int) -> Array | None:
        """About Z'WZ, unless decomposing it would cost more than so many products."""
        return None

    def block(self, rows: Ints, weights: Array, team: Team) -> Array:
        """The upper triangle of [Z, 1]' diag(weights) [Z, 1] on these rows, if it `has_blocks`."""
        raise NotImplementedError


def column_sums(vectors: Array, team: Team) -> Array:
    return product(vectors.T, np.ones((len(vectors), 1), vectors.dtype), team)[:, 0]


class DenseOperator(Operator):
    """`cells` gives some rows of Z."""

    has_blocks = True

    def __init__(self, cells: Callable[[slice], Floats], n: int, p: int, team: Team) -> None:
        self.cells, self.n, self.p, self.team = cells, n, p, team

    def _each_part(self, task: Callable[[list[slice], Team], Any], width: int) -> list[Any]:
        """Each thread gets some blocks of rows. A length of 2^k would crowd the cache's sets."""
        parts = min(1 + int(self.n * self.p * (width + 20) / WORTH_A_THREAD), self.team.size)
        step = max(next(spans(self.n, self.p, 48)).stop // 16 * 16 - 8, 8)
        blocks = [slice(start, start + step) for start in range(0, self.n, step)]
        return share_out(task, [blocks[k::parts] for k in range(parts)], self.team)

    @cached_property
    def single(self) -> Array:
        Z = np.empty((self.n, self.p + 1), np.float32)

        def fill(blocks: list[slice], team: Team) -> None:
            for rows in blocks:
                Z[rows, :-1], Z[rows, -1] = self.cells(rows), 1

        self._each_part(fill, 20)
        return Z

    def times(self, coefs: Array) -> Array:
        if coefs.dtype == np.float32:
            return product(self.single, coefs, self.team)
        out = np.tile(coefs[-1], (self.n, 1))

        def fill(blocks: list[slice], team: Team) -> None:
            for rows in blocks:
                product(self.cells(rows), coefs[:-1], team, out[rows])

        self._each_part(fill, out.shape[1])
        return out

    def transposed_times(self, vectors: Array) -> Array:
        if vectors.dtype == np.float32:
            return product(self.single.T, vectors, self.team)

        def add_up(blocks: list[slice], team: Team) -> Array:
            total = np.zeros((self.p + 1, vectors.shape[1]))
            for rows in blocks:
                product(self.cells(rows).T, vectors[rows], team, total[:-1])
            return total

        total: Array = np.sum(self._each_part(add_up, vectors.shape[1]), axis=0)
        total[-1] = column_sums(vectors, self.team)
        return total

    def rough_gram(self, shares: Floats, n_products: int) -> Array | None:
        if self.p > LARGEST_GRAM or 20 * self.p**2 > self.n * n_products + 20 * 200**2:
            return None
        some = np.arange(self.n)
        if self.n >= 1.5 * (enough := ROWS_PER_COLUMN * max(self.p, 400)):
            some = np.sort(np.random.default_rng(0).choice(self.n, enough, False, shuffle=False))
        return self.block(some, shares[some] / shares[some].sum(), self.team)[:-1, :-1]

    def block(self, rows: Ints, weights: Array, team: Team) -> Array:
        total, roots = np.zeros((self.p + 1,) * 2, np.float32), np.sqrt(weights).astype(np.float32)
        if len(rows) == self.n and not np.ptp(roots):
            return product(self.single.T, self.single, team, total, upper=True) * roots[0] ** 2
        for some in spans(len(rows), self.p, 1024):
            A = self.single.take(rows[some], axis=0)
            A *= roots[some, None]
            product(A.T, A, team, total, upper=True)
        return total


class Compressed(Protocol):
    """A sparse X, in forms that are made when first asked for."""

    array: Any

    @property
    def core(self) -> SparseMatrix: ...
    @property
    def transposed(self) -> SparseMatrix: ...


class SparseOperator(Operator):
    """Z is (X[rows] - centre) * factor. For one output, X is read only as it was given."""

    def __init__(self, X: Compressed, rows: Ints, centre: Floats, factor: Floats, team: Team):
        self.X, self.team, self.centre, self.factor = X, team, centre, factor
        self.ones, self.by_rows = np.ones(X.array.shape[0]), X.array.format == "csr"
        self.rows = slice(None) if len(rows) == len(self.ones) else rows
        self.terms = {
            np.dtype(kind): (centre.astype(kind)[:, None], factor.astype(kind)[:, None])
            for kind in (np.float32, float)
        }

    def times(self, coefs: Array) -> Array:
        (centre, factor), k = self.terms[coefs.dtype], coefs.shape[1]
        scaled, out = coefs[:-1] * factor, np.empty((len(self.ones), k), coefs.dtype)
        shift = product(scaled.T, centre, self.team)[:, 0] - coefs[-1]
        if k > 1 or self.by_rows:
            collect(self.X.transposed, scaled, self.ones, shift, self.ones, out, self.team)
        else:
            out[:, 0] = spread(self.X.core, scaled, self.team) - shift
        return out[self.rows]

    def transposed_times(self, vectors: Array) -> Array:
        k, stored = vectors.shape[1], np.ascontiguousarray(vectors)
        if len(vectors) < len(self.ones):
            stored = np.zeros((len(self.ones), k), vectors.dtype)
            stored[self.rows] = vectors
        out = np.empty((len(self.factor) + 1, k), vectors.dtype)
        out[-1] = column_sums(stored, self.team)
        if k > 1 or not self.by_rows:
            collect(self.X.core, stored, self.centre, out[-1], self.factor, out[:-1], self.team)
        else:
            sums = spread(self.X.transposed, stored, self.team)
            out[:-1, 0] = (sums - self.centre * out[-1, 0]) * self.factor
        return out
