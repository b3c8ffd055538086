"""matplotlib styles as text, so that they can be archived and sent to workers."""

import tempfile
import threading
import warnings
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from functools import cache
from pathlib import Path
from typing import Any

from partonlab.errors import InputError, did_you_mean
from partonlab.files import expanded, read_text

FORMATS = ("png", "pdf", "svg")
# These would run a program or import a module that the style names, and an archive's style is a stranger's.
_UNSAFE = ("text.usetex", "text.latex", "pgf.", "figure.hooks", "backend", "ps.usedistiller", "animation.")
_SIDES = (1, 40)  # of a figure, in inches
_PIXELS = (50, 8000)  # along a side
_FONT_SIZES = (1, 100)  # in points
_lock = threading.RLock()


def default_style() -> str:
    """The style that every other one is applied on top of."""
    return read_text(Path(__file__).with_name("default.mplstyle"))


def _named_styles() -> dict[str, Path]:
    """Our own styles and matplotlib's."""
    import matplotlib

    library = Path(matplotlib.get_data_path(), "stylelib")
    return {path.stem: path for folder in (library, Path(__file__).parent) for path in folder.glob("[!_]*.mplstyle")}


def read_style(name: str) -> str:
    """A style file, or by name `paper` or one of matplotlib's. It is refused if no figure could be drawn in it."""
    named = _named_styles()
    path = expanded(name) if expanded(name).is_file() else named.get(name)
    if path is None:
        raise InputError(f"Cannot find the style file '{name}'.{did_you_mean(name, sorted(named))}")
    text = read_text(path)
    settings((default_style(), text))
    return text


@cache
def given_settings(style: str) -> Mapping[Any, Any]:
    """What one style sets. matplotlib reads styles only from files, and warns of the lines that it cannot use."""
    import matplotlib

    with tempfile.TemporaryDirectory() as scratch:
        path = Path(scratch, "style")
        path.write_text(style, encoding="utf-8")
        return dict(matplotlib.rc_params_from_file(path, use_default_template=False))


def _check(chosen: Mapping[Any, Any]) -> None:
    """Refuses the values that matplotlib accepts but cannot draw with."""
    import matplotlib

    if not len(chosen["axes.prop_cycle"]):
        raise InputError("The style's `axes.prop_cycle` is empty. Give it at least one colour, or leave it out.")
    if chosen["image.cmap"] not in matplotlib.colormaps:
        hint = did_you_mean(chosen["image.cmap"], list(matplotlib.colormaps))
        raise InputError(f"The style's `image.cmap` is '{chosen['image.cmap']}', which is no colour map.{hint}")
    if not _FONT_SIZES[0] <= chosen["font.size"] <= _FONT_SIZES[1]:
        raise InputError(f"The style's `font.size` must be from {_FONT_SIZES[0]} to {_FONT_SIZES[1]} points.")
    for side in chosen["figure.figsize"]:
        if not _SIDES[0] <= side <= _SIDES[1]:
            raise InputError(f"The style's `figure.figsize` must be from {_SIDES[0]} to {_SIDES[1]} inches each way.")
        for key in ("savefig.dpi", "figure.dpi"):
            if not _PIXELS[0] <= side * chosen[key] <= _PIXELS[1]:
                raise InputError(
                    f"The style's `{key}` times its `figure.figsize` must be from {_PIXELS[0]} to {_PIXELS[1]} pixels."
                )


@cache
def settings(styles: tuple[str, ...]) -> Mapping[Any, Any]:
    """matplotlib's defaults, with each style applied in turn. The user's matplotlibrc has no say."""
    import matplotlib

    chosen: dict[Any, Any] = dict(matplotlib.rcParamsDefault.items())
    for style in styles:
        chosen |= given_settings(style)
    chosen = {key: value for key, value in chosen.items() if not key.startswith(_UNSAFE)}
    chosen["text.usetex"] = False
    chosen["figure.autolayout"] = False  # our figures are laid out once, when they are drawn
    chosen["figure.constrained_layout.use"] = False
    chosen["svg.hashsalt"] = "partonlab"  # without it, the ids in an SVG file are random
    if chosen["savefig.dpi"] == "figure":
        chosen["savefig.dpi"] = chosen["figure.dpi"]
    _check(chosen)
    return chosen


@contextmanager
def styled(styles: tuple[str, ...]) -> Iterator[None]:
    """matplotlib's settings are global, so one thread at a time may draw."""
    import matplotlib

    with _lock, matplotlib.rc_context(dict(settings(styles))), warnings.catch_warnings():
        # `labels.font_problems` reports these once for a whole run, not once for each file.
        warnings.filterwarnings("ignore", "Glyph .* missing")
        yield


def picture_renderer(styles: tuple[str, ...]) -> list[str]:
    """The font that is found for these styles, and the libraries that draw text and compress PNG files."""
    from matplotlib import font_manager, ft2font
    from PIL import features

    with styled(styles):
        font = Path(font_manager.findfont(font_manager.FontProperties())).name
    return [
        font,
        f"FreeType {ft2font.__freetype_version__}",
        f"pillow {features.version('pil')}",
        f"zlib {features.version('zlib')}",
    ]
