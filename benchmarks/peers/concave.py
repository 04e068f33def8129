"""Times MCP paths beside skglm's, whose `MCPRegression` has the same objective.

    python concave.py

Each runs at its default tolerance, on one thread, and skglm again at one that matches regfast's.
The objective is not convex, so the two may follow different minima: "objective" is the mean of
regfast's over skglm's along the path. "Violation" is the largest of stationarity, over sd(y).
"""

import pickle
import subprocess
import sys
from functools import partial

import numpy as np
from launch import ENV, PEERS
from meters import timed
from problems import dense, scale, words

GAMMA, N_ALPHAS = 3.0, 100
best_time = partial(timed, runs=5, budget=1)
CASES = {  # the data, and the grid's smallest penalty over its largest
    "small": (dense(200, 50, chain=0.5), 1e-3),
    "tall": (dense(10_000, 300, chain=0.5), 1e-3),
    "tall, correlated": (dense(2000, 200, chain=0.95), 1e-3),
    "small, wide": (dense(100, 2000, chain=0.5), 0.05),
    "wide": (dense(500, 10_000, chain=0.5), 0.05),
    "sparse": (words(3000, 20_000, 50), 0.1),
}


def serve_skglm() -> None:
    """In the peers' environment: answers each pickled problem on stdin."""
    from skglm import MCPRegression

    while problem := pickle.load(sys.stdin.buffer):
        X, y, alphas, tol = problem
        model = MCPRegression(gamma=GAMMA, fit_intercept=False, tol=tol)
        model.path(X, y, alphas[:5])  # compiles
        answer = best_time(lambda: model.path(X, y, alphas)[1].T)  # noqa: B023
        pickle.dump(answer, sys.stdout.buffer)
        sys.stdout.flush()


def judged(X, y, alphas, coefs) -> tuple[np.ndarray, float]:
    """The objective at each penalty, and the largest violation."""
    residuals, top = y - (X @ coefs.T).T, alphas[:, None]
    size = np.minimum(abs(coefs), GAMMA * top)
    values = np.mean(residuals**2, axis=1) / 2 + np.sum(top * size - size**2 / (2 * GAMMA), axis=1)
    forces, slopes = (X.T @ residuals.T).T / len(y), top - size / GAMMA
    off = np.where(coefs == 0, abs(forces) - top, abs(forces - np.sign(coefs) * slopes))
    return values, off.max() / y.std()


def main() -> None:
    from regfast import MCP, fit_path

    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
    env = ENV | {"OPENBLAS_NUM_THREADS": "1"}
    options = {"penalty": MCP(GAMMA), "standardize": False, "fit_intercept": False, "n_jobs": 1}
    print("| Case | regfast | Violation | skglm | Violation | Objective | Speed-up |")
    print("|---" * 7 + "|")
    with subprocess.Popen([PEERS / "python/bin/python", __file__, "-"], env=env, **pipes) as peer:
        for name, (data, eps) in CASES.items():
            X, y = scale(*data(0, "gaussian"), "gaussian")
            X, y = np.asfortranarray(X) if isinstance(X, np.ndarray) else X, y - y.mean()
            alphas = abs(X.T @ y).max() / len(y) * np.geomspace(1, eps, N_ALPHAS)
            ours, path = best_time(lambda: fit_path(X, y, alphas=alphas, **options))  # noqa: B023
            values, violation = judged(X, y, alphas, path.coefs)
            for tol in (1e-4, 5e-7 * y.std()):
                pickle.dump((X, y, alphas, tol), peer.stdin)
                peer.stdin.flush()
                theirs, coefs = pickle.load(peer.stdout)
                others, other_violation = judged(X, y, alphas, coefs)
                print(
                    f"| {name} {X.shape} | {ours:.4f} s | {violation:.0e} | {theirs:.4f} s "
                    f"| {other_violation:.0e} | {np.mean(values / others):.4f} "
                    f"| {theirs / ours:.1f} |",
                    flush=True,
                )
        pickle.dump(None, peer.stdin)


if __name__ == "__main__":
    serve_skglm() if sys.argv[1:] == ["-"] else main()
