"""Every action from Python, with the runcard's keys as arguments.

from partonlab.api import API
API.s_correlation_table(pair=["demo_a", "demo_b"], Q0=1.7)
"""

import logging
from collections.abc import Callable, Sequence
from dataclasses import replace
from pathlib import Path
from types import ModuleType
from typing import Any

from partonlab.archive.runcards import report_run, report_run_of_keys
from partonlab.archive.writing import write_report
from partonlab.demo.toys import TOYS
from partonlab.errors import InputError, did_you_mean
from partonlab.run.figures import Look, known_formats, with_png
from partonlab.run.help import terminal_help
from partonlab.run.output import OutputFolder
from partonlab.run.runs import ActionRun, Extensions, Figures, Resources, Setup
from partonlab.sets.finding import Finder

__all__ = ["API", "Api", "Figures", "InputError"]

log = logging.getLogger(__name__)


class Api:
    """`API` is one of these with no providers or style of your own."""

    def __init__(
        self, providers: Sequence[str | ModuleType] = (), style: str | None = None, download: bool = False
    ) -> None:
        self._extensions = Extensions.load(providers)
        self._look = replace(Look.of(style, []), formats=())  # figures are handed over, not saved
        self._download = download

    def __call__(self, action: str, /, output_path: str | Path = "output", **keys: Any) -> Any:
        """The result of an action. `output_path` is used only by actions that write a set or a file."""
        if action == "report":
            return self.report(output_path=output_path, **keys)
        if action not in dir(self):
            raise InputError(self._unknown(action))
        finder = Finder([Path.cwd()], TOYS, self._download)
        run = ActionRun(action, keys, Setup(finder, self._look, self._extensions), OutputFolder(Path(output_path)))
        result = run.result()
        for warning in run.warnings():
            log.warning(warning)
        return result

    def report(
        self,
        runcard: str | Path | None = None,
        /,
        output_path: str | Path = "output",
        formats: Sequence[str] = ("png", "pdf"),
        **keys: Any,
    ) -> Path:
        """Make a report with its archive, as the command line does, and give the path of its index.html.

        Give a runcard's file, or else its keys. The archive then holds a runcard that is written from them, with sets
        by name or definition, and each array or DataFrame as a CSV file, so the report reruns without this program.
        """
        look = replace(self._look, formats=with_png(known_formats(formats)))
        output = Path(output_path)
        if runcard is None:
            with report_run_of_keys(keys, output, look, self._extensions, self._download) as run:
                write_report(run, Resources())
        elif keys:
            raise InputError("Give `report` either a runcard's file or its keys, not both.")
        else:
            run = report_run(Path(runcard), output, look, self._extensions, download=self._download)
            write_report(run, Resources())
        return run.output.path / "index.html"

    def _unknown(self, action: str) -> str:
        return f"Unknown action '{action}'.{did_you_mean(action, dir(self))}"

    def __dir__(self) -> list[str]:
        registry = self._extensions.registry
        return ["report", *registry.actions, *registry.keys]

    def __getattr__(self, action: str) -> Callable[..., Any]:
        if action.startswith("_"):
            raise AttributeError(f"Unknown action '{action}'.")
        if action not in dir(self):
            raise AttributeError(self._unknown(action))

        def call(*positional: Any, **keys: Any) -> Any:
            if positional:
                raise TypeError(f"{action} takes the runcard's keys by name, as in pair=['A', 'B'].")
            return self(action, **keys)

        call.__name__ = action
        call.__doc__ = terminal_help(action, self._extensions.registry)
        return call


API = Api()
