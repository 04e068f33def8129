"""Proportional hazards for censored times."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from _regfast.family.cox import Cox as CoreCox
from _regfast.family.family import Family as CoreFamily
from regfast import _checks as check
from regfast._families.base import CERTAIN, Family, Units
from regfast._families.registry import register
from regfast._types import Floats, Ints


def read_outcomes(y: Any, weights: Floats) -> tuple[Floats, Any]:
    """Rows for time, event and stratum number; and the sorted labels of the strata, if any."""
    table = check.as_array(y, "y")
    check.require_rows(table, "y", len(weights))
    columns = [table[name] for name in table.dtype.names] if table.dtype.names else table.T
    if np.ndim(columns[0]) != 1 or len(columns) not in (2, 3):
        raise ValueError("y must have two columns for the cox family: time, then event")
    time, event, *strata = columns
    if time.dtype == bool and event.dtype != bool:
        time, event = event, time
    pair = np.column_stack([check.as_numbers(time, "y"), check.as_numbers(event, "y")])
    time, event = check.as_columns(pair, "y", len(weights))
    for bad, values, problem in (
        (time < 0, time, "times must not be negative"),
        ((event != 0) & (event != 1), event, "its second column, the event, must be 0 or 1"),
    ):
        if (bad := bad & (weights > 0)).any():
            raise ValueError(f"y is {values[bad.argmax()]:g} at row {bad.argmax()}: {problem}")
    event = event * (weights > 0)
    if not event.any():
        raise ValueError("y has no events: every time is censored")
    if not strata:
        return np.array([time, event, np.zeros(len(time))]), None
    labels = check.as_labels(strata[0], "y's third column, the stratum,", len(weights))
    try:
        labels, numbers = np.unique(labels, return_inverse=True)
    except TypeError as error:
        raise ValueError("y's strata mix text and numbers; give them all one type") from error
    return np.array([time, event, numbers]), labels


@dataclass(frozen=True)
class Cox(Family):
    """Cox's partial likelihood, with "efron" or "breslow" as the rule for tied times.

    y has the columns time and event (1 or True if observed, 0 if censored), and may have a third
    that labels each row's stratum. A structured array with a boolean event field works too.
    """

    ties: str = "efron"

    has_intercept = False
    by_rows = False

    def __post_init__(self) -> None:
        if self.ties not in ("efron", "breslow"):
            raise ValueError(f'ties must be "efron" or "breslow", not {self.ties!r}')

    def encode(self, y: Any, weights: Floats) -> tuple[Floats, Any]:
        return read_outcomes(y, weights)[0], None

    def decode(self, y: Floats, classes: Any) -> Any:
        return y.T if y[2].any() else y[:2].T

    def n_outputs(self, y: Floats) -> int:
        return 1

    def kinds(self, y: Floats) -> Ints | None:
        return y[1].astype(int)

    def core(
        self, y: Floats, shares: Floats, offset: Floats | None, intercept: bool
    ) -> tuple[CoreFamily, Units]:
        return CoreCox(y, shares, offset, self.ties == "efron"), Units(np.zeros(1))

    def total_deviance(self, y: Floats, weights: Floats, eta: Floats) -> Floats:
        family, _ = self.core(np.ascontiguousarray(y), weights / weights.sum(), None, False)
        return 2 * weights.sum() * np.array([family.at(each)[0] for each in eta])

    def diverges(self, y: Floats, eta: Floats) -> bool:
        return bool(np.ptp(eta) > CERTAIN)


register(Cox())
