"""What a result keeps of its data and settings."""

from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

from regfast import _checks as check
from regfast._data import Data
from regfast._families import Family
from regfast._settings import Settings
from regfast._types import Matrix

if TYPE_CHECKING:
    from regfast._tables.encoding import Encoder
    from regfast._tables.transformer import Transformed


@dataclass(frozen=True)
class Context:
    family: Family
    classes: Any
    n_features: int
    sample_size: float
    l1_ratio: float
    fit_intercept: bool
    has_offset: bool = False
    saturated_misfit: float = 0.0  # see `Family.saturated_misfit`
    names: tuple[str, ...] | None = None
    encoder: "Encoder | Transformed | None" = None

    @classmethod
    def of(cls, data: Data, settings: Settings) -> "Context":
        return cls(
            data.family,
            data.classes,
            data.X.shape[1],
            data.sample_size,
            settings.l1_ratio,
            settings.fit_intercept and data.family.has_intercept,
            data.offset is not None,
            data.family.saturated_misfit(data.y, data.weights),
            None if data.encoder is None else data.encoder.names,
            data.encoder,
        )

    @property
    def columns(self) -> tuple[Any, ...] | None:
        """The names of the input's columns, if it was a data frame."""
        return self.names if self.encoder is None else self.encoder.columns

    @property
    def n_inputs(self) -> int:
        """The number of the input's columns, each of which may give several features."""
        return self.n_features if self.encoder is None else self.encoder.n_inputs

    def feature_name(self, j: int) -> str:
        return f"x{j}" if self.names is None else self.names[j]

    def matrix(self, X: Any) -> Matrix:
        """New rows, in the columns of the fit."""
        if self.encoder is None and self.names is not None and check.is_frame(X):
            from regfast._tables.reading import by_names

            X = by_names(X, self.names)
        X = check.as_matrix(X) if self.encoder is None else self.encoder.matrix(X)
        return check.with_width(X, self.n_features)
