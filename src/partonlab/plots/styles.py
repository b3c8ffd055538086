"""matplotlib styles as text, so that they can be archived and sent to workers."""

import importlib.util
import tempfile
import threading
import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from functools import cache
from pathlib import Path
from typing import Any

from partonlab.errors import InputError
from partonlab.files import expanded, read_text

# These would run a program or import a module that the style names, and an archive's style is a stranger's.
_UNSAFE = ("text.usetex", "text.latex", "pgf.", "figure.hooks", "backend", "ps.usedistiller", "animation.")
FORMATS = ("png", "pdf", "svg")
_lock = threading.RLock()


def default_style() -> str:
    return read_text(Path(__file__).with_name("default.mplstyle"))


def read_style(name: str) -> str:
    """A style file, or one of matplotlib's own by name."""
    package = importlib.util.find_spec("matplotlib")
    shipped = Path(str(package and package.origin)).with_name("mpl-data") / "stylelib" / f"{name}.mplstyle"
    for path in (expanded(name), shipped):
        if path.is_file():
            return read_text(path)
    raise InputError(f"Cannot find the style file '{name}'.")


@cache
def _settings(styles: tuple[str, ...]) -> dict[Any, Any]:
    import matplotlib

    settings = dict(matplotlib.rcParamsDefault.items())
    with tempfile.TemporaryDirectory() as scratch:
        for text in styles:
            Path(scratch, "style").write_text(text, encoding="utf-8")
            settings |= matplotlib.rc_params_from_file(Path(scratch, "style"), use_default_template=False)
    safe = {key: value for key, value in settings.items() if not key.startswith(_UNSAFE)}
    # The salt makes SVG files repeat; cropping would draw every figure twice.
    return safe | {"text.usetex": False, "svg.hashsalt": "partonlab", "savefig.bbox": None}


@contextmanager
def styled(styles: tuple[str, ...]) -> Iterator[None]:
    """matplotlib's settings are global, so one thread at a time may draw."""
    import matplotlib

    with _lock, matplotlib.rc_context(_settings(styles)), warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Glyph .* missing")
        yield
