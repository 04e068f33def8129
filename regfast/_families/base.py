"""What the Python layer asks of a family."""

from abc import ABC, abstractmethod
from typing import Any, NamedTuple

import numpy as np

from _regfast.family.family import Family as CoreFamily
from regfast import _checks as check
from regfast._types import Floats, Ints

CERTAIN = 9.0  # log odds beyond which an unpenalised fit counts as certain of a row


class Units(NamedTuple):
    """How a response was rescaled, so that the core sees numbers near 1."""

    intercept: Floats  # taken out of each output
    coef: float = 1.0  # one unit of the core's coefficients
    loss: float = 1.0  # one unit of the core's loss


class Family(ABC):
    """Responses, offsets and linear predictors are (... x) outputs x rows.

    A new family gives `encode`, `core` and `deviance`; and `mean` and `link`, unless its link is
    the logarithm.
    """

    has_intercept = True
    by_rows = True  # the deviance is a sum over rows
    relative = False  # adding one number to all outputs changes nothing
    grouped = False  # a column's coefficients are penalised together across the outputs
    positive = False  # y is never negative

    @property
    def has_dispersion(self) -> bool:
        """Without one, a right model has a deviance of about 1 for each row."""
        return True

    @property
    def name(self) -> str:
        return type(self).__name__.lower()

    @abstractmethod
    def encode(self, y: Any, weights: Floats) -> tuple[Floats, Any]:
        """Checks the user's y. Returns it as numbers, and its classes if it has any."""

    def encode_held_out(self, y: Any, weights: Floats, classes: Any) -> Floats:
        """As `encode`, for rows that are only scored, and so may all be alike."""
        return check.as_columns(y, "y", len(weights))

    def decode(self, y: Floats, classes: Any) -> Any:
        """The user's y again."""
        return y[0] if len(y) == 1 else y.T

    def n_outputs(self, y: Floats) -> int:
        return len(y)

    def kinds(self, y: Floats) -> Ints | None:
        """A label for each row, if each fold should get its share of each."""
        return None

    @abstractmethod
    def core(
        self, y: Floats, shares: Floats, offset: Floats | None, intercept: bool
    ) -> tuple[CoreFamily, Units]:
        """The compiled loss for rows whose weights, the `shares`, are positive and sum to 1."""

    def mean(self, eta: Floats) -> Floats:
        """The inverse of the link."""
        return np.exp(np.minimum(eta, 700))

    def link(self, mean: Floats) -> Floats:
        """The linear predictor that gives this mean."""
        return np.log(np.maximum(mean, 1e-300))

    def deviance(self, y: Floats, eta: Floats) -> Floats:
        """Each row's unit deviance, summed over the outputs."""
        raise NotImplementedError

    def total_deviance(self, y: Floats, weights: Floats, eta: Floats) -> Floats:
        """The weighted sum, for each of several linear predictors."""
        return self.deviance(y, eta) @ weights

    def misfit(self, deviance: Floats, n: float, n_outputs: int) -> Floats:
        """Minus twice the log-likelihood, up to a constant, from the mean deviance of n rows."""
        return n * deviance

    def saturated_misfit(self, y: Floats, weights: Floats) -> float:
        """That constant, as a mean over the rows, where the family has a proper likelihood."""
        return 0.0

    def diverges(self, y: Floats, eta: Floats) -> bool:
        """Whether an unpenalised fit is running off to infinity."""
        return False


def x_log_x(x: Floats) -> Floats:
    return x * np.log(np.maximum(x, 1e-300))


def shifted(offset: Floats | None, shift: Floats, n_rows: int) -> Floats | None:
    """The offset with a number added for each output."""
    if not shift.any():
        return offset
    return np.repeat(shift[:, None], n_rows, axis=1) if offset is None else offset + shift[:, None]
