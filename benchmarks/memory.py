"""Prints regfast's peak resident memory on large inputs: `python memory.py [PROBLEM ...]`.

For the dense problems the figure is the peak above the loaded input, as a share of the input.
For the sparse one it is the peak of the whole process. Needs Linux or macOS.
"""

from __future__ import annotations

import argparse
import tempfile
from collections.abc import Callable
from concurrent.futures import ProcessPoolExecutor
from functools import partial
from itertools import product
from multiprocessing import get_context
from pathlib import Path
from typing import Any

from peers.meters import peak_bytes, timed
from peers.problems import SHAPES, arrange, restore, store, words
from scipy import sparse

PROBLEMS = {
    "wide-large": SHAPES["wide-large"],
    "tall": SHAPES["tall"],
    "sparse": words(100_000, 1_000_000, 209),  # 20 million entries, once repeats are merged
}
CALLS = [("fit_path", "gaussian"), ("cv_path", "gaussian"), ("fit_path", "binomial")]


def fresh(function: Callable[..., Any], *args: object) -> Any:
    """Calls in a new process. A child inherits its parent's peak, so the parent holds no data."""
    with ProcessPoolExecutor(1, get_context("spawn")) as pool:
        return pool.submit(function, *args).result()


def generate(file: Path, problem: str, family: str, order: str, dtype: str) -> tuple[str, int]:
    """Saves the data, and returns a description and the bytes of X."""
    X, y = PROBLEMS[problem](0, family)
    X = arrange(X, order, dtype)
    store(file, (X, y))
    shape = "{:,} x {:,}".format(*X.shape)
    if sparse.issparse(X):
        return f"{shape}, {X.nnz:,} entries", X.data.nbytes + X.indices.nbytes + X.indptr.nbytes
    return f"{shape}, {order}, {dtype}", X.nbytes


def measure(file: Path, function: str, family: str) -> tuple[int, int, float]:
    """The peak in bytes before and after the call, and its seconds."""
    import regfast

    call = getattr(regfast, function)
    call(*SHAPES["tiny"](0, family), family=family)  # lazy imports do not grow with the input
    X, y = restore(file)
    before = peak_bytes()
    seconds, _ = timed(partial(call, X, y, family=family))
    return before, peak_bytes(), seconds


def report_dense(file: Path, problem: str) -> None:
    for order, dtype in product("CF", ("float64", "float32")):
        cells, saved = [], None
        for function, family in CALLS:
            if family != saved:
                description, size = fresh(generate, file, problem, family, order, dtype)
                saved = family
            before, after, _ = fresh(measure, file, function, family)
            cells.append(f"{function} {family} {(after - before) / size:.2f}")
        print(f"{problem} ({description}, {size / 1e6:.0f} MB): " + " | ".join(cells), flush=True)


def report_sparse(file: Path, problem: str) -> None:
    description, size = fresh(generate, file, problem, "gaussian", "F", "float64")
    _, after, seconds = fresh(measure, file, "fit_path", "gaussian")
    outcome = f"fit_path total peak {after / 1e9:.2f} GB, {seconds:.1f} s"
    print(f"{problem} ({description}, {size / 1e6:.0f} MB): {outcome}", flush=True)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("problems", nargs="*", default=list(PROBLEMS), help=", ".join(PROBLEMS))
    problems = parser.parse_args().problems
    if not set(problems) <= set(PROBLEMS):
        parser.error(f"no such problem; there are: {', '.join(PROBLEMS)}")
    with tempfile.TemporaryDirectory() as scratch:
        for problem in problems:
            report = report_sparse if problem == "sparse" else report_dense
            report(Path(scratch) / "data", problem)


if __name__ == "__main__":
    main()
