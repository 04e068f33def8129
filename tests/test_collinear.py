"""Columns that are nearly or wholly dependent, in fits that no decomposition of X solves."""

import numpy as np
import pytest
from oracle import Oracle, assert_certified, assert_close, assert_same_path
from problems import regression, weights
from problems_structured import problem
from scipy import sparse

from regfast import cv_path, fit_path

FAMILIES = ["binomial", "poisson", "gamma", "multinomial", "cox"]


def mixing(p, condition):
    rotation = np.linalg.qr(np.random.default_rng(0).normal(size=(p, p)))[0]
    return np.geomspace(1, 1 / condition, p)[:, None] * rotation


@pytest.mark.parametrize("store", [np.asarray, sparse.csc_array])
@pytest.mark.parametrize("condition", [1e7, 1e9])
@pytest.mark.parametrize("family", FAMILIES)
def test_an_unpenalised_fit_does_not_depend_on_the_basis(family, condition, store):
    X, y, options = problem(family, 300, 8)
    options |= {"sample_weight": weights(300), "offset": np.linspace(0, 1, 300)}
    M = mixing(8, condition)
    expected = fit_path(X, y, alphas=0.0, tol=1e-12, **options)[0]
    path = fit_path(store(X @ M), y, alphas=[0.1, 0.0], tol=1e-10, **options)
    assert Oracle(X, y, **options).gap(expected) < 1e-11
    assert_close(path[-1].coef @ M.T, expected.coef, 1e-4)
    np.testing.assert_allclose(path[-1].intercept, expected.intercept, atol=1e-4)
    assert Oracle(X @ M, y, **options).gap(path[0]) < 1e-10


@pytest.mark.parametrize("family", ["binomial", "cox"])
def test_faint_ridge_on_collinear_columns_equals_ridge_on_their_singular_vectors(family):
    X, y, options = problem(family, 300, 8)
    options |= {"l1_ratio": 0, "standardize": False, "tol": 1e-10}
    M = mixing(8, 1e9)
    factors = np.linalg.norm(M, axis=1) ** -2
    expected = fit_path(X, y, alphas=1e-16, penalty_factor=factors, **options)[0]
    model = fit_path(X @ M, y, alphas=1e-16, **options)[0]
    assert_close(M @ model.coef, expected.coef, 1e-4)


@pytest.mark.parametrize("family", ["gaussian", "poisson"])
def test_collinear_unpenalised_columns_beside_penalised_ones(family):
    X, y, options = problem(family, 300, 12)
    options |= {"penalty_factor": np.arange(12) >= 6, "alphas": [0.1, 0.01], "tol": 1e-10}
    M = np.eye(12)
    M[:6, :6] = mixing(6, 1e8)
    expected = fit_path(X, y, **options)
    assert_close(fit_path(X @ M, y, **options).coefs @ M.T, expected.coefs, 1e-4)


def test_more_unpenalised_columns_than_rows_give_the_least_norm():
    X, y = regression(10, 30)
    path = fit_path(X, y, penalty_factor=np.arange(30) >= 20, alphas=3)
    Z = ((X - X.mean(axis=0)) / X.std(axis=0))[:, :20]
    least = np.linalg.pinv(Z, 1e-10) @ (y - y.mean()) / X.std(axis=0)[:20]
    assert_close(path.coefs, np.tile(np.append(least, np.zeros(10)), (3, 1)))


@pytest.mark.parametrize("store", [np.asarray, np.asfortranarray])
@pytest.mark.parametrize("family", ["gaussian", "binomial"])
@pytest.mark.parametrize("shape", [(400, 12), (40, 90)])
def test_the_lasso_keeps_the_first_of_two_units_in_single_precision(shape, family, store):
    X, y, options = problem(family, *shape)
    X = np.column_stack([X, X[:, :5] * [1.8, -2.54, 0.3048, 1e3 / 7, 0.1] + [3.2, 0, 0, 1, 0]])
    X = X.astype(np.float32)
    path = fit_path(store(X), y, alphas=10, **options)
    assert path.coefs[-1, :5].any()
    assert not path.coefs[:, -5:].any()
    assert_certified(path, X, y, **options)
    assert not cv_path(store(X), y, cv=3, **options).best.coef[-5:].any()


def test_columns_that_differ_by_more_than_their_rounding_are_not_twins():
    X, y = regression(400, 6)
    better = X[:, 0] + 3e-7 * (y - y.mean()) / y.std() * X[:, 0].std()
    path = fit_path(np.column_stack([X, better]), y, alphas=[0.1], tol=1e-12)
    assert path.coefs[0, -1] != 0


@pytest.mark.parametrize("family", FAMILIES)
def test_wide_ridge_has_one_default_grid_in_the_row_space_and_on_all_columns(family):
    X, y, options = problem(family, 30, 150)
    options |= {"l1_ratio": 0, "standardize": False, "alphas": 4, "tol": 1e-12}
    assert_same_path(fit_path(X, y, **options), fit_path(sparse.csc_array(X), y, **options), 1e-4)
