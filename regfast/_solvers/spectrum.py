"""Decompositions of a sample that solve ridge regression at every penalty at once.

With A = sqrt(W) Z / sqrt(penalty factors) and y = sqrt(W) times the response, each solves
min |y - A b|^2 / 2 + alpha |b|^2 / 2. Results have shape alphas x outputs x columns.
"""

from abc import ABC, abstractmethod
from collections.abc import Callable
from functools import cached_property, partial
from typing import NamedTuple

import numpy as np
from scipy import linalg

from _regfast.base.lapack import cholesky, inverse_root
from _regfast.base.products import product
from _regfast.base.team import Team
from regfast._families import Units
from regfast._solvers.eigen import eigh
from regfast._solvers.eigen_root import Blur, eigen_root
from regfast._solvers.samples import RowSample, Sample
from regfast._solvers.svd import cutoff_of, grain_of, rounding_cost, scaled_svd
from regfast._threads import interruptible, spans
from regfast._types import Floats, Ints

EPSILON = float(np.finfo(float).eps)
WORST_CONDITION = 1e7  # of a matrix of products, which then still gives nine digits


class Fits(NamedTuple):
    coefs: Floats
    losses: Floats
    excesses: Floats  # of the objective over its minimum


class LeftVectors(NamedTuple):
    at: Callable[[slice, Team], Floats]  # some rows of U
    values: Floats  # of each vector; infinite if it is not penalised
    y: Floats  # y @ U
    rounding: float  # in the sum of squares of a row of U


class RightVectors(NamedTuple):
    """Those that the data informs. The coefficients are along / (values + alpha) @ vectors."""

    vectors: Floats  # orthogonal rows, in an array of their own
    values: Floats
    along: Floats
    squares: Floats | float = 1.0  # of their lengths


class Spectrum(ABC):
    """`values` are the eigenvalues of A'A in rising order, and `squares` is |y|^2."""

    values: Floats
    by_output: Floats  # the parts of `squares`
    squares: float
    units: Units
    team: Team
    free_rank = 0  # of the unpenalised columns

    @abstractmethod
    def resolves(self, alpha: float) -> bool:
        """Whether the solution at this penalty keeps its digits."""

    @abstractmethod
    def fit(self, alphas: Floats) -> Fits:
        """Coefficients in standardised units."""

    @abstractmethod
    def left_vectors(self, rows: RowSample) -> "LeftVectors":
        """The orthonormal basis U of the fitted values in which the penalty acts separately."""

    @abstractmethod
    def right_vectors(self) -> RightVectors: ...

    def blurring(self, alphas: Floats) -> Floats | None:
        """Bounds each output's gap from the rounding of the decomposition alone, if it can."""
        return None

    def _times(self, stack: Floats, matrix: Floats) -> Floats:
        """stack @ matrix, as one product."""
        rows = stack.reshape(stack.shape[0] * stack.shape[1], stack.shape[2])
        return product(rows, matrix, self.team).reshape(*stack.shape[:2], matrix.shape[1])


def _inner(a: Floats, b: Floats) -> Floats:
    return np.einsum("akj,akj->a", a, b)


def _cholesky(
    matrix: Floats, shift: float = 0.0, factorise: Callable[[Floats], bool] = cholesky
) -> Floats | None:
    """The factor of matrix + shift I, if it has one, in the lower triangle of a copy."""
    lower = matrix.copy()
    lower.ravel()[:: len(lower) + 1] += shift
    return lower.T if interruptible(partial(factorise, lower.T), len(lower)) else None


class Products(Spectrum):
    """Solves (M + alpha I) x = side, with M = A'A if A is tall and M = AA' if it is wide."""

    def __init__(self, sample: Sample, columns: Ints, scale: Floats, team: Team) -> None:
        self.sample, self.columns, self.scale, self.team = sample, columns, scale, team
        self.vectors: Floats | None = None
        equations = sample.normal_equations(columns, scale, team)
        self.matrix, self.side, self.by_output, self.units, self.wide = equations
        self.squares = float(self.by_output.sum())

    def decompose(self) -> None:
        values, self.vectors = eigh(self.matrix, self.team)
        self.values = np.maximum(values, 0)
        stands_out = len(values) > 1 and values[1] * WORST_CONDITION > values[-1]
        if self.wide and self.sample.intercept and stands_out:  # centring emptied one direction
            self.values, self.vectors = self.values[1:], self.vectors[:, 1:]

    def resolves(self, alpha: float) -> bool:
        if self.vectors is None:  # not decomposed; the trace bounds the largest eigenvalue
            return bool(alpha * WORST_CONDITION > self.matrix.trace())
        return bool((alpha + self.values[0]) * WORST_CONDITION > self.values[-1])

    def _solve(self, alphas: Floats) -> Floats:
        if self.vectors is not None:
            along = product(self.side, self.vectors, self.team)
            return self._times(along / (self.values + alphas), self.vectors.T)
        many = len(self.side) > len(self.matrix) / 2  # then products are faster than substitution
        lower = _cholesky(self.matrix, alphas.item(), inverse_root if many else cholesky)
        assert lower is not None, "the penalty is one that `resolves`"
        if not many:
            return linalg.lapack.dpotrs(lower, self.side.T, lower=True)[0].T[None]
        root = np.triu(lower.T)
        return self._times(self.side[None], product(root, root.T, self.team))

    def fit(self, alphas: Floats) -> Fits:
        """The excesses are bounded by way of the least curvature."""
        x = self._solve(alpha := alphas[:, None, None])
        left = self._times(x, self.matrix)
        np.subtract(self.side, left, out=left)
        error = alpha * x
        error -= left
        excesses = _inner(error, error)
        if self.wide:
            coefs = self.wide.transposed_times(x.reshape(-1, x.shape[2]), self.columns, self.team)
            coefs, losses = coefs.reshape(*x.shape[:2], -1), _inner(left, left)
        else:
            excesses /= alphas + (0 if self.vectors is None else self.values[0])
            coefs, losses = x, np.maximum(self.squares - _inner(x, self.side + left), 0)
        coefs *= self.scale
        return Fits(coefs, losses / 2, excesses / 2)

    @cached_property
    def _informed(self) -> tuple[Floats, Floats, Floats]:
        """The values that stand out from rounding, their vectors, and `side` along those."""
        assert self.vectors is not None
        first = np.count_nonzero(self.values <= self.values.max() * EPSILON * len(self.values))
        vectors = self.vectors[:, first:]
        return self.values[first:], vectors, product(self.side, vectors, self.team)

    def right_vectors(self) -> RightVectors:
        values, vectors, along = self._informed
        if not self.wide:
            return RightVectors(vectors.T.copy(), values, along)
        vectors = self.wide.transposed_times(vectors.T, self.columns, self.team)  # A'u for left u
        return RightVectors(vectors, values, along, values)

    def blurring(self, alphas: Floats) -> Floats | None:
        """The decomposition is exact for a matrix within size * epsilon * its norm."""
        if not alphas.all():
            return None
        error = len(self.values) * EPSILON * self.values[-1]
        dropped = self.values[self.values <= error] + error / len(self.values) ** 0.5
        return (error / (self.values[0] + alphas)) ** 2 + dropped.max(initial=0) / alphas

    def left_vectors(self, rows: RowSample) -> LeftVectors:
        values, vectors, along = self._informed
        rounding = EPSILON * (len(values) + values.max(initial=0) / values.min(initial=1))
        if self.wide:
            return LeftVectors(lambda piece, _: vectors[piece], values, along, rounding)
        directions, view = vectors / np.sqrt(values), rows.view(self.columns, self.scale)
        return LeftVectors(
            lambda piece, team: product(view.block(piece, self.columns), directions, team),
            values,
            along / np.sqrt(values),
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
        root, y, self.by_output, self.units, self.blur, grain = _root(sample, columns, team)
        self.squares = float(self.by_output.sum())
        self.columns, self.free, self.team = columns, scale == np.inf, team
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
        x = self._times(self.weights / (self.values + alpha), self.vectors.T)
        residual = self.y - self._times(x, self.root.T)
        error = self._times(self._times(residual, self.root) - alpha * x, self.vectors)
        x *= self.scale
        coefs = np.empty((*x.shape[:2], len(self.free)))
        coefs[:, :, ~self.free] = x
        coefs[:, :, self.free] = self._times(
            self.free_y - self._times(x, self.free_overlap.T), self.free_basis.T
        )
        losses = _inner(residual, residual) + self.unreached
        excesses = _inner(error / (self.values + alpha), error) + rounding_cost(coefs, self.means)
        if self.blur is not None:
            least = 0 if self.free.any() else self.scale.max() ** -2
            excesses += np.minimum(self.blur.excesses(coefs, alphas * least), losses)
        return Fits(coefs, losses / 2, excesses / 2)

    def right_vectors(self) -> RightVectors:
        return RightVectors(self.vectors.T.copy(), self.values, self.weights)

    def blurring(self, alphas: Floats) -> Floats | None:
        """As for `Products`, but of the singular values."""
        if self.free.any() or self.blur or not (alphas.all() and len(self.values)):
            return None
        size = len(self.free) + np.abs(self.means).sum()
        return (size * EPSILON) ** 2 * self.values[-1] / (self.values[0] + alphas)

    def left_vectors(self, rows: RowSample) -> LeftVectors:
        rank, lengths = len(self.values), np.sqrt(self.values)
        directions = np.zeros((len(self.free), rank + self.free_rank))
        penalised = self.scale[:, None] * self.vectors / lengths
        directions[~self.free, :rank] = penalised
        directions[self.free, :rank] = -self.free_basis @ (self.free_overlap @ penalised)
        directions[self.free, rank:] = self.free_basis
        return LeftVectors(
            lambda piece, _: rows.view().block(piece, self.columns) @ directions,
            np.append(self.values, np.full(self.free_rank, np.inf)),
            np.hstack([self.weights / lengths, self.free_y]),
            EPSILON * (rank + np.square(directions).sum(axis=0).max(initial=0)),
        )


def _root(
    sample: Sample, columns: Ints, team: Team
) -> tuple[Floats, Floats, Floats, Units, Blur | None, Floats]:
    """From the Cholesky factor if that keeps its digits, and else by QR over blocks of rows.

    If the rows are gone, the Gram matrix's eigenvalues give what digits are left. The last result
    is each standardised column's rounding in storage, which only QR is fine enough to see.
    """
    p = len(columns)
    if 0 < p < sample.n_rows:
        unit = sample.normal_equations(columns, np.ones(p), team)
        if (lower := _cholesky(unit.matrix)) is not None:
            norm = np.abs(unit.matrix).sum(axis=0).max()
            if linalg.lapack.dpocon(lower, norm, uplo="L")[0] * WORST_CONDITION > 1:
                y = linalg.solve_triangular(lower, unit.side.T, lower=True).T
                return np.triu(lower.T), y, unit.squares, unit.units, None, np.zeros(p)
    rows = sample.by_rows(team)
    if rows is None:
        unit = sample.normal_equations(columns, np.ones(p), team)
        root, y, blur = eigen_root(unit.matrix, unit.side)
        return root, y, unit.squares, unit.units, blur if p else None, np.zeros(p)
    (y, units), view = rows.scaled_response, rows.view()
    root = np.empty((0, p + len(y)))
    for piece in spans(rows.n_rows, p, 2 * p):
        root = np.vstack([root, np.hstack([view.block(piece, columns), y[:, piece].T])])
        if len(root) > root.shape[1]:
            root = interruptible(partial(np.linalg.qr, root, "r"), p)  # type: ignore[arg-type]
    grain = grain_of(rows.precision, (rows.centre * rows.factor)[columns])
    return root[:, :p], root[:, p:].T, np.square(y).sum(axis=1), units, None, grain
