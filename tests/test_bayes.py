"""BayesianRidge against scikit-learn and direct algebra; penalties as priors; ridge's spectrum."""

import pickle

import numpy as np
import pytest
from matplotlib.figure import Figure
from scipy import linalg, optimize, sparse, stats
from sklearn import linear_model
from sklearn.exceptions import ConvergenceWarning
from sklearn.utils.estimator_checks import parametrize_with_checks

from regfast import BayesianRidge, fit_path

RAW = {"standardize": False, "fit_intercept": False}


def problem(n=60, p=8, seed=0):
    rng = np.random.default_rng(seed)
    X = rng.normal(1, 1, (n, p)) * np.linspace(0.5, 3, p)
    return X, 4 + X @ rng.normal(size=p) + 2 * rng.normal(size=n)


@pytest.mark.parametrize("shape", [(60, 8), (25, 40), (30, 1)])
@pytest.mark.parametrize(
    "options",
    [{}, {"fit_intercept": False}, {"alpha_1": 2, "alpha_2": 3, "lambda_1": 1, "lambda_2": 0.5}],
)
@pytest.mark.parametrize("weighted", [False, True])
def test_it_agrees_with_scikit_learn(shape, options, weighted):
    (X, y), X_new = problem(*shape), problem(*shape, seed=1)[0]
    weights = 1 + np.arange(len(y)) % 3 if weighted else None
    options = options | {"tol": 1e-11, "max_iter": 10_000}
    theirs = linear_model.BayesianRidge(**options).fit(X, y, weights)
    for table in (X, sparse.csr_array(X)):
        ours = BayesianRidge(standardize=False, **options).fit(table, y, weights)
        for name in ("coef_", "intercept_", "alpha_", "lambda_", "sigma_"):
            expected = getattr(theirs, name)
            np.testing.assert_allclose(getattr(ours, name), expected, rtol=1e-4, atol=1e-8)
        np.testing.assert_allclose(ours.coef_std_**2, theirs.sigma_.diagonal(), rtol=1e-4)
        np.testing.assert_allclose(
            ours.predict(X_new, return_std=True), theirs.predict(X_new, return_std=True), rtol=1e-4
        )


def test_it_maximises_the_marginal_likelihood():
    X, y = problem()
    flat = dict.fromkeys(["alpha_1", "alpha_2", "lambda_1", "lambda_2"], 0)
    model = BayesianRidge(compute_score=True, **flat, **RAW).fit(X, y)

    def surprise(logs):
        noise, prior = np.exp(-logs)
        return -stats.multivariate_normal(cov=noise * np.eye(60) + prior * X @ X.T).logpdf(y)

    best = optimize.minimize(surprise, np.zeros(2), method="Nelder-Mead")
    np.testing.assert_allclose([model.alpha_, model.lambda_], np.exp(best.x), rtol=1e-3)
    assert model.scores_[-1] == pytest.approx(-best.fun)
    assert len(model.scores_) == model.n_iter_ + 1
    ridge = fit_path(X, y, l1_ratio=0, alphas=model.penalty_, **RAW)
    np.testing.assert_allclose(model.coef_, ridge.coefs[0])


@pytest.mark.parametrize("y_unit", [1e-100, 1e100])
def test_units_do_not_matter(y_unit):
    X, y = problem()
    units = np.logspace(-6, 6, 8)
    expected = BayesianRidge().fit(X, y).predict(X, return_std=True)
    model = BayesianRidge().fit(X * units, y * y_unit)
    np.testing.assert_allclose(np.divide(model.predict(X * units, True), y_unit), expected)


def test_degenerate_data():
    X, y = problem()
    X[:, 1], X[:, 2] = 0.1, X[:, 0]
    model = BayesianRidge().fit(X, y)
    assert model.coef_[1] == model.coef_std_[1] == 0
    assert model.coef_[0] == pytest.approx(model.coef_[2])
    np.testing.assert_allclose(BayesianRidge().fit(X, X[:, 3]).predict(X), X[:, 3], atol=1e-4)
    assert not BayesianRidge().fit(X, np.ones(60)).coef_.any()
    mean, std = BayesianRidge().fit(np.ones((60, 2)), y).predict([[1, 1]], return_std=True)
    assert (mean[0], std[0]) == pytest.approx((y.mean(), y.std()), rel=1e-5)


def test_limits_and_display():
    X, y = problem()
    with pytest.warns(ConvergenceWarning, match="max_iter"):
        BayesianRidge(max_iter=1).fit(X, y)
    with pytest.raises(ValueError, match="lambda_2"):
        BayesianRidge(lambda_2=-1).fit(X, y)
    model = pickle.loads(pickle.dumps(BayesianRidge().fit(X, y)))
    drawn = model.plot(Figure().subplots()).lines[0].get_xdata()
    np.testing.assert_allclose(np.sort(drawn), np.sort(model.coef_ * X.std(axis=0)))


@parametrize_with_checks([BayesianRidge()])
def test_scikit_learn_conventions(estimator, check):
    check(estimator)


@pytest.mark.parametrize(
    ("prior", "l1_ratio", "alpha"),
    [(stats.norm(scale=0.2), 0, 4 / (60 * 0.2**2)), (stats.laplace(scale=0.1), 1, 4 / (60 * 0.1))],
)
def test_a_penalty_is_the_posterior_mode_under_its_prior(prior, l1_ratio, alpha):
    X, y = problem(p=2)

    def surprise(b):
        return -stats.norm.logpdf(y, X @ b, 2).sum() - prior.logpdf(b).sum()

    mode = optimize.minimize(surprise, np.ones(2), method="Nelder-Mead", tol=1e-9).x
    path = fit_path(X, y, l1_ratio=l1_ratio, alphas=alpha, tol=1e-12, **RAW)
    np.testing.assert_allclose(path.coefs[0], mode, atol=1e-5)


@pytest.mark.parametrize("shape", [(60, 8), (25, 40)])
def test_degrees_of_freedom_and_condition_number_of_ridge(shape):
    X, y = problem(*shape)
    Z = (X - X.mean(axis=0)) / X.std(axis=0)
    gram, path = Z.T @ Z / len(y), fit_path(X, y, l1_ratio=0, alphas=[10, 0.1, 1e-3])
    for k, alpha in enumerate(path.alphas):
        penalised = gram + alpha * np.eye(len(gram))
        assert path.degrees_of_freedom[k] == pytest.approx(np.linalg.solve(penalised, gram).trace())
        assert path.condition_number[k] == pytest.approx(np.linalg.cond(penalised))
    lasso = fit_path(X, y)
    assert lasso.condition_number is None
    np.testing.assert_array_equal(lasso.degrees_of_freedom, lasso.n_nonzero)


def test_wide_data_keeps_its_noise():
    """The likelihood is that of the n - 1 contrasts, which do not depend on the intercept."""
    rng = np.random.default_rng(0)
    X = rng.normal(size=(200, 400))
    y = X @ rng.normal(size=400) / 20 + rng.normal(size=200)
    model = BayesianRidge().fit(X, y)
    contrasts = linalg.null_space(np.ones((1, 200))).T
    Z = contrasts @ X / X.std(axis=0)
    values, vectors = np.linalg.eigh(Z @ Z.T)

    def surprise(logs):
        noise, prior = np.exp(-logs)
        return -stats.norm.logpdf(
            y @ contrasts.T @ vectors, 0, (noise + prior * values) ** 0.5
        ).sum()

    best = optimize.minimize(surprise, [0, 5], method="Nelder-Mead", tol=1e-9)
    np.testing.assert_allclose([model.alpha_, model.lambda_], np.exp(best.x), rtol=1e-2)
    assert 0.3 < 1 / model.alpha_ < 3
