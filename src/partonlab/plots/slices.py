"""Figures of observables that are binned in several variables, or joined from parts: a panel for each slice."""

from dataclasses import dataclass, field, fields, replace
from typing import Any

import numpy as np

from partonlab.arrays import Array
from partonlab.bins import Bins, Slice
from partonlab.plots.description import Curve, Layer, Numbers, Panels, Plot
from partonlab.plots.series import Axes, suitable_scale


@dataclass(frozen=True)
class SlicedPlot(Panels):
    """Its CSV file has one row a bin, by its number as in the observable's tables, whichever panel it is in."""

    whole: Plot = field(kw_only=True)

    def tabulated(self) -> Numbers:
        return self.whole.tabulated()


def on_real_axes(plot: Plot, bins: Bins, axes: Axes) -> Plot | Panels:
    """A figure from `over_bins`, as panels against the observable's own variable if it has only bin numbers."""
    slices = bins.slices()
    if not slices:
        return plot
    is_wide = any(piece.axis.spacing == "log" for piece in slices)
    is_positive = all(piece.axis.limits.min() > 0 for piece in slices)
    plot = replace(plot, xscale=axes.xscale or ("log" if is_wide and is_positive else "linear"))
    parts = tuple(_panel(plot, piece, str(number)) for number, piece in enumerate(slices, 1))
    return SlicedPlot(plot.name, plot.title, plot.caption, parts, stamp=plot.stamp, whole=plot)


def _panel(plot: Plot, piece: Slice, name: str) -> Plot:
    curves = _within(plot.layers, piece)
    return replace(
        plot,
        name=name,
        title=piece.title,
        xlabel=piece.axis.label,
        layers=curves,
        yscale=suitable_scale(curves) if plot.yscale == "log" else plot.yscale,
        below=None if plot.below is None else replace(plot.below, layers=_within(plot.below.layers, piece)),
    )


def _within(layers: tuple[Layer, ...], piece: Slice) -> tuple[Curve, ...]:
    """The bins of one slice, from curves that have a point for every bin."""
    limits = piece.axis.limits
    has_widths = bool((limits[:, 0] < limits[:, 1]).all())
    curves = []
    for curve in layers:
        assert isinstance(curve, Curve)
        selected = {each.name: _selected(getattr(curve, each.name), piece.positions) for each in fields(curve)}
        selected |= {"x": limits.mean(axis=1), "edges": limits if has_widths else None}
        if curve.style == "bins" and not has_widths:
            selected["style"] = "line"
        curves.append(Curve(**selected))
    return tuple(curves)


def _selected(value: Any, positions: Array) -> Any:
    """A field of a curve at some of its points."""
    if isinstance(value, tuple):
        return tuple(_selected(end, positions) for end in value)
    return value[positions] if isinstance(value, np.ndarray) else value
