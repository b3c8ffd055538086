"""Integrals over x: sum rules, momentum fractions and arc-lengths."""

import math
from dataclasses import dataclass

import numpy as np

from partonlab.arrays import Array, without_noise
from partonlab.sets.base import PdfSet
from partonlab.sets.flavours import GLUON, PHOTON, codes_of, flavour, rotate
from partonlab.sets.lhapdf.info import Info, word
from partonlab.sets.theory import FIRST_NUCLEUS, PROTON
from partonlab.statistics.quadrature import quadrature

# name: the quark counted, or 0 for the momentum. `particles` has their expected values.
SUM_RULES = {"momentum": 0, "uvalence": 2, "dvalence": 1, "svalence": 3, "cvalence": 4}
SUM_RULE_LABELS = {
    "momentum": "Momentum",
    **{f"{quark}valence": rf"$\int ({quark}-\bar{{{quark}}})\,dx$" for quark in "udsc"},
}
# The integrals that no rule fixes.
MOMENTUM_FRACTIONS = tuple(map(flavour, ("u", "ubar", "d", "dbar", "s", "sbar", "c", "cbar", "g")))
FIRST_MOMENTS = (flavour("T3"), flavour("T8"))
_SMALLEST_X = 1e-9  # where validphys starts its integrals


def lowest_x(pdf: PdfSet, extrapolate: bool) -> float:
    """Where the sum rules' integrals start."""
    return _SMALLEST_X if extrapolate else max(pdf.domain.xmin, _SMALLEST_X)


def highest_x(pdf: PdfSet) -> float:
    """Where integrals end: at 1, or at the set's last knot if that is lower."""
    return min(pdf.domain.xmax, 1)


def sum_rules(pdf: PdfSet, q: float, extrapolate: bool, xmin: float | None = None) -> Array:
    """[member, rule], in the order of SUM_RULES: ∫dx x Σf over all partons, then ∫dx (q − q̄) for each quark."""
    pdf.require_partons("sum rules")
    x, weights = quadrature(xmin or lowest_x(pdf, extrapolate), highest_x(pdf))
    codes = [*range(-6, 0), *range(1, 7), GLUON, PHOTON]
    values = pdf.values(codes, x, q, extrapolate)
    numbers = dict(zip(codes, (values @ (weights / x)).T, strict=True))  # ∫dx f of each member, by code
    columns = [(values @ weights).sum(axis=1)]
    for quark in list(SUM_RULES.values())[1:]:
        valence = numbers[quark] - numbers[-quark]
        columns.append(without_noise(valence, np.abs(numbers[quark]).max()))
    return np.transpose(columns)


def free_integrals(pdf: PdfSet, q: float, extrapolate: bool) -> Array:
    """[member, integral]: ∫dx x·f for each of MOMENTUM_FRACTIONS, then ∫dx f for each of FIRST_MOMENTS."""
    x, weights = quadrature(lowest_x(pdf, extrapolate), highest_x(pdf))
    flavours = (*MOMENTUM_FRACTIONS, *FIRST_MOMENTS)
    values = rotate(pdf.values(codes_of(flavours), x, q, extrapolate), flavours)
    fractions, moments = np.split(values, [len(MOMENTUM_FRACTIONS)], axis=1)
    return np.hstack([fractions @ weights, moments @ (weights / x)])


def arc_lengths(x: Array, curves: Array) -> Array:
    """The length of each curve [..., x], as that of the straight segments between its points."""
    return np.asarray(np.hypot(np.diff(x), np.diff(curves)).sum(axis=-1))


# --- What the sum rules should give for the particle that a set describes.


_NAMES = {2212: "a proton", -2212: "an antiproton", 2112: "a neutron", 211: "a π⁺", -211: "a π⁻", 111: "a π⁰"}
_NAMES |= {321: "a K⁺", -321: "a K⁻"}
_NEUTRAL_KAONS = (130, 310)  # K_L and K_S, which are K⁰ and its antiparticle in equal parts
_NOT_HADRONS = {22: "a photon", 990: "a pomeron"}  # without valence quarks, and with no fixed total momentum
_VALENCE_QUARKS = (2, 1, 3, 4)  # u, d, s and c, as the sum rules list them
# Integrals that start at a set's lowest x miss a few per cent of a valence number. These are well beyond that.
_SAME_NUMBER = 0.1
_OTHER_NUMBER = 0.25


@dataclass(frozen=True)
class Expectation:
    values: Array  # the momentum, then the valence numbers of u, d, s and c; NaN where there is no rule
    remark: str  # ends a caption: "expected for a proton."


def expectation(info: Info, found: Array) -> Expectation:
    """The sum rules for a set with this header. `found` are its own central values, in the same order.

    Some nuclear sets keep LHAPDF's default `Particle`. They show by having a nucleon's u + d but another u − d.
    """
    stated = _from_header(info)
    _, up, down, *_ = found - stated.values
    if abs(up + down) < 3 * _SAME_NUMBER and abs(up - down) > _OTHER_NUMBER:
        values = stated.values.copy()
        values[1:3] = math.nan
        doubt = (
            "The set shares u and d otherwise, as in a nucleus that its header does not name, so those two are blank."
        )
        return Expectation(values, f"{stated.remark} {doubt}")
    return stated


def _from_header(info: Info) -> Expectation:
    if word(info, "SetType", "") in ("fragfn", "timelike"):
        return _no_rules("fragmentation functions")
    if "true" in (word(info, "Polarized", ""), word(info, "Polarised", "")):
        return _no_rules("a polarised set")
    text = word(info, "Particle", str(PROTON))
    code = int(text) if text.removeprefix("-").isdecimal() else 0
    if code in _NOT_HADRONS:
        return Expectation(np.array([math.nan, 0, 0, 0, 0]), f"expected for {_NOT_HADRONS[code]}.")
    quarks = _valence_quarks(abs(code))
    if quarks is None:
        return _no_rules(f"the particle {text:.20}")
    sign = 1 if code > 0 else -1
    numbers = [sign * quarks.get(quark, 0) for quark in _VALENCE_QUARKS]
    return Expectation(np.array([1.0, *numbers]), f"expected for {_name(code)}.")


def _no_rules(what: str) -> Expectation:
    return Expectation(np.full(1 + len(_VALENCE_QUARKS), math.nan), f"there are no expected values for {what}.")


def _protons_and_nucleons(code: int) -> tuple[int, int]:
    """Z and A of a nucleus. The digit L is read as part of Z, so that a hypernucleus has Z > A."""
    return (code - FIRST_NUCLEUS) // 10_000, code // 10 % 1000


def _name(code: int) -> str:
    if abs(code) >= FIRST_NUCLEUS:
        protons, nucleons = _protons_and_nucleons(abs(code))
        return f"the average nucleon of a nucleus with Z = {protons} and A = {nucleons}"
    return _NAMES.get(code, f"the hadron {code}")


def _valence_quarks(code: int) -> dict[int, float] | None:
    """Quarks less antiquarks, by their code, from the digits of a positive PDG code; None if it is no hadron's."""
    if code >= FIRST_NUCLEUS:
        protons, nucleons = _protons_and_nucleons(code)
        if nucleons == 0 or protons > nucleons:
            return None
        return {2: 1 + protons / nucleons, 1: 2 - protons / nucleons}
    if code in _NEUTRAL_KAONS:
        return {}
    quarks = [int(digit) for digit in str(code)[:-1]]  # the last digit is the spin
    if not all(1 <= quark <= 5 for quark in quarks):
        return None
    if len(quarks) == 3:
        return {quark: quarks.count(quark) for quark in quarks}
    if len(quarks) == 2:
        heavier, lighter = quarks
        # A meson with a positive code has its heavier flavour as a quark if that is u or c, else as an antiquark.
        sign = 1 if heavier % 2 == 0 else -1
        return {} if heavier == lighter else {heavier: sign, lighter: -sign}
    return None
