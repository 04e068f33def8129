from _regfast.base.team import Team
from _regfast.design.matrix import DenseMatrix
from _regfast.types import Floats, Ints

def accumulate(
    X: DenseMatrix, Y: DenseMatrix, weights: Floats, groups: Ints | None, n_groups: int, team: Team
) -> tuple[Ints, Floats, Floats, Floats, Floats]: ...
