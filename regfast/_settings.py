"""The options of a fit, checked."""

from dataclasses import dataclass
from numbers import Integral
from typing import Any

import numpy as np

from regfast import _checks as check
from regfast._families import Family
from regfast._types import Floats, Ints

MOST_ALPHAS = 100_000
MAX_ITER = 100_000


@dataclass
class Settings:
    """`alphas` ends up as a count or as falling values. Options by column are checked on use."""

    l1_ratio: float = 1.0
    alphas: Any = 100
    eps: float | None = None
    standardize: bool = True
    fit_intercept: bool = True
    penalty_factor: Any = None
    bounds: Any = None
    feature_groups: Any = None
    adaptive: bool = False
    max_nonzero: int | None = None
    preprocess: Any = "auto"
    tol: float = 1e-6
    max_iter: int = MAX_ITER
    n_jobs: int | None = None
    progress: Any = "auto"

    names: tuple[str, ...] | None = None  # of the features, for messages

    # For the estimators.
    summed: bool = False  # the loss is a weighted sum over rows, not a mean
    spectrum: bool = True  # ridge reports degrees of freedom, which a lone fit can do without

    # For tests, which check that every strategy gives the same answer.
    screening: bool = True
    form: str = "auto"  # or "moments", "gram", "implicit", "lanes"

    def __post_init__(self) -> None:
        self.l1_ratio = check.number(self.l1_ratio, "l1_ratio", 0, 1)
        self.alphas = _as_grid(self.alphas)
        if self.eps is not None:
            self.eps = check.number(self.eps, "eps", 0, 1, open_ends=True)
        self.standardize = check.flag(self.standardize, "standardize")
        self.fit_intercept = check.flag(self.fit_intercept, "fit_intercept")
        self.adaptive = check.flag(self.adaptive, "adaptive")
        if self.has_transformer and not hasattr(self.preprocess, "fit_transform"):
            raise ValueError(
                'preprocess must be "auto", None or a scikit-learn transformer, '
                f"not {self.preprocess!r:.60}"
            )
        if self.progress not in ("auto", True, False):
            raise ValueError(f'progress must be "auto", True or False, not {self.progress!r}')
        if self.max_nonzero is not None:
            self.max_nonzero = check.count(self.max_nonzero, "max_nonzero", 0)
        self.tol = check.number(self.tol, "tol", 0, np.inf, open_ends=True)
        self.max_iter = check.count(self.max_iter, "max_iter", 1, 2**62)
        if self.n_jobs is not None and not check.count(self.n_jobs, "n_jobs", -4096, 4096):
            raise ValueError("n_jobs must not be 0; use 1 for one thread, or -1 for all cores")

    @property
    def n_alphas(self) -> int:
        return self.alphas if isinstance(self.alphas, int) else len(self.alphas)

    @property
    def has_transformer(self) -> bool:
        return self.preprocess is not None and self.preprocess != "auto"

    def _place(self, j: Any) -> str:
        return f"column {j}" if self.names is None else repr(self.names[j])

    def centres(self, family: Family) -> bool:
        """A family without an intercept ignores shifts, so its columns are centred too."""
        return self.fit_intercept or not family.has_intercept

    def factors(self, n_columns: int) -> Floats:
        if self.penalty_factor is None:
            return np.ones(n_columns)
        factors = check.per_column(self.penalty_factor, "penalty_factor", n_columns)
        if factors.min() < 0:
            raise ValueError(
                f"penalty_factor is negative at {self._place((factors < 0).argmax())}; "
                "use 0 to leave a column unpenalised"
            )
        if (groups := self.groups(n_columns)) is not None:
            least = np.full(n_columns, np.inf)
            np.minimum.at(least, groups, factors)
            if (odd := (factors != least[groups]) & (factors < np.inf)).any():
                raise ValueError(
                    f"penalty_factor at {self._place(odd.argmax())} differs from the rest of "
                    "its group; give the columns of one group the same factor"
                )
        return factors

    def groups(self, n_columns: int) -> Ints | None:
        """Each column's group, numbered from 0."""
        if self.feature_groups is None:
            return None
        labels = self.feature_groups
        check.require_flat_groups(labels)
        if np.shape(labels) != (n_columns,):
            raise ValueError(
                f"feature_groups has shape {np.shape(labels)} but X has {n_columns} columns; "
                "give one label for each column"
            )
        return np.unique(check.as_labels(labels, "feature_groups", n_columns), return_inverse=True)[
            1
        ]

    def limits(self, n_columns: int) -> tuple[Floats, Floats] | None:
        """The lower and upper bounds, unless they are all infinite."""
        if self.bounds is None:
            return None
        sides = check.as_pair(self.bounds, "bounds")
        lower, upper = (
            check.per_column(end if side is None else side, "bounds", n_columns)
            for side, end in zip(sides, (-np.inf, np.inf), strict=True)
        )
        if (empty := (lower > upper) | (lower == np.inf) | (upper == -np.inf)).any():
            j = empty.argmax()
            raise ValueError(
                f"bounds allow no value at {self._place(j)}: "
                f"lower is {lower[j]:g}, upper {upper[j]:g}"
            )
        return (lower, upper) if np.isfinite([lower, upper]).any() else None


def _as_grid(alphas: Any) -> int | Floats:
    if isinstance(alphas, Integral):
        if alphas == 0:
            raise ValueError("alphas=0 asks for a grid of no length; for no penalty, pass 0.0")
        return check.count(alphas, "alphas", 1, MOST_ALPHAS)
    if isinstance(alphas, float) and 0 <= alphas < np.inf:
        return np.array([alphas])
    values = np.atleast_1d(check.as_numbers(alphas, "alphas"))
    if values.ndim > 1 or not 0 < values.size <= MOST_ALPHAS:
        raise ValueError(f"alphas must be a count, or a list of 1 to {MOST_ALPHAS:,} penalties")
    falling = -np.sort(-values)
    if not (falling[-1] >= 0 and falling[0] < np.inf):
        k = np.argmin((values >= 0) & (values < np.inf))
        raise ValueError(f"alphas must be finite and not negative, but alphas[{k}] is {values[k]}")
    return falling
