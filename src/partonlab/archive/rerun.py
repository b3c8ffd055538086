"""`partonlab rerun`: an archive is run again, on the very inputs that it names and with its searches' outcomes."""

import logging
import tempfile
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any

from partonlab.actions._context import methods_for
from partonlab.archive.lockfile import PAGE, RUNCARD
from partonlab.archive.reading import Archive, has_checksum
from partonlab.archive.runcards import input_folders
from partonlab.archive.searches import locked_searches
from partonlab.archive.verdicts import Rerun
from partonlab.archive.writing import versions, write_report
from partonlab.demo.toys import TOYS
from partonlab.engine.scope import Defaults
from partonlab.engine.template import Templates
from partonlab.errors import InputError
from partonlab.files import InputFiles
from partonlab.run.figures import Look, with_png
from partonlab.run.output import OutputFolder
from partonlab.run.runs import Extensions, ReportRun, Resources, Runcard, Setup
from partonlab.sets.finding import Finder, download_set, open_folder
from partonlab.sets.fits.logs import fit_logs
from partonlab.sets.locks import Locks

log = logging.getLogger(__name__)

_NAMED_FILES = 3


def _difference(entry: Mapping[str, Any], path: Path) -> str | None:
    """How the input at `path` differs from the archived one."""
    try:
        if entry["kind"] != "file":
            files = open_folder(path, entry["name"]).files
            files = fit_logs(files) if entry["kind"] == "logs" else files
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
    kind = "file" if entry["kind"] == "file" else "set"
    paths = [path for request in (name, Path(name).name) for path in finder.candidates(kind, request)]
    yield from dict.fromkeys(paths)
    if finder.download and entry["kind"] == "set" and not paths:
        yield download_set(Path(name).name)


def _toy(entry: Mapping[str, Any]) -> Path:
    """Toys are fitted on each machine, so their last digit may differ. The results are still compared."""
    folder = TOYS.folder_of(entry["name"])
    log.info("Input %s: this machine's toy, %s", entry["name"], folder)
    return folder


def _carried(archive: Archive, entry: Mapping[str, Any], folder: Path) -> Path:
    """Take out of the archive a file that it carries."""
    name = Path(entry["name"]).name
    content = archive.carried_file(entry["carried"], str(entry["files"].get(name)))
    folder.mkdir()
    (folder / name).write_bytes(content)
    log.info("Input %s: from the archive", entry["name"])
    return folder / name


def _find_inputs(archive: Archive, finder: Finder, scratch: Path) -> dict[str, Path]:
    """The first copy of each input that has the archived checksums. Those that the archive carries go in `scratch`."""
    pinned = {}
    problems = []
    for number, entry in enumerate(archive.lock["inputs"]):
        name = entry["name"]
        if entry.get("carried"):
            pinned[name] = _carried(archive, entry, scratch / str(number))
            continue
        if name in TOYS.names and not any(finder.candidates("set", name)):
            pinned[name] = _toy(entry)
            continue
        passed_over = []
        for path in _candidates(entry, finder):
            difference = _difference(entry, path)
            if difference is None:
                pinned[name] = path
                break
            passed_over.append(difference)
        else:
            problems.append(f"{name} has changed: {passed_over[0]}." if passed_over else f"{name} is missing.")
            continue
        log.info("Input %s: %s", name, pinned[name])
        for difference in passed_over:
            log.warning("A nearer copy of %s was passed over because it differs: %s.", name, difference)
    if problems:
        hint = "Name the folder that holds the inputs with --path; --download fetches public sets."
        raise InputError("\n  ".join(["The inputs are not those of the archived run:", *problems, hint]))
    return pinned


def _say_what_changed(archive: Archive, extensions: Extensions) -> None:
    for name, files in extensions.files.items():
        checksum = archive.lock["modules"].get(name, {}).get("sha256")
        if checksum and not has_checksum(files.read(name), checksum):
            log.warning("%s is not the module that the archived run used: its checksum differs.", name)
    then = archive.lock["versions"]
    changed = [f"{name} {then[name]} → {now}" for name, now in versions().items() if then.get(name, now) != now]
    if changed:
        log.info("Versions since the archived run: %s", ", ".join(changed))


def _say_what_was_used(finished: Rerun) -> None:
    """Which searches were locked, and which toys are not quite the archived ones."""
    for was_locked, sentence in (
        (True, "Searches taken from the archive, which locks their outcome, and not run again: %s"),
        (False, "Searches run afresh, as the archive locks no outcome that still applies: %s"),
    ):
        subjects = [search.subject for search in finished.run.searches if search.was_locked == was_locked]
        names = sorted({f"{subject['set']} ({subject['method']})" for subject in subjects})
        if names:
            log.info(sentence, ", ".join(names))
    for name in finished.other_toys:
        log.warning("The toy %s is not byte for byte the archived one.", name)


def _setup(archive: Archive, inputs: dict[str, Path], extensions: Extensions) -> Setup:
    """That of the archived run."""
    lock = archive.lock
    methods = methods_for(extensions.registry)
    revised = [each.name for each in methods if lock["methods"].get(each.name, each.revision) != each.revision]
    return Setup(
        Finder([], TOYS, hashing=True, pinned=inputs),
        Look(archive.styles, with_png(lock["formats"])),
        extensions,
        Defaults(lock["defaults"]),
        Locks(searches=locked_searches(archive, revised)),
    )


def rerun(
    path: Path,
    folder: Path,
    input_paths: Sequence[str | Path],
    providers: Sequence[str],
    download: bool,
    resources: Resources,
) -> Rerun:
    """Rerun the output folder or page at `path` into `folder`, looking for its inputs in `input_paths` first."""
    archive = Archive.read(path)
    if archive.folder and OutputFolder(archive.folder).is_half_swapped:
        raise InputError(f"A run was killed while it wrote to {path}. The next run into that folder will finish it.")
    if archive.lock["providers"] and not providers:
        raise InputError(
            f"The run used providers of its own ({', '.join(archive.lock['providers'])}). A rerun never takes code "
            "from an archive: if you trust them, pass them with -x. `partonlab unpack` takes out any that it carries."
        )
    output = OutputFolder(folder, "rerun")
    output.protect(archive.paths())
    output.require_replaceable([PAGE])
    runcard = Runcard(archive.text(RUNCARD), Path(RUNCARD).name, Templates(archived=archive.templates), archive.carried)
    finder = Finder([*input_folders(input_paths), Path.cwd(), *archive.surroundings], TOYS, download)

    with tempfile.TemporaryDirectory() as scratch:
        setup = _setup(archive, _find_inputs(archive, finder, Path(scratch)), Extensions.load(providers))
        _say_what_changed(archive, setup.extensions)
        try:
            run = ReportRun(runcard, setup, output)
            write_report(run, resources)
        except InputError as error:
            error.message += (
                f"\n  The report was made by partonlab {archive.release}. If this one refuses it, that one may rerun "
                "it; `partonlab unpack` opens it in any case."
            )
            raise

    finished = Rerun(archive, Archive.read(output.path), run)
    _say_what_was_used(finished)
    return finished
