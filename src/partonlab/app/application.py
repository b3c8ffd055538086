"""partonlab as an application of the engine: its keys, its actions, and what it adds to every report."""

from collections.abc import Mapping
from typing import Any

from partonlab import limits, providers
from partonlab.config import keys, productions
from partonlab.engine.graph import Task, leaves
from partonlab.engine.planning import Planner, Slot
from partonlab.engine.registry import Registry, actions_of, modules_of
from partonlab.engine.scope import Scope
from partonlab.errors import InputError
from partonlab.methods.combination.correlated import RATIO_KEY, WARNING, correlated_parts, written_correlated_parts
from partonlab.observables.base import Observable
from partonlab.providers import combinations, pairs
from partonlab.report.blocks import Note
from partonlab.sets.base import PdfSet
from partonlab.sets.derived import DerivedSet
from partonlab.sets.fits.pairing import Pairing
from partonlab.sets.window import Window


def _of_type(kind: type[Any], value: Any, into_tasks: bool = True) -> list[Any]:
    return [leaf for leaf in leaves(value, into_tasks) if isinstance(leaf, kind)]


def _check_arguments(arguments: Mapping[str, Any]) -> None:
    """The points and the observables that a task is given must suit the sets that it is given."""
    if sets := _of_type(PdfSet, arguments, into_tasks=False):
        for window in arguments.values():
            if isinstance(window, Window):
                window.on(sets)
        if arguments.get("bootstrap_samples", 0) * max(pdf.size or 0 for pdf in sets) > limits.RESAMPLED_REPLICAS:
            limit = f"{limits.RESAMPLED_REPLICAS:,}"
            raise InputError(
                f"`bootstrap_samples` times the replicas is over the limit of {limit}.", "bootstrap_samples"
            )
        extrapolate = arguments.get("extrapolate") or any(w.extrapolate for w in _of_type(Window, arguments, False))
        for observable in _of_type(Observable, arguments, into_tasks=False):
            observable.on(sets, extrapolate)


_KEYS = {name: key for module in modules_of(keys) for name, key in module.KEYS.items()}
_PRODUCTIONS = actions_of(*modules_of(productions))
_ACTIONS = actions_of(*modules_of(providers))
REGISTRY = Registry(_KEYS, _PRODUCTIONS, _ACTIONS, _check_arguments, ("pdfs_list",))


def default_template(runcard: Mapping[str, Any]) -> str | None:
    if runcard.keys() & {"pair", "pairs"}:
        return "correlations.md"
    return "comparison.md" if runcard.keys() & {"pdf", "pdfs", "fit", "fits"} else None


def _all_sets(value: Any) -> list[PdfSet]:
    distinct = {pdf.fingerprint: pdf for pdf in _of_type(PdfSet, value)}
    return [part for pdf in distinct.values() for part in pdf.ancestry()]


def _written_warnings(sets: list[PdfSet]) -> list[str]:
    parts = {part.fingerprint: part for pdf in sets for part in written_correlated_parts(pdf)}.values()
    return [
        f"{pdf.name} holds {WARNING}. Its σ over the PDF4LHC one: {'; '.join(map(str, pdf.info[RATIO_KEY]))}."
        for pdf in parts
    ]


def unannounced_pairs(tasks: list[Task]) -> list[Pairing]:
    """The pairings that these tasks use, but whose warnings none of them shows."""
    used, announced = (
        {(pair.label, pair.mode, *(pdf.fingerprint for pdf in pair.sets)): pair for pair in _of_type(Pairing, chosen)}
        for chosen in (tasks, [task for task in tasks if task.function is pairs.pairing_notes])
    )
    return [pair for key, pair in used.items() if key not in announced]


def add_notices(planner: Planner, scope: Scope) -> None:
    """No template can leave out a doubt about a pairing, or that a set is a correlated combination."""
    if silent := unannounced_pairs(list(planner.graph.tasks.values())):
        planner.add_slot(
            planner.graph.add("pairing_notes", pairs.pairing_notes, {"pairs": silent}, scope, None), ["notes"]
        )
        planner.outline.insert(0, planner.outline.pop())
    sets = _all_sets(list(planner.graph.tasks.values()))
    found = {part.fingerprint: part for pdf in sets for part in correlated_parts(pdf)}
    written = _written_warnings(sets)
    planner.outline += ["\n\n# Correlated combinations in this report\n\n"] * bool(found or written)
    planner.outline += [Slot(Note(text, is_warning=True), "") for text in written]
    for pdf in found.values():
        notice = combinations.correlated_combination_notice
        task = planner.graph.add(notice.__name__, notice, {"combination": pdf}, scope, None)
        planner.add_slot(task, [pdf.name, "against_pdf4lhc"])


def warnings_of(tasks: list[Task]) -> list[str]:
    """The same notices, for callers that get no report."""
    combined = dict.fromkeys(part.name for pdf in _all_sets(tasks) for part in correlated_parts(pdf))
    notes = pairs.pairing_notes(unannounced_pairs(tasks))
    return (
        [note.text for note in notes]
        + [f"{name} is {WARNING}." for name in combined]
        + _written_warnings(_all_sets(tasks))
    )


def seeds_of(tasks: list[Task]) -> list[int]:
    derived = [pdf.definition.options for pdf in _all_sets(tasks) if isinstance(pdf, DerivedSet)]
    return sorted({options["seed"] for options in (*derived, *(task.arguments for task in tasks)) if "seed" in options})
