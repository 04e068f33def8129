"""The lasso of each column of interest on all the others, which finds what it is confounded with.

Each is a scaled lasso: its penalty is a fixed multiple of its own residual's spread. A block of
them shares one product with X in each round, which finds the columns that should enter. Their
working sets are small, and are solved together as a stack of linear systems.
"""

from functools import partial

import numpy as np

from _regfast.base.team import Team
from regfast._inference.clusters import Clusters
from regfast._solvers.samples import RowSample
from regfast._threads import share_out, spans
from regfast._types import Floats, Ints

MOST_ROUNDS = 12
NEWCOMERS = 6  # to one working set in one round
SETTLED = 1.05  # a lasso is done when its penalty and its optimality hold within this factor
LEAST_SPREAD = 1e-3  # of a residual, which is 0 for a column that others determine
MOST_ALLOWED = 0.3  # for skew, as a correlation
RIDGE = 1e-9  # so that a working set may hold duplicates
JOINT_CELLS = 1 << 18  # of the working sets that are solved together
BLOCK_CELLS = 1 << 20


class Nodewise:
    """If `sparing`, a column must pass a further allowance for skew before it enters.

    Two rare indicators that meet in one row would otherwise pass for correlated.
    """

    def __init__(self, sample: RowSample, clusters: Clusters, sparing: bool) -> None:
        self.sample, self.clusters, self.skew = sample, clusters, np.zeros(len(sample.factor))
        self.view, self.whole = sample.view(), sample.view()  # each remembers its last columns
        for piece in spans(len(self.skew) * sparing, sample.n_rows):
            block = self.view.block(slice(None), np.arange(len(self.skew))[piece])
            self.skew[piece] = np.einsum("ij,ij,ij->j", block, block, block)

    def neighbours(self, targets: Ints, quantile: float, team: Team) -> list[Ints]:
        """Each target's support, at a penalty of `quantile` standard errors of a score."""
        size = max(1, min(256, BLOCK_CELLS // max(self.sample.data.X.shape)))
        blocks = np.array_split(targets, -(-len(targets) // size))
        found = share_out(partial(self._block, quantile), blocks, team)
        return [support for block in found for support in block]

    def _block(self, quantile: float, targets: Ints, team: Team) -> list[Ints]:
        everything = np.arange(len(self.sample.factor))
        rate = quantile * np.linalg.norm(self.sample.shares)
        own = self.view.block(slice(None), targets).T
        left, live = own.copy(), np.arange(len(targets))
        signs = np.zeros((len(targets), len(everything)), np.int8)
        for _ in range(MOST_ROUNDS):
            spreads = np.maximum(np.linalg.norm(left, axis=1), LEAST_SPREAD)
            penalties = rate * spreads * self.clusters.inflation(left)
            scores = self.whole.transposed_times(left, everything, team)
            scores[np.arange(len(live)), targets[live]] = 0
            places, columns = _cells(np.abs(scores) > penalties[:, None])
            scores = scores[places, columns]
            skew = np.sign(scores) * self.skew[targets[live[places]]] * self.skew[columns]
            allowance = np.clip((quantile**2 - 1) / 6 * skew, 0, MOST_ALLOWED)  # Cornish-Fisher
            excess = (np.abs(scores) - allowance * spreads[places]) / penalties[places]
            goes_on = np.bincount(places[excess > SETTLED], minlength=len(live)) > 0
            goes_on &= _sizes(signs[live]) < self.sample.n_rows / 4
            new = np.flatnonzero(
                goes_on[places] & (excess > 1) & (signs[live[places], columns] == 0)
            )
            new = new[np.argsort(places[new] + 1 / excess[new])]  # by target, the largest first
            new = new[_ranks(places[new]) < NEWCOMERS]
            signs[live[places[new]], columns[new]] = np.sign(scores[new])
            live, penalties = live[goes_on], penalties[goes_on]
            if not len(live):
                break
            sizes, left = _sizes(signs[live]), left[: len(live)]
            order = np.argsort(sizes)
            batches = sizes[order].cumsum() * self.sample.n_rows // JOINT_CELLS
            for part in np.split(order, np.flatnonzero(np.diff(batches)) + 1):
                mine = live[part]
                signs[mine], left[part] = self._solve(own[mine], signs[mine], penalties[part])
        team.report()
        places, columns = _cells(signs != 0)
        return np.split(columns, np.searchsorted(places, np.arange(1, len(targets))))

    def _solve(self, own: Floats, signs: Ints, penalties: Floats) -> tuple[Ints, Floats]:
        """The signs that remain, and the residuals of the targets' `own` cells.

        With signs s, the lasso solves Gb = c - penalty * s. A column whose sign fails then leaves.
        """
        places, columns = _cells(signs != 0)
        (used, where), slots = np.unique(columns, return_inverse=True), (places, _ranks(places))
        members, guess = np.zeros((2, len(own), slots[1].max() + 1), np.intp)
        members[slots], guess[slots] = where, signs[places, columns]
        cells = self.view.block(slice(None), used).T[members]
        grams, coefs, wrong = cells @ cells.mT, np.zeros(guess.shape), np.arange(len(own))
        sides = np.vecdot(cells, own[:, None]) - penalties[:, None] * guess
        while len(wrong):
            held = guess[wrong] != 0
            systems = grams[wrong] * (held[:, :, None] & held[:, None])
            systems += RIDGE * np.eye(held.shape[1])
            coefs[wrong] = np.linalg.solve(systems, (sides[wrong] * held)[:, :, None])[:, :, 0]
            agreement = coefs * guess
            wrong = np.flatnonzero(agreement.min(axis=1) < 0)
            guess[wrong, agreement[wrong].argmin(axis=1)] = 0
        signs[places, columns] = guess[slots]
        return signs, own - (coefs[:, None] @ cells)[:, 0]


def _cells(mask: Ints) -> tuple[Ints, Ints]:
    """As `np.nonzero`, which is several times slower on a matrix."""
    return np.divmod(np.flatnonzero(mask), mask.shape[1])


def _sizes(signs: Ints) -> Ints:
    return np.bincount(_cells(signs != 0)[0], minlength=len(signs))


def _ranks(labels: Ints) -> Ints:
    """Each item's place among those with its label. The labels rise."""
    return np.arange(len(labels)) - np.searchsorted(labels, labels)
