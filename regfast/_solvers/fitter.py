"""Chooses the solver for a sample, and lays out the default grid."""

from dataclasses import replace
from functools import partial
from typing import Protocol, cast

import numpy as np

from _regfast.base.team import Team
from regfast._problem import Problem
from regfast._records.solutions import Solutions, joined
from regfast._solvers.basis import on_basis, rotatable
from regfast._solvers.freedom import estimated_freedoms
from regfast._solvers.iterative import NEARLY_RIDGE, IterativeFit, suits_sparse_gram
from regfast._solvers.learning import learn
from regfast._solvers.penalties import scales
from regfast._solvers.ridge import RidgeFit, can_decompose
from regfast._solvers.row_space import RowSpaceFit, suits_row_space
from regfast._solvers.samples import Sample
from regfast._solvers.smooth import SmoothFit, suits_smooth
from regfast._solvers.wide_groups import WideGroupFit
from regfast._types import Floats

FIRST_RIDGE = 0.05  # the penalty of the adaptive lasso's first fit, on standardised columns


class Solver(Protocol):
    def span(self) -> tuple[float, float]:
        """The largest and the smallest penalty of the default grid."""

    def solve(self, alphas: Floats) -> Solutions: ...


class Fitter:
    """Solves one sample at falling penalties, once."""

    def __init__(self, sample: Sample, problem: Problem, team: Team) -> None:
        self.learnt = None
        if sample.family.learns:
            self.learnt = learn(sample, problem, partial(solve_sample, team=team))
            sample = sample.under(self.learnt.family)
            problem = replace(problem, family=sample.family)
        if problem.penalty.adaptive:
            problem = _adapted(sample, problem, team)
        factors, has_free = problem.penalty.factors, not problem.penalty.factors.all()
        reaches_zero = not problem.has_own_grid and problem.alphas[-1] == 0
        unpenalised = reaches_zero and problem.alphas[0] == 0
        unpenalised = unpenalised or (has_free and not factors[factors < np.inf].any())
        if unpenalised:
            problem = problem.penalised(groups=None)
        self.sample, self.problem, self.team = sample, problem, team
        self.solver: Solver = sample.own_solver(problem, team)
        if self.solver is not None:
            self.decomposes = True  # so that its solutions are final
            return
        self.is_ridge = problem.penalty.l1_ratio == 0 or unpenalised
        self.decomposes = self.is_ridge and can_decompose(
            sample, problem, unpenalised or reaches_zero
        )
        if self.decomposes:
            self.solver = RidgeFit(sample, problem, team)
        elif suits_row_space(sample, problem):
            self.solver = RowSpaceFit(sample, problem, team)
        elif (
            sample.held
            and suits_smooth(sample, problem)
            and not suits_sparse_gram(sample, problem, team)
        ):
            self.solver = SmoothFit(sample.held, problem, team)
        elif reduced := WideGroupFit.of(sample, problem, team):
            self.solver = reduced
        else:  # unpenalised columns may be too many to be independent
            crowded = has_free and len(rotatable(sample, problem)[0]) >= sample.n_rows
            rotated = on_basis(sample, problem, team) if crowded else None
            self.solver = rotated or IterativeFit(sample, problem, team)

    def grid(self) -> Floats:
        if not self.problem.has_own_grid:
            return self.problem.alphas
        (top, bottom), count = self.solver.span(), self.problem.alphas
        return top * (self.problem.eps or bottom / top) ** (np.arange(count) / max(count - 1, 1))

    def solve(self, alphas: Floats) -> Solutions:
        solutions = self.solver.solve(alphas) if self.decomposes else self._iterated(alphas)
        solutions = _completed(self.sample, solutions)
        if self.learnt:
            solutions = replace(solutions, learnt=self.learnt)
        if (most := self.problem.max_nonzero) is None:
            return solutions
        return solutions.take(slice(np.append(solutions.n_nonzero > most, True).argmax()))

    def _iterated(self, alphas: Floats) -> Solutions:
        sample, problem = self.sample, self.problem
        n_positive = np.count_nonzero(alphas) if alphas[-1] == 0 else len(alphas)
        if n_positive < len(alphas) and can_decompose(sample, problem, True):
            path = self._mended(self.solver.solve(alphas[:n_positive]))
            if len(path.alphas) < n_positive:
                return path
            zeros = replace(problem, alphas=alphas[n_positive:])
            return joined(path, RidgeFit(sample, zeros, self.team).solve(zeros.alphas))
        path = self._mended(self.solver.solve(alphas))
        plain = sample.family.quadratic and problem.penalty.limits is None
        if self.is_ridge and plain and problem.spectrum and sample.held:
            freedoms = estimated_freedoms(sample.held, problem.penalty, path.alphas, self.team)
            return replace(path, freedoms=freedoms)
        return path

    def _mended(self, path: Solutions) -> Solutions:
        """From the first penalty that missed the tolerance, tries again on better bases."""
        for rebased in (_on_typical_centres, on_basis):
            missed = ~(path.gaps <= self.problem.tol)
            if not np.count_nonzero(missed) or (path.separating and rebased is on_basis):
                break
            # Without a penalty, more of the columns can be rotated.
            n_positive = int(np.count_nonzero(path.alphas))
            for start, stop in ((0, n_positive), (n_positive, len(missed))):
                if not missed[start:stop].any():
                    continue
                start += int(missed[start:stop].argmax())
                problem = replace(self.problem, alphas=path.alphas[start:stop])
                if fit := rebased(self.sample, problem, self.team):
                    again = fit.solve(problem.alphas)
                    if not again.gaps.max() >= path.gaps[start:stop].max():
                        path = replace(path, separating=())
                        before, after = path.take(slice(start)), path.take(slice(stop, None))
                        path = joined(joined(before, again), after)
        return path


def _completed(sample: Sample, path: Solutions) -> Solutions:
    return (
        sample.held.with_thresholds(path) if sample.held and sample.family.has_thresholds else path
    )


def _on_typical_centres(sample: Sample, problem: Problem, team: Team) -> Solver | None:
    if (recentred := sample.recentred()) is None:
        return None
    return IterativeFit(recentred, replace(problem, max_nonzero=None), team)


def _adapted(sample: Sample, problem: Problem, team: Team) -> Problem:
    """Divides each penalty factor by the size of a first ridge fit, relative to its largest.

    That fit's penalty does not depend on the numbers of rows or columns, so that weights stay
    repeated rows, and a constant column changes nothing.
    """
    units, given = sample.loss(team, may_screen=False)[1], problem.penalty
    factors, groups = given.factors.copy(), given.groups
    even = np.where((factors > 0) & (factors < np.inf), 1, factors)
    ridge = replace(
        problem,
        penalty=replace(
            given, l1_ratio=0.0, standardize=True, adaptive=False, summed=False, factors=even
        ),
        alphas=np.array([FIRST_RIDGE * units.loss / units.coef**2]),
        max_nonzero=None,
        spectrum=False,
    )
    first = solve_sample(sample, ridge, team)
    squares = np.zeros(len(factors))
    squares[first.columns] = np.square(first.coefs[0] * first.spreads / units.coef).sum(axis=0)
    squares *= scales(sample, given) ** 2
    if groups is not None:
        squares = (np.bincount(groups, squares) / np.bincount(groups))[groups]
    penalised = factors > 0
    with np.errstate(divide="ignore"):
        factors[penalised] *= np.sqrt(
            (squares.max(where=penalised, initial=0) or 1) / squares[penalised]
        )
    return problem.penalised(adaptive=False, factors=factors)


def refit(sample: Sample, problem: Problem, team: Team, path: Solutions) -> Solutions:
    """The unpenalised fit on the support of each solution."""
    sample = sample.under(path.learnt.family) if path.learnt else sample
    if own := sample.own_solver(problem, team):
        return cast(Solutions, own.refit(path))
    fit = IterativeFit(sample, problem, team, only=path.columns)
    return _completed(sample, fit.refit(replace(path, thresholds=None)))


def with_usual_end(sample: Sample, problem: Problem, reached: int = 0) -> Problem:
    """Ends a default grid at the storage's `usual_nonzero`, or at twice the size `reached`."""
    most, penalty = sample.held and sample.held.data.X.usual_nonzero, problem.penalty
    is_default = problem.has_own_grid and problem.eps is None and problem.max_nonzero is None
    if not (most and is_default and penalty.l1_ratio >= NEARLY_RIDGE):
        return problem
    return replace(problem, max_nonzero=max(most + int(np.sum(penalty.factors == 0)), 2 * reached))


def solve_sample(sample: Sample, problem: Problem, team: Team) -> Solutions:
    """The path on the given grid or the default one."""
    problem = with_usual_end(sample, problem)
    fitter = Fitter(sample, problem, team)
    solutions = fitter.solve(fitter.grid())
    if not len(solutions.alphas):
        raise ValueError(
            f"even the largest penalty keeps more than max_nonzero={problem.max_nonzero} "
            "columns; raise max_nonzero, or add larger values to alphas"
        )
    return solutions
