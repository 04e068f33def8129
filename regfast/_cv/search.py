"""Runs a validator over the grid, goes further while the curve still falls, and picks the best."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from regfast._cv.evidence import gather
from regfast._cv.result import CrossValidation, Curve
from regfast._cv.validator import Losses, Validator
from regfast._engine.fitter import Fitter, solve_sample
from regfast._engine.solutions import Solutions, joined
from regfast._results import Path, read_only
from regfast._settings import Settings
from regfast._warnings import warn, warn_if_uncertified

MOST_EXTENSIONS = 4  # each takes the grid ten times lower


@dataclass
class Candidate:
    """One `l1_ratio`: its path on all rows, and its folds' losses."""

    settings: Settings
    path: Solutions
    losses: Losses
    gammas: Sequence[float]

    @cached_property
    def curves(self) -> list[Curve]:
        losses, ratio = self.losses, self.settings.l1_ratio
        return [
            Curve(ratio, gamma, *map(read_only, (self.path.alphas, test, losses.weights, train)))
            for gamma, test, train in zip(self.gammas, losses.test, losses.train, strict=True)
        ]


def _validate(validator: Validator, settings: Settings, path: Solutions) -> Candidate:
    at_grid = replace(settings, alphas=path.alphas, max_nonzero=None)
    return Candidate(settings, path, validator.losses(at_grid), validator.gammas)


def _extended(validator: Validator, old: Candidate) -> Candidate:
    """Ten times lower, at the same spacing."""
    alphas = old.path.alphas
    step = alphas[-1] / alphas[-2]
    count = min(max(round(np.log(0.1) / np.log(step)), 1), len(alphas))
    settings = replace(old.settings, alphas=alphas[-1] * step ** np.arange(1, count + 1))
    path = Fitter(validator.whole(settings), settings, validator.team).solve(settings.alphas)
    if not len(path.alphas):
        return old
    first, second = old.losses, _validate(validator, settings, path).losses
    paths = (
        first.paths
        and second.paths
        and [list(map(joined, a, b)) for a, b in zip(first.paths, second.paths, strict=True)]
    )
    losses = Losses(
        np.concatenate([first.test, second.test], axis=2),
        np.concatenate([first.train, second.train], axis=1),
        first.weights,
        np.append(first.gaps, second.gaps),
        paths,
    )
    return replace(old, path=joined(old.path, path), losses=losses)


def _best(candidates: list[Candidate]) -> tuple[Candidate, Curve]:
    pairs = [(candidate, curve) for candidate in candidates for curve in candidate.curves]
    return min(pairs, key=lambda pair: pair[1].mean_loss.min())


def search(validator: Validator, choices: list[Settings]) -> CrossValidation:
    """`choices` differ only in `l1_ratio`."""
    team, settings = validator.team, choices[0]
    candidates = []
    for each in choices:
        sample = validator.whole(each)
        candidates.append(_validate(validator, each, solve_sample(sample, each, team)))
    own_grid = isinstance(settings.alphas, int) and settings.eps is None
    for _ in range(MOST_EXTENSIONS * own_grid):
        if not _best(candidates)[1].still_falling(-1):
            break
        candidates = [
            _extended(validator, each) if len(each.path.alphas) > 1 else each for each in candidates
        ]
    chosen, curve = _best(candidates)

    path, blend = chosen.path, chosen.gammas.index(curve.gamma)
    if curve.gamma < 1:
        blends = validator.blends(validator.whole(chosen.settings), chosen.settings, team, path)
        path = blends[blend]
        path = replace(path, deviances=validator.training_deviances(path, chosen.settings))
    gaps = np.concatenate([np.maximum(each.path.gaps, each.losses.gaps) for each in candidates])
    alphas = np.concatenate([each.path.alphas for each in candidates])
    warn_if_uncertified(alphas, gaps, settings.tol, settings.max_iter)
    _warn_about(curve, path, settings, validator.measure_name)
    curves = tuple(curve for each in candidates for curve in each.curves)
    fold_paths = [blends[blend] for blends in chosen.losses.paths or []]
    evidence = gather(validator, sample, path, curve, fold_paths)
    whole = Path(path, validator.context(chosen.settings))
    return CrossValidation(whole, curve, curves, validator.measure_name, evidence)


def _warn_about(curve: Curve, path: Solutions, settings: Settings, measure_name: str) -> None:
    if n_undefined := np.count_nonzero(curve.fold_weights) - np.count_nonzero(curve.counted):
        warn(
            f"{measure_name} is undefined on {n_undefined} of {len(curve.counted)} folds, which "
            "were left out; a fold may lack a class, or have a constant y"
        )
    if curve.still_falling(-1):
        fix = (
            "raise max_nonzero"
            if settings.max_nonzero is not None
            else "pass smaller values in alphas"
        )
        warn(
            f"the validation loss is still falling at the grid's smallest penalty, "
            f"{curve.alphas[-1]:.3g}; {fix}"
        )
    elif not isinstance(settings.alphas, int) and path.n_nonzero[0] and curve.still_falling(0):
        warn(
            f"the validation loss is still falling at the grid's largest penalty, "
            f"{curve.alphas[0]:.3g}; pass larger values in alphas"
        )
