"""Integrals over x: sum rules and arc-lengths."""

import numpy as np

from partonlab.arrays import Array, without_noise
from partonlab.sets.base import PdfSet
from partonlab.sets.flavours import GLUON, PHOTON
from partonlab.statistics.quadrature import quadrature

# name: the expected value for a proton, and the quark counted
SUM_RULES = {
    "momentum": (1.0, 0),
    "uvalence": (2.0, 2),
    "dvalence": (1.0, 1),
    "svalence": (0.0, 3),
    "cvalence": (0.0, 4),
}
_SMALLEST_X = 1e-9  # where validphys starts its integrals


def lowest_x(pdf: PdfSet, extrapolate: bool) -> float:
    """Where the sum rules' integrals start."""
    return _SMALLEST_X if extrapolate else max(pdf.domain.xmin, _SMALLEST_X)


def sum_rules(pdf: PdfSet, q: float, extrapolate: bool, xmin: float | None = None) -> Array:
    """[member, rule], in the order of SUM_RULES: ∫dx x Σf over all partons, then ∫dx (q − q̄) for each quark."""
    x, weights = quadrature(xmin or lowest_x(pdf, extrapolate), min(pdf.domain.xmax, 1))
    codes = [*range(-6, 0), *range(1, 7), GLUON, PHOTON]
    values = pdf.values(codes, x, q, extrapolate)
    numbers = dict(zip(codes, (values @ (weights / x)).T, strict=True))  # ∫dx f of each member, by code
    columns = [(values @ weights).sum(axis=1)]
    for _, quark in list(SUM_RULES.values())[1:]:
        valence = numbers[quark] - numbers[-quark]
        columns.append(without_noise(valence, np.abs(numbers[quark]).max()))
    return np.transpose(columns)


def arc_lengths(x: Array, curves: Array) -> Array:
    """The length of each curve [..., x], as that of the straight segments between its points."""
    return np.asarray(np.hypot(np.diff(x), np.diff(curves)).sum(axis=-1))
