"""Leave-one-out for ridge in closed form: a row's left-out residual is its residual over 1 - h.

Each column keeps the scale it has on all rows.
"""

from dataclasses import replace
from functools import partial

import numpy as np

from _regfast.base.team import Team
from regfast._context import Context
from regfast._cv.scoring import Measure, Trial
from regfast._cv.validator import Losses, Validator
from regfast._data import Data
from regfast._engine.fitter import solve_sample
from regfast._engine.predict import linear_predictors
from regfast._engine.ridge import RidgeFit
from regfast._engine.samples import RowSample, Sample, spans, whole_sample
from regfast._engine.solutions import Solutions
from regfast._engine.spectrum import LeftVectors
from regfast._results import Path
from regfast._settings import Settings
from regfast._threads import share_out
from regfast._types import Floats

DIGITS = 1e7  # 1 - h must exceed its rounding by this factor, or the row is refitted


class RidgeLeaveOneOut(Validator):
    def __init__(self, data: Data, measure: Measure, sample: Sample, team: Team) -> None:
        self.data, self.measure, self.sample, self.team = data, measure, sample, team
        self.measure_name = measure.name
        rows = sample.by_rows(team)
        assert rows is not None
        self.rows: RowSample = rows

    def whole(self, settings: Settings) -> Sample:
        return self.sample

    def context(self, settings: Settings) -> Context:
        return Context.of(self.data, settings)

    def training_deviances(self, path: Solutions, settings: Settings) -> Floats:
        return path.deviances

    def losses(self, settings: Settings) -> Losses:
        alphas, rows = settings.alphas, self.rows
        fit = RidgeFit(self.sample, replace(settings, spectrum=True), self.team)
        path = Path(fit.solve(alphas), self.context(settings))
        left = fit.resolve(alphas[-1]).left_vectors(rows)
        residuals = np.empty((rows.n_outputs, rows.n_rows, len(alphas)))
        pieces = list(spans(rows.n_rows, max(len(left.values), len(alphas)), 256))
        doubts = share_out(partial(self._fill, residuals, left, settings), pieces, self.team)
        for i in np.flatnonzero(np.concatenate(doubts)):
            residuals[:, i] = self._refitted(int(rows.rows[i]), settings)

        trial = Trial(self.data, path, lambda: self.data.weights, path._solutions.deviances)
        train, weights = self.measure.loss(trial), trial.weights
        if self.measure.is_deviance:
            test = (
                np.square(residuals, out=residuals)[0]
                if rows.n_outputs == 1
                else np.square(residuals).sum(axis=0)
            )
        elif self.measure.name == "neg_mean_squared_error":
            test = np.square(residuals).mean(axis=0)
        elif self.measure.name == "neg_mean_absolute_error":
            test = np.abs(residuals).mean(axis=0)
        else:  # a score such as R² needs several rows, so the left-out predictions are pooled
            eta = trial.y - residuals.transpose(2, 0, 1)
            test = self.measure.loss(replace(trial, deviance=None, eta=eta))[None]
            weights = weights.sum(keepdims=True)
        return Losses(test[None], train[None], weights, path.gaps)

    def _fill(
        self, residuals: Floats, left: LeftVectors, settings: Settings, piece: slice, team: Team
    ) -> Floats:
        """Writes some rows' left-out residuals, and marks the rows that rounding has spoilt."""
        rows, U = self.rows, left.at(piece)
        y, units = rows.scaled_response
        shares = rows.shares[piece]
        squares = np.square(U)
        if len(left.values) + rows.intercept == rows.n_rows:  # U spans everything
            free, unreached, rounding = np.zeros(len(U)), np.zeros((len(y), len(U))), 0.0
        else:
            free = 1 - shares * rows.intercept - squares.sum(axis=1)
            unreached, rounding = y[:, piece] - left.y @ U.T, left.rounding
        # Against a mean over fewer rows, the same alpha weighs less than against the whole.
        relief = np.ones(1) if settings.summed else 1 - shares
        vectors = np.concatenate([squares[None], U * left.y[:, None, :]])
        if np.ptp(relief):
            sums = np.stack(
                [
                    np.einsum("kir,ir->ki", vectors, _kept(alpha * relief[:, None], left.values))
                    for alpha in settings.alphas
                ],
                axis=2,
            )
        else:
            sums = vectors @ _kept(settings.alphas * relief[0], left.values[:, None])
        remaining = free[:, None] + sums[0]
        doubtful = (remaining[:, -1] <= DIGITS * rounding) | (shares > 1 - 1e-6)
        remaining[doubtful] = 1
        remaining *= np.sqrt(shares)[:, None] / units.coef
        np.divide(unreached[:, :, None] + sums[1:], remaining, out=residuals[:, piece])
        return doubtful

    def _refitted(self, row: int, settings: Settings) -> Floats:
        factors, spread = settings.factors(len(self.rows.factor)), self.rows.factor
        if settings.standardize:
            factors = factors / np.where(spread > 0, spread, 1) ** 2
        fixed = replace(settings, standardize=False, penalty_factor=factors)
        weights = self.data.weights.copy()
        weights[row] = 0
        path = solve_sample(
            whole_sample(self.data.reweighted(weights), fixed, self.team), fixed, self.team
        )
        return (
            self.data.y[:, [row]] - linear_predictors(self.data, path, np.array([row]))[:, :, 0].T
        )


def _kept(alphas: Floats, values: Floats) -> Floats:
    """The share of each direction that the penalty keeps out of the fit."""
    return alphas / (alphas + values)
