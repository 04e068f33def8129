"""The few facts about the data that `diagnose` needs, gathered while the data is at hand.

This runs in every cross-validation, so it reads as little of X as it can.
"""

from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, NamedTuple, cast

import numpy as np
from numpy.typing import NDArray

from _regfast.design.matrix import DenseMatrix
from regfast._cv.concordance import concordance
from regfast._cv.outliers import Outliers, find_outliers
from regfast._cv.result import Curve
from regfast._cv.validator import Validator
from regfast._engine.samples import MomentSample, RowSample, Sample
from regfast._engine.solutions import Solutions
from regfast._families import Gaussian
from regfast._types import Floats, Ints

if TYPE_CHECKING:
    from regfast._large.pass_sample import PassSample

MOST_COLUMNS = 32  # the selected columns with the largest effects are examined
MOST_RANKED = 3  # of those, against a response that is judged by ranks
MOST_ROWS = 2000  # spread evenly, to judge a column against y
SKETCH_ROWS = 10  # with the two prints, enough to tell a column's near-duplicate from the rest


class Neighbours(NamedTuple):
    """For each examined column, the other column that is most like it."""

    columns: Ints
    correlations: Floats


@dataclass(frozen=True)
class Evidence:
    """`alone` is how well the first `columns` each predict y: R², or else concordance."""

    columns: Ints
    neighbours: Neighbours
    alone: Floats
    n_contrasts: int  # the rows behind `alone`, less those of the commonest outcome
    outliers: Outliers | None  # None if single rows cannot be examined
    leaks_checked: bool = True


def gather(
    validator: Validator,
    sample: Sample,
    path: Solutions,
    curve: Curve,
    fold_paths: list[Solutions],
) -> Evidence:
    """At the curve's minimum. `sample` and `path` are of all rows."""
    index = int(curve.mean_loss.argmin())
    sizes = np.abs(path.coefs[index]).max(axis=0) * path.spreads
    chosen = np.flatnonzero(sizes)
    if len(chosen) > MOST_COLUMNS:
        chosen = np.argpartition(-sizes, MOST_COLUMNS)[:MOST_COLUMNS]
    columns = path.columns[chosen[np.argsort(-sizes[chosen])]].astype(np.intc)
    columns = columns[sample.factor[columns] > 0]
    outliers = find_outliers(validator, curve, index, fold_paths)
    if not len(columns):
        return Evidence(columns, Neighbours(columns, np.empty(0)), np.empty(0), 0, outliers)
    if isinstance(sample, MomentSample):
        return Evidence(columns, *_from_moments(sample, columns), sample.n_rows, outliers)
    if not isinstance(sample, RowSample):  # moments give correlations, but not a concordance
        neighbours, _ = _from_moments(cast("PassSample", sample).moments(), columns)
        return Evidence(columns, neighbours, np.empty(0), 0, outliers, leaks_checked=False)
    neighbours = (_sparse_neighbours if sample.data.is_sparse else _dense_neighbours)(
        sample, columns
    )
    return Evidence(columns, neighbours, *_alone(sample, columns), outliers)


def _closest(correlations: NDArray[Any], columns: Ints) -> Neighbours:
    each = np.arange(len(columns))
    correlations[each, columns] = 0
    nearest = np.abs(correlations).argmax(axis=1)
    return Neighbours(nearest, correlations[each, nearest])


def _from_moments(sample: MomentSample, columns: Ints) -> tuple[Neighbours, Floats]:
    norms = np.sqrt(np.maximum(sample.gram.diagonal(), 1e-300))
    neighbours = _closest(sample.gram[columns] / norms / norms[columns, None], columns)
    explained = np.square(sample.products[:, columns] / norms[columns]).sum(axis=0)
    return neighbours, explained / (sample.squares or 1)


def _sparse_neighbours(sample: RowSample, columns: Ints) -> Neighbours:
    S, u, v = sample.sparse_form(columns, sample.factor)
    X = sample.data.by_rows
    X = X if sample.n_rows == X.shape[0] else X[sample.rows]
    # The chosen columns are centred already, so the others need not be.
    products = (S.T.multiply(u).tocsr() @ X).toarray() - np.outer(v, sample.centre)
    return _closest(products * sample.factor, columns)


def _dense_neighbours(sample: RowSample, columns: Ints) -> Neighbours:
    """Finds each column's nearest in a sketch of a dozen numbers, then measures that one pair."""
    p, step = len(sample.factor), -(-sample.n_rows // SKETCH_ROWS)
    few = _block(sample, slice(None, None, step), np.arange(p, dtype=np.intc))
    prints = sample.prints / np.sqrt(sample.shares @ sample.shares / 3)  # of variance 1, as rows
    sketch = np.concatenate([few.T, prints.T], axis=1, dtype=np.float32, casting="same_kind")
    sketch /= np.sqrt(np.einsum("jk,jk->j", sketch, sketch) + 1e-30)[:, None]
    nearest = _closest(sketch[columns] @ sketch.T, columns).columns.astype(np.intc)
    rows = slice(None, None, -(-sample.n_rows // (50 * MOST_ROWS)))
    pairs = _block(sample, rows, np.append(columns, nearest))
    pairs *= np.sqrt(sample.shares[rows])[:, None]
    pairs /= np.sqrt(np.einsum("ij,ij->j", pairs, pairs) + 1e-300)
    correlations = np.einsum("ij,ij->j", *np.split(pairs, 2, axis=1))
    return Neighbours(nearest, correlations * (nearest != columns))


def _block(sample: RowSample, rows: slice, columns: Ints) -> Floats:
    """Standardised columns on every few rows."""
    numbers = sample.rows[rows].copy()
    if isinstance(matrix := sample.data.matrix, DenseMatrix):
        return matrix.block(numbers, columns, sample.centre, sample.factor)
    values = sample.data.X[:, columns][numbers].toarray()
    return (values - sample.centre[columns]) * sample.factor[columns]


def _alone(sample: RowSample, columns: Ints) -> tuple[Floats, int]:
    rows = slice(None, None, -(-sample.n_rows // MOST_ROWS))
    shares = sample.shares[rows]
    if isinstance(sample.family, Gaussian):
        block = _block(sample, rows, columns) * np.sqrt(shares)[:, None]
        y = sample.scaled_response[0][:, rows]
        totals = np.einsum("ij,ij->j", block, block) * np.vdot(y, y)
        return np.square(y @ block).sum(axis=0) / np.maximum(totals, 1e-300), len(block)
    y, scores = sample.data.y[:, sample.rows[rows]], []
    for column in _block(sample, rows, columns[:MOST_RANKED]).T:
        outcome = y
        if sample.family.by_rows:  # otherwise y holds censored times already
            # Several classes are put in the order of their means in this column.
            level = y[0] if len(y) == 1 else (y @ column / np.maximum(y.sum(axis=1), 1)) @ y
            outcome = np.array([level, np.ones(len(level)), np.zeros(len(level))])
        scores.append(concordance(outcome, shares, column[None])[0])
    commonest = np.unique(outcome[0] * outcome[1], return_counts=True)[1].max()
    return 0.5 + np.abs(np.nan_to_num(scores, nan=0.5) - 0.5), int(len(shares) - commonest)
