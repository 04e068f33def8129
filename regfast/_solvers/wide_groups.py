"""Groups with far more columns than there are rows, in as many dimensions as there are rows.

A norm keeps a group's coefficients in the span of its rows. So, as in `row_space`, its columns A
give way to U S / sqrt(w), where A A' = U S^2 U', and then b = A' U S^-1 theta.
"""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import Self

import numpy as np

from _regfast.base.team import Team
from regfast._data.dense import Dense
from regfast._data.storage import View
from regfast._penalty import Penalty
from regfast._problem import Problem
from regfast._records.solutions import Solutions
from regfast._solvers.iterative import NEARLY_RIDGE, IterativeFit
from regfast._solvers.penalties import default_eps, scales, strengths
from regfast._solvers.row_space import ROWS_PER_ALPHA
from regfast._solvers.samples import RowSample, Sample, whole_sample
from regfast._threads import interruptible
from regfast._types import Floats, Ints

FEWEST_COLUMNS = 1000  # of a group that is worth a decomposition
SHRINKAGE = 4  # of such a group, and of X as a whole
EIGH_COLUMNS = 10  # a decomposition costs as much as A A' on so many columns for each row
APPROACH = 12  # the worth, in penalties, of the iterations that reach the first one
ROUNDING = 1e-14  # of an eigenvalue, as a share of the largest


@dataclass
class WideGroupFit:
    sample: RowSample
    view: View  # of columns whose coefficients are s * b
    team: Team
    fit: IterativeFit
    scale: Floats  # the standardised coefficient over the reduced one, before any rotation
    narrow: Ints  # the columns that stay, and come first
    wide: Sequence[tuple[Ints, Floats]]  # each other group's columns, and its U S^-1

    @classmethod
    def of(cls, given: Sample, problem: Problem, team: Team) -> Self | None:
        """None unless it pays, and rounding costs less than the tolerance."""
        penalty, sample, n = problem.penalty, given.held, given.n_rows
        if (groups := penalty.groups) is None or sample is None or not _suits(sample, problem):
            return None
        scale = np.ones(len(groups)) / scales(sample, penalty)
        factors, sizes = strengths(sample, penalty)[0] * scale, np.bincount(groups)
        kept = factors < np.inf
        widths = np.bincount(groups, kept)
        is_wide = np.bincount(groups, kept & (factors > 0)) >= max(FEWEST_COLUMNS, SHRINKAGE * n)
        cost = n * (1 + EIGH_COLUMNS * n / sizes)  # for each cell
        is_wide &= cost <= ROWS_PER_ALPHA * (problem.n_alphas + APPROACH)
        widths[is_wide] = rank = n - sample.intercept
        if not is_wide.any() or SHRINKAGE * widths.sum() > len(groups):
            return None
        # Columns times c and factors times c^2 restore both terms, for c^2 = size / width.
        stretch = (sizes / np.maximum(widths, 1))[groups]
        view, narrow = sample.view(np.arange(len(groups)), scale), kept & ~is_wide[groups]
        leaders, wide = [np.flatnonzero(narrow)], []
        features = [view.cells(slice(None), leaders[0])] if narrow.any() else []
        order, ends = np.argsort(groups, kind="stable"), sizes.cumsum()
        for start, stop in zip((ends - sizes)[is_wide], ends[is_wide], strict=True):
            columns = order[start:stop][kept[order[start:stop]]]
            gram = view.gram(columns, True, team)
            values, vectors = interruptible(partial(np.linalg.eigh, gram), n)
            if not values[-rank] * problem.tol > ROUNDING * values[-1]:
                return None
            lengths, vectors = np.sqrt(values[-rank:]), vectors[:, -rank:]
            features.append(vectors * lengths / view.roots[:, None])
            leaders.append(columns[:rank])
            wide.append((columns, vectors / lengths))
        like = np.concatenate(leaders)  # for each reduced column, one of its group
        reduced = Penalty(
            penalty.l1_ratio,
            standardize=False,
            factors=(factors * stretch)[like],
            groups=np.unique(groups[like], return_inverse=True)[1],
        )
        data = sample.on(Dense(np.hstack(features) * np.sqrt(stretch[like])))
        problem = replace(problem, penalty=reduced)
        fit = IterativeFit(whole_sample(data, problem, team), problem, team)
        return cls(sample, view, team, fit, scale * np.sqrt(stretch), leaders[0], wide)

    def span(self) -> tuple[float, float]:
        top = self.fit.span()[0]
        return top, top * default_eps(self.sample.n_rows, len(self.scale))

    def solve(self, alphas: Floats) -> Solutions:
        path, sample, first = self.fit.solve(alphas), self.sample, len(self.narrow)
        reduced = np.zeros((len(path.flat), len(self.fit.sample.factor)))
        reduced[:, path.columns] = path.flat
        used = path.columns[path.columns < first]
        parts = [(self.narrow[used], reduced[:, used])]
        for columns, inverse in self.wide:
            theta = reduced[:, first : (first := first + inverse.shape[1])]
            if (duals := theta @ inverse.T).any():
                parts.append((columns, self.view.transposed_times(duals, columns, self.team)))
        columns = np.sort(np.concatenate([own for own, _ in parts]))
        coefs = np.empty((len(reduced), len(columns)))
        for own, values in parts:
            coefs[:, np.searchsorted(columns, own)] = values * self.scale[own]
        separating = tuple(self.narrow[list(path.separating)].tolist())
        return sample.unreduced(path, columns, coefs, separating)


def _suits(sample: RowSample, problem: Problem) -> bool:
    penalty = problem.penalty
    return bool(
        problem.form == "auto"
        and sample.data.X.is_full
        and not sample.data.X.is_packed
        and sample.intercept < sample.n_rows
        and (problem.has_own_grid or problem.alphas[-1] > 0)
        and penalty.l1_ratio >= NEARLY_RIDGE
        and not (penalty.sparsity or penalty.concave)
        and penalty.limits is None
        and penalty.overlap is None
    )
