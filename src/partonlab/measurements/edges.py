"""Whether data and predictions have the same bins."""

from dataclasses import replace

import numpy as np

from partonlab.arrays import Array
from partonlab.bins import Bins, Dimension
from partonlab.errors import InputError
from partonlab.measurements.data import Data

# Published edges are rounded: they may differ by this share of a bin's width.
_SLACK = 0.05


def _agreement(measured: Array, predicted: Array) -> Array:
    """For each bin, whether its edges [bin, low and high] agree. One side may be in TeV, or give the mass squared.

    An open end, which one side gives as infinite, agrees with any.
    """
    forms = [measured, 1000 * measured, measured / 1000, np.sqrt(np.abs(measured))]
    slack = _SLACK * np.abs(np.diff(predicted, axis=1))
    agreements = [(np.isclose(form, predicted, rtol=0, atol=slack) | np.isinf(form)).all(axis=1) for form in forms]
    return np.asarray(max(agreements, key=np.sum))


def _intervals(dimensions: tuple[Dimension, ...]) -> list[Dimension]:
    """Those that tell the bins apart by their edges."""
    return [dimension for dimension in dimensions if not dimension.is_points and not dimension.is_constant]


def _only_counts(dimension: Dimension) -> bool:
    """Many grids have the edges 0, 1, 2, … in place of the real ones."""
    low, high = dimension.limits.T
    return bool((high - low == 1).all() and (np.diff(low) == 1).all())


def _first_difference(measured: list[Dimension], predicted: list[Dimension]) -> tuple[Dimension, Dimension, int] | None:
    """Each variable of the side that has fewer must be one of the other's. If not: the nearest couple, and a bin."""
    couples = [[(own, other, _agreement(own.limits, other.limits)) for other in predicted] for own in measured]
    candidates = couples if len(measured) <= len(predicted) else [list(own) for own in zip(*couples, strict=True)]
    for options in candidates:
        own, other, agrees = max(options, key=lambda option: option[2].sum())
        if not agrees.all() and not (_only_counts(other) and agrees.mean() <= 0.5):
            return own, other, int(np.argmin(agrees))
    return None


def with_label_of(data: Data, dimension: Dimension) -> Dimension:
    """An observable's variable, called as the data call it if all their tables have its edges under one name."""
    slack = _SLACK * np.abs(np.diff(dimension.limits, axis=1))
    labels = [
        {
            own.label
            for own in _intervals(part.dimensions)
            if np.isclose(own.limits, dimension.limits[span], rtol=0, atol=slack[span]).all()
        }
        for part, span in data.spans()
    ]
    shared = set.intersection(*labels) - {"x"}  # which stands for edges that have no name
    return replace(dimension, label=shared.pop()) if len(shared) == 1 else dimension


def require_same_bins(data: Data, label: str, bins: Bins, observable_name: str, check_edges: bool) -> None:
    """Refuse another number of bins, or other edges where both sides have them."""
    if len(bins) != len(data.values):
        raise InputError(
            f"{label} has {len(data.values)} points, but its observable {observable_name} has {len(bins)} bins. "
            "A `formula` can join observables or take some of their bins, as in join(a, b) or a[0:4]."
        )
    for part, span in data.spans() if check_edges else ():
        predicted = tuple(dimension.selected(np.arange(len(bins))[span]) for dimension in bins.dimensions)
        difference = _first_difference(_intervals(part.dimensions), _intervals(predicted))
        if difference:
            own, other, position = difference
            raise InputError(
                f"Point {position + 1} of {part.name} has {own.describe(position)}, but bin "
                f"{span.start + position + 1} of {observable_name} has {other.describe(position)}. "
                "If they are the same bins in other words, add `check_edges: false`."
            )
