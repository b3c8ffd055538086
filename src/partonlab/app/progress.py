"""Showing that a run is at work: a bar on a terminal, and otherwise a line for each long step, as in a batch log."""

import logging
import sys
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, contextmanager
from typing import TypeAlias

log = logging.getLogger(__name__)

# Called with what is being done, the steps done, and the steps known so far.
ReportProgress: TypeAlias = Callable[[str, int, int], None]

LONG_STEP_SECONDS = 1.0
_WRITING = "write_"  # such actions always get a line, since a log should show when files began to be written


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

    def report(name: str, done: int, total: int) -> None:
        nonlocal timer, current
        if name == current == "figures":  # many short drawings make one long step
            return
        current = name
        if timer:
            timer.cancel()
        if name.startswith(_WRITING):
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
        yield lambda name, done, total: bar.update(task, description=name, completed=done, total=total + 1)
