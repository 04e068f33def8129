"""Counts and positive amounts, with a log link."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from _regfast.family.family import Family as CoreFamily
from _regfast.family.tweedie import Tweedie as CoreTweedie
from regfast import _checks as check
from regfast._families.base import CERTAIN, Family, Units, shifted, x_log_x
from regfast._families.registry import register
from regfast._types import Floats


@dataclass(frozen=True)
class Tweedie(Family):
    """A response whose variance is proportional to mean ** power, with a log link.

    The power runs from 1 (Poisson) to 2 (gamma); outside that range the loss is not convex.
    """

    power: float = 1.5

    positive = True

    def __post_init__(self) -> None:
        check.number(self.power, "Tweedie's power", 1, 2)

    @property
    def name(self) -> str:
        return {1.0: "poisson", 2.0: "gamma"}.get(self.power, f"tweedie({self.power:g})")

    @property
    def has_dispersion(self) -> bool:
        return self.power != 1

    def encode(self, y: Any, weights: Floats) -> tuple[Floats, Any]:
        values = self.encode_held_out(y, weights, None)
        if not values[0].any(where=weights > 0):
            raise ValueError(f"y is all zero, so the {self.name} family has no events to fit")
        return values, None

    def encode_held_out(self, y: Any, weights: Floats, classes: Any) -> Floats:
        values = check.as_columns(y, "y", len(weights))
        if len(values) > 1:
            raise ValueError(f"y must have one column for the {self.name} family")
        values = np.where(weights > 0, values, 1.0)
        if (bad := values[0] <= 0 if self.power == 2 else values[0] < 0).any():
            need = "positive values" if self.power == 2 else "values that are not negative"
            raise ValueError(
                f"y is {values[0, bad.argmax()]:g} at row {bad.argmax()}, "
                f"but the {self.name} family needs {need}"
            )
        return values

    def core(
        self, y: Floats, shares: Floats, offset: Floats | None, intercept: bool
    ) -> tuple[CoreFamily, Units]:
        """Dividing y by c divides the loss by c^(2 - power), once eta is lowered by log(c)."""
        if not y.any():  # a fold without counts would have no finite intercept
            y = y + 0.5 / len(shares)
        level = y @ shares
        shift = -np.log(level)
        if intercept:
            top = 0 if offset is None else offset.max()
            shift = np.zeros(1) if offset is None else -top - np.log(np.exp(offset - top) @ shares)
        y = y / level
        constant = float(self._saturated(y[0]) @ shares)
        family = CoreTweedie(y, shares, shifted(offset, shift, len(shares)), constant, self.power)
        return family, Units((shift + np.log(level)) * intercept, 1.0, level[0] ** (2 - self.power))

    def _saturated(self, y: Floats) -> Floats:
        """The part of half the deviance that does not depend on eta."""
        if self.power == 1:
            return x_log_x(y) - y
        if self.power == 2:
            return -np.log(y) - 1
        return y ** (2 - self.power) / ((1 - self.power) * (2 - self.power))

    def deviance(self, y: Floats, eta: Floats) -> Floats:
        eta, falling, rising = np.clip(eta[..., 0, :], -600, 600), self.power - 1, 2 - self.power
        first = np.exp(-falling * eta) / falling if falling else -eta
        second = np.exp(rising * eta) / rising if rising else eta
        return 2 * (y[0] * first + second + self._saturated(y[0]))

    def misfit(self, deviance: Floats, n: float, n_outputs: int) -> Floats:
        """Poisson has no dispersion; the others' is estimated, by the saddlepoint approximation."""
        with np.errstate(divide="ignore"):
            return n * (np.log(deviance) if self.has_dispersion else deviance)

    def saturated_misfit(self, y: Floats, weights: Floats) -> float:
        if self.has_dispersion:
            return 0.0
        from scipy.special import gammaln

        # A dot product here would wake BLAS's threads, which then spin through the next fit.
        return 2 * float(np.average(gammaln(y[0] + 1) - self._saturated(y[0]), weights=weights))

    def diverges(self, y: Floats, eta: Floats) -> bool:
        return bool((eta < np.log(y.mean()) - CERTAIN)[..., y == 0].any())


register(Tweedie(1), Tweedie(2))
