from typing import Any

from numpy.typing import NDArray

from _regfast.base.team import Team
from _regfast.design.sparse_matrix import SparseMatrix
from _regfast.types import Floats

def collect(
    matrix: SparseMatrix,
    vectors: NDArray[Any],
    shifts: Floats,
    sums: NDArray[Any],
    factors: Floats,
    out: NDArray[Any],
    team: Team,
) -> None: ...
def spread(matrix: SparseMatrix, vector: NDArray[Any], team: Team) -> Floats: ...
def row_sums(matrix: SparseMatrix, weights: Floats, team: Team) -> Floats: ...
