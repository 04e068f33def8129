"""The checked inputs of a fit."""

from copy import copy
from dataclasses import dataclass, replace
from functools import cached_property
from typing import TYPE_CHECKING, Any

import numpy as np
from scipy import sparse

from _regfast.design.matrix import DenseMatrix
from _regfast.design.sparse_matrix import SparseMatrix
from regfast import _checks as check
from regfast._families import Family, as_family
from regfast._settings import Settings
from regfast._types import Floats, Ints, Matrix

if TYPE_CHECKING:
    from regfast._tables.encoding import Encoder
    from regfast._tables.source import Source
    from regfast._tables.transformer import Transformed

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
    source: "Source | None" = None  # the user's own X, if that was a frame or was preprocessed
    encoder: "Encoder | Transformed | None" = None  # what made this X from it

    @classmethod
    def check(cls, given: Given) -> "Data":
        """For an X of numbers. `prepare` also takes data frames."""
        X = check.as_matrix(given.X)
        if sparse.issparse(X):
            X = check.by_columns(X)
        data = cls._around(X, given, X.shape[0])
        if given.sample_weight is not None and not data.weights.all():
            check.require_finite(X, "X")  # the pass that would notice may skip those rows
        return data

    @classmethod
    def _around(cls, X: Matrix, given: Given, n_rows: int) -> "Data":
        """Checks all but X."""
        family = as_family(given.family)
        if given.y is None:
            raise ValueError("a fit requires y to be passed, but the target y is None")
        weights = check.as_weights(given.sample_weight, n_rows)
        try:
            y, classes = family.encode(given.y, weights)
        except (ValueError, TypeError):
            check.require_complete_y(given.y)
            raise
        offset = as_offset(given.offset, n_rows, family.n_outputs(y))
        return cls(X, y, weights, offset, family, classes)

    @property
    def given_X(self) -> Any:
        """X as splitters and scorers should see it."""
        return self.X if self.source is None else self.source.X

    @property
    def given_y(self) -> Any:
        return self.family.decode(self.y, self.classes)

    def relearns(self, settings: Settings) -> bool:
        """Whether a fit on some of the rows needs an encoding of its own."""
        return self.source is not None and self.source.depends_on_rows(settings)

    def relearnt(
        self, weights: Floats, held_out: Ints, settings: Settings
    ) -> tuple["Data", Settings]:
        """As `reweighted`, but with an encoding learnt from the rows of positive weight alone.

        The features may differ from these. They are valid for those rows and for `held_out`.
        """
        if self.source is None or not self.relearns(settings):
            return self.reweighted(weights), settings
        encoder, X = self.source.learn(self.given_y, weights, held_out)
        data = replace(self, X=X, weights=weights, encoder=encoder)
        return data, self.source.options.applied(settings, encoder)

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
        fractional = np.count_nonzero(self.weights != np.rint(self.weights))
        return float(np.count_nonzero(self.weights) if fractional else self.weights.sum())


def prepare(given: Given, settings: Settings) -> tuple[Data, Settings]:
    """The checked data as numbers, and the settings with options by name laid out by feature."""
    if not (check.is_frame(given.X) or settings.has_transformer):
        return Data.check(given), settings
    from regfast._tables.source import source_of

    source = source_of(given.X, settings)
    data = Data._around(None, given, source.n_rows)
    for name in ("y", "sample_weight", "offset"):
        check.warn_if_misaligned(given.X, getattr(given, name), name)
    encoder, X = source.learn_whole(data.given_y, data.weights, settings)
    data = replace(data, X=X, source=source, encoder=encoder)
    return data, source.options.applied(settings, encoder)


def as_offset(offset: Any, n_rows: int, n_outputs: int) -> Floats | None:
    if offset is None:
        return None
    if np.ndim(offset) == 0:
        offset = np.full(n_rows, offset)
    columns = check.as_columns(offset, "offset", n_rows)
    if len(columns) not in (1, n_outputs):
        raise ValueError(f"offset has {len(columns)} columns but the model has {n_outputs} outputs")
    return columns if len(columns) == n_outputs else np.repeat(columns, n_outputs, axis=0)
