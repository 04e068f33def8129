"""What all the estimators share: parameters become a `Problem`, and a `Model` becomes attributes.

Parameters are dataclass fields, so that each is declared once and `__init__` still has the
explicit signature that scikit-learn reads. X goes to the fit untouched, and is checked there.
"""

import sys
from dataclasses import dataclass, replace
from functools import partial
from inspect import signature
from typing import TYPE_CHECKING, Any, Self

import numpy as np
from scipy import sparse
from sklearn import get_config
from sklearn.base import BaseEstimator, RegressorMixin
from sklearn.exceptions import DataConversionWarning, NotFittedError

from regfast import _checks as check
from regfast._api.fit import dataset_of, fit_path, solve_path, solve_targets
from regfast._data.dense import spread_out
from regfast._data.rows import Given, Rows, read_rows
from regfast._estimators.skl2onnx import Convertible
from regfast._families import Outcome
from regfast._penalty import Concave
from regfast._problem import MAX_ITER, Problem
from regfast._records.context import Context
from regfast._records.solutions import Solutions
from regfast._results.fitted import Model
from regfast._state import Stored
from regfast._types import (
    Bounds,
    ByColumn,
    ByRow,
    Floats,
    Groups,
    Monotone,
    Preprocess,
    ShowProgress,
)
from regfast._warnings import warn

OPTIONS = list(signature(fit_path).parameters)
TIGHTEST = 1e-15  # what scikit-learn's tol=0 asks for


def shape_of(values: Any, name: str) -> tuple[Any, ...]:
    """Without converting a data frame or computing a Dask array."""
    return values.shape if hasattr(values, "shape") else check.as_array(values, name).shape


def split_targets(given: Given) -> list[Given]:
    """One problem for each column of y."""
    shape = shape_of(given.y, "y")
    if len(shape) != 2 or shape[1] < 2:
        return [given]

    def columns(values: Any, name: str) -> list[Any]:
        if shape_of(values, name)[1:] != shape[1:]:
            return [values] * shape[1]
        if hasattr(values, "iloc"):  # keeps the index, which the fit compares with that of X
            return [values.iloc[:, k] for k in range(shape[1])]
        table = values if check.is_lazy(values) else check.as_array(values, name)
        return [table[:, k] for k in range(shape[1])]

    pairs = zip(columns(given.y, "y"), columns(given.offset, "offset"), strict=True)
    return [replace(given, y=y, offset=offset) for y, offset in pairs]


def as_sparse(coef: Any) -> Any:
    """A row for each target, in the sparse interface that scikit-learn is set to use."""
    rows = sparse.csr_matrix(coef)
    return sparse.csr_array(rows) if get_config().get("sparse_interface") == "sparray" else rows


def steps(model: Model) -> int:
    """Sweeps and Newton steps. Finding that the start is optimal counts as one."""
    return max(1, int(model._solutions.steps[0]))


@dataclass(kw_only=True, repr=False, eq=False)
class Estimator(Stored, Convertible, BaseEstimator):  # type: ignore[misc]
    """A parameter that has the name of a keyword of `fit_path` means the same."""

    fit_intercept: bool = True
    standardize: bool = True
    penalty_factor: ByColumn = None
    bounds: Bounds = None
    preprocess: Preprocess = "auto"
    formula: str | None = None
    monotone: Monotone = None
    tol: float = 1e-6
    max_iter: int | None = MAX_ITER
    n_jobs: int | None = None
    progress: ShowProgress = "auto"

    def fit(self, X: Any, y: Any, sample_weight: ByRow = None, *, offset: ByRow = None) -> Self:
        """Fits to an array, a sparse matrix, a data frame or a Dask array."""
        self._fit(self._checked(Given(X, y, sample_weight, offset)))
        return self

    def predict(self, X: Any, offset: ByRow = None) -> Any:
        """The mean response for each row."""
        return self._predict(X, offset, mean=True)

    def _checked(self, given: Given) -> Given:
        """Refuses a y that is for another estimator."""
        return given

    def _fit(self, given: Given) -> None:
        self._keep(given, [self._solve(given, getattr(self, "alpha"))])  # noqa: B009

    def _options(self) -> dict[str, Any]:
        options = {name: getattr(self, name) for name in OPTIONS if hasattr(self, name)}
        if self.max_iter is None:
            del options["max_iter"]
        if self.tol == 0:
            options["tol"] = TIGHTEST
        if check.flag(getattr(self, "positive", False), "positive"):
            if self.bounds is not None:
                raise ValueError("give positive=True or bounds, not both; a lower bound can be 0")
            options["bounds"] = (0.0, None)
        return options

    def _problem(self, **changes: Any) -> Problem:
        problem = Problem.parse(self._options() | changes)
        if not (getattr(self, "warm_start", False) and "model_" in vars(self)):
            return problem
        coefs = self._get_coef()
        return replace(problem, start=(coefs, np.resize(self.intercept_, len(coefs))))

    def _solve(self, given: Given, alpha: Any, **changes: Any) -> Model:
        alpha = check.number(alpha, "alpha", 0, sys.float_info.max)
        path = solve_path(dataset_of(given, self._problem(alphas=alpha, spectrum=False, **changes)))
        return Model(path._solutions, path._context)

    def _solve_each(self, given: Given, alphas: list[Any]) -> list[Model]:
        """Each column of y on its own."""
        if len(alphas) == 1 and shape_of(given.y, "y")[1:] in ((), (1,)):
            return [self._solve(given, alphas[0])]
        values = np.array([check.number(a, "alpha", 0, sys.float_info.max) for a in alphas])
        problem = self._problem(alphas=np.unique(values), spectrum=False)
        if problem.request.has_transformer or problem.request.monotone is not None:  # these see y
            targets = split_targets(given)
            if len(values) in (1, len(targets)):
                return list(map(self._solve, targets, np.resize(values, len(targets))))
        return solve_targets(dataset_of(given, problem), values)

    def _keep(self, given: Given, models: list[Model]) -> None:
        """Sets the fitted attributes from one model, or from one for each target."""
        first, alone = models[0], len(models) == 1
        self.model_: Any = first if alone else models
        self.intercept_: Any = np.concatenate([m._solutions.intercepts[0] for m in models])
        self.n_iter_: Any = steps(first) if alone else list(map(steps, models))
        gaps = [model.gap * model._solutions.null_deviance / 2 for model in models]
        self.dual_gap_: Any = gaps[0] if alone else np.array(gaps)
        self._set_coef(np.array(first.coef) if alone else _stacked(models))
        self._shape_attributes(given)

        context = first._context
        self.n_features_in_: int = context.n_inputs
        columns = context.columns
        if columns is not None and all(isinstance(name, str) for name in columns):
            self.feature_names_in_ = np.array(columns, object)
        else:
            self.__dict__.pop("feature_names_in_", None)

    def _shape_attributes(self, given: Given) -> None:
        self.intercept_ = self.intercept_[0]

    def _set_coef(self, coef: Any) -> None:
        """Other tools label `coef_` by the input's columns, so it exists only if that is right."""
        for name in ("coef_", "_coef", "feature_importances_"):
            self.__dict__.pop(name, None)
        context = self._model()._context
        if context.features_are_columns:
            self.coef_: Any = coef
            return
        self._coef = coef
        if context.encoding and context.encoding.sources is not None:
            squares = np.zeros(context.n_features)
            for model in self.model_ if isinstance(self.model_, list) else [self.model_]:
                stored = model._solutions
                squares[stored.columns] += np.square(stored.flat * stored.spreads).sum(axis=0)
            self.feature_importances_ = np.sqrt(context.encoding.by_column(squares))

    def _get_coef(self) -> Floats:
        """outputs x features, as they are now, since users may edit them."""
        coef = self.coef_ if "coef_" in vars(self) else self._coef
        return np.atleast_2d(coef.toarray() if sparse.issparse(coef) else coef)

    if not TYPE_CHECKING:

        def __getattr__(self, name: str) -> Any:
            if name == "coef_" and "_coef" in vars(self):
                raise AttributeError(
                    "coef_ exists only where the features are the input's own columns. Here they "
                    "were encoded: read model_.coef with model_.feature_names"
                    + ", or feature_importances_ by column"
                    * ("feature_importances_" in vars(self))
                )
            raise AttributeError(f"{type(self).__name__!r} object has no attribute {name!r}")

    def _model(self) -> Model:
        """The fitted model or the first of them, or one for a `coef_` that was set by hand."""
        if "model_" in vars(self):
            return self.model_ if isinstance(self.model_, Model) else self.model_[0]
        if "coef_" not in vars(self):
            raise NotFittedError(
                f"This {type(self).__name__} instance is not fitted yet; call fit first"
            )
        family, classes = self._problem(l1_ratio=1).family, getattr(self, "classes_", None)
        none, one = np.empty(0), np.zeros(1)
        empty = Solutions(0, none.astype(int), none, none, one, none, one, one, one, one)
        return Model(empty, Context(family, classes, self._get_coef().shape[1], 0, 0, True))

    def _current(self, X: Any) -> Model:
        """All the targets in one model, for predictions on X."""
        model, shape = self._model(), list(getattr(X, "shape", []))
        stored, context, coefs = model._solutions, model._context, self._get_coef()
        by_name = context.variants or (check.is_frame(X) and context.columns is not None)
        if len(shape) == 2 and shape[1] != context.n_inputs and not by_name:
            raise ValueError(
                f"X has {shape[1]} features, but {type(self).__name__} is expecting "
                f"{context.n_inputs} features as input"
            )
        current = replace(
            stored,
            columns=np.arange(coefs.shape[1]),
            means=spread_out(stored.means, stored.columns, coefs.shape[1]),
            coefs=coefs[None],
            intercepts=np.full((1, len(coefs)), self.intercept_),
        )
        return Model(current, context)

    def _predict(self, X: Any, offset: Any, mean: bool) -> Floats:
        return self._current(X)._predict(X, offset, mean)

    def _paired(self, given: Given) -> tuple[Floats, Given]:
        """For a score: the linear predictors, and the rest of the same rows in memory."""
        model = self._current(given.X)
        if not check.is_lazy(given.X):
            return model.linear_predictor(given.X, given.offset), given
        from regfast._chunks.predict import gathered

        given = gathered(partial(model._predict_rows, False), given)
        return given.X, given

    def _held_out(self, given: Given) -> tuple[Floats, Rows]:
        """The same, with y read as in the fit. The linear predictors are outputs x rows."""
        (eta, given), context = self._paired(given), self._model()._context
        return np.atleast_2d(eta.T), read_rows(
            given, len(eta), Outcome(context.family, context.classes)
        )

    def __sklearn_is_fitted__(self) -> bool:
        return "model_" in vars(self) or "coef_" in vars(self)

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.sparse = True
        tags.target_tags.required = True
        return tags

    def _require_one_target(self, y: Any, advice: str) -> None:
        shape = shape_of(y, "y")
        if shape[1:] == (1,):
            warn(
                "A column-vector y was passed when a 1d array was expected; pass y.ravel()",
                DataConversionWarning,
            )
        elif len(shape) > 1:
            raise ValueError(f"y has shape {shape}, but must be one column. {advice}")


@dataclass(kw_only=True, repr=False, eq=False)
class Selective(Estimator):
    """The options that only make sense with an L1 term."""

    feature_groups: Groups = None
    group_sparsity: float = 0.0
    penalty: Concave | str | None = None
    adaptive: bool = False


@dataclass(kw_only=True, repr=False, eq=False)
class Lassoed(Selective):
    """`SelectFromModel` keeps the non-zeros of estimators that it knows by name, or by "l1"."""

    penalty: Concave | str | None = "l1"


class SquaredError(RegressorMixin, Estimator):  # type: ignore[misc]
    def _shape_attributes(self, given: Given) -> None:
        if not self.fit_intercept:
            self.intercept_ = 0.0
        elif len(shape_of(given.y, "y")) == 1:
            self.intercept_ = self.intercept_[0]

    def score(self, X: Any, y: Any, sample_weight: ByRow = None, *, offset: ByRow = None) -> float:
        """R², averaged over the targets."""
        from sklearn.metrics import r2_score

        eta, rows = self._held_out(Given(X, y, sample_weight, offset))
        return float(r2_score(rows.y.T, eta.T, sample_weight=rows.weights))


def _stacked(models: list[Model]) -> Floats:
    """targets x features"""
    coefs = np.zeros((len(models), models[0]._context.n_features))
    for row, model in zip(coefs, models, strict=True):
        row[model._solutions.columns] = model._solutions.flat[0]
    return coefs
