"""Early stopping tracks the ridge path; dropout and added noise are ridge in expectation."""

import matplotlib.pyplot as plt
import numpy as np

import regfast

rng = np.random.default_rng(0)
X, weights = rng.normal(size=(1060, 40)), rng.normal(size=40) / 3
y = X @ weights + rng.normal(0, 1.5, len(X))
X, y, X_new, y_new = X[:60], y[:60], X[60:], y[60:]

# k steps of size r, with no penalty, shrink about as much as ridge at alpha = 1 / (r k).
descent = regfast.descent_path(
    X, y, alpha=0, l1_ratio=0, n_steps=5000, learning_rate=0.05, validation=(X_new, y_new)
)
updates = np.arange(1, 5001)
ridge = regfast.fit_path(X, y, l1_ratio=0, alphas=1 / (descent.learning_rate * updates))
ridge_loss = np.mean((ridge.predict(X_new) - y_new[:, None]) ** 2, axis=0)
distance = np.linalg.norm(descent.coefs - ridge.coefs, axis=1) / np.linalg.norm(ridge.coefs, axis=1)
print(descent)
print(
    f"best ridge loss {ridge_loss.min():.2f}; coefficients differ by at most {distance.max():.0%}"
)

# Least squares on many corrupted copies of the standardised rows, against ridge on the clean ones.
Z, copies = (X - X.mean(axis=0)) / X.std(axis=0), 2000
stacked, drop, spread = np.tile(Z, (copies, 1)), 0.2, 0.8
corrupted = {
    "dropout": (stacked * (rng.random(stacked.shape) > drop) / (1 - drop), drop / (1 - drop)),
    "added noise": (stacked + rng.normal(0, spread, stacked.shape), spread**2),
}
pairs, mismatch = {}, {}
for name, (table, alpha) in corrupted.items():
    trained = regfast.fit_path(table, np.tile(y, copies), alphas=0.0)[0].coef
    exact = regfast.fit_path(Z, y, l1_ratio=0, alphas=alpha)[0].coef
    pairs[name], mismatch[name] = (exact, trained), np.linalg.norm(trained - exact)
    mismatch[name] /= np.linalg.norm(exact)
    print(f"{name} is within {mismatch[name]:.1%} of ridge at alpha={alpha:.2f}")

figure, (left, right) = plt.subplots(1, 2, figsize=(9, 3.4), layout="constrained")
left.plot(updates, ridge_loss, "k:", label="ridge's validation")
descent.plot(left).set_title("Early stopping")
left.legend(loc="lower right", bbox_to_anchor=(1, 0.08))
right.axline((0, 0), slope=1, color="0.7", linewidth=0.8)
for name, (exact, trained) in pairs.items():
    right.plot(exact, trained, "o", markersize=4, label=name)
right.set(xlabel="ridge coefficient", ylabel="unpenalised coefficient", title="Corrupted inputs")
right.legend()
plt.show()
