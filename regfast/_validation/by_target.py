"""Ridge with a penalty for each target, from one decomposition in each fold."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from regfast._problem import Problem
from regfast._records.validation import Curve, Evidence
from regfast._results.fitted import Model, Path
from regfast._results.validation import CrossValidation
from regfast._state import Stored
from regfast._threads import team_for
from regfast._types import Ints
from regfast._validation.search import MOST_EXTENSIONS, Candidate, warn_about
from regfast._validation.validator import Validator
from regfast._warnings import warn_if_uncertified


@dataclass(frozen=True, eq=False)
class ByTarget(Stored, Sequence[CrossValidation]):
    """Each target's `CrossValidation`, made when it is asked for."""

    path: Path  # which is factored
    curves: list[Curve]
    scoring: str

    def __len__(self) -> int:
        return len(self.curves)

    def __getitem__(self, k: Any) -> Any:
        if isinstance(k := range(len(self))[k], range):
            return [self[each] for each in k]
        none, curve = np.empty(0, np.intp), self.curves[k]
        path = Path(self.path._solutions.of_output(k), self.path._context)
        evidence = Evidence(none, none, np.empty(0), np.empty(0), 0, leaks_checked=False)
        return CrossValidation(path, curve, (curve,), self.scoring, evidence)

    def models(self, places: Ints, problem: Problem) -> list[Model]:
        path = self.path._solutions
        with team_for(path.coefs.shape[1] * len(path.columns), problem.n_jobs) as team:
            return [Model(each, self.path._context) for each in path.each_at(places, team)]


def search_by_target(validator: Validator, choices: list[Problem]) -> ByTarget | None:
    """None if the targets cannot share their fits."""
    problem, dataset = choices[0], validator.dataset
    if not validator.score.measures_errors:
        return None
    path = validator.solve(problem)
    if not path.factored:
        return None
    validator.score = validator.score.apart()
    candidate = Candidate.of(validator, problem, path)
    curves = candidate.curves[0].by_output()
    for _ in range(MOST_EXTENSIONS * (problem.has_own_grid and problem.eps is None)):
        if not any(curve.still_falling(-1) for curve in curves):
            break
        if not (further := candidate.extended()).path.factored:
            break
        candidate, curves = further, further.curves[0].by_output()
    path = candidate.path
    warn_if_uncertified(path.alphas, candidate.losses.gaps, problem.tol, problem.max_iter)
    for edge in (0, -1):
        if falling := next((curve for curve in curves if curve.still_falling(edge)), None):
            warn_about(falling, path, problem, validator.score.name)
    return ByTarget(Path(path, dataset.context(problem)), curves, validator.score.name)
