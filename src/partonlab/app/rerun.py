"""Running an archive again, on the inputs that it names and with the outcomes that its searches had."""

import logging
import tempfile
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from partonlab.app.archive import RUNCARD, Archive
from partonlab.app.figures import Look, with_png
from partonlab.app.inputs import find_inputs
from partonlab.app.locked import locked_searches
from partonlab.app.output import OutputFolder
from partonlab.app.packing import versions
from partonlab.app.reporting import ReportRun, Resources, Runcard
from partonlab.app.run import Extensions, Setting
from partonlab.app.starting import input_folders
from partonlab.app.verdicts.base import Case, Verdict
from partonlab.app.verdicts.judging import conclusion, judge
from partonlab.app.verdicts.revisions import release_of
from partonlab.demo.toys import TOYS
from partonlab.engine.scope import Defaults
from partonlab.engine.template import Templates
from partonlab.errors import InputError
from partonlab.files import expanded
from partonlab.report.text import first_free
from partonlab.sets.finding import Finder
from partonlab.sets.ledger import Ledger

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class Rerun:
    output: Path
    verdicts: list[Verdict]
    is_confirmed: bool
    conclusion: str


def _new_folder(archive: Archive, output: Path | None) -> Path:
    """Where the rerun goes, which is never over the archive that it checks."""
    if output is None:
        return Path(first_free("rerun", lambda name: Path(name).exists(), "-"))
    target = expanded(output).resolve()
    if target == archive.folder or target.is_relative_to(archive.folder / "input"):
        raise InputError(f"{output} holds the archive that is being checked. Choose a new folder with -o.")
    if archive.has_folder and (target / "sets").resolve() == (archive.folder / "sets").resolve():
        raise InputError(f"{output} shares its sets/ with the report that is being checked. Choose another with -o.")
    return output


def _ledger(archive: Archive) -> Ledger:
    """Format 1 locked no search, and all its methods were at their first revision."""
    first_revision = 1 if archive.lock["format"] == 1 else None
    return Ledger("", locked_searches(archive), archive.lock["methods"], first_revision, release_of(archive))


def _say_what_changed(archive: Archive) -> None:
    then = archive.lock["versions"]
    changed = [f"{name} {then[name]} → {now}" for name, now in versions().items() if then.get(name, now) != now]
    if changed:
        log.info("Versions since the archived run: %s", ", ".join(changed))


def _say_what_was_used(case: Case) -> None:
    """Which searches were locked, and which toys are not quite the archived ones."""
    for was_locked, sentence in (
        (True, "Searches taken from the archive, which locks their outcome, and not run again: %s"),
        (False, "Searches run afresh, as the archive locks no outcome that still applies: %s"),
    ):
        subjects = [search.subject for search in case.run.searches if search.was_locked == was_locked]
        names = sorted({f"{subject['set']} ({subject['method']})" for subject in subjects})
        if names:
            log.info(sentence, ", ".join(names))
    for cause in dict.fromkeys(refusal.cause for refusal in case.run.refusals.values()):
        log.warning("This release refuses part of what %s computed: %s", case.maker, cause)
    old = {entry["name"]: entry["files"] for entry in case.old.lock["inputs"]}
    for entry in case.new.lock["inputs"]:
        if entry["name"] in TOYS.names and entry["files"] != old.get(entry["name"]):
            log.warning("The toy %s is not byte for byte the archived one.", entry["name"])


def rerun(
    path: Path,
    output: Path | None,
    folders: Sequence[str | Path],
    providers: Sequence[str],
    download: bool,
    resources: Resources,
) -> Rerun:
    """Rerun the output folder or page at `path`, looking for its inputs in `folders` first."""
    archive = Archive.read(path)
    lock = archive.lock
    if archive.path.is_dir() and OutputFolder(archive.path).is_half_swapped:
        raise InputError(f"A run was killed while it wrote to {path}. The next run into that folder will finish it.")
    output = _new_folder(archive, output)
    if lock["providers"] and not providers:
        raise InputError(
            f"The run used providers of its own ({', '.join(lock['providers'])}). An archive holds no code: if you "
            "trust them, pass them with -x."
        )
    templates = Templates(archived={name: archive.text(file) for name, file in lock["templates"].items()})
    look = Look(tuple(map(archive.text, lock["styles"])), with_png(lock["formats"]))
    ledger = _ledger(archive)
    is_of_another_release = archive.release != versions()["partonlab"]
    searched = [*input_folders(folders), Path.cwd(), archive.folder, archive.folder.parent]

    with tempfile.TemporaryDirectory() as scratch:
        pinned = find_inputs(archive, Finder(searched, TOYS, download), Path(scratch))
        _say_what_changed(archive)
        carried = [entry["name"] for entry in lock["inputs"] if entry.get("carried")]
        runcard = Runcard(archive.text(RUNCARD), RUNCARD, templates, archive.path, carried)
        finder = Finder([], TOYS, hashing=True, pinned=pinned)
        defaults = Defaults(lock["defaults"])
        setting = Setting(finder, look, Extensions.load(providers), defaults, ledger, goes_on=is_of_another_release)
        try:
            run = ReportRun(runcard, setting, output)
            run.write(resources)
        except InputError as error:
            if is_of_another_release:
                error.message += f"\n  The report was made by partonlab {archive.release}, which may still rerun it."
            raise

    case = Case(archive, Archive.read(run.output.path), run)
    _say_what_was_used(case)
    verdicts = judge(case)
    return Rerun(output, verdicts, *conclusion(verdicts, archive.release))
