"""Flavour names, and the bases that combine them."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass

import numpy as np

from partonlab.arrays import Array, without_noise
from partonlab.errors import InputError, did_you_mean

GLUON = 21
PHOTON = 22
_QUARK_NAMES = {"d": "down", "u": "up", "s": "strange", "c": "charm", "b": "bottom", "t": "top"}
QUARK_CODES = {"d": 1, "u": 2, "s": 3, "c": 4, "b": 5, "t": 6}  # an antiquark has the negative code


@dataclass(frozen=True)
class Flavour:
    """A parton, or a linear combination of partons."""

    name: str
    tex: str
    content: tuple[tuple[int, float], ...]  # PDG codes with their coefficients


def _parton(name: str, tex: str, code: int) -> Flavour:
    return Flavour(name, tex, ((code, 1.0),))


def _combination(name: str, tex: str, coefficients: Mapping[str, float], antiquark_sign: int) -> Flavour:
    """Σ c_q (q ± q̄), with the coefficient c_q of each quark given by its letter."""
    quarks = [(QUARK_CODES[letter], value) for letter, value in coefficients.items()]
    antiquarks = [(-code, antiquark_sign * value) for code, value in quarks]
    return Flavour(name, tex, (*quarks, *antiquarks))


def _bosons() -> dict[str, Flavour]:
    """The gluon and the photon, under each of their spellings."""
    gluon = dict.fromkeys(("g", "gluon", "0", "21"), _parton("g", "g", GLUON))
    photon = dict.fromkeys(("photon", r"\gamma", "22"), _parton("photon", r"\gamma", PHOTON))
    return gluon | photon


def _flavour_basis() -> dict[str, Flavour]:
    """The quarks and antiquarks, under each of their spellings."""
    names: dict[str, Flavour] = {}
    for letter, word in _QUARK_NAMES.items():
        code = QUARK_CODES[letter]
        quark = _parton(letter, letter, code)
        antiquark = _parton(f"{letter}bar", rf"\bar{{{letter}}}", -code)
        names |= dict.fromkeys((letter, word, str(code)), quark)
        names |= dict.fromkeys((antiquark.name, antiquark.tex, f"anti{word}", str(-code)), antiquark)
    return names


def _evolution_basis() -> dict[str, Flavour]:
    """The combinations that evolve apart from one another, under their spellings in lower case.

    With q± = q ± q̄ and the quarks in the order u, d, s, c, b, t: Σ is the sum of all q+, and T(n² − 1) is the sum of
    the first n − 1 of them, less n − 1 times the nth. V and V(n² − 1) are the same with q−.
    """
    every_quark = dict.fromkeys(_QUARK_NAMES, 1.0)
    singlet = _combination("Sigma", r"\Sigma", every_quark, 1)
    names = dict.fromkeys(("sigma", "singlet", r"\sigma"), singlet)
    names["v"] = _combination("V", "V", every_quark, -1)
    for count in range(2, 7):
        *lighter, heaviest = "udscbt"[:count]
        coefficients = dict.fromkeys(lighter, 1.0) | {heaviest: 1.0 - count}
        index = count**2 - 1
        for letter, sign in (("T", 1), ("V", -1)):
            element = _combination(f"{letter}{index}", f"{letter}_{{{index}}}", coefficients, sign)
            names[element.name.lower()] = element
    return names


BASES = {"flavour": _bosons() | _flavour_basis(), "evolution": _bosons() | _evolution_basis()}
DEFAULTS = {
    "flavour": ["sbar", "ubar", "dbar", "g", "d", "u", "s", "c"],
    "evolution": ["Sigma", "V", "T3", "V3", "T8", "V8", "T15", "g"],
}


def flavour(name: object, basis: str | None = None) -> Flavour:
    """The element of `basis` called `name`; of either basis if there is none."""
    spelling = str(name).strip().lower()
    known = BASES[basis] if basis else BASES["flavour"] | BASES["evolution"]
    if spelling in known:
        return known[spelling]
    if basis != "evolution" and spelling.removeprefix("-").isdecimal():
        return _parton(spelling, rf"f_{{{spelling}}}", int(spelling))
    for other, names in BASES.items():
        if spelling in names:
            raise InputError(f"'{name}' is not in the {basis} basis. Set `basis: {other}`.")
    raise InputError(f"Unknown flavour '{name}'.{did_you_mean(name, {f.name for f in known.values()})}")


def codes_of(flavours: Iterable[Flavour]) -> list[int]:
    """The PDG codes that these flavours are made of, once each."""
    return list(dict.fromkeys(code for element in flavours for code, _ in element.content))


def rotate(values: Array, flavours: Sequence[Flavour]) -> Array:
    """[member, code, x], in the order of `codes_of`, as [member, flavour, x]."""
    codes = codes_of(flavours)
    if len(codes) == len(flavours) and all(len(element.content) == 1 for element in flavours):
        return values
    matrix = np.array([[dict(element.content).get(code, 0.0) for code in codes] for element in flavours])
    # What is left of an exact cancellation, such as V in a set with q = q̄, is zero and not noise.
    return without_noise(matrix @ values, 0.01 * np.abs(matrix) @ np.abs(values))
