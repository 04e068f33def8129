"""Lets scikit-learn's scorers, and callables like them, judge the models of a path."""

import inspect
from collections.abc import Callable
from typing import TYPE_CHECKING, Any

import numpy as np
from sklearn.base import BaseEstimator, ClassifierMixin, RegressorMixin
from sklearn.metrics import get_scorer, get_scorer_names
from sklearn.utils import _safe_indexing

from regfast._data import Data
from regfast._results import Model
from regfast._types import Floats

if TYPE_CHECKING:
    from regfast._cv.scoring import Trial


class _Regressor(RegressorMixin, BaseEstimator):  # type: ignore[misc]
    """A model dressed as a fitted estimator. On the `held_out` rows it answers with `eta`."""

    def __init__(self, model: Model, held_out: Any, eta: Floats) -> None:
        self.model, self.held_out, self.eta = model, held_out, eta
        self.coef_, self.intercept_, self.classes_ = model.coef, model.intercept, model.classes

    def __getattr__(self, name: str) -> Any:
        if name.startswith("_") or name == "model":
            raise AttributeError(name)
        return getattr(self.model, name)

    def _linear(self, X: Any) -> Floats:
        return self.eta if X is self.held_out else np.atleast_2d(self.model.linear_predictor(X).T)

    def _mean(self, X: Any) -> Floats:
        return self.model._context.family.mean(self._linear(X)).T

    def predict(self, X: Any) -> Any:
        mean = self._mean(X)
        return mean[:, 0] if mean.shape[1] == 1 else mean


class _Classifier(ClassifierMixin, _Regressor):  # type: ignore[misc]
    def decision_function(self, X: Any) -> Floats:
        eta = self._linear(X)
        return eta.T if len(eta) > 2 else eta[-1] - eta[:-1].sum(axis=0)

    def predict_proba(self, X: Any) -> Floats:
        mean = self._mean(X)
        return mean if mean.shape[1] > 1 else np.hstack([1 - mean, mean])

    def predict(self, X: Any) -> Any:
        return self.classes_[self.predict_proba(X).argmax(axis=1)]

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.regressor_tags = None
        return tags


def scorer_loss(scoring: Any, data: Data) -> Callable[["Trial"], Floats]:
    if not callable(scoring) and not (isinstance(scoring, str) and scoring in get_scorer_names()):
        raise ValueError(
            f'scoring must be "deviance", one of sklearn.metrics.get_scorer_names(), or a '
            f"callable(model, X, y) for which higher is better, not {scoring!r}"
        )
    scorer = get_scorer(scoring)
    takes_weights = "sample_weight" in inspect.signature(scorer).parameters
    dressed = _Regressor if data.classes is None else _Classifier

    def loss(trial: "Trial") -> Floats:
        data, models = trial.data, iter(trial.path)
        by_rows = data.by_rows if data.is_sparse and data.source is None else data.given_X
        X = _safe_indexing(by_rows, trial.rows)
        y = data.family.decode(trial.y, data.classes)
        weighted = takes_weights and np.ptp(trial.weights)
        options = {"sample_weight": trial.weights} if weighted else {}
        lacks_a_class = data.classes is not None and len(np.unique(y)) < len(data.classes)

        def score(eta: Floats) -> float:
            try:
                return float(scorer(dressed(next(models), X, eta), X, y, **options))
            except ValueError:
                if lacks_a_class:
                    return np.nan
                raise

        return -trial.by_model(lambda etas: [score(eta) for eta in etas])

    return loss
