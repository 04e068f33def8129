"""Finds columns that are one quantity twice, so that the lasso can keep just one of them."""

import numpy as np

from _regfast.base.team import Team
from regfast._engine.samples import RowSample, Sample, spans
from regfast._engine.svd import grain_of
from regfast._types import Floats, Ints

SAME = 1e-12  # prints of standardised columns that differ by less are equal but for rounding


Limits = tuple[Floats, Floats] | None


def redundant(sample: Sample, cost: Floats, limits: Limits, tol: float) -> Ints:
    """The columns that have a cheaper twin, or an earlier one that costs the same.

    Such a column is 0 in some exact solution, unless its twin is held back by a bound. Columns
    stored in single precision are twins if they differ by less than its rounding, and by so
    little that the choice costs a fraction of `tol`: about the distance times |b| times |residual|.
    """
    if isinstance(sample, RowSample) and sample.data.X.dtype != np.float32:
        return _matches(sample.prints, cost, limits, SAME)[0]
    width = float(grain_of(np.float32, np.abs(sample.centre * sample.factor).max()))
    if isinstance(sample, RowSample):  # a print averages the rounding over the rows
        width *= float(np.linalg.norm(sample.shares))
    likely, twins = _matches(sample.prints, cost, limits, width)
    if not len(likely):
        return likely
    exact = _matches(sample.prints, cost, limits, SAME)[0]
    doubtful = ~np.isin(likely, exact)
    if not doubtful.any() or (rows := sample.by_rows(Team(1))) is None:
        return exact
    likely, twins = likely[doubtful], twins[doubtful]
    grain = grain_of(rows.data.X.dtype, rows.centre * rows.factor)
    allowed = np.minimum(grain[likely] + grain[twins], tol / 4)
    return np.union1d(exact, likely[_distances(rows, likely, twins) <= allowed])


def _distances(sample: RowSample, columns: Ints, others: Ints) -> Floats:
    """Between standardised columns, whichever their signs."""
    distances = np.empty(len(columns))
    for piece in spans(len(columns), sample.n_rows):
        a, b = (
            sample.block(slice(None), each[piece].astype(np.intc), sample.factor)
            for each in (columns, others)
        )
        distances[piece] = np.linalg.norm(a - b * np.sign(np.einsum("ij,ij->j", a, b)), axis=0)
    return distances


def _matches(prints: Floats, cost: Floats, limits: Limits, width: float) -> tuple[Ints, Ints]:
    """The columns whose prints are within `width` of a better column's, and those columns."""
    candidates = cost < np.inf
    first = np.abs(prints[0])
    rising = first[candidates]
    rising.sort()
    if not np.count_nonzero(rising[1:] - rising[:-1] <= width):
        return np.empty(0, np.intp), np.empty(0, np.intp)
    sign = np.where(prints[0] < 0, -1, 1)
    directions = np.zeros(len(cost), np.intp)
    if limits is not None:
        lower, upper = limits
        candidates &= np.isin(lower, (0, -np.inf)) & np.isin(upper, (0, np.inf)) & (lower < upper)
        directions = sign * ((lower == 0).astype(np.intp) - (upper == 0))
    columns = np.flatnonzero(candidates)
    group = directions[columns]
    for key in (first, sign * prints[1]):
        order = np.argsort(key[columns])
        order = order[np.argsort(group[order], kind="stable")]
        columns, group = columns[order], group[order]
        apart = np.diff(key[columns], prepend=-np.inf) > width
        group = np.cumsum(apart | (np.diff(group, prepend=-2) != 0))
        shared = np.bincount(group)[group] > 1
        columns, group = columns[shared], group[shared]
    cheapest = np.full(group.max(initial=0) + 1, np.inf)
    np.minimum.at(cheapest, group, cost[columns])
    dearer = cost[columns] > cheapest[group] * (1 + width)
    order = np.lexsort((columns, dearer, group))
    columns, leads = columns[order], np.diff(group[order], prepend=-1) != 0
    return columns[~leads], columns[leads][np.cumsum(leads) - 1][~leads]
