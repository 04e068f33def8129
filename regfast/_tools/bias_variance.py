"""Splits the expected squared error along a path into bias, variance and noise."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from itertools import tee
from typing import Any

import numpy as np

from _regfast.base.team import Team
from regfast import _checks as check
from regfast._context import Context
from regfast._data import Data, Given
from regfast._display.axes import axis
from regfast._display.table import Summarised, Table
from regfast._engine.fitter import Fitter
from regfast._engine.predict import linear_predictors
from regfast._engine.samples import Sample, spans, whole_sample
from regfast._engine.solutions import Solutions
from regfast._results import read_only
from regfast._settings import MAX_ITER, Settings
from regfast._threads import share_out, team_for
from regfast._tools.inputs import generator, one_response
from regfast._tools.resampling import MOST_REPEATS, each_weighting
from regfast._types import Floats, Ints
from regfast._warnings import warn_if_uncertified

N_PARTS = 10  # one part of the rows is held out from each pair of fits


@dataclass(frozen=True, eq=False, repr=False)
class BiasVariance(Summarised):
    """Curves over `alphas`, of which `variance` and `bias_and_noise` add up to `total`.

    `bias_squared` and `noise` are None unless the true function was given.
    """

    alphas: Floats
    variance: Floats
    bias_and_noise: Floats
    bias_squared: Floats | None
    noise: float | None

    @property
    def total(self) -> Floats:
        """The expected squared error on new responses."""
        return self.bias_and_noise + self.variance

    @property
    def alpha_min(self) -> float:
        """The penalty with the lowest `total`."""
        return float(self.alphas[self.total.argmin()])

    def _curves(self) -> dict[str, Floats]:
        if self.bias_squared is None:
            parts = {"bias² + noise": self.bias_and_noise}
        else:
            parts = {"bias²": self.bias_squared, "noise": np.full(len(self.alphas), self.noise)}
        return {**parts, "variance": self.variance, "total": self.total}

    def _summary(self) -> Sequence[str | Table]:
        curves = self._curves()
        places = {"largest": 0, "best": int(self.total.argmin()), "smallest": -1}
        rows = [
            (name, self.alphas[k], *(curve[k] for curve in curves.values()))
            for name, k in places.items()
        ]
        source = "on 45% of the rows" if self.noise is None else "to the true function plus noise"
        return [
            f"BiasVariance: {len(self.alphas)} penalties, from fits {source}",
            Table(("penalty", "alpha", *curves), rows),
        ]

    def plot(self, ax: Any = None) -> Any:
        """The curves against the penalty, on logarithmic axes."""
        ax = axis(ax)
        styles = {"total": {"color": "black"}, "noise": {"color": "0.6", "linestyle": ":"}}
        for label, curve in self._curves().items():
            ax.plot(self.alphas, curve, label=label, **styles.get(label, {}))
        ax.axvline(self.alpha_min, color="0.6", linestyle="--", linewidth=1)
        if self.alphas[0] > 0:
            ax.set_xscale("log", nonpositive="mask")
        if (least := self.total.min()) > 0:
            ax.set_yscale("log", nonpositive="mask")
            ax.set_ylim(least / 100, self.total.max() * 2)
        ax.set(xlabel="alpha", ylabel="squared error")
        ax.legend()
        return ax


def bias_variance(
    X: Any,
    y: Any,
    *,
    truth: Any = None,
    noise: float | None = None,
    X_test: Any = None,
    n_pairs: int = 50,
    random_state: Any = 0,
    l1_ratio: float = 1.0,
    alphas: Any = 100,
    eps: float | None = None,
    standardize: bool = True,
    fit_intercept: bool = True,
    sample_weight: Any = None,
    penalty_factor: Any = None,
    bounds: Any = None,
    feature_groups: Any = None,
    preprocess: Any = "auto",
    tol: float = 1e-6,
    max_iter: int = MAX_ITER,
    n_jobs: int | None = None,
    progress: Any = "auto",
) -> BiasVariance:
    """Squared bias, variance and noise at each penalty, for squared error.

    With `truth`, it refits X to the true means plus fresh normal noise. Without, it fits pairs
    of disjoint samples, each 45% of the rows, and compares them on the rest; bias and noise then
    come as one sum. The keywords not listed here are those of `fit_path`.

    Parameters
    ----------
    truth : callable or array, optional
        The true mean of y: a function of X as it was passed, or its value for each row.
    noise : float, optional
        The variance of y about `truth`. By default it is measured on the data.
    X_test : like X, optional
        Where to measure the error, if `truth` is a function. By default at the rows of X.
    n_pairs : int
        The path is fitted twice this many times.
    """
    n_pairs, rng = check.count(n_pairs, "n_pairs", 1, MOST_REPEATS), generator(random_state)
    if truth is None and noise is not None:
        raise ValueError("noise is used only with truth; pass both, or neither")
    if X_test is not None and not callable(truth):
        raise ValueError("X_test needs truth to be a function, which gives the means of its rows")
    settings = Settings(
        l1_ratio=l1_ratio,
        alphas=alphas,
        eps=eps,
        standardize=standardize,
        fit_intercept=fit_intercept,
        penalty_factor=penalty_factor,
        bounds=bounds,
        feature_groups=feature_groups,
        preprocess=preprocess,
        tol=tol,
        max_iter=max_iter,
        n_jobs=n_jobs,
        progress=progress,
    )
    given = Given(X, y, sample_weight=sample_weight)
    data, settings = one_response(given, settings, "bias_variance")
    with team_for(settings, data.cells, 2 * n_pairs) as team:
        grid = Fitter(whole_sample(data, settings, team), settings, team).grid()
        fits = _Fits(replace(settings, alphas=grid), team)
        if truth is None:
            bias_and_noise, variance = _resampled(data, fits, n_pairs, rng)
            bias = None
        else:
            clean = test = replace(data, y=_true_means(truth, X, len(data.weights)))
            if X_test is not None:
                matrix = Context.of(data, settings).matrix(X_test)
                check.require_finite(matrix, "X_test")
                test = Data.check(Given(matrix, _true_means(truth, X_test, matrix.shape[0])[0]))
            if noise is None:
                noise = float(np.average(np.square(data.y - clean.y)[0], weights=data.weights))
            elif (noise := check.number(noise, "noise", 0, np.inf)) == np.inf:
                raise ValueError("noise must be finite: it is the variance of y about truth")
            bias, variance = _simulated(clean, test, noise, fits, n_pairs, rng)
            bias_and_noise, bias = bias + noise, read_only(bias)
    warn_if_uncertified(grid, fits.gaps, settings.tol, settings.max_iter)
    return BiasVariance(
        read_only(grid), read_only(variance), read_only(bias_and_noise), bias, noise
    )


class _Fits:
    """Solves samples on one grid, and keeps the largest gaps."""

    def __init__(self, settings: Settings, team: Team) -> None:
        self.settings, self.team, self.gaps = settings, team, np.zeros(settings.n_alphas)

    def solve(self, sample: Sample, team: Team) -> Solutions:
        return Fitter(sample, self.settings, team).solve(self.settings.alphas)

    def errors(
        self, pair: Sequence[Solutions], data: Data, rows: Ints
    ) -> Iterator[tuple[slice, Floats, Floats]]:
        """Prediction less y for both paths, as alphas x rows, a piece of the rows at a time."""
        self.gaps = np.max([self.gaps, *(path.gaps for path in pair)], axis=0)
        for piece in spans(len(rows), len(self.gaps), 256):
            first, second = (
                linear_predictors(data, path, rows[piece])[:, 0] - data.y[0, rows[piece]]
                for path in pair
            )
            yield piece, first, second


def _true_means(truth: Any, X: Any, n_rows: int) -> Floats:
    means = check.as_columns(truth(X) if callable(truth) else truth, "truth", n_rows)
    if len(means) > 1:
        raise ValueError(f"truth gives {len(means)} columns; it must give one mean for each row")
    return means


def _simulated(
    clean: Data, test: Data, noise: float, fits: _Fits, n_pairs: int, rng: np.random.Generator
) -> tuple[Floats, Floats]:
    """Each draw of noise is used with both signs, which makes the mean of a ridge fit exact."""

    def both_signs(draw: Floats, team: Team) -> list[Solutions]:
        noisy = (replace(clean, y=clean.y + sign * draw) for sign in (1, -1))
        return [fits.solve(whole_sample(data, fits.settings, team), team) for data in noisy]

    rows = np.flatnonzero(test.weights)
    shares = test.weights[rows] / test.weights.sum()
    mean, squares = np.zeros((len(fits.gaps), len(rows))), np.zeros(len(fits.gaps))
    for batch in spans(n_pairs, 1 << 30, 2 * fits.team.size):
        draws = [rng.normal(0, noise**0.5, clean.y.shape) for _ in range(n_pairs)[batch]]
        for pair in share_out(both_signs, draws, fits.team):
            for piece, first, second in fits.errors(pair, test, rows):
                mean[:, piece] += (first + second) / (2 * n_pairs)
                squares += (first**2 + second**2) @ shares[piece] / (2 * n_pairs)
    bias = np.square(mean, out=mean) @ shares
    return bias, np.maximum(squares - bias, 0)


def _resampled(
    data: Data, fits: _Fits, n_pairs: int, rng: np.random.Generator
) -> tuple[Floats, Floats]:
    """Fits to disjoint rows are independent. So on a row that neither saw, their errors d and e
    have E[d e] = bias² + noise, and E[(d - e)²] / 2 = variance.
    """
    if (count := np.count_nonzero(data.weights)) < 5:
        raise ValueError(f"bias_variance needs at least 5 rows without truth, but X has {count}")
    splits, again = tee(_splits(np.flatnonzero(data.weights), n_pairs, rng))
    weightings = (
        data.weights * np.bincount(half, minlength=len(data.weights))
        for _, *halves in again
        for half in halves
    )
    paths = each_weighting(fits.solve, weightings, data, fits.settings, fits.team, most=8)
    products, differences, total = np.zeros(len(fits.gaps)), np.zeros(len(fits.gaps)), 0.0
    for held_out, _, _ in splits:
        weights = data.weights[held_out]
        total += weights.sum()
        for piece, first, second in fits.errors([next(paths), next(paths)], data, held_out):
            products += (first * second) @ weights[piece]
            differences += np.square(first - second) @ weights[piece]
    return products / total, differences / (2 * total)


def _splits(rows: Ints, n_pairs: int, rng: np.random.Generator) -> Iterator[list[Ints]]:
    """Held-out rows and two halves of the rest. Each part is held out once before any again."""
    parts: list[Ints] = []
    for _ in range(n_pairs):
        parts = parts or np.array_split(rng.permutation(rows), min(N_PARTS, len(rows)))
        held_out = np.sort(parts.pop())
        rest = np.setdiff1d(rows, held_out, assume_unique=True)
        yield [held_out, *np.array_split(rng.permutation(rest), 2)]
