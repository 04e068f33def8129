"""Solves again on an orthonormal basis, where collinear columns defeat the iterative solver.

Columns with no L1 term and no bounds can be rotated freely. With A = sqrt(W) Z / sqrt(factors) =
U S V' for them, the fit on the columns of U / sqrt(w) with penalty factors 1 / S^2 has the same
objective, and b = V S^-1 theta. Of the many solutions for dependent columns, that has least norm.
"""

from dataclasses import dataclass, replace

import numpy as np
from scipy import sparse

from _regfast.base.team import Team
from regfast._engine.iterative import IterativeFit
from regfast._engine.penalties import strengths
from regfast._engine.samples import RowSample, Sample, row_samples
from regfast._engine.solutions import Solutions
from regfast._engine.svd import cutoff_of, grain_of, rounding_cost, scaled_svd
from regfast._settings import Settings
from regfast._types import Floats, Ints, Matrix


def rotatable(sample: Sample, settings: Settings) -> tuple[Ints, Ints]:
    """Of the columns without bounds: the unpenalised, and those with only an L2 term."""
    quadratic = strengths(sample, settings)[1]
    movable = quadratic < np.inf
    if (limits := settings.limits(len(quadratic))) is not None:
        movable &= np.isinf(limits).all(axis=0)
    free = (quadratic == 0) | (not isinstance(settings.alphas, int) and settings.alphas[0] == 0)
    return np.flatnonzero(movable & free), np.flatnonzero(movable & ~free & (not settings.l1_ratio))


def on_basis(sample: Sample, settings: Settings, team: Team) -> "BasisFit | None":
    """None if there is nothing to rotate, or no room for a copy of X."""
    free, ridged = rotatable(sample, settings)
    if max(len(free), len(ridged)) < 2 or (rows := sample.by_rows(team)) is None:
        return None
    width = len(free) + len(ridged) if rows.data.is_sparse else len(rows.factor)
    if rows.n_rows * width > rows.data.largest_gram**2:
        return None
    return BasisFit(rows, settings, team)


@dataclass
class Rotation:
    columns: Ints
    places: Ints  # the first of those columns, which now hold the basis
    features: Floats  # rows x places
    directions: Floats  # places x columns: each feature's coefficients, in the user's units
    values: Floats  # S^2

    @classmethod
    def of(cls, sample: RowSample, columns: Ints, scale: Floats | None = None) -> "Rotation":
        """`scale` is 1 / sqrt(factors), or None for unpenalised columns."""
        # A group may share one factor, but rank is judged on columns of length 1.
        block = sample.block(slice(None), columns.astype(np.intc), sample.factor)
        sizes = np.linalg.norm(block, axis=0)
        block /= sizes
        grain = grain_of(sample.data.X.dtype, (sample.centre * sample.factor)[columns] / sizes)
        if scale is None:
            scale = np.ones(len(columns))
        else:  # under a penalty, the storage's rounding is data like any other
            grain[:] = 0
        left, lengths, right = scaled_svd(block, scale * sizes, cutoff_of(block), grain)
        return cls(
            columns,
            columns[: len(lengths)],
            left / np.sqrt(sample.shares)[:, None],
            right * (scale * sample.factor[columns]) / lengths[:, None],
            lengths**2,
        )

    def applied(self, X: Matrix) -> Matrix:
        """X with the basis in place of the columns. A dense X is overwritten."""
        if isinstance(X, np.ndarray):
            X[:, self.columns] = 0
            X[:, self.places] = self.features
            return X
        identity = sparse.eye_array(X.shape[1], format="csr")
        kept = identity - identity[:, self.columns] @ identity[self.columns]
        X = sparse.csc_array(X @ kept + sparse.csr_array(self.features) @ identity[self.places])
        X.sum_duplicates()
        return X


class BasisFit:
    """The rotated problem keeps X's shape, so that the options by column stay valid."""

    def __init__(self, sample: RowSample, settings: Settings, team: Team) -> None:
        self.sample = sample
        free, ridged = rotatable(sample, settings)
        scale = strengths(sample, replace(settings, summed=False))[1][ridged] ** -0.5
        self.rotations = [Rotation.of(sample, free)] if len(free) else []
        factors = settings.factors(len(sample.factor))
        if len(ridged):
            self.rotations.append(rotation := Rotation.of(sample, ridged, scale))
            factors[rotation.places] = 1 / rotation.values
            settings = replace(settings, feature_groups=None)
        X = sample.data.X[sample.rows].astype(float, copy=False)
        for rotation in self.rotations:
            X = rotation.applied(X)
        data = sample.data
        offset = None if data.offset is None else sample.take(data.offset)
        data = replace(
            data, X=X, y=sample.take(data.y), weights=sample.shares * sample.weight, offset=offset
        )
        settings = replace(settings, penalty_factor=factors, max_nonzero=None)
        (rotated,) = row_samples(data, [data.weights], settings, team)
        self.fit = IterativeFit(rotated, settings, team)

    def span(self) -> tuple[float, float]:
        return self.fit.span()

    def solve(self, alphas: Floats) -> Solutions:
        path, sample = self.fit.solve(alphas), self.sample
        columns = np.unique(np.concatenate([path.columns, *(r.columns for r in self.rotations)]))
        coefs = np.zeros((*path.coefs.shape[:2], len(columns)))
        coefs[:, :, np.searchsorted(columns, path.columns)] = path.coefs
        intercepts = path.intercepts
        for rotation in self.rotations:
            restored = coefs[:, :, np.searchsorted(columns, rotation.places)] @ rotation.directions
            coefs[:, :, np.searchsorted(columns, rotation.columns)] = restored
            moved = restored @ sample.centre[rotation.columns]
            intercepts = intercepts - moved * sample.family.has_intercept
        spreads = 1 / sample.factor[columns]
        scaled = coefs * spreads / self.fit.units.coef
        gaps = path.gaps + rounding_cost(scaled, sample.centre[columns] / spreads)
        return replace(
            path, columns=columns, spreads=spreads, coefs=coefs, intercepts=intercepts, gaps=gaps
        )
