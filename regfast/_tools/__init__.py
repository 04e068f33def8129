"""Tools that show how far a model can be trusted."""
