"""Losses, standard errors and scores mean the same under every plan of folds and every scorer."""

import tracemalloc

import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy import sparse
from sklearn.metrics import d2_tweedie_score
from sklearn.model_selection import KFold, LeaveOneOut

import regfast
from regfast import cv_path, fit_path

pytestmark = pytest.mark.filterwarnings("ignore:the validation loss is still falling")

rng = np.random.default_rng(14)
X = rng.normal(size=(90, 5))
Y = X[:, 1] - X[:, 3] + rng.normal(size=90)
WEIGHTS, EXPOSURE = rng.uniform(0.5, 2, 90), rng.uniform(1, 40, 90)
COUNTS = rng.poisson(EXPOSURE * np.exp(X[:, 1] / 2 - 1))
FOLDS = list(KFold(3).split(X))


def test_the_same_folds_again_are_no_new_evidence():
    once, often = (cv_path(X, Y, cv=FOLDS * times, alphas=5) for times in (1, 6))
    assert_allclose(often.mean_loss, once.mean_loss)
    assert_allclose(often.se_loss, once.se_loss, rtol=0.2)


def test_folds_that_split_a_group_are_not_taken_in_silence():
    with pytest.raises(ValueError, match="group"):
        cv_path(X, Y, cv=FOLDS, groups=np.arange(90) % 9)


def test_cox_training_and_validation_losses_share_a_scale():
    times = np.random.default_rng(0).exponential(np.exp(-Y))
    cv = cv_path(X, regfast.Surv(times, X[:, 0] < 1), family="cox", alphas=[50, 0.1], cv=5)
    assert cv.train_loss[0] == pytest.approx(cv.mean_loss[0], rel=0.02)


def test_cox_risks_do_not_depend_on_a_columns_origin():
    y = regfast.Surv(np.random.default_rng(0).exponential(np.exp(-Y)), X[:, 0] < 1)
    near, far = (regfast.CoxRegression(0.01).fit(Z, y).predict(Z) for Z in (X, X + 5000))
    assert_allclose(far, near, rtol=1e-3)


def test_the_null_model_of_a_score_has_the_offset():
    offset = np.log(EXPOSURE)
    model = regfast.GLMRegressor(0.01, family="poisson").fit(X, COUNTS, offset=offset)
    means = model.predict(X, offset=offset), EXPOSURE * COUNTS.sum() / EXPOSURE.sum()
    left, null = (1 - d2_tweedie_score(COUNTS, each, power=1) for each in means)
    assert model.score(X, COUNTS, offset=offset) == pytest.approx(1 - left / null)


def test_a_scorers_model_knows_the_offset_of_its_rows():
    def score(model, X, y):
        return -np.mean(np.square(y - model.linear_predictor(X)))

    options = {"cv": FOLDS, "alphas": [0.3, 0.03]}
    scored = cv_path(X, Y + EXPOSURE, offset=EXPOSURE, scoring=score, **options)
    assert_allclose(scored.mean_loss, cv_path(X, Y, **options).mean_loss, rtol=1e-5)


def test_ridge_applies_the_one_se_rule_to_r2():
    by_r2, by_error = (regfast.RidgeCV(rule="1se", scoring=s).fit(X, Y) for s in ("r2", None))
    assert by_r2.alpha_ == by_error.alpha_ > by_error.cv_.alpha_min


def test_ridge_chooses_well_when_no_fold_has_an_r2():
    split, direct = (regfast.RidgeCV([1e4, 3, 1e-4], cv=cv) for cv in (LeaveOneOut(), None))
    assert split.fit(X[:30], Y[:30]).alpha_ == direct.fit(X[:30], Y[:30]).alpha_ < 1e4


@pytest.mark.parametrize("scoring", ["neg_max_error", lambda m, X, y: -np.ptp(m.predict(X) - y)])
def test_a_score_that_takes_no_weights_still_chooses(scoring):
    model = regfast.RidgeCV([1e5, 0.1], cv=FOLDS, scoring=scoring)
    assert model.fit(X, X[:, 2], WEIGHTS).alpha_ == 0.1


@pytest.mark.parametrize("scoring", ["neg_log_loss", lambda m, X, y: np.mean(m.predict(X) == y)])
def test_weighted_classes_are_scored_in_folds_that_lack_one(scoring):
    labels = np.where(np.arange(90) % 30 < [2] * 60 + [0] * 30, 2, Y > 0)
    model = regfast.LogisticRegressionCV(Cs=2, cv=FOLDS, class_weight="balanced", scoring=scoring)
    assert np.isfinite(model.fit(X, labels, WEIGHTS).cv_.fold_losses).all()


def test_a_classifiers_splitter_is_shown_the_rows():
    class Watching(KFold):
        def split(self, X, y=None, groups=None):
            seen.append(np.asarray(X))
            return super().split(X)

    seen = []
    regfast.LogisticRegressionCV(Cs=2, cv=Watching(3), scoring="neg_log_loss").fit(X, Y > 0)
    assert_allclose(seen[-1], X)


@pytest.mark.parametrize(("n", "cv", "allowed"), [(200_000, None, 20), (1500, 1500, 200)])
def test_memory_does_not_grow_as_rows_times_penalties_or_folds(n, cv, allowed):
    """`allowed` counts copies of X. Indices for every fold would be 375, and residuals 25 each."""
    Z = np.random.default_rng(0).normal(size=(n, 4))
    model = regfast.RidgeCV() if cv is None else regfast.LassoCV(alphas=[0.1], cv=cv)
    regfast.RidgeCV().fit(X, Y)  # the imports
    tracemalloc.start()
    try:
        model.fit(Z, Z[:, 0] + np.sin(np.arange(n)))
        assert tracemalloc.get_traced_memory()[1] < allowed * Z.nbytes
    finally:
        tracemalloc.stop()


def test_stability_asks_a_half_for_no_more_than_it_can_select():
    wide = np.random.default_rng(0).normal(size=(40, 3000))
    assert regfast.stability_selection(wide, wide[:, 7], n_pairs=2).max_nonzero < 20


def test_ridge_without_a_decomposition_has_the_grid_and_freedom_of_one():
    rng = np.random.default_rng(0)
    S = sparse.random_array((1200, 1050), density=0.015, random_state=rng, format="csc")
    y = S @ np.cos(np.arange(1050)) + np.sin(np.arange(1200))
    estimated, exact = (fit_path(Z, y, l1_ratio=0, alphas=[0.5]) for Z in (S, S.toarray()))
    assert_allclose(estimated.degrees_of_freedom, exact.degrees_of_freedom, rtol=0.03)
    grids = [fit_path(Z, y, l1_ratio=0, alphas=2).alphas for Z in (S, S.toarray())]
    assert_allclose(*grids, rtol=0.5)
