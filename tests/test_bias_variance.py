"""The decomposition against closed forms and against simulated test error."""

import pickle

import numpy as np
import pytest
from matplotlib.figure import Figure
from scipy import sparse
from sklearn.linear_model import lasso_path

from regfast import bias_variance

WEIGHTS = np.array([2, -1, 0.5, 0, 0, 0, 0, 0])
RAW = {"standardize": False, "fit_intercept": False}


def truth(X):
    return X @ WEIGHTS + 0.5 * X[:, 0] * X[:, 1]


def problem(n=40, seed=0):
    rng = np.random.default_rng(seed)
    X = rng.normal(size=(n, 8))
    return X, truth(X) + rng.normal(size=n)


def test_ridge_has_its_closed_form():
    X, y = problem()
    result = bias_variance(
        X, y, truth=truth(X), noise=2, l1_ratio=0, alphas=[3, 0.3, 0], n_pairs=400, **RAW
    )
    for alpha, bias, variance in zip(
        result.alphas, result.bias_squared, result.variance, strict=True
    ):
        hat = X @ np.linalg.solve(X.T @ X + 40 * alpha * np.eye(8), X.T)
        assert bias == pytest.approx(np.mean((hat @ truth(X) - truth(X)) ** 2))
        assert variance == pytest.approx(2 * np.sum(hat**2) / 40, rel=0.08)


def test_the_three_add_up_to_the_test_error():
    (X, y), X_test, alphas = problem(), problem(500, 1)[0], [1, 0.2, 0.01]
    result = bias_variance(
        X, y, truth=truth, noise=1, X_test=X_test, alphas=alphas, n_pairs=200, **RAW
    )
    rng, errors = np.random.default_rng(5), []
    for _ in range(400):
        coefs = lasso_path(X, truth(X) + rng.normal(size=40), alphas=alphas)[1]
        fresh = truth(X_test) + rng.normal(size=500)
        errors.append(np.mean((X_test @ coefs - fresh[:, None]) ** 2, axis=0))
    summed = result.bias_squared + result.variance + result.noise
    np.testing.assert_allclose(summed, np.mean(errors, axis=0), rtol=0.03)
    np.testing.assert_allclose(result.total, summed)


def test_resampling_matches_the_theory_of_least_squares():
    """On m normal rows, least squares has variance noise * p / (m - p - 1), and no bias."""
    results = []
    for seed in range(12):
        rng = np.random.default_rng(seed)
        X = rng.normal(size=(200, 30))
        y = X[:, 0] + rng.normal(size=200)
        results.append(bias_variance(X, y, alphas=0.0, n_pairs=10, **RAW))
    assert np.mean([each.variance for each in results]) == pytest.approx(30 / 59, rel=0.1)
    assert np.mean([each.bias_and_noise for each in results]) == pytest.approx(1, rel=0.1)
    assert results[0].bias_squared is results[0].noise is None


@pytest.mark.parametrize("known", [None, truth])
def test_storage_and_threads_do_not_matter(known):
    X, y = problem()
    options = {"truth": known and known(X), "n_pairs": 6, "alphas": 5, "tol": 1e-12}
    expected = bias_variance(X, y, n_jobs=1, **options)
    result = bias_variance(sparse.csr_array(X), y, n_jobs=2, **options)
    np.testing.assert_allclose(result.total, expected.total, rtol=1e-5)
    if known:
        assert result.noise == pytest.approx(np.mean((y - truth(X)) ** 2))


def test_rows_of_weight_zero_are_deleted():
    X, y = problem()
    y[0] = 9999
    result = bias_variance(X, y, sample_weight=np.arange(40) > 0, n_pairs=4, alphas=5)
    expected = bias_variance(X[1:], y[1:], n_pairs=4, alphas=5)
    np.testing.assert_allclose(result.total, expected.total, rtol=1e-4)


@pytest.mark.parametrize(
    "options",
    [{"noise": 1}, {"X_test": np.eye(8)}, {"truth": np.ones(3)}, {"noise": -1, "truth": truth}],
)
def test_errors_name_the_argument(options):
    with pytest.raises(ValueError, match=next(iter(options))):
        bias_variance(*problem(), **options)


@pytest.mark.parametrize(("known", "label"), [(None, "bias² + noise"), (truth, "bias²")])
def test_shown_and_pickled(known, label):
    result = pickle.loads(pickle.dumps(bias_variance(*problem(), truth=known, n_pairs=3)))
    assert label in repr(result)
    lines = {line.get_label(): line for line in result.plot(Figure().subplots()).lines}
    assert label in lines
    np.testing.assert_array_equal(lines["total"].get_ydata(), result.total)
