"""Comparing pictures. matplotlib and Pillow are imported only when there is a picture."""

import io
from pathlib import Path

import numpy as np

from partonlab.plots.styles import styled

# Of 255. Rounding moves the shade of a line's smoothed edge by a few steps; a changed digit or curve, by far more.
_VISIBLE_SHADE = 24
_PNG_HEADER_BYTES = 33


def renderer(styles: tuple[str, ...]) -> str:
    """What the same figure's pixels depend on besides matplotlib's version: FreeType, and the font that is found."""
    from matplotlib import font_manager, ft2font

    with styled(styles):
        font = Path(font_manager.findfont(font_manager.FontProperties())).name
    return f"FreeType {ft2font.__freetype_version__}, {font}"


def is_picture(content: bytes) -> bool:
    """Whether it begins as a PNG file does, with a whole header."""
    return content.startswith(b"\x89PNG\r\n\x1a\n") and len(content) > _PNG_HEADER_BYTES


def visible_difference(first: bytes, second: bytes) -> str | None:
    """How two PNG files differ to the eye, in words; None if they do not."""
    if first == second:
        return None
    from PIL import Image

    try:
        old = Image.open(io.BytesIO(first), formats=["PNG"])
        new = Image.open(io.BytesIO(second), formats=["PNG"])
        if old.size != new.size:
            return f"the picture is {new.width} by {new.height} pixels, not {old.width} by {old.height}"
        change = np.asarray(old.convert("RGBA"), dtype=np.int16) - np.asarray(new.convert("RGBA"))
    except (OSError, SyntaxError, ValueError, Image.DecompressionBombError):
        return "the picture cannot be read"
    changed = int((np.abs(change).max(axis=2) > _VISIBLE_SHADE).sum())
    return f"{changed} of the picture's {old.width * old.height} pixels have changed" if changed else None
