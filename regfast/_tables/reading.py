"""Reads a data frame once into numbers and coded text. Nothing is learnt from the values here."""

import datetime as dt
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from decimal import Decimal
from functools import cached_property
from numbers import Real
from typing import Any, NamedTuple
from unicodedata import normalize

import narwhals.stable.v2 as nw
import numpy as np

from regfast import _checks as check
from regfast._types import Floats, Ints

NUMBERS, DATES, DURATIONS, TEXT, EMPTY = "numbers", "dates", "durations", "text", "nothing"
NUMERIC_TYPES = {
    *(nw.Float32, nw.Float64, nw.Int8, nw.Int16, nw.Int32, nw.Int64),
    *(nw.UInt8, nw.UInt16, nw.UInt32, nw.UInt64),
}
# narwhals has no type for pandas' sparse columns, which it calls Unknown.
ARRAY_TYPES = {*NUMERIC_TYPES, nw.Boolean, nw.Datetime, nw.Date, nw.Duration, nw.Unknown}
DAY = dt.timedelta(days=1)
EPOCH = dt.datetime(1970, 1, 1, tzinfo=dt.UTC)


class Text(NamedTuple):
    """Row i holds labels[codes[i]]. The labels are sorted, and end with None for an empty cell."""

    labels: list[str | None]
    codes: Ints
    declared: bool  # its type is categorical, so the user means it to be levels


@dataclass(frozen=True)
class Table:
    """`texts` are keyed by position. The other columns are `numbers`, in order, NaN where empty."""

    columns: tuple[Any, ...]
    kinds: tuple[str, ...]
    numbers: Floats
    texts: dict[int, Text]

    @cached_property
    def numeric(self) -> Ints:
        """The position of each column of `numbers`."""
        positions = np.arange(len(self.columns))
        return np.delete(positions, list(self.texts)) if self.texts else positions


def listed(values: Sequence[Any], most: int = 5) -> str:
    more = f" and {len(values) - most:,} more" if len(values) > most else ""
    return ", ".join(f"{value!r:.60}" for value in values[:most]) + more


def as_frame(X: Any, columns: Sequence[Any] | None = None) -> nw.DataFrame[Any]:
    """With `columns`, just those, in that order."""
    frame = nw.from_native(X)
    if isinstance(frame, nw.LazyFrame):
        raise TypeError("X is a lazy frame; call .collect() on it")
    if columns is None or frame.columns == list(columns):
        return frame
    places = {name: j for j, name in enumerate(frame.columns)}
    if absent := [name for name in columns if name not in places]:
        others = sorted(places.keys() - set(columns), key=places.__getitem__)
        raise ValueError(
            f"X lacks columns that the model was fitted on: {listed(absent)}"
            + (f". Its other columns are {listed(others)}" if others else "")
        )
    return frame[:, [places[name] for name in columns]]


def by_names(X: Any, names: Sequence[str]) -> Any:
    """The frame's columns whose names, as text, are these."""
    own = {str(name): name for name in as_frame(X).columns}
    return as_frame(X, [own.get(name, name) for name in names]).to_native()


def read(frame: nw.DataFrame[Any], expected: Sequence[str] | None = None) -> Table:
    """With `expected`, each column is read as the kind that it was in training."""
    check.require_shape(frame.shape)
    names = frame.columns
    kinds = list(expected or [NUMBERS] * len(names))
    if set(kinds) == {NUMBERS} and _holds_plain_numbers(frame):
        numbers = check.as_numbers(frame.to_native().to_numpy(), "X", keep_single=True)
        return Table(tuple(names), tuple(kinds), numbers, {})
    types = list(map(type, frame.schema.values()))
    blocks, places, texts = [], [], {}
    for accepted in (NUMERIC_TYPES, {nw.Boolean}):  # together, pandas would make objects of them
        block = [j for j, dtype in enumerate(types) if dtype in accepted and kinds[j] == NUMBERS]
        if block:
            cells = (frame if len(block) == len(names) else frame[:, block]).to_numpy()
            if cells.dtype != object:  # as nullable types give; those are read one by one
                blocks.append(check.as_numbers(cells, "X", keep_single=True))
                places += block
    for j in sorted(set(range(len(names))).difference(places)):
        kinds[j], column = _column(frame.get_column(names[j]), expected[j] if expected else None)
        if isinstance(column, Text):
            texts[j] = column
        else:
            blocks.append(column[:, None])
            places.append(j)
    numbers = blocks[0] if blocks else np.empty((len(frame), 0))
    if len(blocks) > 1:
        numbers = np.hstack(blocks)[:, np.argsort(places)]
    return Table(tuple(names), tuple(kinds), numbers, texts)


def _holds_plain_numbers(frame: nw.DataFrame[Any]) -> bool:
    """For pandas, where narwhals' schema of a wide frame takes several times as long as the fit."""
    return frame.implementation.is_pandas() and all(
        isinstance(dtype, np.dtype) and dtype.kind in "fiu"
        for dtype in set(frame.to_native().dtypes.to_numpy())
    )


def _column(series: nw.Series[Any], expected: str | None) -> tuple[str, Floats | Text]:
    if expected == EMPTY:
        return EMPTY, np.full(len(series), np.nan)
    kind, column = _as_found(series, as_text=expected == TEXT)
    if expected in (None, kind):
        return kind, column
    if isinstance(column, Text):
        if expected == NUMBERS or column.labels == [None]:
            try:
                return expected, np.array(column.labels, float)[column.codes]
            except ValueError as error:
                raise ValueError(
                    f"X's column {series.name!r} held numbers in training, but now has text "
                    f"({error}); correct those cells or leave them empty"
                ) from None
    elif np.isnan(column).all():
        return expected, column
    raise ValueError(
        f"X's column {series.name!r} held {expected} in training, but now holds {kind}; convert it"
    )


def _as_found(series: nw.Series[Any], as_text: bool) -> tuple[str, Floats | Text]:
    dtype, present = series.dtype, ~series.is_null().to_numpy()
    series = series if present.all() else series.drop_nulls()
    declared = dtype in (nw.Categorical, nw.Enum)
    numbers = np.full(len(present), np.nan)
    if not as_text and type(dtype) in ARRAY_TYPES:
        values = series.to_numpy()
        if values.dtype.kind in "mM":
            dated = values.dtype.kind == "M"
            since = values - np.datetime64(0, "D") if dated else values
            numbers[present] = since / np.timedelta64(1, "D")
            return DATES if dated else DURATIONS, numbers
        if values.dtype.kind in "biuf":
            numbers[present] = values
            return NUMBERS, numbers

    # Python objects are judged by what they are, each distinct one once.
    cells = series.to_list()
    try:
        distinct = dict.fromkeys(cells)
    except TypeError:
        raise TypeError(
            f"X's column {series.name!r} holds lists or records; drop it, or split it into columns"
        ) from None
    types = set(map(type, distinct))
    if any(issubclass(each, complex | np.complexfloating) for each in types):
        raise ValueError(f"Complex data not supported: X's column {series.name!r} is complex")
    if types and not (declared or as_text):
        for kind, accepted, convert in _CONVERSIONS:
            if all(issubclass(each, accepted) for each in types):
                numbers[present] = _looked_up({cell: convert(cell) for cell in distinct}, cells)
                return kind, numbers
    label_of = {cell: _label(cell) for cell in distinct}
    labels = [*sorted(filter(None, set(label_of.values()))), None]
    code_of = {label: code for code, label in enumerate(labels)}
    codes = np.full(len(present), len(labels) - 1)
    codes[present] = _looked_up({cell: code_of[label] for cell, label in label_of.items()}, cells)
    return TEXT, Text(labels, codes, declared)


def _looked_up(values: Mapping[Any, float], cells: list[Any]) -> Floats:
    return np.fromiter(map(values.__getitem__, cells), float, len(cells))


def _label(cell: Any) -> str | None:
    """A blank is an empty cell. 7.0 is 7, since one gap makes pandas read whole numbers so."""
    if isinstance(cell, float | np.floating):
        return None if np.isnan(cell) else str(cell).removesuffix(".0")
    return normalize("NFC", str(cell)) if str(cell).strip() else None


def _days_since_epoch(day: dt.date) -> float:
    moment = day if isinstance(day, dt.datetime) else dt.datetime.combine(day, dt.time())
    return (moment.replace(tzinfo=moment.tzinfo or dt.UTC) - EPOCH) / DAY


_CONVERSIONS: list[tuple[str, Any, Any]] = [
    (NUMBERS, Real | Decimal | np.bool_, float),
    (DATES, dt.date, _days_since_epoch),
    (DURATIONS, dt.timedelta, lambda span: span / DAY),
    (DURATIONS, dt.time, lambda time: _days_since_epoch(dt.datetime.combine(EPOCH, time))),
]


def find_gaps(table: Table) -> Ints:
    """The columns of `table.numbers` that have empty cells. Infinity is refused."""
    with np.errstate(invalid="ignore", over="ignore"):
        suspects = np.flatnonzero(~np.isfinite(table.numbers.sum(axis=0)))
    cells = table.numbers[:, suspects]
    if (infinite := np.isinf(cells)).any():
        row, j = check.first_true(infinite)
        raise ValueError(
            f"X contains infinity, first at row {row}, column "
            f"{table.columns[table.numeric[suspects[j]]]!r}. Correct that cell, or leave it empty."
        )
    return suspects[np.isnan(cells).any(axis=0)]
