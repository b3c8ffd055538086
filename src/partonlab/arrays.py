"""The array type, and the arithmetic that every estimator shares."""

from typing import Any, TypeAlias

import numpy as np
from numpy.typing import NDArray

Array: TypeAlias = NDArray[Any]


def ratio(numerator: Any, denominator: Any) -> Array:
    """A quotient that is NaN, quietly, where the denominator is zero."""
    return np.asarray(np.divide(numerator, np.where(np.equal(denominator, 0), np.nan, denominator)))


def without_noise(values: Array, scale: Array | float = 1) -> Array:
    """Zero in place of what is only rounding beside `scale`, which would differ from one processor to another."""
    return np.where(np.abs(values) < 1e-12 * scale, 0.0, values)


def defined_mean(values: Array, axis: int | None = None) -> Array:
    """The mean of the entries that are not NaN; NaN if there are none."""
    return ratio(np.nansum(values, axis=axis), np.sum(~np.isnan(values), axis=axis))


def rms(values: Array) -> float:
    """The root mean square of the entries that are not NaN."""
    return float(np.sqrt(defined_mean(values**2)))


def columns(values: Array) -> Array:
    """[member, ...] as [member, point]."""
    return values.reshape(len(values), -1)


def evenly(length: int, count: int) -> Array:
    """Up to `count` positions spread evenly over `length`, both ends included."""
    return np.unique(np.linspace(0, length - 1, count).round().astype(int))
