"""The smooth part of the objective, as a function of the coefficients."""
