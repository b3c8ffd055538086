"""Users' text on its way into a page, a spreadsheet or a file name, where it must stay text."""

import itertools
import math
import re
import unicodedata
from collections.abc import Callable

from partonlab.report.numbers import rounded

# As in pandoc, "$5 or $6" is no formula: a formula neither starts nor ends with a space, and no digit follows it.
_MATH = re.compile(r"(?<!\\)\$(?!\s)([^$\n]+?)(?<![\s\\])\$(?!\d)")
# What Markdown would act on: its punctuation, an underscore at a word's edge, and the start of a list item.
_MARKDOWN = re.compile(r"[\\`*\[\]|#~$!]|(?<![^\W_])_|_(?![^\W_])|^[-+=]|(?<=\d)[.)](?=\s)")
_TEX_COMMAND = re.compile(r"\\(?!bar|mathrm|text|left|right)[A-Za-z]+")
_TEX_MARKS = re.compile(r"\\[A-Za-z]*|[{}_^ ]")
_SYMBOLS = {"α_s(M_Z)": r"$\alpha_s(M_Z)$", "α_s": r"$\alpha_s$", "M_Z": "$M_Z$"}
_PLAIN_SYMBOL = re.compile(rf"(?<![\w$\\])({'|'.join(map(re.escape, _SYMBOLS))})(?![\w$])")
_SMALL_NUMBER = re.compile(r"(?<![^\s(])[1-9](\.\d{1,8})?e-\d\d(?=[.,;:)]?(\s|$))")  # as Python writes it
_NARROW = frozenset(" .,:;'()[]/-fijlrtI⁻⁰¹²³⁴⁵⁶⁷⁸⁹")
_WIDE = frozenset("±−×%+=<>—○mwMW")
_ENTITIES = str.maketrans({"&": "&amp;", "<": "&lt;", ">": "&gt;"})
_MATH_IN_MARKDOWN = str.maketrans(
    {"<": r"\lt ", ">": r"\gt ", "|": r"\vert ", "[": r"\lbrack ", "]": r"\rbrack ", "`": ""}
)


def split_math(text: str) -> list[tuple[str, bool]]:
    """The pieces of a label, and whether each stood between dollars."""
    pieces = _MATH.split(text)  # text and formulas alternate, starting with text
    return [(piece, position % 2 == 1) for position, piece in enumerate(pieces) if piece]


def with_symbols(text: str) -> str:
    """α_s, M_Z and 1e-05 as they are printed. Messages spell them plainly, since the terminal shows them too."""
    pieces = []
    for piece, is_math in split_math(text):
        if is_math:
            pieces.append(f"${piece}$")
        else:
            piece = _SMALL_NUMBER.sub(lambda found: rounded(float(found[0]), 10, keep_zeros=False), piece)
            pieces.append(_PLAIN_SYMBOL.sub(lambda found: _SYMBOLS[found[0]], piece))
    return "".join(pieces)


def printed_length(text: str) -> float:
    """Roughly how many digits' room a label takes. In a formula, a command is one symbol and braces are none."""
    length = 0.0
    for piece, is_math in split_math(text):
        symbols = _TEX_MARKS.sub("", _TEX_COMMAND.sub("x", piece)) if is_math else piece
        length += sum(0.55 if symbol in _NARROW else 1.3 if symbol in _WIDE else 1 for symbol in symbols)
    return length


def as_markdown(text: str) -> str:
    """One line of Markdown that shows the text as typed, with its formulas."""
    one_line = " ".join(text.split())
    pieces = []
    for piece, is_math in split_math(one_line):
        if is_math:
            pieces.append(f"${piece.translate(_MATH_IN_MARKDOWN)}$")
        else:
            escaped = _MARKDOWN.sub(r"\\\g<0>", piece)
            pieces.append(escaped.translate(_ENTITIES))
    return "".join(pieces)


def as_cell(value: object) -> object:
    """A spreadsheet would run text that starts like a formula."""
    if isinstance(value, str) and value.lstrip().startswith(("=", "+", "-", "@")):
        return f"'{value}"
    return value


def as_file_name(text: str, longest: int = 60) -> str:
    """The text in letters, digits and punctuation that every file system takes. It may be empty."""
    plain = unicodedata.normalize("NFKD", text).encode("ascii", "ignore").decode()
    safe = re.sub(r"[^A-Za-z0-9.-]+", "_", plain).strip("._-")
    return safe[:longest].rstrip("._-")


def first_free(base: str, is_taken: Callable[[str], bool], separator: str = "_") -> str:
    """`base`, or else `base` numbered from 2."""
    numbered = (f"{base}{separator}{number}" for number in itertools.count(2))
    return next(name for name in itertools.chain([base], numbered) if not is_taken(name))


def format_value(value: object, digits: int = 4) -> str:
    """A value as the reader sees it, with `digits` significant digits."""
    if isinstance(value, bool):
        return "yes" if value else "no"
    if not isinstance(value, float):
        return "—" if value is None else str(value)
    if math.isnan(value):
        return "—"
    if 10 ** (digits - 1) <= abs(value) < 1e7:  # 12345 reads better than 1.234e+04
        return f"{value:.0f}"
    return f"{value:.{digits}g}"
