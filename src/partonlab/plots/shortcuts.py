"""Two caches that matplotlib lacks. Without them most of a figure's time goes into repeating the last one's work.

It typesets each formula anew for every file, and cuts a TrueType font down anew for every PDF file. The caches take
the place of some of its functions while one of our figures is drawn, so pyproject.toml bounds its version.
"""

import io
import os
import string
from collections.abc import Callable, Iterable, Iterator
from contextlib import AbstractContextManager, contextmanager, nullcontext
from functools import lru_cache
from typing import Any

from matplotlib import font_manager
from matplotlib.font_manager import FontProperties
from matplotlib.mathtext import MathTextParser

_PARSE: Callable[..., Any] = MathTextParser.parse
_VECTOR_PARSER = MathTextParser("path")
# Each PDF file embeds these besides the characters that it uses, so that most files share one cut of the font.
_USUAL = string.ascii_letters + string.digits + " .,:;%()[]/+-=_'|" + "−–±×αρσχΣ○²⁻⁰¹³⁴⁵⁶⁷⁸⁹ﬁﬂ\N{COMBINING MACRON}"
# Kerning, ligatures and the like. A PDF file places each glyph itself, and these are the slowest tables to cut.
_TYPESETTING_TABLES = ("GDEF", "GPOS", "GSUB", "MATH", "kern")


@contextmanager
def _replaced(owner: Any, name: str, function: Callable[..., Any]) -> Iterator[None]:
    original = getattr(owner, name)
    setattr(owner, name, function)
    try:
        yield
    finally:
        setattr(owner, name, original)


@lru_cache(maxsize=1024)
def _typeset(styles: tuple[str, ...], text: str, dpi: float, properties: FontProperties | None) -> Any:
    """The styles are in the key because they choose the fonts of mathematics."""
    return _PARSE(_VECTOR_PARSER, text, dpi, properties)


# What is typeset holds open font files, which a forked process must not share with its parent.
os.register_at_fork(after_in_child=_typeset.cache_clear)


def remembered_formulas(styles: tuple[str, ...]) -> AbstractContextManager[None]:
    """While this is in force, each formula is typeset once."""

    def parse(parser: Any, text: str, dpi: float = 72, prop: FontProperties | None = None, **options: Any) -> Any:
        if parser._output_type != "vector":
            return _PARSE(parser, text, dpi, prop, **options)
        return _typeset(styles, text, dpi, prop and prop.copy())

    return _replaced(MathTextParser, "parse", parse)


@lru_cache(maxsize=64)
def _cut_font(cut: Callable[..., Any], file: Any, glyphs: frozenset[int]) -> Any:
    """The font with only these glyphs. It is left open, for the next file."""
    from fontTools import subset  # type: ignore[import-untyped]

    load = subset.load_font

    def load_font(*arguments: Any, **options: Any) -> Any:
        font = load(*arguments, **options)
        for table in _TYPESETTING_TABLES:
            if table in font:
                del font[table]
        return font

    with _replaced(subset, "load_font", load_font):
        return cut(file, set(glyphs)).__enter__()


@lru_cache(maxsize=64)
def _font_file(write: Callable[..., io.BytesIO], font: Any) -> bytes:
    return write(font).getvalue()


@contextmanager
def remembered_fonts() -> Iterator[None]:
    """While this is in force, PDF files share their cuts of each font. A file's bytes depend on its figure alone."""
    from matplotlib.backends import _backend_pdf_ps as backend

    cut = backend.get_glyphs_subset
    write = backend.font_as_file

    def get_glyphs_subset(file: Any, glyphs: Iterable[int]) -> AbstractContextManager[Any]:
        font = font_manager.get_font(file)
        usual = {font.get_char_index(ord(character)) for character in _USUAL}
        return nullcontext(_cut_font(cut, file, frozenset({*usual, *glyphs})))

    def font_as_file(font: Any) -> io.BytesIO:
        return io.BytesIO(_font_file(write, font))

    with _replaced(backend, "get_glyphs_subset", get_glyphs_subset), _replaced(backend, "font_as_file", font_as_file):
        yield
