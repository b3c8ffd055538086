"""Comparing sets, with validphys's names."""

from collections.abc import Callable

from partonlab.actions._figures import (
    band_figures,
    band_remarks,
    compared_values,
    member_figures,
    plain_band,
    position_among,
)
from partonlab.actions._tables import without_mean, without_uncertainty
from partonlab.arrays import Array
from partonlab.engine.registry import production, reads, revision
from partonlab.engine.scope import Scope
from partonlab.errors import InputError
from partonlab.plots.description import Curve, Plot
from partonlab.plots.series import Axes, Bands, over_x, per_flavour
from partonlab.sets.base import PdfSet
from partonlab.sets.window import Points, Window
from partonlab.statistics import distances


@production
def reference_position(pdfs: list[PdfSet], normalize_to: int | str | None) -> int | None:
    """The position among `pdfs` of the set to divide by, if there is one."""
    return None if normalize_to is None else position_among(pdfs, normalize_to, "normalize_to")


@production
def compared_sets(pdfs: list[PdfSet], reference_position: int | None) -> list[tuple[PdfSet, PdfSet]]:
    """Each set with the reference, which is the first by default."""
    if len(pdfs) < 2:
        raise InputError("A comparison needs at least two `pdfs`.", "pdfs")
    for pdf in pdfs:
        pdf.require_uncertainty()
    reference = reference_position or 0
    return [(pdf, pdfs[reference]) for position, pdf in enumerate(pdfs) if position != reference]


@production
@reads("pdfs", "normalize_to")
def pulled_sets(scope: Scope) -> list[tuple[PdfSet, PdfSet]]:
    """validphys takes them from `pdfs_list`, a list of namespaces with two `pdfs` each."""
    if scope.depth("pdfs_list") is None:
        return compared_sets(scope["pdfs"], reference_position(scope["pdfs"], scope["normalize_to"]))
    scope["normalize_to"]  # validphys needs it, but a pull is the same either way round
    couples = []
    for inner in scope.enter("pdfs_list"):
        couples += [(first, other) for other, first in compared_sets(inner["pdfs"], 0)]
    return couples


@production
def positions_as_replicas(pdfs: list[PdfSet], mixband_as_replicas: list[int | str]) -> frozenset[int]:
    """The positions among `pdfs` of the sets that a mixed figure draws member by member."""
    return frozenset(position_among(pdfs, which, "mixband_as_replicas") for which in mixband_as_replicas)


_Couples = list[tuple[PdfSet, PdfSet]]
_VARIATION_LABELS = {"sigma_alphas": r"$\alpha_s$", "sigma_parameters": "parameters", "sigma_total": "combined"}


@revision(2)
def plot_pdfs(
    pdfs: list[PdfSet], window: Window, reference_position: int | None, bands: Bands, axes: Axes
) -> list[Plot]:
    """Central values with 68% bands, and ±1σ dashed; one figure a flavour."""
    compared = compared_values(pdfs, window.on(pdfs))
    return band_figures(compared.relative_to(reference_position), bands, axes)


def plot_pdfs_mixed(
    pdfs: list[PdfSet],
    window: Window,
    reference_position: int | None,
    positions_as_replicas: frozenset[int],
    bands: Bands,
    axes: Axes,
) -> list[Plot]:
    """Like plot_pdfs, but the sets in `mixband_as_replicas` are drawn member by member."""
    compared = compared_values(pdfs, window.on(pdfs))
    return band_figures(compared.relative_to(reference_position), bands, axes, as_members=positions_as_replicas)


@revision(2)
def plot_pdfreplicas(pdfs: list[PdfSet], window: Window, reference_position: int | None, axes: Axes) -> list[Plot]:
    """Every replica or error member, with the central value."""
    compared = compared_values(pdfs, window.on(pdfs))
    return member_figures(compared.relative_to(reference_position), axes)


@revision(2)
def plot_pdf_uncertainties(
    pdfs_with_some_uncertainty: list[PdfSet], window: Window, reference_position: int | None, axes: Axes
) -> list[Plot]:
    """The 1σ uncertainties: absolute, or relative to the central value of `normalize_to`.

    A set with α_s variations gets three curves: its PDF, α_s and combined uncertainties.
    """
    pdfs = pdfs_with_some_uncertainty
    points = window.on(pdfs)
    compared = compared_values(pdfs, points).relative_to(reference_position)
    with_means = [compared.with_means(position) for position in range(len(pdfs))]
    has_parts = any(pdf.errors.variations for pdf in pdfs)  # then dashes tell the parts apart, not the sets

    def layers(row: int) -> list[Curve]:
        curves = []
        for n, pdf in enumerate(pdfs):
            values = with_means[n][:, row]
            if not pdf.errors.is_defined:
                continue
            curves.append(Curve(pdf.label, points.x, pdf.errors.sigma(values), n, dash=0 if has_parts else n))
            for step, (name, sigma) in enumerate(pdf.errors.variation_columns(values).items(), 1):
                label = f"{pdf.label}: {_VARIATION_LABELS[name]}"
                curves.append(Curve(label, points.x, sigma, n, dash=step, owner=pdf.label))
        return curves

    return per_flavour(
        points,
        axes,
        f"1σ PDF uncertainties.{without_uncertainty(pdfs)}",
        "σ of $xFLAVOUR(x)$" if reference_position is None else f"σ / {pdfs[reference_position].label}",
        layers,
        denominators=compared.unit,
        frame_middle=reference_position is not None,
        ymin=0,
    )


@revision(2)
def plot_flavours(pdf: PdfSet, window: Window, axes: Axes) -> Plot:
    """All flavours of one set in one figure, the gluon divided by 10."""
    points = window.on([pdf])
    all_values, has_no_mean = points.members(pdf)
    layers = []
    for row, flavour in enumerate(points.flavours):
        values = all_values[:, row]
        label = f"${flavour.tex}$"
        if flavour.name == "g":
            values = values / 10
            label = f"${flavour.tex}/10$"
        band = plain_band(pdf, row, points.x, values, has_no_mean[row])
        layers.append(Curve(label, points.x, band.y, row, band.band, dash=row))
    return over_x(
        "",
        f"{pdf.label} at {points.q:g} GeV",
        f"The flavours of {pdf.label}, with 68% bands.{band_remarks([pdf])}{without_mean([has_no_mean])}",
        "$xf(x)$" if all(flavour.is_linear for flavour in points.flavours) else "$xf(x)$, or its formula",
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
