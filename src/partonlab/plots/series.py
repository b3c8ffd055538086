"""The curves and figures that many actions share."""

import re
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from partonlab.arrays import Array, ratio
from partonlab.bins import Binned, Bins
from partonlab.plots.description import Curve, Heatmap, Layer, MemberCurves, Panel, Plot
from partonlab.plots.options import as_panels as as_panels
from partonlab.report.numbers import rounded
from partonlab.sets.base import PdfSet
from partonlab.sets.window import Points

CORRELATION_AXIS: dict[str, Any] = {"ymin": -1.05, "ymax": 1.05, "reference": 0}


@dataclass(frozen=True)
class Axes:
    """The runcard's say over the axes."""

    xscale: str | None = None
    ymin: float | None = None
    ymax: float | None = None

    def limits(self, ymin: float | None = None, ymax: float | None = None) -> dict[str, Any]:
        """The fields of a `Plot` for the provider's limits and the runcard's, which prevail."""
        return {"ymin": ymin, "ymax": ymax, "asked": (self.ymin, self.ymax)}


@dataclass(frozen=True)
class Bands:
    """The runcard's say over how sets are drawn."""

    without: frozenset[int] = frozenset()  # positions of the sets drawn as a line only
    dashed_sigma: bool = True
    explained: bool = True

    def curve(
        self,
        pdf: PdfSet,
        position: int,
        x: Array,
        values: Array,
        unit: Array | float = 1,
        has_no_mean: Array | bool = False,
    ) -> Curve:
        """The central value and band of `values` [member, x], in units of `unit`.

        The band of a set with α_s members, or other variations, is the combined uncertainty.
        """
        errors = pdf.errors
        values = ratio(values, unit)
        central, sigma, low, high = errors.summary(values, has_no_mean)
        denominator = np.broadcast_to(unit, central.shape) if np.ndim(unit) else None
        line = Curve(pdf.label, x, central, position, dash=position, owner=pdf.label, denominator=denominator)
        if position in self.without or not errors.is_defined:
            return line
        if errors.variations:
            down, up = errors.total_errors(values)
            varied = r"$\alpha_s$" if errors.variations == ("as",) else "parameters"
            line = replace(
                line, band=(np.where(has_no_mean, low, central - down), np.where(has_no_mean, high, central + up))
            )
            explanation = f"68% c.l., PDF + {varied}"
        elif errors.is_monte_carlo and self.dashed_sigma:
            line = replace(line, band=(low, high), sigma=sigma)
            explanation = "68% c.l. + 1σ"
        else:
            line = replace(line, band=(low, high))
            explanation = "68% c.l."
        return replace(line, label=f"{pdf.label} ({explanation})") if self.explained else line


def error_band(label: str, x: Array, y: Array, error: Array, colour: int, **style: Any) -> Curve:
    """A curve with the band y ± error."""
    return Curve(label, x, y, colour, (y - error, y + error), **style)


def data_points(
    label: str,
    x: Array,
    y: Array,
    error: Array | tuple[Array, Array],
    edges: Array | None = None,
    inner: Array | None = None,
) -> Curve:
    """Measured values with their `error`, or errors (down, up). `inner` is the statistical part."""
    down, up = error if isinstance(error, tuple) else (error, error)
    return Curve(label, x, y, band=(y - down, y + up), sigma=inner, style="data", edges=edges)


def divided(layer: Layer, unit: Array) -> Layer:
    """A layer in units of `unit` [point]."""
    if isinstance(layer, MemberCurves):
        return replace(layer, ys=ratio(layer.ys, unit), denominator=unit)
    band = None
    if layer.band is not None:
        low, high = (ratio(end, unit) for end in layer.band)
        band = (np.minimum(low, high), np.maximum(low, high))  # a negative unit swaps them
    sigma = None if layer.sigma is None else ratio(layer.sigma, np.abs(unit))
    return replace(layer, y=ratio(layer.y, unit), band=band, sigma=sigma, denominator=unit)


def with_ratio(plot: Plot, unit: Array, ylabel: str) -> Plot:
    """The plot with a panel below it, in which every layer is divided by `unit` [point]."""
    layers = tuple(divided(layer, unit) for layer in plot.layers)
    return replace(plot, below=Panel(ylabel, layers, reference=1, frame_middle=True))


def _as_ratios(layers: Iterable[Layer], denominator: Array | None) -> tuple[Layer, ...]:
    """The layers, told what they have been divided by."""
    if denominator is None:
        return tuple(layers)
    return tuple(replace(layer, denominator=denominator) for layer in layers)


def at_scale(tex: str, q: float) -> str:
    """A title such as "g at 1.7 GeV"."""
    return f"${tex}$ at {q:g} GeV"


def over_x(
    name: str,
    title: str,
    caption: str,
    ylabel: str,
    layers: Iterable[Layer],
    points: Points,
    axes: Axes,
    denominator: Array | None = None,
    **style: Any,
) -> Plot:
    """A figure against the momentum fraction. `style` has further fields of the `Plot`."""
    style |= axes.limits(style.get("ymin"), style.get("ymax"))
    xscale = axes.xscale or points.spacing
    return Plot(name, title, caption, "$x$", ylabel, _as_ratios(layers, denominator), xscale, **style)


def per_flavour(
    points: Points,
    axes: Axes,
    caption: str,
    ylabel: str,
    layers: Callable[[int], Iterable[Layer]],
    denominators: Array | None = None,
    **style: Any,
) -> list[Plot]:
    """One figure a flavour; `layers` gets its position, and `denominators` is [flavour, x].

    In `ylabel`, xFLAVOUR(x) stands for the TeX of the quantity that is drawn, and FLAVOUR for the flavour's.
    """
    plots = []
    for position, flavour in enumerate(points.flavours):
        label = re.sub(r"xFLAVOUR(\(x\))?", "QUANTITY", ylabel)
        plot = over_x(
            flavour.file_name,
            at_scale(flavour.tex, points.q),
            f"${flavour.tex}$: {caption}",
            label.replace("QUANTITY", flavour.quantity).replace("FLAVOUR", flavour.tex),
            layers(position),
            points,
            axes,
            None if denominators is None else denominators[position],
            flavour=flavour.tex,
            **style,
        )
        # A ratio of flavours diverges wherever its denominator vanishes.
        plots.append(plot if flavour.is_linear else replace(plot, frame_middle=True))
    return plots


def binned(bins: Bins) -> dict[str, Any]:
    """The style of a curve over an observable's bins."""
    return {} if bins.edges is None else {"style": "bins", "edges": bins.edges}


def side_by_side(count: int) -> Array:
    """Offsets from a category's x at which `count` points stand beside one another."""
    return 0.6 * ((np.arange(count) + 0.5) / count - 0.5)


def over_bins(
    observable: Binned,
    name: str,
    caption: str,
    ylabel: str,
    layers: Iterable[Curve],
    axes: Axes,
    denominator: Array | None = None,
    **style: Any,
) -> Plot:
    """A figure against an observable's bins. `style` has further fields of the `Plot`."""
    bins = observable.bins
    style |= axes.limits(style.get("ymin"), style.get("ymax"))
    caption = f"{observable.label}: {caption}"
    if len(bins.centres) > 1:
        xscale = axes.xscale or bins.spacing
        ratios = _as_ratios(layers, denominator)
        return Plot(name, observable.label, caption, bins.x_label, ylabel, ratios, xscale, **style)
    # A total cross section: the sets stand side by side.
    curves = list(layers)
    points = tuple(
        replace(curve, x=np.array([offset]), style="data" if curve.style == "data" else "points", edges=None)
        for curve, offset in zip(curves, side_by_side(len(curves)), strict=True)
    )
    return Plot(name, observable.label, caption, "", ylabel, points, categories=("total",), **style)


def suitable_scale(curves: Sequence[Curve]) -> str:
    """Logarithmic for positive values that span several decades."""
    values = np.concatenate([curve.y for curve in curves])
    return "log" if values.min() > 0 and values.max() > 100 * values.min() else "linear"


def flavour_heatmap(title: str, caption: str, rows: str, columns: str, values: Array, points: Points) -> Heatmap:
    """Correlations between every flavour and x, with a block for each two flavours."""
    first, last = (rounded(x, 2, keep_zeros=False) for x in points.x[[0, -1]])
    span = f"In each block $x$ runs from {first} to {last}."
    blocks = tuple(f"${flavour.tex}$" for flavour in points.flavours)
    title = f"{title}: {blocks[0]}" if len(blocks) == 1 else title
    return Heatmap("", f"{title} at {points.q:g} GeV", f"{caption} {span}", columns, rows, values, points.x, blocks)
