"""Writing a report's pages and its archive: all that a rerun needs, in `input/` and again inside index.html."""

import base64
import gzip
import hashlib
import importlib.metadata
import io
import logging
import math
import os
import platform
import sys
import zipfile
from collections.abc import Mapping, Sequence
from functools import cache
from pathlib import Path
from typing import Any

import yaml

import partonlab
from partonlab import limits
from partonlab.app.archive import FORMAT, LOCKFILE, RUNCARD, sample_name
from partonlab.app.output import OutputFolder
from partonlab.app.page import parse_page
from partonlab.errors import InputError
from partonlab.files import joint_checksum
from partonlab.report.blocks import Colophon, FigureBlock, Report, TableBlock
from partonlab.report.text import as_file_name

log = logging.getLogger(__name__)

STYLE_FILES = ("style.mplstyle", "user.mplstyle")
# Mail adds a third, and many servers stop at 25 MB.
MAILABLE_BYTES = 18_000_000
_SMALL_TABLE_BYTES = 20_000  # leaving such a one out would cost as much, for its sample
_SAMPLE_BYTES = 20_000
_PIECES = 40
_PIECE_BYTES = 10_000
_PACKAGES = ("reportengine", "numpy", "scipy", "pandas", "matplotlib", "pineappl", "hoppet", "distributed")
_ARCHIVE_PLACEHOLDER = b"The archive goes here, once the page is sealed."


@cache
def _installed_version(package: str) -> str:
    return importlib.metadata.version(package)


def versions() -> dict[str, str]:
    """Of what results may depend on. Optional packages count only if they were used."""
    found = {"partonlab": partonlab.__version__, "python": platform.python_version()}
    found |= {package: _installed_version(package) for package in _PACKAGES}
    if "lhapdf" in sys.modules:
        found["lhapdf"] = sys.modules["lhapdf"].version()
    if "nnpdf_data" in sys.modules:
        found["nnpdf-data"] = _installed_version("nnpdf-data")
    return found


@cache
def build_checksum() -> str:
    """Of partonlab's own source. Between releases, wording and layout change while the version does not."""
    checksum = hashlib.sha256()
    for folder, subfolders, names in os.walk(partonlab.__path__[0]):  # pathlib would take several times as long
        subfolders[:] = sorted(set(subfolders) - {"__pycache__"})
        for name in sorted(names):
            if name.endswith((".py", ".css")):
                with open(f"{folder}/{name}", "rb", buffering=0) as source:  # noqa: PTH123
                    checksum.update(source.read())
    return checksum.hexdigest()


def source_files(
    runcard: str, templates: Mapping[str, str], styles: Sequence[str]
) -> tuple[dict[str, Any], dict[str, bytes]]:
    """The lockfile's entries for the templates and styles, and those files and the runcard by name within `input/`."""
    files = {RUNCARD: runcard.encode()}
    stored = {}
    for name, text in templates.items():
        stem = as_file_name(Path(name).stem) or "template"
        if f"templates/{stem}.md".lower() in map(str.lower, files):
            stem = f"{stem}_{len(files)}"
        stored[name] = f"templates/{stem}.md"
        files[stored[name]] = text.encode()
    style_files = {name: text.encode() for name, text in zip(STYLE_FILES, styles, strict=False)}
    return {"templates": stored, "styles": list(style_files)}, files | style_files


def zipped(files: Mapping[str, bytes]) -> bytes:
    buffer = io.BytesIO()
    with zipfile.ZipFile(buffer, "w") as archive:
        for name, content in files.items():
            # ZipInfo's date is a fixed one, so equal runs give equal pages.
            entry = zipfile.ZipInfo(f"input/{name}")
            entry.external_attr = 0o644 << 16
            archive.writestr(entry, content, zipfile.ZIP_DEFLATED)
    return buffer.getvalue()


def sampled_rows(table: bytes, rows: int | None = None) -> bytes:
    """The header of a CSV file and evenly spaced rows: so many, or as many as make a small file."""
    header, *lines = table.splitlines(keepends=True)
    if rows is None:
        rows = math.ceil(len(lines) * _SAMPLE_BYTES / len(table))
    rows = min(rows, len(lines))
    return header + b"".join(lines[position * len(lines) // rows] for position in range(rows))


def _numbers_of(report: Report) -> dict[str, bytes]:
    """The CSV files that the page would carry, by path."""
    tables = {}
    for block in report.blocks:
        if isinstance(block, TableBlock):
            tables[f"tables/{block.name}.csv"] = block.csv
        elif isinstance(block, FigureBlock) and "csv" in block.files:
            tables[f"figures/{block.name}.csv"] = block.files["csv"]
    return tables


def _size_in_page(content: bytes) -> float:
    """About how many bytes a table takes once it is compressed and in base64.

    It is judged on pieces from all along the table, since a wide one starts with a header that compresses far better.
    """
    step = max(_PIECE_BYTES, len(content) // _PIECES)
    pieces = b"".join(content[start : start + _PIECE_BYTES] for start in range(0, len(content), step))
    return 4 / 3 * len(content) * len(gzip.compress(pieces, 4)) / len(pieces)


def _too_large_for_page(report: Report, files: Mapping[str, bytes]) -> dict[str, bytes]:
    """The tables that must stay in the folder for the page to be mailed and rerun. The smallest go in first."""
    tables = _numbers_of(report)
    archive_bytes = sum(map(len, files.values()))
    picture_bytes = sum(len(block.files["png"]) for block in report.blocks if isinstance(block, FigureBlock))
    # A tenth of each limit is kept for the text, the lockfile and the samples.
    room = 0.9 * MAILABLE_BYTES - 4 / 3 * (picture_bytes + archive_bytes)
    room_unpacked = 0.9 * limits.ARCHIVE_BYTES - archive_bytes
    if 4 / 3 * sum(map(len, tables.values())) <= min(room, room_unpacked):
        return {}
    left_out = {}
    for path, content in sorted(tables.items(), key=lambda item: len(item[1])):
        size = _size_in_page(content)
        fits = size <= room or len(content) <= _SMALL_TABLE_BYTES
        if fits and len(content) <= room_unpacked:
            room -= size
            room_unpacked -= len(content)
        else:
            left_out[path] = content
    return left_out


def write_pages(output: OutputFolder, report: Report, record: dict[str, Any], files: dict[str, bytes]) -> None:
    """Write index.html, index.md and `input/`. `record` is the lockfile, but for what is learnt here."""
    from partonlab.report.html import render_html
    from partonlab.report.markdown import render_markdown

    left_out = _too_large_for_page(report, files)
    files = files | {sample_name(path): sampled_rows(content) for path, content in left_out.items()}
    inputs = [(entry["name"], len(entry["files"]), joint_checksum(entry["files"])) for entry in record["inputs"]]
    colophon = Colophon(files[RUNCARD].decode(), inputs, versions(), _ARCHIVE_PLACEHOLDER)
    output.write("index.md", render_markdown(report, colophon).encode())
    markup = render_html(report, colophon, left_out)

    shown = {"index.html": parse_page(markup).seal, "index.md": output.written["index.md"]}
    for name, checksum in sorted(output.written.items()):
        if name.startswith("figures/") and not name.endswith(".csv"):
            shown[name] = checksum
    lock = {"format": FORMAT, "versions": colophon.versions, "build": build_checksum(), **record, "shown": shown}
    files[LOCKFILE] = yaml.dump(lock, Dumper=_Dumper, sort_keys=False, allow_unicode=True, width=200).encode()
    _require_rerunnable(report, files, left_out)
    for name, content in files.items():
        output.write(f"input/{name}", content)

    before, _, after = markup.encode().rpartition(base64.b64encode(_ARCHIVE_PLACEHOLDER))
    page = before + base64.b64encode(zipped(files)) + after
    output.write("index.html", page)
    if left_out:
        log.info("Too large for the page, and only in the folder: %s", ", ".join(sorted(left_out)))
    if len(page) > MAILABLE_BYTES:
        log.warning("index.html is %.0f MB, too large for most mail. Show fewer figures.", len(page) / 1e6)


class _Dumper(yaml.CSafeDumper):
    """Spells out repeated values, so that the lockfile does not depend on which of them are one object."""

    def ignore_aliases(self, data: Any) -> bool:
        return True


def _require_rerunnable(report: Report, files: Mapping[str, bytes], left_out: Mapping[str, bytes]) -> None:
    """Never write a page that `rerun` would refuse."""
    carried = [*files.values(), *(table for path, table in _numbers_of(report).items() if path not in left_out)]
    if sum(map(len, carried)) >= limits.ARCHIVE_BYTES:
        largest = max(files, key=lambda name: len(files[name]))
        raise InputError(
            f"The report's archive would be over the limit of {limits.ARCHIVE_BYTES:,} bytes; its largest file is "
            f"{largest}. Split the report, or give large arrays as files."
        )
