"""What a reader must be told whatever the template says: doubts about a pairing, and caveats on a set."""

from collections.abc import Callable, Sequence
from typing import Any

from partonlab.actions.combinations import correlated_combination_notice
from partonlab.actions.pairs import pairing_notes
from partonlab.actions.writing import Destination
from partonlab.engine.graph import Graph, Task
from partonlab.engine.planning import Planner, Slot
from partonlab.engine.scope import Scope
from partonlab.engine.template import Caveats
from partonlab.errors import InputError
from partonlab.measurements.measurement import Measurement
from partonlab.methods.averages import RATIO_KEY, WARNING, correlated_parts, written_correlated_parts
from partonlab.methods.base import Method
from partonlab.observables.base import Observable
from partonlab.report.blocks import Note
from partonlab.run.tasks import of_type, sets_of
from partonlab.sets.base import PdfSet
from partonlab.sets.derived import DerivedSet
from partonlab.sets.fits.pairing import Pairing


def _pairings(tasks: Sequence[Task]) -> dict[tuple[Any, ...], Pairing]:
    """The distinct pairings that these tasks use."""
    found = {}
    for pair in of_type(Pairing, tasks):
        fingerprints = [pdf.fingerprint for pdf in pair.sets]
        found[pair.label, pair.mode, pair.is_declared_refits, *fingerprints] = pair
    return found


def _unannounced_pairs(tasks: Sequence[Task]) -> list[Pairing]:
    """The pairings that these tasks use, but whose warnings none of them shows."""
    announced = _pairings([task for task in tasks if task.function is pairing_notes])
    return [pair for identity, pair in _pairings(tasks).items() if identity not in announced]


def _written_warnings(sets: Sequence[PdfSet]) -> list[str]:
    """A warning for each set on disk whose header says that it holds a correlated combination."""
    parts = {part.fingerprint: part for pdf in sets for part in written_correlated_parts(pdf)}
    warnings = []
    for pdf in parts.values():
        ratios = "; ".join(map(str, pdf.info[RATIO_KEY]))
        warnings.append(f"{pdf.label} holds {WARNING}. Its σ over the PDF4LHC one: {ratios}.")
    return warnings


def _with_notices(sets: Sequence[PdfSet]) -> list[DerivedSet]:
    """The distinct derived sets whose method may have something to say."""
    derived: dict[tuple[str, str], DerivedSet] = {}
    for pdf in sets:
        if isinstance(pdf, DerivedSet):
            derived.setdefault((pdf.fingerprint, pdf.name), pdf)
    return [pdf for pdf in derived.values() if type(pdf.definition.method).notices is not Method.notices]


def method_notices(sets: Sequence[DerivedSet]) -> list[Note]:
    """What their methods say of these sets. This may take heavy work, so a report runs it as a task."""
    texts = [text for pdf in sets for text in pdf.definition.method.notices(pdf)]
    return [Note(text, is_warning=True) for text in dict.fromkeys(texts)]


def _input_notices(tasks: Sequence[Task]) -> list[Note]:
    """What is wrong with the sets on disk, and how tables of predictions were used. These take no heavy work."""
    stored = {pdf.fingerprint: pdf for pdf in sets_of(tasks) if not pdf.sources}
    notes = [Note(text, is_warning=True) for pdf in stored.values() for text in pdf.notices()]
    for task in tasks:
        sets = of_type(PdfSet, task.arguments, into_tasks=False)
        observables = of_type(Observable, task.arguments, into_tasks=False) if sets else []
        notes += [Note(text) for observable in observables for text in observable.notices(sets)]
    return list(dict.fromkeys(notes))


def _readings(tasks: Sequence[Task]) -> list[str]:
    """How each measurement was read, including those of updates."""
    options = [pdf.definition.options for pdf in sets_of(tasks) if isinstance(pdf, DerivedSet)]
    return list(dict.fromkeys(measurement.reading for measurement in of_type(Measurement, [tasks, options])))


def positivity_tasks(graph: Graph, scope: Scope) -> list[Task]:
    """For each set that the graph writes, add a task that warns if its centre is negative."""
    found = []
    for destination in of_type(Destination, list(graph.tasks.values())):
        try:
            destination.pdf.require_partons("a test of positivity")
        except InputError:
            continue  # structure functions may have any sign
        inner = scope.with_arguments({"pdf": destination.pdf.labelled(destination.label)})
        found.append(graph.resolve("positivity_notes", inner, None))
    return list(dict.fromkeys(found))


def negativity_notice(labels: list[str], notes: list[list[Note]]) -> list[Note]:
    """One warning for all the written sets whose centre is negative somewhere."""
    negative = [(label, own[0]) for label, own in zip(labels, notes, strict=True) if own]
    if len(negative) < 2:
        return [note for _, note in negative]
    (_, first), *others = negative
    return [Note(f"{first.text} In places so is that of: {'; '.join(label for label, _ in others)}.", is_warning=True)]


def _add_opening_notices(planner: Planner, scope: Scope, tasks: Sequence[Task]) -> None:
    """The notices that stand at the template's first {@caveats@}, or else before its first line."""
    first_notice = len(planner.outline)

    def add(function: Callable[..., list[Note]], *subject: str, **arguments: Any) -> None:
        task = planner.graph.add(function.__name__, function, arguments, scope, None)
        planner.add_slot(task, [*subject, task.name])

    positivity = positivity_tasks(planner.graph, scope)
    if positivity:
        add(negativity_notice, labels=[task.arguments["pdf"].label for task in positivity], notes=positivity)
    unannounced = _unannounced_pairs(tasks)
    if unannounced:
        add(pairing_notes, pairs=unannounced)
    planner.outline += [Slot(note) for note in _input_notices(tasks)]
    for pdf in _with_notices(sets_of(tasks)):
        add(method_notices, pdf.name, sets=[pdf])
    template, notices = planner.outline[:first_notice], planner.outline[first_notice:]
    place = template.index(Caveats()) if Caveats() in template else 0
    planner.outline = template[:place] + notices + template[place:]


def add_notices(planner: Planner, scope: Scope) -> None:
    """Put doubts about pairings and sets at the top of the report, and its combinations and data at the end."""
    graph = planner.graph
    tasks = list(graph.tasks.values())
    _add_opening_notices(planner, scope, tasks)

    sets = sets_of(tasks)
    combined = {part.fingerprint: part for pdf in sets for part in correlated_parts(pdf)}
    written = _written_warnings(sets)
    if combined or written:
        planner.outline.append("\n\n# Correlated combinations in this report\n\n")
    planner.outline += [Slot(Note(text, is_warning=True)) for text in written]
    notice = correlated_combination_notice
    for pdf in combined.values():
        task = graph.add(notice.__name__, notice, {"combination": pdf}, scope, None)
        planner.add_slot(task, [pdf.name, "against_pdf4lhc"])

    readings = _readings(tasks)
    if readings:
        planner.outline.append("\n\n# How the data were read\n\n")
    planner.outline += [Slot(Note(text)) for text in readings]


def warnings_of(tasks: Sequence[Task]) -> list[str]:
    """The same notices, for callers that get no report."""
    sets = sets_of(tasks)
    combined = dict.fromkeys(part.name for pdf in sets for part in correlated_parts(pdf))
    notes = [*pairing_notes(_unannounced_pairs(tasks)), *_input_notices(tasks)]
    warnings = [note.text for note in (*notes, *method_notices(_with_notices(sets)))]
    warnings += [f"{name} is {WARNING}." for name in combined]
    return warnings + _written_warnings(sets)
