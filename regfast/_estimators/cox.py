"""Proportional hazards."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from regfast import _checks as check
from regfast._data import Given
from regfast._estimators.base import Selective, shape_of
from regfast._estimators.tuned import TunedPath
from regfast._families import Cox
from regfast._results import Model
from regfast._survival import baseline_hazard, concordance
from regfast._types import Floats


def _with_events(y: Any) -> Any:
    """A lone column holds times at which every event was observed."""
    if len(shape := shape_of(y, "y")) != 1 or check.as_array(y, "y").dtype.names:
        return y
    times = check.as_numbers(y, "y")
    if times.size and np.isin(times, (0, 1)).all():
        raise ValueError("y holds only 0 and 1; give two columns: time, then event")
    return np.column_stack([times, np.ones(shape)])


@dataclass(kw_only=True, repr=False, eq=False)
class _Hazards(Selective):
    l1_ratio: Any = 1.0
    ties: str = "efron"

    def _given(self, X: Any, y: Any, sample_weight: Any, offset: Any) -> Given:
        return Given(X, _with_events(y), Cox(self.ties), sample_weight, offset)

    def _keep(self, given: Given, models: list[Model]) -> None:
        super()._keep(given, models)
        self.baseline_hazard_ = baseline_hazard(
            models[0], given.X, given.y, given.sample_weight, given.offset
        )

    def predict(self, X: Any, offset: Any = None) -> Floats:
        """The relative hazard, exp(`linear_predictor`): higher means an earlier event."""
        return super().predict(X, offset)

    def linear_predictor(self, X: Any, offset: Any = None) -> Floats:
        """offset + X @ coef_"""
        return self._predict(X, offset, mean=False)

    def predict_survival(
        self, X: Any, times: Any = None, *, strata: Any = None, offset: Any = None
    ) -> Any:
        """Each row's chance of no event by each of `times`: by default the training events'."""
        risk = self.linear_predictor(X, offset)
        return self.baseline_hazard_.survival(risk, times, strata)

    def score(self, X: Any, y: Any, sample_weight: Any = None, *, offset: Any = None) -> float:
        """Harrell's concordance: the share of comparable pairs that the model puts in order."""
        risk = self.linear_predictor(X, offset)
        return float(concordance(_with_events(y), risk, sample_weight))

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.target_tags.positive_only = True
        return tags


@dataclass(repr=False, eq=False)
class CoxRegression(_Hazards):
    """A penalised Cox model, with the objective and the options of `fit_path`.

    y has the columns time and event, and perhaps a third for strata; see `Cox`. `ties` is
    "efron" or "breslow". After `fit`, `model_` is the `Model`.
    """

    alpha: float = 0.01


@dataclass(kw_only=True, repr=False, eq=False)
class CoxRegressionCV(TunedPath, _Hazards):
    """`CoxRegression` at the penalty with the best cross-validated partial likelihood."""

    _follows_sklearn = False
