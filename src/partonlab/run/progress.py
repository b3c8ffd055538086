"""Showing that a run is at work: a bar on a terminal, and otherwise a line for each long step, as in a batch log."""

import logging
import sys
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, contextmanager
from typing import TypeAlias

from partonlab.engine.graph import Task
from partonlab.run.tasks import written_by

log = logging.getLogger(__name__)

# Called with what is being done, the steps done, and the steps known so far.
ReportProgress: TypeAlias = Callable[[Task | str, int, int], None]

LONG_STEP_SECONDS = 1.0


def _written(step: Task | str) -> list[str]:
    return written_by([step]) if isinstance(step, Task) else []


def _described(step: Task | str) -> str:
    """An action's name, with the first set that it writes."""
    return " ".join([step.name, *_written(step)[:1]]) if isinstance(step, Task) else step


def progress_display() -> AbstractContextManager[ReportProgress]:
    return _bar() if sys.stderr.isatty() else _lines()


@contextmanager
def _lines() -> Iterator[ReportProgress]:
    """The line comes while its step still runs, so the log of a job that is killed ends with the cause."""
    started = time.monotonic()
    timer: threading.Timer | None = None
    current = ""

    def say(name: str, done: int, total: int) -> None:
        log.info("[%4.0f s] step %d of %d: %s", time.monotonic() - started, done + 1, total + 1, name)

    def report(step: Task | str, done: int, total: int) -> None:
        nonlocal timer, current
        name = _described(step)
        if name == current == "figures":  # many short drawings make one long step
            return
        current = name
        if timer:
            timer.cancel()
        if _written(step):  # a log should show when each set began to be written
            say(name, done, total)
            return
        timer = threading.Timer(LONG_STEP_SECONDS, say, (name, done, total))
        timer.daemon = True
        timer.start()

    try:
        yield report
    finally:
        if timer:
            timer.cancel()


@contextmanager
def _bar() -> Iterator[ReportProgress]:
    from rich.console import Console
    from rich.progress import BarColumn, MofNCompleteColumn, Progress, SpinnerColumn, TextColumn, TimeElapsedColumn

    columns = (
        SpinnerColumn(),
        BarColumn(),
        MofNCompleteColumn(),
        TimeElapsedColumn(),
        TextColumn("{task.description}"),
    )
    with Progress(*columns, console=Console(stderr=True), transient=True) as bar:
        task = bar.add_task("", total=None)
        # The pages are one more step.
        yield lambda step, done, total: bar.update(task, description=_described(step), completed=done, total=total + 1)
