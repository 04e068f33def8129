"""Every route through the core gives the same path: screening, Hessians, kernels and threads."""

import numpy as np
import pytest
from oracle import assert_certified, assert_same_path
from problems import STORAGES, forced_path, glm, option_sets, regression

from _regfast.base import kernels
from regfast import Lasso, fit_path

TOL = 1e-12
OPTIONS = ["lasso", "everything_lasso", "free_and_excluded"]


@pytest.fixture(params=kernels.available())
def each_kernel(request):
    kernels.use(request.param)
    yield
    kernels.use(kernels.available()[-1])


def forced(X, y, family="gaussian", **options):
    return forced_path(X, y, family=family, alphas=12, tol=TOL, **options)


@pytest.mark.parametrize("option", OPTIONS)
@pytest.mark.parametrize("storage", ["C", "F32", "csc"])
@pytest.mark.parametrize("family", ["gaussian", "poisson"])
def test_screening_changes_nothing(family, storage, option):
    X, y = regression(70, 300) if family == "gaussian" else glm(family, 70, 300)
    options = {"family": family, **option_sets(*X.shape)[option]}
    on, off = (forced(STORAGES[storage](X), y, screening=s, **options) for s in (True, False))
    assert_same_path(on, off)


@pytest.mark.parametrize("option", OPTIONS)
@pytest.mark.parametrize("form", ["moments", "gram", "implicit"])
def test_all_forms_of_squared_error_agree(form, option):
    X, y = regression(150, 50)
    options = option_sets(*X.shape)[option]
    path = forced(X, y, form=form, **options)
    assert_certified(path, X, y, tol=TOL, **options)
    assert_same_path(path, forced(X, y, **options))


@pytest.mark.parametrize("storage", ["C", "csc"])
@pytest.mark.parametrize("l1_ratio", [1, 0.5, 0])
@pytest.mark.parametrize("family", ["binomial", "multinomial", "gamma"])
def test_both_hessians_agree_for_other_families(family, l1_ratio, storage):
    X, y = glm(family, 200, 15)
    options = {"family": family, "l1_ratio": l1_ratio, "eps": 1e-2}
    paths = [forced(STORAGES[storage](X), y, form=f, **options) for f in ("gram", "implicit")]
    assert_same_path(*paths, 1e-4)


def test_ridge_by_iteration_equals_ridge_by_decomposition():
    X, y = regression(40, 90)
    direct = fit_path(X, y, l1_ratio=0, alphas=[10, 1, 0.1])
    iterated = forced_path(X, y, l1_ratio=0, alphas=direct.alphas, tol=TOL, form="implicit")
    assert_same_path(iterated, direct)


@pytest.mark.parametrize("storage", ["C", "F", "C32"])
@pytest.mark.parametrize("shape", [(1500, 45), (90, 400)])
def test_columns_past_the_packing_budget_are_streamed(monkeypatch, shape, storage):
    X, y = glm("binomial", *shape)
    packed = forced(STORAGES[storage](X), y, "binomial", form="gram")
    monkeypatch.setattr("regfast._data.dense.DenseView.budget", shape[0] * 40)
    assert_same_path(forced(STORAGES[storage](X), y, "binomial", form="gram"), packed)


@pytest.mark.usefixtures("each_kernel")
@pytest.mark.parametrize("storage", ["C", "F"])
@pytest.mark.parametrize("family", ["binomial", "poisson", "multinomial"])
@pytest.mark.parametrize("shift", [5, 1e6], ids=["read_in_place", "too_far_from_centred"])
@pytest.mark.parametrize("weighted", [False, True])
def test_tall_data_that_is_not_packed_is_certified(monkeypatch, storage, family, shift, weighted):
    X, y = glm(family, 1103, 21)
    X = X + shift * X.std(axis=0)
    options = {"family": family, "sample_weight": np.arange(len(X)) % 3 if weighted else None}
    monkeypatch.setattr("regfast._data.dense.DenseView.budget", 0)
    path = forced_path(STORAGES[storage](X), y, alphas=30, eps=0.05, form="lanes", **options)
    assert_certified(path, X, y, **options)


def test_past_the_gram_cap_the_solver_works_on_residuals(monkeypatch):
    X, y = regression(120, 60)
    expected = forced(X, y)
    monkeypatch.setattr("regfast._data.storage.Storage.largest_gram", 20)
    assert_same_path(forced(X, y), expected)


@pytest.mark.usefixtures("each_kernel")
@pytest.mark.parametrize("storage", ["C", "F", "C32"])
@pytest.mark.parametrize("family", ["gaussian", "binomial", "poisson"])
@pytest.mark.parametrize("shape", [(1103, 37), (61, 203)])
def test_each_build_of_the_kernels_is_right(shape, family, storage):
    X, y = regression(*shape) if family == "gaussian" else glm(family, *shape)
    X = STORAGES[storage](X)
    assert_certified(fit_path(X, y, family=family, alphas=8), X, y, family=family)


def test_a_column_that_8_bits_cannot_resolve_is_still_found():
    rng = np.random.default_rng(0)
    X = rng.normal(size=(400, 600))
    X[0] = 1e4  # every other value rounds to the same code
    y = np.r_[0, X[1:, 500] + 0.1 * rng.normal(size=399)]
    weights = np.r_[0, np.ones(399)]
    path = fit_path(X, y, sample_weight=weights, alphas=10)
    assert path.entry_order[0] == 500
    assert_certified(path, X, y, sample_weight=weights)


@pytest.mark.parametrize("option", ["ridge", "weights", "offset", "factors", "no_intercept"])
@pytest.mark.parametrize("family", ["binomial", "multinomial", "poisson"])
def test_wide_ridge_in_the_row_space_equals_ridge_on_all_columns(family, option):
    X, y = glm(family, 40, 200)
    options = option_sets(*X.shape)[option] | {"family": family, "l1_ratio": 0.0}
    reduced = fit_path(X, y, alphas=[10, 1, 0.1], tol=TOL, **options)
    assert_certified(reduced, X, y, tol=TOL, **options)
    whole = fit_path(STORAGES["csc"](X), y, alphas=reduced.alphas, tol=TOL, **options)
    assert_same_path(reduced, whole, 1e-4)


def many_classes(n, p, k):
    rng, y = np.random.default_rng(0), np.arange(n) % k
    return rng.normal(size=(n, p)) + rng.normal(size=(n, 1)) + rng.normal(size=(k, p))[y] / 2, y


@pytest.mark.usefixtures("each_kernel")
@pytest.mark.parametrize("option", ["lasso", "everything_lasso", "free_and_excluded"])
@pytest.mark.parametrize("shape", [(400, 7, 13), (90, 150, 6)], ids=["tall", "screened"])
def test_products_by_class_agree_with_the_whole_hessian(shape, option):
    X, y = many_classes(*shape)
    options = option_sets(*X.shape)[option] | {"family": "multinomial"}
    by_class, whole = (forced(X, y, form=f, eps=0.02, **options) for f in ("implicit", "gram"))
    assert_certified(by_class, X, y, tol=TOL, **options)
    np.testing.assert_allclose(by_class.deviance_ratio, whole.deviance_ratio, atol=1e-6)


def test_blocks_by_class_give_way_once_they_pass_the_cap(monkeypatch):
    X, y = many_classes(300, 40, 8)
    monkeypatch.setattr("regfast._data.storage.Storage.largest_gram", 30)
    path = fit_path(X, y, family="multinomial", alphas=15, eps=0.02)
    assert_certified(path, X, y, family="multinomial")


@pytest.mark.parametrize("p", [9, 70])
def test_targets_solved_together_are_those_solved_alone(p):
    rng = np.random.default_rng(0)
    X = rng.normal(size=(200, p)) * np.geomspace(0.1, 10, p) + 3
    Y = (X[:, :5] @ rng.normal(size=(5, 40)) + rng.normal(size=(200, 40))) * np.geomspace(1, 50, 40)
    Y[:, 7] = 2
    together = Lasso(0.2).fit(X, Y)
    for k, y in enumerate(Y.T):
        alone = Lasso(0.2).fit(X, y)
        np.testing.assert_allclose(together.coef_[k], alone.coef_, rtol=1e-5, atol=1e-7)
        assert together.intercept_[k] == pytest.approx(alone.intercept_, rel=1e-5, abs=1e-6)
        assert together.model_[k].deviance_ratio == pytest.approx(alone.model_.deviance_ratio)


@pytest.mark.parametrize("option", OPTIONS)
def test_a_tall_sparse_table_gives_the_same_path_by_its_cross_products(option):
    rng = np.random.default_rng(0)
    X = np.hstack([np.eye(12)[rng.integers(12, size=2000)], rng.normal(1e4, 1, (2000, 3))])
    y = X @ rng.normal(size=15) + rng.normal(size=2000)
    options = option_sets(*X.shape)[option]
    by_moments, by_rows = (
        forced(STORAGES["csc"](X), y, form=f, **options) for f in ("auto", "gram")
    )
    assert_certified(by_moments, X, y, tol=1e-10, **options)
    np.testing.assert_allclose(by_moments.deviance_ratio, by_rows.deviance_ratio, atol=1e-8)
