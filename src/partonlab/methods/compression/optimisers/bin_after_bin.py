"""SMPDF as published (arXiv:1602.00005): eigenvectors are added bin after bin, and no ratio is kept."""

from collections.abc import Callable, Sequence

import numpy as np

from partonlab.arrays import Array, ratio
from partonlab.methods.compression.optimisers.directions import leading_directions
from partonlab.methods.compression.optimisers.subspace import unreachable
from partonlab.statistics import moments

# The PDF points that make the next eigenvector have at least this share of the largest correlation with the bin.
_CORRELATION_THRESHOLD = 0.9


def _linear_errors(directions: Array, responses: Array) -> Array:
    """1 − σ/σ_prior, if the predictions are linear."""
    return np.asarray(1 - moments.norms(directions @ responses))


def _unused_part(directions: Array, vectors: Array) -> Array:
    """What is left of `vectors` [deviation, …] at right angles to the directions."""
    return np.asarray(vectors - directions.T @ (directions @ vectors))


def _extended(directions: Array, response: Array, points: Array, allowed: float, tolerance: float) -> Array:
    """The directions, and as many more as bring one bin's error below `allowed`."""
    while _linear_errors(directions, response) >= allowed:
        if len(directions) == len(response) or allowed <= 0:
            raise unreachable(tolerance, tolerance - allowed)
        unused_points = _unused_part(directions, points)
        overlaps = _unused_part(directions, response) @ unused_points
        strength = np.nan_to_num(np.abs(ratio(overlaps, moments.norms(unused_points))))
        selected = unused_points[:, strength >= _CORRELATION_THRESHOLD * strength.max()]
        directions = np.vstack([directions, leading_directions(selected, 1)])
    return directions


def published(
    responses: Array, pdf_deviations: Sequence[Array], tolerance: float, real_responses: Callable[[Array], Array]
) -> Array:
    """[eigenvector, deviation], from the PDF points that are most correlated with each bin in turn.

    `responses` is [deviation, bin], each column of unit length. `pdf_deviations` has [deviation, point] at each bin's
    scale. `real_responses` takes directions to the real shifts [eigenvector, bin], in units of each bin's σ.
    """
    directions = np.empty((0, len(responses)))
    for response, points in zip(responses.T, pdf_deviations, strict=True):
        directions = _extended(directions, response, points, tolerance, tolerance)

    # One more pass for the bins that really miss, with the tolerance less the part that is not linear.
    real_errors = 1 - moments.norms(real_responses(directions))
    allowed = tolerance - (real_errors - _linear_errors(directions, responses))
    for missed in np.flatnonzero(real_errors > tolerance).tolist():
        directions = _extended(directions, responses[:, missed], pdf_deviations[missed], allowed[missed], tolerance)
    return directions
