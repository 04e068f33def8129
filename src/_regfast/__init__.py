"""regfast's compiled core. It is private; see docs/architecture.md for its layers."""

__version__ = "@VERSION@"
