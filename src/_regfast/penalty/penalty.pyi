from _regfast.types import Floats

class Penalty:
    def __init__(
        self, l1: Floats, l2: Floats, lower: Floats | None = None, upper: Floats | None = None
    ) -> None: ...
