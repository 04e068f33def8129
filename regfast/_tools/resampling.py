"""Fits the same data under many weightings of its rows, without a copy of X for any."""

from collections.abc import Callable, Iterable, Iterator
from itertools import islice
from typing import Any, TypeVar

import numpy as np

from _regfast.base.team import Team
from regfast import _checks as check
from regfast._data import Data, Given, prepare
from regfast._engine.samples import SURVEY_CELLS, Sample, row_samples, suits_moments, whole_sample
from regfast._settings import Settings
from regfast._threads import share_out
from regfast._types import Floats

Result = TypeVar("Result")

MOST_REPEATS = 100_000
NARROW = 100  # columns; up to here, cross-products are the faster way even to a short path


def in_memory(given: Given, settings: Settings, tool: str) -> tuple[Data, Settings]:
    """`prepare`, for a tool that reads its rows many times."""
    if check.is_lazy(given.X):
        raise TypeError(f"{tool} needs X in memory; call .compute() on it, or on a sample of it")
    if settings.has_transformer:  # fitted once, it would carry every row's y into every sample
        raise ValueError(f"{tool} does not support a transformer as preprocess; transform X first")
    return prepare(given, settings)


def generator(random_state: Any) -> np.random.Generator:
    try:
        if isinstance(random_state, np.random.RandomState):
            random_state = random_state.randint(2**31)
        return np.random.default_rng(random_state)
    except (TypeError, ValueError) as error:
        raise ValueError(
            f"random_state must be None, a whole number from 0 or a generator, not {random_state!r}"
        ) from error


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
