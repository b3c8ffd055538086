"""What every run goes through, whether it makes a report (reporting.py) or gives one result to Python (calling.py)."""

from collections.abc import Callable, Iterable, Sequence
from contextlib import AbstractContextManager, nullcontext
from dataclasses import dataclass, field
from functools import partial
from pathlib import Path
from types import GeneratorType, ModuleType
from typing import Any

from threadpoolctl import threadpool_limits

from partonlab.actions._context import Context, methods_for
from partonlab.app import application
from partonlab.app.figures import Look, saved_if_figure
from partonlab.app.output import OutputFolder
from partonlab.app.progress import ReportProgress
from partonlab.engine.graph import Graph, Task, is_shipped
from partonlab.engine.planning import Refusal
from partonlab.engine.registry import Registry, load_providers
from partonlab.engine.scheduling import Drawing, Workers, execute
from partonlab.engine.scope import Defaults, Scope
from partonlab.errors import InputError
from partonlab.files import joint_checksum
from partonlab.methods.searches import archived_revision, collect_searches
from partonlab.plots.styles import styled
from partonlab.sets.definition import Definition
from partonlab.sets.derived import DerivedSet
from partonlab.sets.finding import Finder
from partonlab.sets.ledger import Ledger, Search, keeping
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
    ledger: Ledger = field(default_factory=Ledger)
    # For the rerun of an earlier release's report: a result that is now refused must not block all the others.
    goes_on: bool = False


def as_list(result: Any) -> list[Any]:
    """A task gives one result or a list of them."""
    return result if isinstance(result, list) else [result]


@dataclass(frozen=True)
class Revisions:
    """The methods behind some sets, by name."""

    present: dict[str, int]
    archived: dict[str, int]  # in a rerun, of those that then gave other sets

    @staticmethod
    def of(definitions: Sequence[Definition]) -> "Revisions":
        present = {definition.method.name: definition.method.revision for definition in definitions}
        then = [(definition.method.name, archived_revision(definition)) for definition in definitions]
        return Revisions(present, {name: revision for name, revision in then if revision is not None})


@dataclass(frozen=True)
class _Done:
    """A task's result, with what the process that ran it learnt on the way."""

    result: Any
    searches: list[Search]
    revisions: Revisions


def _unwrapped(value: Any) -> Any:
    """An argument with the plain results of the tasks in it."""
    if isinstance(value, _Done):
        return value.result
    return [_unwrapped(item) for item in value] if type(value) is list else value


def _call_provider(look: Look, ledger: Ledger, function: Callable[..., Any], arguments: dict[str, Any]) -> _Done:
    """Run one task, in whichever process. With `look.formats`, a provider's own figures come back as files."""

    def finished(item: Any) -> Any:
        return saved_if_figure(item, look) if look.formats else item

    style: AbstractContextManager[None] = nullcontext() if is_shipped(function) else styled(look.styles)
    # BLAS rounds differently on different numbers of threads, and results must not depend on the machine's.
    with threadpool_limits(1), style, keeping(ledger) as activity:
        result = function(**{name: _unwrapped(value) for name, value in arguments.items()})
        # Each figure is saved as it comes, so that a generator never has two in memory.
        result = [finished(item) for item in result] if isinstance(result, GeneratorType | list) else finished(result)
    return _Done(result, collect_searches(ledger), Revisions.of(activity.definitions))


def _refusals_in(value: Any) -> list[Refusal]:
    """Those among the results that an argument stands for."""
    if type(value) is list:
        return [refusal for item in value for refusal in _refusals_in(item)]
    return [value] if isinstance(value, Refusal) else []


def _call_or_refuse(look: Look, ledger: Ledger, function: Callable[..., Any], arguments: dict[str, Any]) -> _Done:
    """The same, but a task that is refused, or that needs one that was, gives a Refusal."""
    refusals = _refusals_in(_unwrapped(list(arguments.values())))
    if not refusals:
        try:
            return _call_provider(look, ledger, function, arguments)
        except InputError as error:
            refusals = [Refusal(error.message)]
    return _Done(refusals[0], collect_searches(ledger), Revisions.of([]))


class Run:
    """Making one checks everything that can be checked without heavy work, and writes nothing.

    A subclass plans its tasks in the `scope_of` its runcard, then calls `accept`. To carry them out it calls
    `compute` while the output folder is open, and commits that.
    """

    def __init__(self, setting: Setting, output: Path) -> None:
        self.setting = setting
        self.registry = setting.extensions.registry
        self.output = OutputFolder(output)
        self.context = Context(setting.finder, self.output, methods_for(self.registry))
        self.searches: list[Search] = []
        self.set_writers: dict[str, Task] = {}  # by the entry of the output folder
        self.revisions: dict[Task, Revisions] = {}  # of the sets that each task was given or made itself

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
        report_progress: ReportProgress = lambda *_: None,
    ) -> None:
        """Carry out every task. `finished` gets each result, and answers with the figures to draw."""

        def take(task: Task, done: _Done) -> Iterable[Drawing]:
            self.searches += done.searches
            given = Revisions.of([pdf.definition for pdf in application.sets_of(task) if isinstance(pdf, DerivedSet)])
            made = done.revisions
            self.revisions[task] = Revisions(given.present | made.present, given.archived | made.archived)
            for item in as_list(done.result):
                if isinstance(item, WrittenSet):
                    self._adopt(item, task)
            return finished(task, done.result)

        call = partial(
            _call_or_refuse if self.setting.goes_on else _call_provider, self.setting.look, self.setting.ledger
        )
        try:
            execute(self.graph, workers, call, take, report_progress)
        finally:
            self.searches += collect_searches(self.setting.ledger)  # any that the checks made in this process

    def _adopt(self, written: WrittenSet, task: Task) -> None:
        """Take a set that a task wrote into the output folder's care."""
        self.output.adopt(f"sets/{written.name}", joint_checksum(written.checksums))
        self.set_writers[f"sets/{written.name}"] = task
        if written.tarball_checksum:
            self.output.adopt(f"sets/{written.name}.tar.gz", written.tarball_checksum)
            self.set_writers[f"sets/{written.name}.tar.gz"] = task

    def revised_methods(self, task: Task) -> dict[str, tuple[int, int]]:
        """In a rerun, the archived and the present revision of each revised method that a task's result depends on."""
        steps = [self.revisions[step] for step in application.of_type(Task, task)]
        return {name: (old, step.present[name]) for step in steps for name, old in step.archived.items()}
