"""The ranges and ticks of axes, and which points of a ratio are left out."""

from collections.abc import Sequence
from itertools import pairwise
from typing import Any

import matplotlib
import numpy as np
from matplotlib import ticker
from matplotlib.axis import Axis
from numpy.typing import NDArray

from partonlab.arrays import Array
from partonlab.plots.description import Curve, Layer, MemberCurves, Panel, Plot
from partonlab.report.numbers import power_of_ten, rounded

Mask = NDArray[np.bool_]
Range = tuple[float, float]

# Around a zero of its denominator a ratio is left out, and somewhat further out it does not count for the range.
# These are shares of the denominator's peak on the lower side of the zero.
_GAP = 0.15
_SPIKE = 0.5
# A marker stays this share of the range away from the frame.
_MARKER_MARGIN = 0.04
# Ratios of PDFs diverge at both ends of the axis, so the range is set by this part of it, and by x up to 0.6.
_MIDDLE = (0.05, 0.9)
_LARGE_X = 0.6
# A value is an outlier if it is this many times further from the median than three quarters of the values are.
_OUTLIER = 8
# The whole curve is shown if that takes at most this many times the range of its middle. Otherwise the range goes
# this share of the middle's beyond it.
_WORTH_SHOWING = 2.5
_BEYOND_MIDDLE = 0.3
# Values that differ by less than this share of their size differ by rounding, which an axis should not magnify.
_FLAT = 1e-9


def near_zeros(denominator: Array, share: float, with_nearest: bool) -> Mask:
    """The points around each change of sign at which |denominator| is under `share` of its peak.

    A zero has a lobe of one sign on either side, and the lower of their two peaks is taken. `with_nearest` adds the
    point that is nearest to the zero in any case, so that no line is drawn across it.
    """
    near = np.zeros(len(denominator), bool)
    signed = np.flatnonzero(np.isfinite(denominator) & (denominator != 0))
    changes = np.flatnonzero(np.diff(np.sign(denominator[signed]))) + 1
    size = np.abs(denominator)
    for before, after in pairwise(np.split(signed, changes)):
        threshold = share * min(size[before].max(), size[after].max())
        start = before[size[before] >= threshold][-1] + 1
        stop = after[size[after] >= threshold][0]
        near[start:stop] = True
        if with_nearest and start == stop:
            near[start - 1 if size[start - 1] < size[start] else start] = True
    return near


def _is_line(layer: Layer) -> bool:
    return isinstance(layer, MemberCurves) or (layer.style == "line" and not layer.has_markers)


def _near_zeros_of(layer: Layer, share: float) -> Mask:
    """`near_zeros` for a layer's points, in their own order."""
    near = np.zeros(len(layer.x), bool)
    if layer.denominator is not None:
        order = np.argsort(layer.x, kind="stable")
        near[order] = near_zeros(layer.denominator[order], share, with_nearest=_is_line(layer))
    return near


def gaps(layer: Layer) -> Mask:
    """The points of a ratio that are not drawn."""
    return _near_zeros_of(layer, _GAP)


def _in_middle(x: Array, xscale: str) -> Mask:
    """The points away from both ends of the x axis."""
    position = np.log(np.where(x > 0, x, np.nan)) if xscale == "log" else x
    known = position[np.isfinite(position)]
    if not len(known):
        return np.zeros(len(x), bool)
    share = (position - known.min()) / (np.ptp(known) or 1)
    middle = (share >= _MIDDLE[0]) & (share <= _MIDDLE[1])
    is_momentum_fraction = x.min() < _LARGE_X / 2 and x.max() <= 1
    return np.asarray(middle & (x <= _LARGE_X) if is_momentum_fraction else middle)


def _extremes(layer: Layer, without_strays: bool = False) -> Array:
    """[quantity, point]: the values that a layer reaches, optionally without the outermost 2% of members."""
    if isinstance(layer, MemberCurves):
        return np.quantile(layer.ys, [0.02, 0.98], axis=0) if without_strays else layer.ys
    rows = [layer.y, *(layer.band or ())]
    if layer.sigma is not None:
        rows += [layer.y - layer.sigma, layer.y + layer.sigma]
    return np.array(rows)


def _on_axis(values: Sequence[Array | float], scale: str) -> Array:
    """The values that an axis can show, as positions along it: log₁₀ for a logarithmic one."""
    flat = np.concatenate([np.empty(0), *map(np.ravel, values)])
    flat = flat[np.abs(flat) < 1e300]
    return np.log10(flat[flat > 0]) if scale == "log" else flat


def _from_axis(low: float, high: float, scale: str) -> Range:
    """The inverse of `_on_axis`."""
    if scale == "log":
        return 10 ** max(low, -300), 10 ** min(high, 300)
    return low, high


def _around(positions: Array, margin: float, scale: str) -> Range:
    """A range that holds the positions, with a margin on either side. It is never empty."""
    if not len(positions):
        return 0.0, 1.0
    low = float(positions.min())
    high = float(positions.max())
    size = 1 if scale == "log" else max(abs(low), abs(high))
    if high - low > max(_FLAT * size, 1e-250):
        return low - margin * (high - low), high + margin * (high - low)
    room = 0.3 if scale == "log" else 0.05 * (size if size > 1e-250 else 1)
    return low - room, high + room


def usable_scale(scale: str, values: Sequence[Array]) -> str:
    """A logarithmic axis needs something positive to show."""
    return scale if len(_on_axis(values, scale)) else "linear"


def y_scale(panel: Panel) -> str:
    return usable_scale(
        panel.yscale, [layer.ys if isinstance(layer, MemberCurves) else layer.y for layer in panel.layers]
    )


def x_range(plot: Plot, scale: str, margin: float) -> Range:
    """Lines run from edge to edge, unless the style or the plot gives a margin; markers keep clear of the frame."""
    if plot.categories:
        return -0.6, len(plot.categories) - 0.4
    curves = [layer for layer in plot.all_layers if isinstance(layer, Curve)]
    edges = [curve.edges for curve in curves if curve.edges is not None]
    positions = _on_axis([*(layer.x for layer in plot.all_layers), *edges], scale)
    low, high = _around(positions, max(margin, plot.margin), scale)
    markers = _on_axis([curve.x for curve in curves if curve.has_markers and curve.edges is None], scale)
    return _from_axis(*_clear_of(markers, low, high), scale)


def _clear_of(markers: Array, low: float, high: float) -> Range:
    """The range, widened if a marker is outside it or at its edge."""
    if not len(markers):
        return low, high
    room = _MARKER_MARGIN * (max(high, markers.max()) - min(low, markers.min()))
    return min(low, markers.min() - room), max(high, markers.max() + room)


def _range_of_middle(panel: Panel, xscale: str, scale: str, whole: Range) -> Range:
    """The part of the `whole` range that shows the middle of each line, and all bins and points."""
    lines = []
    others: list[Array | float] = [] if panel.reference is None else [panel.reference]
    for layer in panel.layers:
        trusted = ~_near_zeros_of(layer, _SPIKE)
        if _is_line(layer):
            trusted &= _in_middle(layer.x, xscale) if panel.frame_middle else True
            lines.append(_extremes(layer, without_strays=True)[:, trusted])
        else:
            others.append(_extremes(layer)[:, trusted])
    positions = _on_axis(lines, scale)
    if len(positions):
        distances = np.abs(positions - np.median(positions))
        typical = np.quantile(distances, 0.75)
        if typical > _FLAT * np.abs(positions).max():
            positions = positions[distances <= _OUTLIER * typical]
        positions = np.quantile(positions, [0.015, 0.985])
    positions = np.concatenate([positions, _on_axis(others, scale)])
    if not len(positions) or np.ptp(positions) <= _FLAT * np.abs(positions).max():
        return whole
    if whole[1] - whole[0] <= _WORTH_SHOWING * np.ptp(positions):
        return whole
    low, high = _around(positions, _BEYOND_MIDDLE, scale)
    if scale == "log":
        low = positions.min() - np.log10(2)
        high = positions.max() + np.log10(2)
    return max(low, whole[0]), min(high, whole[1])


def _with_limits(chosen: Range, limits: tuple[float | None, float | None], scale: str) -> Range:
    """The range with each end that is given. If that passes the other end, the other moves beyond it."""
    given = [_on_axis([] if limit is None else [limit], scale) for limit in limits]
    low = float(given[0][0]) if len(given[0]) else chosen[0]
    high = float(given[1][0]) if len(given[1]) else chosen[1]
    size = max(abs(low), abs(high))
    if high - low > _FLAT * size or (len(given[0]) and len(given[1]) and low < high):
        return low, high
    span = max(chosen[1] - chosen[0], 0.1 * size)
    return (low, low + span) if len(given[0]) else (high - span, high)


def y_range(panel: Panel, xscale: str, margin: float) -> Range:
    """The range of a panel's y axis: the runcard's, or else the provider's, or else what suits the curves."""
    scale = y_scale(panel)
    drawn: list[Array | float] = [_extremes(layer)[:, ~gaps(layer)] for layer in panel.layers]
    if panel.reference is not None:
        drawn.append(panel.reference)
    chosen = _around(_on_axis(drawn, scale), margin, scale)
    if panel.frame_middle or any(_near_zeros_of(layer, _SPIKE).any() for layer in panel.layers):
        chosen = _range_of_middle(panel, xscale, scale, chosen)
    chosen = _with_limits(chosen, (panel.ymin, panel.ymax), scale)
    # A level line along the frame could no more be seen than a marker on it.
    curves = [layer for layer in panel.layers if isinstance(layer, Curve)]
    marked = [curve for curve in curves if curve.has_markers or _is_level(curve, scale, chosen)]
    markers = _on_axis([curve.y[~_near_zeros_of(curve, _SPIKE)] for curve in marked], scale)
    chosen = _clear_of(markers, *chosen)
    return _from_axis(*_with_limits(chosen, panel.asked, scale), scale)


def _is_level(curve: Curve, scale: str, chosen: Range) -> bool:
    """Whether the curve would show as a horizontal line in the chosen range."""
    positions = _on_axis([curve.y], scale)
    return bool(len(positions) and np.ptp(positions) < 1e-3 * (chosen[1] - chosen[0]))


class _LinearLabels(ticker.ScalarFormatter):
    """Writes a common factor as ×10⁻⁵, not as 1e−5."""

    def get_offset(self) -> str:
        text = super().get_offset()
        exponent = text.removeprefix("1e").replace("−", "-")
        return f"×{power_of_ten(int(exponent))}" if text.startswith("1e") and exponent.lstrip("-").isdigit() else text


def _power_label(value: float, _: Any) -> str:
    """In plain text, since typesetting a formula for each tick would be most of a figure's cost."""
    return power_of_ten(round(np.log10(value)))


def _plain_label(value: float, _: Any) -> str:
    return rounded(value, 10, keep_zeros=False)


def set_ticks(axis: Axis, scale: str) -> None:
    """As many round values as there is room for, on an axis whose scale and limits are set."""
    if scale != "log":
        axis.set_major_formatter(_LinearLabels())
        return
    low, high = np.log10(sorted(axis.get_view_interval()))
    decades = high - low
    if decades >= 2:
        axis.set_major_formatter(_power_label)
    else:
        # From 1 to 2 is 0.3 decades, the least distance between ticks at 1, 2 and 5.
        has_room = axis.get_tick_space() * 0.3 > decades
        in_each_decade = ticker.LogLocator(subs=(1, 2, 5) if has_room else (1, 3))
        axis.set_major_locator(in_each_decade if decades > 0.8 else ticker.MaxNLocator("auto", steps=[1, 2, 5, 10]))
        axis.set_major_formatter(_plain_label)
    axis.set_minor_formatter(ticker.NullFormatter())
    if not matplotlib.rcParams[f"{axis.axis_name}tick.minor.visible"]:  # type: ignore[attr-defined, index]
        axis.set_minor_locator(ticker.NullLocator())


def set_named_ticks(axis: Axis, positions: list[float], names: list[str]) -> None:
    """Ticks with these names, and no others."""
    axis.set_major_locator(ticker.FixedLocator(positions))
    axis.set_major_formatter(ticker.FixedFormatter(names))
    axis.set_minor_locator(ticker.NullLocator())


def position_ticks(positions: Array) -> tuple[list[float], list[str]]:
    """Ticks for the rows of a matrix: powers of ten where x spans several, and otherwise about six of the rows."""
    is_momentum_fraction = positions[0] > 0 and positions[-1] <= 1
    if is_momentum_fraction:
        logarithms = np.log10(positions)
        powers = range(int(np.ceil(logarithms[0] - 1e-9)), int(np.floor(logarithms[-1])) + 1)
        if len(powers) > 2:
            rows = np.interp(powers, logarithms, range(len(positions)))
            return rows.tolist(), [power_of_ten(power) for power in powers]
    chosen = range(0, len(positions), int(np.ceil(len(positions) / 6)))
    digits = 2 if is_momentum_fraction else 6
    return list(chosen), [rounded(positions[row], digits, keep_zeros=False) for row in chosen]
