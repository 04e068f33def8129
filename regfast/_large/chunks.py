"""Checks one chunk of rows. A chunk may be empty, weightless or of one class; the whole may not."""

import re
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Any

import narwhals.stable.v2 as nw
import numpy as np

from regfast import _checks as check
from regfast._data import Data, as_offset
from regfast._families import Family, Gaussian
from regfast._tables.reading import as_frame

Names = tuple[Any, ...]


def numeric_columns(X: Any) -> dict[Any, Any] | None:
    """A data frame's columns by name, or None if X is not a frame."""
    if not check.is_frame(X):
        return None
    frame = as_frame(X)
    columns = {column.name: column for column in frame.iter_columns()}
    for name, column in columns.items():
        if not (column.dtype.is_numeric() or column.dtype == nw.Boolean):
            raise ValueError(
                f"X's column {name!r} is of type {column.dtype}, but data that is read in chunks "
                "must be numeric; encode that column as numbers, or drop it"
            )
    return columns


def names_of(X: Any) -> Names | None:
    return None if (columns := numeric_columns(X)) is None else tuple(columns)


def in_order(X: Any, names: Names | None) -> Any:
    """These columns of a frame, as an array. Anything else is passed on as it is."""
    if names is None or (columns := numeric_columns(X)) is None:
        return X
    if missing := [name for name in names if name not in columns]:
        raise ValueError(f"X lacks the column {missing[0]!r}; every chunk needs the same columns")
    return np.array([columns[name].cast(nw.Float64).to_numpy() for name in names]).T


@contextmanager
def located(first_row: int, names: Names | None) -> Iterator[None]:
    """Makes errors count rows from `first_row`, and name the columns of X."""
    try:
        yield
    except (ValueError, TypeError) as error:
        text = re.sub(r"(?<=at row )\d+", lambda row: str(int(row[0]) + first_row), str(error))
        if names is not None and text.startswith("X "):
            text = re.sub(r"(?<=, column )\d+", lambda j: f"{j[0]} ({names[int(j[0])]!r})", text)
        # `preprocess` is of no use on chunks.
        error.args = (re.sub(r" with preprocess=\S+", " beforehand.", text),)
        raise


@dataclass(frozen=True)
class Chunk:
    """Some rows as the user gave them. `marks` are their folds or their groups."""

    X: Any
    y: Any
    sample_weight: Any = None
    offset: Any = None
    marks: Any = None
    first_position: int = 0  # the number of earlier rows that have any weight


@dataclass(frozen=True)
class Reader:
    """`witnesses` are values of y that stand for the whole, such as one of each class.

    They ride along with every chunk's y, so that all chunks are encoded alike.
    """

    family: Family
    names: Names | None = None
    witnesses: Any = None

    def read(self, chunk: Chunk) -> Data | None:
        """None if no row has any weight. The cells of X are checked as they are summed."""
        X = in_order(chunk.X, self.names)
        if chunk.y is None:
            raise ValueError("a fit requires y to be passed, but the target y is None")
        if getattr(X, "shape", ())[:1] == (0,):
            check.require_rows(check.as_array(chunk.y, "y"), "y", 0)
            return None
        X = check.as_matrix(X)
        X = X if isinstance(X, np.ndarray) else check.by_columns(X)
        n = X.shape[0]
        weights = read_weights(chunk.sample_weight, n)
        if not weights.all():
            check.require_finite(X, "X")
        if isinstance(self.family, Gaussian):
            y, classes = self.family.encode(chunk.y, weights)
        else:
            y = np.append(check.as_labels(chunk.y, "y", n), self.witnesses)
            y, classes = self.family.encode(y, np.append(weights, np.ones(len(self.witnesses))))
            y = y[:, :n]
        data = Data(X, y, weights, as_offset(chunk.offset, n, len(y)), self.family, classes)
        return data if weights.any() else None


def read_weights(sample_weight: Any, n_rows: int) -> Any:
    """As `as_weights`, but all may be 0."""
    if sample_weight is None or check.as_numbers(sample_weight, "sample_weight").any():
        return check.as_weights(sample_weight, n_rows)
    if np.ndim(sample_weight):
        check.require_rows(np.asarray(sample_weight), "sample_weight", n_rows)
    return np.zeros(n_rows)
