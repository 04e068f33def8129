"""Chooses the solver for a sample, and lays out the default grid."""

from dataclasses import replace

import numpy as np

from _regfast.base.team import Team
from regfast._engine.basis import BasisFit, on_basis, rotatable
from regfast._engine.iterative import IterativeFit
from regfast._engine.ridge import RidgeFit, can_decompose
from regfast._engine.row_space import RowSpaceFit, suits_row_space
from regfast._engine.samples import Sample
from regfast._engine.solutions import Solutions, joined
from regfast._settings import Settings
from regfast._types import Floats

FIRST_RIDGE = 0.05  # the penalty of the adaptive lasso's first fit, on standardised columns


class Fitter:
    """Solves one sample at falling penalties, once."""

    def __init__(self, sample: Sample, settings: Settings, team: Team) -> None:
        if settings.adaptive:
            settings = _adapted(sample, settings, team)
        self.sample, self.settings, self.team = sample, settings, team
        given = not isinstance(settings.alphas, int)
        reaches_zero = given and settings.alphas[-1] == 0
        unpenalised = given and settings.alphas[0] == 0
        crowded = False  # whether the unpenalised columns are too many to be independent
        if settings.penalty_factor is not None:
            factors = settings.factors(len(sample.factor))
            unpenalised |= not factors[factors < np.inf].any()
            crowded = len(rotatable(sample, settings)[0]) >= sample.n_rows
        self.fit: RidgeFit | IterativeFit | RowSpaceFit | BasisFit
        if (settings.l1_ratio == 0 or unpenalised) and can_decompose(
            sample, settings, unpenalised or reaches_zero
        ):
            self.fit = RidgeFit(sample, settings, team)
        elif suits_row_space(sample, settings):
            self.fit = RowSpaceFit(sample, settings, team)
        elif crowded and (rotated := on_basis(sample, settings, team)):
            self.fit = rotated
        else:
            self.fit = IterativeFit(sample, settings, team)

    def grid(self) -> Floats:
        if not isinstance(self.settings.alphas, int):
            return self.settings.alphas
        top, bottom = self.fit.span()
        eps = self.settings.eps or bottom / top
        return top * eps ** (np.arange(self.settings.alphas) / max(self.settings.alphas - 1, 1))

    def solve(self, alphas: Floats) -> Solutions:
        n_positive = np.count_nonzero(alphas) if alphas[-1] == 0 else len(alphas)
        if isinstance(self.fit, RidgeFit):
            solutions = self.fit.solve(alphas)
        elif n_positive < len(alphas) and can_decompose(self.sample, self.settings, True):
            solutions = self._mended(self.fit.solve(alphas[:n_positive]))
            if len(solutions.alphas) == n_positive:
                zeros = replace(self.settings, alphas=alphas[n_positive:])
                least_squares = RidgeFit(self.sample, zeros, self.team).solve(zeros.alphas)
                solutions = joined(solutions, least_squares)
        else:
            solutions = self._mended(self.fit.solve(alphas))
        most = self.settings.max_nonzero
        if most is None:
            return solutions
        return solutions.take(slice(np.append(solutions.n_nonzero > most, True).argmax()))

    def _mended(self, path: Solutions) -> Solutions:
        """From the first penalty that missed the tolerance, tries again on an orthonormal basis."""
        missed = ~(path.gaps <= self.settings.tol)
        if not np.count_nonzero(missed):
            return path
        # Without a penalty, more of the columns can be rotated.
        n_positive = int(np.count_nonzero(path.alphas))
        for start, stop in ((0, n_positive), (n_positive, len(missed))):
            if missed[start:stop].any():
                start += int(missed[start:stop].argmax())
                settings = replace(self.settings, alphas=path.alphas[start:stop])
                if fit := on_basis(self.sample, settings, self.team):
                    again = fit.solve(settings.alphas)
                    if not again.gaps.max() >= path.gaps[start:stop].max():
                        before, after = path.take(slice(start)), path.take(slice(stop, None))
                        path = joined(joined(before, again), after)
        return path


def _adapted(sample: Sample, settings: Settings, team: Team) -> Settings:
    """Divides each penalty factor by the size of a first ridge fit, relative to its largest.

    That fit's penalty does not depend on the numbers of rows or columns, so that weights stay
    repeated rows, and a constant column changes nothing.
    """
    p, units = len(sample.factor), sample.loss(team, may_screen=False)[1]
    factors, groups = settings.factors(p), settings.groups(p)
    ridge = replace(
        settings,
        adaptive=False,
        l1_ratio=0.0,
        alphas=[FIRST_RIDGE * units.loss / units.coef**2],
        standardize=True,
        penalty_factor=np.where((factors > 0) & (factors < np.inf), 1, factors),
        max_nonzero=None,
        summed=False,
        spectrum=False,
    )
    first = solve_sample(sample, ridge, team)
    squares = np.zeros(p)
    squares[first.columns] = np.square(first.coefs[0] * first.spreads / units.coef).sum(axis=0)
    if not settings.standardize:
        squares *= sample.factor**2
    if groups is not None:
        squares = (np.bincount(groups, squares) / np.bincount(groups))[groups]
    penalised = factors > 0
    with np.errstate(divide="ignore"):
        factors[penalised] *= np.sqrt(
            (squares.max(where=penalised, initial=0) or 1) / squares[penalised]
        )
    return replace(settings, adaptive=False, penalty_factor=factors)


def refit(sample: Sample, settings: Settings, team: Team, path: Solutions) -> Solutions:
    """The unpenalised fit on the support of each solution."""
    return IterativeFit(sample, settings, team, only=path.columns).refit(path)


def solve_sample(sample: Sample, settings: Settings, team: Team) -> Solutions:
    """The path on the given grid or the default one."""
    fitter = Fitter(sample, settings, team)
    solutions = fitter.solve(fitter.grid())
    if not len(solutions.alphas):
        raise ValueError(
            f"even the largest penalty keeps more than max_nonzero={settings.max_nonzero} "
            "columns; raise max_nonzero, or add larger values to alphas"
        )
    return solutions
