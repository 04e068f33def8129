"""The rows of one fit, standardised: known either by their cross-products or row by row."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Sequence
from copy import copy
from dataclasses import replace
from functools import cached_property, lru_cache
from typing import Any, NamedTuple, Self

import numpy as np

from _regfast.base.team import Team
from _regfast.family.family import Family as CoreFamily
from _regfast.loss.from_data import DataLoss
from _regfast.loss.from_moments import MomentLoss
from _regfast.loss.loss import Loss
from regfast._data.cross_products import CrossProducts
from regfast._data.data import Data
from regfast._data.storage import View
from regfast._families import Family, Gaussian, Units
from regfast._families.base import Totals
from regfast._problem import Problem
from regfast._records.solutions import Solutions
from regfast._types import Floats, Ints

FEW_COLUMNS = 300  # their cross-products cost no more than a few passes over X
TALL, SPARSE_TALL = 10, 50  # rows for each column
SPARSE_COLUMNS, IN_A_ROW = 1000, 25  # the most columns and entries a row, for sparse cross-products
UNSCREENED = 32  # with so few columns, screening costs more than it saves
TYPICAL_ROWS = 31  # whose median stands for a column's
FAR = 0.02  # a grid that falls by this factor will likely use most columns of tall data


@lru_cache(maxsize=4)
def _probes(length: int) -> Floats:
    """Two fixed random vectors. Columns with equal products with both are the same column."""
    return np.random.default_rng(0).uniform(-1, 1, (2, length))


def _reaches_most(problem: Problem) -> bool:
    """Whether the path will likely use most columns of tall data."""
    alphas = problem.alphas
    if problem.has_own_grid:
        goes_far = alphas >= 10 or (alphas > 1 and (problem.eps or 0) < FAR)
    else:
        goes_far = len(alphas) >= 10 or alphas[-1] < FAR * alphas[0]
    return bool(goes_far and problem.max_nonzero is None) or problem.penalty.l1_ratio == 0


def _screens(problem: Problem) -> bool:
    return problem.screening and problem.penalty.l1_ratio > 0


class NormalEquations(NamedTuple):
    """For squared error on A = sqrt(W) Z: A'A and y'A, or else AA' and y if there is a `wide` A."""

    matrix: Floats
    side: Floats
    squares: Floats  # of each output
    units: Units
    wide: View | None = None


class Sample(ABC):
    """Column j is standardised as (x - centre[j]) * factor[j]; a constant one has factor 0."""

    family: Family
    weight: float
    n_rows: int
    n_outputs: int
    largest_gram: int
    fingerprints: Floats  # see `_probes`
    screened: bool
    is_rescaled = False
    has_unit_columns = True  # their mean squares are at most 1
    held: "RowSample | None" = None  # itself, if its rows are at hand

    def __init__(self, mean: Floats, variance: Floats, precision: float, problem: Problem) -> None:
        self.mean, self.precision, self.intercept = mean, precision, problem.centres
        self.centre = np.ascontiguousarray(mean) if self.intercept else np.zeros(len(mean))
        self.spread = np.sqrt(variance) if self.intercept else np.hypot(np.sqrt(variance), mean)
        size = np.abs(mean)
        magnitude = size + self.spread
        in_range = (magnitude < 1e150) & ((magnitude >= 1e-150) | (magnitude == 0))
        if np.count_nonzero(in_range) < len(mean):
            self.explain_bad_values()
            j = in_range.argmin()
            raise ValueError(f"X's column {j} is outside the range 1e-150 to 1e150; rescale it")
        varies = self.spread > 2 * precision * size  # by more than its rounding
        self.factor = np.divide(1, self.spread, out=np.zeros(len(mean)), where=varies)

    def explain_bad_values(self) -> None:
        """Raises an error that names a cell that is not finite, if there is one."""
        return None

    @abstractmethod
    def loss(self, team: Team, may_screen: bool = True) -> tuple[Loss, Units]:
        """A fresh compiled loss, and the units it works in."""

    def own_solver(self, problem: Problem, team: Team) -> Any:
        """A `Solver`, if the usual ones cannot read this sample."""
        return None

    def by_rows(self, team: Team) -> "RowSample | None":
        """The same sample with its rows at hand, if they can be had."""
        return self.held

    def moments(self) -> "MomentSample":
        """The same sample by its cross-products, for one whose rows are not `held`."""
        raise NotImplementedError

    def normal_equations(self, columns: Ints, scale: Floats, team: Team) -> NormalEquations:
        """For these columns of Z, times `scale`."""
        whole = self.moments()
        gram = (
            whole.gram if len(columns) == len(whole.gram) else whole.gram[np.ix_(columns, columns)]
        )
        side = whole.products[:, columns] * scale
        return NormalEquations(gram * scale * scale[:, None], side, whole.by_output, whole.units)

    def recentred(self) -> Self | None:
        """With each column centred and scaled by typical values, unless the loss is quadratic.

        A far-off cell drags the mean away. Once its row has no curvature, what is left of the
        centred column is a constant, to within rounding.
        """
        return None

    def rescaled(self, by: Floats) -> Self:
        """With each standardised column multiplied by a number."""
        other = copy(self)
        other.factor, other.is_rescaled = self.factor * by, True
        return other

    def under(self, family: Family) -> Self:
        """With another value of the family's parameter."""
        other = copy(self)
        other.family = family
        return other

    def totals(self, model: Solutions) -> Totals:
        """Sums over the rows at one solution: see `Pilot`."""
        raise NotImplementedError

    def standardised(self, coefs: Floats, intercepts: Floats, units: Units) -> Floats:
        """The reverse of `solutions`, on all columns: ... x (columns + 1) x outputs."""
        scale = np.divide(1, self.factor, out=np.zeros(len(self.factor)), where=self.factor > 0)
        intercepts = intercepts + coefs @ self.centre - units.intercept
        joint = np.concatenate([coefs * scale, intercepts[..., None]], axis=-1)
        return np.ascontiguousarray(joint.swapaxes(-1, -2)) / units.coef

    def solutions(
        self, units: Units, columns: Ints, coefs: Floats, intercepts: Floats | float, **facts: Any
    ) -> Solutions:
        """From standardised coefficients, which are rescaled in place, and losses in `units`."""
        coefs *= self.factor[columns] * units.coef
        moved = coefs @ self.centre[columns]
        intercepts = units.intercept + intercepts * units.coef - moved * self.family.has_intercept
        if self.family.relative:
            intercepts -= intercepts.mean(axis=1, keepdims=True)
        return Solutions(
            2 * facts.pop("null_loss") * units.loss,
            columns,
            self.spread[columns],
            self.mean[columns],
            coefs=coefs,
            intercepts=intercepts,
            deviances=2 * np.maximum(facts.pop("losses"), 0) * units.loss,
            **facts,
        )

    def unreduced(
        self, path: Solutions, columns: Ints, coefs: Floats, separating: tuple[int, ...] = ()
    ) -> Solutions:
        """A path that was solved on other, centred features, with its `coefs` on these columns."""
        return self.solutions(
            Units(np.zeros(self.n_outputs)),
            columns,
            coefs.reshape(*path.intercepts.shape, len(columns)),
            path.intercepts,
            alphas=path.alphas,
            gaps=path.gaps,
            steps=path.steps,
            losses=path.deviances / 2,
            null_loss=path.null_deviance / 2,
            separating=separating,
        )


class MomentSample(Sample):
    """For squared error. `gram` is Z'WZ, `products` is y'WZ and `squares` is the sum of y'Wy.

    `rows` gives the data behind the sums, weighted as they are, unless it is gone.
    """

    family: Gaussian = Gaussian()

    def __init__(
        self,
        sums: CrossProducts,
        n_outputs: int,
        problem: Problem,
        rows: Callable[[], Data] | None = None,
    ) -> None:
        self.problem, self.rows = problem, rows
        self.weight, self.n_rows, self.n_outputs = sums.weight, sums.count, n_outputs
        mean, products = sums.mean, sums.products
        p = self.largest_gram = len(mean) - n_outputs
        self.screened = _screens(problem) and p > UNSCREENED and not _reaches_most(problem)
        super().__init__(mean[:p], products.diagonal()[:p], sums.precision, problem)
        if not self.intercept:
            products = products + np.outer(mean, mean)
        squares = products.diagonal()[p:]
        self.units, y_factors = self.family.scaling(mean[p:] * self.intercept, squares)
        self.gram = products[:p, :p] * self.factor
        self.gram *= self.factor[:, None]
        self.products = products[p:, :p] * self.factor * y_factors[:, None]
        self.by_output = squares * y_factors * y_factors
        self.squares = float(self.by_output.sum())
        self.fingerprints = _probes(p) @ self.gram / p**0.5 + self.products[0]

    def explain_bad_values(self) -> None:
        if self.rows is not None:
            self.rows().X.require_finite()

    def loss(self, team: Team, may_screen: bool = True) -> tuple[Loss, Units]:
        screened = may_screen and self.screened
        loss = MomentLoss(self.gram, self.products, self.squares, self.n_rows, team, screened)
        return loss, self.units

    def by_rows(self, team: Team) -> "RowSample | None":
        if self.rows is None:
            return None
        data = self.rows()
        return row_samples(data, [data.weights], self.problem, team, screened=False)[0]

    def moments(self) -> "MomentSample":
        return self

    def rescaled(self, by: Floats) -> Self:
        other = super().rescaled(by)
        other.gram, other.products = self.gram * by * by[:, None], self.products * by
        return other


class RowSample(Sample):
    """The `rows` of positive weight, whose `shares` of the weight sum to 1."""

    def __init__(
        self,
        data: Data,
        shares: Floats,
        weight: float,
        survey: Floats,
        problem: Problem,
        screened: bool,
    ) -> None:
        if data.X.has_gaps:
            data = replace(data, X=data.X.filled(np.arange(data.X.shape[1]), survey[0]))
        self.data, self.weight, self.screened = data, weight, screened
        self.family, self.n_outputs = data.outcome.family, data.n_outputs
        self.largest_gram = data.X.largest_gram
        super().__init__(survey[0], survey[1], data.X.precision, problem)
        self.fingerprints = (survey[2:] if self.intercept else survey[2:] + survey[0]) * self.factor
        self.rows = np.flatnonzero(shares).astype(np.intc)
        self.n_rows = len(self.rows)
        self.shares = self.take(shares)

    @property
    def held(self) -> "RowSample":  # type: ignore[override]
        return self

    def view(self, columns: Ints | None = None, scale: Floats | float = 1.0) -> View:
        """Z, with these columns multiplied by `scale`."""
        factor = self.factor
        if columns is not None:
            factor = np.zeros(len(factor))
            factor[columns] = self.factor[columns] * scale
        return self.data.X.view(self.rows, self.shares, self.centre, factor)

    def take(self, values: Floats) -> Floats:
        """The sample's entries along the last axis."""
        return values if self.n_rows == values.shape[-1] else values.take(self.rows, axis=-1)

    def on(self, X: Any) -> Data:
        """The sample's rows alone, with other features."""
        data, weights = self.data, self.shares * self.weight
        offset = None if data.offset is None else self.take(data.offset)
        return Data(self.take(data.y), weights, weights, offset, None, data.outcome, X)

    def under(self, family: Family) -> Self:
        other = super().under(family)
        other.data = replace(self.data, outcome=replace(self.data.outcome, family=family))
        return other

    def with_thresholds(self, path: Solutions) -> Solutions:
        etas = (path.at(k).on(self.data, self.rows)[0] for k in range(len(path.alphas)))
        found = self.family.thresholds(self.take(self.data.y), self.shares, etas)
        return replace(path, thresholds=found)

    def totals(self, model: Solutions) -> Totals:
        y, eta = self.take(self.data.y), model.on(self.data, self.rows)
        return lambda term: term(y, eta, self.shares)

    def recentred(self) -> Self | None:
        if self.family.quadratic or not self.intercept or self.data.X.is_packed:
            return None
        p = len(self.factor)
        raw = self.data.X.view(self.rows, self.shares, np.zeros(p), np.ones(p))
        few = raw.cells(slice(None, None, -(-self.n_rows // TYPICAL_ROWS)), np.arange(p))
        centre = np.median(few, axis=0)
        usual = np.sort(np.abs(few - centre), axis=0)[-min(3, len(few))] * self.factor
        other = self.rescaled(1 / np.where(usual > 0, np.minimum(usual, 1), 1))
        other.centre, other.screened, other.has_unit_columns = centre, False, False
        return other

    def less(self, fit: Solutions) -> Self:
        """With one solution's linear predictor as a further offset."""
        centred = self.view().times(fit.flat * fit.spreads, fit.columns)
        offset = np.zeros((self.n_outputs, len(self.data.weights)))
        offset[:, self.rows] = centred / np.sqrt(self.shares)
        other = copy(self)
        vars(other).pop("scaled_response", None)
        other.data = replace(
            self.data, offset=offset + (0 if self.data.offset is None else self.data.offset)
        )
        return other

    def explain_bad_values(self) -> None:
        self.data.X.require_finite()

    def core_family(self) -> tuple[CoreFamily, Units]:
        return self.family.prepare(*self._response())

    def _response(self) -> tuple[Floats, Floats, Floats | None, bool]:
        offset = None if self.data.offset is None else self.take(self.data.offset)
        return self.take(self.data.y), self.shares, offset, self.intercept

    def loss(self, team: Team, may_screen: bool = True) -> tuple[Loss, Units]:
        family, units = self.core_family()
        design = self.view().design(self.intercept, team)
        return DataLoss(design, family, self.screened and may_screen), units

    @cached_property
    def scaled_response(self) -> tuple[Floats, Units]:
        """For squared error: sqrt(W) y, standardised."""
        y, units = Gaussian().standardise(*self._response())
        y *= np.sqrt(self.shares)
        return y, units

    def normal_equations(self, columns: Ints, scale: Floats, team: Team) -> NormalEquations:
        view, (y, units) = self.view(columns, scale), self.scaled_response
        wide = self.n_rows < len(columns)
        side = y if wide else view.transposed_times(y, columns, team)
        matrix = view.gram(columns, wide, team)
        squares = np.einsum("ki,ki->k", y, y)
        return NormalEquations(matrix, side, squares, units, view if wide else None)


def row_samples(
    data: Data, weightings: Sequence[Floats], problem: Problem, team: Team, screened: bool = True
) -> list[RowSample]:
    """A sample for each vector of weights, from one pass over X."""
    n, p = data.X.shape
    is_tall = data.X.is_full and data.n_outputs == 1 and problem.family.by_rows and n >= TALL * p
    few = (FEW_COLUMNS if _reaches_most(problem) else 2 * UNSCREENED) if is_tall else UNSCREENED
    screened = screened and _screens(problem) and p > few
    shares = np.array(weightings)
    totals = shares.sum(axis=1)
    shares /= totals[:, None]
    surveys = data.X.survey(shares, _probes(len(data.weights)), problem.centres, screened, team)
    return [
        RowSample(data, *each, problem, screened)
        for each in zip(shares, totals, surveys, strict=True)
    ]


def suits_moments(data: Data, problem: Problem, team: Team) -> bool:
    """Whether to form all cross-products at once."""
    n, p = data.X.shape
    if not problem.family.quadratic or problem.form != "auto":
        return problem.form == "moments"
    if not data.X.is_full:  # each pair of a row's entries is a product
        is_thin = p <= min(n / SPARSE_TALL, SPARSE_COLUMNS) and data.X.cells <= IN_A_ROW * n
        if not (is_thin and problem.penalty.l1_ratio > 0 and _reaches_most(problem)):
            return False
    return bool(
        p <= n
        and not data.X.has_gaps
        and data.n_outputs <= max(2 * p, FEW_COLUMNS)  # or y'y would be most of the work
        and team.size * (p + data.n_outputs) ** 2 <= 2 * data.X.largest_gram**2
        and (p <= FEW_COLUMNS or _reaches_most(problem))
    )


def whole_sample(data: Data, problem: Problem, team: Team) -> Sample:
    if suits_moments(data, problem, team):
        return MomentSample(data.cross_products(team)[0], data.n_outputs, problem, lambda: data)
    return row_samples(data, [data.weights], problem, team)[0]
