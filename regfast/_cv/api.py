"""`cv_path`."""

from dataclasses import replace
from typing import Any

import numpy as np

from regfast import _checks as check
from regfast._cv.folds import LeaveOneOut, Plan, make_folds
from regfast._cv.leave_one_out import RidgeLeaveOneOut
from regfast._cv.result import CrossValidation
from regfast._cv.scoring import as_measure
from regfast._cv.search import search
from regfast._cv.validator import DataValidator, Validator
from regfast._data import Given, prepare
from regfast._engine.ridge import can_decompose
from regfast._engine.samples import whole_sample
from regfast._families import Gaussian
from regfast._settings import MAX_ITER, Settings
from regfast._threads import team_for

GAMMAS = (1.0, 0.75, 0.5, 0.25, 0.0)


def cv_path(
    X: Any,
    y: Any,
    *,
    cv: Any = 10,
    groups: Any = None,
    scoring: Any = None,
    random_state: Any = 0,
    relax: bool = False,
    family: Any = "gaussian",
    l1_ratio: Any = 1.0,
    alphas: Any = 100,
    eps: float | None = None,
    standardize: bool = True,
    fit_intercept: bool = True,
    sample_weight: Any = None,
    offset: Any = None,
    penalty_factor: Any = None,
    bounds: Any = None,
    feature_groups: Any = None,
    adaptive: bool = False,
    max_nonzero: int | None = None,
    preprocess: Any = "auto",
    tol: float = 1e-6,
    max_iter: int = MAX_ITER,
    n_jobs: int | None = None,
    progress: Any = "auto",
) -> CrossValidation:
    """Cross-validates a path. A fold learns its encoding, means and scales from its training rows.

    The keywords not listed here are those of `fit_path`.

    Parameters
    ----------
    cv : int, splitter, list of (train, test) row numbers, or "loo"
        A number of folds is shuffled, stratified for classes and events, and keeps `groups`
        together. For ridge, "loo" has a closed form in which the columns keep their scales,
        unless there are gaps to fill or a transformer to fit.
    groups : array, one label for each row, optional
        Rows with the same label stay in the same fold.
    scoring : str or callable, optional
        By default the mean deviance, which is the mean squared error for the Gaussian family.
        Also scikit-learn's names, "concordance" for Cox, or callable(model, X, y) for which
        higher is better. The losses are then minus the score.
    random_state : int, optional
        Shuffles the rows when `cv` is a number.
    relax : bool
        Also try blends of each model with the unpenalised fit on its features.
    l1_ratio : float or list of floats
        Each value gets its own grid, and the one with the lowest loss is chosen.
    alphas : int, float or sequence of floats
        Unless `eps` is given, an automatic grid is extended while the loss still falls at its end.

    Examples
    --------
    >>> from sklearn.datasets import load_diabetes
    >>> cv = cv_path(*load_diabetes(return_X_y=True))
    >>> cv.best.n_nonzero, cv.one_se.n_nonzero
    (7, 5)
    """
    choices = for_each_ratio(
        Settings(
            alphas=alphas,
            eps=eps,
            standardize=standardize,
            fit_intercept=fit_intercept,
            penalty_factor=penalty_factor,
            bounds=bounds,
            feature_groups=feature_groups,
            adaptive=adaptive,
            max_nonzero=max_nonzero,
            preprocess=preprocess,
            tol=tol,
            max_iter=max_iter,
            n_jobs=n_jobs,
            progress=progress,
        ),
        l1_ratio,
    )
    plan = Plan(cv, groups, scoring, random_state, relax)
    return cross_validate(Given(X, y, family, sample_weight, offset), choices, plan)


def for_each_ratio(settings: Settings, l1_ratio: Any) -> list[Settings]:
    ratios = list(l1_ratio) if np.ndim(l1_ratio) == 1 else [l1_ratio]
    if not ratios:
        raise ValueError("l1_ratio is empty; give a number from 0 to 1, or a list of them")
    return [replace(settings, l1_ratio=ratio) for ratio in ratios]


def cross_validate(given: Given, choices: list[Settings], plan: Plan) -> CrossValidation:
    if check.is_lazy(given.X):
        from regfast._large.lazy import lazy_cross_validate

        return lazy_cross_validate(given, choices, plan)
    relax = check.flag(plan.relax, "relax")
    data, settings = prepare(given, choices[0])
    choices = [replace(settings, l1_ratio=each.l1_ratio) for each in choices]
    folds = make_folds(plan.cv, data, plan.groups, plan.random_state)
    measure = as_measure(plan.scoring, data)
    n_paths = len(choices) * (len(folds) + 1) * (1 + relax)
    with team_for(settings, data.cells, n_paths) as team:
        validator: Validator
        plain_ridge = all(each.l1_ratio == 0 for each in choices) and not (
            relax or settings.adaptive or data.relearns(settings)
        )
        if isinstance(folds, LeaveOneOut) and plain_ridge and isinstance(data.family, Gaussian):
            sample = whole_sample(data, settings, team)
            if can_decompose(sample, settings, unpenalised=True):
                return search(RidgeLeaveOneOut(data, measure, sample, team), choices)
        validator = DataValidator(data, folds, measure, settings, team)
        validator.on_fold = plan.on_fold
        if relax:
            validator.gammas = GAMMAS
        return search(validator, choices)
