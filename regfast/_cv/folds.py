"""Which rows train and which test."""

from collections.abc import Sequence
from numbers import Integral
from typing import Any, NamedTuple, overload

import numpy as np

from regfast import _checks as check
from regfast._data import Data
from regfast._types import Floats, Ints
from regfast._warnings import warn


class Plan(NamedTuple):
    """The options of `cv_path` that `fit_path` lacks, as the user passed them."""

    cv: Any = 10
    groups: Any = None
    scoring: Any = None
    random_state: Any = 0
    relax: bool = False
    on_fold: Any = None  # for data in memory, called with each fold's number and `Path`


class Fold(NamedTuple):
    """Row numbers, in any order. A row that is listed twice counts twice."""

    train: Ints
    test: Ints


def weights_on(rows: Ints, weights: Floats) -> Floats:
    return weights * np.bincount(rows, minlength=len(weights))


class LeaveOneOut(Sequence[Fold]):
    """A fold for each row of positive weight, made when asked for."""

    def __init__(self, weights: Floats) -> None:
        self.rows = np.flatnonzero(weights)

    def __len__(self) -> int:
        return len(self.rows)

    @overload
    def __getitem__(self, k: int) -> Fold: ...
    @overload
    def __getitem__(self, k: slice) -> list[Fold]: ...
    def __getitem__(self, k: int | slice) -> Fold | list[Fold]:
        if isinstance(k, slice):
            return [self[i] for i in range(len(self))[k]]
        return Fold(np.delete(self.rows, k), self.rows[[k]])


def make_folds(cv: Any, data: Data, groups: Any, random_state: Any) -> Sequence[Fold]:
    n = len(data.weights)
    if groups is not None:
        check.warn_if_misaligned(data.given_X, groups, "groups")
        groups = check.as_labels(groups, "groups", n)
    if isinstance(cv, str) and cv == "loo":
        if groups is not None:
            raise ValueError('cv="loo" ignores groups; pass cv=LeaveOneGroupOut() instead')
        if np.count_nonzero(data.weights) < 2:
            raise ValueError("cv needs at least two rows, but there is just one sample")
        return LeaveOneOut(data.weights)
    if isinstance(cv, Integral):
        pairs = _shuffled(check.count(cv, "cv", 2), data, groups, random_state)
    elif hasattr(cv, "split") and not isinstance(cv, str):
        pairs = cv.split(data.given_X, data.given_y, groups)
    elif hasattr(cv, "__iter__") and not isinstance(cv, str):
        pairs = cv
    else:
        raise ValueError(
            f'cv must be a number of folds, a splitter, (train, test) pairs or "loo", not {cv!r}'
        )
    folds = [_checked(pair, k, data.weights) for k, pair in enumerate(pairs)]
    if not folds:
        raise ValueError("cv has no folds; a generator of splits can be used only once")
    _warn_if_classes_lack(folds, data)
    return folds


def _shuffled(n_folds: int, data: Data, groups: Any, random_state: Any) -> list[Fold]:
    """Rows of weight 0 are left out first, so that they do not affect the folds."""
    from sklearn import model_selection

    rows, kinds = np.flatnonzero(data.weights), data.family.kinds(data.y)
    groups = None if groups is None else groups[rows]
    available, what = (
        (len(rows), "samples") if groups is None else (len(np.unique(groups)), "groups")
    )
    if n_folds > available:
        raise ValueError(f"cv={n_folds} needs that many {what}, but n_{what}={available}; lower cv")
    if kinds is not None:
        kinds = kinds[rows]
        counts = np.bincount(kinds)
        if (rare := (counts > 0) & (counts < n_folds)).any():
            if data.classes is not None:
                warn(
                    f"class {data.classes.tolist()[rare.argmax()]!r} has only {counts[rare][0]} "
                    f"rows, fewer than the {n_folds} folds, so its validation is unreliable"
                )
            if groups is None:
                return _dealt(rows, kinds, n_folds, random_state)
            kinds = None
    name = "Stratified" * (kinds is not None) + "Group" * (groups is not None) + "KFold"
    splitter = getattr(model_selection, name)(n_folds, shuffle=True, random_state=random_state)
    splits = splitter.split(rows, kinds, groups)
    if len(rows) == len(data.weights):
        return [Fold(*pair) for pair in splits]
    return [Fold(rows[train], rows[test]) for train, test in splits]


def _dealt(rows: Ints, kinds: Ints, n_folds: int, random_state: Any) -> list[Fold]:
    """Stratified folds for classes too rare for scikit-learn's: deals the rows out in turn."""
    from sklearn.utils import check_random_state

    order = np.lexsort((check_random_state(random_state).permutation(len(rows)), kinds))
    turn = np.argsort(order) % n_folds
    return [Fold(rows[turn != k], rows[turn == k]) for k in range(n_folds)]


def _checked(pair: Any, k: int, weights: Floats) -> Fold:
    if not hasattr(pair, "__len__") or len(pair) != 2:
        raise ValueError(f"cv's fold {k} must be a pair of row numbers, (train, test)")
    n, sides = len(weights), []
    for side in map(np.asarray, pair):
        if side.dtype == bool and side.shape == (n,):
            side = np.flatnonzero(side)
        if side.ndim != 1 or (side.size and side.dtype.kind not in "iu"):
            raise ValueError(f"cv's fold {k} must hold row numbers, or a mask over all {n} rows")
        if side.size and not 0 <= side.min() <= side.max() < n:
            raise ValueError(f"cv's fold {k} has row numbers outside 0 to {n - 1}")
        sides.append(side.astype(np.intp, copy=False))
    if not (weights[sides[0][:1]].any() or weights[sides[0]].any()):
        raise ValueError(f"cv's fold {k} has no training rows of positive weight")
    return Fold(*sides)


def _warn_if_classes_lack(folds: list[Fold], data: Data) -> None:
    if data.classes is None or (kinds := data.family.kinds(data.y)) is None:
        return
    for k, fold in enumerate(folds):
        present = np.bincount(kinds[fold.train], data.weights[fold.train], len(data.classes))
        if not present.all():
            label = data.classes.tolist()[present.argmin()]
            return warn(f"class {label!r} is absent from the training rows of fold {k}")


def partition(folds: Sequence[Fold], weights: Floats) -> Ints | None:
    """Each row's test fold, if every fold trains on exactly the rows that the others test."""
    labels = np.full(len(weights), -1, np.intc)
    for k, fold in enumerate(folds):
        labels[fold.test] = k
    covered = labels >= 0
    n_covered = np.count_nonzero(covered)
    if sum(len(fold.test) for fold in folds) != n_covered or weights[~covered].any():
        return None
    for fold in folds:
        unseen = covered.copy()
        unseen[fold.train], unseen[fold.test] = False, False
        if len(fold.train) + len(fold.test) != n_covered or unseen.any():
            return None
    return labels
