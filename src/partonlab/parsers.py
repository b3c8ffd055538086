"""Checking and converting the values of keys. A parser raises BadValue to say what it expected."""

import math
import numbers
import os
import types
import typing
from collections.abc import Callable, Iterable, Mapping, Sequence
from typing import Any, TypeAlias

import numpy as np

from partonlab.errors import InputError, did_you_mean, located, place, suggestion

Parser: TypeAlias = Callable[[Any], Any]


class BadValue(Exception):
    """`expected` completes "… must be", and `hint` is a further sentence."""

    def __init__(self, expected: str, hint: str = "") -> None:
        self.expected = expected
        self.hint = hint


def parse(name: str, parser: Parser, value: Any, where: str | None = None) -> Any:
    """The parsed value of the key `name`, or an InputError that names the key and its place."""
    with located(where):
        try:
            return parser(value)
        except BadValue as bad:
            shown = "empty" if value is None else f"{value!r:.80}"
            raise InputError(f"`{name}` must be {bad.expected}, not {shown}.{bad.hint}", name) from None


def _real(value: Any) -> float:
    """A number, or text that spells one, as a float. Anything else is NaN."""
    if isinstance(value, bool) or not isinstance(value, numbers.Real | str):
        return math.nan
    try:
        return float(value)
    except (ValueError, OverflowError):
        return math.nan


def number(above: float = -math.inf, up_to: float = math.inf) -> Parser:
    """A finite number, with `above` excluded and `up_to` included."""
    bounds = []
    if math.isfinite(above):
        bounds.append(f" above {above:g}")
    if math.isfinite(up_to):
        bounds.append(f" at most {up_to:g}")

    def parser(value: Any) -> float:
        real = _real(value)
        if not (math.isfinite(real) and above < real <= up_to):
            raise BadValue(f"a number{' and'.join(bounds)}")
        return real

    return parser


def integer(low: int, high: int) -> Parser:
    """A whole number, with both ends included. It may be written as 1e3."""

    def parser(value: Any) -> int:
        real = _real(value)
        if not (real.is_integer() and low <= real <= high):
            raise BadValue(f"a whole number from {low} to {high}")
        # A float cannot hold every digit of a large seed.
        return int(value) if isinstance(value, numbers.Integral) else int(real)

    return parser


def boolean(value: Any) -> bool:
    """True or false, in any spelling of old or new YAML."""
    spellings = {"true": True, "yes": True, "on": True, "false": False, "no": False, "off": False}
    if str(value).lower() not in spellings:
        raise BadValue("true or false")
    return spellings[str(value).lower()]


def text(value: Any) -> str:
    """Text, a number or a path, as text."""
    if not isinstance(value, str | numbers.Real | os.PathLike) or isinstance(value, bool) or "\0" in str(value):
        raise BadValue("text")
    return str(value)


def choice(options: Iterable[str], **aliases: str) -> Parser:
    """One of the options, in any letter case. `aliases` are other spellings, which messages do not list."""
    known = {option.lower(): option for option in options}

    def parser(value: Any) -> str:
        found = (known | aliases).get(str(value).strip().lower())
        if found is None:
            raise BadValue(f"one of {', '.join(known.values())}", suggestion(value, known.values()))
        return found

    return parser


def optional(parser: Parser) -> Parser:
    """What `parser` takes, or nothing."""
    return lambda value: None if value is None else parser(value)


def is_list(value: Any) -> bool:
    """From Python, a tuple or an array serves as a runcard's list."""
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
    """Refuse any key of `mapping` that is not allowed. `owner` begins the message."""
    allowed = list(allowed)
    for key in mapping:
        if key not in allowed:
            raise InputError(f"{owner} takes no '{key}'.{did_you_mean(key, allowed)}", where=place(mapping, key))


_BY_TYPE: dict[Any, Parser] = {
    float: number(),
    numbers.Real: number(),
    int: integer(-(2**63), 2**63),
    bool: boolean,
    str: text,
}


def from_annotation(annotation: Any) -> Parser:
    """For the parameters of users' providers: `float` takes 2, `list[int]` checks its entries, and so on."""
    if isinstance(annotation, tuple):  # reportengine's way to write a union
        return _any_of(annotation)
    origin = typing.get_origin(annotation)
    arguments = typing.get_args(annotation)
    if origin in (typing.Union, types.UnionType):
        return _any_of(arguments)
    if origin is typing.Literal:
        return lambda value: value if value in arguments else choice(map(str, arguments))(value)
    takes_a_list = isinstance(origin, type) and issubclass(list, origin)  # list[…], Sequence[…], Iterable[…]
    if takes_a_list and len(arguments) == 1:
        return list_of("each entry", from_annotation(arguments[0]), 0, 10**6)
    expected = origin or annotation
    return _BY_TYPE.get(expected) or _instance_of(expected)


def _instance_of(expected: Any) -> Parser:
    """An instance of a class. An annotation that is no class allows anything."""

    def parser(value: Any) -> Any:
        if expected is tuple and is_list(value):
            return tuple(value)
        if isinstance(expected, type) and expected is not Any and not isinstance(value, expected):
            raise BadValue("empty" if expected is types.NoneType else f"a {expected.__name__}")
        return value

    return parser


def _any_of(annotations: tuple[Any, ...]) -> Parser:
    """A value of exactly one of the types as it is; otherwise, converted to the first that fits."""
    options = [from_annotation(annotation) for annotation in annotations]

    def parser(value: Any) -> Any:
        if type(value) in annotations:
            return value
        expected = []
        for option in options:
            try:
                return option(value)
            except BadValue as bad:
                expected.append(bad.expected)
        raise BadValue(" or ".join(expected))

    return parser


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


def entry(mapping: Mapping[str, Any], key: str, parser: Parser) -> Any:
    """The parsed value of an optional key; None if it is missing or empty."""
    if mapping.get(key) is None:
        return None
    return parse(key, parser, mapping[key], place(mapping, key))


seed_value = integer(0, 2**63)
fraction = number(0, 1)
