"""A member's knots, and LHAPDF's rules for getting from them to any x and Q."""

import math
from collections.abc import Iterable
from dataclasses import dataclass
from functools import cached_property, lru_cache

import numpy as np

from partonlab.arrays import Array
from partonlab.errors import InputError
from partonlab.sets.flavours import GLUON
from partonlab.sets.lhapdf.interpolation import log_weights, scale_weights

_ROUNDING = 1e-12


@dataclass(frozen=True)
class Domain:
    xmin: float
    xmax: float
    qmin: float
    qmax: float

    @staticmethod
    def common(domains: Iterable["Domain"]) -> "Domain":
        ends = np.array([(d.xmin, d.xmax, d.qmin, d.qmax) for d in domains])
        lowest, highest = ends.min(axis=0).tolist(), ends.max(axis=0).tolist()
        return Domain(highest[0], lowest[1], highest[2], lowest[3])

    def holds_x(self, x: Array) -> Array:
        return (x >= self.xmin * (1 - _ROUNDING)) & (x <= self.xmax * (1 + _ROUNDING))

    def holds_q(self, q: float) -> bool:
        return self.qmin * (1 - _ROUNDING) <= q <= self.qmax * (1 + _ROUNDING)

    def require(self, owner: str, x: Array, q: float, extrapolate: bool) -> None:
        """Refuse points that `owner` cannot give, or gives only by extrapolation that was not asked for."""
        hint = "Set `extrapolate: true` to use LHAPDF's extrapolation."
        if self.qmin == self.qmax and not self.holds_q(q):
            raise InputError(
                f"{owner} is not evolved and exists only at {self.qmin:g} GeV, not at {q:g} GeV. "
                f"Set `Q0: {self.qmin:.12g}`, or run evolven3fit and postfit.",
                "Q0",
            )
        if x.max() > self.xmax * (1 + _ROUNDING):
            raise InputError(f"x = {x.max():g} is above the last knot of {owner}, {self.xmax:g}.", "xmax")
        if not extrapolate and not self.holds_q(q):
            span = f"{self.qmin:g} to {self.qmax:g} GeV"
            raise InputError(f"Q = {q:g} GeV is outside the range of {owner}, {span}. {hint}", "Q0")
        if not extrapolate and not self.holds_x(x).all():
            raise InputError(f"x = {x.min():g} is below the range of {owner}, from {self.xmin:g}. {hint}", "xmin")


def _continued(z: Array | float, z_a: float, z_b: float, y_a: Array, y_b: Array) -> Array:
    """The line in ln z through two points: in ln y where both are well above zero, else in y."""
    step = np.log(z / z_a) / math.log(z_b / z_a)
    positive = (y_a > 1e-3) & (y_b > 1e-3)
    growth = np.divide(y_b, y_a, out=np.ones_like(y_a), where=positive)
    return np.where(positive, y_a * growth**step, y_a + step * (y_b - y_a))


@dataclass(frozen=True, eq=False)
class Layout:
    """Members with the same knots share one Layout, and with it their weights."""

    x: Array
    q: Array  # of all blocks, so a threshold appears twice
    codes: tuple[int, ...]

    @cached_property
    def domain(self) -> Domain:
        return Domain(float(self.x[0]), float(self.x[-1]), float(self.q[0]), float(self.q[-1]))

    @cached_property
    def column_of(self) -> dict[int, int]:
        found = {code: column for column, code in enumerate(self.codes)}
        if 0 in found:
            found.setdefault(GLUON, found.pop(0))
        return found


@dataclass(frozen=True)
class Evaluator:
    """A Layout with a set's choice of Extrapolator and ForcePositive.

    Evaluation has two steps, so that the first can be shared by all x: the table is reduced to one or
    two anchor scales (`anchor_weights`), and those are taken to the points (`evaluate`).
    """

    layout: Layout
    extrapolator: str = "continuation"
    floor: float | None = None

    def anchor_weights(self, q: float) -> Array:
        """[anchor, Q knot]."""
        return _anchors(self, q)[0]

    def plan(self, scales: tuple[float, ...]) -> tuple[Array, list[tuple[slice, Array]]]:
        """The Q knots that these scales need and, for each scale, its stretch of them and its weights on that."""
        return _plan(self, scales)

    def evaluate(self, anchors: Array, x: Array, q: float) -> Array:
        """[member, anchor, flavour, x knot] as [member, flavour, x]."""
        knots, scales = self.layout.x, self.layout.q
        inside = np.clip(x, knots[0], knots[-1])
        low = (x < knots[0]) & (self.extrapolator == "continuation")
        if low.any() and knots[0] == knots[1]:
            raise InputError("its first x knot is repeated, so it cannot be extrapolated to smaller x")

        def at_points(anchor: int) -> Array:
            weights = _x_weights(self.layout, inside.tobytes(), _anchors(self, q)[1][anchor])
            table = anchors[:, anchor]
            return np.asarray((table.reshape(-1, len(knots)) @ weights).reshape(*table.shape[:2], len(x)))

        def with_small_x(values: Array, table: Array) -> Array:
            if low.any():
                values[..., low] = _continued(x[low], knots[0], knots[1], table[..., :1], table[..., 1:2])
            return values

        if anchors.shape[1] == 1:
            values = with_small_x(at_points(0), anchors[:, 0])
        elif q > scales[-1]:
            values = _continued(q, scales[-1], scales[-2], at_points(0), at_points(1))
            values = with_small_x(values, _continued(q, scales[-1], scales[-2], anchors[:, 0], anchors[:, 1]))
        else:
            first, second = (with_small_x(at_points(anchor), anchors[:, anchor]) for anchor in (0, 1))
            slope = np.divide(second - first, 0.01 * first, out=np.ones_like(first), where=np.abs(first) >= 1e-5)
            fraction = (q / scales[0]) ** 2
            values = first * fraction ** (np.maximum(slope, -2.5) * fraction + 1 - fraction)
        return values if self.floor is None else np.maximum(values, self.floor)


@lru_cache(maxsize=4096)
def _anchors(evaluator: Evaluator, q: float) -> tuple[Array, tuple[bool, ...]]:
    knots = evaluator.layout.q
    if len(knots) == 1:
        return np.ones((1, 1)), (True,)
    if evaluator.layout.domain.holds_q(q) or evaluator.extrapolator != "continuation":
        scales = [min(max(q, knots[0]), knots[-1])]
    elif q < knots[0]:
        scales = [knots[0], knots[0] * math.sqrt(1.01)]
    elif knots[-1] > knots[-2]:
        scales = [knots[-1], knots[-2]]
    else:
        raise InputError("its last Q knot is repeated, so it cannot be extrapolated to larger Q")
    weights, cubic = zip(*(scale_weights(knots, scale) for scale in scales), strict=True)
    return np.array(weights), cubic


@lru_cache(maxsize=64)
def _plan(evaluator: Evaluator, scales: tuple[float, ...]) -> tuple[Array, list[tuple[slice, Array]]]:
    by_scale = [evaluator.anchor_weights(q) for q in scales]
    needed, steps = np.flatnonzero(np.concatenate(by_scale).any(axis=0)), []
    for weights in by_scale:
        first, last = np.flatnonzero(weights[:, needed].any(axis=0))[[0, -1]]
        steps.append((slice(first, last + 1), weights[:, needed[first : last + 1]]))
    return needed, steps


@lru_cache(maxsize=8)
def _x_weights(layout: Layout, points: bytes, cubic: bool) -> Array:
    x = np.frombuffer(points)
    weights = log_weights(layout.x, x, cubic)
    if (undefined := ~np.isfinite(weights).all(axis=1)).any():
        raise InputError(f"it has a repeated x knot near x = {x[undefined][0]:g}, where interpolation is undefined")
    return np.ascontiguousarray(weights.T)
