"""Sets the compiled path driver to work on a sample."""

import numpy as np

from _regfast.base.team import Team
from _regfast.path.driver import PathSolver
from regfast._engine.penalties import CorePenalty, default_eps, ridge_span
from regfast._engine.samples import MomentSample, Sample
from regfast._engine.solutions import Solutions, in_user_units, joined
from regfast._settings import Settings
from regfast._types import Floats, Ints

NEARLY_RIDGE = 0.01  # below this l1_ratio, the first entry is far above any useful penalty


class IterativeFit:
    """With `only`, it is for `refit` on subsets of those columns."""

    def __init__(
        self, sample: Sample, settings: Settings, team: Team, only: Ints | None = None
    ) -> None:
        self.sample, self.settings, self.team = sample, settings, team
        loss, self.units = sample.loss(team, may_screen=only is None)
        self.penalty = CorePenalty(sample, settings, self.units)
        # Centring alone takes care of the intercepts of squared error.
        self.intercepts = sample.intercept and sample.family.has_intercept and not loss.quadratic
        l1 = None
        if only is not None:
            l1 = np.full(len(sample.factor), np.inf)
            l1[only] = 1
        self.solver = PathSolver(
            loss,
            self.penalty.build(self.intercepts, l1),
            team,
            tol=settings.tol,
            max_iter=settings.max_iter,
            most_stored=sample.largest_gram,
            form=settings.form,
        )

    def span(self) -> tuple[float, float]:
        """The largest and the smallest penalty of the default grid."""
        l2, top = self.penalty.l2, self.solver.alpha_max
        if self.settings.l1_ratio < NEARLY_RIDGE and l2.any():
            return ridge_span(l2, self.sample.n_rows, top)
        return top or 1.0, (top or 1.0) * default_eps(self.sample.n_rows, len(l2))

    def solve(self, alphas: Floats) -> Solutions:
        most = self.settings.max_nonzero
        most = 2**31 - 1 if most is None else min(most * self.sample.n_outputs, 2**31 - 1)
        self.solver.solve(alphas, most)
        solutions = self._collect(alphas)
        spoilt = (solutions.gaps > self.settings.tol) & (solutions.steps < self.settings.max_iter)
        if isinstance(self.sample, MomentSample) and np.count_nonzero(spoilt):
            # Cross-products square the condition number; true residuals do not.
            rows = self.sample.by_rows(self.team)
            if rows is not None:
                return IterativeFit(rows, self.settings, self.team).solve(alphas)
        return solutions

    def refit(self, path: Solutions) -> Solutions:
        """The unpenalised fit on each support; from where that is infinite, the path itself."""
        sample, units, (n_alphas, k, _) = self.sample, self.units, path.coefs.shape
        starts = np.zeros((n_alphas, len(sample.factor) + self.intercepts, k))
        scaled = path.coefs / (sample.factor[path.columns] * units.coef)
        starts[:, path.columns] = scaled.swapaxes(1, 2)
        if self.intercepts:
            starts[:, -1] = path.intercepts + path.coefs @ sample.centre[path.columns]
            starts[:, -1] -= units.intercept
        self.solver.refit(starts.reshape(n_alphas, -1))
        refitted = self._collect(path.alphas)
        return joined(refitted, path.take(slice(len(refitted.alphas), None)))

    def _collect(self, alphas: Floats) -> Solutions:
        columns, coefs, intercepts, gaps, losses, steps = self.solver.solutions()
        if self.sample.family.relative and not self.penalty.limits:
            # Only the penalty ties a column's coefficients down; without one, they sum to 0.
            strength = np.outer(
                alphas[: len(gaps)] > 0, (self.penalty.l1 + self.penalty.l2)[columns] > 0
            )
            coefs -= coefs.mean(axis=1, keepdims=True) * ~strength[:, None, :]
        held = [coefs == side[columns] for side in self.penalty.limits]
        coefs, intercepts = in_user_units(self.sample, self.units, columns, coefs, intercepts)
        if (limits := self.penalty.user_limits) is not None:
            # A change of units must not round a coefficient off its bound.
            for at_bound, side in zip(held, limits, strict=True):
                np.copyto(coefs, side[columns], where=at_bound)
            np.clip(coefs, limits[0][columns], limits[1][columns], out=coefs)
        return Solutions(
            2 * self.solver.null_loss * self.units.loss,
            columns,
            1 / self.sample.factor[columns],
            alphas[: len(gaps)],
            coefs,
            intercepts,
            gaps,
            2 * np.maximum(losses, 0) * self.units.loss,
            steps,
        )
