"""`fit_path`."""

from typing import Any

from regfast._checks import is_lazy
from regfast._context import Context
from regfast._data import Given, prepare
from regfast._engine.fitter import solve_sample
from regfast._engine.samples import whole_sample
from regfast._engine.separation import warn_if_separated
from regfast._results import Path
from regfast._settings import MAX_ITER, Settings
from regfast._threads import team_for
from regfast._warnings import warn_if_uncertified


def fit_path(
    X: Any,
    y: Any,
    *,
    family: Any = "gaussian",
    l1_ratio: float = 1.0,
    alphas: Any = 100,
    eps: float | None = None,
    standardize: bool = True,
    fit_intercept: bool = True,
    sample_weight: Any = None,
    offset: Any = None,
    penalty_factor: Any = None,
    bounds: Any = None,
    feature_groups: Any = None,
    adaptive: bool = False,
    max_nonzero: int | None = None,
    preprocess: Any = "auto",
    tol: float = 1e-6,
    max_iter: int = MAX_ITER,
    n_jobs: int | None = None,
    progress: Any = "auto",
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
        Several columns make a Gaussian fit multi-response. For "cox" they are time and event.
    family : str or family object
        "gaussian", "binomial", "multinomial", "poisson", "gamma" or "cox"; or `Tweedie(power)`,
        `Multinomial(grouped=True)` or `Cox(ties="breslow")`.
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
    adaptive : bool
        Divide each penalty factor by the feature's relative size in a first ridge fit.
    max_nonzero : int, optional
        The path ends before the first model that uses more features.
    preprocess : "auto", None or a scikit-learn transformer
        "auto" gives each level of a frame's text columns a feature, fills gaps with the median
        and flags them, and turns dates into days. None refuses all those. A transformer is cloned.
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
    settings = Settings(
        l1_ratio=l1_ratio,
        alphas=alphas,
        eps=eps,
        standardize=standardize,
        fit_intercept=fit_intercept,
        penalty_factor=penalty_factor,
        bounds=bounds,
        feature_groups=feature_groups,
        adaptive=adaptive,
        max_nonzero=max_nonzero,
        preprocess=preprocess,
        tol=tol,
        max_iter=max_iter,
        n_jobs=n_jobs,
        progress=progress,
    )
    return solve_path(Given(X, y, family, sample_weight, offset), settings)


def solve_path(given: Given, settings: Settings) -> Path:
    if is_lazy(given.X):
        from regfast._large.lazy import lazy_path

        return lazy_path(given, settings)
    data, settings = prepare(given, settings)
    with team_for(settings, data.cells) as team:
        solutions = solve_sample(whole_sample(data, settings, team), settings, team)
    warn_if_uncertified(solutions.alphas, solutions.gaps, settings.tol, settings.max_iter)
    warn_if_separated(solutions, data, settings)
    return Path(solutions, Context.of(data, settings))
