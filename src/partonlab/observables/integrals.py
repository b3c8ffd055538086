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
_SMALLEST_X = 1e-9


def lowest_x(pdf: PdfSet, extrapolate: bool) -> float:
    return _SMALLEST_X if extrapolate else max(pdf.domain.xmin, _SMALLEST_X)


def sum_rules(pdf: PdfSet, q: float, extrapolate: bool, xmin: float | None = None) -> Array:
    """[member, rule], in the order of SUM_RULES."""
    x, weights = quadrature(xmin or lowest_x(pdf, extrapolate), min(pdf.domain.xmax, 1))
    codes = [*range(-6, 0), *range(1, 7), GLUON, PHOTON]
    values = pdf.values(codes, x, q, extrapolate)
    numbers = dict(zip(codes, (values @ (weights / x)).T, strict=True))
    valence = [
        without_noise(numbers[quark] - numbers[-quark], np.abs(numbers[quark]).max())
        for _, quark in SUM_RULES.values()
        if quark
    ]
    return np.transpose([(values @ weights).sum(axis=1), *valence])


def arc_lengths(x: Array, curves: Array) -> Array:
    """The length of each curve [..., x]."""
    return np.asarray(np.hypot(np.diff(x), np.diff(curves)).sum(axis=-1))
