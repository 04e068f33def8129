"""Runs a validator over the grid, goes further while the curve still falls, and picks the best."""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from regfast._datasets.trial import Test
from regfast._problem import Problem
from regfast._records.fits import read_only
from regfast._records.solutions import Solutions, joined
from regfast._records.validation import Curve
from regfast._results.fitted import Path
from regfast._results.validation import CrossValidation
from regfast._solvers.fitter import Fitter, with_usual_end
from regfast._validation.evidence import gather, with_dispersion
from regfast._validation.out_of_fold import out_of_fold
from regfast._validation.outliers import find_outliers
from regfast._validation.validator import Losses, Validator
from regfast._warnings import warn, warn_if_separated, warn_if_uncertified

MOST_EXTENSIONS = 4  # each takes the grid ten times lower


@dataclass
class Candidate:
    """One `l1_ratio`: its path on all rows, and its folds' losses."""

    problem: Problem
    path: Solutions
    losses: Losses
    validator: Validator

    @classmethod
    def of(cls, validator: Validator, problem: Problem, path: Solutions) -> "Candidate":
        at_grid = replace(problem, alphas=path.alphas, max_nonzero=None)
        return cls(problem, path, validator.losses(at_grid), validator)

    @cached_property
    def curves(self) -> list[Curve]:
        losses, ratio = self.losses, self.problem.penalty.l1_ratio
        alphas, weights = read_only(self.path.alphas), read_only(losses.weights)
        facts = self.validator.dataset.repeats, losses.n_left_out
        blends = zip(self.validator.gammas, losses.test, losses.train, strict=True)
        return [
            Curve(ratio, gamma, alphas, read_only(test), weights, read_only(train), *facts)
            for gamma, test, train in blends
        ]

    def extended(self) -> "Candidate":
        """Ten times lower, at the same spacing."""
        alphas, validator = self.path.alphas, self.validator
        if len(alphas) < 2:
            return self
        step = alphas[-1] / alphas[-2]
        count = min(max(round(np.log(0.1) / np.log(step)), 1), len(alphas))
        problem = replace(self.problem, alphas=alphas[-1] * step ** np.arange(1, count + 1))
        sample = validator.sample(problem)
        most = with_usual_end(sample, self.problem, int(self.path.n_nonzero[-1])).max_nonzero
        problem = replace(problem, max_nonzero=most)
        path = Fitter(sample, problem, validator.team).solve(problem.alphas)
        if not len(path.alphas):
            return self
        losses = self.losses.then(Candidate.of(validator, problem, path).losses)
        return replace(self, path=joined(self.path, path), losses=losses)


def _best(candidates: list[Candidate]) -> tuple[Candidate, Curve]:
    pairs = [(candidate, curve) for candidate in candidates for curve in candidate.curves]
    return min(pairs, key=lambda pair: pair[1].mean_loss.min())


def search(validator: Validator, choices: list[Problem]) -> CrossValidation:
    """`choices` differ only in `l1_ratio`."""
    dataset, team, problem = validator.dataset, validator.team, choices[0]
    candidates = [Candidate.of(validator, each, validator.solve(each)) for each in choices]
    for _ in range(MOST_EXTENSIONS * (problem.has_own_grid and problem.eps is None)):
        if not _best(candidates)[1].still_falling(-1):
            break
        candidates = [each.extended() for each in candidates]
    chosen, curve = _best(candidates)

    path, blend = chosen.path, validator.gammas.index(curve.gamma)
    context = dataset.context(chosen.problem)
    if curve.gamma < 1:
        path = validator.blends(validator.sample(chosen.problem), chosen.problem, team, path)[blend]
        deviance = problem.family.scores(dataset.n_outputs)[0]
        path = replace(
            path, deviances=dataset.everything().loss(Test(deviance, Path(path, context)))
        )
    if path.separating:
        warn_if_separated(list(map(context.feature_name, path.separating)))
    else:
        gaps = np.concatenate([np.maximum(each.path.gaps, each.losses.gaps) for each in candidates])
        alphas = np.concatenate([each.path.alphas for each in candidates])
        warn_if_uncertified(alphas, gaps, problem.tol, problem.max_iter)
        warn_if_separated(chosen.losses.separating, in_folds=True)
    warn_about(curve, path, problem, validator.score.name)

    index, data = int(curve.mean_loss.argmin()), dataset.data
    sample = validator.whole
    evidence = with_dispersion(gather(sample, path, index), sample, path.at(index))
    kept = {}
    if data is not None:
        if path.learnt:
            data = replace(data, outcome=replace(data.outcome, family=path.learnt.family))
        kept = out_of_fold(data, chosen.losses.predictions[blend], index, validator.keep)
        outliers = find_outliers(data, validator.score, curve, index, chosen.losses.recalls[blend])
        untamed = data.source.untamed(data.weights) if data.source else {}
        evidence = replace(evidence, outliers=outliers, untamed=tuple(untamed.items()))
    curves = tuple(curve for each in candidates for curve in each.curves)
    return CrossValidation(
        Path(path, context), curve, curves, validator.score.name, evidence, **kept
    )


def warn_about(curve: Curve, path: Solutions, problem: Problem, measure_name: str) -> None:
    if n_undefined := np.count_nonzero(curve.fold_weights) - np.count_nonzero(curve.counted):
        warn(
            f"{measure_name} is undefined on {n_undefined} of {len(curve.counted)} folds, which "
            "were left out; a fold may lack a class, or have a constant y"
        )
    if curve.still_falling(-1):
        fix = (
            "raise max_nonzero"
            if problem.max_nonzero is not None
            else "pass smaller values in alphas"
        )
        warn(
            f"the validation loss is still falling at the grid's smallest penalty, "
            f"{curve.alphas[-1]:.3g}; {fix}"
        )
    elif not problem.has_own_grid and path.n_nonzero[0] and curve.still_falling(0):
        warn(
            f"the validation loss is still falling at the grid's largest penalty, "
            f"{curve.alphas[0]:.3g}; pass larger values in alphas"
        )
