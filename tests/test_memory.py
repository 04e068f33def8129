"""Leaks, a cap on memory, and a matrix whose cells outnumber a 32-bit integer.

Set HUGE_MATRIX=1 to run the last, which needs about 13 GB.
"""

import ctypes
import os
import re
import subprocess
import sys

import numpy as np
import pytest
from oracle import assert_close
from scipy.special import expit

from regfast import fit_path

LIBC = ctypes.CDLL(None) if sys.platform == "linux" else None
on_linux = pytest.mark.skipif(sys.platform != "linux", reason="needs /proc and RLIMIT_AS")

PRELUDE = """
import numpy as np
from scipy import sparse
from regfast import cv_path, fit_path

normal = np.random.default_rng(0).normal
"""

# The C library counts the bytes in use exactly, where the resident size would hide a small leak.
MANY_FITS = """
import ctypes, gc, os, sys

class Usage(ctypes.Structure):
    _fields_ = [(f"field{k}", ctypes.c_size_t) for k in range(10)]

def held():
    gc.collect()
    usage = libc.mallinfo2()
    in_use = usage.field4 + usage.field7  # mapped, and on the heap
    return np.array([in_use, sys.getallocatedblocks(), len(os.listdir("/proc/self/task"))])

libc = ctypes.CDLL(None)
libc.mallinfo2.restype = Usage
X, y, big = normal(size=(12, 40)), normal(size=12), normal(size=(2000, 12))
S, outcome = sparse.csc_array(X), np.column_stack([np.exp(y), y < 1])
few = {"alphas": 2, "eps": 0.5}

def refused():
    try:
        fit_path(X * np.nan, y)
    except ValueError:
        pass

FITS = 3 * [
    lambda: fit_path(X, y, **few),
    lambda: fit_path(X[:, :4], y, **few),
    lambda: fit_path(X, y, l1_ratio=0, **few),
    lambda: fit_path(S, y, **few),
    lambda: fit_path(X, y > 0, family="binomial", **few),
    lambda: fit_path(X, outcome, family="cox", **few),
    lambda: fit_path(X, y, feature_groups=np.arange(40) // 4, **few),
    refused,
] + [lambda: cv_path(big, big[:, 0], cv=2, n_jobs=2, **few)]

def run(count):
    for k in range(count):
        FITS[k % len(FITS)]()

run(1000)
before = held()
run(10_000)
print(*(held() - before))
"""

CAPPED = """
import resource

fit_path(normal(size=(300, 300)), normal(size=300), l1_ratio=0)  # BLAS takes its buffers
with open("/proc/self/statm") as status:
    cap = int(status.read().split()[0]) * resource.getpagesize() + (200 << 20)
resource.setrlimit(resource.RLIMIT_AS, (cap, cap))

def dense(n, p):
    return normal(size=(n, p)), normal(size=n)

def nearly_empty(p):
    return sparse.coo_array(([1.0], ([0], [0])), shape=(10, p)), normal(size=10)

def classes(n, p, k, **options):
    return fit_path(normal(size=(n, p)), np.arange(n) % k, family="multinomial", **options)

for request in [
    lambda: fit_path(*dense(20, 5000), l1_ratio=0, alphas=100_000),
    lambda: fit_path(*nearly_empty(2 * 10**9)),
    lambda: fit_path(*nearly_empty(10**7)),
    lambda: fit_path(*nearly_empty(10**5), alphas=10_000).coefs,
    lambda: classes(200_000, 3, 1000),
    lambda: classes(8000, 3, 1000),
    lambda: classes(1000, 5000, 500, l1_ratio=0),
    lambda: fit_path(np.ones((5000, 5000), np.float32), normal(size=5000), l1_ratio=0),
]:
    try:
        request()
        print("no error")
    except MemoryError as error:
        print(error)
print(fit_path([[-1.0], [1.0]], [-2.0, 2.0], alphas=0.5)[0].coef[0])
"""


def output_of(script):
    """The time limit is only a guard against a hang."""
    command = [sys.executable, "-W", "ignore", "-c", PRELUDE + script]
    return subprocess.run(
        command, stdout=subprocess.PIPE, text=True, timeout=120, check=True
    ).stdout


@on_linux
@pytest.mark.skipif(not hasattr(LIBC, "mallinfo2"), reason="needs glibc 2.33")
def test_ten_thousand_fits_leak_nothing():
    n_bytes, n_objects, n_threads = map(int, output_of(MANY_FITS).split())
    # Each kind of single fit runs 1,200 times, and the least allocation takes 32 bytes.
    assert n_bytes < 32 * 1200
    assert n_objects < 1200
    assert n_threads <= 0


@on_linux
@pytest.mark.skipif(hasattr(LIBC, "__asan_init"), reason="the sanitizer cannot run under a cap")
def test_oversized_requests_say_what_they_needed_and_leave_the_library_usable():
    *errors, coef = output_of(CAPPED).splitlines()
    assert len(errors) == 8
    for error in errors:
        assert re.search(r"allocate [\d,.]+ [MG]i?B", error), errors
    assert float(coef) == pytest.approx(1.5)


@pytest.mark.skipif(not os.environ.get("HUGE_MATRIX"), reason="set HUGE_MATRIX=1")
@pytest.mark.parametrize("family", ["gaussian", "binomial"])
@pytest.mark.parametrize("order", ["C", "F"])
@pytest.mark.parametrize(("n", "p"), [(22_000_000, 100), (2200, 1_000_000)], ids=["tall", "wide"])
def test_more_than_two_to_the_31_cells(n, p, order, family):
    """The signal is in the last column, and the optimality conditions are checked on every one."""
    rng = np.random.default_rng(0)
    X = np.empty((n, p), np.float32, order)
    assert X.size > 2**31
    cells, noise = X.ravel("K"), rng.random(100_000_007, np.float32)  # a prime, so nothing aligns
    for start in range(0, X.size, len(noise)):
        cells[start : start + len(noise)] = noise[: X.size - start]
    y = 3.0 * X[:, -1] - 2.0 * X[:, 0] + rng.normal(size=n) / 2
    y = y if family == "gaussian" else (y > 0.5).astype(float)
    model = fit_path(X, y, family=family, alphas=3, eps=0.3, tol=1e-10)[-1]
    assert np.flatnonzero(model.coef).tolist() == [0, p - 1]

    eta = model.intercept + X[:, [0, -1]].astype(float) @ model.coef[[0, -1]]
    assert_close(model.linear_predictor(X), eta)
    residual = y - (eta if family == "gaussian" else expit(eta))
    pulls, sums, squares = np.zeros((3, p))
    for rows in np.array_split(np.arange(n), 1000 if n > p else 1):
        rows = slice(rows[0], rows[-1] + 1)
        for start in range(0, p, 1000):
            columns = slice(start, start + 1000)
            block = X[rows, columns].astype(float)
            pulls[columns] += residual[rows] @ block
            sums[columns] += block.sum(axis=0)
            squares[columns] += np.einsum("ij,ij->j", block, block)
    pulls /= n * model.alpha * np.sqrt(squares / n - (sums / n) ** 2)
    assert abs(residual.mean()) < 1e-6
    assert_close(pulls[[0, -1]], [-1, 1], 1e-4)
    assert np.abs(pulls[1:-1]).max() < 1
