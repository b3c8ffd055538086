"""Checking and converting the values of keys. A parser raises BadValue to say what it expected."""

import math
import numbers
import os
import types
import typing
from collections.abc import Callable, Iterable, Mapping
from typing import Any, TypeAlias

import numpy as np

from partonlab.errors import InputError, did_you_mean, located
from partonlab.places import place

Parser: TypeAlias = Callable[[Any], Any]


class BadValue(Exception):
    def __init__(self, expected: str, hint: str = "") -> None:
        self.expected, self.hint = expected, hint


def parse(name: str, parser: Parser, value: Any, where: str | None = None) -> Any:
    with located(where):
        try:
            return parser(value)
        except BadValue as bad:
            shown = "empty" if value is None else f"{value!r:.80}"
            raise InputError(f"`{name}` must be {bad.expected}, not {shown}.{bad.hint}", name) from None


def _real(value: Any) -> float:
    try:
        return float(value) if isinstance(value, numbers.Real | str) and not isinstance(value, bool) else math.nan
    except (ValueError, OverflowError):
        return math.nan


def number(above: float = -math.inf, up_to: float = math.inf) -> Parser:
    def parser(value: Any) -> float:
        if not (math.isfinite(real := _real(value)) and above < real <= up_to):
            bounds = [f" above {above:g}"] * math.isfinite(above) + [f" at most {up_to:g}"] * math.isfinite(up_to)
            raise BadValue(f"a number{' and'.join(bounds)}")
        return real

    return parser


def integer(low: int, high: int) -> Parser:
    def parser(value: Any) -> int:
        if not (_real(value).is_integer() and low <= _real(value) <= high):
            raise BadValue(f"a whole number from {low} to {high}")
        return int(value) if isinstance(value, numbers.Integral) else int(_real(value))

    return parser


def boolean(value: Any) -> bool:
    spellings = {"true": True, "yes": True, "on": True, "false": False, "no": False, "off": False}
    if str(value).lower() not in spellings:
        raise BadValue("true or false")
    return spellings[str(value).lower()]


def text(value: Any) -> str:
    if not isinstance(value, str | numbers.Real | os.PathLike) or isinstance(value, bool) or "\0" in str(value):
        raise BadValue("text")
    return str(value)


def choice(options: Iterable[str], **aliases: str) -> Parser:
    known = {option.lower(): option for option in options}

    def parser(value: Any) -> str:
        if (found := (known | aliases).get(str(value).strip().lower())) is None:
            hint = did_you_mean(value, known.values())
            raise BadValue(f"one of {', '.join(known.values())}", hint if "Did you" in hint else "")
        return found

    return parser


def optional(parser: Parser) -> Parser:
    return lambda value: None if value is None else parser(value)


def is_list(value: Any) -> bool:
    return isinstance(value, list | tuple) or (isinstance(value, np.ndarray) and value.ndim > 0)


def list_of(name: str, parser: Parser, fewest: int = 1, most: int = 1000) -> Parser:
    """A lone value counts as a list of one."""

    def list_parser(value: Any) -> list[Any]:
        items = value if is_list(value) else [value]
        if value is None or not fewest <= len(items) <= most:
            raise BadValue(f"a list of {fewest} to {most} entries" if fewest < most else f"a list of {most} entries")
        return [parse(name, parser, item, place(value, position)) for position, item in enumerate(items)]

    return list_parser


def require_keys(mapping: Mapping[Any, Any], allowed: Iterable[str], owner: str) -> None:
    allowed = list(allowed)
    for key in mapping:
        if key not in allowed:
            raise InputError(f"{owner} takes no '{key}'.{did_you_mean(key, allowed)}", where=place(mapping, key))


def from_annotation(annotation: Any) -> Parser:
    """For the parameters of users' providers: `float` takes 2, `list[int]` checks its entries, and so on."""
    origin, arguments = typing.get_origin(annotation), typing.get_args(annotation)
    if isinstance(annotation, tuple) or origin in (typing.Union, types.UnionType):
        return _first_that_fits(
            [from_annotation(option) for option in arguments or annotation], arguments or annotation
        )
    if origin is typing.Literal:
        return lambda value: value if value in arguments else choice(map(str, arguments))(value)
    if isinstance(origin, type) and issubclass(list, origin) and len(arguments) == 1:
        return list_of("each entry", from_annotation(arguments[0]), 0, 10**6)
    simple = {
        float: number(),
        numbers.Real: number(),
        int: integer(-(2**63), 2**63),
        bool: boolean,
        str: text,
    }
    expected = origin or annotation
    if expected in simple:
        return simple[expected]

    def instance(value: Any) -> Any:
        if expected is tuple and is_list(value):
            return tuple(value)
        if isinstance(expected, type) and expected is not Any and not isinstance(value, expected):
            raise BadValue("empty" if expected is types.NoneType else f"a {expected.__name__}")
        return value

    return instance


def _first_that_fits(parsers: list[Parser], options: tuple[Any, ...]) -> Parser:
    def parser(value: Any) -> Any:
        if type(value) in options:
            return value
        expected = []
        for option in parsers:
            try:
                return option(value)
            except BadValue as bad:
                expected.append(bad.expected)
        raise BadValue(" or ".join(expected))

    return parser
