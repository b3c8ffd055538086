"""`partonlab diff`: what changed from one report to another, as a list and as a page that overlays their figures.

Nothing is computed again, and no input is needed.
"""

import re
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from enum import Enum
from pathlib import Path
from typing import Any

import numpy as np

from partonlab.archive.lockfile import PAGE, RUNCARD, name_of_input
from partonlab.archive.reading import Archive
from partonlab.archive.tables import CsvTable, as_numbers, compare, error_of, excerpts, largest_change, shift
from partonlab.arrays import Array
from partonlab.demo.toys import TOYS
from partonlab.engine.runcard import parse_yaml
from partonlab.files import joint_checksum
from partonlab.plots.description import Curve, Panel, Plot
from partonlab.report.blocks import Block, FigureBlock, Note, Report, TableBlock, table
from partonlab.report.html import render_html
from partonlab.run.figures import Look, rendered, stamped
from partonlab.run.output import OutputFolder
from partonlab.run.results import Result, ResultKind

_ABSENT = "(not given)"
_SHOWN_CHECKSUM = 12  # digits
_PNG_START = re.compile(rb"\x89PNG\r\n\x1a\n.{25}", re.DOTALL)  # with a whole header
_PART_OF_A_CURVE = re.compile(r".*: (low|high|sigma|member \d+)|ratio: .*")
_MOST_CURVES = 6  # of each version; more could not be told apart
_LOG_FROM = 100  # the ratio of the largest x to the smallest


@dataclass(frozen=True)
class _ChangedSetting:
    """Something that went into the two reports, and differs."""

    kind: str
    name: str
    first: str
    second: str

    def __str__(self) -> str:
        return f"{self.kind} {self.name}: {self.first} → {self.second}"


class _Aspect(Enum):
    """In what a result differs, in the order of the list."""

    NUMBERS = "in their numbers"
    OTHER = "in other ways"  # a note, a provider's own picture, or a result that only one report has
    LABELS = "only in labels or words"


@dataclass(frozen=True)
class _ChangedResult:
    result: Result
    aspect: _Aspect
    text: str
    size: float | None = None  # the largest change in units of the first report's error, if it has one
    tables: tuple[CsvTable, CsvTable] | None = None


def _flattened(value: Any, path: str = "") -> Iterator[tuple[str, str]]:
    """Each value within nested mappings, as text, by its keys joined with dots."""
    if isinstance(value, Mapping) and value:
        for key, item in value.items():
            yield from _flattened(item, f"{path}.{key}" if path else str(key))
    else:
        yield path, _spelled(value)


def _spelled(value: Any) -> str:
    if isinstance(value, Mapping):
        return "{" + ", ".join(f"{key}: {_spelled(item)}" for key, item in value.items()) + "}"
    if isinstance(value, list):
        return f"[{', '.join(map(_spelled, value))}]"
    if value is None or isinstance(value, bool):
        return {None: "null", True: "true", False: "false"}[value]
    return " ".join(value.split()) if isinstance(value, str) else str(value).removesuffix(".0")


def _settings(archive: Archive) -> dict[str, dict[str, str]]:
    """All that went into a report, by kind and name."""
    lock = archive.lock
    return {
        "key": dict(_flattened(parse_yaml(archive.text(RUNCARD), RUNCARD))),
        "default": {name: _spelled(value) for name, value in lock["defaults"].items()},
        "template": {name: " ".join(text.split()) for name, text in archive.templates.items()},
        "style": {name: " ".join(text.split()) for name, text in zip(lock["styles"], archive.styles, strict=True)},
        "input": {name_of_input(entry): joint_checksum(entry["files"])[:_SHOWN_CHECKSUM] for entry in lock["inputs"]},
        "provider": dict.fromkeys(lock["providers"], "used")
        | {name: str(module.get("sha256"))[:_SHOWN_CHECKSUM] for name, module in lock["modules"].items()},
        "method": {name: f"revision {number}" for name, number in lock["methods"].items()},
        "action": {name: f"revision {number}" for name, number in lock["actions"].items()},
        "version": {name: str(version) for name, version in lock["versions"].items()},
    }


def _changed_settings(first: Archive, second: Archive) -> list[_ChangedSetting]:
    """Keys, defaults, templates, styles, inputs, revisions and versions."""
    old = _settings(first)
    new = _settings(second)
    found = []
    for kind in old:
        # Which of these are used follows from the keys, so only those that both used can differ.
        is_implied = kind in ("default", "method", "action")
        for name in {**old[kind], **new[kind]}:
            before = old[kind].get(name, _ABSENT)
            after = new[kind].get(name, _ABSENT)
            if before == after or (is_implied and _ABSENT in (before, after)):
                continue
            if kind == "key":
                before = _default_of(old, name) if before == _ABSENT else before
                after = _default_of(new, name) if after == _ABSENT else after
            found.append(_ChangedSetting(kind, name, *excerpts(before, after)))
    return found


def _default_of(settings: dict[str, dict[str, str]], key: str) -> str:
    return f"{settings['default'][key]} (the default)" if key in settings["default"] else _ABSENT


def _changed_table(result: Result, old: CsvTable, new: CsvTable) -> _ChangedResult | None:
    """Labels are the names of a figure's columns and the text in a table's cells, so those are told from numbers."""
    renamed = [(a[0], b[0]) for a, b in zip(old.columns, new.columns, strict=False) if a != b]
    aligned = new.with_names_of(old)
    difference = compare(old, aligned)
    if difference.in_numbers:
        size, text = largest_change(old, aligned) or (None, difference.in_numbers)
        return _ChangedResult(result, _Aspect.NUMBERS, text, size, (old, new))
    if len(new.columns) > len(old.columns):
        added = next(key for key in new.columns if key not in old.columns)
        return _ChangedResult(result, _Aspect.NUMBERS, f"B adds the column '{added[0]}'", None, (old, new))
    if difference and result.kind in (ResultKind.VALUE, ResultKind.NOTE):  # a sentence may have numbers in it
        return _ChangedResult(result, _Aspect.OTHER, difference.in_text)
    if difference:
        return _ChangedResult(result, _Aspect.LABELS, f"only its text differs: {difference.in_text}")
    if renamed and aligned is not new:
        before, after = renamed[0]
        return _ChangedResult(result, _Aspect.LABELS, f"only its text differs: the column '{before}' is now '{after}'")
    return None


def _changed_result(first: Archive, second: Archive, result: Result) -> _ChangedResult | None:
    """None if it is the same in both, within rounding."""
    if result not in first.results or result not in second.results:
        return _ChangedResult(result, _Aspect.OTHER, "only in A" if result in first.results else "only in B")
    if first.results[result] == second.results[result]:
        return None
    if result.kind is ResultKind.PICTURE:
        return _ChangedResult(result, _Aspect.OTHER, "the picture differs")
    old = first.file(result.numbers_path)
    new = second.file(result.numbers_path)
    if old is None or new is None:
        text = "it differs, but is too large for a page or lost. Give the output folders to learn how"
        return _ChangedResult(result, _Aspect.OTHER, text)
    return _changed_table(result, CsvTable.read(old), CsvTable.read(new))


def _panels(table: CsvTable) -> dict[str, CsvTable]:
    """A figure of several panels names each row's in its first column."""
    names = table.columns.get(("panel", 0))
    if names is None:
        return {"": table}
    rest = CsvTable({key: cells for key, cells in table.columns.items() if key != ("panel", 0)}, table.length)
    rows_of = {name: [row for row, cell in enumerate(names) if cell == name] for name in dict.fromkeys(names)}
    return {name: rest.with_rows(rows) for name, rows in rows_of.items()}


def _curve_names(table: CsvTable) -> list[str]:
    names = [name for name, _ in table.columns][1:]
    return [name for name in names if not _PART_OF_A_CURVE.fullmatch(name) and not _is_blank(table, name)]


def _is_blank(table: CsvTable, name: str) -> bool:
    values = table.numbers(name)
    return values is None or not np.isfinite(values).any()


def _curves(table: CsvTable, x: Array, names: list[str], version: str, dash: int, style: str) -> list[Curve]:
    """Each version has its own dashes, and each of its curves its own colour."""
    curves = []
    for position, name in enumerate(names):
        y = table.numbers(name)
        if y is None or _is_blank(table, name):
            continue
        shown = np.isfinite(y) & np.isfinite(x)
        low = table.numbers(f"{name}: low")
        high = table.numbers(f"{name}: high")
        band = None if low is None or high is None else (low[shown], high[shown])
        colour = 2 * position + dash
        curves.append(Curve(f"{version}: {name}", x[shown], y[shown], colour, band, dash=dash, style=style))
    return curves


def _shifts(old: CsvTable, new: CsvTable, x: Array, names: list[str], style: str) -> Panel | None:
    """How far each curve moved, over its error: a change that is small beside the curve shows only here."""
    curves = []
    for position, name in enumerate(names):
        error = error_of(old, name)
        moved = None if error is None else shift(old, new.with_names_of(old), name, error)
        if moved is not None and np.isfinite(moved).any():
            shown = np.isfinite(moved)
            curves.append(Curve(f"B: {name}", x[shown], moved[shown], 2 * position + 1, dash=1, style=style))
    return Panel("(B − A) / error", tuple(curves), reference=0) if curves else None


def _overlay(name: str, title: str, caption: str, old: CsvTable, new: CsvTable) -> Plot | None:
    """None unless both are curves over one x axis, of numbers or of categories."""
    old_names = _curve_names(old)
    new_names = _curve_names(new)
    if not old_names or not new_names or max(len(old_names), len(new_names)) > _MOST_CURVES:
        return None
    old_axis, new_axis = (next(iter(table.columns.values())) for table in (old, new))
    categories = () if ("x", 0) in old.columns else tuple(dict.fromkeys([*old_axis, *new_axis]))
    if categories:
        old_x, new_x = (np.array([categories.index(cell) for cell in axis], float) for axis in (old_axis, new_axis))
    else:
        old_numbers = as_numbers(old_axis)
        new_numbers = as_numbers(new_axis)
        if old_numbers is None or new_numbers is None or ("y", 0) in old.columns:
            return None
        old_x = old_numbers
        new_x = new_numbers
    style = "points" if categories else "line"
    layers = (*_curves(old, old_x, old_names, "A", 0, style), *_curves(new, new_x, new_names, "B", 1, style))
    if not all(len(layer.x) for layer in layers):
        return None
    x = np.concatenate([layer.x for layer in layers])
    y = np.concatenate([layer.y for layer in layers])
    xscale = "log" if not categories and 0 < _LOG_FROM * x.min() < x.max() else "linear"
    yscale = "log" if 0 < _LOG_FROM**2 * y.min() < y.max() and not any(layer.band for layer in layers) else "linear"
    below = _shifts(old, new, old_x, old_names, style)
    return Plot(name, title, caption, "", "", layers, xscale, yscale, categories=categories, below=below)


def _overlays(name: str, caption: str, old: CsvTable, new: CsvTable) -> list[Plot]:
    """A plot for each panel that differs; none for a figure that is not made of a few curves, such as a matrix."""
    old_panels = _panels(old)
    new_panels = _panels(new)
    plots = []
    for number, (panel, before) in enumerate(old_panels.items(), 1):
        after = new_panels.get(panel)
        if after is not None and after != before:
            plot = _overlay(f"{name}_{number}" if panel else name, panel, caption, before, after)
            if plot is None:
                return []
            plots.append(plot)
    return plots


def _figures(change: _ChangedResult, first: Archive, second: Archive) -> list[Block]:
    """Both versions of a figure in one plot or, where they cannot be overlaid, side by side."""
    name = change.result.name
    caption = f"{name}: {change.text}."
    own_caption = second.page.captions.get(name, "") if second.page else ""
    plots = _overlays(name, f"{caption} {own_caption}", *change.tables) if change.tables else []
    if plots:
        is_toy = any(entry["name"] in TOYS.names for each in (first, second) for entry in each.lock["inputs"])
        return [rendered(stamped(plot, is_toy), plot.name, Look.of(None, [])) for plot in plots]
    versions = {"A": first.picture(name) or b"", "B": second.picture(name) or b""}
    if not all(map(_PNG_START.match, versions.values())):
        return []
    pair = [FigureBlock(f"{name}_{key}", f"{key}. {caption}", {"png": picture}) for key, picture in versions.items()]
    return ["\n\n", *pair, "\n\n"]  # in a row of their own


def _section(heading: str, name: str, caption: str, rows: list[dict[str, object]]) -> list[Block]:
    """A heading and a table, or nothing if it has no rows."""
    if not rows:
        return []
    return [f"\n\n# {heading}\n\n", TableBlock.of(name, table(rows, caption))]


def _summary(changes: list[_ChangedResult], total: int) -> str:
    counts = {aspect: sum(change.aspect is aspect for change in changes) for aspect in _Aspect}
    numbers = f"{counts.pop(_Aspect.NUMBERS)} of {total} results differ in their numbers by more than rounding"
    return ", ".join([numbers, *(f"{count} {aspect.value}" for aspect, count in counts.items() if count)]) + "."


def _files_of(report: Report) -> dict[str, bytes]:
    """The page, and its tables and figures."""
    files = {PAGE: render_html(report, None).encode()}
    for block in report.blocks:
        if isinstance(block, TableBlock):
            files[f"tables/{block.name}.csv"] = block.csv
        elif isinstance(block, FigureBlock):
            files |= {f"figures/{block.name}.{extension}": content for extension, content in block.files.items()}
    return files


def diff(first_path: Path, second_path: Path, folder: Path) -> list[str]:
    """Compare two output folders or pages, and write the page into `folder`. Gives a line for each difference."""
    first = Archive.read(first_path)
    second = Archive.read(second_path)
    output = OutputFolder(folder, "diff")
    output.protect([*first.paths(), *second.paths()])
    output.require_replaceable([PAGE])

    settings = _changed_settings(first, second)
    results = [result for result in first.results | second.results if first.records(result) and second.records(result)]
    changes = list(filter(None, (_changed_result(first, second, result) for result in results)))
    changes.sort(key=lambda change: (list(_Aspect).index(change.aspect), -(change.size or 0)))
    summary = _summary(changes, len(results))

    blocks: list[Block] = [Note(summary)]
    rows: list[dict[str, object]] = [
        {"what": each.kind, "name": each.name, "A": each.first, "B": each.second} for each in settings
    ]
    blocks += _section("What went in", "settings", "The keys, inputs and versions that differ.", rows)
    figures: list[Block] = []
    for change in changes:
        if change.result.kind in (ResultKind.FIGURE, ResultKind.PICTURE) and change.aspect is not _Aspect.LABELS:
            figures += _figures(change, first, second)
    if figures:
        blocks += ["\n\n# Figures\n\nThe largest change in units of its error in A comes first.\n\n", *figures]
    rows = [{"result": each.result.path, "change over error": each.size, "difference": each.text} for each in changes]
    blocks += _section("All results", "results", "The results that differ.", rows)
    output.publish(_files_of(Report("What changed from A to B", [f"A: {first_path}", f"B: {second_path}"], blocks)))
    return [*map(str, settings), *(f"{change.result.path}: {change.text}" for change in changes), summary]
