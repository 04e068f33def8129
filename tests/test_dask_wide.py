"""Dask arrays with more columns than cross-products allow, against the same data in memory."""

import os

import dask
import dask.array as da
import numpy as np
import pytest
from dask.callbacks import Callback
from oracle import assert_certified, assert_close, assert_same_path
from scipy import sparse
from sklearn.model_selection import KFold
from test_dask import cluster, unread  # noqa: F401

import regfast
from regfast import cv_path, fit_path
from regfast._chunks import screening

N, P = 120, 8400
rng = np.random.default_rng(0)
X = rng.normal(size=(N, P)) * rng.uniform(0.5, 2, P) + rng.normal(size=P)
X[:, 0], X[:, 5000] = 3, X[:, 7]
ETA = (X - X.mean(axis=0))[:, [7, 3000, P - 1]] @ [1.0, -1.0, 0.8]
y = ETA + rng.normal(size=N)
RESPONSES = {
    "gaussian": y,
    "binomial": y > 0,
    "poisson": rng.poisson(np.exp(ETA / 3)),
    "multinomial": np.digitize(y, [-0.8, 0.8]),
    "cox": np.column_stack([rng.exponential(np.exp(-ETA)), rng.random(N) < 0.7]),
}
WEIGHTS = np.append(np.zeros(30), rng.uniform(0.5, 2, N - 30))
SHORT = {"alphas": 10, "eps": 0.1, "tol": 1e-10}


def lazy(values=X, chunks=((30, 0, 41, 49), 3000)):
    return da.from_array(values, chunks, name=False)


@pytest.fixture
def few_at_a_time(monkeypatch):
    """So that a path takes several rounds, as on larger data."""
    monkeypatch.setattr(screening, "FEWEST", 10)


@pytest.mark.parametrize("family", RESPONSES)
def test_every_family(family, few_at_a_time):
    options = SHORT | {"family": family, "sample_weight": WEIGHTS, "offset": 0.1 * np.sin(y)}
    expected = fit_path(X, RESPONSES[family], **options)
    assert_same_path(fit_path(lazy(), da.from_array(RESPONSES[family]), **options), expected, 1e-4)


@pytest.mark.parametrize(
    "options",
    [
        {"l1_ratio": 0.5, "standardize": False},
        {"fit_intercept": False},
        {"penalty_factor": np.where(np.arange(P) % 3000 == 9, 0, np.arange(P) % 3 + 1)},
        {"bounds": (np.where(np.arange(P) == 6000, 0.1, 0), None)},
        {"max_nonzero": 12},
        {"feature_groups": np.arange(P) // 7},
        {"feature_groups": np.arange(P) % 2801, "standardize": False, "l1_ratio": 0.8},
        {"y": np.column_stack([y, X[:, 11] + y])},
    ],
    ids=lambda options: "-".join(options),
)
def test_options(options, few_at_a_time):
    options = {"y": y} | SHORT | options
    assert_same_path(fit_path(lazy(), **options), fit_path(X, **options), 1e-4)


@pytest.mark.parametrize("chunks", [(25, -1), (-1, 1700)], ids=["by_rows", "by_columns"])
@pytest.mark.parametrize("kind", ["float32", "int8", "sparse"])
def test_a_whole_path_is_certified_in_about_ten_passes(kind, chunks):
    values = np.round(X) * (np.abs(X) > 3) if kind == "sparse" else X.astype(kind)
    array, passes = lazy(values, chunks), []
    array = array.map_blocks(sparse.csr_array) if kind == "sparse" else array
    with Callback(start=passes.append):
        path = fit_path(array, y)
    assert len(passes) <= 12
    assert_certified(
        regfast.Path(path._solutions.take(slice(3, None, 12)), path._context), values, y
    )
    assert_close(path.predict(array).compute(), path.predict(values), 1e-10)


def test_folds_share_their_passes():
    options, passes = {"alphas": 20, "eps": 0.05, "tol": 1e-10, "scoring": "r2"}, []
    with Callback(start=passes.append):
        result = cv_path(lazy(), y, **options)
    assert len(passes) <= 16
    assert_close(result.fold_losses, cv_path(X, y, **options).fold_losses)


def test_a_relaxed_fit():
    options = {"alphas": 8, "eps": 0.2, "tol": 1e-10, "cv": 3, "relax": True}
    ours, expected = cv_path(lazy(), y, **options), cv_path(X, y, **options)
    assert ours.gamma == expected.gamma < 1
    assert_close(ours.fold_losses, expected.fold_losses)
    assert_close(ours.best.coef, expected.best.coef)


def test_an_estimator():
    model = regfast.LassoCV(cv=KFold(2), alphas=8, eps=0.05).fit(lazy(), y)
    expected = regfast.LassoCV(cv=KFold(2), alphas=8, eps=0.05).fit(X, y)
    assert model.score(lazy(), y) == pytest.approx(expected.score(X, y), rel=1e-5)


def test_a_small_working_set_is_renewed_and_one_too_small_is_named():
    with dask.config.set({"regfast.working_set": 8 * N * 60}):
        assert_same_path(*(fit_path(each, y, max_nonzero=25) for each in (lazy(), X)))
        with pytest.raises(ValueError, match=r"only 60 fit .* max_nonzero"):
            fit_path(lazy(), y)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"l1_ratio": 0}, "l1_ratio below 0.01"),
        ({"alphas": [1.0, 0.0]}, "a penalty of 0"),
        ({"adaptive": True}, "adaptive=True"),
        ({"feature_groups": {"a": [0, 1], "b": [1, 2]}}, "an overlap of feature_groups"),
        ({"feature_groups": np.arange(P) // 2, "group_sparsity": 0.5}, "with feature_groups"),
    ],
)
def test_refusals_read_nothing(options, message):
    with pytest.raises(ValueError, match=f"{message} is not supported on a wide Dask array"):
        fit_path(unread(N, P), unread(N), **options)


def test_a_bad_cell_is_named():
    spoilt = X.copy()
    spoilt[77, 6543] = np.nan
    with pytest.raises(ValueError, match="NaN, first at row 77, column 6543"):
        fit_path(lazy(spoilt), y)


def test_a_worker_that_ends_midway(cluster, tmp_path):  # noqa: F811
    log, tester = tmp_path / "reads", os.getpid()

    def read(block, block_id):
        if block_id == (1, 1) and os.getpid() != tester:
            with log.open("a") as file:
                print(os.getpid(), file=file)
            if len(log.read_text().split()) == 4:
                os._exit(1)
        return block

    workers = cluster.run(os.getpid).values()
    with cluster.as_current():
        path = fit_path(lazy(X, (60, 4200)).map_blocks(read, meta=X[:0]), y, **SHORT)
    cluster.wait_for_workers(2, timeout=120)
    ended = int(log.read_text().split()[3])
    assert ended in workers
    assert ended not in cluster.run(os.getpid).values()
    assert_same_path(path, fit_path(X, y, **SHORT))
