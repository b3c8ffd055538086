"""The runcard that a report's archive will hold: a file, the copy in an earlier archive, or keys given from Python."""

import csv
import io
import logging
import tempfile
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path, PurePath
from typing import Any

import numpy as np
import pandas as pd
from ruamel.yaml import YAML
from ruamel.yaml.scalarstring import LiteralScalarString

from partonlab.archive.lockfile import LOCKFILE, STYLE_FILES
from partonlab.archive.reading import Archive
from partonlab.demo.toys import TOYS
from partonlab.engine.template import Templates
from partonlab.errors import InputError
from partonlab.files import expanded, read_text
from partonlab.measurements.measurement import Measurement
from partonlab.observables.base import Observable
from partonlab.observables.prediction_table import MemberTable, is_table_in_memory, table_in_memory
from partonlab.report.text import first_free
from partonlab.run.figures import Look
from partonlab.run.memory import Memory
from partonlab.run.output import OutputFolder
from partonlab.run.runs import Extensions, ReportRun, Runcard, Setup
from partonlab.sets.base import PdfSet
from partonlab.sets.declared import DeclaredSet
from partonlab.sets.derived import DerivedSet
from partonlab.sets.finding import Finder
from partonlab.sets.flavours import Flavour
from partonlab.sets.window import Limit

log = logging.getLogger(__name__)

_OBSERVABLE_KEYS = {"observable", "observables"}  # within these an array is a table of predictions


def input_folders(folders: Sequence[str | Path]) -> list[Path]:
    """The folders that `--path` names."""
    for folder in folders:
        if not expanded(folder).is_dir():
            raise InputError(f"Cannot look for inputs in {folder}: it is not a folder.")
    return [expanded(folder).absolute() for folder in folders]


def _archive_beside(runcard: Path) -> Archive | None:
    """The archive whose `input/` holds this runcard, if that is where it lies."""
    folder = runcard.resolve().parent
    is_archive = (folder / Path(LOCKFILE).name).is_file() and (folder / STYLE_FILES[0]).is_file()
    return Archive.read(folder) if is_archive else None


def report_run(
    runcard: Path,
    output: Path,
    look: Look,
    extensions: Extensions,
    folders: Sequence[str | Path] = (),
    download: bool = False,
    is_dry: bool = False,
    memory: Memory | None = None,
) -> ReportRun:
    """The checked run of a runcard. Inputs are sought in `folders`, then beside it, then in the current folder."""
    path = expanded(runcard)
    folder = OutputFolder(output)
    if not is_dry:
        folder.recover()  # the runcard itself may be among what a killed run was moving
    folder.protect([path])
    if path.is_dir() or path.suffix == ".html":
        raise InputError(
            f"{path} is not a runcard. To check a report, use `partonlab rerun {path}`; to work on it, "
            f"`partonlab unpack {path}`."
        )
    text = read_text(path)
    beside = [path.absolute().parent, Path.cwd()]
    searched = [*input_folders(folders), *beside]
    archived: dict[str, str] = {}
    carried: list[str] = []
    archive = _archive_beside(path)
    if archive:
        log.info("Using the templates and styles that were archived beside %s", runcard)
        archived = archive.templates
        look = replace(look, styles=(*archive.styles[:1], *(look.styles[1:] or archive.styles[1:])))
        carried = archive.carried
        searched += [path.absolute().with_name("data"), *archive.surroundings]
    finder = Finder(searched, TOYS, download, hashing=not is_dry, fits_toys=not is_dry)
    card = Runcard(text, str(runcard), Templates(beside, archived), carried)
    return ReportRun(card, Setup(finder, look, extensions, memory=memory), folder)


def _as_csv(table: MemberTable) -> bytes:
    """With every digit, so that the report is of the very numbers that were given."""
    file = io.StringIO()
    writer = csv.writer(file, lineterminator="\n", quoting=csv.QUOTE_NONNUMERIC)
    writer.writerow(["member", *table.bin_names])
    writer.writerows([member, *row] for member, row in enumerate(table.values.tolist(), table.first_member))
    return file.getvalue().encode()


class _RuncardWriter:
    """Turns Python's objects into what a runcard would have in their place."""

    def __init__(self, keys: Mapping[str, Any]) -> None:
        self._taken_names = set(keys["sets"]) if isinstance(keys.get("sets"), Mapping) else set()
        self._names: dict[str, str] = {}  # of the derived sets, by fingerprint
        self.sets: dict[str, Any] = {}  # their definitions, by name
        self.files: dict[str, bytes] = {}  # the tables, by name

    def plain(self, value: Any, keys: tuple[str, ...]) -> Any:
        """`keys` lead to the value from the top level."""
        if isinstance(value, PdfSet):
            return self._set(value)
        if isinstance(value, Observable | Measurement) and value.written:
            return self.plain(value.written, (*keys, "observable") if isinstance(value, Observable) else keys)
        if is_table_in_memory(value) and _OBSERVABLE_KEYS & set(keys) and "k_factors" not in keys:
            return self._table(table_in_memory(value))
        if isinstance(value, pd.DataFrame):  # data go by their headings, and a matrix by its rows
            return self.plain(value.to_dict("list") if "data" in keys[-1:] else value.to_numpy(), keys)
        if isinstance(value, np.ndarray | np.generic) or getattr(value, "ndim", None) == 1:
            return self.plain(value.tolist(), keys)
        if isinstance(value, Mapping):
            return {str(key): self.plain(item, (*keys, str(key))) for key, item in value.items()}
        if isinstance(value, list | tuple | range):
            return [self.plain(item, keys) for item in value]
        if isinstance(value, PurePath):
            return str(value)
        if isinstance(value, Flavour):
            return value.name
        if isinstance(value, str):
            return LiteralScalarString(value) if "\n" in value and value.replace("\n", "").isprintable() else str(value)
        if value is None or type(value) in (bool, int, float):
            return value
        raise InputError(
            f"`{'.'.join(keys)}` is a {type(value).__name__}, which a report's archive cannot hold. Give it as a "
            "runcard would: by its file, or by the mapping that defines it."
        )

    def _table(self, table: MemberTable) -> str:
        content = _as_csv(table)
        stem = first_free("data/table", lambda stem: self.files.get(f"{stem}.csv", content) != content)
        self.files[f"{stem}.csv"] = content
        return f"{stem}.csv"

    def _set(self, pdf: PdfSet) -> Any:
        if isinstance(pdf, DeclaredSet):
            level = {"confidence_level": pdf.info["ErrorConfLevel"]} if "ErrorConfLevel" in pdf.info else {}
            return {"error_type": pdf.info["ErrorType"], "members": pdf.members, **level, "label": pdf.label}
        name = self._derived(pdf) if isinstance(pdf, DerivedSet) else self._stored(pdf)
        is_own_label = pdf.label == (name if isinstance(pdf, DerivedSet) else pdf.name)
        extras = {} if is_own_label else {"label": pdf.label}
        if pdf.listed_replicas is not None:
            extras["data_replicas"] = pdf.listed_replicas.tolist()
        return {"id": name, **extras} if extras else name

    def _stored(self, pdf: PdfSet) -> str:
        """Its name as it was asked for, unless that would now lead to another set."""
        if pdf.files is None:
            raise InputError(
                f"{pdf.name} has neither files nor a definition, so no archive can hold it. Write it first."
            )
        request = pdf.files.request
        folder = next(iter(pdf.files.paths.values())).parent
        nearest = next(Finder([Path.cwd()], TOYS).candidates("set", request), None)
        if nearest is None and request in TOYS.names:
            nearest = TOYS.folder_of(request)
        is_found = nearest is not None and folder.is_relative_to(nearest) and request not in self._taken_names
        return request if is_found else str(folder)

    def _derived(self, pdf: DerivedSet) -> str:
        """Enter its definition under `sets`, with every option that has a value."""
        if pdf.fingerprint in self._names:
            return self._names[pdf.fingerprint]
        definition = pdf.definition
        operation = definition.method.operation
        sources = [self._set(source) for source in definition.sources]
        own = sources[: operation.most_sources]
        written = {operation.name: own[0] if len(own) == 1 else own, "method": definition.method.name}
        for key, value in definition.options.items():
            if key == operation.option_with_sets:
                written[key] = [[sources[position] for position in group] for group in value]
            elif isinstance(value, Limit):
                written |= {} if value.is_default else {key: value.value}
            elif value is not None:
                written[key] = self.plain(value, (pdf.name, key))
        name = first_free(pdf.name, lambda name: name in self._taken_names or name in self.sets)
        self._names[pdf.fingerprint] = name
        self.sets[name] = written
        return name


def _as_runcard(keys: Mapping[str, Any]) -> tuple[str, dict[str, bytes]]:
    """A runcard that reruns without the program, and the files that it names in place of arrays."""
    writer = _RuncardWriter(keys)
    runcard = writer.plain(keys, ())
    if writer.sets:
        runcard["sets"] = writer.sets | (runcard.get("sets") or {})
    yaml = YAML()  # the library that reads runcards, so that both agree on what needs quotes
    yaml.default_flow_style = None
    yaml.width = 120
    text = io.StringIO()
    yaml.dump(runcard, text)
    return text.getvalue(), writer.files


@contextmanager
def report_run_of_keys(
    keys: Mapping[str, Any], output: Path, look: Look, extensions: Extensions, download: bool
) -> Iterator[ReportRun]:
    """The checked run of these keys, which must be written within the block."""
    folder = OutputFolder(output)
    folder.recover()
    text, files = _as_runcard(keys)
    with tempfile.TemporaryDirectory() as scratch:
        for name, content in files.items():
            Path(scratch, name).parent.mkdir(exist_ok=True)
            Path(scratch, name).write_bytes(content)
        folders = [Path(scratch), Path.cwd()] if files else [Path.cwd()]
        finder = Finder(folders, TOYS, download, hashing=True)
        runcard = Runcard(text, "API.report", Templates([Path.cwd()]), carried=list(files))
        yield ReportRun(runcard, Setup(finder, look, extensions), folder)
