"""Ridge for the other families on wide dense data, in as many dimensions as there are rows.

An L2 penalty keeps the coefficients in the span of the rows. With A A' = U S^2 U' as in `spectrum`,
the fit on the columns of U S / sqrt(w) has the same objective, and b = A' U S^-1 theta.
"""

from dataclasses import dataclass, replace

import numpy as np

from _regfast.base.team import Team
from regfast._data import Data
from regfast._engine.iterative import IterativeFit
from regfast._engine.penalties import CorePenalty, ridge_span, strengths
from regfast._engine.samples import RowSample, Sample, whole_sample
from regfast._engine.solutions import Solutions, in_user_units
from regfast._engine.spectrum import Products
from regfast._families import Gaussian, Units
from regfast._settings import Settings
from regfast._types import Floats

# Past so many rows, in all and for each penalty, A A' costs more than iterating on A.
MOST_ROWS, ROWS_PER_ALPHA = 700, 60


def suits_row_space(sample: Sample, settings: Settings) -> bool:
    p = len(sample.factor)
    return bool(
        isinstance(sample, RowSample)
        and not (sample.data.is_sparse or isinstance(sample.family, Gaussian))
        and (settings.l1_ratio, settings.form) == (0, "auto")
        and sample.n_rows <= min(MOST_ROWS, ROWS_PER_ALPHA * (settings.n_alphas + 3))
        and settings.limits(p) is None
        and sample.shares.min() > 1e-8 * sample.shares.max()
        and (quadratic := strengths(sample, settings)[1]).all()
        and np.isfinite(quadratic).sum() >= 4 * sample.n_rows
    )


@dataclass
class RowSpaceFit:
    sample: Sample
    settings: Settings
    team: Team

    def span(self) -> tuple[float, float]:
        units = self.sample.loss(self.team, may_screen=False)[1]
        return ridge_span(CorePenalty(self.sample, self.settings, units).l2, self.sample.n_rows)

    def solve(self, alphas: Floats) -> Solutions:
        sample, settings, team = self.sample, self.settings, self.team
        assert isinstance(sample, RowSample)
        quadratic = strengths(sample, settings)[1]
        columns = np.flatnonzero(quadratic < np.inf).astype(np.intc)
        spectrum = Products(sample, columns, quadratic[columns] ** -0.5, team)
        spectrum.decompose()
        if not (alphas[-1] > 0 and spectrum.resolves(0)):  # or digits would be lost
            return IterativeFit(sample, settings, team).solve(alphas)
        assert spectrum.vectors is not None
        lengths, data = np.sqrt(spectrum.values), sample.data
        features = spectrum.vectors * lengths / np.sqrt(sample.shares)[:, None]
        offset = None if data.offset is None else sample.take(data.offset)
        reduced = Data(
            features, sample.take(data.y), sample.shares, offset, data.family, data.classes
        )
        plain = replace(
            settings, standardize=False, penalty_factor=None, feature_groups=None, summed=False
        )
        path = IterativeFit(whole_sample(reduced, plain, team), plain, team).solve(alphas)

        n_alphas, k, _ = path.coefs.shape
        thetas = path.coefs.reshape(n_alphas * k, len(path.columns))
        duals = thetas @ (spectrum.vectors / lengths)[:, path.columns].T
        coefs = (spectrum.transposed_times(duals) * spectrum.scale).reshape(
            n_alphas, k, len(columns)
        )
        coefs, intercepts = in_user_units(
            sample, Units(np.zeros(k)), columns, coefs, path.intercepts
        )
        spreads = 1 / sample.factor[columns]
        return replace(path, columns=columns, spreads=spreads, coefs=coefs, intercepts=intercepts)
