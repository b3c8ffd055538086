"""Running an archive again, on the inputs that it names."""

import logging
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any

from partonlab.app.archive import RUNCARD, Archive, versions
from partonlab.app.figures import Look, with_png
from partonlab.app.reporting import ReportRun, Resources, Runcard
from partonlab.app.run import Extensions, Setting
from partonlab.app.verdicts import Verdict, judge
from partonlab.demo import catalogue
from partonlab.demo.toys import TOYS
from partonlab.engine.scope import Defaults
from partonlab.engine.template import Templates
from partonlab.errors import InputError
from partonlab.files import InputFiles, expanded
from partonlab.report.text import first_free
from partonlab.sets.finding import Finder, open_folder
from partonlab.sets.lhapdf.download import download_set

log = logging.getLogger(__name__)


def _difference(entry: Mapping[str, Any], path: Path) -> str | None:
    """How the input at `path` differs from the archived one."""
    try:
        is_set = entry["kind"] == "set"
        files = (
            open_folder(path, entry["name"]).files
            if is_set
            else InputFiles("file", "", {Path(entry["name"]).name: path})
        )
        found, expected = files.checksums(), entry["files"]
    except InputError as error:
        return error.message.rstrip(".")
    changed = [str(name) for name in {**expected, **found} if found.get(name) != expected.get(name)]
    if not changed:
        return None
    more = f" and {len(changed) - 3} more" if len(changed) > 3 else ""
    return f"in {path}, the checksum differs for {', '.join(changed[:3])}{more}"


def _candidates(entry: Mapping[str, Any], finder: Finder) -> Iterator[Path]:
    name, found = entry["name"], False
    # Folders differ between machines, so the last part of a path is tried as well.
    for request in dict.fromkeys([name, Path(name).name]):
        for path in finder.candidates(entry["kind"], request):
            found = True
            yield path
    if finder.download and entry["kind"] == "set" and not found:
        yield download_set(Path(name).name)


def find_inputs(archive: Archive, finder: Finder) -> dict[str, Path]:
    """The first copy of each input that has the archived checksums."""
    pinned, problems = {}, []
    for entry in archive.lock["inputs"]:
        name, differences = entry["name"], []
        if name in catalogue.FITS and not any(finder.candidates("set", name)):
            # Toys are fitted on each machine, so their last digit may differ; the results are still compared.
            pinned[name] = catalogue.folder_of(name)
            if pinned[name].is_dir() and _difference(entry, pinned[name]):
                log.warning("The toy %s is not byte for byte the archived one.", name)
            continue
        for path in _candidates(entry, finder):
            if (difference := _difference(entry, path)) is None:
                pinned[name] = path
                break
            differences.append(difference)
        else:
            problems.append(f"{name} has changed: {differences[0]}." if differences else f"{name} is missing.")
    if problems:
        hint = "Name the folder that holds the inputs with --path; --download fetches public sets."
        raise InputError("\n  ".join(["The inputs are not those of the archived run:", *problems, hint]))
    return pinned


def _new_folder(archive: Archive, output: Path | None) -> Path:
    home = archive.folder
    if output is None:
        return Path(first_free("rerun", lambda name: Path(name).exists(), "-"))
    if expanded(output).resolve() == home or expanded(output).resolve().is_relative_to(home / "input"):
        raise InputError(f"{output} holds the archive that is being checked. Choose a new folder with -o.")
    return output


def rerun(
    path: Path,
    output: Path | None,
    folders: Sequence[Path],
    providers: Sequence[str],
    download: bool,
    resources: Resources,
) -> tuple[Path, list[Verdict]]:
    archive = Archive.read(expanded(path))
    lock, output = archive.lock, _new_folder(archive, output)
    if lock["providers"] and not providers:
        names = ", ".join(map(str, lock["providers"]))
        raise InputError(
            f"The run used providers of its own ({names}). An archive holds no code: if you trust them, pass "
            "them with -x."
        )
    home = archive.folder
    pinned = find_inputs(
        archive,
        Finder([*(expanded(folder) for folder in folders), Path.cwd(), home, home.parent], TOYS, download),
    )
    then = lock["versions"]
    if changed := [f"{name} {then[name]} → {now}" for name, now in versions().items() if then.get(name, now) != now]:
        log.info("Versions since the archived run: %s", ", ".join(changed))
    templates = Templates(archived={name: archive.text(file) for name, file in lock["templates"].items()})
    look = Look(tuple(map(archive.text, lock["styles"])), with_png(lock["formats"]))
    finder = Finder([], TOYS, hashing=True, pinned=pinned)
    setting = Setting(finder, look, Extensions.load(providers), Defaults(lock["defaults"]))
    run = ReportRun(Runcard(archive.text(RUNCARD), RUNCARD, templates, archive.path), setting, output)
    run.write(resources)
    return output, judge(archive, Archive.read(run.output.path))
