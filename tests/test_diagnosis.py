"""Each planted fault is found with its numbers, and clean data raises no alarm."""

import pickle

import dask.array as da
import numpy as np
import pytest
from matplotlib.figure import Figure
from scipy import sparse
from sklearn.model_selection import KFold

from regfast import Moments, cv_path, fit_path

SHAPES = {"tall": (300, 12), "wide": (120, 600), "sparse": (300, 60)}
FAMILIES = ["gaussian", "binomial", "multinomial", "poisson", "gamma", "cox"]


def problem(shape="tall", family="gaussian", seed=0):
    rng = np.random.default_rng(seed)
    X = rng.normal(size=SHAPES[shape])
    if shape == "sparse":
        X *= 1.8 * (rng.random(X.shape) < 0.3)
    eta, n = X[:, :3] @ [1.2, -1, 0.8], len(X)
    y = {
        "gaussian": eta + rng.normal(0, 0.6, n),
        "binomial": eta + rng.logistic(size=n) > 0,
        "multinomial": np.argmax(np.outer(eta, [-1, 0, 1]) + rng.gumbel(size=(n, 3)), axis=1),
        "poisson": rng.poisson(np.exp(eta / 2)),
        "gamma": rng.gamma(4, np.exp(eta / 2)),
        "cox": np.column_stack([rng.exponential(np.exp(-eta)), rng.random(n) < 0.8]),
    }[family]
    return X, y


def diagnosis(X, y, shape="tall", **options):
    X = sparse.csr_array(X) if shape == "sparse" else X
    return cv_path(X, y, **{"cv": 5, "alphas": 30} | options).diagnose()


def finding(result, kind):
    (found,) = (each for each in result.findings if each.kind == kind)
    return found


@pytest.mark.parametrize(
    ("shape", "family"),
    [("tall", family) for family in FAMILIES] + [("wide", "gaussian"), ("sparse", "gaussian")],
)
def test_clean_data_raises_no_alarm(shape, family):
    for seed in range(6):
        result = diagnosis(*problem(shape, family, seed), shape, family=family)
        assert (result.verdict, result.findings) == ("fine", ())


@pytest.mark.parametrize(
    "options",
    [
        {"scoring": "r2"},
        {"scoring": "neg_mean_absolute_error"},
        {"scoring": lambda model, X, y: -np.mean((model.predict(X) - y) ** 2), "alphas": 8},
        {"l1_ratio": 0},
        {"l1_ratio": 0, "cv": "loo"},
        {"l1_ratio": [0.5, 1], "relax": True},
        {"alphas": [0.1, 0.01, 0.001]},
        {"alphas": 0.01},
        {"standardize": False, "fit_intercept": False},
    ],
)
def test_options_raise_no_alarm(options):
    assert diagnosis(*problem(), **options).findings == ()


def test_several_outputs():
    X, y = problem()
    Y = np.column_stack([y, y[::-1] / 4 + X[:, 4]])
    assert diagnosis(X, Y).findings == ()
    Y[7, 1] += 100
    assert finding(diagnosis(X, Y), "dominant rows").rows == (7,)


def test_variance_and_bias():
    rng = np.random.default_rng(0)
    X = rng.normal(size=(80, 200))
    cv = cv_path(X, X.sum(axis=1), l1_ratio=0)
    result = cv.diagnose()
    assert result.verdict == "variance"
    assert result.chosen.validation_loss == cv.mean_loss.min()
    assert result.weakest.train_loss == cv.train_loss[-1]
    X = rng.normal(size=(400, 3))
    result = diagnosis(X, X[:, 0] * X[:, 1])
    assert result.verdict == "bias"
    assert "empty model" in result.kinds


@pytest.mark.parametrize(
    ("alphas", "end"), [([1, 0.7, 0.5], "smallest"), ([1e-2, 1e-3], "largest")]
)
def test_grid_edge(alphas, end):
    with pytest.warns(UserWarning, match="still falling"):
        result = diagnosis(*problem("wide"), alphas=alphas)
    assert end in finding(result, "grid edge").message


@pytest.mark.parametrize("shape", SHAPES)
def test_a_dominant_row_has_its_share_by_brute_force(shape):
    X, y = problem(shape)
    y[17] += 15
    weights = np.random.default_rng(1).uniform(0.5, 2, len(y))
    weights[3], y[3] = 0, 9999
    folds = list(KFold(5).split(X))
    result = diagnosis(X, y, shape, cv=folds, sample_weight=weights, tol=1e-10)
    parts = np.empty(len(y))
    for train, test in folds:
        model = fit_path(
            X[train], y[train], alphas=result.chosen.alpha, sample_weight=weights[train], tol=1e-10
        )[0]
        parts[test] = weights[test] * (model.predict(X[test]) - y[test]) ** 2
    found = finding(result, "dominant rows")
    assert found.rows == (17,)
    assert found.value == pytest.approx(parts[17] / parts.sum(), rel=1e-4)


@pytest.mark.parametrize("options", [{"l1_ratio": 0, "cv": "loo"}, {"scoring": "r2"}, {"cv": 2}])
def test_dominant_rows_under_other_plans(options):
    X, y = problem()
    y[[5, 250]] += [30, 20]
    assert finding(diagnosis(X, y, **options), "dominant rows").rows == (5, 250)


@pytest.mark.parametrize("family", ["gaussian", "binomial"])
@pytest.mark.parametrize("shape", SHAPES)
def test_near_duplicates(shape, family):
    X, y = problem(shape, family)
    X[:, -1] = -10.76 * X[:, 0] * np.random.default_rng(1).normal(1, 0.1, len(X))
    found = finding(diagnosis(X, y, shape, family=family), "near-duplicates")
    assert found.columns == (0, X.shape[1] - 1)
    assert found.value == pytest.approx(-np.corrcoef(X[:, 0], X[:, -1])[0, 1])


@pytest.mark.parametrize(
    ("shape", "family"),
    [("tall", family) for family in FAMILIES] + [("wide", "gaussian"), ("sparse", "gaussian")],
)
@pytest.mark.filterwarnings("ignore:the validation loss is still falling")
def test_a_column_derived_from_y(shape, family):
    X, y = problem(shape, family)
    leak = np.log(y[:, 0]) if family == "cox" else y
    X[:, 9] = 3 * leak + np.random.default_rng(1).normal(0, 0.01, len(X))
    found = finding(diagnosis(X, y, shape, family=family, eps=0.01), "leak")
    assert found.columns == (9,)
    if family == "gaussian":
        assert found.value == pytest.approx(np.corrcoef(X[:, 9], y)[0, 1] ** 2)


@pytest.mark.parametrize(
    ("X", "y"),
    [
        ([[1.0], [2]], [1.0, 3]),
        (np.arange(40.0).reshape(20, 2) ** 2, np.ones(20)),
        (np.ones((20, 3)), np.arange(20.0)),
        (np.eye(6, 30), np.arange(6.0) * 1e100),
    ],
)
def test_degenerate_data_is_described(X, y):
    text = repr(cv_path(X, y, cv=2).diagnose())
    assert "nan" not in text.replace("dominant", "")
    assert "[leak]" not in text


def test_a_stream_is_examined_by_its_moments():
    X, y = problem()
    X[:, 5] = y + 0.01 * X[:, 5]
    moments = Moments(cv=5)
    moments.update(X, y)
    result = moments.cv_path().diagnose()
    assert finding(result, "leak").columns == (5,)
    assert finding(result, "leak").value == pytest.approx(np.corrcoef(X[:, 5], y)[0, 1] ** 2)
    assert result.unchecked == ("dominant rows",)


@pytest.mark.parametrize("family", ["binomial", "poisson"])
def test_near_duplicates_in_dask_data(family):
    X, y = problem(family=family)
    X[:, 5] = 7 - 3 * X[:, 0] + 0.1 * X[:, 5]
    lazy = da.from_array(X, chunks=(150, -1))
    result = diagnosis(lazy, y, family=family, cv=3, alphas=6, eps=0.01)
    found = finding(result, "near-duplicates")
    assert found.columns == (0, 5)
    assert found.value == pytest.approx(-np.corrcoef(X[:, 0], X[:, 5])[0, 1])
    assert result.unchecked == ("dominant rows", "leak")


def test_shown_and_pickled():
    X, y = problem()
    X[:, 5] = X[:, 0]
    cv = cv_path(X, y)
    result = pickle.loads(pickle.dumps(cv)).diagnose()
    assert result.findings == cv.diagnose().findings
    assert "`x0` and `x5`" in repr(result)
    assert "Next:" in result._repr_html_()
    heights = [bar.get_height() for bar in result.plot(Figure().subplots()).patches]
    assert heights[2] == cv.mean_loss.min()
    assert "Not checked" in repr(diagnosis(*problem(family="cox"), family="cox"))
