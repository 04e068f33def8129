"""Several responses that use the same features."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from regfast import _checks as check
from regfast._data import Given
from regfast._estimators.base import SquaredError, shape_of
from regfast._estimators.linear import AlongPath, AtOnePenalty


class _SharedSupport(SquaredError):
    def _given(self, X: Any, y: Any, sample_weight: Any, offset: Any) -> Given:
        if len(shape_of(y, "y")) == 1:
            check.as_numbers(y, "y")  # what it holds is the first thing to put right
            name = type(self).__name__.removeprefix("MultiTask")
            raise ValueError(f"y must have a column per task. For mono-task outputs, use {name}")
        return super()._given(X, y, sample_weight, offset)

    def _shape_attributes(self, given: Given) -> None:
        super()._shape_attributes(given)
        self.coef_ = np.atleast_2d(self.coef_)
        model = self._model()
        self.eps_ = self.tol * model._solutions.null_deviance * model._context.sample_size

    def predict(self, X: Any, offset: Any = None) -> Any:
        """rows x tasks"""
        predictions = super().predict(X, offset)
        return predictions[:, None] if predictions.ndim == 1 else predictions

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.target_tags.multi_output, tags.target_tags.single_output = True, False
        return tags


class MultiTaskLasso(AtOnePenalty, _SharedSupport):
    """`Lasso` for several responses, where a feature enters for all of them or for none.

    The penalty on feature j is alpha * ||s_j b_j||, the length of its scaled coefficients.
    """

    l1_ratio = 1.0


@dataclass(kw_only=True, repr=False, eq=False)
class MultiTaskElasticNet(AtOnePenalty, _SharedSupport):
    """`MultiTaskLasso` with a share `1 - l1_ratio` of the penalty on the squared coefficients."""

    l1_ratio: float = 0.5


class MultiTaskLassoCV(AlongPath, _SharedSupport):
    """`MultiTaskLasso`, tuned as in `LassoCV`."""

    l1_ratio = 1.0


@dataclass(kw_only=True, repr=False, eq=False)
class MultiTaskElasticNetCV(AlongPath, _SharedSupport):
    """`MultiTaskElasticNet`, tuned as in `ElasticNetCV`."""

    l1_ratio: Any = 0.5
