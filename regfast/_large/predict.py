"""Predictions on a Dask array or data frame."""

from dataclasses import replace
from functools import partial
from typing import Any

import dask.array as da
import numpy as np

from regfast import _checks as check
from regfast._large.blocks import Blocks, Source, width_of
from regfast._large.chunks import Chunk
from regfast._results import Fitted
from regfast._tables.reading import as_frame


def _predict_block(fitted: Fitted, mean: bool, empty: Any, offset: Any, X: Any) -> Any:
    return fitted._predict(X, offset, mean) if X.shape[0] else empty


def _predict_chunk(fitted: Fitted, mean: bool, chunk: Chunk) -> Any:
    return fitted._predict(chunk.X, chunk.offset, mean)


def lazy_predict(fitted: Fitted, X: Any, offset: Any, mean: bool) -> Any:
    """A Dask array. Only an offset for each row needs the blocks' lengths, if they are unknown."""
    context, width = fitted._context, width_of(X)
    if isinstance(X, da.Array) or context.columns is None:
        check.with_width(np.empty((0, width)), context.n_inputs)
    else:
        as_frame(X._meta, context.columns)
    # One made-up row gives the shape, and warns just once of a missing offset.
    plain, row = replace(fitted, _context=replace(context, encoder=None)), [0] * context.n_features
    empty = plain._predict([row], None if offset is None else 0, mean)[:0]
    if np.ndim(offset):
        blocks = Blocks(X, {"offset": offset}, None)
        graph, keys = blocks.map(partial(_predict_chunk, fitted, mean), ndim=empty.ndim)
        lengths: Any = [len(rows) for rows in blocks.spans]
    else:
        source = Source.of(X, "X")
        predict = partial(_predict_block, fitted, mean, empty, float(offset or 0))
        graph, keys = source.map(predict, empty.ndim)
        lengths = source.lengths
    chunks = (tuple(lengths), *zip(empty.shape[1:]))
    return da.Array(graph, keys[0][0], chunks, meta=empty)  # type: ignore[no-untyped-call]
