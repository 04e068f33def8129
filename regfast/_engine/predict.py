"""Linear predictors of solutions, on new rows and on those of the data."""

import numpy as np

from _regfast.design.matrix import DenseMatrix
from regfast import _checks as check
from regfast._data import Data
from regfast._engine.samples import spans
from regfast._engine.solutions import Solutions
from regfast._types import Floats, Ints, Matrix


def linear_predictors(data: Data, path: Solutions, rows: Ints) -> Floats:
    """alphas x outputs x rows, for rising rows of the data."""
    flat = path.coefs.reshape(path.intercepts.size, len(path.columns))
    if isinstance(data.matrix, DenseMatrix):
        p, columns = data.X.shape[1], path.columns.astype(np.intc)
        eta = flat @ data.matrix.block(rows.astype(np.intc), columns, np.zeros(p), np.ones(p)).T
    else:
        eta = (data.by_rows[rows][:, path.columns] @ flat.T).T
    eta = eta.reshape(*path.intercepts.shape, len(rows)) + path.intercepts[:, :, None]
    return eta if data.offset is None else eta + data.offset[:, rows]


def multiply(X: Matrix, columns: Ints, coefs: Floats) -> Floats:
    """X[:, columns] @ coefs.T in double precision, for a checked X whose cells must be finite."""
    n, p = X.shape
    dense = isinstance(X, np.ndarray)
    if len(coefs) == 1 or 2 * len(columns) > p:  # reading all of X costs less than choosing from it
        spread_out = np.zeros((len(coefs), p))
        spread_out[:, columns] = coefs
        coefs, chosen = spread_out, None
    else:
        chosen = columns
    if not dense or chosen is not None:
        check.require_finite(X, "X")
    with np.errstate(invalid="ignore", over="ignore"):
        if not dense or (X.dtype == np.float64 and chosen is None):
            product = (X if chosen is None else X[:, chosen]) @ coefs.T
        else:
            product = np.empty((n, len(coefs)))
            for rows in spans(n, coefs.shape[1], 64):
                product[rows] = (X[rows] if chosen is None else X[rows, chosen]) @ coefs.T
    if not np.isfinite(product[:, 0]).all():  # even a coefficient of 0 passes a NaN on
        check.require_finite(X, "X")
    return product
