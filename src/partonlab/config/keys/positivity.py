"""Positivity."""

from partonlab import limits
from partonlab.engine.registry import Key
from partonlab.parsers import list_of, number

KEYS = {
    "positivity_scales": Key(
        "The scales at which the signs of flavours are looked at. Those of the default move into the set's range.",
        list_of("positivity_scales", number(0), 1, limits.SCALES),
        [2, 10, 2000],
    ),
}
