"""What all figure actions have in common: the keys that they take besides their own, and the report's colours."""

import functools
import inspect
from collections.abc import Callable, Iterable, Mapping, Sequence
from typing import Any

from partonlab.engine.graph import Task, leaves
from partonlab.errors import suggestion
from partonlab.plots.colours import Palette
from partonlab.plots.options import FigureOptions
from partonlab.sets.base import PdfSet
from partonlab.sets.fits.pairing import Pairing

_OPTIONS = "figure_options"  # the name of their production


class FigureAction:
    """A provider of figures with one more parameter, `figure_options`, which it applies to what it returns."""

    def __init__(self, provider: Callable[..., Any]) -> None:
        functools.update_wrapper(self, provider)
        self._provider = provider
        signature = inspect.signature(provider)
        options = inspect.Parameter(_OPTIONS, inspect.Parameter.KEYWORD_ONLY)
        self.__signature__ = signature.replace(parameters=[*signature.parameters.values(), options])

    def __call__(self, figure_options: FigureOptions, **arguments: Any) -> Any:
        return figure_options.applied_to(self._provider(**arguments))

    def __reduce__(self) -> tuple[Any, ...]:
        """Workers are sent only the provider's name."""
        return FigureAction, (self._provider,)


def with_figure_options(actions: Mapping[str, Any]) -> dict[str, Any]:
    """The actions, with each one that is named plot_… taking the keys of figures."""
    return {name: FigureAction(action) if name.startswith("plot_") else action for name, action in actions.items()}


def _drawn_in(tasks: Sequence[Task]) -> tuple[list[Pairing], list[PdfSet]]:
    """The pairs and the sets of the figures, in order. Those that are only parts of others come last."""
    pairs: list[Pairing] = []
    sets: list[PdfSet] = []
    for task in tasks:
        if _OPTIONS in task.arguments:
            used = list(leaves(task))
            own_pairs = [value for value in used if isinstance(value, Pairing)]
            pairs += own_pairs
            if not own_pairs:
                sets += [value for value in used if isinstance(value, PdfSet)]
    sets += [pdf for pair in pairs for pdf in pair.sets]
    distinct = {(pdf.fingerprint, pdf.label): pdf for pdf in sets}.values()
    return pairs, [*distinct, *(part for pdf in distinct for part in pdf.ancestry())]


def _numbered(labelled: Iterable[tuple[str, Any]]) -> dict[str, int]:
    """A number for each label, counting the distinct things that they stand for."""
    numbers: dict[Any, int] = {}
    by_label: dict[str, int] = {}
    for label, identity in labelled:
        if label not in by_label:
            by_label[label] = numbers.setdefault(identity, len(numbers))
    return by_label


def palette_of(tasks: Sequence[Task]) -> tuple[Palette, list[str]]:
    """The colours of a run's sets and pairs, and a warning for each entry of `colours` that names none of them.

    Sets take the style's colours in the order in which they are first drawn, and so do pairs. A pair that has the
    label of a set has its colour.
    """
    pairs, sets = _drawn_in(tasks)
    positions = _numbered((pdf.label, pdf.fingerprint) for pdf in sets)
    positions |= _numbered((pair.label, pair.label) for pair in pairs)
    spellings = [(pair.label, pair.label) for pair in pairs]
    for pdf in sets:
        spellings += [(name, pdf.label) for name in (pdf.label, pdf.name, pdf.files and pdf.files.request) if name]
    # `colours` is a key of the top level, so every figure has the same.
    asked: Mapping[str, str] = next(
        (task.arguments[_OPTIONS].colours for task in tasks if _OPTIONS in task.arguments), {}
    )
    chosen = {label: asked[name] for name, label in reversed(spellings) if name in asked}
    known = dict(spellings)
    warnings = [
        f"`colours` names '{name}', which is no set or pair of these figures.{suggestion(name, known)}"
        for name in asked
        if name not in known
    ]
    return Palette(positions, chosen), warnings
