"""The files behind one input, and their checksums."""

import hashlib
import os
from collections.abc import Callable, Collection, Iterable, Mapping
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import TypeVar

from partonlab import limits, memo
from partonlab.errors import InputError
from partonlab.seeds import digest

T = TypeVar("T")
R = TypeVar("R")
_BYTES_PER_CHECKSUM = 250  # in memory, with its file's name


def available_cores() -> int:
    """Those that this process may use, which in a batch job are fewer than the machine's."""
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1


def in_threads(function: Callable[[T], R], items: Iterable[T]) -> list[R]:
    """`function` of each item, in order."""
    # Reading, hashing and scanning release the GIL but parsing does not, so more than four threads gain nothing.
    with ThreadPoolExecutor(min(4, available_cores())) as pool:
        return list(pool.map(function, items))


def expanded(path: str | Path) -> Path:
    """With `~` for the home folder. Unlike Path.expanduser, it leaves a name such as ~draft.md alone."""
    return Path(os.path.expanduser(path))  # noqa: PTH111


def sha256(content: bytes) -> str:
    """The checksum that `sha256sum` prints."""
    return hashlib.sha256(content).hexdigest()


def joint_checksum(checksums: Mapping[str, str]) -> str:
    """One checksum for a folder: that of what `sha256sum` prints for its files in order."""
    return sha256("".join(f"{checksums[name]}  {name}\n" for name in sorted(checksums)).encode())


def _version(status: os.stat_result) -> tuple[int, int, int]:
    """What changes when a file is written or replaced. `cp -p` can keep the first two, but never the third."""
    return status.st_size, status.st_mtime_ns, status.st_ctime_ns


def _status(path: Path) -> os.stat_result:
    """Of the file itself, behind any links."""
    try:
        return path.stat()
    except OSError as error:
        cause = "it is a link to a file that is missing" if path.is_symlink() else error.strerror
        raise InputError(f"Cannot read {path}: {cause}.") from None


def _resolved(paths: Collection[Path]) -> list[str]:
    """Where each path really leads. A set's thousand files share a folder, which is resolved only once."""
    folders = {folder: folder.resolve() for folder in {path.parent for path in paths}}
    return [str(path.resolve()) if path.is_symlink() else f"{folders[path.parent]}/{path.name}" for path in paths]


class InputFiles:
    """The files of the input that a runcard calls `request`.

    `fingerprint` changes whenever a path comes to give other bytes, so results can be kept under it.
    With `hashing`, a file's checksum is taken from the same read that feeds the parser.
    """

    def __init__(self, kind: str, request: str, paths: Mapping[str, Path], hashing: bool = False) -> None:
        self.kind = kind
        self.request = request
        self.paths = dict(paths)
        self.hashing = hashing
        statuses = {name: _status(path) for name, path in paths.items()}
        # Devices and inodes are left out of the versions: a worker on another host may see other ones.
        self._versions = {name: _version(status) for name, status in statuses.items()}
        inodes = [(status.st_dev, status.st_ino) for status in statuses.values()]
        self.fingerprint = digest(list(map(str, paths.values())), _resolved(paths.values()), inodes, self._versions)

    @property
    def total_bytes(self) -> int:
        """The size of all the files."""
        return sum(size for size, _, _ in self._versions.values())

    def _known_checksums(self) -> dict[str, str]:
        """Those taken so far by this process; callers add to it."""
        size = _BYTES_PER_CHECKSUM * len(self.paths)
        return memo.results.remember((self.fingerprint, "checksums"), dict[str, str], size)

    def start(self, name: str, size: int) -> bytes:
        """The first `size` bytes of a file, or all of it for -1."""
        path = self.paths[name]
        try:
            with path.open("rb", buffering=0) as file:
                content = file.read(size)
                if _version(os.fstat(file.fileno())) != self._versions[name]:
                    raise InputError(f"{path} changed while the run was using it.")
        except OSError as error:
            raise InputError(f"Cannot read {path}: {error.strerror}.") from None
        return content

    def read(self, name: str) -> bytes:
        """The whole of a file."""
        content = self.start(name, -1)
        if self.hashing:
            known = self._known_checksums()
            if name not in known:
                known[name] = sha256(content)
        return content

    def checksums(self) -> dict[str, str]:
        """Of every file, by its name. Only those not yet hashed are read."""
        known = self._known_checksums()
        missing = [name for name in self.paths if name not in known]
        found = in_threads(lambda name: sha256(self.start(name, -1)), missing)
        known.update(zip(missing, found, strict=True))
        return {name: known[name] for name in self.paths}


def read_text(path: Path) -> str:
    """A runcard, a template or a style."""
    try:
        if path.stat().st_size > limits.TEXT_BYTES:
            raise InputError(f"{path} is larger than the limit of {limits.TEXT_BYTES:,} bytes.")
        return path.read_text(encoding="utf-8-sig")
    except UnicodeDecodeError:
        raise InputError(f"{path} is not UTF-8 text. Save it with that encoding.") from None
    except OSError as error:
        raise InputError(f"Cannot read {path}: {error.strerror}.") from None
