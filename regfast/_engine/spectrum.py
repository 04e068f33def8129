"""Decompositions of a sample that solve ridge regression at every penalty at once.

With A = sqrt(W) Z / sqrt(penalty factors) and y = sqrt(W) times the response, each solves
min |y - A b|^2 / 2 + alpha |b|^2 / 2. Results have shape alphas x outputs x columns.
"""

from abc import ABC, abstractmethod
from collections.abc import Callable
from functools import partial
from math import isqrt
from typing import NamedTuple

import numpy as np
from scipy import linalg

from _regfast.base.lapack import cholesky
from _regfast.base.team import Team
from regfast._engine.eigen_root import Blur, eigen_root
from regfast._engine.samples import MomentSample, RowSample, Sample, spans
from regfast._engine.svd import cutoff_of, grain_of, rounding_cost, scaled_svd
from regfast._families import Units
from regfast._threads import interruptible, share_out
from regfast._types import Floats, Ints

EPSILON = float(np.finfo(float).eps)
WORST_CONDITION = 1e7  # of a matrix of products, which then still gives nine digits


class Fits(NamedTuple):
    coefs: Floats
    losses: Floats
    excesses: Floats  # of the objective over its minimum: the Newton decrement, which is exact here


class LeftVectors(NamedTuple):
    at: Callable[[slice], Floats]  # some rows of U
    values: Floats  # of each vector; infinite if it is not penalised
    y: Floats  # y @ U
    rounding: float  # in the sum of squares of a row of U


class Spectrum(ABC):
    """`values` are the eigenvalues of A'A in rising order, and `squares` is |y|^2."""

    values: Floats
    squares: float
    units: Units

    @abstractmethod
    def resolves(self, alpha: float) -> bool:
        """Whether the solution at this penalty keeps its digits."""

    @abstractmethod
    def fit(self, alphas: Floats) -> Fits:
        """Coefficients in standardised units."""

    @abstractmethod
    def left_vectors(self, rows: RowSample) -> "LeftVectors":
        """The orthonormal basis U of the fitted values in which the penalty acts separately."""


def _times(stack: Floats, matrix: Floats) -> Floats:
    """stack @ matrix, as one product."""
    rows = stack.reshape(stack.shape[0] * stack.shape[1], stack.shape[2])
    return (rows @ matrix).reshape(*stack.shape[:2], matrix.shape[1])


def _inner(a: Floats, b: Floats) -> Floats:
    return np.einsum("akj,akj->a", a, b)


def _cholesky(matrix: Floats, shift: float = 0.0) -> Floats | None:
    """The factor of matrix + shift I, if it has one, in the lower triangle of a copy."""
    lower = matrix.copy().T
    lower[np.diag_indices(len(lower))] += shift
    return lower if interruptible(partial(cholesky, lower), len(lower)) else None


class Products(Spectrum):
    """Solves (M + alpha I) x = side, with M = A'A if A is tall and M = AA' if it is wide."""

    def __init__(self, sample: Sample, columns: Ints, scale: Floats, team: Team) -> None:
        self.sample, self.columns, self.scale, self.team = sample, columns, scale, team
        self.factor = np.zeros(len(sample.factor))
        self.factor[columns] = sample.factor[columns] * scale
        self.wide = isinstance(sample, RowSample) and sample.n_rows < len(columns)
        self.vectors: Floats | None = None
        if isinstance(sample, MomentSample):
            whole = len(columns) == len(sample.gram)
            gram = sample.gram if whole else sample.gram[np.ix_(columns, columns)]
            self.matrix = gram * scale * scale[:, None]
            self.side = sample.products[:, columns] * scale
            self.squares, self.units = sample.squares, sample.units
        elif isinstance(sample, RowSample):
            y, self.units = sample.scaled_response
            self.squares = float(np.vdot(y, y))
            self.sparse = (
                sample.sparse_form(columns, self.factor) if sample.data.is_sparse else None
            )
            self.matrix = self._outer_products(sample)
            self.side = y if self.wide else self.transposed_times(y)

    def _outer_products(self, sample: RowSample) -> Floats:
        if self.sparse is not None:
            S, u, v = self.sparse
            S, u, v = (S.T, v, u) if self.wide else (S, u, v)
            cross = np.outer(S.T @ u - (u @ u) / 2 * v, v)
            return interruptible(lambda: (S.T @ S).toarray(), isqrt(S.nnz)) - cross - cross.T
        n, p = sample.n_rows, len(self.columns)
        pieces = list(spans(max(n, p), min(n, p), 256))

        def add_up(part: int, team: Team) -> Floats:
            total = np.zeros((min(n, p),) * 2)
            for piece in pieces[part :: self.team.size]:
                if self.wide:
                    block = sample.block(slice(None), self.columns[piece], self.factor).T
                else:
                    block = sample.block(piece, self.columns, self.factor)
                total += block.T @ block
                team.report()  # which ends this thread after Ctrl-C
            return total

        return np.sum(share_out(add_up, range(min(self.team.size, len(pieces))), self.team), axis=0)

    def transposed_times(self, vectors: Floats) -> Floats:
        """vectors @ A"""
        sample = self.sample
        assert isinstance(sample, RowSample)
        if self.sparse is not None:
            S, u, v = self.sparse
            return (S.T @ vectors.T).T - np.outer(vectors @ u, v)
        out = np.empty((len(vectors), len(self.columns)))

        def fill(piece: slice, team: Team) -> None:
            out[:, piece] = vectors @ sample.block(slice(None), self.columns[piece], self.factor)

        share_out(fill, list(spans(len(self.columns), sample.n_rows, 16)), self.team)
        return out

    def decompose(self) -> None:
        values, self.vectors = interruptible(partial(np.linalg.eigh, self.matrix), len(self.matrix))
        self.values = np.maximum(values, 0)
        stands_out = len(values) > 1 and values[1] * WORST_CONDITION > values[-1]
        if self.wide and self.sample.intercept and stands_out:  # centring emptied one direction
            self.values, self.vectors = self.values[1:], self.vectors[:, 1:]

    def resolves(self, alpha: float) -> bool:
        if self.vectors is None:  # not decomposed; the trace bounds the largest eigenvalue
            return bool(alpha * WORST_CONDITION > self.matrix.trace())
        return bool((alpha + self.values[0]) * WORST_CONDITION > self.values[-1])

    def _solve(self, sides: Floats, alphas: Floats) -> Floats:
        if self.vectors is None:
            return linalg.cho_solve((self.lower, True), sides[0].T, check_finite=False).T[None]
        return _times(_times(sides, self.vectors) / (self.values + alphas), self.vectors.T)

    def fit(self, alphas: Floats) -> Fits:
        alpha = alphas[:, None, None]
        if self.vectors is None:
            self.lower = _cholesky(self.matrix, alphas.item())
            assert self.lower is not None, "the penalty is one that `resolves`"
        x = self._solve(self.side[None], alpha)
        image = _times(x, self.matrix)
        left = self.side - image
        error = left - alpha * x
        step = self._solve(error, alpha)
        if self.wide:
            coefs = self.transposed_times(x.reshape(-1, x.shape[2])).reshape(*x.shape[:2], -1)
            losses, excesses = _inner(left, left), _inner(error - alpha * step, error)
        else:
            coefs, excesses = x, _inner(step, error)
            losses = np.maximum(self.squares - _inner(x, self.side + left), 0)
        coefs *= self.scale
        return Fits(coefs, losses / 2, np.abs(excesses) / 2)

    def left_vectors(self, rows: RowSample) -> LeftVectors:
        assert self.vectors is not None
        kept = self.values > self.values.max() * EPSILON * len(self.values)
        values, vectors = self.values[kept], self.vectors[:, kept]
        rounding = EPSILON * (len(values) + values.max(initial=0) / values.min(initial=1))
        if self.wide:
            return LeftVectors(vectors.__getitem__, values, self.side @ vectors, rounding)
        directions = vectors / np.sqrt(values)
        return LeftVectors(
            lambda piece: rows.block(piece, self.columns, self.factor) @ directions,
            values,
            self.side @ directions,
            rounding,
        )


class Root(Spectrum):
    """The SVD of a matrix R with the cross-products of [sqrt(W) Z, y], and at most as many rows.

    It does not square the condition number. Rank is judged before the penalty's scaling, and
    unpenalised columns, whose `scale` is infinite, are projected out first. Only without a penalty
    does dependence up to the rounding of X's storage count as exact; `least` is the least penalty.
    """

    def __init__(
        self, sample: Sample, columns: Ints, scale: Floats, team: Team, least: float = 0.0
    ) -> None:
        root, y, self.squares, self.units, self.blur, grain = _root(sample, columns, team)
        self.columns, self.free = columns, scale == np.inf
        self.scale, self.means = scale[~self.free], (sample.centre * sample.factor)[columns]
        cutoff = cutoff_of(root)
        if self.blur is not None:
            cutoff = (self.blur.rounding / len(columns)) ** 0.5
        even = np.ones(np.count_nonzero(self.free))
        span, lengths, rotation = scaled_svd(root[:, self.free], even, cutoff, grain[self.free])
        self.free_rank = len(lengths)
        self.free_basis = rotation.T / lengths  # coefficients of an orthonormal basis of their span
        penalised = root[:, ~self.free]
        self.free_y, self.free_overlap = y @ span, span.T @ penalised
        self.y = y - self.free_y @ span.T
        self.root = penalised - span @ self.free_overlap
        self.reaches_zero = least == 0
        grain = grain[~self.free] * self.reaches_zero
        left, lengths, right = scaled_svd(self.root, self.scale, cutoff, grain)
        self.root = self.root * self.scale
        self.values, self.vectors = lengths[::-1] ** 2, right[::-1].T
        self.weights = (self.y @ left * lengths)[:, ::-1]
        self.unreached = max(self.squares - float(np.vdot(y, y)), 0)

    def resolves(self, alpha: float) -> bool:
        return alpha > 0 or self.reaches_zero

    def fit(self, alphas: Floats) -> Fits:
        alpha = alphas[:, None, None]
        x = _times(self.weights / (self.values + alpha), self.vectors.T)
        residual = self.y - _times(x, self.root.T)
        error = _times(_times(residual, self.root) - alpha * x, self.vectors)
        x *= self.scale
        coefs = np.empty((*x.shape[:2], len(self.free)))
        coefs[:, :, ~self.free] = x
        coefs[:, :, self.free] = _times(
            self.free_y - _times(x, self.free_overlap.T), self.free_basis.T
        )
        losses = _inner(residual, residual) + self.unreached
        excesses = _inner(error / (self.values + alpha), error) + rounding_cost(coefs, self.means)
        if self.blur is not None:
            least = 0 if self.free.any() else self.scale.max() ** -2
            excesses += np.minimum(self.blur.excesses(coefs, alphas * least), losses)
        return Fits(coefs, losses / 2, excesses / 2)

    def left_vectors(self, rows: RowSample) -> LeftVectors:
        rank, lengths = len(self.values), np.sqrt(self.values)
        directions = np.zeros((len(self.free), rank + self.free_rank))
        penalised = self.scale[:, None] * self.vectors / lengths
        directions[~self.free, :rank] = penalised
        directions[self.free, :rank] = -self.free_basis @ (self.free_overlap @ penalised)
        directions[self.free, rank:] = self.free_basis
        return LeftVectors(
            lambda piece: rows.block(piece, self.columns, rows.factor) @ directions,
            np.append(self.values, np.full(self.free_rank, np.inf)),
            np.hstack([self.weights / lengths, self.free_y]),
            EPSILON * (rank + np.square(directions).sum(axis=0).max(initial=0)),
        )


def _root(
    sample: Sample, columns: Ints, team: Team
) -> tuple[Floats, Floats, float, Units, Blur | None, Floats]:
    """From the Cholesky factor if that keeps its digits, and else by QR over blocks of rows.

    If the rows are gone, the Gram matrix's eigenvalues give what digits are left. The last result
    is each standardised column's rounding in storage, which only QR is fine enough to see.
    """
    p = len(columns)
    if 0 < p < sample.n_rows:
        unit = Products(sample, columns, np.ones(p), team)
        if (lower := _cholesky(unit.matrix)) is not None:
            norm = np.abs(unit.matrix).sum(axis=0).max()
            if linalg.lapack.dpocon(lower, norm, uplo="L")[0] * WORST_CONDITION > 1:
                y = linalg.solve_triangular(lower, unit.side.T, lower=True).T
                return np.triu(lower.T), y, unit.squares, unit.units, None, np.zeros(p)
    rows = sample.by_rows(team)
    if rows is None:
        unit = Products(sample, columns, np.ones(p), team)
        root, y, blur = eigen_root(unit.matrix, unit.side)
        return root, y, unit.squares, unit.units, blur if p else None, np.zeros(p)
    y, units = rows.scaled_response
    root = np.empty((0, p + len(y)))
    for piece in spans(rows.n_rows, p, 2 * p):
        root = np.vstack(
            [root, np.hstack([rows.block(piece, columns, rows.factor), y[:, piece].T])]
        )
        if len(root) > root.shape[1]:
            root = interruptible(partial(np.linalg.qr, root, "r"), p)  # type: ignore[arg-type]
    grain = grain_of(rows.data.X.dtype, (rows.centre * rows.factor)[columns])
    return root[:, :p], root[:, p:].T, float(np.vdot(y, y)), units, None, grain
