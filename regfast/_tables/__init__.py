"""Data frames, and `preprocess=`. Nothing here is imported for a plain array."""
