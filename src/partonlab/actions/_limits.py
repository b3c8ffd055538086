"""What a task's arguments must stay within: the sets' range, and the limits on products.

Each key is limited by its parser, but several that are within their limits can still ask for more than memory holds.
"""

import math
from collections.abc import Iterable, Mapping, Sequence
from typing import Any

import numpy as np

from partonlab import limits
from partonlab.engine.graph import leaves
from partonlab.errors import InputError
from partonlab.observables.base import Observable
from partonlab.sets.base import PdfSet
from partonlab.sets.fits.pairing import Pairing
from partonlab.sets.flavours import codes_of
from partonlab.sets.window import Window

# Each of these makes an array with a row for each draw and a column for each replica.
_DRAWS = ("bootstrap_samples", "permutations", "random_subsets")


def _members(sets: Iterable[PdfSet]) -> int:
    """Of these sets together, leaving out any whose size takes a search to know, which is less than its source's."""
    return sum(pdf.size or 0 for pdf in sets)


def _members_held_at_once(arguments: Mapping[str, Any], sets: Sequence[PdfSet]) -> int:
    """Sets are evaluated one at a time, but all the fits of a pairing, or the sources of a set, together."""
    pairings = [value for value in leaves(arguments, into_tasks=False) if isinstance(value, Pairing)]
    parts = [part for pdf in sets for part in pdf.ancestry()]
    groups = [[part] for part in parts] + [part.sources for part in parts] + [pairing.sets for pairing in pairings]
    return max(_members(group) for group in groups)


def _require_product(factors: Mapping[str, int], limit: int, advice: str, key: str | None) -> None:
    """`factors` are counts by what they count."""
    product = math.prod(factors.values())
    if product > limit:
        spelled = " × ".join(f"{count:,} {counted}" for counted, count in factors.items())
        raise InputError(f"{spelled} is {product:,} values; the limit is {limit:,}. {advice}", key)


def _require_window(window: Window, arguments: Mapping[str, Any], members: int, set_count: int) -> None:
    x_count = len(window.xgrid) if window.xgrid else window.npoints
    key = "xgrid" if window.xgrid else "npoints"
    flavours = window.flavours
    if "flavour_pairs" in arguments:
        flavours = tuple(flavour for two in arguments["flavour_pairs"] for flavour in two)
    # A flavour such as Σ is made from the values of a dozen partons.
    evaluated = max(len(flavours), len(codes_of(flavours)))
    advice = f"Lower `{key}`, or ask for fewer flavours."
    _require_product({"members": members, "flavours": evaluated, "x": x_count}, limits.MEMBER_VALUES, advice, key)
    _require_product({"sets": set_count, "flavours": len(flavours), "x": x_count}, limits.RESULT_VALUES, advice, key)


def require_within_limits(arguments: Mapping[str, Any], sets: Sequence[PdfSet]) -> None:
    """Refuse a task whose arrays would be too large, naming the key to lower. `sets` are all that it is given."""
    replicas = max(_members([part]) for pdf in sets for part in pdf.ancestry() if part is pdf or pdf.size is None)
    for key in _DRAWS:
        if isinstance(arguments.get(key), int) and arguments[key] * replicas > limits.RESAMPLED_REPLICAS:
            raise InputError(
                f"`{key}` times the replicas ({arguments[key]:,} × {replicas:,}) is over the limit of "
                f"{limits.RESAMPLED_REPLICAS:,}. Lower it to {limits.RESAMPLED_REPLICAS // replicas:,} or less.",
                key,
            )

    members = _members_held_at_once(arguments, sets)
    set_count = len({pdf.fingerprint for pdf in sets})
    for value in leaves(arguments, into_tasks=False):
        if isinstance(value, Window):
            _require_window(value, arguments, members, set_count)


def require_few_bins(observable: Observable, arguments: Mapping[str, Any], sets: Sequence[PdfSet]) -> None:
    """The same for the predictions of one of the task's observables."""
    factors = {"members": _members_held_at_once(arguments, sets), "bins": len(observable.bins.centres)}
    advice = f"Split {observable.label} into parts, or use a set with fewer members."
    _require_product(factors, limits.MEMBER_VALUES, advice, None)


def require_scales(sets: Sequence[PdfSet], scales: Sequence[float], extrapolate: bool, key: str) -> None:
    """Refuse scales that a set does not cover, as a fault of the runcard's `key`."""
    try:
        for pdf in sets:
            for q in scales:
                pdf.domain.require(pdf.name, np.array([pdf.domain.xmax]), q, extrapolate)
    except InputError as error:
        raise InputError(error.message, key) from None
