"""The routes that only large ridge problems take, against plain linear algebra."""

import numpy as np
import pytest
from oracle import assert_certified
from problems import weights
from scipy import sparse
from sklearn.model_selection import KFold

from _regfast.base.team import Team
from regfast import RidgeCV, fit_path
from regfast._data.dense import Dense
from regfast._records.blend import nodes_for
from regfast._solvers.eigen import eigh

pytestmark = pytest.mark.filterwarnings("ignore:.*still falling")


@pytest.mark.parametrize("kind", ["full", "singular", "diagonal", "huge"])
def test_eigenvectors(kind):
    A = np.random.default_rng(0).normal(size=(259, 30 if kind == "singular" else 400))
    M = A @ A.T * (np.eye(259) if kind == "diagonal" else 1e290 if kind == "huge" else 1)
    values, vectors = eigh(np.triu(M), Team(1))
    assert np.abs(vectors.T @ vectors - np.eye(259)).max() < 1e-13
    assert np.abs(vectors * values @ vectors.T - M).max() < 1e-13 * M.max()
    assert np.all(np.diff(values) >= 0)


@pytest.mark.parametrize("spread", [1, 30, 1e5])
@pytest.mark.parametrize("error", [1e-7, 1e-14])
def test_a_blend_is_accurate_in_every_direction_and_does_not_magnify_rounding(spread, error):
    alphas, values = np.append(np.geomspace(1e9, 1e-3, 100), 0), np.geomspace(1, spread, 300)
    nodes, mix = nodes_for(alphas, values, error)
    at_nodes, inverse = 1 / (nodes[:, None] + values), alphas[:, None] + values
    assert np.abs(mix @ at_nodes * inverse - 1).max() < error + 1e-12
    assert (np.abs(mix) @ at_nodes * inverse).max() < 100
    assert len(nodes) <= 3 + 0.16 * np.log(4 * spread) * np.log(4 / error)


@pytest.mark.parametrize("single", [False, True])
@pytest.mark.parametrize("noise", [1, 1e-5])
@pytest.mark.parametrize("cv", [None, KFold(3)])
@pytest.mark.parametrize(("n", "p", "k"), [(60, 20, 70), (30, 45, 9)])
def test_losses_for_many_targets(monkeypatch, single, noise, cv, n, p, k):
    monkeypatch.setattr("regfast._records.blend.WORTH_SINGLES", 0 if single else np.inf)
    rng, alphas, w = np.random.default_rng(0), np.geomspace(1e4, 1e-4, 40), weights(n) + 0.1
    X = rng.normal(size=(n, p)) + 5
    Y = (X @ rng.normal(size=(p, k)) + noise * rng.normal(size=(n, k))) * np.geomspace(1, 1e6, k)
    options = {"cv": cv, "scoring": cv and "neg_mean_squared_error", "standardize": False}
    model = RidgeCV(alphas, alpha_per_target=True, **options).fit(X, Y, w)
    expected = np.zeros((len(alphas), k))
    for train, test in (cv or KFold(n)).split(X):
        A, B = (each - np.average(each[train], 0, w[train]) for each in (X, Y))
        U, s, V = np.linalg.svd(A[train] * np.sqrt(w[train, None]), full_matrices=False)
        filters = (s / (s**2 + alphas[:, None]))[:, None]
        predictions = A[test] @ V.T * filters @ (U.T * np.sqrt(w[train]) @ B[train])
        expected += w[test] @ np.square(predictions - B[test]) / w.sum()
    actual = np.transpose([each.mean_loss for each in model.cv_])
    assert np.abs(actual / expected - 1).max() < (1e-5 if single else 1e-7)


@pytest.mark.parametrize("shape", [(520, 900), (900, 520)])
@pytest.mark.parametrize("options", [{}, {"standardize": False}, {"fit_intercept": False}])
@pytest.mark.parametrize("most_steps", [400, 3])
def test_a_sparse_path_by_lanczos(monkeypatch, shape, options, most_steps):
    monkeypatch.setattr("regfast._solvers.smooth.MOST_STEPS", most_steps)
    if most_steps > 3:
        monkeypatch.setattr("regfast._solvers.smooth.IterativeFit", None)  # no falling back
    rng = np.random.default_rng(0)
    X = rng.normal(size=shape) * (rng.random(shape) < 0.05) * np.geomspace(1, 3, shape[1])
    X[:, 7], y = 0, X[:, :40].sum(axis=1) + rng.normal(size=len(X))
    options = options | {"l1_ratio": 0, "sample_weight": weights(len(X)) + 0.1}
    path, exact = (fit_path(each, y, alphas=8, **options) for each in (sparse.csr_array(X), X))
    assert path.condition_number is None
    assert_certified(path, X, y, **options)
    assert np.allclose(path.degrees_of_freedom, exact.degrees_of_freedom, rtol=0.03)
    assert np.allclose(path.deviance_ratio, exact.deviance_ratio, atol=1e-3)


def test_long_columns_are_surveyed_in_pieces(monkeypatch):
    monkeypatch.setattr("regfast._data.dense.SURVEY_ROWS", 40)
    rng = np.random.default_rng(0)
    X = rng.normal(size=(333, 3)) * [1, 0, 1] + [0, 0.1, 1e6] + np.outer(range(333), [1, 0, 0])
    shares, probes = rng.dirichlet(np.ones(333), 2), rng.normal(size=(2, 333))
    shares[0, :90] = 0
    shares /= shares.sum(axis=1, keepdims=True)
    surveys = Dense(X).survey(shares, probes, True, False, Team(1))
    for w, found in zip(shares, surveys, strict=True):
        centred = X - w @ X
        assert np.allclose(found, [w @ X, w @ centred**2, *(probes * w @ centred)], 1e-9, 1e-9)
        assert found[1, 1] == 0
