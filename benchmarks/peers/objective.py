"""The objective and a dual lower bound on it, computed without any solver's help.

`fits` is penalties x outputs x (1 + columns), intercept first. Linear predictors and residuals are
penalties x outputs x rows. Classes and several responses have more than one output.
"""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
from problems import Case, Matrix, blocks, risk_sets, targets
from scipy.special import expit, logsumexp, softmax, xlogy

Unary = Callable[[np.ndarray], np.ndarray]
Binary = Callable[[np.ndarray, np.ndarray], np.ndarray]


@dataclass(frozen=True)
class Family:
    """Functions of y and one more array. A row's value is the sum over its outputs."""

    loss: Binary  # half the deviance at eta
    residual: Binary  # minus the derivative of the loss at eta
    floor: Binary  # at a residual r, the minimum over eta of loss + r * eta
    link: Unary


def canonical(
    cumulant: Unary,
    mean: Unary,
    link: Unary,
    conjugate: Unary,
    means: tuple[float, float] = (-np.inf, np.inf),
) -> Family:
    """The family whose loss is A(eta) - y * eta + A*(y), for a cumulant A with conjugate A*."""
    return Family(
        loss=lambda y, eta: cumulant(eta) - y * eta + conjugate(y),
        residual=lambda y, eta: y - mean(eta),
        # Centring a residual can push a mean past its range by a rounding error.
        floor=lambda y, r: conjugate(y) - conjugate(np.clip(y - r, *means)),
        link=link,
    )


FAMILIES = {
    "gaussian": canonical(lambda eta: eta**2 / 2, lambda eta: eta, lambda m: m, lambda m: m**2 / 2),
    "poisson": canonical(np.exp, np.exp, np.log, lambda m: xlogy(m, m) - m, (0, np.inf)),
    "binomial": canonical(
        lambda eta: np.logaddexp(0, eta),
        expit,
        lambda m: np.log(m / (1 - m)),
        lambda m: xlogy(m, m) + xlogy(1 - m, 1 - m),
        (0, 1),
    ),
    "multinomial": canonical(
        lambda eta: logsumexp(eta, axis=1, keepdims=True) / eta.shape[1],  # shared among outputs
        lambda eta: softmax(eta, axis=1),
        np.log,
        lambda m: xlogy(m, m),
        (0, 1),
    ),
    "gamma": Family(
        loss=lambda y, eta: y * np.exp(-eta) + eta - np.log(y) - 1,
        residual=lambda y, eta: y * np.exp(-eta) - 1,
        floor=lambda y, r: r * (1 + np.log(y)) - xlogy(1 + r, np.maximum(1 + r, 0)),
        link=np.log,
    ),
}
FAMILIES["responses"] = FAMILIES["gaussian"]


def linear_predictor(X: Matrix, fits: np.ndarray) -> np.ndarray:
    products = X @ fits[..., 1:].reshape(-1, X.shape[1]).T
    return products.T.reshape(*fits.shape[:2], -1) + fits[..., :1]


def row_mean(values: np.ndarray) -> np.ndarray:
    return values.sum(axis=1).mean(axis=1)


def mean_loss(case: Case, y: np.ndarray, eta: np.ndarray) -> np.ndarray:
    if case.family == "cox":
        return row_mean(-y[:, 1] * risk_sets(y, eta)[0])
    return row_mean(FAMILIES[case.family].loss(targets(y, case.family), eta))


def cox_floor(y: np.ndarray, eta: np.ndarray, scale: np.ndarray) -> np.ndarray:
    """A lower bound on the minimum of loss + scale * residual * eta, by row.

    That dual point moves 1 - scale of each risk set's shares to its event. The divergence of the
    new shares from the old bounds how far the value at `eta` lies above the minimum.
    """
    log_share, residual = risk_sets(y, eta)
    moved = scale * np.exp(log_share) + 1 - scale
    divergence = xlogy(1 - moved, scale) + xlogy(moved, moved) - moved * log_share
    return scale * residual * eta - y[:, 1] * (log_share + divergence)


def empty(case: Case, y: np.ndarray) -> float:
    """The objective of the model with only an intercept."""
    if case.family == "cox":
        return mean_loss(case, y, np.zeros((1, 1, len(y)))).item()
    intercepts = FAMILIES[case.family].link(targets(y, case.family).mean(axis=1))
    return mean_loss(case, y, intercepts[None, :, None]).item()


def primal(
    case: Case, X: Matrix, y: np.ndarray, alphas: np.ndarray, fits: np.ndarray
) -> np.ndarray:
    """The objective at each penalty; infinite where the solver gave no answer."""
    loss = mean_loss(case, y, linear_predictor(X, fits))
    norms, factors = blocks(case, X, y, fits[..., 1:])
    penalty = (case.l1_ratio * factors * norms + (1 - case.l1_ratio) / 2 * norms**2).sum(axis=1)
    values = np.full(alphas.size, np.inf)
    values[: len(fits)] = loss + alphas[: len(fits)] * penalty
    return np.nan_to_num(values, nan=np.inf, posinf=np.inf)


def dual(case: Case, X: Matrix, y: np.ndarray, alphas: np.ndarray, fits: np.ndarray) -> np.ndarray:
    """A value that no fit can go below, at each penalty; tight when `fits` is accurate."""
    eta, Y, cox = linear_predictor(X, fits), targets(y, case.family), case.family == "cox"
    residual = risk_sets(y, eta)[1] if cox else FAMILIES[case.family].residual(Y, eta)
    residual -= residual.mean(axis=2, keepdims=True)
    correlation = (X.T @ residual.reshape(-1, len(y)).T).T.reshape(*fits.shape[:2], -1) / len(y)
    if case.nonnegative:
        correlation = np.maximum(correlation, 0)
    pulls, factors = blocks(case, X, y, correlation)
    l1, l2 = alphas * case.l1_ratio, alphas * (1 - case.l1_ratio)
    scale, cost = np.ones((len(fits), 1, 1)), 0.0
    if case.l1_ratio == 1:
        scale[:, 0, 0] = l1 / np.maximum(l1, (pulls / factors).max(axis=1))
    else:
        cost = (np.maximum(pulls - l1[:, None] * factors, 0) ** 2).sum(axis=1) / (2 * l2)
    floor = cox_floor(y, eta, scale) if cox else FAMILIES[case.family].floor(Y, scale * residual)
    return row_mean(floor) - cost
