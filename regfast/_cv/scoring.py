"""How well a path does on some rows. Every measure is a loss here: lower is better."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np

from regfast._cv.concordance import concordance
from regfast._data import Data
from regfast._engine.predict import linear_predictors
from regfast._engine.samples import spans
from regfast._engine.solutions import Solutions
from regfast._families import Binomial, Cox, Gaussian
from regfast._results import Path
from regfast._types import Floats, Ints

CLASS_SCORES = ("accuracy", "roc_auc", "precision", "recall", "f1", "jaccard", "log_loss", "brier")


@dataclass
class Trial:
    """A path on the rows that have any weight. `eta` and `deviance` may be known already."""

    data: Data
    path: Path
    all_weights: Callable[[], Floats]
    deviance: Floats | None = None  # the weighted mean, for each penalty
    eta: Floats | None = None

    @cached_property
    def _rows_and_weights(self) -> tuple[Ints, Floats]:
        weights = self.all_weights()
        rows = np.flatnonzero(weights)
        return rows, weights[rows]

    @property
    def rows(self) -> Ints:
        return self._rows_and_weights[0]

    @property
    def weights(self) -> Floats:
        return self._rows_and_weights[1]

    @property
    def y(self) -> Floats:
        return self.data.y[:, self.rows]

    def mean(self, loss: Callable[[Floats, Floats], Floats]) -> Floats:
        """The weighted mean of loss(y, eta) over the rows, a few at a time."""
        solutions, total = self.path._solutions, np.zeros(len(self.path))
        for piece in spans(len(self.rows), solutions.intercepts.size, 256):
            rows = self.rows[piece]
            eta = self.predict(solutions, rows) if self.eta is None else self.eta[:, :, piece]
            total += loss(self.data.y[:, rows], eta) @ self.weights[piece]
        return total / self.weights.sum()

    def by_model(self, loss: Callable[[Floats], Any]) -> Floats:
        """loss(eta) on all the rows, for a few penalties at a time."""
        if self.eta is not None:
            return np.asarray(loss(self.eta), float)
        solutions = self.path._solutions
        pieces = spans(len(self.path), len(self.rows) * self.data.n_outputs // 32)
        return np.concatenate([loss(self.predict(solutions.take(k), self.rows)) for k in pieces])

    def predict(self, solutions: Solutions, rows: Ints) -> Floats:
        return linear_predictors(self.data, solutions, rows)


def _deviance(trial: Trial) -> Floats:
    family = trial.data.family
    if trial.deviance is not None:
        return trial.deviance
    if family.by_rows:
        return trial.mean(family.deviance)
    total = trial.by_model(lambda eta: family.total_deviance(trial.y, trial.weights, eta))
    return total / trial.weights.sum()


def _squared_error(trial: Trial) -> Floats:
    return _deviance(trial) / trial.data.n_outputs


def _unexplained(trial: Trial) -> Floats:
    y, shares = trial.y[0], trial.weights / trial.weights.sum()
    variance = np.square(y - y @ shares) @ shares
    return _deviance(trial) / (variance if np.ptp(y) else np.nan) - 1


def _absolute_error(trial: Trial) -> Floats:
    return trial.mean(lambda y, eta: np.abs(y - trial.data.family.mean(eta)).mean(axis=1))


def _errors(trial: Trial) -> Floats:
    """Minus the accuracy."""
    if isinstance(trial.data.family, Binomial):
        return -trial.mean(lambda y, eta: np.where(eta[:, 0] > 0, y, 1 - y))
    return -trial.mean(lambda y, eta: (eta.argmax(axis=1) == y.argmax(axis=0)).astype(float))


def _misranking(trial: Trial) -> Floats:
    """Minus the area under the ROC curve, where a tie counts half."""
    positive = trial.y[0] * trial.weights
    negative = trial.weights - positive

    def area(score: Floats) -> float:
        ranks = np.unique(score, return_inverse=True)[1]
        below = np.bincount(ranks, negative)
        return float(np.bincount(ranks, positive) @ (below.cumsum() - below / 2))

    pairs = positive.sum() * negative.sum() or np.nan
    return -trial.by_model(lambda eta: [area(score) for score in eta[:, 0]]) / pairs


def _discordance(trial: Trial) -> Floats:
    return -trial.by_model(lambda eta: concordance(trial.y, trial.weights, eta[:, 0]))


@dataclass(frozen=True)
class Measure:
    name: str
    loss: Callable[[Trial], Floats]
    by_rows: bool = True  # it means something on a single row

    @property
    def is_deviance(self) -> bool:
        return self.loss is _deviance


def _is_for_another_family(name: str, data: Data) -> bool:
    """For a name that is none of the family's own. scikit-learn has no score for censored times."""
    needs_classes = any(part in name for part in CLASS_SCORES)
    survival = isinstance(data.family, Cox) or name == "concordance"
    return survival or (needs_classes and data.classes is None)


def as_measure(scoring: Any, data: Data) -> Measure:
    """Common scores are computed for the whole path at once; the rest go to scikit-learn."""
    family = data.family
    own = [Measure("deviance", _deviance)]
    if isinstance(family, Cox):
        own += [Measure("concordance", _discordance, by_rows=False)]
    elif data.classes is None:
        own += [Measure("neg_mean_absolute_error", _absolute_error)]
    else:
        own += [Measure("accuracy", _errors)]
        if family.kinds(data.y) is not None:
            own += [Measure("neg_log_loss", lambda trial: _deviance(trial) / 2)]
    if isinstance(family, Binomial):
        own += [Measure("roc_auc", _misranking, by_rows=False)]
    if isinstance(family, Gaussian):
        own[0] = replace(own[0], name="mean squared error")
        own += [Measure("neg_mean_squared_error", _squared_error)]
        own += [Measure("r2", _unexplained, by_rows=False)] * (data.n_outputs == 1)
    if scoring is None or scoring == "deviance":
        return own[0]
    if known := [measure for measure in own if measure.name == scoring]:
        return known[0]
    if isinstance(scoring, str) and _is_for_another_family(scoring, data):
        choices = ", ".join(map(repr, ["deviance", *(measure.name for measure in own[1:])]))
        raise ValueError(
            f"scoring={scoring!r} does not suit the {family.name} family; "
            f"use {choices} or a callable(model, X, y)"
        )
    from regfast._cv.scorers import scorer_loss

    name = scoring if isinstance(scoring, str) else getattr(scoring, "__name__", "score")
    return Measure(name, scorer_loss(scoring, data), by_rows=False)
