"""Writing sets."""

import unicodedata
from collections.abc import Mapping
from typing import Any

from partonlab import parsers
from partonlab.engine.registry import Key
from partonlab.places import as_typed, place
from partonlab.sets.lhapdf.knots import SMALLEST_TOLERANCE, TOLERANCE
from partonlab.sets.lhapdf.writing import check_set_name

_LARGEST_INDEX = 2**31 - 1  # LHAPDF keeps it in an int


def _line(value: Any) -> str:
    """Text on one line, since LHAPDF reads a header line by line. A list is joined with commas."""
    items = value if parsers.is_list(value) else [value]
    line = " ".join(", ".join(parsers.text(item) for item in items).split())
    if not line or any(unicodedata.category(character) in ("Cc", "Cs") for character in line):
        raise parsers.BadValue("some text, with no control characters")
    return line


_HEADER_TEXTS = ("SetDesc", "Authors", "Reference", "Note")
_HEADER_NUMBERS = {"SetIndex": parsers.integer(0, _LARGEST_INDEX), "DataVersion": parsers.integer(1, _LARGEST_INDEX)}


def _header(value: Any) -> dict[str, Any]:
    """The keys of the .info file that are the runcard's to set. The rest follow from the set."""
    if not isinstance(value, Mapping):
        raise parsers.BadValue("a mapping such as {SetDesc: …, Authors: …, Reference: …, SetIndex: …}")
    parsers.require_keys(value, [*_HEADER_TEXTS, *_HEADER_NUMBERS], "`header`")
    keys = {}
    for key in _HEADER_TEXTS:
        if key in value:
            entry = value[key]
            typed = (
                [as_typed(entry, item) for item in range(len(entry))]
                if parsers.is_list(entry)
                else as_typed(value, key)
            )
            keys[key] = parsers.parse(key, _line, typed, place(value, key))
    for key, parser in _HEADER_NUMBERS.items():
        if key in value:
            keys[key] = parsers.parse(key, parser, value[key], place(value, key))
    return keys


def _grid_tolerance(value: Any) -> float:
    tolerance: float = parsers.number(up_to=1)(value)
    if tolerance < SMALLEST_TOLERANCE:
        raise parsers.BadValue(f"a number from {SMALLEST_TOLERANCE:g} to 1")
    return tolerance


KEYS = {
    "set_name": Key(
        "The name of a written set; by default its own.",
        lambda value: check_set_name(parsers.text(value)),
        None,
    ),
    "header": Key(
        "For the .info file of a written set: any of SetDesc, Authors, Reference, Note, SetIndex and DataVersion.",
        _header,
        {},
    ),
    "tarball": Key("Also write sets/NAME.tar.gz, the archive that LHAPDF distributes.", parsers.boolean, False),
    "grid_tolerance": Key(
        "How far, in σ, a written member that mixes sets with different knots may be from the true one. "
        "A smaller tolerance takes more knots.",
        _grid_tolerance,
        TOLERANCE,
    ),
}
