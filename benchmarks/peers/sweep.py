"""Looks for cliffs: inputs that nothing was tuned to, each against the fastest peer that takes it.

    python sweep.py [PATTERN ...] [--json FILE]

Points vary one thing at a time around four shapes, or sit on the two sides of a choice of
strategy. They are measured as in run.py, with fewer repeats, and printed with the worst first.
The `scaling` cases time regfast alone, on ten times the rows or columns at the same support.
"""

from __future__ import annotations

from dataclasses import replace

import numpy as np
from problems import Case, Data, Generator, dense, scattered
from report import case_table, compared, growth_table
from run import arguments, conclude, measure
from scipy.special import expit

WIDE, TALL = Case(dense(150, 6000, chain=0.3)), Case(dense(12_000, 90, chain=0.3))
MIDDLE, SPARSE = Case(dense(700, 250, chain=0.3)), Case(scattered(2000, 6000, 0.005))
LOGISTIC = {"family": "binomial"}
SHORT = {"n_alphas": 20}  # for a side of a million, where scoring 100 answers takes too long


def shaped(prefix: str, shapes: list[tuple[int, int]], **changes: object) -> dict[str, Case]:
    return {f"{prefix}-{n}x{p}": Case(dense(n, p, chain=0.3), **changes) for n, p in shapes}


def varied(prefix: str, **changes: object) -> dict[str, Case]:
    """The same change to the wide and the tall shape."""
    return {f"{prefix}-wide": replace(WIDE, **changes), f"{prefix}-tall": replace(TALL, **changes)}


def planted(base: Generator) -> Generator:
    """Ten columns matter equally, so that the first part of the path ends with just those."""

    def make(seed: int, family: str) -> Data:
        X, _ = base(seed, "gaussian")
        signal = X[:, :10] @ np.ones(10)
        signal /= signal.std()
        rng = np.random.default_rng(seed + 1)
        if family == "binomial":
            return X, (rng.random(signal.size) < expit(4 * signal)).astype(float)
        return X, signal + rng.standard_normal(signal.size) / 2

    return make


def growing(name: str, small: Generator, large: Generator, **changes: object) -> dict[str, Case]:
    pair = {f"scaling-{name}": small, f"scaling-{name}-x10": large}
    return {key: Case(planted(data), eps=0.35, **SHORT, **changes) for key, data in pair.items()}


POINTS = {
    "shapes": {
        **varied("base"),
        "base-sparse": SPARSE,
        **shaped("shape", [(10, 10), (10, 10_000), (10_000, 10), (500, 1500)]),
        "shape-10x1000000": Case(dense(10, 1_000_000), **SHORT),
        **shaped("shape", [(1_000_000, 10)], **SHORT),
    },
    "switches": {
        # Cross-products need p <= n, and on a short grid p <= 300.
        **shaped("square", [(400, 390), (400, 410)]),
        **shaped("short-grid", [(5000, 300), (5000, 301)], n_alphas=5),
        **shaped("grid-9", [(4000, 600)], n_alphas=9),
        **shaped("grid-10", [(4000, 600)], n_alphas=10),
        **shaped("screening", [(3000, 32), (3000, 33)], **LOGISTIC),
        # A second thread needs 20,000 cells, and columns are packed up to 32 MiB.
        **shaped("team", [(99, 200), (101, 200)]),
        **shaped("packing", [(65_000, 60), (75_000, 60)], **LOGISTIC, **SHORT),
        # Ridge works in the row space up to 700 rows, and decomposes sparse data up to 1,000.
        **shaped("row-space", [(690, 2900), (710, 2900)], l1_ratio=0.0, **LOGISTIC, n_alphas=5),
        "sparse-ridge-990": Case(scattered(990, 3000, 0.01), l1_ratio=0.0, **SHORT),
        "sparse-ridge-1010": Case(scattered(1010, 3000, 0.01), l1_ratio=0.0, **SHORT),
    },
    "data": {
        "chain-0.99-wide": Case(dense(150, 6000, chain=0.99)),
        "chain-0.999-wide": Case(dense(150, 6000, chain=0.999)),
        "chain-0.999-tall": Case(dense(12_000, 90, chain=0.999)),
        "chain-0.999-logistic": Case(dense(700, 250, chain=0.999), **LOGISTIC),
        "shared-0.999-wide": Case(dense(150, 6000, shared=0.999)),
        "shared-0.99-middle": Case(dense(700, 250, shared=0.99)),
        "density-0.01%": Case(scattered(20_000, 30_000, 0.0001)),
        "density-0.1%": Case(scattered(2000, 6000, 0.001)),
        "density-3%": Case(scattered(1000, 4000, 0.03)),
        "density-30%": Case(scattered(300, 4000, 0.3)),
        "density-3%-tall": Case(scattered(30_000, 300, 0.03)),
        **varied("float32", dtype="float32"),
    },
    "options": {
        **varied("l1-0.01", l1_ratio=0.01),
        "l1-0.1-wide": replace(WIDE, l1_ratio=0.1),
        "l1-0.01-sparse": replace(SPARSE, l1_ratio=0.01),
        **varied("weights", weighted=True),
        **varied("bounds", nonnegative=True),
        **varied("grid-1", n_alphas=1),
        "grid-1-sparse": replace(SPARSE, n_alphas=1),
        "grid-5-wide": replace(WIDE, n_alphas=5),
        "grid-1000-wide": replace(WIDE, n_alphas=1000),
        "grid-1000-middle": replace(MIDDLE, n_alphas=1000),
        **varied("one-thread", threads=1),
        "one-thread-sparse": replace(SPARSE, threads=1),
    },
    "models": {
        **varied("logistic", **LOGISTIC),
        "logistic-middle": replace(MIDDLE, **LOGISTIC),
        "logistic-sparse": replace(SPARSE, **LOGISTIC),
        "logistic-l1-0.01": replace(WIDE, l1_ratio=0.01, **LOGISTIC),
        "logistic-one-thread": replace(TALL, threads=1, **LOGISTIC),
        **varied("cv", task="cv"),
        "cv-sparse": Case(scattered(600, 2000, 0.01), "cv"),
        "cv-logistic": Case(dense(150, 1500, chain=0.3), "cv", **LOGISTIC),
    },
    "interfaces": {
        **varied("lasso", task="fit"),
        "lasso-sparse": replace(SPARSE, task="fit"),
        "lasso-cv": replace(MIDDLE, task="cv", via="estimator"),
        **varied("frame", via="frame"),
        "frame-lasso": replace(MIDDLE, task="fit", via="frame"),
        "predict-lasso": replace(TALL, task="predict"),
        "predict-sparse": replace(SPARSE, task="predict"),
        "predict-frame": replace(MIDDLE, task="predict", via="frame"),
        "first-path": Case(dense(100, 40), via="new-process"),
        "first-lasso": Case(dense(100, 40), "fit", via="new-process"),
    },
    "scaling": {
        **growing("rows", dense(40_000, 100), dense(400_000, 100)),
        **growing("columns", dense(1000, 4000), dense(1000, 40_000)),
        **growing("rows-logistic", dense(40_000, 100), dense(400_000, 100), **LOGISTIC),
        **growing("rows-sparse", scattered(20_000, 2000, 0.01), scattered(200_000, 2000, 0.01)),
        **growing("columns-sparse", scattered(10_000, 5000, 0.01), scattered(10_000, 50_000, 0.01)),
    },
}


if __name__ == "__main__":
    peers = "regfast*,glmstar,glmnet,adelie*,sklearn*"
    args = arguments(__doc__, POINTS, only=peers, limit=3, budget=0.15)
    run = measure(POINTS, args)
    ratios = {name: result.ratio(result.peer) for name, result in compared(run).items()}
    worst_first = sorted(ratios, key=ratios.__getitem__)
    print("", case_table(run, worst_first), "", growth_table(run), "", sep="\n")
    conclude(run, args)
