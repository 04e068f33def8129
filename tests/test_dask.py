"""Dask arrays and frames against fits in memory, on threads and on a cluster of two processes."""

import os
from functools import partial

import dask
import dask.array as da
import dask.dataframe as dd
import numpy as np
import oracle
import pandas as pd
import problems
import pytest
from dask.callbacks import Callback
from dask.task_spec import GraphNode
from distributed import Client, LocalCluster
from scipy import sparse
from sklearn.model_selection import PredefinedSplit, ShuffleSplit, StratifiedKFold

import regfast
from regfast import Moments, cv_path, fit_path

N = 400
X, y = problems.regression(N, 6)
RESPONSES = {"gaussian": y} | {
    name: problems.glm(name, N, 6)[1] for name in ("binomial", "poisson")
}
WEIGHTS, OFFSET = problems.weights(N), np.sin(np.arange(N))
FOLDS = np.arange(N) * 3 // N
NAMES = list("abcdef")


def lazy(values, rows=(0, 1, 150, 0, 249, 0)):
    """Uneven and empty blocks, with the columns split too."""
    return da.from_array(values, chunks=(rows, 4)[: values.ndim])


def unread(*shape):
    return da.from_delayed(dask.delayed(pytest.fail)("the data was read"), shape, float)


@pytest.mark.parametrize("family", RESPONSES)
@pytest.mark.parametrize(
    "options",
    [
        {},
        {"l1_ratio": 0.0, "fit_intercept": False},
        {"sample_weight": WEIGHTS, "offset": OFFSET, "l1_ratio": 0.5, "standardize": False},
        {"penalty_factor": [0, 1, 2, np.inf, 1, 1], "bounds": (-0.1, np.inf)},
    ],
)
def test_paths_are_certified_on_the_rows(family, options):
    response, options = RESPONSES[family], options | {"family": family}
    by_row = {name: lazy(options[name], 170) for name in options.keys() & {"offset"}}
    path = fit_path(lazy(X), lazy(response, 90), alphas=6, **options | by_row)
    oracle.assert_certified(path, X, response, **options)
    expected = fit_path(X, response, alphas=6, **options)
    oracle.assert_same_path(path, expected, 1e-3)
    np.testing.assert_allclose(path.aic, expected.aic, rtol=1e-4)
    np.testing.assert_allclose(path.deviance_ratio, expected.deviance_ratio, atol=1e-4)


@pytest.mark.parametrize(
    ("family", "options"),
    [
        ("gaussian", {"relax": True}),
        ("binomial", {"scoring": "accuracy"}),
        ("binomial", {"relax": True, "adaptive": True}),
        ("poisson", {"offset": OFFSET, "sample_weight": WEIGHTS}),
    ],
)
@pytest.mark.filterwarnings("ignore:the validation loss is still falling")
def test_cross_validation_with_given_folds(family, options):
    options = options | {"family": family, "alphas": [0.1, 0.03, 0.01], "tol": 1e-10}
    actual = cv_path(lazy(X), RESPONSES[family], cv=lazy(FOLDS, 90), **options)
    expected = cv_path(X, RESPONSES[family], cv=PredefinedSplit(FOLDS), **options)
    for mine, theirs in zip(actual.curves, expected.curves, strict=True):
        np.testing.assert_allclose(mine.fold_losses, theirs.fold_losses, rtol=1e-5)
        np.testing.assert_allclose(mine.train_loss, theirs.train_loss, rtol=1e-5)
    np.testing.assert_allclose(actual.path.deviance_ratio, expected.path.deviance_ratio, atol=1e-5)


@pytest.mark.parametrize("by_row", [{}, {"sample_weight": WEIGHTS}, {"groups": np.arange(N) % 50}])
def test_a_number_of_folds_is_as_in_a_stream(by_row):
    actual = cv_path(lazy(X), y, cv=4, random_state=3, **{k: lazy(v, 7) for k, v in by_row.items()})
    expected = Moments(4, random_state=3).update(X, y, **by_row).cv_path()
    np.testing.assert_allclose(actual.fold_losses, expected.fold_losses, rtol=1e-9)


def test_text_labels_sorted_by_class_with_a_splitter():
    order = np.argsort(RESPONSES["binomial"])
    labels = np.array(["no", "yes"])[RESPONSES["binomial"].astype(int)][order]
    options = {"family": "binomial", "cv": StratifiedKFold(3), "alphas": 4, "tol": 1e-10}
    actual, expected = (cv_path(f(X[order]), f(labels), **options) for f in (lazy, np.asarray))
    assert actual.path.classes.tolist() == ["no", "yes"]
    np.testing.assert_allclose(actual.fold_losses, expected.fold_losses, rtol=1e-5)


@pytest.mark.parametrize(
    ("family", "response"),
    [
        ("binomial", np.round(1 / (1 + np.exp(-y)), 1) * (np.arange(N) > 150)),
        ("poisson", RESPONSES["poisson"] * 1e6 * (np.arange(N) > 150)),
    ],
)
def test_sparse_blocks_with_proportions_or_huge_counts(family, response):
    blocks = lazy(X).rechunk({1: -1}).map_blocks(sparse.csr_array)
    path = fit_path(blocks, response, family=family, alphas=5)
    oracle.assert_certified(path, X, response, family=family)


@pytest.mark.filterwarnings("ignore:the validation loss is still falling")
def test_a_class_that_one_fold_holds_alone():
    rare, options = np.arange(N) < 3, {"family": "binomial", "alphas": [0.1, 0.01], "tol": 1e-10}
    with pytest.warns(UserWarning, match="class True is absent from the training rows of fold 0"):
        actual, expected = (
            cv_path(each, rare, cv=PredefinedSplit(FOLDS), **options) for each in (lazy(X), X)
        )
    np.testing.assert_allclose(actual.fold_losses, expected.fold_losses, rtol=1e-4)


def test_separation_is_named():
    fit = partial(fit_path, lazy(X, N), family="binomial", alphas=0.0)
    oracle.assert_certified(fit(RESPONSES["binomial"]), X, RESPONSES["binomial"], family="binomial")
    with pytest.warns(UserWarning, match="separation"):
        fit(X[:, 0] > 0.5)


def test_unknown_lengths():
    kept = X[:, 0] > 0
    filtered = lazy(X)[lazy(kept)]
    path = fit_path(filtered, lazy(y, 90)[lazy(kept, 90)])
    oracle.assert_same_path(path, fit_path(X[kept], y[kept]), 1e-9)
    assert np.isnan(filtered.shape[0])
    np.testing.assert_allclose(path.predict(filtered).compute(), path.predict(X[kept]))


def test_parquet_files(tmp_path):
    table = pd.DataFrame(X, columns=NAMES).assign(y=y, f=X[:, 5] > 0).astype({"e": "Float64"})
    dd.from_pandas(table, npartitions=5).to_parquet(tmp_path)
    frame, table = dd.read_parquet(tmp_path), table[table.a > 0]
    frame, numbers = frame[frame.a > 0], table[NAMES].to_numpy(float)
    result = cv_path(frame[NAMES], frame.y)
    expected = Moments().update(numbers, table.y).cv_path()
    assert result.path.feature_names == NAMES
    np.testing.assert_allclose(result.fold_losses, expected.fold_losses, rtol=1e-9)
    predicted = result.best.predict(frame[[*NAMES[::-1], "y"]]).compute()
    np.testing.assert_allclose(predicted, expected.best.predict(numbers))


def test_options_by_name():
    table = pd.DataFrame(X, columns=NAMES)
    options = {"penalty_factor": {"c": 0}, "bounds": {"a": (0, 0.1)}}
    actual = fit_path(dd.from_pandas(table, npartitions=3), y, **options)
    oracle.assert_same_path(actual, fit_path(table, y, **options))


@pytest.mark.parametrize(
    ("name", "family", "options"),
    [
        ("Lasso", "gaussian", {"alpha": 0.1}),
        ("Ridge", "gaussian", {}),
        ("RidgeCV", "gaussian", {"cv": PredefinedSplit(FOLDS)}),
        ("ElasticNetCV", "gaussian", {"cv": PredefinedSplit(FOLDS)}),
        ("LogisticRegression", "binomial", {"tol": 1e-10}),
        ("GLMRegressor", "poisson", {"family": "poisson", "alpha": 0.01, "tol": 1e-10}),
    ],
)
def test_estimators(name, family, options):
    actual, expected = (
        getattr(regfast, name)(**options).fit(each(X), each(RESPONSES[family]))
        for each in (lazy, np.asarray)
    )
    oracle.assert_close(actual.coef_, expected.coef_, 1e-4)
    oracle.assert_close(actual.predict(lazy(X)).compute(), expected.predict(X), 1e-4)


def test_wide_hessians_take_passes_of_their_own():
    wide, counts = problems.glm("poisson", N, 60)
    path = fit_path(da.from_array(wide, (200, 60)), counts, family="poisson", alphas=8)
    oracle.assert_certified(path, wide, counts, family="poisson")


def test_prediction_is_lazy():
    path = fit_path(X, RESPONSES["poisson"], family="poisson", alphas=3, offset=OFFSET)
    with pytest.warns(UserWarning, match="offset"):
        assert path.predict(unread(50, 6)).shape == (50, 3)
    with pytest.raises(ValueError, match="5 columns"):
        path.predict(unread(50, 5), 0.0)
    for method in (path.predict, path[2].predict, path[2].linear_predictor):
        np.testing.assert_allclose(method(lazy(X), lazy(OFFSET, 90)).compute(), method(X, OFFSET))
        np.testing.assert_allclose(method(lazy(X), 2.0)[1:].compute(), method(X, 2.0)[1:])


def test_a_lazy_frame_is_encoded_by_name():
    rng = np.random.default_rng(0)
    frame = pd.DataFrame(rng.normal(size=(60, 2)), columns=["a", "b"])
    frame["kind"] = rng.choice(["x", "y", "z"], 60)
    y = frame["a"] + 2 * frame["b"] + (frame["kind"] == "y")
    frame.loc[:4, "a"] = np.nan
    model = fit_path(frame, y, alphas=5)[-1]
    reordered = dd.from_pandas(frame.iloc[:, ::-1].assign(extra="unused"), npartitions=3)
    np.testing.assert_allclose(model.predict(reordered).compute(), model.predict(frame))


def test_each_block_is_made_once_for_gaussian_cross_validation():
    made = []
    counted = lazy(X, 40).rechunk({1: -1}).map_blocks(lambda x: made.append(1) or x, meta=X[:0])
    cv_path(counted, counted[:, 0] + lazy(y, 40), l1_ratio=[0.5, 1])
    assert len(made) == 10


def test_folds_share_their_passes():
    alone, passes, options = [], [], {"family": "binomial", "alphas": 30, "eps": 0.05}
    with Callback(start=alone.append):
        fit_path(lazy(X, N), RESPONSES["binomial"], **options)
    with Callback(start=passes.append):
        cv_path(lazy(X, N), RESPONSES["binomial"], cv=5, **options)
    assert 30 < len(alone) < 2.5 * 30 and len(passes) < 2.5 * len(alone)


def test_a_failure_between_passes_reaches_the_caller():
    passes = []

    def flaky(block):
        passes.append(1)
        if len(passes) > limit:
            raise OSError("the disk is gone")
        return block

    blocks = da.from_array(X).map_blocks(flaky, meta=X[:0])
    run = partial(cv_path, blocks, RESPONSES["poisson"], family="poisson", alphas=4, eps=0.01, cv=3)
    limit = np.inf
    run()
    limit = 2 * len(passes) - 4  # among the folds of a second run
    with pytest.raises(OSError, match="disk"):
        run()


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"X": unread(9, 2590), "adaptive": True}, "adaptive=True is not supported on a wide"),
        ({"X": unread(9)}, "2 dimensions"),
        ({"y": unread(8)}, "y has 8 rows but X has 9"),
        ({"family": "cox"}, "family='cox' is not supported"),
        ({"cv": "loo"}, "cv='loo' is not supported"),
        ({"scoring": "neg_max_error"}, "scoring='neg_max_error' is not supported"),
        ({"scoring": "roc_auc", "family": "binomial"}, "scoring='roc_auc' is not supported"),
        ({"penalty_factor": [1, 2]}, "penalty_factor has shape"),
        ({"X": dd.from_dict({"t": ["u"] * 9}, 1)}, "column 't'"),
    ],
)
def test_refusals_read_nothing(options, message):
    with pytest.raises(ValueError, match=message):
        cv_path(**{"X": unread(9, 3), "y": unread(9)} | options)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"X": lazy(np.where(np.arange(N * 6).reshape(N, 6) == 1802, np.nan, X))}, "300, column 2"),
        ({"y": 1 - 2.0 * (np.arange(N) == 222), "family": "poisson"}, "y is -1 at row 222"),
        ({"y": np.zeros(N), "family": "poisson"}, "y is all zero"),
        ({"y": np.zeros(N), "family": "binomial"}, "only one class"),
        ({"y": FOLDS, "family": "binomial"}, "more than two classes"),
        ({"sample_weight": np.zeros(N)}, "all zero"),
        ({"cv": ShuffleSplit(2, random_state=0)}, "test each row once"),
    ],
)
def test_bad_data_is_named(options, message):
    with pytest.raises(ValueError, match=message):
        cv_path(**{"X": lazy(X), "y": y} | options)


@pytest.fixture(scope="module")
def cluster():
    with (
        LocalCluster(
            n_workers=2,
            threads_per_worker=1,
            host="127.0.0.1",
            dashboard_address=None,
            scheduler_kwargs={"dashboard": False, "dashboard_address": "127.0.0.1:0"},
        ) as workers,
        Client(workers, set_as_default=False) as client,
    ):
        yield client


@pytest.mark.parametrize("family", RESPONSES)
def test_a_cluster_with_a_column_of_timestamps(cluster, family):
    near = np.column_stack([np.round(8 * X[:, 0]), X[:, 1:]])
    options = {
        "family": family,
        "alphas": 3,
        "eps": 1e-4,
        "tol": 1e-10,
        "cv": PredefinedSplit(FOLDS),
    }
    with dask.config.set(scheduler=cluster):
        far = lazy(near + 1e9 * np.eye(6)[0], 200).persist()
        actual = cv_path(far, RESPONSES[family], **options)
        predicted = actual.best.predict(far).compute()
    expected = cv_path(near, RESPONSES[family], **options)
    oracle.assert_close(actual.path.coefs, expected.path.coefs, 1e-4)
    oracle.assert_close(predicted, expected.best.predict(near), 1e-4)
    np.testing.assert_allclose(actual.fold_losses, expected.fold_losses, rtol=1e-4)


def test_a_worker_that_ends_mid_run(cluster, tmp_path):
    ended, tester = tmp_path / "ended", os.getpid()

    def read(block, block_id):
        if block_id[0] == 12 and os.getpid() != tester and not ended.exists():
            ended.write_text(str(os.getpid()))
            os._exit(1)
        return block

    workers = cluster.run(os.getpid).values()
    with cluster.as_current():  # A client in Dask's config would keep the worker from restarting.
        actual = cv_path(da.from_array(X, (20, 6)).map_blocks(read, meta=X[:0]), y)
    cluster.wait_for_workers(2, timeout=120)  # Closing the cluster during a restart can hang.
    assert int(ended.read_text()) in workers
    expected = Moments().update(X, y).cv_path()
    np.testing.assert_allclose(actual.fold_losses, expected.fold_losses, rtol=1e-9)


def test_graphs_hold_task_objects_as_tuples_are_deprecated():
    model = fit_path(X, y, alphas=0.1)[0]
    for offset in (None, lazy(OFFSET, 170)):
        graph = model.predict(lazy(X), offset).__dask_graph__()
        ours = [task for key, task in graph.items() if "regfast" in str(key)]
        assert ours and all(isinstance(task, GraphNode) for task in ours)


def test_an_empty_cell_is_not_referred_to_preprocess():
    with pytest.raises(ValueError, match=r"NaN.*fill them in beforehand\.$"):
        fit_path(lazy(np.where(X > 2, np.nan, X)), y)
