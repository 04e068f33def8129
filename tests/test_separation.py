"""Separation is named with its columns wherever it occurs, and claimed nowhere else."""

import dask.array as da
import numpy as np
import pandas as pd
import problems_extreme as extreme
import pytest
from problems_extreme import FAMILIES, blamed
from scipy import sparse
from sklearn.model_selection import PredefinedSplit

import regfast
from regfast import cv_path, fit_path

NAMES = ["binomial", "multinomial", "poisson", "tweedie", "cox"]
COLUMNS = np.array(["height", "dosage", "marker", "income"])
ORDER = [2, 1, 0, 3]  # the problems' column 0 becomes "marker"
KINDS = ["complete", "quasi_complete", "rare_level", "combination"]
# Counts that are not all 0 cannot be separated completely.
CASES = [
    (name, kind)
    for name in NAMES
    for kind in KINDS
    if kind != "complete" or name not in ("poisson", "tweedie")
]

# The grids here are short, so the least validation loss is often at an end.
pytestmark = pytest.mark.filterwarnings("ignore:the validation loss is still falling")
families = pytest.mark.parametrize("name", NAMES)
cases = pytest.mark.parametrize(("name", "kind"), CASES)
unpenalised = pytest.mark.parametrize("free", [False, True], ids=["alpha_0", "free_columns"])


def separated(name, kind):
    """X, y, and which columns separate."""
    rng, culprits = np.random.default_rng(0), np.isin(ORDER, [0, int(kind == "combination")])
    if kind == "rare_level":
        X, y = extreme.eventless_level(rng, name, 3000, 4, rows=6)
        return X[:, ORDER], y, culprits
    X = np.round(64 * rng.normal(size=(157, 4))) / 64  # so that sums are exact
    points, X = X[:7] * [0, 1, 1, 1], X[7:]
    X[:, 0] += 1 / 128
    if name == "cox":
        y = np.column_stack([1e4 - X[:, 0], rng.random(len(X)) < 0.8])
    elif name in ("poisson", "tweedie"):
        y = extreme.outcome(rng, name, X[:, 1] / 2)
        X[:, 0] = -abs(X[:, 0]) * (y == 0)
    else:
        y = np.digitize(X[:, 0], [0] if name == "binomial" else [-0.5, 0.5])
    if kind != "complete":  # every outcome occurs on the boundary
        X, y = extreme.anchored(name, points, X, 2 * (X[:, 0] > 0) if name == "multinomial" else y)
    if kind == "combination":
        X[:, 0] += 2 * X[:, 1]
    return X[:, ORDER], y, culprits


def frame(X):
    return pd.DataFrame(X, columns=COLUMNS)


def penalty(culprits, free):
    if free:
        return {"alphas": [0.1, 0.01], "penalty_factor": 1.0 * ~culprits}
    return {"alphas": [0.1, 0.0]}


def assert_named(caught, names, culprits, kind, free):
    named, names = blamed(caught, names), np.array(names)
    assert named >= set(names[culprits])
    # A complete separation leaves room for a little of any unpenalised column.
    assert named == set(names[culprits]) or (kind == "complete" and not free)


@cases
@unpenalised
def test_fit_path_names_the_columns(name, kind, free):
    X, y, culprits = separated(name, kind)
    with pytest.warns(UserWarning) as caught:
        fit_path(frame(X), y, family=FAMILIES[name], **penalty(culprits, free))
    assert_named(caught, COLUMNS, culprits, kind, free)


@cases
@pytest.mark.parametrize("tol", [1e-2, 1e-3])
def test_sparse_columns_are_named_whatever_their_units_and_tol(name, kind, tol):
    X, y, culprits = separated(name, kind)
    X = sparse.csc_array(X * 2.0 ** np.array([20, 0, -20, 0]))
    with pytest.warns(UserWarning) as caught:
        path = fit_path(X, y, family=FAMILIES[name], alphas=0.0, tol=tol)
    assert_named(caught, path.feature_names, culprits, kind, free=False)


@cases
@unpenalised
def test_cv_path_names_the_columns(name, kind, free):
    X, y, culprits = separated(name, kind)
    with pytest.warns(UserWarning) as caught:
        cv = cv_path(frame(X), y, family=FAMILIES[name], cv=3, **penalty(culprits, free))
    assert_named(caught, COLUMNS, culprits, kind, free)
    assert np.isfinite(cv.mean_loss).all()


def estimator(name, how, factor):
    options = {} if how == "unpenalised" else {"penalty_factor": factor}
    if name in ("binomial", "multinomial"):
        if how == "tuned":
            return regfast.LogisticRegressionCV(Cs=3, cv=3, **options)
        return regfast.LogisticRegression(C=1.0 if options else np.inf, **options)
    single, tuned = regfast.CoxRegression, regfast.CoxRegressionCV
    alpha = 0.01 if options else 0.0
    if name != "cox":
        single, tuned = regfast.GLMRegressor, regfast.GLMRegressorCV
        options["family"] = FAMILIES[name]
    return tuned(alphas=3, cv=3, **options) if how == "tuned" else single(alpha=alpha, **options)


@families
@pytest.mark.parametrize("kind", ["quasi_complete", "rare_level"])
@pytest.mark.parametrize("how", ["unpenalised", "free_columns", "tuned"])
def test_estimators_name_the_column(name, kind, how):
    X, y, culprits = separated(name, kind)
    with pytest.warns(UserWarning) as caught:
        estimator(name, how, 1.0 * ~culprits).fit(frame(X), y)
    assert blamed(caught, COLUMNS) == {"marker"}


def lazy(X):
    return da.from_array(X, chunks=(len(X) // 2 + 1, -1))


@pytest.mark.parametrize(("name", "kind"), [c for c in CASES if c[0] in ("binomial", "poisson")])
@unpenalised
def test_dask_names_the_columns(name, kind, free):
    X, y, culprits = separated(name, kind)
    with pytest.warns(UserWarning) as caught:
        path = fit_path(lazy(X), y, family=name, **penalty(culprits, free))
    assert_named(caught, path.feature_names, culprits, kind, free)


@families
def test_a_text_column_is_named_by_its_level(name):
    X, y, _ = separated(name, "rare_level")
    site = np.where(X[:, 2] == 1, "island", np.resize(["coast", "hills"], len(X)))
    with pytest.warns(UserWarning, match="(?s)(?=.*separation)(?=.*site)(?=.*island)"):
        fit_path(
            frame(X).drop(columns="marker").assign(site=site), y, family=FAMILIES[name], alphas=0.0
        )


@cases
def test_a_penalty_on_a_separating_column_is_the_remedy(name, kind):
    X, y, _ = separated(name, kind)
    path = fit_path(X, y, family=FAMILIES[name], alphas=[0.01, 1e-4], penalty_factor=[0, 0, 1, 0])
    assert path.gaps.max() <= 1e-6


@pytest.mark.parametrize("name", ["binomial", "poisson", "tweedie", "cox"])
def test_a_bound_in_the_way_is_a_remedy_too(name):
    X, y, _ = separated(name, "rare_level")
    options = {"family": FAMILIES[name], "alphas": 0.0}
    model = fit_path(frame(X), y, bounds={"marker": (-3, np.inf)}, **options)[0]
    assert model.coef[2] == pytest.approx(-3)
    with pytest.warns(UserWarning, match="separation"):
        fit_path(frame(X), y, bounds={"marker": (-np.inf, 3)}, **options)


@families
def test_a_row_of_no_weight_does_not_hide_separation(name):
    X, y, _ = separated(name, "rare_level")
    X, y = extreme.anchored(name, X[-1:], X, y)
    weights = 1.0 * (np.arange(len(X)) >= 3)
    with pytest.warns(UserWarning) as caught:
        fit_path(frame(X), y, family=FAMILIES[name], alphas=0.0, sample_weight=weights)
    assert blamed(caught, COLUMNS) == {"marker"}


def lookalike(name, kind):
    shape = np.random.default_rng(1), name, 150, 4
    if kind == "near":
        return extreme.nearly_separated(*shape, overlap=1e-3)
    if kind in ("outlier", "sentinel"):
        return extreme.sentinel(*shape, -60 if kind == "outlier" else -9_999_999, agrees=True)
    X, y = extreme.plain(*shape)
    if kind == "collinear":
        X = np.round(64 * X)
        return np.column_stack([X, X[:, 0], X[:, 1] - 2 * X[:, 2]]), y
    return np.column_stack([X, np.eye(3)[np.arange(len(X)) % 3]]), y  # they sum to the intercept


LOOKALIKES = ["outlier", "sentinel", "near", "collinear", "every_level"]


@families
@pytest.mark.parametrize("kind", LOOKALIKES)
@pytest.mark.parametrize("store", [np.asarray, sparse.csc_array], ids=["dense", "sparse"])
def test_a_finite_optimum_gets_no_warning(name, kind, store):
    X, y = lookalike(name, kind)
    assert fit_path(store(X), y, family=FAMILIES[name], alphas=0.0).gaps.max() <= 1e-6


@pytest.mark.parametrize("name", ["binomial", "poisson"])
@pytest.mark.parametrize("kind", LOOKALIKES)
def test_a_finite_optimum_gets_no_warning_on_dask(name, kind):
    X, y = lookalike(name, kind)
    assert fit_path(lazy(X), y, family=name, alphas=0.0).gaps.max() <= 1e-6


@families
@pytest.mark.parametrize("kind", ["outlier", "collinear"])
def test_a_finite_optimum_gets_no_warning_in_validation(name, kind):
    cv = cv_path(*lookalike(name, kind), family=FAMILIES[name], alphas=[0.1, 0.0], cv=3)
    assert np.isfinite(cv.mean_loss).all()


@families
@unpenalised
@pytest.mark.filterwarnings("ignore:(?s).*separation")
def test_a_separated_fold_does_not_let_tol_choose(name, free):
    # A level has one event. The fold that holds it out learns that it cannot happen.
    X, y = extreme.eventless_level(np.random.default_rng(2), name, 200, 4, rows=9)
    y[-1] = {"multinomial": 2, "cox": (1e4, 1)}.get(name, 1)
    if name == "multinomial":
        y[-4:-1] = 1
    options = {"family": FAMILIES[name], "cv": PredefinedSplit(np.arange(len(X)) % 3)}
    options |= penalty(np.arange(4) == 0, free)
    loose, usual, tight = (cv_path(X, y, tol=tol, **options) for tol in (1e-5, 1e-6, 1e-9))
    for other in (loose, tight):
        np.testing.assert_allclose(other.mean_loss, usual.mean_loss, rtol=2e-3, equal_nan=False)
        assert other.index_min == usual.index_min
