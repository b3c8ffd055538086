"""The curves and panels that many actions share."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from partonlab.arrays import Array, ratio
from partonlab.bins import Binned, Bins
from partonlab.plots.description import Bundle, Curve, Heatmap, Plot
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
        return {
            "ymin": ymin if self.ymin is None else self.ymin,
            "ymax": ymax if self.ymax is None else self.ymax,
        }


@dataclass(frozen=True)
class Bands:
    """The runcard's say over how sets are drawn."""

    without: frozenset[int] = frozenset()  # positions of the sets drawn as a line only
    dashed_sigma: bool = True
    explained: bool = True

    def curve(self, pdf: PdfSet, position: int, x: Array, values: Array, unit: Array | float = 1) -> Curve:
        """The central value and band of `values` [member, x], in units of `unit`."""
        errors, values = pdf.errors, ratio(values, unit)
        if position in self.without or not errors.is_defined:
            return Curve(pdf.label, x, errors.central(values), position)
        dashed = errors.is_monte_carlo and self.dashed_sigma
        label = pdf.label + ((" (68% c.l. + 1σ)" if dashed else " (68% c.l.)") if self.explained else "")
        return Curve(
            label,
            x,
            errors.central(values),
            position,
            errors.band(values),
            errors.sigma(values) if dashed else None,
        )


def error_band(label: str, x: Array, y: Array, error: Array, colour: int, **style: Any) -> Curve:
    return Curve(label, x, y, colour, (y - error, y + error), **style)


def at_scale(tex: str, q: float) -> str:
    return f"${tex}$ at {q:g} GeV"


def over_x(
    name: str,
    title: str,
    caption: str,
    ylabel: str,
    layers: Iterable[Curve | Bundle],
    points: Points,
    axes: Axes,
    **style: Any,
) -> Plot:
    limits = axes.limits(style.pop("ymin", None), style.pop("ymax", None))
    return Plot(name, title, caption, "$x$", ylabel, tuple(layers), axes.xscale or points.spacing, **limits, **style)


def per_flavour(
    points: Points,
    axes: Axes,
    caption: str,
    ylabel: str,
    layers: Callable[[int], Iterable[Curve | Bundle]],
    **style: Any,
) -> list[Plot]:
    """One panel a flavour; `layers` gets its position. FLAVOUR in `ylabel` stands for its TeX."""
    return [
        over_x(
            flavour.name,
            at_scale(flavour.tex, points.q),
            f"${flavour.tex}$: {caption}",
            ylabel.replace("FLAVOUR", flavour.tex),
            layers(position),
            points,
            axes,
            **style,
        )
        for position, flavour in enumerate(points.flavours)
    ]


def binned(bins: Bins) -> dict[str, Any]:
    """The style of a curve over an observable's bins."""
    return {} if bins.edges is None else {"style": "bins", "edges": bins.edges}


def over_bins(
    observable: Binned,
    name: str,
    caption: str,
    ylabel: str,
    layers: Iterable[Curve],
    axes: Axes,
    **style: Any,
) -> Plot:
    bins, limits = observable.bins, axes.limits(style.pop("ymin", None), style.pop("ymax", None))
    caption, scale = f"{observable.label}: {caption}", axes.xscale or bins.spacing
    if len(bins.centres) == 1:  # a total cross section: the sets stand side by side
        curves = list(layers)
        offsets = 0.6 * ((np.arange(len(curves)) + 0.5) / len(curves) - 0.5)
        beside = tuple(replace(c, x=offsets[[n]], style="points", edges=None) for n, c in enumerate(curves))
        return Plot(name, observable.label, caption, "", ylabel, beside, categories=("total",), **limits, **style)
    return Plot(name, observable.label, caption, bins.x_label, ylabel, tuple(layers), scale, **limits, **style)


def suitable_scale(curves: Sequence[Curve]) -> str:
    """Logarithmic for positive values that span several decades."""
    values = np.concatenate([curve.y for curve in curves])
    return "log" if values.min() > 0 and values.max() > 100 * values.min() else "linear"


def flavour_heatmap(title: str, caption: str, rows: str, columns: str, values: Array, points: Points) -> Heatmap:
    span = f"In each block x runs from {points.x[0]:.2g} to {points.x[-1]:.2g}."
    blocks = tuple(f"${flavour.tex}$" for flavour in points.flavours)
    title = f"{title}: {blocks[0]}" if len(blocks) == 1 else title
    return Heatmap("", f"{title} at {points.q:g} GeV", f"{caption} {span}", columns, rows, values, points.x, blocks)
