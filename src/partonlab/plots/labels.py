"""Text in figures: users' labels as typed, wrapped to the room that they have; the legend; and missing characters.

Lengths are in inches. matplotlib places text, but never makes it shorter.
"""

import math
import re
import unicodedata
from collections.abc import Callable, Iterable, Mapping
from functools import cache, lru_cache
from typing import Any

import matplotlib
import numpy as np
from matplotlib import font_manager
from matplotlib.artist import Artist
from matplotlib.axes import Axes
from matplotlib.cbook import is_math_text
from matplotlib.figure import Figure, SubFigure
from matplotlib.font_manager import FontProperties
from matplotlib.legend import Legend
from matplotlib.mathtext import MathTextParser
from matplotlib.text import Text

from partonlab.report.text import split_math, with_symbols

_POINTS_PER_INCH = 72
_MOST_LINES = 3
_LONGEST = 400  # characters; more would not fit in three lines anyway
_MOST_ENTRIES = 20  # a legend of more would be larger than the figure
_NARROWEST_ENTRY = 4  # in font sizes

AnyFigure = Figure | SubFigure
Handle = Any  # of a legend: an artist, or a tuple of them that are drawn over one another
Entries = Mapping[tuple[str, Any], Handle]  # of a legend, by label and colour


def font(size_key: str, weight_key: str = "font.weight") -> FontProperties:
    """The font that the style gives one kind of text."""
    rc = matplotlib.rcParams
    return FontProperties(size=rc[size_key], weight=rc[weight_key])  # type: ignore[index]


def em(properties: FontProperties) -> float:
    """The size of a font."""
    return properties.get_size_in_points() / _POINTS_PER_INCH


def size_of(artist: Artist) -> tuple[float, float]:
    """The width and height of a text, a legend, or the frame of axes."""
    box = artist.get_window_extent()
    return box.width / artist.figure.dpi, box.height / artist.figure.dpi


def width_of(text: str, properties: FontProperties, figure: AnyFigure) -> float:
    """The width that text which has been made `literal` would have in the figure."""
    return size_of(Text(text=text, fontproperties=properties, figure=figure))[0]


@lru_cache(maxsize=1024)
def _is_formula(tex: str) -> bool:
    try:
        MathTextParser("path").parse(f"${tex}$")
    except (ValueError, RecursionError):
        return False
    return True


def literal(text: str) -> str:
    """Text between dollars is mathematics if matplotlib can read it. Everything else shows as typed."""
    parts = []
    for part, is_math in split_math(with_symbols(text)):
        source = f"${part}$" if is_math else part
        parts.append(source if is_math and _is_formula(part) else source.replace("$", r"\$"))
    return "".join(parts)


def _words(text: str) -> list[str]:
    """The pieces between which a line may break, each with the space after it. A formula is never split."""
    words = [""]
    for part, is_math in split_math(text):
        first, *others = [f"${part}$"] if is_math else re.split(r"(?<= )", part)
        words[-1] += first
        words += others
    return words


def _pieces(text: str, room: float, width: Callable[[str], float]) -> list[str]:
    """The words. A set's name can be longer than a line: it breaks after an underscore, or failing that anywhere."""
    pieces = _words(" ".join(text.split()))
    for boundary in (r"(?<=[_/-])", r"(?<=.)"):
        shorter: list[str] = []
        for piece in pieces:
            is_too_long = "$" not in piece and width(piece) > room
            shorter += re.split(boundary, piece) if is_too_long else [piece]
        pieces = shorter
    return pieces


def _lines(pieces: list[str], room: float, width: Callable[[str], float]) -> list[str]:
    """The pieces in lines, each as full as it can be."""
    lines = [""]
    used = 0.0
    for piece in pieces:
        if lines[-1] and used + width(piece.rstrip()) > room:
            lines.append("")
            used = 0
        lines[-1] += piece
        used += width(piece)
    return [line.rstrip() for line in lines]


def wrapped(text: str, room: float, properties: FontProperties, figure: AnyFigure) -> str:
    """The text made `literal`, in at most three lines that are each at most `room` inches wide."""

    @cache
    def width(piece: str) -> float:
        return width_of(literal(piece), properties, figure)

    text = text[:_LONGEST]
    if width(text) <= room:
        return literal(text)
    pieces = _pieces(text, room, width)
    lines = _lines(pieces, room, width)
    if len(lines) > _MOST_LINES:
        last = lines[_MOST_LINES - 1]
        lines[_MOST_LINES - 1 :] = [f"{last if last.endswith('$') else last[:-2]}…"]
    else:
        # The shortest lines that need no further one leave no word alone on the last.
        trials = (_lines(pieces, share * room, width) for share in (0.6, 0.7, 0.8, 0.9))
        lines = next((trial for trial in trials if len(trial) == len(lines)), lines)
    return "\n".join(map(literal, lines))


def _legend_length(name: str) -> float:
    """One of the legend's lengths, which a style gives in font sizes."""
    return float(matplotlib.rcParams[f"legend.{name}"]) * em(font("legend.fontsize"))  # type: ignore[index]


def _column_count(widths: list[float], room: float) -> int:
    """As many columns as fit, for entries of these widths. matplotlib fills them in turn."""
    for rows in range(1, len(widths)):
        columns = np.array_split(widths, math.ceil(len(widths) / rows))
        gaps = (len(columns) - 1) * _legend_length("columnspacing")
        if sum(column.max() for column in columns) + gaps <= room:
            return len(columns)
    return 1


def add_legend(owner: Figure | Axes, panels: Iterable[Entries]) -> Legend | None:
    """A legend at the foot of a figure, or within axes where the style's `legend.loc` says.

    What several panels show under one label and colour is one entry.
    """
    entries: dict[tuple[str, Any], Handle] = {}
    for panel in panels:
        for (label, colour), handle in panel.items():
            if label:
                entries.setdefault((label, colour), handle)
    if not 0 < len(entries) <= _MOST_ENTRIES:
        return None
    handles = list(entries.values())
    legend_font = font("legend.fontsize")
    room = size_of(owner)[0] - 2 * (_legend_length("borderaxespad") + _legend_length("borderpad"))
    handle_width = _legend_length("handlelength") + _legend_length("handletextpad")
    label_room = max(room - handle_width, _NARROWEST_ENTRY * em(legend_font))
    labels = [wrapped(label, label_room, legend_font, owner.figure) for label, _ in entries]
    if isinstance(owner, Axes):
        return owner.legend(handles, labels)
    widths = [handle_width + width_of(label, legend_font, owner) for label in labels]
    return owner.legend(handles, labels, loc="outside lower center", ncols=_column_count(widths, room))


def _installed(family: str) -> str | None:
    """The file of a font family, if there is one."""
    try:
        return font_manager.findfont(FontProperties(family=[family]), fallback_to_default=False)
    except ValueError:
        return None


def _can_show(character: str, files: Iterable[str | None]) -> bool:
    return any(font_manager.get_font(file).get_char_index(ord(character)) for file in files if file)


def font_problems(figure: Figure) -> list[str]:
    """A sentence for each font of the style that is not installed, and for each character that no font has."""
    families = matplotlib.rcParams["font.family"]
    files = [_installed(family) for family in families]
    found = [
        f"The style asks for the font '{family}', which is not installed, so figures use another."
        for family, file in zip(families, files, strict=True)
        if file is None
    ]
    if not any(files):
        files = [_installed("DejaVu Sans")]  # as matplotlib does
    # A line with mathematics takes its letters from the first font only, or else from STIX.
    beside_formulas = [next(filter(None, files)), _installed("STIXGeneral")]
    texts = (text.get_text() for text in figure.findobj(Text))
    for line in dict.fromkeys(line for text in texts for line in text.split("\n")):
        usable = beside_formulas if is_math_text(line) else files
        for character in dict.fromkeys(line):
            if not character.isascii() and not _can_show(character, usable):
                name = unicodedata.name(character, f"U+{ord(character):04X}")
                found.append(
                    f"The figures' font has no '{character}' ({name}), so a box or another sign stands in its place. "
                    "Change the label, or name a font that has it under `font.family` in a style."
                )
    return list(dict.fromkeys(found))
