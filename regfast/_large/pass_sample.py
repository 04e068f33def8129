"""A binomial or Poisson sample whose rows stay with the workers."""

from collections.abc import Callable
from functools import partial

import numpy as np

from _regfast.base.team import Team
from _regfast.loss.loss import Loss
from regfast._engine.cross_products import CrossProducts
from regfast._engine.samples import MomentSample, Sample
from regfast._families import Binomial, Family, Units
from regfast._large.workers import Answer, Question, Totals
from regfast._settings import Settings
from regfast._types import Floats

READ_COST = 2.0  # rough nanoseconds for each cell of a pass,
ROW_COST = 100.0  # for each row,
PRODUCT_COST = 0.03  # and for each product that goes into a Hessian
EAGER = 0.3  # a Hessian that costs less than this share of a pass rides along with each


class PassSample(Sample):
    """All rows but those of the fold `left_out`. `ask` makes a pass over X less its `origin`."""

    def __init__(
        self,
        family: Family,
        sums: CrossProducts,
        totals: Totals,
        settings: Settings,
        origin: Floats,
        ask: Callable[[Question], Answer],
        left_out: int | None = None,
    ) -> None:
        self.family, self.ask, self.left_out = family, ask, left_out
        self.weight, self.n_rows, self.n_outputs = sums.weight, sums.count, 1
        p = len(origin)
        self.largest_gram = p + 1
        super().__init__(sums.mean[:p], sums.products.diagonal()[:p], settings)
        self.moments = partial(MomentSample, sums, 1, settings)
        self.prints = self.moments().prints
        self.rest = self.centre - origin
        self.pass_cost = self.n_rows * (ROW_COST + READ_COST * p)
        self.product_cost = self.n_rows * PRODUCT_COST * p**2
        self.eager = self.product_cost < EAGER * self.pass_cost
        self.last: tuple[Floats, Answer] | None = None
        self._scale_response(totals)

    def _scale_response(self, totals: Totals) -> None:
        """As the families' `core` does for rows in memory, but from sums.

        Rows that lack a class, or have no counts, get half a row's worth. The compiled loss omits
        a `constant`, which follows from the whole loss at eta = 0.
        """
        _, level, complement, offset, exposure, at_zero = np.divide(totals, totals.weight)
        self.fill, self.unit = 0.0, 1.0
        if isinstance(self.family, Binomial):
            if self.intercept and not (level and complement):
                self.fill = (complement - level) * 0.5 / (self.n_rows + 1)
                level, complement = level + self.fill, complement - self.fill
                at_zero = self.family.deviance(np.array([[level]]), np.zeros((1, 1)))[0] / 2
            start = np.log(level / complement) - offset if self.intercept else 0.0
            self.constant = at_zero - np.log(2)
        else:
            self.unit = level or 0.5 / self.n_rows
            self.fill = float(not level)
            start = np.log(self.unit / exposure) if self.intercept else 0.0
            self.constant = (at_zero - 1) / level - np.log(level) if level else -1.0
        self.units = Units(np.array([start]), 1.0, self.unit)

    def explain_bad_values(self) -> None:
        """The first pass has checked every cell."""

    def by_rows(self, team: Team) -> None:
        return None

    def loss(self, team: Team, may_screen: bool = True) -> tuple[Loss, Units]:
        from _regfast.loss.from_passes import PassLoss

        renewal = 0 if self.eager else self.pass_cost + self.product_cost
        loss = PassLoss(len(self.factor), self._gradient, self._hessian, self.pass_cost, renewal)
        return loss, self.units

    def _at(self, point: Floats, wants_hessian: bool) -> Answer:
        """The last pass serves again if the point has not moved."""
        if self.last is not None:
            known, answer = self.last
            if np.array_equal(known, point) and (answer.curved or not wants_hessian):
                return answer
        slopes = point[:-1] * self.factor
        intercept = point[-1] + self.units.intercept[0] - np.log(self.unit) - self.rest @ slopes
        answer = self.ask(
            Question(
                self.left_out, self.weight, self.unit, self.fill, slopes, intercept, wants_hessian
            )
        )
        self.last = point, answer
        return answer

    def _gradient(self, point: Floats) -> tuple[float, Floats, float]:
        answer = self._at(point, self.eager or not point.any())
        with np.errstate(invalid="ignore", over="ignore"):
            pulls = (answer.pulls - self.rest * answer.residual) * self.factor
        return answer.value + self.constant, np.append(pulls, answer.residual), answer.pearson

    def _hessian(self, point: Floats) -> Floats:
        """The second moments of [Z, 1] under the curvature. The slot of y holds the intercept."""
        curved, scale = self._at(point, True).curved, np.append(self.factor, 0)
        mean = (curved.origin - np.append(self.centre, 0) + curved.shift) * scale
        mean[-1] = 1
        return curved.weight * (curved.products * scale * scale[:, None] + np.outer(mean, mean))
