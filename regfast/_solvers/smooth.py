"""Ridge where a Hessian would cost more than the fit: many classes, or many sparse columns."""

import numpy as np

from _regfast.base.team import Team
from regfast._problem import Problem
from regfast._records.solutions import Solutions, joined
from regfast._solvers.iterative import IterativeFit
from regfast._solvers.penalties import ScaledPenalty, ridge_span, strengths
from regfast._solvers.preconditioners import Preconditioners
from regfast._solvers.quasi_newton import QuasiNewton
from regfast._solvers.samples import RowSample, Sample
from regfast._types import Floats

FEW_COEFFICIENTS = 120  # up to here, Newton's method is faster
MOST_STEPS = 400  # for one penalty; after them, coordinate descent takes over
LARGEST_SHIFT = 100  # of a sparse column's mean over its spread, which would cancel in a product
DENSE_ERROR, SPARSE_ERROR = 0.2, 1.0  # times sqrt(tol): the last step's share of the coefficients


def suits_smooth(sample: Sample, problem: Problem) -> bool:
    penalty, rows = problem.penalty, sample.held
    if not rows or (penalty.l1_ratio, problem.form) != (0, "auto") or penalty.limits is not None:
        return False
    if rows.data.X.is_packed:  # the solver would copy it as floats
        return False
    if not (sample.family.smooth and (problem.has_own_grid or problem.alphas[-1] > 0)):
        return False
    l2, size = strengths(sample, penalty)[1], len(sample.factor) * sample.n_outputs
    l2 = l2[l2 < np.inf]
    if size <= FEW_COEFFICIENTS or not len(l2) or not l2.min() > 1e-12 * l2.max():
        return False
    if rows.data.X.is_full:
        return size > FEW_COEFFICIENTS * (1 if sample.n_outputs > 1 else problem.n_alphas**0.5)
    if sample.family.quadratic and sample.n_outputs == 1 and problem.n_alphas > 2:
        return False  # the path driver's forecasts gain more
    return bool(np.abs(sample.centre * sample.factor).max() < LARGEST_SHIFT)


class SmoothFit:
    def __init__(self, sample: RowSample, problem: Problem, team: Team) -> None:
        self.sample, self.problem, self.team = sample, problem, team
        self.family, self.units = sample.core_family()
        self.l2 = ScaledPenalty(sample, problem, self.units).l2

    def span(self) -> tuple[float, float]:
        return ridge_span(self.l2, self.sample.n_rows)

    def _solver(self, scale: Floats, n_alphas: int) -> QuasiNewton:
        sample, columns = self.sample, np.flatnonzero(self.l2)
        Z = sample.view(columns, scale[columns]).operator(self.team)
        gram = Z.rough_gram(sample.shares, (20 + 5 * n_alphas) * (sample.n_outputs + 10))
        intercepts = sample.intercept and sample.family.has_intercept and not self.family.quadratic
        choices = Preconditioners(Z, scale**2, gram)
        return QuasiNewton(self.family, choices, intercepts, sample.family.relative)

    def solve(self, alphas: Floats) -> Solutions:
        sample, problem, columns = self.sample, self.problem, np.flatnonzero(self.l2)
        scale = np.append(np.where(self.l2, self.l2 / self.l2.max(), 1), 1) ** -0.5  # evens out l2
        solver, tol = self._solver(scale, len(alphas)), problem.tol
        null_loss, most = solver.loss, min(MOST_STEPS, problem.max_iter)
        unit = null_loss if null_loss > 1e-20 else 1.0
        error = tol**0.5 * (DENSE_ERROR if sample.data.X.is_full else SPARSE_ERROR)
        coefs = np.empty((len(alphas), sample.n_outputs, len(columns)))
        intercepts, facts, count = np.empty(coefs.shape[:2]), np.empty((3, len(alphas))), 0
        if start := problem.start_for(sample.n_outputs):
            point = sample.standardised(*start, self.units) * np.append(self.l2 > 0, 1)[:, None]
            solver.begin_at(point / scale[:, None], alphas[0] * self.l2.max())
        for alpha in alphas:
            solver.turn_to(alpha * self.l2.max())
            steps, least = 0, np.inf
            while steps < most and (not steps or tol * unit < solver.gap() < least / 2):
                least = solver.gap()
                steps += max(solver.descend(0.8 * tol * unit, error, most - steps), 1)
            if not solver.gap() <= tol * unit and steps < problem.max_iter:
                break
            np.multiply(solver.point.take(columns, axis=0).T, scale[columns], out=coefs[count])
            intercepts[count] = solver.point[-1]
            facts[:, count], count = (solver.gap() / unit, solver.loss, steps), count + 1
            self.team.n_solved += 1
        gaps, losses, steps_taken = facts[:, :count]
        path = sample.solutions(
            self.units,
            columns,
            coefs[:count],
            intercepts[:count],
            alphas=alphas[:count],
            gaps=gaps,
            steps=steps_taken,
            losses=losses,
            null_loss=null_loss,
        )
        if count == len(alphas):
            return path
        return joined(path, IterativeFit(sample, problem, self.team).solve(alphas[count:]))
