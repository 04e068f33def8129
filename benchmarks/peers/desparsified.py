"""`infer` beside hidimstat's DesparsifiedLasso: time on two threads, then power and errors.

Needs hidimstat and regfast in one environment: python benchmarks/peers/desparsified.py [repeats]
"""

import sys
import warnings
from pathlib import Path
from timeit import repeat

import numpy as np
from hidimstat import DesparsifiedLasso

sys.path.insert(0, str(Path(__file__).parents[1]))
import inference

import regfast


def peer(X, y, n_jobs=1):
    """Lower and upper bounds, and p-values."""
    with warnings.catch_warnings(action="ignore"):
        model = DesparsifiedLasso(n_jobs=n_jobs, random_state=0)
        model.fit_importance(X, y)
    bounds = model.confidence_bound_min_, model.confidence_bound_max_
    return *map(np.ravel, bounds), model.pvalues_


def hidimstat(design, family, seed):
    X, y, coef, _ = inference.draw(design, family, np.random.default_rng(seed))
    return inference.judged(*peer(X, y), coef)


def main(repeats):
    for trial in (inference.every_column, hidimstat):
        print(f"{trial.__name__}, {repeats} repeats, in percent")
        for design in ("correlated", "confounded", "blocks"):
            inference.report(trial, design, "gaussian", repeats)


def times():
    X, y, *_ = inference.draw("correlated", "gaussian", np.random.default_rng(0), 500)
    ours = min(repeat(lambda: regfast.infer(X, y, n_jobs=2).q_value, number=1, repeat=5))
    theirs = min(repeat(lambda: peer(X, y, 2), number=1, repeat=2))
    print(f"100 x 500: regfast {ours:.3f} s, hidimstat {theirs:.2f} s: {theirs / ours:.0f}x")


if __name__ == "__main__":
    times()
    main(int(sys.argv[1]) if len(sys.argv) > 1 else 100)
