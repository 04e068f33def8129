"""Finds and weighs the classes of a y that stays with the workers."""

from functools import partial
from typing import Any

import dask.array as da
import numpy as np

from regfast import _checks as check
from regfast._large.blocks import Blocks
from regfast._large.chunks import Chunk, read_weights
from regfast._types import Floats

Tally = tuple[Any, Floats]  # sorted labels, and the total weight of each


def extreme_labels(*labels: Any) -> Any:
    """The two lowest and two highest labels, which tell classes from proportions."""
    try:
        distinct = np.unique(np.concatenate(labels))
    except TypeError as error:
        raise ValueError("y mixes text and numbers; give all labels the same type") from error
    return np.delete(distinct, slice(2, -2))


def find_labels(chunk: Chunk) -> Any:
    n = len(chunk.y)
    labels = check.as_labels(chunk.y, "y", n)[read_weights(chunk.sample_weight, n) > 0]
    return extreme_labels(labels) if len(labels) else None


def _added(first: Tally, second: Tally) -> Tally:
    labels, weights = map(np.concatenate, zip(first, second, strict=True))
    kept = extreme_labels(labels)
    return kept, (labels == kept[:, None]) @ weights


def _tally(chunk: Chunk) -> Tally | None:
    if (kept := find_labels(chunk)) is None:
        return None
    n = len(chunk.y)
    labels, weights = check.as_labels(chunk.y, "y", n), read_weights(chunk.sample_weight, n)
    return kept, np.array([weights[labels == label].sum() for label in kept])


def _blocks(y: Any, sample_weight: Any) -> Blocks:
    """y stands in for X, which is not read."""
    return Blocks(y, {"y": y, "sample_weight": sample_weight}, None)


def tally(y: Any, sample_weight: Any) -> Tally:
    """The `extreme_labels` of the rows that count, with their weights, from one pass over y."""
    return _blocks(y, sample_weight).total(_tally, _added)


def _looked_up(classes: Any, values: Floats, chunk: Chunk) -> Floats:
    n = len(chunk.y)
    second = check.as_labels(chunk.y, "y", n) == classes[-1]
    return np.where(second, values[-1], values[0]) * read_weights(chunk.sample_weight, n)


def by_class(y: Any, classes: Any, values: Floats, sample_weight: Any = None) -> Any:
    """A Dask array with the value of each row's class, one of two, times the row's weight."""
    blocks = _blocks(y, sample_weight)
    graph, keys = blocks.map(partial(_looked_up, classes, values))
    chunks = (tuple(map(len, blocks.spans)),)
    return da.Array(graph, keys[0][0], chunks, meta=np.empty(0))  # type: ignore[no-untyped-call]
