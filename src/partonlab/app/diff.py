"""`partonlab diff`: a list of what changed from one report to another, and a page that overlays their figures."""

import os
from pathlib import Path

from partonlab.app import differences
from partonlab.app.archive import LOCKFILE, Archive
from partonlab.app.differences import Result
from partonlab.app.figures import Look, rendered, stamped
from partonlab.app.output import OutputFolder
from partonlab.app.overlay import overlays
from partonlab.demo.toys import TOYS
from partonlab.errors import InputError
from partonlab.files import expanded
from partonlab.plots.pixels import is_picture
from partonlab.report.blocks import Block, FigureBlock, Note, Report, TableBlock, table
from partonlab.report.html import render_html
from partonlab.report.text import as_file_name, first_free

_NAME_LENGTH = 200


def _figures(result: Result, pictures: list[dict[str, bytes]], captions: dict[str, str], is_toy: bool) -> list[Block]:
    """Both versions of a figure in one plot or, where they cannot be overlaid, side by side."""
    stem = result.name.rpartition(".")[0]
    name = as_file_name(stem.removeprefix("figures/"), _NAME_LENGTH) or "figure"
    caption = f"{name}: {result.text}."
    plots = overlays(name, f"{caption} {captions.get(f'{stem}.csv', '')}", *result.tables) if result.tables else []
    if plots:
        return [rendered(stamped(plot, is_toy), plot.name, Look.of(None, [])) for plot in plots]
    versions = {version: each.get(f"{stem}.png", b"") for version, each in zip("AB", pictures, strict=True)}
    if not all(map(is_picture, versions.values())):
        return []
    pair = [FigureBlock(f"{name}_{key}", f"{key}. {caption}", {"png": picture}) for key, picture in versions.items()]
    return ["\n\n", *pair, "\n\n"]  # in a row of their own


def _section(heading: str, name: str, caption: str, rows: list[dict[str, object]]) -> list[Block]:
    """A heading and a table, or nothing if it has no rows."""
    if not rows:
        return []
    return [f"\n\n# {heading}\n\n", TableBlock.of(name, table(rows, caption))]


def _new_folder(output: Path | None, archives: list[Archive]) -> Path:
    if output is None:
        return Path(first_free("diff", os.path.lexists, "-"))
    target = expanded(output).resolve()
    if any(target == each.folder or target.is_relative_to(each.folder / "input") for each in archives):
        raise InputError(f"{output} holds one of the reports. Choose a new folder with -o.")
    if (target / "input" / LOCKFILE).exists():
        raise InputError(f"{output} holds a report, whose archive a diff would remove. Choose a new folder with -o.")
    return output


def _write(folder: Path, report: Report) -> None:
    output = OutputFolder(folder)
    with output.opened():
        for block in report.blocks:
            if isinstance(block, TableBlock):
                output.write(f"tables/{block.name}.csv", block.csv)
            elif isinstance(block, FigureBlock):
                for extension, content in block.files.items():
                    output.write(f"figures/{block.name}.{extension}", content)
        output.write("index.html", render_html(report, None).encode())
        output.commit()


def diff(first_path: Path, second_path: Path, output: Path | None) -> tuple[list[str], Path]:
    """Compare two output folders or pages. Gives a line for each difference, and the path of the page."""
    first = Archive.read(first_path)
    second = Archive.read(second_path)
    folder = _new_folder(output, [first, second])
    settings = differences.changed_settings(first, second)
    results = differences.changed_results(first, second)
    prose = differences.changed_prose(first, second)
    pictures = [differences.pictures_of(first), differences.pictures_of(second)]
    captions = {each.numbers_file: each.caption for each in (second.mailed.page.exhibits if second.mailed else ())}

    is_toy = any(entry["name"] in TOYS.names for each in (first, second) for entry in each.lock["inputs"])

    total = len({*first.lock["results"], *second.lock["results"], *(result.name for result in results)})
    summary = f"{len(results)} of {total} results differ by more than rounding, and {len(prose)} passages of text."
    blocks: list[Block] = [Note(summary)]
    rows: list[dict[str, object]] = [
        {"what": each.kind, "name": each.name, "A": each.first, "B": each.second} for each in settings
    ]
    blocks += _section("What went in", "settings", "The keys, inputs and versions that differ.", rows)
    figures = [
        each
        for result in results
        if result.name.startswith("figures/")
        for each in _figures(result, pictures, captions, is_toy)
    ]
    if figures:
        blocks += ["\n\n# Figures\n\nThe largest change in units of its error in A comes first.\n\n", *figures]
    rows = [{"result": each.name, "change over error": each.size, "difference": each.text} for each in results]
    blocks += _section("All results", "results", "The results that differ.", rows)
    rows = [{"A": before, "B": after} for before, after in prose]
    blocks += _section("Text", "text", "The passages and captions that differ.", rows)
    _write(folder, Report("What changed from A to B", [f"A: {first_path}", f"B: {second_path}"], blocks))

    lines = [*map(str, settings), *(f"{result.name}: {result.text}" for result in results), summary]
    return lines, folder / "index.html"
