"""Lasso paths for classes, counts and positive amounts."""

import regfast

from .common import problem


class Families:
    params = (
        ["middle", "wide", "tall-small", "sparse-small"],
        ["binomial", "multinomial", "poisson", "gamma"],
    )
    param_names = ("shape", "family")

    def setup(self, shape: str, family: str) -> None:
        self.X, self.y = problem(shape, family)

    def time_path(self, _shape: str, family: str) -> None:
        regfast.fit_path(self.X, self.y, family=family)
