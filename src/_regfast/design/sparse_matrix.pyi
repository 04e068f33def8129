from typing import Any

from _regfast.base.team import Team
from _regfast.types import Floats

class SparseMatrix:
    array: Any
    def __init__(self, array: Any) -> None: ...
    def survey(
        self, weights: Floats, probes: Floats, centred: bool, for_screening: bool, team: Team
    ) -> Floats: ...
