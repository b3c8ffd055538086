"""Reading index.html as its reader does: the prose, tables and pictures that it shows, and the files that it carries.

This must read the pages of every release. docs/archives.md lists the markup that it relies on.
"""

import base64
import binascii
import hashlib
import html
import re
from dataclasses import dataclass, field
from html.parser import HTMLParser

from partonlab.files import sha256

ARCHIVE = "input.zip"
_BLOCKS = {
    "p", "div", "aside", "header", "nav", "main", "section", "figure", "figcaption", "h1", "h2", "h3", "h4", "h5", "h6",
    "ul", "ol", "li", "dl", "dt", "dd", "pre", "blockquote", "table", "tr", "td", "th", "title", "style", "script",
    "details", "summary", "body",
}  # fmt: skip
_HIDING = ("style", "hidden", "class", "width", "height", "colspan", "rowspan")  # these can change what is seen
# Elements that mail programs and browsers add or drop as they save a page. Any other can change what its text says.
_UNSEALED = {"html", "head", "body", "meta", "tbody"}
_VOID = {"br", "hr", "img", "input", "wbr", "col", "link"}  # spelled with an end or without
_NUMBERING = re.compile(r"^\s*(Figure|Table)\s*\d+\.")


def squashed(text: str) -> str:
    """Without white space, which mail and editors change."""
    return "".join(text.split())


@dataclass(frozen=True)
class Passage:
    """A paragraph, a heading, an item of a list or a note."""

    text: str
    is_note: bool = False


@dataclass
class Exhibit:
    """A table or a figure on the page."""

    name: str  # as its files are called, without folder or extension
    is_table: bool
    caption: str = ""
    rows: list[list[str]] = field(default_factory=list)  # headings included
    pictures: list[bytes] = field(default_factory=list)

    @property
    def numbers_file(self) -> str:
        return f"{'tables' if self.is_table else 'figures'}/{self.name}.csv"


@dataclass
class Page:
    passages: list[Passage] = field(default_factory=list)
    exhibits: list[Exhibit] = field(default_factory=list)
    colophon: str = ""  # the text of "How this report was made"
    files: dict[str, bytes] = field(default_factory=dict)  # by path; large ones end in .gz
    # A checksum of the text, elements, links, pictures and styling. White space and spelling do not change it.
    seal: str = ""

    @property
    def pictures(self) -> dict[str, bytes]:
        """By the path of their PNG files."""
        return {f"figures/{exhibit.name}.png": picture for exhibit in self.exhibits for picture in exhibit.pictures}


def _decoded(url: str | None) -> bytes:
    """The content of a data: URL; nothing if it is damaged."""
    try:
        return base64.b64decode((url or "").partition("base64,")[2])
    except (binascii.Error, ValueError):
        return b""


class _Reader(HTMLParser):
    def __init__(self) -> None:
        super().__init__()
        self.page = Page()
        self.seal = hashlib.sha256()
        self._open: list[str] = []  # the blocks that the text is in; "made" stands for the colophon's
        self._text: list[str] = []
        self._exhibit: Exhibit | None = None
        self._download: str | None = None  # the tag of the link to a file, while within it

    def _add_to_seal(self, text: str) -> None:
        self.seal.update(squashed(text).encode(errors="replace"))

    def handle_starttag(self, tag: str, attrs: list[tuple[str, str | None]]) -> None:
        attributes = dict(attrs)
        if tag not in _UNSEALED:
            self._add_to_seal(f"<{tag}>")
        if attributes.get("href") and not attributes.get("data-file"):  # a file has its checksum in the lockfile
            self._add_to_seal(f"<href={attributes['href']}>")
        for name in _HIDING:
            if name in attributes:
                self._add_to_seal(f"<{name}={attributes[name] or ''}>")
        if tag in _BLOCKS:
            self._end_text()
            self._open.append("made" if attributes.get("class") == "made" else tag)
        if tag == "figure" and attributes.get("id"):
            is_table = "table" in (attributes.get("class") or "").split()
            self._exhibit = Exhibit(squashed(attributes["id"] or ""), is_table)
            self.page.exhibits.append(self._exhibit)
        if self._exhibit and tag == "tr":
            self._exhibit.rows.append([])
        if self._exhibit and self._exhibit.rows and tag in ("td", "th"):
            self._exhibit.rows[-1].append("")
        if tag == "img":
            self._add_picture(_decoded(attributes.get("src")))
        if attributes.get("data-file"):
            self._download = tag
            self._add_file(squashed(attributes["data-file"] or ""), attributes.get("href"))

    def _add_picture(self, picture: bytes) -> None:
        self._add_to_seal(sha256(picture))
        if self._exhibit:
            self._exhibit.pictures.append(picture)
        else:
            self._text.append("[a picture]")

    def _add_file(self, path: str, url: str | None) -> None:
        if url:
            self.page.files[path] = _decoded(url)
        if self._exhibit:  # its id may have been numbered, to keep it apart from another
            self._exhibit.name = path.rpartition("/")[2].removesuffix(".gz").removesuffix(".csv")

    def handle_endtag(self, tag: str) -> None:
        if tag not in _UNSEALED and tag not in _VOID:
            self._add_to_seal(f"</{tag}>")
        if tag == self._download:
            self._download = None
        if tag not in _BLOCKS:
            return
        self._end_text()
        for position in reversed(range(len(self._open))):
            if self._open[position] == tag or (self._open[position], tag) == ("made", "section"):
                del self._open[position:]
                break
        if tag == "figure":
            self._exhibit = None

    def handle_data(self, data: str) -> None:
        # Mail may spell any character as a reference, which within <style> the parser leaves as it is.
        self._add_to_seal(html.unescape(data) if self._open[-1:] == ["style"] else data)
        if not self._download:
            self._text.append(data)

    def _end_text(self) -> None:
        """File the text since the last block's edge under the part of the page that it is in."""
        text = " ".join("".join(self._text).split())
        self._text = []
        inside = set(self._open)
        exhibit = self._exhibit
        if not text or inside & {"title", "style", "nav"}:
            return
        if "made" in inside:
            self.page.colophon += f"{text}\n"
        elif exhibit and "figcaption" in inside:
            exhibit.caption += _NUMBERING.sub("", text).strip()
        elif exhibit and exhibit.rows and exhibit.rows[-1] and inside & {"td", "th"}:
            exhibit.rows[-1][-1] += text
        else:
            self.page.passages.append(Passage(text, "aside" in inside))

    def close(self) -> None:
        super().close()
        self._end_text()


def parse_page(markup: str) -> Page:
    reader = _Reader()
    reader.feed(markup)
    reader.close()
    reader.page.seal = reader.seal.hexdigest()
    return reader.page
