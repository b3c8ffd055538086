"""Judging reduced sets."""

from partonlab import limits
from partonlab.config.context import open_set
from partonlab.config.definitions import set_spec
from partonlab.engine.registry import Key
from partonlab.parsers import integer, list_of, number

KEYS = {
    "prior": Key(
        "What reduced sets are judged against; by default the set each was compressed from.",
        set_spec,
        None,
        open_set,
    ),
    "random_subsets": Key("The number of random subsets beside a reduced set.", integer(2, limits.RESAMPLES), 50),
    "fidelity_scales": Key(
        "The scales at which reduced sets are judged. Those of the default move into the sets' range.",
        list_of("fidelity_scales", number(0), 1, limits.SCALES),
        [2, 100],
    ),
}
