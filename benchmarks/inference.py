"""Checks `infer` and `predict_interval` by simulation: python benchmarks/inference.py [repeats]

Each figure is a mean over the repeats, with its standard error.
"""

import sys

import numpy as np
from scipy.special import expit, ndtr
from scipy.stats import false_discovery_control, poisson

import regfast

FAMILIES = ["gaussian", "binomial", "poisson", "cox"]
DESIGNS = ["correlated", "confounded", "clustered", "blocks", "indicators"]
MORE = {"gaussian": ["heteroscedastic", "factors", "dense"], "poisson": ["heteroscedastic"]}
FIRST_SEED = 10_000  # `infer`'s constants were chosen on lower seeds, in the first three designs
ROWS = {"gaussian": 100, "binomial": 400, "poisson": 200, "cox": 200}
SIZE = {"gaussian": 1.0, "binomial": 1.0, "poisson": 0.4, "cox": 0.7}  # of the effects
CLUSTER = 4  # rows


def draw(design, family, rng, n_columns=200):
    """X, y, the true coefficients and the keywords of `infer`. Column 0 is the treatment."""
    n = ROWS[family] * (2 if design == "clustered" else 1)
    labels = np.arange(n) // CLUSTER

    def normal(*shape):
        own = rng.normal(size=(n, *shape))
        shared = rng.normal(size=(n, *shape))[labels]
        return (own + shared) / np.sqrt(2) if design == "clustered" else own

    X, coef = normal(n_columns), np.zeros(n_columns)
    active = np.array([10, 11, 30, 50, 70])
    if design in ("blocks", "indicators", "factors"):
        active = 1 + rng.choice(n_columns - 1, 5, replace=False)
    if design == "blocks":  # of ten columns, with a correlation of 0.7
        X = np.sqrt(0.3) * X + np.sqrt(0.7) * normal(n_columns)[:, np.arange(n_columns) // 10]
    elif design == "factors":  # three drive every column
        X = (X + normal(3) @ rng.normal(size=(3, n_columns)) / np.sqrt(3)) / np.sqrt(2)
    else:
        for j in range(1, n_columns):  # neighbours have a correlation of 0.5
            X[:, j] = 0.5 * X[:, j - 1] + np.sqrt(0.75) * X[:, j]
    if design == "indicators":  # a fifth of them are on
        X = ((ndtr(X) < 0.2) - 0.2) / 0.4
    coef[0], coef[active] = 0.5, [1, 0.5, -0.75, 0.5, 0.35]
    if design == "dense":
        active = np.arange(10, 190, 3)
        coef[1:], coef[active] = 0, 0.2
    if design != "correlated":  # what drives y also drives the treatment
        confounding = X[:, active] @ np.sign(coef[active]) / np.sqrt(len(active))
        X[:, 0] = (confounding + X[:, 0]) / np.sqrt(2)
    coef *= SIZE[family]
    eta, noise = X @ coef, normal()
    spread = np.sqrt(0.2 + 0.8 * X[:, 0] ** 2) if design == "heteroscedastic" else 1.0
    # Whatever the noise, the model for each row's mean or hazard stays exactly true.
    uniform = ndtr(noise)
    if family == "gaussian":
        y = eta + spread * noise
    elif family == "binomial":
        y = uniform < expit(eta)
    elif family == "poisson":
        frailty = rng.gamma(2 / spread**2, spread**2 / 2) if np.ndim(spread) else 1.0
        y = poisson.ppf(uniform, np.exp(eta) * frailty + 1e-12)
    else:
        time, censored = -np.log(uniform) / np.exp(eta), rng.exponential(3, n)
        y = regfast.Surv(np.minimum(time, censored), time <= censored)
    return X, y, coef, {"family": family, "cluster": labels if design == "clustered" else None}


def one_column(design, family, seed):
    X, y, coef, options = draw(design, family, np.random.default_rng(seed))
    found = regfast.infer(X, y, of=[0], **options)
    covered = found.lower[0] <= coef[0] <= found.upper[0]
    return {"covered": covered, "bias": found.estimate[0] / coef[0] - 1}


def judged(lower, upper, p_value, coef):
    real, reported = coef != 0, false_discovery_control(p_value) <= 0.1
    return {
        "covered": np.mean(((lower <= coef) & (coef <= upper))[real]),
        "null p<.05": np.mean(p_value[~real] < 0.05),
        "FDR at .1": np.sum(reported & ~real) / max(reported.sum(), 1),
        "power": np.mean(p_value[real] < 0.05),
        "found at .1": np.mean(reported[real]),
    }


def every_column(design, family, seed):
    X, y, coef, options = draw(design, family, np.random.default_rng(seed))
    found = regfast.infer(X, y, **options)
    return judged(found.lower, found.upper, found.p_value, coef)


def new_rows(design, family, seed):
    """Skewed noise: 2,000 rows are predicted."""
    rng, n = np.random.default_rng(seed), 20_000 if design == "tall" else 300
    X = rng.normal(size=(n + 2000, 20))
    mean = np.exp(1 + X[:, :3] @ [0.5, -0.4, 0.3])
    y = {
        "gaussian": 3 * np.log(mean) + rng.lognormal(size=len(X)),
        "gamma": rng.gamma(2, mean / 2),
        "poisson": rng.poisson(rng.gamma(3, mean / 3)),
        "negative_binomial": rng.poisson(rng.gamma(1, mean)),
        "tweedie": rng.gamma(rng.poisson(np.sqrt(mean)), np.sqrt(mean)),
    }[family]
    family = regfast.Tweedie(1.5) if family == "tweedie" else family
    cv = regfast.cv_path(X[:n], y[:n], family=family, alphas=30, cv=5)
    lower, upper = cv.predict_interval(X[n:]).T
    return {"covered": np.mean((lower <= y[n:]) & (y[n:] <= upper))}


def simulate(trial, design, family, repeats):
    """Each figure's mean and standard error."""
    trials = [trial(design, family, seed) for seed in range(FIRST_SEED, FIRST_SEED + repeats)]
    columns = {name: [each[name] for each in trials] for name in trials[0]}
    return {name: (np.mean(v), np.std(v) / np.sqrt(repeats - 1)) for name, v in columns.items()}


def report(trial, design, family, repeats):
    figures = simulate(trial, design, family, repeats).items()
    cells = "  ".join(f"{name} {100 * m:5.1f} ±{100 * se:3.1f}" for name, (m, se) in figures)
    print(f"{family:18}{design:16}{cells}", flush=True)


def main(repeats):
    for trial, count in ((one_column, repeats), (every_column, repeats // 4)):
        print(f"\n{trial.__name__}, {count} repeats, in percent")
        for family in FAMILIES:
            for design in DESIGNS + MORE.get(family, []):
                report(trial, design, family, count)
    print(f"\nnew_rows, {repeats // 16} repeats, in percent")
    for family in ("gaussian", "gamma", "poisson", "negative_binomial", "tweedie"):
        for design in ("skewed", "tall"):
            report(new_rows, design, family, repeats // 16)


if __name__ == "__main__":
    main(int(sys.argv[1]) if len(sys.argv) > 1 else 400)
