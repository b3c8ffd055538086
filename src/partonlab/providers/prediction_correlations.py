"""Correlations of observables."""

from dataclasses import replace

import pandas as pd

from partonlab.arrays import Array, evenly
from partonlab.observables.base import Observable
from partonlab.plots.description import Curve, Heatmap, Plot
from partonlab.plots.series import CORRELATION_AXIS, Axes, binned, error_band, over_bins, per_flavour
from partonlab.report.blocks import table
from partonlab.sets.base import PdfSet
from partonlab.sets.fits.pairing import Pairing
from partonlab.sets.window import Window
from partonlab.statistics.correlation import Correlation, correlation_matrix

_MOST_BINS_DRAWN = 6


def _deviations(observable: Observable, pdf: PdfSet, extrapolate: bool) -> tuple[Observable, Array]:
    observable, (values,) = observable.for_sets([pdf], extrapolate)
    return observable, pdf.errors.deviations(values)


def bin_correlation_table(observable: Observable, uncertain_pdf: PdfSet, extrapolate: bool) -> pd.DataFrame:
    """The PDF-induced correlation between the bins of an observable."""
    observable, deviations = _deviations(observable, uncertain_pdf, extrapolate)
    numbers = pd.Index(observable.bins.index()["bin"].tolist(), name="bin")
    frame = pd.DataFrame(correlation_matrix(deviations, deviations), numbers, numbers)
    return table(frame, f"{observable.label}: correlations between bins, with {uncertain_pdf.label}.")


def plot_bin_correlations(bin_correlation_table: pd.DataFrame, observable: Observable) -> Heatmap:
    """That matrix as a heat map."""
    frame = bin_correlation_table
    return Heatmap(
        "",
        observable.label,
        frame.attrs["caption"],
        "bin",
        "bin",
        frame.to_numpy(),
        frame.index.to_numpy(float),
    )


def pdf_observable_correlation_table(observable: Observable, uncertain_pdf: PdfSet, window: Window) -> pd.DataFrame:
    """The correlation of each bin with each flavour and x."""
    observable, deviations = _deviations(observable, uncertain_pdf, window.extrapolate)
    points = window.on([uncertain_pdf])
    matrix = correlation_matrix(deviations, uncertain_pdf.errors.deviations(points.values(uncertain_pdf)))
    columns = points.index_columns() | {f"bin_{number}": row for number, row in enumerate(matrix, 1)}
    return table(
        columns,
        f"{observable.label}: correlation with the PDFs of {uncertain_pdf.label} at {points.q:g} GeV.",
    )


def plot_pdf_observable_correlations(
    pdf_observable_correlation_table: pd.DataFrame,
    observable: Observable,
    uncertain_pdf: PdfSet,
    window: Window,
    axes: Axes,
) -> list[Plot]:
    """That correlation for up to six evenly spread bins, one figure a flavour."""
    points, bins = window.on([uncertain_pdf]), observable.on([uncertain_pdf], window.extrapolate).bins
    rho = pdf_observable_correlation_table.iloc[:, 2:].to_numpy().T.reshape(-1, len(points.flavours), len(points.x))
    drawn = evenly(len(rho), _MOST_BINS_DRAWN)
    return per_flavour(
        points,
        axes,
        f"correlation with {observable.label}, for {uncertain_pdf.label}.",
        "correlation with the observable",
        lambda row: (Curve(bins.describe(b), points.x, rho[b, row], n, dash=n) for n, b in enumerate(drawn)),
        **CORRELATION_AXIS,
    )


def _s_correlation(observable: Observable, pair: Pairing, samples: int, seed: int, extrapolate: bool) -> Correlation:
    matching = pair.matching()
    a, b = matching.select([observable.values(pdf, extrapolate) for pdf in pair.sets])
    return matching.correlation(a, b, samples, seed)


def prediction_s_correlation_table(
    observable: Observable, pair: Pairing, bootstrap_samples: int, seed: int, extrapolate: bool
) -> pd.DataFrame:
    """The S-correlation of each bin between the fits of a pair, with its 1σ bootstrap error."""
    observable = observable.on(pair.sets, extrapolate)
    result = _s_correlation(observable, pair, bootstrap_samples, seed, extrapolate)
    columns = {"rho": result.rho, "rho_error": result.error, "replicas": len(pair.matching().numbers)}
    return table(
        observable.bins.index() | columns,
        f"{observable.label}: S-correlation of {pair.label}, with its 1σ bootstrap error.",
    )


def plot_prediction_s_correlations(
    observable: Observable,
    pairs: list[Pairing],
    bootstrap_samples: int,
    seed: int,
    axes: Axes,
    extrapolate: bool,
) -> Plot:
    """That S-correlation for all pairs."""
    observable, curves = observable.on([pdf for pair in pairs for pdf in pair.sets], extrapolate), []
    for n, pair in enumerate(pairs):
        result = _s_correlation(observable, pair, bootstrap_samples, seed, extrapolate)
        curves.append(
            replace(
                error_band(pair.label, observable.bins.centres, result.rho, 2 * result.error, n, dash=n),
                **binned(observable.bins),
            )
        )
    return over_bins(
        observable,
        "",
        "S-correlation, with 2σ bootstrap bands.",
        "S-correlation",
        curves,
        axes,
        ymax=1.05,
        reference=0,
    )
