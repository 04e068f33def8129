"""A wide Dask array. All that goes by row is in memory, and so are the working set's columns.

Each round solves the remaining penalties on those columns. One pass then tests every other column
against all the solutions, and those that pass are solutions of the whole problem.
"""

from collections.abc import Callable
from dataclasses import replace
from functools import partial, reduce
from numbers import Integral

import dask
import numpy as np

from _regfast.base.team import Team
from _regfast.loss.loss import Loss
from regfast import _checks as check
from regfast._chunks.blocks import width_of
from regfast._chunks.lockstep import in_lockstep
from regfast._chunks.remote import Held, Remote
from regfast._chunks.screening import Screening, Terms, fetch, screen
from regfast._chunks.tiles import Tiles
from regfast._data.rows import Given
from regfast._data.storage import by_column
from regfast._datasets.dataset import Dataset, Fold, Plan, Result
from regfast._datasets.lazy import OnDask
from regfast._datasets.memory import InMemory, RowFold
from regfast._datasets.splits import USUAL_FOLDS
from regfast._datasets.summary import MOST_CELLS
from regfast._families import Units
from regfast._problem import Problem
from regfast._records.solutions import Solutions, joined
from regfast._solvers.fitter import Fitter, refit
from regfast._solvers.iterative import NEARLY_RIDGE
from regfast._solvers.penalties import ScaledPenalty, default_eps
from regfast._solvers.samples import RowSample, Sample, row_samples
from regfast._types import Floats, Ints

RESIDUAL_CELLS = 1 << 23  # that one fold sends with a pass
ABREAST = 12  # folds that share their passes
TINY = 1e-100  # a penalty that every column exceeds, unless it needs no test
NOTHING = np.empty(0, np.intp)


def on_dask(given: Given, problem: Problem, plan: Plan | None) -> Dataset:
    """An array is wide if the cross-products of its columns would take too much room."""
    given.require_y()
    cv = 1 if plan is None else plan.cv
    n_folds = int(cv) if isinstance(cv, Integral) else getattr(cv, "n_splits", USUAL_FOLDS)
    is_wide = n_folds * (width_of(given.X) + 1) ** 2 > MOST_CELLS
    return (WideOnDask if is_wide and not check.is_frame(given.X) else OnDask)(given, problem, plan)


def require_screening(problem: Problem) -> None:
    penalty = problem.penalty
    refused = {
        f"l1_ratio below {NEARLY_RIDGE}": penalty.l1_ratio < NEARLY_RIDGE,
        "a penalty of 0": not problem.has_own_grid and problem.alphas[-1] == 0,
        "an overlap of feature_groups": penalty.overlap is not None,
        "group_sparsity with feature_groups": penalty.sparsity and penalty.groups is not None,
        "adaptive=True": penalty.adaptive,
        f"family={problem.family.name!r}": not problem.family.smooth,
    }
    if names := [name for name, is_asked in refused.items() if is_asked]:
        raise ValueError(
            f"{names[0]} is not supported on a wide Dask array, of which only a few columns come "
            "into memory; leave it out, use fewer columns, or call .compute() on X"
        )


def _renumbered(path: Solutions, numbers: Callable[[Ints], Ints]) -> Solutions:
    separating = numbers(np.array(path.separating, np.intp))
    return replace(path, columns=numbers(path.columns), separating=tuple(separating.tolist()))


class WideSample(RowSample):
    """`ask` takes a `Screening` to the next pass."""

    def __init__(self, whole: RowSample, X: Remote, problem: Problem) -> None:
        vars(self).update(vars(whole))
        self.X, self.problem = X, problem
        self.ask: Callable[[Screening], int] = lambda question: screen(X, [question])[0]

    def on_held(self, team: Team) -> tuple[Held, RowSample]:
        held = self.X.hold(NOTHING)
        weights = np.zeros(self.X.shape[0])
        weights[self.rows] = self.shares * self.weight
        return held, row_samples(replace(self.data, X=held.X), [weights], self.problem, team)[0]

    def loss(self, team: Team, may_screen: bool = True) -> tuple[Loss, Units]:
        return self.on_held(team)[1].loss(team, may_screen)

    def own_solver(self, problem: Problem, team: Team) -> "RoundsFit":
        return RoundsFit(self, problem, team)


class RoundsFit:
    def __init__(self, sample: WideSample, problem: Problem, team: Team) -> None:
        self.sample, self.problem, self.team = sample, problem, team
        self.core, self.units = sample.core_family()
        self.l1 = ScaledPenalty(sample, problem, self.units).l1
        self.signs, is_required = np.zeros(len(self.l1)), self.l1 == 0
        if (limits := problem.penalty.limits) is not None:
            self.signs = 1.0 * (limits[0] == 0) - (limits[1] == 0)
            is_required |= (limits[0] > 0) | (limits[1] < 0)
        self.required, groups = np.flatnonzero(is_required), problem.penalty.groups
        self.groups = np.arange(len(self.l1)) if groups is None else groups

    def span(self) -> tuple[float, float]:
        """The columns that enter first are those that the empty model's residual brings."""
        unlimited = replace(self.problem, max_nonzero=None)
        held, sample, fitter = self._fitter(unlimited, Team(1))
        empty = fitter.solve(np.array(fitter.solver.span()[:1]))
        self._proved(held, sample, replace(empty, alphas=np.zeros(1)))
        top = self._fitter(unlimited, Team(1))[2].solver.span()[0]
        return top, top * default_eps(sample.n_rows, len(self.l1))

    def solve(self, alphas: Floats) -> Solutions:
        most = len(self.l1) if self.problem.max_nonzero is None else self.problem.max_nonzero
        ahead = max(RESIDUAL_CELLS // (self.sample.X.shape[0] * self.sample.n_outputs), 1)
        parts: list[Solutions] = []
        while len(alphas) and not (parts and parts[-1].n_nonzero.max() > most):
            held, sample, path = self._on_held(alphas[:ahead])
            if count := self._proved(held, sample, path):
                parts.append(_renumbered(path.take(slice(count)), held.columns.__getitem__))
                alphas, self.team.n_solved = alphas[count:], self.team.n_solved + count
            self.team.report()
        return reduce(joined, parts)

    def refit(self, path: Solutions) -> Solutions:
        self.sample.X.hold(path.columns)
        held, sample = self.sample.on_held(self.team)
        own = replace(self.problem, penalty=self.problem.penalty.of_columns(held.columns))
        path = refit(sample, own, self.team, _renumbered(path, held.places))
        return _renumbered(path, held.columns.__getitem__)

    def _fitter(self, problem: Problem, team: Team) -> tuple[Held, RowSample, Fitter]:
        """On the held columns."""
        self.sample.X.hold(self.required)
        held, sample = self.sample.on_held(team)
        own = replace(problem, penalty=problem.penalty.of_columns(held.columns))
        return held, sample, Fitter(sample, own, team)

    def _on_held(self, alphas: Floats) -> tuple[Held, RowSample, Solutions]:
        """As far as the first solution with too many features. None is progress until proved."""
        with Team(self.team.size, lambda count: self.team.report()) as team:
            held, sample, fitter = self._fitter(replace(self.problem, alphas=alphas), team)
            path = fitter.solve(alphas)
            if len(last := alphas[len(path.alphas) :][:1]):
                beyond = Fitter(sample, replace(fitter.problem, max_nonzero=None), team)
                path = joined(path, beyond.solve(last))
        return held, sample, path

    def _proved(self, held: Held, sample: RowSample, path: Solutions) -> int:
        """How many of the first solutions have the same gap over all columns.

        The dual point behind a gap G is the residual, scaled down and moved by a step whose
        squared length in the Hessian's norm is at most 2 G. So its product with a column is
        within sqrt(2 G * the peak curvature) of the residual's, or smaller.
        """
        units, whole, (count, k) = self.units, self.sample, path.intercepts.shape
        centred = sample.view().times(path.flat * path.spreads, path.columns)
        levels = path.intercepts + path.coefs @ sample.centre[path.columns] - units.intercept
        etas = centred.reshape(count, k, -1) / np.sqrt(sample.shares) + levels[..., None]
        residuals, peaks = np.zeros((count, k, whole.X.shape[0])), np.empty(count)
        for a in range(count):
            residuals[a][:, whole.rows] = self.core.at(etas[a] / units.coef)[1]
            self.core.take_hessian()
            peaks[a] = self.core.peak_curvature
        gaps = np.fmin(path.gaps, self.problem.tol) * path.null_deviance / 2 / units.loss
        l1, used = self.l1.copy(), np.zeros((count, len(held.columns)), bool)
        l1[held.columns], used[:, path.columns] = np.inf, path.coefs.any(axis=1)
        used[:, held.places(self.required)] = True
        terms = Terms(whole.centre, whole.factor, l1, self.signs, self.groups)
        slacks = np.sqrt(2 * gaps * peaks)
        alphas = np.maximum(path.alphas, TINY)  # a family's pilot fit may have no penalty
        return whole.ask(
            Screening(residuals, alphas, slacks, whole.family.grouped, terms, used, held.columns)
        )


class WideOnDask(InMemory):
    def __init__(self, given: Given, problem: Problem, plan: Plan | None) -> None:
        require_screening(by_column(problem, None, given.X.shape[1]))
        self.X = Remote(Tiles(given.X))
        lazy = {name: v for name, v in vars(given).items() if name != "X" and check.is_lazy(v)}
        (computed,) = dask.compute(lazy)  # type: ignore[attr-defined,no-untyped-call]
        super().__init__(replace(given, X=self.X, **computed), problem)
        self.X.groups = self.problem.penalty.groups

    def run(self, job: Callable[[], Result], team: Team) -> Result:
        self.X.tiles.options["num_workers"] = team.size
        return job()

    def split(self, plan: Plan, team: Team) -> None:
        if getattr(plan.cv, "ndim", None) == 1:  # each row's fold, as for any Dask array
            from sklearn.model_selection import PredefinedSplit

            labels = check.as_labels(plan.cv, "cv", self.X.shape[0])
            plan = plan._replace(cv=list(PredefinedSplit(labels).split()))
        super().split(plan, team)

    def _samples(self, weightings: list[Floats], problem: Problem, team: Team) -> list[WideSample]:
        require_screening(problem)
        samples = row_samples(self.data, weightings, problem, team)
        fetch(self.X, np.flatnonzero(problem.penalty.factors == 0), NOTHING)
        return [WideSample(sample, self.X, problem) for sample in samples]

    def sample(self, problem: Problem, team: Team) -> Sample:
        return self._samples([self.data.weights], problem, team)[0]

    def each_fold(
        self, task: Callable[[Fold, Team], Result], problem: Problem, team: Team
    ) -> list[Result]:
        context, results = self.context(problem), []

        def run(k: int, sample: WideSample, ask: Callable[[Screening], int]) -> Result:
            sample.ask = ask
            fold = RowFold.of(self, k, self.data, problem, context, sample)
            return task(fold, Team(1, team.on_poll))

        for first in range(0, self.n_folds, ABREAST):
            numbers = range(first, min(first + ABREAST, self.n_folds))
            samples = self._samples(list(map(self.training, numbers)), problem, team)
            tasks = [partial(run, *job) for job in zip(numbers, samples, strict=True)]
            results += in_lockstep(tasks, partial(screen, self.X))
        return results
