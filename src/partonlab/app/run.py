"""What every run goes through, whether it makes a report (reporting.py) or gives one result to Python (calling.py)."""

from collections.abc import Callable, Iterable, Sequence
from contextlib import AbstractContextManager, nullcontext
from dataclasses import dataclass, field
from functools import partial
from pathlib import Path
from types import GeneratorType, ModuleType
from typing import Any

from threadpoolctl import threadpool_limits

from partonlab.app import application
from partonlab.app.figures import Look, saved_if_figure
from partonlab.app.output import OutputFolder
from partonlab.config.context import Context
from partonlab.engine.graph import Graph, Task, is_shipped
from partonlab.engine.registry import Registry, load_providers
from partonlab.engine.scheduling import Drawing, Workers, execute
from partonlab.engine.scope import Defaults, Scope
from partonlab.files import joint_checksum
from partonlab.plots.styles import styled
from partonlab.sets.finding import Finder
from partonlab.sets.lhapdf.writing import WrittenSet


@dataclass(frozen=True)
class Extensions:
    """The user's own modules, and all that a runcard can name with them."""

    names: tuple[str, ...]  # without their folders, for the archive
    registry: Registry

    @staticmethod
    def load(providers: Sequence[str | ModuleType]) -> "Extensions":
        """From Python files, the names of modules, or modules."""
        modules = [load_providers(entry) if isinstance(entry, str) else entry for entry in providers]
        names = [Path(entry).name if isinstance(entry, str) else entry.__name__ for entry in providers]
        return Extensions(tuple(names), application.REGISTRY.extended(modules))


@dataclass(frozen=True)
class Setting:
    """All that a run depends on besides its runcard."""

    finder: Finder
    look: Look
    extensions: Extensions
    defaults: Defaults = field(default_factory=Defaults)


def as_list(result: Any) -> list[Any]:
    """A task gives one result or a list of them."""
    return result if isinstance(result, list) else [result]


def call_provider(look: Look, function: Callable[..., Any], arguments: dict[str, Any]) -> Any:
    """Run one task, in whichever process. With `look.formats`, a provider's own figures come back as files."""

    def finished(item: Any) -> Any:
        return saved_if_figure(item, look) if look.formats else item

    style: AbstractContextManager[None] = nullcontext() if is_shipped(function) else styled(look.styles)
    # BLAS rounds differently on different numbers of threads, and results must not depend on the machine's.
    with threadpool_limits(1), style:
        result = function(**arguments)
        if isinstance(result, GeneratorType | list):
            # Each figure is saved as it comes, so that a generator never has two in memory.
            return [finished(item) for item in result]
        return finished(result)


class Run:
    """Making one checks everything that can be checked without heavy work, and writes nothing.

    A subclass plans its tasks in the `scope_of` its runcard, then calls `accept`. To carry them out it calls
    `compute` while the output folder is open, and commits that.
    """

    def __init__(self, setting: Setting, output: Path) -> None:
        self.setting = setting
        self.registry = setting.extensions.registry
        self.output = OutputFolder(output)
        self.context = Context(setting.finder, self.output)

    def scope_of(self, runcard: dict[str, Any]) -> Scope:
        """The outermost namespace of a runcard, with every key parsed."""
        return Scope.of(runcard, self.registry, self.setting.defaults, self.context)

    def accept(self, graph: Graph, also_written: Sequence[str] = ()) -> None:
        """Take on a graph of tasks, unless what it writes would replace an input or a file that is not ours."""
        self.graph = graph
        self.tasks = list(graph.tasks.values())
        self.written = [*also_written, *application.written_by(self.tasks)]
        self.protected = self._input_paths() if self.written else set()
        if self.written:
            self.output.require_replaceable(self.written, self.protected)

    def _input_paths(self) -> set[Path]:
        paths = {path for files in self.setting.finder.inputs() for path in files.paths.values()}
        # Sets handed over as objects are inputs too, although the finder never saw them.
        for pdf in application.sets_of(self.tasks):
            if pdf.files:
                paths.update(pdf.files.paths.values())
        return {path.resolve() for path in paths}

    def compute(
        self,
        workers: Workers,
        finished: Callable[[Task, Any], Iterable[Drawing]],
        report_progress: Callable[[str, int, int], None] = lambda *_: None,
    ) -> None:
        """Carry out every task. `finished` gets each result, and answers with the figures to draw."""

        def adopt_sets(task: Task, result: Any) -> Iterable[Drawing]:
            for item in as_list(result):
                if isinstance(item, WrittenSet):
                    self.output.adopt(f"sets/{item.name}", joint_checksum(item.checksums))
            return finished(task, result)

        execute(self.graph, workers, partial(call_provider, self.setting.look), adopt_sets, report_progress)
