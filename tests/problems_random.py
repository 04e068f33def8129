"""Seeded random problems across families, penalties, storages, options and degeneracies."""

import numpy as np
import problems_extreme as extreme
from oracle import Oracle
from oracle_groups import GroupOracle
from scipy import sparse
from scipy.special import expit

from regfast import Cox, Multinomial, Tweedie

# Nearly separated Cox models; unpenalised groups; more free columns than rows; eta past 1000.
HARD_SEEDS = [45710, 47025, 49251, 36621, 41127, 45641, 49258]
# These go through `harder`: a tiny box; a vanishing L1 term, twice; low rank in single precision;
# blocks of coefficients on dependent columns, three times; ridge with nothing left to penalise.
HARDER_SEEDS = [378, 8954, 101730, 10614, 17914, 106038, 1186, 116934]
FAMILIES = ["gaussian"] * 5 + ["responses", "binomial", "binomial", "poisson", "gamma"]
FAMILIES += [Tweedie(1.4), "multinomial", Multinomial(grouped=True), "cox", Cox("breslow")]
STORAGES = [np.ascontiguousarray, np.asfortranarray, sparse.csc_array, sparse.csr_array]


def columns(rng, n, p):
    X = rng.standard_t(rng.choice([1.5, 4, 100]), (n, p))
    shared = rng.choice([0, 0, 0.5, 0.9, 0.999])
    X = np.sqrt(1 - shared) * X + np.sqrt(shared) * rng.normal(size=(n, 1))
    if rng.random() < 0.25:  # ties
        X = np.round(X)
    if rng.random() < 0.35:
        X *= rng.random((n, p)) < rng.choice([0.05, 0.3])
    for _ in range(rng.choice([0, 0, 1, 4])):  # duplicates, sums and constants
        a, b, c = rng.integers(p, size=3)
        X[:, a] = [-2.5 * X[:, b], X[:, b] + X[:, c], 0.1][rng.integers(3)]
    return X


def response(rng, X, name):
    n, p = X.shape
    effects = rng.normal(size=(p, 3)) * (rng.random((p, 1)) < 5 / p)
    eta = X / np.maximum(X.std(axis=0), 1e-3) @ effects
    eta = np.clip(eta - eta.mean(axis=0), -4, 4) * rng.choice([0, 0.3, 1, 2])
    if name in ("gaussian", "responses"):
        y = (eta + rng.choice([1e-6, 0.1, 1]) * rng.standard_t(3, (n, 3))) * 10.0 ** rng.integers(
            -2, 3
        )
        return y if name == "responses" else y[:, 0]
    if name == "binomial":
        return np.r_[0, 1, rng.random(n - 2) < expit(eta[2:, 0] - rng.choice([0, 3]))]
    if name == "multinomial":
        return np.r_[0, 1, 2, (eta + rng.gumbel(size=(n, 3))).argmax(axis=1)[3:]]
    if name == "cox":
        time = np.round(rng.exponential(np.exp(-eta[:, 0])), rng.choice([0, 6]))
        return np.column_stack([np.r_[0, time[1:] + 1], np.r_[1, rng.random(n - 1) < 0.7]])
    mean = np.exp(eta[:, 0]) * rng.choice([0.3, 1e4])
    return rng.gamma(2, mean) if name == "gamma" else np.r_[1, 3, rng.poisson(mean[2:])]


def random_problem(seed):
    rng = np.random.default_rng(seed)
    n, p = rng.choice([6, 15, 40, 150]), rng.choice([1, 3, 12, 40, 90])
    family = FAMILIES[rng.integers(len(FAMILIES))]
    name = getattr(family, "name", family)
    X = columns(rng, n, p)
    y = response(rng, X, name)
    options = {"l1_ratio": rng.choice([1, 1, 1, 0.9, 0.5, 0.01, 0])}
    options["family"] = "gaussian" if name == "responses" else family

    def sometimes(share=0.25):
        return rng.random() < share

    options |= {"standardize": not sometimes(), "fit_intercept": not sometimes(0.15)}
    if sometimes():
        X *= 10.0 ** rng.uniform(-6 if options["standardize"] else -2, 2, p)
    if sometimes():
        options["sample_weight"] = rng.exponential(size=n) ** 2 * (np.arange(n) % 7 != 5) + 1e-3 * (
            np.arange(n) < 3
        )
    if sometimes():
        options["offset"] = rng.normal(size=(n, 3) if name in ("multinomial", "responses") else n)
    groups = rng.integers(1 + p // 3, size=p) if sometimes(0.15) else np.arange(p)
    together = name == "responses" or getattr(family, "grouped", False)
    if len(set(groups)) < p:
        options["feature_groups"] = groups
    elif not together and sometimes():
        lower, upper = rng.choice([-np.inf, -0.1, 0], p), rng.choice([np.inf, np.inf, 0.2, 0], p)
        options["bounds"] = lower, upper
    if sometimes():
        # Only squared error has a finite optimum whatever is left unpenalised.
        free = 0 if options["family"] == "gaussian" else 0.01
        options["penalty_factor"] = rng.choice([1, 1, 1, 1, 0.1, 30, np.inf, free], p)[groups]
    judge = GroupOracle if together or "feature_groups" in options else Oracle
    return X, y, options, judge, rng


def harder(rng, X, y, options):
    """The same problem with more to go wrong."""
    n, p = X.shape
    name = getattr(options["family"], "name", options["family"])

    def sometimes(share=0.25):
        return rng.random() < share

    if sometimes():  # repeated rows, with other responses
        X[rng.integers(n, size=n // 2)] = X[rng.integers(n, size=n // 2)]
    if sometimes():  # low rank
        rank = 1 + min(n, p) // 3
        X = X[:, :rank] @ rng.integers(-2, 3, (rank, p))
    if sometimes():  # means far above the spreads
        X += 100 * X.std(axis=0) * rng.normal(size=p) * options["fit_intercept"]
    if sometimes() and options["standardize"]:
        X *= 10.0 ** rng.uniform(-25, 25, p)
    if sometimes() and name == "gaussian" and "offset" not in options:
        y = y * 10.0 ** rng.uniform(-3, 6)
    if sometimes() and name == "cox":
        y = np.column_stack([y, rng.integers(3, size=n) * (np.arange(n) > 2)])
    if sometimes():
        options["sample_weight"] = options.get("sample_weight", np.ones(n)) * rng.integers(1, 4, n)
        options["sample_weight"] *= 10.0 ** rng.uniform(-10, 10)
    if sometimes(0.1):
        options["l1_ratio"] = rng.choice([1e-3, 1e-6])
    return X, y


def random_call(seed):
    """X as stored, y, the problem's options, those that only steer the solver, and the oracle."""
    X, y, options, judge, rng = random_problem(seed)
    store, steering = STORAGES[rng.integers(len(STORAGES))], {"alphas": int(rng.choice([2, 6, 30]))}
    if seed in HARD_SEEDS or rng.random() < 0.5:
        return store(X), y, options, steering, judge(X, y, **options)
    X, y = harder(rng, X, y, options)
    # Rounding turns exact dependence into noise, which the oracle cannot judge without a penalty.
    precision = rng.choice([np.float32, float])
    stored = store(X.astype(precision if np.all(options.get("penalty_factor", 1)) else float))
    if not sparse.issparse(stored) and rng.random() < 0.2:
        stored = np.repeat(stored, 2, axis=1)[:, ::2]
    elif sparse.issparse(stored) and rng.random() < 0.2:
        stored = stored.tocoo()
    steering |= {"tol": rng.choice([1e-3, 1e-6, 1e-6, 1e-8]), "n_jobs": int(rng.choice([1, 2]))}
    if rng.random() < 0.2:
        steering["eps"] = rng.choice([0.3, 1e-3])
    if rng.random() < 0.1 and "penalty_factor" not in options and options["l1_ratio"] > 0.1:
        steering["max_nonzero"] = 5
    if rng.random() < 0.2 and seed not in HARDER_SEEDS:  # close enough to be solved abreast
        steering["alphas"] = 50
    return stored, y, options, steering, judge(stored, y, **options)


def extreme_problem(seed):
    """Its kind, distinct rows of X and y, how often each occurs, and the options."""
    rng = np.random.default_rng([seed, 1])
    kind = rng.choice(["sentinel"] * 3 + ["rare", "strong", "near"] * 2 + ["separated"])
    name = rng.choice(extreme.SEPARABLE if kind == "separated" else list(extreme.FAMILIES))
    if kind == "rare" and name == "cox":
        name = "breslow"  # Efron's loss tells repeated rows from weights
    shape, counts = (rng, name, rng.choice([20, 60]), rng.choice([1, 2, 5])), 1
    if kind == "sentinel":
        value = rng.choice(extreme.SENTINELS) * rng.choice([-1, 1])
        X, y = extreme.sentinel(*shape, value, agrees=rng.random() < 0.7)
    elif kind == "rare":
        X, y, counts = extreme.rare_level(*shape, total=rng.choice([10**4, 10**6, 10**7]))
    elif kind == "strong":
        X, y = extreme.strong_column(*shape, 10 ** rng.uniform(2, 8 if name == "gaussian" else 6))
        X[:, 0] *= rng.choice([1, 1e-8])
    elif kind == "near":
        X, y = extreme.nearly_separated(*shape, overlap=10 ** rng.uniform(-4, -1))
    else:
        X, y = extreme.eventless_level(*shape)
    n, p = X.shape
    options = {"family": extreme.FAMILIES[name], "l1_ratio": rng.choice([1, 1, 0.5, 0])}
    options["standardize"] = rng.random() < 0.7
    if kind in ("strong", "separated") or rng.random() < 0.5:
        options["penalty_factor"] = np.minimum(np.arange(p), 1.0)
    if p == 5 and rng.random() < 0.25:
        options["feature_groups"] = np.array([0, 1, 2, 1, 2])
    if kind != "rare" and rng.random() < 0.25:
        options["sample_weight"] = rng.uniform(0.2, 3, n)
    if kind != "rare" and rng.random() < 0.25:
        options["offset"] = 0.3 * rng.normal(size=(n, 3) if name in extreme.CLASSES else n)
    if kind == "rare":
        options["sample_weight"] = counts
    return kind, X, y, options, rng
