"""`Ridge` and `RidgeCV`, whose alpha is set against the sum of squares."""

from collections.abc import Sequence
from dataclasses import KW_ONLY, dataclass
from functools import partial
from numbers import Integral
from typing import Any

import numpy as np
from numpy.typing import ArrayLike
from sklearn.base import MultiOutputMixin

from regfast import _checks as check
from regfast._api.cv import cross_validate
from regfast._api.fit import dataset_of
from regfast._data.rows import Given
from regfast._datasets.dataset import Plan
from regfast._estimators.base import SquaredError, shape_of, split_targets
from regfast._estimators.tuned import Tuned, places, plain_mean
from regfast._records.validation import Curve
from regfast._results.fitted import Model
from regfast._results.validation import CrossValidation
from regfast._solvers.ridge import MANY_OUTPUTS
from regfast._types import (
    Floats,
    Seed,
)
from regfast._validation.by_target import search_by_target
from regfast._warnings import already_warned


class _SumOfSquares(MultiOutputMixin, SquaredError):  # type: ignore[misc]
    def _options(self) -> dict[str, Any]:
        return super()._options() | {"l1_ratio": 0.0, "summed": True}


@dataclass(repr=False, eq=False)
class Ridge(_SumOfSquares):
    """Least squares with an L2 penalty: sum(residual²) + alpha * sum((s_j b_j)²).

    s_j is column j's standard deviation, or 1 with `standardize=False`. `alpha` may have a
    value for each column of y. The other parameters are scikit-learn's and those of `fit_path`.
    """

    alpha: ArrayLike = 1.0
    _: KW_ONLY
    positive: bool = False
    max_iter: int | None = None
    copy_X: bool = True
    solver: str = "auto"
    random_state: Seed = None

    def _fit(self, given: Given) -> None:
        alphas = check.as_array(self.alpha, "alpha").ravel().tolist()
        together = len(alphas) == 1 and self.bounds is None and not self.positive
        models = [self._solve(given, *alphas)] if together else self._solve_each(given, alphas)
        self._keep(given, models)
        self.n_iter_ = np.full(len(self._get_coef()), self.n_iter_)
        self.solver_ = self.solver


@dataclass(repr=False, eq=False)
class RidgeCV(Tuned, _SumOfSquares):
    """`Ridge` at the penalty that cross-validates best.

    An int for `alphas` is the length of the default grid. The default `cv`
    is leave-one-out in closed form, scored by squared error; other folds are scored by R².
    After `fit`, `alpha_` is the choice and `cv_` the `CrossValidation`.
    """

    alphas: ArrayLike = 100
    _: KW_ONLY
    eps: float | None = None
    store_cv_results: bool = False
    alpha_per_target: bool = False
    gcv_mode: str | None = None

    def _plan(self) -> Plan:
        plan = super()._plan()
        if self.cv is None:
            return plan._replace(prefers_loo=True, insists=self.store_cv_results)
        if self.scoring is None and not isinstance(self.cv, str):
            return plan._replace(scoring="r2", needs_pairs=True)
        return plan

    def _tune(self, given: Given, plan: Plan) -> None:
        if self.alpha_per_target and shape_of(given.y, "y")[1:] not in ((), (1,)):
            results, curves, models = self._by_target(given, plan)
        else:
            result, model = self._search(given, plan, 0.0)
            results, curves, models = [result], [result._curve], [model]
        if self.store_cv_results and not curves[0].n_left_out:
            raise ValueError(
                "store_cv_results=True needs leave-one-out in closed form, so cv=None without "
                "groups, bounds, empty cells, a transformer or a very large X; for other folds, "
                "read cv_.fold_losses"
            )
        self._keep(given, models)
        scores = list(map(partial(_score_of, results[0].scoring), curves, models))
        if len(models) == 1:
            self.cv_, self.alpha_, self.best_score_ = results[0], models[0].alpha, scores[0]
        else:
            self.cv_, self.best_score_ = results, np.array(scores)  # type: ignore[assignment]
            self.alpha_ = np.array([model.alpha for model in models])  # type: ignore[assignment]
        own_grid = isinstance(self.alphas, Integral)
        self.alphas_ = results[0].alphas if own_grid else np.atleast_1d(self.alphas).astype(float)
        if self.store_cv_results:
            self.cv_results_ = self._left_out(given, plan)
        else:
            self.__dict__.pop("cv_results_", None)

    def _by_target(
        self, given: Given, plan: Plan
    ) -> tuple[Sequence[CrossValidation], list[Curve], list[Model]]:
        if hasattr(plan.cv, "__next__"):
            plan = plan._replace(cv=list(plan.cv))
        problem = self._problem()
        asked, many = problem.request, shape_of(given.y, "y")[1] >= MANY_OUTPUTS
        plain = asked.bounds is None and asked.monotone is None and not asked.has_transformer
        if many and plain:
            shared = cross_validate(dataset_of(given, problem, plan), [0.0], plan, search_by_target)
            if shared is not None:
                chosen = np.array([self._place_on(curve, plan) for curve in shared.curves])
                return shared, shared.curves, shared.models(chosen, problem)
        pairs = [self._search(each, plan, 0.0) for each in split_targets(given)]
        results = [result for result, _ in pairs]
        return results, [result._curve for result in results], [model for _, model in pairs]

    def _left_out(self, given: Given, plan: Plan) -> Floats:
        """rows x (targets x) alphas: weight * error², or with a `scoring` the predictions."""
        shape, seen = shape_of(given.y, "y"), {}

        def record(model: Any, X: Any, y: Any) -> float:
            """For each penalty, the left-out predictions are scored last."""
            seen[model.alpha] = model.predict(X)
            return 0.0

        with already_warned():
            self._search(given, plan._replace(scoring=record), 0.0, alphas=self.alphas_)
        weights = check.as_weights(given.sample_weight, shape[0])
        counted = weights > 0
        results = np.full((*shape, len(self.alphas_)), np.nan)
        predictions = np.stack([seen[alpha] for alpha in self.alphas_], axis=-1)
        results[counted] = predictions.reshape(-1, *results.shape[1:])
        if self.scoring is not None:
            return results
        errors = results.T - check.as_numbers(given.y, "y").T
        return np.where(counted, weights * errors**2, 0).T


def _score_of(scoring: str, curve: Curve, model: Model) -> Any:
    index = places(model.alpha, curve.alphas)[0]
    if scoring != "mean squared error":
        return -(curve.mean_loss if curve.n_left_out else plain_mean(curve))[index]
    # scikit-learn's leave-one-out score is the mean of weight * error² over rows and targets.
    scale = curve.fold_weights.sum() / curve.n_left_out if curve.n_left_out else 1.0
    return -curve.mean_loss[index] * scale / model._solutions.intercepts.size
