"""An archive that is read back, from an output folder or from index.html.

It may be a stranger's: its names are never followed out of its folder, and nothing in it is run.
"""

import base64
import hashlib
import html
import io
import zipfile
import zlib
from dataclasses import dataclass
from html.parser import HTMLParser
from pathlib import Path

from partonlab import limits
from partonlab.archive.lockfile import LOCKFILE, PAGE, Lock, parse_lock
from partonlab.errors import InputError
from partonlab.files import expanded, sha256
from partonlab.run.results import Result, ResultKind

_ZIP = "input.zip"
# Pages of every release are checked with the one seal, so what goes into it cannot change.
_SEALED_ATTRIBUTES = ("style", "hidden", "class", "width", "height", "colspan", "rowspan")
# Elements that mail programs and browsers add or drop as they save a page. Any other can change what its text says.
_UNSEALED = {"html", "head", "body", "meta", "tbody"}
_VOID = {"br", "hr", "img", "input", "wbr", "col", "link"}  # spelled with an end or without


def with_plain_lines(content: bytes) -> bytes:
    """Text as it was before git or Windows gave it CRLF."""
    return content.replace(b"\r\n", b"\n")


def has_checksum(content: bytes, checksum: str) -> bool:
    """Whether a file is the one that was written, but perhaps for its line ends."""
    return checksum in (sha256(content), sha256(with_plain_lines(content)))


def _decoded(url: str | None) -> bytes:
    """The content of a data: URL; nothing if it is damaged."""
    try:
        return base64.b64decode((url or "").partition("base64,")[2])
    except ValueError:
        return b""


class Page(HTMLParser):
    """What index.html carries, and its seal. docs/archives.md lists the markup that this relies on."""

    def __init__(self, markup: str) -> None:
        super().__init__()
        self.links: dict[str, bytes] = {}  # the files that it offers, by path; large ones end in .gz
        self.pictures: dict[str, bytes] = {}  # by the name of their figure
        self.captions: dict[str, str] = {}  # likewise
        self._checksum = hashlib.sha256()
        self._figure = ""
        self._is_in_style = False
        self.feed(markup)
        self.close()

    @property
    def seal(self) -> str:
        """A checksum of the text, elements, links, pictures and styling, but not of the files that it offers.

        Those have checksums of their own, and one of them holds the seal. White space does not count either.
        """
        return self._checksum.hexdigest()

    def _add_to_seal(self, text: str) -> None:
        self._checksum.update("".join(text.split()).encode(errors="replace"))

    def handle_starttag(self, tag: str, attrs: list[tuple[str, str | None]]) -> None:
        attributes = {name: value or "" for name, value in attrs}
        self._is_in_style = tag == "style"
        if tag not in _UNSEALED:
            self._add_to_seal(f"<{tag}>")
        if attributes.get("href") and attributes.get("data-file"):
            self.links[attributes["data-file"]] = _decoded(attributes["href"])
        elif attributes.get("href"):
            self._add_to_seal(f"<href={attributes['href']}>")
        for name in _SEALED_ATTRIBUTES:
            if name in attributes:
                self._add_to_seal(f"<{name}={attributes[name]}>")
        if tag == "figure":
            self._figure = attributes.get("id", "")
        if tag == "img":
            self.pictures[self._figure] = _decoded(attributes.get("src"))
            self.captions[self._figure] = attributes.get("alt", "")
            self._add_to_seal(sha256(self.pictures[self._figure]))

    def handle_endtag(self, tag: str) -> None:
        self._is_in_style = False
        if tag not in _UNSEALED and tag not in _VOID:
            self._add_to_seal(f"</{tag}>")
        if tag == "figure":
            self._figure = ""

    def handle_data(self, data: str) -> None:
        # Within <style> the parser leaves character references as they are.
        self._add_to_seal(html.unescape(data) if self._is_in_style else data)


def _unpacked(page: Page, path: Path) -> dict[str, bytes]:
    """The files that a page carries, named as in the output folder, within the limit on their size."""
    too_large = InputError(f"The archive in {path} unpacks to more than {limits.ARCHIVE_BYTES:,} bytes.")
    files: dict[str, bytes] = {}
    budget = limits.ARCHIVE_BYTES
    for name, content in page.links.items():
        if name == _ZIP:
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


def _no_archive(path: Path) -> InputError:
    return InputError(f"{path} holds no partonlab archive. Give an output folder or its index.html.")


def _read_page(path: Path) -> tuple[Page, dict[str, bytes]]:
    """A page and its files."""
    markup = path.read_text(encoding="utf-8-sig", errors="replace")
    if _ZIP not in markup:
        raise _no_archive(path)
    page = Page(markup)
    try:
        files = _unpacked(page, path)
    except (zipfile.BadZipFile, zlib.error, ValueError, RuntimeError, EOFError):
        files = {}
    if LOCKFILE not in files:
        raise InputError(f"The archive in {path} is damaged. If it came in a mail, ask for it again, zipped.")
    return page, files


def _file_within(folder: Path, name: str) -> bytes | None:
    """A link could lead a rerun to put any of the reader's own files into a report, so none may lead outside."""
    path = folder / name
    try:
        is_within = path.is_file() and path.resolve().is_relative_to(folder.resolve())
    except (OSError, ValueError):
        return None
    return path.read_bytes() if is_within else None


@dataclass(frozen=True)
class Archive:
    """A report as it was found. Its files are named by their paths in the output folder."""

    path: Path  # of what was named: the output folder, the page, or a copy of input/
    lock: Lock
    page: Page | None  # None for a folder whose page is missing or unreadable
    in_page: dict[str, bytes]  # the files that the page carries
    folder: Path | None  # the output folder, if it is at hand

    @staticmethod
    def read(path: Path) -> "Archive":
        """The report that a folder or a page belongs to."""
        path = expanded(path)
        if not path.exists():
            raise InputError(f"Cannot find {path}.")
        if not path.is_dir():
            return Archive._of_page(path)
        if _file_within(path, LOCKFILE):
            return Archive._of_folder(path)
        lock = _file_within(path, LOCKFILE.removeprefix("input/"))
        if lock and path.resolve().name == "input":
            return Archive._of_folder(path.resolve().parent)
        if lock:  # a copy of input/ under another name
            return Archive(path, parse_lock(lock, path), None, {}, None)
        if (path / PAGE).is_file():
            return Archive._of_page(path / PAGE)
        raise _no_archive(path)

    @staticmethod
    def _of_page(path: Path) -> "Archive":
        page, files = _read_page(path)
        is_in_its_folder = with_plain_lines(_file_within(path.parent, LOCKFILE) or b"") == files[LOCKFILE]
        return Archive(path, parse_lock(files[LOCKFILE], path), page, files, path.parent if is_in_its_folder else None)

    @staticmethod
    def _of_folder(path: Path) -> "Archive":
        lock = parse_lock((path / LOCKFILE).read_bytes(), path)
        try:
            page, files = _read_page(path / PAGE) if _file_within(path, PAGE) else (None, {})
        except InputError:
            page, files = None, {}
        return Archive(path, lock, page, files, path)

    @property
    def release(self) -> str:
        """That of partonlab which wrote it."""
        return str(self.lock["versions"].get("partonlab"))

    @property
    def results(self) -> dict[Result, str]:
        """With the checksum of each."""
        results: dict[Result, str] = self.lock["results"]
        return results

    def records(self, result: Result) -> bool:
        """Whether its format records results of this kind. Before format 3, notes were only on the page."""
        return result.kind is not ResultKind.NOTE or self.lock["format"] >= 3

    @property
    def templates(self) -> dict[str, str]:
        """Their texts, by the names that the runcard has for them."""
        return {name: self.text(f"input/{file}") for name, file in self.lock["templates"].items()}

    @property
    def styles(self) -> tuple[str, ...]:
        """The texts of our style and, if there was one, of the user's."""
        return tuple(self.text(f"input/{file}") for file in self.lock["styles"])

    @property
    def carried(self) -> list[str]:
        """The names of the inputs that it holds whole."""
        return [entry["name"] for entry in self.lock["inputs"] if entry.get("carried")]

    def carried_file(self, path: str, checksum: str) -> bytes:
        """An input or a module that it holds at `path` within `input/`, as the run read it."""
        content = self.required(f"input/{path}")
        if not has_checksum(content, checksum):
            raise InputError(f"input/{path} in {self.path} was changed after its run.")
        return content if sha256(content) == checksum else with_plain_lines(content)

    @property
    def surroundings(self) -> list[Path]:
        """The folder that it is or lies in, and the one above: its inputs may be there."""
        folder = (self.path if self.path.is_dir() else self.path.parent).resolve()
        return [folder, folder.parent]

    def paths(self) -> list[Path]:
        """What a command that reads it must not write over."""
        if self.folder is None:
            return [self.path]
        return [self.path, self.folder / PAGE, *(self.folder / result.path for result in self.results)]

    def on_disk(self, name: str) -> bytes | None:
        """The copy of a file that is not within the page."""
        if self.folder:
            return _file_within(self.folder, name)
        return _file_within(self.path, name.removeprefix("input/")) if self.path.is_dir() else None

    def file(self, name: str) -> bytes | None:
        """A file of the report: from whichever of the folder and the page was named, or else from the other."""
        if name in self.in_page and not self.path.is_dir():
            return self.in_page[name]
        content = self.on_disk(name)
        return self.in_page.get(name) if content is None else content

    def required(self, name: str) -> bytes:
        """A file without which there can be no rerun."""
        content = self.file(name)
        if content is None:
            raise InputError(f"The archive in {self.path} has lost {name}.")
        return content

    def text(self, name: str) -> str:
        """A runcard, a template or a style."""
        return with_plain_lines(self.required(name)).decode("utf-8-sig", errors="replace")

    def picture(self, name: str) -> bytes | None:
        """The PNG file of a figure."""
        on_page = self.page.pictures.get(name) if self.page else None
        return self.on_disk(Result(ResultKind.PICTURE, name).path) or on_page
