"""Drawing a figure, ours from its description or a provider's own."""

import sys
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from typing import Any

from partonlab.errors import InputError, did_you_mean
from partonlab.plots.colours import Palette
from partonlab.plots.description import Description
from partonlab.plots.styles import FORMATS, default_style, read_style
from partonlab.report.blocks import FigureBlock

TOY_STAMP = "toy fits"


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
