"""What the Python layer asks of a family."""

from abc import ABC, abstractmethod
from typing import Any, ClassVar, NamedTuple

from _regfast.family.family import Family as CoreFamily
from regfast._types import Floats


class Units(NamedTuple):
    """How a response was rescaled, so that the core sees numbers near 1."""

    intercept: Floats  # taken out of each output
    coef: float = 1.0  # one unit of the core's coefficients
    loss: float = 1.0  # one unit of the core's loss


class Family(ABC):
    """Responses, offsets and linear predictors have one row per output, in their last but one axis."""

    name: ClassVar[str]

    @abstractmethod
    def encode(self, y: Any, weights: Floats) -> tuple[Floats, Any]:
        """Checks the user's y. Returns it as numbers, and its classes if it has any."""

    @abstractmethod
    def core(
        self, y: Floats, shares: Floats, offset: Floats | None, intercept: bool
    ) -> tuple[CoreFamily, Units]:
        """The compiled loss for rows whose weights, the `shares`, are positive and sum to 1."""

    @abstractmethod
    def mean(self, eta: Floats) -> Floats:
        """The inverse of the link."""

    @abstractmethod
    def deviance(self, y: Floats, eta: Floats) -> Floats:
        """Each row's unit deviance, summed over the outputs."""

    def misfit(self, deviance: Floats, n: float, n_outputs: int) -> Floats:
        """Minus twice the log-likelihood, up to a constant, from the mean deviance of n rows."""
        return n * deviance
