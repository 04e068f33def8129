"""Lanczos's method for M = A'A, whose steps serve M + alpha at every penalty at once."""

from collections.abc import Callable, Iterator
from itertools import islice
from typing import NamedTuple

import numpy as np
from scipy.linalg import eigh_tridiagonal

from _regfast.base.products import product
from regfast._data.operator import Array, Operator
from regfast._threads import spans
from regfast._types import Floats


class Step(NamedTuple):
    """For each column v of the first vectors, and in the last two for each penalty."""

    vectors: Array
    diagonal: Floats  # of the tridiagonal matrix
    beside: Floats
    gain: Floats  # its term of v' (M + alpha)^-1 v
    left: Floats  # the squared residual of (M + alpha) x = v


def lanczos(times: Callable[[Array], Array], vectors: Array, alphas: Floats) -> Iterator[Step]:
    """From columns of unit length. The pivots are those of the shifted tridiagonal matrix."""
    before, beside, pivot, left = vectors, np.zeros(vectors.shape[1]), np.ones(1), np.ones(1)
    while True:
        image = times(vectors)
        image -= beside * before
        diagonal = np.einsum("ij,ij->j", image, vectors)
        image -= diagonal * vectors
        pivot = np.maximum(diagonal + alphas[:, None] - beside / pivot * beside, alphas[:, None])
        beside, gain = np.sqrt(np.einsum("ij,ij->j", image, image)), left / pivot
        left = gain * beside / pivot * beside
        yield Step(vectors, diagonal, beside, gain, left)
        before, vectors = vectors, image / np.maximum(beside, 1e-300)


def ridge_path(
    Z: Operator, shares: Floats, y: Floats, alphas: Floats, tol: float, most_steps: int
) -> tuple[Floats, Floats, Floats, int]:
    """Coefficients, duality gaps and losses for a y of mean square 1; and the number of steps."""
    shares, y = shares[:, None], y[:, None]

    def back(residuals: Array) -> Array:
        out = Z.transposed_times(residuals * shares)
        out[-1] = 0  # there is no intercept
        Z.team.report()
        return out

    side = back(y)
    size = float(np.linalg.norm(side)) or 1.0
    basis, diagonal, beside = np.empty((most_steps, len(side))), [], []
    steps = lanczos(lambda vectors: back(Z.times(vectors)), side / size, alphas[-1:])
    for k, step in enumerate(islice(steps, most_steps)):
        basis[k] = step.vectors[:, 0]
        diagonal.append(step.diagonal.item())
        beside.append(step.beside.item())
        if step.left.item() <= tol * min(alphas[-1] / size**2 / 2, 0.01):
            break
    values, vectors = eigh_tridiagonal(diagonal, beside[:-1], check_finite=False)
    along = size * vectors[0] / (np.maximum(values, 0) + alphas[:, None]) @ vectors.T
    coefs = product(along, basis[: len(values)], Z.team)
    gaps, losses = np.empty((2, len(alphas)))
    for some in spans(len(alphas), max(len(y), len(side)), 16):
        point = np.ascontiguousarray(coefs[some].T)
        residuals = y - Z.times(point)
        point *= alphas[some]
        point -= back(residuals)
        gaps[some] = np.einsum("ja,ja->a", point, point) / alphas[some] / 2
        losses[some] = shares[:, 0] @ np.square(residuals) / 2
    return coefs[:, :-1], gaps, losses, len(values)
