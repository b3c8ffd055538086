"""An archive that is read back, from an output folder or from index.html. docs/archives.md gives the formats.

It may be a stranger's: its names are never followed out of its folder, and nothing in it is run.
"""

import io
import json
import zipfile
import zlib
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any

import yaml

from partonlab import limits
from partonlab.app.page import ARCHIVE, Page, parse_page
from partonlab.errors import InputError
from partonlab.files import expanded, sha256

FORMAT = 2
RUNCARD = "runcard.yaml"
LOCKFILE = "lockfile.yaml"
# Each section of the lockfile: its type, and that of its entries.
_SECTIONS = {
    "versions": (dict, object),
    "defaults": (dict, object),
    "templates": (dict, str),
    "inputs": (list, dict),
    "results": (dict, str),
    "styles": (list, str),
    "formats": (list, str),
    "providers": (list, str),
}
_SECTIONS_SINCE_2 = {"methods": (dict, int), "searches": (list, dict), "shown": (dict, str)}
_DAMAGE = (zipfile.BadZipFile, zlib.error, yaml.YAMLError, ValueError, KeyError, TypeError, RuntimeError, EOFError)


def set_summary_name(name: str) -> str:
    """Where within `input/` the few numbers are that stand for a written set."""
    return f"sets/{name}.csv"


def sample_name(path: str) -> str:
    """Where within `input/` some rows are of a table that is too large for the page."""
    return f"samples/{path}"


def with_plain_lines(content: bytes) -> bytes:
    """Text as it was before git, mail or Windows gave it CRLF."""
    return content.replace(b"\r\n", b"\n")


def has_checksum(content: bytes, checksum: str) -> bool:
    """Whether a file is the one that was written, but perhaps for its line ends."""
    return sha256(content) == checksum or sha256(with_plain_lines(content)) == checksum


@dataclass(frozen=True)
class _Mailed:
    """A page, and the files that it carries, named as in the output folder."""

    page: Page
    files: dict[str, bytes]
    seems_mailed: bool


@dataclass(frozen=True)
class Archive:
    path: Path  # of the output folder or the page
    lock: dict[str, Any]
    mailed: _Mailed | None  # None for a folder whose page is missing or unreadable
    is_input_alone: bool = False  # `path` is a copy of input/ under another name, without the rest of its report

    @staticmethod
    def read(path: Path) -> "Archive":
        path = _whole(expanded(path))
        if not path.is_dir():
            mailed = _read_page(path)
            return Archive(path, _parsed_lock(mailed.files.get(f"input/{LOCKFILE}"), path), mailed)
        if (path / LOCKFILE).exists():
            return Archive(path, _parsed_lock(_file_within(path, LOCKFILE), path), None, is_input_alone=True)
        lock = _parsed_lock(_file_within(path, f"input/{LOCKFILE}"), path)
        try:
            is_there = _is_within(path, "index.html")
            return Archive(path, lock, _read_page(path / "index.html") if is_there else None)
        except InputError:
            return Archive(path, lock, None)

    @property
    def folder(self) -> Path:
        """The output folder, or the one that the page lies in."""
        return (self.path if self.path.is_dir() else self.path.parent).resolve()

    @property
    def release(self) -> str:
        """That of partonlab which wrote it."""
        return str(self.lock["versions"].get("partonlab"))

    @cached_property
    def has_folder(self) -> bool:
        """Whether the rest of the report is at hand, as it also is for a page that lies in its output folder."""
        if self.path.is_dir():
            return True
        beside = _file_within(self.folder, f"input/{LOCKFILE}")
        return beside is not None and with_plain_lines(beside) == self.in_page(f"input/{LOCKFILE}")

    def in_page(self, name: str) -> bytes | None:
        """The copy of a file that the page carries."""
        return self.mailed.files.get(name) if self.mailed else None

    def in_folder(self, name: str) -> bytes | None:
        """The copy of a file in the output folder."""
        if self.is_input_alone:
            return _file_within(self.folder, name.removeprefix("input/")) if name.startswith("input/") else None
        return _file_within(self.folder, name) if self.has_folder else None

    def file(self, name: str) -> bytes | None:
        """A file of the report: from whichever of the folder and the page was named, or else from the other."""
        first, second = (self.in_folder, self.in_page) if self.path.is_dir() else (self.in_page, self.in_folder)
        content = first(name)
        return second(name) if content is None else content

    def required(self, name: str) -> bytes:
        """A file of `input/` without which there can be no rerun."""
        content = (self.in_folder if self.path.is_dir() else self.in_page)(f"input/{name}")
        if content is None:
            raise InputError(f"The archive in {self.path} has lost input/{name}.")
        return content

    def text(self, name: str) -> str:
        return with_plain_lines(self.required(name)).decode("utf-8-sig", errors="replace")

    @cached_property
    def shown(self) -> dict[str, str]:
        """The checksums of the pages and pictures. Format 1 has them only in its output folder's manifest."""
        if self.lock["format"] > 1:
            return dict(self.lock["shown"])
        try:
            manifest = json.loads(self.in_folder(".partonlab/manifest.json") or "{}")
            return {name: checksums[-1] for name, checksums in manifest.items() if _is_picture_or_markdown(name)}
        except (ValueError, TypeError, AttributeError, LookupError):
            return {}


def _is_picture_or_markdown(name: str) -> bool:
    return name == "index.md" or (name.startswith("figures/") and not name.endswith(".csv"))


def _whole(path: Path) -> Path:
    """The output folder for its `input/`, and the page for a folder that has nothing else."""
    if not path.exists():
        raise InputError(f"Cannot find {path}.")
    if not path.is_dir():
        return path
    if (path / LOCKFILE).exists():
        return path.resolve().parent if path.resolve().name == "input" else path
    if not (path / "input").is_dir() and (path / "index.html").is_file():
        return path / "index.html"
    return path


def _is_within(folder: Path, name: str) -> bool:
    """A link could lead a rerun to put any of the reader's own files into a report, so none may lead outside."""
    try:
        path = folder / name
        return path.is_file() and path.resolve().is_relative_to(folder.resolve())
    except (OSError, ValueError):
        return False


def _file_within(folder: Path, name: str) -> bytes | None:
    return (folder / name).read_bytes() if _is_within(folder, name) else None


def _is_well_formed(lock: dict[str, Any]) -> bool:
    for section, (kind, entry_kind) in (_SECTIONS | _SECTIONS_SINCE_2).items():
        if not isinstance(lock[section], kind):
            return False
        entries = lock[section].values() if kind is dict else lock[section]
        if not all(isinstance(entry, entry_kind) for entry in entries):
            return False
        if kind is dict and not all(isinstance(name, str) for name in lock[section]):
            return False
    return all(
        isinstance(entry["name"], str) and entry["kind"] in ("set", "file") and isinstance(entry["files"], dict)
        for entry in lock["inputs"]
    )


def _parsed_lock(content: bytes | None, path: Path) -> dict[str, Any]:
    """The lockfile, with the sections that its format lacks left empty."""
    if content is None:
        raise InputError(f"{path} holds no partonlab archive. Give an output folder or its index.html.")
    try:
        lock: dict[str, Any] = yaml.load(content, yaml.CSafeLoader)
        if lock["format"] > FORMAT:
            raise InputError(f"{path} has archive format {lock['format']}, which needs a newer partonlab.")
        if lock["format"] == 1:
            lock |= {section: kind() for section, (kind, _) in _SECTIONS_SINCE_2.items()}
        if _is_well_formed(lock):
            return lock
    except _DAMAGE:
        pass
    raise InputError(f"The archive in {path} is damaged.")


def _unpacked(page: Page, path: Path) -> dict[str, bytes]:
    """The files that a page carries, within the limit on their size."""
    too_large = InputError(f"The archive in {path} unpacks to more than {limits.ARCHIVE_BYTES:,} bytes.")
    files: dict[str, bytes] = {}
    budget = limits.ARCHIVE_BYTES
    for name, content in page.files.items():
        if name == ARCHIVE:
            with zipfile.ZipFile(io.BytesIO(content)) as archive:
                budget -= sum(entry.file_size for entry in archive.infolist())
                if budget <= 0:
                    raise too_large
                files |= {entry: archive.read(entry) for entry in archive.namelist() if entry.startswith("input/")}
            continue
        if name.endswith(".gz"):
            content = zlib.decompressobj(wbits=31).decompress(content, budget)
        budget -= len(content)
        if budget <= 0:
            raise too_large
        files[name.removesuffix(".gz")] = content
    return files


def _read_page(path: Path) -> _Mailed:
    """Of the ways to undo what mail may have done, the one that gives the sealed page, or else any that can be read."""
    from partonlab.app import mail  # imported late: a run that only writes an archive has no use for it

    raw = path.read_bytes()
    seems_mailed = mail.seems_mailed(raw)
    readable = []
    is_damaged = False
    try:
        for markup in mail.readings(raw):
            page = parse_page(markup)
            try:
                files = _unpacked(page, path)
            except _DAMAGE:
                is_damaged = True
                continue
            if page.seal.encode() in files.get(f"input/{LOCKFILE}", b""):
                return _Mailed(page, files, seems_mailed)
            if f"input/{LOCKFILE}" in files:
                readable.append(_Mailed(page, files, seems_mailed))
    except _DAMAGE:
        is_damaged = True
    if readable:
        return readable[0]
    if seems_mailed:
        raise InputError(f"The archive in {path} cannot be read. {mail.ADVICE}")
    if is_damaged or ARCHIVE.encode() in raw:
        raise InputError(f"The archive in {path} is damaged.")
    raise InputError(f"{path} holds no partonlab archive. Give an output folder or its index.html.")
