"""Lays out options that name columns or terms over the features of an encoding."""

from collections.abc import Mapping
from dataclasses import replace
from difflib import get_close_matches
from typing import TYPE_CHECKING, Any

import numpy as np

from regfast import _checks as check
from regfast._settings import Settings
from regfast._tables.encoding import Encoder
from regfast._tables.reading import listed

if TYPE_CHECKING:
    from regfast._tables.transformer import Transformed


class NamedOptions:
    """`penalty_factor`, `bounds` and `feature_groups`, checked against the encoding of all rows.

    They are kept by name, because a fold has features of its own.
    """

    def __init__(self, settings: Settings, whole: "Encoder | Transformed") -> None:
        self.whole = whole
        self.columns = whole.columns if isinstance(whole, Encoder) else ()
        self.factors = self._by_name(settings.penalty_factor, "penalty_factor")
        self.bounds = None if settings.bounds is None else self._sides(settings)
        self.groups = self._groups(settings.feature_groups)

    def _sides(self, settings: Settings) -> list[Any]:
        bounds = settings.bounds
        if isinstance(bounds, Mapping):
            pairs = {
                name: check.as_pair(pair, f"bounds[{name!r}]") for name, pair in bounds.items()
            }
            bounds = [{name: pair[side] for name, pair in pairs.items()} for side in (0, 1)]
        return [self._by_name(side, "bounds") for side in check.as_pair(bounds, "bounds")]

    def _groups(self, groups: Any) -> Any:
        if isinstance(groups, str):
            if groups != "columns" or not self.columns:
                raise ValueError(
                    f"feature_groups={groups!r} is not supported here: give a label for each "
                    'feature, or "columns" with a data frame and preprocess="auto"'
                )
            grouped = len(self.whole.names) > len(self.columns)
            return {name: j for j, name in enumerate(self.columns)} if grouped else None
        if groups is None:
            return None
        if not _is_named(groups):
            check.require_flat_groups(groups)
            groups = check.as_labels(groups, "feature_groups", len(groups))
        labels = self._by_name(groups, "feature_groups")
        check.require_flat_groups(list(labels.values()))
        numbers = {label: k for k, label in enumerate(dict.fromkeys(labels.values()))}
        return {name: numbers[label] for name, label in labels.items()}

    def _by_name(self, values: Any, option: str) -> Any:
        """A dict by column or term, unless one value stands for all."""
        terms = self.whole.names
        if _is_named(values):
            known = {*self.columns, *terms}
            values = dict(values.items())
            if unknown := [name for name in values if name not in known]:
                near = get_close_matches(str(unknown[0]), list(map(str, known)), 1)
                raise ValueError(
                    f"{option} names {listed(unknown)}, but the model has no such column or term"
                    + (f"; did you mean {near[0]!r}?" if near else f". It has {listed(terms)}")
                )
            return {name: value for name, value in values.items() if value is not None}
        if np.ndim(values) == 0:
            return values
        for names in (self.columns, terms):
            if np.shape(values) == (len(names),):
                return dict(zip(names, values, strict=True))
        raise ValueError(
            f"{option} has shape {np.shape(values)} but X has {self.whole.n_inputs} columns, which "
            f"give {len(terms)} features; give one value for each, or a dict by name"
        )

    def applied(self, settings: Settings, encoder: "Encoder | Transformed") -> Settings:
        bounds = self.bounds and tuple(
            _laid_out(side, encoder, end, "bounds")
            for side, end in zip(self.bounds, (-np.inf, np.inf), strict=True)
        )
        groups = _laid_out(self.groups, encoder, -1, "feature_groups")
        if groups is not None:  # a feature that was not named is a group of its own
            groups = np.where(groups < 0, -1 - np.arange(len(groups)), groups)
        factors = _laid_out(self.factors, encoder, 1, "penalty_factor")
        return replace(
            settings,
            penalty_factor=factors,
            bounds=bounds,
            feature_groups=groups,
            names=encoder.names,
        )


def _is_named(values: Any) -> bool:
    """A dict, or a pandas Series with names for its index."""
    return isinstance(values, Mapping) or (
        hasattr(values, "items") and any(isinstance(name, str) for name, _ in values.items())
    )


def _laid_out(values: Any, encoder: "Encoder | Transformed", default: float, option: str) -> Any:
    """A column's value goes to all its features, and a term's own value overrides it."""
    if not isinstance(values, dict):
        return values
    inherited = [default] * len(encoder.names)
    if isinstance(encoder, Encoder):
        inherited = [values.get(encoder.columns[j], default) for j in encoder.sources]
        if option == "bounds":  # they are in the column's units, which its indicator is not
            for k in encoder.indicators:
                inherited[k] = default
    return check.as_numbers(list(map(values.get, encoder.names, inherited)), option)
