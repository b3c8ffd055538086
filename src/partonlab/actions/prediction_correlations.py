"""Correlations of observables."""

from itertools import combinations

import numpy as np
import pandas as pd

from partonlab import limits
from partonlab.actions._tables import bin_labels
from partonlab.arrays import Array, evenly
from partonlab.errors import InputError
from partonlab.observables.base import Observable
from partonlab.plots.description import Curve, Heatmap, Panels, Plot
from partonlab.plots.series import CORRELATION_AXIS, Axes, binned, error_band, over_bins, per_flavour
from partonlab.plots.slices import on_real_axes
from partonlab.report.blocks import table
from partonlab.report.columns import Label, Number, flavour_label
from partonlab.sets.base import PdfSet
from partonlab.sets.fits.pairing import Pairing
from partonlab.sets.window import Window
from partonlab.statistics.correlation import Correlation, correlation_matrix

_MOST_BINS_DRAWN = 6


def _deviations(observable: Observable, pdf: PdfSet, extrapolate: bool) -> tuple[Observable, Array]:
    """The observable as it applies to the set, and D [deviation, bin] such that its covariance is DᵀD."""
    observable, (values,) = observable.for_sets([pdf], extrapolate)
    return observable, pdf.errors.deviations(values)


def _require_matrix_fits(observable: Observable, columns: int, advice: str) -> None:
    """Refuse a matrix with a row a bin that would be larger than any other that we make."""
    if len(observable.bins) * columns > limits.MATRIX_SIDE**2:
        raise InputError(
            f"The correlations of {observable.name} would be {len(observable.bins):,} × {columns:,} numbers; "
            f"the limit is {limits.MATRIX_SIDE**2:,}. {advice}",
            "observable",
        )


def bin_correlation_table(observable: Observable, uncertain_pdf: PdfSet, extrapolate: bool) -> pd.DataFrame:
    """The PDF-induced correlation between the bins of an observable.

    Columns: bin, and one for each BIN.
    """
    _require_matrix_fits(observable, len(observable.bins), "Take a slice of its bins with `formula`.")
    observable, deviations = _deviations(observable, uncertain_pdf, extrapolate)
    numbers = pd.Index(observable.bins.index()["bin"].tolist(), name="bin")
    frame = pd.DataFrame(correlation_matrix(deviations, deviations), numbers, numbers)
    show: list[Label | Number] = [
        Label("bin", "Bin"),
        *(Number(str(number), str(number), decimals=2) for number in numbers),
    ]
    return table(frame, f"{observable.label}: correlations between bins, with {uncertain_pdf.label}.", show)


def plot_bin_correlations(bin_correlation_table: pd.DataFrame, observable: Observable) -> Heatmap:
    """That matrix as a heat map."""
    frame = bin_correlation_table
    numbers = frame.index.to_numpy(float)
    return Heatmap("", observable.label, frame.attrs["caption"], "bin", "bin", frame.to_numpy(), numbers)


def pdf_observable_correlation_table(observable: Observable, uncertain_pdf: PdfSet, window: Window) -> pd.DataFrame:
    """The correlation of each bin with each flavour and x.

    Columns: flavour, x, bin_N.
    """
    points = window.on([uncertain_pdf])
    _require_matrix_fits(observable, len(points.flavours) * len(points.x), "Lower `npoints`.")
    observable, deviations = _deviations(observable, uncertain_pdf, window.extrapolate)
    matrix = correlation_matrix(deviations, uncertain_pdf.errors.deviations(points.values(uncertain_pdf)))
    columns = points.index_columns() | {f"bin_{number}": row for number, row in enumerate(matrix, 1)}
    show: list[Label | Number] = [
        flavour_label(points.flavours),
        Label("x", "$x$"),
        *(Number(f"bin_{number}", f"Bin {number}", decimals=2) for number in range(1, len(matrix) + 1)),
    ]
    caption = f"{observable.label}: correlation with the PDFs of {uncertain_pdf.label} at {points.q:g} GeV."
    return table(columns, caption, show)


def plot_pdf_observable_correlations(
    pdf_observable_correlation_table: pd.DataFrame,
    observable: Observable,
    uncertain_pdf: PdfSet,
    window: Window,
    axes: Axes,
) -> list[Plot]:
    """That correlation for up to six evenly spread bins, one figure a flavour."""
    points = window.on([uncertain_pdf])
    bins = observable.on([uncertain_pdf], window.extrapolate).bins
    by_bin = pdf_observable_correlation_table.filter(regex=r"^bin_\d+$").to_numpy().T
    rho = by_bin.reshape(len(bins), len(points.flavours), len(points.x))
    drawn = evenly(len(bins), _MOST_BINS_DRAWN).tolist()

    def curves(row: int) -> list[Curve]:
        return [Curve(bins.describe(bin_), points.x, rho[bin_, row], n, dash=n) for n, bin_ in enumerate(drawn)]

    caption = f"correlation with {observable.label}, for {uncertain_pdf.label}."
    return per_flavour(points, axes, caption, "correlation with the observable", curves, **CORRELATION_AXIS)


def _s_correlation(observable: Observable, pair: Pairing, samples: int, seed: int, extrapolate: bool) -> Correlation:
    """The correlation of each bin between replicas of the two fits that saw the same data."""
    matching = pair.matching()
    first, second = matching.select([observable.values(pdf, extrapolate) for pdf in pair.sets])
    return matching.correlation(first, second, samples, seed)


def prediction_s_correlation_table(
    observable: Observable, pair: Pairing, bootstrap_samples: int, seed: int, extrapolate: bool
) -> pd.DataFrame:
    """The S-correlation of each bin between the fits of a pair, with its 1σ bootstrap error.

    Columns: bin and its VARIABLES, rho, rho_error, replicas.
    """
    observable = observable.on(pair.sets, extrapolate)
    result = _s_correlation(observable, pair, bootstrap_samples, seed, extrapolate)
    replicas = len(pair.matching().numbers)
    columns = {"rho": result.rho, "rho_error": result.error, "replicas": replicas}
    return table(
        observable.bins.index() | columns,
        f"{observable.label}: S-correlation of {pair.label} over {replicas} replicas, with its 1σ bootstrap error.",
        [*bin_labels(observable.bins), Number("rho", r"$\rho$", error="rho_error")],
    )


def plot_prediction_s_correlations(
    observable: Observable,
    pairs: list[Pairing],
    bootstrap_samples: int,
    seed: int,
    axes: Axes,
    extrapolate: bool,
) -> Plot | Panels:
    """That S-correlation for all pairs."""
    observable = observable.on([pdf for pair in pairs for pdf in pair.sets], extrapolate)
    bins = observable.bins
    curves = []
    for position, pair in enumerate(pairs):
        result = _s_correlation(observable, pair, bootstrap_samples, seed, extrapolate)
        style = {"dash": position, **binned(bins)}
        curves.append(error_band(pair.label, bins.centres, result.rho, 2 * result.error, position, **style))
    caption = "S-correlation, with 2σ bootstrap bands."
    plot = over_bins(observable, "", caption, "S-correlation", curves, axes, ymax=1.05, reference=0)
    return on_real_axes(plot, bins, axes)


_MOST_ELLIPSE_AXES = 4
_ELLIPSE_RADIUS = np.sqrt(-2 * np.log(1 - 0.6827))  # in σ: within it lie 68% of a Gaussian in two dimensions


def _ellipse(pdf: PdfSet, values: Array) -> Array:
    """[coordinate, point] around the 68% region of `values` [member, coordinate]."""
    deviations = pdf.errors.deviations(values)
    variances, directions = np.linalg.eigh(deviations.T @ deviations)
    root = (directions * np.sqrt(np.maximum(variances, 0))) @ directions.T
    angles = np.linspace(0, 2 * np.pi, 121)
    return np.asarray(pdf.errors.central(values)[:, None] + _ELLIPSE_RADIUS * root @ [np.cos(angles), np.sin(angles)])


def plot_prediction_ellipses(observables: list[Observable], pdfs: list[PdfSet], extrapolate: bool) -> list[Plot]:
    """Each set's 68% region for two predictions: the bins of `observables`. Three or four give a figure a pair."""
    applied = [observable.for_sets(pdfs, extrapolate) for observable in observables]
    names = [
        observable.label if len(observable.bins) == 1 else f"{observable.label}, bin {number}"
        for observable, _ in applied
        for number in observable.bins.index().get("bin", range(len(observable.bins)))
    ]
    if not 2 <= len(names) <= _MOST_ELLIPSE_AXES:
        raise InputError(
            f"Ellipses need `observables` with 2 to {_MOST_ELLIPSE_AXES} bins in all, not {len(names)}. A formula such "
            "as `sum(p)` or `p[0]` makes one bin of many.",
            "observables",
        )
    plots = []
    for pair in combinations(range(len(names)), 2):
        curves = []
        for position, pdf in enumerate(pdfs):
            pdf.require_uncertainty()
            values = np.hstack([own[position] for _, own in applied])[:, pair]
            x, y = _ellipse(pdf, values)
            curves.append(Curve(pdf.label, x, y, position, dash=position, style="outline"))
        x_name, y_name = (names[index] for index in pair)
        caption = f"{y_name} against {x_name}: the regions that hold 68% of each set's PDF uncertainty."
        plots.append(Plot(f"{pair[0] + 1}_{pair[1] + 1}", "", caption, x_name, y_name, tuple(curves), margin=0.05))
    return plots
