"""All that one pass keeps of the rows: cross-products for each fold, which merge exactly."""

from dataclasses import dataclass
from functools import cached_property, reduce
from operator import add
from typing import Any

import numpy as np

from _regfast.base.team import Team
from regfast import _checks as check
from regfast._context import Context
from regfast._cv.validator import without_each
from regfast._data import Data
from regfast._engine.cross_products import CrossProducts, cross_products
from regfast._families import Family
from regfast._large.chunks import Names
from regfast._settings import Settings
from regfast._tables.encoding import Encoder
from regfast._tables.options import NamedOptions
from regfast._tables.reading import NUMBERS
from regfast._types import Floats, Ints

MOST_CELLS = 1 << 26  # in the cross-products of all folds: 512 MiB


def require_room(n_columns: int, n_outputs: int, n_folds: int) -> None:
    if (cells := n_folds * (n_columns + n_outputs) ** 2) > MOST_CELLS:
        folds = f" with {n_folds} folds" if n_folds > 1 else ""
        raise ValueError(
            f"X has {n_columns:,} columns, but the limit for data read in chunks is "
            f"{max(int((MOST_CELLS / n_folds) ** 0.5) - n_outputs, 0):,}{folds}: memory grows with "
            f"folds x columns squared, and each partial result would take {cells / 2**27:.1f} "
            "GiB. Use fewer columns or folds, or fit in memory, where wide data has no such limit."
        )


def _encoder(names: Names, means: Floats, settings: Settings) -> Encoder:
    """Matches later frames by name, as after a fit on a complete numeric frame in memory."""
    kinds, flagged = (NUMBERS,) * len(names), np.zeros(len(names), bool)
    return Encoder(names, kinds, {}, means, flagged, settings.preprocess == "auto")


def by_column(settings: Settings, names: Names | None, n_columns: int) -> Settings:
    """Lays out the options that name columns, and finds bad ones before any data is read."""
    if settings.has_transformer:
        raise ValueError(
            "a transformer as preprocess is not supported on data read in chunks; "
            "transform the chunks beforehand"
        )
    if names is not None:
        encoder = _encoder(names, np.zeros(n_columns), settings)
        settings = NamedOptions(settings, encoder).applied(settings, encoder)
    settings.factors(n_columns)
    settings.limits(n_columns)
    settings.groups(n_columns)
    return settings


@dataclass(frozen=True)
class Summary:
    parts: tuple[CrossProducts, ...]
    n_outputs: int
    whole_weights: bool
    has_offset: bool

    @classmethod
    def of(cls, data: Data, folds: Ints, n_folds: int, team: Team) -> "Summary":
        parts = cross_products(data, team, folds, n_folds)
        finite = np.all([np.isfinite(part.products.diagonal()) for part in parts], axis=0)
        if not finite.all():
            check.require_finite(data.X, "X")
            j = finite.argmin()
            name = f"X's column {j}" if j < data.X.shape[1] else "y"
            raise ValueError(f"{name} is outside the range 1e-150 to 1e150; rescale it")
        whole_weights = bool((data.weights == np.rint(data.weights)).all())
        return cls(tuple(parts), data.n_outputs, whole_weights, data.offset is not None)

    def __add__(self, other: "Summary") -> "Summary":
        for name, mine, theirs in [
            ("X", self.n_features, other.n_features),
            ("y", self.n_outputs, other.n_outputs),
        ]:
            if mine != theirs:
                raise ValueError(f"{name} has {theirs} columns, but had {mine} in earlier rows")
        return Summary(
            tuple(map(add, self.parts, other.parts)),
            self.n_outputs,
            self.whole_weights and other.whole_weights,
            self.has_offset or other.has_offset,
        )

    @property
    def n_features(self) -> int:
        return len(self.parts[0].origin) - self.n_outputs

    @property
    def count(self) -> int:
        return int(sum(part.count for part in self.parts))

    @cached_property
    def total(self) -> CrossProducts:
        return reduce(add, self.parts)

    @cached_property
    def filled(self) -> list[int]:
        """The folds that have any weight."""
        return [k for k, part in enumerate(self.parts) if part.weight]

    def rests(self) -> dict[int, CrossProducts]:
        """The training rows of each fold that has any weight."""
        if len(self.filled) < 2:
            raise ValueError("cv needs rows of positive weight in two folds or more, but has one")
        parts = [self.parts[k] for k in self.filled]
        return dict(zip(self.filled, without_each(parts), strict=True))

    def context(
        self, settings: Settings, family: Family, names: Names | None, classes: Any = None
    ) -> Context:
        size = sum(part.weight for part in self.parts) if self.whole_weights else self.count
        encoder = _encoder(names, self.total.mean[: len(names)], settings) if names else None
        return Context(
            family,
            classes,
            self.n_features,
            float(size),
            settings.l1_ratio,
            settings.fit_intercept,
            self.has_offset,
            names=None if encoder is None else encoder.names,
            encoder=encoder,
        )
