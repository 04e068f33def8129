"""Ridge by L-BFGS, for many classes and sparse columns; and warm starts, on every route."""

import numpy as np
import pytest
from oracle import assert_certified, assert_close
from problems import forced_path, weights
from problems_structured import problem
from scipy import sparse, special
from sklearn import linear_model

from regfast import LogisticRegression, Tweedie, fit_path
from regfast._solvers.smooth import SmoothFit


@pytest.fixture
def counted(monkeypatch):
    calls, solve = [], SmoothFit.solve
    monkeypatch.setattr(SmoothFit, "solve", lambda *args: calls.append(1) or solve(*args))
    monkeypatch.setattr("regfast._solvers.smooth.IterativeFit", None)  # no falling back
    return calls


def classes(n, p, k, signal=0.5):
    rng = np.random.default_rng(0)
    y = np.append(np.arange(k), rng.choice(k, n - k, p=np.arange(1, k + 1) / (k * (k + 1) / 2)))
    X = rng.normal(size=(n, p)) + rng.normal(size=(n, 1)) + signal * rng.normal(size=(k, p))[y]
    return X * np.geomspace(0.1, 10, p) + 3, y


@pytest.mark.parametrize("storage", ["dense", "float32", "sparse"])
@pytest.mark.parametrize("shape", [(400, 30, 7), (90, 200, 4)])
@pytest.mark.parametrize(
    "options",
    [{}, {"standardize": False, "tol": 1e-11}, {"fit_intercept": False}, {"weighted": True}],
)
def test_many_classes_are_certified_and_accurate(counted, storage, shape, options):
    X, y = classes(*shape)
    X = (X * (np.random.default_rng(1).random(X.shape) < 0.3)).astype("f").astype(float)
    X[:, 3] = 0
    options = options | {"family": "multinomial", "l1_ratio": 0}
    if options.pop("weighted", False):
        factors = np.append(np.inf, np.linspace(1, 5, shape[1] - 1))
        options |= {"sample_weight": weights(len(y)) + (y == 0), "penalty_factor": factors}
    stored = {"dense": X, "float32": X.astype("f"), "sparse": sparse.csr_array(X)}[storage]
    path = fit_path(stored, y, alphas=[10, 0.1, 1e-3], **options)
    assert counted
    assert_certified(path, X, y, **options)
    exact = forced_path(X, y, **options | {"alphas": path.alphas, "tol": 1e-12, "form": "gram"})
    errors = np.linalg.norm((path.coefs - exact.coefs) * X.std(axis=0), axis=(1, 2))
    sizes = np.linalg.norm(exact.coefs * X.std(axis=0), axis=(1, 2))
    assert np.all(errors <= (5e-3 if storage == "sparse" else 1e-3) * sizes)


@pytest.mark.parametrize(("n", "p", "most_steps"), [(2000, 100, 10), (300, 500, 15)])
@pytest.mark.parametrize("rank", [3, 100])
def test_a_steep_spectrum_takes_few_steps(counted, n, p, most_steps, rank):
    """By the Gram matrix if X is tall, and else by a sketch."""
    rng, y = np.random.default_rng(0), np.arange(n) % 8
    latent = rng.normal(size=(n, rank)) + rng.normal(size=(8, rank))[y] / 2
    X = latent / np.arange(1, rank + 1) @ rng.normal(size=(rank, p))
    path = fit_path(X, y, alphas=0.1, family="multinomial", l1_ratio=0)
    residuals = np.eye(8)[y] - special.softmax(path[0].linear_predictor(X), axis=1)
    gradient = residuals.T @ X / n / X.std(axis=0) - 0.1 * path[0].coef * X.std(axis=0)
    assert np.abs(residuals.mean(axis=0)).max() < 1e-12
    assert np.square(gradient).sum() / 0.2 <= 1e-6 * np.log(8)
    assert counted
    assert path._solutions.steps <= most_steps


@pytest.mark.parametrize("family", ["gaussian", "responses", "binomial", Tweedie(1.5), "cox"])
def test_every_family_on_sparse_columns(counted, family):
    X, y, options = problem(family, 300, 400)
    X *= np.random.default_rng(1).random(X.shape) < 0.05
    options |= {"l1_ratio": 0, "sample_weight": weights(300) + 0.1}
    assert_certified(fit_path(sparse.csr_array(X), y, alphas=0.05, **options), X, y, **options)
    assert counted


def test_the_estimator_agrees_with_scikit_learn():
    X, y = classes(500, 25, 12)
    expected = linear_model.LogisticRegression(solver="newton-cholesky", tol=1e-10).fit(X, y)
    actual = LogisticRegression(standardize=False).fit(X, y)
    assert_close(actual.predict_proba(X), expected.predict_proba(X), 1e-3)


@pytest.mark.parametrize("family", ["gaussian", "responses", "poisson", "multinomial", "cox"])
@pytest.mark.parametrize("shape", [(150, 12), (60, 150)])
@pytest.mark.parametrize(
    "penalty", [{}, {"l1_ratio": 0.0}, {"l1_ratio": 0.5, "standardize": False}, {"groups": 3}]
)
def test_a_start_changes_the_time_and_never_the_answer(family, shape, penalty):
    X, y, options = problem(family, *shape)
    if "groups" in penalty:
        penalty = {"feature_groups": np.arange(shape[1]) // 3}
    options |= penalty | {"tol": 1e-10}
    cold = fit_path(X, y, alphas=0.01, **options)[0]
    wrong = fit_path(X[::-1] / 1e3, y, alphas=0.02, **options)[0]
    for start in (wrong, fit_path(X, y, alphas=0.03, **options)[0], cold):
        warm = fit_path(X, y, alphas=0.01, start=start, **options)[0]
        assert warm.gap <= 1e-10
        assert_close(warm.coef, cold.coef, 1e-3)
    assert warm._solutions.steps <= max(cold._solutions.steps, 3)


def test_estimators_start_warm():
    X, y = classes(400, 30, 7)
    for model in (LogisticRegression(warm_start=True), LogisticRegression("l1", warm_start=True)):
        cold = np.max(model.fit(X, y).n_iter_)
        assert np.max(model.fit(X, y).n_iter_) < cold
        assert model.fit(X[:, :5], y).coef_.shape[-1] == 5
    with pytest.raises(TypeError, match="start must be a Model"):
        fit_path(X, y, start=np.zeros(30))
