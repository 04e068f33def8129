"""What a worker computes from one block of rows."""

from dataclasses import dataclass, replace
from functools import partial
from operator import add
from typing import Any, NamedTuple

import numpy as np
from scipy import sparse

from _regfast.base.team import Team
from _regfast.family import binomial, tweedie
from regfast._cv.scoring import Measure, Trial
from regfast._data import Data
from regfast._engine.cross_products import CrossProducts, cross_products
from regfast._families import Binomial
from regfast._large.chunks import Chunk, Reader, read_weights
from regfast._large.folding import Folding
from regfast._large.summary import Summary
from regfast._results import Path
from regfast._types import Floats, Ints, Matrix


def count_weighted(chunk: Chunk) -> list[int]:
    weights = chunk.sample_weight
    return [int(np.count_nonzero(read_weights(weights, len(weights))))]


class Totals(NamedTuple):
    """Weighted sums over some rows."""

    weight: float
    y: float
    complement: float  # 1 - y
    offset: float
    exposure: float  # exp(offset)
    loss_at_zero: float


class Question(NamedTuple):
    """The loss at eta = offset + intercept + (X - origin) @ slopes, without one fold's rows."""

    left_out: int | None
    weight: float  # of the rows that remain
    unit: float  # y is divided by this
    fill: float  # and this is added
    slopes: Floats
    intercept: float
    wants_hessian: bool


@dataclass
class Answer:
    value: float
    pearson: float
    residual: float  # its sum
    curved: Any  # the cross-products of X, weighted by the curvature; 0 unless asked for
    pulls: Floats

    def __add__(self, other: "Answer") -> "Answer":
        return Answer(*map(add, vars(self).values(), vars(other).values()))


class Test(NamedTuple):
    """A path to be measured on one fold's rows, or on all others."""

    path: Path
    fold: int | None
    held_out: bool


@dataclass(frozen=True)
class Worker:
    """Each method gives sums that add up over the blocks, or None for a weightless block."""

    reader: Reader
    folding: Folding

    def _read(self, chunk: Chunk) -> tuple[Data, Ints] | None:
        data = self.reader.read(chunk)
        return None if data is None else (data, self.folding.of(chunk, data.weights))

    def summarise(self, chunk: Chunk) -> Summary | None:
        rows = self._read(chunk)
        return rows and Summary.of(*rows, self.folding.n_folds, Team(1))

    def survey(self, chunk: Chunk) -> tuple[Summary, Floats, float] | None:
        """The summary, each fold's `Totals`, and the weighted sum of the saturated misfit."""
        if (rows := self._read(chunk)) is None:
            return None
        (data, folds), n_folds, family = rows, self.folding.n_folds, self.reader.family
        y = data.y[0]
        offset = np.zeros(len(y)) if data.offset is None else data.offset[0]
        at_zero = family.deviance(data.y, np.zeros_like(data.y)) / 2
        terms = [np.ones(len(y)), y, 1 - y, offset, np.exp(np.minimum(offset, 600)), at_zero]
        sums = [np.bincount(folds, term * data.weights, n_folds) for term in terms]
        misfit = family.saturated_misfit(data.y, data.weights) * data.weights.sum()
        return Summary.of(data, folds, n_folds, Team(1)), np.transpose(sums), misfit

    def answer(
        self, origin: Floats, questions: list[Question], chunk: Chunk
    ) -> list[Answer] | None:
        if (rows := self._read(chunk)) is None:
            return None
        data, folds = rows
        X, fields = _less(data.X, origin), []
        with np.errstate(all="ignore"):  # a step may overshoot; the solver then retreats
            etas = np.array([question.slopes for question in questions]) @ X.T
            residuals = np.empty(etas.shape)
            for question, eta, residual in zip(questions, etas, residuals, strict=True):
                shares = data.weights / question.weight
                if question.left_out is not None:
                    shares *= folds != question.left_out
                eta += question.intercept + (0 if data.offset is None else data.offset[0])
                y = data.y / question.unit + question.fill
                core = (
                    binomial.Binomial(y, shares)
                    if isinstance(data.family, Binomial)
                    else tweedie.Tweedie(y, shares, None, 0, 1)
                )
                value, residual[:] = core.at(np.where(shares > 0, eta, 0))
                curvature = core.hessian_times(np.ones(len(eta)), 0, 0)
                pearson = np.sum(residual * (residual / curvature), where=curvature > 0)
                curved = _curved(data, curvature) if question.wants_hessian else 0
                fields.append((value, pearson, residual.sum(), curved))
            pulls = residuals @ X
        return [Answer(*each, pull) for each, pull in zip(fields, pulls, strict=True)]

    def measure(self, measure: Measure, tests: list[Test], chunk: Chunk) -> Floats | None:
        """For each test, the weighted sum of the loss at each penalty."""
        if (rows := self._read(chunk)) is None:
            return None
        data, folds = rows
        sums = np.zeros((len(tests), len(tests[0].path)))
        for total, (path, fold, held_out) in zip(sums, tests, strict=True):
            weights = data.weights * ((folds == fold) == held_out)
            if weights.any():
                total += (
                    measure.loss(Trial(data, path, partial(np.asarray, weights))) * weights.sum()
                )
        return sums

    def reach(self, slopes: Floats, chunk: Chunk) -> Floats | None:
        """The greatest values of X @ slopes and of minus that, which merge by their maximum."""
        if (data := self.reader.read(chunk)) is None:
            return None
        eta = (data.X @ slopes)[data.weights > 0]
        return np.array([eta.max(), -eta.min()])


def _less(X: Matrix, origin: Floats) -> Matrix:
    """X - origin in double precision. A sparse X is mostly full wherever the origin is not 0."""
    if not origin.any():
        return X.astype(float, copy=False)
    if sparse.issparse(X):
        return X - sparse.csc_array(np.ones((X.shape[0], 1))) @ sparse.csr_array([origin])
    return X - origin


def _curved(data: Data, curvature: Floats) -> CrossProducts:
    return cross_products(replace(data, weights=curvature, offset=None), Team(1))[0]
