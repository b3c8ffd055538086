"""Writing a report's pages and its archive: all that a rerun needs, in `input/` and again inside index.html."""

import base64
import gzip
import importlib.metadata
import io
import logging
import math
import platform
import sys
import zipfile
from collections.abc import Iterable, Mapping
from functools import cache
from pathlib import Path
from typing import Any

import partonlab
from partonlab import limits
from partonlab.archive.lockfile import (
    FORMAT,
    LOCKFILE,
    PAGE,
    RUNCARD,
    STYLE_FILES,
    dump_lock,
    name_of_input,
    sample_path,
)
from partonlab.archive.reading import Page
from partonlab.archive.searches import pack_searches
from partonlab.engine.registry import revision_of
from partonlab.errors import InputError
from partonlab.files import InputFiles, joint_checksum, sha256
from partonlab.plots.styles import picture_renderer
from partonlab.report.blocks import Colophon, FigureBlock, Report, TableBlock
from partonlab.report.html import render_html
from partonlab.report.markdown import render_markdown
from partonlab.report.text import as_file_name, first_free
from partonlab.run.results import Result, ResultKind
from partonlab.run.runs import ReportRun, Resources
from partonlab.run.tasks import seeds_of

log = logging.getLogger(__name__)

# Mail adds a third, and many servers stop at 25 MB.
MAILABLE_BYTES = 18_000_000
_SMALL_TABLE_BYTES = 20_000  # leaving such a one out would cost as much, for its sample
_SAMPLE_BYTES = 20_000
_PIECES = 40
_PIECE_BYTES = 10_000
_PACKAGES = ("reportengine", "numpy", "scipy", "pandas", "matplotlib", "pineappl", "hoppet", "distributed")
_PAGE_PACKAGES = ("markdown-it-py", "mdit-py-plugins", "latex2mathml", "nh3")
_ARCHIVE_PLACEHOLDER = b"The archive goes here, once the page is sealed."


def versions() -> dict[str, str]:
    """Of what results may depend on. Optional packages count only if they were used."""
    found = {"partonlab": partonlab.__version__, "python": platform.python_version()}
    found |= {package: importlib.metadata.version(package) for package in _PACKAGES}
    if "lhapdf" in sys.modules:
        found["lhapdf"] = sys.modules["lhapdf"].version()
    if "nnpdf_data" in sys.modules:
        found["nnpdf-data"] = importlib.metadata.version("nnpdf-data")
    return found


@cache
def _build_checksum() -> str:
    """Of partonlab's own source. Between releases, wording and layout change while the version does not."""
    package = Path(partonlab.__file__).parent
    sources = [path for path in package.rglob("*") if path.suffix in (".py", ".css")]
    return joint_checksum({path.relative_to(package).as_posix(): sha256(path.read_bytes()) for path in sources})


def _renderer(report: Report, styles: tuple[str, ...]) -> str:
    """What the page and its pictures depend on, although no number does."""
    parts = [f"{package} {importlib.metadata.version(package)}" for package in _PAGE_PACKAGES]
    if any(isinstance(block, FigureBlock) for block in report.blocks):
        parts += picture_renderer(styles)
    return ", ".join(parts)


def _template_files(names: Iterable[str]) -> dict[str, str]:
    """For each name that a runcard has for a template, its file within `input/`."""
    files: dict[str, str] = {}
    for name in names:
        wanted = f"templates/{as_file_name(Path(name).stem) or 'template'}"
        stem = first_free(wanted, lambda stem: f"{stem}.md".lower() in map(str.lower, files.values()))
        files[name] = f"{stem}.md"
    return files


def _carry(source: InputFiles, folder: str, files: dict[str, bytes]) -> str:
    """Add an input to the archive's `files`, and give its path within `input/`."""
    ((name, path),) = source.paths.items()
    plain = as_file_name(path.name[-100:], 100) or "file"
    place = first_free(folder, lambda folder: f"input/{folder}/{plain}".lower() in map(str.lower, files))
    files[f"input/{place}/{plain}"] = source.read(name)
    return f"{place}/{plain}"


def _described(run: ReportRun) -> tuple[dict[str, Any], dict[str, bytes]]:
    """What the lockfile says went into a run, and the files of `input/` that go with that, by path."""
    setup = run.setup
    texts = run.runcard.templates.texts
    templates = _template_files(texts)
    styles = dict(zip(STYLE_FILES, setup.look.styles, strict=False))
    searches, outcomes = pack_searches(run.searches)
    files = {RUNCARD: run.runcard.text.encode()}
    files |= {f"input/{file}": texts[name].encode() for name, file in templates.items()}
    files |= {f"input/{file}": text.encode() for file, text in styles.items()}
    files |= outcomes

    inputs = []
    for each in setup.finder.inputs():
        entry: dict[str, Any] = {"name": each.request, "kind": each.kind, "files": each.checksums()}
        if each.request in run.carried:
            entry["carried"] = _carry(each, "data", files)
        inputs.append(entry)
    modules = {}
    for name, each in setup.extensions.files.items():
        modules[name] = {"sha256": each.checksums()[name]}
        if name in run.carried:
            modules[name]["carried"] = _carry(each, "providers", files)

    methods = {name: revision for used in run.methods.values() for name, revision in used.items()}
    actions = {task.name: revision_of(task.function) for task in run.tasks}
    description = {
        "templates": templates,
        "styles": list(styles),
        "formats": list(setup.look.formats),
        "providers": list(setup.extensions.names),
        "modules": modules,
        "defaults": dict(sorted(setup.defaults.used.items())),
        "seeds": seeds_of(run.tasks),
        "methods": dict(sorted(methods.items())),
        "actions": dict(sorted(actions.items())),
        "searches": searches,
        "inputs": inputs,
    }
    return description, files


def zipped(files: Mapping[str, bytes]) -> bytes:
    """The archive as the page carries it."""
    buffer = io.BytesIO()
    with zipfile.ZipFile(buffer, "w") as archive:
        for name, content in files.items():
            # ZipInfo's date is a fixed one, so equal runs give equal pages.
            entry = zipfile.ZipInfo(name)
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
            tables[Result(ResultKind.TABLE, block.name).path] = block.csv
        elif isinstance(block, FigureBlock) and "csv" in block.files:
            tables[Result(ResultKind.FIGURE, block.name).path] = block.files["csv"]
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


def _require_rerunnable(report: Report, files: Mapping[str, bytes], left_out: Mapping[str, bytes]) -> None:
    """Never write a page that `rerun` would refuse."""
    carried = [*files.values(), *(table for path, table in _numbers_of(report).items() if path not in left_out)]
    if sum(map(len, carried)) >= limits.ARCHIVE_BYTES:
        largest = max(files, key=lambda name: len(files[name]))
        raise InputError(
            f"The report's archive would be over the limit of {limits.ARCHIVE_BYTES:,} bytes; its largest file is "
            f"{largest}. Split the report, or give large arrays as files."
        )


def _write_pages(run: ReportRun, report: Report) -> None:
    """Write index.md, `input/` and index.html."""
    output = run.output
    description, files = _described(run)
    files |= dict(sorted(run.presenter.for_archive.items()))
    left_out = _too_large_for_page(report, files)
    files |= {sample_path(path): sampled_rows(content) for path, content in left_out.items()}
    for path, content in files.items():
        output.write(path, content)

    inputs = [
        (name_of_input(each), len(each["files"]), joint_checksum(each["files"])) for each in description["inputs"]
    ]
    inputs += [(name, 1, module["sha256"]) for name, module in description["modules"].items()]
    colophon = Colophon(run.runcard.text, inputs, versions(), _ARCHIVE_PLACEHOLDER)
    output.write("index.md", render_markdown(report, colophon).encode())
    markup = render_html(report, colophon, left_out)

    checksums = sorted(output.written.items())
    results = {result.path for result in run.presenter.results}
    lock = {
        "format": FORMAT,
        "versions": colophon.versions,
        "build": _build_checksum(),
        "renderer": _renderer(report, run.setup.look.styles),
        **description,
        "results": {path: checksum for path, checksum in checksums if path in results},
        "files": {path: checksum for path, checksum in checksums if path not in results},
        "seal": Page(markup).seal,
    }
    files[LOCKFILE] = dump_lock(lock)
    _require_rerunnable(report, files, left_out)
    output.write(LOCKFILE, files[LOCKFILE])

    before, _, after = markup.encode().rpartition(base64.b64encode(_ARCHIVE_PLACEHOLDER))
    page = before + base64.b64encode(zipped(files)) + after
    output.write(PAGE, page)
    if left_out:
        log.info("Too large for the page, and only in the folder: %s", ", ".join(sorted(left_out)))
    if len(page) > MAILABLE_BYTES:
        log.warning("index.html is %.0f MB, too large for most mail. Show fewer figures.", len(page) / 1e6)


def write_report(run: ReportRun, resources: Resources) -> None:
    """Compute a report, and put it with its archive in the place of the output folder's last one."""
    with run.computed(resources) as report:
        _write_pages(run, report)
