"""Chooses the controls: those that predict y, and those that predict a column of interest."""

from dataclasses import replace
from functools import partial
from typing import Any, NamedTuple

import numpy as np
from scipy.special import ndtri

from _regfast.base.team import Team
from regfast._inference.clusters import Clusters
from regfast._inference.expansion import SINGULAR, Expansion
from regfast._inference.nodewise import Nodewise
from regfast._problem import Problem
from regfast._records.solutions import Solutions
from regfast._solvers.fitter import solve_sample
from regfast._solvers.samples import RowSample
from regfast._types import Floats, Ints
from regfast._warnings import warn_if_uncertified

ROWS_PER_COLUMN = 4  # with so many, least squares can afford every column
EVENTS_PER_COLUMN = 5, 30  # maximum likelihood needs more as the columns grow, to stay unbiased
MOST_CHECKED = 1000  # columns of tall data, for every exact dependence among them
MOST_CELLS = 1 << 26  # of a dense copy of a sparse X
FEW = 10  # features of interest
LARGEST_TERM = 16  # features; a larger term is fitted once, and not for each of its features
SLACK = 2.0, 10.0  # in standard errors of a correlation: if the target is selected, and if not
MOST_ROUNDS = 10
SETTLED = 1.03

# A penalty lets about so many unrelated columns in. A missed confounder biases an estimate, while a
# needless control only widens its interval; but with every column tested, width costs discoveries.
STRAYS_OUTCOME = 6.0  # in the lasso of y
STRAYS_KEPT = 0.1  # of those, once they are refitted
STRAYS_FEW = 4.0  # in the lasso of a target
STRAYS_EVERY = 0.3
SUSPECT = 1.6  # the t statistic that keeps a confounder of a selected column


class Selection(NamedTuple):
    method: str
    fit: Solutions
    shared: Ints  # the columns that every estimate adjusts for, which `fit` is on
    own: list[Ints]  # for each target, the further columns of its model
    separating: tuple[int, ...]
    slack: Floats | None = None  # for each target: see `Debiaser._relaxed`
    search: float = 0.0  # the degrees of freedom that choosing `shared` spent, beyond its size


def _search(bar: float, count: int) -> float:
    """For standard normal t, E[t^2 - 1 where |t| > bar] is 2 bar times the density at `bar`."""
    return float(count * bar * np.sqrt(2 / np.pi) * np.exp(-(bar**2) / 2))


class Selector:
    def __init__(self, sample: RowSample, problem: Problem, clusters: Clusters, team: Team) -> None:
        self.sample, self.problem, self.clusters, self.team = sample, problem, clusters, team
        self.varying = np.flatnonzero(sample.factor)
        family, y = sample.family, sample.take(sample.data.y)
        self.size = float(sample.n_rows)  # or the events, or the rarer class
        if not family.by_rows:
            self.size = y[1].sum()
        elif family.has_classes:
            self.size = min(y.sum(), (1 - y).sum())
        elif family.positive:
            self.size = float(np.count_nonzero(y))

    def select(self, targets: Ints, terms: Ints) -> Selection:
        """`terms` numbers each feature's term. A level is judged with its factor's others."""
        sample, p = self.sample, len(self.varying)
        need = ROWS_PER_COLUMN if sample.family.quadratic else np.clip(p / 4, *EVENTS_PER_COLUMN)
        has_room = sample.n_rows * p <= max(MOST_CELLS, sample.data.X.cells)
        wanted = np.flatnonzero(np.isin(terms, terms[targets]) & (sample.factor > 0))
        if self.size >= (2 if p <= FEW else need) * p and has_room:
            fit = self._fit(self.varying)
            return Selection("no selection", fit, self.varying, [], fit.separating)

        few = len(wanted) <= min(FEW, self.size / 4) and len(wanted) < p
        lassos = partial(Nodewise(sample, self.clusters, not few).neighbours, team=self.team)
        own = lassos(targets, self._quantile(STRAYS_FEW if few else STRAYS_EVERY))
        large = (np.bincount(terms) > LARGEST_TERM)[terms]
        forced: Ints = wanted if few else wanted[large[wanted]]
        if few and len(together := np.union1d(forced, np.concatenate(own))) <= self.size / 3:
            forced = together
        lasso = self._plug_in(forced)
        shared = np.union1d(forced, lasso.columns)
        bar = self._quantile(STRAYS_KEPT)
        kept, search = self._pruned(shared, forced, bar), _search(bar, p)
        strong = shared = shared if kept is None else kept

        more = self._dependent(targets)
        if not few and len(strong):
            # A selected column hides its confounders from the lasso of y. They are few, so that
            # less evidence will do for them; and its own estimate adjusts for them all.
            near = lassos(strong, self._quantile(STRAYS_FEW))
            _, places, among = np.intersect1d(targets, strong, return_indices=True)
            more += [(k, near[j]) for k, j in zip(places, among, strict=True)]
            wider = np.union1d(strong, np.concatenate(near))
            if kept is not None and len(wider) <= self.size / 2:
                if (found := self._pruned(wider, strong, SUSPECT)) is not None:
                    shared, search = found, search + _search(SUSPECT, len(wider) - len(strong))
        fit = lasso if kept is None else self._fit(shared)
        for k in np.flatnonzero((np.bincount(terms) > 1)[terms[targets]]):
            more.append((k, wanted[terms[wanted] == terms[targets[k]]]))
        for k, columns in more:
            own[k] = np.union1d(own[k], columns)
        slack = np.where(np.isin(targets, strong), *SLACK) * np.linalg.norm(sample.shares)
        method = "double selection" if few else "debiased lasso"
        return Selection(method, fit, shared, own, lasso.separating, None if few else slack, search)

    def _dependent(self, targets: Ints) -> list[tuple[Any, Ints]]:
        """The targets that many columns determine together, which a lasso can miss; and those."""
        if len(self.varying) > min(MOST_CHECKED, self.sample.n_rows - 2):
            return []
        values, vectors = np.linalg.eigh(self.sample.view().gram(self.varying, False, self.team))
        null = vectors[:, values <= SINGULAR]
        tied = np.abs(null[np.searchsorted(self.varying, targets)] @ null.T) > 1e-6
        return [(k, self.varying[row]) for k, row in enumerate(tied) if row.any()]

    def _quantile(self, strays: float) -> float:
        return float(-ndtri(min(strays / len(self.varying), 0.2) / 2))

    def _fit(self, free: Ints, alpha: float = 0.0) -> Solutions:
        """The lasso with these columns unpenalised, or at an `alpha` of 0 the fit on them alone."""
        factors = np.full(len(self.sample.factor), 1.0 if alpha else np.inf)
        factors[free] = 0
        problem = replace(self.problem.penalised(factors=factors), alphas=np.array([alpha]))
        fit = solve_sample(self.sample, replace(problem, spectrum=False), self.team)
        if not fit.separating:
            warn_if_uncertified(fit.alphas, fit.gaps, problem.tol, problem.max_iter)
        return fit.at(0)

    def _plug_in(self, forced: Ints) -> Solutions:
        """Lowers the penalty until it is a fixed multiple of the noise in a column's score."""
        fit, alpha, quantile = self._fit(forced), np.inf, self._quantile(STRAYS_OUTCOME)
        least = 1e-4 * self._noise(fit)
        for _ in range(MOST_ROUNDS):
            wanted = quantile * self._noise(fit)
            if not least < wanted < alpha / SETTLED:
                break
            trial = self._fit(forced, wanted)
            if alpha < np.inf and len(np.union1d(forced, trial.columns)) > self.size / 2:
                break
            fit, alpha = trial, wanted
        return fit

    def _pruned(self, columns: Ints, forced: Ints, bar: float) -> Ints | None:
        """Drops the column with the least t statistic until all reach `bar`. None if they separate.

        A column that chance chose fits the noise, which makes every standard error too small.
        """
        if (fit := self._fit(columns)).separating:
            return None
        at, coefs = Expansion(self.sample, fit), np.zeros(len(columns))
        coefs[np.searchsorted(columns, fit.columns)] = fit.flat[0]
        coefs /= self.sample.factor[columns] * at.units.coef
        mixing = at.whitened(at.cells(columns))[0]
        inverse, kept = mixing.T @ mixing, np.ones(len(columns), bool)
        n, widening = self.sample.n_rows, self.clusters.inflation(at.residual) ** 2
        variance = at.residual @ at.residual / at.total * widening * n / max(n - len(columns), 1)
        optional = ~np.isin(columns, forced)
        while len(places := np.flatnonzero(kept & optional)):
            gains = coefs[places] ** 2 / np.maximum(inverse.diagonal()[places], 1e-300)
            if gains.min() >= bar**2 * variance:
                break
            k = places[gains.argmin()]
            along = inverse[k] / max(inverse[k, k], 1e-300)
            coefs, inverse = coefs - coefs[k] * along, inverse - np.outer(along, inverse[k])
            kept[k] = False
            variance += (gains.min() - variance) / max(n - kept.sum(), 1)
        return columns[kept]

    def _noise(self, fit: Solutions) -> float:
        at = Expansion(self.sample, fit)
        residual: Floats = at.residual * (at.units.loss / at.units.coef)
        return float(np.linalg.norm(residual) * self.clusters.inflation(residual))
