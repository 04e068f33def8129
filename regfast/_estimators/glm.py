"""Counts, amounts and proportions."""

from contextlib import suppress
from dataclasses import dataclass
from typing import Any

import numpy as np
from sklearn.base import RegressorMixin

from regfast import _checks as check
from regfast._data import Given
from regfast._estimators.base import Selective
from regfast._estimators.tuned import TunedPath
from regfast._families import Cox, Multinomial, as_family
from regfast._types import Floats


@dataclass(kw_only=True, repr=False, eq=False)
class _Generalised(RegressorMixin, Selective):  # type: ignore[misc]
    family: Any = "gaussian"
    l1_ratio: Any = 1.0

    def _given(self, X: Any, y: Any, sample_weight: Any, offset: Any) -> Given:
        family = as_family(self.family)
        if isinstance(family, Multinomial | Cox):
            other = "CoxRegression" if isinstance(family, Cox) else "LogisticRegression"
            raise ValueError(f"for family={family.name!r}, use {other}")
        self._require_one_target(y, "For several Gaussian responses, use MultiTaskElasticNet")
        return Given(X, y, family, sample_weight, offset)

    def linear_predictor(self, X: Any, offset: Any = None) -> Floats:
        """offset + intercept_ + X @ coef_"""
        return self._predict(X, offset, mean=False)

    def score(self, X: Any, y: Any, sample_weight: Any = None, *, offset: Any = None) -> float:
        """D²: the share of the deviance about the mean of y that the model explains."""
        eta = np.asarray(self.linear_predictor(X, offset))[None]
        context = self._model()._context
        family, weights = context.family, check.as_weights(sample_weight, eta.size)
        values = family.encode_held_out(y, weights, context.classes)
        if not np.ptp(values[0, weights > 0]):
            return np.nan  # a constant y has no deviance to explain
        null = family.link(np.average(values[0], weights=weights))
        total = family.total_deviance(values, weights, np.stack([eta, np.full_like(eta, null)]))
        return float(1 - total[0] / total[1])

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        with suppress(ValueError):  # it is for `fit` to refuse a parameter
            tags.target_tags.positive_only = as_family(self.family).positive
        return tags


@dataclass(repr=False, eq=False)
class GLMRegressor(_Generalised):
    """A penalised generalised linear model, with the objective and the options of `fit_path`.

    `family` is "gaussian", "poisson", "gamma", `Tweedie(power)`, or "binomial" for proportions.
    `predict` gives the mean response. After `fit`, `model_` is the `Model`.
    """

    alpha: float = 0.01


@dataclass(kw_only=True, repr=False, eq=False)
class GLMRegressorCV(TunedPath, _Generalised):
    """`GLMRegressor` at the penalty with the lowest cross-validated deviance; see `cv_path`."""

    _follows_sklearn = False
