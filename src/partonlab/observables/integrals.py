"""Integrals over x: sum rules, momentum fractions and arc-lengths."""

import numpy as np

from partonlab.arrays import Array, without_noise
from partonlab.sets.base import PdfSet
from partonlab.sets.flavours import GLUON, PHOTON, codes_of, flavour, rotate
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
