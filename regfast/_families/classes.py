"""Logistic regression for two classes or for several."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from _regfast.family.binomial import Binomial as CoreBinomial
from _regfast.family.family import Family as CoreFamily
from _regfast.family.multinomial import Multinomial as CoreMultinomial
from regfast import _checks as check
from regfast._families.base import CERTAIN, Family, Units, shifted, x_log_x
from regfast._families.registry import register
from regfast._types import Floats, Ints

MOST_CLASSES = 2000


def read_classes(y: Any, weights: Floats) -> tuple[Any, Ints]:
    """The sorted classes of the rows that count, and each row's number among them."""
    labels = check.as_labels(y, "y", len(weights))
    try:
        classes = np.unique(labels[weights > 0])
        codes = np.minimum(np.searchsorted(classes, labels), len(classes) - 1)
    except TypeError as error:
        raise ValueError("y mixes text and numbers; give all labels the same type") from error
    if len(classes) < 2:
        raise ValueError(f"y has only one class, {classes.tolist()[0]!r}; at least two are needed")
    return classes, codes


def _with_every_class(y: Floats, shares: Floats, totals: Floats) -> Floats:
    """A class that a fold lacks would have no finite intercept, so it gets half a row's worth."""
    lacking = (totals <= 0) * (0.5 / (len(shares) + 1))
    return y * (1 - lacking.sum()) + lacking[-len(y) :, None] if lacking.any() else y


@dataclass(frozen=True)
class Binomial(Family):
    has_dispersion = False

    def encode(self, y: Any, weights: Floats) -> tuple[Floats, Any]:
        labels = check.as_labels(y, "y", len(weights))
        if labels.dtype.kind == "f":
            counted = labels[weights > 0]
            if counted.min() >= 0 and counted.max() <= 1 and (counted % 1).any():
                return np.clip(labels, 0, 1).astype(float)[None], np.array([0, 1])
        classes, codes = read_classes(labels, weights)
        if len(classes) > 2:
            if labels.dtype.kind == "f" and (classes % 1).any():
                row = np.argmax(((labels < 0) | (labels > 1)) & (weights > 0))
                problem = f"y is {labels[row]:g} at row {row}, and a proportion must be from 0 to 1"
            else:
                row = np.sort(np.unique(labels, return_index=True)[1])[2]
                problem = f"y has {len(classes)} classes, the third at row {row}"
            raise ValueError(f'{problem}; for more than two classes use family="multinomial"')
        return codes.astype(float)[None], classes

    def encode_held_out(self, y: Any, weights: Floats, classes: Any) -> Floats:
        labels = check.as_labels(y, "y", len(weights))
        if labels.dtype.kind == "f" and classes.tolist() == [0, 1]:
            values, known = np.clip(labels, 0, 1), (labels >= 0) & (labels <= 1)
        else:
            values = labels == classes[1]
            known = values | (labels == classes[0])
        if (bad := ~known & (weights > 0)).any():
            raise ValueError(
                f"y is {labels[bad].tolist()[0]!r} at row {bad.argmax()}, but the model's classes "
                f"are {classes.tolist()}; use those labels"
            )
        return values.astype(float)[None]

    def decode(self, y: Floats, classes: Any) -> Any:
        return y[0] if (y % 1).any() else classes[y[0].astype(int)]

    def kinds(self, y: Floats) -> Ints | None:
        return None if (y % 1).any() else y[0].astype(int)

    def core(
        self, y: Floats, shares: Floats, offset: Floats | None, intercept: bool
    ) -> tuple[CoreFamily, Units]:
        start = np.zeros(1)
        if intercept:
            y = _with_every_class(y, shares, np.append((1 - y) @ shares, y @ shares))
            start = np.log(y @ shares / ((1 - y) @ shares)) - (
                0 if offset is None else offset @ shares
            )
        entropy = float(self._saturated(y) @ shares) if (y * (1 - y)).any() else 0.0
        return CoreBinomial(y, shares, shifted(offset, start, len(shares)), entropy), Units(start)

    def _saturated(self, y: Floats) -> Floats:
        return (x_log_x(y) + x_log_x(1 - y))[0]

    def mean(self, eta: Floats) -> Floats:
        return 1 / (1 + super().mean(-eta))

    def link(self, mean: Floats) -> Floats:
        return super().link(mean) - super().link(1 - mean)

    def deviance(self, y: Floats, eta: Floats) -> Floats:
        eta = eta[..., 0, :]
        softplus = np.log1p(np.exp(-np.abs(eta))) + np.maximum(eta, 0)
        return 2 * (softplus - y[0] * eta + self._saturated(y))

    def diverges(self, y: Floats, eta: Floats) -> bool:
        return bool(np.abs(eta).max() > CERTAIN)


@dataclass(frozen=True)
class Multinomial(Family):
    """Several classes. If `grouped`, a feature enters for all classes at once."""

    grouped: bool = False

    relative = True
    has_dispersion = False

    def encode(self, y: Any, weights: Floats) -> tuple[Floats, Any]:
        classes, codes = read_classes(y, weights)
        if classes.dtype.kind == "f" and (classes % 1).any() and len(classes) > len(codes) / 2:
            row = np.argmax(classes[codes] % 1 != 0)
            raise ValueError(f"y is continuous, {classes[codes[row]]:g} at row {row}; pass labels")
        if len(classes) > MOST_CLASSES:
            raise ValueError(f"y has {len(classes):,} classes; the limit is {MOST_CLASSES:,}")
        return (codes == np.arange(len(classes))[:, None]).astype(float), classes

    def decode(self, y: Floats, classes: Any) -> Any:
        return classes[y.argmax(axis=0)]

    def kinds(self, y: Floats) -> Ints | None:
        return y.argmax(axis=0)

    def core(
        self, y: Floats, shares: Floats, offset: Floats | None, intercept: bool
    ) -> tuple[CoreFamily, Units]:
        start, entropy = np.zeros(len(y)), 0.0
        if intercept:
            if not (totals := y @ shares).all():
                y = _with_every_class(y, shares, totals)
                entropy = float(x_log_x(y).sum(axis=0) @ shares)
            start = np.log(y @ shares) - (0 if offset is None else offset @ shares)
        offset = shifted(offset, start, len(shares))
        return CoreMultinomial(y, shares, offset, entropy), Units(start)

    def _log_mean(self, eta: Floats) -> Floats:
        eta = eta - eta.max(axis=-2, keepdims=True)
        return eta - np.log(np.exp(eta).sum(axis=-2, keepdims=True))

    def mean(self, eta: Floats) -> Floats:
        return np.exp(self._log_mean(eta))

    def deviance(self, y: Floats, eta: Floats) -> Floats:
        return -2 * (y * self._log_mean(eta)).sum(axis=-2)

    def diverges(self, y: Floats, eta: Floats) -> bool:
        return bool(np.ptp(eta, axis=-2).max() > CERTAIN)


register(Binomial(), Multinomial())
