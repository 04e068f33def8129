"""Gradient descent against its closed form and against the certified solver."""

import pickle

import numpy as np
import pytest
from matplotlib.figure import Figure
from scipy import sparse

from regfast import descent_path, fit_path

PLAIN = {"alpha": 0, "l1_ratio": 0, "n_steps": 30}


def problem(n=60, p=10, seed=0):
    rng = np.random.default_rng(seed)
    X = rng.normal(0.3, 1, (n, p)) * np.linspace(0.7, 1.5, p)
    return X, 5 + 2 * X[:, 0] - X[:, -1] + rng.normal(size=n)


@pytest.mark.parametrize("l1_ratio", [0, 0.5, 1])
@pytest.mark.parametrize("kind", ["tall", "wide", "sparse", "one column"])
@pytest.mark.parametrize("options", [{}, {"standardize": False}, {"fit_intercept": False}])
def test_it_converges_to_the_path(kind, l1_ratio, options):
    X, y = problem(*{"wide": (30, 40), "one column": (30, 1)}.get(kind, ()))
    if kind == "tall":
        X[:, 3] = 0.1 * options.get("fit_intercept", True)
    X = sparse.csc_array(X * (np.abs(X) > 0.5)) if kind == "sparse" else X
    options = options | {"l1_ratio": l1_ratio, "sample_weight": np.arange(len(y)) % 4}
    result = descent_path(X, y, alpha=0.5, n_steps=1500, **options)
    model = fit_path(X, y, alphas=0.5, tol=1e-14, **options)[0]
    np.testing.assert_allclose(result.coefs[-1], model.coef, atol=1e-5)
    np.testing.assert_array_equal(result.coefs[-1] == 0, model.coef == 0)
    np.testing.assert_allclose(result.predict(X), model.predict(X), atol=1e-4)
    assert (np.diff(result.objective) <= 1e-12).all()


def test_every_step_has_its_closed_form():
    X, y = problem()
    Z = (X - X.mean(axis=0)) / X.std(axis=0)
    gram = Z.T @ Z / 60
    least_squares = np.linalg.lstsq(Z, y - y.mean())[0]
    result = descent_path(X, y, **PLAIN)
    assert result.learning_rate == pytest.approx(1 / np.linalg.eigvalsh(gram)[-1])
    assert result.coefs.shape == (30, 10)
    for k, coef in enumerate(result.coefs):
        left = np.linalg.matrix_power(np.eye(10) - result.learning_rate * gram, k + 1)
        np.testing.assert_allclose(coef * X.std(axis=0), least_squares - left @ least_squares)
        assert result.train_loss[k] == pytest.approx(np.mean((result.predict(X, k) - y) ** 2))


def test_early_stopping():
    X, y = problem(400, 40)
    result = descent_path(X[:45], y[:45], **PLAIN | {"n_steps": 2000}, validation=(X[45:], y[45:]))
    errors = np.mean((X[45:] @ result.coefs.T + result.intercepts - y[45:, None]) ** 2, axis=0)
    np.testing.assert_allclose(result.validation_loss, errors)
    assert result.best_step == errors.argmin()
    assert errors.min() < errors[-1] / 2
    result = pickle.loads(pickle.dumps(result))
    assert "best" in repr(result)
    assert result.plot(Figure().subplots()).lines[-1].get_xdata()[0] == result.best_step + 1


def test_the_limit_on_the_learning_rate_is_sharp():
    X, y = problem()
    limit = 2 * descent_path(X, y, **PLAIN).learning_rate
    near = descent_path(X, y, **PLAIN, learning_rate=0.99 * limit)
    assert (np.diff(near.train_loss) < 0).all()
    with pytest.raises(ValueError, match=f"diverge.*below {limit:.4g}"):
        descent_path(X, y, **PLAIN, learning_rate=1.01 * limit)


@pytest.mark.parametrize(
    "options",
    [
        {"alpha": -1},
        {"n_steps": 0},
        {"n_steps": 10**9},
        {"learning_rate": "fast"},
        {"validation": np.eye(10)},
        {"validation": (np.eye(3), np.ones(3))},
        {"validation": (np.eye(10), np.full(10, np.nan))},
    ],
)
def test_errors_name_the_argument(options):
    with pytest.raises(ValueError, match=next(iter(options))):
        descent_path(*problem(), **PLAIN | options)
