"""Energy use, with floor area in two units, an irrelevant tea price and a sensor glitch."""

import matplotlib.pyplot as plt
import numpy as np

import regfast

NAMES = ["area (sq ft)", "area (sq m)", "occupants", "temperature", "tea price", "sensor glitch"]
PENALTIES = {"lasso": 1.0, "elastic net": 0.5, "ridge": 0.0}


def buildings(seed, n=200):
    rng = np.random.default_rng(seed)
    metres = rng.uniform(200, 2000, n)
    feet = metres * 10.764 + rng.normal(0, 30, n)  # a second survey of the same floors
    occupants, temperature, tea = rng.poisson(40, n), rng.normal(18, 6, n), rng.normal(3, 0.5, n)
    glitch = rng.normal(0, 1, n)
    glitch[0] = 40  # a meter that reads noise, and once spiked
    energy = 0.004 * (metres + feet / 10.764) / 2 + 0.15 * occupants - 0.2 * temperature
    X = np.column_stack([feet, metres, occupants, temperature, tea, glitch])
    return X, energy + rng.normal(0, 1, n)


# The same analysis on 100 fresh samples. Effects are per standard deviation of the column.
effects = {name: [] for name in PENALTIES}  # by the one-standard-error rule
survived = {"minimum": np.zeros(6, int), "one standard error": np.zeros(6, int)}
opposed = dict.fromkeys(PENALTIES, 0)  # the two areas get opposite signs at the minimum
for seed in range(100):
    X, y = buildings(seed)
    for name, ratio in PENALTIES.items():
        cv = regfast.cv_path(X, y, l1_ratio=ratio, cv=5, alphas=50)
        effects[name].append(cv.one_se.coef * X.std(axis=0))
        opposed[name] += int(cv.best.coef[0] * cv.best.coef[1] < 0)
        if name == "lasso":
            survived["minimum"] += cv.best.coef != 0
            survived["one standard error"] += cv.one_se.coef != 0
effects = {name: np.array(values) for name, values in effects.items()}
feet_share = {name: b[:, 0] / b[:, :2].sum(axis=1) for name, b in effects.items()}
for name, share in feet_share.items():
    print(f"{name}: square feet take {share.mean():.2f} ± {share.std():.2f} of the area's effect")
print("opposite signs at the minimum:", opposed)
for rule, counts in survived.items():
    print(f"lasso, {rule}: tea price kept {counts[4]} times, sensor glitch {counts[5]}")

X, y = buildings(0)
diagnosis = regfast.cv_path(X, y).diagnose()
print(diagnosis)
frequencies = {
    name: regfast.stability_selection(X, y, l1_ratio=PENALTIES[name], max_nonzero=4).frequencies
    for name in ("lasso", "elastic net")
}
print({name: values.round(2).tolist() for name, values in frequencies.items()})

figure, axes = plt.subplots(1, 3, figsize=(9, 2.9), layout="constrained", sharex=True, sharey=True)
jitter = np.random.default_rng(0).uniform(-0.3, 0.3, (100, 6))
for ax, (name, values) in zip(axes, effects.items(), strict=True):
    ax.axvline(0, color="0.7", linewidth=0.8)
    ax.plot(values.ravel(), (np.arange(6) + jitter).ravel(), ".", markersize=3)
    ax.set(title=name, xlabel="effect, in 100 samples", ylim=(5.6, -0.6))
    ax.set_yticks(range(6), NAMES)
plt.show()
