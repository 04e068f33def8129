"""`Ridge` and `RidgeCV`, whose alpha is set against the sum of squares."""

from dataclasses import KW_ONLY, dataclass
from numbers import Integral
from typing import Any

import numpy as np
from sklearn.base import MultiOutputMixin

from regfast import _checks as check
from regfast._cv.folds import Plan
from regfast._cv.result import CrossValidation
from regfast._data import Given, prepare
from regfast._engine.ridge import can_decompose
from regfast._engine.samples import row_samples
from regfast._estimators.base import SquaredError, shape_of, split_targets
from regfast._estimators.tuned import Tuned, places, plain_mean
from regfast._results import Model
from regfast._settings import Settings
from regfast._threads import SMALL_WORK, team_for
from regfast._types import Floats
from regfast._warnings import already_warned


class _SumOfSquares(MultiOutputMixin, SquaredError):  # type: ignore[misc]
    def _settings(self, **changes: Any) -> Settings:
        return super()._settings(**changes | {"l1_ratio": 0.0, "summed": True})


@dataclass(repr=False, eq=False)
class Ridge(_SumOfSquares):
    """Least squares with an L2 penalty: sum(residual²) + alpha * sum((s_j b_j)²).

    s_j is column j's standard deviation, or 1 with `standardize=False`. `alpha` may have a
    value for each column of y. The other parameters are scikit-learn's and those of `fit_path`.
    """

    alpha: Any = 1.0
    _: KW_ONLY
    positive: bool = False
    max_iter: int | None = None
    copy_X: bool = True
    solver: str = "auto"
    random_state: Any = None

    def _fit(self, given: Given) -> None:
        alphas = check.as_array(self.alpha, "alpha").ravel().tolist()
        if len(alphas) == 1 and self.bounds is None and not self.positive:
            targets = [given]  # one decomposition serves them all
        else:
            targets = split_targets(given)
        if len(alphas) == 1:
            alphas *= len(targets)
        if len(alphas) != len(targets):
            raise ValueError(
                f"alpha has {len(alphas)} values but y has {len(targets)} targets; "
                "give one value, or one for each target"
            )
        self._keep(given, list(map(self._solve, targets, alphas)))
        self.n_iter_ = np.full(len(np.atleast_2d(self.coef_)), self.n_iter_)
        self.solver_ = self.solver


@dataclass(repr=False, eq=False)
class RidgeCV(Tuned, _SumOfSquares):
    """`Ridge` at the penalty that cross-validates best.

    An int for `alphas` is the length of a grid that spans the spectrum of X. The default `cv`
    is leave-one-out in closed form, scored by squared error; other folds are scored by R².
    After `fit`, `alpha_` is the choice and `cv_` the `CrossValidation`.
    """

    alphas: Any = 100
    _: KW_ONLY
    eps: float | None = None
    store_cv_results: bool = False
    alpha_per_target: bool = False
    gcv_mode: str | None = None

    def _plan(self, given: Given, groups: Any) -> Plan:
        if self.cv is None and groups is None and self._has_closed_form(given):
            return Plan("loo", None, self.scoring)
        plan = super()._plan(given, groups)
        if self.cv is None:
            return plan
        if self.scoring is None and not isinstance(self.cv, str):
            return plan._replace(scoring="r2")
        return plan

    def _tune(self, given: Given, plan: Plan) -> None:
        if self.store_cv_results and not (
            isinstance(plan.cv, str) and self._has_closed_form(given)
        ):
            raise ValueError(
                "store_cv_results=True needs leave-one-out in closed form, so cv=None without "
                "groups, bounds, empty cells, a transformer or a very large X; for other folds, "
                "read cv_.fold_losses"
            )
        targets = split_targets(given) if self.alpha_per_target else [given]
        if len(targets) > 1 and hasattr(plan.cv, "__next__"):
            plan = plan._replace(cv=list(plan.cv))
        results, models = zip(*(self._search(each, plan, 0.0) for each in targets), strict=True)
        self._keep(given, list(models))
        scores = [self._score_of(*pair, plan) for pair in zip(results, models, strict=True)]
        if len(targets) == 1:
            self.cv_, self.alpha_, self.best_score_ = results[0], models[0].alpha, scores[0]
        else:
            self.cv_, self.best_score_ = list(results), np.array(scores)  # type: ignore[assignment]
            self.alpha_ = np.array([model.alpha for model in models])  # type: ignore[assignment]
        own_grid = isinstance(self.alphas, Integral)
        self.alphas_ = results[0].alphas if own_grid else np.atleast_1d(self.alphas).astype(float)
        if self.store_cv_results:
            self.cv_results_ = self._left_out(given, plan)
        else:
            self.__dict__.pop("cv_results_", None)

    def _score_of(self, result: CrossValidation, model: Model, plan: Plan) -> Any:
        curve, index = result._curve, places(model.alpha, result.alphas)[0]
        if plan.scoring is not None:
            return -(curve.mean_loss if isinstance(plan.cv, str) else plain_mean(curve))[index]
        # scikit-learn's leave-one-out score is the mean of weight * error² over rows and targets.
        scale = curve.fold_weights.mean() if isinstance(plan.cv, str) else 1.0
        return -curve.mean_loss[index] * scale / np.size(model.intercept)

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

    def _has_closed_form(self, given: Given) -> bool:
        """Without one, leave-one-out would need a fit for every row."""
        settings = self._settings(progress=False)
        if self.bounds is not None or check.is_lazy(given.X) or settings.has_transformer:
            return False
        with already_warned():
            data, settings = prepare(given, settings)
        if data.relearns(settings):
            return False
        if data.cells < SMALL_WORK:  # far below any limit
            return True
        with team_for(settings, data.cells) as team:
            (sample,) = row_samples(data, [data.weights], settings, team)
        return can_decompose(sample, settings, unpenalised=True)
