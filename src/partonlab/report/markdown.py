"""index.md, which shows the files beside it and renders on GitHub."""

import re
from collections.abc import Iterable, Mapping, Sequence
from itertools import groupby, zip_longest

from partonlab.report.blocks import Block, Colophon, FigureBlock, Note, Report, TableBlock, Text, headings_of
from partonlab.report.sheets import Sheet
from partonlab.report.text import as_markdown

HEADING_ID = re.compile(r"[ \t]*\{#([\w.:-]+)\}[ \t]*$", re.MULTILINE)
RERUN = "To check that these results reproduce, run `partonlab rerun index.html`."


def _table(header: Sequence[str], rows: Iterable[Sequence[str]], rules: Sequence[str] = ()) -> str:
    """A table of cells that are Markdown already. `rules` stand under the headings, and set the alignment."""
    lines = (header, rules or ["---"] * len(header), *rows)
    return "\n".join(f"| {' | '.join(cells)} |" for cells in lines)


def _sheet(sheet: Sheet) -> str:
    """Markdown has one row of headings, so each takes its group's name along."""
    header = [as_markdown(column.full_heading) for column in sheet]
    columns = [list(map(as_markdown, column.cells)) for column in sheet]
    rules = ["---:" if column.is_numeric else "---" for column in sheet]
    return _table(header, zip(*columns, strict=True), rules)


def _caption(block: FigureBlock | TableBlock, headings: Mapping[str, str]) -> str:
    """With the number and the anchor that a `ref` leads to."""
    text = as_markdown(block.caption) if block.own_caption is None else block.own_caption.replace("|", r"\|")
    return f'<a id="{block.name}"></a>**{headings[block.name]}.** {text}'


def _figure(figure: FigureBlock, headings: Mapping[str, str]) -> str:
    """A picture with its caption and links to its files."""
    picture = f"![{as_markdown(figure.name)}](figures/{figure.name}.png)"
    links = " ".join(f"[{extension}](figures/{figure.name}.{extension})" for extension in figure.files)
    return f"{picture}<br>{_caption(figure, headings)} {links}"


def _figures(figures: list[FigureBlock], headings: Mapping[str, str]) -> str:
    """Figures two to a row, unless one of them needs the whole width."""
    cells = [_figure(figure, headings) for figure in figures]
    if len(cells) == 1 or any(figure.is_wide for figure in figures):
        return "\n\n".join(cells)
    return _table(["", ""], zip_longest(cells[::2], cells[1::2], fillvalue=""))


def _block(block: Block, headings: Mapping[str, str]) -> str:
    """Anything but a figure."""
    if isinstance(block, Text):
        return as_markdown(block.text)
    if isinstance(block, Note):
        return f"\n\n> [!{'WARNING' if block.is_warning else 'NOTE'}]\n> {as_markdown(block.text)}\n\n"
    if isinstance(block, TableBlock):
        sheets = "\n\n".join(map(_sheet, block.sheets))
        caption = f"{_caption(block, headings)} {as_markdown(block.extent)}".rstrip()
        return f"\n\n{sheets}\n\n{caption} [csv](tables/{block.name}.csv)\n\n"
    return HEADING_ID.sub(r' <a id="\1"></a>', str(block))


def colophon_markdown(colophon: Colophon) -> str:
    """The runcard, the inputs and the versions."""
    longest_run = max(map(len, re.findall("`+", colophon.runcard)), default=0)
    fence = "`" * max(3, longest_run + 1)  # which the runcard's own backticks cannot close
    inputs = ([as_markdown(name), str(count), f"`{checksum}`"] for name, count, checksum in colophon.inputs)
    versions = as_markdown(", ".join(f"{name} {version}" for name, version in colophon.versions.items()))
    parts = [
        f"{fence}yaml\n{colophon.runcard.rstrip()}\n{fence}",
        _table(["Input", "Files", "SHA-256"], inputs) if colophon.inputs else "",
        f"Made with {versions}.",
        RERUN,
    ]
    return "\n\n".join(filter(None, parts))


def render_markdown(report: Report, colophon: Colophon) -> str:
    """The whole page."""
    parts = [f"# {as_markdown(report.title)}\n\n", as_markdown(" · ".join(report.byline)), "\n\n"]
    headings = headings_of(report.blocks)
    for is_figure, run in groupby(report.blocks, lambda block: isinstance(block, FigureBlock)):
        if is_figure:
            figures = [block for block in run if isinstance(block, FigureBlock)]
            parts.append(f"\n\n{_figures(figures, headings)}\n\n")
        else:
            parts += [_block(block, headings) for block in run]
    parts += [
        "\n\n# How this report was made\n\n",
        colophon_markdown(colophon),
        " The archive is in [input/](input/).\n",
    ]
    return "".join(parts)
