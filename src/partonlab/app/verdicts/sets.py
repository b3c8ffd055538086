"""The verdicts on written sets: the files on disk against the lockfile, and then against the rerun's."""

import re
import tarfile
from pathlib import Path

import numpy as np

from partonlab.app.application import sets_of
from partonlab.app.archive import Archive, set_summary_name, with_plain_lines
from partonlab.app.verdicts.base import Case, Status, Verdict
from partonlab.app.verdicts.results import judge_difference
from partonlab.app.verdicts.revisions import release_of
from partonlab.app.verdicts.tables import Table, compare
from partonlab.arrays import Array
from partonlab.errors import InputError
from partonlab.files import in_threads, joint_checksum, sha256
from partonlab.sets.base import PdfSet
from partonlab.sets.finding import open_folder
from partonlab.sets.lhapdf.interpolation import Domain

TARBALL = ".tar.gz"
_KNOT_SUMS = re.compile(r"(x|flavour)_.*")  # the columns of a summary that change with the knots alone
_WRITER_REVISED = (0, 2, 0)  # headers were completed, and grids pruned
# A set whose members move further than this, in units of σ, is another set. Other knots move them by the tolerances
# of both writers; on the same knots only the last digit that is written can differ.
_OTHER_KNOTS_SIGMAS = 0.2
_SAME_KNOTS_SIGMAS = 0.02
_NEGLIGIBLE = 1e-3  # of the largest value of a flavour, or of its own: σ counts as at least this


def folder_of(archive: Archive, name: str) -> Path | None:
    """Where a written set or its tarball is, if it is at hand."""
    is_plain = re.fullmatch(r"sets/\w[\w.+-]*", name)
    path = archive.folder / name
    return path if is_plain and archive.has_folder and path.exists() else None


def _checksums(folder: Path) -> dict[str, str]:
    """Of a set's files, whatever their line ends. Hidden files are a file manager's."""
    paths = sorted(path for path in folder.iterdir() if path.is_file() and not path.name.startswith("."))
    checksums = in_threads(lambda path: sha256(with_plain_lines(path.read_bytes())), paths)
    return {path.name: checksum for path, checksum in zip(paths, checksums, strict=True)}


def _alteration(case: Case, name: str, folder: Path) -> str | None:
    """How the set on disk differs from what its run wrote."""
    found = _checksums(folder) if folder.is_dir() else {}
    checksum = case.old.lock["results"][name]
    if joint_checksum(found) == checksum:
        return None
    expected = _checksums(case.new.folder / name)
    problems = [f"{file} is missing" for file in expected if file not in found]
    if checksum == case.new.lock["results"][name]:
        problems += [f"{file} differs" for file in expected if found.get(file, expected[file]) != expected[file]]
    problems += [f"{file} was added" for file in found if file not in expected]
    more = f" and {len(problems) - 3} more" if len(problems) > 3 else ""
    return "the set on disk was altered after its run" + (f": {', '.join(problems[:3])}{more}" if problems else "")


def _probed(first: PdfSet, second: PdfSet) -> tuple[Array, Array]:
    """Both sets as [member, scale, flavour, x], at points that both have and that are no one's knots."""
    domain = Domain.common([first.domain, second.domain])
    low = max(domain.xmin, 1e-4)
    x = np.geomspace(low, max(low, min(domain.xmax, 0.6)), 25)[1:-1]
    scales = np.geomspace(domain.qmin, min(domain.qmax, max(1000, domain.qmin)), 5)[1:-1]
    codes = sorted({*first.flavours, *second.flavours})
    requests = [(x, float(q)) for q in scales]
    return np.stack(list(first.scan(codes, requests)), axis=1), np.stack(list(second.scan(codes, requests)), axis=1)


def distance(old_folder: Path, new_folder: Path) -> tuple[float, str]:
    """The most that any member moved, in units of the old σ, and in words how the centre and σ changed."""
    old = open_folder(old_folder, old_folder.name)
    new = open_folder(new_folder, new_folder.name)
    before, after = _probed(old, new)
    centre = old.errors.central(before)
    floor = _NEGLIGIBLE * np.maximum(np.abs(centre), _NEGLIGIBLE * np.abs(centre).max()) + np.finfo(float).tiny
    has_sigma = old.kind != "unknown" and min(old.errors.count, new.errors.count) > (old.kind == "replicas")
    old_sigma = old.errors.sigma(before) if has_sigma else 0 * centre
    new_sigma = new.errors.sigma(after) if has_sigma else 0 * centre
    unit = np.maximum(old_sigma, floor)
    shift = np.abs(new.errors.central(after) - centre) / unit
    widening = np.abs(new_sigma - old_sigma) / unit
    text = f"its centre moves by up to {shift.max():.2g}σ and its σ by up to {100 * widening.max():.2g}%"
    if before.shape != after.shape:
        return np.inf, f"{len(after)} members, not {len(before)}; {text}"
    return float((np.abs(after - before) / unit).max()), text


def _distance(case: Case, name: str, folder: Path | None) -> tuple[float, str] | None:
    try:
        return distance(folder, case.new.folder / name) if folder else None
    except InputError as error:
        return np.inf, error.message.rstrip(".")


def _has_several_grids(case: Case, name: str) -> bool:
    """Whether a set is made from members that are clipped or on different knots, so the writer chose its knots."""
    stored = [pdf for pdf in sets_of(case.task_of(name)) if not pdf.sources]
    layouts = [layout for pdf in stored for layout in pdf.own_layouts()]
    grids = {(layout.x.tobytes(), layout.q.tobytes()) for layout in layouts}
    return len(grids) > 1 or any(pdf.is_clipped for pdf in stored)


def _judge_other_knots(case: Case, name: str, folder: Path | None, old: Table, new: Table) -> Verdict | None:
    """For a set whose summary differs only in its sums over knots, if the writer now picks other knots for it."""
    is_same, _ = compare(old.without(lambda column: bool(_KNOT_SUMS.fullmatch(column))), new, case.slack)
    if not is_same or release_of(case.old) >= _WRITER_REVISED or not _has_several_grids(case, name):
        return None
    measured = _distance(case, name, folder)
    if measured is None:
        text = (
            f"values not compared: {case.maker} wrote it on other knots, and the page has only its sums over those. "
            "Its members, weights and α_s agree; rerun the output folder to compare the rest"
        )
        return Verdict(name, Status.NOT_COMPARED, text)
    worst, text = measured
    if worst > _OTHER_KNOTS_SIGMAS:
        return Verdict(name, Status.DIFFERENT, f"different: a member moves by {worst:.2g}σ; {text}")
    return case.revised(name, ["it is written on other knots"], text)


def judge_set(case: Case, name: str) -> Verdict:
    """The verdict on one set that both runs list."""
    folder = folder_of(case.old, name)
    alteration = _alteration(case, name, folder) if folder else None
    if alteration:
        return Verdict(name, Status.DIFFERENT, alteration)
    absent = "" if folder else " (its files are not with the archive, so this is of the set that the run wrote)"
    if case.old.lock["results"][name] == case.new.lock["results"][name]:
        return Verdict(name, Status.REPRODUCED, f"identical{absent}")

    summary = f"input/{set_summary_name(name.removeprefix('sets/'))}"
    content = case.old.file(summary)
    if content is None:
        return Verdict(name, Status.DIFFERENT, f"different, and {summary} is missing, so by how much is unknown")
    old = Table.read(content)
    new = Table.read(case.new.file(summary) or b"")
    verdict = judge_difference(case, name, old, new)
    if verdict.status is Status.DIFFERENT:
        return _judge_other_knots(case, name, folder, old, new) or verdict

    measured = _distance(case, name, folder)
    if verdict.status is Status.REVISED:
        task = case.task_of(name)
        reasons = case.revised_methods(task) + [change.what for change in case.changes(task)]
        return case.revised(name, reasons, measured[1]) if measured else verdict
    if measured and measured[0] > _SAME_KNOTS_SIGMAS:
        return Verdict(name, Status.DIFFERENT, f"different: a member moves by {measured[0]:.2g}σ; {measured[1]}")
    remark = "" if case.is_same_program else f"; {case.maker} may have worded its headers otherwise"
    return Verdict(name, Status.REPRODUCED, f"{verdict.text}{remark}{absent}")


def _packed_checksum(path: Path) -> str | None:
    """The checksum of the set within a tarball. Nothing is extracted to disk."""
    try:
        with tarfile.open(path, "r:gz") as tarball:
            streams = ((Path(entry.name).name, tarball.extractfile(entry)) for entry in tarball if entry.isfile())
            return joint_checksum({file: sha256(stream.read()) for file, stream in streams if stream})
    except (tarfile.TarError, OSError, EOFError):
        return None


def judge_tarball(case: Case, name: str, of_set: Verdict) -> Verdict:
    """A tarball is as good as the set in it, whose verdict is `of_set`."""
    path = folder_of(case.old, name)
    checksum = case.old.lock["results"][name]
    if path and (not path.is_file() or sha256(path.read_bytes()) != checksum):
        return Verdict(name, Status.DIFFERENT, "the file on disk was altered after its run")
    if checksum == case.new.lock["results"][name]:
        return Verdict(name, Status.REPRODUCED, "identical")
    if path and _packed_checksum(path) != case.old.lock["results"].get(of_set.name):
        return Verdict(name, Status.DIFFERENT, f"it does not hold {of_set.name}")
    return Verdict(name, of_set.status, f"as {of_set.name}, which it holds")
