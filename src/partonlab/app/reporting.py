"""A run that makes a report: check the runcard, compute, and write the pages with their archive."""

import logging
from contextlib import AbstractContextManager
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

from partonlab.app import application, archive
from partonlab.app.figure_actions import palette_of
from partonlab.app.figures import load_matplotlib
from partonlab.app.notices import add_notices
from partonlab.app.presenting import Presenter
from partonlab.app.progress import progress_bar
from partonlab.app.run import Run, Setting
from partonlab.engine import validation
from partonlab.engine.executors import dask_workers, local_workers
from partonlab.engine.planning import Planner, all_tags, parse_actions
from partonlab.engine.runcard import parse_yaml
from partonlab.engine.scheduling import Workers
from partonlab.engine.scope import Scope
from partonlab.engine.template import Templates
from partonlab.errors import InputError, located
from partonlab.files import InputFiles, joint_checksum, read_text, sha256
from partonlab.places import place
from partonlab.report.blocks import Block, Colophon, Note, Report

log = logging.getLogger(__name__)

_TOY_NOTE = Note("This report uses toy fits (demo_…) to made-up data. They show the method, and are not for physics.")
_ALWAYS_WRITTEN = ("index.html", "index.md", f"input/{archive.LOCKFILE}")


@dataclass(frozen=True)
class Runcard:
    """A runcard's text, and where its templates come from."""

    text: str
    name: str  # in messages
    templates: Templates
    path: Path | None = None  # of the file that holds it, which must survive the run

    @staticmethod
    def read(path: Path, name: str) -> "Runcard":
        """From a file. Its templates are beside it, or in the current folder."""
        return Runcard(read_text(path), name, Templates([path.absolute().parent, Path.cwd()]), path)


@dataclass(frozen=True)
class Resources:
    """Where the work is done. It changes no result."""

    jobs: int = 1
    parallel: bool = False
    scheduler: str | None = None


class ReportRun(Run):
    """`write` makes the report."""

    def __init__(self, runcard: Runcard, setting: Setting, output: Path) -> None:
        super().__init__(setting, output)
        self.runcard = runcard
        self.planner = Planner(runcard.templates)
        keys = parse_yaml(runcard.text, runcard.name)
        with located(runcard.name):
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
            validation.check_names(keys, [], self.registry)
            raise InputError("There is nothing to do: give a `template`, a `template_text` or `actions_`.")
        validation.check_names(keys, all_tags(keys, self.registry, self.runcard.templates), self.registry)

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
        return local_workers(resources.jobs, load_matplotlib)

    def write(self, resources: Resources) -> None:
        """Compute everything, and replace the report in the output folder in one step."""
        palette, warnings = palette_of(self.tasks)
        for warning in warnings:
            log.warning(warning)
        presenter = Presenter(self.output, replace(self.setting.look, palette=palette), self.planner.outline)
        protected = set(self.protected)
        if self.runcard.path:
            protected.add(self.runcard.path.resolve())
        with self._workers(resources) as workers, self.output.opened(), progress_bar() as report_progress:
            self.compute(workers, presenter.finished, report_progress)
            self._write_pages(presenter)
            self.output.commit(protected)

    def _record(self, evidence: dict[str, bytes]) -> dict[str, Any]:
        """What the lockfile says of this run."""
        results = {
            name: checksum
            for name, checksum in self.output.written.items()
            if name.endswith(".csv") or name.startswith("sets/")
        }
        results |= {f"input/{name}": sha256(table) for name, table in evidence.items() if name.startswith("values/")}
        return {
            "formats": list(self.setting.look.formats),
            "providers": list(self.setting.extensions.names),
            "defaults": dict(sorted(self.setting.defaults.used.items())),
            "seeds": application.seeds_of(self.tasks),
            "results": dict(sorted(results.items())),
            "inputs": [_input_record(files) for files in self.setting.finder.inputs()],
        }

    def _write_pages(self, presenter: Presenter) -> None:
        from partonlab.report.html import render_html
        from partonlab.report.markdown import render_markdown

        runcard = self.runcard
        record = self._record(presenter.evidence)
        files = archive.pack(
            runcard.text, runcard.templates.texts, self.setting.look.styles, presenter.evidence, record
        )
        for name, content in files.items():
            self.output.write(f"input/{name}", content)

        inputs = [(entry["name"], len(entry["files"]), joint_checksum(entry["files"])) for entry in record["inputs"]]
        colophon = Colophon(runcard.text, inputs, archive.versions(), archive.zipped(files))
        notes: list[Block] = [_TOY_NOTE] if application.uses_toys(self.tasks) else []
        byline = [value for key, value in self._meta.items() if key != "title"]
        report = Report(self._meta.get("title", "partonlab report"), byline, notes + presenter.blocks())
        self.output.write("index.md", render_markdown(report, colophon).encode())
        self.output.write("index.html", render_html(report, colophon).encode())


def _input_record(files: InputFiles) -> dict[str, Any]:
    return {"name": files.request, "kind": files.kind, "files": files.checksums()}
