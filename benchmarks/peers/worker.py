"""Serves requests to time a solver: `python worker.py [MODULE ...]`. See launch.py.

The modules are imported once. Each request then runs in a fork, so that it starts from the same
state as every other and can be killed at no cost.
"""

from __future__ import annotations

import json
import os
import platform
import sys
import time
import traceback
import warnings
from importlib import import_module
from pathlib import Path

import numpy as np
import scipy
from meters import peak_bytes, timed
from problems import Case, arrange
from scipy import sparse
from solvers import REFERENCE, SOLVERS, Problem, pack
from threadpoolctl import ThreadpoolController

WARMING = 3  # seconds within which there are three runs, whatever the budget
SPIN = 0.12  # seconds for which a new OpenBLAS thread keeps a core busy


def say(*words: object) -> None:
    print("\n@", *words, flush=True)


def load(folder: Path, order: str, tighter: float) -> Problem:
    lines = (line.split(": ") for line in (folder / "facts").read_text().splitlines())
    facts = {key: json.loads(value) for key, value in lines}
    q = Problem(**facts, tighter=tighter)
    q.case = Case("", **{key: facts[key] for key in facts.keys() - {"n", "p", "sparse"}})
    q.y = np.fromfile(folder / "y").reshape(-1, q.n).T.squeeze().astype(q.dtype, copy=False)
    q.alphas = np.fromfile(folder / "alphas")
    q.folds = np.fromfile(folder / "folds", np.int32)
    if (file := folder / "minimum").exists():
        q.minimum = np.fromfile(file)
    values = np.fromfile(folder / "values")
    if q.sparse:
        index = [np.fromfile(folder / name, np.int32) for name in ("indices", "indptr")]
        q.saved = sparse.csc_matrix((values, *index), shape=(q.n, q.p))
    else:
        q.saved = values.reshape((q.n, q.p), order="F")
    q.X = arrange(q.saved, order, q.dtype)  # both are kept, so that no peak hides the solver's
    if q.via == "frame":
        names = [f"x{j}" for j in range(q.p)]
        q.X = import_module("pandas").DataFrame(q.X, columns=names, copy=False)
    return q


def answer(name: str, folder: Path, tighter: float, budget: float, save: bool) -> None:
    solver, order = SOLVERS[name]
    q = load(folder, order, tighter)
    for pool in ThreadpoolController().lib_controllers:  # this restarts the threads a fork lost
        pool.set_num_threads(q.threads or pool.num_threads)
    if budget:  # until then, the solver would have to share its cores
        time.sleep(SPIN)
    call, unpack = solver(q)
    before = peak_bytes()
    say("ready")
    first, result = timed(call)
    say("ran")
    seconds, memory = [first], peak_bytes() - before
    if name != REFERENCE:  # fresh memory can make the first runs several times slower
        while len(seconds) < 25 and sum(seconds) < max(budget, WARMING * (len(seconds) < 3)):
            seconds.append(timed(call)[0])
    if save:
        pack(q, *unpack(result)).tofile(folder / "coefs")
    say("done", min(seconds), memory)


def serve(modules: list[str]) -> None:
    for module in modules:
        import_module(module)
    warnings.simplefilter("ignore")
    version = sys.modules[modules[0].partition(".")[0]].__version__ if modules else ""
    base = f"Python {platform.python_version()}, NumPy {np.__version__}, SciPy {scipy.__version__}"
    say("about", f"{version} ({base})")
    for request in sys.stdin:
        name, folder, tighter, budget, save = request.rstrip("\n").split("\t")
        if child := os.fork():
            os.waitpid(child, 0)
            say("end")
            continue
        try:
            say("pid", os.getpid())
            answer(name, Path(folder), float(tighter), float(budget), save == "True")
        except Exception as error:
            say("error", *traceback.format_exception_only(error)[-1].split())
        finally:
            os._exit(0)


if __name__ == "__main__":
    serve(sys.argv[1:])
