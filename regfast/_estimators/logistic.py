"""`LogisticRegression` and `LogisticRegressionCV`, whose C is one over the summed penalty."""

from collections.abc import Sequence
from dataclasses import KW_ONLY, dataclass, replace
from numbers import Integral
from typing import Any, Self

import numpy as np
from scipy import sparse, special
from sklearn.base import ClassifierMixin
from sklearn.utils.class_weight import compute_class_weight

from regfast import _checks as check
from regfast._cv.api import for_each_ratio
from regfast._cv.folds import Fold, Plan, make_folds
from regfast._data import Data, Given
from regfast._estimators.base import Selective, as_sparse, shape_of
from regfast._estimators.fold_paths import FoldPaths
from regfast._estimators.tuned import Tuned, curves_by_ratio, places
from regfast._families import Binomial, Multinomial
from regfast._families.classes import read_classes
from regfast._results import Model
from regfast._settings import MOST_ALPHAS, Settings
from regfast._types import Floats
from regfast._warnings import already_warned

BELOW_ROUNDING = 1e-20  # a tolerance that leaves the solver to stop when it gains nothing more
POLISHING_STEPS = 500
LIGHTEST_CLASS = 1e-9  # of the heaviest: a class of weight 0 keeps its place in `classes_`


@dataclass(kw_only=True, repr=False, eq=False)
class _Logistic(ClassifierMixin, Selective):  # type: ignore[misc]
    penalty: str | None = "deprecated"
    class_weight: Any = None
    grouped: bool = False
    solver: str = "lbfgs"
    dual: bool = False
    intercept_scaling: float = 1.0
    verbose: Any = 0

    def _settings(self, **changes: Any) -> Settings:
        return super()._settings(summed=True, **changes)

    def _mix(self, l1_ratio: Any) -> Any:
        """`penalty`, scikit-learn's older spelling, overrides `l1_ratio`."""
        if self.penalty not in ("deprecated", "l1", "l2", "elasticnet", None):
            raise ValueError(
                f'penalty must be "l1", "l2", "elasticnet" or None, not {self.penalty!r}'
            )
        if self.penalty in ("l1", "l2", None):
            return float(self.penalty == "l1")
        if l1_ratio is None and self.penalty == "elasticnet":
            raise ValueError('l1_ratio must be specified when penalty is "elasticnet"')
        return 0.0 if l1_ratio is None else l1_ratio

    def _given(self, X: Any, y: Any, sample_weight: Any, offset: Any) -> Given:
        if not check.is_lazy(y) and shape_of(y, "y")[:1] in ((), (0,)):
            return Given(X, y, "binomial", sample_weight, offset)  # for the fit to refuse
        self._require_one_target(y, "Give one label for each row")
        if lazy := check.is_lazy(X) and check.is_lazy(y):
            from regfast._large.labels import by_class, tally

            labels, weights = tally(y, sample_weight)  # one row stands for each class
        else:
            labels = check.as_array(y, "y")
            weights = check.as_weights(sample_weight, len(labels))
        (classes, codes), target = read_classes(labels, weights), y
        if classes.dtype.kind == "f" and (classes % 1).any():
            if len(classes) > 2:
                raise ValueError(
                    "Unknown label type: y is continuous, and this classifier needs labels. "
                    'For proportions, use GLMRegressor(family="binomial").'
                )
            # The binomial family would read these labels as proportions.
            target = by_class(y, classes, np.arange(2.0)) if lazy else codes
        self.__dict__.pop("model_", None)  # should this fit fail, the old one has other classes
        self.classes_, self.class_weight_ = classes, np.ones(len(classes))
        if self.class_weight is not None:
            self.class_weight_ = self._weigh(classes[codes], weights)
            sample_weight = (
                by_class(y, classes, self.class_weight_, sample_weight)
                if lazy
                else weights * self.class_weight_[codes]
            )
        family = Multinomial(check.flag(self.grouped, "grouped"))
        return Given(X, target, family if len(classes) > 2 else Binomial(), sample_weight, offset)

    def _weigh(self, labels: Any, weights: Floats) -> Floats:
        by_class = compute_class_weight(
            self.class_weight, classes=self.classes_, y=labels, sample_weight=weights
        )
        if not 0 <= by_class.min() <= by_class.max() < np.inf or not by_class.any():
            raise ValueError(
                f"class_weight must be finite, not negative and not all 0, not {self.class_weight}"
            )
        return np.maximum(by_class, LIGHTEST_CLASS * by_class.max())

    def _shape_attributes(self, given: Given) -> None:
        self.coef_, self.n_iter_ = np.atleast_2d(self.coef_), np.array([self.n_iter_])

    def decision_function(self, X: Any, offset: Any = None) -> Floats:
        """The log odds of the second of two classes, or a column for each of several."""
        return self._predict(X, offset, mean=False)

    def predict(self, X: Any, offset: Any = None) -> Any:
        """The most probable class."""
        eta = self.decision_function(X, offset)
        codes: Any = (eta > 0).astype(int) if eta.ndim == 1 else eta.argmax(axis=1)
        if check.is_lazy(codes):
            return codes.map_blocks(self.classes_.take, dtype=self.classes_.dtype)
        return self.classes_[codes]

    def predict_proba(self, X: Any, offset: Any = None) -> Floats:
        """rows x `classes_`"""
        return np.exp(self.predict_log_proba(X, offset))

    def predict_log_proba(self, X: Any, offset: Any = None) -> Floats:
        """The logarithm of `predict_proba`, finite even where that rounds to 0."""
        eta = self.decision_function(X, offset)
        if eta.ndim == 1:
            return special.log_expit(eta[:, None] * np.array([-1, 1]))
        eta = eta - eta.max(axis=1, keepdims=True)
        return eta - np.log(np.exp(eta).sum(axis=1, keepdims=True))

    def score(self, X: Any, y: Any, sample_weight: Any = None, *, offset: Any = None) -> float:
        """The accuracy."""
        predicted = np.asarray(self.predict(X, offset))
        correct = predicted == check.as_labels(y, "y", len(predicted))
        return float(np.average(correct, weights=check.as_weights(sample_weight, len(correct))))

    def sparsify(self) -> Self:
        """Stores `coef_` as a sparse matrix."""
        self._model()
        self.coef_ = as_sparse(self.coef_)
        return self

    def densify(self) -> Self:
        """Stores `coef_` as an array again."""
        self._model()
        self.coef_ = self.coef_.toarray() if sparse.issparse(self.coef_) else self.coef_
        return self


def _penalty_of(C: Any, name: str) -> float:
    return 0.0 if np.inf == C else 1 / check.number(C, name, 0, np.inf, open_ends=True)


@dataclass(repr=False, eq=False)
class LogisticRegression(_Logistic):
    """Logistic regression, multinomial for more than two classes. It minimises

        C * sum(log loss) + sum(l1_ratio * |s_j b_j| + (1 - l1_ratio) / 2 * (s_j b_j)²)

    where s_j is column j's standard deviation, or 1 with `standardize=False`. With `grouped`,
    a feature enters for all classes at once. The other parameters are scikit-learn's and those
    of `fit_path`. After `fit`, `model_` is the `Model`.
    """

    penalty: str | None = "deprecated"
    _: KW_ONLY
    C: float = 1.0
    l1_ratio: float | None = 0.0
    warm_start: bool = False
    random_state: Any = None

    def _fit(self, given: Given) -> None:
        alpha = 0.0 if self.penalty is None else _penalty_of(self.C, "C")
        self._keep(given, [self._solve(given, alpha, l1_ratio=self._mix(self.l1_ratio))])


@dataclass(kw_only=True, repr=False, eq=False)
class LogisticRegressionCV(Tuned, _Logistic):
    """`LogisticRegression` at the C and the mix that cross-validate best.

    An int for `Cs` is the length of a logarithmic grid from 1e-4 to 1e4. By default there are
    ten shuffled, stratified folds, scored by accuracy. After `fit`, `C_` is the choice and
    `cv_` the `CrossValidation`, whose alphas are 1 / C.
    """

    Cs: Any = 10
    l1_ratios: Any = None
    refit: bool = True
    relax: bool = False
    use_legacy_attributes: Any = True

    def _scoring(self) -> Any:
        return "accuracy" if self.scoring in (None, "warn") else self.scoring

    def _given(self, X: Any, y: Any, sample_weight: Any, offset: Any) -> Given:
        """Stratified folds need the labels and the weights in memory."""
        y, sample_weight = (np.asarray(v) if check.is_lazy(v) else v for v in (y, sample_weight))
        return super()._given(X, y, sample_weight, offset)

    def _tune(self, given: Given, plan: Plan) -> None:
        if isinstance(self.Cs, Integral):
            self.Cs_ = np.logspace(-4, 4, check.count(self.Cs, "Cs", 1, MOST_ALPHAS))
        else:
            self.Cs_ = check.as_numbers(self.Cs, "Cs").flatten()
        if not self.refit and (self.rule != "min" or self.relax):
            raise ValueError('refit=False averages the folds, so it needs rule="min" and no relax')
        alphas = np.array([_penalty_of(C, "each of Cs") for C in self.Cs_])
        listed = None if isinstance(self.l1_ratios, str) else self.l1_ratios
        ratios = np.atleast_1d(self._mix(listed))

        folds = self._folds(given, plan)
        fitted = FoldPaths(given, folds, for_each_ratio(self._settings(alphas=alphas), ratios))
        plan = plan._replace(cv=folds, groups=None, scoring=self._scorer())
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
        if not self.refit:
            C, ratio = self._average_folds(scores, paths, ratios)
        self.scores_, self.coefs_paths_, self.n_iter_ = scores, paths, steps
        self.C_, self.l1_ratio_ = float(C), float(ratio)
        self.l1_ratios_ = np.array([None]) if listed is None else ratios
        if self.use_legacy_attributes:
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
        """The chosen model again, to the limit of rounding, which costs little beside the search.

        Its last digits then do not depend on the route that the solver took along the path.
        """
        if not model.alpha:
            return model
        aim = {"tol": BELOW_ROUNDING, "max_iter": POLISHING_STEPS, "progress": False}
        with already_warned():
            polished = self._solve(given, model.alpha, l1_ratio=model.l1_ratio, **aim)
        return polished if polished.gap <= model.gap else model

    def _folds(self, given: Given, plan: Plan) -> Sequence[Fold]:
        """Drawn once, for the search and for `coefs_paths_`. A splitter sees only X's length."""
        n_rows = len(np.atleast_1d(check.as_array(given.y, "y")))
        labels_only = Data.check(replace(given, X=np.zeros((n_rows, 1))))
        return make_folds(plan.cv, labels_only, plan.groups, plan.random_state)

    def _scorer(self) -> Any:
        """As in scikit-learn, class weights shape the fit but not its score."""
        scoring = self._scoring()
        if self.class_weight is None or scoring == "deviance":
            return scoring
        from sklearn.metrics import get_scorer

        scorer, by_class = get_scorer(scoring), self.class_weight_

        def score(model: Any, X: Any, y: Any, sample_weight: Any = 1.0) -> float:
            weights = sample_weight / by_class[np.searchsorted(model.classes_, y)]
            if np.ptp(weights) <= 1e-12 * weights[0]:
                return scorer(model, X, y)
            return scorer(model, X, y, sample_weight=weights)

        score.__name__ = scoring if isinstance(scoring, str) else "score"
        return score

    def _average_folds(self, scores: Floats, paths: Floats, ratios: Floats) -> tuple[Any, Any]:
        """Keeps the mean of each fold's best model, and returns their mean C and mix."""
        usable = np.isfinite(paths).all(axis=(1, 2, 3, 4)) & ~np.isnan(scores).any(axis=(1, 2))
        if not usable.any():
            raise ValueError("refit=False needs a fold of cv that trains on every class")
        best = scores[usable].swapaxes(1, 2).reshape(usable.sum(), -1).argmax(axis=1)
        C, ratio = np.divmod(best, len(ratios))
        mean, p = paths[usable, ratio, C].mean(axis=0), self.coef_.shape[1]
        self.coef_, self.intercept_ = mean[:, :p], mean[:, p:].sum(axis=1)
        return self.Cs_[C].mean(), ratios[ratio].mean()

    def _use_legacy_layout(self, has_ratios: bool) -> None:
        """One entry for each class, or for the second of two, and the ratios after the Cs."""

        def laid_out(values: Any) -> Any:
            return values.swapaxes(1, 2) if has_ratios else values[:, 0]

        labels, scores, paths = self.classes_[-len(self.coef_) :], self.scores_, self.coefs_paths_
        chosen_ratio = self.l1_ratio_ if has_ratios or not self.refit else None
        self.__dict__.update(
            scores_={label: laid_out(scores) for label in labels},
            coefs_paths_={label: laid_out(paths[:, :, :, k]) for k, label in enumerate(labels)},
            n_iter_=laid_out(self.n_iter_)[None],
            C_=np.full(len(labels), self.C_),
            l1_ratio_=np.full(len(labels), chosen_ratio),
        )

    def score(self, X: Any, y: Any, sample_weight: Any = None, *, offset: Any = None) -> float:
        """The score named by `scoring`."""
        if (scoring := self._scoring()) == "accuracy":
            return super().score(X, y, sample_weight, offset=offset)
        if offset is not None:
            raise ValueError("only the accuracy can be scored with an offset; use predict_proba")
        from sklearn.metrics import get_scorer

        options = {} if sample_weight is None else {"sample_weight": sample_weight}
        if scoring == "deviance":
            return 2 * get_scorer("neg_log_loss")(self, X, y, **options)
        return get_scorer(scoring)(self, X, y, **options)
