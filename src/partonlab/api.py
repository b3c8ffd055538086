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

from partonlab.app.calling import ActionRun, Figures
from partonlab.app.figures import Look
from partonlab.app.help import terminal_help
from partonlab.app.run import Extensions, Setting
from partonlab.demo.toys import TOYS
from partonlab.errors import InputError, did_you_mean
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
        """The result of an action. `output_path` is used only by actions that write a set."""
        if action not in dir(self):
            raise InputError(self._unknown(action))
        finder = Finder([Path.cwd()], TOYS, self._download)
        run = ActionRun(action, keys, Setting(finder, self._look, self._extensions), Path(output_path))
        result = run.result()
        for warning in run.warnings():
            log.warning(warning)
        return result

    def _unknown(self, action: str) -> str:
        return f"Unknown action '{action}'.{did_you_mean(action, dir(self))}"

    def __dir__(self) -> list[str]:
        registry = self._extensions.registry
        return [*registry.actions, *registry.keys]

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
