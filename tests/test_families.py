"""Classes, counts and amounts: optimality, references, predictions and folds."""

import pickle

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from oracle import Oracle, assert_certified, assert_close, assert_same_path, models
from problems import OPTIONS, SHAPES, STORAGES, glm, option_sets, weights
from scipy import special, stats
from sklearn import metrics
from sklearn.linear_model import LogisticRegression, TweedieRegressor
from sklearn.model_selection import KFold, cross_val_score
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

from regfast import Tweedie, cv_path, fit_path

POWERS = {"poisson": 1, "gamma": 2}
families = pytest.mark.parametrize(
    "family", ["binomial", "poisson", "gamma", Tweedie(1.5), "multinomial"], ids=str
)
classifiers = pytest.mark.parametrize("family", ["binomial", "multinomial"])
any_edge = pytest.mark.filterwarnings("ignore:.*(grid|alphas):UserWarning")
TIGHT = {"alphas": [0.1, 0.03, 0.01], "tol": 1e-12}


def family_options(family, X, name):
    options = {**option_sets(*X.shape)[name], "family": family}
    if family == "multinomial" and "offset" in options:
        # An offset shared by all classes would cancel in the softmax.
        options["offset"] = np.outer(options["offset"], [1, 0, -0.5])
    return options


def logistic(alpha, n, l1_ratio):
    solver = "saga" if l1_ratio else "newton-cg"
    peer = LogisticRegression(C=1 / (n * alpha), l1_ratio=l1_ratio, solver=solver, random_state=0)
    return make_pipeline(StandardScaler(), peer.set_params(tol=1e-10, max_iter=10**5))


@families
@pytest.mark.parametrize("option", OPTIONS)
@pytest.mark.parametrize(("shape", "storage"), [("tall", "C"), ("wide", "F"), ("wide", "csc")])
def test_every_option(family, shape, storage, option):
    X, y = glm(family, *SHAPES[shape])
    options = family_options(family, X, option)
    assert_certified(fit_path(STORAGES[storage](X), y, alphas=6, **options), X, y, **options)


@families
@pytest.mark.parametrize("storage", STORAGES)
def test_every_storage_at_a_tight_tolerance(family, storage):
    X, y = glm(family)
    options = family_options(family, X, "everything_lasso")
    path = fit_path(STORAGES[storage](X), y, **options, **TIGHT)
    assert_certified(path, X, y, tol=1e-12, **options)
    assert max(map(Oracle(X, y, **options).kkt_violation, models(path))) < 1e-4


@families
@pytest.mark.parametrize("option", ["lasso", "raw", "offset", "everything_elastic_net"])
def test_grid_and_deviance_ratio(family, option):
    X, y = glm(family)
    options = family_options(family, X, option)
    path, oracle = fit_path(X, y, alphas=5, tol=1e-12, **options), Oracle(X, y, **options)
    assert not path.coefs[0][..., options.get("penalty_factor", np.ones(12)) > 0].any()
    assert path.alphas[0] == pytest.approx(oracle.entry_penalty(path[0]), rel=1e-5)
    expected = [1 - oracle.loss(model) / oracle.null for model in models(path)]
    assert_allclose(path.deviance_ratio, expected, atol=1e-7)


@classifiers
@pytest.mark.parametrize("l1_ratio", [1, 0.5, 0])
@pytest.mark.filterwarnings("ignore:.C. was deprecated")
def test_classes_match_scikit_learn(family, l1_ratio):
    X, y = glm(family)
    model = fit_path(X, y, family=family, l1_ratio=l1_ratio, alphas=0.02, tol=1e-12)[0]
    peer = logistic(0.02, len(y), l1_ratio).fit(X, y)
    assert_close(model.coef, peer[-1].coef_.squeeze() / X.std(axis=0), 1e-4)
    expected = peer.predict_proba(X)
    assert_close(model.predict(X), expected[:, 1] if family == "binomial" else expected, 1e-4)


@pytest.mark.parametrize("alpha", [0.1, 0.0])
@pytest.mark.parametrize("family", [*POWERS, Tweedie(1.2), Tweedie(1.8)], ids=str)
def test_log_links_match_scikit_learn(family, alpha):
    X, y = glm(family)
    w, power = weights(len(y)), POWERS[family] if isinstance(family, str) else family.power
    options = {"l1_ratio": 0, "standardize": False, "sample_weight": w, "tol": 1e-12}
    model = fit_path(X, y, family=family, alphas=alpha, **options)[0]
    peer = TweedieRegressor(power=power, link="log", alpha=alpha, solver="newton-cholesky")
    peer.set_params(tol=1e-10).fit(X, y, sample_weight=w)
    assert_close(model.coef, peer.coef_, 1e-4)
    assert_close(model.predict(X), peer.predict(X), 1e-4)


@pytest.mark.parametrize("name", POWERS)
def test_tweedie_includes_poisson_and_gamma(name):
    X, y = glm(name)
    assert_same_path(*(fit_path(X, y, family=f, **TIGHT) for f in (Tweedie(POWERS[name]), name)))


@families
def test_integer_weights_are_repeated_rows(family):
    X, y = glm(family)
    counts = np.arange(len(y)) % 4
    repeated = fit_path(X.repeat(counts, axis=0), y.repeat(counts), family=family, **TIGHT)
    weighted = fit_path(X, y, family=family, sample_weight=counts, **TIGHT)
    assert_close(weighted.coefs, repeated.coefs, 1e-4)
    assert_close(weighted.predict(X), repeated.predict(X), 1e-4)


def test_proportions_with_weights_are_grouped_trials():
    X, _ = glm("binomial")
    trials = np.arange(len(X)) % 5 + 1
    wins = np.random.default_rng(0).binomial(trials, special.expit(X[:, 0]))
    grouped = fit_path(X, wins / trials, family="binomial", sample_weight=trials, **TIGHT)
    outcomes = np.concatenate([np.arange(n) < k for n, k in zip(trials, wins, strict=True)])
    single = fit_path(X.repeat(trials, axis=0), outcomes, family="binomial", **TIGHT)
    assert_same_path(grouped, single, 1e-4)


@pytest.mark.parametrize(
    "labels", [["no", "yes"], [False, True], [-1, 1], [2.5, 7], ["a", "b", "c"], [-4, 0, 30]]
)
def test_labels_are_taken_in_sorted_order(labels):
    family = "binomial" if len(labels) == 2 else "multinomial"
    X, y = glm(family)
    path = fit_path(X, np.array(labels)[y.astype(int)], family=family, **TIGHT)
    assert list(path.classes) == list(path[0].classes) == labels
    assert_certified(path, X, y, family=family)


@families
def test_predictions_are_means(family):
    X, y = glm(family)
    path = pickle.loads(pickle.dumps(fit_path(X, y, family=family, **TIGHT)))
    links = {"binomial": special.expit, "multinomial": lambda eta: special.softmax(eta, axis=1)}
    mean = links[family] if family in list(links) else np.exp
    outputs = (3,) if family == "multinomial" else ()
    assert path.coefs.shape == (3, *outputs, X.shape[1])
    assert path.predict(X).shape == (len(X), 3, *outputs)
    eta = X @ path.coefs[1].T + path.intercepts[1]
    offset = np.random.default_rng(0).normal(size=eta.shape)
    assert_close(path.predict(X)[:, 1], mean(eta), 1e-10)
    assert_close(path[1].linear_predictor(X), eta, 1e-10)
    assert_close(path[1].predict(X, offset=offset), mean(eta + offset), 1e-10)


@pytest.mark.parametrize(
    ("family", "law"), [("binomial", stats.bernoulli), ("poisson", stats.poisson)]
)
def test_information_criteria(family, law):
    X, y = glm(family)
    path = fit_path(X, y, family=family, **TIGHT)
    misfit, df = -2 * law.logpmf(y[:, None], path.predict(X)).sum(axis=0), path.n_nonzero + 1
    assert_allclose(path.aic, misfit + 2 * df)
    assert_allclose(path.bic, misfit + np.log(len(y)) * df)


@any_edge
@families
@pytest.mark.parametrize("storage", ["C", "csc"])
def test_fold_losses_are_mean_deviances(family, storage):
    X, y = glm(family)
    options = family_options(family, X, "offset")
    w, offset = weights(len(y)), options["offset"]
    result = cv_path(STORAGES[storage](X), y, cv=KFold(3), sample_weight=w, **options, **TIGHT)
    for losses, fold in zip(result.fold_losses, KFold(3).split(X), strict=True):
        train, test = (
            {"X": X[i], "y": y[i], "sample_weight": w[i], "offset": offset[i]} for i in fold
        )
        path, held_out = fit_path(**train, family=family, **TIGHT), Oracle(**test, family=family)
        assert_allclose(losses, [2 * held_out.loss(model) for model in models(path)], rtol=1e-4)


@any_edge
@pytest.mark.parametrize(
    ("family", "scoring"),
    [
        *[("binomial", name) for name in ("accuracy", "roc_auc", "neg_brier_score")],
        *[("multinomial", name) for name in ("accuracy", "neg_log_loss", "f1_macro")],
    ],
)
@pytest.mark.filterwarnings("ignore:.C. was deprecated")
def test_scores_match_scikit_learn(family, scoring):
    X, y = glm(family)
    labels = [0, 1] if "brier" in scoring else ["a", "b", "c"]  # that score needs a positive label
    y, alphas = np.array(labels)[y.astype(int)], [3, 0.3, 0.03]
    options = {"cv": KFold(4), "scoring": scoring}
    result = cv_path(X, y, family=family, l1_ratio=0, alphas=alphas, tol=1e-12, **options)
    scores = [cross_val_score(logistic(alpha, 90, 0), X, y, **options) for alpha in alphas]
    assert_close(result.fold_losses, -np.transpose(scores), 1e-4)
    best = result.mean_loss.argmin()
    within = result.mean_loss <= result.mean_loss[best] + result.se_loss[best]
    assert result.alpha_1se == result.alphas[within].max()


@any_edge
@classifiers
def test_folds_are_stratified(family):
    X, _ = glm(family, 100)
    y = np.repeat([0, 1, 2 if family == "multinomial" else 1], [80, 10, 10])
    result = cv_path(X, y, family=family, cv=5, alphas=[100, 0.1])
    # Only with equal class shares in all folds does the empty model always score the same.
    shares = np.tile(np.bincount(y) / 100, (100, 1))
    assert_allclose(result.fold_losses[:, 0], 2 * metrics.log_loss(y, shares), rtol=1e-5)
    assert_array_equal(result.best.classes, np.unique(y))


def test_a_long_multinomial_path_reaches_a_tight_tolerance():
    X, y = glm("multinomial")
    path = fit_path(X, y, family="multinomial", alphas=30, tol=1e-12)
    assert_certified(path, X, y, family="multinomial", tol=1e-12)
