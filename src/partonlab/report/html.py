"""index.html: one file with every figure, table and formula, its own archive, and no script."""

import base64
import gzip
import html
import re
import struct
from collections.abc import Collection
from itertools import groupby
from pathlib import Path
from typing import NamedTuple

from partonlab.files import read_text
from partonlab.report.blocks import Block, Colophon, FigureBlock, Note, Report, TableBlock, Text
from partonlab.report.markdown import colophon_markdown
from partonlab.report.markup import CLOSE, OPEN, PLACEHOLDER, Heading, inline_html, label_html, to_html
from partonlab.report.sheets import BREAKS_FROM, WRAPS_FROM, Column, Sheet
from partonlab.report.text import printed_length

ARCHIVE = "input.zip"
_COMPRESSED_FROM = 60_000  # bytes
_SCROLLS_FROM = 24  # rows
_MARKS = {"✓ ": "good", "~ ": "fair", "✗ ": "bad"}  # a cell that starts with one is coloured
_TYPES = {"csv": "text/csv", "gz": "application/gzip", "zip": "application/zip", "png": "image/png"}
_POLICY = "default-src 'none'; img-src data:; style-src 'unsafe-inline'; base-uri 'none'; form-action 'none'"


def _data_url(name: str, content: bytes) -> str:
    """The content of a file, as an address."""
    extension = name.rpartition(".")[2]
    return f"data:{_TYPES[extension]};base64,{base64.b64encode(content).decode()}"


def _download(path: str, content: bytes, text: str) -> str:
    """A link that holds the file at `path` of the output folder. No template can write its `data-file`."""
    if path.endswith(".csv") and len(content) > _COMPRESSED_FROM:
        path += ".gz"
        text += " (gzip)"
        content = gzip.compress(content, 4, mtime=0)
    name = path.rpartition("/")[2]
    return f'<a data-file="{path}" download="{name}" href="{_data_url(path, content)}">{text}</a>'


def _numbers(path: str, content: bytes, text: str, left_out: Collection[str]) -> str:
    """A link that holds a CSV file, or else says where it is."""
    if path in left_out:
        return f'<span data-file="{path}">The numbers are too many for this page; its folder has {path}.</span>'
    return _download(path, content, text)


def _caption(block: FigureBlock | TableBlock) -> str:
    return label_html(block.caption) if block.own_caption is None else inline_html(block.own_caption)


def _figure(figure: FigureBlock, number: int, anchor: str, left_out: Collection[str]) -> str:
    """A figure that enlarges when clicked, with its caption and its numbers."""
    image = figure.files["png"]
    width, height = struct.unpack(">II", image[16:24])  # from the PNG's header
    numbers = ""
    if "csv" in figure.files:
        numbers = _numbers(f"figures/{figure.name}.csv", figure.files["csv"], "Numbers", left_out)
    kind = ' class="wide"' if figure.is_wide else ""
    return (
        f'<figure id="{anchor}"{kind}>'
        f'<div class="picture" id="large-{anchor}" style="aspect-ratio:{width}/{height}">'
        f'<a class="open" href="#large-{anchor}" title="Enlarge"><img src="{_data_url("png", image)}" width="{width}" '
        f'height="{height}" alt="{html.escape(figure.caption or figure.name)}"></a>'
        f'<a class="close" href="#{anchor}" aria-label="Close"></a></div>'
        f'<figcaption><a href="#{anchor}"><b>Figure {number}.</b></a> {_caption(figure)} '
        f"{numbers}</figcaption>"
        "</figure>"
    )


def _cell(tag: str, text: str, is_numeric: bool) -> str:
    """Numbers stand on the right. Long text wraps, and a very long word breaks."""
    classes = ["n"] if is_numeric else [_MARKS[text[:2]]] if text[:2] in _MARKS else []
    if "$" not in text and any(printed_length(word) > BREAKS_FROM for word in text.split()):
        classes.append("break")
    elif tag == "td" and not is_numeric and printed_length(text) > WRAPS_FROM:
        classes.append("wrap")
    attribute = f' class="{" ".join(classes)}"' if classes else ""
    return f"<{tag}{attribute}>{label_html(text)}</{tag}>"


def _heading(column: Column) -> str:
    """Over values with their errors a heading is centred, or it would seem to be the errors'."""
    if column.is_numeric and any("±" in text for text in column.cells):
        return f'<th class="centred">{label_html(column.heading)}</th>'
    return _cell("th", column.heading, column.is_numeric)


def _sheet(sheet: Sheet) -> str:
    """A table in a box, which scrolls if the table is long or the screen narrow."""
    head = []
    if any(column.group for column in sheet):
        groups = [(name, len(list(members))) for name, members in groupby(column.group for column in sheet)]
        head.append(
            "".join(
                f'<th colspan="{span}" class="{"group" if name else "blank"}">{label_html(name)}</th>'
                for name, span in groups
            )
        )
    head.append("".join(map(_heading, sheet)))
    columns = [[_cell("td", text, column.is_numeric) for text in column.cells] for column in sheet]
    body = ["".join(cells) for cells in zip(*columns, strict=True)]
    box = "scroll long" if len(body) > _SCROLLS_FROM else "scroll"
    head_rows = "".join(f"<tr>{row}</tr>" for row in head)
    body_rows = "".join(f"<tr>{row}</tr>" for row in body)
    return f'<div class="{box}" tabindex="0"><table><thead>{head_rows}</thead><tbody>{body_rows}</tbody></table></div>'


def _table(table: TableBlock, number: int, anchor: str, left_out: Collection[str]) -> str:
    """A table under its caption, with its CSV file."""
    return (
        f'<figure class="table" id="{anchor}"><figcaption><a href="#{anchor}"><b>Table {number}.</b></a> '
        f"{_caption(table)} {table.extent} "
        f"{_numbers(f'tables/{table.name}.csv', table.csv, 'CSV', left_out)}</figcaption>"
        f"{''.join(map(_sheet, table.sheets))}</figure>"
    )


class _Result(NamedTuple):
    markup: str
    plain: str  # its text, for formulas and ids; empty for a figure, a table or a note


class _Page:
    """Collects the Markdown, with a placeholder for each result, since the sanitiser would strip our own HTML."""

    def __init__(self, left_out: Collection[str]) -> None:
        self._left_out = left_out
        self.markdown: list[str] = []
        self.anchors = {"how-it-was-made"}
        self._results: list[_Result] = []
        self._counts = {FigureBlock: 0, TableBlock: 0}

    def add_blocks(self, blocks: list[Block]) -> None:
        """Figures that follow one another share a grid."""
        for is_figure, run in groupby(blocks, lambda block: isinstance(block, FigureBlock)):
            if is_figure:
                figures = (
                    _figure(block, *self._numbered(block), self._left_out)
                    for block in run
                    if isinstance(block, FigureBlock)
                )
                self._add_result(f'<div class="figures">{"".join(figures)}</div>')
            else:
                for block in run:
                    self._add_block(block)

    def _add_block(self, block: Block) -> None:
        if isinstance(block, TableBlock):
            self._add_result(_table(block, *self._numbered(block), self._left_out))
        elif isinstance(block, Note):
            kind = "warning" if block.is_warning else "note"
            self._add_result(f'<aside class="{kind}">{label_html(block.text)}</aside>')
        elif isinstance(block, Text):
            self._add_result(label_html(block.text), block.text)
        else:
            self.markdown.append(str(block).replace(OPEN, "").replace(CLOSE, ""))

    def _add_result(self, markup: str, plain: str | None = None) -> None:
        """Without a plain form it is a paragraph of its own."""
        placeholder = f"{OPEN}{len(self._results)}{CLOSE}"
        self.markdown.append(f"\n\n{placeholder}\n\n" if plain is None else placeholder)
        self._results.append(_Result(markup, plain or ""))

    def _numbered(self, block: FigureBlock | TableBlock) -> tuple[int, str]:
        """The number and the id of the next figure or table."""
        self._counts[type(block)] += 1
        number = self._counts[type(block)]
        anchor = f"{block.name}-{number}" if block.name in self.anchors else block.name
        self.anchors.add(anchor)
        return number, anchor

    def _result(self, placeholder: re.Match[str]) -> _Result:
        """A template can spell a placeholder with character references, so the number may be any."""
        number = int(placeholder[1][:9])
        return self._results[number] if number < len(self._results) else _Result("", "")

    def plain(self, text: str) -> str:
        """The text with each placeholder's plain form."""
        return PLACEHOLDER.sub(lambda placeholder: self._result(placeholder).plain, text)

    def filled(self, markup: str) -> str:
        """Sanitised HTML with the results put back."""

        def unwrapped(paragraph: re.Match[str]) -> str:
            """A figure or a table may not stand inside <p>."""
            is_inline = bool(self._result(paragraph).plain)
            return paragraph[0] if is_inline else paragraph[0].removeprefix("<p>").removesuffix("</p>")

        markup = re.sub(f"<p>{PLACEHOLDER.pattern}</p>", unwrapped, markup)
        return PLACEHOLDER.sub(lambda placeholder: self._result(placeholder).markup, markup)


def _colophon(colophon: Colophon, level: int) -> str:
    """The last section, with the archive."""
    made, _ = to_html(colophon_markdown(colophon), str, set())
    return f"""<section class="made"><h{level} id="how-it-was-made">How this report was made</h{level}>
{made}<p>{_download(ARCHIVE, colophon.archive, "Download the archive")}:
the runcard, templates, style and lockfile.</p></section>"""


def render_html(report: Report, colophon: Colophon | None, left_out: Collection[str] = ()) -> str:
    """The whole page. It holds the CSV file of each table and figure, but for the paths in `left_out`."""
    page = _Page(left_out)
    page.add_blocks(report.blocks)
    body, headings = to_html("".join(page.markdown), page.plain, page.anchors)
    top = min((level for level, _, _ in headings), default=1)
    if colophon:
        headings.append(Heading(top, "how-it-was-made", "How this report was made"))
    contents = "".join(
        f'<li class="depth{level - top}"><a href="#{html.escape(anchor)}">{page.filled(text)}</a></li>'
        for level, anchor, text in headings
        if level <= top + 1
    )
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
{_colophon(colophon, top) if colophon else ""}
</main>
</body>
</html>
"""
