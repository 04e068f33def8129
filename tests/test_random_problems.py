"""Seeded random problems, each judged by code that shares nothing with the solver.

Set RANDOM_PROBLEMS to run more of them, and RANDOM_FIRST to start at another seed. Most are judged
by a duality gap. Every sixth is an extreme one, judged by a minimum. The first third of the seeds
also give two problems each with the other losses, penalties and storages.
"""

import os
import warnings
from contextlib import nullcontext

import numpy as np
import problems_extreme as extreme
import pytest
from oracle_families import FAMILIES as ORACLES
from oracle_groups import GroupOracle
from oracle_losses import OrdinalOracle, QuantileOracle
from oracle_penalties import ConcaveOracle, SparseGroupOracle
from oracle_primal import Primal
from problems_random import (
    HARD_SEEDS,
    HARDER_SEEDS,
    STORAGES,
    extreme_problem,
    random_call,
    random_problem,
)
from problems_structured import outcomes
from scipy.special import huber
from test_cox_start import as_surv
from test_genotypes import filled, write
from test_more_families import CASES, Written

from regfast import MCP, SCAD, ConvergenceWarning, Cox, Genotypes, Huber, Quantile, fit_path

FIRST = int(os.environ.get("RANDOM_FIRST", 0))
SEEDS = range(FIRST, FIRST + int(os.environ.get("RANDOM_PROBLEMS", 300)))
EXTREME_SEEDS = {seed for seed in SEEDS if seed % 6 == 0}
OTHER_SEEDS = SEEDS[: len(SEEDS) // 3]
CANCELLING_SEED = 4252  # coefficients of 1e5 that cancel
REPEATING_SEED = 233  # genotypes, with more latent parts in use than there are columns
FLAT_SEED = 483  # Cox, with a group's column that is constant within every risk set
SATURATED_SEEDS = 2826, 9450  # classes, and a far-off row that has no curvature of its own


@pytest.mark.parametrize(
    "seed", sorted({*SEEDS} - EXTREME_SEEDS | {*HARD_SEEDS, *HARDER_SEEDS, CANCELLING_SEED})
)
def test_every_solution_is_certified_and_truly_optimal(seed):
    X, y, options, steering, oracle = random_call(seed)
    given = outcomes(y) if options.get("family") in ("cox", Cox("breslow")) else y
    path, tol = fit_path(X, given, **steering, **options), steering.get("tol", 1e-6)
    assert path.gaps.max() <= tol
    for k in {0, len(path) // 2, len(path) - 1}:
        assert oracle.null < 1e-12 or oracle.gap(path[k]) <= 1.001 * tol


HUBER = Written(lambda y, eta: huber(0.5, y - eta), lambda y, eta: np.clip(y - eta, -0.5, 0.5))
# Families that take the data of another, each with its oracle.
STAND_INS = {
    "gaussian": [(Huber(0.5), HUBER), CASES["own"]],
    "binomial": [CASES["probit"], CASES["cloglog"]],
    "poisson": [CASES["counts"]],
}


@pytest.fixture
def draw(seed, monkeypatch, tmp_path_factory):
    """Gives X as stored, X as numbers, y as given, y as the oracles take it, and the rest."""

    def draw(first=0, families=None):
        draws = map(random_problem, range(1000 * seed + first, 1000 * (seed + 1)))
        X, y, options, judge, rng = next(
            each for each in draws if not families or (each[2]["family"], each[1].ndim) in families
        )
        given, family = y, options["family"]
        if family in ("cox", Cox("breslow")):
            start = np.round(y[:, 0] * rng.random(len(y)), 1) * (rng.random(len(y)) < 0.7) - 0.1
            given = as_surv(y := np.column_stack([y, np.arange(len(y)) % 5 == 4, start]))
        elif y.ndim == 1 and family in STAND_INS and not families and rng.random() < 0.75:
            if family == "gaussian":  # the oracle looks for a conjugate near the fit
                given = y = 1 + (y - y.min()) / y.std()
                if "penalty_factor" in options:
                    options["penalty_factor"] = np.maximum(options["penalty_factor"], 0.01)
            options["family"], loss = STAND_INS[family][rng.integers(len(STAND_INS[family]))]
            monkeypatch.setitem(ORACLES, options["family"].name, loss)
        form = rng.choice(["floats", "floats", "bytes", "calls"])
        if form == "calls":
            calls = np.sign(np.round(X / X.std(axis=0).clip(1e-300))) + 1
            calls[rng.random(X.shape) < rng.choice([0, 0.1])] = np.nan
            names = [f"rs{j}" for j in range(X.shape[1])]
            bed = write(tmp_path_factory.getbasetemp() / f"calls{seed}-{first}", calls, names)
            X = filled(calls, options.get("sample_weight")).round(13)  # constants stay constant
            return Genotypes(bed), X, given, y, options, judge, rng
        if form == "bytes":
            X = np.round(5 * X / np.abs(X).max(axis=0).clip(1e-300)).astype(np.int8)
            X = X.astype(rng.choice([np.int8, np.int8, np.uint8, bool]))
        return STORAGES[rng.integers(len(STORAGES))](X), X, given, y, options, judge, rng

    return draw


@pytest.mark.parametrize("seed", OTHER_SEEDS)
def test_other_losses_and_storages_are_certified_too(draw):
    stored, X, given, y, options, judge, _ = draw()
    path, oracle = fit_path(stored, given, alphas=6, eps=0.01, **options), judge(X, y, **options)
    assert path.gaps.max() <= 1e-6
    assert oracle.null < 1e-12 or oracle.gap(path[-1]) <= 1.001e-6


def stationary(oracle, X, y, **options):
    """The last model of a tight fit, which the oracle's optimality conditions confirm."""
    with warnings.catch_warnings(action="ignore", category=ConvergenceWarning):
        path = fit_path(X, y, tol=1e-12, **options)
    eta = oracle._state(path[0])[1]
    residual = oracle.family.residual(oracle.y, eta)
    usual = np.sqrt(oracle.w @ oracle.Z**2).max(initial=0) * np.sqrt(oracle.w @ residual**2).max()
    assert oracle.kkt_violation(path[-1]) <= 1e-5 * usual + 1e-9  # ten times the root of tol
    return path[-1]


def certified(X, y, rng, **options):
    tol = rng.choice([1e-3, 1e-6, 1e-6])
    path = fit_path(X, y, alphas=4, eps=0.03, tol=tol, **options)
    assert path.gaps.max() <= tol
    return path


def assert_unrefuted(model, better, oracle):
    excess = oracle.objective(model) - oracle.objective(better)
    assert oracle.null < 1e-12 or excess <= (1.001 * model.gap + 1e-12) * oracle.null


def regrouped(options, p, rng):
    """Adds groups, with one penalty factor in each."""
    groups = options.setdefault("feature_groups", rng.integers(1 + p // 3, size=p))
    if "penalty_factor" in options:
        _, leaders, places = np.unique(groups, return_index=True, return_inverse=True)
        options["penalty_factor"] = options["penalty_factor"][leaders[places]]
    return options


@pytest.mark.parametrize("seed", OTHER_SEEDS[0::5])
def test_quantile_gaps_hold_against_a_linear_program(draw):
    stored, X, _, y, options, _, rng = draw(100, [("gaussian", 1)])
    options["family"] = Quantile(rng.choice([0.02, 0.3, 0.5, 0.9]))
    y = np.round(y / y.std()) if rng.random() < 0.3 else y
    model, oracle = certified(stored, y, rng, **options)[-1], QuantileOracle(X, y, **options)
    assert_unrefuted(model, oracle.improved(model), oracle)


@pytest.mark.parametrize("seed", OTHER_SEEDS[1::5])
def test_ordinal_gaps_hold_against_a_stationary_point(draw):
    stored, X, _, y, options, _, rng = draw(100, [("multinomial", 1)])
    options |= {"family": "ordinal", "fit_intercept": True}
    if "offset" in options:
        options["offset"] = options["offset"][:, 0]
    path, oracle = certified(stored, y, rng, **options), OrdinalOracle(X, y, **options)
    assert_unrefuted(path[-1], stationary(oracle, X, y, alphas=path.alphas, **options), oracle)


@pytest.mark.parametrize("seed", OTHER_SEEDS[2::5])
def test_gaps_of_sparse_and_bounded_groups_hold_against_a_stationary_point(draw):
    stored, X, given, y, options, _, rng = draw(100)
    options = regrouped(options, X.shape[1], rng)
    options["group_sparsity"] = rng.choice([0, 0.05, 0.5, 0.95, 1])
    if not options["group_sparsity"] or rng.random() < 0.3:
        ends = rng.choice([0, 0.1, np.inf, np.inf], (2, X.shape[1]))
        options["bounds"] = -ends[0], ends[1]
    path, oracle = certified(stored, given, rng, **options), SparseGroupOracle(X, y, **options)
    assert_unrefuted(path[-1], stationary(oracle, X, given, alphas=path.alphas, **options), oracle)


@pytest.mark.parametrize("seed", sorted({*OTHER_SEEDS[3::5], REPEATING_SEED, FLAT_SEED}))
def test_gaps_of_overlapping_groups_hold_against_copied_columns(draw):
    """The latent parts are hidden, but a gap also bounds the loss's rise over its best tangent."""
    stored, X, given, y, options, _, rng = draw(100)
    for name in ("feature_groups", "penalty_factor", "bounds", "l1_ratio"):
        options.pop(name, None)
    p = X.shape[1]
    lists = [np.union1d(k, rng.integers(p, size=rng.integers(5))) for k in range(p)]
    overlapping = {k: columns.tolist() for k, columns in enumerate(lists)}
    path = certified(stored, given, rng, feature_groups=overlapping, **options)
    copies = X[:, np.concatenate(lists)]
    options["feature_groups"] = np.repeat(range(p), list(map(len, lists)))
    oracle = GroupOracle(copies, y, **options)
    best = oracle._state(stationary(oracle, copies, given, alphas=path.alphas, **options))[1]
    eta = path[-1].linear_predictor(X, options.get("offset")).reshape(len(X), -1)
    eta = eta[options.get("sample_weight", np.ones(len(X))) > 0]
    tangent = -np.sum(oracle.w @ (oracle.family.residual(oracle.y, best) * (eta - best)))
    rise = oracle._mean_loss(eta) - oracle._mean_loss(best) - tangent
    assert oracle.null < 1e-12 or rise <= (1.001 * path[-1].gap + 1e-9) * oracle.null


@pytest.mark.filterwarnings("ignore:.*predicts the training rows perfectly")
@pytest.mark.parametrize("seed", OTHER_SEEDS[4::5])
def test_concave_penalties_reach_a_stationary_point(draw):
    stored, X, given, y, options, _, rng = draw(100)
    options["penalty"] = rng.choice([MCP(1.5), MCP(), MCP(30), SCAD(), SCAD(10)])
    options["l1_ratio"] = options["l1_ratio"] or 1
    stationary(ConcaveOracle(X, y, **options), stored, given, alphas=4, eps=0.2, **options)


@pytest.mark.parametrize("seed", sorted({*EXTREME_SEEDS, *SATURATED_SEEDS}))
def test_no_better_point_refutes_a_gap_on_extreme_data(seed):
    kind, X, y, options, rng = extreme_problem(seed)
    primal = Primal(X, y, **options)
    if kind == "rare" and options["sample_weight"].sum() < 10**5:  # taller ones keep their weights
        rows = np.repeat(np.arange(len(X)), options.pop("sample_weight"))
        X, y = X[rows], y[rows]
    last = rng.choice([0, 0, 1e-6, 1e-4, 1e-2])
    alphas = [last] if rng.random() < 0.5 else [0.3, 0.1, 0.03, last]
    store, tol = STORAGES[rng.integers(len(STORAGES))], rng.choice([1e-3, 1e-6, 1e-6, 1e-8])
    separated = kind == "separated"
    with pytest.warns(UserWarning) if separated else nullcontext() as caught:
        path = fit_path(store(X), y, alphas=alphas, tol=tol, **options)
    model = path[len(alphas) - 1]
    assert primal.excess(model) <= 1.001 * model.gap + 1e-10, kind
    if separated:
        assert extreme.blamed(caught, path.feature_names) == {path.feature_names[0]}
    else:
        assert path.gaps.max() <= tol
