"""What `infer` returns."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
from scipy.special import stdtr, stdtrit

from regfast import _checks as check
from regfast._display.figures import forest_plot
from regfast._display.frames import frame
from regfast._display.summaries import MOST_TERMS
from regfast._display.table import Summarised, Table, shorten
from regfast._display.terms import exponentiated, ratio_name
from regfast._records.context import Context
from regfast._records.fits import read_only
from regfast._state import Stored
from regfast._types import Floats, Ints


@dataclass(frozen=True, eq=False, repr=False)
class Inference(Stored, Summarised):
    """Effects on the linear predictor, in the data's units and the order of `feature_names`.

    Attributes
    ----------
    level : float
        The confidence of the intervals.
    method : str
        "no selection", "double selection" or "debiased lasso".
    notes : tuple of str
        Why a feature has no estimate: it is then NaN, with an unbounded interval and a p of 1.
    n_rows : int
        The rows of positive weight.
    n_clusters : int or None
        The distinct labels of `cluster`.
    """

    _estimate: Floats
    _se: Floats
    _freedom: Floats
    level: float
    method: str
    notes: tuple[str, ...]
    n_rows: int
    n_clusters: int | None
    _features: Ints
    _context: Context

    @cached_property
    def feature_names(self) -> list[str]:
        """The features of interest."""
        return list(map(self._context.feature_name, self._features.tolist()))

    @property
    def estimate(self) -> Floats:
        """Coefficients that are not shrunk."""
        return read_only(self._estimate)

    @property
    def se(self) -> Floats:
        """Their standard errors."""
        return read_only(self._se)

    @property
    def lower(self) -> Floats:
        """The lower ends of the intervals."""
        return np.nan_to_num(self._estimate) - self._margin

    @property
    def upper(self) -> Floats:
        """The upper ends of the intervals."""
        return np.nan_to_num(self._estimate) + self._margin

    @cached_property
    def _margin(self) -> Floats:
        return stdtrit(self._freedom, (1 + self.level) / 2) * self._se

    @property
    def p_value(self) -> Floats:
        """Two-sided, against no effect."""
        sizes = np.abs(np.nan_to_num(self._estimate))
        return 2 * stdtr(self._freedom, -sizes / np.maximum(self._se, 1e-100 * sizes + 1e-300))

    @property
    def q_value(self) -> Floats:
        """Benjamini and Hochberg's: the false discovery rate at which each would be reported."""
        from scipy.stats import false_discovery_control

        return false_discovery_control(self.p_value)

    def _interval(self, ratios: bool) -> Floats:
        values = np.array([self.estimate, self.lower, self.upper])
        return exponentiated(values) if ratios else values

    def _leading(self, count: int) -> Ints:
        """Those with the smallest p-values, in their own order."""
        return np.sort(np.argsort(self.p_value, kind="stable")[:count])

    def to_frame(self, library: str | None = None, *, ratios: bool = False) -> Any:
        """One row for each feature, in "pandas" or "polars".

        With `ratios`, the estimate and its interval are odds, rate or hazard ratios, and the
        standard error, which is of their logarithm, is left out.
        """
        estimate, lower, upper = self._interval(check.flag(ratios, "ratios"))
        first = {"estimate": estimate, "se": self.se}
        if ratios:
            first = {ratio_name(self._context, required=True).replace(" ", "_"): estimate}
        rest = {"lower": lower, "upper": upper, "p_value": self.p_value, "q_value": self.q_value}
        return frame({"term": self.feature_names} | first | rest, library)

    def plot(self, ax: Any = None, *, top: int = 20, ratios: bool | None = None) -> Any:
        """A forest plot of the `top` smallest p-values, as ratios if the family has them."""
        shown = self._leading(check.count(top, "top", 1))
        kind = "" if ratios is False else ratio_name(self._context, required=bool(ratios))
        names, total = [self.feature_names[k] for k in shown], len(self._features)
        label = f"{kind.capitalize() or 'Estimate'} ({100 * self.level:g}% interval)"
        ax = forest_plot(names, self._interval(bool(kind))[:, shown], label, bool(kind), ax)
        if len(shown) < total:
            ax.set_title(f"The {len(shown)} smallest p-values of {total:,}", size="medium")
        return ax

    def _summary(self) -> Sequence[str | Table]:
        shown, columns = self._leading(MOST_TERMS), ("estimate", "se", "lower", "upper")
        numbers = np.array([getattr(self, name) for name in columns])
        chances = np.array([self.p_value, self.q_value])
        rows = [
            [shorten(self.feature_names[k]), *numbers[:, k], *map("{:.2g}".format, chances[:, k])]
            for k in shown
        ]
        clusters = f" in {self.n_clusters:,} clusters" if self.n_clusters else ""
        context = self._context
        heading = f"Inference: {context.family.name}, {context.n_features:,} features"
        if context.classes is not None:
            heading += f", for class {shorten(str(context.classes[-1]))}"
        parts: list[str | Table] = [
            f"{heading}\n{self.n_rows:,} rows{clusters}, {self.method}, "
            f"{100 * self.level:g}% intervals from robust errors",
            Table(["term", *columns, "p", "q"], rows),
        ]
        if hidden := len(self._features) - len(shown):
            parts.append(f"... and {hidden:,} more with larger p-values in to_frame()")
        return parts + ["\n".join(self.notes[:MOST_TERMS])] * bool(self.notes)
