"""Few knots along one axis from which LHAPDF's interpolation is good enough.

Knots are positions among many candidates, at which the true values are known. A search sees the values only through
a function that gives, for any choice of knots, the worst error in each interval as a fraction of the allowed one.
"""

from collections.abc import Callable
from typing import TypeAlias

import numpy as np

from partonlab.arrays import Array, evenly

IntervalErrors: TypeAlias = Callable[[Array], Array]

# NeoPDF aborts on a block with fewer.
FEWEST_KNOTS = 4
_SPACING_ROUNDS = 6
# Spacing aims a little below the allowed error, since what it misses is mended less thriftily.
_AIM = 0.8
# In one round an interval is worth between these many new ones.
_FEWEST_PARTS = 0.7
_MOST_PARTS = 3
# An interval's polynomial uses four knots, so knots this far apart can be tried for removal at the same time.
_INDEPENDENT = 4


def search(candidates: Array, first_count: int, errors: IntervalErrors) -> Array:
    """The positions of the chosen knots. The first and the last candidate are always among them."""
    chosen = evenly(len(candidates), first_count)
    for _ in range(_SPACING_ROUNDS):
        chosen = _respaced(candidates, chosen, errors(chosen))
    chosen = _halved(chosen, errors)
    return _halved(_pruned(chosen, errors), errors)


def _respaced(candidates: Array, chosen: Array, errors: Array) -> Array:
    """Knots that would give every interval the same error.

    The error of an interval of width h goes as h³, so one with the error e should be (e/aim)^⅓ intervals. Spacing
    that varies smoothly matters, because LHAPDF's slopes are good to second order only between equal intervals.
    """
    parts = np.clip(np.cbrt(errors / _AIM), _FEWEST_PARTS, _MOST_PARTS)
    parts_so_far = np.concatenate([[0.0], np.cumsum(parts)])
    count = max(FEWEST_KNOTS, int(np.ceil(parts_so_far[-1])) + 1)
    logs = np.log(candidates)
    wanted = np.interp(np.linspace(0, parts_so_far[-1], count), parts_so_far, logs[chosen])
    positions = np.unique(np.interp(wanted, logs, np.arange(len(logs))).round().astype(int))
    return positions if len(positions) >= FEWEST_KNOTS else chosen


def _halved(chosen: Array, errors: IntervalErrors) -> Array:
    """Halve the intervals that fail, until none does. One that holds no candidate has no error, so this ends."""
    while True:
        failed = np.flatnonzero(errors(chosen) > 1)
        if not len(failed):
            return chosen
        chosen = np.union1d(chosen, (chosen[failed] + chosen[failed + 1]) // 2)


def _pruned(chosen: Array, errors: IntervalErrors) -> Array:
    """Try each inner knot for removal, and remove it if the joined interval and its neighbours pass."""
    for offset in range(_INDEPENDENT):
        tried = np.arange(1 + offset, len(chosen) - 1, _INDEPENDENT)
        if not len(tried) or len(chosen) - len(tried) < FEWEST_KNOTS:
            continue
        padded = np.pad(errors(np.delete(chosen, tried)), 1)
        joined = tried - np.arange(len(tried))  # each joined interval's place in `padded`
        worst = np.max([padded[joined - 1], padded[joined], padded[joined + 1]], axis=0)
        chosen = np.delete(chosen, tried[worst <= 1])
    return chosen
