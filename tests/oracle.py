"""The objective, its duality gap and its KKT conditions in plain NumPy, with no regfast code."""

import numpy as np
from oracle_families import FAMILIES, Gaussian, LogLink, PartialLikelihood
from scipy import optimize, sparse

ROUNDING = 1e-11


def dense(X):
    return np.array(X.toarray() if sparse.issparse(X) else X, dtype=float)


def encode(y, family):
    if family == "gaussian":
        return np.asarray(y, float).reshape(len(y), -1)
    y = np.ravel(y)
    if family == "multinomial":
        return (y[:, None] == np.unique(y)).astype(float)
    if family == "binomial" and len(np.unique(y)) == 2:
        y = y == np.unique(y)[1]
    return y.astype(float)[:, None]


class Oracle:
    """One problem, stated with `fit_path`'s keywords. Its methods judge a model of a path.

    `Z` holds the centred, scaled columns that can enter, then the intercept's unpenalised ones.
    """

    def __init__(
        self,
        X,
        y,
        *,
        family="gaussian",
        l1_ratio=1.0,
        standardize=True,
        fit_intercept=True,
        sample_weight=None,
        offset=None,
        penalty_factor=None,
        bounds=None,
    ):
        X = dense(X)
        n, p = X.shape
        w = np.ones(n) if sample_weight is None else np.asarray(sample_weight, float)
        offset = np.zeros(n) if offset is None else np.asarray(offset, float)
        rows = w > 0
        name = getattr(family, "name", family)
        X, self.y = X[rows], encode(y[:, 0] if name == "cox" else y, name)[rows]
        self.w, self.offset = w[rows] / w.sum(), offset.reshape(n, -1)[rows]
        centred = fit_intercept or name == "cox"
        if name == "cox":
            self.family = PartialLikelihood(y[rows], self.w, getattr(family, "ties", "efron"))
            fit_intercept = False
        else:
            self.family = FAMILIES.get(name) or LogLink(family.power)
        self.l1_ratio, self.fit_intercept = l1_ratio, fit_intercept

        factor = np.ones(p) if penalty_factor is None else np.asarray(penalty_factor, float)
        varies = np.ptp(X, axis=0) > 0 if centred else X.any(axis=0)
        self.kept = varies & np.isfinite(factor)
        self.mean = self.w @ X * centred
        spread = np.sqrt(self.w @ (X - self.mean) ** 2)
        self.scale = np.where(varies & standardize, spread, 1.0)
        self.Z = ((X - self.mean) / self.scale)[:, self.kept]
        if fit_intercept:
            self.Z = np.column_stack([self.Z, np.ones(len(X))])

        lower, upper = (-np.inf, np.inf) if bounds is None else bounds
        self.factor = self._like_z(factor, 0.0)
        self.lower = self._like_z(np.asarray(lower) * self.scale, -np.inf)
        self.upper = self._like_z(np.asarray(upper) * self.scale, np.inf)
        self.null = self._null_objective()

    def _like_z(self, per_feature, for_intercept):
        out = np.empty((self.Z.shape[1], self.y.shape[1]))
        out[: self.kept.sum()] = per_feature.reshape(len(self.kept), -1)[self.kept]
        out[self.kept.sum() :] = for_intercept
        return out

    def _mean_loss(self, eta):
        return self.w @ self.family.loss(self.y, eta).sum(axis=1)

    def _null_objective(self):
        start = np.zeros(self.y.shape[1])
        if not self.fit_intercept:
            return self._mean_loss(self.offset + start)
        if isinstance(self.family, Gaussian):
            return self._mean_loss(self.offset + self.w @ (self.y - self.offset))
        if isinstance(self.family, LogLink):
            start = np.log(self.w @ self.y) - np.log(self.w @ np.exp(self.offset))
        return optimize.minimize(
            lambda b0: self._mean_loss(self.offset + b0),
            start,
            jac=lambda b0: -self.w @ self.family.residual(self.y, self.offset + b0),
            tol=1e-10,
        ).fun

    def _state(self, model):
        """Return the scaled coefficients, the linear predictor and the L1 and L2 strengths."""
        coef = np.atleast_2d(model.coef).T
        assert not coef[~self.kept].any(), "a constant or excluded column is in the model"
        assert self.fit_intercept or not np.any(model.intercept)
        beta = self._like_z(coef * self.scale[:, None], model.intercept + self.mean @ coef)
        assert np.all((self.lower <= beta) & (beta <= self.upper)), "a bound is broken"
        l1, l2 = (model.alpha * self.factor * mix for mix in (self.l1_ratio, 1 - self.l1_ratio))
        return beta, self.offset + self.Z @ beta, l1, l2

    def _correlation(self, r):
        return self.Z.T @ (self.w[:, None] * r)

    def _at_bounds(self, beta, rtol=1e-12):
        return [np.isclose(beta, b, rtol=rtol, atol=0) for b in (self.lower, self.upper)]

    def loss(self, model):
        return self._mean_loss(self._state(model)[1])

    def _sizes(self, values):
        """What the L1 strength is compared with, for each coefficient."""
        return abs(values)

    def objective(self, model):
        beta, eta, l1, l2 = self._state(model)
        return self._mean_loss(eta) + np.sum(l1 * self._sizes(beta) + l2 / 2 * beta**2)

    def kkt_violation(self, model):
        """The largest distance from a scaled column's correlation to its subdifferential."""
        beta, eta, l1, l2 = self._state(model)
        v = self._correlation(self.family.residual(self.y, eta)) - l2 * beta
        at_lower, at_upper = self._at_bounds(beta)
        least = np.where(at_lower, -np.inf, np.where(beta > 0, l1, -l1))
        most = np.where(at_upper, np.inf, np.where(beta < 0, -l1, l1))
        return np.maximum(least - v, v - most).max(initial=0)

    def entry_penalty(self, model):
        """The penalty at which a penalised column first joins a model that has none."""
        v = self._correlation(self.family.residual(self.y, self._state(model)[1]))
        pull = np.maximum(v * (self.upper > 0), -v * (self.lower < 0))
        penalised = self.factor > 0
        return np.max(pull[penalised] / self.factor[penalised]) / self.l1_ratio

    def _penalty_derivatives(self, beta, l1, l2, moving):
        """The gradient and the Hessian, on coefficients where the penalty is smooth."""
        return (l1 * np.sign(beta) + l2 * beta)[moving], np.diag(l2[moving])

    def _newton_residual(self, beta, eta, l1, l2, moving):
        """The linearised residual after a Newton step on the `moving` coefficients.

        It is orthogonal to the unpenalised columns among them, as a dual point must be.
        """
        r = self.family.residual(self.y, eta)
        columns, outputs = np.nonzero(moving)
        if not len(columns):
            return r
        if isinstance(self.family, PartialLikelihood):
            response = (self.family.full_hessian(eta) @ self.Z[:, columns])[:, None]
        else:
            response = self.family.hessian(self.y, eta)[:, :, outputs] * self.Z[:, None, columns]
        weighted = self.w[:, None] * self.Z[:, columns]
        slope, hessian = self._penalty_derivatives(beta, l1, l2, moving)
        for k in range(r.shape[1]):
            hessian[outputs == k] += weighted[:, outputs == k].T @ response[:, k]
        gradient = self._correlation(r)[moving] - slope
        return r - response @ np.linalg.lstsq(hessian, gradient, rcond=1e-13)[0]

    def _penalty_slack(self, beta, v, l1, l2):
        """penalty(beta) + penalty*(v) - v * beta, with the bounds as part of the penalty."""
        excess = np.sign(v) * np.maximum(abs(v) - l1, 0)
        with np.errstate(divide="ignore", invalid="ignore"):
            best = np.clip(np.where(excess == 0, 0, excess / l2), self.lower, self.upper)
        if not np.isfinite(best).all():
            return np.inf
        return np.sum(l1 * (abs(beta) - abs(best)) + (l2 / 2 * (beta + best) - v) * (beta - best))

    def gap(self, model):
        """A bound on the model's excess objective, as a share of the empty model's objective.

        Any dual point gives a valid bound, so this takes the best of the residual, rescaled or
        not, before and after a Newton step on the support. The step makes the bound nearly
        tight, so a solver is not failed for having found a better dual point than the residual.
        """
        beta, eta, l1, l2 = self._state(model)
        interior = ~np.logical_or(*self._at_bounds(beta))
        free = (l1 == 0) & (l2 == 0)
        noise = ROUNDING * np.sqrt(self.w @ self.Z**2)[:, None] * max(self.null, self.null**0.5)
        best = np.inf
        support = free | (self._sizes(beta) != 0)
        # A coefficient just short of a bound usually belongs on it, so also try holding it.
        clear = ~np.logical_or(*self._at_bounds(beta, rtol=1e-2))
        for moving in (interior & free, interior & support, clear & support):
            r = self._newton_residual(beta, eta, l1, l2, moving)
            v = self._correlation(r)
            v[free & (abs(v) <= noise)] = 0
            pull = self._sizes(v - l2 * beta)
            over = (l1 > 0) & (pull > l1)
            unbounded = np.isinf(np.where(v > 0, self.upper, self.lower))
            far = abs(np.where(v > 0, self.upper, self.lower) - beta) > 1e-6
            shrinks = {1.0}
            for limited in (over & unbounded, over & (unbounded | interior), over & far):
                ratios = l1[limited] / pull[limited]
                shrinks.add(ratios.min(initial=1) * (1 - 1e-15))
            for t in shrinks:
                loss_slack = self.w @ self.family.slack(self.y, eta, t * r).sum(axis=1)
                best = min(best, loss_slack + self._penalty_slack(beta, t * v, l1, l2))
            if best <= 1e-13 * self.null:
                break
        return best / self.null


def models(path):
    return [path[i] for i in range(len(path.alphas))]


def assert_certified(path, X, y, *, tol=1e-6, judge=Oracle, **options):
    """Check that every model is within `tol` of optimal, by its own account and by ours."""
    oracle = judge(X, y, **options)
    assert np.all(np.diff(path.alphas) <= 0)
    assert np.all((path.gaps >= -ROUNDING) & (path.gaps <= tol)), path.gaps
    gaps = np.array([oracle.gap(model) for model in models(path)])
    assert np.all(gaps <= tol + ROUNDING), f"gaps {gaps} at {path.alphas}"


def ridge(X, y, alpha, *, sample_weight=None, standardize=True, fit_intercept=True):
    """Return ridge's (coef, intercept) by least squares; the minimum norm at `alpha=0`."""
    X = dense(X)
    w = np.ones(len(y)) if sample_weight is None else sample_weight
    w = w / w.sum()
    x_mean, y_mean = w @ X * fit_intercept, w @ y * fit_intercept
    Z = np.sqrt(w)[:, None] * (X - x_mean)
    scale = np.linalg.norm(Z, axis=0) if standardize else np.ones(X.shape[1])
    u, d, vt = np.linalg.svd(Z / scale, full_matrices=False)
    gain = np.divide(d, d**2 + alpha, out=np.zeros_like(d), where=d > 1e-12 * d[0])
    coef = vt.T @ (gain * (u.T @ (np.sqrt(w) * (y - y_mean)))) / scale
    return coef, y_mean - x_mean @ coef


def assert_close(actual, expected, share=1e-5):
    """Compare on the scale of the largest entry, since entries near 0 have no relative accuracy."""
    assert np.shape(actual) == np.shape(expected)
    bound = share * np.max(np.abs(expected))
    np.testing.assert_allclose(actual, expected, rtol=0, atol=bound, equal_nan=False)


def assert_same_path(actual, expected, share=1e-5):
    np.testing.assert_allclose(actual.alphas, expected.alphas, rtol=1e-7)
    assert_close(actual.coefs, expected.coefs, share)
    assert_close(actual.intercepts, expected.intercepts, share)
