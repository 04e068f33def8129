"""Times Huber and quantile fits against skglm, scikit-learn and conquer, on one thread.

    python benchmarks/peers/robust.py

Each solver gets the same standardised columns and penalties, at its default tolerance. "excess" is
its largest objective above the lower of the two, as a share of that: regfast's, then the peer's.
conquer minimises a smoothed loss, so it is not expected to reach the pinball loss's optimum.
"""

import os
import subprocess
import sys
import tempfile
from functools import partial
from pathlib import Path

import numpy as np
from launch import PEERS
from meters import timed

DELTA, Q = 1.345, 0.3
best_time = partial(timed, runs=3, budget=1)
SHAPES = {
    "skglm": [(200, 20), (200, 5000), (20_000, 100)],
    "scikit-learn": [(200, 20), (200, 2000), (3000, 50)],
    "conquer": [(200, 20), (200, 5000), (20_000, 100), (100_000, 20)],
}
CONQUER = f"""
read <- function(name) readBin(name, "double", file.size(name) / 8)
y <- read("y"); alphas <- read("alphas"); X <- matrix(read("X"), length(y))
fit <- function(a) conquer::conquer.reg(X, y, lambda = a, tau = {Q}, penalty = "lasso")
invisible(fit(alphas[1]))
start <- Sys.time(); path <- fit(alphas); seconds <- as.numeric(Sys.time() - start, units = "secs")
writeBin(c(seconds, path$coeff[, order(-path$lambda)]), "out")
"""


def run_peer(name):
    """In the peers' environment. Writes the seconds, then each intercept and its coefficients."""
    y, alphas = np.fromfile("y"), np.fromfile("alphas")
    X = np.fromfile("X").reshape(-1, len(y)).T
    if name == "skglm":
        from skglm import GeneralizedLinearEstimator, datafits, penalties, solvers

        def fit(alphas=alphas):
            solver = solvers.AndersonCD(fit_intercept=True, warm_start=True)
            model = GeneralizedLinearEstimator(datafits.Huber(DELTA), penalties.L1(1.0), solver)
            rows = []
            for model.penalty.alpha in alphas:
                model.fit(X, y)
                rows.append(np.append(model.intercept_, model.coef_))
            return rows

        fit(alphas[:5])  # compiles it
    else:
        from sklearn.linear_model import QuantileRegressor

        def fit():
            model = QuantileRegressor(quantile=Q, alpha=alphas[0]).fit(X, y)
            return np.append(model.intercept_, model.coef_)

    np.append(*best_time(fit)).tofile("out")


def objectives(name, X, y, alphas, rows):
    errors = y - rows[:, :1] - rows[:, 1:] @ X.T
    slopes = np.clip(errors, -DELTA, DELTA)
    losses = slopes * (errors - slopes / 2) if name == "skglm" else errors * (Q - (errors < 0))
    return losses.mean(axis=1) + alphas * np.abs(rows[:, 1:]).sum(axis=1)


def compare(name, n, p):
    import regfast

    rng = np.random.default_rng(0)
    X = rng.normal(size=(n, p)) + 0.5 * rng.normal(size=(n, 1))
    X = np.asfortranarray((X - X.mean(axis=0)) / X.std(axis=0))
    y = X[:, :10] @ rng.normal(size=10) + rng.standard_t(2, n)
    family = regfast.Huber(DELTA) if name == "skglm" else regfast.Quantile(Q)
    top = regfast.fit_path(X, y, family=family, alphas=1).alphas[0]
    alphas = top * np.geomspace(1, 0.05 if n < p else 0.001, 50)
    alphas = alphas[25:26] if name == "scikit-learn" else alphas
    ours, path = best_time(lambda: regfast.fit_path(X, y, family=family, alphas=alphas, n_jobs=1))
    command = [PEERS / "python/bin/python", Path(__file__).resolve(), name]
    if name == "conquer":
        command = [PEERS / "r/bin/Rscript", "-e", CONQUER.strip().replace("\n", "; ")]
    with tempfile.TemporaryDirectory() as folder:
        for file, values in {"X": X.T, "y": y, "alphas": alphas}.items():
            values.tofile(Path(folder, file))
        threads = dict.fromkeys(["OPENBLAS_NUM_THREADS", "OMP_NUM_THREADS"], "1")
        subprocess.run(command, cwd=folder, env=os.environ | threads, check=True)
        out = np.fromfile(Path(folder, "out"))
    fits = np.column_stack([path.intercepts, path.coefs]), out[1:].reshape(len(alphas), -1)
    reached = np.array([objectives(name, X, y, alphas, rows) for rows in fits])
    excess = (reached / reached.min(axis=0) - 1).max(axis=1)
    print(
        f"{family.name:14} {len(alphas):2} alphas {n:>7,} x {p:<5,} regfast {ours:7.4f} s  "
        f"{name:12} {out[0]:7.3f} s {out[0] / ours:6.1f}x  excess {excess[0]:.0e}, {excess[1]:.0e}",
        flush=True,
    )


if __name__ == "__main__":
    if sys.argv[1:]:
        run_peer(sys.argv[1])
    else:
        for name, shapes in SHAPES.items():
            for shape in shapes:
                compare(name, *shape)
