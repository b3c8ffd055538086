"""LHAPDF's interpolation as a matrix of weights on the knots (arXiv:1412.7420)."""

import numpy as np

from partonlab.arrays import Array


def just_below(q: float) -> float:
    """A scale that selects the lower side of a threshold at `q` and still counts as on the knot."""
    return q * (1 - 1e-15)


def _slopes(knots: Array) -> Array:
    """The matrix from values to slopes: the plain mean of the secants on either side."""
    secants = np.diff(np.eye(len(knots)), axis=0) / np.diff(knots)[:, None]
    return np.vstack([secants[0], (secants[:-1] + secants[1:]) / 2, secants[-1]])


def log_weights(knots: Array, points: Array, cubic: bool = True) -> Array:
    """[point, knot], for interpolation in the logarithm. A row is NaN if it involves a repeated knot."""
    interval = np.clip(np.searchsorted(knots, points, side="right") - 1, 0, len(knots) - 2)
    logs, rows = np.log(knots), np.arange(len(points))
    width = np.diff(logs)[interval]
    with np.errstate(divide="ignore", invalid="ignore"):
        offset = np.log(points) - logs[interval]
        # A point within rounding of a knot gets the stored value exactly, zeros included.
        t = np.where(width - offset < 1e-14, 1.0, np.where(offset < 1e-14, 0.0, offset / width))
        weights = np.zeros((len(points), len(knots)))
        upper = t * t * (3 - 2 * t) if cubic else t
        weights[rows, interval], weights[rows, interval + 1] = 1 - upper, upper
        if cubic:
            slopes = _slopes(logs)
            weights += (width * t * (1 - t) ** 2)[:, None] * slopes[interval]
            weights += (width * t * t * (t - 1))[:, None] * slopes[interval + 1]
    return weights


def blocks_of(knots: Array) -> list[slice]:
    """The runs of two or more Q knots between repeats. As in LHAPDF, only a repeat ends a block."""
    edges = [0, *(np.flatnonzero(np.diff(knots) == 0) + 1).tolist(), len(knots)]
    return [slice(edges[i], edges[i + 1]) for i in range(len(edges) - 1) if edges[i + 1] - edges[i] > 1]


def scale_weights(knots: Array, q: float) -> tuple[Array, bool]:
    """The weights on all Q knots, and whether the rule is cubic. A threshold belongs to the upper block."""
    blocks = blocks_of(knots)
    block = next((block for block in reversed(blocks) if knots[block.start] <= q), blocks[0])
    weights = np.zeros(len(knots))
    weights[block] = log_weights(knots[block], np.array([q]))[0]
    return weights, block.stop - block.start > 2
