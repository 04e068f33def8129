"""`preprocess="auto"`: a feature for each level of text, and medians with indicators for gaps.

scikit-learn's transformers do the work. Only what they learn is kept, so that a pickled result does
not depend on their version. They are imported on use, since complete numbers need none of them.
"""

from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
from scipy import sparse

from regfast import _checks as check
from regfast._tables.reading import EMPTY, NUMBERS, Table, as_frame, find_gaps, listed, read
from regfast._types import Floats, Ints, Matrix
from regfast._warnings import warn

SMALL_DESIGN = 1 << 22  # cells; up to here a design no wider than it is tall stays dense
SPARSE_SHARE = 0.2  # of the cells; with more entries than this, sparse storage does not pay

Cells = tuple[Ints, Ints]  # the rows and features of the cells that are 1


@dataclass(frozen=True)
class Encoder:
    """What was learnt from the training rows, for each of the input's columns.

    Features follow the columns' order. A column with no value in training gives one, always 0.
    """

    columns: tuple[Any, ...]
    kinds: tuple[str, ...]
    levels: dict[int, list[str | None]]  # of the text columns, by position
    fills: Floats
    flagged: Any  # a mask of the columns that are followed by an indicator of their gaps
    imputes: bool = True

    @property
    def n_inputs(self) -> int:
        return len(self.columns)

    @cached_property
    def starts(self) -> Ints:
        """Each column's first feature, and then the number of features."""
        widths = 1 + self.flagged
        widths[list(self.levels)] = [len(levels) for levels in self.levels.values()]
        return np.append(0, widths.cumsum())

    @property
    def sources(self) -> Ints:
        """Each feature's column."""
        return np.repeat(np.arange(self.n_inputs), np.diff(self.starts))

    @property
    def indicators(self) -> Ints:
        return self.starts[:-1][self.flagged] + 1

    @cached_property
    def names(self) -> tuple[str, ...]:
        if not (self.levels or self.flagged.any()):
            return tuple(map(str, self.columns))
        names = []
        for j, (column, flagged) in enumerate(zip(self.columns, self.flagged, strict=True)):
            for level in self.levels.get(j, [""] + [None] * int(flagged)):
                suffix = " is missing" if level is None else level and f"={level}"
                names.append(f"{column}{suffix}")
        return tuple(names)

    def matrix(self, X: Any) -> Matrix:
        """New rows as features. A frame is matched by name, and an array by position."""
        if check.is_frame(X):
            table = read(as_frame(X, self.columns), self.kinds)
        elif set(self.kinds) <= {NUMBERS, EMPTY}:
            X = check.with_width(check.as_matrix(X), self.n_inputs)
            if not (self.flagged.any() or EMPTY in self.kinds):
                return X
            table = Table(self.columns, self.kinds, X.toarray() if sparse.issparse(X) else X, {})
        else:
            raise TypeError(
                "the model was fitted on a data frame with text or dates, so X must be a data "
                f"frame with the columns {listed(self.columns)}"
            )
        gaps = find_gaps(table)
        if not self.imputes:
            require_numbers(table, gaps)
        self._warn_of_the_unseen(table, gaps)
        return self.encode(table, gaps)

    def _warn_of_the_unseen(self, table: Table, gaps: Ints) -> None:
        for j, text in table.texts.items():
            known, counts = set(self.levels[j]), np.bincount(text.codes, minlength=len(text.labels))
            unseen = {
                "(empty)" if label is None else label: count
                for label, count in zip(text.labels, counts, strict=True)
                if count and label not in known
            }
            if unseen:
                warn(
                    f"column {self.columns[j]!r} has levels unseen in training: "
                    f"{listed(list(unseen))}. In those {sum(unseen.values())} rows the column "
                    "adds nothing to the prediction."
                )
        fresh = [j for j in table.numeric[gaps] if not self.flagged[j] and self.kinds[j] != EMPTY]
        if fresh:
            warn(
                f"X has empty cells in {listed([self.columns[j] for j in fresh])}, which had none "
                "in training. They are filled with a typical value from the training rows."
            )

    def encode(self, table: Table, gaps: Ints) -> Matrix:
        """`gaps` are the columns of `table.numbers` that have empty cells."""
        numbers, numeric = table.numbers, table.numeric
        n, p = len(numbers), int(self.starts[-1])
        if not (table.texts or len(gaps) or self.flagged.any() or EMPTY in self.kinds):
            return numbers
        numbers = numbers.astype(np.float64)
        numbers[:, [self.kinds[j] == EMPTY for j in numeric]] = 0
        ones = [self._one_hot(table)] if self.levels else []
        if len(gaps):
            numbers[:, gaps], indicated = self._impute(numbers[:, gaps], numeric[gaps])
            ones.append(indicated)

        if (p <= n and n * p <= SMALL_DESIGN) or self.n_inputs > SPARSE_SHARE * p:
            X = np.zeros((n, p))
            X[:, self.starts[numeric]] = numbers
            for cells in ones:
                X[cells] = 1
            return X
        rows, k = np.nonzero(numbers)
        values = np.append(numbers[rows, k], np.ones(sum(len(each) for each, _ in ones)))
        places = np.concatenate([(rows, self.starts[numeric][k]), *ones], axis=1)
        return sparse.csc_array((values, tuple(places)), shape=(n, p))

    def _one_hot(self, table: Table) -> Cells:
        from sklearn.preprocessing import OneHotEncoder

        # A level is coded as its feature, and an unseen one as -1. So the columns can go end to
        # end as one, which spares the encoder's overhead for each.
        codes = []
        for j, levels in self.levels.items():
            text = table.texts[j]
            place = {level: k for k, level in enumerate(levels, self.starts[j])}
            codes.append(np.array([place.get(label, -1) for label in text.labels])[text.codes])
        encoder = OneHotEncoder(handle_unknown="ignore").set_output(transform="default")
        encoder.fit(np.arange(self.starts[-1])[:, None])
        cells, features = encoder.transform(np.concatenate(codes)[:, None]).nonzero()
        return cells % len(table.numbers), features

    def _impute(self, numbers: Floats, columns: Ints) -> tuple[Floats, Cells]:
        empty = np.isnan(numbers)
        rows, k = np.nonzero(empty & self.flagged[columns])
        return np.where(empty, self.fills[columns], numbers), (rows, self.starts[columns][k] + 1)


def learn(table: Table, gaps: Ints, weights: Floats, fills: Floats | None = None) -> Encoder:
    """From the rows of positive weight. `fills` may be given for the columns without gaps."""
    kinds, numeric, levels = list(table.kinds), table.numeric, {}
    for j, text in table.texts.items():
        seen = np.flatnonzero(np.bincount(text.codes, weights))
        levels[j] = [text.labels[code] for code in seen]
        if levels[j] == [None]:
            kinds[j] = EMPTY
            del levels[j]
    flagged, wanted = np.zeros(len(kinds), bool), gaps
    if fills is None:
        fills, wanted = np.zeros(len(kinds)), np.arange(len(numeric))
    fills, used = fills.copy(), weights > 0
    numbers, columns = table.numbers[np.ix_(used, wanted)], numeric[wanted]
    empty = np.isnan(numbers).all(axis=0)
    for j in columns[empty]:
        kinds[j] = EMPTY
    if len(columns := columns[~empty]):
        fills[columns], with_gaps = _medians(numbers[:, ~empty], weights[used])
        flagged[columns[with_gaps]] = True
    return Encoder(table.columns, tuple(kinds), levels, fills, flagged)


def _medians(numbers: Floats, weights: Floats) -> tuple[Any, Ints]:
    """Each column's median, and the columns that have gaps."""
    from sklearn.impute import MissingIndicator, SimpleImputer

    numbers = numbers.astype(np.float64, copy=False)
    if np.ptp(weights):  # SimpleImputer takes no weights
        medians = [_weighted_median(column, weights) for column in numbers.T]
    else:  # np.median selects, where strategy="median" would sort
        medians = SimpleImputer(strategy=np.median).fit(numbers).statistics_
    return medians, MissingIndicator().fit(numbers).features_


def _weighted_median(column: Floats, weights: Floats) -> float:
    """Whole weights count as repeated rows, so an even split takes the midpoint."""
    known = ~np.isnan(column)
    values, weights = column[known], weights[known]
    order = np.argsort(values)
    totals = weights[order].cumsum()
    middle = np.searchsorted(totals, totals[-1] / 2 * np.array([1 - 1e-12, 1 + 1e-12]))
    return float(values[order[middle]].mean())


def as_it_stands(table: Table, weights: Floats, imputes: bool) -> Encoder:
    """For complete numbers. Later gaps get the mean: medians would take longer than the fit."""
    means = np.einsum("i,ij->j", weights / weights.sum(), table.numbers)
    return Encoder(table.columns, table.kinds, {}, means, np.zeros(len(means), bool), imputes)


def require_numbers(table: Table, gaps: Ints) -> None:
    odd = [j for j, kind in enumerate(table.kinds) if kind != NUMBERS]
    if odd := sorted({*odd, *table.numeric[gaps]}):
        raise ValueError(
            f"X has text, dates or empty cells in {listed([table.columns[j] for j in odd])}, "
            'which preprocess=None does not allow; pass preprocess="auto"'
        )
