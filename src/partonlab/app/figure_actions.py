"""What all figure actions have in common: the keys that they take besides their own, and the report's colours."""

import functools
import inspect
from collections.abc import Callable, Mapping, Sequence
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


def _drawn_in(tasks: Sequence[Task]) -> list[Pairing | PdfSet]:
    """The pairs and the sets of the figures, in order. Those that are only parts of others come last."""
    drawn: list[Pairing | PdfSet] = []
    parts: list[PdfSet] = []
    for task in tasks:
        if _OPTIONS in task.arguments:
            used = list(leaves(task))
            pairs = [value for value in used if isinstance(value, Pairing)]
            sets = [value for value in used if isinstance(value, PdfSet)]
            drawn += pairs or sets
            parts += sets
    distinct = {(pdf.fingerprint, pdf.label): pdf for pdf in parts}.values()
    return [*drawn, *distinct, *(source for pdf in distinct for source in pdf.ancestry())]


def _spellings(owner: Pairing | PdfSet) -> list[str]:
    """What `colours` may call a pair or a set."""
    if isinstance(owner, Pairing):
        return [owner.label]
    return [owner.label, owner.name, *([owner.files.request] if owner.files else [])]


def palette_of(tasks: Sequence[Task]) -> tuple[Palette, list[str]]:
    """The colours of a run's sets and pairs, and a warning for each entry of `colours` that names none of them.

    They take the style's colours in the order in which they are first drawn. A set under two labels has one colour,
    and so have a set and a pair with one label.
    """
    owners = _drawn_in(tasks)
    numbers: dict[Any, int] = {}
    positions: dict[str, int] = {}
    for owner in owners:
        if owner.label not in positions:
            identity = owner.fingerprint if isinstance(owner, PdfSet) else owner.label
            positions[owner.label] = numbers.setdefault(identity, len(numbers))
    spellings = [(name, owner.label) for owner in owners for name in _spellings(owner)]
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
