"""The output folder, which every command writes to by one rule.

A command replaces only what the same command wrote there and nobody has edited since, and never one of its inputs. It
builds everything aside and then moves it in, so that even a kill half-way loses nothing.
"""

import json
import logging
import os
import shutil
import signal
import threading
import uuid
from collections.abc import Collection, Iterable, Iterator, Mapping
from contextlib import contextmanager, suppress
from pathlib import Path, PurePosixPath

from filelock import FileLock, Timeout

from partonlab.errors import InputError
from partonlab.files import expanded, in_threads, joint_checksum, sha256

log = logging.getLogger(__name__)

_SETS = "sets"
_STATE = ".partonlab"
_REPORT_FOLDERS = ("input", "tables", "figures")
_ADVICE = "Move it, or choose another folder with -o."


@contextmanager
def _uninterrupted() -> Iterator[None]:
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


class _Staging:
    """The folder in which one run builds its results: `new/` has them, and `old/` takes what they replace.

    Before the first move it writes `journal.json`. From then on the swap can always be finished, by this run or by the
    next.
    """

    def __init__(self, path: Path, output: Path) -> None:
        self.path = path
        self.new = path / "new"
        self._output = output
        self._journal = path / "journal.json"
        # A linked sets/ may be on another file system, and a rename cannot cross those. So sets are built there.
        self._beside_sets = output / _SETS / f".partonlab-{path.name}"

    def create(self) -> None:
        self.new.mkdir(parents=True)
        if (self._output / _SETS).is_symlink():
            (self._beside_sets / "new").mkdir(parents=True)
            (self.new / _SETS).symlink_to(self._beside_sets / "new")

    def remove(self) -> None:
        """The journal goes first, so that no run tries to finish a swap from half a folder."""
        self._journal.unlink(missing_ok=True)
        shutil.rmtree(self._beside_sets, ignore_errors=True)
        shutil.rmtree(self.path, ignore_errors=True)

    def _aside(self, side: str, name: str) -> Path:
        """Where the "new" or the "old" copy of an entry of the output folder is kept."""
        folder, _, rest = name.partition("/")
        if folder == _SETS and (self._output / _SETS).is_symlink():
            return self._beside_sets / side / rest
        return self.path / side / name

    def holds(self, name: str) -> bool:
        """Whether the new copy of an entry is still waiting to be moved in."""
        return os.path.lexists(self._aside("new", name))

    def leads_outside(self, name: str) -> bool:
        """Whether a link lies on the way to an entry's copies. We make none, so the folder is someone else's work."""
        homes = (self._output.resolve(), (self._output / _SETS).resolve())
        copies = (self._aside("new", name).resolve(), self._aside("old", name).resolve())
        return not all(any(map(copy.is_relative_to, homes)) for copy in copies)

    def save_text(self, text: str, target: Path) -> None:
        """Write a file whole or not at all."""
        draft = self.path / "draft"
        draft.unlink(missing_ok=True)
        draft.write_text(text)
        draft.replace(target)

    def save(self, content: object, target: Path) -> None:
        """The same, as JSON."""
        self.save_text(json.dumps(content, indent=0, sort_keys=True), target)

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


def _checksum(path: Path) -> str:
    """Of a file or of a set's folder; one that matches nothing for anything else."""
    if path.is_symlink():
        return ""
    if path.is_dir():
        entries = list(path.iterdir())
        checksums = in_threads(_checksum, entries)
        return joint_checksum({entry.name: checksum for entry, checksum in zip(entries, checksums, strict=True)})
    return sha256(path.read_bytes()) if path.is_file() else ""


def set_entry(name: str) -> str:
    """Where in the output folder a written set, or its tarball, goes."""
    return f"{_SETS}/{name}"


def _is_set(name: str) -> bool:
    return name.startswith(f"{_SETS}/")


class OutputFolder:
    """Its entries are files, and whole folders under sets/. The manifest holds the checksums that make them ours."""

    def __init__(self, path: Path, command: str = "run") -> None:
        self.path = expanded(path).absolute()
        self._command = command
        self._inputs: set[Path] = set()
        self._state = self.path / _STATE
        self._work = _Staging(self._state / f"run-{uuid.uuid4().hex}", self.path)
        self.staging = self._work.new
        self.written: dict[str, str] = {}  # the checksum of each entry that this run has built

    def protect(self, inputs: Iterable[Path]) -> None:
        """Never replace or remove these files, which the command reads."""
        self._inputs.update(path.resolve() for path in inputs)

    def _is_entry(self, name: str) -> bool:
        """The folder may have come from someone else, whose manifest must not reach outside it."""
        parts = PurePosixPath(name).parts
        if not parts or ".." in parts or "\0" in name:
            return False
        if _is_set(name):  # sets/ may be a link, as to LHAPDF's own folder
            return len(parts) == 2
        return (self.path / name).parent.resolve().is_relative_to(self.path.resolve())

    def _manifest(self) -> dict[str, list[str]]:
        """For each entry, the checksums with which it counts as ours."""
        try:
            entries = json.loads((self._state / "manifest.json").read_bytes())
            return {name: list(checksums) for name, checksums in entries.items() if self._is_entry(name)}
        except (FileNotFoundError, NotADirectoryError, ValueError, TypeError, AttributeError):
            return {}

    def _require_usable(self) -> None:
        """It must be a folder, and not another command's: a diff, say, must not take the place of a report."""
        if self.path.exists() and not self.path.is_dir():
            raise InputError(f"The output folder {self.path} is a file. Choose another with -o.")
        record = self._state / "command"
        owner = record.read_text() if record.is_file() else "run"
        if owner != self._command and self._manifest():
            raise InputError(
                f"{self.path} holds the output of a partonlab {owner}, which this {self._command} would replace. "
                "Choose another folder with -o."
            )

    def _require_no_stray_links(self, names: Collection[str]) -> None:
        """Only sets/ may be a link to elsewhere: in the other folders a run also deletes things."""
        for path in (self._state, self._state / "lock"):
            if path.is_symlink():
                raise InputError(f"{path} is a link, and partonlab deletes what it keeps there. Remove the link.")
        folders = {str(PurePosixPath(name).parent) for name in names if not _is_set(name)}
        if "index.html" in names:
            folders.update(_REPORT_FOLDERS)
        for folder in sorted(folders):
            if not (self.path / folder).resolve().is_relative_to(self.path.resolve()):
                raise InputError(
                    f"{self.path / folder} is a link that leads out of the output folder, which only sets/ may be. "
                    "Remove the link, or choose another folder with -o."
                )
        sets = self.path / _SETS
        is_needed = sets.is_symlink() or any(map(_is_set, names))
        if is_needed and os.path.lexists(sets) and not sets.is_dir():
            raise InputError(f"{sets} is neither a folder nor a link to one. {_ADVICE}")

    def require_replaceable(self, names: Iterable[str]) -> None:
        """Refuse to overwrite an input, or anything that no run of ours wrote as it now is."""
        self._require_usable()
        names = list(names)
        self._require_no_stray_links(names)
        manifest = self._manifest()
        input_folders = {path.parent for path in self._inputs}
        for name in names:
            target = self.path / name
            if not os.path.lexists(target):
                continue
            is_input = target.resolve() in self._inputs or target.resolve() in input_folders
            if is_input and _is_set(name):
                raise InputError(
                    f"{target} is an input of this run. Write the set under another name or to another folder."
                )
            checksum = _checksum(target)
            if checksum == self.written.get(name):
                continue
            if is_input:
                cause = "is an input of this run"
            elif name not in manifest:
                cause = "was not written by partonlab"
            elif checksum not in manifest[name]:
                cause = "was changed since partonlab wrote it"
            else:
                continue
            raise InputError(f"{target} {cause}, and would be overwritten. {_ADVICE}")

    @contextmanager
    def _locked(self) -> Iterator[None]:
        """Keep other runs out. If this one fails, the folders that were made for it go again."""
        self._require_no_stray_links([])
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
                yield
        except BaseException:
            with suppress(OSError):
                if created:
                    (self._state / "lock").unlink(missing_ok=True)
                for folder in created:
                    folder.rmdir()
            raise

    @contextmanager
    def opened(self) -> Iterator["OutputFolder"]:
        """Within this block results can be written, and committed."""
        with self._locked():
            self._clear_up()
            try:
                self._work.create()
                yield self
            finally:
                with _uninterrupted():
                    if self._work.journal() is None:  # otherwise a swap is half done, and the next run needs it
                        self._work.remove()

    def _abandoned(self) -> list[_Staging]:
        folders = sorted(self._state.glob("run-*"))
        return [_Staging(folder, self.path) for folder in folders if folder.is_dir() and not folder.is_symlink()]

    @property
    def is_half_swapped(self) -> bool:
        """Whether a run was killed while it moved its results in."""
        return any(work.journal() for work in self._abandoned())

    def recover(self) -> None:
        """Finish the swap of a run that was killed, before anything is read from the folder."""
        if self.is_half_swapped:
            with self._locked():
                self._clear_up()

    def _clear_up(self) -> None:
        """Finish what killed runs began to swap in, and remove what they left."""
        for work in self._abandoned():
            journal = work.journal()
            if journal:
                written, stale = journal
                names = [*written, *stale]
                if not all(self._is_entry(name) and not work.leads_outside(name) for name in names):
                    raise InputError(f"{work.path} names files outside the output folder. Remove it.")
                log.info("Finishing the move of an interrupted run's results into %s", self.path)
                incoming = [name for name in written if work.holds(name)]
                self.require_replaceable(incoming)
                with _uninterrupted():
                    stale = self._untouched(stale)
                    work.swap(incoming, stale, is_own=False)
                    self._settle_manifest(work, written, stale)
            work.remove()

    def write(self, name: str, content: bytes) -> None:
        """Build one file, to be moved in by `commit`."""
        if name in self.written:
            raise InputError(f"Two results would both be written to {name}. Rename a namespace or a provider.")
        (self.staging / name).parent.mkdir(parents=True, exist_ok=True)
        (self.staging / name).write_bytes(content)
        self.written[name] = sha256(content)

    def adopt(self, name: str, checksum: str) -> None:
        """Take in a set that a task has written under `staging`."""
        self.written[name] = checksum

    def _untouched(self, names: Iterable[str]) -> list[str]:
        """Those of a report's files that are as we wrote them, and may be removed. Sets never are."""
        manifest = self._manifest()
        return [name for name in names if not _is_set(name) and _checksum(self.path / name) in manifest.get(name, ())]

    def _is_users_copy(self, name: str, manifest: dict[str, list[str]]) -> bool:
        """Whether a file of the user's, such as an edited runcard, is just what we would write. It stays theirs."""
        if _is_set(name):
            return False
        checksum = self.written[name]
        return checksum not in manifest.get(name, ()) and _checksum(self.path / name) == checksum

    def _settle_manifest(self, work: _Staging, written: dict[str, str], stale: list[str]) -> None:
        manifest = {name: checksums for name, checksums in self._manifest().items() if name not in stale}
        manifest |= {name: [checksum] for name, checksum in written.items()}
        work.save(manifest, self._state / "manifest.json")

    def commit(self, replaces_report: bool = True) -> None:
        """Move everything that was built into place. With `replaces_report`, the last report's other files go."""
        self.require_replaceable(self.written)
        manifest = self._manifest()
        written = {name: checksum for name, checksum in self.written.items() if not self._is_users_copy(name, manifest)}
        stale = []
        if replaces_report:
            others = [name for name in manifest if name not in self.written]
            stale = self._untouched(name for name in others if (self.path / name).resolve() not in self._inputs)

        with _uninterrupted():
            self._work.save_text(self._command, self._state / "command")
            # Until the swap is complete both versions count as ours.
            both = {name: [*manifest.get(name, ()), checksum] for name, checksum in written.items()}
            self._work.save(manifest | both, self._state / "manifest.json")
            self._work.begin(written, stale)
            self._work.swap(list(written), stale, is_own=True)
            with suppress(OSError):  # the manifest above stays valid
                self._settle_manifest(self._work, written, stale)
            self._work.remove()

    def publish(self, files: Mapping[str, bytes], replaces_report: bool = True) -> None:
        """Write and commit these files, by their paths."""
        self._require_usable()
        with self.opened():
            for name, content in files.items():
                self.write(name, content)
            self.commit(replaces_report)
