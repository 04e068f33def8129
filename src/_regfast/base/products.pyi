from typing import Any

from numpy.typing import NDArray

from _regfast.base.team import Team
from _regfast.types import Floats

def product(
    a: NDArray[Any], b: NDArray[Any], team: Team, out: NDArray[Any] | None = ..., upper: bool = ...
) -> NDArray[Any]: ...
def add_blended_squares(
    nodes: NDArray[Any], base: Floats, mix: Floats, weights: Floats, out: Floats, size: int
) -> None: ...
