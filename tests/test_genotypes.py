"""`Genotypes`, against the same calls as a dense array whose gaps are filled by hand."""

import pickle
import tracemalloc

import numpy as np
import pandas as pd
import pytest
from oracle import assert_certified, assert_close, assert_same_path
from problems import forced_path
from sklearn.model_selection import KFold, cross_val_predict

import regfast
from _regfast.base import kernels
from regfast import Genotypes, cv_path, fit_path
from regfast._data import calls as storage

N, P = 203, 300
rng = np.random.default_rng(0)
COMPLETE = rng.binomial(2, rng.uniform(0.05, 0.6, P), (N, P)).astype(float)
COMPLETE[:, 1::2] = np.where(rng.random((N, P // 2)) < 0.7, COMPLETE[:, ::2], COMPLETE[:, 1::2])
CALLS = np.where(rng.random((N, P)) < 0.05, np.nan, COMPLETE)
CALLS[:, 20], CALLS[:, 21], CALLS[:, 22] = np.nan, 2, CALLS[:, 4]
COVARIATES = pd.DataFrame({"age": rng.normal(50, 9, N), "sex": rng.integers(2, size=N)})
FEATURES = np.column_stack([COVARIATES, CALLS])
FREE = np.append([0, 0], np.ones(P))
ETA = COMPLETE[:, [0, 4, 9, P - 1]] @ [1, -1, 0.7, 0.8] + 0.05 * (FEATURES[:, 0] - 65)
y = ETA + rng.normal(size=N)
RESPONSES = {
    "gaussian": y,
    "binomial": y > 0,
    "poisson": rng.poisson(np.exp(ETA / 2)),
    "multinomial": np.digitize(y, [-0.7, 0.7]),
    "cox": np.column_stack([rng.exponential(np.exp(-ETA)), rng.random(N) < 0.7]),
}
WEIGHTS = rng.integers(0, 4, N) * rng.uniform(0.5, 1, N)
NAMES = [f"rs{j}" for j in range(P)]
SHORT = {"alphas": 12, "eps": 0.15, "tol": 1e-10}


def write(stem, calls, names=NAMES, alleles=("A G",) * P):
    """The first person is in a byte's lowest bits: 00 is two copies, 01 missing, 10 one."""
    codes = np.select([calls == 2, calls == 1, calls == 0], [0, 2, 3], 1).T
    codes = np.pad(codes, [(0, 0), (0, -len(calls) % 4)]).reshape(len(codes), -1, 4)
    stem.with_suffix(".bed").write_bytes(b"l\x1b\x01" + np.uint8(codes @ [1, 4, 16, 64]).tobytes())
    lines = (f"1 {name} 0 1 {pair}\n" for name, pair in zip(names, alleles, strict=False))
    stem.with_suffix(".bim").write_text("".join(lines))
    stem.with_suffix(".fam").write_text("".join(f"f p{i} 0 0 1 -9\n" for i in range(len(calls))))
    return stem.with_suffix(".bed")


def filled(X, weights=None):
    called = ~np.isnan(X)
    weights = np.ones(len(X)) if weights is None else weights
    return np.where(called, X, weights @ np.nan_to_num(X) / np.maximum(weights @ called, 1e-300))


@pytest.fixture(scope="module")
def bed(tmp_path_factory):
    return write(tmp_path_factory.mktemp("plink") / "people", CALLS)


@pytest.fixture(scope="module")
def G(bed):
    return Genotypes(bed, COVARIATES)


def test_the_bytes_of_a_small_file(tmp_path):
    path = write(tmp_path / "few", np.zeros((5, 1)), ["rs0"])
    path.write_bytes(bytes([0x6C, 0x1B, 0x01, 0b11_10_01_00, 0b10]))
    np.testing.assert_array_equal(Genotypes(path).to_numpy().T, [[2, np.nan, 1, 0, 1]])


def test_cells_names_and_subsets(G):
    assert (G.shape, G.feature_names) == (FEATURES.shape, ["age", "sex", *NAMES])
    np.testing.assert_array_equal(G.to_numpy(), FEATURES)
    some = pickle.loads(pickle.dumps(G[::-1][[3, 3, 0], ["sex", "rs7", "rs2"]]))
    np.testing.assert_array_equal(some.to_numpy(), FEATURES[np.ix_([-4, -4, -1], [1, 9, 4])])
    assert some.sample_ids == ["p199", "p199", "p202"]
    assert len(pickle.dumps(Genotypes(G._path))) < N * P / 4


@pytest.mark.parametrize("family", RESPONSES)
def test_every_family(G, family):
    options = SHORT | {"family": family, "sample_weight": WEIGHTS}
    path, X = fit_path(G, RESPONSES[family], **options), filled(FEATURES, WEIGHTS)
    expected = fit_path(X, RESPONSES[family], penalty_factor=FREE, **options)
    assert_same_path(path, expected, 1e-4)
    assert_close(path.predict(G), expected.predict(X), 1e-4)
    assert path.feature_names == G.feature_names


@pytest.mark.parametrize("family", [*RESPONSES, "two responses"])
@pytest.mark.parametrize("groups", [None, np.arange(P + 2) // 2], ids=["alone", "grouped"])
def test_sweeps_on_packed_calls(G, family, groups):
    response = RESPONSES.get(family, np.column_stack([y, y + COMPLETE[:, 30]]))
    options = SHORT | {"family": family if family in RESPONSES else "gaussian"}
    options |= {"sample_weight": WEIGHTS, "feature_groups": groups}
    expected = fit_path(filled(FEATURES, WEIGHTS), response, penalty_factor=FREE, **options)
    assert_same_path(forced_path(G, response, form="implicit", **options), expected, 1e-4)


@pytest.mark.parametrize("build", kernels.available())
@pytest.mark.parametrize("form", ["gram", "implicit"])
@pytest.mark.parametrize("family", ["gaussian", "binomial"])
def test_rows_in_any_order_with_every_build(tmp_path, build, form, family):
    """They are enough for several blocks, and for two threads."""
    kernels.use(build)
    people = np.random.default_rng(1).integers(N, size=4501)
    rows = np.random.default_rng(2).integers(len(people), size=4203)
    X = Genotypes(write(tmp_path / "many", CALLS[people, :61], NAMES[:61]))[rows]
    response = RESPONSES[family][people[rows]]
    path = forced_path(X, response, family=family, form=form, alphas=20, eps=0.05, n_jobs=2)
    assert_certified(path, filled(CALLS[people[rows], :61]), response, family=family)


@pytest.mark.parametrize("build", kernels.available())
def test_screening_rare_variants_beside_an_outlier(tmp_path, build):
    """The outlier sets the step to which residuals are rounded, which then hides the signal."""
    kernels.use(build)
    rng = np.random.default_rng(6)
    calls = rng.binomial(2, np.geomspace(0.002, 0.5, P), (700, P)).astype(float)
    calls[rng.random(calls.shape) < 0.1], calls[0] = np.nan, np.nan
    response = np.append(1e5, filled(calls)[1:, ::30].sum(axis=1) + rng.normal(size=699))
    X, options = Genotypes(write(tmp_path / "rare", calls)), SHORT | {"tol": 1e-14}
    assert_same_path(fit_path(X, response, **options), fit_path(filled(calls), response, **options))


def test_the_default_grid_ends_early_unless_validation_wants_more(G, monkeypatch):
    monkeypatch.setattr(storage, "FEWEST_NONZERO", 5)
    response = COMPLETE[:, :60:2].sum(axis=1) + 0.3 * y
    short, whole = fit_path(G, response), fit_path(G, response, eps=0.01)
    assert short.n_nonzero[-1] <= N // 10 + 2 < whole.n_nonzero[len(short)]
    assert len(whole) == len(fit_path(G, response, l1_ratio=0)) == 100
    result = cv_path(G, response, cv=3)
    assert result.alpha_min == pytest.approx(cv_path(G, response, cv=3, eps=0.01).alpha_min)
    assert result.best.n_nonzero > 30


@pytest.mark.parametrize(
    "options",
    [
        {"fit_intercept": False},
        {"standardize": False, "l1_ratio": 0.5},
        {"l1_ratio": 0.0},
        {"l1_ratio": 0.02, "eps": 1e-3},
        {"bounds": (0, None), "offset": ETA / 3},
        {"feature_groups": np.arange(P + 2) // 2},
        {"adaptive": True},
    ],
    ids=lambda options: "-".join(options),
)
def test_options(G, options):
    options = SHORT | options
    expected = fit_path(filled(FEATURES), y, penalty_factor=FREE, **options)
    assert_same_path(fit_path(G, y, **options), expected, 1e-4)


def test_options_by_name(G):
    path = fit_path(G, y, penalty_factor={"sex": 2, "rs0": np.inf}, **SHORT)
    factors = np.append([0, 2, np.inf], np.ones(P - 1))
    assert_same_path(path, fit_path(filled(FEATURES), y, penalty_factor=factors, **SHORT), 1e-4)


@pytest.mark.parametrize("width", [30, P + 2])
@pytest.mark.parametrize("calls", [CALLS, COMPLETE], ids=["gaps", "complete"])
def test_each_fold_fills_from_its_training_rows(tmp_path, calls, width):
    X = np.column_stack([COVARIATES, calls])[:, :width]
    G = Genotypes(write(tmp_path / "cv", calls), COVARIATES)[:, :width]
    result = cv_path(G, y, cv=KFold(3), alphas=10, eps=0.02, tol=1e-10)
    for losses, (train, test) in zip(result.fold_losses, KFold(3).split(X), strict=True):
        own = filled(X, np.bincount(train, minlength=N))
        path = fit_path(
            own[train], y[train], alphas=result.alphas, penalty_factor=FREE[:width], tol=1e-10
        )
        assert_close(losses, np.mean((path.predict(own[test]).T - y[test]) ** 2, axis=1))


def test_another_file_is_matched_by_name_and_allele(G, tmp_path):
    model = pickle.loads(pickle.dumps(fit_path(G, y, **SHORT)[-1]))
    unused = np.flatnonzero(model.coef[2:] == 0)
    order = np.random.default_rng(3).permutation(np.setdiff1d(np.arange(P), unused[::2]))
    swapped = order % 3 == 0
    calls = np.where(swapped, 2 - CALLS[:9, order], CALLS[:9, order])
    names, alleles = [NAMES[j] for j in order], np.where(swapped, "G A", "A G")
    alleles[order == 0], alleles[order == 4] = "0 A", "0 G"  # as if one allele were never seen
    other = Genotypes(write(tmp_path / "b", calls, names, alleles), COVARIATES[:9][["sex", "age"]])
    expected = filled(FEATURES)[:9] @ model.coef + model.intercept
    assert_close(model.predict(other), expected, 1e-12)
    assert_close(regfast.Lasso(model.alpha).fit(G, y).predict(other), expected, 1e-3)

    alleles[order == 4] = "A T"
    other = Genotypes(write(tmp_path / "c", calls, names, alleles), COVARIATES[:9])
    with pytest.raises(ValueError, match=r"missing 2 of the .* rs0, rs4\. Fit on"):
        model.predict(other[:, np.array(other.feature_names) != "rs0"])
    with pytest.raises(ValueError, match="covariate 'age', which X lacks"):
        model.predict(Genotypes(G._path))


def test_weights_for_plink(G, tmp_path):
    model = fit_path(G, y, **SHORT)[-1]
    model.to_plink(tmp_path / "weights")
    table = pd.read_csv(tmp_path / "weights", sep="\t", converters={2: float})
    used = np.flatnonzero(model.coef[2:])
    assert table.to_numpy().tolist() == [[NAMES[j], "A", model.coef[2 + j]] for j in used]
    with pytest.raises(ValueError, match="fitted on Genotypes"):
        fit_path(COMPLETE, y, alphas=2)[0].to_plink(tmp_path / "weights")


def test_scikit_learn_and_stability_selection(G):
    predictions = cross_val_predict(regfast.Lasso(0.2), G, y, cv=2)
    assert_close(predictions[:102], regfast.Lasso(0.2).fit(G[102:], y[102:]).predict(G[:102]))
    assert 2 + 4 in regfast.stability_selection(G, y, max_nonzero=8).selected


def test_a_fit_loads_no_floats(tmp_path):
    calls = np.random.default_rng(4).binomial(2, 0.3, (4000, 5000)).astype(np.int8)
    G = Genotypes(write(tmp_path / "large", calls, range(5000), ["A G"] * 5000))
    response = calls[:, :20].sum(axis=1) + np.random.default_rng(5).normal(size=4000)
    tracemalloc.start()
    path = fit_path(G, response, max_nonzero=100)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < calls.size / 3
    assert set(path.entry_order[:20]) == set(range(20))


@pytest.mark.parametrize(
    ("suffix", "spoil", "message"),
    [
        (".bed", lambda old: b"l\x1b\x00" + old[3:], "magic number is '6c 1b 00'"),
        (".bed", lambda old: b"", "magic number"),
        (".bed", lambda old: old[:-1], "15,302 bytes, .* 203 people .* 300 variants .* 15,303"),
        (".bim", lambda old: old + b"1 extra 0 1 A G\n", "301 variants"),
        (".fam", lambda old: b"f p\n" + old, r"line 1 of .*\.fam has 2 fields"),
    ],
)
def test_spoilt_files(tmp_path, suffix, spoil, message):
    path = write(tmp_path / "spoilt", CALLS).with_suffix(suffix)
    path.write_bytes(spoil(path.read_bytes()))
    with pytest.raises(ValueError, match=message):
        Genotypes(tmp_path / "spoilt")


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda G: Genotypes(G._path, COVARIATES[1:]), "covariates has 202 rows"),
        (lambda G: Genotypes(G._path, CALLS), "covariates contains NaN"),
        (lambda G: fit_path(G, y, formula="age"), "not supported with Genotypes"),
        (lambda G: regfast.bias_variance(G, y), "bias_variance does not support Genotypes"),
        (lambda G: regfast.Moments().update(G, y), "missing calls are not supported"),
        (lambda G: regfast.BayesianRidge().fit(G, y), "BayesianRidge does not support"),
        (np.asarray, "Genotypes are not supported here"),
    ],
)
def test_refusals(G, call, message):
    with pytest.raises((ValueError, TypeError), match=message):
        call(G)
