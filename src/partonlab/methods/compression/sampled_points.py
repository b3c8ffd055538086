"""The flavours, range of x and scale at which a method looks at its prior, and the prior's values there."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from partonlab.arrays import Array, columns
from partonlab.errors import InputError
from partonlab.sets.base import PdfSet
from partonlab.sets.definition import Definition
from partonlab.sets.flavours import GLUON, PHOTON, Flavour, codes_of, flavour, rotate
from partonlab.sets.window import Limit

# The defaults of the options Q0 (in GeV), xmin and xmax. They also serve a method that has no such options.
LOW_SCALE = 1.7
XMIN = 1e-5
XMAX = 0.92
# A flavour whose σ is below this at every x holds only rounding, as b does below its threshold in NNPDF3.0.
_NOISE = 1e-6


def mixed_grid(low: float, high: float, logarithmic: int, linear: int) -> Array:
    """Logarithmic up to x = 0.1 and linear from there, upper ends left out."""
    join = min(max(0.1, low), high)
    parts = (
        np.geomspace(low, join, logarithmic, endpoint=False),
        np.linspace(join, high, linear, endpoint=False),
    )
    return np.unique(np.concatenate(parts))


def _limit(definition: Definition, option: str, default: float) -> Limit:
    limit: Limit = definition.options.get(option, Limit(default, is_default=True))
    return limit


def x_range(definition: Definition, up_to_one: bool = False) -> tuple[float, float]:
    """The smallest and largest x. The published forms and the luminosities go `up_to_one` unless told otherwise."""
    domain = definition.sources[0].domain
    low = _limit(definition, "xmin", XMIN)
    high = _limit(definition, "xmax", XMAX)
    if up_to_one and high.is_default:
        high = replace(high, value=1)
    return low.at_least(domain.xmin), high.at_most(domain.xmax)


def low_scale(definition: Definition, default: float | None = None) -> float:
    """`Q0` if the definition gives it; otherwise `default` or LOW_SCALE, moved into the prior's range."""
    domain = definition.sources[0].domain
    scale = _limit(definition, "Q0", LOW_SCALE)
    if not scale.is_default:
        return float(scale.value)
    return float(np.clip(default or scale.value, domain.qmin, domain.qmax))


def partons(pdf: PdfSet, heaviest: int = 6) -> list[Flavour]:
    """In the order of their codes, with the gluon in the middle; then any other columns that the set has."""
    every = (*range(-heaviest, 0), GLUON, *range(1, heaviest + 1), PHOTON)
    codes = [code for code in every if code in pdf.flavours]
    others = [code for code in pdf.flavours if abs(code) > 6 and code not in every]
    return [flavour(code) for code in codes + others or pdf.flavours]


def flavours(definition: Definition, heaviest: int = 6) -> list[Flavour]:
    """The definition's `flavours`, or else the prior's partons."""
    return list(definition.options.get("flavours") or partons(definition.sources[0], heaviest))


def evaluate(pdf: PdfSet, elements: Sequence[Flavour], x: Array, scales: Sequence[float]) -> Array:
    """[member, flavour at each scale, x]."""
    scan = pdf.scan(codes_of(elements), [(x, q) for q in scales])
    return np.concatenate([rotate(values, elements) for values in scan], axis=1)


def has_own_uncertainty(pdf: PdfSet, values: Array) -> Array:
    """[flavour, x]: the points that have an uncertainty, without those of a flavour that repeats another."""
    sigma = np.nan_to_num(pdf.errors.sigma(values))  # a ratio is NaN where its denominator is zero
    is_above_noise = sigma.max(axis=1, keepdims=True) > _NOISE * min(1, sigma.max())
    kept = (sigma > 0) & is_above_noise
    for row in range(len(kept)):
        # Equal columns of a file come out of a matrix product equal only to rounding, which varies by processor.
        rounding = 1e-12 * np.abs(values[:, row]).max()
        if any(np.abs(values[:, row] - values[:, earlier]).max() <= rounding for earlier in range(row)):
            kept[row] = False
    return np.asarray(kept)


def nothing_to_keep(pdf: PdfSet) -> InputError:
    return InputError(f"{pdf.name} has no uncertainty in the flavours and range of x asked for.")


def informative(pdf: PdfSet, values: Array) -> Array:
    """`has_own_uncertainty`, which must hold somewhere."""
    kept = has_own_uncertainty(pdf, values)
    if not kept.any():
        raise nothing_to_keep(pdf)
    return kept


def published_deviations(prior: PdfSet, definition: Definition, scales: list[float]) -> list[Array]:
    """[deviation, point] at each scale, on the grid of MC2H and SMPDF: 100 x for the gluon and each light quark."""
    x = mixed_grid(*x_range(definition, up_to_one=True), 50, 50)
    values = evaluate(prior, flavours(definition, 3), x, scales)
    values[:, ~np.isfinite(values).all(axis=0)] = 0  # where a ratio's denominator is zero
    if not prior.errors.deviations(values).any():
        raise nothing_to_keep(prior)
    return [columns(prior.errors.deviations(part)) for part in np.split(values, len(scales), axis=1)]
