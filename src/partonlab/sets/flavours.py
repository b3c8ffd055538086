"""Flavour names, and the bases that combine them."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass

import numpy as np

from partonlab.arrays import Array, without_noise
from partonlab.errors import InputError, did_you_mean

GLUON, PHOTON = 21, 22
_QUARKS = {"d": "down", "u": "up", "s": "strange", "c": "charm", "b": "bottom", "t": "top"}
_CODE = {letter: code for code, letter in enumerate(_QUARKS, 1)}


@dataclass(frozen=True)
class Flavour:
    name: str
    tex: str
    content: tuple[tuple[int, float], ...]  # PDG codes with their coefficients


def _parton(name: str, tex: str, code: int) -> Flavour:
    return Flavour(name, tex, ((code, 1.0),))


def _combination(name: str, tex: str, coefficients: Mapping[str, float], antiquark_sign: int) -> Flavour:
    content = [(_CODE[quark], value) for quark, value in coefficients.items()]
    return Flavour(name, tex, (*content, *((-code, antiquark_sign * value) for code, value in content)))


def _flavour_basis() -> dict[str, Flavour]:
    names: dict[str, Flavour] = {}
    for letter, word in _QUARKS.items():
        quark = _parton(letter, letter, _CODE[letter])
        antiquark = _parton(f"{letter}bar", rf"\bar{{{letter}}}", -_CODE[letter])
        names |= dict.fromkeys((letter, word, str(_CODE[letter])), quark)
        names |= dict.fromkeys((antiquark.name, antiquark.tex, f"anti{word}", str(-_CODE[letter])), antiquark)
    return names


def _evolution_basis() -> dict[str, Flavour]:
    every_quark = dict.fromkeys(_QUARKS, 1.0)
    names = dict.fromkeys(("sigma", "singlet", r"\sigma"), _combination("Sigma", r"\Sigma", every_quark, 1))
    names["v"] = _combination("V", "V", every_quark, -1)
    for count in range(2, 7):
        *lighter, heaviest = list("udscbt")[:count]
        coefficients, index = dict.fromkeys(lighter, 1.0) | {heaviest: 1.0 - count}, count**2 - 1
        for letter, sign in (("T", 1), ("V", -1)):
            element = _combination(f"{letter}{index}", f"{letter}_{{{index}}}", coefficients, sign)
            names[element.name.lower()] = element
    return names


_BOSONS = dict.fromkeys(("g", "gluon", "0", "21"), _parton("g", "g", GLUON)) | dict.fromkeys(
    ("photon", r"\gamma", "22"), _parton("photon", r"\gamma", PHOTON)
)
BASES = {"flavour": _BOSONS | _flavour_basis(), "evolution": _BOSONS | _evolution_basis()}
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
    return list(dict.fromkeys(code for element in flavours for code, _ in element.content))


def rotate(values: Array, flavours: Sequence[Flavour]) -> Array:
    """[member, code, x], in the order of `codes_of`, as [member, flavour, x]."""
    codes = codes_of(flavours)
    if len(codes) == len(flavours) and all(len(element.content) == 1 for element in flavours):
        return values
    matrix = np.array([[dict(element.content).get(code, 0.0) for code in codes] for element in flavours])
    # What is left of an exact cancellation, such as V in a set with q = q̄, is zero and not noise.
    return without_noise(matrix @ values, 0.01 * np.abs(matrix) @ np.abs(values))
