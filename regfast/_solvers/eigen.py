"""Eigenvectors of a Gram matrix, whose last stage is left to the core's faster products."""

from functools import partial

import numpy as np

from _regfast.base.lapack import tridiagonal_eigh
from _regfast.base.products import product
from _regfast.base.team import Team
from regfast._threads import interruptible
from regfast._types import Floats

SMALL = 200  # rows
REFLECTORS = 64  # that are applied at once


def eigh(matrix: Floats, team: Team) -> tuple[Floats, Floats]:
    """As NumPy's, from the upper triangle of a positive semidefinite matrix."""
    if (n := len(matrix)) < SMALL:
        return np.linalg.eigh(matrix, "U")
    unit = float(matrix.diagonal().max()) or 1.0
    reflected = np.divide(matrix, unit, order="C")
    values, vectors, factors = interruptible(partial(tridiagonal_eigh, reflected.T), n)
    vectors = np.ascontiguousarray(vectors)
    for first in range(0, n - 1, REFLECTORS)[::-1]:
        # Reflections in the rows of V multiply to I - V'TV, where T^-1 is half of VV'.
        some = slice(first, min(first + REFLECTORS, n - 1))
        V, rest = np.triu(reflected[some, first + 1 :], 1), vectors[first + 1 :]
        np.fill_diagonal(V, factors[some] != 0)
        half = np.triu(product(V, V.T, team), 1)
        np.fill_diagonal(half, 1 / np.where(factors[some], factors[some], 1))
        along = product(-np.linalg.inv(half), product(V, rest, team), team)
        product(V.T, along, team, rest)
    return values * unit, vectors
