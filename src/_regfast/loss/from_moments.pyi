from _regfast.base.team import Team
from _regfast.loss.loss import Loss
from _regfast.types import Floats

class MomentLoss(Loss):
    def __init__(
        self,
        gram: Floats,
        products: Floats,
        squares: float,
        n_rows: float,
        team: Team,
        screened: bool,
    ) -> None: ...
