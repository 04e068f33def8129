"""Each target's estimate and its sandwich variance, in a model with that target's own controls.

Let z be the vector in the span of those columns with z'Hx = 1 for the target and 0 for the others.
The estimate is b + z'residual: one Newton step from the shared fit, which is exact for squared
error. If q runs over an H-orthonormal basis, z is the sum of q times q's coefficient on the target.
"""

from typing import NamedTuple

import numpy as np

from _regfast.base.team import Team
from regfast._inference.clusters import Clusters
from regfast._inference.expansion import SINGULAR, Expansion
from regfast._inference.selection import Selection
from regfast._solvers.samples import RowSample
from regfast._threads import share_out
from regfast._types import Floats, Ints

INVOLVED = 1e-4  # a column's part in a unit vector of the null space
ROUNDING = 1e-13  # of y's spread: an exact fit is no surer than this
# With fewer degrees of freedom than this, a sandwich below the model's variance is likely chance.
TRUST, TRUST_IF_KNOWN = 5, 30  # the second if the family has no dispersion to estimate
BLOCK_CELLS = 1 << 19


class Estimates(NamedTuple):
    """In the data's units."""

    estimate: Floats
    se: Floats
    freedom: Floats  # of Student's t
    collinear: dict[int, list[int]]  # for a target that others determine, those others


class Debiaser:
    def __init__(self, sample: RowSample, selection: Selection, clusters: Clusters) -> None:
        self.sample, self.selection, self.clusters = sample, selection, clusters
        self.at = Expansion(sample, selection.fit)
        cells = self.at.cells(selection.shared)
        self.mixing, self.null = self.at.whitened(cells)
        self.basis = self.mixing @ cells
        if sample.family.has_intercept:
            self.basis = np.vstack([self.basis, np.full(sample.n_rows, self.at.total**-0.5)])
            self.mixing = np.pad(self.mixing, ((0, 1), (0, 0)))
        self.weighed = self.at.weigh(self.basis)
        self.leverage = np.einsum("ki,ki->i", self.basis, self.basis) * self.at.curvature
        self.step = self.basis @ self.at.residual @ self.basis

    def estimates(self, targets: Ints, team: Team) -> Estimates:
        """Targets with equally many columns of their own are worked on together."""
        fit, shared, p = self.selection.fit, self.selection.shared, len(self.sample.factor)
        known = set(shared.tolist())
        own = self.selection.own or [shared[:0]] * len(targets)
        extras = [
            sorted({j, *columns.tolist()} - known)
            for j, columns in zip(targets.tolist(), own, strict=True)
        ]
        sizes, batches = np.array(list(map(len, extras))), []
        for size in np.unique(sizes):
            places = np.flatnonzero(sizes == size)
            most = max(16, BLOCK_CELLS // (self.sample.n_rows * (size + 1)))
            batches += np.array_split(places, -(-len(places) // most))

        def run(places: Ints, team: Team) -> Estimates:
            team.report()
            columns, slack = np.array([extras[k] for k in places], np.intp), self.selection.slack
            return self._batch(targets[places], columns, None if slack is None else slack[places])

        parts, back = share_out(run, batches, team), np.argsort(np.concatenate(batches))
        steps, se, freedom = np.hstack([part[:3] for part in parts])[:, back]
        start, unit = np.zeros(p), self.sample.factor[targets] * self.at.units.coef
        # The residual has lost a share of each signal and of the noise to the search for `shared`.
        unit *= 1 + self.selection.search / max(self.sample.n_rows - len(shared), 1)
        start[fit.columns] = fit.flat[0]
        collinear = {j: others for part in parts for j, others in part.collinear.items()}
        return Estimates(start[targets] + steps * unit, se * unit, freedom, collinear)

    def _batch(self, targets: Ints, extras: Ints, slack: Floats | None) -> Estimates:
        """The Newton steps, in the core's units. `extras` has a row for each target."""
        at, shared = self.at, self.selection.shared
        raw = at.cells(extras.ravel()).reshape(*extras.shape, self.sample.n_rows)
        overlaps = np.tensordot(raw, self.weighed.T, 1)
        cells = raw - np.tensordot(overlaps, self.basis, 1)
        mixing, null = self.at.whitened(cells)
        basis = mixing @ cells

        # What is left of each extra column is a mixture of that column and the shared ones.
        is_shared, is_extra = 1.0 * (targets[:, None] == shared), targets[:, None] == extras
        on_shared = is_shared @ self.mixing.T
        on_target = is_extra[:, :, None] - overlaps @ on_shared[:, :, None]
        z = on_shared @ self.basis + ((mixing @ on_target).mT @ basis)[:, 0]
        if slack is not None:
            own = (is_extra[:, None] @ cells)[:, 0]
            own /= np.vecdot(own, at.weigh(own))[:, None] + SINGULAR * at.total
            others = raw * ~is_extra[:, :, None]
            z = self._relaxed(z, on_shared @ self.basis + own, others, slack[:, None])

        collinear, hidden, lost = {}, is_shared @ self.null.T, (null @ on_target)[:, :, 0]
        for k in np.flatnonzero(np.abs(np.hstack([hidden, lost])).max(1, initial=0) > INVOLVED):
            mine = lost[k] @ null[k]
            parts = np.append(hidden[k] @ self.null - mine @ overlaps[k] @ self.mixing, mine)
            involved = np.append(shared, extras[k])[np.abs(parts) > INVOLVED * np.abs(parts).max()]
            collinear[int(targets[k])] = sorted(set(involved.tolist()) - {targets[k]})
        return Estimates(z @ at.residual, *self._errors(z, basis), collinear)

    def _relaxed(self, z: Floats, plain: Floats, others: Floats, slack: Floats) -> Floats:
        """Moves z towards the `plain` one, which ignores the target's own `others`.

        As in the debiased lasso, z'Hx may then be slightly off 0 for those. They did not predict y,
        so a sum of at most `slack` brings a bias of order 1 / n, and saves much of their variance.
        """
        leaks = np.abs(others @ self.at.weigh(plain)[:, :, None]).sum(axis=1)
        return z + slack / np.maximum(leaks + 1e-300, slack) * (plain - z)

    def _errors(self, z: Floats, basis: Floats) -> tuple[Floats, Floats]:
        """Standard errors and their degrees of freedom.

        In least squares a row's squared score is divided by 1 - its leverage (HC2). Otherwise it is
        by the square of that, as in a jackknife; a cluster's leverage is taken along z. The degrees
        of freedom are Satterthwaite's, which are few if a few rows or clusters decide the estimate.
        """
        at, sums = self.at, self.clusters.sums
        moved = at.curvature * (self.step + ((basis @ at.residual)[:, None] @ basis)[:, 0])
        scores, weighed = sums(at.scores(z) - z * moved), z * at.curvature
        leverage = self.leverage + np.einsum("bki,bki->bi", basis, basis) * at.curvature
        left = np.maximum(self.sample.n_rows - leverage.sum(axis=1), 1e-300)
        if self.clusters.members is not None:
            reach = np.square(sums(basis * weighed[:, None])).sum(axis=1)
            reach += [np.square(sums(self.basis * each)).sum(axis=0) for each in weighed]
            leverage = reach / (sums(z * weighed) + 1e-300)
        power = 1 if at.family.quadratic and self.clusters.members is None else 2

        dispersion = np.full(len(z), 1 / at.units.loss)
        if at.family.has_dispersion and at.family.by_rows:
            pearson = np.square(at.residual - moved) / np.maximum(at.curvature * at.shares, 1e-300)
            dispersion = pearson.sum(axis=1) / left
        expected = sums(z * weighed * at.shares) * dispersion[:, None]
        # A cluster that is fitted exactly says nothing of its own variance.
        exact = leverage > 1 - 1e-6
        squares = np.square(scores) / np.maximum(1 - leverage, 1e-6) ** power
        robust = np.where(exact, expected, squares).sum(axis=1)
        model = expected.sum(axis=1)
        evenness = np.square(expected / (model[:, None] + 1e-300)).sum(axis=1)
        freedom = np.clip(1 / (evenness + 1e-300), 1, np.minimum(left, self.clusters.count - 1))
        trust = TRUST if at.family.has_dispersion else TRUST_IF_KNOWN
        variance = robust + np.maximum(model - robust, 0) * trust / (trust + freedom)
        return np.sqrt(variance + ROUNDING**2 * (z * weighed).sum(axis=1)), freedom
