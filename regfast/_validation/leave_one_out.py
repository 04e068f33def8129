"""Leave-one-out for ridge in closed form: a row's left-out residual is its residual over 1 - h.

That holds each column's scale fixed, which would leak through a row that carries much of a
column's variance. Such rows are refitted.
"""

from dataclasses import replace
from functools import cache, partial
from math import prod
from typing import Any

import numpy as np

from _regfast.base.team import Team
from regfast._data.data import Data
from regfast._datasets.dataset import Dataset, Plan, Recall
from regfast._datasets.memory import each_weighting
from regfast._datasets.trial import Test, linear_predictors
from regfast._families.scores import Score, Tally
from regfast._problem import Problem
from regfast._records.solutions import Solutions
from regfast._results.fitted import Path
from regfast._solvers.fitter import Fitter, solve_sample
from regfast._solvers.ridge import RidgeFit, can_decompose
from regfast._solvers.samples import RowSample, Sample, suits_moments
from regfast._threads import share_out, spans
from regfast._types import Floats, Ints
from regfast._validation.left_out import LeftOut
from regfast._validation.validator import Losses, Validator

MOST_CARRIED = 0.4  # of a column's variance, by one row
MOST_STRETCH = 0.15  # of a row's squared length, by the change of scales that leaving it out makes
MOST_REFITS = 100  # past this, a mere preference for leave-one-out gives way to folds
MOST_LOSSES = 1 << 19  # in `fold_losses`; past this, and the size of X, rows are pooled


def in_closed_form(
    dataset: Dataset, data: Data, score: Score, choices: list[Problem], plan: Plan, team: Team
) -> "LeaveOneOut | None":
    problem, source = choices[0], data.source
    if (
        any(each.penalty.l1_ratio for each in choices)
        or not problem.family.quadratic
        or plan.relax
        or problem.penalty.adaptive
        or data.X.has_gaps
        or (source and source.depends_on_one_row)
        or not can_decompose(sample := dataset.sample(problem, team), problem, unpenalised=True)
    ):
        return None
    validator = LeaveOneOut(dataset, score, plan, team, sample)
    gives_way = plan.prefers_loo and not plan.insists and len(validator.carriers) > MOST_REFITS
    return None if gives_way else validator


def carriers(sample: RowSample, problem: Problem) -> Ints:
    """The rows whose removal changes the scales too much.

    Row i has the share c = w z^2 of a column's variance, and without it z^2 grows by c / (1 - c).
    A column that is constant without the row gets no coefficient either way.
    """
    penalty, view = problem.penalty, sample.view()
    columns = np.flatnonzero((penalty.factors > 0) & (penalty.factors < np.inf))
    if not (penalty.standardize and len(columns) and np.any(problem.alphas)):
        return np.empty(0, np.intp)
    marks = []
    for piece in spans(sample.n_rows, len(columns), 8):
        shares = np.square(view.cells(piece, columns))
        rest = 1 - sample.shares[piece] * sample.intercept
        shares *= (sample.shares[piece] / np.maximum(rest, 1e-300))[:, None]
        shares[shares > 1 - 1e-9] = 0
        stretch = np.einsum("ij,ij->i", shares, shares) - MOST_STRETCH * shares.sum(axis=1)
        marks.append((shares.max(axis=1) > MOST_CARRIED) | (stretch > 0))
    return np.flatnonzero(np.concatenate(marks))


class LeaveOneOut(Validator):
    def __init__(
        self, dataset: Dataset, score: Score, plan: Plan, team: Team, sample: Sample
    ) -> None:
        super().__init__(dataset, score, plan, team)
        rows = sample.by_rows(team)
        assert rows is not None
        self.data, self.whole, self.rows = rows.data, sample, rows
        self.fit: Any = None  # the decomposition of all the rows
        self.path: Solutions | None = None
        self.carriers = carriers(rows, dataset.problem)

    def sample(self, problem: Problem) -> Sample:
        return self.whole

    def solve(self, problem: Problem) -> Solutions:
        """By the decomposition that the losses need anyway."""
        if problem.max_nonzero is not None:
            return super().solve(problem)
        fitter = Fitter(self.whole, replace(problem, spectrum=True), self.team)
        grid, self.fit = fitter.grid(), fitter.solver if fitter.decomposes else None
        self.fit = self.fit or RidgeFit(self.whole, replace(problem, spectrum=True), self.team)
        self.path = self.fit.solve(grid)
        return self.path

    def losses(self, problem: Problem) -> Losses:
        alphas, rows, score = problem.alphas, self.rows, self.score
        fit = self.fit or RidgeFit(self.whole, replace(problem, spectrum=True), self.team)
        known = self.path if self.path and self.path.alphas is alphas else None
        path = Path(known or fit.solve(alphas), self.dataset.context(problem))
        left = fit.resolve(alphas[-1]).left_vectors(rows)
        errors = LeftOut(rows, left, problem, partial(self._refitted, problem=problem))
        errors.exact = self._refitted(self.carriers, self.team, problem)

        means = path._solutions.deviances if score.measures_deviance else None
        if (factored := path._solutions.factored) and score.measures_errors:
            means = factored.errors
        test = Test(score, path, means=means)
        whole = test.on(self.data, 1)
        assert whole is not None
        y, weights = rows.take(self.data.y), rows.take(self.data.weights)
        # Each fold is one row, or as few as keep the result in proportion to X.
        each_row = (len(alphas), len(y))[: 1 + score.by_output]
        size = -(-rows.n_rows * prod(each_row) // max(MOST_LOSSES, self.data.X.cells, y.size))
        starts = np.arange(0, rows.n_rows, size)
        if score.measures_errors and score.name != "neg_root_mean_squared_error":
            totals = np.add.reduceat(weights, starts)
            shares, blend = weights / totals.repeat(size)[: rows.n_rows], errors.blend()

            def pooled(piece: slice, team: Team) -> Floats:
                means = errors.squares(piece, shares[piece], size, blend, team)
                tally = Tally(1, means.reshape(-1, len(y)), 0, whole.y_variance)
                return score.finish(tally).reshape(-1, *each_row)

            width = max(len(left.values), len(alphas) * len(y)) * size
            shortest = -(-(blend.shortest if blend else 64) // size)
            pieces = [
                slice(s.start * size, s.stop * size) for s in spans(len(starts), width, shortest)
            ]
            losses = np.concatenate(share_out(pooled, pieces, self.team))
        else:  # such a score needs several rows, so the left-out predictions are scored together
            eta = y - errors.at(slice(None), slice(None), self.team).transpose(1, 2, 0)
            together = replace(test, means=None).on(self.data, 1, eta)
            assert together is not None
            losses, totals, size = (
                score.finish(together)[None],
                weights.sum(keepdims=True),
                rows.n_rows,
            )

        @cache
        def recall(piece: int, index: int) -> tuple[Ints, Floats]:
            some = slice(piece * size, piece * size + size)
            eta = y[:, some] - errors.at(some, slice(index, index + 1), Team(1))[:, 0].T
            return rows.rows[some], eta

        recalls: list[Recall | None] = [partial(recall, k) for k in range(len(totals))]
        train = score.finish(whole)[None]

        def predict(index: int) -> tuple[Ints, Floats]:
            pieces = spans(rows.n_rows, len(left.values) // self.stride + 1, 64 * self.stride)
            some = [slice(piece.start, piece.stop, self.stride) for piece in pieces]
            eta = [y[:, k] - errors.at(k, slice(index, index + 1), Team(1))[:, 0].T for k in some]
            return np.concatenate([rows.rows[k] for k in some]), np.hstack(eta)

        kept: list[Recall | None] = [predict if self.stride else None]
        return Losses(losses[None], train, totals, path.gaps, [recalls], (), rows.n_rows, [kept])

    def _refitted(self, places: Ints, team: Team, problem: Problem) -> dict[int, Floats]:
        """By their places in the sample, these rows' residuals: alphas x outputs."""
        if not len(places):
            return {}
        data, rows = self.data, self.rows.rows[places]
        problem = replace(problem, spectrum=False)

        def residual(k: int, sample: Sample, team: Team) -> Floats:
            eta = linear_predictors(data, solve_sample(sample, problem, team), rows[k : k + 1])
            return data.y[:, rows[k]] - eta[:, :, 0]

        weightings = (data.weights * (np.arange(len(data.weights)) != row) for row in rows)
        moments = suits_moments(data, problem, team)
        return dict(
            zip(
                places.tolist(),
                each_weighting(residual, weightings, data, problem, team, moments),
                strict=True,
            )
        )
