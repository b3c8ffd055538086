"""Whether replicas that are paired by position match better a few places further on."""

from typing import NamedTuple

import numpy as np

from partonlab.arrays import Array, ratio

_LARGEST_OFFSET = 50
_MOST_COMPONENTS = 30
_FALSE_ALARMS = 1e-4  # the chance of finding a stretch among fits that have none
_TYPICAL_MATCH = 1.5  # μ: how alike the replicas of two fits to one data replica are, in σ of unrelated ones


class Stretch(NamedTuple):
    """Replicas `first` to `last` of one set, from 0, go with those `offset` further on in the other."""

    first: int
    last: int
    offset: int


def _directions(a: Array, b: Array) -> tuple[Array, Array]:
    """Each replica [replica, point] as a unit vector [replica, component], over whitened principal components."""
    deviations = [np.nan_to_num(ratio(own - own.mean(axis=0), own.std(axis=0))) for own in (a, b)]
    vectors, sizes, _ = np.linalg.svd(np.vstack(deviations), full_matrices=False)
    count = min(_MOST_COMPONENTS, len(vectors) // 4, int(np.sum(sizes > 1e-3 * sizes[0])))
    units = np.nan_to_num(ratio(vectors[:, :count], np.linalg.norm(vectors[:, :count], axis=1, keepdims=True)))
    return units[: len(a)], units[len(a) :]


def shifted_stretch(a: Array, b: Array) -> Stretch | None:
    """The stretch of `a` [replica, point] that most plainly matches `b` at an offset; None if there is none.

    With k components, z = √k·cos(angle) between two unrelated replicas has mean 0 and σ = 1. A stretch's evidence for
    the offset d is the log-likelihood ratio Σ μ(z_d − μ/2), less whatever its replicas have of a match with no offset.
    By chance that exceeds T with a probability under e^(−T), for each offset and each start.
    """
    a, b = _directions(a, b)
    scale = np.sqrt(a.shape[1])
    common = min(len(a), len(b))
    in_place = np.zeros(len(a))
    in_place[:common] = np.maximum(scale * np.sum(a[:common] * b[:common], axis=1), 0)

    reach = min(_LARGEST_OFFSET, common - 1)
    best = np.log(2 * max(reach, 1) * len(a) / _FALSE_ALARMS)
    found = None
    for offset in (*range(-reach, 0), *range(1, reach + 1)):
        rows = np.arange(max(0, -offset), min(len(a), len(b) - offset))
        gains = scale * np.sum(a[rows] * b[rows + offset], axis=1) - in_place[rows]
        totals = np.append(0, np.cumsum(_TYPICAL_MATCH * (gains - _TYPICAL_MATCH / 2)))
        evidence = totals - np.minimum.accumulate(totals)  # of the best stretch that ends at each row
        end = int(evidence.argmax())
        if evidence[end] > best:
            best = evidence[end]
            found = Stretch(int(rows[totals[:end].argmin()]), int(rows[end - 1]), offset)
    return found
