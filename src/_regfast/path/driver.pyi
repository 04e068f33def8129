from _regfast.base.team import Team
from _regfast.loss.loss import Loss
from _regfast.penalty.penalty import Penalty
from _regfast.types import Floats, Ints

def has_sparse_gram(loss: Loss, n_alphas: int) -> bool: ...
def solve_each(
    losses: list[Loss],
    penalties: list[Penalty],
    alphas: Floats,
    team: Team,
    *,
    tol: float,
    max_iter: int,
) -> tuple[Floats, Floats]: ...

class PathSolver:
    null_loss: float
    loss_left: float
    alpha_max: float
    n_abreast: int
    def __init__(
        self,
        loss: Loss,
        penalty: Penalty,
        team: Team,
        *,
        tol: float,
        max_iter: int,
        most_stored: int,
        form: str,
        n_alphas: int,
    ) -> None: ...
    def solve(self, alphas: Floats, max_nonzero: int) -> None: ...
    def begin_at(self, coefs: Floats, alpha: float) -> None: ...
    def refit(self, solutions: Floats) -> None: ...
    def separating(self) -> Floats | None: ...
    def solutions(self) -> tuple[Ints, Floats, Floats, Floats, Floats, Floats]: ...
