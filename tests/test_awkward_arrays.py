"""Ordinary arrays on which a careless solver goes wrong."""

from functools import partial

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from oracle import Oracle, assert_certified, assert_close, assert_same_path, models, ridge
from problems import SHAPES, STORAGES, option_sets, regression, weights
from scipy import sparse

from regfast import ConvergenceWarning, fit_path

fit = partial(fit_path, alphas=10, tol=1e-12)
mixes = pytest.mark.parametrize("l1_ratio", [1, 0.5, 0])
storages = pytest.mark.parametrize("store", [STORAGES[name] for name in ("C", "F", "csc")])


@pytest.fixture(params=SHAPES)
def data(request):
    return regression(*SHAPES[request.param])


@mixes
@pytest.mark.parametrize("storage", STORAGES)
def test_a_column_with_a_huge_mean(data, storage, l1_ratio):
    X, y = data
    mean, spread = (1e4, 1) if "32" in storage else (1.7e9, 10)
    # Rounded so that adding the mean is exact, even in float32.
    X[:, 0] = np.round(X[:, 0] / X[:, 0].std() * spread * 256) / 256
    expected = fit(X, y, l1_ratio=l1_ratio)
    X[:, 0] += mean
    path = fit(STORAGES[storage](X), y, l1_ratio=l1_ratio, tol=1e-10)
    assert_allclose(path.alphas, expected.alphas, rtol=1e-6)
    assert_close(path.coefs, expected.coefs, 1e-4)
    assert_allclose(path.intercepts + mean * path.coefs[:, 0], expected.intercepts, atol=1e-3)


@storages
def test_columns_of_very_different_scales(data, store):
    X, y = data
    units = np.resize([1e-6, 1e6, 1], X.shape[1])
    assert_close(fit(store(X * units), y).coefs * units, fit(X, y).coefs)


@storages
@pytest.mark.parametrize("unit", [1e-100, 1e100])
def test_y_in_extreme_units(data, store, unit):
    X, y = data
    path, expected = fit(store(X), y * unit), fit(X, y)
    assert_allclose(path.alphas / unit, expected.alphas, rtol=1e-9)
    assert_close(path.coefs / unit, expected.coefs)
    assert_close(path.deviance_ratio, expected.deviance_ratio)


@storages
@pytest.mark.parametrize("l1_ratio", [1, 0])
@pytest.mark.parametrize("standardize", [True, False])
@pytest.mark.parametrize("kind", ["plain", "zero", "weighted", "only_where_weighted"])
def test_a_constant_column_gets_exactly_zero(data, store, l1_ratio, standardize, kind):
    X, y = data
    w = weights(len(y)) if "weighted" in kind else None
    X[:, 3] = 0 if kind == "zero" else 0.1
    if kind == "only_where_weighted":
        X[w == 0, 3] = 0
    options = {"l1_ratio": l1_ratio, "standardize": standardize, "sample_weight": w}
    path = fit(store(X), y, alphas=[1, 0.1, 0], tol=1e-10, **options)
    assert not path.coefs[:, 3].any()
    assert_certified(path, X, y, **options)


@storages
def test_without_an_intercept_a_constant_column_is_a_feature(data, store):
    X, y = data
    X[:, 5] = 0.1
    path = fit(store(X), y + 10, fit_intercept=False)
    assert path.coefs[-1, 5] > 0
    assert_certified(path, X, y + 10, fit_intercept=False)


@storages
@mixes
@pytest.mark.parametrize(("slope", "shift"), [(1, 0), (1.8, 32), (-0.3048, 0)])
def test_duplicate_columns(data, store, l1_ratio, slope, shift):
    X, y = data
    X[:, 9] = slope * X[:, 0] + shift
    path = fit(store(X), y, l1_ratio=l1_ratio)
    assert_certified(path, X, y, l1_ratio=l1_ratio)
    assert path.coefs[-1, 0] != 0
    if l1_ratio == 1:
        assert not path.coefs[:, 9].any()
    else:
        assert_close(slope * path.coefs[:, 9], path.coefs[:, 0], 1e-4)


@pytest.mark.filterwarnings("ignore::scipy.sparse.SparseEfficiencyWarning")
@pytest.mark.parametrize("kind", ["array", "matrix"])
@pytest.mark.parametrize("layout", ["csc", "csr", "coo", "lil", "dok", "bsr", "dia"])
def test_every_sparse_format(layout, kind):
    X, y = regression()
    stored = getattr(sparse, f"{layout}_{kind}")(X)
    path = fit(stored, y)
    assert_same_path(path, fit(X, y))
    assert_close(path.predict(stored), path.predict(X), 1e-12)


@pytest.mark.parametrize("layout", [sparse.csc_array, sparse.csr_array])
@pytest.mark.parametrize("flaw", ["duplicates", "unsorted", "explicit_zeros", "int64"])
def test_untidy_sparse_structure(data, layout, flaw):
    X, y = data
    S = layout(X)
    if flaw == "duplicates":
        S = layout((S.data.repeat(2) / 2, S.indices.repeat(2), 2 * S.indptr), shape=S.shape)
    elif flaw == "unsorted":
        order = np.lexsort((-S.indices, np.arange(len(S.indptr) - 1).repeat(np.diff(S.indptr))))
        S = layout((S.data[order], S.indices[order], S.indptr), shape=S.shape)
    elif flaw == "explicit_zeros":
        S.data[::5] = 0
    else:
        S.indices, S.indptr = S.indices.astype(np.int64), S.indptr.astype(np.int64)
    before = S.copy()
    assert_same_path(fit(S, y), fit(before.toarray(), y))
    for part in ("data", "indices", "indptr"):
        assert_array_equal(getattr(S, part), getattr(before, part))


CONTAINERS = {
    "read_only": lambda a: np.broadcast_to(a, a.shape),
    "strided": lambda a: a.repeat(2, axis=-1)[..., ::2],
    "reversed": lambda a: a[::-1].copy()[::-1],
    "unaligned": lambda a: np.frombuffer(b"\0" + a.tobytes(), offset=1).reshape(a.shape),
    "int64": lambda a: (3 * a).astype(np.int64),
    "uint8": lambda a: (9 * abs(a)).astype(np.uint8),
    "bool": lambda a: a > 0.5,
    "float16": lambda a: a.astype(np.float16),
    "big_endian": lambda a: a.astype(">f8"),
    "big_endian32": lambda a: a.astype(">f4"),
    "list": lambda a: a.tolist(),
    "nothing_masked": lambda a: np.ma.array(a, mask=False),
}


@pytest.mark.parametrize("container", CONTAINERS)
def test_containers_act_as_a_float64_copy(data, container):
    X, y, w = map(CONTAINERS[container], (*data, weights(len(data[1]))))
    X64, y64, w64 = (np.array(a, dtype=float) for a in (X, y, w))
    path = fit(X, y, sample_weight=w)
    assert_same_path(path, fit(X64, y64, sample_weight=w64))
    assert_close(path.predict(X), X64 @ path.coefs.T + path.intercepts, 1e-12)


@pytest.mark.parametrize("dtype", [np.int8, bool])
def test_sparse_integers(data, dtype):
    X, y = (5 * data[0]).astype(dtype), data[1]
    assert_certified(fit(sparse.csr_array(X), y), X, y)


def test_memory_mapped_x(data, tmp_path):
    X, y = data
    np.save(tmp_path / "X.npy", X)
    assert_same_path(fit(np.load(tmp_path / "X.npy", mmap_mode="r"), y), fit(X, y))


def test_y_as_one_column(data):
    X, y = data
    assert_same_path(fit(X, y[:, None]), fit(X, y))


@pytest.mark.parametrize("storage", STORAGES)
@pytest.mark.parametrize("option", ["everything_lasso", "everything_ridge", "ridge"])
def test_arguments_are_left_unchanged(data, storage, option):
    X, y = data
    stored, given, alphas = STORAGES[storage](X.copy()), y.copy(), np.array([0.1, 1, 0.5])
    options = option_sets(*X.shape)[option]
    fit(stored, given, alphas=alphas, **options)
    assert_array_equal(stored.toarray() if sparse.issparse(stored) else stored, X)
    np.testing.assert_equal((given, alphas.tolist()), (y, [0.1, 1, 0.5]))
    np.testing.assert_equal(options, option_sets(*X.shape)[option])


@storages
@mixes
def test_rows_of_weight_zero_are_deleted(data, store, l1_ratio):
    X, y = data
    w = np.roll(weights(len(y)), -6)
    expected = fit(X[w > 0], y[w > 0], sample_weight=w[w > 0], l1_ratio=l1_ratio)
    X[w == 0], y[w == 0] = 9999, 9999
    assert_same_path(fit(store(X), y, sample_weight=w, l1_ratio=l1_ratio), expected)


@mixes
@pytest.mark.parametrize("unit", [1e10, 1e-10])
def test_only_relative_weights_matter(data, l1_ratio, unit):
    w = weights(len(data[1]))
    paths = [fit(*data, sample_weight=given, l1_ratio=l1_ratio) for given in (unit * w, w)]
    assert_same_path(*paths)


@storages
@mixes
@pytest.mark.parametrize(("n", "p", "noise"), [(30, 1, 1), (2, 1, 1), (2, 6, 1), (40, 8, 0)])
def test_tiny_or_exact_problems(store, l1_ratio, n, p, noise):
    X, y = regression(n, p, noise=noise, density=1)
    path = fit_path(store(X), y, l1_ratio=l1_ratio, alphas=10)
    assert_certified(path, X, y, l1_ratio=l1_ratio)
    assert path.deviance_ratio[-1] > 0.5


@storages
@mixes
@pytest.mark.parametrize("constant", ["y", "X"])
def test_nothing_to_explain_or_to_explain_with(data, store, l1_ratio, constant):
    X, y = data
    (y if constant == "y" else X)[:] = 0.1
    path = fit_path(store(X), y, l1_ratio=l1_ratio)
    assert not path.coefs.any()
    assert_allclose(path.intercepts, y.mean())
    assert np.isfinite([path.alphas, path.gaps, path.deviance_ratio]).all()


@storages
@mixes
@pytest.mark.parametrize("excluded", [[], [0, 4]], ids=["none", "two"])
def test_no_penalised_column_gives_least_squares(store, l1_ratio, excluded):
    X, y = regression()
    factor = np.zeros(X.shape[1])
    factor[excluded] = np.inf
    path = fit(store(X), y, l1_ratio=l1_ratio, penalty_factor=factor)
    assert np.isfinite(path.alphas).all()
    assert not path.coefs[:, excluded].any()
    for coef in path.coefs:
        assert_close(coef[factor == 0], ridge(X[:, factor == 0], y, 0)[0])


@pytest.mark.parametrize("l1_ratio", [0, 1e-6])
def test_the_grid_is_useful_near_ridge(data, l1_ratio):
    X, y = data
    coef, intercept = ridge(X, y, 0)
    share = fit_path(X, y, l1_ratio=l1_ratio).deviance_ratio
    share = share / (1 - np.var(y - X @ coef - intercept) / y.var())
    assert share[0] < 0.1
    assert share[-1] > 0.95
    assert np.sum((share > 0.1) & (share < 0.95)) >= 10


@storages
@pytest.mark.parametrize("l1_ratio", [1, 0.4, 1e-6])
@pytest.mark.parametrize(
    "option",
    ["raw", "weights", "offset", "free_and_excluded", "positive", "box", "everything_lasso"],
)
def test_the_grid_starts_where_the_first_column_enters(data, store, l1_ratio, option):
    X, y = data[0], -data[1]  # Negated, so that the bounds block the strongest column.
    options = {**option_sets(*X.shape)[option], "l1_ratio": l1_ratio}
    first, oracle = fit(store(X), y, **options)[0], Oracle(X, y, **options)
    assert not first.coef[options.get("penalty_factor", np.ones(X.shape[1])) > 0].any()
    assert oracle.kkt_violation(first) < 1e-5
    assert first.alpha == pytest.approx(oracle.entry_penalty(first), rel=1e-6)


@storages
def test_an_iteration_limit_gives_true_gaps_and_one_warning(store):
    X, y = regression(40, 200, correlation=0.95, density=1)
    with pytest.warns(ConvergenceWarning, match="max_iter") as caught:
        path = fit(store(X), y, alphas=[1e-2, 1e-3, 1e-4], max_iter=1)
    assert len(caught) == 1
    assert caught[0].filename == __file__
    oracle, exact = Oracle(X, y), fit(X, y, alphas=path.alphas)
    excess = [oracle.objective(m) - oracle.objective(exact.at(m.alpha)) for m in models(path)]
    assert max(excess) > 0
    assert np.isfinite(path.gaps).all()
    assert np.all(np.array(excess) / oracle.null <= path.gaps + 1e-12)
