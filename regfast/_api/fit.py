"""`fit_path`."""

from dataclasses import replace
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from regfast._checks import is_lazy
from regfast._data.rows import Given
from regfast._datasets.dataset import Dataset, Plan
from regfast._datasets.memory import InMemory
from regfast._families import Family
from regfast._penalty import Concave
from regfast._problem import MAX_ITER, Problem
from regfast._records.solutions import Solutions
from regfast._results.fitted import Model, Path
from regfast._solvers import targets
from regfast._solvers.fitter import solve_sample
from regfast._solvers.ridge import MANY_OUTPUTS, RidgeFit, can_decompose
from regfast._types import (
    Bounds,
    ByColumn,
    ByRow,
    Floats,
    Groups,
    Monotone,
    Preprocess,
    ShowProgress,
)
from regfast._warnings import warn, warn_if_separated, warn_if_uncertified

SATURATED = 1e-4  # of the null deviance


def fit_path(
    X: Any,
    y: Any,
    *,
    family: str | Family = "gaussian",
    l1_ratio: float = 1.0,
    alphas: ArrayLike = 100,
    eps: float | None = None,
    standardize: bool = True,
    fit_intercept: bool = True,
    sample_weight: ByRow = None,
    offset: ByRow = None,
    penalty_factor: ByColumn = None,
    bounds: Bounds = None,
    feature_groups: Groups = None,
    group_sparsity: float = 0.0,
    penalty: Concave | None = None,
    adaptive: bool = False,
    max_nonzero: int | None = None,
    preprocess: Preprocess = "auto",
    formula: str | None = None,
    monotone: Monotone = None,
    start: Model | None = None,
    tol: float = 1e-6,
    max_iter: int = MAX_ITER,
    n_jobs: int | None = None,
    progress: ShowProgress = "auto",
) -> Path:
    """Fits a lasso, elastic-net or ridge model at each of a falling sequence of penalties.

    At each `alpha` it minimises

        sum_i w_i loss(y_i, offset_i + b0 + x_i @ b) / sum_i w_i
            + alpha * sum_j f_j * (l1_ratio * |s_j b_j| + (1 - l1_ratio) / 2 * (s_j b_j)^2)

    where the loss is half the unit deviance and s_j is column j's standard deviation.

    Parameters
    ----------
    X : array, sparse matrix or data frame, rows x columns
        A Dask array or data frame is fitted in passes.
    y : array, one value for each row
        Several columns make a Gaussian fit multi-response. For "cox", see `Surv`.
    family : str or family object
        "gaussian", "binomial", "multinomial", "ordinal", "poisson", "gamma", "huber" or "cox"; or
        `Tweedie(power)`, `NegativeBinomial(theta)`, `Binomial(link)`, `Multinomial(grouped=True)`,
        `Huber(delta)`, `Quantile(q)`, `Cox(ties="breslow")` or a `Family` of your own.
    l1_ratio : float from 0 to 1
        1 is the lasso and 0 is ridge.
    alphas : int, float or sequence of floats
        An int is the length of a logarithmic grid that starts where the first feature enters.
        Floats are the penalties themselves; 0.0 is no penalty.
    eps : float, optional
        The grid's smallest penalty over its largest: by default 1e-2 with fewer rows than
        features, and otherwise 1e-4.
    standardize : bool
        If False, s_j is 1. Coefficients come back in the data's units either way.
    fit_intercept : bool
        If False, b0 is 0 and s_j is the column's root mean square.
    sample_weight, offset : array, one value for each row, optional
        Only the ratios of the weights matter. The offset is added to the linear predictor.
    penalty_factor : array, one value for each feature, or dict by name, optional
        The f_j, used as given: 0 leaves a feature unpenalised and inf excludes it.
    bounds : (lower, upper), or a dict of such pairs by name, optional
        Limits on the coefficients: each a number, or one number for each feature.
    feature_groups : array, one label for each feature, dict by name or "columns", optional
        Features with the same label enter together: their L1 term is sqrt(size) * ||s b||.
        "columns" groups the features that come from each column of a data frame.
        {label: [columns]} gives groups that may overlap; a model then uses a union of groups.
    group_sparsity : float from 0 to 1
        With a, a group's L1 term is a * ||s b||_1 + (1 - a) * sqrt(size) * ||s b||.
    penalty : `MCP` or `SCAD`, optional
        In place of the L1 term. The solutions are then stationary points, not proven minima.
    adaptive : bool
        Divide each penalty factor by the feature's relative size in a first ridge fit.
    max_nonzero : int, optional
        The path ends before the first model that uses more features. On `Genotypes` the default
        grid ends at 5,000 variants, or at one for every ten people if that is more.
    preprocess : "auto", "robust", None or a scikit-learn transformer
        "auto" gives each level of a frame's text columns a feature, fills gaps with the mean
        and flags them, and turns dates into days. None refuses all those. "robust" also tames
        skewed columns, codes and rare levels. A transformer is cloned.
    formula : str, optional
        A right-hand side in formulaic's language, such as "bs(age, df=5) + sex * bili + .".
    monotone : dict by name, optional
        1 for a column whose own effect never falls, and -1 for one whose effect never rises.
    start : Model, optional
        A warm start for the first penalty, used if it has the same features and is any nearer
        than the empty model. It changes the time, never the answer.
    tol : float
        The largest duality gap, as a share of the objective of the model with no features.
    max_iter : int
        The most sweeps and Newton steps for one penalty.
    n_jobs : int, optional
        Threads to use: by default as many as BLAS is allowed, and all cores for -1.
    progress : "auto" or bool
        By default a bar appears after two seconds, in a terminal or a notebook.

    Examples
    --------
    >>> from sklearn.datasets import load_diabetes
    >>> path = fit_path(*load_diabetes(return_X_y=True), alphas=[30.0, 10.0, 0.0])
    >>> path.n_nonzero.tolist()
    [2, 4, 10]
    """
    problem = Problem.parse(locals())
    return solve_path(dataset_of(Given(X, y, sample_weight, offset), problem))


def dataset_of(given: Given, problem: Problem, plan: Plan | None = None) -> Dataset:
    """The one way in."""
    if not is_lazy(given.X):
        return InMemory(given, problem)
    from regfast._datasets.wide import on_dask

    return on_dask(given, problem, plan)


def _before_saturation(solutions: Solutions, problem: Problem) -> Solutions:
    """A bounded penalty cannot hold back features that predict the rows perfectly."""
    saturated = solutions.deviances < SATURATED * solutions.null_deviance
    if not saturated.any():
        return solutions
    if problem.has_own_grid and problem.eps is None and not saturated[0]:
        return solutions.take(slice(saturated.argmax()))
    warn(
        f"from alpha={solutions.alphas[saturated][0]:.4g} down, the model predicts the training "
        f"rows perfectly, and {problem.penalty.concave} does not shrink large coefficients, so "
        "they may be arbitrarily large. Use larger penalties, or an l1_ratio below 1."
    )
    return solutions


def solve_path(dataset: Dataset) -> Path:
    def job() -> Path:
        problem = dataset.problem
        solutions = solve_sample(dataset.sample(problem, team), problem, team)
        if problem.penalty.concave and not problem.family.quadratic:
            solutions = _before_saturation(solutions, problem)
        return Path(solutions, dataset.context(problem))

    with dataset.problem.team(dataset.cells) as team:
        path = dataset.run(job, team)
    if separating := path._solutions.separating:
        warn_if_separated(list(map(path._context.feature_name, separating)))
    else:
        warn_if_uncertified(path.alphas, path.gaps, dataset.problem.tol, dataset.problem.max_iter)
    return path


def solve_targets(dataset: Dataset, alphas: Floats) -> list[Model]:
    """A model for each column of y, at its own penalty or the only one. X is read once."""

    def job() -> list[Solutions]:
        problem, k = dataset.problem, dataset.n_outputs
        if len(alphas) not in (1, k):
            raise ValueError(
                f"alpha has {len(alphas)} values but y has {k} targets; "
                "give one value, or one for each target"
            )
        sample, each = dataset.sample(problem, team), np.broadcast_to(alphas, k)
        if k >= MANY_OUTPUTS and not problem.penalty.l1_ratio and problem.penalty.limits is None:
            grid, places = np.unique(-each, return_inverse=True)
            if can_decompose(sample, problem, False) and (
                path := RidgeFit(sample, replace(problem, alphas=-grid), team).factored(-grid)
            ):
                return path.each_at(places, team)
        return targets.solve_targets(sample, problem, each, solve_sample, team)

    with dataset.problem.team(dataset.cells * dataset.n_outputs) as team:
        models = dataset.run(job, team)
    gaps, problem = np.array([model.gaps[0] for model in models]), dataset.problem
    warn_if_uncertified(np.resize(alphas, len(gaps)), gaps, problem.tol, problem.max_iter)
    context = dataset.context(problem)
    return [Model(model, context) for model in models]
