"""One figure, or one panel of a figure, drawn into axes that are given."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any

import matplotlib
from matplotlib import ticker
from matplotlib.axes import Axes

from partonlab.plots import ranges
from partonlab.plots.description import ColourMap, Heatmap, Plot, Single
from partonlab.plots.layers import Handle, Pen, draw_layer
from partonlab.plots.lettering import literal
from partonlab.plots.maps import draw_colour_map, draw_heatmap
from partonlab.plots.ticks import set_named_ticks, set_ticks

# The height of a ratio panel, as a share of that of the panel above it.
RATIO_HEIGHT = 0.42
# How the words that mark a figure of toy fits are set.
STAMP: dict[str, Any] = {"ha": "right", "va": "bottom", "size": "x-small", "alpha": 0.55}


@dataclass(eq=False)
class Cell:
    """A description with its axes."""

    figure: Single
    stack: list[Axes]  # the main axes, then any below them
    bar: Axes | None = None  # for the colour bar
    entries: dict[tuple[str, Any], Handle] = field(default_factory=dict)  # of the legend, by label and colour

    @property
    def ylabels(self) -> list[str]:
        """One for each of its axes."""
        return [panel.ylabel for panel in self.figure.panels] if isinstance(self.figure, Plot) else [self.figure.ylabel]

    def draw(self, pens: Mapping[int, Pen]) -> None:
        """Everything but the title, the axis labels and the legend, whose places depend on the neighbours."""
        if isinstance(self.figure, Heatmap):
            self.bar = draw_heatmap(self.stack[0], self.bar, self.figure).ax
        elif isinstance(self.figure, ColourMap):
            self.bar = draw_colour_map(self.stack[0], self.bar, self.figure).ax
        else:
            self._draw_plot(self.figure, pens)

    def _draw_plot(self, plot: Plot, pens: Mapping[int, Pen]) -> None:
        rc = matplotlib.rcParams
        xscale = ranges.usable_scale(plot.xscale, [layer.x for layer in plot.all_layers])
        for axes, panel in zip(self.stack, plot.panels, strict=True):
            yscale = ranges.y_scale(panel)
            axes.set_xscale(xscale)
            axes.set_yscale(yscale)
            axes.set_xlim(ranges.x_range(plot, xscale, rc["axes.xmargin"]))
            axes.set_ylim(ranges.y_range(panel, xscale, rc["axes.ymargin"]))
            _set_x_ticks(axes, plot, xscale)
            set_ticks(axes.yaxis, yscale)
            if panel.reference is not None:
                axes.axhline(panel.reference, color=rc["text.color"], alpha=0.5, linewidth=rc["axes.linewidth"])
            for layer in panel.layers:
                pen = pens[id(layer)]
                self.entries.setdefault((layer.label, pen.colour), draw_layer(axes, layer, pen))
        for axes in self.stack[:-1]:
            axes.tick_params(labelbottom=False)
            axes.xaxis.offsetText.set_visible(False)


def _set_x_ticks(axes: Axes, plot: Plot, scale: str) -> None:
    if plot.categories:
        set_named_ticks(axes.xaxis, list(range(len(plot.categories))), [literal(name) for name in plot.categories])
        return
    set_ticks(axes.xaxis, scale)
    is_count = all((layer.x % 1 == 0).all() and getattr(layer, "edges", None) is None for layer in plot.all_layers)
    if is_count and scale == "linear":
        axes.xaxis.set_major_locator(ticker.MaxNLocator("auto", steps=[1, 2, 5, 10], integer=True, min_n_ticks=1))
