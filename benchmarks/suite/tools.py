"""The tools for understanding a model."""

import regfast

from .common import problem


class Tools:
    params = (["tiny", "wide"],)
    param_names = ("shape",)

    def setup(self, shape: str) -> None:
        self.X, self.y = problem(shape)

    def time_stability_selection(self, _shape: str) -> None:
        regfast.stability_selection(self.X, self.y)

    def time_bias_variance(self, _shape: str) -> None:
        regfast.bias_variance(self.X, self.y, n_pairs=10)

    def time_bayesian_ridge(self, _shape: str) -> None:
        regfast.BayesianRidge().fit(self.X, self.y)

    def time_descent_path(self, _shape: str) -> None:
        regfast.descent_path(self.X, self.y, alpha=0.1, l1_ratio=0.5, n_steps=100)
