"""A path on some rows in memory, for a score to measure."""

from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from functools import cached_property, partial
from typing import Any

import numpy as np

from regfast._data.data import Data
from regfast._families.scores import Score, Tally
from regfast._records.solutions import Solutions
from regfast._results.fitted import Path
from regfast._threads import spans
from regfast._types import Floats, Ints


def _in_runs(data: Data, path: Solutions, rows: Ints, bound: Floats | None) -> Iterator[Floats]:
    X = data.X.filled(path.columns, path.means)
    for eta in path.times(partial(X.times, rows, path.columns)):
        eta = path.against_thresholds(eta)
        eta = eta if bound is None else data.outcome.family.bounded(eta, bound)
        yield eta if data.offset is None else eta + data.offset[:, rows]


def linear_predictors(
    data: Data, path: Solutions, rows: Ints, bound: Floats | None = None
) -> Floats:
    """alphas x outputs x rows, for rising rows. For `bound`, see `Family.bounded`."""
    runs = list(_in_runs(data, path, rows, bound))
    return runs[0] if len(runs) == 1 else np.concatenate(runs)


@dataclass(frozen=True)
class Test:
    """A path to be scored. `means` are the score's own, if they are known already."""

    score: Score
    path: Path
    bound: Floats | None = None
    means: Floats | None = None

    def on(self, data: Data, counts: Any, eta: Floats | None = None) -> Tally | None:
        """`counts` says how often each row is in the test, and `eta` is for those that are."""
        weights = counts * (data.weights if self.score.is_deviance else data.score_weights)
        rows = np.flatnonzero(counts * data.score_weights)
        if not weights.any():
            return None
        trial, means = Trial(data, self, rows, weights[rows], eta), self.means
        if means is None and eta is None and self.score.measures_errors:
            means = trial.factored_errors()
        return self.score.tally(trial, means)


@dataclass
class Trial:
    data: Data
    test: Test
    rows: Ints
    weights: Floats
    eta: Floats | None = None

    @cached_property
    def y(self) -> Floats:
        return self.data.y.take(self.rows, axis=1)

    def deviance(self, y: Floats, eta: Floats) -> Floats:
        return self.test.path._context.family.deviance(y, eta)

    def _predict(self, path: Solutions, rows: Ints) -> Floats:
        return linear_predictors(self.data, path, rows, self.test.bound)

    def factored_errors(self) -> Floats | None:
        """The mean squared errors of a factored path, without making its predictions."""
        path, data = self.test.path._solutions, self.data
        if not (factored := path.factored):
            return None
        X, centre = data.X.filled(path.columns, path.means), path.means
        centre = centre * self.test.path._context.fit_intercept
        at_centre, total = path.intercepts[0] + (factored @ centre)[0], np.zeros(())
        for piece in spans(len(self.rows), max(factored.shape[1:]) // 8, 1024):
            rows, shares = self.rows[piece], self.weights[piece] / self.weights.sum()
            image = X.times(rows, path.columns, factored.basis).T - factored.basis @ centre
            y = self.y[:, piece] - (0 if data.offset is None else data.offset[:, rows])
            if (means := factored.squared_errors(y.T - at_centre, image, shares)) is None:
                return None
            total = total + means
        return total

    def mean(self, loss: Callable[[Floats, Floats], Floats]) -> Floats:
        path, total = self.test.path._solutions, np.zeros(())
        for piece in spans(len(self.rows), path.intercepts.size, 512 if path.factored else 256):
            runs: Iterable[Floats] = _in_runs(self.data, path, self.rows[piece], self.test.bound)
            runs = runs if self.eta is None else [self.eta[..., piece]]
            y, weights = self.y[:, piece], self.weights[piece]
            total = total + np.concatenate([loss(y, eta) @ weights for eta in runs])
        return total / self.weights.sum()

    def by_model(self, loss: Callable[[Floats], Any]) -> Floats:
        if self.eta is not None:
            return np.asarray(loss(self.eta), float)
        path = self.test.path._solutions
        pieces = spans(len(path.alphas), len(self.rows) * self.data.n_outputs // 32)
        return np.concatenate([loss(self._predict(path.take(k), self.rows)) for k in pieces])
