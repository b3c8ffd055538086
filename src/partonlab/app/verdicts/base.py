"""A verdict, and the two runs that it is about."""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from enum import IntEnum
from functools import cached_property

from partonlab.app.archive import Archive
from partonlab.app.reporting import ReportRun
from partonlab.app.verdicts.revisions import Change, changes_since
from partonlab.engine.graph import Task

# Toys are fitted on each machine, and are themselves equal only to nine digits.
_SLACK_FOR_OTHER_TOYS = 100


class Status(IntEnum):
    """From the best to the worst."""

    REPRODUCED = 0
    REVISED = 1  # it differs as far as a recorded change of partonlab allows
    NOT_COMPARED = 2
    DIFFERENT = 3


@dataclass(frozen=True)
class Verdict:
    name: str
    status: Status
    text: str
    details: Sequence[str] = ()
    is_result: bool = True  # false for a page or a picture that only shows other results
    is_identical: bool = False  # byte for byte, and not just within rounding

    def __str__(self) -> str:
        return "\n    ".join([f"{self.name}: {self.text}", *self.details])


@dataclass(frozen=True)
class Case:
    """An archive and its rerun."""

    old: Archive
    new: Archive
    run: ReportRun

    @property
    def slack(self) -> float:
        """The factor on what counts as rounding. Of the inputs, only toys can differ by now."""
        old, new = ({entry["name"]: entry["files"] for entry in each.lock["inputs"]} for each in (self.old, self.new))
        shared = [(old[name].get(file), checksum) for name in old.keys() & new for file, checksum in new[name].items()]
        return 1 if all(before in (None, now) for before, now in shared) else _SLACK_FOR_OTHER_TOYS

    @property
    def is_same_program(self) -> bool:
        """Whether the archive was written by this very partonlab, so that even its wording and layout must agree."""
        return (self.old.release, self.old.lock.get("build")) == (self.new.release, self.new.lock["build"])

    @property
    def maker(self) -> str:
        """What wrote the archive, in words."""
        if self.old.release == self.new.release and not self.is_same_program:
            return f"another build of partonlab {self.old.release}"
        return f"partonlab {self.old.release}"

    @cached_property
    def _tasks_by_stem(self) -> list[tuple[str, Task]]:
        return sorted(((stem, task) for task, stem in self.run.presenter.stems.items()), key=lambda pair: -len(pair[0]))

    def task_of(self, path: str) -> Task | None:
        """The task of the rerun that made a file of the report, or that would have made it."""
        if path in self.run.set_writers:
            return self.run.set_writers[path]
        if path in self.run.presenter.origins:
            return self.run.presenter.origins[path]
        name = path.rpartition("/")[2].rpartition(".")[0]
        return next((task for stem, task in self._tasks_by_stem if f"{name}_".startswith(f"{stem}_")), None)

    def refusal_of(self, path: str) -> str | None:
        """Why a file of the archive was not made again, if the rerun refused anything.

        A set or a closing table is not named after a tag, so any of the refusals may be its cause.
        """
        name = path.rpartition("/")[2].rpartition(".")[0]
        refusals = self.run.refusals
        own = [stem for stem in refusals if f"{name}_".startswith(f"{stem}_")]
        stems = [max(own, key=len)] if own else refusals
        return " ".join(dict.fromkeys(refusals[stem].cause for stem in stems)) or None

    def revised_methods(self, task: Task | None) -> list[str]:
        """The methods that a task depends on and that gave other sets in the archived run, in words."""
        revised = self.run.revised_methods(task) if task else {}
        return [f"{name} is now revision {new}, not {old}" for name, (old, new) in sorted(revised.items())]

    def changes(self, task: Task | None) -> list[Change]:
        """The recorded changes to partonlab's own actions that reach a task, since the archived run."""
        return changes_since(self.old, task) if task else []

    def wholly_revised(self, task: Task | None) -> list[str]:
        """The reasons for which anything that a task gives may differ, and not just some of its columns."""
        return self.revised_methods(task) + [change.what for change in self.changes(task) if change.is_unlimited]

    def revised(self, name: str, reasons: Sequence[str], size: str) -> Verdict:
        """The verdict on a result that differs for these reasons. `size` says by how much."""
        size = re.sub("^different", "changed", size)
        return Verdict(name, Status.REVISED, f"revised since {self.maker} ({'; '.join(reasons)}): {size}")
