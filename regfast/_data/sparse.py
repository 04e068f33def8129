"""A sparse X, which is centred only implicitly."""

from dataclasses import dataclass
from functools import cached_property
from math import isqrt
from typing import Any

import numpy as np
from scipy import sparse

from _regfast.base.team import Team
from _regfast.design.design import Design
from _regfast.design.sparse import SparseDesign
from _regfast.design.sparse_matrix import SparseMatrix
from _regfast.design.sparse_product import row_sums
from regfast import _checks as check
from regfast._data.cross_products import CrossProducts
from regfast._data.dense import spread_out
from regfast._data.operator import Operator, SparseOperator
from regfast._data.storage import Storage, View
from regfast._threads import interruptible
from regfast._types import Floats, Ints, Matrix


class Sparse(Storage):
    """From a checked CSR or CSC array. The other form is made when it is first needed."""

    is_full = False

    def __init__(self, array: Matrix) -> None:
        self.array, self.shape, self.n_bytes = array, array.shape, array.nnz * 12
        self.cells, self.precision = array.nnz + sum(array.shape), float(np.finfo(array.dtype).eps)

    @cached_property
    def by_columns(self) -> Matrix:
        return check.by_columns(self.array.astype(float, copy=False))

    @cached_property
    def by_rows(self) -> Matrix:
        return self.array.astype(float, copy=False).tocsr()

    @cached_property
    def core(self) -> SparseMatrix:
        return SparseMatrix(self.by_columns)

    @cached_property
    def transposed(self) -> SparseMatrix:
        """X.T, whose duplicate entries are as they were given."""
        return SparseMatrix(self.by_rows.T)

    def require_finite(self) -> None:
        check.require_finite(self.array, "X")

    def survey(
        self, shares: Floats, probes: Floats, centred: bool, for_screening: bool, team: Team
    ) -> Floats:
        """A lone ridge fit can do without the columns, unless a mean would cancel a variance."""
        if self.array.format == "csr" and len(shares) == 1 and not for_screening:
            weights = np.column_stack([shares[0], *(probes * shares)])
            mean, *prints, squares, twice = row_sums(self.transposed, weights, team)
            if not twice.any() and squares.max() < 1e300 and np.all(mean**2 <= 0.99 * squares):
                centred_prints = prints - np.outer(probes @ shares[0], mean)
                return np.vstack([mean, squares - mean**2, centred_prints])[None]
        return self.core.survey(shares, probes, centred, for_screening, team)

    def view(self, rows: Ints, shares: Floats, centre: Floats, factor: Floats) -> View:
        return SparseView(rows, shares, centre, factor, self)

    def cross_products(
        self, y: Floats, weights: Floats, folds: Ints | None, n_folds: int, team: Team
    ) -> list[CrossProducts]:
        members = (weights * (folds is None or folds == k) for k in range(n_folds))
        return [self._products(y, each) for each in members]

    def _products(self, y: Floats, weights: Floats) -> CrossProducts:
        """Only a mostly full column has a mean that could cancel; those are centred outright."""
        rows, width = np.flatnonzero(weights), self.shape[1] + len(y)
        origin, shift, products = np.zeros(width), np.zeros(width), np.zeros((width, width))
        if not len(rows):
            return CrossProducts(0, 0.0, origin, shift, products)
        X, weight = self.by_rows[rows], float(weights.sum())
        shares = weights[rows] / weight
        is_full = np.append(shares @ (X != 0) > 0.5, np.ones(len(y), bool))
        full, thin = np.flatnonzero(is_full), np.flatnonzero(~is_full)
        dense, X = np.hstack([X[:, full[: -len(y)]].toarray(), y[:, rows].T]), X[:, thin]
        with np.errstate(invalid="ignore", over="ignore"):  # bad values are named later
            origin[full] = dense[shares.argmax()]
            dense -= origin[full]
            shift[full], shift[thin] = shares @ dense, shares @ X
            dense -= shift[full]
            weighted = sparse.diags_array(shares) @ X
            products[np.ix_(thin, thin)] = (X.T @ weighted).toarray() - np.outer(*[shift[thin]] * 2)
            products[np.ix_(thin, full)] = mixed = weighted.T @ dense
            products[np.ix_(full, thin)] = mixed.T
            dense *= np.sqrt(shares)[:, None]
            products[np.ix_(full, full)] = dense.T @ dense
        return CrossProducts(len(rows), weight, origin, shift, products, self.precision)

    def times(self, rows: Ints, columns: Ints, coefs: Floats) -> Floats:
        return (self.by_rows[rows][:, columns] @ coefs.T).T

    def predict(self, columns: Ints, coefs: Floats) -> Floats:
        self.require_finite()
        if len(coefs) == 1 or 2 * len(columns) > self.shape[1]:
            return self.array @ spread_out(coefs, columns, self.shape[1]).T
        return self.array[:, columns] @ coefs.T

    def take(self, rows: Ints) -> Any:
        return self.by_rows[rows]

    def replaced(self, rows: Ints, columns: Ints, features: Floats) -> Storage:
        identity = sparse.eye_array(self.shape[1], format="csr")
        kept = identity - identity[:, columns] @ identity[columns]
        placed = sparse.csr_array(features) @ identity[columns[: features.shape[1]]]
        return Sparse(sparse.csc_array(self.by_rows[rows] @ kept + placed))


@dataclass
class SparseView(View):
    storage: Sparse

    def design(self, centred: bool, team: Team) -> Design:
        view = (self.rows, self.shares, self.centre, self.factor)
        return SparseDesign(self.storage.core, *view, centred, team)

    def operator(self, team: Team) -> Operator:
        return SparseOperator(self.storage, self.rows, self.centre, self.factor, team)

    def cells(self, rows: slice, columns: Ints) -> Floats:
        if len(columns) * 8 < len(self.factor):
            values = self.storage.by_columns[:, columns][self.rows[rows]]
        else:
            values = self.storage.by_rows[self.rows[rows]][:, columns]
        return (values.toarray() - self.centre[columns]) * self.factor[columns]

    def _parts(self, columns: Ints) -> tuple[Matrix, Floats]:
        """S and v with A[:, columns] = S - outer(roots, v). The last are kept.

        A column whose mean would cancel is mostly full, and is centred outright.
        """
        kept = vars(self).get("kept")
        if kept is None or not np.array_equal(kept[0], columns):
            X, centre = self.storage.by_columns[:, columns][self.rows], self.centre[columns]
            outright = np.diff(X.indptr) > len(self.rows) / 2
            if outright.any():
                ones = sparse.csc_array(np.ones((len(self.rows), 1)))
                X = X - ones @ sparse.csr_array([centre * outright])
            X = sparse.diags_array(self.roots) @ X @ sparse.diags_array(self.factor[columns])
            kept = vars(self)["kept"] = columns, X, centre * ~outright * self.factor[columns]
        return kept[1:]

    def times(self, coefs: Floats, columns: Ints) -> Floats:
        S, v = self._parts(columns)
        return (S @ coefs.T).T - np.outer(coefs @ v, self.roots)

    def transposed_times(self, vectors: Floats, columns: Ints, team: Team) -> Floats:
        S, v = self._parts(columns)
        return (S.T @ vectors.T).T - np.outer(vectors @ self.roots, v)

    def gram(self, columns: Ints, wide: bool, team: Team) -> Floats:
        (S, v), u = self._parts(columns), self.roots
        S, u, v = (S.T, v, u) if wide else (S, u, v)
        cross = np.outer(S.T @ u - (u @ u) / 2 * v, v)
        return interruptible(lambda: (S.T @ S).toarray(), isqrt(S.nnz)) - cross - cross.T

    def likeness(self, columns: Ints, fingerprints: Floats) -> Floats:
        """Exact. The chosen columns are centred already, so the others need not be."""
        (S, v), X = self._parts(columns), self.storage.by_rows
        X = X if len(self.rows) == X.shape[0] else X[self.rows]
        products = (S.T.multiply(self.roots).tocsr() @ X).toarray() - np.outer(v, self.centre)
        return products * self.factor
