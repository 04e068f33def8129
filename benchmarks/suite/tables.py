"""Data frames: one shaped like a register of buildings, and a wide one of complete numbers."""

import numpy as np
import pandas as pd

import regfast

from .common import problem


def register(n: int = 3400) -> tuple[pd.DataFrame, np.ndarray]:
    """Twelve numeric columns, three with gaps, and eight of text whose levels fall off by rank."""
    rng = np.random.default_rng(0)
    numbers = rng.normal(size=(n, 12))
    y = numbers[:, :4].sum(axis=1) + rng.normal(size=n)
    numbers[:, :3][rng.random((n, 3)) < (0.01, 0.5, 0.8)] = np.nan
    X = pd.DataFrame(numbers).add_prefix("number")
    for j, size in enumerate((7, 8, 19, 24, 44, 50, 55, 56)):
        shares = np.arange(1, size + 1) ** -1.5
        codes = rng.choice(size, n, p=shares / shares.sum())
        y += rng.normal(size=size)[codes] / 2
        X[f"text{j}"] = [f"level {code}" for code in codes]
    return X, y


class Register:
    def setup(self) -> None:
        self.X, self.y = register()
        self.model = regfast.fit_path(self.X, self.y, alphas=0.02)[0]

    def time_cv_path(self) -> None:
        regfast.cv_path(self.X, self.y)

    def time_cv_path_grouped(self) -> None:
        regfast.cv_path(self.X, self.y, feature_groups="columns")

    def time_predict(self) -> None:
        self.model.predict(self.X)


class CompleteNumbers:
    params = (["tiny", "wide", "tall"],)
    param_names = ("shape",)

    def setup(self, shape: str) -> None:
        X, self.y = problem(shape)
        self.X = pd.DataFrame(X).add_prefix("x")

    def time_fit_path(self, _shape: str) -> None:
        regfast.fit_path(self.X, self.y)
