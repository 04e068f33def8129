from typing import Any

from _regfast.base.team import Team
from _regfast.design.design import Design
from _regfast.types import Floats, Ints

class SparseMatrix:
    array: Any
    def __init__(self, array: Any) -> None: ...
    def survey(
        self, weights: Floats, probes: Floats, centred: bool, for_screening: bool, team: Team
    ) -> Floats: ...

class SparseDesign(Design):
    def __init__(
        self,
        matrix: SparseMatrix,
        rows: Ints,
        weights: Floats,
        mean: Floats,
        factor: Floats,
        centred: bool,
        team: Team,
    ) -> None: ...
