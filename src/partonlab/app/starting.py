"""Starting a report from a runcard's file, which may be the copy in an earlier report's `input/`."""

import logging
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

from partonlab.app.archive import LOCKFILE, Archive
from partonlab.app.figures import Look
from partonlab.app.output import OutputFolder
from partonlab.app.reporting import ReportRun, Runcard
from partonlab.app.run import Extensions, Setting
from partonlab.demo.toys import TOYS
from partonlab.engine.template import Templates
from partonlab.errors import InputError
from partonlab.files import expanded, read_text
from partonlab.sets.finding import Finder

log = logging.getLogger(__name__)


def input_folders(folders: Sequence[str | Path]) -> list[Path]:
    """The folders that `--path` names."""
    for folder in folders:
        if not expanded(folder).is_dir():
            raise InputError(f"Cannot look for inputs in {folder}: it is not a folder.")
    return [expanded(folder).absolute() for folder in folders]


def _archive_beside(runcard: Path) -> Archive | None:
    """The archive whose `input/` holds this runcard, if that is where it lies."""
    folder = runcard.resolve().parent
    return Archive.read(folder) if (folder / LOCKFILE).is_file() and (folder / "style.mplstyle").is_file() else None


def report_run(
    runcard: Path,
    output: Path,
    look: Look,
    extensions: Extensions,
    folders: Sequence[str | Path] = (),
    download: bool = False,
    is_dry: bool = False,
) -> ReportRun:
    """The checked run of a runcard. Inputs are sought in `folders`, then beside it, then in the current folder."""
    path = expanded(runcard)
    if not is_dry:
        OutputFolder(output).recover()  # the runcard itself may be among what a killed run was moving
    if path.is_dir() or path.suffix == ".html":
        raise InputError(
            f"{path} is not a runcard. To check a report, use `partonlab rerun {path}`; to work on it, "
            f"`partonlab unpack {path}`."
        )
    text = read_text(path)
    beside = [path.absolute().parent, Path.cwd()]
    searched = [*input_folders(folders), *beside]
    archived: dict[str, str] = {}
    carried: list[str] = []
    archive = _archive_beside(path)
    if archive:
        log.info("Using the templates and styles that were archived beside %s", runcard)
        archived = {name: archive.text(file) for name, file in archive.lock["templates"].items()}
        styles = [archive.text(name) for name in archive.lock["styles"]]
        look = replace(look, styles=(*styles[:1], *(look.styles[1:] or styles[1:])))
        carried = [entry["name"] for entry in archive.lock["inputs"] if entry.get("carried")]
        searched += [archive.folder, archive.folder.parent]
    finder = Finder(searched, TOYS, download, hashing=not is_dry, fits_toys=not is_dry)
    card = Runcard(text, str(runcard), Templates(beside, archived), path, carried)
    return ReportRun(card, Setting(finder, look, extensions), output)
