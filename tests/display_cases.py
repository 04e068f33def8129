"""Cross-validations of every shape that a result can take."""

import warnings
from functools import cache

import numpy as np

from regfast import Tweedie, cv_path

rng = np.random.default_rng(0)
Z = rng.normal(size=(90, 8))
X = Z * np.geomspace(0.01, 100, 8) + 3
signal = Z @ [0.9, -0.7, 0.5, 0, 0, -0.3, 0, 0]
y = signal + rng.normal(size=90) / 2
counts = rng.poisson(np.exp(signal))
WIDE = rng.normal(size=(30, 20_000))
AWKWARD = ["<b>bold</b>", "$5 to $10", r"$\frac$", "_hidden", "a & b", "two\nlines", "w" * 500, "z"]

CASES = {
    "lasso": {},
    "ridge": {"l1_ratio": 0},
    "leave one out": {"l1_ratio": 0, "cv": "loo"},
    "no intercept": {"fit_intercept": False},
    "raw": {"standardize": False},
    "binomial": {"y": np.where(y > 0, "yes", "no"), "family": "binomial", "scoring": "roc_auc"},
    "multinomial": {"y": np.array([*"abc"])[np.digitize(y, [-0.6, 0.6])], "family": "multinomial"},
    "poisson": {"y": counts, "family": "poisson"},
    "gamma": {"y": np.exp(y), "family": "gamma"},
    "tweedie": {"y": counts, "family": Tweedie(1.5)},
    "cox": {"y": np.column_stack([np.exp(-y), counts < 3]), "family": "cox"},
    "outputs": {"y": np.column_stack([y, counts])},
    "with zero": {"alphas": [0.5, 0.1, 0.01, 0]},
    "only zero": {"alphas": 0.0},
    "one point": {"alphas": 0.1},
    "repeated": {"alphas": [0.1, 0.1]},
    "empty": {"alphas": [100, 10]},
    "constant y": {"y": np.ones(90)},
    "huge y": {"y": y * 1e100},
    "mixes, relaxed": {"l1_ratio": [0.1, 0.5, 1], "relax": True},
    "wide lasso": {"X": WIDE, "y": WIDE[:, :2] @ [3, -2]},
    "wide ridge": {"X": WIDE, "y": WIDE[:, :2] @ [3, -2], "l1_ratio": 0},
}


def arguments(case):
    return {"X": X, "y": y, "cv": 3, "alphas": 20} | CASES[case]


@cache
def validated(case):
    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", "the validation loss is still falling")
        return cv_path(**arguments(case))


def effects(case, coefs):
    """Coefficients times their columns' spreads, from the data."""
    data = arguments(case)["X"]
    return coefs * (np.sqrt(np.mean(data**2, axis=0)) if case == "no intercept" else data.std(0))
