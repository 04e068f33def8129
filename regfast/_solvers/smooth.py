"""Ridge where a Hessian would cost more than the fit: many classes, or many sparse columns."""

import numpy as np

from _regfast.base.team import Team
from regfast._data.operator import Operator
from regfast._problem import Problem
from regfast._records.solutions import Solutions, joined
from regfast._solvers.iterative import IterativeFit
from regfast._solvers.krylov import ridge_path
from regfast._solvers.penalties import ScaledPenalty, ridge_span, strengths
from regfast._solvers.preconditioners import Preconditioners
from regfast._solvers.quasi_newton import QuasiNewton
from regfast._solvers.samples import RowSample, Sample
from regfast._types import Floats

FEW_COEFFICIENTS = 120  # up to here, Newton's method is faster
MOST_STEPS = 400  # for one penalty; after them, coordinate descent takes over
SMALLEST_BASIS = 1 << 22  # cells that the Lanczos vectors may always take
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
    return bool(np.abs(sample.centre * sample.factor).max() < LARGEST_SHIFT)


class SmoothFit:
    """The columns are multiplied by `scale`, so that all have the same penalty."""

    def __init__(self, sample: RowSample, problem: Problem, team: Team) -> None:
        self.sample, self.problem, self.team = sample, problem, team
        self.family, self.units = sample.core_family()
        self.l2 = l2 = ScaledPenalty(sample, problem, self.units).l2
        self.columns, self.scale = np.flatnonzero(l2), np.ones(len(l2) + 1)
        self.scale[self.columns] = np.sqrt(l2.max() / l2[self.columns])

    def span(self) -> tuple[float, float]:
        return ridge_span(self.l2, self.sample.n_rows)

    def solve(self, alphas: Floats) -> Solutions:
        sample = self.sample
        Z = sample.view(self.columns, self.scale[self.columns]).operator(self.team)
        at_once = sample.family.quadratic and sample.n_outputs == 1 and len(alphas) > 2
        path = (self._at_once if at_once else self._in_turn)(Z, alphas)
        if not len(rest := alphas[len(path.alphas) :]):
            return path
        del Z
        return joined(path, IterativeFit(sample, self.problem, self.team).solve(rest))

    def _at_once(self, Z: Operator, alphas: Floats) -> Solutions:
        sample, problem, shares = self.sample, self.problem, self.sample.shares
        null_loss, residual = self.family.at(np.zeros((1, sample.n_rows)))
        room = max(4 * len(alphas), max(SMALLEST_BASIS, sample.data.X.cells) // len(self.l2))
        most = min(MOST_STEPS, problem.max_iter, room)
        coefs, gaps, losses, steps = ridge_path(
            Z, shares, residual[0] / shares, alphas * self.l2.max(), problem.tol, most
        )
        count = np.append(2 * gaps <= problem.tol, False).argmin()
        self.team.n_solved += count
        coefs = coefs[:count, None].take(self.columns, axis=2)
        facts = np.array([2 * gaps, losses, np.full(len(alphas), steps)])[:, :count]
        return self._path(alphas, coefs, np.zeros((count, 1)), facts, null_loss)

    def _in_turn(self, Z: Operator, alphas: Floats) -> Solutions:
        sample, problem, tol = self.sample, self.problem, self.problem.tol
        gram = Z.rough_gram(sample.shares, (20 + 5 * len(alphas)) * (sample.n_outputs + 10))
        centres = sample.intercept and sample.family.has_intercept and not self.family.quadratic
        choices = Preconditioners(Z, self.scale**2, gram)
        solver = QuasiNewton(self.family, choices, centres, sample.family.relative)
        null_loss, most = solver.loss, min(MOST_STEPS, problem.max_iter)
        unit = null_loss if null_loss > 1e-20 else 1.0
        error = tol**0.5 * (DENSE_ERROR if sample.data.X.is_full else SPARSE_ERROR)
        coefs = np.empty((len(alphas), sample.n_outputs, len(self.columns)))
        intercepts, facts, count = np.empty(coefs.shape[:2]), np.empty((3, len(alphas))), 0
        if start := problem.start_for(sample.n_outputs):
            point = sample.standardised(*start, self.units) * np.append(self.l2 > 0, 1)[:, None]
            solver.begin_at(point / self.scale[:, None], alphas[0] * self.l2.max())
        for alpha in alphas:
            solver.turn_to(alpha * self.l2.max())
            steps, least = 0, np.inf
            while steps < most and (not steps or tol * unit < solver.gap() < least / 2):
                least = solver.gap()
                steps += max(solver.descend(0.8 * tol * unit, error, most - steps), 1)
            if not solver.gap() <= tol * unit and steps < problem.max_iter:
                break
            coefs[count] = solver.point.take(self.columns, axis=0).T
            intercepts[count] = solver.point[-1]
            facts[:, count], count = (solver.gap() / unit, solver.loss, steps), count + 1
            self.team.n_solved += 1
        return self._path(alphas, coefs[:count], intercepts[:count], facts[:, :count], null_loss)

    def _path(
        self, alphas: Floats, coefs: Floats, intercepts: Floats, facts: Floats, null_loss: float
    ) -> Solutions:
        """Of the first penalties, whose `facts` are their gaps, losses and steps."""
        coefs *= self.scale[self.columns]
        return self.sample.solutions(
            self.units,
            self.columns,
            coefs,
            intercepts,
            alphas=alphas[: len(coefs)],
            gaps=facts[0],
            losses=facts[1],
            steps=facts[2],
            null_loss=null_loss,
        )
