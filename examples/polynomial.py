"""A degree-15 polynomial on 20 points, tamed by ridge."""

import matplotlib.pyplot as plt
import numpy as np

import regfast


def powers(x):
    return x[:, None] ** np.arange(1, 16)


def truth(X):
    return np.sin(np.pi * X[:, 0])


rng = np.random.default_rng(0)
x, dense = np.linspace(-1, 1, 20), np.linspace(-1, 1, 400)
X, X_new = powers(x), powers(dense)
y = truth(X) + rng.normal(0, 0.3, 20)

models = {
    "least squares": regfast.fit_path(X, y, alphas=0.0)[0],
    "ridge": regfast.cv_path(X, y, l1_ratio=0, cv="loo").best,
}
errors = {name: np.mean((m.predict(X_new) - truth(X_new)) ** 2) for name, m in models.items()}
sizes = {name: np.abs(model.coef).max() for name, model in models.items()}
for name in models:
    print(
        f"{name}: error from the truth {errors[name]:.3f}, largest coefficient {sizes[name]:,.1f}"
    )

grid = np.logspace(-12, 2, 60)
curves = regfast.bias_variance(
    X, y, truth=truth, noise=0.3**2, X_test=X_new, l1_ratio=0, alphas=grid, n_pairs=200
)
print(curves)

figure, (left, right) = plt.subplots(1, 2, figsize=(9, 3.4), layout="constrained")
left.plot(dense, truth(X_new), ":", color="0.4", label="truth")
for (name, model), colour in zip(models.items(), ("C3", "C2"), strict=True):
    left.plot(dense, model.predict(X_new), color=colour, label=name)
left.plot(x, y, "k.")
left.set(xlabel="x", ylabel="y", xticks=[-1, 0, 1], ylim=(-2.2, 2.2), title="One sample")
left.legend(loc="upper left")
curves.plot(right).set_title("Over many samples")
plt.show()
