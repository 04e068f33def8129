"""Data in memory. Its folds run on threads and share X."""

from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, replace
from functools import partial
from itertools import islice
from typing import Any

import numpy as np

from _regfast.base.team import Team
from regfast._data.cross_products import CrossProducts, without_each
from regfast._data.data import Data, prepare
from regfast._data.rows import Given
from regfast._datasets.dataset import Dataset, Fold, Part, Plan, Recall, Result, warn_of_absent
from regfast._datasets.splits import Split, make_splits, partition, times_held_out
from regfast._datasets.trial import Test, linear_predictors
from regfast._problem import Problem
from regfast._records.context import Context
from regfast._records.solutions import Solutions
from regfast._solvers.samples import MomentSample, Sample, row_samples, suits_moments, whole_sample
from regfast._threads import SMALL_WORK, share_out
from regfast._types import Floats

SMALLEST_ROOM = 256 << 20  # bytes that the folds' cross-products may always take
SMALLEST_RECALL = 32 << 20  # and what they keep of their paths
TINY_WIDTH = 64  # columns; such a fold is mostly Python, and threads would only wait for the GIL
SURVEY_CELLS = 1 << 20  # of weights or statistics, for the samples that share one pass


def each_weighting(
    task: Callable[[int, Sample, Team], Result],
    weightings: Iterable[Floats],
    data: Data,
    problem: Problem,
    team: Team,
    by_moments: bool,
    most: int = SURVEY_CELLS,
) -> Iterator[Result]:
    """task(k, the sample under the k-th weights), in order. At `most` so many share a pass."""

    def run(job: tuple[int, Floats, Sample | None], team: Team) -> Result:
        k, weights, sample = job
        return task(k, sample or whole_sample(data.reweighted(weights), problem, team), team)

    size, remaining = (
        max(2 * team.size, min(most, SURVEY_CELLS // max(data.X.shape))),
        enumerate(weightings),
    )
    while batch := dict(islice(remaining, size)):
        samples = (
            [None] * len(batch)
            if by_moments
            else row_samples(data, list(batch.values()), problem, team)
        )
        yield from share_out(run, list(zip(batch, batch.values(), samples, strict=True)), team)


class InMemory(Dataset):
    """Tall data that the folds partition is read just once, into each fold's cross-products."""

    data: Data

    def __init__(self, given: Given, problem: Problem) -> None:
        self.data, self.problem = prepare(given, problem)
        self.outcome, self.n_outputs = self.data.outcome, self.data.n_outputs
        self.cells = self.data.X.cells
        self.splits: list[Split] = []
        self.parts: list[CrossProducts] = []
        self.lacking: Any = ()
        self.relearns = False

    def split(self, plan: Plan, team: Team) -> None:
        data, source, n = self.data, self.data.source, len(self.data.weights)
        splits = self.splits = make_splits(plan.cv, data.given_X, data, plan.random_state)
        self.n_folds, self.repeats = len(splits), times_held_out(splits, data.weights)
        self.fewest_held_out = min(len(split.test) for split in splits)
        self.lacking = np.zeros(len(splits), bool)
        classes, kinds = data.outcome.classes, data.outcome.family.kinds(data.y)
        if classes is not None and kinds is not None:
            present = np.bincount(kinds, data.weights, len(classes)) > 0
            weightings = map(self.training, range(len(splits)))
            totals = np.array([np.bincount(kinds, w, len(classes)) for w in weightings], float)
            self.lacking = np.asarray(~totals[:, present].all(axis=1))
            warn_of_absent(classes[present], totals[:, present])
        if source is not None and source.depends_on_rows:
            trains = (np.flatnonzero(split.trained(n)) for split in splits)
            self.relearns = any(source.needs_own(train, data.weights) for train in trains)
        size = 8 * (data.X.shape[1] + self.n_outputs) ** 2 * len(splits) * (team.size + 3)
        fits = len(splits) > 1 and size <= max(SMALLEST_ROOM, data.X.n_bytes)
        by_moments = fits and not self.relearns and suits_moments(data, self.problem, team)
        if by_moments and (labels := partition(splits, data.weights)) is not None:
            self.parts = data.cross_products(team, labels, len(splits))
            self.rests = without_each(self.parts)

    def training(self, k: int) -> Floats:
        return self.data.weights * self.splits[k].trained(len(self.data.weights))

    def encoded(self, k: int, problem: Problem) -> tuple[Data, Problem]:
        """The data in fold k's own features, with its full weights, and the problem to match."""
        if not self.relearns:
            return self.data, problem
        test = self.splits[k].test
        return self.data.relearnt(
            self.training(k), test[self.data.score_weights[test] > 0], problem
        )

    def sample(self, problem: Problem, team: Team) -> Sample:
        if not self.parts:
            return whole_sample(self.data, problem, team)
        sums = self.rests[0] + self.parts[0]
        return MomentSample(sums, self.n_outputs, problem, lambda: self.data)

    def context(self, problem: Problem) -> Context:
        return Context.of(self.data, problem)

    def everything(self) -> Part:
        return Part(self.data.weights.sum(), None, lambda test: test.on(self.data, 1))

    def each_fold(
        self, task: Callable[[Fold, Team], Result], problem: Problem, team: Team
    ) -> list[Result]:
        context, numbers = self.context(problem), range(self.n_folds)

        def shared(k: int, sample: Sample, team: Team) -> Result:
            return task(RowFold.of(self, k, self.data, problem, context, sample), team)

        def by_moments(k: int, team: Team) -> Result:
            def rows() -> Data:
                return self.data.reweighted(self.training(k))

            return shared(k, MomentSample(self.rests[k], self.n_outputs, problem, rows), team)

        def alone(job: tuple[int, Data, Problem], team: Team) -> Result:
            k, data, own = job
            sample = whole_sample(data.reweighted(self.training(k)), own, team)
            return task(RowFold.of(self, k, data, own, Context.of(data, own), sample), team)

        if self.parts:
            is_tiny = self.cells < SMALL_WORK and self.data.X.shape[1] <= TINY_WIDTH
            return share_out(by_moments, numbers, Team(1, team.on_poll) if is_tiny else team)
        if not self.relearns:
            weightings, moments = (
                map(self.training, numbers),
                suits_moments(self.data, problem, team),
            )
            return list(each_weighting(shared, weightings, self.data, problem, team, moments))
        results = []
        for first in numbers[:: 2 * team.size]:  # the user's transformer runs on the user's thread
            jobs = [(k, *self.encoded(k, problem)) for k in numbers[first : first + 2 * team.size]]
            results += share_out(alone, jobs, team)
        return results


@dataclass(kw_only=True)
class RowFold(Fold):
    dataset: InMemory
    data: Data
    known: dict[int, Floats]  # the held-out linear predictors of some paths, by their identity

    @classmethod
    def of(
        cls,
        dataset: InMemory,
        k: int,
        data: Data,
        problem: Problem,
        context: Context,
        sample: Sample,
    ) -> "RowFold":
        split, n, known = dataset.splits[k], len(data.weights), dict[int, Floats]()
        rest, part = (dataset.rests[k], dataset.parts[k]) if dataset.parts else (None, None)

        def on_held_out(test: Test) -> Any:
            return test.on(data, split.tested(n), known.get(id(test.path._solutions)))

        train = Part(sample.weight, rest, lambda test: test.on(data, split.trained(n)))
        test = Part(float(data.weights[split.test].sum()), part, on_held_out)
        both = Part(
            train.weight + test.weight,
            None,
            lambda test: test.on(data, split.trained(n) + split.tested(n)),
        )
        return cls(
            k,
            problem,
            context,
            sample,
            train,
            test,
            dataset.lacking[k],
            both,
            dataset=dataset,
            data=data,
            known=known,
        )

    def keep(self, path: Solutions, bound: Floats | None) -> Recall | None:
        """The path or its predictions, whichever is smaller. Encoding again is the last resort."""
        dataset, k = self.dataset, self.number
        n_rows, n_columns = len(dataset.splits[k].test), len(path.columns)
        room = max(SMALLEST_RECALL, self.data.X.n_bytes) / (
            8 * dataset.n_folds * path.intercepts.size
        )
        if min(n_rows, n_columns) > room or path.factored or not self.problem.family.by_rows:
            return None
        if n_rows > (room if dataset.relearns else n_columns):
            # A user's transformer may be slow, and may give other features when fitted again.
            again = not self.problem.request.has_transformer
            return partial(_predict_again, dataset, k, path, bound) if again else None
        rows = _held_out(dataset, k)
        eta = self.known[id(path)] = linear_predictors(self.data, path, rows, bound)
        return lambda index: (rows, eta[index])

    def predictions(self, path: Solutions, bound: Floats | None, step: int) -> Recall | None:
        data, dataset, family = self.data, self.dataset, self.problem.family
        if id(path) in self.known:
            known = self.known[id(path)]
            return partial(lambda rows, k: (rows, known[k]), _held_out(dataset, self.number))
        rows = np.sort(dataset.splits[self.number].test[-self.number % step :: step])
        if not len(rows := rows[data.score_weights[rows] > 0]):
            return None
        is_small = len(path.columns) < len(rows) and not path.factored
        if is_small and bound is None and family.has_intercept and not dataset.relearns:
            return partial(_predict_at, data, path, rows)
        eta = linear_predictors(data, path, rows, bound)
        if not family.has_intercept and bound is None:  # as in `predict`
            eta -= (path.coefs @ path.means)[..., None]
        return lambda index: (rows, eta[index])


def _predict_at(data: Data, path: Solutions, rows: Any, index: int) -> Any:
    """`path.at(index)` would take longer than the prediction."""
    model = replace(path, coefs=path.coefs[index, None], intercepts=path.intercepts[index, None])
    return rows, model.on(data, rows)


def _held_out(dataset: InMemory, k: int) -> Any:
    rows = np.unique(dataset.splits[k].test)
    return rows[dataset.data.score_weights[rows] > 0]


def _predict_again(dataset: InMemory, k: int, path: Solutions, bound: Any, index: int) -> Any:
    rows, (data, _) = _held_out(dataset, k), dataset.encoded(k, dataset.problem)
    return rows, linear_predictors(data, path.at(index), rows, bound)[0]
