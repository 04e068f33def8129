"""Fits every fold at a common grid, and measures it on its held-out rows."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import partial
from itertools import accumulate
from operator import add
from typing import NamedTuple

import numpy as np

from _regfast.base.team import Team
from regfast._context import Context
from regfast._cv.folds import Fold, partition, weights_on
from regfast._cv.scoring import Measure, Trial, as_measure
from regfast._data import Data
from regfast._engine.cross_products import CrossProducts, cross_products
from regfast._engine.fitter import Fitter, refit
from regfast._engine.predict import linear_predictors
from regfast._engine.samples import (
    SURVEY_CELLS,
    MomentSample,
    Sample,
    row_samples,
    suits_moments,
    whole_sample,
)
from regfast._engine.solutions import Solutions, blended
from regfast._results import Path
from regfast._settings import Settings
from regfast._threads import share_out
from regfast._types import Floats, Ints

SMALLEST_ROOM = 256 << 20  # bytes that the folds' cross-products may always take


@dataclass(frozen=True)
class Losses:
    """`test` is blends x folds x alphas, and `train` is blends x alphas.

    `paths` has each fold's solutions for each blend, unless there are too many folds to keep.
    A fold with an encoding of its own numbers its features by that: see `DataValidator.encoded`.
    """

    test: Floats
    train: Floats
    weights: Floats  # of the folds' held-out rows
    gaps: Floats  # the largest over the folds
    paths: list[list[Solutions]] | None = None


class Validator(ABC):
    """`gammas` are the shares of the penalised fit in the relaxed blends to be measured."""

    measure_name: str
    gammas: Sequence[float] = (1.0,)
    on_fold: Callable[[int, Path], None] | None = None
    team: Team

    @abstractmethod
    def whole(self, settings: Settings) -> Sample:
        """The sample of all rows."""

    @abstractmethod
    def context(self, settings: Settings) -> Context: ...

    @abstractmethod
    def losses(self, settings: Settings) -> Losses:
        """At the values in `settings.alphas`."""

    @abstractmethod
    def training_deviances(self, path: Solutions, settings: Settings) -> Floats:
        """On all rows, for a relaxed blend."""

    def blends(
        self, sample: Sample, settings: Settings, team: Team, path: Solutions
    ) -> list[Solutions]:
        if len(self.gammas) == 1:
            return [path]
        refitted = refit(sample, settings, team, path)
        return [path if gamma == 1 else blended(path, refitted, gamma) for gamma in self.gammas]

    def solve_fold(self, sample: Sample, settings: Settings, team: Team) -> list[Solutions]:
        return self.blends(
            sample, settings, team, Fitter(sample, settings, team).solve(settings.alphas)
        )


def collect(folds: Sequence[tuple[Floats, Floats, float, list[Solutions]]]) -> Losses:
    """From each fold's test losses, training losses, test weight and solutions."""
    tests, trains, weights, paths = zip(*folds, strict=True)
    train = (
        np.ma.masked_invalid(trains).mean(axis=0).filled(np.nan)
        if np.isnan(trains).any()
        else np.mean(trains, axis=0)
    )
    gaps = np.max([path.gaps for blends in paths for path in blends], axis=0)
    return Losses(np.stack(tests, axis=1), train, np.array(weights), gaps, list(paths))


def without_each(parts: list[CrossProducts]) -> list[CrossProducts]:
    """For each part, the sum of the others. Subtracting would let one outlier cancel all."""
    before = list(accumulate(parts[:-1], add))
    after = list(accumulate(parts[:0:-1], add))[::-1]
    return [after[0], *map(add, before[:-1], after[1:]), before[-1]]


class _Task(NamedTuple):
    k: int
    data: Data
    settings: Settings
    sample: Sample | None


class DataValidator(Validator):
    """For data in memory. Tall data that the folds partition is read just once."""

    def __init__(
        self, data: Data, folds: Sequence[Fold], measure: Measure, settings: Settings, team: Team
    ) -> None:
        self.data, self.folds, self.measure, self.team = data, folds, measure, team
        self.measure_name = measure.name
        self.parts: list[CrossProducts] = []
        self.settings, self.relearns = settings, data.relearns(settings)
        self.by_moments = not self.relearns and suits_moments(data, settings, team)
        size = 8 * data.X.shape[1] ** 2 * len(folds) * (team.size + 3)
        if self.by_moments and len(folds) > 1 and size <= max(SMALLEST_ROOM, data.n_bytes):
            labels = partition(folds, data.weights)
            if labels is not None:
                self.parts = cross_products(data, team, labels, len(folds))
                self.rests = without_each(self.parts)

    def whole(self, settings: Settings) -> Sample:
        if not self.parts:
            return whole_sample(self.data, settings, self.team)
        sums = self.rests[0] + self.parts[0]
        return MomentSample(sums, self.data.n_outputs, settings, lambda: self.data)

    def context(self, settings: Settings) -> Context:
        return Context.of(self.data, settings)

    def training_deviances(self, path: Solutions, settings: Settings) -> Floats:
        trial = Trial(self.data, Path(path, self.context(settings)), lambda: self.data.weights)
        return as_measure(None, self.data).loss(trial)

    def losses(self, settings: Settings) -> Losses:
        """Wide and sparse folds get their means and scales several at a time, from one pass."""
        context, numbers = self.context(settings), range(len(self.folds))
        batch = max(2 * self.team.size, SURVEY_CELLS // max(self.data.X.shape))
        results = []
        if self.relearns:  # each fold then holds a matrix of its own
            batch = 2 * self.team.size
        for first in numbers[::batch]:
            chosen = numbers[first : first + batch]
            samples: Sequence[Sample | None] = [None] * len(chosen)
            if not (self.by_moments or self.relearns):
                weightings = [weights_on(self.folds[k].train, self.data.weights) for k in chosen]
                samples = row_samples(self.data, weightings, settings, self.team)
            # Encoded here, so that the user's transformer runs on the user's thread.
            tasks = [
                _Task(k, *self.encoded(k, settings), sample)
                for k, sample in zip(chosen, samples, strict=True)
            ]
            results += share_out(partial(self._run, context), tasks, self.team)
        return collect(results)

    def encoded(self, k: int, settings: Settings) -> tuple[Data, Settings]:
        """The data in fold k's own features, with its full weights, and settings to match."""
        if not self.relearns:
            return self.data, settings
        train, test = self.folds[k]
        weights = self.data.weights
        data, settings = self.data.relearnt(
            weights_on(train, weights), test[weights[test] > 0], settings
        )
        return replace(data, weights=weights), settings

    def held_out(self, k: int, path: Solutions, index: int) -> tuple[Ints, Floats]:
        """Fold k's test rows of positive weight, and their linear predictors (outputs x rows).

        `path` is that fold's own, from `Losses.paths`, and `index` picks one of its penalties.
        """
        rows = np.flatnonzero(weights_on(self.folds[k].test, self.data.weights))
        data, _ = self.encoded(k, self.settings)
        return rows, linear_predictors(data, path.take(slice(index, index + 1)), rows)[0]

    def _run(
        self, context: Context, task: _Task, team: Team
    ) -> tuple[Floats, Floats, float, list[Solutions]]:
        k, data, settings, sample = task
        fold = self.folds[k]

        def training_data() -> Data:
            return data.reweighted(weights_on(fold.train, data.weights))

        if self.relearns:
            context = Context.of(data, settings)
        if self.parts:
            sample = MomentSample(self.rests[k], data.n_outputs, settings, training_data)
        elif sample is None:
            sample = whole_sample(training_data(), settings, team)
        paths = self.solve_fold(sample, settings, team)
        if self.on_fold is not None:
            self.on_fold(k, Path(paths[0], context))
        weight = float(data.weights[fold.test].sum())
        tests, trains = [], []
        for gamma, path in zip(self.gammas, paths, strict=True):
            train = Trial(data, Path(path, context), partial(weights_on, fold.train, data.weights))
            test = replace(train, all_weights=partial(weights_on, fold.test, data.weights))
            if gamma == 1:
                train.deviance = path.deviances
            if self.parts:
                train.deviance = train.deviance if gamma == 1 else _if_accurate(self.rests[k], path)
                test.deviance = _if_accurate(self.parts[k], path)
            trains.append(self.measure.loss(train))
            if not weight:
                tests.append(np.full(len(path.alphas), np.nan))
            elif self.measure.is_deviance and not data.family.by_rows:
                # What the held-out rows add to the deviance is stable even with few events.
                both = np.concatenate(fold)
                total = self.measure.loss(
                    replace(test, all_weights=partial(weights_on, both, data.weights))
                )
                tests.append(total + (total - trains[-1]) * sample.weight / weight)
            else:
                tests.append(self.measure.loss(test))
        return np.array(tests), np.array(trains), weight, paths


def _if_accurate(sums: CrossProducts, path: Solutions) -> Floats | None:
    """Mean squared errors from cross-products, unless a near-exact fit cancels their digits."""
    errors, sizes = sums.squared_errors(path.columns, path.coefs, path.intercepts)
    return errors if (errors >= 1e-8 * sizes).all() else None
