"""The user's own X, kept through a fit so that each fold can learn its own encoding from it."""

from abc import ABC, abstractmethod
from typing import TYPE_CHECKING, Any

import numpy as np
from scipy import sparse

from regfast import _checks as check
from regfast._settings import Settings
from regfast._tables import encoding
from regfast._tables.audit import audit
from regfast._tables.options import NamedOptions
from regfast._tables.reading import NUMBERS, as_frame, find_gaps, read
from regfast._types import Floats, Ints, Matrix

if TYPE_CHECKING:
    from regfast._tables.transformer import Transformed

    Learnt = tuple[encoding.Encoder | Transformed, Matrix]


class Source(ABC):
    X: Any
    n_rows: int
    options: NamedOptions

    @abstractmethod
    def learn(self, y: Any, weights: Floats, held_out: Ints) -> "Learnt":
        """An encoder from the rows of positive weight, and features for those and `held_out`."""

    @abstractmethod
    def depends_on_rows(self, settings: Settings) -> bool:
        """Whether a fold's own encoding could give another fit than the encoding of all rows."""

    def learn_whole(self, y: Any, weights: Floats, settings: Settings) -> "Learnt":
        encoder, X = self.learn(y, weights, np.empty(0, np.intp))
        self.options = NamedOptions(settings, encoder)
        return encoder, X


class FrameSource(Source):
    def __init__(self, X: Any, imputes: bool) -> None:
        self.X, self.imputes, self.table = X, imputes, read(as_frame(X))
        self.n_rows, self.gaps = len(self.table.numbers), find_gaps(self.table)
        self.whole: encoding.Encoder | None = None
        if not imputes:
            encoding.require_numbers(self.table, self.gaps)

    def learn(self, y: Any, weights: Floats, held_out: Ints) -> "Learnt":
        if not len(self.gaps) and set(self.table.kinds) == {NUMBERS}:
            return encoding.as_it_stands(self.table, weights, self.imputes), self.table.numbers
        # A fold needs medians of its own only where there is a gap to fill.
        fills = None if self.whole is None else self.whole.fills
        encoder = encoding.learn(self.table, self.gaps, weights, fills)
        return encoder, encoder.encode(self.table, self.gaps)

    def learn_whole(self, y: Any, weights: Floats, settings: Settings) -> "Learnt":
        audit(self.table, weights)
        encoder, X = super().learn_whole(y, weights, settings)
        assert isinstance(encoder, encoding.Encoder)
        self.whole = encoder
        return encoder, X

    def depends_on_rows(self, settings: Settings) -> bool:
        """A level that a fold lacks is a column of zeros there, which matters only if counted."""
        assert self.whole is not None
        counts_features = settings.adaptive or settings.feature_groups is not None
        return bool(self.whole.flagged.any() or (self.whole.levels and counts_features))


class TransformerSource(Source):
    def __init__(self, X: Any, transformer: Any) -> None:
        from regfast._tables.transformer import seeded

        if sparse.issparse(X):
            X = check.as_matrix(X).tocsr()
        elif check.is_frame(X):
            as_frame(X)  # refuses a lazy frame, and names that repeat
        self.X, self.template = X, seeded(transformer)
        self.n_rows = X.shape[0] if hasattr(X, "shape") else len(X)
        check.require_shape((self.n_rows, 1))

    def learn(self, y: Any, weights: Floats, held_out: Ints) -> "Learnt":
        from regfast._tables.transformer import fit_transformer

        return fit_transformer(self.template, self.X, y, weights, held_out)

    def depends_on_rows(self, settings: Settings) -> bool:
        return True


def source_of(X: Any, settings: Settings) -> Source:
    if settings.has_transformer:
        return TransformerSource(X, settings.preprocess)
    return FrameSource(X, imputes=settings.preprocess is not None)
