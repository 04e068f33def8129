from _regfast.family.family import Family
from _regfast.types import Floats

class Tweedie(Family):
    def __init__(
        self, y: Floats, weights: Floats, offset: Floats | None, constant: float, power: float
    ) -> None: ...
