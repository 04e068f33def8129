"""Binomial and Poisson paths and cross-validation, by repeated passes over blocks of rows."""

from collections.abc import Callable
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np

from _regfast.base.team import Team
from regfast._context import Context
from regfast._cv.scoring import Measure, as_measure
from regfast._cv.validator import Losses, Validator, collect
from regfast._data import Data
from regfast._engine.fitter import solve_sample
from regfast._engine.separation import sharpened, warn_if_growing
from regfast._engine.solutions import Solutions
from regfast._families import Binomial, Family
from regfast._families.base import CERTAIN
from regfast._large.blocks import Blocks, add_each
from regfast._large.lockstep import in_lockstep
from regfast._large.pass_sample import PassSample
from regfast._large.workers import Answer, Question, Test, Totals, Worker
from regfast._results import Path
from regfast._settings import Settings
from regfast._types import Floats
from regfast._warnings import warn, warn_if_uncertified

FAR = 8  # workers centre a column whose mean is this many spreads from 0; nearer ones keep digits


def as_sum_measure(scoring: Any, family: Family, witnesses: Any) -> Measure:
    """A measure that is a mean over the rows, so that blocks can be measured apart."""
    weights = np.ones(len(witnesses))
    y, classes = family.encode(witnesses, weights)
    measure = as_measure(
        scoring, Data(np.empty((len(weights), 0)), y, weights, None, family, classes)
    )
    if not measure.by_rows:
        known = '"neg_mean_absolute_error"' if classes is None else '"accuracy" or "neg_log_loss"'
        raise ValueError(
            f"scoring={scoring!r} is not supported on Dask data; use the default, or {known}"
        )
    return measure


class Passes:
    """Made by one pass, which checks the data and finds each fold's means and scales."""

    def __init__(self, blocks: Blocks, worker: Worker) -> None:
        self.blocks, self.worker, self.family = blocks, worker, worker.reader.family
        self.summary, self.totals, self.misfit = blocks.total(worker.survey, add_each)
        self.sums, witnesses = self.summary.total, worker.reader.witnesses
        self.classes = self.family.encode(witnesses, np.ones(len(witnesses)))[1]
        self.whole_totals = Totals(*self.totals.sum(axis=0))
        if not self.whole_totals.y:
            raise ValueError(
                f"y is all zero, so the {self.family.name} family has no events to fit"
            )
        mean, spread = self.sums.mean[:-1], np.sqrt(self.sums.products.diagonal()[:-1])
        self.origin = np.where(np.abs(mean) > FAR * spread, mean, 0)

    def answer(self, questions: list[Question]) -> list[Answer]:
        return self.blocks.total(partial(self.worker.answer, self.origin, questions), add_each)

    def whole(self, settings: Settings) -> PassSample:
        def ask(question: Question) -> Answer:
            return self.answer([question])[0]

        return PassSample(self.family, self.sums, self.whole_totals, settings, self.origin, ask)

    def context(self, settings: Settings) -> Context:
        context = self.summary.context(settings, self.family, self.blocks.names, self.classes)
        return replace(context, saturated_misfit=self.misfit / self.sums.weight)

    def path(self, settings: Settings, team: Team) -> Path:
        solutions = solve_sample(self.whole(settings), settings, team)
        warn_if_uncertified(solutions.alphas, solutions.gaps, settings.tol, settings.max_iter)
        path = Path(solutions, self.context(settings))
        if solutions.alphas[-1] == 0 or not settings.factors(len(self.origin)).all():
            self._warn_if_separated(path, settings, team)
        return path

    def _warn_if_separated(self, path: Path, settings: Settings, team: Team) -> None:
        """As in memory: extreme predictions are separation if they grow as tol shrinks."""

        def reach(slopes: Floats) -> float:
            return self.blocks.total(partial(self.worker.reach, slopes), np.maximum).sum()

        if reach(path[-1].coef) > CERTAIN:
            finer = sharpened(settings, path.alphas)
            further = Path(solve_sample(self.whole(finer), finer, team), path._context)
            warn_if_growing(reach(further[0].coef - path[-1].coef))


class PassValidator(Validator):
    """The folds are solved side by side, so all of them together take the passes of one."""

    def __init__(self, passes: Passes, measure: Measure, team: Team) -> None:
        self.passes, self.measure, self.team = passes, measure, team
        self.measure_name, self.rests = measure.name, passes.summary.rests()
        self.totals = {k: Totals(*np.delete(passes.totals, k, 0).sum(axis=0)) for k in self.rests}
        for k, totals in self.totals.items():
            if isinstance(passes.family, Binomial) and not (totals.y and totals.complement):
                label = passes.classes.tolist()[not totals.y]
                warn(f"class {label!r} is absent from the training rows of fold {k}")

    def whole(self, settings: Settings) -> PassSample:
        return self.passes.whole(settings)

    def context(self, settings: Settings) -> Context:
        return self.passes.context(settings)

    def _sums(self, measure: Measure, tests: list[Test]) -> Floats:
        return self.passes.blocks.total(partial(self.passes.worker.measure, measure, tests))

    def training_deviances(self, path: Solutions, settings: Settings) -> Floats:
        deviance = as_sum_measure(None, self.passes.family, self.passes.worker.reader.witnesses)
        test = Test(Path(path, self.context(settings)), None, held_out=False)
        return self._sums(deviance, [test])[0] / self.passes.sums.weight

    def _solve(
        self, settings: Settings, k: int, ask: Callable[[Question], Answer]
    ) -> list[Solutions]:
        passes, alone = self.passes, Team(1, self.team.on_poll)
        sample = PassSample(
            passes.family, self.rests[k], self.totals[k], settings, passes.origin, ask, k
        )
        return self.solve_fold(sample, settings, alone)

    def losses(self, settings: Settings) -> Losses:
        tasks = [partial(self._solve, settings, k) for k in self.rests]
        paths = dict(zip(self.rests, in_lockstep(tasks, self.passes.answer), strict=True))
        known = self.measure.is_deviance and len(self.gammas) == 1  # on the training rows
        sides, context = [True] if known else [True, False], self.context(settings)
        tests = [
            Test(Path(path, context), k, held_out)
            for k, blends in paths.items()
            for held_out in sides
            for path in blends
        ]
        sums = self._sums(self.measure, tests).reshape(len(paths), len(sides), len(self.gammas), -1)
        folds = []
        for (k, blends), total in zip(paths.items(), sums, strict=True):
            weight = self.passes.summary.parts[k].weight
            train = blends[0].deviances[None] if known else total[1] / self.rests[k].weight
            folds.append((total[0] / weight, train, weight, blends))
        return collect(folds)
