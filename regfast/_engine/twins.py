"""Finds columns that are one quantity twice, so that the lasso can keep just one of them."""

import numpy as np

from regfast._types import Floats, Ints

SAME = 1e-12  # prints of standardised columns that differ by less are equal but for rounding


def redundant(prints: Floats, cost: Floats, limits: tuple[Floats, Floats] | None) -> Ints:
    """The columns that have a cheaper twin, or an earlier one that costs the same.

    Such a column is 0 in some exact solution, unless its twin is held back by a bound.
    """
    candidates = cost < np.inf
    first = np.abs(prints[0])
    rising = first[candidates]
    rising.sort()
    if not np.count_nonzero(rising[1:] - rising[:-1] <= SAME):
        return np.empty(0, np.intp)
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
        starts = (np.diff(key[columns], prepend=-np.inf) > SAME) | (np.diff(group, prepend=-2) != 0)
        group = np.cumsum(starts)
        shared = np.bincount(group)[group] > 1
        columns, group = columns[shared], group[shared]
    cheapest = np.full(group.max(initial=0) + 1, np.inf)
    np.minimum.at(cheapest, group, cost[columns])
    dearer = cost[columns] > cheapest[group] * (1 + SAME)
    order = np.lexsort((columns, dearer, group))
    return columns[order][np.diff(group[order], prepend=-1) == 0]
