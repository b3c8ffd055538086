"""Correlations between and within sets."""

from dataclasses import dataclass, replace

import numpy as np
import pandas as pd

from partonlab.arrays import Array, ratio
from partonlab.engine.registry import collect
from partonlab.plots.description import Curve, Plot
from partonlab.plots.series import CORRELATION_AXIS, Axes, at_scale, error_band, over_x, per_flavour
from partonlab.providers._pairs import PAIR_COLUMN, X_COLUMN
from partonlab.report.blocks import table
from partonlab.report.columns import Label, Number, flavour_label
from partonlab.sets.base import PdfSet
from partonlab.sets.fits.pairing import Pairing
from partonlab.sets.flavours import Flavour
from partonlab.sets.window import Points, Window
from partonlab.statistics.correlation import Correlation, correlation_within

_BAND = "with 2σ bootstrap bands."
_RHO = Number("rho", r"$\rho$", error="rho_error", digits=3)


@dataclass(frozen=True)
class CorrelationGrid:
    """Arrays are [flavour or flavour pair, x]."""

    label: str
    points: Points
    replicas: int
    result: Correlation

    def curve(self, row: int, colour: int, label: str | None = None) -> Curve:
        """One row, with its 2σ band."""
        return error_band(
            label or self.label,
            self.points.x,
            self.result.rho[row],
            2 * self.result.error[row],
            colour,
            dash=colour,
        )

    def band_over_interval(self) -> Array:
        """2σ over half the 95% interval of the resamples."""
        return ratio(2 * self.result.error, self.result.half_interval)

    def columns(self) -> dict[str, Array | int]:
        """The last columns of a table with one row a point."""
        return {
            "rho": self.result.rho.ravel(),
            "rho_error": self.result.error.ravel(),
            "replicas": self.replicas,
        }


def s_correlation(pair: Pairing, window: Window, bootstrap_samples: int, seed: int) -> CorrelationGrid:
    """The S-correlation of a pair as arrays [flavour, x]: `.result.rho` and `.result.error`."""
    points = window.on(pair.sets)
    (a, b), matching = points.paired(pair)
    return CorrelationGrid(pair.label, points, len(a), matching.correlation(a, b, bootstrap_samples, seed))


s_correlations = collect("s_correlation", ("pairs",))


def s_correlation_table(s_correlation: CorrelationGrid) -> pd.DataFrame:
    """The correlation of each flavour between two fits (Eq. 13), with its 1σ bootstrap error."""
    caption = f"S-correlation of {s_correlation.label} at {s_correlation.points.q:g} GeV, with its 1σ bootstrap error."
    points = s_correlation.points
    columns = points.index_columns() | s_correlation.columns()
    return table(columns, caption, [X_COLUMN, _RHO], across=flavour_label(points.flavours))


def plot_s_correlations(s_correlations: list[CorrelationGrid], axes: Axes) -> list[Plot]:
    """The S-correlation of all pairs, one figure a flavour (Figs. 4 and 5)."""
    # These correlations are mostly positive, so the axis goes below −0.25 only to make room for one that does.
    lowest = min(np.nanmin(grid.result.rho, initial=0) for grid in s_correlations)
    ymin = min(-0.25, lowest - 0.15)
    return per_flavour(
        s_correlations[0].points,
        axes,
        f"S-correlation, {_BAND}",
        "S-correlation",
        lambda row: (grid.curve(row, colour) for colour, grid in enumerate(s_correlations)),
        ymin=ymin,
        ymax=CORRELATION_AXIS["ymax"],
        reference=0,
    )


def bootstrap_check_table(s_correlations: list[CorrelationGrid]) -> pd.DataFrame:
    """The paper's check that the 2σ band agrees with the 95% interval of the resamples."""
    rows = []
    for grid in s_correlations:
        for flavour, ratios in zip(grid.points.flavours, grid.band_over_interval(), strict=True):
            low, median, high = pd.Series(ratios).quantile([0, 0.5, 1])
            rows.append(
                {
                    "pair": grid.label,
                    "flavour": flavour.name,
                    "lowest": low,
                    "median": median,
                    "highest": high,
                }
            )
    caption = (
        "2σ over half the 95% interval of the resamples: its median over x, with the lowest and the highest. "
        "It is 1.02 for a Gaussian."
    )
    show: list[Label | Number] = [
        PAIR_COLUMN,
        Number("median", "2σ over half the interval", interval=("lowest", "highest")),
    ]
    return table(rows, caption, show, across=flavour_label(s_correlations[0].points.flavours))


def plot_bootstrap_check(s_correlation: CorrelationGrid, axes: Axes) -> Plot:
    """2σ over half the 95% interval, for each flavour of a pair."""
    points = s_correlation.points
    ratios = s_correlation.band_over_interval()
    layers = [
        Curve(f"${flavour.tex}$", points.x, ratios[row], row, dash=row) for row, flavour in enumerate(points.flavours)
    ]
    caption = f"{s_correlation.label}: the 2σ band against the 95% interval of the resamples."
    return over_x(
        "",
        s_correlation.label,
        caption,
        "2σ / half the 95% interval",
        layers,
        points,
        axes,
        reference=1,
        ymin=0.5,
        ymax=1.5,
    )


def _sides(window: Window, flavour_pairs: list[list[Flavour]], sets: tuple[PdfSet, ...]) -> list[Points]:
    """The points of the first flavour of each pair, and those of the second."""
    return [replace(window, flavours=side).on(sets) for side in zip(*flavour_pairs, strict=True)]


def cross_correlation(
    pair: Pairing, window: Window, flavour_pairs: list[list[Flavour]], bootstrap_samples: int, seed: int
) -> CorrelationGrid:
    """The cross-correlation of a pair as arrays [flavour pair, x]."""
    sides = _sides(window, flavour_pairs, pair.sets)
    matching = pair.matching()
    a, b = matching.select([side.values(pdf) for side, pdf in zip(sides, pair.sets, strict=True)])
    return CorrelationGrid(pair.label, sides[0], len(a), matching.correlation(a, b, bootstrap_samples, seed))


def f_correlation(
    uncertain_pdf: PdfSet,
    window: Window,
    flavour_pairs: list[list[Flavour]],
    bootstrap_samples: int,
    seed: int,
) -> CorrelationGrid:
    """The F-correlation of a set as arrays [flavour pair, x]."""
    sides = _sides(window, flavour_pairs, (uncertain_pdf,))
    errors = uncertain_pdf.errors
    a, b = (side.values(uncertain_pdf) for side in sides)
    return CorrelationGrid(
        uncertain_pdf.label, sides[0], errors.count, correlation_within(errors, a, b, bootstrap_samples, seed)
    )


cross_correlations = collect("cross_correlation", ("pairs",))
f_correlations = collect("f_correlation", ("pdfs",))


def _two_flavour_table(grid: CorrelationGrid, flavour_pairs: list[list[Flavour]], kind: str) -> pd.DataFrame:
    """One row for each two flavours and each x."""
    count = len(grid.points.x)
    columns = {
        "flavour_a": np.repeat([first.name for first, _ in flavour_pairs], count),
        "flavour_b": np.repeat([second.name for _, second in flavour_pairs], count),
        "x": grid.points.index_columns()["x"],
    } | grid.columns()
    flavours = [flavour for two in flavour_pairs for flavour in two]
    show: list[Label | Number] = [
        flavour_label(flavours, "flavour_a", "First flavour"),
        flavour_label(flavours, "flavour_b", "Second flavour"),
        X_COLUMN,
        _RHO,
    ]
    remark = "" if np.isnan(grid.result.error).all() else ", with its 1σ bootstrap error"
    return table(columns, f"{kind} of {grid.label} at {grid.points.q:g} GeV{remark}.", show)


def _two_flavour_plot(
    flavours: list[Flavour], suffix: str, caption: str, layers: list[Curve], points: Points, axes: Axes
) -> Plot:
    """Correlations between two flavours, against x. `suffix` ends the figure's name."""
    a, b = flavours
    name = "_".join(filter(None, [a.file_name, b.file_name, suffix]))
    title = at_scale(f"{a.tex}$ and ${b.tex}", points.q)
    return over_x(
        name,
        title,
        f"${a.tex}$ and ${b.tex}$: {caption}, {_BAND}",
        "correlation",
        layers,
        points,
        axes,
        **CORRELATION_AXIS,
    )


def _two_flavour_plots(
    grids: list[CorrelationGrid], flavour_pairs: list[list[Flavour]], caption: str, axes: Axes
) -> list[Plot]:
    """One figure for each two flavours, with a curve for each grid."""
    return [
        _two_flavour_plot(
            flavours,
            "",
            caption,
            [grid.curve(row, colour) for colour, grid in enumerate(grids)],
            grids[0].points,
            axes,
        )
        for row, flavours in enumerate(flavour_pairs)
    ]


def cross_correlation_table(cross_correlation: CorrelationGrid, flavour_pairs: list[list[Flavour]]) -> pd.DataFrame:
    """The correlation of one flavour of the first fit with another of the second (Eq. 6)."""
    return _two_flavour_table(cross_correlation, flavour_pairs, "Cross-correlation")


def plot_cross_correlations(
    cross_correlations: list[CorrelationGrid], flavour_pairs: list[list[Flavour]], axes: Axes
) -> list[Plot]:
    """The cross-correlation of all pairs, one figure for each two flavours."""
    return _two_flavour_plots(
        cross_correlations, flavour_pairs, "cross-correlation between the fits of each pair", axes
    )


def f_correlation_table(f_correlation: CorrelationGrid, flavour_pairs: list[list[Flavour]]) -> pd.DataFrame:
    """The correlation between two flavours of one set (Eq. 2). A Hessian set's has no sampling error: NaN."""
    return _two_flavour_table(f_correlation, flavour_pairs, "F-correlation")


def plot_f_correlations(
    f_correlations: list[CorrelationGrid], flavour_pairs: list[list[Flavour]], axes: Axes
) -> list[Plot]:
    """The F-correlation of all sets, one figure for each two flavours."""
    return _two_flavour_plots(f_correlations, flavour_pairs, "F-correlation within each set", axes)


def plot_correlation_kinds(
    pair: Pairing,
    cross_correlation: CorrelationGrid,
    window: Window,
    flavour_pairs: list[list[Flavour]],
    bootstrap_samples: int,
    seed: int,
    axes: Axes,
) -> list[Plot]:
    """A pair's cross-correlation against the two S-correlations, and against the F-correlation (Fig. 6)."""
    within = f_correlation(pair.sets[0], window, flavour_pairs, bootstrap_samples, seed)
    plots = []
    for row, flavours in enumerate(flavour_pairs):
        same = s_correlation(pair, replace(window, flavours=tuple(flavours)), bootstrap_samples, seed)
        cross = cross_correlation.curve(row, 0, "cross-correlation")
        s_curves = [same.curve(n, n + 1, f"S-correlation of ${flavour.tex}$") for n, flavour in enumerate(flavours)]
        f_curves = [within.curve(row, 3, f"F-correlation in {within.label}")]
        for suffix, kind, curves in (("s", "S-correlations", s_curves), ("f", "F-correlation", f_curves)):
            plot = _two_flavour_plot(flavours, suffix, "", [cross, *curves], same.points, axes)
            names = " and ".join(f"${flavour.tex}$" for flavour in flavours)
            caption = f"{pair.label}: the cross-correlation of {names} against their {kind}, {_BAND}"
            plots.append(replace(plot, title=f"{pair.label}: {plot.title}", caption=caption))
    return plots
