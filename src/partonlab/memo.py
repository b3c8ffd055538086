"""Results kept by this process, so that sets can stay light objects that travel between workers."""

import sys
import threading
from collections.abc import Callable, Hashable, Mapping
from typing import Any, TypeVar, cast

from cachetools import LRUCache

T = TypeVar("T")
# Of a longer list, only about this many entries are measured, and the rest are taken to be like them.
_MEASURED_ENTRIES = 8


def bytes_held(value: Any, seen: set[int] | None = None) -> int:
    """An estimate of the memory that a value keeps alive, through arrays, containers and attributes."""
    seen = set() if seen is None else seen
    if id(value) in seen or callable(value):
        return 0
    seen.add(id(value))
    if hasattr(value, "nbytes"):
        # A view keeps the whole of its base alive.
        return int(max(value.nbytes, getattr(getattr(value, "base", None), "nbytes", 0)))
    if isinstance(value, Mapping):
        parts = list(value.values())
    elif isinstance(value, list | tuple | set | frozenset):
        parts = list(value)
    else:
        parts = list(getattr(value, "__dict__", {}).values())
    is_long_list = isinstance(value, list) and len(parts) > 2 * _MEASURED_ENTRIES
    step = len(parts) // _MEASURED_ENTRIES if is_long_list else 1
    return sys.getsizeof(value) + step * sum(bytes_held(part, seen) for part in parts[::step])


class Memo:
    """Forgets the least recently used entries once they hold `capacity` bytes.

    An entry's size is measured, unless it is given: the memory of a compiled library's object cannot be seen.
    """

    def __init__(self, capacity: int) -> None:
        self._capacity = capacity
        self._entries: LRUCache[Hashable, tuple[Any, int]] = LRUCache(capacity, getsizeof=lambda entry: entry[1])
        self._lock = threading.Lock()

    def get(self, key: Hashable) -> Any:
        """The value kept under `key`, or None."""
        with self._lock:
            value, _ = self._entries.get(key, (None, 0))
        return value

    def put(self, key: Hashable, value: object, size: int | None = None) -> None:
        """Keep a value, unless it is larger than the whole memo."""
        size = bytes_held(value) if size is None else size
        if size <= self._capacity:
            with self._lock:
                self._entries[key] = value, size

    def remember(self, key: Hashable, compute: Callable[[], T], size: int | None = None) -> T:
        """The value kept under `key`, computed now if there is none.

        One that is larger than the whole memo is kept alone, since its caller will ask for it again at once.
        """
        value = self.get(key)
        if value is None:
            value = compute()
            size = bytes_held(value) if size is None else size
            self.put(key, value, min(size, self._capacity))
        return cast(T, value)

    def clear(self) -> None:
        """Forget everything."""
        with self._lock:
            self._entries.clear()


# Parsed grids have their own memo so that they never push out a costly small result.
grids = Memo(200_000_000)
results = Memo(300_000_000)
