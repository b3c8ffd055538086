"""Comparing sets, with validphys's names."""

from collections.abc import Callable

import numpy as np

from partonlab.arrays import Array, ratio
from partonlab.plots.description import Bundle, Curve, Plot
from partonlab.plots.series import Axes, Bands, over_x, per_flavour
from partonlab.sets.base import PdfSet
from partonlab.sets.window import Points, Window
from partonlab.statistics import distances

_Couples = list[tuple[PdfSet, PdfSet]]


def _in_units(pdfs: list[PdfSet], points: Points, reference: int | None) -> tuple[list[Array], str]:
    """Every set's values, divided by the reference's central value if there is one, and the axis label."""
    values = [points.values(pdf) for pdf in pdfs]
    if reference is None:
        return values, "$xFLAVOUR(x)$"
    unit = pdfs[reference].errors.central(values[reference])
    return [ratio(array, unit) for array in values], f"Ratio to {pdfs[reference].label}"


def plot_pdfs(
    pdfs: list[PdfSet], window: Window, reference_position: int | None, bands: Bands, axes: Axes
) -> list[Plot]:
    """Central values with 68% bands, and ±1σ dashed; one figure a flavour."""
    points = window.on(pdfs)
    is_ratio = reference_position is not None
    values, ylabel = _in_units(pdfs, points, reference_position)
    return per_flavour(
        points,
        axes,
        f"central values and 68% bands{', as ratios' if is_ratio else ''}.",
        ylabel,
        lambda row: (bands.curve(pdf, n, points.x, values[n][:, row]) for n, pdf in enumerate(pdfs)),
        frame_middle=is_ratio,
    )


def plot_pdf_uncertainties(
    pdfs: list[PdfSet], window: Window, reference_position: int | None, axes: Axes
) -> list[Plot]:
    """The 1σ uncertainties: absolute, or relative to the central value of `normalize_to`."""
    points = window.on(pdfs)
    values, _ = _in_units(pdfs, points, reference_position)
    sigmas = [pdf.errors.sigma(members) for pdf, members in zip(pdfs, values, strict=True)]
    return per_flavour(
        points,
        axes,
        "1σ uncertainties.",
        "σ of $xFLAVOUR(x)$" if reference_position is None else f"σ / {pdfs[reference_position].label}",
        lambda row: (Curve(pdf.label, points.x, sigmas[n][row], n, dash=n) for n, pdf in enumerate(pdfs)),
        frame_middle=reference_position is not None,
        ymin=0,
    )


def plot_pdfreplicas(pdfs: list[PdfSet], window: Window, reference_position: int | None, axes: Axes) -> list[Plot]:
    """Every replica or error member, with the central value."""
    points = window.on(pdfs)
    values, ylabel = _in_units(pdfs, points, reference_position)

    def layers(row: int) -> list[Curve | Bundle]:
        members = []
        centres = []
        for n, pdf in enumerate(pdfs):
            curves = values[n][:, row]
            if pdf.errors.count:
                numbers = np.arange(1, pdf.errors.count + 1)
                members.append(Bundle(pdf.label, points.x, pdf.errors.core(curves), numbers, n))
            centres.append(Curve(f"{pdf.label}: central", points.x, pdf.errors.central(curves), n))
        return [*members, *centres]

    return per_flavour(points, axes, "all members.", ylabel, layers, frame_middle=reference_position is not None)


def plot_flavours(pdf: PdfSet, window: Window, axes: Axes) -> Plot:
    """All flavours of one set in one figure, the gluon divided by 10."""
    points = window.on([pdf])
    all_values = points.values(pdf)
    layers = []
    for row, flavour in enumerate(points.flavours):
        values = all_values[:, row]
        label = f"${flavour.tex}$"
        if flavour.name == "g":
            values = values / 10
            label = "$g/10$"
        layers.append(Curve(label, points.x, pdf.errors.central(values), row, pdf.errors.band(values), dash=row))
    return over_x(
        "",
        f"{pdf.label} at {points.q:g} GeV",
        f"The flavours of {pdf.label}, with 68% bands.",
        "$xf(x)$",
        layers,
        points,
        axes,
    )


def _separations(
    couples: _Couples, window: Window, measure: Callable[[distances.Sample, distances.Sample], Array]
) -> tuple[Points, list[tuple[str, Array]]]:
    """The points that all the sets cover and, for each couple, its label and the measure [flavour, x]."""
    points = window.on(pdf for couple in couples for pdf in couple)
    found = []
    for a, b in couples:
        separation = measure((a.errors, points.values(a)), (b.errors, points.values(b)))
        found.append((f"{a.label} – {b.label}", separation))
    return points, found


def plot_pdf_pulls(pulled_sets: _Couples, window: Window, axes: Axes) -> list[Plot]:
    """Differences of central values in units of the combined σ, for `pdfs` or validphys's `pdfs_list`."""
    points, pulls = _separations(pulled_sets, window, distances.pull)
    return per_flavour(
        points,
        axes,
        "difference of central values over the combined σ.",
        "Pull",
        lambda row: (Curve(label, points.x, values[row], n, dash=n) for n, (label, values) in enumerate(pulls)),
        ymin=0,
    )


def _distance_plots(
    couples: _Couples, points: Points, found: list[tuple[str, Array]], axes: Axes, of: str
) -> list[Plot]:
    """One figure a couple, with a curve for each flavour."""
    return [
        over_x(
            pdf.name,
            f"{label} at {points.q:g} GeV",
            f"{label}: distances between {of}. They are of order 1 for samples of one distribution.",
            f"Distance between {of}",
            (
                Curve(f"${flavour.tex}$", points.x, values[row], row, dash=row)
                for row, flavour in enumerate(points.flavours)
            ),
            points,
            axes,
            ymin=0,
        )
        for (pdf, _), (label, values) in zip(couples, found, strict=True)
    ]


def plot_pdfdistances(compared_sets: _Couples, window: Window, axes: Axes) -> list[Plot]:
    """Differences of central values in units of their sampling error, one figure a set (Fig. 3)."""
    points, found = _separations(compared_sets, window, distances.mean_distance)
    return _distance_plots(compared_sets, points, found, axes, "central values")


def plot_pdfvardistances(compared_sets: _Couples, window: Window, axes: Axes) -> list[Plot]:
    """Differences of variances in units of their sampling error, one figure a set (Fig. 3)."""
    points, found = _separations(compared_sets, window, distances.variance_distance)
    return _distance_plots(compared_sets, points, found, axes, "variances")
