"""The storage for `Genotypes`. A missing call has no value until the storage is `filled`."""

from collections.abc import Mapping
from copy import copy
from dataclasses import dataclass
from functools import cached_property, reduce
from operator import add
from typing import Any

import numpy as np

from _regfast.base.team import Team
from _regfast.design.calls import CallDesign
from _regfast.design.design import Design
from regfast import _checks as check
from regfast._data.cross_products import CrossProducts
from regfast._data.dense import Dense, spread_out
from regfast._data.genotypes import Genotypes
from regfast._data.storage import Storage, View, by_column
from regfast._data.variants import ABSENT, Variants
from regfast._problem import Problem
from regfast._threads import share_out, spans
from regfast._types import Floats, Ints

MISSING = 1  # the code of such a call
MOST_NAMED = 10
FEWEST_NONZERO, PEOPLE_PER_VARIANT = 5000, 10  # the size at which a default path ends


class Calls(Storage):
    array: Genotypes
    variants: Variants
    is_full, precision = True, float(np.finfo(float).eps)

    def __init__(self, genotypes: Genotypes) -> None:
        check.require_shape(genotypes.shape)
        self.array, self.shape, self.variants = genotypes, genotypes.shape, genotypes._variants
        self.cells = self.shape[0] * self.shape[1]
        self.n_bytes, self.n_dense = self.cells // 4, len(self.variants.covariates)
        self.fills = np.full(self.shape[1], np.nan)
        self.usual_nonzero = max(FEWEST_NONZERO, self.shape[0] // PEOPLE_PER_VARIANT)

    @cached_property
    def has_gaps(self) -> bool:
        X = self.array
        counts = np.bincount(X._people, minlength=len(X._ids)).astype(float)
        return any(
            X._matrix.dots(counts, int(columns[0]), 1.0 * np.isnan(X._counts(columns))).any()
            for columns in self._pieces()
        )

    def _pieces(self) -> list[Ints]:
        """Runs of variants that stay in the cache."""
        variants = np.arange(self.n_dense, self.shape[1])
        return [variants[piece] for piece in spans(len(variants), len(self.array._ids) // 64, 64)]

    def _loaded(self, rows: Ints | slice) -> Dense:
        every = np.arange(self.shape[1])
        return Dense(self.array._cells(rows, every, self.values(every)))

    def laid_out(self, problem: Problem) -> Problem:
        """A covariate has a penalty only if it is given one of its own."""
        asked, names = problem.request, self.variants.feature_names
        if asked.reshapes:
            raise ValueError(
                'formula, preprocess="robust" and a transformer as preprocess are not supported '
                "with Genotypes; transform the covariates beforehand"
            )
        factors = asked.penalty_factor
        options = factors, asked.bounds, asked.feature_groups, asked.monotone
        by_name = any(isinstance(option, Mapping | str) for option in options)
        problem = by_column(problem, names if by_name else None, len(names))
        own = names if np.ndim(factors) else factors if isinstance(factors, Mapping) else ()
        factors = problem.penalty.factors.copy()
        factors[: self.n_dense] *= [name in own for name in self.variants.covariates]
        return problem.penalised(factors=factors)

    def matched(self, variants: Variants) -> Storage:
        return Calls(self.array._matched(variants))

    def filled(self, columns: Ints, means: Floats) -> Storage:
        other = copy(self)
        other.fills = spread_out(means, columns, self.shape[1])
        return other

    def values(self, columns: Ints) -> Floats:
        """columns x codes"""
        values = self.array._counts(columns)
        values[:, MISSING] = np.where(columns < self.n_dense, 0, self.fills[columns])
        return values

    def require_finite(self) -> None:
        """The covariates were checked when they were given."""

    def survey(
        self, shares: Floats, probes: Floats, centred: bool, for_screening: bool, team: Team
    ) -> Floats:
        """A variant's mean is over its calls, so those that are missing add nothing to the rest."""
        X, (_, p), first = self.array, self.shape, self.n_dense
        out, matrix, n = np.empty((len(shares), 4, p)), X._matrix, len(X._ids)
        if first:
            out[..., :first] = Dense(X._covariates).survey(shares, probes, centred, False, team)
        by_person: Any = [[np.bincount(X._people, w * v, n) for v in (1, *probes)] for w in shares]

        def fill(columns: Ints, team: Team) -> None:
            counts, start = X._counts(columns), int(columns[0])
            called, counts = 1.0 * ~np.isnan(counts), np.nan_to_num(counts)
            for each, (weights, *probed) in zip(out, by_person, strict=True):
                total, present = (matrix.dots(weights, start, v) for v in (counts, called))
                mean = total / np.where(present > 0, present, 1)
                centred = (counts - mean[:, None]) * called
                prints = (matrix.dots(vector, start, centred) for vector in probed)
                each[:, columns] = mean, matrix.dots(weights, start, centred**2), *prints
            team.report()

        share_out(fill, self._pieces(), team)
        return out

    def view(self, rows: Ints, shares: Floats, centre: Floats, factor: Floats) -> View:
        return CallView(rows, shares, centre, factor, self)

    def cross_products(
        self, y: Floats, weights: Floats, folds: Ints | None, n_folds: int, team: Team
    ) -> list[CrossProducts]:
        if self.has_gaps:
            raise ValueError(
                "Genotypes with missing calls are not supported here, since their values depend "
                "on all the rows; pass them to fit_path or cv_path"
            )
        parts = (
            self._loaded(rows).cross_products(
                y[:, rows], weights[rows], None if folds is None else folds[rows], n_folds, team
            )
            for rows in spans(*self.shape, 2048)
        )
        return reduce(lambda first, second: list(map(add, first, second)), parts)

    def times(self, rows: Ints, columns: Ints, coefs: Floats) -> Floats:
        total = np.zeros((len(coefs), len(rows)))
        for piece in spans(len(columns), len(rows), 64):
            some = columns[piece]
            total += coefs[:, piece] @ self.array._cells(rows, some, self.values(some)).T
        return total

    def predict(self, columns: Ints, coefs: Floats) -> Floats:
        used = coefs.any(axis=0)
        variants = columns[used & (columns >= self.n_dense)] - self.n_dense
        if len(absent := variants[self.array._places[variants] == ABSENT]):
            names = ", ".join(self.variants.names[j] for j in absent[:MOST_NAMED])
            raise ValueError(
                f"X is missing {len(absent):,} of the {len(variants):,} variants that the model "
                f"uses, or has them twice or with other alleles: {names}"
                f"{', ...' * (len(absent) > MOST_NAMED)}. Fit on the variants that both files "
                "have, with X[:, names]."
            )
        return self.times(np.arange(self.shape[0]), columns[used], coefs[:, used]).T

    def take(self, rows: Ints) -> Any:
        return self.array[rows]

    def replaced(self, rows: Ints, columns: Ints, features: Floats) -> Storage:
        return self._loaded(rows).replaced(np.arange(len(rows)), columns, features)


@dataclass
class CallView(View):
    storage: Calls

    def design(self, centred: bool, team: Team) -> Design:
        X, first, (_, p) = self.storage.array, self.storage.n_dense, self.storage.shape
        values = (self.storage.values(np.arange(p)) - self.centre[:, None]) * self.factor[:, None]
        values[:first] = 0
        np.nan_to_num(values, copy=False)  # without gaps there are no fills
        dense = np.ones((first + 1, len(self.rows)))
        dense[:first] = self.cells(slice(None), np.arange(first)).T
        people = X._people[self.rows]
        return CallDesign(X._matrix, people, self.shares, values, dense, centred, team)

    def cells(self, rows: slice, columns: Ints) -> Floats:
        values = self.storage.values(columns) - self.centre[columns, None]
        cells = self.storage.array._cells(self.rows[rows], columns, values)
        cells *= self.factor[columns]
        return cells
