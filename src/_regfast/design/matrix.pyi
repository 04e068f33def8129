from typing import Any

from numpy.typing import NDArray

from _regfast.base.team import Team
from _regfast.types import Floats, Ints

class DenseMatrix:
    array: NDArray[Any]
    def __init__(self, array: NDArray[Any]) -> None: ...
    def block(self, rows: Ints, columns: Ints, shift: Floats, factor: Floats) -> Floats: ...
    def survey(
        self, weights: Floats, probes: Floats, centred: bool, for_screening: bool, team: Team
    ) -> Floats: ...
