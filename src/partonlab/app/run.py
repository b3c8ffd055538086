"""A whole run: check the runcard, compute, and write the report with its archive."""

import logging
from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import partial
from pathlib import Path
from typing import Any

from partonlab.app import application, archive
from partonlab.app.output import OutputFolder
from partonlab.app.presenting import Look, Presenter, call_provider, uses_toys
from partonlab.app.progress import progress_bar
from partonlab.config.context import Context
from partonlab.engine import validation
from partonlab.engine.executors import dask_workers, local_workers
from partonlab.engine.planning import Planner, all_tags, parse_actions
from partonlab.engine.registry import load_providers
from partonlab.engine.runcard import parse_yaml
from partonlab.engine.scheduling import execute
from partonlab.engine.scope import Defaults, Scope
from partonlab.engine.template import Templates
from partonlab.errors import InputError, located
from partonlab.files import InputFiles, joint_checksum, sha256
from partonlab.places import place
from partonlab.report.blocks import Block, Colophon, Note, Report
from partonlab.sets.finding import Finder

log = logging.getLogger(__name__)

_TOY_NOTE = Note("This report uses toy fits (demo_…) to made-up data. They show the method, and are not for physics.")
_ALWAYS_WRITTEN = ("index.html", "index.md", f"input/{archive.LOCKFILE}")


@dataclass(frozen=True)
class Job:
    """What to compute."""

    runcard: str
    runcard_name: str
    finder: Finder
    templates: Templates
    look: Look
    providers: Sequence[str] = ()
    defaults: Defaults = field(default_factory=Defaults)
    kept: Sequence[Path] = ()  # files besides the inputs that must survive the run


@dataclass(frozen=True)
class Resources:
    jobs: int = 1
    parallel: bool = False
    scheduler: str | None = None


class Run:
    """Making one checks the runcard, and writes nothing."""

    def __init__(self, job: Job, output: Path) -> None:
        self.job, self.output = job, OutputFolder(output)
        registry = application.REGISTRY.extended(map(load_providers, job.providers))
        runcard = parse_yaml(job.runcard, job.runcard_name)
        with located(job.runcard_name):
            if not isinstance(runcard, dict):
                raise InputError(
                    "A runcard is a list of `key: value` lines. `partonlab example` gives some to start from."
                )
            if not {"template", "template_text", "actions_"} & runcard.keys():
                runcard["template"] = job.defaults.get("template", application.default_template(runcard))
            if runcard.get("template", "") is None:
                validation.check_names(runcard, [], registry)
                raise InputError("There is nothing to do: give a `template`, a `template_text` or `actions_`.")
            validation.check_names(runcard, all_tags(runcard, registry, job.templates), registry)
            self.context = Context(job.finder, self.output)
            scope = Scope.of(runcard, registry, job.defaults, self.context)
            self.context.locate_inputs(scope)
            self.meta = scope["meta"]
            actions = (
                runcard["actions_"] if "actions_" in runcard else job.defaults.get("actions_", ["report(main=True)"])
            )
            self.planner = Planner(job.templates)
            self.planner.add_actions(parse_actions(actions, place(runcard, "actions_")), scope)
            application.add_notices(self.planner, scope)
        unused = validation.unused_keys(runcard, scope.session.used | {"actions_"}, registry)
        for warning in dict.fromkeys([*unused, *self.planner.warnings]):
            log.warning(warning)
        self._tasks = list(self.planner.graph.tasks.values())
        self._inputs = job.finder.inputs()
        self._kept = {path.resolve() for files in self._inputs for path in files.paths.values()}
        self.output.require_replaceable(
            [*_ALWAYS_WRITTEN, *(f"sets/{name}" for name in self.context.written_sets)], self._kept
        )
        self._kept |= {path.resolve() for path in job.kept}

    def execute(self, resources: Resources) -> None:
        on_dask = resources.parallel or resources.scheduler
        workers = (
            dask_workers(resources.scheduler, resources.jobs)
            if on_dask
            else local_workers(resources.jobs, _load_matplotlib)
        )
        presenter = Presenter(self.output, self.job.look, self.planner.outline)
        with workers as pool, self.output.opened(), progress_bar() as show:
            execute(self.planner.graph, pool, partial(call_provider, self.job.look), presenter.finished, show)
            self._write_report(presenter)
            self.output.commit(self._kept)

    def _record(self, evidence: dict[str, bytes]) -> dict[str, Any]:
        results = {
            name: checksum
            for name, checksum in self.output.written.items()
            if name.endswith(".csv") or name.startswith("sets/")
        }
        results |= {f"input/{name}": sha256(table) for name, table in evidence.items() if name.startswith("values/")}
        return {
            "formats": list(self.job.look.formats),
            "providers": [Path(name).name for name in self.job.providers],
            "defaults": dict(sorted(self.job.defaults.used.items())),
            "seeds": application.seeds_of(self._tasks),
            "results": dict(sorted(results.items())),
            "inputs": [_input_record(files) for files in self._inputs],
        }

    def _write_report(self, presenter: Presenter) -> None:
        from partonlab.report.html import render_html
        from partonlab.report.markdown import render_markdown

        job, record = self.job, self._record(presenter.evidence)
        files = archive.pack(job.runcard, job.templates.texts, job.look.styles, presenter.evidence, record)
        for name, content in files.items():
            self.output.write(f"input/{name}", content)
        inputs = [(entry["name"], len(entry["files"]), joint_checksum(entry["files"])) for entry in record["inputs"]]
        colophon = Colophon(job.runcard, inputs, archive.versions(), archive.zipped(files))
        notes: list[Block] = [_TOY_NOTE] if uses_toys(self._tasks) else []
        byline = [value for key, value in self.meta.items() if key != "title"]
        report = Report(self.meta.get("title", "partonlab report"), byline, notes + presenter.blocks())
        self.output.write("index.md", render_markdown(report, colophon).encode())
        self.output.write("index.html", render_html(report, colophon).encode())


def _load_matplotlib() -> None:
    """Workers that are forked afterwards share this copy."""
    import partonlab.plots.drawing  # noqa: F401


def _input_record(files: InputFiles) -> dict[str, Any]:
    return {"name": files.request, "kind": files.kind, "files": files.checksums()}
