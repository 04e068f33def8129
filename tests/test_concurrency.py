"""Threads, processes and interrupts. The only time limits here are guards against a hang."""

import multiprocessing
import os
import signal
import subprocess
import sys
import threading
import time
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from joblib import Parallel, delayed
from oracle import assert_certified, assert_close, assert_same_path
from problems import STORAGES, regression
from threadpoolctl import threadpool_info, threadpool_limits

from regfast import _threads, cv_path, fit_path
from regfast._solvers.fitter import Fitter

HANG_GUARD = 30
CASES = [(20_000, 20, "C"), (50, 2000, "F"), (100, 300, "csc")]


def blas_limits():
    return {pool["filepath"]: pool["num_threads"] for pool in threadpool_info()}


@pytest.mark.parametrize("n_jobs", [1, 2, 5, -1])
@pytest.mark.parametrize(("n", "p", "storage"), CASES)
def test_results_do_not_depend_on_n_jobs(n, p, storage, n_jobs):
    X, y = regression(n, p)
    path = fit_path(STORAGES[storage](X), y, alphas=8, tol=1e-12, n_jobs=n_jobs)
    assert_certified(path, X, y)
    assert_same_path(path, fit_path(X, y, alphas=8, tol=1e-12))


@pytest.mark.parametrize(("n", "p", "storage"), CASES)
def test_concurrent_calls_on_shared_data(n, p, storage):
    X, y = regression(n, p)
    X = STORAGES[storage](X)

    def fit(l1_ratio):
        return fit_path(X, y, l1_ratio=l1_ratio, alphas=15, tol=1e-12, n_jobs=2)

    expected = {l1_ratio: fit(l1_ratio) for l1_ratio in (1, 0.5, 0)}
    mixes = list(expected) * 4
    with threadpool_limits(2), ThreadPoolExecutor(4) as pool:
        before = blas_limits()
        paths = list(pool.map(fit, mixes, timeout=HANG_GUARD))
        assert blas_limits() == before
    for l1_ratio, path in zip(mixes, paths, strict=True):
        assert_same_path(path, expected[l1_ratio])


@pytest.mark.parametrize("limit", [1, 2])
@pytest.mark.parametrize("n_jobs", [None, 1, 2])
def test_blas_limit_is_restored_after_a_fit_and_an_error(limit, n_jobs):
    X, y = regression(20_000, 20)
    fit_path(X, y, alphas=2)  # Loads every BLAS library before the limits are read.
    with threadpool_limits(limit):
        before = blas_limits()
        fit_path(X, y, alphas=5, n_jobs=n_jobs)
        assert blas_limits() == before
        X[-1, -1] = np.nan
        with pytest.raises(ValueError, match="X"):
            fit_path(X, y, n_jobs=n_jobs)
        assert blas_limits() == before


# The fit is sized to outlast the hang guard by far, so only an interrupt can end it in time.
ENDLESS_FIT = """
import signal
import numpy as np
from scipy import sparse
from regfast import fit_path

signal.signal(signal.SIGINT, signal.default_int_handler)
rng = np.random.default_rng(0)
X = sparse.random_array((10_000, 30_000), density=3e-3, format="csc", random_state=rng)
y = rng.normal(size=10_000)
try:
    print("started", flush=True)
    fit_path(X, y, alphas=np.geomspace(1e-4, 1e-7, 2000), tol=1e-12, max_iter=10**8, {})
except KeyboardInterrupt:
    model = fit_path([[-1.0], [1.0]], [-2.0, 2.0], alphas=0.5)[0]
    print("interrupted, then fitted", model.coef[0].round(3))
"""


@pytest.mark.skipif(sys.platform == "win32", reason="needs POSIX signals")
@pytest.mark.parametrize("option", ["", "feature_groups=np.arange(30_000) // 10_000"])
def test_ctrl_c_stops_a_fit_and_leaves_the_library_usable(option):
    command = [sys.executable, "-c", ENDLESS_FIT.format(option)]
    with subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as child:
        try:
            assert child.stdout.readline() == "started\n"
            time.sleep(1)
            child.send_signal(signal.SIGINT)
            output = child.communicate(timeout=HANG_GUARD)[0]
        finally:
            child.kill()
    assert "interrupted, then fitted 1.5\n" in output
    assert child.returncode == 0


def every_kind_of_fit(X, y):
    """Coefficients by name, from fits that between them use every solver."""
    options = {"alphas": 6, "tol": 1e-12, "n_jobs": 2}
    outcome = np.column_stack([np.exp(-y / y.std()), np.arange(len(y)) % 4 > 0])
    return {
        "lasso": fit_path(X, y, **options).coefs,
        "ridge": fit_path(X, y, l1_ratio=0, **options).coefs,
        "sparse": fit_path(STORAGES["csc"](X), y, **options).coefs,
        "groups": fit_path(X, y, feature_groups=np.arange(X.shape[1]) // 4, **options).coefs,
        "binomial": fit_path(X, y > y.mean(), family="binomial", **options).coefs,
        "cox": fit_path(X, outcome, family="cox", **options).coefs,
        "cv": cv_path(X, y, cv=3, **options).fold_losses,
    }


def fits_and_limits(X, y):
    before = blas_limits()
    return every_kind_of_fit(X, y), before, blas_limits()


def assert_same_fits(actual, expected):
    for name, values in expected.items():
        assert_close(actual[name], values)


@pytest.fixture(scope="module")
def shared():
    X, y = regression(80, 400)
    assert_certified(fit_path(X, y, alphas=6), X, y)
    return X, y, every_kind_of_fit(X, y)


def test_eight_threads_fit_at_once(shared):
    X, y, expected = shared
    together = threading.Barrier(8, timeout=HANG_GUARD)

    def fit(_):
        together.wait()
        return every_kind_of_fit(X, y)

    with threadpool_limits(2), ThreadPoolExecutor(8) as pool:
        before = blas_limits()
        results = list(pool.map(fit, range(8), timeout=HANG_GUARD))
        assert blas_limits() == before
    for result in results:
        assert_same_fits(result, expected)


@pytest.mark.skipif(sys.platform != "linux", reason="fork is only safe there")
@pytest.mark.filterwarnings("ignore:.*fork.*:DeprecationWarning")
def test_a_child_forked_in_the_middle_of_a_fit_can_fit(shared, monkeypatch):
    X, y, expected = shared
    inside, forked, parent = threading.Event(), threading.Event(), os.getpid()
    solve = Fitter.solve

    def solve_after_the_fork(*arguments):
        if os.getpid() == parent:
            inside.set()
            forked.wait(HANG_GUARD)
        return solve(*arguments)

    monkeypatch.setattr(Fitter, "solve", solve_after_the_fork)
    with threadpool_limits(2), ThreadPoolExecutor(1) as thread:
        limits = blas_limits()
        running = thread.submit(fit_path, X, y, alphas=6, tol=1e-12, n_jobs=2)
        assert inside.wait(HANG_GUARD)
        with multiprocessing.get_context("fork").Pool(1) as child:
            forked.set()
            fits, before, after = child.apply_async(fits_and_limits, (X, y)).get(HANG_GUARD)
        assert_close(running.result(HANG_GUARD).coefs, expected["lasso"])
        assert before == after == blas_limits() == limits
    assert_same_fits(fits, expected)


def test_the_last_call_restores_the_limit_that_another_live_thread_set():
    with threadpool_limits(2):
        limits = blas_limits()
        with ThreadPoolExecutor(1) as other:
            _threads._limit.acquire()
            other.submit(_threads._limit.acquire).result()
            _threads._limit.release()
            other.submit(_threads._limit.release).result()
        assert blas_limits() == limits


def nested_fits(X, y):
    before = blas_limits()
    fits = Parallel(2)(delayed(every_kind_of_fit)(X, y) for _ in range(2))
    return fits, before, blas_limits()


@pytest.mark.parametrize("backend", ["loky", "threading"])
def test_nested_joblib_workers(shared, backend):
    X, y, expected = shared
    limits = blas_limits()
    # Processes get X as a read-only memory map.
    workers = Parallel(2, backend=backend, max_nbytes=1000, timeout=2 * HANG_GUARD)
    results = workers(delayed(nested_fits)(X, y) for _ in range(2))
    assert blas_limits() == limits
    for fits, before, after in results:
        assert backend == "threading" or before.items() <= after.items()
        for each in fits:
            assert_same_fits(each, expected)
