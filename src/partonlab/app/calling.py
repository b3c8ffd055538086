"""A run that gives the result of one action to Python."""

import base64
from collections.abc import Iterable
from dataclasses import replace
from pathlib import Path
from typing import Any

from partonlab.app.application import uses_toys
from partonlab.app.figure_actions import palette_of
from partonlab.app.figures import drawn, drawn_into, stamped
from partonlab.app.notices import positivity_tasks, warnings_of
from partonlab.app.run import Run, Setting, as_list
from partonlab.engine.graph import Graph, Task
from partonlab.engine.scheduling import Drawing, InlineExecutor, Workers, filled
from partonlab.engine.validation import check_names
from partonlab.plots.description import Description
from partonlab.report.blocks import Note
from partonlab.sets.lhapdf.writing import WrittenSet


class Figures(list[Any]):
    """The matplotlib figures of one action. A notebook shows them all."""

    def _repr_html_(self) -> str:
        images = (base64.b64encode(figure._repr_png_()).decode() for figure in self)
        return "".join(f'<img src="data:image/png;base64,{image}" width="420">' for image in images)


def _copied(value: Any) -> Any:
    """Containers are copied, since loading renames `Q` in place."""
    if isinstance(value, dict):
        return {key: _copied(item) for key, item in value.items()}
    if isinstance(value, list):
        return [_copied(item) for item in value]
    return value


class ActionRun(Run):
    """`result` computes the action. Only sets are written to the output folder."""

    def __init__(self, action: str, keys: dict[str, Any], setting: Setting, output: Path) -> None:
        super().__init__(setting, output)
        self._action = action
        self._axes = keys.get("ax")  # of the user's own figure; it is no key of runcards
        runcard = _copied({key: value for key, value in keys.items() if key != "ax"})
        check_names(runcard, [], self.registry)
        scope = self.scope_of(runcard)
        graph = Graph()
        self._target = graph.resolve(action, scope, None)
        self._unused = [key for key in runcard if key not in scope.session.used]
        if self._axes is not None and not action.startswith("plot_"):
            self._unused.append("ax")
        self._positivity = positivity_tasks(graph, scope)
        self._positivity_warnings: list[str] = []
        self.accept(graph)
        palette, self._figure_warnings = palette_of(self.tasks)
        self._look = replace(setting.look, palette=palette)

    def result(self) -> Any:
        """The action's result, as Python users want it."""
        results: dict[Task, Any] = {}

        def keep(task: Task, result: Any) -> Iterable[Drawing]:
            results[task] = self._for_python(result, uses_toys(task))
            return ()

        workers = Workers(InlineExecutor(), InlineExecutor())
        if self.written:
            with self.output.opened():
                self.compute(workers, keep)
                self.output.commit(self.protected, replaces_report=False)
        else:
            self.compute(workers, keep)
        self._positivity_warnings = [text for task in self._positivity for text in results[task]]
        return filled(self._target, results)

    def warnings(self) -> list[str]:
        """What a report would say beside the result."""
        found = [*self._positivity_warnings, *warnings_of(self.tasks), *dict.fromkeys(self._figure_warnings)]
        if self._unused:
            unused = ", ".join(f"`{key}`" for key in self._unused)
            found.insert(0, f"{self._action} does not use {unused}.")
        return found

    def _figures(self, descriptions: list[Description]) -> list[Any]:
        """New figures, or else those of the user's axes that were drawn into."""
        if self._axes is not None:
            return drawn_into(self._axes, descriptions, self._look)
        figures = Figures(drawn(description, self._look) for description in descriptions)
        self._figure_warnings += [problem for figure in figures for problem in figure.problems]
        return figures

    def _for_python(self, result: Any, is_toy: bool) -> Any:
        """A written set as its path, descriptions as matplotlib figures, and notes as their text."""
        items = as_list(result)
        for item in items:
            if isinstance(item, WrittenSet):
                return self.output.path / "sets" / item.name
        if items and all(isinstance(item, Description) for item in items):
            return self._figures([stamped(item, is_toy) for item in items])
        if isinstance(result, list):
            return [self._for_python(item, is_toy) for item in result]
        return result.text if isinstance(result, Note) else result
