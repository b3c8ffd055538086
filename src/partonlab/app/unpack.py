"""`partonlab unpack`: a report's runcard, templates and styles, ready to edit and run, and its tables."""

import os
import re
import shlex
from dataclasses import dataclass
from pathlib import Path

from partonlab.app.archive import RUNCARD, Archive, with_plain_lines
from partonlab.app.packing import STYLE_FILES
from partonlab.errors import InputError
from partonlab.files import expanded
from partonlab.report.text import as_file_name, first_free

# An archive may be a stranger's. Only names of this form become paths: none is absolute, hidden or leads upwards.
_FOLDERS = r"(?:[^\W_][^/\\:\0\n]{0,99}/){0,8}"
_TEMPLATE = re.compile(_FOLDERS + r"\w[^/\\:\0\n]{0,199}\.(?:md|markdown)", re.IGNORECASE)
_TABLE = re.compile(r"(?:tables|figures|data)/\w[\w.+-]{0,240}\.csv")


@dataclass(frozen=True)
class Unpacked:
    folder: Path
    remarks: list[str]
    command: str  # that runs it


def _renamed(text: str, names: dict[str, str]) -> str:
    """A runcard or a template with other names for the templates in it."""
    for old, new in names.items():
        text = re.sub(rf"(?<![\w./~-]){re.escape(old)}(?![\w./-])", new, text)
    return text


def _sources(archive: Archive) -> tuple[dict[str, bytes], list[str]]:
    """The runcard, and each template where the runcard looks for it. One that lay elsewhere is brought inside."""
    stored: dict[str, str] = archive.lock["templates"]
    places = {name: os.path.normpath(name) for name in stored if _TEMPLATE.fullmatch(os.path.normpath(name))}
    moved = {}
    for name in stored:
        if name not in places:
            stem = first_free(as_file_name(Path(name).stem) or "template", lambda s: f"{s}.md" in places.values())
            places[name] = moved[name] = f"{stem}.md"
    files = {RUNCARD: _renamed(archive.text(RUNCARD), moved).encode()}
    for name, file in stored.items():
        # A template may name one beside it by its bare name, which must follow that one's move too.
        beside = {os.path.relpath(old, os.path.dirname(name) or "."): new for old, new in moved.items()}  # noqa: PTH120
        files[places[name]] = _renamed(archive.text(file), moved | beside).encode()
    return files, [f"The template {old} is now {new}." for old, new in moved.items()]


def _tables(archive: Archive) -> tuple[dict[str, bytes], list[str]]:
    """The tables, the figures' numbers and any carried inputs, and a remark on those that the archive lacks."""
    files = {}
    missing = []
    for name in filter(_TABLE.fullmatch, archive.lock["results"]):
        content = archive.file(name)
        if content is None:
            missing.append(name)
        else:
            files[name] = with_plain_lines(content)
    for entry in archive.lock["inputs"]:
        if entry.get("carried") and _TABLE.fullmatch(entry["name"]):
            files[entry["name"]] = archive.required(entry["name"])
    return files, [f"Not with the archive, as too large for a page or lost: {', '.join(missing)}."] if missing else []


def _write_new(folder: Path, files: dict[str, bytes]) -> None:
    """Write all of them or, if that would change a file or follow a link, none."""
    for name, content in files.items():
        target = folder / name
        if not target.resolve().is_relative_to(folder.resolve()):
            raise InputError(f"{target} leads out of {folder} through a link. Choose another folder with -o.")
        is_there = target.is_file() and target.read_bytes() == content
        is_blocked = any(parent.is_file() for parent in target.parents)
        if is_blocked or (os.path.lexists(target) and not is_there):
            raise InputError(f"{target} would be overwritten. Move it, or choose another folder with -o.")
    for name, content in files.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_bytes(content)


def unpack(path: Path, output: Path | None) -> Unpacked:
    """Unpack the output folder or page at `path`. It runs nothing, and needs no input."""
    archive = Archive.read(path)
    lock = archive.lock
    folder = expanded(output) if output else Path(first_free("unpacked", os.path.lexists, "-"))
    sources, remarks = _sources(archive)
    tables, about_tables = _tables(archive)
    styles = {name: archive.text(file).encode() for name, file in zip(STYLE_FILES, lock["styles"], strict=False)}
    _write_new(folder, sources | styles | tables)

    remarks += about_tables
    inputs = [entry["name"] for entry in lock["inputs"] if not entry.get("carried")]
    if inputs:
        remarks.append(f"It needs these inputs, whose folder --path can name: {', '.join(inputs)}.")
    if lock["providers"]:
        remarks.append(
            f"It needs providers of its own, which no archive holds: give {', '.join(lock['providers'])} with -x."
        )
    command = ["partonlab", str(folder / RUNCARD)]
    if STYLE_FILES[1] in styles:
        command += ["--style", str(folder / STYLE_FILES[1])]
    return Unpacked(folder, remarks, shlex.join(command))
