"""index.html: one file with every figure, table and formula, its own archive, and no script."""

import base64
import gzip
import html
import re
import struct
from collections.abc import Iterator
from itertools import groupby
from pathlib import Path

from partonlab.files import read_text
from partonlab.report.blocks import Block, Colophon, FigureBlock, Note, Report, TableBlock, Text
from partonlab.report.markdown import colophon_markdown
from partonlab.report.markup import CLOSE, OPEN, PLACEHOLDER, Heading, label_html, to_html
from partonlab.report.text import format_value

ARCHIVE = "input.zip"
_COMPRESSED_FROM = 60_000  # bytes
_TYPES = {"csv": "text/csv", "gz": "application/gzip", "zip": "application/zip", "png": "image/png"}
# The sanitiser lets no template write `data-file`, and escapes quotes wherever else they might stand in a tag.
_EMBEDDED = re.compile(rb'<a data-file="([^"]+)" download="[^"]+" href="data:[\w/]+;base64,([A-Za-z0-9+/=]*)"')
_POLICY = "default-src 'none'; img-src data:; style-src 'unsafe-inline'; base-uri 'none'; form-action 'none'"


def _data_url(name: str, content: bytes) -> str:
    return f"data:{_TYPES[name.rpartition('.')[2]]};base64,{base64.b64encode(content).decode()}"


def _download(path: str, content: bytes, text: str) -> str:
    if path.endswith(".csv") and len(content) > _COMPRESSED_FROM:
        path, content, text = f"{path}.gz", gzip.compress(content, 4, mtime=0), f"{text} (gzip)"
    return f'<a data-file="{path}" download="{path.rpartition("/")[2]}" href="{_data_url(path, content)}">{text}</a>'


def embedded_files(page: bytes) -> Iterator[tuple[str, bytes]]:
    """The archive and the tables that a page carries, by path; large ones end in .gz."""
    for match in _EMBEDDED.finditer(page):
        yield match[1].decode(errors="replace"), base64.b64decode(match[2])


def _figure(figure: FigureBlock, number: int, anchor: str) -> str:
    image = figure.files["png"]
    width, height = struct.unpack(">II", image[16:24])
    numbers = _download(f"figures/{figure.name}.csv", figure.files["csv"], "Numbers") if "csv" in figure.files else ""
    return (
        f'<figure id="{anchor}"><div class="picture" id="large-{anchor}" style="aspect-ratio:{width}/{height}">'
        f'<a class="open" href="#large-{anchor}" title="Enlarge"><img src="{_data_url("png", image)}" width="{width}" '
        f'height="{height}" alt="{html.escape(figure.caption or figure.name)}"></a>'
        f'<a class="close" href="#{anchor}" aria-label="Close"></a></div>'
        f'<figcaption><a href="#{anchor}"><b>Figure {number}.</b></a> {label_html(figure.caption)} '
        f"{numbers}</figcaption>"
        "</figure>"
    )


def _table(table: TableBlock, number: int, anchor: str) -> str:
    def cell(tag: str, value: object, like: object) -> str:
        numeric = isinstance(like, int | float) and not isinstance(like, bool)
        return (
            f"<{tag} class=n>{label_html(format_value(value))}</{tag}>"
            if numeric
            else f"<{tag}>{label_html(format_value(value))}</{tag}>"
        )

    first = table.rows[0] if table.rows else table.header
    head = "".join(cell("th", name.replace("_", " "), like) for name, like in zip(table.header, first, strict=True))
    body = "".join(f"<tr>{''.join(cell('td', value, value) for value in row)}</tr>" for row in table.rows)
    return (
        f'<figure class="table" id="{anchor}"><figcaption><a href="#{anchor}"><b>Table {number}.</b></a> '
        f"{label_html(table.caption)} {table.extent} "
        f"{_download(f'tables/{table.name}.csv', table.csv, 'CSV')}</figcaption>"
        f'<div class="scroll{" long" * (len(table.rows) > 24)}" tabindex="0">'
        f"<table><thead><tr>{head}</tr></thead><tbody>{body}</tbody></table></div></figure>"
    )


class _Page:
    """Collects the Markdown, with a placeholder for each result."""

    def __init__(self) -> None:
        self.markdown: list[str] = []
        self.anchors = {"how-it-was-made"}
        self._results: list[tuple[str, str]] = []  # HTML, plain text
        self._counts = {FigureBlock: 0, TableBlock: 0}

    def add(self, markup: str, plain: str | None = None) -> None:
        """Without a plain form it is a block of its own."""
        placeholder = f"{OPEN}{len(self._results)}{CLOSE}"
        self.markdown.append(f"\n\n{placeholder}\n\n" if plain is None else placeholder)
        self._results.append((markup, plain or ""))

    def add_markdown(self, text: str) -> None:
        self.markdown.append(text.replace(OPEN, "").replace(CLOSE, ""))

    def add_blocks(self, blocks: list[Block]) -> None:
        for is_figure, run in groupby(blocks, lambda block: isinstance(block, FigureBlock)):
            if is_figure:
                figures = (_figure(block, *self._numbered(block)) for block in run if isinstance(block, FigureBlock))
                self.add(f'<div class="figures">{"".join(figures)}</div>')
                continue
            for block in run:
                if isinstance(block, TableBlock):
                    self.add(_table(block, *self._numbered(block)))
                elif isinstance(block, Note):
                    self.add(
                        f'<aside class="{"warning" if block.is_warning else "note"}">{label_html(block.text)}</aside>'
                    )
                elif isinstance(block, Text):
                    self.add(label_html(block.text), block.text)
                else:
                    self.add_markdown(str(block))

    def _numbered(self, block: FigureBlock | TableBlock) -> tuple[int, str]:
        self._counts[type(block)] += 1
        number = self._counts[type(block)]
        anchor = f"{block.name}-{number}" if block.name in self.anchors else block.name
        self.anchors.add(anchor)
        return number, anchor

    def _fill(self, text: str, form: int) -> str:
        # A template can spell a placeholder with character references, so the number may be any.
        return PLACEHOLDER.sub(
            lambda m: self._results[int(m[1])][form] if int(m[1][:9]) < len(self._results) else "", text
        )

    def plain(self, text: str) -> str:
        return self._fill(text, 1)

    def filled(self, markup: str) -> str:
        alone = re.sub(
            f"<p>{PLACEHOLDER.pattern}</p>", lambda m: m[0] if self.plain(m[0][3:-4]) else m[0][3:-4], markup
        )
        return self._fill(alone, 0)


def render_html(report: Report, colophon: Colophon) -> str:
    page = _Page()
    page.add_blocks(report.blocks)
    body, headings = to_html("".join(page.markdown), page.plain, page.anchors)
    top = min((level for level, _, _ in headings), default=1)
    headings.append(Heading(top, "how-it-was-made", "How this report was made"))
    contents = "".join(
        f'<li class="depth{level - top}"><a href="#{html.escape(anchor)}">{page.filled(text)}</a></li>'
        for level, anchor, text in headings
        if level <= top + 1
    )
    made, _ = to_html(colophon_markdown(colophon), str, set())
    return f"""<!DOCTYPE html>
<html lang="en">
<head>
<meta charset="utf-8">
<meta http-equiv="Content-Security-Policy" content="{_POLICY}">
<meta name="viewport" content="width=device-width, initial-scale=1">
<link rel="icon" href="data:,">
<title>{html.escape(report.title)}</title>
<style>{read_text(Path(__file__).with_name("page.css"))}</style>
</head>
<body>
<header><p class="title" role="heading" aria-level="1">{label_html(report.title)}</p>
<p class="byline">{" · ".join(map(label_html, report.byline))}</p></header>
<nav aria-label="Contents"><b>Contents</b><ul>{contents}</ul></nav>
<main>
{page.filled(body)}
<section class="made"><h{top} id="how-it-was-made">How this report was made</h{top}>
{made}<p>{_download(ARCHIVE, colophon.archive, "Download the archive")}:
the runcard, templates, style and lockfile.</p></section>
</main>
</body>
</html>
"""
