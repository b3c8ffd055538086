"""Specialised minimal PDFs (arXiv:1602.00005): the fewest eigenvectors for given observables.

`responses` is [deviation, bin], each column of unit length. `predict` takes directions to the real,
non-linear shift of each bin [direction, bin], in the same units.
"""

from collections.abc import Callable, Sequence

import numpy as np

from partonlab.arrays import Array, ratio
from partonlab.errors import InputError
from partonlab.methods.compression.optimisers.directions import leading_directions, with_fixed_signs
from partonlab.statistics import moments

Predictor = Callable[[Array], Array]
_CORRELATION_THRESHOLD = 0.9
_CALIBRATIONS, _STIFFNESS = 2, 0.01


def _linear_errors(directions: Array, responses: Array) -> Array:
    return np.asarray(1 - moments.norms(directions @ responses))


def _balanced(responses: Array, size: int) -> Array:
    """The subspace whose worst bin does best: principal components, with more weight on bins that fall short."""
    basis, reduced = np.linalg.qr(responses)
    weights, best, least = np.ones(responses.shape[1]), np.empty(0), np.inf
    for _ in range(150):
        directions = leading_directions(reduced * np.sqrt(weights), size)
        excess = np.maximum(_linear_errors(directions, reduced), 0)
        if excess.max() < least:
            best, least = directions, excess.max()
        weights *= np.exp(0.3 * (excess / max(excess.max(), 1e-12) - 1))
        weights /= weights.max()
    return with_fixed_signs(best @ basis.T)


def minimal(responses: Array, tolerance: float, predict: Predictor) -> Array:
    """All bins at once, so their order does not matter."""
    largest, size, failures = min(responses.shape), 1, 0
    while True:
        directions = _balanced(responses, size)
        if _linear_errors(directions, responses).max() <= tolerance or size == largest:
            wanted = directions @ responses
            for _ in range(_CALIBRATIONS + 1):
                real = predict(directions)
                if (worst := float(np.abs(1 - moments.norms(real)).max())) <= tolerance:
                    return directions
                # Outlying replicas act non-linearly, which no step of 1σ along them shows. So the directions
                # are mixed and stretched, as little as possible, towards the shifts that they should cause.
                gram = real @ real.T + _STIFFNESS * np.eye(size)
                directions = directions + np.linalg.solve(gram, real @ (wanted - real).T).T @ directions
            if size == largest:
                raise _unreachable(tolerance, worst)
            failures += 1
        size = min(largest, size + 2 ** max(failures - 2, 0))


def _unreachable(tolerance: float, worst: float) -> InputError:
    return InputError(
        f"SMPDF cannot meet tolerance: {tolerance:g}. The predictions are not linear enough in the PDFs, "
        f"and an error of {worst:.3g} remains."
    )


def published(responses: Array, pdf_deviations: Sequence[Array], tolerance: float, predict: Predictor) -> Array:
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
    real = 1 - moments.norms(predict(directions))
    allowed = tolerance - (real - _linear_errors(directions, responses))
    for bin_ in np.flatnonzero(real > tolerance).tolist():
        meet(bin_, allowed[bin_])
    return directions
