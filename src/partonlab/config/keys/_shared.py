"""Parsers and conversions that keys of several topics use."""

from collections.abc import Callable, Sequence
from typing import Any

from partonlab.errors import InputError
from partonlab.parsers import choice

axis_scale = choice(["log", "linear"], lin="linear")


def same(value: Any) -> Any:
    """The value as it is."""
    return value


def alone(value: Any) -> list[Any]:
    """A list of one: from `pair` to `pairs`, say."""
    return [value]


def only(plural: str) -> Callable[[Sequence[Any]], Any]:
    """The conversion from a list, the key `plural`, to its one entry."""

    def convert(values: Sequence[Any]) -> Any:
        if len(values) != 1:
            raise InputError(
                f"This action takes one of the {len(values)} `{plural}`. "
                f"Put `{plural}` before its name to loop over them."
            )
        return values[0]

    return convert
