"""Walks, which follow a loss's gradient away from its last evaluation, and the line search."""

from collections.abc import Callable
from typing import Protocol

import numpy as np
from scipy.linalg.blas import daxpy

from _regfast.base.team import Team
from _regfast.family.family import Family as CoreFamily
from regfast._data.operator import Array
from regfast._types import Floats

FLAT_ENOUGH = 0.25  # a line search ends once the slope is this share of what it was


class Walk(Protocol):
    """Moves of the linear predictor, and changes of the gradient, are rows x outputs floats."""

    def bend(self, move: Array, length: float) -> float:
        """How much the loss's slope along `move` rises over this length."""

    def accept(self) -> Array:
        """Moves by the last `bend`, and returns the change in the gradient."""

    def curvatures(self) -> Array:
        """The Hessian's diagonal, outputs x rows."""


class AnyWalk:
    """By the family's own loss, from `eta`, which it overwrites."""

    def __init__(self, family: CoreFamily, eta: Floats, team: Team) -> None:
        self.family, self.eta, self.team = family, eta, team
        self.residual, self.move = family.residuals().copy(), np.empty(eta.shape)

    def bend(self, move: Array, length: float) -> float:
        self.move[:], self.length = move.T, length
        slope = self.family.along(self.eta, self.move, length, self.team)[1]
        return slope + float(np.vdot(self.residual, self.move))

    def accept(self) -> Array:
        change, now = np.empty(self.eta.shape, np.float32), self.family.residuals()
        np.subtract(self.residual, now, out=change, casting="same_kind")
        self.residual[:] = now
        daxpy(self.move.ravel(), self.eta.ravel(), a=self.length)
        return change.T

    def curvatures(self) -> Array:
        self.family.take_hessian()
        return self.family.curvatures()


class QuadraticWalk:
    def __init__(self, family: CoreFamily) -> None:
        family.take_hessian()
        self.curvature = family.curvatures()
        self.weights = self.curvature[0, :, None].astype(np.float32)

    def bend(self, move: Array, length: float) -> float:
        self.change = move * (self.weights * np.float32(length))
        return float(np.vdot(self.change, move))

    def accept(self) -> Array:
        return self.change

    def curvatures(self) -> Array:
        return self.curvature


def search(slope_at: Callable[[float], float], slope: float, length: float = 1.0) -> float:
    """About the minimum on a line, where `slope_at` was last called; or 0 if there is none."""
    low, low_slope, high, high_slope = 0.0, slope, np.inf, np.nan
    for _ in range(60):
        now = slope_at(length)
        if abs(now) <= FLAT_ENOUGH * -slope or -slope < 1e-30:
            return length
        if now < 0 and high == np.inf:
            guess = length + (length - low) * now / min(low_slope - now, -1e-300)
            low, low_slope, length = length, now, min(guess, 5 * length)
            continue
        if now < 0:
            low, low_slope = length, now
        else:
            high, high_slope = length, now if now < np.inf else np.inf
        share = low_slope / (low_slope - high_slope)
        length = low + (high - low) * min(max(share, 0.1), 0.9)
    return 0.0
