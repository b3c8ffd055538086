"""Values read from a runcard, which remember their file and line for error messages."""

from typing import Any


class PlacedDict(dict[Any, Any]):
    def __init__(self) -> None:
        self.places: dict[Any, str] = {}
        self.anchored: set[Any] = set()  # keys whose values have an anchor, and so may exist only to be reused
        self.block_texts: set[Any] = set()  # keys whose text starts on the next line


class PlacedList(list[Any]):
    def __init__(self) -> None:
        self.places: dict[int, str] = {}


def place(container: Any, key: Any) -> str | None:
    """ "file:line" of an entry; None for values that were not read from a file."""
    return getattr(container, "places", {}).get(key)
