"""Times regfast beside its peers, all in one run, and checks everyone's answers.

    python run.py [PATTERN ...] [--data FOLDER] [--only glmnet,adelie-1] [--markdown FILE]

Run it with the Python in which regfast is installed, after `install-peers`. A cell shows the time
and, in brackets, the worst excess of the objective over its minimum, as a share of the objective of
the empty model. The minimum is a dual bound from an untimed, tighter regfast fit, or without
regfast the best answer of the run. The speed-up is the fastest peer's time over regfast's time on
the slower of its two memory layouts; it counts as 0 if regfast's excess is above 1e-6.

Peers run at their default tolerances, except in fit-logistic-*: there each of scikit-learn's
solvers gets the loosest tolerance at which its excess is at most 1e-6 too.
"""

from __future__ import annotations

import argparse
import json
import os
import subprocess
import sys
import tempfile
from dataclasses import dataclass, field
from fnmatch import fnmatch
from pathlib import Path

import numpy as np
from objective import dual, empty, primal
from problems import CASES, Case, Matrix, penalties, real, scale, targets
from scipy import sparse
from solvers import SOLVERS, peers

HERE = Path(__file__).parent
PEERS = Path(os.environ.get("REGFAST_PEERS", Path.home() / ".cache" / "regfast-peers"))
# A pinned OpenBLAS kernel would slow some solvers and not others.
ENV = {k: v for k, v in os.environ.items() if k not in ("OPENBLAS_CORETYPE", "OPENBLAS_L2_SIZE")}
LARGEST_EXCESS = 1.1e-6  # the default tolerance, with room for the slack of the bound
TIMED = [*SOLVERS, "glmnet"]


@dataclass
class Result:
    """One case's outcome, by solver."""

    shape: tuple[int, int]
    seconds: dict[str, float] = field(default_factory=dict)
    excess: dict[str, float] = field(default_factory=dict)
    timeouts: dict[str, float] = field(default_factory=dict)
    failures: dict[str, str] = field(default_factory=dict)
    ours: list[str] = field(default_factory=list)

    def fastest_peer(self) -> tuple[str, float] | None:
        """Its name and time. If every peer ran out of time, the limit stands for the time."""
        for times in (self.seconds, self.timeouts):
            if theirs := [item for item in times.items() if not item[0].startswith("regfast")]:
                return min(theirs, key=lambda item: item[1])
        return None

    def our_excess(self) -> float:
        return max(self.excess.get(solver, np.inf) for solver in self.ours)

    def speedup(self) -> float | None:
        if not self.ours or (peer := self.fastest_peer()) is None:
            return None
        if not self.our_excess() <= LARGEST_EXCESS:  # NaN fails too
            return 0.0
        return peer[1] / max(self.seconds[solver] for solver in self.ours)


def save(folder: Path, case: Case, X: Matrix, y: np.ndarray, alphas: np.ndarray) -> dict:
    n, p = X.shape
    facts = {"n": n, "p": p, "sparse": sparse.issparse(X)}
    facts |= {"task": case.task, "family": case.family, "l1_ratio": case.l1_ratio}
    facts |= {"group_size": case.group_size, "shared": case.shared}
    (folder / "problem.json").write_text(json.dumps(facts))
    folds = np.random.default_rng(0).permutation(n).astype(np.int32) % 10
    arrays = {"y": y.T, "alphas": alphas, "folds": folds}
    if sparse.issparse(X):
        arrays |= {"values": X.data, "indices": X.indices.astype(np.int32)}
        arrays |= {"indptr": X.indptr.astype(np.int32)}
    else:
        arrays |= {"values": X.T}
    for name, array in arrays.items():
        array.tofile(folder / name)
    return facts


def command(solver: str, folder: Path, facts: dict) -> list:
    if solver == "glmnet":
        return [PEERS / "r/bin/Rscript", HERE / "glmnet.R", folder, *map(str, facts.values())]
    home = PEERS / ("adelie" if solver.startswith("adelie") else "python")
    python = sys.executable if solver.startswith("regfast") else home / "bin/python"
    return [python, HERE / "solvers.py", solver, folder]


def execute(solver: str, folder: Path, facts: dict, limit: float, result: Result) -> np.ndarray:
    """Runs a solver in its own process, and returns the numbers it saved as its answer."""
    call = command(solver, folder, facts)
    try:
        subprocess.run(call, env=ENV, timeout=limit, capture_output=True, check=True)
    except FileNotFoundError:
        result.failures[solver] = "not installed; run install-peers"
    except subprocess.TimeoutExpired:
        result.timeouts[solver] = limit
    except subprocess.CalledProcessError as error:
        result.failures[solver] = repr(error.stderr.decode().strip()[-100:])
    else:
        result.seconds[solver] = float((folder / f"{solver}.seconds").read_text())
        if (file := folder / f"{solver}.coefs").exists():
            return np.fromfile(file)
    return np.empty(0)


def measure(case: Case, X: Matrix, y: np.ndarray, wanted: list[str], limit: float) -> Result:
    alphas, unit = penalties(case, X, y), empty(case, y)
    result = Result(X.shape, ours=[solver for solver in wanted if solver.startswith("regfast")])
    layout = (-1, len(targets(y, case.family)), X.shape[1] + 1)
    matched = case.task == "fit" and case.family == "binomial"
    bound, values = None, {}
    with tempfile.TemporaryDirectory() as scratch:
        folder = Path(scratch)
        facts = save(folder, case, X, y, alphas)
        if result.ours or matched:
            reference = "regfast-tight" if result.ours else "logistic-tight"
            fits = execute(reference, folder, facts, 10 * limit, result)
            result.seconds.pop(reference, None)
            if fits.size:
                tight = fits.reshape(layout)
                bound = dual(case, X, y, alphas, tight)
                if matched:  # from the primal, so that slack in the bound costs no peer time
                    (primal(case, X, y, alphas, tight) + 1e-6 * unit).tofile(folder / "target")
        for solver in result.ours + [name for name in peers(case, X.shape[1]) if name in wanted]:
            if (fits := execute(solver, folder, facts, limit, result)).size:
                values[solver] = primal(case, X, y, alphas, fits.reshape(layout))
    if matched:  # the limit covers the search for a tolerance, so it says nothing about one fit
        result.failures |= {name: f"no answer in {t:g} s" for name, t in result.timeouts.items()}
        result.timeouts.clear()
    if bound is None:  # regfast is never scored without a bound
        values = {solver: value for solver, value in values.items() if solver not in result.ours}
        bound = np.min([np.full(alphas.size, np.finfo(float).max), *values.values()], axis=0)
    # RidgeCV has one finite value, at the penalty it chose.
    worst = np.min if case.task.startswith("ridgecv") else np.max
    result.excess = {solver: worst(value - bound) / unit for solver, value in values.items()}
    return result


def duration(seconds: float) -> str:
    return f"{1e3 * seconds:,.0f} ms" if seconds >= 0.1 else f"{1e3 * seconds:.3g} ms"


def line(name: str, result: Result) -> str:
    cells = [
        f"{solver} {duration(time)}"
        + (f" [{result.excess[solver]:.0e}]" if solver in result.excess else "")
        for solver, time in sorted(result.seconds.items(), key=lambda item: item[1])
    ]
    cells += [f"{solver} >{limit:g} s" for solver, limit in result.timeouts.items()]
    cells += [f"{solver} failed: {reason}" for solver, reason in result.failures.items()]
    verdict = "" if (speedup := result.speedup()) is None else f" {speedup:.2f}x"
    return f"{name} ({result.shape[0]} x {result.shape[1]}){verdict}: " + " | ".join(cells)


def markdown(results: dict[str, Result]) -> str:
    header = "Case,Shape,Fastest peer,Its time,Its excess,regfast time,regfast excess,Ratio"
    rows = [header.split(","), ["---"] * 3 + ["---:"] * 5]
    for name, result in results.items():
        theirs, ours, ratio, over = ["-"] * 3, ["-"] * 2, "-", ""
        if fastest := result.fastest_peer():
            peer, time = fastest
            over = ">" * (peer in result.timeouts)
            excess = f"{result.excess[peer]:.0e}" if peer in result.excess else "-"
            theirs = [peer, over + duration(time), excess]
        if result.ours and all(solver in result.seconds for solver in result.ours):
            time = max(result.seconds[solver] for solver in result.ours)
            ours = [duration(time), f"{result.our_excess():.0e}"]
        if (speedup := result.speedup()) is not None:
            ratio = f"{over}{speedup:.2f}"
        rows.append([name, "{:,} x {:,}".format(*result.shape), *theirs, *ours, ratio])
    return "".join(f"| {' | '.join(row)} |\n" for row in rows)


def main(cases: dict[str, Case]) -> None:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("patterns", nargs="*", default=["*"], help="case names; * is a wildcard")
    parser.add_argument("--data", type=Path, metavar="FOLDER", help="real data, as NAME.npz files")
    parser.add_argument("--markdown", type=Path, metavar="FILE", help="write a table of results")
    parser.add_argument("--only", default="*", help="solvers to run, with commas; * is a wildcard")
    parser.add_argument("--seed", type=int, default=0, help="seed of the generated data")
    parser.add_argument("--limit", type=float, default=30, help="seconds allowed to one solver")
    parser.add_argument("--mean", type=float, default=0, help="fail below this geometric mean")
    parser.add_argument("--worst", type=float, default=0, help="fail if one case is below this")
    args = parser.parse_args()

    def choose(names: list[str], patterns: list[str]) -> list[str]:
        for pattern in patterns:
            if not any(fnmatch(name, pattern) for name in names):
                parser.error(f"nothing matches {pattern}; there are: {', '.join(names)}")
        return [name for name in names if any(fnmatch(name, pattern) for pattern in patterns)]

    solvers = choose(TIMED, args.only.split(","))
    results = {}
    for name in choose(list(cases), args.patterns):
        case = cases[name]
        if not isinstance(case.data, str):
            data = case.data(args.seed, case.family)
        elif args.data and (file := args.data / f"{case.data}.npz").exists():
            data = real(file)
        else:
            print(f"{name} skipped: needs --data FOLDER holding {case.data}.npz", flush=True)
            continue
        results[name] = measure(case, *scale(*data, case.family), solvers, args.limit)
        print(line(name, results[name]), flush=True)
        if args.markdown:
            args.markdown.write_text(markdown(results))
    if speedups := {k: ratio for k, v in results.items() if (ratio := v.speedup()) is not None}:
        mean = float(np.prod(list(speedups.values())) ** (1 / len(speedups)))
        worst = min(speedups, key=speedups.__getitem__)
        print(f"geometric mean {mean:.2f}x, worst {speedups[worst]:.2f}x ({worst})")
        sys.exit(mean < args.mean or speedups[worst] < args.worst)
    sys.exit("no speed-up was measured" if args.mean or args.worst else 0)


if __name__ == "__main__":
    main(CASES)
