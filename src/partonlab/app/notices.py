"""What a reader must be told whatever the template says: doubts about a pairing, and caveats on a set."""

from collections.abc import Sequence

from partonlab.app.application import of_type, sets_of
from partonlab.engine.graph import Task
from partonlab.engine.planning import Planner, Slot
from partonlab.engine.scope import Scope
from partonlab.methods.combination.correlated import RATIO_KEY, WARNING, correlated_parts, written_correlated_parts
from partonlab.providers import combinations, pairs
from partonlab.report.blocks import Note
from partonlab.sets.base import PdfSet
from partonlab.sets.fits.pairing import Pairing


def _pairings(tasks: Sequence[Task]) -> dict[tuple[str, ...], Pairing]:
    """The distinct pairings that these tasks use."""
    found = {}
    for pair in of_type(Pairing, tasks):
        fingerprints = [pdf.fingerprint for pdf in pair.sets]
        found[pair.label, pair.mode, *fingerprints] = pair
    return found


def _unannounced_pairs(tasks: Sequence[Task]) -> list[Pairing]:
    """The pairings that these tasks use, but whose warnings none of them shows."""
    announced = _pairings([task for task in tasks if task.function is pairs.pairing_notes])
    return [pair for identity, pair in _pairings(tasks).items() if identity not in announced]


def _written_warnings(sets: Sequence[PdfSet]) -> list[str]:
    """A warning for each set on disk whose header says that it holds a correlated combination."""
    parts = {part.fingerprint: part for pdf in sets for part in written_correlated_parts(pdf)}
    warnings = []
    for pdf in parts.values():
        ratios = "; ".join(map(str, pdf.info[RATIO_KEY]))
        warnings.append(f"{pdf.name} holds {WARNING}. Its σ over the PDF4LHC one: {ratios}.")
    return warnings


def add_notices(planner: Planner, scope: Scope) -> None:
    """Put doubts about pairings at the top of the report, and its correlated combinations at the end."""
    graph = planner.graph
    tasks = list(graph.tasks.values())
    unannounced = _unannounced_pairs(tasks)
    if unannounced:
        notes = graph.add("pairing_notes", pairs.pairing_notes, {"pairs": unannounced}, scope, None)
        planner.add_slot(notes, ["notes"])
        planner.outline.insert(0, planner.outline.pop())

    sets = sets_of(tasks)
    combined = {part.fingerprint: part for pdf in sets for part in correlated_parts(pdf)}
    written = _written_warnings(sets)
    if combined or written:
        planner.outline.append("\n\n# Correlated combinations in this report\n\n")
    planner.outline += [Slot(Note(text, is_warning=True), "") for text in written]
    notice = combinations.correlated_combination_notice
    for pdf in combined.values():
        task = graph.add(notice.__name__, notice, {"combination": pdf}, scope, None)
        planner.add_slot(task, [pdf.name, "against_pdf4lhc"])


def warnings_of(tasks: Sequence[Task]) -> list[str]:
    """The same notices, for callers that get no report."""
    sets = sets_of(tasks)
    combined = dict.fromkeys(part.name for pdf in sets for part in correlated_parts(pdf))
    warnings = [note.text for note in pairs.pairing_notes(_unannounced_pairs(tasks))]
    warnings += [f"{name} is {WARNING}." for name in combined]
    return warnings + _written_warnings(sets)
