"""A lower bound on each case's time. `python floors.py` prints this machine's rates as JSON.

The floor is the longer of two times, since reading and arithmetic can overlap:

reading     X once, at the best rate measured for an array of its size, in cache or not
arithmetic  4 operations on each stored entry of each active column, at each penalty and in each
            fold (X b and X'r), at the rate of a large float64 matrix product on all cores.
            For squared error, one Gram matrix of the last support instead, if that is less.

It counts no second iteration, no factorisation, no check of the inactive columns and no call
overhead, and it grants sparse data the dense rate. So it binds any method that works on the
columns in float64, but only cases that one read or one product dominates can come near it.
"""

from __future__ import annotations

import json
import os
import platform
import re
from functools import partial
from pathlib import Path

import numpy as np
from meters import timed
from problems import Case, Matrix
from scipy import sparse

MEBIBYTES = (1, 4, 16, 32, 64, 128, 256)


def read_rate(values: np.ndarray) -> float:
    """Bytes a second, by the fastest of several matrix-vector products."""
    matrices = [values.reshape(lines, -1) for lines in (16, 128, 1024)]
    runs = max(4, 2**24 // values.size)
    products = (partial(np.dot, A, np.ones(A.shape[1])) for M in matrices for A in (M, M.T))
    return values.nbytes / min(timed(product, runs)[0] for product in products)


def machine() -> dict:
    values, A, B = np.ones(max(MEBIBYTES) << 17), np.ones((1536, 1536)), np.ones((1536, 1536))
    listing = Path("/proc/cpuinfo")
    named = listing.exists() and re.search(r"model name\s*: (.*)", listing.read_text())
    return {
        "processor": named[1] if named else platform.processor(),
        "cores": os.cpu_count(),
        "system": f"{platform.system()} {platform.machine()}",
        "read_rates": [(size << 20, read_rate(values[: size << 17])) for size in MEBIBYTES],
        "flop_rate": 2 * len(A) ** 3 / timed(partial(np.dot, A, B), 10)[0],
    }


def stored_bytes(X: Matrix, dtype: str) -> int:
    index = 4 * (X.nnz + min(X.shape)) if sparse.issparse(X) else 0
    return X.size * np.dtype(dtype).itemsize + index


def least_flops(case: Case, X: Matrix, active: np.ndarray) -> float:
    """`active` marks the nonzero coefficients, as penalties x outputs x columns."""
    if case.task == "predict":
        return 2.0 * X.size
    (n, p), last = X.shape, active[-1].any(axis=0)
    by_column = X.getnnz(axis=0).astype(float) if sparse.issparse(X) else np.full(p, float(n))
    # Ten folds of nine tenths of the rows, and the whole.
    fits = 10 if case.task in ("cv", "relaxed", "ridgecv-folds") else 1
    passes = 4 * fits * active.sum(axis=(0, 1)) @ by_column
    if case.family not in ("gaussian", "responses"):
        return passes
    by_row = X[:, last].getnnz(axis=1) if sparse.issparse(X) else np.full(n, last.sum())
    # Half of X'X or of X X', which all folds share.
    return min(passes, *(counts @ (counts + 1.0) for counts in (by_row, by_column[last])))


def floor(rates: dict, n_bytes: int, flops: float) -> float:
    """Seconds. An array between two measured sizes gets the rate of the smaller, or any better."""
    below = max((size for size, _ in rates["read_rates"] if size <= n_bytes), default=0)
    reading = max(rate for size, rate in rates["read_rates"] if size >= below)
    return max(n_bytes / reading, flops / rates["flop_rate"])


if __name__ == "__main__":
    print(json.dumps(machine()))
