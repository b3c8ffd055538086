"""Results kept by this process, so that sets can stay light objects that travel between workers."""

import threading
from collections.abc import Callable, Hashable
from typing import Any, TypeVar, cast

from cachetools import LRUCache

T = TypeVar("T")


class Memo:
    """Forgets the least recently used entries once their sizes add up to `capacity`."""

    def __init__(self, capacity: int) -> None:
        self._entries: LRUCache[Hashable, tuple[Any, int]] = LRUCache(capacity, lambda entry: entry[1])
        self._lock = threading.Lock()

    def get(self, key: Hashable) -> Any:
        with self._lock:
            return self._entries.get(key, (None, 0))[0]

    def put(self, key: Hashable, value: object, size: int = 1) -> None:
        with self._lock:
            if size <= self._entries.maxsize:
                self._entries[key] = value, size

    def remember(self, key: Hashable, compute: Callable[[], T]) -> T:
        value = self.get(key)
        if value is None:
            value = compute()
            self.put(key, value)
        return cast(T, value)

    def clear(self) -> None:
        with self._lock:
            self._entries.clear()


# Parsed grids, in bytes. They have their own memo so that they never push out a costly small result.
grids = Memo(200_000_000)
results = Memo(1000)
