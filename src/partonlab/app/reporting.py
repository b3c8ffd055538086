"""A run that makes a report: check the runcard, compute, and write the pages with their archive."""

import logging
import uuid
from collections.abc import Collection
from contextlib import AbstractContextManager
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

from partonlab.app import application, packing
from partonlab.app.archive import LOCKFILE
from partonlab.app.figure_actions import palette_of
from partonlab.app.figures import load_matplotlib
from partonlab.app.locked import pack_searches
from partonlab.app.notices import add_notices
from partonlab.app.presenting import Presenter
from partonlab.app.progress import progress_display
from partonlab.app.run import Run, Setting
from partonlab.engine import validation
from partonlab.engine.planning import Planner, Refusal, all_tags, parse_actions
from partonlab.engine.runcard import parse_yaml
from partonlab.engine.scheduling import Workers, dask_workers, local_workers
from partonlab.engine.scope import Scope
from partonlab.engine.template import Templates
from partonlab.errors import InputError, located, place
from partonlab.files import InputFiles, sha256
from partonlab.plots.pixels import renderer
from partonlab.report.blocks import Block, Note, Report
from partonlab.report.front_matter import report_of
from partonlab.sets.ledger import keeping

log = logging.getLogger(__name__)

_TOY_NOTE = Note("This report uses toy fits (demo_…) to made-up data. They show the method, and are not for physics.")
_ALWAYS_WRITTEN = ("index.html", "index.md", f"input/{LOCKFILE}")


@dataclass(frozen=True)
class Runcard:
    """A runcard's text, and where its templates come from."""

    text: str
    name: str  # in messages
    templates: Templates
    path: Path | None = None  # of the file that holds it, which must survive the run
    carried: Collection[str] = ()  # the inputs that exist nowhere else, and so go into the archive whole


@dataclass(frozen=True)
class Resources:
    """Where the work is done. It changes no result."""

    jobs: int = 1
    parallel: bool = False
    scheduler: str | None = None


class ReportRun(Run):
    """`write` makes the report."""

    def __init__(self, runcard: Runcard, setting: Setting, output: Path) -> None:
        ledger = replace(setting.ledger, run=uuid.uuid4().hex)
        super().__init__(replace(setting, ledger=ledger), output)
        self.runcard = runcard
        self.planner = Planner(runcard.templates, setting.goes_on)
        keys = parse_yaml(runcard.text, runcard.name)
        with located(runcard.name), keeping(ledger):
            self._check_names(keys)
            scope = self.scope_of(keys)
            self._plan(keys, scope)
        unused = validation.unused_keys(keys, scope.session.used | {"actions_"}, self.registry)
        for warning in dict.fromkeys([*unused, *self.planner.warnings]):
            log.warning(warning)
        self.accept(self.planner.graph, _ALWAYS_WRITTEN)

    def _check_names(self, keys: Any) -> None:
        """The checks that open no input. A runcard that does not say what to do gets the default template."""
        if not isinstance(keys, dict):
            raise InputError("A runcard is a list of `key: value` lines. `partonlab example` gives some to start from.")
        if not {"template", "template_text", "actions_"} & keys.keys():
            keys["template"] = self.setting.defaults.get("template", application.default_template(keys))
        if keys.get("template", "") is None:
            validation.drop_definitions(keys, [], self.registry)
            validation.check_names(keys, [], self.registry)
            raise InputError("There is nothing to do: give a `template`, a `template_text` or `actions_`.")
        tags = all_tags(keys, self.registry, self.runcard.templates)
        validation.drop_definitions(keys, tags, self.registry)
        validation.check_names(keys, tags, self.registry)

    def _plan(self, keys: dict[str, Any], scope: Scope) -> None:
        self.context.locate_inputs(scope)
        self._meta = scope["meta"]
        if "actions_" in keys:
            actions = keys["actions_"]
        else:
            actions = self.setting.defaults.get("actions_", ["report(main=True)"])
        self.planner.add_actions(parse_actions(actions, place(keys, "actions_")), scope)
        add_notices(self.planner, scope)

    def _workers(self, resources: Resources) -> AbstractContextManager[Workers]:
        if resources.parallel or resources.scheduler:
            return dask_workers(resources.scheduler, resources.jobs)
        # Only drawing is shared out. Any figure of an action with another name is drawn in this process.
        has_figures = any(task.name.startswith("plot_") for task in self.tasks)
        return local_workers(resources.jobs if has_figures else 1, load_matplotlib)

    def write(self, resources: Resources) -> None:
        """Compute everything, and replace the report in the output folder in one step."""
        palette, warnings = palette_of(self.tasks)
        for warning in warnings:
            log.warning(warning)
        self.presenter = Presenter(self.output, replace(self.setting.look, palette=palette), self.planner.outline)
        protected = set(self.protected)
        if self.runcard.path:
            protected.add(self.runcard.path.resolve())
        with self._workers(resources) as workers, self.output.opened(), progress_display() as report_progress:
            self.compute(workers, self.presenter.finished, report_progress)
            report_progress("the pages", len(self.tasks), len(self.tasks))
            packing.write_pages(self.output, self._report(), *self._archive())
            self.output.commit(protected)

    @property
    def refusals(self) -> dict[str, Refusal]:
        """What was refused in a run that went on regardless, by the stem that its files would have had."""
        return self.planner.refusals | self.presenter.refusals

    def _report(self) -> Report:
        notes: list[Block] = [_TOY_NOTE] if application.uses_toys(self.tasks) else []
        return report_of(self._meta, notes + self.presenter.blocks())

    def _results(self) -> dict[str, str]:
        """The checksum of each table, figure's numbers, set and value."""
        written = self.output.written
        results = {name: written[name] for name in written if name.endswith(".csv") or name.startswith("sets/")}
        for name, table in self.presenter.evidence.items():
            if name.startswith("values/"):
                results[f"input/{name}"] = sha256(table)
        return dict(sorted(results.items()))

    def _input_record(self, files: InputFiles) -> dict[str, Any]:
        record: dict[str, Any] = {"name": files.request, "kind": files.kind, "files": files.checksums()}
        if files.request in self.runcard.carried:
            record["carried"] = True
        return record

    def _archive(self) -> tuple[dict[str, Any], dict[str, bytes]]:
        """What the lockfile says of this run, and the other files of `input/` by name."""
        setting = self.setting
        record, files = packing.source_files(self.runcard.text, self.runcard.templates.texts, setting.look.styles)
        searches, outcomes = pack_searches(self.searches)
        files |= outcomes | dict(sorted(self.presenter.evidence.items()))
        inputs = setting.finder.inputs()
        for each in inputs:
            if each.request in self.runcard.carried:
                files[each.request] = each.read(Path(each.request).name)

        has_figures = any(name.startswith("figures/") for name in self.output.written)
        methods = {name: number for used in self.revisions.values() for name, number in used.present.items()}
        record |= {
            "formats": list(setting.look.formats),
            "renderer": renderer(setting.look.styles) if has_figures else None,
            "providers": list(setting.extensions.names),
            "defaults": dict(sorted(setting.defaults.used.items())),
            "seeds": application.seeds_of(self.tasks),
            "methods": dict(sorted(methods.items())),
            "searches": searches,
            "results": self._results(),
            "inputs": [self._input_record(each) for each in inputs],
        }
        return record, files
