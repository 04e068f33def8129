"""Gaussian cross-validation against brute-force pipelines of a scaler and a model."""

import pickle
import warnings

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from oracle import assert_certified, assert_close, assert_same_path
from problems import SHAPES, STORAGES, option_sets, regression, weights
from sklearn import metrics, model_selection
from sklearn.linear_model import ElasticNet, Ridge
from sklearn.model_selection import KFold
from sklearn.preprocessing import StandardScaler

from regfast import CrossValidation, cv_path, fit_path

# Short grids keep the brute force quick, and may well have their minimum at an edge.
pytestmark = pytest.mark.filterwarnings("ignore:.*(grid|alphas):UserWarning")

GRID = [3, 1, 0.3, 0.1, 0.03]
TIGHT = {"alphas": GRID, "tol": 1e-12}
X, y = regression()


def brute_force(X, y, folds, l1_ratio=1, w=None, metric=metrics.mean_squared_error):
    w = np.ones(len(y)) if w is None else w
    losses = np.empty((len(folds), len(GRID)))
    for k, (train, test) in enumerate(folds):
        Z = StandardScaler().fit(X[train], sample_weight=w[train]).transform(X)
        for i, alpha in enumerate(GRID):
            model = ElasticNet(alpha, l1_ratio=l1_ratio, tol=1e-12, max_iter=10**5)
            model = model if l1_ratio else Ridge(alpha * w[train].sum())
            model.fit(Z[train], y[train], sample_weight=w[train])
            losses[k, i] = metric(y[test], model.predict(Z[test]), sample_weight=w[test])
    return losses


@pytest.mark.parametrize("weighted", [False, True])
@pytest.mark.parametrize("l1_ratio", [1, 0.5, 0])
@pytest.mark.parametrize("shape", SHAPES)
def test_fold_losses_in_every_storage(shape, l1_ratio, weighted):
    X, y = regression(*SHAPES[shape])
    w, folds = weights(len(y)) if weighted else None, list(KFold(4).split(X))
    expected = brute_force(X, y, folds, l1_ratio, w)
    for name, store in STORAGES.items():
        result = cv_path(store(X), y, cv=folds, l1_ratio=l1_ratio, sample_weight=w, **TIGHT)
        assert_allclose(result.fold_losses, expected, rtol=1e-4, err_msg=name)


@pytest.mark.parametrize("storage", ["C", "F", "csc"])
@pytest.mark.parametrize("place", ["X", "y"])
@pytest.mark.parametrize("l1_ratio", [1, 0])
@pytest.mark.parametrize("shape", SHAPES)
def test_a_huge_outlier_does_not_leak_out_of_its_fold(shape, l1_ratio, place, storage):
    X, y = regression(*SHAPES[shape])
    (X[:, 0] if place == "X" else y)[2] = 1e10
    folds = list(KFold(4).split(X))
    result = cv_path(STORAGES[storage](X), y, cv=folds, l1_ratio=l1_ratio, alphas=GRID)
    # With y of 1e10 in training, `tol` allows almost any fit; the first fold trains without it.
    checked = folds if place == "X" else folds[:1]
    expected = brute_force(X, y, checked, l1_ratio)
    assert_allclose(result.fold_losses[: len(checked)], expected, rtol=1e-2)


@pytest.mark.parametrize("shape", SHAPES)
@pytest.mark.parametrize(
    "option", ["raw", "no_intercept", "everything_lasso", "everything_ridge", "box"]
)
def test_options_reach_every_fold(shape, option):
    X, y = regression(*SHAPES[shape])
    options = option_sets(*X.shape)[option]
    result = cv_path(X, y, cv=KFold(3), **options, **TIGHT)
    assert_certified(result.path, X, y, **options)
    w, offset = options.pop("sample_weight", np.ones(len(y))), options.pop("offset", 0 * y)
    for losses, (train, test) in zip(result.fold_losses, KFold(3).split(X), strict=True):
        path = fit_path(X[train], (y - offset)[train], sample_weight=w[train], **options, **TIGHT)
        errors = (y - offset)[test, None] - path.predict(X[test])
        assert_allclose(losses, np.average(errors**2, axis=0, weights=w[test]), rtol=1e-4)


@pytest.mark.parametrize("shape", SHAPES)
@pytest.mark.parametrize(
    "splitter",
    [
        KFold(3, shuffle=True, random_state=1),
        model_selection.ShuffleSplit(3, train_size=0.5, test_size=0.3, random_state=0),
        model_selection.RepeatedKFold(n_splits=2, n_repeats=2, random_state=0),
        model_selection.TimeSeriesSplit(2, gap=1),
        model_selection.GroupKFold(3),
    ],
    ids=lambda splitter: type(splitter).__name__,
)
def test_splitters(shape, splitter):
    X, y = regression(*SHAPES[shape])
    groups = np.arange(len(y)) % 7 if "Group" in type(splitter).__name__ else None
    result = cv_path(X, y, cv=splitter, groups=groups, **TIGHT)
    expected = brute_force(X, y, list(splitter.split(X, y, groups)))
    assert_allclose(result.fold_losses, expected, rtol=1e-4)


def test_a_training_row_listed_twice_counts_twice():
    folds = [(np.r_[0:80, 0:30], np.r_[80:120]), (np.r_[40:120, 50:60], np.r_[0:40])]
    result = cv_path(X, y, cv=folds, **TIGHT)
    assert_allclose(result.fold_losses, brute_force(X, y, folds), rtol=1e-4)


def test_a_number_of_folds_keeps_groups_together():
    groups = np.resize(list("abcd"), len(y))
    expected = brute_force(X, y, list(model_selection.LeaveOneGroupOut().split(X, y, groups)))
    result = cv_path(X, y, cv=4, groups=groups, **TIGHT)
    assert_allclose(np.sort(result.fold_losses, axis=0), np.sort(expected, axis=0), rtol=1e-4)


def test_leave_one_out_lasso():
    X, y = regression(14, 5, density=1)
    expected = brute_force(X, y, list(model_selection.LeaveOneOut().split(X)))
    assert_close(cv_path(X, y, cv="loo", **TIGHT).fold_losses, expected, 1e-4)


def test_default_folds_are_ten_and_seeded():
    first, again, other = (cv_path(X, y, random_state=s, **TIGHT).fold_losses for s in (0, 0, 1))
    assert first.shape == (10, len(GRID))
    assert_array_equal(first, again)
    assert not np.allclose(first, other)


@pytest.mark.parametrize("shape", SHAPES)
@pytest.mark.parametrize("storage", ["C", "csc"])
def test_results_do_not_depend_on_n_jobs(shape, storage):
    X, y = regression(*SHAPES[shape])
    one, three = (cv_path(STORAGES[storage](X), y, alphas=20, n_jobs=k) for k in (1, 3))
    assert_allclose(one.fold_losses, three.fold_losses, rtol=1e-9)


def test_summaries_follow_their_definitions():
    w, folds = weights(len(y)), list(KFold(7).split(X))
    result = cv_path(X, y, cv=folds, sample_weight=w, tol=1e-12)
    totals = [w[test].sum() for _, test in folds]
    mean = np.average(result.fold_losses, axis=0, weights=totals)
    se = np.sqrt(np.average((result.fold_losses - mean) ** 2, axis=0, weights=totals) / 6)
    assert_allclose(result.mean_loss, mean)
    assert_allclose(result.se_loss, se)
    best = mean.argmin()
    one_se = np.argmax(mean <= mean[best] + se[best])
    assert one_se < best
    assert (result.alpha_min, result.alpha_1se) == tuple(result.alphas[[best, one_se]])
    assert_same_path(result.path, fit_path(X, y, sample_weight=w, tol=1e-12))
    assert_array_equal(result.best.coef, result.path.coefs[best])
    assert_array_equal(result.one_se.coef, result.path.coefs[one_se])
    # The folds' training errors average to nearly that of the fit on all rows.
    in_sample = np.average((y[:, None] - result.path.predict(X)) ** 2, axis=0, weights=w)
    assert_allclose(result.train_loss, in_sample, rtol=0.05)


def test_result_is_frozen_picklable_and_holds_no_rows():
    X, y = regression(20_000, 5)
    result = cv_path(X, y, cv=3, alphas=GRID)
    assert isinstance(result, CrossValidation)
    assert len(pickle.dumps(result)) < y.nbytes / 10
    assert_array_equal(pickle.loads(pickle.dumps(result)).mean_loss, result.mean_loss)
    with pytest.raises(AttributeError):
        result.alpha_min = 1


@pytest.mark.parametrize("weighted", [False, True])
@pytest.mark.parametrize(
    ("scoring", "metric", "sign"),
    [
        ("r2", metrics.r2_score, -1),
        ("neg_mean_squared_error", metrics.mean_squared_error, 1),
        ("neg_mean_absolute_error", metrics.mean_absolute_error, 1),
        (metrics.make_scorer(metrics.d2_absolute_error_score), metrics.d2_absolute_error_score, -1),
    ],
)
def test_losses_are_minus_the_score(scoring, metric, sign, weighted):
    w, folds = weights(len(y)) if weighted else None, list(KFold(3).split(X))
    result = cv_path(X, y, cv=folds, scoring=scoring, sample_weight=w, **TIGHT)
    assert_close(result.fold_losses, sign * brute_force(X, y, folds, w=w, metric=metric), 1e-4)
    assert result.alpha_1se >= result.alpha_min == GRID[result.mean_loss.argmin()]


def test_a_plain_function_as_scorer():
    def scorer(model, X, y):
        return -np.mean((y - model.predict(X)) ** 2)

    result = cv_path(X, y, cv=KFold(3), scoring=scorer, **TIGHT)
    assert_allclose(result.fold_losses, brute_force(X, y, list(KFold(3).split(X))), rtol=1e-4)


@pytest.mark.parametrize("mixes", [[0, 0.5, 1], [1, 0.1], [0.2]], ids=str)
def test_the_best_l1_ratio_is_chosen(mixes):
    X, y = regression(*SHAPES["wide"])
    losses = {mix: brute_force(X, y, list(KFold(5).split(X)), mix) for mix in mixes}
    best = min(mixes, key=lambda mix: losses[mix].mean(axis=0).min())
    result = cv_path(X, y, cv=KFold(5), l1_ratio=mixes, **TIGHT)
    assert result.l1_ratio == best
    assert_allclose(result.fold_losses, losses[best], rtol=1e-4)
    assert_certified(result.path, X, y, l1_ratio=best)


@pytest.mark.parametrize(
    ("name", "value"),
    [
        *[("cv", value) for value in (1, len(y) + 1, "all", [], [([0, 1, 2], [len(y)])])],
        *[("l1_ratio", value) for value in ([], [0.5, 2])],
        ("groups", [0, 1]),
        ("scoring", "nonsense"),
    ],
)
def test_bad_value(name, value):
    with pytest.raises(ValueError, match=rf"\b{name}\b"):
        cv_path(X, y, **{name: value})


def test_forty_feature_problem():
    rng = np.random.default_rng(0)
    X = rng.normal(size=(100, 40))
    y = X[:, :5] @ [3, -2, 1.5, 0.4, -1.8] + 0.5 * rng.normal(size=100)
    X, X_test, y, y_test = model_selection.train_test_split(X, y, test_size=0.3, random_state=0)
    grid, scaler = np.logspace(-4, 2, 40), StandardScaler().fit(X)
    with warnings.catch_warnings(action="error"):
        honest = cv_path(X, y, cv=KFold(5), alphas=grid)
        leaky = cv_path(scaler.transform(X), y, cv=KFold(5), alphas=grid, standardize=False)
    # The ridge figure is on the sum-of-squares scale: folds train on 56 rows, the refit on 70.
    ridge = cv_path(X, y, cv=KFold(5), l1_ratio=0, alphas=grid / 56, scoring="r2")
    assert ridge.alpha_min * 56 == pytest.approx(0.70170, abs=1e-5)
    for model, rows, alpha, r2, nonzero in [
        (leaky.best, scaler.transform(X_test), 0.04125, 0.98374, 17),
        (honest.best, X_test, 0.05878, 0.98305, 13),
        (honest.one_se, X_test, 0.08377, 0.98207, 11),
        (fit_path(X, y, l1_ratio=0, alphas=0.7017 / 70)[0], X_test, 0.7017 / 70, 0.97435, 40),
        (fit_path(X, y, l1_ratio=0.5, alphas=0.05)[0], X_test, 0.05, 0.98026, 25),
    ]:
        assert model.alpha == pytest.approx(alpha, abs=1e-5)
        assert metrics.r2_score(y_test, model.predict(rows)) == pytest.approx(r2, abs=2e-5)
        assert np.count_nonzero(model.coef) == nonzero
