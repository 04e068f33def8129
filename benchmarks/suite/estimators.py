"""One fit of an estimator, at the penalties of the peer comparison."""

from peers.problems import ESTIMATOR_SHAPES, Case, penalties

import regfast

from .common import one_penalty, problem


class _Fit:
    def time_fit(self, *_: object) -> None:
        self.model.fit(self.X, self.y)


class Gaussian(_Fit):
    params = (list(ESTIMATOR_SHAPES), ["Lasso", "ElasticNet", "Ridge"])
    param_names = ("shape", "estimator")

    def setup(self, shape: str, estimator: str) -> None:
        self.X, self.y = problem(shape)
        if estimator == "Lasso":
            self.model = regfast.Lasso(alpha=one_penalty(shape, 1.0))
        elif estimator == "ElasticNet":
            self.model = regfast.ElasticNet(alpha=one_penalty(shape, 0.5), l1_ratio=0.5)
        else:
            self.model = regfast.Ridge(alpha=self.y.size * one_penalty(shape, 0.0))


class RidgeCV(_Fit):
    params = (list(ESTIMATOR_SHAPES), ["loo", "folds"])
    param_names = ("shape", "cv")

    def setup(self, shape: str, cv: str) -> None:
        self.X, self.y = problem(shape)
        alphas = self.y.size * penalties(Case(shape, l1_ratio=0.0), self.X, self.y)
        self.model = regfast.RidgeCV(alphas=alphas, cv=None if cv == "loo" else 10)


class Logistic(_Fit):
    params = (["tiny", "middle", "wide", "tall-small"], [1.0, 0.0])
    param_names = ("shape", "l1_ratio")

    def setup(self, shape: str, l1_ratio: float) -> None:
        self.X, self.y = problem(shape, "binomial")
        summed = self.y.size * one_penalty(shape, l1_ratio, "binomial")
        self.model = regfast.LogisticRegression(C=1 / summed, l1_ratio=l1_ratio)
