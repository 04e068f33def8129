"""Weighted means and centred cross-products of [X, y], which merge exactly."""

from dataclasses import dataclass
from functools import reduce
from operator import add

import numpy as np
from scipy import sparse
from scipy.linalg.blas import daxpy

from _regfast.base.team import Team
from _regfast.design.matrix import DenseMatrix
from _regfast.design.moments import accumulate
from regfast._data import Data
from regfast._types import Floats, Ints, Matrix


@dataclass(frozen=True)
class CrossProducts:
    """The mean is `origin + shift`, kept apart so that a large mean loses no digits in a merge."""

    count: int  # of the rows with any weight
    weight: float
    origin: Floats
    shift: Floats
    products: Floats  # about the mean, and divided by the weight

    @property
    def mean(self) -> Floats:
        return self.origin + self.shift

    def __add__(self, other: "CrossProducts") -> "CrossProducts":
        if not (self.weight and other.weight):
            return self if self.weight else other
        weight = self.weight + other.weight
        mine, theirs = self.weight / weight, other.weight / weight
        with np.errstate(invalid="ignore", over="ignore"):  # bad values are named later
            between = (other.origin - self.origin) + (other.shift - self.shift)
            products = np.outer(mine * theirs * between, between)
            for share, part in ((mine, self), (theirs, other)):
                daxpy(part.products.ravel(), products.ravel(), a=share)  # in place
            return CrossProducts(
                self.count + other.count,
                weight,
                self.origin,
                self.shift + theirs * between,
                products,
            )

    def squared_errors(
        self, columns: Ints, coefs: Floats, intercepts: Floats
    ) -> tuple[Floats, Floats]:
        """Each model's mean squared error on these rows, and the size of the terms it sums.

        The models are as in `Solutions`. Rounding is about 1e-16 times that size.
        """
        n_alphas, k, _ = coefs.shape
        used = np.append(columns, len(self.origin) - k + np.arange(k))
        products = self.products if len(used) == len(self.origin) else self.products[used][:, used]
        mixes = np.concatenate([coefs, np.broadcast_to(-np.eye(k), (n_alphas, k, k))], axis=2)
        mixes = mixes.reshape(n_alphas * k, len(used))
        bias = mixes @ self.mean[used] + intercepts.ravel()
        errors = np.einsum("aj,aj->a", mixes @ products, mixes) + bias**2
        sizes = (np.abs(mixes) @ np.sqrt(products.diagonal())) ** 2
        return np.maximum(errors, 0).reshape(-1, k).sum(axis=1), sizes.reshape(-1, k).sum(axis=1)


def cross_products(
    data: Data, team: Team, groups: Ints | None = None, n_groups: int = 1
) -> list[CrossProducts]:
    """One pass over the data, with a result for each group of rows."""
    y = data.y if data.offset is None else data.y - data.offset
    if data.is_sparse:
        members = (data.weights * (groups is None or groups == g) for g in range(n_groups))
        return [_of_sparse(data.by_rows, y, weights) for weights in members]
    assert isinstance(data.matrix, DenseMatrix)
    unit = float(data.weights.max()) or 1.0
    weights = data.weights if unit == 1 else data.weights / unit
    counts, totals, origins, shifts, products = accumulate(
        data.matrix, DenseMatrix(y.T), weights, groups, n_groups, team
    )
    return [
        reduce(
            add,
            map(
                CrossProducts,
                counts[:, g],
                totals[:, g] * unit,
                origins[:, g],
                shifts[:, g],
                products[:, g],
            ),
        )
        for g in range(n_groups)
    ]


def _of_sparse(X: Matrix, y: Floats, weights: Floats) -> CrossProducts:
    """Only a mostly full column has a mean that could cancel; those are centred outright."""
    rows, width = np.flatnonzero(weights), X.shape[1] + len(y)
    origin, shift, products = np.zeros(width), np.zeros(width), np.zeros((width, width))
    if not len(rows):
        return CrossProducts(0, 0.0, origin, shift, products)
    X, weight = X[rows], float(weights.sum())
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
    return CrossProducts(len(rows), weight, origin, shift, products)
