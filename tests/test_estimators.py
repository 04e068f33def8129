"""The estimators keep scikit-learn's conventions, and are shells over the two functions."""

import pickle
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse
from sklearn import config_context, get_config
from sklearn.base import clone
from sklearn.feature_selection import SelectFromModel
from sklearn.metrics import d2_tweedie_score, log_loss
from sklearn.model_selection import GridSearchCV, GroupKFold, KFold, cross_validate
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import FunctionTransformer, StandardScaler
from sklearn.utils import get_tags
from sklearn.utils.estimator_checks import estimator_checks_generator

import regfast
from regfast import cv_path, fit_path
from regfast._warnings import already_warned, warn

NAMES = [name for name in regfast._LAZY if "._estimators." in getattr(regfast, name).__module__]

rng = np.random.default_rng(0)
X = rng.normal(size=(90, 8)) * rng.uniform(0.5, 4, 8) + 1
SIGNAL = (X - 1) / X.std(axis=0) @ [1, -0.8, 0.6, 0, 0, 0, 0, 0]
Y = SIGNAL + rng.normal(size=90)
COUNTS = rng.poisson(np.exp(SIGNAL / 2))
SURVIVAL = np.column_stack([rng.exponential(np.exp(-SIGNAL)), rng.random(90) < 0.8])
WEIGHTS, OFFSET = rng.uniform(0.5, 2, 90), rng.normal(size=90) / 3
GROUPS = np.arange(90) % 6


def response(name):
    if "Logistic" in name or "Classifier" in name:
        return np.where(Y > 0, "yes", "no")
    if name in ("PoissonRegressor", "GammaRegressor"):
        return COUNTS + 1
    return SURVIVAL if "Cox" in name else np.column_stack([Y, COUNTS]) if "Multi" in name else Y


@pytest.mark.filterwarnings("ignore::UserWarning")  # the checks' data is tiny and degenerate
@pytest.mark.parametrize("name", NAMES)
def test_scikit_learn_checks(name):
    checks = list(estimator_checks_generator(getattr(regfast, name)()))
    assert len(checks) > 40
    for estimator, check in checks:
        title = check.func.__name__
        if "Cox" in name and "weight_equivalence" in title:
            # Efron's rule counts tied rows, and the check wants seven digits of exp(eta).
            estimator = clone(estimator).set_params(ties="breslow", tol=1e-13)
            if name.endswith("CV"):  # its rows are separable, so tiny penalties fix fewer digits
                estimator.set_params(eps=0.1)
        if "array_api" not in title:
            check(estimator)


def test_cox_weights_are_repeated_rows_under_breslows_rule():
    counts = np.arange(90) % 3
    model = regfast.CoxRegression(ties="breslow", tol=1e-12)
    repeated = clone(model).fit(X.repeat(counts, axis=0), SURVIVAL.repeat(counts, axis=0))
    assert_allclose(model.fit(X, SURVIVAL, counts).coef_, repeated.coef_, atol=1e-6)


@pytest.mark.parametrize("name", NAMES)
def test_a_fit_survives_pickling_and_holds_no_rows(name):
    model = getattr(regfast, name)().fit(X, response(name))
    stored = pickle.dumps(model)
    assert_array_equal(pickle.loads(stored).predict(X), model.predict(X))
    assert X[0].tobytes() not in stored and X[:4, 0].tobytes() not in stored


@pytest.mark.parametrize("name", NAMES)
def test_offsets_reach_the_prediction(name):
    y, estimator = response(name), getattr(regfast, name)()
    model = clone(estimator).fit(X, y, offset=OFFSET)
    linear = getattr(model, "decision_function", getattr(model, "linear_predictor", model.predict))
    expected = (X @ model.coef_.T + model.intercept_).T + OFFSET
    assert_allclose(linear(X, offset=OFFSET), expected.T.squeeze(), atol=1e-12)
    with pytest.warns(UserWarning, match="fitted with an offset"):
        model.predict(X)


@pytest.mark.parametrize(
    "options",
    [
        {"penalty_factor": [0, 1, 2, np.inf, 1, 1, 1, 1]},
        {"bounds": (-0.1, 0.2)},
        {"feature_groups": [0, 1, 1, 0, 2, 2, 3, 3]},
        {"adaptive": True},
        {"fit_intercept": False},
    ],
    ids=lambda options: next(iter(options)),
)
@pytest.mark.parametrize(
    ("name", "family", "y"),
    [
        ("ElasticNet", "gaussian", Y),
        ("GLMRegressor", "poisson", COUNTS),
        ("CoxRegression", "cox", SURVIVAL),
    ],
    ids=["gaussian", "poisson", "cox"],
)
def test_options_mean_what_they_do_in_the_functions(name, family, y, options):
    options = options | {"l1_ratio": 0.7}
    rows = {"sample_weight": WEIGHTS, "offset": OFFSET}
    own = options | ({"family": family} if family == "poisson" else {})
    model = getattr(regfast, name)(0.05, **own).fit(X, y, **rows)
    expected = fit_path(X, y, family=family, alphas=0.05, **options, **rows)[0]
    assert_array_equal(model.coef_, expected.coef)
    assert_allclose(model.predict(X, OFFSET), expected.predict(X, OFFSET))

    tuned = getattr(regfast, name + "CV")(rule="1se", alphas=20, **own).fit(X, y, **rows)
    result = cv_path(X, y, family=family, alphas=20, **options, **rows)
    assert tuned.alpha_ == tuned.cv_.alpha_1se == result.alpha_1se
    assert_array_equal(tuned.coef_, result.one_se.coef)


def test_relaxed_and_capped_searches():
    options = {"relax": True, "l1_ratio": [0.5, 1.0], "max_nonzero": 6, "cv": KFold(4)}
    model, result = regfast.ElasticNetCV(**options).fit(X, Y), cv_path(X, Y, **options)
    assert_array_equal(model.coef_, result.best.coef)
    assert model.mse_path_.shape == (*model.alphas_.shape, 4)


def test_standardising_is_a_scaler_in_a_pipeline():
    for name in ("Lasso", "Ridge", "LogisticRegression"):
        y, inside = response(name), getattr(regfast, name)(tol=1e-12)
        outside = make_pipeline(StandardScaler(), clone(inside).set_params(standardize=False))
        scaled = outside.fit(X, y)[-1].coef_
        assert_allclose(inside.fit(X, y).coef_ * X.std(axis=0), scaled, atol=1e-6)


def test_default_folds_fit_the_data():
    def n_folds(model, rows, **keywords):
        return len(model.fit(X[:rows], Y[:rows], **keywords).cv_.fold_losses)

    lasso, ridge = regfast.LassoCV(alphas=[0.5]), regfast.RidgeCV([1.0])
    assert n_folds(lasso, 90) == 10
    assert n_folds(lasso, 7) == n_folds(lasso, 90, sample_weight=np.arange(90) < 7) == 7
    assert n_folds(lasso, 90, groups=GROUPS) == n_folds(ridge, 90, groups=GROUPS) == 6
    assert n_folds(ridge, 90) == 90
    assert n_folds(ridge.set_params(bounds=(0, None)), 90) == 10


def test_meta_estimators():
    search = GridSearchCV(regfast.Lasso(), {"alpha": [0.1, 10]}).fit(X, Y)
    assert search.best_params_ == {"alpha": 0.1}
    for model in (regfast.Lasso(0.3), regfast.LassoCV(rule="1se")):
        assert SelectFromModel(model).fit(X, Y).get_support(indices=True).tolist() == [0, 1, 2]
    search = GridSearchCV(regfast.CoxRegression(), {"alpha": [0.05, 10]}).fit(X, SURVIVAL)
    assert search.best_params_ == {"alpha": 0.05} and search.best_score_ > 0.7


def test_metadata_routing():
    metadata = {"sample_weight": WEIGHTS, "offset": OFFSET, "groups": GROUPS}
    model = regfast.LassoCV(cv=GroupKFold(3))
    expected = clone(model).fit(X, Y, **metadata)
    with config_context(enable_metadata_routing=True):
        model.set_fit_request(sample_weight=True, offset=True).set_predict_request(offset=True)
        pipeline = make_pipeline(FunctionTransformer(), model).fit(X, Y, **metadata)
        assert_array_equal(pipeline.predict(X, offset=OFFSET), expected.predict(X, OFFSET))
        model.set_score_request(sample_weight=True, offset=True)
        scores = cross_validate(model, X, Y, cv=GroupKFold(2), params=metadata)["test_score"]
    assert scores.min() > 0.3


def test_predictions_follow_edited_coefficients():
    model = regfast.Lasso(0.3).fit(X, Y)
    model.coef_[7], model.intercept_ = 2.0, 5.0
    assert_allclose(model.predict(X), X @ model.coef_ + 5)


@pytest.mark.parametrize("power", [0, 1, 1.5, 2])
def test_glm_score_is_the_explained_deviance(power):
    family, y = regfast.Tweedie(power) if power else "gaussian", COUNTS + 0.5
    model = regfast.GLMRegressor(family=family).fit(X, y)
    expected = d2_tweedie_score(y, model.predict(X), sample_weight=WEIGHTS, power=power)
    assert model.score(X, y, WEIGHTS) == pytest.approx(expected)


@pytest.mark.parametrize("y", [1 / (1 + np.exp(-Y)), Y > 0, np.where(Y > 0, "b", "a")])
def test_binomial_glm(y):
    model = regfast.GLMRegressor(family="binomial").fit(X, y)
    assert model.score(X, y) == pytest.approx(model.model_.deviance_ratio)


def test_cox_scores_and_survival():
    model = regfast.CoxRegression().fit(X, SURVIVAL)
    (time, event), risk = SURVIVAL.T, X @ model.coef_
    comparable = (time[:, None] < time) & (event[:, None] > 0)
    assert model.score(X, SURVIVAL) == pytest.approx((risk[:, None] > risk)[comparable].mean())
    jumps = event / ((time >= time[:, None]) @ np.exp(risk))
    expected = np.exp(-np.outer(np.exp(risk), [jumps[time <= t].sum() for t in (0.5, 2)]))
    assert_allclose(model.predict_survival(X, [0.5, 2]), expected)


@pytest.mark.parametrize("labels", [(False, True), (-3, 7), (0.25, 0.75), ("no", "yes")])
def test_any_two_labels(labels):
    reference = regfast.LogisticRegression().fit(X, (Y > 0) * 1)
    model = regfast.LogisticRegression().fit(X, np.array(labels)[(Y > 0) * 1])
    assert_array_equal(model.predict(X), np.array(labels)[reference.predict(X)])


@pytest.mark.parametrize(
    ("model", "y", "message"),
    [
        (regfast.Lasso(-1), Y, "alpha must be a number"),
        (regfast.Lasso(positive=True, bounds=(0, 1)), Y, "positive=True or bounds"),
        (regfast.LassoCV(rule="best"), Y, "rule must be"),
        (regfast.LassoCV(), SURVIVAL, "use MultiTaskLassoCV"),
        (regfast.MultiTaskLasso(), Y, "use Lasso"),
        (regfast.Ridge([1, 2]), Y, "alpha has 2 values but y has 1"),
        (regfast.RidgeCV(cv=3, store_cv_results=True), Y, "needs leave-one-out"),
        (regfast.LogisticRegression(C=0), Y > 0, "C must be"),
        (regfast.LogisticRegression("l3"), Y > 0, "penalty must be"),
        (regfast.LogisticRegression(class_weight={0: -1}), Y > 0, "class_weight must be"),
        (regfast.LogisticRegression(), Y, "y is continuous"),
        (regfast.LogisticRegressionCV(Cs=[1, -1]), Y > 0, "each of Cs"),
        (regfast.GLMRegressor(family="cox"), SURVIVAL, "use CoxRegression"),
        (regfast.CoxRegression(), SURVIVAL[:, 1], "time, then event"),
    ],
)
def test_errors_name_the_fix(model, y, message):
    with pytest.raises(ValueError, match=message):
        model.fit(X, y)


@pytest.mark.parametrize(
    ("y", "other"), [(np.where(Y > 0, "a", "b"), np.where(Y > 0, "a", "c")), (Y > 0, 3 * (Y > 0))]
)
def test_a_binomial_score_refuses_labels_that_the_fit_never_saw(y, other):
    with pytest.raises(ValueError, match="the model's classes are"):
        regfast.GLMRegressor(family="binomial").fit(X, y).score(X, other)


def test_tags_follow_the_family_and_never_raise():
    families = {"Poisson": True, regfast.Tweedie(1.5): True, "gaussian": False, "none": False}
    for family, positive in families.items():
        assert get_tags(regfast.GLMRegressor(family=family)).target_tags.positive_only == positive


def test_a_refit_leaves_nothing_of_the_fit_before():
    model = regfast.RidgeCV(store_cv_results=True).fit(X, Y)
    assert not hasattr(model.set_params(store_cv_results=False).fit(X, Y), "cv_results_")
    model = regfast.LogisticRegression().fit(X, np.where(Y > 0, "a", "b"))
    before = model.predict(X)
    with pytest.raises(ValueError, match="NaN"):
        model.fit(X * np.nan, np.where(Y > 0, "v", "u"))
    assert (model.predict(X) == before).all()  # never the old model with the new labels


def test_repeated_work_is_silent_on_its_own_thread_only():
    with pytest.warns(UserWarning) as caught, already_warned(), ThreadPoolExecutor(1) as pool:
        warn("here")
        pool.submit(warn, "elsewhere").result()
    assert [str(each.message) for each in caught] == ["elsewhere"]


def test_a_rare_class_does_not_leave_the_model_empty():
    rng = np.random.default_rng(1)
    rows = rng.normal(size=(6000, 5))
    rare = rng.random(6000) < 1 / (1 + np.exp(4 - rows[:, 0]))
    model = regfast.LogisticRegressionCV().fit(rows[:1000], rare[:1000])
    assert model.cv_.index_min == 0  # the accuracy prefers nothing to the empty model
    assert model.coef_[0, 0] > 0.5
    empty = log_loss(rare[1000:], np.full(5000, rare[:1000].mean()))
    assert log_loss(rare[1000:], model.predict_proba(rows[1000:])) < 0.95 * empty
    told = clone(model).set_params(scoring="accuracy").fit(rows[:1000], rare[:1000])
    assert told.Cs_[0] == told.C_


@pytest.mark.parametrize(("largest_gram", "n_folds"), [(100, 200), (50, 10)])
def test_ridge_leaves_one_out_just_where_it_can_decompose(monkeypatch, largest_gram, n_folds):
    monkeypatch.setattr("regfast._data.storage.Storage.largest_gram", largest_gram)
    rows = np.random.default_rng(0).normal(size=(200, 100))
    assert len(regfast.RidgeCV([1.0]).fit(rows, rows[:, 0]).cv_.fold_losses) == n_folds


@pytest.mark.skipif("sparse_interface" not in get_config(), reason="new in scikit-learn 1.9")
@pytest.mark.parametrize("interface", ["spmatrix", "sparray"])
def test_sparse_coefficients_follow_the_configured_interface(interface):
    lasso, logistic = regfast.Lasso(0.3).fit(X, Y), regfast.LogisticRegression().fit(X, Y > 0)
    expected = logistic.predict_proba(X)
    with config_context(sparse_interface=interface):
        for coef in (lasso.sparse_coef_, logistic.sparsify().coef_):
            assert isinstance(coef, getattr(sparse, interface)) and coef.shape == (1, 8)
    assert_array_equal(logistic.predict_proba(X), expected)


def test_classes_and_curves_cannot_be_changed_in_place():
    cv = cv_path(X, Y > 0, family="binomial", alphas=5)
    for values in (cv.best.classes, cv.curves[0].fold_losses, cv.curves[0].alphas):
        with pytest.raises(ValueError, match="read-only"):
            values[0] = 1
