"""A run: check a runcard, plan its tasks, and compute them. It gives either a report or one result for Python."""

import base64
import logging
import uuid
from collections.abc import Callable, Collection, Iterable, Iterator, Sequence
from contextlib import AbstractContextManager, contextmanager, nullcontext
from dataclasses import dataclass, field, replace
from functools import partial
from pathlib import Path
from types import GeneratorType, ModuleType
from typing import Any

from threadpoolctl import threadpool_limits

from partonlab.actions._context import Context, methods_for, observable_kinds_for
from partonlab.engine import validation
from partonlab.engine.graph import Graph, Task, is_shipped
from partonlab.engine.planning import Planner, all_tags, parse_actions
from partonlab.engine.registry import Registry, load_providers
from partonlab.engine.runcard import parse_yaml
from partonlab.engine.scheduling import Drawing, InlineExecutor, Workers, dask_workers, execute, filled, local_workers
from partonlab.engine.scope import Defaults, Scope
from partonlab.engine.template import Loop, Tag, Templates
from partonlab.errors import InputError, Mistakes, located, place
from partonlab.files import InputFiles, joint_checksum
from partonlab.methods.searches import collect_searches
from partonlab.plots.description import Description
from partonlab.plots.styles import styled
from partonlab.report.blocks import Block, Note, Report, WrittenFile
from partonlab.report.front_matter import report_of
from partonlab.report.values import value_of
from partonlab.run.carrying import carried_among
from partonlab.run.figures import (
    FigureAction,
    Look,
    drawn,
    drawn_into,
    load_matplotlib,
    palette_of,
    saved_if_figure,
    stamped,
)
from partonlab.run.memory import Memory
from partonlab.run.notices import add_notices, positivity_tasks, warnings_of
from partonlab.run.output import OutputFolder, set_entry
from partonlab.run.progress import ReportProgress, progress_display
from partonlab.run.results import Presenter, Result, ResultKind, as_list
from partonlab.run.tasks import REGISTRY, default_template, sets_of, uses_toys, written_by
from partonlab.sets.definition import Definition
from partonlab.sets.derived import DerivedSet
from partonlab.sets.finding import Finder
from partonlab.sets.lhapdf.writing import WrittenSet
from partonlab.sets.locks import Locks, Search, under

log = logging.getLogger(__name__)

_TOY_NOTE = Note("This report uses toy fits (demo_…) to made-up data. They show the method, and are not for physics.")
_ALWAYS_WRITTEN = ("index.html", "index.md")


@dataclass(frozen=True)
class Extensions:
    """The user's own modules, and all that a runcard can name with them."""

    names: tuple[str, ...]  # without their folders, for the archive
    registry: Registry
    files: dict[str, InputFiles]  # the source of each that has one, by its name

    @staticmethod
    def load(providers: Sequence[str | ModuleType]) -> "Extensions":
        """From Python files, the names of modules, or modules."""
        modules = [load_providers(entry) if isinstance(entry, str) else entry for entry in providers]
        names = [Path(entry).name if isinstance(entry, str) else entry.__name__ for entry in providers]
        sources = {name: getattr(module, "__file__", None) for name, module in zip(names, modules, strict=True)}
        files = {name: InputFiles("file", name, {name: Path(path)}) for name, path in sources.items() if path}
        return Extensions(tuple(names), REGISTRY.extended(modules), files)


@dataclass(frozen=True)
class Setup:
    """All that a run depends on besides its runcard."""

    finder: Finder
    look: Look
    extensions: Extensions
    defaults: Defaults = field(default_factory=Defaults)
    locks: Locks = field(default_factory=Locks)
    memory: Memory | None = None


@dataclass(frozen=True)
class Runcard:
    """A runcard's text, and where its templates come from."""

    text: str
    name: str  # in messages
    templates: Templates
    carried: Collection[str] = ()  # the inputs that exist nowhere else, and so go into the archive whole


@dataclass(frozen=True)
class Resources:
    """Where the work is done. It changes no result."""

    jobs: int = 1
    parallel: bool = False
    scheduler: str | None = None


@dataclass(frozen=True)
class _Done:
    """A task's result, with what the process that ran it learnt on the way."""

    result: Any
    searches: list[Search]
    methods: dict[str, int]  # the revision of each that made a set within the task


def _method_revisions(definitions: Iterable[Definition]) -> dict[str, int]:
    return {definition.method.name: definition.method.revision for definition in definitions}


def _unwrapped(value: Any) -> Any:
    """An argument with the plain results of the tasks in it."""
    if isinstance(value, _Done):
        return value.result
    return [_unwrapped(item) for item in value] if type(value) is list else value


def _call_provider(look: Look, locks: Locks, function: Callable[..., Any], arguments: dict[str, Any]) -> _Done:
    """Run one task, in whichever process. With `look.formats`, a provider's own figures come back as files."""

    def finished(item: Any) -> Any:
        return saved_if_figure(item, look) if look.formats else item

    style: AbstractContextManager[None] = nullcontext() if is_shipped(function) else styled(look.styles)
    # BLAS rounds differently on different numbers of threads, and results must not depend on the machine's.
    with threadpool_limits(1), style, under(locks) as definitions:
        result = function(**{name: _unwrapped(value) for name, value in arguments.items()})
        # Each figure is saved as it comes, so that a generator never has two in memory.
        result = [finished(item) for item in result] if isinstance(result, GeneratorType | list) else finished(result)
    return _Done(result, collect_searches(locks), _method_revisions(definitions))


class Run:
    """Making one checks everything that can be checked without heavy work, and writes nothing.

    A subclass plans its tasks in the `scope_of` its runcard, then calls `accept`. To carry them out it calls
    `compute` while the output folder is open, and commits that.
    """

    def __init__(self, setup: Setup, output: OutputFolder) -> None:
        self.setup = setup
        self.registry = setup.extensions.registry
        self.output = output
        self.context = Context(
            setup.finder, self.output, methods_for(self.registry), observable_kinds_for(self.registry)
        )
        self.searches: list[Search] = []
        self.known: dict[Task, Any] | None = {}  # from the setup's memory; None if that cannot serve this run
        # The revision of each method behind the sets that a task was given or made itself.
        self.methods: dict[Task, dict[str, int]] = {}

    def scope_of(self, runcard: dict[str, Any], tags: Sequence[Tag | Loop]) -> Scope:
        """The outermost namespace of a runcard, with every name checked, every key parsed and every input found."""
        mistakes = Mistakes()
        validation.check_names(runcard, tags, self.registry, mistakes)
        with mistakes.noted():
            scope = Scope.of(runcard, self.registry, self.setup.defaults, self.context, mistakes)
            self._locate_inputs(scope, mistakes)
        mistakes.raise_any()
        return scope

    def _locate_inputs(self, scope: Scope, mistakes: Mistakes) -> None:
        """One action opens only the inputs that it needs, so by default none is looked for."""

    def accept(self, graph: Graph, also_written: Sequence[str] = ()) -> None:
        """Take on a graph of tasks, unless what it writes would replace an input or a file that is not ours."""
        self.graph = graph
        self.tasks = list(graph.tasks.values())
        self.written = [*also_written, *written_by(self.tasks)]
        if self.written:
            self.output.protect(self.input_paths())
            self.output.require_replaceable(self.written)

    def input_paths(self) -> set[Path]:
        paths = {path for files in self.setup.finder.inputs() for path in files.paths.values()}
        # Sets handed over as objects are inputs too, although the finder never saw them.
        for pdf in sets_of(self.tasks):
            if pdf.files:
                paths.update(pdf.files.paths.values())
        return paths

    def compute(
        self,
        workers: Workers,
        finished: Callable[[Task, Any], Iterable[Drawing]],
        report_progress: ReportProgress = lambda *_: None,
    ) -> None:
        """Carry out every task. `finished` gets each result, and answers with the figures to draw."""
        memory = self.setup.memory

        def take(task: Task, done: _Done) -> Iterable[Drawing]:
            self.searches += done.searches
            given = [pdf.definition for pdf in sets_of(task) if isinstance(pdf, DerivedSet)]
            self.methods[task] = _method_revisions(given) | done.methods
            for item in as_list(done.result):
                if isinstance(item, WrittenSet):
                    self._adopt(item)
            if memory is None:
                return finished(task, done.result)
            memory.keep(task, done)
            if done.searches:
                memory.note_search(task)
            return memory.still_to_draw(finished(task, done.result))

        call = partial(_call_provider, self.setup.look, self.setup.locks)
        try:
            execute(self.graph, workers, call, take, report_progress, self.known)
        finally:
            others = collect_searches(self.setup.locks)  # any that the checks, or a task that failed, made here
            self.searches += others
            if others and memory:
                memory.note_search(None)

    def _adopt(self, written: WrittenSet) -> None:
        """Take a set that a task wrote into the output folder's care."""
        self.output.adopt(set_entry(written.name), joint_checksum(written.checksums))
        if written.tarball_checksum:
            self.output.adopt(set_entry(f"{written.name}.tar.gz"), written.tarball_checksum)


class ReportRun(Run):
    """`computed` gives the report."""

    def __init__(self, runcard: Runcard, setup: Setup, output: OutputFolder) -> None:
        locks = replace(setup.locks, run=setup.memory.run if setup.memory else uuid.uuid4().hex)
        super().__init__(replace(setup, locks=locks), output)
        self.runcard = runcard
        self.planner = Planner(runcard.templates, value_of)
        keys = parse_yaml(runcard.text, runcard.name)
        with located(runcard.name), under(locks):
            scope = self.scope_of(keys, self._tags(keys))
            self._plan(keys, scope)
            with located(scope.where("carry")):
                offered = {each.request: each for each in setup.finder.inputs()} | setup.extensions.files
                self.carried = {*runcard.carried, *carried_among(offered, scope["carry"])}
        unused = validation.unused_keys(keys, scope.session.used | {"actions_"}, self.registry)
        palette, about_colours = palette_of(list(self.planner.graph.tasks.values()))
        for warning in dict.fromkeys([*unused, *self.planner.warnings, *about_colours]):
            log.warning(warning)
        self.accept(self.planner.graph, _ALWAYS_WRITTEN)
        if setup.memory:
            self.known = setup.memory.recall(self.tasks)
        self.presenter = Presenter(output, replace(setup.look, palette=palette), self.planner)

    def _locate_inputs(self, scope: Scope, mistakes: Mistakes) -> None:
        self.context.locate_inputs(scope, mistakes)

    def _tags(self, keys: Any) -> list[Tag | Loop]:
        """All that its templates and actions hold. A runcard that does not say what to do gets the default template."""
        if not isinstance(keys, dict):
            raise InputError("A runcard is a list of `key: value` lines. `partonlab example` gives some to start from.")
        if not {"template", "template_text", "actions_"} & keys.keys():
            keys["template"] = self.setup.defaults.get("template", default_template(keys))
        if keys.get("template", "") is None:
            del keys["template"]
            validation.drop_definitions(keys, [], self.registry)
            self.scope_of(keys, [])  # a misspelled key is the likelier cause
            raise InputError("There is nothing to do: give a `template`, a `template_text` or `actions_`.")
        tags = all_tags(keys, self.registry, self.runcard.templates)
        validation.drop_definitions(keys, tags, self.registry)
        return tags

    def _plan(self, keys: dict[str, Any], scope: Scope) -> None:
        self._meta = scope["meta"]
        defaults = self.setup.defaults
        actions = keys["actions_"] if "actions_" in keys else defaults.get("actions_", ["report(main=True)"])
        self.planner.add_actions(parse_actions(actions, place(keys, "actions_")), scope)
        add_notices(self.planner, scope)

    def _workers(self, resources: Resources) -> AbstractContextManager[Workers]:
        if resources.parallel or resources.scheduler:
            return dask_workers(resources.scheduler, resources.jobs)
        # Only drawing is shared out. Providers' own figures are drawn in this process.
        has_figures = any(isinstance(task.function, FigureAction) for task in self.tasks)
        return local_workers(resources.jobs if has_figures else 1, load_matplotlib)

    @contextmanager
    def computed(self, resources: Resources) -> Iterator[Report]:
        """Compute everything. The block writes the pages, and then all replaces the folder's report in one step."""
        with self._workers(resources) as workers, self.output.opened(), progress_display() as report_progress:
            self.compute(workers, self.presenter.finished, report_progress)
            report_progress("the pages", len(self.tasks), len(self.tasks))
            notes: list[Block] = [_TOY_NOTE] if uses_toys(self.tasks) else []
            yield report_of(self._meta, notes + self.presenter.blocks())
            self.output.commit()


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


def _place_of(file: WrittenFile) -> str:
    return Result(ResultKind.FILE, file.name).path


class ActionRun(Run):
    """`result` computes the action. Only sets and files are written to the output folder."""

    def __init__(self, action: str, keys: dict[str, Any], setup: Setup, output: OutputFolder) -> None:
        super().__init__(setup, output)
        self._action = action
        self._axes = keys.get("ax")  # of the user's own figure; it is no key of runcards
        runcard = _copied({key: value for key, value in keys.items() if key != "ax"})
        scope = self.scope_of(runcard, [])
        graph = Graph()
        self._target = graph.resolve(action, scope, None)
        self._unused = [key for key in runcard if key not in scope.session.used]
        if self._axes is not None:
            self._unused.append("ax")  # until a figure is drawn into it
        self._positivity = positivity_tasks(graph, scope)
        self._positivity_warnings: list[str] = []
        self.accept(graph)
        palette, self._figure_warnings = palette_of(self.tasks)
        self._look = replace(setup.look, palette=palette)

    def result(self) -> Any:
        """The action's result, as Python users want it."""
        results: dict[Task, Any] = {}
        files: dict[str, bytes] = {}

        def keep(task: Task, result: Any) -> Iterable[Drawing]:
            results[task] = self._for_python(result, uses_toys(task))
            files.update({_place_of(item): item.content for item in as_list(result) if isinstance(item, WrittenFile)})
            return ()

        workers = Workers(InlineExecutor(), InlineExecutor())
        if self.written:
            with self.output.opened():
                self.compute(workers, keep)
                self.output.commit(replaces_report=False)
        else:
            self.compute(workers, keep)
        if files:
            self.output.protect(self.input_paths())
            self.output.publish(files, replaces_report=False)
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
            self._unused = [key for key in self._unused if key != "ax"]
            return drawn_into(self._axes, descriptions, self._look)
        figures = Figures(drawn(description, self._look) for description in descriptions)
        self._figure_warnings += [problem for figure in figures for problem in figure.problems]
        return figures

    def _for_python(self, result: Any, is_toy: bool) -> Any:
        """A written set or file as its path, descriptions as matplotlib figures, and notes as their text."""
        items = as_list(result)
        for item in items:
            if isinstance(item, WrittenSet):
                return self.output.path / set_entry(item.name)
        if isinstance(result, WrittenFile):
            return self.output.path / _place_of(result)
        if items and all(isinstance(item, Description) for item in items):
            return self._figures([stamped(item, is_toy) for item in items])
        if isinstance(result, list):
            return [self._for_python(item, is_toy) for item in result]
        return result.text if isinstance(result, Note) else result
