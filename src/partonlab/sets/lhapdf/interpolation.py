"""LHAPDF's rules for getting from a member's knots to any x and Q (arXiv:1412.7420)."""

import math
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property, lru_cache
from itertools import pairwise

import numpy as np

from partonlab.arrays import Array
from partonlab.errors import InputError
from partonlab.sets.flavours import GLUON
from partonlab.sets.lhapdf.info import FileFault

# --- LHAPDF's interpolation as a matrix of weights on the knots (arXiv:1412.7420).
#
# The interpolated value is linear in the tabulated ones, so one matrix serves every member and flavour.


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


def local_weights(knots: Array, points: Array, cubic: bool = True) -> tuple[Array, Array]:
    """For interpolation in the logarithm: the positions of each point's four knots, and their weights, as [point, 4].

    A row is NaN if it involves a repeated knot.

    At the fraction t of an interval of width h, whose ends have the values f₀, f₁ and the slopes f₀′, f₁′,
    the cubic Hermite polynomial is

        f = (1 − u) f₀ + u f₁ + h t (1 − t)² f₀′ + h t² (t − 1) f₁′,    u = t² (3 − 2t).

    The linear rule has u = t and no slopes.
    """
    interval = np.clip(np.searchsorted(knots, points, side="right") - 1, 0, len(knots) - 2)
    logs = np.log(knots)
    width = np.diff(logs)[interval]
    # For each interval, its knots and the weights on them of its ends' values and slopes.
    count = min(4, len(knots))
    lower = np.arange(len(knots) - 1)[:, None]
    near = np.clip(lower - 1, 0, len(knots) - count) + np.arange(count)
    with np.errstate(divide="ignore", invalid="ignore"):
        offset = np.log(points) - logs[interval]
        t = np.where(offset < _ON_KNOT, 0.0, offset / width)
        t = np.where(width - offset < _ON_KNOT, 1.0, t)
        upper = t * t * (3 - 2 * t) if cubic else t
        weights = (1 - upper)[:, None] * (near == lower)[interval] + upper[:, None] * (near == lower + 1)[interval]
        if cubic:
            slopes = _slopes(logs)
            weights += (width * t * (1 - t) ** 2)[:, None] * slopes[lower, near][interval]
            weights += (width * t * t * (t - 1))[:, None] * slopes[lower + 1, near][interval]
    return near[interval], weights


def log_weights(knots: Array, points: Array, cubic: bool = True) -> Array:
    """The same as [point, knot]."""
    positions, local = local_weights(knots, points, cubic)
    weights = np.zeros((len(points), len(knots)))
    np.put_along_axis(weights, positions, local, axis=1)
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


def by_block(knots: Array, scales: Array) -> Iterator[tuple[slice, Array]]:
    """Each block of Q knots, and which of the scales are in it. A threshold belongs to the upper block."""
    blocks = blocks_of(knots)
    block_of = np.searchsorted([knots[block.start] for block in blocks[1:]], scales, side="right")
    return ((block, block_of == number) for number, block in enumerate(blocks))


def scale_weights(knots: Array, q: float) -> tuple[Array, bool]:
    """The weights [Q knot] for one scale, and whether the rule is cubic."""
    block = next(block for block, is_inside in by_block(knots, np.array([q])) if is_inside[0])
    weights = np.zeros(len(knots))
    weights[block] = log_weights(knots[block], np.array([q]))[0]
    return weights, block.stop - block.start > 2


# --- A member's knots, and LHAPDF's rules for getting from them to any x and Q.


_ROUNDING = 1e-12  # a point that is relatively this far outside a range counts as inside
# Many sets end at x = 0.99, where x·f has all but vanished. From a last knot this close to 1, it counts as zero.
_NEARLY_ONE = 0.98

# The constants of LHAPDF's ContinuationExtrapolator.
_WELL_ABOVE_ZERO = 1e-3  # x·f above this is continued in its logarithm
_Q2_STEP = 0.01  # the relative step in Q² over which the slope at the lowest scale is taken
_SMALLEST_FOR_SLOPE = 1e-5  # below this |x·f|, that slope is taken to be 1
_STEEPEST_SLOPE = -2.5


@dataclass(frozen=True)
class Domain:
    """The range of x, and of Q in GeV, in which a set needs no extrapolation."""

    xmin: float
    xmax: float
    qmin: float
    qmax: float

    @staticmethod
    def common(domains: Iterable["Domain"]) -> "Domain":
        """The range that all of them cover."""
        domains = list(domains)
        return Domain(
            xmin=float(max(domain.xmin for domain in domains)),
            xmax=float(min(domain.xmax for domain in domains)),
            qmin=float(max(domain.qmin for domain in domains)),
            qmax=float(min(domain.qmax for domain in domains)),
        )

    def holds_x(self, x: Array) -> Array:
        """Whether each x is in the range."""
        return (x >= self.xmin * (1 - _ROUNDING)) & (x <= self.xmax * (1 + _ROUNDING))

    def holds_q(self, q: float) -> bool:
        """Whether a scale is in the range."""
        return self.qmin * (1 - _ROUNDING) <= q <= self.qmax * (1 + _ROUNDING)

    def is_above_last_knot(self, x: Array) -> Array:
        """Whether each x is above the range."""
        return x > self.xmax * (1 + _ROUNDING)

    def require_up_to_last_knot(self, owner: str, x: Array) -> None:
        """Refuse points above the last knot, however close to 1 that is. Integrals may reach them; tables may not."""
        if self.is_above_last_knot(x).any():
            raise InputError(f"x = {x.max():g} is above the last knot of {owner}, {self.xmax:g}.", "xmax")

    def require(self, owner: str, x: Array, q: float, extrapolate: bool) -> None:
        """Refuse points that `owner` cannot give, or gives only by extrapolation that was not asked for."""
        hint = "Set `extrapolate: true` to use LHAPDF's extrapolation."
        if self.qmin == self.qmax and not self.holds_q(q):
            raise InputError(
                f"{owner} is not evolved and exists only at {self.qmin:g} GeV, not at {q:g} GeV. "
                f"Set `Q0: {self.qmin:.12g}`, or run evolven3fit and postfit.",
                "Q0",
            )
        if self.xmax < _NEARLY_ONE or x.max() > 1 + _ROUNDING:
            self.require_up_to_last_knot(owner, x)
        if not extrapolate and not self.holds_q(q):
            span = f"{self.qmin:g} to {self.qmax:g} GeV"
            raise InputError(f"Q = {q:g} GeV is outside the range of {owner}, {span}. {hint}", "Q0")
        if not extrapolate and x.min() < self.xmin * (1 - _ROUNDING):
            raise InputError(f"x = {x.min():g} is below the range of {owner}, from {self.xmin:g}. {hint}", "xmin")


def _continued(z: Array | float, z_a: float, z_b: float, y_a: Array, y_b: Array) -> Array:
    """The line in ln z through two points: in ln y where both are well above zero, else in y."""
    step = np.log(z / z_a) / math.log(z_b / z_a)
    positive = (y_a > _WELL_ABOVE_ZERO) & (y_b > _WELL_ABOVE_ZERO)
    growth = np.divide(y_b, y_a, out=np.ones_like(y_a), where=positive)
    return np.where(positive, y_a * growth**step, y_a + step * (y_b - y_a))


@dataclass(frozen=True, eq=False)
class Layout:
    """The knots and flavours of a table. Members with equal Layouts share their weights."""

    x: Array
    q: Array  # of all blocks, so a threshold appears twice
    codes: tuple[int, ...]

    @cached_property
    def _contents(self) -> tuple[bytes, bytes, tuple[int, ...]]:
        return self.x.tobytes(), self.q.tobytes(), self.codes

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Layout) and self._contents == other._contents

    def __hash__(self) -> int:
        return hash(self._contents)

    @cached_property
    def domain(self) -> Domain:
        """The range that the knots span."""
        return Domain(float(self.x[0]), float(self.x[-1]), float(self.q[0]), float(self.q[-1]))

    @cached_property
    def column_of(self) -> dict[int, int]:
        """The column of each flavour code. Some files give the gluon the code 0."""
        found = {code: column for column, code in enumerate(self.codes)}
        if 0 in found:
            found.setdefault(GLUON, found.pop(0))
        return found

    def plain(self, codes: Sequence[int]) -> "Layout":
        """The same knots, without the repeats that serve no purpose, for these flavours."""
        q = np.concatenate([self.q[block] for block in blocks_of(self.q)])
        return Layout(np.unique(self.x), q, tuple(codes))

    def has_knots_of(self, other: "Layout") -> bool:
        """Whether the two have the same x and Q knots, whatever their flavours."""
        return np.array_equal(self.x, other.x) and np.array_equal(self.q, other.q)


@dataclass(frozen=True)
class Evaluator:
    """A Layout with a set's choice of Extrapolator and ForcePositive.

    Evaluation has two steps, so that the first can be shared by all x: the table is reduced to one or
    two anchor scales (`anchors`), and those are taken to the points (`evaluate`).
    """

    layout: Layout
    extrapolator: str = "continuation"
    floor: float | None = None

    def require(self, owner: str, x: Array, q: float, extrapolate: bool) -> bool:
        """Refuse points that `owner` cannot give, and say whether it gives them all without extrapolating."""
        domain = self.layout.domain
        domain.require(owner, x, q, extrapolate)
        is_inside = domain.holds_q(q) and bool(domain.holds_x(np.minimum(x, domain.xmax)).all())
        if not is_inside and self.extrapolator not in ("continuation", "nearest"):
            raise InputError(f"Cannot extrapolate {owner}: it sets `Extrapolator: {self.extrapolator}`.", "extrapolate")
        return is_inside

    def anchor_weights(self, q: float) -> Array:
        """The weights [anchor, Q knot] that reduce a table to the anchors of the scale `q`."""
        weights, _ = _anchors(self, q)
        return weights

    def anchors(self, q: float, table_at: Callable[[int], Array]) -> Array:
        """[member, anchor, flavour, x knot] for the scale `q`, from the table [member, flavour, x knot] at a Q knot."""
        weights = self.anchor_weights(q)[:, :, None, None]
        first, *others = self.knots_of(q)
        # Summed term by term, the result does not depend on what else was read or asked for.
        anchors = weights[:, first] * table_at(first)[:, None]
        for knot in others:
            anchors += weights[:, knot] * table_at(knot)[:, None]
        return np.asarray(anchors)

    def knots_of(self, q: float) -> tuple[int, ...]:
        """The positions of the Q knots on which the values at `q` depend."""
        return _knots_of(self, q)

    def plan(self, scales: tuple[float, ...]) -> tuple[Array, list[tuple[slice, Array]]]:
        """The Q knots that these scales need and, for each scale, its stretch of them and its weights on that."""
        return _plan(self, scales)

    def evaluate(self, anchors: Array, x: Array, q: float) -> Array:
        """x·f as [member, flavour, x], from the `anchors` [member, anchor, flavour, x knot] of the scale `q`."""
        knots = self.layout.x
        if knots[0] == knots[1] and self._is_continued(x).any():
            raise FileFault("its first x knot is repeated, so it cannot be extrapolated to smaller x")
        _, is_cubic = _anchors(self, q)
        tables = anchors.swapaxes(0, 1)
        inside = [self._interpolated(table, x, cubic) for table, cubic in zip(tables, is_cubic, strict=True)]

        if len(tables) == 1:
            values = self._with_small_x(inside[0], tables[0], x)
        elif q > self.layout.q[-1]:
            last_two = self.layout.q[-1], self.layout.q[-2]
            values = _continued(q, *last_two, inside[0], inside[1])
            values = self._with_small_x(values, _continued(q, *last_two, tables[0], tables[1]), x)
        else:
            at_lowest = self._with_small_x(inside[0], tables[0], x)
            just_above = self._with_small_x(inside[1], tables[1], x)
            values = _below_lowest_scale(at_lowest, just_above, (q / self.layout.q[0]) ** 2)
        if self.extrapolator != "nearest":
            values[..., self.layout.domain.is_above_last_knot(x)] = 0
        return values if self.floor is None else np.maximum(values, self.floor, out=values)

    def _is_continued(self, x: Array) -> Array:
        """Which x are below the first knot, and get there by continuation."""
        return np.asarray((x < self.layout.x[0]) & (self.extrapolator == "continuation"))

    def _interpolated(self, table: Array, x: Array, cubic: bool) -> Array:
        """From [member, flavour, x knot] to [member, flavour, x]. A point outside gets the nearest knot's value."""
        knots = self.layout.x
        flat = table.reshape(-1, len(knots))
        values = np.empty((len(flat), len(x)))
        for points, used, weights in _x_weights(self.layout, np.clip(x, knots[0], knots[-1]).tobytes(), cubic):
            np.matmul(flat[:, used], weights, out=values[:, points])
        return values.reshape(*table.shape[:2], len(x))

    def _with_small_x(self, values: Array, table: Array, x: Array) -> Array:
        """`values`, with those below the first knot continued from the first two knots of `table`."""
        low = self._is_continued(x)
        if low.any():
            knots = self.layout.x
            values[..., low] = _continued(x[low], knots[0], knots[1], table[..., :1], table[..., 1:2])
        return values


def _below_lowest_scale(at_lowest: Array, just_above: Array, fraction: float) -> Array:
    """x·f at Q² = r Q²_min, for the `fraction` r < 1, as LHAPDF continues it.

    f(Q²) = f(Q²_min) r^(a r + 1 − r), where a = d ln f / d ln Q² at Q²_min. The power goes from a there to 1 at Q = 0.
    """
    has_slope = np.abs(at_lowest) >= _SMALLEST_FOR_SLOPE
    slope = np.divide(just_above - at_lowest, _Q2_STEP * at_lowest, out=np.ones_like(at_lowest), where=has_slope)
    power = np.maximum(slope, _STEEPEST_SLOPE) * fraction + 1 - fraction
    return np.asarray(at_lowest * fraction**power)


@lru_cache(maxsize=4096)
def _anchors(evaluator: Evaluator, q: float) -> tuple[Array, tuple[bool, ...]]:
    """The weights [anchor, Q knot] for a scale, and whether each anchor is interpolated by the cubic rule.

    A scale inside the range is its own anchor. One outside has two, from which it is continued.
    """
    knots = evaluator.layout.q
    if len(knots) == 1:
        return np.ones((1, 1)), (True,)
    if evaluator.layout.domain.holds_q(q) or evaluator.extrapolator != "continuation":
        scales = [min(max(q, knots[0]), knots[-1])]
    elif q < knots[0]:
        scales = [knots[0], knots[0] * math.sqrt(1 + _Q2_STEP)]
    elif knots[-1] > knots[-2]:
        scales = [knots[-1], knots[-2]]
    else:
        raise FileFault("its last Q knot is repeated, so it cannot be extrapolated to larger Q")
    weights, cubic = zip(*(scale_weights(knots, scale) for scale in scales), strict=True)
    return np.array(weights), cubic


@lru_cache(maxsize=4096)
def _knots_of(evaluator: Evaluator, q: float) -> tuple[int, ...]:
    """See `Evaluator.knots_of`."""
    return tuple(np.flatnonzero(evaluator.anchor_weights(q).any(axis=0)).tolist())


@lru_cache(maxsize=64)
def _plan(evaluator: Evaluator, scales: tuple[float, ...]) -> tuple[Array, list[tuple[slice, Array]]]:
    """See `Evaluator.plan`. Every member asks for the same plan, so it is remembered."""
    by_scale = [evaluator.anchor_weights(q) for q in scales]
    needed = np.flatnonzero(np.concatenate(by_scale).any(axis=0))
    steps = []
    for weights in by_scale:
        used = np.flatnonzero(weights[:, needed].any(axis=0))
        span = slice(used[0], used[-1] + 1)
        steps.append((span, weights[:, needed[span]]))
    return needed, steps


@lru_cache(maxsize=8)
def _x_weights(layout: Layout, points: bytes, cubic: bool) -> list[tuple[slice, slice, Array]]:
    """The `weight_runs` for these x. They come as bytes so that they can be remembered."""
    x = np.frombuffer(points)
    weights = log_weights(layout.x, x, cubic)
    undefined = ~np.isfinite(weights).all(axis=1)
    if undefined.any():
        raise FileFault(f"it has a repeated x knot near x = {x[undefined][0]:g}, where interpolation is undefined")
    return weight_runs(weights)
