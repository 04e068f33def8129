"""Soft thresholding against proportional shrinkage, and why the L1 corner gives zeros."""

import matplotlib.pyplot as plt
import numpy as np

import regfast


def solve(gram, least_squares, l1_ratio, alpha):
    """The fit to data with these mean cross-products and least-squares estimates."""
    X = np.linalg.cholesky(gram * len(gram)).T
    options = {"fit_intercept": False, "standardize": False, "tol": 1e-12}
    return regfast.fit_path(X, X @ least_squares, l1_ratio=l1_ratio, alphas=alpha, **options)[
        0
    ].coef


# Uncorrelated columns: each coefficient is shrunk on its own.
estimates = np.linspace(-2, 2, 41)
lasso, ridge = (solve(np.eye(41), estimates, ratio, 0.5) for ratio in (1, 0))
print(f"exact zeros of 41: lasso {np.sum(lasso == 0)}, ridge {np.sum(np.abs(ridge) < 1e-12)}")

# Two correlated columns: the solution is where a contour of the loss touches the penalty's ball.
gram, centre = np.array([[1, 0.4], [0.4, 1]]), np.array([1.8, 0.5])
corner, smooth = solve(gram, centre, 1, 1.0), solve(gram, centre, 0, 1.0)
print(f"lasso {corner.round(2)}, ridge {smooth.round(2)}")

figure, axes = plt.subplots(1, 3, figsize=(9, 3), layout="constrained")
axes[0].plot(estimates, estimates, ":", color="0.5", label="no penalty")
axes[0].plot(estimates, lasso, label="lasso")
axes[0].plot(estimates, ridge, label="ridge")
axes[0].set(xlabel="least-squares estimate", ylabel="coefficient", title="alpha = 0.5")
axes[0].legend()
plane = np.stack(np.meshgrid(np.linspace(-1.4, 3.2, 231), np.linspace(-1.8, 2, 191)), axis=-1)


def loss(b):
    return np.einsum("...i,ij,...j", b - centre, gram, b - centre)


for ax, b, order, colour, name in (
    (axes[1], corner, 1, "C0", "lasso: a corner"),
    (axes[2], smooth, 2, "C1", "ridge: no corner"),
):
    norms, (first, second) = np.linalg.norm(plane, order, axis=-1), plane.transpose(2, 0, 1)
    ax.contourf(first, second, norms, [0, np.linalg.norm(b, order)], colors=colour, alpha=0.4)
    ax.contour(first, second, loss(plane), loss(b) * np.array([0.1, 0.45, 1]), colors="0.4")
    ax.axhline(0, color="0.7", linewidth=0.8)
    ax.plot(*centre, "k+", *b, "ko")
    ax.set(xlabel="first coefficient", ylabel="second coefficient", title=name, aspect=1)
plt.show()
