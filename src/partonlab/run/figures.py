"""Figures within a run: the keys that all their actions take, the report's colours, and their drawing."""

import functools
import inspect
import sys
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any, get_args

from partonlab.engine.graph import Task, leaves
from partonlab.errors import InputError, did_you_mean, suggestion
from partonlab.plots.colours import Palette
from partonlab.plots.description import Description
from partonlab.plots.options import FigureOptions
from partonlab.plots.styles import FORMATS, default_style, read_style
from partonlab.report.blocks import FigureBlock
from partonlab.sets.base import PdfSet
from partonlab.sets.fits.pairing import Pairing

TOY_STAMP = "toy fits"
_OPTIONS = "figure_options"  # the name of their production


@dataclass(frozen=True)
class Look:
    """How figures are drawn and saved."""

    styles: tuple[str, ...]  # the text of each style file; later ones win
    formats: tuple[str, ...]  # png first: the pages show it
    palette: Palette = field(default_factory=Palette)

    @staticmethod
    def of(style: str | None, formats: list[str]) -> "Look":
        """Our style with the user's on top, given by its path or name."""
        styles = [default_style()]
        if style:
            styles.append(read_style(style))
        return Look(tuple(styles), with_png(formats))


def known_formats(formats: Sequence[str]) -> list[str]:
    """One format or several, as a list. An unknown one is refused."""
    asked = [formats] if isinstance(formats, str) else list(formats)
    for kind in asked:
        if kind not in FORMATS:
            raise InputError(f"Unknown format '{kind}'.{did_you_mean(kind, FORMATS)}")
    return asked


def with_png(formats: list[str]) -> tuple[str, ...]:
    """The known formats among these, and PNG in any case."""
    return tuple(kind for kind in FORMATS if kind == "png" or kind in formats)


def stamped(description: Description, is_toy: bool) -> Description:
    """A figure of toy fits says so in the picture, so that it cannot be mistaken once copied elsewhere."""
    return replace(description, stamp=TOY_STAMP) if is_toy else description


def load_matplotlib() -> None:
    """Workers that are forked afterwards share this copy."""
    import partonlab.plots.figures  # noqa: F401


def drawn(description: Description, look: Look) -> Any:
    """The matplotlib figure."""
    from partonlab.plots.figures import draw

    return draw(description, look.styles, look.palette)


def drawn_into(axes: Any, descriptions: Sequence[Description], look: Look) -> list[Any]:
    """Draws into the user's axes, and gives those that were used."""
    from partonlab.plots.figures import draw_into

    return draw_into(axes, descriptions, look.styles, look.palette)


def rendered(description: Description, name: str, look: Look) -> FigureBlock:
    """The figure's files: one in each format, and its numbers."""
    from partonlab.plots.figures import render

    return render(description, name, look.styles, look.formats, look.palette)


def saved_if_figure(item: Any, look: Look) -> Any:
    """A provider's own matplotlib figure, or (figure, name), as a block. Anything else is given back."""
    is_named = type(item) is tuple and len(item) == 2
    figure, name = item if is_named else (item, "")
    if not hasattr(figure, "savefig"):
        return item
    from partonlab.plots.figures import save

    images = {kind: save(figure, kind, crop=True) for kind in look.formats}
    pyplot = sys.modules.get("matplotlib.pyplot")
    if pyplot:
        pyplot.close(figure)
    return FigureBlock(str(name), str(name), images)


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


def _is_of_figures(annotation: Any) -> bool:
    """Whether a type is a figure's description, or a list or union with one in it."""
    if get_args(annotation):
        return any(map(_is_of_figures, get_args(annotation)))
    return isinstance(annotation, type) and issubclass(annotation, Description)


def with_figure_options(actions: Mapping[str, Any]) -> dict[str, Any]:
    """The actions, with each one that is declared to return figures taking the keys of figures."""
    return {
        name: FigureAction(action) if _is_of_figures(getattr(action, "__annotations__", {}).get("return")) else action
        for name, action in actions.items()
    }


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
