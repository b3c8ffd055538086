"""The points at which a prior is shown to the optimisers."""

from dataclasses import replace

import numpy as np

from partonlab.arrays import Array, columns
from partonlab.errors import InputError
from partonlab.sets.base import PdfSet
from partonlab.sets.definition import Definition
from partonlab.sets.flavours import GLUON, PHOTON, Flavour, codes_of, flavour, rotate
from partonlab.statistics.uncertainty import ErrorModel

# A flavour whose σ is below this at every x holds only rounding, as b does below its threshold in NNPDF3.0.
_NOISE = 1e-6
_HIGH_SCALE = 30.0


def mixed_grid(low: float, high: float, logarithmic: int, linear: int) -> Array:
    """Logarithmic up to x = 0.1 and linear from there, upper ends left out."""
    join = min(max(0.1, low), high)
    parts = (
        np.geomspace(low, join, logarithmic, endpoint=False),
        np.linspace(join, high, linear, endpoint=False),
    )
    return np.unique(np.concatenate(parts))


def x_range(definition: Definition, published: bool = False) -> tuple[float, float]:
    """The published forms go up to x = 1 unless told otherwise."""
    domain, high = definition.sources[0].domain, definition["xmax"]
    high = replace(high, value=1) if published and high.is_default else high
    return definition["xmin"].at_least(domain.xmin), high.at_most(domain.xmax)


def low_scale(definition: Definition, published: float | None = None) -> float:
    domain, scale = definition.sources[0].domain, definition["Q0"]
    return float(np.clip(published or scale.value, domain.qmin, domain.qmax) if scale.is_default else scale.value)


def partons(pdf: PdfSet, heaviest: int = 6) -> list[Flavour]:
    """In the order of their codes, with the gluon in the middle."""
    codes = [code for code in (*range(-heaviest, 0), GLUON, *range(1, heaviest + 1), PHOTON) if code in pdf.flavours]
    return [flavour(code) for code in codes or pdf.flavours]


def flavours(definition: Definition, heaviest: int = 6) -> list[Flavour]:
    return list(definition["flavours"] or partons(definition.sources[0], heaviest))


def evaluate(pdf: PdfSet, elements: list[Flavour], x: Array, scales: list[float]) -> Array:
    """[member, flavour at each scale, x]."""
    scan = pdf.scan(codes_of(elements), [(x, q) for q in scales])
    return np.concatenate([rotate(values, elements) for values in scan], axis=1)


def informative(pdf: PdfSet, values: Array) -> Array:
    """[flavour, x]: the points that have an uncertainty, without those of a flavour that repeats another."""
    sigma = pdf.errors.sigma(values)
    kept = (sigma > 0) & (sigma.max(axis=1, keepdims=True) > _NOISE * min(1, sigma.max()))
    for row in range(len(kept)):
        # Equal columns of a file come out of a matrix product equal only to rounding, which varies by processor.
        rounding = 1e-12 * np.abs(values[:, row]).max()
        kept[row] &= all(np.abs(values[:, row] - values[:, earlier]).max() > rounding for earlier in range(row))
    if not kept.any():
        raise InputError(f"{pdf.name} has no uncertainty in the flavours and range of x asked for.")
    return np.asarray(kept)


def sampled_points(definition: Definition) -> Array:
    """[member, point]: the prior at Q0, and at a higher scale on a coarser grid, which evolution has smoothed."""
    (prior,) = definition.sources
    low, span = low_scale(definition), x_range(definition)
    grids = {
        min(max(_HIGH_SCALE, low), prior.domain.qmax): mixed_grid(*span, 16, 18),
        low: mixed_grid(*span, 28, 36),
    }
    elements, parts = flavours(definition), []
    for values in prior.scan(codes_of(elements), [(x, q) for q, x in grids.items()]):
        rotated = rotate(values, elements)
        parts.append(rotated[:, informative(prior, rotated)])
    return np.concatenate(parts, axis=1)


def predictions(definition: Definition, pdf: PdfSet) -> Array:
    """[member, bin of every observable]."""
    found = [observable.values(pdf, definition["extrapolate"]) for observable in definition["observables"]]
    return columns(np.concatenate(found, axis=1))


def standardised(errors: ErrorModel, values: Array) -> Array:
    sigma = errors.sigma(values)
    return np.asarray((errors.core(values) - errors.central(values))[:, sigma > 0] / sigma[sigma > 0])


def published_deviations(prior: PdfSet, definition: Definition, scales: list[float]) -> list[Array]:
    x = mixed_grid(*x_range(definition, published=True), 50, 50)
    values = evaluate(prior, flavours(definition, 3), x, scales)
    return [columns(prior.errors.deviations(part)) for part in np.split(values, len(scales), axis=1)]
