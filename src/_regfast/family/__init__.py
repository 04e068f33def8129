"""Losses as functions of the linear predictor. A family never sees X."""
