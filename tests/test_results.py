"""What a Path and its Models hold, and the grids they are solved on."""

import pickle

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from oracle import Oracle, assert_certified, assert_close, models
from problems import SHAPES, STORAGES, option_sets, regression, weights
from scipy import sparse

from regfast import Model, Path, fit_path

X, y = regression()


@pytest.fixture
def path():
    return fit_path(X, y, alphas=20)


def test_members(path):
    assert isinstance(path, Path)
    assert isinstance(path.coefs, np.ndarray)
    assert path.coefs.shape == (20, X.shape[1])
    for name in ("alphas", "intercepts", "gaps", "n_nonzero", "deviance_ratio", "aic", "bic"):
        assert getattr(path, name).shape == (20,)
    assert_array_equal(path.n_nonzero, np.count_nonzero(path.coefs, axis=1))
    assert sparse.issparse(path.sparse_coefs)
    assert_array_equal(path.sparse_coefs.toarray(), path.coefs)


@pytest.mark.parametrize("storage", STORAGES)
def test_predict(path, storage):
    new = regression(7, seed=5)[0]
    expected, stored = new @ path.coefs.T + path.intercepts, STORAGES[storage](new)
    assert isinstance(path.predict(stored), np.ndarray)
    assert_close(path.predict(stored), expected, 1e-6)
    for method in (path[9].predict, path[9].linear_predictor):
        assert_close(method(stored), expected[:, 9], 1e-6)
        assert_close(method(stored, offset=np.arange(7)), expected[:, 9] + np.arange(7), 1e-6)


@pytest.mark.parametrize("i", [0, 7, np.int64(7), -1])
def test_indexing_and_at(path, i):
    for model in (path[i], path.at(path.alphas[i])):
        assert isinstance(model, Model)
        assert (model.alpha, model.intercept) == (path.alphas[i], path.intercepts[i])
        assert_array_equal(model.coef, path.coefs[i])


def test_indexing_past_the_end(path):
    with pytest.raises(IndexError):
        path[20]


@pytest.mark.parametrize("unit", [1, 1e-12])
@pytest.mark.parametrize("alpha", [0.3, 0.5005, 2, 0])
def test_at_never_interpolates(alpha, unit):
    path = fit_path(X, unit * y, alphas=[unit, 0.5 * unit, 0.1 * unit])
    with pytest.raises(ValueError, match="alphas"):
        path.at(alpha * unit)


def test_pickling(path):
    for result in (path, path[5]):
        assert_array_equal(pickle.loads(pickle.dumps(result)).predict(X), result.predict(X))
    assert_array_equal(pickle.loads(pickle.dumps(path)).bic, path.bic)


def test_results_hold_no_training_data():
    X, y = regression(20_000, 5)
    path = fit_path(X, y, alphas=5, sample_weight=weights(len(y)), offset=y / 2)
    assert len(pickle.dumps((path, path[2]))) < y.nbytes / 10


def test_results_are_frozen(path):
    for result, name in [(path, "alphas"), (path, "coefs"), (path[3], "coef"), (path[3], "alpha")]:
        with pytest.raises(AttributeError):
            setattr(result, name, 0)


def test_a_path_does_not_share_the_callers_grid():
    alphas = np.array([1, 0.1])
    path = fit_path(X, y, alphas=alphas)
    alphas[0] = 5
    assert path.alphas[0] == 1


def test_repr_is_short():
    path = fit_path(*regression(30, 500))
    for result in (path, path[-1]):
        assert type(result).__name__ in repr(result)
        assert " at 0x" not in repr(result)
        assert len(repr(result)) < 3000


@pytest.mark.parametrize("option", ["lasso", "ridge", "raw", "weights", "everything_lasso"])
@pytest.mark.parametrize("shape", SHAPES)
def test_deviance_ratio(shape, option):
    X, y = regression(*SHAPES[shape])
    options = option_sets(*X.shape)[option]
    path, oracle = fit_path(X, y, alphas=8, **options), Oracle(X, y, **options)
    expected = [1 - oracle.loss(model) / oracle.null for model in models(path)]
    assert_allclose(path.deviance_ratio, expected, atol=1e-9)


@pytest.mark.parametrize("l1_ratio", [1, 0.5, 0])
@pytest.mark.parametrize("fit_intercept", [True, False])
@pytest.mark.parametrize("kind", ["none", "whole", "fractional"])
def test_information_criteria(l1_ratio, fit_intercept, kind):
    w = {"none": np.ones(len(y)), "whole": np.ceil(weights(len(y))), "fractional": weights(len(y))}
    w = w[kind]
    options = {"fit_intercept": fit_intercept, "sample_weight": None if kind == "none" else w}
    path = fit_path(X, y, l1_ratio=l1_ratio, alphas=[2, 0.3, 0.01], **options)
    n = np.count_nonzero(w) if kind == "fractional" else w.sum()
    df = np.count_nonzero(path.coefs, axis=1)
    if l1_ratio == 0:
        Z = np.sqrt(w)[:, None] * (X - fit_intercept * np.average(X, axis=0, weights=w))
        spectrum = np.linalg.svd(Z / np.linalg.norm(Z, axis=0), compute_uv=False) ** 2
        df = np.sum(spectrum / (spectrum + path.alphas[:, None]), axis=1)
    mse = np.average((y[:, None] - path.predict(X)) ** 2, axis=0, weights=w)
    misfit = n * (np.log(2 * np.pi * mse) + 1)
    assert_allclose(path.aic, misfit + 2 * (df + fit_intercept))
    assert_allclose(path.bic, misfit + np.log(n) * (df + fit_intercept))


def test_entry_order_lists_each_entering_column_once():
    path = fit_path(*regression(*SHAPES["wide"]))
    active = path.coefs != 0
    assert sorted(path.entry_order) == list(np.flatnonzero(active.any(axis=0)))
    assert np.all(np.diff(active.argmax(axis=0)[list(path.entry_order)]) >= 0)


@pytest.mark.parametrize("storage", ["C", "csc"])
@pytest.mark.parametrize("shape", SHAPES)
@pytest.mark.parametrize("limit", [0, 1, 4, 1000])
def test_max_nonzero_ends_before_the_first_larger_model(limit, shape, storage):
    X, y = regression(*SHAPES[shape])
    full = fit_path(X, y, tol=1e-12)
    path = fit_path(STORAGES[storage](X), y, max_nonzero=limit, tol=1e-12)
    length = np.argmax([*(full.n_nonzero > limit), True])
    assert_close(path.alphas, full.alphas[:length], 1e-12)
    assert_close(path.coefs, full.coefs[:length])
    assert len(path.gaps) == len(path.intercepts) == len(path.bic) == length


@pytest.mark.parametrize("l1_ratio", [1, 0.25])
@pytest.mark.parametrize(
    ("n", "p", "given", "length", "eps"),
    [
        (40, 10, {}, 100, 1e-4),
        (20, 20, {}, 100, 1e-4),
        (20, 21, {}, 100, 1e-2),
        (40, 10, {"alphas": np.int64(7), "eps": 0.1}, 7, 0.1),
        (40, 10, {"alphas": 1}, 1, 1),
    ],
)
def test_automatic_grid(n, p, given, length, eps, l1_ratio):
    X, y = regression(n, p)
    top = np.max(abs(X.T @ (y - y.mean())) / X.std(axis=0)) / n / l1_ratio
    path = fit_path(X, y, l1_ratio=l1_ratio, **given)
    assert_allclose(path.alphas, np.geomspace(top, eps * top, length), rtol=1e-8)
    assert path.n_nonzero[0] == 0


@pytest.mark.parametrize("l1_ratio", [1, 0])
@pytest.mark.parametrize(
    "alphas", [1.0, np.float32(0.5), [1], (0.01, 1e6, 0, 0.3), np.array([1, 3, 2]), [0.2, 0.2]]
)
def test_given_penalties_are_all_solved_in_falling_order(alphas, l1_ratio):
    path = fit_path(X, y, l1_ratio=l1_ratio, alphas=alphas)
    assert_array_equal(path.alphas, np.sort(np.atleast_1d(alphas))[::-1])
    assert_certified(path, X, y, l1_ratio=l1_ratio)
