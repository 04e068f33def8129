"""The families as users see them: their responses, links and deviances."""

from typing import Any

from regfast._families.base import Family, Units
from regfast._families.classes import Binomial, Multinomial
from regfast._families.cox import Cox
from regfast._families.gaussian import Gaussian
from regfast._families.tweedie import Tweedie

__all__ = ["Binomial", "Cox", "Family", "Gaussian", "Multinomial", "Tweedie", "Units", "as_family"]

FAMILIES: dict[str, Family] = {
    family.name: family
    for family in [Gaussian(), Binomial(), Multinomial(), Tweedie(1), Tweedie(2), Cox()]
}


def as_family(family: Any) -> Family:
    if isinstance(family, Family):
        return family
    if isinstance(family, str) and family.lower() in FAMILIES:
        return FAMILIES[family.lower()]
    names = ", ".join(map(repr, FAMILIES))
    raise ValueError(f"family must be one of {names} or regfast.Tweedie(power), not {family!r}")
