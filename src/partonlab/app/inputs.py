"""Finding, for a rerun, the very inputs that an archive names."""

import logging
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any

from partonlab.app.archive import Archive, has_checksum, with_plain_lines
from partonlab.demo import fits
from partonlab.errors import InputError
from partonlab.files import InputFiles
from partonlab.sets.finding import Finder, download_set, open_folder

log = logging.getLogger(__name__)

_NAMED_FILES = 3


def _difference(entry: Mapping[str, Any], path: Path) -> str | None:
    """How the input at `path` differs from the archived one."""
    try:
        if entry["kind"] == "set":
            files = open_folder(path, entry["name"]).files
        else:
            files = InputFiles("file", "", {Path(entry["name"]).name: path})
        found = files.checksums()
    except InputError as error:
        return error.message.rstrip(".")
    expected = entry["files"]
    changed = [str(name) for name in {**expected, **found} if found.get(name) != expected.get(name)]
    if not changed:
        return None
    more = f" and {len(changed) - _NAMED_FILES} more" if len(changed) > _NAMED_FILES else ""
    is_shared = changed[0] in found and changed[0] in expected
    has_other_line_ends = is_shared and has_checksum(files.read(changed[0]), expected[changed[0]])
    cause = " (its lines now end in CRLF, as git on Windows makes them)" if has_other_line_ends else ""
    return f"in {path}, the checksum differs for {', '.join(changed[:_NAMED_FILES])}{more}{cause}"


def _candidates(entry: Mapping[str, Any], finder: Finder) -> Iterator[Path]:
    """Each copy of an input, the nearest first."""
    name = entry["name"]
    # Folders differ between machines, so the last part of a path is tried as well.
    paths = [path for request in (name, Path(name).name) for path in finder.candidates(entry["kind"], request)]
    yield from dict.fromkeys(paths)
    if finder.download and entry["kind"] == "set" and not paths:
        yield download_set(Path(name).name)


def _toy(entry: Mapping[str, Any]) -> Path:
    """Toys are fitted on each machine, so their last digit may differ. The results are still compared."""
    folder = fits.folder_of(entry["name"])
    log.info("Input %s: this machine's toy, %s", entry["name"], folder)
    return folder


def _carried(archive: Archive, entry: Mapping[str, Any], folder: Path) -> Path:
    """Take out of the archive a file that it carries, as it does the arrays that were given from Python."""
    content = with_plain_lines(archive.required(entry["name"]))
    name = Path(entry["name"]).name
    if not has_checksum(content, str(entry["files"].get(name))):
        raise InputError(f"input/{entry['name']} in {archive.path} was changed after its run.")
    folder.mkdir()
    (folder / name).write_bytes(content)
    log.info("Input %s: from the archive", entry["name"])
    return folder / name


def find_inputs(archive: Archive, finder: Finder, scratch: Path) -> dict[str, Path]:
    """The first copy of each input that has the archived checksums. Those that the archive carries go in `scratch`."""
    pinned = {}
    problems = []
    for number, entry in enumerate(archive.lock["inputs"]):
        name = entry["name"]
        if entry.get("carried"):
            pinned[name] = _carried(archive, entry, scratch / str(number))
            continue
        if name in fits.FITS and not any(finder.candidates("set", name)):
            pinned[name] = _toy(entry)
            continue
        passed_over = []
        for path in _candidates(entry, finder):
            difference = _difference(entry, path)
            if difference is None:
                pinned[name] = path
                break
            passed_over.append(difference)
        if name not in pinned:
            problems.append(f"{name} has changed: {passed_over[0]}." if passed_over else f"{name} is missing.")
            continue
        log.info("Input %s: %s", name, pinned[name])
        for difference in passed_over:
            log.warning("A nearer copy of %s was passed over because it differs: %s.", name, difference)
    if problems:
        hint = "Name the folder that holds the inputs with --path; --download fetches public sets."
        raise InputError("\n  ".join(["The inputs are not those of the archived run:", *problems, hint]))
    return pinned
