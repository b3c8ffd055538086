"""Text in figures: users' labels as typed, how much room they take, and whether the font can show them."""

import re
import unicodedata
from collections.abc import Callable, Iterable
from functools import cache, lru_cache

import matplotlib
from matplotlib import font_manager
from matplotlib.backends.backend_agg import RendererAgg
from matplotlib.cbook import is_math_text
from matplotlib.figure import Figure
from matplotlib.font_manager import FontProperties
from matplotlib.mathtext import MathTextParser
from matplotlib.text import Text

from partonlab.report.text import split_math, with_symbols

POINTS_PER_INCH = 72
_LINE_HEIGHT = 1.2  # in font sizes
_MOST_LINES = 3
_LONGEST = 400  # characters; more would not fit in three lines anyway


def font(size_key: str, weight_key: str = "font.weight") -> FontProperties:
    """The font that the style gives one kind of text."""
    rc = matplotlib.rcParams
    return FontProperties(size=rc[size_key], weight=rc[weight_key])  # type: ignore[index]


def em(properties: FontProperties) -> float:
    """The size of a font, in inches."""
    return properties.get_size_in_points() / POINTS_PER_INCH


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


def size_of(text: str, properties: FontProperties) -> tuple[float, float]:
    """The width in inches of text that has been made `literal`, and roughly its height. This is quick."""
    if not text:
        return 0, 0
    dpi = matplotlib.rcParams["savefig.dpi"]
    renderer = RendererAgg(1, 1, dpi)  # type: ignore[no-untyped-call]
    width = height = 0.0
    for line in text.split("\n"):
        pixels_wide, pixels_high, _ = renderer.get_text_width_height_descent(line, properties, is_math_text(line))  # type: ignore[no-untyped-call]
        width = max(width, pixels_wide / dpi)
        height += max(pixels_high / dpi, _LINE_HEIGHT * em(properties))
    return width, height


@lru_cache(maxsize=8)
def _blank_figure(dpi: float) -> Figure:
    """matplotlib lays out only text that belongs to a figure."""
    return Figure(dpi=dpi)


def height_of(text: str, properties: FontProperties) -> float:
    """The exact height in inches of such text, with the space that its font puts around and between lines."""
    if not text:
        return 0
    dpi = matplotlib.rcParams["savefig.dpi"]
    artist = Text(text=text, fontproperties=properties, figure=_blank_figure(dpi))
    return float(artist.get_window_extent(RendererAgg(1, 1, dpi)).height / dpi)  # type: ignore[no-untyped-call]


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


def wrapped(text: str, room: float, properties: FontProperties) -> str:
    """The text made `literal`, in at most three lines that are each at most `room` inches wide."""

    @cache
    def width(piece: str) -> float:
        return size_of(literal(piece), properties)[0]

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


def _installed(family: str) -> str | None:
    """The file of a font family, if there is one."""
    try:
        return font_manager.findfont(FontProperties(family=[family]), fallback_to_default=False)
    except ValueError:
        return None


def _can_show(character: str, files: Iterable[str | None]) -> bool:
    return any(font_manager.get_font(file).get_char_index(ord(character)) for file in files if file)


def problems(texts: Iterable[str]) -> list[str]:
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
