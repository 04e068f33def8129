"""Sets the compiled path driver to work on a sample."""

import numpy as np

from _regfast.base.team import Team
from _regfast.path.driver import PathSolver
from _regfast.penalty.penalty import Penalty
from regfast._engine import twins
from regfast._engine.samples import MomentSample, Sample
from regfast._engine.solutions import Solutions, in_user_units, strengths
from regfast._settings import Settings
from regfast._types import Floats

NEARLY_RIDGE = 0.01  # below this l1_ratio, the first entry is far above any useful penalty


class IterativeFit:
    def __init__(self, sample: Sample, settings: Settings, team: Team) -> None:
        self.sample, self.settings, self.team = sample, settings, team
        self.limits = settings.limits(len(sample.factor))
        loss, self.units = sample.loss(team)
        self.solver = PathSolver(
            loss,
            self._penalty(intercepts=sample.intercept and not loss.quadratic),
            team,
            tol=settings.tol,
            max_iter=settings.max_iter,
            most_stored=sample.largest_gram,
            form=settings.form,
        )

    def _penalty(self, intercepts: bool) -> Penalty:
        """Squared error needs no coordinates for its intercepts, since centring removes them."""
        sample, units, ratio = self.sample, self.units, self.settings.l1_ratio
        linear, quadratic = strengths(sample, self.settings)
        if ratio == 1:
            linear[twins.redundant(sample.prints, linear, self.limits)] = np.inf
        excluded = linear == np.inf
        l1 = np.where(excluded, 0, linear) * (ratio * units.coef / units.loss)
        self.l2 = np.where(excluded, 0, quadratic) * ((1 - ratio) * units.coef**2 / units.loss)
        l1[excluded] = np.inf
        arrays = [(l1, 0.0), (self.l2, 0.0)]
        if self.limits is not None:
            scale = 1 / (np.where(excluded, 1, sample.factor) * units.coef)
            self.core_limits = [side * scale for side in self.limits]
            arrays += zip(self.core_limits, (-np.inf, np.inf), strict=True)
        if intercepts:
            arrays = [(np.append(values, last), last) for values, last in arrays]
        k = sample.n_outputs
        return Penalty(*(values if k == 1 else np.repeat(values, k) for values, _ in arrays))

    def span(self) -> tuple[float, float]:
        """The largest and the smallest penalty of the default grid."""
        wide = self.sample.n_rows < len(self.l2)
        eps, ratio = 1e-2 if wide else 1e-4, self.settings.l1_ratio
        top = self.solver.alpha_max
        if ratio >= NEARLY_RIDGE or not self.l2.any():
            return top or 1.0, (top or 1.0) * eps
        # Ridge shrinks a direction by half where alpha equals its eigenvalue. These sum to:
        variances = 1 / self.l2[self.l2 > 0]
        typical = variances.sum() / self.sample.n_rows / 10 if wide else variances.min()
        top = top or 10 * variances.sum()
        return top, eps * min(top, typical)

    def solve(self, alphas: Floats) -> Solutions:
        most = self.settings.max_nonzero
        most = 2**31 - 1 if most is None else min(most * self.sample.n_outputs, 2**31 - 1)
        self.solver.solve(alphas, most)
        columns, coefs, intercepts, gaps, losses, steps = self.solver.solutions()
        spoilt = (gaps > self.settings.tol) & (steps < self.settings.max_iter)
        if isinstance(self.sample, MomentSample) and spoilt.any():
            # Cross-products square the condition number; true residuals do not.
            rows = self.sample.by_rows(self.team)
            if rows is not None:
                return IterativeFit(rows, self.settings, self.team).solve(alphas)
        held = [] if self.limits is None else [coefs == side[columns] for side in self.core_limits]
        coefs, intercepts = in_user_units(self.sample, self.units, columns, coefs, intercepts)
        if self.limits is not None:  # a change of units must not round a coefficient off its bound
            for at_bound, side in zip(held, self.limits, strict=True):
                np.copyto(coefs, side[columns], where=at_bound)
            np.clip(coefs, *(side[columns] for side in self.limits), out=coefs)
        return Solutions(
            2 * self.solver.null_loss * self.units.loss,
            columns,
            1 / self.sample.factor[columns],
            alphas[: len(gaps)],
            coefs,
            intercepts,
            gaps,
            2 * losses * self.units.loss,
            steps,
        )
