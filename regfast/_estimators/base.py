"""What all the estimators share: parameters become `Settings`, and a `Model` becomes attributes.

Parameters are dataclass fields, so that each is declared once and `__init__` still has the
explicit signature that scikit-learn reads. X goes to the fit untouched, and is checked there.
"""

import sys
from dataclasses import dataclass, fields, replace
from typing import Any, Self

import numpy as np
from scipy import sparse
from sklearn import get_config
from sklearn.base import BaseEstimator, RegressorMixin
from sklearn.exceptions import DataConversionWarning, NotFittedError

from regfast import _checks as check
from regfast._data import Given
from regfast._fit import solve_path
from regfast._results import Model
from regfast._settings import MAX_ITER, Settings
from regfast._types import Floats
from regfast._warnings import warn

SETTINGS = [field.name for field in fields(Settings)]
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
class Estimator(BaseEstimator):  # type: ignore[misc]
    """A parameter that has the name of a field of `Settings` is passed on to it."""

    fit_intercept: bool = True
    standardize: bool = True
    penalty_factor: Any = None
    bounds: Any = None
    preprocess: Any = "auto"
    tol: float = 1e-6
    max_iter: int | None = MAX_ITER
    n_jobs: int | None = None
    progress: Any = "auto"

    def fit(self, X: Any, y: Any, sample_weight: Any = None, *, offset: Any = None) -> Self:
        """Fits to an array, a sparse matrix, a data frame or a Dask array."""
        self._fit(self._given(X, y, sample_weight, offset))
        return self

    def predict(self, X: Any, offset: Any = None) -> Any:
        """The mean response for each row."""
        return self._predict(X, offset, mean=True)

    def _given(self, X: Any, y: Any, sample_weight: Any, offset: Any) -> Given:
        return Given(X, y, "gaussian", sample_weight, offset)

    def _fit(self, given: Given) -> None:
        self._keep(given, [self._solve(given, getattr(self, "alpha"))])  # noqa: B009

    def _settings(self, **changes: Any) -> Settings:
        options = {name: getattr(self, name) for name in SETTINGS if hasattr(self, name)}
        if self.max_iter is None:
            del options["max_iter"]
        if self.tol == 0:
            options["tol"] = TIGHTEST
        if check.flag(getattr(self, "positive", False), "positive"):
            if self.bounds is not None:
                raise ValueError("give positive=True or bounds, not both; a lower bound can be 0")
            options["bounds"] = (0.0, None)
        return Settings(**options | changes)

    def _solve(self, given: Given, alpha: Any, **changes: Any) -> Model:
        alpha = check.number(alpha, "alpha", 0, sys.float_info.max)
        path = solve_path(given, self._settings(alphas=alpha, spectrum=False, **changes))
        return Model(path._solutions, path._context)

    def _keep(self, given: Given, models: list[Model]) -> None:
        """Sets the fitted attributes from one model, or from one for each target."""
        first, alone = models[0], len(models) == 1
        self.model_: Any = first if alone else models
        self.coef_: Any = np.array(first.coef if alone else [model.coef for model in models])
        self.intercept_: Any = np.concatenate([m._solutions.intercepts[0] for m in models])
        self.n_iter_: Any = steps(first) if alone else list(map(steps, models))
        gaps = [model.gap * model._solutions.null_deviance / 2 for model in models]
        self.dual_gap_: Any = gaps[0] if alone else np.array(gaps)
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

    def _model(self) -> Model:
        """The fitted model, or the first of them."""
        if not hasattr(self, "model_"):
            raise NotFittedError(
                f"This {type(self).__name__} instance is not fitted yet; call fit first"
            )
        return self.model_ if isinstance(self.model_, Model) else self.model_[0]

    def _predict(self, X: Any, offset: Any, mean: bool) -> Floats:
        """From `coef_` and `intercept_` as they are now, since users may edit them."""
        model = self._model()
        shape: tuple[Any, ...] = getattr(X, "shape", ())
        by_name = check.is_frame(X) and model._context.columns is not None
        if len(shape) == 2 and shape[1] != self.n_features_in_ and not by_name:
            raise ValueError(
                f"X has {shape[1]} features, but {type(self).__name__} is expecting "
                f"{self.n_features_in_} features as input"
            )
        coefs = np.atleast_2d(self.coef_.toarray() if sparse.issparse(self.coef_) else self.coef_)
        current = replace(
            model._solutions,
            columns=np.arange(coefs.shape[1]),
            coefs=coefs[None],
            intercepts=np.full((1, len(coefs)), self.intercept_),
        )
        return Model(current, model._context)._predict(X, offset, mean)

    def __sklearn_is_fitted__(self) -> bool:
        return hasattr(self, "model_")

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

    feature_groups: Any = None
    adaptive: bool = False


class SquaredError(RegressorMixin, Estimator):  # type: ignore[misc]
    def _shape_attributes(self, given: Given) -> None:
        if not self.fit_intercept:
            self.intercept_ = 0.0
        elif len(shape_of(given.y, "y")) == 1:
            self.intercept_ = self.intercept_[0]

    def score(self, X: Any, y: Any, sample_weight: Any = None, *, offset: Any = None) -> float:
        """R², averaged over the targets."""
        from sklearn.metrics import r2_score

        predicted = np.asarray(self.predict(X, offset))
        if sample_weight is not None:
            sample_weight = check.as_weights(sample_weight, len(predicted))
        return float(r2_score(check.as_array(y, "y"), predicted, sample_weight=sample_weight))
