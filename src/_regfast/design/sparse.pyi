from _regfast.base.team import Team
from _regfast.design.design import Design
from _regfast.design.sparse_matrix import SparseMatrix
from _regfast.types import Floats, Ints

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
