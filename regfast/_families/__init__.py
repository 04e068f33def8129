"""The families as users see them: their responses, links and deviances."""

from typing import Any

from regfast._families.base import Family, Units
from regfast._families.gaussian import Gaussian

__all__ = ["Family", "Gaussian", "Units", "as_family"]

FAMILIES: dict[str, Family] = {family.name: family for family in [Gaussian()]}


def as_family(family: Any) -> Family:
    if isinstance(family, Family):
        return family
    if isinstance(family, str) and family.lower() in FAMILIES:
        return FAMILIES[family.lower()]
    raise ValueError(f"family must be one of {', '.join(map(repr, FAMILIES))}, not {family!r}")
