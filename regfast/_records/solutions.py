"""Solutions along a path, in the user's units."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np

from _regfast.base.team import Team
from regfast._data.data import Data
from regfast._families import Family
from regfast._records.factored import Factored
from regfast._state import Stored
from regfast._types import Floats, Ints

BY_ALPHA = ("alphas", "coefs", "intercepts", "gaps", "deviances", "steps", "freedoms", "thresholds")


@dataclass(frozen=True)
class Learnt(Stored):
    """The fields of a `Context` that change once a family has learnt its parameter."""

    family: Family
    saturated_misfit: float


@dataclass(frozen=True)
class Solutions(Stored):
    """Only `columns` that are ever non-zero are stored."""

    null_deviance: float
    columns: Ints
    spreads: Floats  # of those columns
    means: Floats
    alphas: Floats
    coefs: Floats  # alphas x outputs x columns
    intercepts: Floats  # alphas x outputs
    gaps: Floats
    deviances: Floats  # weighted means over the rows
    steps: Floats
    freedoms: Floats | None = None  # effective degrees of freedom, if not the non-zero count
    eigenvalue_range: tuple[float, float] | None = None  # of ridge's Gram matrix
    separating: tuple[int, ...] = ()  # unpenalised columns along which the loss falls forever
    learnt: Learnt | None = None
    thresholds: Floats | None = None  # alphas x (classes - 1), for ordered classes

    @property
    def factored(self) -> Factored | None:
        """`coefs`, if that is what they are."""
        coefs: Any = self.coefs
        return coefs if isinstance(coefs, Factored) else None

    @property
    def n_nonzero(self) -> Ints:
        if self.factored:
            return np.full(len(self.alphas), len(self.columns))
        return self.coefs.any(axis=1).sum(axis=1)

    @property
    def degrees_of_freedom(self) -> Floats:
        if self.freedoms is not None:
            return self.freedoms
        return np.count_nonzero(self.coefs, axis=(1, 2)).astype(float)

    @property
    def flat(self) -> Floats:
        """`coefs` with a row for each penalty and output."""
        return self.coefs.reshape(self.intercepts.size, len(self.columns))

    def times(self, product: Callable[[Floats], Floats]) -> Iterator[Floats]:
        """alphas x outputs x rows: the intercepts plus product(flat), in runs of penalties."""
        first = 0
        for run in self.factored.times(product) if self.factored else [product(self.flat)]:
            run = run if run.ndim == 3 else run.reshape(*self.intercepts.shape, run.shape[-1])
            run += self.intercepts[first : first + len(run), :, None]
            first += len(run)
            yield run

    def against_thresholds(self, eta: Floats) -> Floats:
        """alphas x outputs x rows as the family takes them: less each threshold, if any."""
        return eta if self.thresholds is None else eta - self.thresholds[:, :, None]

    def of_output(self, k: int) -> Self:
        """Of a factored path."""
        assert self.factored
        return self._alone(k, slice(None), self.factored.of_output(k))

    def each_at(self, places: Ints, team: Team) -> list[Self]:
        """Of a factored path: a model for each output, at its own place on the grid."""
        assert self.factored
        coefs = self.factored.each_at(places, team)[:, None, None]
        return [self._alone(k, slice(i, i + 1), coefs[k]) for k, i in enumerate(places.tolist())]

    def _alone(self, k: int, which: slice, coefs: Floats) -> Self:
        """`replace` would take longer than the output's share of the fit."""
        factored, alone = self.factored, object.__new__(type(self))
        assert factored
        vars(alone).update(
            vars(self),
            null_deviance=float(factored.squares[k]),
            alphas=self.alphas[which],
            coefs=coefs,
            intercepts=self.intercepts[which, k : k + 1],
            gaps=self.gaps[which],
            deviances=factored.errors[which, k],
            steps=self.steps[which],
            freedoms=None if self.freedoms is None else self.freedoms[which] / factored.shape[1],
        )
        return alone

    def take(self, which: slice) -> Self:
        """Some of the penalties."""
        by_alpha = {name: getattr(self, name) for name in BY_ALPHA}
        kept = {name: values[which] for name, values in by_alpha.items() if values is not None}
        used = kept["coefs"].any(axis=(0, 1))
        kept["coefs"] = kept["coefs"][:, :, used]
        kept |= {name: getattr(self, name)[used] for name in ("columns", "spreads", "means")}
        return replace(self, **kept)

    def on(self, data: Data, rows: Ints) -> Floats:
        """A single model's linear predictors: outputs x rows."""
        X = data.X.filled(self.columns, self.means)
        eta = X.times(rows, self.columns, self.flat) + self.intercepts.T
        return eta if data.offset is None else eta + data.offset[:, rows]

    def at(self, index: int) -> Self:
        return self.take(slice(index, index + 1 or None))


def aligned(first: Solutions, second: Solutions) -> list[Solutions]:
    """Both over the same columns."""
    columns = np.union1d(first.columns, second.columns)
    spreads, means, parts = np.empty(len(columns)), np.empty(len(columns)), []
    separating = tuple(sorted({*first.separating, *second.separating}))
    for path in (first, second):
        places = np.searchsorted(columns, path.columns)
        coefs = np.zeros((*path.coefs.shape[:2], len(columns)))
        coefs[:, :, places], spreads[places], means[places] = path.coefs, path.spreads, path.means
        shared: dict[str, Any] = {"columns": columns, "spreads": spreads, "means": means}
        freedoms = path.degrees_of_freedom
        parts.append(replace(path, coefs=coefs, freedoms=freedoms, separating=separating, **shared))
    return parts


def blended(penalised: Solutions, refitted: Solutions, gamma: float) -> Solutions:
    """gamma * penalised + (1 - gamma) * refitted, except for the deviances, which need the data."""
    first, second = aligned(penalised, refitted)
    if first.thresholds is not None and second.thresholds is not None:
        first = replace(
            first, thresholds=gamma * first.thresholds + (1 - gamma) * second.thresholds
        )
    return replace(
        first,
        coefs=gamma * first.coefs + (1 - gamma) * second.coefs,
        intercepts=gamma * first.intercepts + (1 - gamma) * second.intercepts,
        gaps=np.maximum(first.gaps, second.gaps),
    )


def joined(first: Solutions, second: Solutions) -> Solutions:
    """One path after the other, for the same sample."""
    coefs = first.factored and first.factored.then(second.coefs)
    parts = [first, second] if coefs else aligned(first, second)
    by_alpha: dict[str, Any] = {"coefs": coefs} if coefs else {}
    for name in set(BY_ALPHA) - set(by_alpha):
        pieces = [getattr(part, name) for part in parts]
        by_alpha[name] = None if pieces[0] is None else np.concatenate(pieces)
    return replace(parts[0], **by_alpha)
