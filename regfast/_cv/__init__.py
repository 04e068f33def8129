"""Cross-validation: folds, their losses, the search over penalties, and its result."""
