"""The PDF uncertainty in a likelihood: pyhf's workspaces, and Combine's templates."""

import io
import json
import re
import uuid
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from partonlab import parsers
from partonlab.actions._context import context_of
from partonlab.engine.registry import Key, production
from partonlab.engine.scope import Scope
from partonlab.errors import InputError, located
from partonlab.methods.likelihood import Model, Place, Templates, templates_of, with_parameters
from partonlab.observables.base import Observable
from partonlab.observables.root_histograms import import_uproot
from partonlab.report.blocks import WrittenFile
from partonlab.sets.base import PdfSet

_COMBINE_NAME = re.compile(r"\w[\w.+-]*", re.ASCII)


def _open_workspace(value: Any, scope: Scope) -> Any:
    if isinstance(value, Mapping):
        return json.loads(json.dumps(value, default=lambda array: array.tolist()))
    files = context_of(scope).finder.open_file(value)
    try:
        return json.loads(files.read(*files.paths))
    except ValueError as error:
        raise InputError(f"{value} is not JSON: {error}.") from None


KEYS = {
    "workspace": Key(
        "A pyhf workspace: its JSON file, or the mapping itself.",
        lambda value: value if isinstance(value, Mapping) else parsers.text(value),
        None,
        _open_workspace,
    ),
}


@dataclass(frozen=True)
class Likelihood:
    """The samples that have a PDF uncertainty, and the workspace that they are in, if there is one."""

    pdf: PdfSet
    observables: dict[Place, Observable]
    keeping_total: list[str]
    workspace: Any
    extrapolate: bool


@production
def placed_observables(
    scope: Scope, observables: list[Observable], pdf: PdfSet, workspace: Any, extrapolate: bool
) -> Likelihood:
    """`observables` by their `channel` and `sample`."""
    pdf.require_uncertainty()
    with located(scope.where("workspace")):
        model = None if workspace is None else Model.of_workspace(workspace)
    if not observables or not all(each.placement.channel and each.placement.sample for each in observables):
        raise InputError("A likelihood needs `observables`, each with its `channel` and `sample`.", "observables")
    placed = {}
    for observable in observables:
        place = str(observable.placement.channel), str(observable.placement.sample)
        if place in placed:
            raise InputError(f"Two observables are for {place[1]} in {place[0]}.", "observables")
        placed[place] = observable.on([pdf], extrapolate)
        others = [len(each.bins) for (channel, _), each in placed.items() if channel == place[0]]
        if len(set(others)) > 1:
            raise InputError(f"The samples of {place[0]} have {others[0]} and {others[-1]} bins.", "observables")
        if model:
            model.require(place, others[-1])
    keeping_total = sorted({str(each.placement.sample) for each in observables if each.placement.keeps_total})
    return Likelihood(pdf, placed, keeping_total, workspace, extrapolate)


@production
def pyhf_likelihood(placed_observables: Likelihood) -> Likelihood:
    if placed_observables.workspace is None:
        raise InputError("write_workspace needs the `workspace` to add the parameters to.")
    return placed_observables


@production
def combine_likelihood(placed_observables: Likelihood) -> Likelihood:
    import_uproot()
    for name in (name for place in placed_observables.observables for name in place):
        if not _COMBINE_NAME.fullmatch(name):
            raise InputError(f"A datacard cannot have the name '{name}'. Use letters, digits and _.", "observables")
    return placed_observables


def _templates(likelihood: Likelihood) -> tuple[list[str], dict[Place, Templates]]:
    """Without a workspace, the nominal yields are member 0's, and no other samples are known."""
    pdf = likelihood.pdf
    members = {place: each.values(pdf, likelihood.extrapolate) for place, each in likelihood.observables.items()}
    if likelihood.workspace is None:
        model = Model({place: np.maximum(values[0], 0) for place, values in members.items()})
    else:
        model = Model.of_workspace(likelihood.workspace)
    return templates_of(members, pdf.errors, model, likelihood.keeping_total)


def _numbers(names: list[str], templates: Mapping[Place, Templates]) -> pd.DataFrame:
    """All that the files hold, by which a rerun compares them."""
    frames = [
        pd.DataFrame(
            {"channel": channel, "sample": sample, "parameter": name, "nominal": own.nominal, "up": up, "down": down}
        )
        for (channel, sample), own in templates.items()
        for name, up, down in zip(names, own.up, own.down, strict=True)
    ]
    return pd.concat(frames, ignore_index=True)


def _described(likelihood: Likelihood, names: list[str], templates: Mapping[Place, Templates]) -> str:
    totals = []
    for (channel, sample), own in templates.items():
        if own.nominal.sum() > 0:
            share = np.linalg.norm((own.up - own.down).sum(axis=1) / 2) / own.nominal.sum()
            totals.append(f"{sample} in {channel} {share:.1%}")
    return (
        f"the uncertainty of {likelihood.pdf.label} as the parameters {', '.join(names)}, which all the samples share. "
        f"They are those that the yields can see. On the totals it is: {'; '.join(totals)}."
    )


def write_workspace(pyhf_likelihood: Likelihood) -> WrittenFile:
    """files/workspace.json: the pyhf `workspace`, with the PDF parameters of `observables` added to their samples."""
    names, templates = _templates(pyhf_likelihood)
    content = json.dumps(with_parameters(pyhf_likelihood.workspace, names, templates), indent=1).encode()
    note = f"files/workspace.json has {_described(pyhf_likelihood, names, templates)}"
    return WrittenFile("workspace.json", content, _numbers(names, templates), note)


def _datacard(names: list[str], templates: Mapping[Place, Templates]) -> str:
    """The lines that a card needs, with a column for each sample in each channel."""
    rows = [
        ["bin", "", *(channel for channel, _ in templates)],
        ["process", "", *(sample for _, sample in templates)],
        ["rate", "", *(f"{np.maximum(own.nominal, 0).sum():.8g}" for own in templates.values())],
        *([name, "shape", *("1" if own.nominal.sum() > 0 else "-" for own in templates.values())] for name in names),
    ]
    width = 2 + max(len(cell) for row in rows for cell in row)
    lines = ["".join(cell.ljust(width) for cell in row).rstrip() for row in rows]
    shapes = "shapes * * shapes.root $CHANNEL/$PROCESS $CHANNEL/$PROCESS_$SYSTEMATIC"
    return "\n".join([shapes, "-" * 30, *lines[:3], "-" * 30, *lines[3:], ""])


def write_shapes(combine_likelihood: Likelihood) -> list[WrittenFile]:
    """files/shapes.root and files/datacard.txt: Up and Down templates of `observables`, and their lines for Combine."""
    names, templates = _templates(combine_likelihood)
    buffer = io.BytesIO()
    file = import_uproot().recreate(buffer, uuid_function=lambda: uuid.UUID(int=0))
    for (channel, sample), own in templates.items():
        bins = combine_likelihood.observables[channel, sample].bins
        has_edges = (
            bins.edges is not None and not bins.is_numbered and np.array_equal(bins.edges[1:, 0], bins.edges[:-1, 1])
        )
        edges = np.unique(bins.edges) if has_edges and bins.edges is not None else np.arange(len(bins) + 1.0)
        histograms = {sample: np.maximum(own.nominal, 0)}
        for name, up, down in zip(names, own.up, own.down, strict=True):
            histograms |= {f"{sample}_{name}Up": up, f"{sample}_{name}Down": down}
        file.update({f"{channel}/{key}": (values, edges) for key, values in histograms.items()})
    numbers = _numbers(names, templates)
    note = f"files/shapes.root and files/datacard.txt have {_described(combine_likelihood, names, templates)}"
    return [
        WrittenFile("shapes.root", buffer.getvalue(), numbers, note),
        WrittenFile("datacard.txt", _datacard(names, templates).encode(), numbers),
    ]
