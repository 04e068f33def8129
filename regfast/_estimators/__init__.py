"""scikit-learn estimators: thin shells over `solve_path` and `cross_validate`."""
