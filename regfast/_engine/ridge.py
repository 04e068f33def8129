"""Ridge regression and least squares by one decomposition for the whole grid."""

import numpy as np

from _regfast.base.team import Team
from regfast._engine.penalties import strengths
from regfast._engine.samples import RowSample, Sample
from regfast._engine.solutions import Solutions, in_user_units
from regfast._engine.spectrum import EPSILON, Products, Root, Spectrum
from regfast._families import Gaussian
from regfast._settings import Settings
from regfast._types import Floats

LARGEST_SPARSE = 1000  # past this many rows and columns, iterating on sparse data is faster
MARGIN = 100  # the grid runs this far past each end of the spectrum


def can_decompose(sample: Sample, settings: Settings, unpenalised: bool) -> bool:
    """Whether the ridge problem, or least squares, is one for a decomposition."""
    n, p = sample.n_rows, len(sample.factor)
    if settings.limits(p) is not None or not isinstance(sample.family, Gaussian):
        return False
    if not isinstance(sample, RowSample):
        return True
    if settings.form != "auto":
        return False
    if not sample.data.is_sparse:
        return min(n, p) <= sample.largest_gram
    root_fits = min(n, p) * p <= sample.largest_gram**2 / 4
    if unpenalised or not settings.factors(p).all():
        return root_fits
    return min(n, p) <= (LARGEST_SPARSE if settings.n_alphas > 1 else LARGEST_SPARSE / 4)


class RidgeFit:
    def __init__(self, sample: Sample, settings: Settings, team: Team) -> None:
        self.sample, self.settings, self.team = sample, settings, team
        quadratic = strengths(sample, settings)[1]
        self.columns = np.flatnonzero(quadratic < np.inf).astype(np.intc)
        with np.errstate(divide="ignore"):
            self.scale = quadratic[self.columns] ** -0.5
        self.spectrum: Spectrum
        if not len(self.columns) or self.scale.max() == np.inf:
            least = 1.0 if isinstance(settings.alphas, int) else settings.alphas[-1]
            self.spectrum = Root(sample, self.columns, self.scale, team, least)
            return
        self.spectrum = Products(sample, self.columns, self.scale, team)
        lone = not settings.spectrum and np.shape(settings.alphas) == (1,)
        if not (lone and self.spectrum.resolves(settings.alphas[0])):
            self.spectrum.decompose()

    def span(self) -> tuple[float, float]:
        """The largest and the smallest penalty of the default grid."""
        values = self.spectrum.values
        if not values.any() or MARGIN * values[-1] < 1e-6 * self.scale.min() ** 2:
            return 1.0, 1e-4  # the unpenalised columns leave nothing but rounding
        weakest = values[values > values[-1] * EPSILON * len(values)][0]
        weakest = min(weakest, self.scale.min() ** 2 * max(1, len(self.columns) / len(values)))
        return MARGIN * values[-1], max(weakest / MARGIN, 1e-6 * self.scale.min() ** 2)

    def resolve(self, alpha: float) -> Spectrum:
        """A decomposition that is accurate down to this penalty."""
        if not self.spectrum.resolves(alpha):
            self.spectrum = Root(self.sample, self.columns, self.scale, self.team, alpha)
        return self.spectrum

    def solve(self, alphas: Floats) -> Solutions:
        spectrum = self.resolve(alphas.min())
        coefs, losses, excesses = spectrum.fit(alphas)
        self.team.n_solved += len(alphas)
        units, freedoms, extremes = spectrum.units, None, None
        if self.settings.spectrum:
            freedoms = (spectrum.values / (spectrum.values + alphas[:, None])).sum(axis=1)
            freedoms += spectrum.free_rank if isinstance(spectrum, Root) else 0
            freedoms *= self.sample.n_outputs
            values = spectrum.values
            singular = not 0 < len(values) == np.isfinite(self.scale).sum()
            extremes = 0.0 if singular else values[0], values.max(initial=0)
        return Solutions(
            spectrum.squares * units.loss,
            self.columns,
            1 / self.sample.factor[self.columns],
            alphas,
            *in_user_units(self.sample, units, self.columns, coefs, 0.0),
            2 * excesses / (spectrum.squares or 1),
            2 * losses * units.loss,
            np.ones(len(alphas)),
            freedoms,
            extremes,
        )
