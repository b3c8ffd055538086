"""The output folder. A run builds everything aside, then swaps it in, touching only what earlier runs wrote."""

import json
import os
import shutil
import signal
import threading
import uuid
from collections.abc import Collection, Iterable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path, PurePosixPath

from filelock import FileLock, Timeout

from partonlab.errors import InputError
from partonlab.files import expanded, in_threads, joint_checksum, sha256

_STATE = ".partonlab"
_SETS = "sets/"


def _checksum(path: Path) -> str:
    """Of a file or of a set's folder; one that matches nothing for anything else."""
    if path.is_dir() and not path.is_symlink():
        entries = list(path.iterdir())
        return joint_checksum(dict(zip((entry.name for entry in entries), in_threads(_checksum, entries), strict=True)))
    return sha256(path.read_bytes()) if path.is_file() and not path.is_symlink() else ""


@contextmanager
def _uninterrupted() -> Iterator[None]:
    if threading.current_thread() is not threading.main_thread():
        yield
        return
    handlers = {number: signal.signal(number, signal.SIG_IGN) for number in (signal.SIGINT, signal.SIGTERM)}
    try:
        yield
    finally:
        for number, handler in handlers.items():
            signal.signal(number, handler)


class OutputFolder:
    """Entries are files, and whole folders under sets/. The manifest holds the checksums that make them ours."""

    def __init__(self, path: Path) -> None:
        self.path = expanded(path).absolute()
        self._state = self.path / _STATE
        self._work = self._state / f"run-{uuid.uuid4().hex}"
        self.staging = self._work / "new"
        self.written: dict[str, str] = {}

    def _manifest(self) -> dict[str, list[str]]:
        try:
            entries = dict(json.loads((self._state / "manifest.json").read_bytes()))
        except (FileNotFoundError, NotADirectoryError, ValueError, TypeError):
            return {}
        # The folder may have come from someone else, whose manifest must not reach outside it.
        return {
            name: list(checksums)
            for name, checksums in entries.items()
            if ".." not in PurePosixPath(name).parts
            and (self.path / name).parent.resolve().is_relative_to(self.path.resolve())
        }

    def require_replaceable(self, names: Iterable[str], inputs: Collection[Path] = ()) -> None:
        """Refuse to overwrite an input, or anything that no run of ours wrote as it now is."""
        if self.path.exists() and not self.path.is_dir():
            raise InputError(f"The output folder {self.path} is a file. Choose another with -o.")
        manifest, folders = self._manifest(), {path.parent for path in inputs}
        for name in names:
            if not os.path.lexists(target := self.path / name):
                continue
            is_input = target.resolve() in inputs or target.resolve() in folders
            if is_input and name.startswith(_SETS):
                raise InputError(
                    f"{target} is an input of this run. Write the set under another name or to another folder."
                )
            if (checksum := _checksum(target)) == self.written.get(name):
                continue
            if is_input or checksum not in manifest.get(name, ()):
                cause = (
                    "is an input of this run"
                    if is_input
                    else "was changed since partonlab wrote it"
                    if name in manifest
                    else "was not written by partonlab"
                )
                raise InputError(
                    f"{target} {cause}, and would be overwritten. Move it, or choose another folder with -o."
                )

    @contextmanager
    def opened(self) -> Iterator["OutputFolder"]:
        created = [folder for folder in (self._state, *self._state.parents) if not folder.exists()]
        self._state.mkdir(parents=True, exist_ok=True)
        try:
            lock = FileLock(self._state / "lock", timeout=0).acquire()
        except Timeout:
            raise InputError(
                f"Another run is writing to {self.path}. Wait for it, or choose another folder with -o."
            ) from None
        try:
            with lock:
                for abandoned in self._state.glob("run-*"):
                    shutil.rmtree(abandoned, ignore_errors=True)
                try:
                    self.staging.mkdir(parents=True)
                    yield self
                finally:
                    with _uninterrupted():
                        shutil.rmtree(self._work, ignore_errors=True)
        except BaseException:
            with suppress(OSError):
                if created:
                    (self._state / "lock").unlink(missing_ok=True)
                for folder in created:
                    folder.rmdir()
            raise

    def write(self, name: str, content: bytes) -> None:
        if name in self.written:
            raise InputError(f"Two results would both be written to {name}. Rename a namespace or a provider.")
        (self.staging / name).parent.mkdir(parents=True, exist_ok=True)
        (self.staging / name).write_bytes(content)
        self.written[name] = sha256(content)

    def adopt(self, name: str, checksum: str) -> None:
        """Take in a set that a task has written under `staging`."""
        self.written[name] = checksum

    def _save_manifest(self, entries: dict[str, list[str]]) -> None:
        (self._work / "manifest.json").write_text(json.dumps(entries, indent=0, sort_keys=True))
        (self._work / "manifest.json").replace(self._state / "manifest.json")

    def commit(self, inputs: Collection[Path] = (), replaces_report: bool = True) -> None:
        self.require_replaceable(self.written, inputs)
        manifest = self._manifest()
        stale = [
            name
            for name, checksums in manifest.items()
            if replaces_report and name not in self.written and not name.startswith(_SETS)
            and (self.path / name).resolve() not in inputs and _checksum(self.path / name) in checksums
        ]  # fmt: skip
        moves: list[tuple[Path, Path]] = []

        def move(source: Path, target: Path) -> None:
            target.parent.mkdir(parents=True, exist_ok=True)
            source.rename(target)
            moves.append((source, target))

        with _uninterrupted():
            # Until the swap is complete both versions count as ours, so even a power cut leaves a usable folder.
            self._save_manifest(manifest | {name: [*manifest.get(name, ()), new] for name, new in self.written.items()})
            try:
                for name in (*self.written, *stale):
                    if os.path.lexists(self.path / name):
                        move(self.path / name, self._work / "old" / name)
                    if name in self.written:
                        move(self.staging / name, self.path / name)
            except OSError:
                for source, target in reversed(moves):
                    target.rename(source)
                raise
            with suppress(OSError):  # the manifest above stays valid
                kept = {name: checksums for name, checksums in manifest.items() if name not in stale}
                self._save_manifest(kept | {name: [checksum] for name, checksum in self.written.items()})
