"""What the path driver and the one fold loop ask of the data, wherever it is."""

from abc import ABC, abstractmethod
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, NamedTuple, TypeVar

import numpy as np

from _regfast.base.team import Team
from regfast._data.cross_products import CrossProducts
from regfast._data.data import Data
from regfast._datasets.trial import Test
from regfast._families import Outcome
from regfast._families.scores import Score, Tally
from regfast._problem import Problem
from regfast._records.context import Context
from regfast._records.solutions import Solutions
from regfast._solvers.samples import Sample
from regfast._threads import spans
from regfast._types import Floats, Ints
from regfast._warnings import warn

Result = TypeVar("Result")
Recall = Callable[[int], tuple[Ints, Floats]]  # held-out rows and their eta, at a place on the grid

CANCELLED = 1e-8  # of its terms: a smaller squared error from cross-products has lost its digits


class Plan(NamedTuple):
    """The options of `cv_path` that `fit_path` lacks. A `cv` of None is ten folds, or fewer."""

    cv: Any = 10
    scoring: Any = None
    random_state: Any = 0
    relax: bool = False
    on_fold: Any = (
        None  # is called with each fold's number, its `Path` and whether it lacks a class
    )
    prefers_loo: bool = False  # in place of `cv`, where that has a closed form
    insists: bool = False  # on that, however many rows must be refitted
    needs_pairs: bool = False  # the default stands in for `scoring` if a fold has just one row
    keep: bool = False


@dataclass
class Part:
    """Some rows, known by their cross-products, by a way to `tally` them, or by both."""

    weight: float
    sums: CrossProducts | None
    tally: Callable[[Test], Tally | None] | None

    def loss(self, test: Test) -> Floats:
        score, path = test.score, test.path._solutions
        tally = None
        if self.weight and test.means is not None and not score.needs_variance:
            tally = Tally(self.weight, test.means.reshape(len(path.alphas), -1))
        elif self.weight:
            tally = self._from_sums(test) or (self.tally and self.tally(test))
        shape = path.intercepts.shape[: 1 + score.by_output]
        return score.finish(tally) if tally else np.full(shape, np.nan)

    def _from_sums(self, test: Test) -> Tally | None:
        """The moments are those of y less the offset, so they lack the variance of y itself."""
        score, path, sums = test.score, test.path._solutions, self.sums
        lacking = score.needs_variance and test.path._context.has_offset
        if sums is None or lacking or not score.measures_errors:
            return None
        variances = sums.products.diagonal()[-path.intercepts.shape[1] :]
        if test.means is not None:
            return Tally(self.weight, test.means.reshape(len(path.alphas), -1), 0, variances)
        if path.factored and self.tally and sums.count < len(path.alphas) * len(path.columns):
            return None
        runs = spans(len(path.alphas), path.coefs.shape[1] * len(path.columns) // 8)
        found = [sums.squared_errors(path.columns, path.coefs[k], path.intercepts[k]) for k in runs]
        errors, sizes = np.concatenate(found, axis=1)
        if self.tally and (errors < CANCELLED * sizes).any():
            return None
        return Tally(self.weight, errors, 0, variances)


@dataclass
class Fold:
    """`problem` and `context` are in the fold's own features."""

    number: int
    problem: Problem
    context: Context
    sample: Sample
    train: Part
    test: Part
    lacks_a_class: bool = False
    both: Part | None = None  # for a loss that is no sum over rows

    def keep(self, path: Solutions, bound: Floats | None) -> Recall | None:
        """A way to the held-out predictions that takes little memory, if there is one."""
        return None

    def predictions(self, path: Solutions, bound: Floats | None, step: int) -> Recall | None:
        """The same for every so many held-out rows, whatever it takes, if the rows are at hand."""
        return None


class Dataset(ABC):
    """Whatever can be refused without reading the data is refused when it is made."""

    problem: Problem
    outcome: Outcome
    n_outputs: int
    cells: float  # about the work of one fit
    n_folds: int = 0
    repeats: float = 1.0  # how often the folds hold out each row
    fewest_held_out: int = 2  # rows in a fold, where that is known to be fewer
    data: Data | None = None  # if it is in memory

    def split(self, plan: Plan, team: Team) -> None:
        """Draws the folds, unless the rows came with theirs."""
        return None

    def run(self, job: Callable[[], Result], team: Team) -> Result:
        """Reads the data as far as any job needs, and then does this one."""
        return job()

    def require(self, score: Score) -> None:
        """Refuses a score that this data cannot give."""
        return None

    @abstractmethod
    def sample(self, problem: Problem, team: Team) -> Sample:
        """Of all the rows."""

    @abstractmethod
    def context(self, problem: Problem) -> Context: ...

    @abstractmethod
    def everything(self) -> Part: ...

    @abstractmethod
    def each_fold(
        self, task: Callable[[Fold, Team], Result], problem: Problem, team: Team
    ) -> list[Result]: ...


def warn_of_absent(classes: Any, totals: Floats) -> None:
    """`totals` has each class's weight in the training rows of each fold."""
    if not totals.all():
        k, absent = np.argwhere(totals == 0)[0]
        warn(f"class {classes.tolist()[absent]!r} is absent from the training rows of fold {k}")
