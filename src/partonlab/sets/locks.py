"""The searches whose outcomes an archive has locked, and the run in which they hold.

Every Definition carries the locks of the run that made it, so they reach dask workers with the sets.
"""

from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from dataclasses import dataclass
from typing import Any

from partonlab.arrays import Array


@dataclass(frozen=True)
class Search:
    """One search, and what it chose."""

    subject: dict[str, Any]  # the set's definition as plain values, free of this machine's paths
    outcome: dict[str, Array]
    was_locked: bool = False


@dataclass(frozen=True)
class Locks:
    """The default is for calls from Python, which lock and record nothing."""

    # Unique to a run, and part of its derived sets' fingerprints. Nothing that is remembered about them can then pass
    # between runs, so a rerun never sees a fresh search, nor an ordinary run a locked one.
    run: str = ""
    searches: tuple[Search, ...] = ()


# The locks in force, and the definitions of the sets that were made under them.
_current: ContextVar[tuple[Locks, list[Any]]] = ContextVar("locks")


def current_locks() -> Locks:
    """Those of the run that is being checked, or whose task is running."""
    locks, _ = _current.get((Locks(), []))
    return locks


def note_definition(definition: Any) -> None:
    """Tell the run that a set was made, since the graph does not show those that an action makes for itself."""
    _, definitions = _current.get((Locks(), []))
    definitions.append(definition)


@contextmanager
def under(locks: Locks) -> Iterator[list[Any]]:
    """Sets that are defined within this block get `locks`. It gives the list that their definitions join."""
    definitions: list[Any] = []
    token = _current.set((locks, definitions))
    try:
        yield definitions
    finally:
        _current.reset(token)
