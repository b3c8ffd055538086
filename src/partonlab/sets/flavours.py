"""Flavours: partons, their named combinations, and formulas of those, such as d/u or dbar-ubar.

Each name in a formula stands for x·f, and the formula is evaluated member by member.
"""

import ast
import math
import re
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace

import numpy as np

from partonlab import formulas
from partonlab.arrays import Array, without_noise
from partonlab.errors import InputError, did_you_mean

# --- How a formula of flavours is spelled: as users type it, in tables, in TeX and in the names of files.


# c+, c^+ and c^{+}. Without the ^, a sign belongs to the quark only if no operand follows it: c+ - c-, but c+ s.
_SIGNED_QUARK = re.compile(r"\b([udscbt])(?:\^([+-])|([+-])(?=\s*(?:$|[-+*/)])))", re.IGNORECASE)
_TEX_ANTIQUARK = re.compile(r"\\bar\s*\{(\w)\}")
_TEX_MARKS = str.maketrans({"\\": "", "{": "", "}": "", "−": "-", "⁺": "^+", "⁻": "^-"})
_SIGN_WORDS = {"+": "plus", "-": "minus"}
_FILE_WORDS = {"**": "_to_", "+": "_plus_", "-": "_minus_", "*": "_times_", "/": "_over_", "(": "_", ")": "_"}

# How tightly each kind of node binds. A part that binds less tightly than its place needs is put in brackets.
_SUM, _PRODUCT, _POWER, _ATOM = range(4)
_OPERATORS: dict[type[ast.operator], tuple[str, int]] = {
    ast.Add: ("+", _SUM),
    ast.Sub: ("-", _SUM),
    ast.Mult: ("*", _PRODUCT),
    ast.Div: ("/", _PRODUCT),
    ast.Pow: ("**", _POWER),
}


def with_plain_names(text: str) -> str:
    r"""The text with each flavour as one word that a formula can hold: \bar{d} as dbar, u_{v} as u_v, c+ as cplus."""
    text = _TEX_ANTIQUARK.sub(r"\1bar", text.strip()).translate(_TEX_MARKS)
    return _SIGNED_QUARK.sub(lambda match: match[1] + _SIGN_WORDS[match[2] or match[3]], text)


def as_file_word(name: str) -> str:
    """A flavour's name with its signs in words, so that d/u and d-u get different files."""
    if name.removeprefix("-").isdecimal():
        return name
    for sign, word in _FILE_WORDS.items():
        name = name.replace(sign, word)
    return re.sub("_+", "_", name).strip("_")


def spelled(node: ast.expr, names: Mapping[str, str], tex: bool, place: int = _SUM) -> str:
    """A formula with the fewest brackets, as text or as TeX. `names` gives the spelling of each operand."""
    match node:
        case ast.Name(id=name):
            return names[name]
        case ast.Constant(value=int() | float() as number):
            return repr(float(number)).removesuffix(".0")
        case ast.UnaryOp(op=ast.UAdd()):
            return spelled(node.operand, names, tex, place)
        case ast.UnaryOp():
            text = "-" + spelled(node.operand, names, tex, _PRODUCT)
            binding = _SUM
        case ast.BinOp():
            text = _spelled_operation(node, names, tex)
            _, binding = _OPERATORS[type(node.op)]
        case _:
            raise AssertionError(f"{ast.dump(node)} cannot be part of a flavour")
    return f"({text})" if binding < place else text


def _spelled_operation(node: ast.BinOp, names: Mapping[str, str], tex: bool) -> str:
    sign, binding = _OPERATORS[type(node.op)]
    if binding == _POWER:
        base = spelled(node.left, names, tex, _ATOM)
        if tex:
            return f"{{{base}}}^{{{spelled(node.right, names, tex)}}}"
        return f"{base}**{spelled(node.right, names, tex, _ATOM)}"
    left = spelled(node.left, names, tex, binding)
    right = spelled(node.right, names, tex, binding + 1)
    if tex and sign == "*":
        sign = r"\,"
        if isinstance(node.left, ast.BinOp) and isinstance(node.left.op, ast.Div):
            left = f"({left})"  # 4/9 u would be read as 4/(9u)
        elif right[0].isdigit():
            sign = r"\cdot "
    return f"{left}{sign}{right}"


# --- The flavours themselves.

GLUON = 21
PHOTON = 22
QUARK_CODES = {"d": 1, "u": 2, "s": 3, "c": 4, "b": 5, "t": 6}  # an antiquark has the negative code
_QUARK_NAMES = {"d": "down", "u": "up", "s": "strange", "c": "charm", "b": "bottom", "t": "top"}
# A code with no name of its own, such as a structure function's. In a formula 908 is a number, so it is written f908.
_CODE = re.compile(r"(-?\d{1,10})|f_?(\d{1,10})")


@dataclass(frozen=True)
class Flavour:
    """A parton, a linear combination of partons, or any other formula of them."""

    name: str  # as tables give it; `flavour` reads it back
    tex: str
    quantity: str  # the TeX of what is drawn: xg(x), or d/u
    content: tuple[tuple[int, float], ...] = ()  # PDG codes with their coefficients, if it is linear
    formula: formulas.Formula | None = None  # if it is not
    operands: tuple["Flavour", ...] = ()  # in the order of the formula's names

    @property
    def is_linear(self) -> bool:
        return self.formula is None

    @property
    def is_parton(self) -> bool:
        """Whether it is one column of a set's tables, as it stands."""
        return len(self.content) == 1 and self.content[0][1] == 1

    @property
    def file_name(self) -> str:
        return as_file_word(self.name)


def _linear(name: str, tex: str, content: Mapping[int, float]) -> Flavour:
    return Flavour(name, tex, f"x{tex}(x)", tuple(content.items()))


def _parton(name: str, tex: str, code: int) -> Flavour:
    return _linear(name, tex, {code: 1.0})


def _combination(name: str, tex: str, coefficients: Mapping[str, float], antiquark_sign: int) -> Flavour:
    """Σ c_q (q ± q̄), with the coefficient c_q of each quark given by its letter."""
    quarks = {QUARK_CODES[letter]: value for letter, value in coefficients.items()}
    antiquarks = {-code: antiquark_sign * value for code, value in quarks.items()}
    return _linear(name, tex, quarks | antiquarks)


def _bosons() -> dict[str, Flavour]:
    """The gluon and the photon. Here and below, the keys are all their spellings, in lower case and without TeX."""
    gluon = dict.fromkeys(("g", "gluon", "0", "21"), _parton("g", "g", GLUON))
    photon = dict.fromkeys(("photon", "gamma", "22"), _parton("photon", r"\gamma", PHOTON))
    return gluon | photon


def _quarks() -> dict[str, Flavour]:
    """The quarks and the antiquarks."""
    names: dict[str, Flavour] = {}
    for letter, word in _QUARK_NAMES.items():
        code = QUARK_CODES[letter]
        quark = _parton(letter, letter, code)
        antiquark = _parton(f"{letter}bar", rf"\bar{{{letter}}}", -code)
        names |= dict.fromkeys((letter, word, str(code)), quark)
        names |= dict.fromkeys((antiquark.name, f"anti{word}", str(-code)), antiquark)
    return names


def _evolution_elements() -> dict[str, Flavour]:
    """The combinations that evolve apart from one another.

    With q± = q ± q̄ and the quarks in the order u, d, s, c, b, t: Σ is the sum of all q+, and T(n² − 1) is the sum of
    the first n − 1 of them, less n − 1 times the nth. V and V(n² − 1) are the same with q−.
    """
    every_quark = dict.fromkeys(_QUARK_NAMES, 1.0)
    singlet = _combination("Sigma", r"\Sigma", every_quark, 1)
    names = dict.fromkeys(("sigma", "singlet", "sng"), singlet)
    names["v"] = _combination("V", "V", every_quark, -1)
    for count in range(2, 7):
        *lighter, heaviest = list("udscbt"[:count])
        coefficients = dict.fromkeys(lighter, 1.0) | {heaviest: 1.0 - count}
        index = count**2 - 1
        for letter, sign in (("T", 1), ("V", -1)):
            element = _combination(f"{letter}{index}", f"{letter}_{{{index}}}", coefficients, sign)
            names |= dict.fromkeys((element.name.lower(), f"{letter.lower()}_{index}"), element)
    return names


def _sums_and_differences() -> dict[str, Flavour]:
    """q+ = q + q̄, and q− = q − q̄, which is also the valence distribution q_V."""
    names: dict[str, Flavour] = {}
    for letter in QUARK_CODES:
        plus = _combination(f"{letter}+", f"{letter}^{{+}}", {letter: 1.0}, 1)
        minus = _combination(f"{letter}-", f"{letter}^{{-}}", {letter: 1.0}, -1)
        valence = _combination(f"{letter}_V", f"{letter}_V", {letter: 1.0}, -1)
        names[f"{letter}plus"] = plus
        names[f"{letter}minus"] = minus
        names |= dict.fromkeys((f"{letter}_v", f"{letter}v", f"{letter}_valence"), valence)
    names["cp"] = names["cplus"]  # as n3fit's runcards spell it
    return names


QUARKS = _quarks()
EVOLUTION_ELEMENTS = _evolution_elements()
_NAMED = _bosons() | QUARKS | EVOLUTION_ELEMENTS | _sums_and_differences()


def flavour(name: object, own_names: Mapping[str, Flavour] | None = None) -> Flavour:
    """The flavour that a name, a PDG code or a formula stands for. `own_names` are a basis's, and come first."""
    text = with_plain_names(str(name))
    known = {**_NAMED, **(own_names or {})}
    if not text or text.isidentifier() or _CODE.fullmatch(text):
        return _look_up(text, known)
    formula = formulas.parse(text, slices=False)
    operands = tuple(_look_up(operand, known) for operand in formula.names)
    return _of_formula(formula, operands)


def _look_up(name: str, known: Mapping[str, Flavour]) -> Flavour:
    spelling = name.lower()
    match = _CODE.fullmatch(spelling)
    if match:
        spelling = str(int(match[1] or match[2]))
    if spelling in known:
        return known[spelling]
    if match:
        return _parton(spelling, rf"f_{{{spelling}}}", int(spelling))
    raise InputError(f"Unknown flavour '{name}'.{did_you_mean(name, {element.name for element in known.values()})}")


def _of_formula(formula: formulas.Formula, operands: tuple[Flavour, ...]) -> Flavour:
    """The flavour with its spellings. A linear one keeps only its coefficients, like a named combination."""
    by_name = dict(zip(formula.names, operands, strict=True))
    words = {key: f"f{each.name}" if each.name.isdecimal() else each.name for key, each in by_name.items()}
    name = spelled(formula.tree, words, tex=False)
    tex = spelled(formula.tree, {key: each.tex for key, each in by_name.items()}, tex=True)
    if formula.is_linear and all(operand.is_linear for operand in operands):
        codes = codes_of(operands)
        coefficients = formula.evaluate_arrays(dict(zip(formula.names, _matrix(operands, codes), strict=True)))
        return Flavour(name, tex, f"x({tex})", tuple(zip(codes, coefficients.tolist(), strict=True)))
    element = Flavour(name, tex, tex, (), formula, operands)
    if _is_ratio(element):
        return element
    with_x = {key: f"(x{each.tex})" if each.is_linear else each.tex for key, each in by_name.items()}
    return replace(element, quantity=spelled(formula.tree, with_x, tex=True))


def _is_ratio(element: Flavour) -> bool:
    """Whether the factors x cancel, so that a label needs none: doubling every parton then changes nothing."""
    partons = np.sqrt(np.arange(len(codes_of([element]))) + math.pi)  # any values at which nothing cancels by chance
    plain, doubled = rotate(np.outer([1, 2], partons)[:, :, None], [element]).ravel()
    return math.isclose(plain, doubled)


def named(name: str, tex: str, formula: str) -> Flavour:
    """A formula under a name of its own."""
    element = flavour(formula)
    return replace(element, name=name, tex=tex, quantity=f"x{tex}(x)" if element.is_linear else tex)


def codes_of(flavours: Iterable[Flavour]) -> list[int]:
    """The PDG codes that these flavours are made of, once each."""
    codes = []
    for element in flavours:
        codes += [code for code, _ in element.content]
        codes += codes_of(element.operands)
    return list(dict.fromkeys(codes))


def rotate(values: Array, flavours: Sequence[Flavour]) -> Array:
    """[member, code, x], in the order of `codes_of`, as [member, flavour, x]. It is NaN where a denominator is zero."""
    codes = codes_of(flavours)
    if len(codes) == len(flavours) and all(element.is_parton for element in flavours):
        return values
    return _evaluated(values, codes, flavours)


def denominators(values: Array, codes: Sequence[int], element: Flavour) -> Iterator[Array]:
    """[member, x] for each thing that a flavour divides by, from `values` [member, code, x]."""
    if element.formula is not None:
        operands = np.moveaxis(_evaluated(values, codes, element.operands), -2, 0)
        for denominator in element.formula.denominators:
            yield denominator.evaluate_arrays(dict(zip(element.formula.names, operands, strict=True)))
        for operand in element.operands:
            yield from denominators(values, codes, operand)


def _matrix(flavours: Sequence[Flavour], codes: Sequence[int]) -> Array:
    """The coefficients [flavour, code]; all zero for a flavour that is not linear."""
    return np.array([[dict(element.content).get(code, 0.0) for code in codes] for element in flavours])


def _evaluated(values: Array, codes: Sequence[int], flavours: Sequence[Flavour]) -> Array:
    """[member, code, x] as [member, flavour, x], where `codes` may be more than these flavours need."""
    matrix = _matrix(flavours, codes)
    # What is left of an exact cancellation, such as V in a set with q = q̄, is zero and not noise.
    result = without_noise(matrix @ values, 0.01 * np.abs(matrix) @ np.abs(values))
    for row, element in enumerate(flavours):
        if element.formula is not None:
            operands = np.moveaxis(_evaluated(values, codes, element.operands), -2, 0)
            by_name = dict(zip(element.formula.names, operands, strict=True))
            result[..., row, :] = element.formula.evaluate_arrays(by_name)
    return result


# These are formulas themselves, so they can be made only once `flavour` is defined.
_NAMED |= dict.fromkeys(("sea", "total_sea"), named("sea", "S", "2*(ubar + dbar) + s + sbar"))
_NAMED |= dict.fromkeys(("rs", "r_s", "strange_fraction"), named("Rs", "R_s", "(s + sbar)/(ubar + dbar)"))


# --- Bases, under validphys's names. A basis is the list of flavours that is used when a runcard gives none.


@dataclass(frozen=True)
class Basis:
    name: str
    defaults: str  # its flavours, with spaces between them
    own_names: Mapping[str, Flavour] = field(default_factory=dict)  # spellings that mean something else in it

    def flavours(self, names: Sequence[str]) -> tuple[Flavour, ...]:
        """The flavours with these names, which may be of any basis, unless they are plainly meant for another."""
        elements = tuple(flavour(name, self.own_names) for name in names)
        if self.name == "flavour":
            self._refuse_only(elements, EVOLUTION_ELEMENTS, "evolution")
        if self.name == "evolution":
            self._refuse_only(elements, QUARKS, "flavour")
        return elements

    def _refuse_only(self, elements: Sequence[Flavour], foreign: Mapping[str, Flavour], other: str) -> None:
        """A list that holds nothing but elements of the other basis would appear under the wrong heading."""
        if all(element in foreign.values() for element in elements):
            raise InputError(f"'{elements[0].name}' is not in the {self.name} basis. Set `basis: {other}`.")


def _polarised_names() -> dict[str, Flavour]:
    """The flavours of a polarised set. Its singlet has the three light quarks, and its V only u and d."""
    names = {}
    for name in ("g", "u", "ubar", "d", "dbar", "s", "sbar", "c", "cbar", "u_V", "d_V", "T3", "T8", "V3"):
        names[name.lower()] = named(name, rf"\Delta {flavour(name).tex}", name)
    names["gluon"] = names["g"]
    names["v"] = named("V", r"\Delta V", "u_V + d_V")
    names |= dict.fromkeys(("sigma", "singlet", "sng"), named("Sigma", r"\Delta\Sigma", "uplus + dplus + splus"))
    names["sigma_t8"] = named("sigma_t8", r"(\Delta\Sigma+\Delta T_8)/4", "(uplus + dplus)/2 - splus/4")
    return names


POLARISED_NAMES = _polarised_names()
_ALL = [
    Basis("flavour", "sbar ubar dbar g d u s c"),
    Basis("evolution", "Sigma V T3 V3 T8 V8 T15 g"),
    Basis("pdg", "g/10 u_V d_V s ubar dbar c"),
    # The bases in which NNPDF's fits are parametrised.
    Basis("CCBAR_ASYMM", "Sigma V T3 V3 T8 V8 T15 g V15"),
    Basis("CCBAR_ASYMM_FLAVOUR", "u ubar d dbar s sbar c cbar g"),
    Basis("PDF4LHC20", "Sigma g V V3 T3 T8"),
    Basis("LUX", "Sigma V T3 V3 T8 V8 T15 V15 g photon"),
    Basis("LUX_FLAVOUR", "u ubar d dbar s sbar c cbar g photon"),
    Basis("LUX_FLAVOURPC", "u ubar d dbar s sbar g photon"),
    Basis("FLAVOURPC", "u ubar d dbar s sbar g"),
    Basis("NN31IC", "Sigma g V V3 V8 T3 T8 c+"),
    Basis("NN31PC", "Sigma g V V3 V8 T3 T8"),
    Basis("FK_BASIS", "photon Sigma g V V3 V8 V15 V24 V35 T3 T8 T15 T24 T35"),
    Basis("POLARIZED_EVOL", "Sigma T3 T8 g sigma_t8", POLARISED_NAMES),
    Basis("POLARIZED_EVOL_CMP", "Sigma T3 T8 V V3 g sigma_t8", POLARISED_NAMES),
    Basis("POLARIZED_FLAVOURPC", "u ubar d dbar s sbar c cbar g", POLARISED_NAMES),
    Basis("pdg_pol", "g u_V d_V s ubar dbar c", POLARISED_NAMES),
    # validphys makes each function of flavours a basis with one element.
    Basis("u_valence", "u_V"),
    Basis("d_valence", "d_V"),
    Basis("total_sea", "sea", {"s": flavour("sea")}),
    Basis("ud_ratio", "u/d"),
    Basis("du_ratio", "d/u"),
    Basis("dbarubar_ratio", "dbar/ubar"),
    Basis("uplus", "u+"),
    Basis("dplus", "d+"),
    Basis("splus", "s+"),
    Basis("cplus", "c+"),
    Basis("cminus", "c-"),
    Basis("giso", "g"),
    Basis("strange_fraction", "Rs"),
]
BASES = {basis.name: basis for basis in _ALL}
OTHER_SPELLINGS = {"flavor": "flavour", "evol": "evolution"}
