"""A ridge path for many outputs, in the memory of one model and of X."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np
from numpy.lib.mixins import NDArrayOperatorsMixin

from _regfast.base.products import product
from _regfast.base.team import Team
from regfast._records.blend import Blend
from regfast._state import Stored
from regfast._threads import spans
from regfast._types import Floats, Ints

CLOSE_FIT = 1e-3  # of the variance: smaller errors would lose their digits in single precision


@dataclass(frozen=True, eq=False)
class Factored(Stored, NDArrayOperatorsMixin):
    """Stands in for the array alphas x outputs x columns of weights / (values + alpha) @ basis.

    Whatever has no method here is done on that array.
    """

    alphas: Floats
    weights: Floats  # outputs x directions
    values: Floats  # the eigenvalue of each direction
    basis: Floats  # directions x columns
    squares: Floats  # each output's mean square about its centre
    errors: Floats  # alphas x outputs: the mean squared errors on the training rows

    @property
    def shape(self) -> tuple[int, int, int]:
        return len(self.alphas), len(self.weights), self.basis.shape[1]

    def __len__(self) -> int:
        return len(self.alphas)

    def __array__(self, dtype: Any = None, copy: Any = None) -> Floats:
        return self[:]

    def __getattr__(self, name: str) -> Any:
        if name.startswith("_") or not hasattr(np.ndarray, name):
            raise AttributeError(name)
        return getattr(self[:], name)

    def __getitem__(self, key: Any) -> Floats:
        first, *others = key if isinstance(key, tuple) else (key,)
        return (self.weights / (self.values + self.alphas[first, None, None]) @ self.basis)[
            ..., *others, *[slice(None)] * (2 - len(others))
        ]

    def __imul__(self, by_column: Any) -> Self:
        self.basis[:] *= by_column
        return self

    def __matmul__(self, vector: Any) -> Floats:
        along = (self.basis @ vector)[:, None] / (self.values[:, None] + self.alphas)
        return product(self.weights, along, Team(1)).T

    def times(self, linear: Callable[[Floats], Floats]) -> Iterator[Floats]:
        """linear(coefs), for a linear map of each row, a few penalties at a time."""
        image = linear(self.basis)
        for some in spans(len(self.alphas), len(self.weights) * image.shape[1] // 8):
            yield self.weights @ (image / (self.values + self.alphas[some, None])[:, :, None])

    def squared_errors(self, y: Floats, image: Floats, shares: Floats) -> Floats | None:
        """alphas x outputs, on some rows of y and of X @ basis.T, both less their centres."""
        for n_rows in (len(y), 0):
            if not (blend := Blend.of(self.alphas, self.values, self.weights.T, n_rows)):
                return None
            means = blend.means(y, image, shares)
            if blend.right.dtype == float or np.all(means >= CLOSE_FIT * (shares @ np.square(y))):
                break
        return means

    def of_output(self, k: int) -> Floats:
        return (self.weights[k] / (self.values + self.alphas[:, None]) @ self.basis)[:, None]

    def each_at(self, places: Ints, team: Team) -> Floats:
        """outputs x columns, with each output at its own place on the grid."""
        along = self.values + self.alphas[places, None]
        return product(np.divide(self.weights, along, out=along), self.basis, team)

    def then(self, other: Any) -> Any:
        """With smaller penalties after these."""
        if not (isinstance(other, Factored) and np.array_equal(self.values, other.values)):
            return None
        alphas, errors = (
            np.append(self.alphas, other.alphas),
            np.vstack([self.errors, other.errors]),
        )
        return replace(self, alphas=alphas, errors=errors)
