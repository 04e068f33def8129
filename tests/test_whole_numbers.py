"""Arrays of bytes are read in place, and give what their float copies give."""

import tracemalloc

import numpy as np
import pytest
from oracle import assert_certified, assert_close

from _regfast.base import kernels
from regfast import cv_path, fit_path

LAYOUTS = {
    "rows": np.ascontiguousarray,
    "columns": np.asfortranarray,
    "strided": lambda X: np.repeat(X[::-1], 2, axis=1)[::-1, ::2],
}


def problem(dtype, n, p):
    """The cells span the whole type."""
    rng = np.random.default_rng(0)
    cells = rng.integers(256, size=(n, p), dtype=np.uint8)
    X = cells > 200 if dtype is bool else cells.view(dtype)
    signal = X[:, [0, 7, p - 1]] @ [1.0, -1.0, 0.5]
    return X, (signal - signal.mean()) / signal.std() + rng.normal(size=n)


@pytest.mark.parametrize("build", kernels.available())
@pytest.mark.parametrize("layout", LAYOUTS)
@pytest.mark.parametrize("dtype", [np.int8, np.uint8, bool])
def test_every_type_and_layout_is_certified(dtype, layout, build):
    kernels.use(build)
    X, y = problem(dtype, 1100, 70)
    options = {"family": "binomial", "sample_weight": np.arange(1100) % 7}
    path = fit_path(LAYOUTS[layout](X), y > 0, alphas=6, eps=0.1, **options)
    assert_certified(path, X, y > 0, **options)
    assert_close(path[-1].predict(X), path[-1].predict(X.astype(float)), 1e-12)


@pytest.mark.parametrize("build", kernels.available())
@pytest.mark.parametrize("kind", ["int8", "uint8", "whole floats", "mostly whole", "weighted"])
def test_cross_products_of_whole_numbers(kind, build):
    """A block with a fraction, a large number or uneven weights is multiplied as floats."""
    kernels.use(build)
    X, y = problem(np.uint8 if kind == "uint8" else np.int8, 3501, 133)
    Y, weights = np.column_stack([y, X[:, 5] + y]), np.full(len(X), 2.5)
    if "whole" in kind:
        X = np.sign(X) * 511.0 + 1e6
    if kind == "mostly whole":
        X[1500, 70], X[3400, 3] = 1e6 + 0.5, 0
    if kind == "weighted":
        weights[2000:] = np.arange(1501) % 3
    path = fit_path(X, Y, sample_weight=weights, alphas=0.0)
    roots, mean = np.sqrt(weights)[:, None], np.average(X, axis=0, weights=weights)
    assert_close(path.coefs[0], np.linalg.lstsq((X - mean) * roots, Y * roots)[0].T, 1e-9)


@pytest.mark.parametrize("shape", [(300, 20), (90, 2500)])
@pytest.mark.parametrize("options", [{}, {"l1_ratio": 0.0}, {"fit_intercept": False}])
def test_cross_validation(shape, options):
    X, y = problem(np.uint8, *shape)
    options = options | {
        "cv": 3,
        "alphas": 12,
        "eps": 1e-5 if shape[0] > shape[1] else 1e-3,
        "tol": 1e-10,
    }
    ours, expected = cv_path(X, y, **options), cv_path(X.astype(float), y, **options)
    assert_close(ours.fold_losses, expected.fold_losses)


@pytest.mark.parametrize("layout", ["rows", "columns"])
def test_a_mapped_array_is_not_copied(tmp_path, layout):
    X, y = problem(np.int8, 2000, 8000)
    np.save(tmp_path / "X.npy", LAYOUTS[layout](X))
    mapped = np.load(tmp_path / "X.npy", mmap_mode="r")
    tracemalloc.start()
    path = fit_path(mapped, y, max_nonzero=30)
    path[-1].predict(mapped)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < X.nbytes / 2
    assert set(path.entry_order[:3]) == {0, 7, 7999}
