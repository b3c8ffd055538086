"""LHAPDF's interpolation as a matrix of weights on the knots (arXiv:1412.7420).

The interpolated value is linear in the tabulated ones, so one matrix serves every member and flavour.
"""

from itertools import pairwise

import numpy as np

from partonlab.arrays import Array

# In the logarithm. A point this close to a knot gets the stored value exactly, zeros included.
_ON_KNOT = 1e-14
_POINTS_PER_RUN = 64


def just_below(q: float) -> float:
    """A scale that selects the lower side of a threshold at `q` and still counts as on the knot."""
    return q * (1 - 1e-15)


def _slopes(knots: Array) -> Array:
    """[knot, knot]: from values to slopes, each the plain mean of the secants on either side of its knot."""
    secants = np.diff(np.eye(len(knots)), axis=0) / np.diff(knots)[:, None]
    inner = (secants[:-1] + secants[1:]) / 2
    return np.vstack([secants[0], inner, secants[-1]])


def log_weights(knots: Array, points: Array, cubic: bool = True) -> Array:
    """[point, knot], for interpolation in the logarithm. A row is NaN if it involves a repeated knot.

    At the fraction t of an interval of width h, whose ends have the values f₀, f₁ and the slopes f₀′, f₁′,
    the cubic Hermite polynomial is

        f = (1 − u) f₀ + u f₁ + h t (1 − t)² f₀′ + h t² (t − 1) f₁′,    u = t² (3 − 2t).

    The linear rule has u = t and no slopes.
    """
    interval = np.clip(np.searchsorted(knots, points, side="right") - 1, 0, len(knots) - 2)
    logs = np.log(knots)
    width = np.diff(logs)[interval]
    rows = np.arange(len(points))
    weights = np.zeros((len(points), len(knots)))
    with np.errstate(divide="ignore", invalid="ignore"):
        offset = np.log(points) - logs[interval]
        t = np.where(offset < _ON_KNOT, 0.0, offset / width)
        t = np.where(width - offset < _ON_KNOT, 1.0, t)
        upper = t * t * (3 - 2 * t) if cubic else t
        weights[rows, interval] = 1 - upper
        weights[rows, interval + 1] = upper
        if cubic:
            slopes = _slopes(logs)
            weights += (width * t * (1 - t) ** 2)[:, None] * slopes[interval]
            weights += (width * t * t * (t - 1))[:, None] * slopes[interval + 1]
    return weights


def weight_runs(weights: Array) -> list[tuple[slice, slice, Array]]:
    """Split `weights` [point, knot] into runs of points: each run, the knots that it uses, and [knot, point] for those.

    A point uses four knots, so a run of neighbouring points uses few, and the products are several times smaller.
    """
    runs = []
    for start in range(0, len(weights), _POINTS_PER_RUN):
        run = slice(start, start + _POINTS_PER_RUN)
        columns = np.flatnonzero(weights[run].any(axis=0))
        used = slice(columns[0], columns[-1] + 1)
        runs.append((run, used, np.ascontiguousarray(weights[run, used].T)))
    return runs


def blocks_of(knots: Array) -> list[slice]:
    """The runs of two or more Q knots between repeats. As in LHAPDF, only a repeat ends a block."""
    starts = np.flatnonzero(np.diff(knots) == 0) + 1
    edges = [0, *starts.tolist(), len(knots)]
    return [slice(start, stop) for start, stop in pairwise(edges) if stop - start > 1]


def scale_weights(knots: Array, q: float) -> tuple[Array, bool]:
    """The weights [Q knot] for one scale, and whether the rule is cubic. A threshold belongs to the upper block."""
    blocks = blocks_of(knots)
    reached = [block for block in blocks if knots[block.start] <= q]
    block = reached[-1] if reached else blocks[0]
    weights = np.zeros(len(knots))
    weights[block] = log_weights(knots[block], np.array([q]))[0]
    return weights, block.stop - block.start > 2
