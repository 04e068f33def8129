"""Times regfast on data that is never whole in memory: `python large.py CASE --rows N`.

generated  ten-fold cross-validation, against generating the rows plus a bare X'X
parquet    the same from Parquet files, against reading them plus a bare X'X
lasso      a 100-penalty path, against one dask-glm fit
logistic   the same for two classes

The first two run under a cap on resident memory, and fail if they pass it. The last two need
dask-glm, and hold the rows in memory so that its many passes do not generate them again.
"""

from __future__ import annotations

import argparse
import os
import sys
import tempfile
import threading
import time
from collections.abc import Callable
from functools import partial
from typing import Any

import dask
import dask.array as da
import dask.dataframe as dd
import numpy as np
from dask.callbacks import Callback
from peers.meters import peak_bytes, timed
from scipy.special import expit
from threadpoolctl import threadpool_limits

import regfast

COLUMNS = 100
BLOCK_ROWS = 100_000
TRUTH = np.append([3, -2, 1.5, 0.4, -1.8], np.zeros(COLUMNS - 5)) / 3
PEER_INDEX = 50  # dask-glm solves the penalty halfway down the path


def block(number: int, rows: int, binary: bool) -> Any:
    """X, with y as its last column."""
    rng = np.random.default_rng(number)
    table = rng.standard_normal((rows, COLUMNS + 1))
    eta = table[:, :-1] @ TRUTH
    table[:, -1] = rng.random(rows) < expit(eta) if binary else eta + table[:, -1]
    return table


def generate(rows: int, binary: bool = False) -> Any:
    lengths = np.diff([*range(0, rows, BLOCK_ROWS), rows]).tolist()
    return da.map_blocks(
        lambda block_id: block(block_id[0], lengths[block_id[0]], binary),
        chunks=(tuple(lengths), (COLUMNS + 1,)),
        meta=np.empty((0, 0)),
    )


def enforce(cap: float) -> None:
    while peak_bytes() <= cap:
        time.sleep(0.05)
    print(f"passed the memory cap of {cap / 1e9:g} GB", file=sys.stderr, flush=True)
    os._exit(1)


def counted(call: Callable[[], Any]) -> tuple[Any, float, int]:
    """The result, the seconds, and the number of Dask computations."""
    passes: list[None] = []
    with Callback(start=lambda _: passes.append(None)):
        seconds, result = timed(call)
    return result, seconds, len(passes)


def bare_products(table: Any) -> Any:
    """With one BLAS thread for each of Dask's, which is the faster way."""
    products = table.map_blocks(
        lambda x: (x.T @ x).reshape(1, -1), chunks=(1, table.shape[1] ** 2), meta=np.empty((0, 0))
    )
    with threadpool_limits(1):
        return products.sum(axis=0).compute()


def against_bare(table: Any, X: Any, y: Any) -> None:
    _, bare, _ = counted(partial(bare_products, table))
    result, seconds, _ = counted(partial(regfast.cv_path, X, y, progress=False))
    print(f"rows and a bare X'X  {bare:8.2f} s")
    print(f"ten-fold cv_path     {seconds:8.2f} s   {seconds / bare:.2f} times that")
    print(f"peak memory          {peak_bytes() / 1e9:8.2f} GB")
    print(f"largest error in a coefficient: {np.abs(result.best.coef - TRUTH).max():.1e}")


def generated(args: argparse.Namespace) -> None:
    table = generate(args.rows)
    against_bare(table, table[:, :-1], table[:, -1])


def parquet(args: argparse.Namespace) -> None:
    names = [f"x{j}" for j in range(COLUMNS)]
    with tempfile.TemporaryDirectory(dir=args.folder) as folder:
        frame = dd.from_dask_array(generate(args.rows), columns=[*names, "y"])
        frame.to_parquet(folder, write_index=False, use_dictionary=False)
        frame = dd.read_parquet(folder)
        against_bare(frame.to_dask_array(), frame[names], frame["y"])


def against_dask_glm(family: str, args: argparse.Namespace) -> None:
    """Both solve one objective: no intercept or scaling, and dask-glm's penalty converted."""
    from dask_glm import algorithms, families

    binary = family == "binomial"
    table = generate(args.rows, binary)
    X, y = dask.persist(table[:, :-1].map_blocks(np.ascontiguousarray), table[:, -1].copy())
    options = {"family": family, "fit_intercept": False, "standardize": False, "progress": False}
    path, seconds, passes = counted(partial(regfast.fit_path, X, y, **options))
    model = path[PEER_INDEX]

    def objective(coef: Any) -> float:
        eta = X @ coef
        losses = da.logaddexp(0, eta) - y * eta if binary else (y - eta) ** 2 / 2
        return float(losses.mean().compute() + model.alpha * np.abs(coef).sum())

    best, empty = objective(model.coef), objective(np.zeros(COLUMNS))
    print(f"{'':32}{'seconds':>9}{'passes':>8}  objective above regfast's, over the empty model's")
    print(f"{'regfast, 100 penalties':32}{seconds:9.2f}{passes:8}  (gap {path.gaps.max():.0e})")
    # dask-glm sums its loss over the rows, and does not halve the squared error.
    peer = {
        "family": families.Logistic if binary else families.Normal,
        "regularizer": "l1",
        "lamduh": model.alpha * args.rows * (1 if binary else 2),
    }
    for solver in args.solvers:
        with threadpool_limits(1):
            coef, seconds, passes = counted(partial(getattr(algorithms, solver), X, y, **peer))
        excess = (objective(coef) - best) / empty
        print(f"{f'dask-glm {solver}, one':32}{seconds:9.2f}{passes:8}  {excess:.1e}", flush=True)


CASES = {
    "generated": generated,
    "parquet": parquet,
    "lasso": partial(against_dask_glm, "gaussian"),
    "logistic": partial(against_dask_glm, "binomial"),
}


def main() -> None:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("case", choices=CASES)
    parser.add_argument("--rows", type=int, default=1_000_000)
    parser.add_argument("--threads", type=int, default=2, help="each holds a few blocks of 81 MB")
    parser.add_argument("--cap", type=float, default=2, help="in GB")
    parser.add_argument("--folder", help="where to write the Parquet files for the time being")
    parser.add_argument("--solvers", nargs="+", default=["proximal_grad"], help="or admm, slower")
    args = parser.parse_args()
    if args.case in ("generated", "parquet"):
        threading.Thread(target=enforce, args=[args.cap * 1e9], daemon=True).start()
    print(f"{args.rows:,} x {COLUMNS}, {8e-9 * args.rows * COLUMNS:.3g} GB, {args.threads} threads")
    regfast.fit_path(da.eye(4), np.arange(4))  # imports are not timed
    with dask.config.set(num_workers=args.threads), threadpool_limits(args.threads):
        CASES[args.case](args)


if __name__ == "__main__":
    main()
