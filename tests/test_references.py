"""Gaussian paths against scikit-learn, closed forms and published results."""

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from oracle import assert_close, assert_same_path, ridge
from problems import SHAPES, STORAGES, option_sets, regression, weights
from sklearn.datasets import load_diabetes
from sklearn.linear_model import ElasticNet, lars_path
from sklearn.preprocessing import StandardScaler

from regfast import fit_path

RAW = {"standardize": False, "fit_intercept": False}


@pytest.mark.parametrize("shape", SHAPES)
@pytest.mark.parametrize("l1_ratio", [1, 0.3])
@pytest.mark.parametrize(
    "option", ["lasso", "unscaled", "no_intercept", "raw", "weights", "positive"]
)
def test_matches_scikit_learn(shape, l1_ratio, option):
    X, y = regression(*SHAPES[shape])
    options = option_sets(*X.shape)[option]
    w, intercept = options.get("sample_weight"), options.get("fit_intercept", True)
    scale = StandardScaler().fit(X, sample_weight=w).scale_
    if not intercept:
        scale = np.sqrt(np.mean(X**2, axis=0))
    if not options.get("standardize", True):
        scale = 1
    path = fit_path(X, y, l1_ratio=l1_ratio, alphas=[1, 0.2, 0.04], tol=1e-12, **options)
    peer = ElasticNet(l1_ratio=l1_ratio, fit_intercept=intercept, positive="bounds" in options)
    for i, alpha in enumerate(path.alphas):
        peer.set_params(alpha=alpha, tol=1e-12, max_iter=10**5).fit(X / scale, y, sample_weight=w)
        assert_close(path.coefs[i], peer.coef_ / scale)
        assert path.intercepts[i] == pytest.approx(peer.intercept_, abs=1e-4)
        assert_array_equal(path.coefs[i] != 0, peer.coef_ != 0)


def test_default_tolerance_is_near_the_exact_path_on_correlated_columns():
    X, y = regression(40, 200, correlation=0.95, density=1)
    path = fit_path(X, y)
    knots, _, exact = lars_path(StandardScaler().fit_transform(X), y - y.mean(), method="lasso")
    exact = np.array([np.interp(path.alphas, knots[::-1], row[::-1]) for row in exact]).T
    error = np.linalg.norm(path.coefs * X.std(axis=0) - exact, axis=1)
    assert np.all(error <= 1e-3 * np.linalg.norm(exact, axis=1) + 1e-10)


@pytest.mark.parametrize("shape", SHAPES)
@pytest.mark.parametrize("storage", ["C", "F", "csc"])
@pytest.mark.parametrize("l1_ratio", [1, 0.5, 0])
def test_integer_weights_are_repeated_rows(shape, storage, l1_ratio):
    X, y = regression(*SHAPES[shape])
    counts = np.random.default_rng(0).integers(0, 4, len(y))
    options = {"l1_ratio": l1_ratio, "alphas": [2, 0.5, 0.1, 0.03], "tol": 1e-12}
    weighted = fit_path(STORAGES[storage](X), y, sample_weight=counts, **options)
    repeated = fit_path(X.repeat(counts, axis=0), y.repeat(counts), **options)
    assert_same_path(weighted, repeated)
    assert_close(weighted.bic, repeated.bic)


def test_an_offset_is_subtracted_from_y():
    X, y = regression()
    offset = np.sin(X[:, 0])
    assert_same_path(fit_path(X, y, offset=offset, tol=1e-12), fit_path(X, y - offset, tol=1e-12))


@pytest.mark.parametrize("alphas", [100, 400])
def test_diabetes_entry_order(alphas):
    """Efron, Hastie, Johnstone and Tibshirani (2004), who count columns from 1."""
    path = fit_path(*load_diabetes(return_X_y=True), alphas=alphas)
    assert [j + 1 for j in path.entry_order] == [3, 9, 4, 7, 2, 10, 5, 8, 6, 1]


def test_diabetes_least_squares_l1_norm():
    path = fit_path(*load_diabetes(return_X_y=True), alphas=0.0)
    assert abs(path.coefs[0]).sum() == pytest.approx(3460, abs=0.05)


def test_ridge_on_two_nearly_equal_columns():
    X = np.linalg.cholesky([[1, 0.99], [0.99, 1]]).T
    y = np.linalg.solve(X.T, [1, 0.98])
    # The figures are on the sum-of-squares scale, so the penalty is divided by the rows.
    path = fit_path(X, y, l1_ratio=0, alphas=[0.1 / 2, 0], **RAW)
    assert_allclose(path.coefs, [[0.5646, 0.3828], [1.4975, -0.5025]], atol=5e-5)


@pytest.mark.parametrize(("l1_ratio", "expected"), [(1, [2.5, 0, -1.3]), (0, [2, 4 / 15, -1.2])])
def test_orthonormal_columns(l1_ratio, expected):
    X = np.linalg.qr(np.random.default_rng(0).normal(size=(8, 3)))[0]
    path = fit_path(X, X @ [3, 0.4, -1.8], l1_ratio=l1_ratio, alphas=0.5 / 8, **RAW)
    assert_allclose(path.coefs[0], expected, rtol=1e-6)


@pytest.mark.parametrize("storage", ["C", "F32", "csc"])
@pytest.mark.parametrize("l1_ratio", [1, 0])
@pytest.mark.parametrize("standardize", [True, False])
@pytest.mark.parametrize("design", ["tall", "wide", "collinear"])
def test_zero_penalty_is_minimum_norm_least_squares(design, standardize, l1_ratio, storage):
    X, y = regression(*SHAPES.get(design, ()))
    if design == "collinear":
        X[:, 7] = 4 * X[:, 0]
    options = {"standardize": standardize, "sample_weight": weights(len(y))}
    path = fit_path(STORAGES[storage](X), y, l1_ratio=l1_ratio, alphas=[0.5, 0], **options)
    coef, intercept = ridge(X, y, 0, **options)
    assert_close(path.coefs[1], coef, 1e-6)
    assert path.intercepts[1] == pytest.approx(intercept, abs=1e-5)


def test_least_squares_keeps_its_digits_on_an_ill_conditioned_design():
    X = np.arange(21.0)[:, None] ** np.arange(1, 6)
    coef = np.array([5e4, -4e3, 300, -20, 1])
    model = fit_path(X, 1e5 + X @ coef, alphas=0.0)[0]
    assert_allclose([model.intercept, *model.coef], [1e5, *coef], rtol=1e-9)
