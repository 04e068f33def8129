from _regfast.family.family import Family
from _regfast.types import Floats, Ints

class Cox(Family):
    def __init__(self, y: Floats, weights: Floats, offset: Floats | None, efron: bool) -> None: ...

def ranked_pairs(
    time: Floats, event: Floats, weights: Floats, ranks: Ints
) -> tuple[float, float]: ...
