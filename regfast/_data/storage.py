"""The one protocol for X. A new storage gives a `Storage` and its `View`."""

from abc import ABC, abstractmethod
from dataclasses import dataclass
from functools import cached_property, partial, reduce
from operator import iadd
from typing import Any, cast

import numpy as np

from _regfast.base.products import product
from _regfast.base.team import Team
from _regfast.design.design import Design
from regfast._data.cross_products import CrossProducts
from regfast._data.operator import DenseOperator, Operator
from regfast._data.variants import Variants
from regfast._problem import Problem
from regfast._tables.source import for_numbers
from regfast._threads import share_out, spans
from regfast._types import Floats, Ints

SMALLEST_CAP = 1 << 30  # bytes that Gram matrices and factors may always take
SKETCH_ROWS = 10  # with two fingerprints, enough to tell a column's near-duplicate from the rest


def by_column(problem: Problem, names: tuple[Any, ...] | None, n_columns: int) -> Problem:
    """Lays out the options that name columns, and finds bad ones before any data is read."""
    asked = problem.request
    if names is None and not asked.reshapes and asked.monotone is None:
        return problem.by_position(n_columns)
    encoding, options = for_numbers(names, np.zeros(n_columns), asked)
    return problem.encoded(encoding.names, *options)


class Storage(ABC):
    """A checked X, which is never changed. Its cells are found to be finite as they are read."""

    array: Any  # as splitters and scorers see it
    shape: tuple[int, int]
    n_bytes: int
    cells: int  # about the work of one pass
    precision: float  # the relative rounding of a stored cell
    is_full: bool  # every cell is stored, so that blocks of it multiply at BLAS's rate
    variants: Variants | None = None  # what its columns are, if they are genotypes
    usual_nonzero: int | None = None  # where the default grid ends, unless it gets to its own end

    @property
    def largest_gram(self) -> int:
        """The most rows of a Gram matrix: three of that size fit in the cap."""
        return int((max(SMALLEST_CAP, self.n_bytes) / 24) ** 0.5)

    @property
    def is_packed(self) -> bool:
        """Whether a copy in single precision would be larger than X, and than the cap."""
        return self.is_full and 4 * self.shape[0] * self.shape[1] > max(SMALLEST_CAP, self.n_bytes)

    @property
    def has_gaps(self) -> bool:
        """Whether some cells take their values from the training rows: see `filled`."""
        return False

    def laid_out(self, problem: Problem) -> Problem:
        """With its options laid out over these columns."""
        return by_column(problem, None, self.shape[1])

    def matched(self, variants: Variants) -> "Storage":
        """In the features of a fit on genotypes. Columns without names go by position."""
        return self

    def filled(self, columns: Ints, means: Floats) -> "Storage":
        """With these training means in the gaps of these columns."""
        return self

    @abstractmethod
    def require_finite(self) -> None:
        """Names the first cell that is not finite, if there is one."""

    @abstractmethod
    def survey(
        self, shares: Floats, probes: Floats, centred: bool, for_screening: bool, team: Team
    ) -> Floats:
        """Under each row of `shares`: the columns' means, variances and two fingerprints."""

    @abstractmethod
    def view(self, rows: Ints, shares: Floats, centre: Floats, factor: Floats) -> "View": ...

    @abstractmethod
    def cross_products(
        self, y: Floats, weights: Floats, folds: Ints | None, n_folds: int, team: Team
    ) -> list[CrossProducts]:
        """Of [X, y] in each fold, from one pass."""

    @abstractmethod
    def times(self, rows: Ints, columns: Ints, coefs: Floats) -> Floats:
        """coefs @ X[rows, columns].T, for rising rows."""

    @abstractmethod
    def predict(self, columns: Ints, coefs: Floats) -> Floats:
        """X[:, columns] @ coefs.T in double precision. Every cell of X must be finite."""

    @abstractmethod
    def take(self, rows: Ints) -> Any:
        """Some rows of `array`."""

    @abstractmethod
    def replaced(self, rows: Ints, columns: Ints, features: Floats) -> "Storage":
        """Some rows, with the first of these columns holding the features and the rest zero."""


@dataclass
class View(ABC):
    """Z = (X[rows] - centre) * factor, and A = sqrt(shares) Z. The rows rise."""

    rows: Ints
    shares: Floats
    centre: Floats
    factor: Floats

    @abstractmethod
    def design(self, centred: bool, team: Team) -> Design:
        """Z, for the core."""

    @abstractmethod
    def cells(self, rows: slice, columns: Ints) -> Floats:
        """A dense piece of Z."""

    def operator(self, team: Team) -> Operator:
        columns = np.arange(len(self.factor))
        return DenseOperator(
            partial(self.cells, columns=columns), len(self.rows), len(columns), team
        )

    @cached_property
    def roots(self) -> Floats:
        return np.sqrt(self.shares)

    def block(self, rows: slice, columns: Ints) -> Floats:
        """A dense piece of A."""
        block = self.cells(rows, columns)
        block *= self.roots[rows, None]
        return block

    def times(self, coefs: Floats, columns: Ints) -> Floats:
        """coefs @ A[:, columns].T"""
        pieces = spans(len(self.rows), len(columns), 64)
        return np.hstack([coefs @ self.cells(piece, columns).T for piece in pieces]) * self.roots

    def transposed_times(self, vectors: Floats, columns: Ints, team: Team) -> Floats:
        """vectors @ A[:, columns]"""
        out, many = np.empty((len(vectors), len(columns))), len(vectors) > len(columns) / 4
        weighted = vectors if many else vectors * self.roots

        def fill(piece: slice, team: Team) -> None:
            block = (self.block if many else self.cells)(slice(None), columns[piece])
            out[:, piece] = product(weighted, block, team)

        shortest = int(np.clip(len(vectors), 16, 384))
        share_out(fill, list(spans(len(columns), len(self.rows), shortest)), team)
        return out

    def gram(self, columns: Ints, wide: bool, team: Team) -> Floats:
        """A'A for these columns, or AA' if `wide`."""
        n, p = len(self.rows), len(columns)
        size, length = (n, p) if wide else (p, n)
        pieces, n_parts = list(spans(length, size, 256)), team.size

        def add_up(part: int, team: Team) -> Floats:
            total = np.zeros((size, size))
            for piece in pieces[part::n_parts]:
                block = (
                    self.block(slice(None), columns[piece]).T
                    if wide
                    else self.block(piece, columns)
                )
                product(block.T, block, team, total, upper=True)
                team.report()  # which ends this thread after Ctrl-C
            return total

        total = reduce(iadd, share_out(add_up, range(min(n_parts, len(pieces))), team))
        np.copyto(total, total.T, where=np.tri(size, k=-1, dtype=bool))
        return cast(Floats, total)

    def likeness(self, columns: Ints, fingerprints: Floats) -> Floats:
        """These columns' rough correlations with all, from a sketch of a dozen numbers each."""
        step = -(-len(self.rows) // SKETCH_ROWS)
        few = self.cells(slice(None, None, step), np.arange(len(self.factor)))
        rows = fingerprints / np.sqrt(self.shares @ self.shares / 3)  # of variance 1, as rows are
        sketch = np.concatenate([few.T, rows.T], axis=1, dtype=np.float32, casting="same_kind")
        sketch /= np.sqrt(np.einsum("jk,jk->j", sketch, sketch) + 1e-30)[:, None]
        return cast(Floats, sketch[columns] @ sketch.T)
