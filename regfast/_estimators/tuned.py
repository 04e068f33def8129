"""What the estimators that choose their own penalty share."""

from dataclasses import dataclass
from numbers import Integral
from typing import Any, ClassVar, Self

import numpy as np

from regfast import _checks as check
from regfast._cv.api import cross_validate, for_each_ratio
from regfast._cv.folds import Plan
from regfast._cv.result import CrossValidation, Curve
from regfast._data import Given
from regfast._estimators.base import Estimator, Selective, shape_of
from regfast._results import Model
from regfast._types import Floats

FOLDS = 10


def default_folds(given: Given, groups: Any) -> int:
    """Ten, or one for each row or group if there are fewer."""
    if check.is_lazy(given.X) or not (shape := shape_of(given.X, "X")) or not shape[0]:
        return FOLDS
    counted = check.as_weights(given.sample_weight, shape[0]) > 0
    if groups is None:
        available = int(counted.sum())
    else:
        available = len(np.unique(check.as_labels(groups, "groups", shape[0])[counted]))
    return max(2, min(FOLDS, available))


def plain_mean(curve: Curve) -> Floats:
    """The mean loss with each fold counted once, whatever its weight."""
    return curve.fold_losses[curve.counted].mean(axis=0)


def places(wanted: Any, alphas: Floats) -> Any:
    """Where each of the user's penalties is among the falling `alphas`."""
    return np.searchsorted(-alphas, -np.atleast_1d(np.asarray(wanted, float)))


@dataclass(kw_only=True, repr=False, eq=False)
class Tuned(Estimator):
    cv: Any = None
    scoring: Any = None
    rule: str = "min"
    random_state: Any = 0

    # Like a group splitter, it takes `groups` from metadata routing without being told to.
    __metadata_request__fit: ClassVar[dict[str, Any]] = {"groups": True}
    _follows_sklearn: ClassVar[bool] = True

    def fit(
        self, X: Any, y: Any, sample_weight: Any = None, *, offset: Any = None, groups: Any = None
    ) -> Self:
        """Cross-validates the penalty. Rows with the same label in `groups` share a fold."""
        if self.rule not in ("min", "1se"):
            raise ValueError(f'rule must be "min" or "1se", not {self.rule!r}')
        given = self._given(X, y, sample_weight, offset)
        self._tune(given, self._plan(given, groups))
        return self

    def _plan(self, given: Given, groups: Any) -> Plan:
        cv = default_folds(given, groups) if self.cv is None else self.cv
        return Plan(cv, groups, self.scoring, self.random_state, getattr(self, "relax", False))

    def _tune(self, given: Given, plan: Plan) -> None:
        self.cv_, model = self._search(given, plan, getattr(self, "l1_ratio"))  # noqa: B009
        self._keep(given, [model])
        self.alpha_, self.l1_ratio_, self.alphas_ = model.alpha, model.l1_ratio, self.cv_.alphas

    def _search(
        self, given: Given, plan: Plan, l1_ratio: Any, **changes: Any
    ) -> tuple[CrossValidation, Model]:
        choices = for_each_ratio(self._settings(l1_ratio=1.0, **changes), l1_ratio)
        result = cross_validate(given, choices, plan)
        if self.rule == "1se":
            return result, result.one_se
        if not self._follows_sklearn or plan.relax or isinstance(self.cv, Integral | str | None):
            return result, result.best
        # On the user's own folds the choice is scikit-learn's, which ignores the folds' weights.
        curve = min(result.curves, key=lambda curve: plain_mean(curve).min())
        index = int(plain_mean(curve).argmin())
        if curve.l1_ratio == result.l1_ratio:
            return result, result.path[index]
        return result, self._solve(given, curve.alphas[index], l1_ratio=curve.l1_ratio)


@dataclass(kw_only=True, repr=False, eq=False)
class TunedPath(Tuned, Selective):
    """Chooses along a path on which the features enter."""

    alphas: Any = 100
    eps: float | None = None
    max_nonzero: int | None = None
    relax: bool = False


def curves_by_ratio(result: CrossValidation) -> list[Curve]:
    """A curve for each `l1_ratio`, at the chosen relaxation."""
    return [curve for curve in result.curves if curve.gamma == result.gamma]


def stacked(arrays: list[Floats]) -> Floats:
    """One array with a first axis for `l1_ratio`. `max_nonzero` may have cut some short."""
    result = np.full((len(arrays), max(map(len, arrays)), *arrays[0].shape[1:]), np.nan)
    for row, array in zip(result, arrays, strict=True):
        row[: len(array)] = array
    return result
