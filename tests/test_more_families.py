"""The negative binomial, other binomial links and a user's own loss, against SciPy's densities."""

import pickle

import dask.array as da
import numpy as np
import pandas as pd
import pytest
from oracle import assert_certified, assert_close
from oracle_families import FAMILIES, LogLink
from scipy import optimize, sparse, special, stats
from sklearn.model_selection import KFold

import regfast
from regfast import Binomial, GLMRegressor, GLMRegressorCV, NegativeBinomial, cv_path, fit_path
from regfast._families.custom import LONGEST_STEP


class Written(LogLink):
    """An oracle from a loss and its residual. `LogLink` finds the conjugate by bisection."""

    power = None

    def __init__(self, loss, residual):
        self.loss, self.residual = loss, residual

    def hessian(self, y, eta):
        return (self.residual(y, eta - 1e-5) - self.residual(y, eta + 1e-5))[..., None] / 2e-5


def log_density(y, mean, theta):
    return stats.nbinom.logpmf(y, theta, theta / (theta + mean))


def counts_oracle(theta):
    return Written(
        lambda y, eta: (
            y * np.logaddexp(0, np.log(theta) - eta)  # in this form, large counts keep their digits
            - special.xlog1py(y, theta / np.maximum(y, 1e-300))
            - theta * np.log((y + theta) / (np.exp(eta) + theta))
        ),
        lambda y, eta: theta * (y - np.exp(eta)) / (np.exp(eta) + theta),
    )


def link_oracle(law):
    def log_cdf(eta):
        return (
            np.where(eta < -30, eta, law.logcdf(np.maximum(eta, -30)))
            if law is stats.gumbel_l
            else law.logcdf(eta)
        )

    def loss(y, eta):
        return -y * log_cdf(eta) - (1 - y) * law.logsf(eta) - special.entr(y) - special.entr(1 - y)

    def residual(y, eta):
        eta = np.minimum(eta, 700)  # which a separated fit can pass
        hazard = np.exp(eta if law is stats.gumbel_l else law.logpdf(eta) - law.logsf(eta))
        return y * np.exp(law.logpdf(eta) - log_cdf(eta)) - (1 - y) * hazard

    return Written(loss, residual)


class LogCosh(regfast.Family):
    def loss(self, y, eta):
        return np.logaddexp(eta - y, y - eta) - np.log(2)

    def gradient(self, y, eta):
        return np.tanh(eta - y)


class Squares(regfast.Family):
    def loss(self, y, eta):
        return (y - eta) ** 2 / 2

    def gradient(self, y, eta):
        return eta - y


class Hinge(regfast.Family):
    """Flat on one side, for a y of 0 and 1."""

    def loss(self, y, eta):
        return np.maximum(1 - (2 * y - 1) * eta, 0) ** 2 / 2

    def gradient(self, y, eta):
        return (1 - 2 * y) * np.maximum(1 - (2 * y - 1) * eta, 0)


CASES = {
    "counts": (NegativeBinomial(1.5), counts_oracle(1.5)),
    "probit": (Binomial("probit"), link_oracle(stats.norm)),
    "cloglog": (Binomial("cloglog"), link_oracle(stats.gumbel_l)),
    "own": (LogCosh(), Written(LogCosh().loss, lambda y, eta: np.tanh(y - eta))),
    "flat": (Hinge(), Written(Hinge().loss, lambda y, eta: -Hinge().gradient(y, eta))),
}
each_case = pytest.mark.parametrize("case", CASES)


def sample(case, n, p, theta=1.5):
    rng = np.random.default_rng(0)
    X = rng.normal(size=(n, p)) * (rng.random((n, p)) < 0.7)
    eta = X[:, 0] - X[:, 1] / 2
    if case == "own":
        return X, 1 + eta + rng.logistic(size=n) / 2
    if case == "counts":
        return X, rng.negative_binomial(theta, theta / (theta + np.exp(1 + eta))).astype(float)
    return X, (eta + rng.logistic(size=n) > 0).astype(float)


@each_case
@pytest.mark.parametrize(("shape", "storage"), [((120, 5), np.array), ((40, 60), sparse.csc_array)])
def test_paths_are_certified(case, shape, storage, monkeypatch):
    (family, oracle), (X, y) = CASES[case], sample(case, *shape)
    monkeypatch.setitem(FAMILIES, family.name, oracle)
    w, factors = np.arange(len(y)) % 4 / 3, np.append(0, np.ones(shape[1] - 1))
    for more in (
        {},
        {"l1_ratio": 0.5, "penalty_factor": factors, "sample_weight": w, "offset": X[:, 2] / 3},
    ):
        path = fit_path(storage(X), y, family=family, alphas=8, eps=0.03, **more)
        assert_certified(path, X, y, family=family, **more)


@each_case
@pytest.mark.parametrize("scale", [0.2, 0.9, 0.999])
def test_the_core_has_the_derivatives_and_bounds_the_conjugate(case, scale):
    (family, oracle), (_, y) = CASES[case], sample(case, 300, 2)
    y, w, eta = y[None], np.full(300, 1 / 300), np.linspace(-4, 3, 300)[None]
    core = family.core(y, w, None, regfast._families.Units(np.zeros(1)))
    loss, residual = core.at(eta)
    assert 2 * loss == pytest.approx(family.deviance(y, eta) @ w, rel=1e-12)
    assert loss == pytest.approx(oracle.loss(y, eta)[0] @ w, rel=1e-12)
    assert_close(residual, w * oracle.residual(y, eta), 1e-12)
    core.take_hessian()
    floor = abs(residual[0]) / LONGEST_STEP * (case == "own")
    curvature = np.maximum(w * oracle.hessian(y, eta).ravel(), floor)
    assert_close(core.hessian_times(np.ones(300), 0, 0), curvature, 1e-5)
    with np.errstate(all="ignore"):
        truth = oracle.slack(y, eta, scale * oracle.residual(y, eta))[0] @ w
    assert truth <= core.young_gap(scale) < 100 * truth


@pytest.mark.parametrize("link", ["probit", "cloglog"])
def test_links_keep_their_digits_in_the_tails(link):
    family, oracle = CASES[link]
    for y, eta in [(1.0, -45.0), (0.0, 35.0), (0.3, -29.0), (0.3, 6.0)]:
        y, eta = np.array([[y]]), np.array([[eta]])
        loss, residual = family.prepare(y, np.ones(1), None, False)[0].at(eta)
        assert loss == pytest.approx(oracle.loss(y, eta).item(), rel=1e-10)
        assert residual.item() == pytest.approx(oracle.residual(y, eta).item(), rel=1e-10)
    law = stats.norm if link == "probit" else stats.gumbel_l
    X, y = sample(link, 200, 3)
    model = fit_path(X, y, family=family, alphas=0.01)[0]
    assert_close(model.predict(X), law.cdf(model.linear_predictor(X)), 1e-12)
    cv = cv_path(X, y, family=family, cv=[(np.arange(200),) * 2], alphas=[0.01], scoring="accuracy")
    assert -cv.mean_loss[0] == pytest.approx(np.mean((model.predict(X) > 0.5) == y))


@pytest.mark.parametrize("case", ["counts", "cloglog", "own"])
def test_dask_and_estimators_agree_with_arrays(case):
    family, (X, y) = (
        NegativeBinomial() if case == "counts" else CASES[case][0],
        sample(case, 150, 3),
    )
    options = {"family": family, "cv": KFold(2), "alphas": [1.0, 0.01, 0.0], "tol": 1e-11}
    here = cv_path(X, y, **options)
    there = cv_path(da.from_array(X, (80, 3)), da.from_array(y, 80), **options)
    assert_close(there.fold_losses, here.fold_losses, 1e-4)
    frame = pd.DataFrame(X, columns=list("abc"))
    model = pickle.loads(pickle.dumps(GLMRegressorCV(**options).fit(frame, y)))
    assert_close(model.predict(frame), here.best.predict(X), 1e-4)
    assert model.score(frame, y) == pytest.approx(here.best.deviance_ratio, rel=1e-4)


def test_without_a_penalty_theta_is_the_joint_maximum():
    X, y = sample("counts", 300, 3)
    w, offset = 1 + np.arange(300) % 3, X[:, 2] / 2

    def misfit(v):
        return -w @ log_density(y, np.exp(offset + v[0] + X @ v[1:-1]), np.exp(v[-1]))

    truth = optimize.minimize(misfit, np.zeros(5), method="BFGS", jac="3-point", tol=1e-9)
    path = fit_path(
        X, y, family=NegativeBinomial(), alphas=[1, 0.0], sample_weight=w, offset=offset, tol=1e-12
    )
    assert path[-1].theta == pytest.approx(np.exp(truth.x[-1]), rel=1e-6)
    assert_close(path[-1].coef, truth.x[1:-1], 1e-5)
    assert path.aic[-1] == pytest.approx(2 * truth.fun + 2 * 4)


def test_theta_is_near_the_truth_on_wide_data_and_large_for_poisson_counts():
    X, y = sample("counts", 300, 1000, theta=2)
    assert 1.3 < GLMRegressor(0.1, family="negative_binomial").fit(X, y).model_.theta < 3
    y = np.random.default_rng(0).binomial(10, special.expit(X[:, 0] / 4))  # less varied still
    nearly, poisson = (
        fit_path(X[:, :3], y, family=f, alphas=0.01) for f in (NegativeBinomial(), "poisson")
    )
    assert nearly.theta == 1e6
    assert_close(nearly.coefs, poisson.coefs, 1e-3)


def test_diagnose_names_overdispersion():
    X, y = sample("counts", 300, 3)
    cv = cv_path(X, y, family="poisson", cv=3, alphas=10)
    mean = cv.best.predict(X)
    assert cv.dispersion == pytest.approx(
        np.sum((y - mean) ** 2 / mean) / (299 - cv.best.n_nonzero)
    )
    assert "overdispersion" in cv.diagnose().kinds
    for family, counts in (
        ("negative_binomial", y),
        ("poisson", np.random.default_rng(0).poisson(mean)),
    ):
        cv = cv_path(X, counts, family=family, cv=3, alphas=10)
        assert 0.8 < cv.dispersion < 1.25 and "overdispersion" not in cv.diagnose().kinds


@pytest.mark.parametrize(("unit", "origin"), [(1e-7, 0), (1e7, 0), (1, 1e6)])
def test_a_users_squared_error_is_the_gaussian_family_in_any_units(unit, origin):
    X, y = sample("own", 100, 4)
    own, known = (
        fit_path(X, origin + unit * y, family=f, alphas=8, tol=1e-9)
        for f in (Squares(), "gaussian")
    )
    assert_close(own.coefs / unit, known.coefs / unit, 1e-4)
    assert_close((own.intercepts - origin) / unit, (known.intercepts - origin) / unit, 1e-4)


@pytest.mark.parametrize("calls", [150, 200, 400])
@pytest.mark.parametrize("entry", [fit_path, cv_path])
def test_a_users_exception_arrives(entry, calls):
    class Failing(Squares):
        left = calls

        def loss(self, y, eta):
            self.left -= 1
            if self.left < 0:
                raise KeyError("mine")
            return super().loss(y, eta)

    with pytest.raises(KeyError, match="mine"):
        entry(*sample("own", 600, 5), family=Failing(), n_jobs=2)


@pytest.mark.parametrize(
    ("method", "broken", "said"),
    [
        (
            "loss",
            lambda y, eta: np.where(y == 3, np.nan, (y - eta) ** 2 / 2),
            "loss returned NaN at row 3",
        ),
        (
            "loss",
            lambda y, eta: (y - eta) ** 2 / 2 + 0 * np.sqrt(4 - eta),
            "loss returned NaN, where y is",
        ),
        ("loss", lambda y, eta: eta**2 / 2 - y * eta, "loss is negative"),
        ("loss", lambda y, eta: np.mean((y - eta) ** 2), "one value for each row"),
        ("gradient", lambda y, eta: y - eta, "gradient does not match the loss at row 1"),
    ],
)
def test_a_broken_loss_is_named(method, broken, said):
    family = type("Mine", (Squares,), {method: staticmethod(broken)})()
    with pytest.raises(ValueError, match=f"Mine.*{said}"):
        fit_path(np.arange(9.0)[:, None], np.arange(9.0), family=family)


def test_bad_parameters_are_named():
    with pytest.raises(ValueError, match="theta"):
        NegativeBinomial(0)
    with pytest.raises(ValueError, match='link must be "logit"'):
        Binomial("log")
    with pytest.raises(ValueError, match="-1 at row 1"):
        fit_path(np.eye(3), [1, -1, 2], family=NegativeBinomial())


def test_times_and_events_point_to_cox():
    X, time = sample("counts", 30, 2)
    table = pd.DataFrame({"days": time, "died": np.arange(30) % 2})
    for y, family in [
        (regfast.Surv(*table.values.T), "gaussian"),
        (table, "poisson"),
        (table, "binomial"),
    ]:
        with pytest.raises(ValueError, match='family="cox"'):
            fit_path(X, y, family=family)
    with pytest.warns(UserWarning, match='family="cox"'):
        fit_path(X, table)
    for y in (table, regfast.Surv(*table.values.T)):
        with pytest.raises(ValueError, match="CoxRegression"):
            regfast.Lasso().fit(X, y) if y is not table else GLMRegressor().fit(X, y)


@pytest.mark.parametrize("family", ["negative_binomial", "ordinal", "probit", "cloglog", "own"])
def test_a_single_row_and_a_saved_model_predict_the_same(family, tmp_path):
    X, y = sample(family if family in CASES else "counts", 100, 2)
    frame, y = pd.DataFrame(X, columns=["a", "b"]), np.minimum(y, 3)
    model = fit_path(frame, y, family=CASES.get(family, [family])[0], alphas=0.01)[0]
    assert model._row_scorer
    assert_close(model.predict(frame[:3].to_dict("records")), model.predict(frame[:3]), 1e-12)
    if family != "own":
        regfast.save(model, tmp_path / "model.json")
        assert_close(
            regfast.load(tmp_path / "model.json").predict(frame), model.predict(frame), 1e-15
        )
