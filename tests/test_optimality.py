"""Every Gaussian solution is optimal according to an independent duality gap."""

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from oracle import Oracle, assert_certified, models
from problems import OPTIONS, SHAPES, STORAGES, option_sets, regression
from scipy import sparse

from regfast import fit_path


@pytest.mark.parametrize("option", OPTIONS)
@pytest.mark.parametrize("storage", STORAGES)
@pytest.mark.parametrize("shape", SHAPES)
def test_every_storage_and_option(shape, storage, option):
    X, y = regression(*SHAPES[shape])
    options = option_sets(*X.shape)[option]
    path = fit_path(STORAGES[storage](X), y, alphas=12, **options)
    assert path.coefs.shape == (12, X.shape[1])
    assert_certified(path, X, y, **options)


@pytest.mark.parametrize("option", OPTIONS)
@pytest.mark.parametrize("shape", SHAPES)
def test_kkt_conditions_at_a_tight_tolerance(shape, option):
    X, y = regression(*SHAPES[shape], seed=1)
    options = option_sets(*X.shape)[option]
    path = fit_path(X, y, alphas=[2, 0.5, 0.1, 0.02], tol=1e-12, **options)
    assert_certified(path, X, y, tol=1e-12, **options)
    assert max(map(Oracle(X, y, **options).kkt_violation, models(path))) < 1e-4


@pytest.mark.parametrize("storage", ["C", "F32", "csc"])
@pytest.mark.parametrize("l1_ratio", [1, 0.5])
@pytest.mark.parametrize(
    ("n", "p", "correlation"), [(40, 1500, 0.2), (40, 300, 0.995), (3000, 30, 0.995), (90, 90, 0.7)]
)
def test_long_paths_on_hard_designs(n, p, correlation, l1_ratio, storage):
    X, y = regression(n, p, correlation=correlation, density=1)
    path = fit_path(STORAGES[storage](X), y, l1_ratio=l1_ratio, alphas=50)
    assert_certified(path, X, y, l1_ratio=l1_ratio)


@pytest.mark.parametrize("l1_ratio", [1, 0.5])
def test_very_sparse_design(l1_ratio):
    X, y = regression(200, 800, density=0.02)
    path = fit_path(sparse.csc_array(X), y, l1_ratio=l1_ratio, alphas=15)
    assert_certified(path, X, y, l1_ratio=l1_ratio)


@pytest.mark.parametrize("storage", ["C", "csc"])
@pytest.mark.parametrize("shape", SHAPES)
def test_one_small_penalty_alone(shape, storage):
    X, y = regression(*SHAPES[shape], correlation=0.95, density=1)
    assert_certified(fit_path(STORAGES[storage](X), y, alphas=1e-4), X, y)


@pytest.mark.parametrize("tol", [1e-1, 1e-3])
@pytest.mark.parametrize("storage", ["F", "csc"])
def test_reported_gaps_bound_the_true_excess(storage, tol):
    X, y = regression(40, 200, correlation=0.9, density=1)
    loose = fit_path(STORAGES[storage](X), y, alphas=10, tol=tol)
    exact = fit_path(X, y, alphas=loose.alphas, tol=1e-12)
    assert_certified(exact, X, y, tol=1e-12)
    oracle = Oracle(X, y)
    excess = [oracle.objective(m) - oracle.objective(exact.at(m.alpha)) for m in models(loose)]
    assert np.all(np.array(excess) / oracle.null <= loose.gaps + 1e-12)
    assert loose.gaps.max() <= tol


@settings(max_examples=150, deadline=None, derandomize=True, database=None)
@given(
    n=st.integers(5, 40),
    p=st.integers(5, 40),
    seed=st.integers(0, 10**6),
    correlation=st.sampled_from([0, 0.5, 0.99]),
    density=st.sampled_from([0.3, 1]),
    storage=st.sampled_from(list(STORAGES)),
    names=st.lists(st.sampled_from(OPTIONS), max_size=4),
    alphas=st.lists(st.floats(1e-3, 10), min_size=1, max_size=4, unique=True),
)
def test_random_problems(n, p, seed, correlation, density, storage, names, alphas):
    X, y = regression(n, p, seed, correlation=correlation, density=density)
    options = {key: value for name in names for key, value in option_sets(n, p)[name].items()}
    if "bounds_excluding_zero" in names:
        # A constant column must be exactly 0, which these bounds would forbid.
        X[0, 3:5] = 9
    path = fit_path(STORAGES[storage](X), y, alphas=alphas, **options)
    assert_certified(path, X, y, **options)
