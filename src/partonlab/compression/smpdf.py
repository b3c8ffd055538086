"""Specialised minimal PDFs (arXiv:1602.00005): the fewest eigenvectors for given observables.

`responses` is [deviation, bin], each column of unit length. `errors_of` takes directions to the real,
non-linear 1 − σ/σ(prior) of every bin.
"""

from collections.abc import Callable, Sequence

import numpy as np

from partonlab.arrays import Array, ratio
from partonlab.compression.mc2h import leading_directions, with_fixed_signs
from partonlab.errors import InputError
from partonlab.statistics import moments

Errors = Callable[[Array], Array]
_CORRELATION_THRESHOLD = 0.9


def _linear_errors(directions: Array, responses: Array) -> Array:
    return np.asarray(1 - moments.norms(directions @ responses))


def _balanced(responses: Array, size: int, allowed: Array) -> Array:
    """The subspace whose worst bin does best: principal components, with more weight on bins that fall short."""
    basis, reduced = np.linalg.qr(responses)
    weights, best, least = np.ones(len(allowed)), np.empty(0), np.inf
    for _ in range(150):
        directions = leading_directions(reduced * np.sqrt(weights), size)
        excess = np.maximum(_linear_errors(directions, reduced), 0) / allowed
        if excess.max() < least:
            best, least = directions, excess.max()
        weights *= np.exp(0.3 * (excess / max(excess.max(), 1e-12) - 1))
        weights /= weights.max()
    return with_fixed_signs(best @ basis.T)


def minimal(responses: Array, tolerance: float, errors_of: Errors) -> Array:
    """All bins at once, so their order does not matter."""
    worst = np.inf
    for size in range(1, min(responses.shape) + 1):
        allowed = np.full(responses.shape[1], tolerance)
        for _ in range(3):
            directions = _balanced(responses, size, allowed)
            linear = _linear_errors(directions, responses)
            if linear.max() > 1.5 * tolerance:
                break
            real = errors_of(directions)
            if (worst := float(np.abs(real).max())) <= tolerance:
                return directions
            allowed = np.maximum(tolerance - (real - linear), tolerance / 20)
    raise _unreachable(tolerance, worst)


def _unreachable(tolerance: float, worst: float) -> InputError:
    return InputError(
        f"SMPDF cannot meet tolerance: {tolerance:g}. The predictions are not linear enough in the PDFs, "
        f"and an error of {worst:.3g} remains."
    )


def published(responses: Array, pdf_deviations: Sequence[Array], tolerance: float, errors_of: Errors) -> Array:
    """Bin after bin, from the PDF points [deviation, point], at each bin's scale, most correlated with it."""
    directions = np.empty((0, len(responses)))

    def meet(bin_: int, allowed: float) -> None:
        nonlocal directions
        while _linear_errors(directions, responses[:, bin_]) >= allowed:
            if len(directions) == len(responses) or allowed <= 0:
                raise _unreachable(tolerance, tolerance - allowed)
            unused, response = (v - directions.T @ (directions @ v) for v in (pdf_deviations[bin_], responses[:, bin_]))
            strength = np.nan_to_num(np.abs(ratio(response @ unused, moments.norms(unused))))
            selected = unused[:, strength >= _CORRELATION_THRESHOLD * strength.max()]
            directions = np.vstack([directions, leading_directions(selected, 1)])

    for bin_ in range(responses.shape[1]):
        meet(bin_, tolerance)
    real = errors_of(directions)
    allowed = tolerance - (real - _linear_errors(directions, responses))
    for bin_ in np.flatnonzero(real > tolerance).tolist():
        meet(bin_, allowed[bin_])
    return directions
