"""Combining sets."""

from partonlab import parsers
from partonlab.engine.registry import Key
from partonlab.methods.combination.criteria import CRITERIA
from partonlab.parsers import choice, list_of

KEYS = {
    "methods": Key(
        "The combinations of predictions to show beside pdf4lhc: average, blue.",
        list_of("methods", parsers.text),
        ["pdf4lhc"],
    ),
    "accept": Key(
        "The differences between sets whose predictions are combined regardless.",
        list_of("accept", choice(CRITERIA), 0),
        [],
    ),
}
