"""Warns of columns that were probably not read as their owner meant."""

import re
from collections import defaultdict
from unicodedata import normalize

import numpy as np

from regfast._tables.reading import Table, Text, listed
from regfast._types import Floats
from regfast._warnings import warn

FEWEST_ROWS = 20  # with fewer, values that never repeat are no sign of an identifier
MOST = 0.9  # of a column's cells

NUMBER = re.compile(r"[-+(\u2212]?[$€£¥]? ?-?[.,]?\d[\d.,'\u2019\s]*([eE][-+]?\d+)?[%$€£¥)-]?")
DATE = re.compile(
    r"(\d{1,4}([-/.])\d{1,2}\2\d{1,4}|\d{1,2}[-. ]+[^\W\d]{3,9}[-., ]+\d{2,4}"
    r"|[^\W\d]{3,9}\.? \d{1,2},? \d{4})([T, ]+\d{1,2}:\d\d.{0,24})?"
)
NO_VALUE = {"na", "n/a", "#n/a", "nan", "null", "none", "-", "--", "?", ".", "\u2013", "\u2014"}
READ_AS_EMPTY = {"NA", "N/A", "n/a", "#N/A", "NaN", "nan", "NULL", "null", "<NA>"}  # by pandas only
KEY_NAME = re.compile(r"(?i:(.*[\W_])?id|index|row|key|unnamed: \d+|)|.*[a-z]I[Dd]")
SAY_SO = "If they are categories, give the column a categorical type."


def audit(table: Table, weights: Floats) -> None:
    for j, text in table.texts.items():
        if not text.declared:
            _audit_text(table.columns[j], text, weights)
    for k, j in enumerate(table.numeric.tolist()):
        name = table.columns[j]
        if isinstance(name, str) and KEY_NAME.fullmatch(name):
            values = table.numbers[weights > 0, k]
            values = values[~np.isnan(values)]
            if (values % 1 == 0).all() and len(np.unique(values)) == len(values) >= FEWEST_ROWS:
                warn(
                    f"column {name!r} looks like an identifier: a different whole number in each "
                    "row. Drop it, or rename it if it is a measurement."
                )


def _audit_text(name: object, text: Text, weights: Floats) -> None:
    rows = np.bincount(text.codes[weights > 0], minlength=len(text.labels))
    counts = {label: n for label, n in zip(text.labels, rows.tolist(), strict=True) if label and n}
    filled = {label: n for label, n in counts.items() if label.strip().lower() not in NO_VALUE}
    total = sum(filled.values())
    for pattern, what in ((DATE, "dates"), (NUMBER, "numbers")):
        alike = {label: n for label, n in filled.items() if pattern.fullmatch(label.strip())}
        if 2 * sum(alike.values()) > total:
            others = [label for label in counts if label not in alike]
            return warn(
                f"column {name!r} holds {what} stored as text, such as {listed(list(alike)[:2])}"
                + (f", beside {listed(others, 3)}" if others else "")
                + f", so each value is a level of its own. Convert it to {what}. {SAY_SO}"
            )
    if total >= FEWEST_ROWS and len(filled) > MOST * total:
        return warn(
            f"column {name!r} looks like an identifier: it has {len(filled):,} different values "
            f"in {total:,} rows, which say nothing about new rows. Drop it."
        )
    if marks := [label for label in counts if label in READ_AS_EMPTY]:
        warn(
            f"column {name!r} has the text {listed(marks)}, which is taken as a level. If it "
            f"marks an empty cell, tell the file's reader so. {SAY_SO}"
        )
    spellings = defaultdict(list)
    for label in counts:
        spellings[" ".join(normalize("NFKC", label).casefold().split()).rstrip(".,;")].append(label)
    if alikes := [labels for labels in spellings.values() if len(labels) > 1]:
        warn(
            f"column {name!r} has levels that differ only in case, spacing or a final stop: "
            f"{listed(alikes, 3)}. They are kept apart. Make them alike if they mean the same, or "
            "else give the column a categorical type."
        )
