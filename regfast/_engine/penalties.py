"""Turns the user's penalty into the core's, which acts on standardised coefficients."""

import numpy as np

from _regfast.penalty.groups import GroupPenalty
from _regfast.penalty.penalty import Penalty
from regfast._engine import twins
from regfast._engine.samples import Sample
from regfast._families import Units
from regfast._settings import Settings
from regfast._types import Floats, Ints


def strengths(sample: Sample, settings: Settings) -> tuple[Floats, Floats]:
    """Each column's factors on |b| and on b^2 / 2, for the standardised coefficient b.

    They leave out `l1_ratio`, and are infinite for a column that is constant or excluded.
    """
    linear = settings.factors(len(sample.factor))
    if settings.summed:
        linear /= sample.weight
    linear[sample.factor == 0] = np.inf
    if settings.standardize:
        return linear, linear
    factor = np.where(sample.factor == 0, 1, sample.factor)
    return linear * factor, linear * factor**2


def default_eps(n_rows: int, n_columns: int) -> float:
    """The default grid's smallest penalty over its largest."""
    return 1e-2 if n_rows < n_columns else 1e-4


def ridge_span(l2: Floats, n_rows: int, entry: float = 0.0) -> tuple[float, float]:
    """The ends of the default grid where the L2 term rules. `entry` is the first entry, if any."""
    wide = n_rows < len(l2)
    # Ridge shrinks a direction by half where alpha equals its eigenvalue. These sum to:
    variances = 1 / l2[l2 > 0]
    typical = variances.sum() / n_rows / 10 if wide else variances.min()
    top = entry or 10 * variances.sum()
    return top, default_eps(n_rows, len(l2)) * min(top, typical)


class CorePenalty:
    """`l1`, `l2` and `limits` are by column; `build` lays them out by coordinate."""

    def __init__(self, sample: Sample, settings: Settings, units: Units) -> None:
        self.sample, ratio, p = sample, settings.l1_ratio, len(sample.factor)
        self.groups, self.user_limits = settings.groups(p), settings.limits(p)
        linear, quadratic = strengths(sample, settings)
        sizes = 1 if self.groups is None else np.bincount(self.groups)[self.groups]
        if ratio == 1:
            alone = linear if self.groups is None else np.where(sizes == 1, linear, np.inf)
            linear[twins.redundant(sample, alone, self.user_limits, settings.tol)] = np.inf
        excluded = linear == np.inf
        self.l1 = np.where(excluded, 0, linear) * (np.sqrt(sizes) * ratio * units.coef / units.loss)
        self.l2 = np.where(excluded, 0, quadratic) * ((1 - ratio) * units.coef**2 / units.loss)
        self.l1[excluded] = np.inf
        self.limits = []
        if self.user_limits is not None:
            in_block = (sizes > 1) | (sample.family.grouped and sample.n_outputs > 1)
            if (in_block & np.isfinite(self.user_limits)).any():
                raise ValueError(
                    "bounds are not supported on coefficients that are penalised together: "
                    "with feature_groups, several responses or the grouped multinomial family"
                )
            scale = 1 / (np.where(excluded, 1, sample.factor) * units.coef)
            self.limits = [side * scale for side in self.user_limits]

    def build(self, intercepts: bool, l1: Floats | None = None) -> Penalty:
        """With `l1`, the plain lasso with those factors."""
        k = self.sample.n_outputs
        arrays = [self.l1 if l1 is None else l1, self.l2, *self.limits]
        if intercepts:
            arrays = list(map(np.append, arrays, (0, 0, -np.inf, np.inf)))
        if k > 1:
            arrays = [np.repeat(values, k) for values in arrays]
        if l1 is not None or (self.groups is None and (k == 1 or not self.sample.family.grouped)):
            return Penalty(*arrays)
        return GroupPenalty(self._blocks(k * intercepts), *arrays)

    def _blocks(self, n_intercepts: int) -> Ints:
        """Each coordinate's block. Columns that are excluded or have no L1 term stand alone."""
        p, k = len(self.l1), self.sample.n_outputs
        groups = np.arange(p)
        if self.groups is not None:
            labels = np.where((self.l1 > 0) & (self.l1 < np.inf), self.groups, p + groups)
            groups = np.unique(labels, return_inverse=True)[1]
        together = self.sample.family.grouped
        blocks = np.repeat(groups, k) if together else (groups[:, None] * k + np.arange(k)).ravel()
        return np.append(blocks, blocks.max() + 1 + np.arange(n_intercepts))
