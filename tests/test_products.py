"""The core's matrix products and its softmax walk, against NumPy, on every instruction set."""

import numpy as np
import pytest
from scipy import sparse, special

from _regfast.base import kernels
from _regfast.base.products import add_blended_squares, product
from _regfast.base.team import Team
from _regfast.family.multinomial import Multinomial
from _regfast.family.softmax_walk import SoftmaxWalk
from regfast._data.sparse import Sparse

SHAPES = [(1, 1, 1), (1, 9000, 7), (5000, 30, 1), (3, 9000, 1), (13, 257, 50), (70, 1, 401)]


@pytest.fixture(params=kernels.available())
def team(request):
    kernels.use(request.param)
    with Team(3) as team:
        yield team
    kernels.use(kernels.available()[-1])


def layouts(matrix):
    wider = np.repeat(matrix, 2, axis=1)
    return matrix, np.asfortranarray(matrix), wider[:, ::2], matrix[::-1].copy()[::-1]


@pytest.mark.parametrize("kind", [np.float32, np.float64])
@pytest.mark.parametrize(("m", "depth", "n"), [*SHAPES, (99, 530, 215), (40, 0, 3), (900, 5, 900)])
def test_products_in_every_layout(team, kind, m, depth, n):
    rng = np.random.default_rng(0)
    a, b = (rng.integers(-4, 5, shape).astype(kind) for shape in [(m, depth), (depth, n)])
    exact = a @ b
    for left in layouts(a):
        for right in layouts(b):
            assert np.array_equal(product(left, right, team), exact)
    assert np.array_equal(product(a, b, team, np.ones((m, n), kind)), exact + 1)
    assert np.array_equal(np.triu(product(b.T, b, team, upper=True)), np.triu(b.T @ b))


@pytest.mark.parametrize("kind", [np.float32, np.float64])
@pytest.mark.parametrize("width", [1, 5, 32, 77])
def test_blended_squares(team, kind, width):
    rng = np.random.default_rng(0)
    nodes, base = rng.normal(size=(6, 3, width)).astype(kind), rng.normal(size=(6, width))
    mix, weights, out = rng.normal(size=(4, 3)), rng.random((6, 4)), np.ones((2, 4, width))
    add_blended_squares(nodes, base, mix, weights, out, 4)
    exact = np.add.reduceat(weights[:, :, None] * (base[:, None] + mix @ nodes) ** 2, [0, 4])
    assert np.allclose(out, 1 + exact, rtol=1e-13)


@pytest.mark.parametrize("form", ["csr", "csc"])
@pytest.mark.parametrize("k", [1, 3, 20, 70])
def test_sparse_operators(team, form, k):
    rng = np.random.default_rng(0)
    X = rng.normal(size=(700, 300)) * (rng.random((700, 300)) < 0.2)
    rows, (centre, factor) = np.arange(0, 700, 2), rng.normal(size=(2, 300))
    view = Sparse(sparse.csr_array(X).asformat(form)).view(rows, None, centre, factor)
    Z, exact = view.operator(team), np.column_stack([(X[rows] - centre) * factor, np.ones(350)])
    for kind, error in [(np.float32, 1e-3), (np.float64, 1e-11)]:
        coefs, vectors = (rng.normal(size=(size, k)).astype(kind) for size in (301, 350))
        assert np.abs(Z.times(coefs) - exact @ coefs).max() < error
        assert np.abs(Z.transposed_times(vectors) - exact.T @ vectors).max() < error


@pytest.mark.parametrize("twist", ["none", "duplicates", "large mean"])
def test_a_survey_by_rows_agrees_with_one_by_columns(team, twist):
    rng = np.random.default_rng(0)
    X = rng.normal(size=(400, 90)) * (rng.random((400, 90)) < 0.3)
    X[:, 0] += 1e9 * (twist == "large mean")
    rows = sparse.csr_array(X)
    if twist == "duplicates":
        parts = rows.data.repeat(2) / 2, rows.indices.repeat(2), 2 * rows.indptr
        rows = sparse.csr_array(parts, X.shape)
    given = rng.dirichlet(np.ones(400), 1), rng.normal(size=(2, 400)), True, False, team
    expected = Sparse(sparse.csc_array(X)).survey(*given)
    assert np.allclose(Sparse(rows).survey(*given), expected, rtol=1e-12, atol=1e-15)


@pytest.mark.parametrize("length", [1e-8, 0.1, 300])
def test_the_softmax_walk_keeps_the_digits_of_any_change(team, length):
    rng = np.random.default_rng(0)
    eta, weights = 4 * rng.normal(size=(7, 3001)), rng.dirichlet(np.ones(3001))
    family = Multinomial(np.eye(7)[:, rng.integers(7, size=3001)].copy(), weights, None, 0)
    family.along(eta, eta, 0, team)
    walk, move = SoftmaxWalk(family, team), rng.normal(size=(3001, 7)).astype(np.float32)
    after = special.softmax(eta + length * move.T.astype(float), axis=0)
    exact = ((after - special.softmax(eta, axis=0)) * weights).T
    assert walk.bend(move, length) == pytest.approx(np.vdot(exact, move), rel=1e-5)
    assert np.linalg.norm(walk.accept() - exact) < 1e-5 * np.linalg.norm(exact)
    assert np.allclose(walk.curvatures(), after * (1 - after) * weights, atol=1e-7)
