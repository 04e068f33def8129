"""Ridge regression and least squares by one decomposition for the whole grid."""

from typing import Any

import numpy as np

from _regfast.base.products import product
from _regfast.base.team import Team
from regfast._problem import Problem
from regfast._records.factored import Factored
from regfast._records.solutions import Solutions
from regfast._solvers.penalties import ridge_span, strengths
from regfast._solvers.samples import Sample
from regfast._solvers.spectrum import Fits, Products, Root, Spectrum
from regfast._threads import spans
from regfast._types import Floats

MANY_OUTPUTS = 8
LARGEST_SPARSE = 1000  # past this many rows and columns, iterating on sparse data is faster


def can_decompose(sample: Sample, problem: Problem, unpenalised: bool) -> bool:
    """Whether the ridge problem, or least squares, is one for a decomposition."""
    n, p = sample.n_rows, len(sample.factor)
    if problem.penalty.limits is not None or not sample.family.quadratic:
        return False
    if not sample.held:
        return True
    if problem.form != "auto":
        return False
    if sample.held.data.X.is_full:
        return min(n, p) <= sample.largest_gram
    if unpenalised or not problem.penalty.factors.all():
        return min(n, p) * p <= sample.largest_gram**2 / 4
    size = min(n, p)
    if problem.n_alphas == 1:
        return size <= LARGEST_SPARSE / 4
    beats_lanczos = sample.n_outputs > 1 or size**3 < 1000 * sample.held.data.X.cells
    return size <= LARGEST_SPARSE / (1 if beats_lanczos else 2)


class RidgeFit:
    def __init__(self, sample: Sample, problem: Problem, team: Team) -> None:
        self.sample, self.problem, self.team = sample, problem, team
        self.l2 = strengths(sample, problem.penalty)[1]
        self.columns = np.flatnonzero(self.l2 < np.inf)
        with np.errstate(divide="ignore"):
            self.scale = self.l2[self.columns] ** -0.5
        self.spectrum: Spectrum
        if not len(self.columns) or self.scale.max() == np.inf:
            least = 1.0 if problem.has_own_grid else problem.alphas[-1]
            self.spectrum = Root(sample, self.columns, self.scale, team, least)
            return
        self.spectrum = products = Products(sample, self.columns, self.scale, team)
        lone = not problem.spectrum and np.shape(problem.alphas) == (1,)
        if not (lone and products.resolves(problem.alphas[0])):
            products.decompose()

    def span(self) -> tuple[float, float]:
        return ridge_span(self.l2, self.sample.n_rows)

    def resolve(self, alpha: float) -> Spectrum:
        """A decomposition that is accurate down to this penalty."""
        if not self.spectrum.resolves(alpha):
            self.spectrum = Root(self.sample, self.columns, self.scale, self.team, alpha)
        return self.spectrum

    def factored(self, alphas: Floats) -> Solutions | None:
        """For many outputs and penalties, whose coefficients would dwarf X."""
        spectrum = self.resolve(alphas.min())
        if self.sample.n_outputs < MANY_OUTPUTS or len(alphas) < 2 or self.problem.max_nonzero:
            return None
        if (gaps := spectrum.blurring(alphas)) is None or gaps.max() > self.problem.tol:
            return None
        basis, values, along, squares = spectrum.right_vectors()
        basis *= self.scale
        shifted = values + alphas[:, None]
        gains = (shifted + alphas[:, None]) / shifted * (squares / shifted)
        runs = (np.square(along[some]) for some in spans(len(along), len(values), 64))
        explained = np.vstack([product(run, gains.T, self.team) for run in runs]).T
        errors, unit = np.maximum(spectrum.by_output - explained, 0), spectrum.units.loss
        coefs: Any = Factored(  # type: ignore[abstract]
            alphas, along, values, basis, spectrum.by_output * unit, errors * unit
        )
        return self._path(alphas, Fits(coefs, errors.sum(axis=1) / 2, gaps * spectrum.squares / 2))

    def solve(self, alphas: Floats) -> Solutions:
        return self.factored(alphas) or self._path(alphas, self.spectrum.fit(alphas))

    def _path(self, alphas: Floats, fits: Fits) -> Solutions:
        spectrum, (coefs, losses, excesses) = self.spectrum, fits
        self.team.n_solved += len(alphas)
        freedoms, extremes = None, None
        if self.problem.spectrum:
            values = spectrum.values
            freedoms = (values / (values + alphas[:, None])).sum(axis=1) + spectrum.free_rank
            freedoms *= self.sample.n_outputs
            singular = not 0 < len(values) == np.isfinite(self.scale).sum()
            extremes = 0.0 if singular else values[0], values.max(initial=0)
        return self.sample.solutions(
            spectrum.units,
            self.columns,
            coefs,
            0.0,
            alphas=alphas,
            gaps=2 * excesses / (spectrum.squares or 1),
            steps=np.ones(len(alphas)),
            losses=losses,
            null_loss=spectrum.squares / 2,
            freedoms=freedoms,
            eigenvalue_range=extremes,
        )
