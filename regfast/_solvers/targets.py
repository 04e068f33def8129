"""The columns of y as samples of their own, which share what is known of X."""

from collections.abc import Callable
from copy import copy
from dataclasses import replace
from typing import cast

import numpy as np

from _regfast.base.team import Team
from _regfast.loss.from_moments import MomentLoss
from _regfast.loss.loss import Loss
from _regfast.path.driver import solve_each
from _regfast.penalty.penalty import Penalty as CorePenalty
from regfast._families import Units
from regfast._problem import Problem
from regfast._records.solutions import Solutions
from regfast._solvers.penalties import ScaledPenalty
from regfast._solvers.samples import MomentSample, NormalEquations, RowSample, Sample
from regfast._threads import share_out
from regfast._types import Floats

COLUMNS_PER_TARGET = 60  # a Gram matrix pays if it has no more, and X is tall
MOST_AT_ONCE = 32  # solvers that one call of the core holds,
HELD_CELLS = 1 << 23  # unless their Gram matrices could be larger than this


class _Target(MomentSample):
    def __init__(self, whole: Sample, equations: NormalEquations, k: int) -> None:
        vars(self).update(vars(whole), n_outputs=1, gram=equations.matrix)
        size, units = float(np.sqrt(equations.squares[k])), equations.units
        self.squares, size = float(size > 0), size or 1.0
        self.products, self.by_output = equations.side[k : k + 1] / size, np.array([self.squares])
        self.units = Units(units.intercept[k : k + 1], units.coef * size, units.loss * size**2)
        self.whole, self.k, self.largest_gram = whole, k, len(self.gram)

    def by_rows(self, team: Team) -> RowSample | None:
        rows = self.whole.by_rows(team)
        return rows and _of_rows(rows, self.k)


def _of_rows(whole: RowSample, k: int) -> RowSample:
    sample, data = copy(whole), whole.data
    vars(sample).pop("scaled_response", None)
    offset = None if data.offset is None else data.offset[k : k + 1]
    sample.data, sample.n_outputs = replace(data, y=data.y[k : k + 1], offset=offset), 1
    return sample


def solve_targets(
    sample: Sample,
    problem: Problem,
    alphas: Floats,
    solve: Callable[[Sample, Problem, Team], Solutions],
    team: Team,
) -> list[Solutions]:
    """For squared error, with a penalty for each target. `solve` is for a target on its own."""
    p, start = len(sample.factor), problem.start_for(sample.n_outputs)
    widest = min(sample.n_rows, sample.largest_gram, COLUMNS_PER_TARGET * sample.n_outputs)
    rows, equations, found = sample.held, None, dict[int, Solutions]()
    if not rows or (rows.data.X.is_full and p <= widest):
        equations = sample.normal_equations(np.arange(p), np.ones(p), team)
        if _is_plain(problem) and alphas.all():
            found = _together(sample, equations, problem, alphas, team)

    def alone(k: int, team: Team) -> Solutions:
        own = start and (start[0][k : k + 1], start[1][k : k + 1])
        target = _Target(sample, equations, k) if equations else _of_rows(cast(RowSample, rows), k)
        return solve(target, replace(problem, alphas=alphas[k : k + 1].copy(), start=own), team)

    left = [k for k in range(sample.n_outputs) if k not in found]
    found |= zip(left, share_out(alone, left, team), strict=True)
    return [found[k] for k in range(sample.n_outputs)]


def _is_plain(problem: Problem) -> bool:
    penalty = problem.penalty
    extras = penalty.groups, penalty.limits, penalty.concave, problem.start, problem.max_nonzero
    is_net = penalty.l1_ratio > 0 and penalty.factors.all() and not penalty.adaptive
    return bool(is_net) and all(each is None for each in extras)


def _together(
    sample: Sample, equations: NormalEquations, problem: Problem, alphas: Floats, team: Team
) -> dict[int, Solutions]:
    """The targets that meet the tolerance in one go. Python would take longer than each solve."""
    varies = equations.squares > 0
    sizes = np.sqrt(np.where(varies, equations.squares, 1))
    products, units = equations.side / sizes[:, None], equations.units.coef * sizes
    penalty = ScaledPenalty(_Target(sample, equations, 0), problem, Units(np.zeros(1)))

    def solve(some: slice, team: Team) -> tuple[Floats, Floats]:
        losses: list[Loss] = [
            MomentLoss(equations.matrix, row[None], squares, sample.n_rows, team, sample.screened)
            for row, squares in zip(products[some], varies[some].tolist(), strict=True)
        ]
        penalties = [CorePenalty(l1, penalty.l2) for l1 in penalty.l1 / units[some, None]]
        return solve_each(
            losses, penalties, alphas[some].copy(), team, tol=problem.tol, max_iter=problem.max_iter
        )

    step = max(1, min(MOST_AT_ONCE, HELD_CELLS // equations.matrix.size))
    parts = share_out(solve, [slice(k, k + step) for k in range(0, len(alphas), step)], team)
    coefs = np.concatenate([part[0] for part in parts]) * sample.factor * units[:, None]
    gaps, losses, steps = np.concatenate([part[1] for part in parts], axis=1)[..., None]
    intercepts = (equations.units.intercept - coefs @ sample.centre)[:, None, None]
    nulls, deviances = varies * units**2, 2 * losses * units[:, None] ** 2

    def model(k: int) -> Solutions:
        columns = coefs[k].nonzero()[0]
        return Solutions(
            float(nulls[k]),
            columns,
            sample.spread[columns],
            sample.mean[columns],
            alphas=alphas[k : k + 1].copy(),
            coefs=coefs[k].take(columns)[None, None],
            intercepts=intercepts[k],
            gaps=gaps[k],
            deviances=deviances[k],
            steps=steps[k],
        )

    return {k: model(k) for k in np.flatnonzero(gaps <= problem.tol).tolist()}
