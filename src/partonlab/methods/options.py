"""The options that methods of several operations share."""

from typing import Any

from partonlab import limits, parsers
from partonlab.methods.base import Default, Option

SEED = Option("Of the method's random draws.", None, Default.FROM_RUNCARD)
EXTRAPOLATE = Option("Let the observables reach outside the set's range.", None, Default.FROM_RUNCARD)


def size_option(doc: str, default: Any) -> Option:
    return Option(doc, parsers.integer(1, limits.MEMBERS), default)


def tolerance_option(doc: str, default: float | None) -> Option:
    return Option(doc, parsers.number(0, 0.99), default)
