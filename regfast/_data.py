"""The checked inputs of a fit."""

from copy import copy
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
from _regfast.design.matrix import DenseMatrix
from _regfast.design.sparse import SparseMatrix
from scipy import sparse

from regfast import _checks as check
from regfast._families import Family, as_family
from regfast._settings import Settings
from regfast._types import Floats, Matrix

SMALLEST_CAP = 1 << 30  # bytes that Gram matrices and factors may always take


@dataclass(frozen=True)
class Given:
    """The data as the user passed it."""

    X: Any
    y: Any
    family: Any = "gaussian"
    sample_weight: Any = None
    offset: Any = None


@dataclass
class Data:
    """`y` and `offset` have one row per output. X is dense or CSC, and never changed."""

    X: Matrix
    y: Floats
    weights: Floats
    offset: Floats | None
    family: Family
    classes: Any

    @classmethod
    def check(cls, given: Given) -> "Data":
        X, y, sample_weight, offset = given.X, given.y, given.sample_weight, given.offset
        family = as_family(given.family)
        X = check.as_matrix(X)
        if sparse.issparse(X):
            X = check.by_columns(X)
        if y is None:
            raise ValueError("a fit requires y to be passed, but the target y is None")
        weights = check.as_weights(sample_weight, X.shape[0])
        if sample_weight is not None and not weights.all():
            check.require_finite(X, "X")  # the pass that would notice may skip those rows
        y, classes = family.encode(y, weights)
        return cls(
            X, y, weights, as_offset(offset, X.shape[0], family.n_outputs(y)), family, classes
        )

    def reweighted(self, weights: Floats) -> "Data":
        """The same rows with other weights, sharing X and its 8-bit copy."""
        other = copy(self)
        other.matrix, other.weights = self.matrix, weights
        return other

    @cached_property
    def is_sparse(self) -> bool:
        return not isinstance(self.X, np.ndarray)

    @cached_property
    def matrix(self) -> DenseMatrix | SparseMatrix:
        return SparseMatrix(self.X) if self.is_sparse else DenseMatrix(self.X)

    @cached_property
    def by_rows(self) -> Matrix:
        """Sparse X as CSR."""
        return self.X.tocsr()

    @property
    def n_outputs(self) -> int:
        return self.family.n_outputs(self.y)

    @property
    def cells(self) -> int:
        return int(self.X.size + sum(self.X.shape))

    @property
    def n_bytes(self) -> int:
        return int(self.X.nnz * 12 if self.is_sparse else self.X.nbytes)

    @property
    def largest_gram(self) -> int:
        """The most rows of a Gram matrix: three of that size fit in the cap."""
        return int((max(SMALLEST_CAP, self.n_bytes) / 24) ** 0.5)

    @property
    def sample_size(self) -> float:
        """Whole weights count as repeated rows; other weights only say which rows matter more."""
        whole = (self.weights == np.rint(self.weights)).all()
        return float(self.weights.sum() if whole else np.count_nonzero(self.weights))


def prepare(given: Given, settings: Settings) -> tuple[Data, Settings]:
    """The checked data as numbers, and the settings with options by name laid out by feature."""
    return Data.check(given), settings


def as_offset(offset: Any, n_rows: int, n_outputs: int) -> Floats | None:
    if offset is None:
        return None
    if np.ndim(offset) == 0:
        offset = np.full(n_rows, offset)
    columns = check.as_columns(offset, "offset", n_rows)
    if len(columns) not in (1, n_outputs):
        raise ValueError(f"offset has {len(columns)} columns but the model has {n_outputs} outputs")
    return columns if len(columns) == n_outputs else np.repeat(columns, n_outputs, axis=0)
