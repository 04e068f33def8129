from _regfast.base.team import Team
from _regfast.design.design import Design
from _regfast.design.matrix import DenseMatrix
from _regfast.types import Floats, Ints

class DenseDesign(Design):
    def __init__(
        self,
        matrix: DenseMatrix,
        rows: Ints,
        weights: Floats,
        mean: Floats,
        factor: Floats,
        centred: bool,
        team: Team,
        budget: float,
    ) -> None: ...
