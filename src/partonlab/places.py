"""Values read from a runcard, which remember their file and line for error messages."""

from typing import Any


class PlacedDict(dict[Any, Any]):
    """A mapping of a runcard, with what is known of how each entry was written."""

    def __init__(self) -> None:
        self.places: dict[Any, str] = {}
        self.anchored: set[Any] = set()  # keys whose values have an anchor, and so may exist only to be reused
        self.block_texts: set[Any] = set()  # keys whose text starts on the next line
        self.spellings: dict[Any, str] = {}  # of the values that YAML reads as numbers


class PlacedList(list[Any]):
    """A list of a runcard, with the place of each entry."""

    def __init__(self) -> None:
        self.places: dict[int, str] = {}
        self.anchored: set[int] = set()  # positions of the entries that have an anchor


def place(container: Any, key: Any) -> str | None:
    """The "file:line" of an entry; None for values that were not read from a file."""
    return getattr(container, "places", {}).get(key)


def as_typed(mapping: Any, key: Any) -> Any:
    """An entry that is meant as text: `1510.03860` keeps its last zero, although YAML reads it as a number."""
    return getattr(mapping, "spellings", {}).get(key, mapping[key])
