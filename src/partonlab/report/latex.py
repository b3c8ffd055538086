"""Tables and values for a paper. They need the packages booktabs and amsmath."""

import re
import unicodedata
from collections.abc import Iterable
from itertools import accumulate, groupby

from partonlab.report.sheets import Sheet
from partonlab.report.text import split_math, with_symbols
from partonlab.report.values import Value

_GREEK = "αβγδεζηθκλμνξπρστφχψωΓΔΘΛΞΠΣΥΦΨΩ"


def _greek_command(letter: str) -> str:
    name = unicodedata.name(letter).split()[-1].replace("LAMDA", "LAMBDA")
    return name.lower() if letter.islower() else name.capitalize()


_SIGNS = {letter: f"\\{_greek_command(letter)}" for letter in _GREEK}
_SIGNS |= {"−": "-", "±": r"\pm", "×": r"\times", "○": r"\circ", "∞": r"\infty", "≤": r"\leq", "≥": r"\geq"}
_SIGNS |= {
    "→": r"\to",
    "√": r"\surd",
    "′": "'",
    "<": "<",
    ">": ">",
    "|": "|",
    "ℓ": r"\ell",
    "✓": r"\surd",
    "✗": r"\times",
}
_ESCAPES = {sign: rf"\ensuremath{{{tex}}}" for sign, tex in _SIGNS.items()}
_ESCAPES |= {sign: f"\\{sign}" for sign in "{}$&#_%"}
_ESCAPES |= {"\\": r"\textbackslash{}", "^": r"\textasciicircum{}", "~": r"\textasciitilde{}", "—": "---", "–": "--"}
_ESCAPES |= {"[": "{[}", "*": "{*}"}  # at the start of a row they would belong to the \\ before it
_SCRIPTS = re.compile("[⁺⁻⁰¹²³⁴⁵⁶⁷⁸⁹]+|[₀-₉]+")
# A label's formula stays one only if it is sure to do no more than print. TeX could otherwise be made to read files.
_COMMANDS = """bar overline hat tilde vec frac sqrt sum int log ln exp sin cos min max mathrm mathit mathbf mathcal text
    rm left right langle rangle vert lvert rvert pm mp times cdot circ infty leq geq le ge sim approx to rightarrow perp
    prime ell dagger star ast partial varepsilon varphi quad"""
_HARMLESS = {*map(_greek_command, _GREEK), *_COMMANDS.split()}


def _is_harmless(formula: str) -> bool:
    depths = [0, *accumulate((character == "{") - (character == "}") for character in formula)]
    commands = re.findall(r"\\([A-Za-z]+|.|$)", formula)
    is_balanced = min(depths) == depths[-1] == 0
    is_plain = formula.isascii() and not re.search(r"[#&%]|\^\^", formula)
    return is_balanced and is_plain and _HARMLESS.issuperset(set(commands) - set(",;! "))


def _script(found: re.Match[str]) -> str:
    digits = unicodedata.normalize("NFKC", found[0]).replace("−", "-")
    return rf"\ensuremath{{{{}}{'_' if '₀' <= found[0][0] <= '₉' else '^'}{{{digits}}}}}"


def _escaped(text: str) -> str:
    escaped = "".join(_ESCAPES.get(character, character) for character in text)
    return re.sub("(.)\N{COMBINING MACRON}", r"\\={\1}", _SCRIPTS.sub(_script, escaped))


def as_latex(text: str) -> str:
    """One line that prints as the page shows it."""
    pieces = []
    for piece, is_math in split_math(with_symbols(" ".join(text.split()))):
        if is_math and _is_harmless(piece):
            pieces.append(f"${piece}$")
        else:
            pieces.append(_escaped(f"${piece}$" if is_math else piece))
    return "".join(pieces)


def _row(cells: Iterable[str]) -> str:
    return " & ".join(cells) + r" \\"


def _group_rows(sheet: Sheet) -> list[str]:
    """The headings that several columns share, and the rules under them."""
    cells = []
    rules = []
    first = 1
    for name, members in groupby(column.group for column in sheet):
        span = len(list(members))
        cells.append(rf"\multicolumn{{{span}}}{{c}}{{{as_latex(name)}}}")
        if name:
            rules.append(rf"\cmidrule(lr){{{first}-{first + span - 1}}}")
        first += span
    return [_row(cells), " ".join(rules)] if rules else []


def _tabular(sheet: Sheet) -> str:
    lines = [
        rf"\begin{{tabular}}{{{''.join('r' if column.is_numeric else 'l' for column in sheet)}}}",
        r"\toprule",
        *_group_rows(sheet),
        _row(as_latex(column.heading) for column in sheet),
        r"\midrule",
        *map(_row, zip(*(map(as_latex, column.cells) for column in sheet), strict=True)),
        r"\bottomrule",
        r"\end{tabular}",
    ]
    return "\n".join(lines)


def table_file(sheets: list[Sheet], remark: str) -> bytes:
    r"""What goes within a paper's own `table`, by \input. The `remark` says what it leaves out, or that it is a toy."""
    parts = [*map(_tabular, filter(None, sheets)), *([as_latex(remark)] if remark else [])]
    return ("\n\\par\\medskip\n".join(parts) + "\n").encode()


def values_file(values: Iterable[Value]) -> bytes:
    """A macro for each value. It works in text and in a formula, and is never broken across lines."""
    lines = {rf"\newcommand{{\{value.macro}}}{{\mbox{{{as_latex(value.text)}}}}}" for value in values}
    return "".join(f"{line}\n" for line in sorted(lines)).encode()
