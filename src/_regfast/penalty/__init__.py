"""Penalties, and the working set of coefficients they act on."""
