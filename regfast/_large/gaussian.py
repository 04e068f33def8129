"""Paths and cross-validation for squared error, from a summary alone."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np

from _regfast.base.team import Team
from regfast._context import Context
from regfast._cv.validator import Losses, Validator, collect
from regfast._engine.cross_products import CrossProducts
from regfast._engine.fitter import solve_sample
from regfast._engine.samples import MomentSample, Sample
from regfast._engine.solutions import Solutions
from regfast._families import Gaussian
from regfast._large.chunks import Names
from regfast._large.summary import Summary
from regfast._results import Path
from regfast._settings import Settings
from regfast._threads import share_out
from regfast._types import Floats
from regfast._warnings import warn_if_uncertified


@dataclass(frozen=True)
class Score:
    """`loss` takes the squared errors summed over the outputs, and the variance of each output."""

    name: str
    loss: Callable[[Floats, Floats], Floats]
    one_output: bool = False


SCORES = {
    score.name: score
    for score in [
        Score("neg_mean_squared_error", lambda errors, variances: errors / len(variances)),
        Score("neg_root_mean_squared_error", lambda errors, _: np.sqrt(errors), True),
        Score("r2", lambda errors, variances: errors / (variances[0] or np.nan) - 1, True),
    ]
}


def as_score(scoring: Any, n_outputs: int, has_offset: bool) -> Score:
    if scoring is None or scoring == "deviance":
        return Score("mean squared error", lambda errors, _: errors)
    known = [name for name, score in SCORES.items() if n_outputs == 1 or not score.one_output]
    if has_offset and "r2" in known:  # the moments are those of y less the offset
        known.remove("r2")
    if scoring not in known:
        raise ValueError(
            f"scoring={scoring!r} is not supported on data read in chunks, of which only moments "
            f"are kept; use the default, or {' or '.join(map(repr, known))}"
        )
    return SCORES[scoring]


def summary_path(summary: Summary, names: Names | None, settings: Settings, team: Team) -> Path:
    sample = MomentSample(summary.total, summary.n_outputs, settings)
    solutions = solve_sample(sample, settings, team)
    warn_if_uncertified(solutions.alphas, solutions.gaps, settings.tol, settings.max_iter)
    return Path(solutions, summary.context(settings, Gaussian(), names))


def _errors(sums: CrossProducts, path: Solutions) -> Floats:
    return sums.squared_errors(path.columns, path.coefs, path.intercepts)[0]


class SummaryValidator(Validator):
    def __init__(self, summary: Summary, names: Names | None, score: Score, team: Team) -> None:
        self.summary, self.names, self.score, self.team = summary, names, score, team
        self.measure_name, self.rests, self.total = score.name, summary.rests(), summary.total

    def whole(self, settings: Settings) -> Sample:
        return MomentSample(self.total, self.summary.n_outputs, settings)

    def context(self, settings: Settings) -> Context:
        return self.summary.context(settings, Gaussian(), self.names)

    def training_deviances(self, path: Solutions, settings: Settings) -> Floats:
        return _errors(self.total, path)

    def losses(self, settings: Settings) -> Losses:
        return collect(share_out(partial(self._run, settings), list(self.rests), self.team))

    def _run(
        self, settings: Settings, k: int, team: Team
    ) -> tuple[Floats, Floats, float, list[Solutions]]:
        test, train = self.summary.parts[k], self.rests[k]
        paths = self.solve_fold(
            MomentSample(train, self.summary.n_outputs, settings), settings, team
        )
        return self._measured(test, paths), self._measured(train, paths), test.weight, paths

    def _measured(self, sums: CrossProducts, paths: list[Solutions]) -> Floats:
        variances = sums.products.diagonal()[self.summary.n_features :]
        return np.array([self.score.loss(_errors(sums, path), variances) for path in paths])
