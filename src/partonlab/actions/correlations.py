"""Correlations between and within sets."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pandas as pd

from partonlab import limits, parsers
from partonlab.actions._limits import require_scales
from partonlab.actions._tables import PAIR_COLUMN, X_COLUMN, covered
from partonlab.arrays import Array, ratio, without_noise
from partonlab.engine.registry import Key, collect, production
from partonlab.engine.scope import Scope
from partonlab.parsers import integer, list_of, number
from partonlab.plots.description import Curve, Heatmap, Plot
from partonlab.plots.series import CORRELATION_AXIS, Axes, at_scale, error_band, flavour_heatmap, over_x, per_flavour
from partonlab.report.blocks import Note, table
from partonlab.report.columns import Label, Number, flavour_label
from partonlab.seeds import generator
from partonlab.sets.base import PdfSet
from partonlab.sets.fits.pairing import MINIMUM_REPLICAS, Matching, Pairing
from partonlab.sets.flavours import Flavour
from partonlab.sets.flavours import flavour as parse_flavour
from partonlab.sets.lhapdf.interpolation import Domain
from partonlab.sets.window import Points, Window
from partonlab.statistics import bootstrap
from partonlab.statistics.correlation import (
    Correlation,
    correlation_matrix,
    correlation_within,
    paired_deviations,
    resampled_average,
)


def _flavour_pairs(value: Any) -> list[Any]:
    """A list of pairs of flavours; `[u, d]` is one pair."""
    is_flat = parsers.is_list(value) and not any(map(parsers.is_list, value))
    pair = list_of("flavour_pairs", parse_flavour, 2, 2)
    return list(list_of("flavour_pairs", pair)([value] if is_flat else value))


KEYS = {
    "Q0_scan": Key(
        "The scales at which a correlation is repeated. Those of the default that a set lacks are left out.",
        list_of("Q0_scan", number(0), 1, limits.SCALES),
        [1.7, 3, 10, 30, 100],
    ),
    "flavour_pairs": Key("The two flavours of each cross- and F-correlation.", _flavour_pairs, [["u", "d"]]),
    "matrix_size": Key(
        "The most rows of a heat map; the x grid is thinned to fit.", integer(2, limits.MATRIX_SIDE), 120
    ),
    "bootstrap_samples": Key("The number of resamples.", integer(2, limits.RESAMPLES), 200),
}


@production
def scanned_scales(scope: Scope, pair: Pairing, Q0_scan: list[float], extrapolate: bool) -> list[float]:
    """`Q0_scan`, whose default keeps only the scales that the pair covers."""
    domain = Domain.common(pdf.domain for pdf in pair.sets)
    if scope.depth("Q0_scan") is None:
        return [q for q in Q0_scan if domain.holds_q(q)] or [domain.qmin]
    require_scales(pair.sets, Q0_scan, extrapolate, "Q0_scan")
    return Q0_scan


_MOST_PAIRS_ALL_COMPARED = 10


@production
def comparable_pairs(pairs: list[Pairing]) -> list[tuple[Pairing, Pairing]]:
    """Every two pairs that were fitted to the same data replicas.

    Of more pairs than a table can compare two by two, each goes with the first that shares its data replicas.
    """
    found = []
    leaders: list[Pairing] = []
    for position, pair in enumerate(pairs):
        earlier = pairs[:position] if len(pairs) <= _MOST_PAIRS_ALL_COMPARED else leaders
        partners = [other for other in earlier if other.shares_data_replicas_with(pair)]
        found += [(other, pair) for other in partners]
        if not partners:
            leaders.append(pair)
    return found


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
    """The correlation of each flavour between two fits (Eq. 13), with its 1σ bootstrap error.

    Columns: flavour, x, rho, rho_error, replicas.
    """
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
    """The paper's check that the 2σ band agrees with the 95% interval of the resamples.

    Columns: pair, flavour, lowest, median, highest.
    """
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
    """The correlation of one flavour of the first fit with another of the second (Eq. 6).

    Columns: flavour_a, flavour_b, x, rho, rho_error, replicas.
    """
    return _two_flavour_table(cross_correlation, flavour_pairs, "Cross-correlation")


def plot_cross_correlations(
    cross_correlations: list[CorrelationGrid], flavour_pairs: list[list[Flavour]], axes: Axes
) -> list[Plot]:
    """The cross-correlation of all pairs, one figure for each two flavours."""
    return _two_flavour_plots(
        cross_correlations, flavour_pairs, "cross-correlation between the fits of each pair", axes
    )


def f_correlation_table(f_correlation: CorrelationGrid, flavour_pairs: list[list[Flavour]]) -> pd.DataFrame:
    """The correlation between two flavours of one set (Eq. 2). A Hessian set's has no sampling error: NaN.

    Columns: flavour_a, flavour_b, x, rho, rho_error, replicas.
    """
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


# --- Correlations between different x.


def _between(pair: Pairing, points: Points) -> Array:
    """[point of the first fit, point of the second]."""
    (a, b), matching = points.paired(pair)
    return correlation_matrix(paired_deviations(a, matching.weights), paired_deviations(b, matching.weights))


def _within(pdf: PdfSet, points: Points) -> Array:
    """[point, point] of one set."""
    deviations = pdf.errors.deviations(points.values(pdf))
    return correlation_matrix(deviations, deviations)


def _framed(matrix: Array, points: Points, caption: str) -> pd.DataFrame:
    """The matrix as a table, with a flavour and an x for each row and column."""
    index = pd.MultiIndex.from_frame(pd.DataFrame(points.index_columns()))
    return table(pd.DataFrame(matrix, index, index), f"{caption} at {points.q:g} GeV.")


def s_correlation_matrix_table(pair: Pairing, matrix_window: Window) -> pd.DataFrame:
    """Every flavour and x of the first fit (rows) against every flavour and x of the second.

    Columns: flavour, x, and one for each FLAVOUR and x.
    """
    points = matrix_window.on(pair.sets)
    return _framed(_between(pair, points), points, f"Correlations between the fits of {pair.label}")


def plot_s_correlation_matrix(pair: Pairing, window: Window, matrix_size: int) -> Heatmap:
    """That matrix as a heat map. Its diagonal is the S-correlation."""
    points = window.on(pair.sets).thinned(matrix_size)
    a, b = pair.sets
    caption = f"{pair.label}: the correlation of each flavour and x of one fit with each of the other."
    return flavour_heatmap(pair.label, caption, a.label, b.label, _between(pair, points), points)


def f_correlation_matrix_table(uncertain_pdf: PdfSet, matrix_window: Window) -> pd.DataFrame:
    """Every flavour and x of one set against every other.

    Columns: flavour, x, and one for each FLAVOUR and x.
    """
    points = matrix_window.on([uncertain_pdf])
    return _framed(_within(uncertain_pdf, points), points, f"Correlations within {uncertain_pdf.label}")


def plot_f_correlation_matrix(uncertain_pdf: PdfSet, window: Window, matrix_size: int) -> Heatmap:
    """That matrix as a heat map."""
    points = window.on([uncertain_pdf]).thinned(matrix_size)
    label = uncertain_pdf.label
    caption = f"{label}: the F-correlation of each flavour and x with every other."
    return flavour_heatmap(label, caption, "$x$", "$x'$", _within(uncertain_pdf, points), points)


# --- How the S-correlation depends on the scale and on the number of replicas.


# Convergence is shown for this many numbers of replicas, evenly spaced in their logarithm, from the fewest to all.
_CONVERGENCE_STEPS = 10
_FEWEST_REPLICAS = 10
_MEAN_RHO = Number("mean_rho", r"Mean $\rho$", error="error")


def _averages(
    matching: Matching, a: Array, b: Array, region: Window, samples: int, seed: int
) -> Iterator[dict[str, Any]]:
    """A row for each flavour, from the paired replicas `a` and `b` [replica, flavour, x]."""
    for row, flavour in enumerate(region.flavours):
        result = matching.correlation(a[:, row], b[:, row], samples, seed)
        yield {"flavour": flavour.name, "mean_rho": result.average, "error": result.average_error}


def mean_s_correlation_table(pairs: list[Pairing], region: Window, bootstrap_samples: int, seed: int) -> pd.DataFrame:
    """Each flavour's S-correlation averaged over `x_range`, with its 1σ bootstrap error.

    Columns: pair, flavour, mean_rho, error.
    """
    rows = []
    for pair in pairs:
        (a, b), matching = region.on(pair.sets).paired(pair)
        rows += [{"pair": pair.label} | row for row in _averages(matching, a, b, region, bootstrap_samples, seed)]
    caption = f"S-correlation averaged in ln x, for {covered(region, pairs)}. Errors are 1σ."
    return table(rows, caption, [PAIR_COLUMN, _MEAN_RHO], across=flavour_label(region.flavours))


def scale_dependence_table(
    pair: Pairing, region: Window, scanned_scales: list[float], bootstrap_samples: int, seed: int
) -> pd.DataFrame:
    """That average at each scale of `Q0_scan`.

    Columns: Q0, flavour, mean_rho, error.
    """
    points = region.on(pair.sets)
    matching = pair.matching()
    scans = [points.scan(pdf, scanned_scales) for pdf in pair.sets]
    rows = []
    for q, *values in zip(scanned_scales, *scans, strict=True):
        a, b = matching.select(values)
        rows += [{"Q0": q} | row for row in _averages(matching, a, b, region, bootstrap_samples, seed)]
    caption = f"{pair.label}: the S-correlation averaged over {points.span}, against the scale. Errors are 1σ."
    return table(rows, caption, [Label("Q0", "$Q$ (GeV)"), _MEAN_RHO], across=flavour_label(points.flavours))


def convergence_table(pair: Pairing, region: Window, bootstrap_samples: int, seed: int) -> pd.DataFrame:
    """That average from ever more of the replicas, taken in a random order.

    Columns: replicas, flavour, mean_rho, error.
    """
    points = region.on(pair.sets)
    (a, b), matching = points.paired(pair)
    order = generator(seed, "convergence", len(a)).permutation(len(a))
    counts = np.geomspace(min(_FEWEST_REPLICAS, len(a)), len(a), _CONVERGENCE_STEPS).round().astype(int)
    rows = []
    for count in np.unique(counts).tolist():
        used = np.sort(order[:count])
        part = matching.restricted(matching.numbers[used])
        rows += [
            {"replicas": count} | row for row in _averages(part, a[used], b[used], region, bootstrap_samples, seed)
        ]
    caption = (
        f"{pair.label}: the S-correlation averaged over {points.span} at {points.q:g} GeV, against the number of "
        "replicas. Errors are 1σ."
    )
    return table(rows, caption, [Label("replicas", "Replicas"), _MEAN_RHO], across=flavour_label(points.flavours))


def _trend(frame: pd.DataFrame, pair: Pairing, region: Window, xlabel: str) -> Plot:
    """One of the tables above as a figure: a band for each flavour, against the table's first column."""
    layers = []
    for row, flavour in enumerate(region.flavours):
        part = frame.iloc[row :: len(region.flavours)]
        steps = part.iloc[:, 0].to_numpy(float)
        rho = part["mean_rho"].to_numpy()
        layers.append(error_band(f"${flavour.tex}$", steps, rho, part["error"].to_numpy(), row, dash=row))
    caption = frame.attrs["caption"]
    return Plot("", pair.label, caption, xlabel, "mean S-correlation", tuple(layers), "log", ymax=1.0, reference=0)


def plot_scale_dependence(scale_dependence_table: pd.DataFrame, pair: Pairing, region: Window) -> Plot:
    """The mean S-correlation of each flavour against the scale."""
    return _trend(scale_dependence_table, pair, region, "$Q_0$ (GeV)")


def plot_convergence(convergence_table: pd.DataFrame, pair: Pairing, region: Window) -> Plot:
    """The mean S-correlation of each flavour against the number of replicas."""
    return _trend(convergence_table, pair, region, "replicas")


# --- Whether one pair of fits is more correlated than another.


_NOTHING_TO_COMPARE = Note("No difference of S-correlations is shown: no two pairs share their data replicas.")


def _resampled_averages(pair: Pairing, points: Points, numbers: Array, counts: Array) -> Array:
    """A pair's mean S-correlation from the data replicas `numbers`, as [whole sample or resample, flavour]."""
    matching = pair.matching().restricted(numbers)
    a, b = matching.select([points.values(pdf) for pdf in pair.sets])
    rows = range(len(points.flavours))
    return np.column_stack([resampled_average(a[:, row], b[:, row], counts, matching.weights) for row in rows])


def s_correlation_difference_table(
    comparable_pairs: list[tuple[Pairing, Pairing]], region: Window, bootstrap_samples: int, seed: int
) -> pd.DataFrame | Note:
    """The difference between two pairs' mean S-correlations, with its error from one bootstrap of both.

    Pairs that were fitted to the same data replicas fluctuate together, so the error of their difference does not
    follow from their own errors. Both are computed from the data replicas that all their fits have, and resampled
    together. Every two pairs are compared or, of more than ten, each with the first that shares its replicas.

    Columns: pair_a, pair_b, flavour, mean_rho_a, mean_rho_b, difference, error, significance, replicas.
    """
    frames = []
    compared = []
    for first, second in comparable_pairs:
        numbers = np.intersect1d(first.matching().numbers, second.matching().numbers)
        if len(numbers) < MINIMUM_REPLICAS:
            continue
        both = Pairing((*first.sets, *second.sets), first.mode, f"{first} against {second}")
        points = region.on(both.sets)
        counts = bootstrap.resample_counts(len(numbers), bootstrap_samples, seed)
        rho_a = _resampled_averages(first, points, numbers, counts)
        rho_b = _resampled_averages(second, points, numbers, counts)
        difference = without_noise(rho_a - rho_b)
        error = bootstrap.standard_error(difference[1:])
        columns = {
            "pair_a": first.label,
            "pair_b": second.label,
            "flavour": [flavour.name for flavour in points.flavours],
            "mean_rho_a": rho_a[0],
            "mean_rho_b": rho_b[0],
            "difference": difference[0],
            "error": error,
            "significance": ratio(difference[0], error),
            "replicas": len(numbers),
        }
        frames.append(pd.DataFrame(columns))
        compared.append(both)
    if not frames:
        return _NOTHING_TO_COMPARE
    frame = pd.concat(frames, ignore_index=True)
    caption = (
        f"The mean S-correlation of pair A less that of pair B, for {covered(region, compared)}. Errors are 1σ, from "
        "one bootstrap of the data replicas that both have."
    )
    if frame["replicas"].min() < bootstrap.TRUSTED_REPLICAS:
        caption += f" With fewer than {bootstrap.TRUSTED_REPLICAS} of those, the error cannot be trusted."
    show: list[Label | Number] = [
        Label("pair_a", "Pair A"),
        Label("pair_b", "Pair B"),
        Label("replicas", "Replicas"),
        Number("difference", r"$\bar\rho_A - \bar\rho_B$", error="error"),
    ]
    return table(frame, caption, show, across=flavour_label(region.flavours))
