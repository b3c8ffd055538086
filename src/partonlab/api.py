"""Every action from Python, with the runcard's keys as arguments.

from partonlab.api import API
API.s_correlation_table(pair=["demo_a", "demo_b"], Q0=1.7)
"""

import base64
import logging
from collections.abc import Callable, Iterable, Sequence
from contextlib import nullcontext
from dataclasses import replace
from functools import partial
from pathlib import Path
from types import ModuleType
from typing import Any

from partonlab.app import application
from partonlab.app.help import terminal_help
from partonlab.app.output import OutputFolder
from partonlab.app.presenting import TOY_STAMP, Look, call_provider, uses_toys
from partonlab.config.context import Context
from partonlab.demo.toys import TOYS
from partonlab.engine.graph import Graph, Task, leaves
from partonlab.engine.registry import load_providers
from partonlab.engine.scheduling import Drawing, InlineExecutor, Workers, execute, filled
from partonlab.engine.scope import Defaults, Scope
from partonlab.engine.validation import check_names
from partonlab.errors import InputError, did_you_mean
from partonlab.files import joint_checksum
from partonlab.plots.description import Description
from partonlab.plots.styles import default_style, read_style, styled
from partonlab.report.blocks import Note
from partonlab.sets.base import PdfSet
from partonlab.sets.finding import Finder
from partonlab.sets.lhapdf.writing import WrittenSet

__all__ = ["API", "Api", "Figures", "InputError"]


class Figures(list[Any]):
    """The matplotlib figures of one action. A notebook shows them all."""

    def _repr_html_(self) -> str:
        images = (base64.b64encode(figure._repr_png_()).decode() for figure in self)
        return "".join(f'<img src="data:image/png;base64,{image}" width="420">' for image in images)


def _copied(value: Any) -> Any:
    """Containers are copied, since loading renames `Q` in place."""
    if isinstance(value, dict):
        return {key: _copied(item) for key, item in value.items()}
    return [_copied(item) for item in value] if isinstance(value, list) else value


def _inputs(target: Any, finder: Finder) -> set[Path]:
    # Sets handed over as objects are inputs too, although the finder never saw them.
    handed = [path for pdf in leaves(target) if isinstance(pdf, PdfSet) for path in pdf.input_paths()]
    opened = [path for files in finder.inputs() for path in files.paths.values()]
    return {path.resolve() for path in {*handed, *opened}}


class Api:
    """`API` is one of these with no providers or style of your own."""

    def __init__(
        self, providers: Sequence[str | ModuleType] = (), style: str | None = None, download: bool = False
    ) -> None:
        modules = [load_providers(entry) if isinstance(entry, str) else entry for entry in providers]
        self._registry = application.REGISTRY.extended(modules)
        self._look = Look((default_style(), *([read_style(style)] if style else [])), ())
        self._download = download

    def __call__(self, action: str, /, output_path: str | Path = "output", **keys: Any) -> Any:
        """`output_path` is used only by `write_set`."""
        if action not in dir(self):
            raise InputError(f"Unknown action '{action}'.{did_you_mean(action, dir(self))}")
        runcard, output, graph = _copied(keys), OutputFolder(Path(output_path)), Graph()
        check_names(runcard, [], self._registry)
        context = Context(Finder([Path.cwd()], TOYS, self._download), output)
        scope = Scope.of(runcard, self._registry, Defaults(), context)
        target = graph.resolve(action, scope, None)
        inputs = _inputs(target, context.finder) if context.written_sets else set()
        results: dict[Task, Any] = {}

        def keep(task: Task, result: Any) -> Iterable[Drawing]:
            results[task] = self._for_python(result, uses_toys(task), output)
            return ()

        if context.written_sets:
            output.require_replaceable([f"sets/{name}" for name in context.written_sets], inputs)
        with output.opened() if context.written_sets else nullcontext():
            execute(
                graph,
                Workers(InlineExecutor(), InlineExecutor()),
                partial(call_provider, self._look, save_figures=False),
                keep,
            )
            if context.written_sets:
                output.commit(inputs, replaces_report=False)
        unused = ", ".join(f"`{key}`" for key in runcard if key not in scope.session.used)
        for warning in (
            *[f"{action} does not use {unused}."] * bool(unused),
            *application.warnings_of(list(graph.tasks.values())),
        ):
            logging.getLogger(__name__).warning(warning)
        return filled(target, results)

    def _for_python(self, result: Any, is_toy: bool, output: OutputFolder) -> Any:
        items = result if isinstance(result, list) else [result]
        if written := [item for item in items if isinstance(item, WrittenSet)]:
            for item in written:
                output.adopt(f"sets/{item.name}", joint_checksum(item.checksums))
            return output.path / "sets" / written[0].name
        if items and all(isinstance(item, Description) for item in items):
            from partonlab.plots.drawing import draw

            with styled(self._look.styles):
                return Figures(draw(replace(item, stamp=TOY_STAMP) if is_toy else item) for item in items)
        if isinstance(result, list):
            return [self._for_python(item, is_toy, output) for item in result]
        return result.text if isinstance(result, Note) else result

    def __dir__(self) -> list[str]:
        return [*self._registry.actions, *self._registry.keys]

    def __getattr__(self, action: str) -> Callable[..., Any]:
        if action.startswith("_") or action not in dir(self):
            raise AttributeError(
                f"Unknown action '{action}'." + ("" if action.startswith("_") else did_you_mean(action, dir(self)))
            )

        def call(*positional: Any, **keys: Any) -> Any:
            if positional:
                raise TypeError(f"{action} takes the runcard's keys by name, as in pair=['A', 'B'].")
            return self(action, **keys)

        call.__name__, call.__doc__ = action, terminal_help(action, self._registry)
        return call


API = Api()
