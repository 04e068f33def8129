"""Bad input raises an error that names the argument and the first bad place."""

import numpy as np
import pytest
from problems import SHAPES, STORAGES, regression
from scipy import sparse

from regfast import ConvergenceWarning, fit_path

N, P = 20, 6
non_finite = pytest.mark.parametrize("bad", [np.nan, np.inf, -np.inf])


def call(**changes):
    X, y = regression(N, P)
    return fit_path(**{"X": X, "y": y, **changes})


def naming(*parts):
    """A pattern for a message that holds all these words, in any order."""
    return "(?s)" + "".join(rf"(?=.*\b{part}\b)" for part in parts)


def spoiled(length, bad):
    values = np.ones(length)
    values[[3, 5]] = bad
    return values


@non_finite
@pytest.mark.parametrize("storage", STORAGES)
@pytest.mark.parametrize("shape", SHAPES)
@pytest.mark.parametrize("l1_ratio", [1, 0])
def test_non_finite_cell(l1_ratio, shape, storage, bad):
    X, y = regression(*SHAPES[shape])
    X[3, 2] = X[7, 4] = bad
    with pytest.raises(ValueError, match=naming("X", "row 3, column 2")):
        fit_path(STORAGES[storage](X), y, l1_ratio=l1_ratio)


@non_finite
@pytest.mark.parametrize("name", ["y", "sample_weight", "offset"])
def test_non_finite_row(name, bad):
    with pytest.raises(ValueError, match=naming(name, "3")):
        call(**{name: spoiled(N, bad)})


@pytest.mark.parametrize(
    ("name", "length", "bad"),
    [
        ("sample_weight", N, -1),
        ("penalty_factor", P, -1),
        ("penalty_factor", P, np.nan),
        ("alphas", 8, -1),
        ("alphas", 8, np.nan),
    ],
)
def test_bad_entry(name, length, bad):
    with pytest.raises(ValueError, match=naming(name, "3")):
        call(**{name: spoiled(length, bad)})


def test_masked_cells():
    X, y = map(np.ma.array, regression(N, P))
    X[3, 2] = y[3] = np.ma.masked
    with pytest.raises(ValueError, match=naming("X", "row 3, column 2")):
        call(X=X)
    with pytest.raises(ValueError, match=naming("y", "3")):
        call(y=y)


@pytest.mark.parametrize(
    ("name", "expected"), [("y", N), ("sample_weight", N), ("offset", N), ("penalty_factor", P)]
)
def test_wrong_length(name, expected):
    with pytest.raises(ValueError, match=naming(name, expected, expected + 1)):
        call(**{name: np.ones(expected + 1)})


@pytest.mark.parametrize("shape", [(0, P), (N, 0), (N, P, 2)], ids=str)
def test_unusable_shape(shape):
    with pytest.raises(ValueError, match=naming("X")):
        fit_path(np.ones(shape), np.arange(shape[0]))


@pytest.mark.parametrize(
    ("name", "value"),
    [
        *[("l1_ratio", value) for value in (-0.1, 1.1, np.nan)],
        *[("alphas", value) for value in (-3, -0.5, [])],
        *[("eps", value) for value in (0, -1, 2, np.nan)],
        *[("tol", value) for value in (-1, np.nan)],
        *[("bounds", value) for value in ((1, -1), (np.nan, 1), (np.zeros(P + 1), 1))],
        ("max_iter", -1),
        ("max_nonzero", -1),
        ("n_jobs", 0),
        ("family", "gausian"),
        ("sample_weight", np.zeros(N)),
    ],
)
def test_bad_value(name, value):
    with pytest.raises(ValueError, match=naming(name)):
        call(**{name: value})


@pytest.mark.parametrize(
    ("name", "value"),
    [
        ("X", np.full((N, P), 1j)),
        ("X", sparse.csc_array(np.full((N, P), 1j))),
        ("X", None),
        ("y", np.full(N, 1j)),
        ("y", ["low", "high"] * (N // 2)),
        ("y", None),
        ("alphas", "many"),
        ("l1_ratio", "lasso"),
        ("bounds", 1.0),
        ("bounds", (0, 1, 2)),
        ("max_nonzero", 2.5),
    ],
)
def test_wrong_type(name, value):
    with pytest.raises((TypeError, ValueError), match=naming(name)):
        call(**{name: value})


@pytest.mark.parametrize("layout", [sparse.csc_array, sparse.csr_array])
@pytest.mark.parametrize(
    ("part", "position", "value"),
    [("indices", 4, N), ("indices", 4, -1), ("indptr", 2, 0), ("indptr", -1, N * P + 1)],
)
def test_corrupt_sparse_structure(layout, part, position, value):
    X = layout(regression(N, P, density=1)[0])
    getattr(X, part)[position] = value
    with pytest.raises(ValueError, match=naming("X")):
        call(X=X)


def test_predicting_from_the_wrong_number_of_columns():
    path = call()
    for result in (path, path[-1]):
        with pytest.raises(ValueError, match=naming("X", P, P + 1)):
            result.predict(np.ones((4, P + 1)))


def test_convergence_warning_can_be_filtered_alone():
    assert issubclass(ConvergenceWarning, UserWarning)
    assert ConvergenceWarning is not UserWarning
