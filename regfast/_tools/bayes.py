"""Ridge regression as a normal prior, whose strength the marginal likelihood chooses."""

from dataclasses import dataclass, replace
from typing import Any, NamedTuple, Self

import numpy as np
from scipy import sparse
from sklearn.exceptions import ConvergenceWarning

from regfast import _checks as check
from regfast._data.rows import Given
from regfast._display.axes import axis, plain
from regfast._display.table import shorten
from regfast._estimators.base import SquaredError
from regfast._records.context import Context
from regfast._results.fitted import Model
from regfast._solvers.ridge import RidgeFit
from regfast._solvers.samples import whole_sample
from regfast._solvers.spectrum import EPSILON, Spectrum
from regfast._state import Stored
from regfast._threads import spans
from regfast._tools.inputs import in_memory, refuse_genotypes
from regfast._types import (
    ByRow,
    Floats,
    Ints,
    Matrix,
    Preprocess,
)
from regfast._warnings import warn

VAGUE = 1e-6  # shape and rate of the gamma priors on the two precisions
MOST_SHOWN = 20


class Directions(NamedTuple):
    """The directions of s * b that the data informs, in which the posterior is independent."""

    vectors: Floats  # columns x directions, orthonormal
    values: Floats  # the eigenvalues of the mean cross-products
    estimates: Floats  # by least squares
    unreached: float  # the mean square of y outside their span

    @classmethod
    def of(cls, spectrum: Spectrum) -> "Directions":
        rows, values, (along,), squares = spectrum.right_vectors()
        vectors, along = rows.T / np.sqrt(squares), along * np.sqrt(squares)
        unreached = max(float(spectrum.squares - along @ (along / values)), float(EPSILON))
        units = spectrum.units
        return cls(vectors, values, along / values * units.coef, unreached * units.loss)


@dataclass(frozen=True)
class Posterior(Stored):
    """Of the coefficients of `columns`. Outside the span of `vectors` it is the prior."""

    columns: Ints
    centre: Floats
    scale: Floats  # 1 / s
    vectors: Floats
    variances: Floats  # along the vectors
    prior: float  # the variance elsewhere, and 0 if they span everything

    def covariance(self) -> Floats:
        inner = (self.vectors * (self.variances - self.prior)) @ self.vectors.T
        inner.flat[:: len(inner) + 1] += self.prior
        return inner * self.scale * self.scale[:, None]

    def spreads(self) -> Floats:
        return self.scale * np.sqrt(self._variance(self.vectors, 1.0))

    def of_predictions(self, X: Matrix) -> Floats:
        """The variance of each row's mean response."""
        X, out = X.tocsr() if sparse.issparse(X) else X, np.empty(X.shape[0])
        for rows in spans(len(out), len(self.columns), 64):
            block = X[rows][:, self.columns]
            block = (block.toarray() if sparse.issparse(X) else block) - self.centre
            block *= self.scale
            out[rows] = self._variance(block @ self.vectors, np.einsum("ij,ij->i", block, block))
        return out

    def _variance(self, along: Floats, squared_lengths: Floats | float) -> Floats:
        squares = np.square(along)
        elsewhere = np.maximum(squared_lengths - squares.sum(axis=1), 0)
        return squares @ self.variances + self.prior * elsewhere


class BayesianRidge(SquaredError):
    """Ridge regression whose penalty, noise variance over prior variance, is learnt from the data.

    Its parameters and attributes are those of scikit-learn's, and with `standardize=False` so are
    its numbers.

    Parameters
    ----------
    standardize : bool
        Put the prior on the standardised coefficients, so that units do not matter.
    alpha_1, alpha_2, lambda_1, lambda_2 : float
        Shape and rate of the gamma priors on the precision of the noise, and of the coefficients.
        A rate is 1e-6 by default, times the variance of y if `standardize` is True.
    alpha_init, lambda_init : float, optional
        Where those precisions start.
    tol : float
        The search ends when neither precision changes by more than this share.
    compute_score : bool
        Keep the log marginal likelihood of each iteration in `scores_`.
    copy_X, verbose : bool
        Accepted, and without effect. X is never changed.

    Attributes
    ----------
    alpha_, lambda_ : float
        The precision of the noise, and the prior precision of each s_j * b_j.
    penalty_ : float
        The `alpha` at which `fit_path` gives this ridge model: lambda_ / (alpha_ * n).
    coef_std_ : array
        The posterior standard deviations of `coef_`. `sigma_` is their covariance matrix.
    degrees_of_freedom_ : float
        The effective number of coefficients.
    """

    def __init__(
        self,
        *,
        max_iter: int = 10_000,
        tol: float = 1e-6,
        alpha_1: float = VAGUE,
        alpha_2: float | None = None,
        lambda_1: float = VAGUE,
        lambda_2: float | None = None,
        alpha_init: float | None = None,
        lambda_init: float | None = None,
        compute_score: bool = False,
        fit_intercept: bool = True,
        standardize: bool = True,
        copy_X: bool = True,
        verbose: bool = False,
        preprocess: Preprocess = "auto",
        formula: str | None = None,
        n_jobs: int | None = None,
    ) -> None:
        self.max_iter, self.tol, self.compute_score = max_iter, tol, compute_score
        self.alpha_1, self.alpha_2, self.alpha_init = alpha_1, alpha_2, alpha_init
        self.lambda_1, self.lambda_2, self.lambda_init = lambda_1, lambda_2, lambda_init
        self.fit_intercept, self.standardize = fit_intercept, standardize
        self.copy_X, self.verbose = copy_X, verbose
        self.preprocess, self.formula, self.n_jobs = preprocess, formula, n_jobs

    def fit(self, X: Any, y: Any, sample_weight: ByRow = None) -> Self:  # type: ignore[override]
        """Fits to an array, a sparse matrix or a data frame. Weights count as repeated rows."""
        self._require_one_target(y, "Fit one BayesianRidge for each.")
        given = Given(X, y, sample_weight=sample_weight)
        problem = self._problem(l1_ratio=0.0, alphas=1, progress=False)
        data, problem = in_memory(given, problem, "BayesianRidge")
        refuse_genotypes(data, "BayesianRidge")
        n, p = data.X.shape
        if (side := min(n, p)) > data.X.largest_gram or side * p > 3 * data.X.largest_gram**2:
            raise ValueError(f"X, {n:,} by {p:,}, is too large to decompose; use RidgeCV instead")
        with problem.team(data.X.cells) as team:
            sample = whole_sample(data, problem, team)
            fit = RidgeFit(sample, problem, team)
            while True:  # at most twice: a small penalty may need the more accurate decomposition
                spectrum = fit.spectrum
                directions = Directions.of(spectrum)
                n_iter, settled = self._learn(
                    directions, spectrum.units.loss, sample.weight, problem.tol, problem.max_iter
                )
                if fit.resolve(self.penalty_) is spectrum:
                    break
            solutions = fit.solve(np.array([self.penalty_]))
        if not settled:
            warn(
                f"the precisions of noise and prior did not settle to tol={problem.tol:g}; "
                f"raise max_iter (now {problem.max_iter})",
                ConvergenceWarning,
            )
        solutions = replace(solutions, steps=np.array([n_iter]))
        self._keep(given, [Model(solutions, Context.of(data, problem))])
        self.degrees_of_freedom_ = float(solutions.degrees_of_freedom[0])
        self.X_offset_, self.X_scale_ = sample.centre, np.ones(p)
        self._posterior = Posterior(
            fit.columns,
            sample.centre[fit.columns],
            sample.factor[fit.columns] * fit.scale,
            directions.vectors,
            1 / (self.alpha_ * sample.weight * directions.values + self.lambda_),
            (len(directions.values) < len(fit.columns)) / self.lambda_,
        )
        self.coef_std_ = np.zeros(p)
        self.coef_std_[fit.columns] = self._posterior.spreads()
        return self

    def _given_or(self, name: str, default: float) -> float:
        value = getattr(self, name)
        if value is None:
            return default
        return check.number(value, name, 0, np.inf, open_ends=name.endswith("init"))

    def _learn(
        self, directions: Directions, y_variance: float, n: float, tol: float, max_iter: int
    ) -> tuple[int, bool]:
        """MacKay's updates. Returns their number, and whether they settled."""
        _, values, estimates, unreached = directions
        unit = y_variance if self.standardize else 1.0
        noise_shape, prior_shape = (self._given_or(name, VAGUE) for name in ("alpha_1", "lambda_1"))
        noise_rate, prior_rate = (
            self._given_or(name, VAGUE * unit) for name in ("alpha_2", "lambda_2")
        )
        noise = self._given_or("alpha_init", 1 / y_variance)
        prior = self._given_or("lambda_init", 1 / unit)
        # Centred columns that span all centred responses fit y's mean, 0, without any error. If
        # that counted as an observation, the likelihood would grow without end as the noise fell.
        n_free = n - (self.standardize and self.fit_intercept and 0 < n - len(values) <= 1 < n)
        squares, scores, n_iter, change = np.square(estimates), [], 0, np.inf
        explained = values * squares
        # With no signal and no gamma prior, the coefficients' size would fall without end.
        least = EPSILON**2 * y_variance / float(values.max(initial=0) or 1)
        while True:
            penalty = prior / (noise * n)
            totals = values + penalty
            kept = values / totals
            freedoms, size = float(kept.sum()), float(np.square(kept) @ squares)
            misfit = n * float(unreached + np.square(penalty / totals) @ explained)
            if self.compute_score:
                score = n_free * np.log(noise / (2 * np.pi)) - np.log1p(values / penalty).sum()
                score -= noise * (misfit + 2 * noise_rate) + prior * (size + 2 * prior_rate)
                scores.append(score / 2 + noise_shape * np.log(noise) + prior_shape * np.log(prior))
            if change <= tol or n_iter == max_iter:
                break
            new_prior = (freedoms + 2 * prior_shape or EPSILON) / max(size + 2 * prior_rate, least)
            left = max(n_free - freedoms, EPSILON)
            new_noise = (left + 2 * noise_shape) / (misfit + 2 * noise_rate)
            change = max(abs(new_noise / noise - 1), abs(new_prior / prior - 1))
            noise, prior, n_iter = new_noise, new_prior, n_iter + 1
        self.alpha_, self.lambda_, self.penalty_ = float(noise), float(prior), float(penalty)
        self.scores_ = np.array(scores)
        return n_iter, bool(change <= tol)

    @property
    def sigma_(self) -> Floats:
        """The posterior covariance of `coef_`, features x features. Built when asked for."""
        p, columns = self._model().n_features, self._posterior.columns
        covariance = np.zeros((p, p))
        covariance[np.ix_(columns, columns)] = self._posterior.covariance()
        return covariance

    def predict(self, X: Any, return_std: bool = False) -> Any:  # type: ignore[override]
        """The posterior mean for each row, and if asked the standard deviation of a new y."""
        mean = self._predict(X, None, mean=True)
        if not return_std:
            return mean
        variance = self._posterior.of_predictions(self._model()._context.features(X).array)
        return mean, np.sqrt(variance + 1 / self.alpha_)

    def score(self, X: Any, y: Any, sample_weight: ByRow = None) -> float:  # type: ignore[override]
        """R² of the posterior mean."""
        return super().score(X, y, sample_weight)

    def plot(self, ax: Any = None) -> Any:
        """The largest coefficients as s_j * b_j, each with two posterior standard deviations."""
        context = self._model()._context
        columns, scale = self._posterior.columns, self._posterior.scale
        means, spreads = self._get_coef()[0, columns] / scale, self.coef_std_[columns] / scale
        shown, ax = np.argsort(-np.abs(means), kind="stable")[:MOST_SHOWN], axis(ax)
        names = [plain(shorten(context.feature_name(j))) for j in columns[shown]]
        ax.errorbar(means[shown], range(len(shown)), xerr=2 * spreads[shown], fmt="o")
        ax.axvline(0, color="0.6", linewidth=1)
        ax.set_yticks(range(len(shown)), names)
        what = "standardised coefficient" if self.standardize else "coefficient"
        ax.set(xlabel=f"{what} ± 2 standard deviations", ylim=(len(shown), -1))
        return ax
