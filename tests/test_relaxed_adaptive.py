"""Relaxed and adaptive fits, rebuilt fold by fold from plain fits and the oracle."""

from types import SimpleNamespace

import numpy as np
import pytest
from oracle import Oracle, assert_certified, assert_close, assert_same_path, ridge
from oracle_groups import GroupOracle
from problems import SHAPES, regression, weights
from problems_structured import problem, scattered_groups
from scipy import sparse
from scipy.optimize import minimize
from sklearn.model_selection import KFold

from regfast import Multinomial, cv_path, fit_path

KINDS = ["gaussian", "responses", "binomial", "poisson", "cox", Multinomial(grouped=True)]
FIRST_RIDGE = 0.05


def refitted(model, X, y, options):
    """The unpenalised fit on the model's support, by BFGS, as (coef, intercept)."""
    oracle, coef = Oracle(X, y, **options), np.atleast_2d(model.coef)
    free = np.ones((oracle.Z.shape[1], len(coef)), bool)
    free[: X.shape[1]], beta = coef.T != 0, np.zeros(free.shape)

    def loss(values):
        beta[free] = values
        eta = oracle.offset + oracle.Z @ beta
        pull = oracle._correlation(oracle.family.residual(oracle.y, eta))
        return oracle._mean_loss(eta), -pull[free]

    if free.any():
        loss(minimize(loss, beta[free], jac=True, tol=1e-9).x)
    coef = beta[: X.shape[1]].T / oracle.scale
    return coef, (beta[-1] - coef @ oracle.mean) * oracle.fit_intercept


def blend(model, refit, gamma):
    coef, intercept = (
        gamma * ours + (1 - gamma) * theirs
        for ours, theirs in zip((model.coef, model.intercept), refit, strict=True)
    )
    return SimpleNamespace(alpha=0.0, coef=coef, intercept=intercept)


def held_out_deviance(X, y, options, train):
    """A function of a model. This is what the other rows add, which suits Cox's loss too."""
    w = options["sample_weight"]
    whole, part = (Oracle(X, y, **options | {"sample_weight": v}) for v in (w, w * train))
    share = w @ train / w.sum()
    return lambda model: 2 * (whole.loss(model) - share * part.loss(model)) / (1 - share)


def weighted_problem(kind, n, p):
    X, y, options = problem(kind, n, p)
    return X, y, options | {"sample_weight": weights(n), "offset": X[:, 5] / 10}


def training_masks(n):
    return [np.arange(n) % 3 != k for k in range(3)]


@pytest.mark.parametrize(
    ("kind", "shape", "extra"),
    [
        *((kind, (150, 8), {}) for kind in [*KINDS, "multinomial"]),
        ("gaussian", (90, 400), {}),
        ("gaussian", (150, 12), {"feature_groups": scattered_groups(12)}),
        ("gaussian", (150, 12), {"adaptive": True, "l1_ratio": 0.5}),
        ("binomial", (150, 8), {"standardize": False, "fit_intercept": False}),
    ],
    ids=str,
)
@pytest.mark.filterwarnings("ignore:the validation loss is still falling")
def test_relaxed_losses_and_path_are_those_of_the_blends(kind, shape, extra):
    X, y, options = weighted_problem(kind, *shape)
    options["fit_intercept"], masks = extra.get("fit_intercept", True), training_masks(len(X))
    fit = options | extra | {"tol": 1e-12}
    fit["alphas"] = fit_path(X, y, alphas=1, **fit).alphas[0] * np.array([2, 0.7, 0.4, 0.25])
    expected = np.empty((5, 3, 4))
    for k, train in enumerate(masks):
        rows = {"sample_weight": options["sample_weight"] * train}
        loss = held_out_deviance(X, y, options, train)
        for i, model in enumerate(fit_path(X, y, **fit | rows)):
            refit = refitted(model, X, y, options | rows)
            expected[:, k, i] = [loss(blend(model, refit, g)) for g in np.linspace(1, 0, 5)]
    for stored in (X, sparse.csc_array(X)):
        cv = cv_path(stored, y, relax=True, cv=[(mask, ~mask) for mask in masks], **fit)
        assert_close([curve.fold_losses for curve in cv.curves], expected, 1e-4)
        assert cv.mean_loss.min() == min(curve.mean_loss.min() for curve in cv.curves)
    oracle = Oracle(X, y, **options)
    for model, relaxed in zip(fit_path(X, y, **fit), cv.path, strict=True):
        truth = blend(model, refitted(model, X, y, options), cv.gamma)
        np.testing.assert_allclose(np.atleast_2d(relaxed.coef), truth.coef, atol=1e-4)
        explained = 1 - oracle.loss(truth) / oracle.null
        assert relaxed.deviance_ratio == pytest.approx(explained, abs=1e-5)


def test_relaxing_undoes_the_shrinkage_of_a_clear_signal():
    X, y = regression(100, 300, noise=0.3, correlation=0)
    cv = cv_path(X, y, relax=True, alphas=30)
    assert cv.gamma < 0.5
    assert np.flatnonzero(cv.one_se.coef).tolist() == [0, 1, 2, 3, 4]


@pytest.mark.parametrize("family", ["cox", "poisson", "binomial", "multinomial"])
def test_relaxing_survives_supports_with_no_finite_refit(family):
    X, y, options = problem(family, 30, 70)
    relaxed, plain = (cv_path(X, y, cv=4, relax=relax, **options) for relax in (True, False))
    assert np.isfinite(relaxed.path.coefs).all()
    assert relaxed.mean_loss.min() <= plain.mean_loss.min()
    assert np.all(relaxed.path.deviance_ratio >= plain.path.deviance_ratio - 1e-6)


def test_a_refit_keeps_the_bounds():
    X, y = regression()
    cv = cv_path(X, y, relax=True, bounds=(-0.5, 0.5), alphas=20)
    assert cv.gamma < 1
    assert abs(cv.path.coefs).max() == 0.5


@pytest.mark.parametrize("standardize", [True, False])
@pytest.mark.parametrize("shape", SHAPES)
@pytest.mark.parametrize("store", [np.array, sparse.csc_array])
def test_adaptive_factors_come_from_ridge(store, shape, standardize):
    X, y = regression(*SHAPES[shape])
    options = {"sample_weight": weights(len(y)), "standardize": standardize}
    first = ridge(X, y, FIRST_RIDGE, sample_weight=options["sample_weight"])[0]
    sizes = abs(first) * Oracle(X, y, **options).scale
    path = fit_path(store(X), y, adaptive=True, alphas=8, **options)
    assert_certified(path, X, y, penalty_factor=sizes.max() / sizes, **options)


@pytest.mark.parametrize("has_groups", [False, True])
@pytest.mark.parametrize("kind", KINDS, ids=str)
def test_adaptive_fits_of_every_kind(kind, has_groups):
    X, y, options = weighted_problem(kind, 120, 12)
    groups = scattered_groups(12) if has_groups else np.arange(12)
    given = np.where(groups == groups[1], 0, 1.0 + groups % 3)
    given[7] = np.inf
    ones = np.where((given > 0) & (given < np.inf), 1, given)
    level = np.average(y, weights=weights(120)) if kind == "poisson" else 1
    alpha = FIRST_RIDGE * level
    first = fit_path(X, y, l1_ratio=0, alphas=alpha, penalty_factor=ones, tol=1e-12, **options)[0]
    squares = np.square(np.atleast_2d(first.coef) * Oracle(X, y, **options).scale).sum(axis=0)
    sizes = np.sqrt([squares[groups == label].mean() for label in groups])
    options["feature_groups"] = groups if has_groups else None
    path = fit_path(X, y, adaptive=True, penalty_factor=given, alphas=6, tol=1e-12, **options)
    with np.errstate(divide="ignore"):
        factors = given * (sizes[given > 0].max() / sizes)
    assert_certified(path, X, y, judge=GroupOracle, penalty_factor=factors, **options)


def test_adaptive_weights_are_repeated_rows_and_constant_columns_change_nothing():
    (X, y), counts = regression(), np.arange(120) % 4
    options = {"adaptive": True, "alphas": 8, "tol": 1e-12}
    repeated = fit_path(X.repeat(counts, 0), y.repeat(counts), **options)
    assert_same_path(fit_path(X, y, sample_weight=counts, **options), repeated)
    padded = fit_path(np.pad(X, [(0, 0), (0, 5)]), y, sample_weight=counts, **options)
    assert_close(padded.coefs[:, :12], repeated.coefs)


@pytest.mark.parametrize(
    ("kind", "shape"),
    [("gaussian", "tall"), ("gaussian", "wide"), ("binomial", "tall"), ("cox", "tall")],
)
def test_adaptive_factors_are_learnt_inside_each_fold(kind, shape):
    X, y, options = weighted_problem(kind, *SHAPES[shape])
    masks, fit = training_masks(len(X)), options | {"adaptive": True, "tol": 1e-12}
    cv = cv_path(X, y, cv=[(mask, ~mask) for mask in masks], alphas=6, **fit)
    for train, losses in zip(masks, cv.fold_losses, strict=True):
        rows = {name: options[name][train] for name in ("sample_weight", "offset")}
        path = fit_path(X[train], y[train], alphas=cv.alphas, **fit | rows)
        assert_close(losses, list(map(held_out_deviance(X, y, options, train), path)), 1e-4)


def test_adaptive_validation_finds_nothing_in_noise():
    rng = np.random.default_rng(0)
    X, y = rng.normal(size=(60, 500)), rng.normal(size=60)
    assert cv_path(X, y, adaptive=True, cv=KFold(5), alphas=20).mean_loss.min() > 0.8 * y.var()
