"""The storage for a wide Dask array. A few columns are held in memory, and the rest stay away."""

from dataclasses import dataclass
from functools import partial
from threading import Lock
from typing import Any, NamedTuple, NoReturn

import numpy as np
from scipy import sparse

from _regfast.base.team import Team
from regfast._chunks.tiles import Tiles
from regfast._data.data import as_storage
from regfast._data.storage import Storage, View
from regfast._types import Floats, Ints

STRIP_CELLS = 1 << 23  # in one partial result of a pass


class Held(NamedTuple):
    columns: Ints  # rising
    X: Storage

    def places(self, columns: Ints) -> Ints:
        return np.searchsorted(self.columns, columns)


@dataclass
class Survey:
    """`Storage.survey` of some rows, for each weighting. Surveys of other rows merge exactly."""

    weight: Floats
    probed: Floats  # the weighted sums of the probes
    mean: Floats
    sums: Floats  # about the mean: of squares, and of products with the probes

    @classmethod
    def of(cls, centred: bool, X: Storage, _: Ints, rows: Any, __: None) -> "Survey":
        shares, probes = map(np.ascontiguousarray, rows)
        weight = shares.sum(axis=1, keepdims=True)
        own = np.divide(shares, weight, out=np.full_like(shares, 1 / X.shape[0]), where=weight > 0)
        found, weight = X.survey(own, probes, centred, False, Team(1)), weight[..., None]
        if not np.isfinite(found).all():
            X.require_finite()
        return cls(weight, (shares @ probes.T)[..., None], found[:, :1], found[:, 1:] * weight)

    def __add__(self, other: "Survey") -> "Survey":
        weight = self.weight + other.weight
        share = other.weight / np.where(weight > 0, weight, 1)
        mean = np.where(share < 1, self.mean + share * (other.mean - self.mean), other.mean)
        sums = self.sums + other.sums
        for part in (self, other):
            sums[:, :1] += part.weight * (part.mean - mean) ** 2
            sums[:, 1:] += part.probed * (part.mean - mean)
        return Survey(weight, self.probed + other.probed, mean, sums)


def _cut(X: Storage, columns: Ints, *_: None) -> list[Any]:
    return [X.array[:, columns]]


def _stacked(parts: list[Any], axis: int) -> Any:
    if not any(map(sparse.issparse, parts)):
        return np.concatenate(parts, axis)
    return (sparse.hstack if axis else sparse.vstack)(list(map(sparse.csc_array, parts)), "csc")


class Remote(Storage):
    """The survey finds any cell that is not finite."""

    is_full = False

    def __init__(self, tiles: Tiles) -> None:
        self.tiles, self.array, self.shape = tiles, tiles.X, tiles.X.shape
        self.n_bytes, self.cells = 0, self.shape[0] * self.shape[1]
        self.precision = float(np.finfo(tiles.X.dtype if tiles.X.dtype == "f4" else float).eps)
        self.held: Held | None = None
        self.groups: Ints | None = None  # of the columns; each is held whole
        self.lock = Lock()

    def with_mates(self, ranked: Ints) -> Ints:
        """These columns and the rest of their groups, each once, by the rank of the group."""
        groups = np.arange(self.shape[1]) if self.groups is None else self.groups
        kinds, first = np.unique(groups[ranked], return_index=True)
        columns = np.flatnonzero(np.isin(groups, kinds))
        return columns[np.argsort(first[np.searchsorted(kinds, groups[columns])], kind="stable")]

    def hold(self, columns: Ints, only: bool = False) -> Held:
        """Fetches those that it lacks, in one pass. With `only`, it lets the others go."""
        with self.lock:
            old = np.empty(0, np.intp) if self.held is None else self.held.columns
            columns = self.with_mates(columns if len(columns) or len(old) else np.zeros(1, np.intp))
            new = np.setdiff1d(columns, old)
            if self.held is not None and not len(new):
                return self.held
            strips = self.tiles.total(_cut, new, len(new))
            parts = [_stacked(strip, 0) for strip in strips]
            parts += [] if self.held is None else [self.held.X.array]
            every = np.append(new, old)
            order = np.argsort(every)
            order = order[np.isin(every[order], columns)] if only else order
            self.held = Held(every[order], as_storage(_stacked(parts, 1)[:, order]))
            return self.held

    def require_finite(self) -> None:
        return None

    def survey(
        self, shares: Floats, probes: Floats, centred: bool, for_screening: bool, team: Team
    ) -> Floats:
        p, call = self.shape[1], partial(Survey.of, centred)
        found = self.tiles.total(call, np.arange(p), p, lambda at: (shares[:, at], probes[:, at]))
        return np.concatenate([np.hstack([each.mean, each.sums]) for each in found], axis=2)

    def view(self, rows: Ints, shares: Floats, centre: Floats, factor: Floats) -> View:
        return RemoteView(rows, shares, centre, factor, self)

    def times(self, rows: Ints, columns: Ints, coefs: Floats) -> Floats:
        held = self.hold(columns)
        return held.X.times(rows, held.places(columns), coefs)

    def predict(self, columns: Ints, coefs: Floats) -> Floats:
        return self.times(np.arange(self.shape[0]), columns, coefs).T

    def take(self, rows: Ints) -> Any:
        return self.array[rows]

    def cross_products(self, *_: Any, **__: Any) -> NoReturn:
        raise ValueError("this needs all columns at once, which a wide Dask array cannot give")

    replaced = cross_products


@dataclass
class RemoteView(View):
    storage: Remote

    def _held(self, columns: Ints) -> tuple[Held, View]:
        held = self.storage.hold(columns)
        scaling = self.centre[held.columns], self.factor[held.columns]
        return held, held.X.view(self.rows, self.shares, *scaling)

    def design(self, centred: bool, team: Team) -> Any:
        return self.storage.cross_products()

    def cells(self, rows: slice, columns: Ints) -> Floats:
        held, view = self._held(columns)
        return view.cells(rows, held.places(columns))

    def likeness(self, columns: Ints, fingerprints: Floats) -> Floats:
        """With the held columns alone. Any that is much like one in the model is among them."""
        (held, view), out = self._held(columns), np.zeros((len(columns), len(self.factor)))
        out[:, held.columns] = view.likeness(held.places(columns), fingerprints[:, held.columns])
        return out
