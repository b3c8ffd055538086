"""Clustering by affinity propagation (Frey and Dueck), as applied to PDFs in arXiv:1605.04345.

The messages are single precision and updated a few rows at a time, which keeps 10,000 replicas in 1.2 GB.
"""

import numpy as np

from partonlab.arrays import Array
from partonlab.errors import InputError

# Each attempt that oscillates is followed by a more damped one: (damping, iterations).
_ATTEMPTS = ((0.9, 1000), (0.95, 2000), (0.98, 5000))
_BLOCK_VALUES = 65_536
_SIZE_TRIALS = 3


def similarities(points: Array) -> Array:
    """Minus the squared distance between the rows of `points`."""
    points = points - np.median(points, axis=0)
    points = points / np.abs(points).max(initial=np.finfo(float).tiny)
    squares, matrix = np.sum(points**2, axis=1), np.empty((len(points), len(points)), np.float32)
    for rows in _blocks(len(points)):
        matrix[rows] = np.minimum(2 * points[rows] @ points.T - squares[rows, None] - squares, 0)
    np.fill_diagonal(matrix, 0)
    return matrix


def _blocks(count: int) -> list[slice]:
    step = max(1, _BLOCK_VALUES // count)
    return [slice(start, min(start + step, count)) for start in range(0, count, step)]


def _propagate(similarity: Array, damping: float, iterations: int) -> Array | None:
    """The exemplars once they have stopped changing; None if they do not. The diagonal is the preference."""
    count, rate = len(similarity), np.float32(1 - damping)
    responsibility, availability = np.zeros((2, count, count), np.float32)
    # Each column's r(k,k) + Σ max(0, r(i,k)), from which the next pass makes the availabilities.
    support = np.zeros(count, np.float32)
    blocks = [(rows, np.arange(rows.stop - rows.start), np.arange(rows.start, rows.stop)) for rows in _blocks(count)]
    exemplars, unchanged = np.zeros(count, bool), 0
    for _ in range(iterations):
        previous, support = support, np.zeros(count, np.float32)
        for rows, local, own in blocks:
            r, a, s = responsibility[rows], availability[rows], similarity[rows]
            work = previous - np.maximum(r, 0)
            np.minimum(work, 0, out=work)
            work[local, own] = previous[own] - r[local, own]
            _damp(a, work, rate)

            np.add(a, s, out=work)
            favourite = work.argmax(axis=1)
            first = work[local, favourite]
            work[local, favourite] = -np.inf
            second = work.max(axis=1)
            np.subtract(s, first[:, None], out=work)
            work[local, favourite] += first - second
            _damp(r, work, rate)

            np.maximum(r, 0, out=work)
            work[local, own] = r[local, own]
            support += work.sum(axis=0)
        unchanged = unchanged + 1 if np.array_equal(exemplars, support > 0) else 0
        exemplars = support > 0
        # In the first steps every replica or none may look like an exemplar, for a few damping times.
        if unchanged * (1 - damping) >= 3 and exemplars.any():
            return np.flatnonzero(exemplars)
    return None


def _damp(message: Array, update: Array, rate: np.float32) -> None:
    update -= message
    update *= rate
    message += update
    # A message that decays to zero would end among the subnormal numbers, where arithmetic is very slow.
    message += np.float32(1e-25)


def _converged(similarity: Array, preference: float, rng: np.random.Generator) -> Array:
    # Slightly unequal preferences break the ties between equally good exemplars, which would oscillate.
    np.fill_diagonal(similarity, preference * (1 + 1e-3 * rng.random(len(similarity))))
    try:
        for damping, iterations in _ATTEMPTS:
            if (exemplars := _propagate(similarity, damping, iterations)) is not None:
                return exemplars
    finally:
        np.fill_diagonal(similarity, 0)
    raise InputError("Affinity propagation did not converge. Try the other `distance`, or `method: weighted`.")


def _assign(similarity: Array, exemplars: Array) -> Array:
    clusters = similarity[:, exemplars].argmax(axis=1)
    clusters[exemplars] = np.arange(len(exemplars))
    return np.asarray(clusters)


def _recentre(similarity: Array, exemplars: Array) -> Array:
    """Make each cluster's most central member its exemplar, as Frey and Dueck's last step does."""
    clusters = _assign(similarity, exemplars)
    groups = (np.flatnonzero(clusters == cluster) for cluster in range(len(exemplars)))
    return np.array([group[similarity[np.ix_(group, group)].sum(axis=0).argmax()] for group in groups])


def _resize(similarity: Array, exemplars: Array, size: int) -> Array:
    """Drop the least useful exemplar, or add the most useful one, until there are `size`."""
    while len(exemplars) > size:
        ranked = np.sort(similarity[:, exemplars], axis=1)
        losses = np.bincount(_assign(similarity, exemplars), ranked[:, -1] - ranked[:, -2])
        exemplars = np.delete(exemplars, losses.argmin())
    while len(exemplars) < size:
        served, gains = similarity[:, exemplars].max(axis=1), np.zeros(len(similarity))
        for rows in _blocks(len(similarity)):
            gains += np.maximum(similarity[rows] - served[rows, None], 0).sum(axis=0)
        gains[exemplars] = -1
        exemplars = np.append(exemplars, gains.argmax())
    return exemplars


def cluster(points: Array, shares: Array, size: int | None, rng: np.random.Generator) -> tuple[Array, Array]:
    """The exemplars among the rows of `points`, and each row's cluster. Equal rows count as one heavier row."""
    distinct, first, inverse = np.unique(points, axis=0, return_index=True, return_inverse=True)
    if len(distinct) < (size or 2):
        raise InputError(f"The prior has only {len(distinct)} distinct replicas, too few for {size or 2} clusters.")
    similarity = similarities(distinct)
    stride = 1 + len(distinct) // 2000
    preference = min(float(np.median(similarity[::stride])), -1e-12)
    similarity *= (np.bincount(inverse.ravel(), shares) * len(points))[:, None].astype(np.float32)
    exemplars = np.arange(size) if size == len(distinct) else _converged(similarity, preference, rng)
    if size is not None:
        # The number of clusters falls roughly as a power of the preference: the third, in one dimension.
        power = 3.0 if points.shape[1] == 1 else 1.5
        for _ in range(_SIZE_TRIALS - 1):
            if abs(len(exemplars) - size) <= 0.2 * size or len(exemplars) > size:
                break
            preference *= (len(exemplars) / size) ** power
            exemplars = _converged(similarity, preference, rng)
    exemplars = _resize(similarity, exemplars, size or max(2, len(exemplars)))
    exemplars = _recentre(similarity, exemplars)
    exemplars = exemplars[np.argsort(first[exemplars])]
    return first[exemplars], _assign(similarity, exemplars)[inverse.ravel()]
