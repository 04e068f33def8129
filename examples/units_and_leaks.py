"""Why units matter without standardising, and the leak from preprocessing before the split."""

import matplotlib.pyplot as plt
import numpy as np

import regfast

rng = np.random.default_rng(0)

# Two lengths matter equally. Then the first is given in kilometres, not metres.
X = rng.normal(size=(200, 2))
y = X.sum(axis=1) + rng.normal(size=200)
per_metre = {}
for standardize in (True, False):
    for unit, scale in {"m": np.array([1, 1]), "km": np.array([1e-3, 1])}.items():
        model = regfast.fit_path(X * scale, y, alphas=0.1, standardize=standardize)[0]
        per_metre[standardize, unit] = model.coef[0] * scale[0]
        print(f"standardize={standardize}, in {unit}: {per_metre[standardize, unit]:.2f} a metre")

# y is pure noise, so no honest estimate of R² is above 0.
scores = {"nothing": [], "scaling": [], "picking columns": []}
for _ in range(20):
    X, y = rng.normal(size=(60, 1000)), rng.normal(size=60)
    Z = (X - X.mean(axis=0)) / X.std(axis=0)
    picked = np.argsort(-np.abs(Z.T @ y))[:20]  # looks at every row's y
    for name, (table, standardize) in zip(
        scores, [(X, True), (Z, False), (X[:, picked], True)], strict=True
    ):
        cv = regfast.cv_path(table, y, cv=5, alphas=30, standardize=standardize)
        scores[name].append(1 - cv.mean_loss.min() / y.var())
for name, values in scores.items():
    print(f"{name} before the split: validation R² {np.mean(values):.2f}")

figure, (left, right) = plt.subplots(1, 2, figsize=(9, 3), layout="constrained")
labels = [f"{unit}\n{'scaled' if on else 'raw'}" for on, unit in per_metre]
bars = left.bar(labels, list(per_metre.values()), color=["C0", "C0", "C3", "C3"])
left.bar_label(bars, fmt="%.2f")
left.set(ylabel="lasso's effect per metre", title="One column, two units", ylim=(0, 1.1))
right.axhline(0, color="0.7", linewidth=0.8)
for place, values in enumerate(scores.values()):
    right.plot(place + np.linspace(-0.2, 0.2, len(values)), values, "o", markersize=4)
right.set_xticks(range(3), list(scores))
right.set(ylabel="validation R² on pure noise", title="Done before the split")
plt.show()
