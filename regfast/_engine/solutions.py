"""Solutions along a path, and the way from the core's units back to the user's."""

from dataclasses import dataclass, fields, replace
from typing import Any

import numpy as np

from regfast._engine.samples import Sample
from regfast._families import Units
from regfast._types import Floats, Ints


@dataclass(frozen=True)
class Solutions:
    """Only `columns` that are ever non-zero are stored. Arrays after them run over alpha."""

    null_deviance: float
    columns: Ints
    spreads: Floats  # of those columns
    alphas: Floats
    coefs: Floats  # alphas x outputs x columns
    intercepts: Floats  # alphas x outputs
    gaps: Floats
    deviances: Floats  # weighted means over the rows
    steps: Floats
    freedoms: Floats | None = None  # effective degrees of freedom, if not the non-zero count
    eigenvalue_range: tuple[float, float] | None = None  # of ridge's Gram matrix

    @property
    def n_nonzero(self) -> Ints:
        return self.coefs.any(axis=1).sum(axis=1)

    @property
    def degrees_of_freedom(self) -> Floats:
        if self.freedoms is not None:
            return self.freedoms
        return np.count_nonzero(self.coefs, axis=(1, 2)).astype(float)

    def take(self, which: slice) -> "Solutions":
        """Some of the penalties."""
        by_alpha = {name: getattr(self, name) for name in BY_ALPHA}
        kept = {name: values[which] for name, values in by_alpha.items() if values is not None}
        used = kept["coefs"].any(axis=(0, 1))
        kept["coefs"] = kept["coefs"][:, :, used]
        return replace(self, columns=self.columns[used], spreads=self.spreads[used], **kept)


BY_ALPHA = [field.name for field in fields(Solutions)[3:-1]]


def _aligned(first: Solutions, second: Solutions) -> list[Solutions]:
    """Both over the same columns."""
    columns = np.union1d(first.columns, second.columns)
    spreads = np.empty(len(columns))
    parts = []
    for path in (first, second):
        places = np.searchsorted(columns, path.columns)
        coefs = np.zeros((*path.coefs.shape[:2], len(columns)))
        coefs[:, :, places], spreads[places] = path.coefs, path.spreads
        freedoms = path.degrees_of_freedom
        parts.append(
            replace(path, columns=columns, spreads=spreads, coefs=coefs, freedoms=freedoms)
        )
    return parts


def blended(penalised: Solutions, refitted: Solutions, gamma: float) -> Solutions:
    """gamma * penalised + (1 - gamma) * refitted, except for the deviances, which need the data."""
    first, second = _aligned(penalised, refitted)
    return replace(
        first,
        coefs=gamma * first.coefs + (1 - gamma) * second.coefs,
        intercepts=gamma * first.intercepts + (1 - gamma) * second.intercepts,
        gaps=np.maximum(first.gaps, second.gaps),
    )


def joined(first: Solutions, second: Solutions) -> Solutions:
    """One path after the other, for the same sample."""
    parts = _aligned(first, second)
    by_alpha: dict[str, Any] = {
        name: np.concatenate([getattr(part, name) for part in parts]) for name in BY_ALPHA
    }
    return replace(parts[0], **by_alpha)


def in_user_units(
    sample: Sample, units: Units, columns: Ints, coefs: Floats, intercepts: Floats | float
) -> tuple[Floats, Floats]:
    """Rescales the coefficients in place, and returns them with their intercepts."""
    coefs *= sample.factor[columns] * units.coef
    flat = coefs.reshape(len(coefs) * coefs.shape[1], len(columns))
    moved = (flat @ sample.centre[columns]).reshape(coefs.shape[:2])
    intercepts = units.intercept + intercepts * units.coef - moved * sample.family.has_intercept
    if sample.family.relative:
        intercepts -= intercepts.mean(axis=1, keepdims=True)
    return coefs, intercepts
