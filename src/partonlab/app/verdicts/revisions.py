"""The changes to partonlab's own actions that give other results for the same runcard.

An old archive's result may differ only as far as an entry here, or a method's `revision`, allows. So each entry is as
narrow as it can be: whatever it does not cover must still reproduce.
"""

import re
from collections.abc import Callable
from dataclasses import dataclass

from partonlab.app.application import of_type
from partonlab.app.archive import Archive
from partonlab.engine.graph import Task, is_shipped

_FIRST_RELEASE_OF_FORMAT = {1: (0, 1, 0), 2: (0, 2, 0)}


@dataclass(frozen=True)
class Change:
    release: tuple[int, int, int]  # the first with the change
    what: str  # for the verdict
    actions: str  # a pattern for their names
    columns: str = ".*"  # a pattern for the CSV columns that may differ
    adds_rows: bool = False  # rows are then matched by their first cell
    applies: Callable[[Task], bool] = lambda task: True

    def reaches(self, task: Task) -> bool:
        """Whether the task is one of these actions, or takes the result of one."""
        steps = [step for step in of_type(Task, task) if is_shipped(step.function)]
        return any(re.fullmatch(self.actions, step.name) and self.applies(step) for step in steps)

    def excuses(self, column: str) -> bool:
        return bool(re.fullmatch(self.columns, column))


NO_COLUMN = "(?!)"
CHANGES = [
    Change(
        (0, 2, 0),
        "it has rows for the photon and the number of flavours",
        "combination_criteria_table",
        NO_COLUMN,
        adds_rows=True,
    ),
]


def release_of(archive: Archive) -> tuple[int, ...]:
    """As numbers. No archive counts as older than its format."""
    numbers = tuple(int(part) for part in re.findall(r"\d{1,9}", archive.release)[:3])
    return max(numbers, _FIRST_RELEASE_OF_FORMAT.get(archive.lock["format"], ()))


def changes_since(archive: Archive, task: Task) -> list[Change]:
    return [change for change in CHANGES if release_of(archive) < change.release and change.reaches(task)]
