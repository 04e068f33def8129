"""`LogisticRegression` and `LogisticRegressionCV`, whose alpha, or 1 / C, is set against a sum."""

from collections.abc import Mapping
from dataclasses import KW_ONLY, dataclass
from numbers import Integral
from typing import Any, Literal, Self

import numpy as np
from numpy.typing import ArrayLike
from scipy import special
from sklearn import __version__ as sklearn_version

from regfast import _checks as check
from regfast._api.cv import as_ratios
from regfast._data.rows import Given
from regfast._datasets.dataset import Plan
from regfast._estimators.base import Selective, as_sparse
from regfast._estimators.classifier import Classifier
from regfast._estimators.fold_paths import FoldPaths
from regfast._estimators.tuned import Tuned, curves_by_ratio, places
from regfast._families.logistic import Logistic
from regfast._penalty import Concave
from regfast._problem import MOST_ALPHAS
from regfast._results.fitted import Model
from regfast._solvers.smooth import FEW_COEFFICIENTS
from regfast._types import (
    ByRow,
    Floats,
    Seed,
)
from regfast._warnings import already_warned

BELOW_ROUNDING = 1e-20  # a tolerance that leaves the solver to stop when it gains nothing more
POLISHING_STEPS = 500
# scikit-learn 1.10 changed the default layout of `LogisticRegressionCV`'s attributes.
LEGACY_LAYOUT = tuple(map(int, sklearn_version.split(".")[:2])) < (1, 10)


@dataclass(kw_only=True, repr=False, eq=False)
class _Logistic(Classifier, Selective):
    penalty: Concave | str | None = "deprecated"
    class_weight: Mapping[Any, float] | Literal["balanced"] | None = None
    grouped: bool = False
    solver: str = "lbfgs"
    dual: bool = False
    intercept_scaling: float = 1.0
    verbose: int = 0

    def _options(self) -> dict[str, Any]:
        family = Logistic(check.flag(self.grouped, "grouped"), self.class_weight)
        concave = self.penalty if isinstance(self.penalty, Concave) else None
        return super()._options() | {
            "family": family,
            "summed": True,
            "alphas": 1,
            "penalty": concave,
        }

    def _either(self, new: str, old: str, default: float) -> tuple[str, Any]:
        """The one of two parameters that was set: scikit-learn 1.10's, or 1.9's inverse of it."""
        values = {name: getattr(self, name) for name in (old, new)}
        given = [
            name
            for name, value in values.items()
            if np.ndim(value) or value not in (default, "deprecated")
        ]
        if len(given) > 1:
            raise ValueError(f"give {new} or {old}, not both; one is the inverse of the other")
        return (given[0], values[given[0]]) if given else (old, default)

    def _mix(self, l1_ratio: Any) -> Any:
        """`penalty`, scikit-learn's older spelling, overrides `l1_ratio`."""
        if isinstance(self.penalty, Concave):  # it needs an L1 term, which the default lacks
            return l1_ratio if np.any(l1_ratio) else 1.0
        if self.penalty not in ("deprecated", "l1", "l2", "elasticnet", None):
            raise ValueError(
                'penalty must be "l1", "l2", "elasticnet" or None, or else MCP() or SCAD(), '
                f"not {self.penalty!r}"
            )
        if self.penalty in ("l1", "l2", None):
            return float(self.penalty == "l1")
        if l1_ratio is None and self.penalty == "elasticnet":
            raise ValueError('l1_ratio must be specified when penalty is "elasticnet"')
        return 0.0 if l1_ratio is None else l1_ratio

    def _shape_attributes(self, given: Given) -> None:
        context = self._model()._context
        self.classes_, weights = context.classes, context.class_weights
        self.class_weight_ = np.ones(len(self.classes_)) if weights is None else weights
        self.n_iter_, self.solver_ = np.array([self.n_iter_]), "regfast"
        self._set_coef(self._get_coef())

    def predict_proba(self, X: Any, offset: ByRow = None) -> Floats:
        """rows x `classes_`"""
        return np.exp(self.predict_log_proba(X, offset))

    def predict_log_proba(self, X: Any, offset: ByRow = None) -> Floats:
        """The logarithm of `predict_proba`, finite even where that rounds to 0."""
        eta = self.decision_function(X, offset)
        if eta.ndim == 1:
            return special.log_expit(eta[:, None] * np.array([-1, 1]))
        eta = eta - eta.max(axis=1, keepdims=True)
        return eta - np.log(np.exp(eta).sum(axis=1, keepdims=True))

    def sparsify(self) -> Self:
        """Stores `coef_` as a sparse matrix."""
        self._model()
        self._set_coef(as_sparse(self._get_coef()))
        return self

    def densify(self) -> Self:
        """Stores `coef_` as an array again."""
        self._model()
        self._set_coef(self._get_coef())
        return self


def _penalty_of(C: Any, name: str) -> float:
    return 0.0 if np.inf == C else 1 / check.number(C, name, 0, np.inf, open_ends=True)


@dataclass(repr=False, eq=False)
class LogisticRegression(_Logistic):
    """Logistic regression, multinomial for more than two classes. It minimises

        C * sum(log loss) + sum(l1_ratio * |s_j b_j| + (1 - l1_ratio) / 2 * (s_j b_j)²)

    where s_j is column j's standard deviation, or 1 with `standardize=False`. With `grouped`,
    a feature enters for all classes at once. `alpha` is 1 / C; give either. The other
    parameters are scikit-learn's and those of `fit_path`. After `fit`, `model_` is the `Model`.
    """

    penalty: Concave | str | None = "deprecated"
    _: KW_ONLY
    alpha: float = 1.0
    C: float = 1.0
    l1_ratio: float | None = 0.0
    warm_start: bool = False
    random_state: Seed = None

    def _fit(self, given: Given) -> None:
        name, value = self._either("alpha", "C", 1.0)
        alpha = (
            0.0 if self.penalty is None else value if name == "alpha" else _penalty_of(value, "C")
        )
        self._keep(given, [self._solve(given, alpha, l1_ratio=self._mix(self.l1_ratio))])


@dataclass(kw_only=True, repr=False, eq=False)
class LogisticRegressionCV(Tuned, _Logistic):
    """`LogisticRegression` at the C and the mix that cross-validate best.

    An int for `Cs` is the length of a logarithmic grid from 1e-4 to 1e4; `alphas`, which
    are 1 / C, may be given instead. By default there are
    ten shuffled, stratified folds, scored by accuracy. After `fit`, `C_` is the choice and
    `cv_` the `CrossValidation`, whose alphas are 1 / C.
    """

    alphas: ArrayLike = 10
    Cs: ArrayLike = 10
    l1_ratios: ArrayLike | None = None
    refit: bool = True
    relax: bool = False
    use_legacy_attributes: bool | None = None

    def _scoring(self) -> Any:
        return "accuracy" if self.scoring in (None, "warn") else self.scoring

    def _tune(self, given: Given, plan: Plan) -> None:
        name, grid = self._either("alphas", "Cs", 10)
        if isinstance(grid, Integral):
            name_of_values, grid = "Cs", np.logspace(-4, 4, check.count(grid, name, 1, MOST_ALPHAS))
        else:
            name_of_values, grid = name, check.as_numbers(grid, name).flatten()
        if name_of_values == "Cs":
            self.Cs_, alphas = grid, np.array([_penalty_of(C, "each of Cs") for C in grid])
        else:
            self.Cs_, alphas = (
                np.divide(1, grid, out=np.full(len(grid), np.inf), where=grid != 0),
                grid,
            )
        if not self.refit and (self.rule != "min" or self.relax):
            raise ValueError('refit=False averages the folds, so it needs rule="min" and no relax')
        listed = None if isinstance(self.l1_ratios, str) else self.l1_ratios
        ratios = np.atleast_1d(self._mix(listed))

        fitted, plan = FoldPaths(as_ratios(ratios)), plan._replace(scoring=self._scoring())
        self.cv_, model = self._search(
            given, plan._replace(on_fold=fitted.keep), ratios, alphas=alphas
        )
        if self.refit and not self.relax:
            model = self._polished(given, self._untied(given, plan, model))
        self._keep(given, [model])
        order = places(alphas, self.cv_.alphas)
        scores = -np.stack([curve.fold_losses[:, order] for curve in curves_by_ratio(self.cv_)], 1)
        paths, steps = fitted.gathered(alphas, model)
        C, ratio = self.Cs_[np.argmax(alphas == model.alpha)], model.l1_ratio
        self.alphas_, self.alpha_ = alphas, model.alpha
        if not self.refit:
            C, ratio = self._average_folds(scores, paths, ratios)
            self.alpha_ = float(1 / C) if name == "Cs" else self.alpha_
        self.scores_, self.coefs_paths_, self.n_iter_ = scores, paths, steps
        self.C_, self.l1_ratio_ = float(C), float(ratio)
        self.l1_ratios_ = np.array([None]) if listed is None and LEGACY_LAYOUT else ratios
        legacy: Any = self.use_legacy_attributes
        if LEGACY_LAYOUT and name == "Cs" if legacy in (None, "warn", "deprecated") else legacy:
            self._use_legacy_layout(listed is not None)

    def _untied(self, given: Given, plan: Plan, model: Model) -> Model:
        """With a rare class, no C may beat the accuracy of always naming the commonest.

        The tie would go to the smallest C, an all but empty model; the deviance breaks it instead.
        Given scores and folds are left to choose as they do in scikit-learn.
        """
        own = self.scoring is None and self.rule == "min" and isinstance(self.cv, Integral | None)
        losses = self.cv_.mean_loss
        tied = self.cv_.alphas[losses <= losses.min() + 1e-12]
        if not own or len(tied) < 2 or tied[0] != self.cv_.alphas[0]:
            return model
        with already_warned():
            plan = plan._replace(scoring="deviance")
            return self._search(given, plan, model.l1_ratio, alphas=tied)[1]

    def _polished(self, given: Given, model: Model) -> Model:
        """The chosen model again, to the limit of rounding, if it is small and so that is cheap.

        Its last digits then do not depend on the route that the solver took along the path.
        """
        if not model.alpha or model.coef.size > FEW_COEFFICIENTS:
            return model
        aim = {"tol": BELOW_ROUNDING, "max_iter": POLISHING_STEPS, "progress": False}
        with already_warned():
            polished = self._solve(given, model.alpha, l1_ratio=model.l1_ratio, **aim)
        return polished if polished.gap <= model.gap else model

    def _average_folds(self, scores: Floats, paths: Floats, ratios: Floats) -> tuple[Any, Any]:
        """Keeps the mean of each fold's best model, and returns their mean C and mix."""
        usable = np.isfinite(paths).all(axis=(1, 2, 3, 4)) & ~np.isnan(scores).any(axis=(1, 2))
        if not usable.any():
            raise ValueError("refit=False needs a fold of cv that trains on every class")
        best = scores[usable].swapaxes(1, 2).reshape(usable.sum(), -1).argmax(axis=1)
        C, ratio = np.divmod(best, len(ratios))
        mean, p = paths[usable, ratio, C].mean(axis=0), self._model().n_features
        self._set_coef(mean[:, :p])
        self.intercept_, self.alpha_ = mean[:, p:].sum(axis=1), float(self.alphas_[C].mean())
        return self.Cs_[C].mean(), ratios[ratio].mean()

    def _use_legacy_layout(self, has_ratios: bool) -> None:
        """One entry for each class, or for the second of two, and the ratios after the Cs."""

        def laid_out(values: Any) -> Any:
            return values.swapaxes(1, 2) if has_ratios else values[:, 0]

        labels, scores, paths = (
            self.classes_[-len(self._get_coef()) :],
            self.scores_,
            self.coefs_paths_,
        )
        chosen_ratio = self.l1_ratio_ if has_ratios or not self.refit else None
        self.__dict__.update(
            scores_={label: laid_out(scores) for label in labels},
            coefs_paths_={label: laid_out(paths[:, :, :, k]) for k, label in enumerate(labels)},
            n_iter_=laid_out(self.n_iter_)[None],
            C_=np.full(len(labels), self.C_),
            l1_ratio_=np.full(len(labels), chosen_ratio),
        )

    def score(self, X: Any, y: Any, sample_weight: ByRow = None, *, offset: ByRow = None) -> float:
        """The score named by `scoring`."""
        if (scoring := self._scoring()) == "accuracy":
            return super().score(X, y, sample_weight, offset=offset)
        if offset is not None:
            raise ValueError("only the accuracy can be scored with an offset; use predict_proba")
        from sklearn.metrics import get_scorer

        if check.is_lazy(Given(X, y, sample_weight).X):
            raise ValueError("only the accuracy can be scored on Dask data; use predict_proba")
        options = {} if sample_weight is None else {"sample_weight": sample_weight}
        if scoring == "deviance":
            return 2 * get_scorer("neg_log_loss")(self, X, y, **options)
        return get_scorer(scoring)(self, X, y, **options)
