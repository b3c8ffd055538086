"""`--watch`: the report is made again whenever anything that it was made from changes.

Files are polled, since network file systems do not announce changes.
"""

import logging
import sys
import time
import traceback
from argparse import Namespace
from collections.abc import Iterable
from pathlib import Path
from typing import NoReturn

from partonlab.archive.runcards import report_run
from partonlab.archive.writing import write_report
from partonlab.errors import InputError
from partonlab.files import expanded
from partonlab.run.figures import Look
from partonlab.run.memory import Memory
from partonlab.run.runs import Extensions, ReportRun, Resources

log = logging.getLogger(__name__)

_PAUSE = 0.05  # seconds at least between two looks at the files
_IDLE_SHARE = 10  # and this many times as long as a look takes

Stamps = dict[Path, tuple[int, int] | None]


def _stamps(paths: Iterable[Path]) -> Stamps:
    found: Stamps = {}
    for path in paths:
        try:
            status = path.stat()
            found[path] = status.st_size, status.st_ctime_ns
        except OSError:
            found[path] = None
    return found


class Watcher:
    """Takes the options of the command line."""

    def __init__(self, options: Namespace) -> None:
        self._options = options
        self._memory = Memory()
        self._folders = {expanded(options.runcard).absolute().parent, Path.cwd()}
        self._code = [expanded(name) for name in options.extra_providers]
        self._code_stamps = _stamps(self._code)
        self._paths = {expanded(options.runcard), expanded(options.style or options.runcard), *self._code}
        self._stamps: Stamps = {}

    def _planned(self) -> ReportRun:
        options = self._options
        look = Look.of(options.style, options.formats)
        extensions = Extensions.load(options.extra_providers)
        run = report_run(
            options.runcard, options.output, look, extensions, options.path, options.download, memory=self._memory
        )
        if run.known is not None:
            return run
        self._memory = Memory()
        return self._planned()

    def _neighbours(self) -> list[Path]:
        """All that could mend a run that failed before its inputs were known."""
        folders = [*self._folders, *map(expanded, self._options.path)]
        output = expanded(self._options.output).absolute()
        paths = [path for folder in folders for pattern in ("[!.]*", "[!.]*/[!.]*") for path in folder.glob(pattern)]
        return [*folders, *(path for path in paths if not path.absolute().is_relative_to(output))]

    def run_once(self) -> None:
        """A mistake is printed, and leaves the last good report as it is."""
        start = time.perf_counter()
        self._stamps = _stamps(self._paths)  # before they are read, so that no change during the run is missed
        if _stamps(self._code) != self._code_stamps:  # a method of the user's may now make other sets
            self._code_stamps = _stamps(self._code)
            self._memory = Memory()
        try:
            run = self._planned()
            templates = {folder / expanded(name) for folder in self._folders for name in run.runcard.templates.texts}
            self._paths |= run.input_paths() | templates
            self._stamps = _stamps(self._paths) | self._stamps
            write_report(run, Resources(self._options.jobs))
        except Exception as error:
            is_expected = isinstance(error, InputError | OSError)
            print(f"error: {error}" if is_expected else traceback.format_exc(), file=sys.stderr, flush=True)
            log.info("Waiting for a change. The last good report stays.")
            self._stamps = _stamps(self._neighbours()) | self._stamps
        else:
            print(f"Report: {self._options.output / 'index.html'} ({time.perf_counter() - start:.1f} s)", flush=True)

    def wait_for_a_change(self) -> None:
        while True:
            start = time.perf_counter()
            if _stamps(self._stamps) != self._stamps:
                time.sleep(_PAUSE)  # for an editor to finish writing
                return
            time.sleep(max(_PAUSE, _IDLE_SHARE * (time.perf_counter() - start)))

    def watch(self) -> NoReturn:
        log.info("Watching %s and all that it uses. Ctrl-C ends it.", self._options.runcard)
        while True:
            self.run_once()
            self.wait_for_a_change()
