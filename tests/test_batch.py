"""Penalties that are solved abreast meet the same certificate as those solved one by one."""

import os

import numpy as np
import pytest
from oracle import assert_certified, assert_same_path
from problems import STORAGES, forced_path, glm, option_sets, regression
from problems_random import random_call
from scipy import sparse
from test_random_problems import FIRST

from _regfast.base import kernels
from regfast import Tweedie, fit_path
from regfast._solvers import iterative

N_ALPHAS = 45
OPTIONS = [name for name in option_sets(10, 10) if "ridge" not in name]


@pytest.fixture
def solvers(monkeypatch):
    made, make = [], iterative.PathSolver
    monkeypatch.setattr(
        iterative, "PathSolver", lambda *args, **kw: made.append(make(*args, **kw)) or made[-1]
    )
    return made


def solve(X, y, form="lanes", family="gaussian", sample_weight=None, offset=None, **options):
    options = {"alphas": N_ALPHAS, "eps": 0.02} | options
    return forced_path(X, y, sample_weight, offset, family=family, form=form, **options)


def words(n, p, family="gaussian", seed=0):
    """Counts with a few common columns and many rare ones, which often depend on one another."""
    rng = np.random.default_rng(seed)
    X = rng.poisson(4 / (np.arange(p) + 8), (n, p)).astype(float)
    eta = X[:, :30] @ rng.normal(size=30) / 2
    if family == "gaussian":
        return X, eta + rng.normal(size=n)
    eta = np.clip(eta - eta.mean(), -3, 3)
    return X, rng.poisson(np.exp(eta)) if family == "poisson" else eta + rng.logistic(size=n) > 0


@pytest.mark.parametrize("option", OPTIONS)
@pytest.mark.parametrize("family", ["gaussian", "binomial", "poisson"])
def test_sparse_lanes_with_each_option(solvers, family, option):
    X, y = words(203, 310, family)
    options = {"family": family, **option_sets(*X.shape)[option]}
    path = solve(sparse.csc_array(X), y, **options)
    assert solvers[0].n_abreast >= N_ALPHAS // 3  # rounding decides whether a batch ends early
    assert_certified(path, X, y * 1.0, **options)


@pytest.mark.parametrize("option", OPTIONS)
@pytest.mark.parametrize("family", ["binomial", "gamma", Tweedie(1.5)])
def test_dense_lanes_with_each_option(solvers, family, option):
    X, y = glm(family, 405, 41)
    options = {"family": family, **option_sets(*X.shape)[option]}
    path = solve(X, y, **options)
    assert solvers[0].n_abreast >= N_ALPHAS // 2
    assert_certified(path, X, y, **options)


@pytest.mark.parametrize("build", kernels.available())
@pytest.mark.parametrize("n_jobs", [1, 3])
@pytest.mark.parametrize("storage", ["C32", "F", "csr"])
def test_each_build_agrees_with_one_penalty_at_a_time(request, solvers, storage, n_jobs, build):
    kernels.use(build)
    request.addfinalizer(lambda: kernels.use(kernels.available()[-1]))
    X, y = glm("binomial", 2503, 45)
    options = {"family": "binomial", "tol": 1e-10, "n_jobs": n_jobs}
    abreast, alone = (solve(STORAGES[storage](X), y, f, **options) for f in ("lanes", "gram"))
    assert solvers[0].n_abreast > solvers[1].n_abreast == 0
    assert_same_path(abreast, alone, 1e-5)


def test_tall_curved_problems_go_abreast_by_default(solvers):
    X, y = glm("poisson", 20_000, 20)
    assert_certified(fit_path(X, y, family="poisson"), X, y, family="poisson")
    assert solvers[0].n_abreast > 80


def test_large_sparse_problems_go_abreast_by_default_and_small_ones_do_not(solvers):
    for n, p in ((3000, 800), (100, 30)):
        X, y = words(n, p)
        assert_certified(fit_path(sparse.csr_array(X), y, alphas=30, eps=0.05), X, y)
    assert solvers[0].n_abreast > 20
    assert solvers[1].n_abreast == 0


def test_a_grid_with_repeats_jumps_and_a_zero(solvers):
    X, y = words(400, 60)
    run = np.geomspace(1, 0.3, 20)
    alphas = np.r_[run, [0.3] * 9, 0.01 * run, 0]
    assert_certified(solve(sparse.csr_array(X), y, alphas=alphas), X, y)
    assert 35 < solvers[0].n_abreast < len(alphas)


@pytest.mark.parametrize("family", ["gaussian", "poisson"])
@pytest.mark.parametrize("storage", ["csc", "F"])
def test_a_convoy_that_starts_on_an_empty_working_set(storage, family):
    """Thirty columns tie at the first entry. Above it they are idle, and all leave the set."""
    X, y = np.repeat(np.eye(200), 5, axis=0), np.repeat(np.arange(200) < 30, 5) * 1.0
    y = y if family == "gaussian" else y + 1
    options = {"family": family, "fit_intercept": False}
    alphas = fit_path(X, y, alphas=2, **options).alphas[0] * np.geomspace(2, 0.1, 40)
    assert_certified(solve(STORAGES[storage](X), y, alphas=alphas, **options), X, y, **options)


def test_a_problem_too_hard_for_sweeps_is_handed_back(solvers):
    X, y = regression(100, 60, correlation=0.99999, density=1)
    assert_certified(solve(sparse.csc_array(X), y, alphas=100, eps=1e-6), X, y)
    assert 0 < solvers[0].n_abreast < 90


def test_max_nonzero_ends_the_path_within_a_batch():
    X, y = words(300, 400)
    whole, cut = (solve(sparse.csc_array(X), y, max_nonzero=most) for most in (None, 50))
    assert len(cut) == np.argmax(whole.n_nonzero > 50)


@pytest.mark.parametrize("seed", range(FIRST, FIRST + int(os.environ.get("RANDOM_PROBLEMS", 100))))
def test_random_problems(seed):
    X, y, options, steering, oracle = random_call(seed)
    steering |= {"alphas": 25, "eps": 0.02}
    path, tol = solve(X, y, **steering, **options), steering.get("tol", 1e-6)
    for k in {len(path) // 3, 2 * len(path) // 3, len(path) - 1}:
        assert oracle.null < 1e-12 or oracle.gap(path[k]) <= 1.001 * tol
