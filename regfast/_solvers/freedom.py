"""Ridge's degrees of freedom where X is too large to decompose.

They are the trace of M / (M + alpha), for M = A'A or AA'. The trace is a mean of z' f(M) z over
random signs z, and a few Lanczos steps from z give that for every alpha, by Gauss quadrature.
"""

from itertools import islice

import numpy as np

from _regfast.base.team import Team
from regfast._data.operator import Array
from regfast._penalty import Penalty
from regfast._solvers.krylov import lanczos
from regfast._solvers.penalties import strengths
from regfast._solvers.samples import RowSample
from regfast._types import Floats

STEPS = 40
QUADRATURE = 0.003  # the error at which they stop, as a share of the trace
PROBED_CELLS = 16_000  # in all the probes; the trace is then within about 1%
FEWEST_PROBES, MOST_PROBES = 2, 64


def estimated_freedoms(sample: RowSample, penalty: Penalty, alphas: Floats, team: Team) -> Floats:
    """An unpenalised column counts as one."""
    quadratic = strengths(sample, penalty)[1]
    columns, n_free = np.flatnonzero((quadratic > 0) & (quadratic < np.inf)), np.sum(quadratic == 0)
    Z, roots = sample.view(columns, quadratic[columns] ** -0.5).operator(team), sample.view().roots
    size, roots = min(sample.n_rows, len(columns)), roots[:, None]

    def by_rows(vectors: Array) -> Array:
        coefs = Z.transposed_times(vectors * roots)
        coefs[-1] = 0  # there is no intercept
        return Z.times(coefs) * roots

    def by_columns(vectors: Array) -> Array:
        coefs = np.zeros((len(quadratic) + 1, vectors.shape[1]))
        coefs[columns] = vectors
        return Z.transposed_times(Z.times(coefs) * roots**2)[columns]

    traces = np.zeros(len(alphas))
    if size and len(alphas):
        count = int(np.clip(PROBED_CELLS // size, FEWEST_PROBES, MOST_PROBES))
        signs = np.random.default_rng(0).choice([-1, 1], (size, count)) / size**0.5
        steps = lanczos(by_rows if size < len(columns) else by_columns, signs, alphas)
        for k, step in enumerate(islice(steps, min(STEPS, size))):
            # The sum is 1 - alpha * the gains, whose first term must not cancel.
            traces += (step.gain * (-alphas[:, None] if k else step.diagonal)).mean(axis=1) * size
            if np.all(step.left.mean(axis=1) * size <= QUADRATURE * traces):
                break
            team.report()
    return np.minimum(traces + n_free, sample.n_rows - sample.intercept) * sample.n_outputs
