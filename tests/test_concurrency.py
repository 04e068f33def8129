"""Threads and interrupts. The only time limits here are guards against a hang."""

import signal
import subprocess
import sys
import time
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from oracle import assert_certified, assert_same_path
from problems import STORAGES, regression
from threadpoolctl import threadpool_info, threadpool_limits

from regfast import fit_path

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
X = sparse.random_array((10_000, 30_000), density=3e-3, format="csc", rng=rng)
y = rng.normal(size=10_000)
try:
    print("started", flush=True)
    fit_path(X, y, alphas=np.geomspace(1e-4, 1e-7, 2000), tol=1e-12, max_iter=10**8)
except KeyboardInterrupt:
    model = fit_path([[-1.0], [1.0]], [-2.0, 2.0], alphas=0.5)[0]
    print(f"interrupted, then fitted {model.coef[0]:.3f}")
"""


@pytest.mark.skipif(sys.platform == "win32", reason="needs POSIX signals")
def test_ctrl_c_stops_a_fit_and_leaves_the_library_usable():
    command = [sys.executable, "-c", ENDLESS_FIT]
    with subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as child:
        try:
            assert child.stdout.readline() == "started\n"
            time.sleep(1)
            child.send_signal(signal.SIGINT)
            output = child.communicate(timeout=HANG_GUARD)[0]
        finally:
            child.kill()
    assert "interrupted, then fitted 1.500" in output
    assert child.returncode == 0
