"""Moving a finished run's results into the output folder, so that even a kill half-way loses nothing.

A run works in a folder of its own: `new/` has its results, and `old/` takes what they replace. Before the first move
it writes `journal.json`. From then on the swap can always be finished, by this run or by the next.
"""

import json
import os
import shutil
import signal
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

SETS = "sets"


@contextmanager
def uninterrupted() -> Iterator[None]:
    """Ignore Ctrl-C and SIGTERM for a moment."""
    if threading.current_thread() is not threading.main_thread():
        yield
        return
    handlers = {number: signal.signal(number, signal.SIG_IGN) for number in (signal.SIGINT, signal.SIGTERM)}
    try:
        yield
    finally:
        for number, handler in handlers.items():
            signal.signal(number, handler)


class Workplace:
    """The folder in which one run builds its results."""

    def __init__(self, path: Path, output: Path) -> None:
        self.path = path
        self.new = path / "new"
        self._output = output
        self._journal = path / "journal.json"
        # A linked sets/ may be on another file system, and a rename cannot cross those. So sets are built there.
        self._beside_sets = output / SETS / f".partonlab-{path.name}"

    def create(self) -> None:
        self.new.mkdir(parents=True)
        if (self._output / SETS).is_symlink():
            (self._beside_sets / "new").mkdir(parents=True)
            (self.new / SETS).symlink_to(self._beside_sets / "new")

    def remove(self) -> None:
        """The journal goes first, so that no run tries to finish a swap from half a folder."""
        self._journal.unlink(missing_ok=True)
        shutil.rmtree(self._beside_sets, ignore_errors=True)
        shutil.rmtree(self.path, ignore_errors=True)

    def _aside(self, side: str, name: str) -> Path:
        """Where the "new" or the "old" copy of an entry of the output folder is kept."""
        folder, _, rest = name.partition("/")
        if folder == SETS and (self._output / SETS).is_symlink():
            return self._beside_sets / side / rest
        return self.path / side / name

    def holds(self, name: str) -> bool:
        """Whether the new copy of an entry is still waiting to be moved in."""
        return os.path.lexists(self._aside("new", name))

    def leads_outside(self, name: str) -> bool:
        """Whether a link lies on the way to an entry's copies. We make none, so the folder is someone else's work."""
        homes = (self._output.resolve(), (self._output / SETS).resolve())
        copies = (self._aside("new", name).resolve(), self._aside("old", name).resolve())
        return not all(any(map(copy.is_relative_to, homes)) for copy in copies)

    def save(self, content: object, target: Path) -> None:
        """Write a JSON file whole or not at all."""
        draft = self.path / "draft.json"
        draft.unlink(missing_ok=True)
        draft.write_text(json.dumps(content, indent=0, sort_keys=True))
        draft.replace(target)

    def begin(self, written: dict[str, str], stale: list[str]) -> None:
        """Record the entries that are to be moved in, with their checksums, and those that are to be removed."""
        self.save({"written": written, "stale": stale}, self._journal)

    def journal(self) -> tuple[dict[str, str], list[str]] | None:
        """What `begin` recorded, if the swap began and did not end."""
        try:
            journal = json.loads(self._journal.read_bytes())
            written = {str(name): str(checksum) for name, checksum in journal["written"].items()}
            return written, [str(name) for name in journal["stale"]]
        except (OSError, ValueError, TypeError, KeyError, AttributeError):
            return None

    def swap(self, incoming: list[str], stale: list[str], is_own: bool) -> None:
        """Move entries in and stale ones out. If the system refuses a move, the earlier ones are undone.

        `is_own` is false for a killed run's swap, of which only the remaining moves can be undone.
        """
        moves: list[tuple[Path, Path]] = []

        def move(source: Path, target: Path) -> None:
            target.parent.mkdir(parents=True, exist_ok=True)
            source.rename(target)
            moves.append((source, target))

        try:
            for name in (*incoming, *stale):
                if os.path.lexists(self._output / name):
                    move(self._output / name, self._aside("old", name))
                if name not in stale:
                    move(self._aside("new", name), self._output / name)
        except OSError:
            for source, target in reversed(moves):
                target.rename(source)
            if is_own:
                self._journal.unlink()  # all is as it was, so there is nothing for a later run to finish
            raise
