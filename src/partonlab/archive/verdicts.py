"""Whether a rerun reproduced its report, by one rule.

Every file and the page have their checksum; numbers agree within rounding; and when the build, the renderer and the
numbers are the same, so is the page.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from enum import IntEnum
from functools import cached_property
from pathlib import Path

from partonlab.archive.lockfile import PAGE, name_of_input, sample_path
from partonlab.archive.reading import Archive, has_checksum, with_plain_lines
from partonlab.archive.tables import CsvTable, compare, largest_change
from partonlab.archive.writing import sampled_rows
from partonlab.engine.graph import Task
from partonlab.engine.registry import revision_of
from partonlab.files import in_threads, joint_checksum, sha256
from partonlab.run.results import Result, ResultKind
from partonlab.run.runs import ReportRun
from partonlab.run.tasks import of_type, sets_of
from partonlab.sets.derived import DerivedSet

# Toys are fitted on each machine, and are themselves equal only to nine digits.
_SLACK_FOR_OTHER_TOYS = 100
_NAMED = 5  # of a list of results


class Status(IntEnum):
    """From the best to the worst."""

    REPRODUCED = 0
    REVISED = 1  # it differs, and so does the revision of a method or an action behind it
    NOT_COMPARED = 2
    DIFFERENT = 3


@dataclass(frozen=True)
class Verdict:
    """One line of a rerun's answer."""

    name: str
    status: Status
    text: str
    is_result: bool = True  # false for the page, and for other files that only show or describe results

    def __str__(self) -> str:
        return f"{self.name}: {self.text}"


def _listed(names: Sequence[str]) -> str:
    more = f" and {len(names) - _NAMED} more" if len(names) > _NAMED else ""
    return ", ".join(names[:_NAMED]) + more


def _set_checksum(folder: Path) -> str:
    """Of a set's files, whatever their line ends. Hidden files are a file manager's."""
    paths = [path for path in folder.glob("[!.]*") if path.is_file()]
    checksums = in_threads(lambda path: sha256(with_plain_lines(path.read_bytes())), paths)
    return joint_checksum({path.name: checksum for path, checksum in zip(paths, checksums, strict=True)})


def _set_on_disk(archive: Archive, result: Result) -> Path | None:
    """The folder of a written set, if it is at hand."""
    return archive.folder / result.path if archive.folder and (archive.folder / result.path).exists() else None


def _edits(archive: Archive) -> dict[str, str]:
    """For each file that is not as its run wrote it, which of its copies that is. A missing copy says nothing."""
    checksums = archive.lock["files"] | {result.path: checksum for result, checksum in archive.results.items()}
    edits = {}
    for path, checksum in checksums.items():
        for copy, content in (("the page's copy", archive.in_page.get(path)), ("the file", archive.on_disk(path))):
            if content is not None and not has_checksum(content, checksum):
                edits[path] = copy
    for result, checksum in archive.results.items():
        folder = _set_on_disk(archive, result) if result.kind is ResultKind.SET else None
        if folder and _set_checksum(folder) != checksum:
            edits[result.path] = "the set on disk"
    return edits


@dataclass(frozen=True)
class Rerun:
    """An archive, and the run that repeated it."""

    old: Archive
    new: Archive
    run: ReportRun

    @cached_property
    def other_toys(self) -> list[str]:
        """The inputs that are not byte for byte the archived ones. A rerun starts only if they are all toys."""
        archived = {name_of_input(entry): entry["files"] for entry in self.old.lock["inputs"]}
        return [
            entry["name"]
            for entry in self.new.lock["inputs"]
            if not archived.get(name_of_input(entry), {}).items() <= entry["files"].items()
        ]

    @cached_property
    def _other_making(self) -> str | None:
        """Why the same numbers need not give the same page and pictures; None if they must."""
        old = self.old.lock
        new = self.new.lock
        if self.old.release != self.new.release:
            return f"partonlab {self.old.release} made it"
        if old["build"] != new["build"]:
            return f"another build of partonlab {self.old.release} made it"
        if (old["versions"], old["renderer"]) != (new["versions"], new["renderer"]):
            return "it was made with other libraries or fonts"
        return "it was made from another machine's toys" if self.other_toys else None

    def verdicts(self) -> list[Verdict]:
        """One for each result, for the page, and for any other file that was edited; the worst last."""
        edits = _edits(self.old)
        verdicts = [
            Verdict(path, Status.DIFFERENT, f"{copy} was edited after its run", is_result=False)
            for path, copy in edits.items()
        ]
        verdicts += [self._judge(result) for result in self.old.results if result.path not in edits]
        verdicts += self._judge_additions()
        verdicts.append(self._judge_page())
        return sorted(verdicts, key=lambda verdict: verdict.status)

    def _task_of(self, result: Result) -> Task | None:
        """The task of the rerun that gave a result or, going by its name, would have given it."""
        presenter = self.run.presenter
        if result in presenter.results:
            return presenter.results[result]
        tasks = [task for task, stem in presenter.stems.items() if f"{result.name}_".startswith(f"{stem}_")]
        return max(tasks, key=lambda task: len(presenter.stems[task]), default=None)

    @cached_property
    def _locked_methods(self) -> set[str]:
        """Those whose every search came from the archive. What follows is plain algebra, and must reproduce."""
        locked = {search.subject["method"] for search in self.run.searches if search.was_locked}
        return locked - {search.subject["method"] for search in self.run.searches if not search.was_locked}

    def _revisions(self, result: Result) -> str:
        """The methods and actions behind a result whose revision is not the archived one, in words."""
        found = set()
        for task in of_type(Task, self._task_of(result)):
            found.add((task.name, self.old.lock["actions"].get(task.name, 1), revision_of(task.function)))
            # A positive centre is not locked: it is found by the method as that now is.
            definitions = [pdf.definition for pdf in sets_of(task) if isinstance(pdf, DerivedSet)]
            afresh = {each.method.name for each in definitions if each.options.get("positive")}
            for name, revision in self.run.methods[task].items():
                if name not in self._locked_methods - afresh:
                    found.add((name, self.old.lock["methods"].get(name, revision), revision))
        return "; ".join(f"{name} is now revision {new}, not {old}" for name, old, new in sorted(found) if old != new)

    def _differing(self, result: Result, how: str) -> Verdict:
        """The verdict on a result that the rerun does not find again."""
        revisions = self._revisions(result)
        if revisions:
            text = f"revised since partonlab {self.old.release} ({revisions}): {how}"
            return Verdict(result.path, Status.REVISED, text)
        return Verdict(result.path, Status.DIFFERENT, f"different: {how}")

    def _judge(self, result: Result) -> Verdict:
        """The verdict on a result of the archive, whose copies are as their run wrote them."""
        if result not in self.new.results:
            return self._differing(result, "the rerun does not give it")
        is_absent = result.kind is ResultKind.SET and not _set_on_disk(self.old, result)
        remark = " (its files are not with the archive, so this is of the set that the run wrote)" if is_absent else ""
        if self.old.results[result] == self.new.results[result]:
            return Verdict(result.path, Status.REPRODUCED, f"identical{remark}")
        if result.kind is not ResultKind.PICTURE:
            return self._judge_numbers(result, remark)
        if self._other_making:
            return Verdict(
                result.path, Status.NOT_COMPARED, f"not compared: it has no numbers, and {self._other_making}"
            )
        return self._differing(result, "the rerun draws another picture")

    def _judge_numbers(self, result: Result, remark: str) -> Verdict:
        """For a result whose checksum is not the rerun's. Of a large table a page has only some rows."""
        archived = self.old.file(result.numbers_path)
        sample = self.old.file(sample_path(result.numbers_path))
        found = self.new.required(result.numbers_path)
        if archived:
            old = CsvTable.read(archived)
        elif sample:
            old = CsvTable.read(sample)
            found = sampled_rows(found, old.length)
        else:
            return self._differing(result, f"{result.numbers_path} is missing, so by how much is not known")
        new = CsvTable.read(found)
        among = "" if archived else f" (of the {old.length} rows that the page has; its folder has the rest)"

        difference = compare(old, new, _SLACK_FOR_OTHER_TOYS if self.other_toys else 1)
        if difference:
            largest = largest_change(old, new)
            return self._differing(result, f"{difference}{among}" + (f"; {largest[1]}" if largest else ""))
        status = Status.REPRODUCED if archived else Status.NOT_COMPARED
        return Verdict(result.path, status, f"equal within rounding{among}{remark}")

    def _judge_additions(self) -> list[Verdict]:
        """For what the lockfile does not list. Another build may give more, but the report cannot show more."""
        verdicts = []
        unlisted = []
        for result in self.new.results:
            if result in self.old.results or not self.old.records(result):
                continue
            if result.path in self.old.in_page:
                verdicts.append(Verdict(result.path, Status.DIFFERENT, "on the page, but not in its lockfile"))
            elif self.old.lock["build"] == self.new.lock["build"]:
                verdicts.append(self._differing(result, "only the rerun gives it"))
            else:
                unlisted.append(result.path)
        if unlisted:
            text = f"not compared, as the archive has no record of them: {_listed(unlisted)}"
            verdicts.append(Verdict("further results", Status.NOT_COMPARED, text, is_result=False))
        return verdicts

    def _judge_page(self) -> Verdict:
        """The page must be as its run wrote it and, if it was made in the same way, as the rerun writes it."""

        def verdict(status: Status, text: str) -> Verdict:
            return Verdict(PAGE, status, text, is_result=False)

        seal = self.old.lock["seal"]
        if self.old.page is None:
            if self.old.on_disk(PAGE) is None:
                return verdict(Status.NOT_COMPARED, "not compared: it is missing")
            return verdict(Status.DIFFERENT, "damaged: its archive cannot be read")
        if seal is None:
            text = "compared by its numbers only. It has no seal, so an edit of its text, cells or pictures is not seen"
            return verdict(Status.NOT_COMPARED, text)
        if self.old.page.seal != seal:
            return verdict(Status.DIFFERENT, "the page was edited after its run")
        if seal == self.new.lock["seal"]:
            return verdict(Status.REPRODUCED, "identical")
        cause = self._other_making
        if cause is None and self.old.results == self.new.results:
            return verdict(
                Status.DIFFERENT, "different: the rerun's page is another, although its numbers are the same"
            )
        cause = cause or "not all of those are identical"
        return verdict(Status.NOT_COMPARED, f"as its run wrote it, and compared by its numbers only, since {cause}")


def conclusion(verdicts: Sequence[Verdict], release: str) -> tuple[bool, str]:
    """Whether the rerun vouches for the report, and a few sentences that say how far."""
    results = [verdict.status for verdict in verdicts if verdict.is_result]
    reproduced = results.count(Status.REPRODUCED)
    revised = results.count(Status.REVISED)
    different = [verdict.name for verdict in verdicts if verdict.status is Status.DIFFERENT]
    not_compared = [verdict.name for verdict in verdicts if verdict.status is Status.NOT_COMPARED]
    if different:
        return False, f"NOT reproduced: {_listed(different)}. The report was made by partonlab {release}."
    if not results:
        return False, "NOT confirmed: the report has no result to compare."
    if reproduced == 0:
        sentences = [f"NOT confirmed: none of its {len(results)} results could be shown to reproduce."]
    elif reproduced == len(results):
        sentences = [f"Reproduced: all {len(results)} results."]
    else:
        sentences = [f"Reproduced: {reproduced} of {len(results)} results."]
    if revised:
        sentences.append(f"Revised since the report was made: {revised}. To reproduce those, use partonlab {release}.")
    if not_compared:
        sentences.append(f"Not compared in full: {_listed(not_compared)}.")
    return reproduced > 0, " ".join(sentences)
