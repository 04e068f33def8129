"""Fits the same data under many weightings of its rows, without a copy of X for any."""

from collections.abc import Callable, Iterable, Iterator
from itertools import islice
from typing import TypeVar

from _regfast.base.team import Team
from regfast._data import Data
from regfast._engine.samples import SURVEY_CELLS, Sample, row_samples, suits_moments, whole_sample
from regfast._settings import Settings
from regfast._threads import share_out
from regfast._types import Floats

Result = TypeVar("Result")

MOST_REPEATS = 100_000
NARROW = 100  # columns; up to here, cross-products are the faster way even to a short path


def each_weighting(
    task: Callable[[Sample, Team], Result],
    weightings: Iterable[Floats],
    data: Data,
    settings: Settings,
    team: Team,
    most: int = MOST_REPEATS,
) -> Iterator[Result]:
    """The task's results in order. At `most` this many samples share one pass over X."""

    def from_moments(weights: Floats, team: Team) -> Result:
        return task(whole_sample(data.reweighted(weights), settings, team), team)

    by_moments = suits_moments(data, settings, team)
    by_moments &= settings.max_nonzero is None or data.X.shape[1] <= NARROW
    size = max(2 * team.size, min(most, SURVEY_CELLS // max(data.X.shape)))
    remaining = iter(weightings)
    while batch := list(islice(remaining, size)):
        if by_moments:
            yield from share_out(from_moments, batch, team)
        else:
            yield from share_out(task, row_samples(data, batch, settings, team), team)
