"""Ten-fold cross-validation of a whole path."""

import regfast

from .common import problem


class CrossValidation:
    params = (["tiny", "wide", "tall", "sparse-small"],)
    param_names = ("shape",)

    def setup(self, shape: str) -> None:
        self.X, self.y = problem(shape)

    def time_cv_path(self, _shape: str) -> None:
        regfast.cv_path(self.X, self.y)
