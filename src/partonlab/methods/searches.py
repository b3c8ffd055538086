"""The outcome of a search: the members, weights or directions that an optimiser chose."""

from collections.abc import Callable
from typing import TypeAlias

from partonlab.arrays import Array
from partonlab.sets.definition import Definition

Outcome: TypeAlias = dict[str, Array]


def outcome_of(definition: Definition, search: Callable[[Definition], Outcome]) -> Outcome:
    """Every search goes through here. All else about a set follows from its outcome by plain algebra."""
    return search(definition)
