"""`partonlab unpack`: a report's runcard, templates and styles, ready to edit and run, and its tables."""

import os
import re
import shlex
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from partonlab.archive.lockfile import RUNCARD, STYLE_FILES
from partonlab.archive.reading import Archive, with_plain_lines
from partonlab.report.text import as_file_name, first_free
from partonlab.run.output import OutputFolder
from partonlab.run.results import ResultKind

_RUNCARD = Path(RUNCARD).name
# An archive may be a stranger's. Only names of this form become paths: none is absolute, hidden or leads upwards.
_FOLDERS = r"(?:[^\W_][^/\\:\0\n]{0,99}/){0,8}"
_TEMPLATE = re.compile(_FOLDERS + r"\w[^/\\:\0\n]{0,199}\.(?:md|markdown)", re.IGNORECASE)
_CARRIED = re.compile(r"(data|providers)(_\d+)?/\w[\w.+-]{0,240}")


def _renamed(text: str, names: dict[str, str]) -> str:
    """A runcard or a template with other names for the files in it."""
    for old, new in names.items():
        text = re.sub(rf"(?<![\w./~-]){re.escape(old)}(?![\w./-])", new, text)
    return text


def _carried(entries: Mapping[str, Mapping[str, Any]]) -> dict[str, str]:
    """Where the inputs or modules that travel in the archive go, by their names."""
    places = {name: str(entry.get("carried")) for name, entry in entries.items()}
    return {name: place for name, place in places.items() if _CARRIED.fullmatch(place)}


def _sources(archive: Archive, inputs: dict[str, str]) -> tuple[dict[str, bytes], list[str]]:
    """The runcard, and each template where the runcard looks for it. One that lay elsewhere is brought inside."""
    templates = archive.templates
    places = {name: os.path.normpath(name) for name in templates if _TEMPLATE.fullmatch(os.path.normpath(name))}
    moved = {}
    for name in templates:
        if name not in places:
            stem = first_free(as_file_name(Path(name).stem) or "template", lambda s: f"{s}.md" in places.values())
            places[name] = moved[name] = f"{stem}.md"
    files = {_RUNCARD: _renamed(archive.text(RUNCARD), moved | inputs).encode()}
    for name, text in templates.items():
        # A template may name one beside it by its bare name, which must follow that one's move too.
        beside = {os.path.relpath(old, os.path.dirname(name) or "."): new for old, new in moved.items()}  # noqa: PTH120
        files[places[name]] = _renamed(text, moved | beside | inputs).encode()
    return files, [f"The template {old} is now {new}." for old, new in moved.items()]


def _tables(archive: Archive) -> tuple[dict[str, bytes], list[str]]:
    """The tables and the figures' numbers, and a remark on those that the archive lacks."""
    files = {}
    missing = []
    for result in archive.results:
        if result.kind in (ResultKind.TABLE, ResultKind.FIGURE):
            content = archive.file(result.path)
            if content is None:
                missing.append(result.path)
            else:
                files[result.path] = with_plain_lines(content)
    return files, [f"Not with the archive, as too large for a page or lost: {', '.join(missing)}."] if missing else []


def unpack(path: Path, folder: Path) -> list[str]:
    """Unpack the output folder or page at `path`, and say how to run it. It runs nothing, and needs no input."""
    archive = Archive.read(path)
    data = _carried({entry["name"]: entry for entry in archive.lock["inputs"]})
    modules = _carried(archive.lock["modules"])
    sources, about_sources = _sources(archive, data)
    sources |= {place: archive.required(f"input/{place}") for place in (*data.values(), *modules.values())}
    tables, about_tables = _tables(archive)
    styles = {name: text.encode() for name, text in zip(STYLE_FILES, archive.styles, strict=False)}
    output = OutputFolder(folder, "unpack")
    output.protect(archive.paths())
    output.publish(sources | styles | tables)

    lines = [f"Unpacked into {folder}.", *about_sources, *about_tables]
    inputs = list(dict.fromkeys(entry["name"] for entry in archive.lock["inputs"] if entry["name"] not in data))
    if inputs:
        lines.append(f"It needs these inputs, whose folder --path can name: {', '.join(inputs)}.")
    providers = [str(folder / modules[name]) if name in modules else name for name in archive.lock["providers"]]
    if providers:
        lines.append(
            f"It needs code of its own. If you trust that, read it and give it with -x: {', '.join(providers)}."
        )
    command = ["partonlab", str(folder / _RUNCARD)]
    if STYLE_FILES[1] in styles:
        command += ["--style", str(folder / STYLE_FILES[1])]
    return [*lines, f"Run it with: {shlex.join(command)}"]
