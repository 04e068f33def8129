"""`infer`, against textbook formulas and by simulation."""

import pickle
import runpy
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from scipy import optimize, sparse
from scipy.special import expit

import regfast
from regfast import infer

STUDY = runpy.run_path(str(Path(__file__).parents[1] / "benchmarks" / "inference.py"))
FAMILIES = STUDY["FAMILIES"]


def linear(n, p, seed=0):
    rng = np.random.default_rng(seed)
    X = rng.normal(size=(n, p))
    return X, X[:, 0] - X[:, 1] + rng.normal(size=n), rng


@pytest.mark.parametrize("family", ["gaussian", "binomial", "poisson"])
@pytest.mark.parametrize("clustered", [False, True])
def test_tall_data_gets_maximum_likelihood_and_its_sandwich(family, clustered):
    X, _, rng = linear(4000, 3)
    X = X * [1, 10, 0.1] + 5
    A, offset, w = np.c_[X, np.ones(4000)], rng.normal(size=4000) / 4, rng.uniform(1, 3, 4000)
    eta = (X - 5) @ [0.5, 0.02, 0] + offset
    y, mean, slope = {
        "gaussian": (eta + rng.normal(size=4000) * (X[:, 0] - 5), lambda e: e, np.ones_like),
        "binomial": (rng.random(4000) < expit(eta), expit, lambda m: m * (1 - m)),
        "poisson": (rng.poisson(np.exp(eta)), np.exp, lambda m: m),
    }[family]
    b = np.zeros(4)
    for _ in range(20):
        mu = mean(A @ b + offset)
        bread = np.linalg.inv(A.T * (w * slope(mu)) @ A)
        b += bread @ A.T @ (w * (y - mu))
    scores = (A * (w * (y - mu))[:, None]).reshape(-1, 4 if clustered else 1, 4).sum(axis=1)
    cluster = np.arange(4000) // 4 if clustered else None
    found = infer(X, y, family=family, sample_weight=w, offset=offset, cluster=cluster)
    se = np.linalg.norm(scores @ bread, axis=0)[:3]
    assert_allclose(found.estimate, b[:3], rtol=1e-5)
    assert_allclose(found.se, se, rtol=0.01)
    assert_allclose(found.upper - found.lower, 2 * 1.96 * se, rtol=0.02)


@pytest.mark.parametrize("ties", ["efron", "breslow"])
def test_cox_errors_are_those_of_the_infinitesimal_jackknife(ties):
    X, eta, rng = linear(600, 2)
    time, event = np.ceil(4 * rng.exponential(np.exp(-eta))), rng.random(600) < 0.8
    strata = np.arange(600) % 2

    def score(b, w):
        total, risks = np.zeros(2), w * np.exp(X @ b)
        for s, t in set(zip(strata[event], time[event], strict=True)):
            at_risk = (strata == s) & (time >= t)
            dying = at_risk & event & (time == t)
            gone = np.arange(dying.sum()) / dying.sum() * (ties == "efron")
            weights = risks[at_risk] * (1 - np.outer(gone, dying[at_risk]))
            means = weights @ X[at_risk] / weights.sum(axis=1, keepdims=True)
            total += w[dying] @ X[dying] - w[dying].mean() * means.sum(axis=0)
        return total

    time, ones = np.minimum(time, 10), np.ones(600)
    b = optimize.fsolve(score, np.zeros(2), args=(ones,))
    information = optimize.approx_fprime(b, score, 1e-6, ones)
    influence = np.linalg.solve(information, optimize.approx_fprime(ones, lambda w: score(b, w)))
    found = infer(X, regfast.Surv(time, event, strata=strata), family=regfast.Cox(ties))
    assert_allclose(found.estimate, b, rtol=1e-5)
    widening = found.se / np.linalg.norm(influence, axis=1)  # by the small-sample corrections
    assert 1 < widening.min() <= widening.max() < 1.03


@pytest.mark.parametrize(
    ("family", "design"), [*((each, "confounded") for each in FAMILIES), ("gaussian", "factors")]
)
def test_a_confounded_treatment_is_covered(family, design):
    covered, _ = STUDY["simulate"](STUDY["one_column"], design, family, 80)["covered"]
    assert covered > 0.92 - 2 * np.sqrt(0.92 * 0.08 / 80)


@pytest.mark.parametrize(
    ("family", "design"),
    [("gaussian", "heteroscedastic"), ("gaussian", "clustered"), ("cox", "correlated")],
)
def test_null_columns_are_rarely_reported_and_real_ones_often(family, design):
    figures = STUDY["simulate"](STUDY["every_column"], design, family, 15)
    assert figures["null p<.05"][0] < 0.06
    assert figures["FDR at .1"][0] < 0.1 + 2 * figures["FDR at .1"][1]
    assert figures["power"][0] > 0.7


@pytest.mark.parametrize("family", ["gaussian", "binomial"])
def test_real_effects_are_covered_among_all_columns(family):
    covered, error = STUDY["simulate"](STUDY["every_column"], "confounded", family, 50)["covered"]
    assert covered > 0.92 - error


def test_rare_words_are_judged_fairly_and_their_duplicates_found():
    rng = np.random.default_rng(0)
    X = 1.0 * (rng.random((1500, 1100)) < 0.006)
    X[:, :3], X[:, 4] = rng.random((1500, 3)) < 0.05, X[:, 3]
    y = X[:, :3].sum(axis=1) + rng.normal(size=1500)
    with pytest.warns(UserWarning, match="'x3' cannot be told apart from 'x4'"):
        found = infer(sparse.csc_array(X), y)
    assert found.q_value[:3].max() < 1e-4 and 0.02 < np.mean(found.p_value[5:] < 0.05) < 0.06


@pytest.mark.parametrize("of", [None, [3, 0]])
def test_storage_units_and_threads_change_nothing(of):
    X, y, rng = linear(80, 300)
    X[np.abs(X) < 0.5] = 0
    found, units = infer(X, y, of=of, n_jobs=1), 10.0 ** rng.integers(-4, 4, 300)
    assert found.method == ("double selection" if of else "debiased lasso")
    for other in (sparse.csr_array(X), pd.DataFrame(X), X.astype(np.float32)):
        assert_allclose(infer(other, y, of=of, n_jobs=2).p_value, found.p_value, rtol=1e-3)
    scaled = infer(X * units + 1, 1e3 * y, of=of, sample_weight=np.full(80, 7))
    assert_allclose(scaled.estimate * units[of or slice(None)] / 1e3, found.estimate, atol=1e-6)
    assert_allclose(pickle.loads(pickle.dumps(found)).to_frame().q_value, found.q_value)


@pytest.mark.parametrize("p", [8, 200])
@pytest.mark.parametrize("of", [None, [0, 1, 2], [1, 0]])
@pytest.mark.parametrize("sum_of_two", [False, True])
def test_collinear_columns_are_named_and_never_significant(p, of, sum_of_two):
    X, y, _ = linear(100, p)
    X[:, 2] = 3 * (X[:, 0] + sum_of_two * X[:, 5]) + 1
    with pytest.warns(UserWarning, match="'x0' cannot be told apart from 'x2'"):
        found = infer(X, y, of=of)
    table = found.to_frame().set_index("term")
    assert table.p_value["x0"] == 1 and table.upper["x0"] == np.inf
    assert np.isnan(table.estimate["x0"]) and "collinear" in repr(found)
    assert table.lower["x1"] < -1 < table.upper["x1"] < -0.5


def test_a_full_set_of_indicators_is_collinear_with_the_intercept():
    X, y, _ = linear(100, 60)
    X[:, 2:14] = np.eye(12)[np.arange(100) % 12]
    with pytest.warns(UserWarning, match="cannot be told apart"):
        found = infer(X, y + 5 * X[:, 2])
    assert np.flatnonzero(np.isnan(found.estimate)).tolist() == list(range(2, 14))


@pytest.mark.parametrize("p", [3, 150])
@pytest.mark.parametrize("of", [None, ["arm"]])
def test_each_level_is_set_against_the_reference(p, of):
    X, y, rng = linear(120, p)
    arm = rng.choice(["a", "b", "c"], 120)
    table = pd.DataFrame(X).add_prefix("v").assign(arm=arm)
    found = infer(table, y + 3 * (arm != "a"), of=of)
    assert found.feature_names[-2:] == ["arm=b", "arm=c"]
    assert (np.abs(found.estimate - 3) < 3 * found.se)[-2:].all() and found.se[-1] < 0.4


def test_separation_and_constants_get_no_estimate():
    X, y, _ = linear(300, 4)
    X[:, 2], X[:, 3] = (y > 0) & (np.arange(300) < 10), 1
    with pytest.warns(UserWarning, match="'x2' predicts some rows perfectly.*'x3' is constant"):
        found = infer(X, y > 0, family="binomial")
    assert found.p_value[2:].tolist() == [1, 1] and found.p_value[0] < 1e-6


def test_a_level_of_one_row_is_as_uncertain_as_a_row():
    X, y, _ = linear(200, 3)
    X[:, 2] = np.arange(200) == 0
    assert 0.8 < infer(X, y).se[2] < 1.3


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"of": ["x9"]}, "of names 'x9'"),
        ({"of": [3]}, "position in of"),
        ({"of": []}, "of is empty"),
        ({"level": 95}, "level"),
        ({"family": "multinomial"}, "does not support family='multinomial'"),
        ({"cluster": np.zeros(50)}, "two clusters"),
        ({"cluster": np.arange(9)}, "cluster"),
    ],
)
def test_bad_options_are_named(options, message):
    with pytest.raises(ValueError, match=message):
        infer(*linear(50, 3)[:2], **options)
