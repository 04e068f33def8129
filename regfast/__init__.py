"""Ridge, lasso and elastic-net regression: certified, leak-free and fast."""

from importlib import import_module
from typing import Any

import _regfast

__version__ = "0.1.0"

if _regfast.__version__ != __version__:
    raise ImportError(
        f"regfast {__version__} found the compiled core of {_regfast.__version__}; "
        "run `pip install .` in the checkout again"
    )

from regfast._cv.api import cv_path
from regfast._cv.result import CrossValidation
from regfast._families import Cox, Multinomial, Tweedie
from regfast._fit import fit_path
from regfast._results import Model, Path

# Imported on first use: scikit-learn takes longer to import than most fits take to run.
_LAZY = {
    name: module
    for module, names in {
        "sklearn.exceptions": "ConvergenceWarning",
        "regfast._estimators.linear": "Lasso ElasticNet LassoCV ElasticNetCV",
        "regfast._estimators.multi_task": (
            "MultiTaskLasso MultiTaskElasticNet MultiTaskLassoCV MultiTaskElasticNetCV"
        ),
        "regfast._estimators.ridge": "Ridge RidgeCV",
        "regfast._estimators.logistic": "LogisticRegression LogisticRegressionCV",
        "regfast._estimators.glm": "GLMRegressor GLMRegressorCV",
        "regfast._estimators.cox": "CoxRegression CoxRegressionCV",
        "regfast._survival": "concordance survival_curves",
        "regfast._tools.bayes": "BayesianRidge",
        "regfast._tools.bias_variance": "bias_variance",
        "regfast._tools.descent": "descent_path",
        "regfast._tools.stability": "stability_selection",
        "regfast._large.moments": "Moments",
    }.items()
    for name in names.split()
}

__all__ = [
    "Cox",
    "CrossValidation",
    "Model",
    "Multinomial",
    "Path",
    "Tweedie",
    "cv_path",
    "fit_path",
]
__all__ += list(_LAZY)


def __getattr__(name: str) -> Any:
    if name not in _LAZY:
        raise AttributeError(f"module 'regfast' has no attribute {name!r}")
    globals()[name] = getattr(import_module(_LAZY[name]), name)
    return globals()[name]


def __dir__() -> list[str]:
    return sorted(__all__)
