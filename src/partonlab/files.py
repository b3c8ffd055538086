"""The files behind one input, and their checksums."""

import hashlib
import os
from collections.abc import Callable, Iterable, Mapping
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import TypeVar

from partonlab import limits, memo
from partonlab.errors import InputError
from partonlab.seeds import digest

T = TypeVar("T")
R = TypeVar("R")


def available_cores() -> int:
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1


def in_threads(function: Callable[[T], R], items: Iterable[T]) -> list[R]:
    # Reading, hashing and scanning release the GIL but parsing does not, so more threads gain nothing.
    with ThreadPoolExecutor(min(4, available_cores())) as pool:
        return list(pool.map(function, items))


def expanded(path: str | Path) -> Path:
    """With `~` for the home folder. Unlike Path.expanduser, it leaves a name such as ~draft.md alone."""
    return Path(os.path.expanduser(path))  # noqa: PTH111


def sha256(content: bytes) -> str:
    return hashlib.sha256(content).hexdigest()


def joint_checksum(checksums: Mapping[str, str]) -> str:
    """One checksum for a folder: that of what `sha256sum` prints for its files in order."""
    return sha256("".join(f"{checksums[name]}  {name}\n" for name in sorted(checksums)).encode())


def _state(status: os.stat_result) -> tuple[int, int]:
    return status.st_size, status.st_mtime_ns


class InputFiles:
    """The files of the input that a runcard calls `request`.

    With `hashing`, a file's checksum is taken from the same read that feeds the parser.
    """

    def __init__(self, kind: str, request: str, paths: Mapping[str, Path], hashing: bool = False) -> None:
        self.kind = kind
        self.request = request
        self.paths = dict(paths)
        self.hashing = hashing
        self._states = {name: self._stat(path) for name, path in paths.items()}
        self.fingerprint = digest([(str(path), self._states[name]) for name, path in paths.items()])

    @staticmethod
    def _stat(path: Path) -> tuple[int, int]:
        try:
            return _state(path.stat())
        except OSError as error:
            cause = "it is a link to a file that is missing" if path.is_symlink() else error.strerror
            raise InputError(f"Cannot read {path}: {cause}.") from None

    def _known_checksums(self) -> dict[str, str]:
        return memo.results.remember((self.fingerprint, "checksums"), dict[str, str])

    def start(self, name: str, size: int) -> bytes:
        """The first `size` bytes of a file, or all of it for -1."""
        path = self.paths[name]
        try:
            with path.open("rb", buffering=0) as file:
                content = file.read(size)
                if _state(os.fstat(file.fileno())) != self._states[name]:
                    raise InputError(f"{path} changed while the run was using it.")
        except OSError as error:
            raise InputError(f"Cannot read {path}: {error.strerror}.") from None
        return content

    def read(self, name: str) -> bytes:
        content = self.start(name, -1)
        if self.hashing and name not in (known := self._known_checksums()):
            known[name] = sha256(content)
        return content

    def checksums(self) -> dict[str, str]:
        known = self._known_checksums()
        missing = [name for name in self.paths if name not in known]
        known.update(zip(missing, in_threads(lambda name: sha256(self.start(name, -1)), missing), strict=True))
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
