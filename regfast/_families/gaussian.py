"""Squared error."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from _regfast.family.family import Family as CoreFamily
from _regfast.family.gaussian import Gaussian as CoreGaussian
from regfast import _checks as check
from regfast._families.base import Family, Units
from regfast._families.registry import register
from regfast._families.scores import Score, Trial
from regfast._tables.steps import Step
from regfast._threads import spans
from regfast._types import Floats

ROUNDING = 2 * np.finfo(float).eps  # a spread below this share of the mean is no spread


@dataclass(frozen=True)
class Gaussian(Family):
    quadratic = True
    has_inference = True
    grouped = True

    def encode(self, y: Any, weights: Floats, classes: Any) -> Floats:
        return check.as_columns(y, "y", len(weights))

    def core(self, y: Floats, shares: Floats, offset: Floats | None, units: Units) -> CoreFamily:
        return CoreGaussian(y, shares, offset)

    def prepare(
        self, y: Floats, shares: Floats, offset: Floats | None, intercept: bool
    ) -> tuple[CoreFamily, Units]:
        scaled, units = self.standardise(y, shares, offset, intercept)
        return self.core(scaled, shares, None, units), units

    def standardise(
        self, y: Floats, shares: Floats, offset: Floats | None, intercept: bool
    ) -> tuple[Floats, Units]:
        """The part of y that the columns are to explain, with a mean square of 1."""
        y = y if offset is None else y - offset
        origin = y[:, [shares.argmax()]] * intercept
        y = y - origin
        mean = (y @ shares)[:, None] * intercept
        y -= mean
        with np.errstate(over="ignore"):
            squares = [np.square(y[some]) @ shares for some in spans(*y.shape)]
            units, factors = self.scaling((origin + mean)[:, 0], np.concatenate(squares))
        y *= factors[:, None]
        return y, units

    def scaling(self, centres: Floats, squares: Floats) -> tuple[Units, Floats]:
        """Units from each output's mean square about its centre, and factors that apply them."""
        total = float(squares.sum())
        if not total < 1e300 or 0 < total < 1e-300:
            raise ValueError("y must have a spread between 1e-150 and 1e150; rescale it")
        unit = total**0.5 or 1.0
        varies = np.sqrt(squares) > ROUNDING * np.abs(centres)
        return Units(centres, unit, unit**2), varies / unit

    def mean(self, eta: Floats) -> Floats:
        return eta

    def inverse_link(self, etas: list[Step]) -> list[Step]:
        return etas

    def deviance(self, y: Floats, eta: Floats) -> Floats:
        return np.square(y - eta).sum(axis=-2)

    def squared_errors(self, trial: Trial) -> Floats:
        return trial.mean(lambda y, eta: np.square(errors := eta - y, out=errors))

    def scores(self, n_outputs: int) -> list[Score]:
        deviance, absolute, *squared = super().scores(n_outputs)
        errors = self.squared_errors
        known = {"measures_errors": True, "measures_deviance": n_outputs == 1}
        return [
            replace(deviance, name="mean squared error", measure=errors, measures_errors=True),
            absolute,
            *(replace(score, **known) for score in squared),  # type: ignore[arg-type]
        ]

    def misfit(self, deviance: Floats, n: float, n_outputs: int) -> Floats:
        with np.errstate(divide="ignore"):
            return n * n_outputs * (np.log(2 * np.pi * deviance / n_outputs) + 1)


register(Gaussian())
