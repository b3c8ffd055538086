"""partonlab as an application of the engine: its keys, its actions, and what can be learnt from its tasks."""

from collections.abc import Mapping, Sequence
from typing import Any

from partonlab import actions
from partonlab.actions._limits import require_few_bins, require_within_limits
from partonlab.actions.writing import Destination
from partonlab.engine.graph import Task, leaves
from partonlab.engine.registry import Registry, actions_of, keys_of, modules_of, productions_of
from partonlab.errors import InputError
from partonlab.methods.base import UPDATE
from partonlab.observables.base import Observable
from partonlab.run.figures import with_figure_options
from partonlab.run.output import set_entry
from partonlab.sets.base import PdfSet
from partonlab.sets.derived import DerivedSet
from partonlab.sets.window import Window


def of_type(kind: type[Any], value: Any, into_tasks: bool = True) -> list[Any]:
    """Everything of one type within a value: in its containers and, with `into_tasks`, its tasks' arguments."""
    return [leaf for leaf in leaves(value, into_tasks) if isinstance(leaf, kind)]


def _check_arguments(arguments: Mapping[str, Any]) -> None:
    """The points and the observables that a task is given must suit the sets that it is given."""
    sets = of_type(PdfSet, arguments, into_tasks=False)
    if not sets:
        return
    for value in arguments.values():
        if isinstance(value, Window):
            value.on(sets)

    windows = of_type(Window, arguments, into_tasks=False)
    extrapolate = arguments.get("extrapolate") or any(window.extrapolate for window in windows)
    for observable in of_type(Observable, arguments, into_tasks=False):
        require_few_bins(observable.on(sets, extrapolate), arguments, sets)
    require_within_limits(arguments, sets)


_TOPICS = modules_of(actions)
_KEYS = {name: key for topic in _TOPICS for name, key in keys_of(topic).items()}
_PRODUCTIONS = productions_of(*_TOPICS)
_ACTIONS = with_figure_options(actions_of(*_TOPICS))
REGISTRY = Registry(_KEYS, _PRODUCTIONS, _ACTIONS, _check_arguments, ("pdfs_list",))


def _shows_an_update(runcard: Mapping[str, Any]) -> bool:
    """Whether `pdf`, or one of `pdfs`, is written as an update or is the name of one under `sets`."""
    named = runcard.get("sets")
    shown = runcard.get("pdfs", runcard.get("pdf"))
    for entry in shown if isinstance(shown, list) else [shown]:
        entry = entry.get("id", entry) if isinstance(entry, Mapping) else entry
        definition = named.get(entry) if isinstance(entry, str) and isinstance(named, Mapping) else entry
        if isinstance(definition, Mapping) and UPDATE.name in definition:
            return True
    return False


def default_template(runcard: Mapping[str, Any]) -> str | None:
    """The shipped template for a runcard that names none, if one suits it."""
    if runcard.keys() & {"pair", "pairs"}:
        return "correlations.md"
    if runcard.keys() & {"measurement", "measurements"}:
        return "measurements.md"
    if _shows_an_update(runcard):
        return "update.md"
    if runcard.keys() & {"pdf", "pdfs", "fit", "fits"}:
        return "comparison.md"
    return None


def sets_of(value: Any) -> list[PdfSet]:
    """The sets that a task or a list of tasks uses, and all that those are made from."""
    distinct: dict[str, PdfSet] = {}
    for pdf in of_type(PdfSet, value):
        distinct.setdefault(pdf.fingerprint, pdf)
    return [part for pdf in distinct.values() for part in pdf.ancestry()]


def uses_toys(value: Any) -> bool:
    """Whether a task, or any of a list of tasks, depends on a toy fit."""
    return any(pdf.is_toy for pdf in of_type(PdfSet, value))


def seeds_of(tasks: Sequence[Task]) -> list[int]:
    """The seeds of all the random draws that these tasks make."""
    settings: list[Mapping[str, Any]] = [task.arguments for task in tasks]
    settings += [pdf.definition.options for pdf in sets_of(tasks) if isinstance(pdf, DerivedSet)]
    return sorted({each["seed"] for each in settings if "seed" in each})


def written_by(tasks: Sequence[Task]) -> list[str]:
    """The entries of the output folder that these tasks write themselves. No two may go by one name."""
    names: dict[str, None] = {}
    contents: dict[str, str] = {}  # by the name in lower case, which is all that some file systems tell apart
    by_index: dict[int, str] = {}
    for task in tasks:
        for destination in of_type(Destination, task.arguments, into_tasks=False):
            index = destination.options.header.get("SetIndex")
            if index and by_index.setdefault(index, destination.folder.name) != destination.folder.name:
                raise InputError(
                    f"{by_index[index]} and {destination.folder.name} would both have SetIndex: {index}. "
                    "Give each set its own `header`.",
                    where=task.where,
                )
            for name, content in destination.contents.items():
                if contents.setdefault(name.lower(), content) != content:
                    raise InputError(
                        f"Two different sets would both be written as {name}. Give one another `set_name`.",
                        where=task.where,
                    )
                names[set_entry(name)] = None
    return list(names)
