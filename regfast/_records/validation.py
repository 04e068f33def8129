"""The numbers of a cross-validation."""

from collections.abc import Iterable
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray

from regfast._records.fits import PathRecord, read_only
from regfast._records.residuals import Residuals
from regfast._state import Stored
from regfast._types import Floats, Ints

CLEAR_FALL = 0.01  # of the loss, while the penalty halves


@dataclass(frozen=True, eq=False)
class Curve(Stored):
    """The folds' losses along the grid, for one `l1_ratio` and one relaxation `gamma`."""

    l1_ratio: float
    gamma: float
    alphas: Floats
    fold_losses: Floats
    fold_weights: Floats
    train_loss: Floats
    repeats: float = 1.0  # how often the folds hold out each row
    n_left_out: int = 0  # rows, if they were left out one by one in closed form

    @cached_property
    def counted(self) -> NDArray[np.bool_]:
        """The folds that have any weight, and on which the loss is defined."""
        counted = (self.fold_weights > 0) & ~np.isnan(self.fold_losses.sum(axis=1))
        if not counted.any():
            raise ValueError(
                "the score is undefined on every fold of cv: their held-out rows have no weight, "
                "or are too few for this scoring. Use fewer folds, or the default scoring."
            )
        return counted

    @cached_property
    def _summary(self) -> tuple[Floats, Floats]:
        losses, weights = self.fold_losses, self.fold_weights
        if not self.counted.all():
            losses, weights = losses[self.counted], weights[self.counted]
        shares = weights / weights.sum()
        mean = shares @ losses
        unit = np.where(mean == 0, 1, np.abs(mean))  # the squares of the losses may overflow
        with np.errstate(invalid="ignore"):
            deviations = losses - mean
            deviations /= unit
        variance = shares @ np.square(deviations, out=deviations)
        # Holding out the same rows again brings no new data.
        return mean, unit * np.sqrt(variance / max(len(shares) / self.repeats - 1, 1))

    def by_output(self) -> list["Curve"]:
        """Of losses that have a last axis for the outputs. Their summaries are made together."""
        tests, trains = self.fold_losses.transpose(2, 0, 1), self.train_loss.T
        same = self.l1_ratio, self.gamma, self.alphas
        curves = [
            Curve(*same, test, self.fold_weights, train, self.repeats, self.n_left_out)
            for test, train in zip(tests, trains, strict=True)
        ]
        if not np.isnan(tests).any():
            flat = replace(self, fold_losses=self.fold_losses.reshape(len(self.fold_weights), -1))
            means, errors = (each.reshape(self.train_loss.shape).T for each in flat._summary)
            for curve, *summary in zip(curves, means, errors, strict=True):
                vars(curve).update(counted=flat.counted, _summary=tuple(summary))
        return curves

    @property
    def mean_loss(self) -> Floats:
        return self._summary[0]

    @property
    def se_loss(self) -> Floats:
        return self._summary[1]

    @property
    def index_1se(self) -> int:
        best = self.mean_loss.argmin()
        return int((self.mean_loss <= self.mean_loss[best] + self.se_loss[best]).argmax())

    def still_falling(self, edge: int) -> bool:
        """Whether the minimum is at this end, 0 or -1, and clearly lower than just inside."""
        alphas, mean = self.alphas, self.mean_loss
        if len(alphas) < 2 or alphas[edge] == 0 or mean[edge] > mean.min():
            return False
        distant = np.flatnonzero(alphas >= 2 * alphas[-1] if edge else alphas <= alphas[0] / 2)
        fall = mean[distant[edge] if len(distant) else ~edge] - mean[edge]
        span = np.ptp(mean[np.isfinite(mean)])
        beats_noise = fall > self.se_loss[edge] / 4 and fall > 2e-3 * span
        return bool(fall > 1e-7 * span and (fall > CLEAR_FALL * abs(mean[edge]) or beats_noise))


@dataclass(frozen=True)
class Evidence(Stored):
    """The few facts about the data that `diagnose` needs."""

    columns: Ints  # those with the largest effects
    neighbours: Ints  # for each, the other column that is most like it
    correlations: Floats
    alone: Floats  # how well the first columns each predict y: R², or else concordance
    n_contrasts: int  # the rows behind `alone`, less those of the commonest outcome
    leaks_checked: bool = True
    outliers: tuple[Ints, Floats] | None = None  # rows, and their shares of the validation loss
    untamed: tuple[tuple[Any, str], ...] = ()  # columns that preprocess="robust" is for, and why
    dispersion: float | None = None
    is_counts: bool = False  # y has only whole numbers


@dataclass(frozen=True, eq=False, repr=False)
class ValidationRecord(Stored):
    path: PathRecord
    _curve: Curve
    curves: tuple[Curve, ...]
    scoring: str
    _evidence: Evidence
    _residuals: Residuals | None = None
    _predictions: Floats | None = None
    _calibration: Floats | None = None
    _unequal_origins: bool = False  # of the training and validation losses, as in 0.1.0 for Cox

    @property
    def predictions(self) -> Floats | None:
        """After `keep=True`, each row's out-of-fold prediction at `alpha_min`; otherwise None.

        It is the mean over the folds that scored the row, and NaN if none did.
        """
        return None if self._predictions is None else read_only(self._predictions)

    @property
    def alphas(self) -> Floats:
        """The penalties, largest first."""
        return self.path.alphas

    @property
    def l1_ratio(self) -> float:
        """The chosen mix."""
        return self._curve.l1_ratio

    @property
    def gamma(self) -> float:
        """The penalised fit's share in the relaxed blend: 1 unless `relax` chose less."""
        return self._curve.gamma

    @property
    def fold_losses(self) -> Floats:
        """folds x alphas. A fold without weight, or on which the score is undefined, is NaN."""
        return read_only(self._curve.fold_losses)

    @property
    def mean_loss(self) -> Floats:
        """The mean of `fold_losses`, each fold weighted by its total weight."""
        return read_only(self._curve.mean_loss)

    @property
    def se_loss(self) -> Floats:
        """sqrt(the weighted variance of `fold_losses` / (folds - 1)), without repeated folds"""
        return read_only(self._curve.se_loss)

    @property
    def train_loss(self) -> Floats:
        """The mean over the folds of the loss on their own training rows."""
        return read_only(self._curve.train_loss)

    @property
    def index_min(self) -> int:
        """The place of `alpha_min` in `alphas`."""
        return int(self.mean_loss.argmin())

    @property
    def index_1se(self) -> int:
        """The place of `alpha_1se` in `alphas`."""
        return self._curve.index_1se

    @property
    def alpha_min(self) -> float:
        """The penalty with the lowest `mean_loss`."""
        return float(self.alphas[self.index_min])

    @property
    def alpha_1se(self) -> float:
        """The largest penalty whose `mean_loss` is within one `se_loss` of the minimum."""
        return float(self.alphas[self.index_1se])

    @property
    def dispersion(self) -> float | None:
        """For counts and amounts, Pearson's statistic per residual degree of freedom, at `best`.

        It is about 1 for counts that vary as the family says. Other families have None.
        """
        return self._evidence.dispersion

    def named(self, names: Iterable[Any]) -> Self:
        """The same result, with these names for its features."""
        return replace(self, path=self.path.named(names))
