"""`fit_path` and `cv_path` on Dask arrays and data frames."""

from dataclasses import replace
from itertools import accumulate
from numbers import Integral
from typing import Any

import numpy as np

from regfast import _checks as check
from regfast._cv.api import GAMMAS
from regfast._cv.folds import Plan, make_folds, partition
from regfast._cv.result import CrossValidation
from regfast._cv.search import search
from regfast._cv.validator import Validator
from regfast._data import Data, Given
from regfast._families import Binomial, Gaussian, Tweedie, as_family
from regfast._large.blocks import Blocks, Input, width_of
from regfast._large.chunks import Reader, names_of
from regfast._large.folding import Folding, as_fold_count, as_seed
from regfast._large.gaussian import SummaryValidator, as_score, summary_path
from regfast._large.labels import extreme_labels, find_labels
from regfast._large.passes import Passes, PassValidator, as_sum_measure
from regfast._large.summary import by_column, require_room
from regfast._large.workers import Worker, count_weighted
from regfast._results import Path
from regfast._settings import Settings
from regfast._threads import SMALL_WORK, team_for

ON_DASK = (Gaussian(), Binomial(), Tweedie(1))


class Job:
    """A fit on Dask data. Whatever can be refused without reading the data is refused here."""

    def __init__(self, given: Given, settings: Settings, n_folds: int) -> None:
        self.given, self.family = given, as_family(given.family)
        if self.family not in ON_DASK:
            raise ValueError(
                f"family={self.family.name!r} is not supported on Dask data; use "
                f"{', '.join(repr(each.name) for each in ON_DASK)}, or bring the data into memory "
                "with .compute()"
            )
        if given.y is None:
            raise ValueError("a fit requires y to be passed, but the target y is None")
        shape = given.y.shape if hasattr(given.y, "shape") else np.shape(given.y)
        self.n_columns, self.n_outputs = width_of(given.X), shape[1] if len(shape) > 1 else 1
        require_room(self.n_columns, self.n_outputs, n_folds)
        self.names = names_of(given.X._meta)
        self.settings = by_column(settings, self.names, self.n_columns)

    def blocks(self, n_threads: int, marks: Any = None, marks_name: str = "groups") -> Blocks:
        given = self.given
        columns = {"y": given.y, "sample_weight": given.sample_weight, "offset": given.offset}
        return Blocks(given.X, columns | {marks_name: marks}, self.names, num_workers=n_threads)

    def reader(self, blocks: Blocks) -> Reader:
        """For the binomial family, this takes a pass over y to find its classes."""
        if not isinstance(self.family, Binomial):
            return Reader(self.family, self.names, np.ones(1))
        labels = blocks.total(find_labels, extreme_labels, [Input.Y, Input.WEIGHTS])
        if len(labels) > 2 and not (labels.dtype.kind == "f" and 0 <= labels[0] <= labels[-1] <= 1):
            raise ValueError(
                f"y has more than two classes, among them {', '.join(map(repr, labels.tolist()))}; "
                "the binomial family needs two, or proportions from 0 to 1"
            )
        self.family.encode(labels, np.ones(len(labels)))
        return Reader(self.family, self.names, labels)


def lazy_path(given: Given, settings: Settings) -> Path:
    job = Job(given, settings, 1)
    with team_for(settings, SMALL_WORK) as team:
        blocks = job.blocks(team.size)
        worker = Worker(job.reader(blocks), Folding())
        if isinstance(job.family, Gaussian):
            return summary_path(blocks.total(worker.summarise), job.names, job.settings, team)
        return Passes(blocks, worker).path(job.settings, team)


def _split(plan: Plan, blocks: Blocks) -> Folding:
    """Hands the blocks the folds of a splitter or a list. Only y and the groups are gathered."""
    y = blocks.total(lambda chunk: [np.asarray(chunk.y)], only=[Input.Y])
    y, weights = np.concatenate(y).reshape(blocks.n_rows, -1).T, np.ones(blocks.n_rows)
    outline = Data(np.empty((blocks.n_rows, 0)), y, weights, None, Gaussian(), None)
    folds = make_folds(plan.cv, outline, plan.groups, plan.random_state)
    if (labels := partition(folds, weights)) is None:
        raise ValueError(
            "on Dask data, cv must test each row once and train on all the others; repeated, "
            "shuffle and time-series splits are not supported"
        )
    blocks.inputs[Input.MARKS] = blocks.align(labels, "cv")
    return Folding(as_fold_count(len(folds), 2), rule="folds")


def _folded(job: Job, plan: Plan, n_threads: int) -> tuple[Blocks, Folding]:
    if isinstance(plan.cv, Integral | str):
        folding = Folding(as_fold_count(plan.cv, 2), as_seed(plan.random_state))
        blocks = job.blocks(n_threads, plan.groups)
        if plan.groups is not None:
            return blocks, replace(folding, rule="groups")
        if np.ndim(job.given.sample_weight):
            counts = blocks.total(count_weighted, only=[Input.WEIGHTS])
            blocks.positions = list(accumulate(counts[:-1], initial=0))
        return blocks, folding
    if getattr(plan.cv, "ndim", None) == 1:
        if plan.groups is not None:
            raise ValueError("cv gives each row's fold, so groups would be ignored; leave it out")
        blocks = job.blocks(n_threads, plan.cv, "cv")
        last = blocks.total(lambda chunk: np.max(chunk.marks), max, [Input.MARKS])
        count = int(check.number(last, "the highest fold in cv", 1, 2**31)) + 1
        return blocks, Folding(as_fold_count(count, 2), rule="folds")
    blocks = job.blocks(n_threads)
    return blocks, _split(plan, blocks)


def lazy_cross_validate(given: Given, choices: list[Settings], plan: Plan) -> CrossValidation:
    settings, relax = choices[0], check.flag(plan.relax, "relax")
    n_folds = as_fold_count(plan.cv, 2) if isinstance(plan.cv, Integral | str) else 2
    if hasattr(plan.cv, "n_splits"):
        n_folds = as_fold_count(plan.cv.n_splits, 1)
    job = Job(given, settings, n_folds)
    if gaussian := isinstance(job.family, Gaussian):
        score = as_score(plan.scoring, job.n_outputs, given.offset is not None)
    else:
        measure = as_sum_measure(plan.scoring, job.family, np.arange(2))
    with team_for(settings, SMALL_WORK, len(choices) * (n_folds + 1)) as team:
        blocks, folding = _folded(job, plan, team.size)
        require_room(job.n_columns, job.n_outputs, folding.n_folds)
        worker = Worker(job.reader(blocks), folding)
        validator: Validator
        if gaussian:
            validator = SummaryValidator(blocks.total(worker.summarise), job.names, score, team)
        else:
            validator = PassValidator(Passes(blocks, worker), measure, team)
        if relax:
            validator.gammas = GAMMAS
        return search(validator, [replace(job.settings, l1_ratio=c.l1_ratio) for c in choices])
