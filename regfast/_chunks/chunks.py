"""Checks one chunk of rows. A chunk may be empty, weightless or of one class; the whole may not."""

import re
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import numpy as np

from regfast import _checks as check
from regfast._data.data import Data, as_storage
from regfast._data.rows import Given, read_rows
from regfast._families import Outcome
from regfast._tables.reading import as_frame

Names = tuple[Any, ...]


def numeric_columns(X: Any) -> dict[Any, Any] | None:
    """A data frame's columns by name, or None if X is not a frame."""
    if not check.is_frame(X):
        return None
    import narwhals.stable.v2 as nw

    frame = as_frame(X)
    columns = {column.name: column for column in frame.iter_columns()}
    for name, column in columns.items():
        if not (column.dtype.is_numeric() or column.dtype == nw.Boolean or _is_sparse(column)):
            raise ValueError(
                f"X's column {name!r} is of type {column.dtype}, but data that is read in chunks "
                "must be numeric; encode that column as numbers, or drop it"
            )
    return columns


def _is_sparse(column: Any) -> bool:
    return hasattr(column.to_native(), "sparse")


def names_of(X: Any) -> Names | None:
    return None if (columns := numeric_columns(X)) is None else tuple(columns)


def in_order(X: Any, names: Names | None) -> Any:
    """These columns of a frame, as an array. Anything else is passed on as it is."""
    if names is None or (columns := numeric_columns(X)) is None:
        return X
    if missing := [name for name in names if name not in columns]:
        raise ValueError(f"X lacks the column {missing[0]!r}; every chunk needs the same columns")
    return np.array([_numbers(columns[name]) for name in names]).T


def _numbers(column: Any) -> Any:
    """narwhals has no type for pandas' sparse columns, which it calls Unknown."""
    from narwhals.stable.v2 import Float64

    return (column if _is_sparse(column) else column.cast(Float64)).to_numpy()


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


def read_chunk(chunk: Given, names: Names | None, outcome: Outcome) -> Data | None:
    """None if no row has any weight. The cells of X are checked as they are summed."""
    X = in_order(chunk.X, names)
    chunk.require_y()
    if getattr(X, "shape", ())[:1] == (0,):
        check.require_rows(check.as_array(chunk.y, "y"), "y", 0)
        return None
    X = as_storage(X)
    data = Data.of(X, read_rows(chunk, X.shape[0], outcome, whole=False))
    return data if data.weights.any() else None
