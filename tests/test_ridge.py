"""Pure ridge against its closed form."""

import numpy as np
import pytest
from oracle import assert_certified, assert_close, models, ridge
from problems import SHAPES, STORAGES, option_sets, regression
from scipy import sparse
from sklearn.linear_model import Ridge

from regfast import fit_path


@pytest.mark.parametrize("option", ["lasso", "unscaled", "no_intercept", "raw", "weights"])
@pytest.mark.parametrize("storage", ["C", "F32", "csr"])
@pytest.mark.parametrize("shape", [*SHAPES.values(), (30, 30)], ids=str)
def test_closed_form(shape, storage, option):
    X, y = regression(*shape)
    options = option_sets(*shape)[option]
    alphas = [1e4, 10, 0.1, 1e-3]
    path = fit_path(STORAGES[storage](X), y, l1_ratio=0, alphas=alphas, tol=1e-12, **options)
    for model in models(path):
        coef, intercept = ridge(X, y, model.alpha, **options)
        assert_close(model.coef, coef, 1e-4)
        assert model.intercept == pytest.approx(intercept, abs=1e-3)


@pytest.mark.parametrize("shape", SHAPES)
def test_scikit_learn_penalises_the_sum_of_squares(shape):
    X, y = regression(*SHAPES[shape])
    model = fit_path(X, y, l1_ratio=0, alphas=7 / len(y), standardize=False)[0]
    assert_close(model.predict(X), Ridge(alpha=7).fit(X, y).predict(X), 1e-8)


@pytest.mark.parametrize("shape", SHAPES)
def test_penalty_factors(shape):
    X, y = regression(*SHAPES[shape])
    factor = option_sets(*X.shape)["free_and_excluded"]["penalty_factor"]
    model = fit_path(X, y, l1_ratio=0, alphas=0.3, penalty_factor=factor, tol=1e-12)[0]
    kept = np.isfinite(factor)
    covariance = np.cov(X[:, kept].T, y, bias=True)
    penalty = np.diag(0.3 * factor[kept] * X[:, kept].var(axis=0))
    expected = np.linalg.solve(covariance[:-1, :-1] + penalty, covariance[-1, :-1])
    assert_close(model.coef[kept], expected)
    assert not model.coef[~kept].any()


@pytest.mark.parametrize("shape", SHAPES)
def test_a_tiny_penalty_approaches_least_squares(shape):
    X, y = regression(*SHAPES[shape])
    assert_close(fit_path(X, y, l1_ratio=0, alphas=1e-14).coefs[0], ridge(X, y, 0)[0], 1e-6)


@pytest.mark.parametrize("unit", [1e-4, 1, 1e4])
def test_the_grid_spans_the_spectrum(unit):
    X, y = regression()
    path = fit_path(unit * X, y, l1_ratio=0, standardize=False)
    spectrum = np.linalg.eigvalsh(np.cov(unit * X.T, bias=True))
    assert path.alphas[0] >= spectrum[-1]
    assert path.alphas[-1] <= spectrum[0]
    assert np.sum((path.alphas > spectrum[0]) & (path.alphas < spectrum[-1])) >= 10


@pytest.mark.parametrize("shape", [(30_000, 20_000), (20_000, 30_000)], ids=str)
def test_sparse_data_too_large_to_decompose(shape):
    rng = np.random.default_rng(0)
    X = sparse.random_array(shape, density=2e-4, format="csc", random_state=rng)
    y = X @ rng.normal(size=shape[1]) + rng.normal(size=shape[0])
    model = fit_path(X, y, l1_ratio=0, alphas=1e-4, standardize=False)[0]
    r = y - X @ model.coef - model.intercept
    gradient = X.T @ r / len(y) - model.alpha * model.coef
    assert abs(r.mean()) < 1e-8
    # With the residual as the dual point, ridge's gap is |gradient|^2 / (2 alpha).
    assert gradient @ gradient / (2 * model.alpha) <= 1e-6 * y.var() / 2


def test_nearly_collinear_columns():
    X, y = regression(60, 20, correlation=1 - 1e-8, density=1)
    assert_certified(fit_path(X, y, l1_ratio=0, alphas=[1, 1e-4, 1e-8]), X, y, l1_ratio=0)


@pytest.mark.parametrize(
    ("dtype", "mean", "slope"),
    [(np.float64, 1e5, 0.3048), (np.float64, 1.7e9, 1 / 86400), (np.float32, 20, 2.54)],
)
def test_least_squares_does_not_fit_the_rounding_between_two_units(dtype, mean, slope):
    X, y = regression(200, 8, density=1)
    X[:, 0] = 10 * X[:, 0] + mean
    both = np.column_stack([X, slope * X[:, 0]]).astype(dtype)
    coef, alone = fit_path(both, y, alphas=0.0).coefs[0], fit_path(X, y, alphas=0.0).coefs[0]
    assert_close(np.array([coef[0], slope * coef[-1]]), np.full(2, alone[0] / 2), 1e-4)
    assert_close(coef[1:-1], alone[1:], 1e-4)


def test_a_timestamp_leaves_the_other_columns_their_digits():
    rng = np.random.default_rng(0)
    X = np.linspace(0, 1, 200)[:, None] ** np.arange(1, 15)
    X[:, -1], y = rng.integers(30, size=200), rng.normal(size=200)
    expected = fit_path(X, y, alphas=0.0).deviance_ratio
    X[:, -1] += 1.7e9
    assert_close(fit_path(X, y, alphas=0.0).deviance_ratio, expected, 1e-4)
