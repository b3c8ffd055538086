"""What a report's run knows about its derived sets: which searches an archive has locked, and what they find.

Every Definition carries the ledger of the run that made it, so the ledger reaches dask workers with the sets.
"""

from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from contextvars import ContextVar
from dataclasses import dataclass, field
from typing import Any

from partonlab.arrays import Array


@dataclass(frozen=True)
class Search:
    """One search, and what it chose."""

    subject: dict[str, Any]  # the set's definition as plain values, free of this machine's paths
    outcome: dict[str, Array]
    was_locked: bool = False


@dataclass(frozen=True)
class Ledger:
    """The default one is for calls from Python, which lock and record nothing."""

    # Unique to a run, and part of its derived sets' fingerprints. Nothing that is remembered about them can then pass
    # between runs, so a rerun never sees a fresh search, nor an ordinary run a locked one.
    run: str = ""
    locked: tuple[Search, ...] = ()
    revisions: Mapping[str, int] = field(default_factory=dict)  # of the methods in the archived run, by name
    other_revisions: int | None = None  # of the methods that the archive does not list
    release: tuple[int, ...] | None = None  # that made the archive


@dataclass
class Activity:
    """What is done under a ledger in one task, or while a runcard is checked."""

    ledger: Ledger
    definitions: list[Any] = field(default_factory=list)  # of the sets that were made


_activity: ContextVar[Activity | None] = ContextVar("activity", default=None)


def current_ledger() -> Ledger:
    """The ledger of the run that is being checked, or whose task is running."""
    activity = _activity.get()
    return activity.ledger if activity else Ledger()


def note_definition(definition: Any) -> None:
    """Tell the run that a set was made, since the graph does not show those that an action makes for itself."""
    activity = _activity.get()
    if activity:
        activity.definitions.append(definition)


@contextmanager
def keeping(ledger: Ledger) -> Iterator[Activity]:
    """Sets that are defined within this block belong to `ledger`."""
    activity = Activity(ledger)
    token = _activity.set(activity)
    try:
        yield activity
    finally:
        _activity.reset(token)
