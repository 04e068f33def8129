"""Groups, several responses, grouped classes, Cox, relaxed and adaptive fits."""

from peers.problems import STRUCTURED, keywords, scale

import regfast


class Structured:
    params = (list(STRUCTURED),)
    param_names = ("case",)

    def setup(self, name: str) -> None:
        case = STRUCTURED[name]
        self.X, self.y = scale(*case.data(0, case.family), case.family)
        self.options = keywords(case, self.X.shape[1])

    def time_fit(self, name: str) -> None:
        if STRUCTURED[name].task == "relaxed":
            regfast.cv_path(self.X, self.y, relax=True, **self.options)
        else:
            regfast.fit_path(self.X, self.y, **self.options)
