"""index.md, which shows the files beside it and renders on GitHub."""

import re
from collections.abc import Iterable, Sequence
from itertools import groupby

from partonlab.report.blocks import Block, Colophon, FigureBlock, Note, Report, TableBlock, Text
from partonlab.report.text import as_markdown, format_value

HEADING_ID = re.compile(r"[ \t]*\{#([\w.:-]+)\}[ \t]*$", re.MULTILINE)
RERUN = "To check that these results reproduce, run `partonlab rerun index.html`."


def _table(header: Sequence[str], rows: Iterable[Sequence[str]]) -> str:
    return "\n".join(f"| {' | '.join(row)} |" for row in (header, ["---"] * len(header), *rows))


def _figures(figures: list[FigureBlock]) -> str:
    cells = [
        f"![{as_markdown(figure.name)}](figures/{figure.name}.png)<br>{as_markdown(figure.caption)} "
        + " ".join(f"[{extension}](figures/{figure.name}.{extension})" for extension in figure.files)
        for figure in figures
    ]
    if len(cells) == 1:
        return cells[0]
    return _table(["", ""], ([*cells[start : start + 2], ""][:2] for start in range(0, len(cells), 2)))


def _block(block: Block) -> str:
    if isinstance(block, Text):
        return as_markdown(block.text)
    if isinstance(block, Note):
        return f"\n\n> [!{'WARNING' if block.is_warning else 'NOTE'}]\n> {as_markdown(block.text)}\n\n"
    if isinstance(block, TableBlock):
        rows = ([as_markdown(format_value(value)) for value in row] for row in block.rows)
        caption = as_markdown(f"{block.caption} {block.extent}")
        return (
            f"\n\n{_table(list(map(as_markdown, block.header)), rows)}\n\n{caption} [csv](tables/{block.name}.csv)\n\n"
        )
    return HEADING_ID.sub(r' <a id="\1"></a>', str(block))


def colophon_markdown(colophon: Colophon) -> str:
    fence = "`" * max([3, *(len(run) + 1 for run in re.findall("`+", colophon.runcard))])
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
    parts = [f"# {as_markdown(report.title)}\n\n", as_markdown(" · ".join(report.byline)), "\n\n"]
    for is_figure, run in groupby(report.blocks, lambda block: isinstance(block, FigureBlock)):
        blocks = list(run)
        figures = [block for block in blocks if isinstance(block, FigureBlock)]
        parts += [f"\n\n{_figures(figures)}\n\n"] if is_figure else map(_block, blocks)
    parts += [
        "\n\n# How this report was made\n\n",
        colophon_markdown(colophon),
        " The archive is in [input/](input/).\n",
    ]
    return "".join(parts)
