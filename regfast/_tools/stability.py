"""Stability selection over complementary halves of the rows."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

import numpy as np

from _regfast.base.team import Team
from regfast import _checks as check
from regfast._data.data import Data
from regfast._data.rows import Given
from regfast._datasets.memory import each_weighting
from regfast._display.axes import axis, plain
from regfast._display.table import Summarised, Table, shorten
from regfast._families import Family
from regfast._penalty import Concave
from regfast._problem import MAX_ITER, Problem
from regfast._records.context import Context
from regfast._records.fits import read_only
from regfast._records.solutions import Solutions
from regfast._solvers.fitter import solve_sample
from regfast._solvers.samples import Sample, row_samples, suits_moments
from regfast._state import Stored
from regfast._tools.inputs import MOST_REPEATS, generator, in_memory
from regfast._types import (
    Bounds,
    ByColumn,
    ByRow,
    Floats,
    Groups,
    Ints,
    Monotone,
    Preprocess,
    ShowProgress,
)
from regfast._warnings import warn_if_uncertified

MOST_SHOWN = 20
NARROW = 100  # columns; up to here, cross-products are the faster way even to a short path


@dataclass(frozen=True, eq=False, repr=False)
class StabilitySelection(Stored, Summarised):
    """How often each feature was among the first `max_nonzero` on half of the rows.

    `expected_false` bounds the expected number of irrelevant features in `selected`.
    """

    _frequencies: Floats
    threshold: float
    max_nonzero: int
    n_pairs: int
    expected_false: float
    unimodal: bool  # whether the bound makes that assumption
    _context: Context

    @property
    def frequencies(self) -> Floats:
        """For each feature, the share of the halves that chose it."""
        return read_only(self._frequencies)

    @property
    def selected(self) -> Ints:
        """The features whose frequency reaches `threshold`, in rising order."""
        return np.flatnonzero(self._frequencies >= self.threshold)

    @property
    def feature_names(self) -> list[str]:
        """A name for each of `frequencies`."""
        return list(map(self._context.feature_name, range(len(self._frequencies))))

    def _leaders(self, count: int) -> tuple[list[str], Floats]:
        leaders = sorted(self._by_group().items(), key=lambda item: -item[1])[:count]
        return [shorten(name) for name, _ in leaders], np.array([share for _, share in leaders])

    def _by_group(self) -> dict[str, float]:
        """The frequency of each group, and of each feature that is in none."""
        shares: dict[str, float] = {}
        for j, name in enumerate(self.feature_names):
            group = self._context.groups[j] if self._context.groups else ""
            label = f"group {group}" if group.isdigit() else group or name
            shares[label] = max(shares.get(label, 0), self._frequencies[j])
        return shares

    def _summary(self) -> Sequence[str | Table]:
        shares, what = self._by_group().values(), "group" if self._context.groups else "feature"
        n_selected = sum(share >= self.threshold for share in shares)
        names, frequencies = self._leaders(min(n_selected + 3, MOST_SHOWN))
        rows = [
            (name, f"{share:.2f}", "yes" if share >= self.threshold else "no")
            for name, share in zip(names, frequencies, strict=True)
        ]
        shape = ",\nand that their counts over the pairs of halves are unimodal" * self.unimodal
        return [
            f"StabilitySelection: {n_selected} of {len(shares):,} {what}s "
            f"were among the first {self.max_nonzero} in at least {self.threshold:.0%} of "
            f"{2 * self.n_pairs} halves",
            Table((what, "frequency", "selected"), rows),
            f"At most {self.expected_false:.2g} false selections are expected. This assumes "
            "independent rows,\nthat no irrelevant feature is chosen more often than by guessing"
            f"{shape}.",
        ]

    def plot(self, ax: Any = None) -> Any:
        """The most frequent features, against the threshold."""
        ax, (names, frequencies) = axis(ax), self._leaders(MOST_SHOWN)
        colours = np.where(frequencies >= self.threshold, "C0", "0.7")
        ax.barh(range(len(names)), frequencies, color=colours, tick_label=list(map(plain, names)))
        ax.axvline(self.threshold, color="C3", linestyle="--")
        above = {"transform": ax.get_xaxis_transform(), "ha": "center", "va": "bottom"}
        ax.text(self.threshold, 1.01, "threshold", color="C3", **above)
        ax.set(xlabel="Share of the halves that chose it", xlim=(0, 1), ylim=(len(names), -1))
        return ax


def stability_selection(
    X: Any,
    y: Any,
    *,
    threshold: float = 0.75,
    expected_false: float = 1.0,
    max_nonzero: int | None = None,
    n_pairs: int = 50,
    unimodal: bool = True,
    groups: ByRow = None,
    random_state: Any = 0,
    family: str | Family = "gaussian",
    l1_ratio: float = 1.0,
    standardize: bool = True,
    fit_intercept: bool = True,
    sample_weight: ByRow = None,
    offset: ByRow = None,
    penalty_factor: ByColumn = None,
    bounds: Bounds = None,
    feature_groups: Groups = None,
    penalty: Concave | None = None,
    preprocess: Preprocess = "auto",
    formula: str | None = None,
    monotone: Monotone = None,
    tol: float = 1e-6,
    max_iter: int = MAX_ITER,
    n_jobs: int | None = None,
    progress: ShowProgress = "auto",
) -> StabilitySelection:
    """Finds the features that a path would choose again on other rows.

    The rows are split in two `n_pairs` times. Each half follows its own path, and chooses the
    features of its last model with at most `max_nonzero` penalised ones. The keywords not listed
    here are those of `fit_path`.

    Parameters
    ----------
    threshold : float above 0.5, up to 1
        The share of the halves that must choose a feature.
    expected_false : float
        The bound to aim for on the expected number of false selections. It sets `max_nonzero`.
    max_nonzero : int, optional
        Given directly, it sets the bound instead.
    unimodal : bool
        Use Shah and Samworth's bound, which assumes a little more than Meinshausen and
        Bühlmann's and is about half of it.
    groups : array, one label for each row, optional
        Rows with the same label stay in the same half. Otherwise classes and events are
        divided evenly.
    feature_groups : as in `fit_path`, optional
        A group is chosen whole, and counts once in `max_nonzero` and in `expected_false`.
    """
    problem = Problem.parse(locals() | {"max_nonzero": None})
    threshold = check.number(threshold, "threshold", 0.5, 1)
    if threshold == 0.5:
        raise ValueError("threshold must be above 0.5, or no bound on false selections holds")
    target = check.number(expected_false, "expected_false", 0, np.inf, open_ends=True)
    n_pairs = check.count(n_pairs, "n_pairs", 1, MOST_REPEATS)
    bound = partial(false_selections, threshold, n_pairs, check.flag(unimodal, "unimodal"))
    if not l1_ratio:
        raise ValueError("l1_ratio=0 is ridge, which keeps every feature; use a value above 0")
    given = Given(X, y, sample_weight, offset, groups)
    data, problem = in_memory(given, problem, "stability_selection")
    if problem.penalty.overlap is not None:
        raise ValueError("stability_selection does not support feature_groups that overlap")
    halves = _halves(data, _units(data), n_pairs, generator(random_state))

    factors = problem.penalty.factors
    blocks = np.arange(len(factors)) if problem.penalty.groups is None else problem.penalty.groups
    counts, ends = np.zeros(len(factors)), []
    with problem.team(data.X.cells, 2 * n_pairs) as team:
        varies = row_samples(data, [data.weights], problem, team)[0].factor > 0
        sizes = np.bincount(blocks[varies & (factors > 0) & (factors < np.inf)])
        if (p := int(np.count_nonzero(sizes))) < 2:
            what = "columns" if feature_groups is None else "groups"
            raise ValueError(f"X has {p} penalised {what} that vary; selection needs at least 2")
        if max_nonzero is None:
            reachable = np.count_nonzero(data.weights) // 4  # half of what a half's lasso can hold
            q = max(1, min(int(np.sum(bound(np.arange(1, p), p)[0] <= target)), int(reachable)))
        else:
            q = check.count(max_nonzero, "max_nonzero", 1, p - 1)
        moments = data.X.shape[1] <= NARROW and suits_moments(data, problem, team)
        for path in each_weighting(
            partial(_last_model, problem, blocks, q), halves, data, problem, team, moments
        ):
            counts += np.isin(blocks, blocks[path.columns]) & varies & (factors < np.inf)
            ends.append((path.alphas[0], path.gaps[0]))
    alphas, gaps = np.array(ends).T
    warn_if_uncertified(alphas, gaps, problem.tol, problem.max_iter)
    (expected,), (assumed,) = bound(np.array([q]), p)
    return StabilitySelection(
        counts / (2 * n_pairs),
        threshold,
        q,
        n_pairs,
        float(expected),
        bool(assumed),
        Context.of(data, problem),
    )


def false_selections(
    threshold: float, n_pairs: int, unimodal: bool, q: Ints, p: int
) -> tuple[Floats, Any]:
    """Bounds for halves that choose q of p features, and whether each is the unimodal one.

    Meinshausen and Bühlmann (2010) give q² / p / (2 threshold - 1). Shah and Samworth (2013)
    sharpen the last factor, within the range that is tested here.
    """
    step, share = 1 / (2 * n_pairs), q / p
    level = np.ceil(threshold / step - 1e-9) * step  # the least frequency that is selected
    applies = (share**2 <= 1 / 3) & (level > 0.5 + np.minimum(share**2, step + 0.75 * share**2))
    applies &= unimodal and level > 0.5 + 1.5 * step
    if level <= 0.75:
        sharp = 1 / (2 * max(2 * level - 1 - step, step))
    else:
        sharp = 4 * (1 - level + step) / (1 + 2 * step)
    return q * share * np.where(applies, sharp, 1 / (2 * level - 1)), applies


def _last_model(
    problem: Problem, blocks: Ints, q: int, number: int, sample: Sample, team: Team
) -> Solutions:
    """The end of the path, which leaves room for the features that no penalty removes."""
    always = problem.penalty.factors == 0
    if (limits := problem.penalty.limits) is not None:
        always |= (limits[0] > 0) | (limits[1] < 0)
    sizes = np.sort(np.bincount(blocks[~always], minlength=1))
    most = sizes[-q:].sum() + np.count_nonzero(always & (sample.factor > 0))
    path = solve_sample(sample, replace(problem, max_nonzero=int(most)), team)
    used = path.coefs.any(axis=1) & ~always[path.columns]
    too_many = [len(set(blocks[path.columns[each]].tolist())) > q for each in used]
    return path.at([*too_many, True].index(True) - 1)


def _units(data: Data) -> tuple[Ints, Ints]:
    """The unit that each row of positive weight is dealt with, and the kind of each unit."""
    rows, kinds = np.flatnonzero(data.weights), data.outcome.family.kinds(data.y)
    units, groups = np.arange(len(rows)), data.groups
    if groups is not None:
        units, kinds = np.unique(groups[rows], return_inverse=True)[1], None
    if (count := units.max() + 1) < 4:
        what = "rows" if groups is None else "groups"
        raise ValueError(f"stability_selection needs at least 4 {what}, but has {count}")
    return units, np.zeros(count, np.intp) if kinds is None else kinds[rows]


def _halves(
    data: Data, dealing: tuple[Ints, Ints], n_pairs: int, rng: np.random.Generator
) -> Iterator[Floats]:
    """Weights for each half: the shuffled units of each kind are dealt to the two in turn."""
    rows, (units, kinds) = np.flatnonzero(data.weights), dealing
    sides = np.empty(len(kinds), np.intp)
    for _ in range(n_pairs):
        order = rng.permutation(len(kinds))
        sides[order[np.argsort(kinds[order], kind="stable")]] = np.arange(len(kinds)) % 2
        for side in (0, 1):
            weights = data.weights.copy()
            weights[rows] *= sides[units] == side
            yield weights
