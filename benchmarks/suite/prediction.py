"""Prediction by an estimator and along a whole path."""

import regfast

from .common import problem


class _Predict:
    params = (["tiny", "wide", "tall", "sparse-small"],)
    param_names = ("shape",)

    def time_predict(self, _shape: str) -> None:
        self.model.predict(self.X)


class Estimator(_Predict):
    def setup(self, shape: str) -> None:
        self.X, y = problem(shape)
        self.model = regfast.Ridge().fit(self.X, y)  # ridge, so no column can be skipped


class WholePath(_Predict):
    def setup(self, shape: str) -> None:
        self.X, y = problem(shape)
        self.model = regfast.fit_path(self.X, y)
