"""The data of the timing benchmarks."""

from functools import cache

from peers.problems import SHAPES, Case, Data, penalties, scale


@cache  # asv calls setup before every repeat
def problem(shape: str, family: str = "gaussian") -> Data:
    return scale(*SHAPES[shape](0, family), family)


def one_penalty(shape: str, l1_ratio: float, family: str = "gaussian") -> float:
    """The penalty of the peer comparison's single fits, against the mean loss."""
    return penalties(Case(shape, "fit", family, l1_ratio), *problem(shape, family)).item()
