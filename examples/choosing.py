"""Which penalty predicts best, for three kinds of truth."""

import matplotlib.pyplot as plt
import numpy as np

import regfast

N, P, TRIALS = 80, 120, 12
PENALTIES = {"lasso": 1.0, "elastic net": 0.5, "ridge": 0.0}
blocks = np.eye(P)
blocks[:30, :30] = np.kron(np.eye(3), 0.9 + 0.1 * np.eye(10))
TRUTHS = {  # the columns' correlations, and which of them have an effect
    "a few large effects": (np.eye(P), np.arange(P) < 4),
    "correlated groups": (blocks, np.arange(P) < 30),
    "many small effects": (np.eye(P), np.arange(P) < P),
}

rng = np.random.default_rng(0)
errors = {}  # the share of the signal's variance that the model misses
for truth, (correlations, active) in TRUTHS.items():
    weights = active / np.sqrt(active @ correlations @ active)
    errors[truth] = dict.fromkeys(PENALTIES, 0.0)
    for _ in range(TRIALS):
        X = rng.normal(size=(N, P)) @ np.linalg.cholesky(correlations).T
        y = X @ weights + rng.normal(0, 0.5, N)
        for name, ratio in PENALTIES.items():
            miss = regfast.cv_path(X, y, l1_ratio=ratio, cv=5).best.coef - weights
            errors[truth][name] += miss @ correlations @ miss / TRIALS
    print(truth, {name: round(float(error), 3) for name, error in errors[truth].items()})

figure, axes = plt.subplots(1, 3, figsize=(9, 2.6), layout="constrained")
for ax, (truth, row) in zip(axes, errors.items(), strict=True):
    ax.bar_label(ax.bar(list(row), list(row.values()), color=["C0", "C2", "C1"]), fmt="%.3f")
    ax.set_title(truth)
    ax.margins(y=0.15)
axes[0].set_ylabel("share of the signal missed")
plt.show()
