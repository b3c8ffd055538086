"""The shape of sets in x: exponents and kinetic energies, with validphys's names.

As in validphys, exponents have their own default x and Q.
"""

from collections.abc import Callable, Iterable
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd

from partonlab.actions._context import limit
from partonlab.actions._figures import Compared, band_figures, member_figures
from partonlab.actions._tables import described, interval_numbers, variation_numbers
from partonlab.arrays import Array
from partonlab.engine.registry import Key, production, reads
from partonlab.engine.scope import Scope
from partonlab.errors import InputError
from partonlab.parsers import fraction
from partonlab.plots.description import Curve, Plot
from partonlab.plots.series import Axes, Bands
from partonlab.report.blocks import table
from partonlab.report.columns import Label, Number, flavour_label
from partonlab.sets.base import PdfSet
from partonlab.sets.fits.preprocessing import Preprocessing, preprocessing_of
from partonlab.sets.flavours import Flavour
from partonlab.sets.window import Limit, Window
from partonlab.statistics import shapes

KEYS = {
    "x_alpha": Key("The x at which the asymptotic α is tabulated, or the set's lowest if not given.", fraction, 1e-6),
    "x_beta": Key("The end of the x grid at whose last point the asymptotic β is tabulated.", fraction, 0.9),
    "x1_alpha": Key("The smaller x that sets the next range of α, or the set's lowest if not given.", fraction, 1e-6),
    "x2_alpha": Key("The larger x that sets it.", fraction, 1e-3),
    "x1_beta": Key("The smaller x that sets the next range of β.", fraction, 0.65),
    "x2_beta": Key("The larger x that sets it.", fraction, 0.95),
}


_SCALE = 1.65  # GeV, at which NNPDF's fits are parametrised
_SMALL_X = (1e-6, 1e-3)
_LARGE_X = (0.6, 0.9)
_EFFECTIVE_POINTS = 200
_ASYMPTOTIC_POINTS = 100
_FEWEST_POINTS = 3  # for a derivative of second order


def _given_or(scope: Scope, key: str, name: str, default: Any) -> Any:
    """The runcard's value of a key, or else a default that is not the key's usual one."""
    return scope[key] if scope.has(key) else scope.session.defaults.get(f"{name}.{key}", default)


def _window(scope: Scope, flavours: tuple[Flavour, ...], low: Limit, high: Limit, count: int, spacing: str) -> Window:
    q = _given_or(scope, "Q0", "exponents", _SCALE)
    return Window(flavours, q, None, low, high, count, spacing, scope["extrapolate"], q_is_default=not scope.has("Q0"))


def _plotted(scope: Scope, flavours: tuple[Flavour, ...], exponent: str, count: int) -> Window:
    """The window of a figure of α, which is logarithmic at small x, or of β, which is linear at large x."""
    low, high = _SMALL_X if exponent == "alpha" else _LARGE_X
    xmin = limit(scope, "xmin", _given_or(scope, "xmin", exponent, low))
    xmax = limit(scope, "xmax", _given_or(scope, "xmax", exponent, high))
    return _window(scope, flavours, xmin, xmax, count, "log" if exponent == "alpha" else "linear")


def _effective_points(scope: Scope) -> int:
    count: int = _given_or(scope, "npoints", "effective", _EFFECTIVE_POINTS)
    return count


def _asymptotic_points(scope: Scope) -> int:
    count: int = _given_or(scope, "npoints", "asymptotic", _ASYMPTOTIC_POINTS)
    _require_enough_for_derivative(count, "npoints")
    return count


def _require_enough_for_derivative(count: int, key: str) -> None:
    if count < _FEWEST_POINTS:
        raise InputError(f"A derivative needs at least {_FEWEST_POINTS} values of x, and `{key}` gives {count}.", key)


_PLOTTED_KEYS = ("Q0", "xmin", "xmax", "npoints", "extrapolate")


@production
@reads(*_PLOTTED_KEYS)
def alpha_eff_window(scope: Scope, elements: tuple[Flavour, ...]) -> Window:
    return _plotted(scope, elements, "alpha", _effective_points(scope))


@production
@reads(*_PLOTTED_KEYS)
def beta_eff_window(scope: Scope, elements: tuple[Flavour, ...]) -> Window:
    return _plotted(scope, elements, "beta", _effective_points(scope))


@production
@reads(*_PLOTTED_KEYS)
def alpha_asy_window(scope: Scope, elements: tuple[Flavour, ...]) -> Window:
    return _plotted(scope, elements, "alpha", _asymptotic_points(scope))


@production
@reads(*_PLOTTED_KEYS)
def beta_asy_window(scope: Scope, elements: tuple[Flavour, ...]) -> Window:
    return _plotted(scope, elements, "beta", _asymptotic_points(scope))


@production
def derivative_window(window: Window) -> Window:
    """The usual window, if a derivative can be taken along its x."""
    if window.xgrid is None:
        _require_enough_for_derivative(window.npoints, "npoints")
        return window
    _require_enough_for_derivative(len(window.xgrid), "xgrid")
    if not (np.diff(window.xgrid) > 0).all():
        raise InputError("A derivative needs an `xgrid` that increases.", "xgrid")
    return window


def _require_order(low_key: str, low: float, high_key: str, high: float) -> None:
    if low >= high:
        raise InputError(f"{low_key} ({low:g}) must be below {high_key} ({high:g}).", low_key)


@production
@reads("Q0", "npoints", "extrapolate")
def alpha_table_window(scope: Scope, elements: tuple[Flavour, ...], x_alpha: float) -> Window:
    """The grid at whose first point the asymptotic α is tabulated."""
    _, end = _SMALL_X
    _require_order("x_alpha", x_alpha, "the end of its grid", end)
    return _window(scope, elements, limit(scope, "x_alpha", x_alpha), Limit(end), _asymptotic_points(scope), "log")


@production
@reads("Q0", "npoints", "extrapolate")
def beta_table_window(scope: Scope, elements: tuple[Flavour, ...], x_beta: float) -> Window:
    """The grid at whose last point the asymptotic β is tabulated."""
    start, _ = _LARGE_X
    if x_beta <= start:
        raise InputError(f"x_beta ({x_beta:g}) must be above the start of its grid ({start:g}).", "x_beta")
    return _window(scope, elements, Limit(start), limit(scope, "x_beta", x_beta), _asymptotic_points(scope), "linear")


def _range_window(scope: Scope, flavours: tuple[Flavour, ...], exponent: str) -> Window:
    """Two values of x, at each set's lowest scale, which for a fit is the one at which it was parametrised."""
    first = f"x1_{exponent}"
    second = f"x2_{exponent}"
    _require_order(first, scope[first], second, scope[second])
    low = limit(scope, first, scope[first])
    high = limit(scope, second, scope[second])
    return Window(flavours, 0, None, low, high, 2, "linear", scope["extrapolate"], q_is_default=True, includes_end=True)


@production
@reads("x1_alpha", "x2_alpha", "extrapolate")
def alpha_range_window(scope: Scope, elements: tuple[Flavour, ...]) -> Window:
    return _range_window(scope, elements, "alpha")


@production
@reads("x1_beta", "x2_beta", "extrapolate")
def beta_range_window(scope: Scope, elements: tuple[Flavour, ...]) -> Window:
    return _range_window(scope, elements, "beta")


@production
def fitted_preprocessing(pdf: PdfSet) -> list[Preprocessing]:
    """What the runcard of the fit `pdf` says of its exponents."""
    found = preprocessing_of(pdf)
    if not found:
        raise InputError(
            f"{pdf.name} is not an n3fit fit whose filter.yml lists `fitting: basis`, so it has no previous exponents. "
            "next_effective_exponents_table needs only a set.",
            "pdf",
        )
    return found


@production
@reads("x1_alpha", "x2_alpha", "extrapolate")
def fitted_alpha_window(scope: Scope, fitted_preprocessing: list[Preprocessing]) -> Window:
    return _range_window(scope, tuple(entry.flavour for entry in fitted_preprocessing), "alpha")


@production
@reads("x1_beta", "x2_beta", "extrapolate")
def fitted_beta_window(scope: Scope, fitted_preprocessing: list[Preprocessing]) -> Window:
    return _range_window(scope, tuple(entry.flavour for entry in fitted_preprocessing), "beta")


_EXPONENT = Label("exponent", "Exponent", {"alpha": r"$\alpha$", "beta": r"$\beta$"})
_RANGE_DASHES = {"previous": 2, "next": 3}  # dotted and dash-dotted
_SINGLET_SECTOR = ("Sigma", "g")


def _along_x(pdfs: list[PdfSet], window: Window, function: Callable[[Array, Array], Array], ylabel: str) -> Compared:
    """A function of x and x·f, for each set."""
    points = window.on(pdfs)
    return Compared(pdfs, points, [function(points.x, points.values(pdf)) for pdf in pdfs], ylabel)


def _kinetic_energies(pdfs: list[PdfSet], window: Window, reference: int | None) -> tuple[Compared, str]:
    """The kinetic energies, and how a caption starts."""
    compared = _along_x(pdfs, window, shapes.kinetic_energy, "Kinetic energy of $xFLAVOUR(x)$")
    what = rf"$\sqrt{{1+(\partial xf/\partial\ln x)^2}}$ from differences between {len(compared.points.x)} points; "
    return compared.relative_to(reference), what


def plot_pdfs_kinetic_energy(
    pdfs: list[PdfSet], derivative_window: Window, reference_position: int | None, bands: Bands, axes: Axes
) -> list[Plot]:
    """The kinetic energy √(1 + (∂xf/∂ln x)²), which shows wiggles, with 68% bands; one figure a flavour."""
    compared, what = _kinetic_energies(pdfs, derivative_window, reference_position)
    return band_figures(compared, bands, axes, what)


def plot_pdfreplicas_kinetic_energy(
    pdfs: list[PdfSet], derivative_window: Window, reference_position: int | None, axes: Axes
) -> list[Plot]:
    """The kinetic energy of every member."""
    compared, what = _kinetic_energies(pdfs, derivative_window, reference_position)
    return member_figures(compared, axes, what)


def plot_pdfs_mixed_kinetic_energy(
    pdfs: list[PdfSet],
    derivative_window: Window,
    reference_position: int | None,
    positions_as_replicas: frozenset[int],
    bands: Bands,
    axes: Axes,
) -> list[Plot]:
    """The kinetic energy, member by member for the sets in `mixband_as_replicas` and as a band for the others."""
    compared, what = _kinetic_energies(pdfs, derivative_window, reference_position)
    return band_figures(compared, bands, axes, what, positions_as_replicas)


def plot_alpha_asy(
    pdfs: list[PdfSet], alpha_asy_window: Window, reference_position: int | None, bands: Bands, axes: Axes
) -> list[Plot]:
    """The asymptotic exponent α = −∂ln|xf|/∂ln x; by default for 1e-6 < x < 1e-3 at 1.65 GeV."""
    compared = _along_x(pdfs, alpha_asy_window, shapes.asymptotic_alpha, r"$\alpha_a$ of $FLAVOUR$")
    what = r"the asymptotic exponent $-\partial\ln|xf|/\partial\ln x$; "
    return band_figures(compared.relative_to(reference_position), bands, axes, what)


def plot_beta_asy(
    pdfs: list[PdfSet], beta_asy_window: Window, reference_position: int | None, bands: Bands, axes: Axes
) -> list[Plot]:
    """The asymptotic exponent β = ∂ln|xf|/∂ln(1 − x); by default for 0.6 < x < 0.9 at 1.65 GeV."""
    compared = _along_x(pdfs, beta_asy_window, shapes.asymptotic_beta, r"$\beta_a$ of $FLAVOUR$")
    what = r"the asymptotic exponent $\partial\ln|xf|/\partial\ln(1-x)$; "
    return band_figures(compared.relative_to(reference_position), bands, axes, what)


def _by_flavour(flavours: Iterable[Flavour], alpha: dict[str, Array], beta: dict[str, Array]) -> dict[str, Array]:
    """The columns of a table with two rows a flavour, from those of each exponent."""
    names = [element.name for element in flavours]
    index = {"flavour": np.repeat(names, 2), "exponent": np.tile(["alpha", "beta"], len(names))}
    return index | {name: np.column_stack([alpha[name], beta[name]]).ravel() for name in alpha}


def asymptotic_exponents_table(pdf: PdfSet, alpha_table_window: Window, beta_table_window: Window) -> pd.DataFrame:
    """The asymptotic α at `x_alpha`, and β at the last point before `x_beta`, with σ and the 68% interval.

    Columns: flavour, exponent, x, mean, std, low, high, and with α_s members sigma_alphas, sigma_total.
    """
    small = alpha_table_window.on([pdf])
    large = beta_table_window.on([pdf])

    def columns(x: float, exponents: Array) -> dict[str, Array]:
        low, high = pdf.errors.band(exponents)
        return {"x": np.full_like(low, x), **described(pdf, exponents, extremes=False), "low": low, "high": high}

    alpha = columns(small.x[0], shapes.asymptotic_alpha(small.x, small.values(pdf))[..., 0])
    beta = columns(large.x[-1], shapes.asymptotic_beta(large.x, large.values(pdf))[..., -1])
    show: list[Label | Number] = [
        flavour_label(small.flavours),
        _EXPONENT,
        Label("x", "$x$"),
        Number("mean", "Value", error="std"),
        *variation_numbers(),
        *interval_numbers(),
    ]
    caption = rf"Asymptotic exponents of {pdf.label} at {small.q:g} GeV: locally, $xf\sim x^{{-\alpha}}$ or "
    caption += rf"$(1-x)^\beta$. The derivatives are differences on grids of {len(small.x)} points."
    return table(_by_flavour(small.flavours, alpha, beta), caption, show)


def _next_ranges(pdf: PdfSet, window: Window, exponent: str) -> Array:
    """[flavour, low and high]: the range of an exponent that n3fit's next iteration would be given."""
    points = window.on([pdf])
    if exponent == "beta":
        return shapes.next_beta_range(pdf.errors, shapes.effective_beta(points.x, points.densities(pdf)))
    alphas = shapes.effective_alpha(points.x, points.densities(pdf))
    is_singlet = np.array([element.name in _SINGLET_SECTOR for element in points.flavours])
    return shapes.next_alpha_range(pdf.errors, alphas, is_singlet)


def _range_lines(pdf: PdfSet, position: int, x: Array, which: str, ends: Iterable[float]) -> list[Curve]:
    """The ends of a range as horizontal lines, the lower first. They share one entry of the legend."""
    label = f"{pdf.label}: {which} range"
    dash = _RANGE_DASHES[which]
    return [
        Curve(label, x[[0, -1]], np.full(2, end), position, dash=dash, owner=pdf.label)
        for end in ends
        if not np.isnan(end)
    ]


def _effective_figures(
    exponent: str, pdfs: list[PdfSet], window: Window, ranges: Window, reference: int | None, bands: Bands, axes: Axes
) -> list[Plot]:
    """The effective α or β and, unless they are ratios, the ranges that a fit had and that the next one would get."""
    points = window.on(pdfs)
    function = shapes.effective_alpha if exponent == "alpha" else shapes.effective_beta
    values = [function(points.x, points.densities(pdf)) for pdf in pdfs]
    compared = Compared(pdfs, points, values, rf"$\{exponent}_e$ of $FLAVOUR$").relative_to(reference)
    divisor = r"\ln(1/x)" if exponent == "alpha" else r"\ln(1-x)"
    figures = band_figures(compared, bands, axes, rf"the effective exponent $\ln|f|/{divisor}$; ")
    if reference is not None:
        return figures
    lines: list[list[Curve]] = [[] for _ in points.flavours]
    for position, pdf in enumerate(pdfs):
        previous = {entry.flavour: getattr(entry, exponent) for entry in preprocessing_of(pdf)}
        following = _next_ranges(pdf, ranges, exponent)
        for row, element in enumerate(points.flavours):
            if element in previous:
                lines[row] += _range_lines(pdf, position, points.x, "previous", previous[element])
            lines[row] += _range_lines(pdf, position, points.x, "next", following[row])
    return [replace(figure, layers=(*figure.layers, *own)) for figure, own in zip(figures, lines, strict=True)]


def plot_alpha_eff(
    pdfs: list[PdfSet],
    alpha_eff_window: Window,
    alpha_range_window: Window,
    reference_position: int | None,
    bands: Bands,
    axes: Axes,
) -> list[Plot]:
    """The effective exponent α = ln|f|/ln(1/x), by default for 1e-6 < x < 1e-3 at 1.65 GeV, with its next range.

    For an n3fit fit, the figure also shows the range that the fit was given.
    """
    return _effective_figures("alpha", pdfs, alpha_eff_window, alpha_range_window, reference_position, bands, axes)


def plot_beta_eff(
    pdfs: list[PdfSet],
    beta_eff_window: Window,
    beta_range_window: Window,
    reference_position: int | None,
    bands: Bands,
    axes: Axes,
) -> list[Plot]:
    """The effective exponent β = ln|f|/ln(1 − x), by default for 0.6 < x < 0.9 at 1.65 GeV, with its ranges."""
    return _effective_figures("beta", pdfs, beta_eff_window, beta_range_window, reference_position, bands, axes)


def _range_columns(flavours: Iterable[Flavour], which: str, alphas: Array, betas: Array) -> dict[str, Array]:
    """From the ranges [flavour, low and high] of each exponent."""
    names = (f"{which}_min", f"{which}_max")
    return _by_flavour(flavours, dict(zip(names, alphas.T, strict=True)), dict(zip(names, betas.T, strict=True)))


def _ranges_table(columns: dict[str, Array], flavours: Iterable[Flavour], caption: str) -> pd.DataFrame:
    show: list[Label | Number] = [flavour_label(flavours), _EXPONENT]
    ends = [
        Number(f"{which}_{end}", f"{which.capitalize()} {end}.", digits=4)
        for which in ("previous", "next")
        for end in ("min", "max")
    ]
    return table(columns, caption, [*show, *ends])


def next_effective_exponents_table(
    uncertain_pdf: PdfSet, alpha_range_window: Window, beta_range_window: Window
) -> pd.DataFrame:
    """The ranges of the preprocessing exponents that n3fit's next iteration would be given.

    Columns: flavour, exponent, next_min, next_max.
    """
    pdf = uncertain_pdf
    small = alpha_range_window.on([pdf])
    large = beta_range_window.on([pdf])
    alphas = _next_ranges(pdf, alpha_range_window, "alpha")
    betas = _next_ranges(pdf, beta_range_window, "beta")
    caption = (
        f"Next preprocessing ranges for {pdf.label}: twice the 68% interval of the effective exponents at {small.q:g} "
        f"GeV, at x = {small.x[0]:g} and {small.x[1]:g} for α, and at {large.x[0]:g} and {large.x[1]:g} for β."
    )
    return _ranges_table(_range_columns(small.flavours, "next", alphas, betas), small.flavours, caption)


def previous_effective_exponents_table(pdf: PdfSet, fitted_preprocessing: list[Preprocessing]) -> pd.DataFrame:
    """The ranges of the preprocessing exponents in an n3fit fit's runcard.

    Columns: flavour, exponent, previous_min, previous_max.
    """
    flavours = [entry.flavour for entry in fitted_preprocessing]
    alphas = np.array([entry.alpha for entry in fitted_preprocessing])
    betas = np.array([entry.beta for entry in fitted_preprocessing])
    columns = _range_columns(flavours, "previous", alphas, betas)
    return _ranges_table(columns, flavours, f"The preprocessing ranges that {pdf.label} was given.")


def effective_exponents_table(
    uncertain_pdf: PdfSet,
    fitted_preprocessing: list[Preprocessing],
    fitted_alpha_window: Window,
    fitted_beta_window: Window,
) -> pd.DataFrame:
    """The previous and the next ranges of an n3fit fit, side by side, for the flavours that it fitted.

    Columns: flavour, exponent, previous_min, previous_max, next_min, next_max.
    """
    previous = previous_effective_exponents_table(uncertain_pdf, fitted_preprocessing)
    following = next_effective_exponents_table(uncertain_pdf, fitted_alpha_window, fitted_beta_window)
    columns = {name: frame[name].to_numpy() for frame in (previous, following) for name in frame}
    caption = f"{previous.attrs['caption']} {following.attrs['caption']}"
    return _ranges_table(columns, fitted_alpha_window.flavours, caption)
