"""Users' text on its way into a page, a spreadsheet or a file name, where it must stay text."""

import itertools
import re
import unicodedata
from collections.abc import Callable

# As in pandoc, "$5 or $6" is no formula: a formula neither starts nor ends with a space, and no digit follows it.
_MATH = re.compile(r"(?<!\\)\$(?!\s)([^$\n]+?)(?<![\s\\])\$(?!\d)")
_MARKDOWN = re.compile(r"[\\`*\[\]|#~$!]|(?<![^\W_])_|_(?![^\W_])|^[-+=]|(?<=\d)[.)](?=\s)")
_ENTITIES = str.maketrans({"&": "&amp;", "<": "&lt;", ">": "&gt;"})
_MATH_IN_MARKDOWN = str.maketrans(
    {"<": r"\lt ", ">": r"\gt ", "|": r"\vert ", "[": r"\lbrack ", "]": r"\rbrack ", "`": ""}
)


def split_math(text: str) -> list[tuple[str, bool]]:
    """The pieces of a label, and whether each stood between dollars."""
    return [(part, bool(position % 2)) for position, part in enumerate(_MATH.split(text)) if part]


def as_markdown(text: str) -> str:
    return "".join(
        f"${part.translate(_MATH_IN_MARKDOWN)}$" if is_math else _MARKDOWN.sub(r"\\\g<0>", part).translate(_ENTITIES)
        for part, is_math in split_math(" ".join(text.split()))
    )


def as_cell(value: object) -> object:
    """A spreadsheet would run text that starts like a formula."""
    return f"'{value}" if isinstance(value, str) and value.lstrip().startswith(("=", "+", "-", "@")) else value


def as_file_name(text: str, longest: int = 60) -> str:
    plain = unicodedata.normalize("NFKD", text).encode("ascii", "ignore").decode()
    return re.sub(r"[^A-Za-z0-9.-]+", "_", plain).strip("._-")[:longest].rstrip("._-")


def first_free(base: str, is_taken: Callable[[str], bool], separator: str = "_") -> str:
    """`base`, or else `base` numbered from 2."""
    numbered = (f"{base}{separator}{number}" for number in itertools.count(2))
    return next(name for name in itertools.chain([base], numbered) if not is_taken(name))


def format_value(value: object, digits: int = 4) -> str:
    if isinstance(value, bool):
        return "yes" if value else "no"
    if isinstance(value, float):
        return "—" if value != value else f"{value:.{digits}g}" if not 1e3 <= abs(value) < 1e7 else f"{value:.0f}"
    return "—" if value is None else str(value)
