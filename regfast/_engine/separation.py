"""Names separation: an unpenalised fit whose best coefficients are infinite."""

from dataclasses import replace

import numpy as np

from _regfast.base.team import Team
from regfast._data import Data
from regfast._engine.fitter import solve_sample
from regfast._engine.predict import linear_predictors
from regfast._engine.samples import whole_sample
from regfast._engine.solutions import Solutions
from regfast._families import Gaussian
from regfast._settings import Settings
from regfast._types import Floats
from regfast._warnings import warn


def warn_if_separated(path: Solutions, data: Data, settings: Settings) -> None:
    """Extreme predictions are only suspicious. They are separation if they grow as tol shrinks."""
    if isinstance(data.family, Gaussian):
        return
    if path.alphas[-1] > 0 and settings.factors(data.X.shape[1]).all():
        return
    rows, last = np.flatnonzero(data.weights), path.take(slice(-1, None))
    eta = linear_predictors(data, last, rows)
    if not data.family.diverges(data.y[:, rows], eta):
        return
    team, finer = Team(1), sharpened(settings, path.alphas)
    further = linear_predictors(
        data, solve_sample(whole_sample(data, finer, team), finer, team), rows
    )
    warn_if_growing(np.ptp(further - eta))


def sharpened(settings: Settings, alphas: Floats) -> Settings:
    """For solving the last penalty again, much more finely."""
    return replace(settings, alphas=alphas[-1:], tol=settings.tol * 1e-4)


def warn_if_growing(growth: float) -> None:
    """`growth` is the range of the changes that `sharpened` made to the linear predictors."""
    if growth > 2:
        warn(
            "some rows are perfectly separated by the unpenalised features, so the best "
            "coefficients are infinite and those returned are arbitrarily large. This is called "
            "separation; use a positive alpha, and penalise those features."
        )
