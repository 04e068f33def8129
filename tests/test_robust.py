"""Huber and quantile fits, against linear programs and gaps worked out here."""

import pickle

import dask.array as da
import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from scipy import optimize, sparse
from sklearn.exceptions import ConvergenceWarning
from sklearn.model_selection import KFold

import regfast
from regfast import Huber, Quantile, cv_path, fit_path


def problem(n, p, seed=0):
    rng = np.random.default_rng(seed)
    X = (rng.normal(size=(n, p)) + rng.normal(size=(n, 1))) * rng.uniform(0.5, 3, p)
    return X, 5 + X[:, :3] @ [1, -1, 0.5] + rng.standard_t(2, n)


def pinball(errors, q):
    return np.maximum(q * errors, (q - 1) * errors)


def spreads(X, shares):
    return np.sqrt(shares @ np.square(X - shares @ X))


def least_pinball(X, y, shares, q, l1, lower, upper):
    """The optimum of the linear program in b+, b-, the errors' two parts and the intercept."""
    n, eye = len(y), sparse.eye(len(y))
    parts = [
        (max(a, 0), max(b, 0)) for a, b in zip([*lower, *-upper], [*upper, *-lower], strict=True)
    ]
    return optimize.linprog(
        np.concatenate([l1, l1, shares * q, shares * (1 - q), [0]]),
        A_eq=sparse.hstack([sparse.csr_array(X), sparse.csr_array(-X), eye, -eye, np.ones((n, 1))]),
        b_eq=y,
        bounds=[*parts, *[(0, None)] * (2 * n), (None, None)],
    ).fun


@pytest.mark.parametrize("seed", range(16))
def test_quantile_lasso_solves_the_linear_program(seed):
    rng = np.random.default_rng(seed)
    n, p = [(40, 5), (30, 90), (900, 8), (150, 50)][seed % 4]
    (X, y), q = problem(n, p, seed), rng.choice([0.05, 0.5, 0.8])
    weights, offset = rng.integers(0, 4, n), rng.integers(0, 2, n)
    factors, lower, upper = np.ones(p), np.full(p, -np.inf), np.full(p, np.inf)
    if seed >= 8:  # ties everywhere, and dependent columns
        X, y = (X > 1) * 1.0, np.round(y / 2)
        X[:, 4] = X[:, 3]
    if seed // 4 % 2:
        factors[:2], lower[::2], upper[::3], lower[-1] = 0, 0, 0.5, 0.1
    path = fit_path(
        sparse.csc_array(X) if seed % 3 else X,
        y,
        family=Quantile(q),
        alphas=[0.2, 0.05, 0.01, 0.0],
        sample_weight=weights,
        offset=offset,
        penalty_factor=factors,
        bounds=(lower, upper),
    )
    shares = weights / weights.sum()
    for model in path:
        l1 = model.alpha * factors * spreads(X, shares)
        reached = shares @ pinball(y - model.predict(X, offset), q) + l1 @ np.abs(model.coef)
        best = least_pinball(X, y - offset, shares, q, l1, lower, upper)
        assert reached == pytest.approx(best, abs=1e-8)
        assert model.gap < 1e-9


def test_without_an_intercept_the_empty_model_has_the_pinball_loss_of_y():
    X, y = problem(50, 4)
    model = fit_path(X, y, family=Quantile(0.3), fit_intercept=False, alphas=0.01)[0]
    left = pinball(y - model.predict(X), 0.3).sum() / pinball(y, 0.3).sum()
    assert model.deviance_ratio == pytest.approx(1 - left)


def test_a_tall_quantile_fit_is_an_optimal_vertex():
    X, y = problem(30_000, 6)
    errors = y - fit_path(X, y, family=Quantile(0.2), alphas=0.0)[0].predict(X)
    X, held = np.column_stack([X, np.ones(len(X))]), np.abs(errors) < 1e-11
    slopes = np.linalg.solve(X[held].T, ((errors < 0) - 0.2)[~held] @ X[~held])
    assert -0.8 <= slopes.min() <= slopes.max() <= 0.2


@pytest.mark.parametrize("family", [Huber(1.0), Quantile(0.5)], ids=str)
def test_how_wild_a_row_is_does_not_matter(family):
    (X, y), wild = problem(300, 8), np.arange(300) % 20 == 0
    options = {"family": family, "l1_ratio": 0.5, "alphas": [0.3, 0.1, 0.01]}
    near, far = (fit_path(X, np.where(wild, size, y), **options) for size in (1e3, 1e7))
    assert_allclose(near.coefs, far.coefs, atol=2e-3)


@pytest.mark.parametrize("options", [{"max_iter": 3}, {"tol": 1e-2, "l1_ratio": 1 - 1e-9}])
@pytest.mark.filterwarnings("ignore", category=ConvergenceWarning)
def test_the_gap_of_a_rough_quantile_fit_bounds_its_true_excess(options):
    (X, y), shares, free = problem(200, 12), np.full(200, 1 / 200), np.full(12, np.inf)
    model = fit_path(X, y, family=Quantile(0.3), alphas=0.01, **options)[0]
    l1 = 0.01 * spreads(X, shares)
    reached = pinball(y - model.predict(X), 0.3).mean() + l1 @ np.abs(model.coef)
    excess = reached - least_pinball(X, y, shares, 0.3, l1, -free, free)
    assert 1e-7 < excess <= model.gap * pinball(y - np.quantile(y, 0.3), 0.3).mean()


@pytest.mark.filterwarnings("ignore:Values in x were outside bounds")  # an old SciPy's SLSQP
@pytest.mark.parametrize(
    ("l1_ratio", "size", "shape"), [(0.5, 1, (40, 6)), (0.0, 1, (20, 130)), (0.7, 3, (25, 42))]
)
def test_other_penalties_reach_the_optimum_of_the_dual(l1_ratio, size, shape):
    (X, y), (n, p), q, alpha = problem(*shape), shape, 0.3, 0.05
    groups = np.arange(p) // size if size > 1 else None
    options = {"l1_ratio": l1_ratio, "feature_groups": groups, "standardize": False}
    model = fit_path(sparse.csc_array(X), y, family=Quantile(q), alphas=alpha, **options)[0]
    l1, l2 = alpha * l1_ratio * size**0.5, alpha * (1 - l1_ratio)

    def minus_dual(slopes):
        force = (slopes @ X / n).reshape(-1, size)
        norms = np.linalg.norm(force, axis=1, keepdims=True)
        coef = (force * np.maximum(1 - l1 / np.maximum(norms, 1e-300), 0)).ravel() / l2
        return n * l2 * coef @ coef / 2 - slopes @ y, X @ coef - y

    dual = optimize.minimize(
        minus_dual,
        np.zeros(n),
        jac=True,
        method="SLSQP",
        bounds=[(q - 1, q)] * n,
        constraints={"type": "eq", "fun": np.sum, "jac": np.ones_like},
        options={"ftol": 1e-13, "maxiter": 1000},
    )
    norms = np.linalg.norm(model.coef.reshape(-1, size), axis=1)
    reached = pinball(y - model.predict(X), q).mean() + l1 * norms.sum() + l2 * norms @ norms / 2
    null = pinball(y - np.quantile(y, q, method="inverted_cdf"), q).mean()
    assert -1e-9 < reached + dual.fun / n <= model.gap * null + 1e-9
    assert model.gap <= 1e-6


@pytest.mark.parametrize("form", [np.array, sparse.csc_array])
@pytest.mark.parametrize(
    ("shape", "delta"), [((300, 10), 1.0), ((40, 120), 0.3), ((200, 40), 0.05)]
)
def test_huber_gaps(shape, delta, form):
    (X, y), rng = problem(*shape), np.random.default_rng(1)
    weights, offset = rng.uniform(0.2, 2, len(y)), rng.normal(size=len(y))
    rows, shares = {"sample_weight": weights, "offset": offset}, weights / weights.sum()
    path = fit_path(form(X), y, family=Huber(delta), alphas=25, eps=0.02, tol=1e-10, **rows)
    scale = spreads(X, shares)
    for model in path:
        errors = y - model.predict(X, offset)
        slopes = np.clip(errors, -delta, delta)
        reached = shares @ (slopes * (errors - slopes / 2)) + model.alpha * scale @ abs(model.coef)
        slopes -= shares @ slopes
        slopes /= max(
            1, abs(slopes).max() / delta, max(abs(shares * slopes @ X) / scale) / model.alpha
        )
        assert reached - shares @ (slopes * (y - offset - slopes / 2)) < 1e-7 * reached


def test_a_huge_delta_is_least_squares():
    X, y = problem(80, 6)
    huber, plain = (fit_path(X, y, family=f, tol=1e-12) for f in (Huber(1e200), "gaussian"))
    assert_allclose(huber.coefs, plain.coefs, atol=1e-6)
    assert_allclose(huber.aic, plain.aic)


@pytest.mark.parametrize("shape", [(2000, 5), (150, 300)])
def test_delta_follows_the_noise_and_not_the_signal_the_wild_rows_or_the_units(shape):
    rng = np.random.default_rng(0)
    X = rng.normal(size=shape)
    y = 10 * X[:, 0] + 2 * rng.normal(size=len(X))
    y[::25] += 1e6
    model = fit_path(X, y, family="huber", alphas=0.3)[0]
    assert model.delta == pytest.approx(1.345 * 2, rel=0.1 if len(X) > 1000 else 0.35)
    assert model.coef[0] == pytest.approx(10, abs=1)
    scaled = fit_path(X, y / 1000 + 7, family=Huber(), alphas=0.3 / 1000)[0]
    assert scaled.delta * 1000 == pytest.approx(model.delta, rel=1e-3)
    assert_allclose(scaled.coef * 1000, model.coef, atol=1e-2)


@pytest.mark.parametrize("family", [Huber(), Quantile(0.5)], ids=str)
def test_responses_without_a_robust_scale(family):
    X, y = problem(100, 4)
    assert_allclose(fit_path(X, 0 * y + 3, family=family).predict(X), 3)
    assert_allclose(
        fit_path(X, X[:, 0], family=family, alphas=0.0).coefs[0], np.eye(4)[0], atol=1e-9
    )
    mostly_zero = fit_path(X, np.where(np.arange(100) % 5, 0, y), family=family)
    assert mostly_zero.gaps.max() <= 1e-6
    assert mostly_zero.delta is None or mostly_zero.delta > 0.1


@pytest.mark.parametrize("family", [Huber(), Quantile(0.25)], ids=str)
def test_each_fold_is_a_fit_on_its_own_training_rows(family):
    X, y = problem(150, 4)
    frame = pd.DataFrame(X, columns=list("abcd")).assign(kind=np.resize(["u", "v", "w", "u"], 150))
    frame.loc[::17, "a"] = np.nan
    options = {"family": family, "alphas": [3.0, 0.3, 0.03, 0.01, 0.0], "tol": 1e-10}
    cv = cv_path(frame, y, cv=KFold(3), **options)
    for losses, (train, test) in zip(cv.fold_losses, KFold(3).split(X), strict=True):
        path = fit_path(frame.iloc[train], y[train], **options)
        errors = y[test, None] - path.predict(frame.iloc[test])
        if path.delta is None:
            expected = 2 * pinball(errors, 0.25)
        else:
            expected = errors**2 - np.maximum(abs(errors) - path.delta, 0) ** 2
        assert_allclose(losses, expected.mean(axis=0), rtol=1e-5)
    again = pickle.loads(pickle.dumps(cv))
    assert_allclose(again.best.predict(frame), cv.best.predict(frame))
    assert again.best.delta == cv.best.delta and str(again) and str(again.diagnose())


@pytest.mark.parametrize("family", [Huber(), Quantile(0.7)], ids=str)
def test_relaxed_and_adaptive_fits_and_the_estimator(family):
    X, y = problem(600, 40)
    model = regfast.GLMRegressorCV(family=family, relax=True, adaptive=True, cv=3).fit(X, y)
    assert_allclose(model.coef_[:3], [1, -1, 0.5], atol=0.3)
    assert 0.3 < model.score(X, y) < 1


@pytest.mark.parametrize("delta", [None, 0.5])
def test_huber_on_dask(delta):
    X, y = problem(400, 5)
    options = {"family": Huber(delta), "alphas": [1.0, 0.1, 0.0], "tol": 1e-10}
    lazy = fit_path(da.from_array(X, (150, -1)), da.from_array(y, 150), **options)
    held = fit_path(X, y, **options)
    assert lazy.delta == pytest.approx(held.delta)
    assert_allclose(lazy.coefs, held.coefs, atol=1e-5)


def test_bad_input_is_named():
    X, y = problem(30, 3)
    for q in (0, 1, 50, np.nan, "0.5"):
        with pytest.raises(ValueError, match="Quantile's q must be a number strictly between 0"):
            Quantile(q)
    for delta in (0, -1, np.inf, "auto"):
        with pytest.raises(ValueError, match="Huber's delta must be a number"):
            Huber(delta)
    with pytest.raises(ValueError, match="quantile must be"):
        regfast.QuantileRegressor(quantile=1.5).fit(X, y)
    with pytest.raises(ValueError, match="one column for the huber family"):
        fit_path(X, X, family="huber")
    with pytest.raises(ValueError, match=r"quantile\(0.5\)' is not supported on Dask"):
        fit_path(da.from_array(X), y, family=Quantile(0.5))
