"""One pass that tests all columns against many solutions, of many folds, and fetches newcomers."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

import dask
import numpy as np
from dask.utils import format_bytes, parse_bytes

from _regfast.base.team import Team
from regfast._chunks.remote import STRIP_CELLS, Remote
from regfast._data.storage import Storage
from regfast._types import Floats, Ints

ROOM, USUAL_ROOM = "regfast.working_set", "2 GiB"  # a key of Dask's configuration
NEAR = 0.85  # a column whose gradient reaches this share of its penalty is worth fetching
FEWEST, GROWTH = 1000, 2  # newcomers that a round may bring: so many, or times those held


class Terms(NamedTuple):
    """By column. `signs` is 1 or -1 where bounds leave one way to move from 0."""

    centre: Floats
    factor: Floats
    l1: Floats  # infinite for a column that needs no test
    signs: Floats
    groups: Ints


@dataclass
class Screening:
    """Solution a is proved if |z @ residuals[a]| + slacks[a] <= alphas[a] * l1 for every z."""

    residuals: Floats  # alphas x outputs x all rows
    alphas: Floats
    slacks: Floats
    grouped: bool
    terms: Terms
    used: Floats  # alphas x held columns: whether the solution needs it
    held: Ints

    @property
    def rule(self) -> tuple[Floats, Floats, bool, int]:
        return self.alphas, self.slacks, self.grouped, self.residuals.shape[1]


def _gradients(X: Storage, columns: Ints, residuals: list[Floats], strip: list[Any]) -> Floats:
    (n, p), parts = X.shape, []
    for vectors, (terms, *_) in zip(residuals, strip, strict=True):
        centre, factor = np.zeros((2, p))
        centre[columns], factor[columns] = terms.centre, terms.factor
        view = X.view(np.arange(n), np.ones(n), centre, factor)
        parts.append(view.transposed_times(vectors.reshape(-1, n), columns, Team(1)))
    return np.concatenate(parts)


def _judged(gradients: Floats, strip: list[Any]) -> list[tuple[Floats, Ints, Floats]]:
    """For each solution its worst ratio to the penalty; for each column where it first is near."""
    verdicts, start = [], 0
    for terms, alphas, slacks, grouped, k in strip:
        own = gradients[start : (start := start + len(alphas) * k)].reshape(len(alphas), k, -1)
        sizes = np.where(terms.signs, own * terms.signs, np.abs(own)) + slacks[:, None, None]
        sizes = np.linalg.norm(sizes, axis=1) if grouped and k > 1 else sizes.max(axis=1)
        ratios = sizes / terms.l1 / alphas[:, None]
        _, group, counts = np.unique(terms.groups, return_inverse=True, return_counts=True)
        if len(counts) < len(group):  # a group stays at 0 if each strip's part of it would
            squares = np.array([np.bincount(group, row) for row in np.maximum(ratios, 0) ** 2])
            ratios = np.sqrt(squares / counts)[:, group]
        first = np.vstack([ratios > NEAR, np.ones(len(terms.l1), bool)]).argmax(axis=0)
        then = ratios[np.minimum(first, len(alphas) - 1), np.arange(len(first))]
        verdicts.append((ratios.max(axis=1), first, then))
    return verdicts


def screen(X: Remote, questions: Sequence[Screening]) -> list[int]:
    """How many solutions of each are proved, before one that is not. X then holds more columns."""

    def by_columns(strip: Ints) -> list[Any]:
        return [(Terms(*(v[strip] for v in q.terms)), *q.rule) for q in questions]

    n_vectors = sum(q.residuals[..., 0].size for q in questions)
    strips = X.tiles.total(
        _gradients,
        np.arange(X.shape[1]),
        max(STRIP_CELLS // n_vectors, 256),
        lambda rows: [q.residuals[..., rows] for q in questions],
        by_columns,
        _judged,
    )
    counts, wanted, needed = [], [], []
    for question, verdicts in zip(questions, zip(*strips, strict=True), strict=True):
        worst, *by_column = zip(*verdicts, strict=True)
        counts.append(count := int(np.append(np.max(worst, axis=0) <= 1, False).argmin()))
        needed.append(question.held[question.used[count : count + 1].any(axis=0)])
        if count < len(question.alphas):
            first, ratio = map(np.concatenate, by_column)
            near = np.flatnonzero(first < len(question.alphas))
            near = near[np.lexsort((-ratio[near], np.maximum(first[near], count)))]
            wanted.append(near[: max(FEWEST, GROWTH * len(question.held))])
    if wanted:
        ranks = np.concatenate([np.arange(len(each)) for each in wanted])
        fetch(X, np.concatenate(needed), np.concatenate(wanted)[np.argsort(ranks, kind="stable")])
    return counts


def fetch(X: Remote, needed: Ints, wanted: Ints) -> None:
    """Holds the `needed` columns, and as many as fit of the `wanted`, which go by urgency."""
    held = X.hold(needed[:1])
    room = parse_bytes(dask.config.get(ROOM, USUAL_ROOM))
    most = int(room / max(held.X.n_bytes / len(held.columns), 1))
    ranked = X.with_mates(np.concatenate([needed, wanted, held.columns]))
    # Without room to spare, the rounds would crawl.
    if (count := len(X.with_mates(needed))) * 1.1 >= most:
        raise ValueError(
            f"the model needs {count:,} columns of the Dask array and room for more, but only "
            f"{most:,} fit in the {format_bytes(room)} for its working set. End the path sooner "
            f"with max_nonzero, or allow more with dask.config.set({{{ROOM!r}: '8 GiB'}})."
        )
    X.hold(ranked[:most], only=True)
