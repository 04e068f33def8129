"""Plots the lasso path of the diabetes data, and its validation curve."""

from matplotlib import pyplot
from sklearn.datasets import load_diabetes

import regfast

diabetes = load_diabetes(scaled=False)
cv = regfast.cv_path(diabetes.data, diabetes.target, eps=1e-3, alphas=60)
cv = cv.named(diabetes.feature_names)

figure, (left, right) = pyplot.subplots(1, 2, figsize=(10, 4), layout="constrained")
cv.path.plot(left)
cv.plot(right)
pyplot.show()
