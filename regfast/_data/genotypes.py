"""A PLINK 1 file set as an X."""

import os
from collections.abc import Callable
from copy import copy
from functools import cached_property
from pathlib import Path
from typing import Any, Self

import numpy as np

from _regfast.design.call_matrix import CallMatrix
from regfast import _checks as check
from regfast._data.variants import ABSENT, Variants, unnamed_covariates
from regfast._state import Stored
from regfast._tables.reading import as_frame, columns_of
from regfast._types import Floats, Ints

MAGIC = bytes([0x6C, 0x1B, 0x01])  # the last byte says that the calls are stored by variant
COUNTS = np.array([[2, np.nan, 1, 0], [0, np.nan, 1, 2]])  # by code: as stored, and swapped


class Genotypes(Stored):
    """A PLINK 1 `.bed` file as an X, mapped and not loaded. Rows are the people of its `.fam`.

    A value counts the `.bim`'s first allele. In a fit or a prediction, a missing call gets the mean
    of the training rows. `X[rows]` and `X[rows, features]` are `Genotypes` too, and read nothing.
    Both may be given by name.

    Parameters
    ----------
    path : str or path
        Of the `.bed` file, with or without that suffix. The `.bim` and `.fam` lie beside it.
    covariates : array or numeric data frame, a row for each person, optional
        These are the first features, and are not penalised.
    """

    ndim = 2

    def __init__(self, path: str | os.PathLike[str], covariates: Any = None) -> None:
        stem = os.path.abspath(path).removesuffix(".bed")
        self._path = f"{stem}.bed"
        with open(self._path, "rb") as file:
            magic = file.read(len(MAGIC))
        if magic != MAGIC:
            raise ValueError(
                f"{self._path} is not a PLINK 1 .bed file stored by variant: its magic number is "
                f"{magic.hex(' ')!r}, not {MAGIC.hex(' ')!r}. Write it with plink --make-bed."
            )
        (self._ids,), bim = _fields(f"{stem}.fam", 1), _fields(f"{stem}.bim", 1, 4, 5)
        n, self._n_stored = len(self._ids), len(bim[0])
        check.require_shape((n, self._n_stored))
        names, self._covariates = _read_covariates(covariates, n)
        if hasattr(getattr(covariates, "index", None), "equals"):
            check.require_people("covariates", covariates.index, list(self._ids))
        self._variants = Variants(names, *bim)
        self._people = np.arange(n, dtype=np.intc)
        self._places, self._swapped = np.arange(self._n_stored), np.zeros(self._n_stored, np.intp)
        self._matrix  # noqa: B018  (which checks the size)

    @property
    def shape(self) -> tuple[int, int]:
        """People x features."""
        return len(self._people), self._covariates.shape[1] + len(self._places)

    @property
    def feature_names(self) -> list[str]:
        """The covariates, then the variants."""
        return list(self._variants.feature_names)

    @property
    def sample_ids(self) -> list[str]:
        """Each row's individual ID, from the `.fam`."""
        return [self._ids[i] for i in self._people.tolist()]

    def to_numpy(self) -> Floats:
        """Loads the features, at 8 bytes a cell. A missing call is NaN."""
        columns = np.arange(self.shape[1])
        return self._cells(slice(None), columns, self._counts(columns))

    def __len__(self) -> int:
        return len(self._people)

    def __repr__(self) -> str:
        return (
            f"<Genotypes of {len(self):,} people: {self._covariates.shape[1]} covariates and "
            f"{len(self._places):,} variants, from {self._path}>"
        )

    def __array__(self, *_: Any, **__: Any) -> Any:
        raise TypeError(
            "Genotypes are not supported here, since all their cells would have to be loaded; "
            "choose some with X[rows, features], and call .to_numpy() on those"
        )

    def __getitem__(self, key: Any) -> Self:
        rows, features = key if isinstance(key, tuple) else (key, ...)
        rows = _chosen(rows, len(self), lambda: self.sample_ids, "people")
        other = copy(self)
        other._people, other._covariates = self._people[rows], self._covariates[rows]
        if features is ... or (isinstance(features, slice) and features == slice(None)):
            return other
        features = _chosen(features, self.shape[1], lambda: self.feature_names, "features")
        features = features - self._covariates.shape[1]
        covariates, variants = features[features < 0], features[features >= 0]
        if (features[: len(covariates)] >= 0).any():
            raise IndexError("the covariates must come before the variants")
        other._variants = self._variants.take(covariates, variants)
        other._covariates = other._covariates[:, covariates]
        other._places, other._swapped = self._places[variants], self._swapped[variants]
        return other

    def __copy__(self) -> Self:
        other = object.__new__(type(self))
        vars(other).update({name: v for name, v in vars(self).items() if name != "_matrix"})
        return other

    def _matched(self, variants: Variants) -> Self:
        """In the features of a fit. Some of the variants may be `ABSENT`."""
        other, (places, swapped) = copy(self), variants.variants_in(self._variants)
        other._variants = variants
        other._covariates = self._covariates[:, variants.covariates_in(self._variants)]
        other._places = np.append(self._places, ABSENT)[places]
        other._swapped = np.append(self._swapped, 0)[places] ^ swapped
        return other

    @cached_property
    def _matrix(self) -> CallMatrix:
        """It has a column for every feature. Those of the covariates are stand-ins."""
        n, stride = len(self._ids), -(-len(self._ids) // 4)
        size, expected = os.path.getsize(self._path), len(MAGIC) + stride * self._n_stored
        if size != expected:
            raise ValueError(
                f"{self._path} has a size of {size:,} bytes, but the {n:,} people of its .fam and "
                f"the {self._n_stored:,} variants of its .bim take {expected:,}; the file is "
                "truncated, or the three do not belong together"
            )
        places = np.pad(np.maximum(self._places, 0), (self._covariates.shape[1], 0))
        return CallMatrix(np.memmap(self._path, np.uint8, "r", len(MAGIC)), places * stride, n)

    def _counts(self, columns: Ints) -> Floats:
        """columns x codes: what the calls stand for, and 0 for a covariate."""
        variants = columns - self._covariates.shape[1]
        counts, called = np.zeros((len(columns), 4)), variants >= 0
        counts[called] = COUNTS[self._swapped[variants[called]]]
        return counts

    def _cells(self, rows: Ints | slice, columns: Ints, values: Floats) -> Floats:
        """With these `values` for the codes. A covariate is added to its own."""
        people = np.ascontiguousarray(self._people[rows])
        cells = self._matrix.block(people, columns.astype(np.intc), values)
        dense = np.flatnonzero(columns < self._covariates.shape[1])
        if len(dense):
            cells[:, dense] += self._covariates[rows][:, columns[dense]]
        return cells


def _chosen(key: Any, count: int, names: Callable[[], list[str]], kind: str) -> Ints:
    if np.ndim(key) < 2 and any(isinstance(name, str) for name in np.ravel(key)[:1]):
        places: dict[str, int] = {}
        for k, name in enumerate(names()):
            places[name] = ABSENT if name in places else k
        asked = np.ravel(key).tolist()
        key = [places.get(name, ABSENT) for name in asked]
        if ABSENT in key:
            raise KeyError(
                f"{key.count(ABSENT):,} of these names, such as {asked[key.index(ABSENT)]!r}, are "
                f"not among the {kind} of the genotypes, or are there twice; leave them out, or "
                "choose by position"
            )
    chosen = np.arange(count)[key]
    if chosen.ndim > 1:
        raise IndexError("choose from Genotypes with a slice, a mask or a list")
    return np.atleast_1d(chosen)


def _fields(path: str, *wanted: int) -> list[tuple[str, ...]]:
    """Some columns of a `.bim` or a `.fam`."""
    columns: list[list[str]] = [[] for _ in wanted]
    with Path(path).open(encoding="utf-8") as file:
        for number, fields in enumerate(map(str.split, file), 1):
            if 0 < len(fields) < 6:
                raise ValueError(f"line {number} of {path} has {len(fields)} fields, but needs 6")
            for column, k in zip(columns, wanted if fields else (), strict=False):
                column.append(fields[k])
    return list(map(tuple, columns))


def _read_covariates(covariates: Any, n_rows: int) -> tuple[tuple[str, ...], Floats]:
    if covariates is None:
        return (), np.empty((n_rows, 0))
    if not check.is_frame(covariates):
        values = check.as_columns(covariates, "covariates", n_rows).T.copy()
        return unnamed_covariates(values.shape[1]), values
    values = check.as_columns(as_frame(covariates).to_numpy(), "covariates", n_rows).T.copy()
    return tuple(map(str, columns_of(covariates))), values
