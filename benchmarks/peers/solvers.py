"""Runs one solver on a problem saved in a folder: `python solvers.py NAME FOLDER`.

Each solver runs at its own default tolerance, except in `logistic`. A solver takes a problem and
returns the call to time and a function that turns that call's result into (coefs, intercepts),
one row per penalty.
"""

from __future__ import annotations

import json
import sys
import time
import warnings
from collections.abc import Callable
from functools import partial
from importlib import import_module
from pathlib import Path
from types import SimpleNamespace
from typing import Any

import numpy as np
import structured
from objective import primal
from problems import Case, adaptive_factors, arrange, keywords, targets
from scipy import sparse

Problem = SimpleNamespace
Timed = tuple[Callable[[], Any], Callable[[Any], Any]]


def splits(q: Problem) -> list[tuple[np.ndarray, np.ndarray]]:
    return [(np.flatnonzero(q.folds != k), np.flatnonzero(q.folds == k)) for k in range(10)]


def centring(q: Problem) -> tuple[np.ndarray, dict[str, np.ndarray]]:
    """Column means, and the keywords by which path functions centre sparse columns."""
    means = np.asarray(q.X.mean(axis=0)).ravel()
    centred = {"X_offset": means, "X_scale": np.ones_like(means)}
    return means, centred if sparse.issparse(q.X) else {}


def by_rows(solver: Callable[[Problem], Timed]) -> Callable[[Problem], Timed]:
    return lambda q: solver(Problem(**vars(q) | {"X": arrange(q.X, "C")}))


def estimator(q: Problem, library: str, **options: Any) -> Timed:
    """The same script for regfast and scikit-learn, but for the module it imports."""
    module = import_module(library)
    summed = q.alphas * q.n  # Ridge and C weigh the penalty against the sum of the losses
    if q.family == "binomial":
        model = module.LogisticRegression(C=1 / summed[0], l1_ratio=q.l1_ratio, **options)
    elif q.task == "ridgecv-loo":
        model = module.RidgeCV(alphas=summed, cv=None)
    elif q.task == "ridgecv-folds":
        model = module.RidgeCV(alphas=summed, cv=splits(q), scoring="neg_mean_squared_error")
    elif q.l1_ratio == 0:
        model = module.Ridge(alpha=summed[0])
    elif q.l1_ratio == 1:
        model = module.Lasso(alpha=q.alphas[0])
    else:
        model = module.ElasticNet(alpha=q.alphas[0], l1_ratio=q.l1_ratio)

    def unpack(result: Any) -> tuple[np.ndarray, np.ndarray]:
        if q.task == "predict":
            np.testing.assert_allclose(result, q.X @ model.coef_ + model.intercept_, atol=1e-9)
        # RidgeCV answers only at the penalty it chose.
        solved = np.isclose(summed, getattr(model, "alpha_", summed[0]), atol=0)
        coefs = np.where(solved[:, None], model.coef_, np.nan)
        return coefs, np.where(solved, model.intercept_, np.nan)

    if q.task == "predict":
        return partial(model.fit(q.X, q.y).predict, q.X), unpack
    return partial(model.fit, q.X, q.y), unpack


def regfast_path(q: Problem, **options: float) -> Timed:
    from regfast import fit_path

    model = keywords(q.case, q.p) | {"alphas": q.alphas, **options}
    return partial(fit_path, q.X, q.y, **model), lambda path: (path.coefs, path.intercepts)


def regfast(q: Problem) -> Timed:
    if q.task in ("path", "adaptive"):
        return regfast_path(q)
    if q.task not in ("cv", "relaxed"):
        return estimator(q, "regfast")
    from regfast import cv_path

    model = keywords(q.case, q.p) | {"alphas": q.alphas, "cv": splits(q)}
    if q.task == "relaxed":
        return partial(cv_path, q.X, q.y, relax=True, **model), partial(structured.unrelaxed, q)
    return partial(cv_path, q.X, q.y, **model), lambda cv: (cv.path.coefs, cv.path.intercepts)


def logistic(q: Problem, *, solver: str) -> Timed:
    """scikit-learn's LogisticRegression at the loosest tolerance that reaches `q.target`."""
    options = {"solver": solver, "max_iter": 100_000, "random_state": 0}
    # liblinear penalises the intercept; scaling it up shrinks that error but slows the solver.
    scalings = (1, 10, 100, 1000) if solver == "liblinear" else (1,)
    for tol in np.geomspace(1e-1, 1e-10, 19):
        for scaling in scalings:
            call, unpack = estimator(
                q, "sklearn.linear_model", tol=tol, intercept_scaling=scaling, **options
            )
            if primal(q.case, q.X, q.y, q.alphas, pack(q, *unpack(call())))[0] <= q.target:
                return call, unpack
    sys.exit("no tolerance reaches the required accuracy")


def logistic_tight(q: Problem) -> Timed:
    """The minimum that `logistic` aims at when regfast is not in the run."""
    if q.l1_ratio == 0:
        return estimator(q, "sklearn.linear_model", solver="newton-cg", tol=1e-12)
    from skglm import SparseLogisticRegression

    model = SparseLogisticRegression(alpha=q.alphas[0], tol=1e-10, max_iter=100)
    return partial(model.fit, q.X, q.y), lambda m: (m.coef_, m.intercept_)


def sklearn(q: Problem) -> Timed:
    from sklearn.linear_model import ElasticNetCV, enet_path

    if q.family == "responses":
        return partial(
            enet_path, q.X, q.y, l1_ratio=1, alphas=q.alphas
        ), structured.without_intercepts
    if q.task == "adaptive":
        return structured.sklearn_adaptive(q)
    if q.task not in ("path", "cv"):
        return estimator(q, "sklearn.linear_model")
    if q.task == "cv":
        model = ElasticNetCV(l1_ratio=q.l1_ratio, alphas=q.alphas, cv=splits(q), n_jobs=-1)
        return partial(model.fit, q.X, q.y), lambda _: None
    means, centred = centring(q)
    call = partial(enet_path, q.X, q.y, l1_ratio=q.l1_ratio, alphas=q.alphas, **centred)
    return call, lambda out: (out[1].T, -means @ out[1])


def celer(q: Problem) -> Timed:
    from celer import celer_path

    if q.case.has_blocks or q.task == "adaptive":
        return structured.celer(q)
    means, centred = centring(q)
    call = partial(
        celer_path, q.X, q.y, "lasso", alphas=q.alphas, l1_ratio=q.l1_ratio, tol=1e-4, prune=1
    )
    return partial(call, **centred), lambda out: (out[1].T, -means @ out[1])


def skglm(q: Problem) -> Timed:
    from skglm import ElasticNet

    if q.case.has_blocks or q.task == "adaptive" or q.family == "cox":
        return structured.skglm(q)
    model = ElasticNet(l1_ratio=q.l1_ratio)
    model.path(q.X, q.y, q.alphas[:5])  # compiles
    return partial(model.path, q.X, q.y, q.alphas), lambda out: (out[1][:-1].T, out[1][-1])


def glum(q: Problem) -> Timed:
    from glum import GeneralizedLinearRegressor

    model = GeneralizedLinearRegressor(
        family=q.family,
        link="log" if q.family == "gamma" else "auto",
        l1_ratio=q.l1_ratio,
        alpha_search=True,
        alpha=list(q.alphas),
    )
    return partial(model.fit, q.X, q.y), lambda m: (m.coef_path_, m.intercept_path_)


def glmstar(q: Problem) -> Timed:
    from glmnet import FishNet, GaussNet, LogNet

    kind = {"gaussian": GaussNet, "binomial": LogNet, "poisson": FishNet}[q.family]
    model = kind(lambda_values=q.alphas, alpha=q.l1_ratio)

    def call() -> Any:
        model.fit(q.X, q.y)
        if q.task == "cv":
            model.cross_validation_path(q.X, q.y, cv=splits(q))
        return model

    return call, lambda m: (m.coefs_, m.intercepts_)


class Ungrouped:
    """Makes adelie penalise each class singly, which is the objective of the other solvers.

    adelie has no option for this. It finds where its groups start as `groups * classes`.
    """

    def __init__(self, columns: int) -> None:
        self.columns = columns

    def __mul__(self, classes: int) -> np.ndarray:
        return np.arange(self.columns * classes)


def adelie(q: Problem, *, threads: int) -> Timed:
    import adelie as ad

    X = ad.matrix.sparse(q.X, n_threads=threads) if sparse.issparse(q.X) else q.X
    common = {"alpha": q.l1_ratio, "n_threads": threads, "early_exit": False, "progress_bar": False}
    if q.family in ("multinomial", "responses"):
        Y = np.ascontiguousarray(targets(q.y, q.family).T)
        outputs = Y.shape[1]  # adelie divides its loss by this
        common |= {"penalty": np.ones(q.p)} if q.shared else {"groups": Ungrouped(q.p)}
        glm = ad.glm.multinomial(Y) if q.family == "multinomial" else ad.glm.multigaussian(Y)
        return partial(ad.grpnet, X, glm, lmda_path=q.alphas / outputs, **common), lambda state: (
            state.betas.toarray().reshape(-1, q.p, outputs).swapaxes(1, 2),
            state.intercepts,
        )
    if q.family == "cox":
        glm, common["intercept"] = ad.glm.cox(np.zeros(q.n), *q.y.T), False
    else:
        glm = getattr(ad.glm, q.family)(q.y)
    if q.group_size > 1:
        common["groups"] = np.arange(0, q.p, q.group_size)
    if q.task == "cv":
        ratio = q.alphas[-1] / q.alphas[0]
        return partial(ad.cv_grpnet, X, glm, n_folds=10, min_ratio=ratio, **common), lambda _: None
    path = partial(ad.grpnet, X, glm, lmda_path=q.alphas, **common)
    call = (lambda: path(penalty=adaptive_factors(q.X, q.y))) if q.task == "adaptive" else path
    return call, lambda state: (state.betas.toarray(), state.intercepts)


L1_SOLVERS = ("liblinear", "saga")
L2_SOLVERS = (*L1_SOLVERS, "lbfgs", "newton-cg", "newton-cholesky", "sag")
SOLVERS: dict[str, Callable[[Problem], Timed]] = {
    "regfast-cols": regfast,
    "regfast-rows": by_rows(regfast),
    "sklearn": sklearn,
    "sklearn-rows": by_rows(sklearn),
    # LogisticRegression would copy columns into rows.
    **{f"sklearn-{name}": by_rows(partial(logistic, solver=name)) for name in L2_SOLVERS},
    "celer": celer,
    "skglm": skglm,
    "glum": glum,
    "glmstar": glmstar,
    "adelie-1": partial(adelie, threads=1),
    "adelie-2": partial(adelie, threads=2),
}
REFERENCES: dict[str, Callable[[Problem], Timed]] = {
    "regfast-tight": partial(regfast_path, tol=1e-10),
    "logistic-tight": logistic_tight,
}


def peers(case: Case, columns: int) -> list[str]:
    """The peers that are timed on a case."""
    fits_hessian = columns <= 5000  # glum and newton-cholesky form a p x p matrix
    if case.task == "fit" and case.family == "binomial":
        names = L1_SOLVERS if case.l1_ratio else L2_SOLVERS
        return [f"sklearn-{name}" for name in names if fits_hessian or name != "newton-cholesky"]
    if case.task == "relaxed":
        return ["glmnet"]
    if case.task not in ("path", "cv", "adaptive"):
        return ["sklearn", "sklearn-rows"]
    if case.family == "gamma":
        return ["glum"] * fits_hessian
    names = ["glmnet", "adelie-1", "adelie-2"]
    if case.family == "multinomial":
        return names
    if case.family == "cox":
        return [*names, "skglm"]
    if case.group_size > 1:
        return ["adelie-1", "adelie-2", "celer", "skglm"]
    if case.shared or case.task == "adaptive":
        return [*names, "sklearn", "celer", "skglm"]
    path, gaussian = case.task == "path", case.family == "gaussian"
    names += ["glmstar"] + ["sklearn"] * gaussian + ["celer", "skglm"] * (gaussian and path)
    return names + ["glum"] * (path and fits_hessian)


def pack(q: Problem, coefs: np.ndarray, intercepts: np.ndarray) -> np.ndarray:
    """The layout of objective.py: penalties x outputs x (1 + columns)."""
    coefs = np.asarray(coefs, dtype=float).reshape(len(coefs), -1, q.p)
    return np.concatenate([np.reshape(intercepts, (len(coefs), -1, 1)), coefs], axis=2)


def load(folder: Path) -> Problem:
    q = Problem(**json.loads((folder / "problem.json").read_text()))
    q.case = Case("", q.task, q.family, q.l1_ratio, q.group_size, q.shared)
    q.y = np.fromfile(folder / "y").reshape(-1, q.n).T.squeeze()
    q.alphas = np.fromfile(folder / "alphas")
    q.folds = np.fromfile(folder / "folds", np.int32)
    if (file := folder / "target").exists():
        q.target = np.fromfile(file).item()
    values = np.fromfile(folder / "values")
    if q.sparse:
        index = [np.fromfile(folder / name, np.int32) for name in ("indices", "indptr")]
        q.X = sparse.csc_matrix((values, *index), shape=(q.n, q.p))
    else:
        q.X = values.reshape((q.n, q.p), order="F")
    return q


def main(name: str, folder: Path) -> None:
    """Saves the best of up to 25 runs: as many as start within 1 s, or three within 4 s."""
    warnings.simplefilter("ignore")
    call, unpack = (SOLVERS | REFERENCES)[name](q := load(folder))
    seconds: list[float] = []
    while len(seconds) < 25 and sum(seconds) < (4 if len(seconds) < 3 else 1):
        start = time.perf_counter()
        result = call()
        seconds.append(time.perf_counter() - start)
        if name in REFERENCES:
            break
    if (solution := unpack(result)) is not None:
        pack(q, *solution).tofile(folder / f"{name}.coefs")
    (folder / f"{name}.seconds").write_text(str(min(seconds)))


if __name__ == "__main__":
    main(sys.argv[1], Path(sys.argv[2]))
