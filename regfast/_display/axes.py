"""What every plot needs from matplotlib, which is imported only when one is drawn."""

from typing import Any


def axis(ax: Any = None) -> Any:
    """The given matplotlib axis, or that of a new figure."""
    if ax is not None:
        if not hasattr(ax, "plot"):
            raise TypeError(f"ax must be one matplotlib axis, not {type(ax).__name__}")
        return ax
    try:
        from matplotlib import pyplot
    except ImportError as error:
        raise ImportError("plot() needs matplotlib: run `pip install matplotlib`") from error
    return pyplot.subplots(figsize=(7, 4.4), layout="constrained")[1]


def plain(text: object) -> str:
    """Text that matplotlib shows as typed: between two bare `$` it would set a formula."""
    return str(text).replace("$", r"\$")
