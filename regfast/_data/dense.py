"""A dense X, read in place in any layout."""

from dataclasses import dataclass
from functools import cached_property, reduce
from operator import add
from typing import Any

import numpy as np

from _regfast.base.products import product
from _regfast.base.team import Team
from _regfast.design.dense import DenseDesign
from _regfast.design.design import Design
from _regfast.design.matrix import DenseMatrix
from _regfast.design.moments import accumulate
from regfast import _checks as check
from regfast._data.cross_products import CrossProducts
from regfast._data.storage import Storage, View
from regfast._threads import share_out, spans
from regfast._types import Floats, Ints

SURVEY_ROWS = 20_000
SMALLEST_PACK = 32 << 20  # bytes that a packed working set may always take


def _indices(values: Ints) -> Ints:
    return np.ascontiguousarray(values, np.intc)


class Dense(Storage):
    is_full = True

    def __init__(self, array: Any) -> None:
        self.array, self.shape, self.n_bytes = array, array.shape, array.nbytes
        self.cells, self.is_whole = array.size + sum(array.shape), array.dtype.kind != "f"
        self.precision = float(np.finfo(float if self.is_whole else array.dtype).eps)

    @cached_property
    def core(self) -> DenseMatrix:
        return DenseMatrix(self.array)

    def require_finite(self) -> None:
        if not self.is_whole:
            check.require_finite(self.array, "X")

    def survey(
        self, shares: Floats, probes: Floats, centred: bool, for_screening: bool, team: Team
    ) -> Floats:
        """Very long columns are surveyed in pieces, which are then pooled."""
        if for_screening or self.shape[0] < 4 * SURVEY_ROWS or self.array.flags.f_contiguous:
            return self.core.survey(shares, probes, centred, for_screening, team)

        def piece(start: int, team: Team) -> tuple[Floats, Floats, Floats]:
            rows = slice(start, start + SURVEY_ROWS)
            totals, some = shares[:, rows].sum(axis=1), probes[:, rows].copy()
            own = shares[:, rows] / np.where(totals, totals, 1)[:, None]
            found = DenseMatrix(self.array[rows]).survey(own, some, centred, False, team)
            return totals, own @ some.T, found

        pieces = share_out(piece, range(0, self.shape[0], SURVEY_ROWS), team)
        totals, probe_means, found = map(np.array, zip(*pieces, strict=True))
        origin = found[totals.argmax(axis=0), np.arange(len(shares)), 0]
        with np.errstate(invalid="ignore", over="ignore"):  # bad values are named later
            found[:, :, 0] -= origin
            apart = found[:, :, 0] - np.einsum("bk,bkj->kj", totals, found[:, :, 0])
            found[:, :, 1] += np.square(apart)
            found[:, :, 2:] += probe_means[..., None] * apart[:, :, None]
            pooled = np.einsum("bk,bksj->ksj", totals, found)
            pooled[:, 0] += origin
        return pooled

    def view(self, rows: Ints, shares: Floats, centre: Floats, factor: Floats) -> View:
        return DenseView(_indices(rows), shares, centre, factor, self)

    def cross_products(
        self, y: Floats, weights: Floats, folds: Ints | None, n_folds: int, team: Team
    ) -> list[CrossProducts]:
        unit = float(weights.max()) or 1.0
        counts, totals, *moments = accumulate(
            self.core,
            DenseMatrix(y.T),
            weights if unit == 1 else weights / unit,
            folds,
            n_folds,
            team,
        )
        by_thread = [counts, totals * unit, *moments, np.full(counts.shape, self.precision)]
        return [
            reduce(add, map(CrossProducts, *(each[:, k] for each in by_thread)))
            for k in range(n_folds)
        ]

    def times(self, rows: Ints, columns: Ints, coefs: Floats) -> Floats:
        p = self.shape[1]
        block = self.core.block(_indices(rows), _indices(columns), np.zeros(p), np.ones(p))
        return product(coefs, block.T, Team(1))

    def predict(self, columns: Ints, coefs: Floats) -> Floats:
        X, (n, p) = self.array, self.shape
        chosen: Any = columns
        if 2 * len(columns) > p or (len(coefs) == 1 and not self.is_whole):  # cheaper than choosing
            coefs, chosen = spread_out(coefs, columns, p), slice(None)
        else:
            self.require_finite()
        with np.errstate(invalid="ignore", over="ignore"):
            if X.dtype == np.float64 and chosen is not columns:
                eta = X @ coefs.T
            else:
                eta = np.empty((n, len(coefs)))
                for rows in spans(n, coefs.shape[1], 64):
                    eta[rows] = X[rows, chosen] @ coefs.T
        if not np.isfinite(eta[:, 0]).all():  # even a coefficient of 0 passes a NaN on
            self.require_finite()
        return eta

    def take(self, rows: Ints) -> Any:
        return self.array[rows]

    def replaced(self, rows: Ints, columns: Ints, features: Floats) -> Storage:
        X = self.array[rows].astype(float, copy=False)
        X[:, columns] = 0
        X[:, columns[: features.shape[1]]] = features
        return Dense(X)


def spread_out(coefs: Floats, columns: Ints, n_columns: int) -> Floats:
    """Coefficients for all the columns."""
    if len(columns) == n_columns:
        return coefs
    result = np.zeros((*coefs.shape[:-1], n_columns))
    result[..., columns] = coefs
    return result


@dataclass
class DenseView(View):
    storage: Dense

    @property
    def budget(self) -> float:
        """Only tall data streams well; of wide data, few columns are held at a time."""
        share = 0.25 if len(self.factor) <= len(self.rows) else 2
        return max(SMALLEST_PACK, share * self.storage.n_bytes)

    def design(self, centred: bool, team: Team) -> Design:
        view = (self.rows, self.shares, self.centre, self.factor)
        return DenseDesign(self.storage.core, *view, centred, team, self.budget)

    def cells(self, rows: slice, columns: Ints) -> Floats:
        numbers = _indices(self.rows[rows])
        return self.storage.core.block(numbers, _indices(columns), self.centre, self.factor)
