"""The penalty as the user means it, with a value of each option for every feature."""

from dataclasses import dataclass, field, replace
from typing import Any, ClassVar, Self

import numpy as np
from scipy import sparse

from regfast import _checks as check
from regfast._state import Stored
from regfast._tables.encoding import array_names
from regfast._tables.options import Layout, has_lists, listed_groups
from regfast._types import Floats, Ints


@dataclass(frozen=True)
class Concave(Stored):
    """An L1 term t |x| whose slope fades evenly, from |x| = onset * t to 0 at |x| = gamma * t."""

    gamma: float
    onset: ClassVar[float]

    def __post_init__(self) -> None:
        name = f"{type(self).__name__}'s gamma"
        gamma = check.number(self.gamma, name, 1 + self.onset, np.inf, open_ends=True)
        object.__setattr__(self, "gamma", gamma)


@dataclass(frozen=True)
class MCP(Concave):
    """The minimax concave penalty, for `penalty=`. It takes the place of the L1 term t |x|.

    It is t |x| - x² / (2 gamma) up to |x| = gamma t, and flat beyond. `gamma` must exceed 1; the
    larger it is, the nearer this is to the lasso.
    """

    gamma: float = 3.0
    onset = 0.0


@dataclass(frozen=True)
class SCAD(Concave):
    """The smoothly clipped absolute deviation, for `penalty=`, in place of the L1 term t |x|.

    Its slope is t up to |x| = t, and falls evenly to 0 at |x| = gamma t. `gamma` must exceed 2.
    """

    gamma: float = 3.7
    onset = 1.0


def as_concave(penalty: Any) -> Concave | None:
    if isinstance(penalty, Concave):
        return penalty
    if penalty is None or (isinstance(penalty, str) and penalty == "l1"):
        return None
    raise ValueError(
        f'penalty must be regfast.MCP(), regfast.SCAD(), or None or "l1" for the plain L1 term, '
        f"not {penalty!r:.60}; l1_ratio sets the share of the L2 term"
    )


@dataclass(frozen=True)
class Penalty:
    """alpha * sum_j factors_j * (l1_ratio |s_j b_j| + (1 - l1_ratio) / 2 (s_j b_j)^2)"""

    l1_ratio: float = 1.0
    standardize: bool = True
    adaptive: bool = False
    summed: bool = False  # it is set against the weighted sum of the rows' losses, not their mean
    concave: Concave | None = None
    sparsity: float = 0.0  # the share of a group's L1 term that is on single coefficients
    factors: Floats = field(default_factory=lambda: np.empty(0))
    limits: Floats | None = None  # the lower and the upper bounds, unless all are infinite
    groups: Ints | None = None  # numbered from 0; groups that overlap count as one here
    overlap: Ints | None = None  # if any do, the group and the column of every membership
    spreads: Floats | None = None  # s_j in place of a standard deviation, where it is not NaN
    names: tuple[str, ...] | None = None  # of the features, for messages

    def __post_init__(self) -> None:
        if self.concave and self.sparsity:
            raise ValueError(f"group_sparsity is not supported with penalty={self.concave}")
        for option, asked in (
            (f"penalty={self.concave}", self.concave),
            ("adaptive=True", self.adaptive),
            ("an l1_ratio between 0 and 1", 0 < self.l1_ratio < 1),
        ):
            if asked and self.overlap is not None:
                raise ValueError(
                    f"{option} is not supported with feature_groups that overlap, as they do at "
                    f"{_place(np.bincount(self.overlap[1]) > 1, self.names)}"
                )

    def laid_out(
        self,
        n_features: int,
        penalty_factor: Any,
        bounds: Any,
        feature_groups: Any,
        names: tuple[str, ...] | None = None,
        spreads: Floats | None = None,
    ) -> Self:
        """Checks the options that go by feature."""
        groups = overlap = None
        if has_lists(feature_groups):
            groups, overlap = _memberships(feature_groups, n_features)
        elif feature_groups is not None:
            groups = _groups(feature_groups, n_features)
        factors = np.ones(n_features)
        if penalty_factor is not None:
            factors = _factors(penalty_factor, n_features, groups, names)
        limits = None if bounds is None else _limits(bounds, n_features, names)
        laid_out: dict[str, Any] = {"groups": groups, "overlap": overlap, "names": names}
        return replace(self, factors=factors, limits=limits, spreads=spreads, **laid_out)

    def parts(self) -> tuple[Ints, Ints]:
        """The group and the column of each latent part. The first parts are one for each column."""
        columns = np.arange(len(self.factors))
        if self.groups is None or self.overlap is None:
            return columns if self.groups is None else self.groups, columns
        first = np.unique(self.overlap[1], return_index=True)[1]
        groups, columns = np.hstack([self.overlap[:, first], np.delete(self.overlap, first, 1)])
        return groups, columns

    def require_valid_bounds(self, together: Any) -> None:
        """`together` marks the columns whose coefficients share a norm with others."""
        if self.limits is None:
            return
        (lower, upper), finite = self.limits, np.isfinite(self.limits)
        shared = np.bincount(self.parts()[1]) > 1
        for wrong, message in (
            (
                together & finite.any(axis=0) & bool(self.concave),
                f"with penalty={self.concave} on a coefficient that is penalised with others",
            ),
            (
                together & ((lower > 0) | (upper < 0)),
                "if they rule out 0 for a coefficient that is to be 0 with the rest of its group",
            ),
            (
                shared & (finite & (self.limits != 0)).any(axis=0),
                "on a column in several feature_groups, unless they only fix its sign",
            ),
        ):
            if wrong.any():
                place = _place(wrong, self.names)
                raise ValueError(f"bounds are not supported {message}; change them at {place}")

    def of_columns(self, columns: Ints) -> Self:
        """For some of the features, which make up whole groups that do not overlap."""
        by_column = {name: getattr(self, name) for name in ("factors", "limits", "spreads")}
        kept = {name: v.take(columns, axis=-1) for name, v in by_column.items() if v is not None}
        if self.groups is not None:
            kept["groups"] = np.unique(self.groups[columns], return_inverse=True)[1]
        return replace(self, **kept)


def _place(mask: Any, names: tuple[str, ...] | None) -> str:
    return f"column {mask.argmax()}" if names is None else repr(names[mask.argmax()])


def _groups(labels: Any, n_features: int) -> Ints:
    check.require_flat_groups(labels)
    if np.shape(labels) != (n_features,):
        raise ValueError(
            f"feature_groups has shape {np.shape(labels)} but X has {n_features} columns; "
            "give one label for each column"
        )
    return np.unique(check.as_labels(labels, "feature_groups", n_features), return_inverse=True)[1]


def _memberships(lists: Any, n_features: int) -> tuple[Ints, Ints | None]:
    """`Penalty.groups` and `overlap`. A column that is in no list is a group of its own."""
    from scipy.sparse.csgraph import connected_components

    members = listed_groups(lists, Layout(array_names(n_features)))
    columns = np.concatenate(list(members.values()))
    alone = np.setdiff1d(np.arange(n_features), columns)
    sizes = [*map(len, members.values()), *[1] * len(alone)]
    groups, columns = np.repeat(np.arange(len(sizes)), sizes), np.append(columns, alone)
    if len(columns) == n_features:
        return groups[np.argsort(columns)], None
    size = n_features + len(sizes)
    links = sparse.coo_array((np.ones(len(groups)), (columns, n_features + groups)), (size, size))
    return connected_components(links, directed=False)[1][:n_features], np.array([groups, columns])


def _factors(values: Any, n_features: int, groups: Ints | None, names: Any) -> Floats:
    factors = check.per_column(values, "penalty_factor", n_features)
    if factors.min() < 0:
        raise ValueError(
            f"penalty_factor is negative at {_place(factors < 0, names)}; "
            "use 0 to leave a column unpenalised"
        )
    if (
        groups is not None
        and (odd := (factors > least(factors, groups)) & (factors < np.inf)).any()
    ):
        raise ValueError(
            f"penalty_factor at {_place(odd, names)} differs from the rest of "
            "its group; give the columns of one group, and of groups that overlap, the same factor"
        )
    return factors


def least(values: Floats, groups: Ints) -> Floats:
    """For each column, the least value in its group."""
    result = np.full(len(values), np.inf)
    np.minimum.at(result, groups, values)
    return result[groups]


def _limits(bounds: Any, n_features: int, names: Any) -> Floats | None:
    lower, upper = limits = np.array(
        [
            check.per_column(end if side is None else side, "bounds", n_features)
            for side, end in zip(check.as_pair(bounds, "bounds"), (-np.inf, np.inf), strict=True)
        ]
    )
    if (empty := (lower > upper) | (lower == np.inf) | (upper == -np.inf)).any():
        raise ValueError(
            f"bounds allow no value at {_place(empty, names)}: "
            f"lower is {lower[empty][0]:g}, upper {upper[empty][0]:g}"
        )
    return limits if np.isfinite(limits).any() else None
