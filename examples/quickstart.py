"""Cross-validates a lasso on scikit-learn's diabetes data, and prints what it chose."""

from sklearn.datasets import load_diabetes

import regfast

diabetes = load_diabetes(scaled=False)
cv = regfast.cv_path(diabetes.data, diabetes.target).named(diabetes.feature_names)

print(cv, end="\n\n")
print(cv.one_se, end="\n\n")  # the simplest model that is as good as the best, within the noise
print("Predicted for the first three patients:", cv.one_se.predict(diabetes.data[:3]).round(1))
