"""The one kind of error that users see: a short message, with its place in the runcard and no traceback."""

import difflib
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from typing import Any

_MOST_OPTIONS_LISTED = 20
_MOST_MISTAKES = 20
# How alike, from 0 to 1, two names are when one has a letter wrong.
MISSPELLING = 0.75


class InputError(Exception):
    """Something is wrong with a runcard, a set or another input.

    `key` is the runcard key at fault, from which the engine finds `where`: "file:line".
    """

    def __init__(self, message: str, key: str | None = None, where: str | None = None) -> None:
        super().__init__(message)
        self.message = message
        self.key = key
        self.where = where

    def _render_traceback_(self) -> list[str]:
        """A notebook shows this in place of a traceback."""
        return [f"InputError: {self}"]

    def __str__(self) -> str:
        return f"{self.where}: {self.message}" if self.where else self.message


class MissingInput(InputError):
    """Something needs a key, or a namespace, that the runcard does not give."""


class LimitError(InputError):
    """A runcard asks for too much, so it is not worth checking any further."""


class Mistakes:
    """Collects errors that do not depend on one another, so that the user can mend them all at once."""

    def __init__(self) -> None:
        self._errors: dict[str, InputError] = {}  # by their message: one mistake may be met in many places

    def add(self, error: InputError) -> None:
        self._errors.setdefault(error.message, error)

    @contextmanager
    def noted(self) -> Iterator[None]:
        """An error ends the block, and the checks after it go on."""
        try:
            yield
        except LimitError:
            raise
        except InputError as error:
            self.add(error)
            if len(self._errors) >= _MOST_MISTAKES:
                raise LimitError(self._listed("The first")) from None

    def _listed(self, words: str) -> str:
        return "\n".join([f"{words} {len(self._errors)} mistakes:", *map(str, self._errors.values())])

    def raise_any(self) -> None:
        if len(self._errors) > 1:
            raise InputError(self._listed("There are"))
        for error in self._errors.values():
            raise error


@contextmanager
def located(where: str | None) -> Iterator[None]:
    """Give a place to errors that have no more precise one."""
    try:
        yield
    except InputError as error:
        error.where = error.where or where
        raise


def nearest(name: object, options: Iterable[str], cutoff: float = 0.6) -> list[str]:
    """The options most like `name`, best first, whatever their letter case."""
    spelled = {option.lower(): option for option in sorted(options, reverse=True)}
    matches = difflib.get_close_matches(str(name).lower(), spelled, n=3, cutoff=cutoff)
    return [spelled[match] for match in matches]


def suggestion(name: object, options: Iterable[str], cutoff: float = 0.6) -> str:
    """A sentence to end a message with: the nearest option. Empty if none is near."""
    matches = nearest(name, options, cutoff)
    return f" Did you mean '{matches[0]}'?" if matches else ""


def did_you_mean(name: object, options: Iterable[str]) -> str:
    """A sentence to end a message with: the nearest option, or all of them if they are few."""
    options = list(options)
    listing = f" Choose from: {', '.join(options)}." if 0 < len(options) <= _MOST_OPTIONS_LISTED else ""
    return suggestion(name, options) or listing


# --- Values read from a runcard, which remember their file and line for error messages.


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
