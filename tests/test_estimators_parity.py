"""With standardize=False, and the same folds and grid, the fitted attributes are scikit-learn's."""

import inspect
import warnings

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse
from sklearn import linear_model
from sklearn.model_selection import KFold, train_test_split

import regfast
from regfast._estimators.logistic import LEGACY_LAYOUT

rng = np.random.default_rng(1)
X = rng.normal(size=(83, 6)) * rng.uniform(0.5, 2, 6) + 0.5
TARGETS = X[:, :3] @ rng.normal(size=(3, 3)) + rng.normal(size=(83, 3)) * [1, 2, 4]
Y = {
    "vector": TARGETS[:, 1],
    "column": TARGETS[:, :1],
    "several": TARGETS,
    "two": np.where(TARGETS[:, 1] > 0, "up", "down"),
    "three": (TARGETS - TARGETS.mean(axis=0)).argmax(axis=1),
}
WEIGHTS = rng.uniform(0.1, 1.5, 83)  # saga, the reference for L1, diverges with larger ones
FOLDS = {"cv": KFold(4)}
GRID = {"alphas": 12, "eps": 1e-3} | FOLDS
RIDGE = {"alphas": [10.0, 0.1, 300.0, 1.0, 30.0]}
CS = {"Cs": [1.0, 0.01, 0.1, 10.0], "scoring": "neg_log_loss"} | FOLDS
# At a small C, saga stops as soon as the coefficients are 0, before the intercept has settled.
MIXED = CS | {"Cs": [1.0, 0.3, 10.0], "l1_ratios": [0.8, 0.2], "solver": "saga", "random_state": 0}
OF_THE_SOLVER = {"n_iter_", "dual_gap_", "solver_", "eps_"}

CASES = [
    *[("Lasso", y, {"alpha": 0.2}) for y in ("vector", "column", "several")],
    ("Lasso", "several", {"alpha": 0.2, "positive": True, "fit_intercept": False}),
    ("ElasticNet", "vector", {"alpha": 0.2, "l1_ratio": 0.3, "selection": "random"}),
    ("LassoCV", "vector", GRID),
    ("LassoCV", "vector", {"alphas": [0.01, 1, 0.1], "fit_intercept": False} | FOLDS),
    ("ElasticNetCV", "vector", GRID | {"l1_ratio": [0.2, 0.9]}),
    ("ElasticNetCV", "vector", GRID | {"l1_ratio": [0.2, 0.9], "alphas": [0.01, 1, 0.1]}),
    ("MultiTaskLasso", "several", {"alpha": 0.3}),
    ("MultiTaskLasso", "column", {"alpha": 0.3}),
    ("MultiTaskElasticNet", "several", {"alpha": 0.3, "fit_intercept": False}),
    ("MultiTaskLassoCV", "several", GRID),
    ("MultiTaskElasticNetCV", "several", GRID | {"l1_ratio": [0.2, 0.9]}),
    *[("Ridge", y, {"alpha": 20}) for y in ("vector", "column", "several")],
    ("Ridge", "several", {"alpha": np.array([1, 20, 300])}),
    ("Ridge", "several", {"positive": True}),
    *[
        ("RidgeCV", y, RIDGE | options)
        for y in ("vector", "column", "several")
        for options in (
            {"store_cv_results": True},
            {"store_cv_results": True, "scoring": "r2"},
            {"scoring": "neg_mean_absolute_error"},
            FOLDS,
        )
    ],
    ("RidgeCV", "several", RIDGE | {"alpha_per_target": True}),
    *[
        (name, y, options)
        for y in ("two", "three")
        for name, options in (
            ("LogisticRegression", {"C": 0.3}),
            ("LogisticRegression", {"C": np.inf, "fit_intercept": False}),
            ("LogisticRegression", {"class_weight": "balanced"}),
            ("LogisticRegression", {"penalty": "l1", "C": 0.2, "solver": "saga"}),
            ("LogisticRegression", {"l1_ratio": 1, "alpha": 5.0, "solver": "saga"}),
            ("LogisticRegressionCV", CS),
            ("LogisticRegressionCV", {"alphas": 5, "scoring": "neg_log_loss"} | FOLDS),
            ("LogisticRegressionCV", CS | {"class_weight": "balanced", "fit_intercept": False}),
            ("LogisticRegressionCV", CS | {"refit": False, "use_legacy_attributes": False}),
            ("LogisticRegressionCV", MIXED),
            ("LogisticRegressionCV", MIXED | {"use_legacy_attributes": False}),
        )
    ],
]


def assert_same(ours, theirs, name):
    if isinstance(theirs, dict):
        assert list(ours) == list(theirs), name
        ours, theirs = list(ours.values()), list(theirs.values())
    assert np.shape(ours) == np.shape(theirs), name
    if np.asarray(theirs).dtype.kind != "f":
        assert_array_equal(ours, theirs, err_msg=name)
    elif name not in OF_THE_SOLVER:
        assert_allclose(ours, theirs, rtol=1e-4, atol=2e-5, err_msg=name)


@pytest.mark.filterwarnings("ignore:the validation loss is still falling")
@pytest.mark.parametrize("weights", [None, WEIGHTS], ids=["unweighted", "weighted"])
@pytest.mark.parametrize(("name", "kind", "options"), CASES)
def test_fitted_attributes(name, kind, options, weights):
    if not set(options) <= set(getattr(linear_model, name)().get_params()):
        pytest.skip("this scikit-learn lacks a parameter")
    if name == "LogisticRegressionCV" and "class_weight" in options and not LEGACY_LAYOUT:
        pytest.skip("from 1.10, scikit-learn's scores also weight the held-out rows by class")
    y = Y[kind]
    tol = 1e-10 if "solver" in options else 1e-12
    tight = {} if name == "RidgeCV" else {"tol": tol}
    with warnings.catch_warnings(action="ignore"):
        patient = {"max_iter": 20_000} if tight else {}
        theirs = getattr(linear_model, name)(**options, **tight, **patient).fit(X, y, weights)
    ours = getattr(regfast, name)(**options, standardize=False, tol=tol).fit(X, y, weights)
    for attribute, value in vars(theirs).items():
        if attribute.endswith("_") and not attribute.startswith("_"):
            mine = getattr(ours, attribute)
            if attribute not in OF_THE_SOLVER:
                assert_same(mine, value, attribute)
            elif value is not None:
                assert np.shape(mine) == np.shape(value), attribute
    for method in ("predict", "predict_proba", "predict_log_proba", "decision_function"):
        if hasattr(theirs, method):
            assert_same(getattr(ours, method)(X), getattr(theirs, method)(X), method)
    assert ours.score(X, y) == pytest.approx(theirs.score(X, y), abs=1e-5)


@pytest.mark.parametrize("name", sorted({case[0] for case in CASES}))
def test_every_parameter_is_accepted_in_its_place(name):
    ours, theirs = (inspect.signature(getattr(m, name)).parameters for m in (regfast, linear_model))
    assert set(theirs) <= set(ours)
    positional = [
        [k for k, p in each.items() if p.kind != p.KEYWORD_ONLY] for each in (ours, theirs)
    ]
    assert positional[0] == positional[1] or (positional[0], positional[1]) == (["penalty"], [])


@pytest.mark.parametrize("name", ["Lasso", "Ridge", "RidgeCV", "LogisticRegression"])
def test_sparse_input_is_its_dense_form(name):
    y = Y["three" if "Logistic" in name else "several"]
    thin, model = X * (X > 0.5), getattr(regfast, name)(tol=1e-12)
    expected = model.fit(thin, y).predict(thin)
    thin = sparse.csr_array(thin)
    assert_allclose(model.fit(thin, y).predict(thin), expected, atol=1e-6)


def test_the_forty_feature_problem():
    rng = np.random.default_rng(0)
    X = rng.normal(size=(100, 40))
    y = X[:, :5] @ [3, -2, 1.5, 0.4, -1.8] + 0.5 * rng.normal(size=100)
    X, X_test, y, y_test = train_test_split(X, y, test_size=0.3, random_state=0)
    search = {"alphas": np.logspace(-4, 2, 40), "cv": KFold(5)}
    for model, expected in [
        (regfast.LassoCV(**search), (0.05878, 0.98305, 13)),
        (regfast.LassoCV(**search, rule="1se"), (0.08377, 0.98207, 11)),
    ]:
        model.fit(X, y)
        found = model.alpha_, model.score(X_test, y_test), np.count_nonzero(model.coef_)
        assert_allclose(found, expected, atol=1e-5)


@pytest.mark.parametrize("mix", [0.0, 0.4, 1.0])
def test_conversion_from_glmnet(mix):
    """glmnet fits y / sd(y) at lambda / sd(y), with factors that average 1, and scales back."""
    y, lam, factors = Y["vector"], 0.3, np.array([1, 2, 3, 1, 2, 3])
    scale, factors = y.std(), factors / factors.mean()
    alpha = lam * (mix + (1 - mix) / scale)
    model = regfast.ElasticNet(alpha, l1_ratio=lam * mix / alpha, penalty_factor=factors, tol=1e-14)
    residuals = (y - model.fit(X, y).predict(X)) / scale
    b, strength = model.coef_ * X.std(axis=0) / scale, lam / scale * factors
    pull = (X / X.std(axis=0)).T @ residuals / len(y) - strength * (1 - mix) * b
    assert_allclose(pull[b != 0], (strength * mix * np.sign(b))[b != 0], atol=1e-7)
    assert (np.abs(pull) <= strength * mix + 1e-7).all()


def test_penalty_scales():
    def coef(y, **options):
        return regfast.fit_path(X, y, tol=1e-12, **options).coefs[0]

    n, y, labels = len(X), Y["vector"], Y["two"]
    assert_allclose(regfast.Ridge(20).fit(X, y).coef_, coef(y, alphas=20 / n, l1_ratio=0))
    model = regfast.LogisticRegression(C=0.2, l1_ratio=0.5, tol=1e-12).fit(X, labels)
    expected = coef(labels, family="binomial", alphas=1 / (0.2 * n), l1_ratio=0.5)
    assert_allclose(model.coef_[0], expected, atol=1e-6)
    counts, plain = np.exp(y / 5), {"standardize": False, "l1_ratio": 0, "tol": 1e-12}
    theirs = linear_model.PoissonRegressor(alpha=0.3, tol=1e-10).fit(X, counts)
    ours = regfast.GLMRegressor(0.3, family="poisson", **plain).fit(X, counts)
    assert_allclose(ours.coef_, theirs.coef_, atol=1e-6)
