"""Arguments that are put together from several keys while the runcard is checked."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np

from partonlab.combination.correlated import require_enough_replicas
from partonlab.combination.criteria import require_compatible
from partonlab.engine.scope import Scope
from partonlab.errors import InputError, did_you_mean
from partonlab.observables.base import Observable
from partonlab.plots.series import Axes, Bands
from partonlab.providers.context import context_of, limit, open_luminosity
from partonlab.sets.base import PdfSet
from partonlab.sets.derived import DerivedSet
from partonlab.sets.flavours import DEFAULTS, Flavour, flavour
from partonlab.sets.layout import Domain
from partonlab.sets.pairing import Pairing
from partonlab.sets.window import Limit, Window
from partonlab.sets.writing import check_set_name


def elements(scope: Scope, flavours: list[str] | None, basis: str) -> tuple[Flavour, ...]:
    try:
        names = flavours or scope.session.defaults.get(f"flavours.{basis}", DEFAULTS[basis])
        return tuple(flavour(name, basis) for name in names)
    except InputError as error:
        raise InputError(error.message, "flavours") from None


def window(
    scope: Scope,
    elements: tuple[Flavour, ...],
    Q0: float,
    xgrid: list[float] | None,
    xmin: float,
    xmax: float,
    npoints: int,
    scale: str,
    extrapolate: bool,
) -> Window:
    depths = [depth for key in ("xmin", "xmax", "npoints") if (depth := scope.depth(key)) is not None]
    overruled = bool(depths) and min(depths) < (scope.depth("xgrid") or 0)
    listed = tuple(xgrid) if xgrid and not overruled else None
    return Window(
        elements,
        Q0,
        listed,
        limit(scope, "xmin", xmin),
        limit(scope, "xmax", xmax),
        npoints,
        scale,
        extrapolate,
    )


def region(scope: Scope, elements: tuple[Flavour, ...], Q0: float, x_range: list[float], extrapolate: bool) -> Window:
    """A coarse grid over the range in which results are averaged."""
    return Window(
        elements,
        Q0,
        None,
        limit(scope, "x_range", x_range[0]),
        limit(scope, "x_range", x_range[1]),
        40,
        "log",
        extrapolate,
    )


def whole_range(elements: tuple[Flavour, ...], Q0: float, extrapolate: bool) -> Window:
    """For integrals, which choose their own x."""
    return Window(elements, Q0, None, Limit(1e-6, True), Limit(1, True), 2, "log", extrapolate)


def axes(xscale: str | None, ymin: float | None, ymax: float | None) -> Axes:
    if ymin is not None and ymax is not None and ymin >= ymax:
        raise InputError(f"ymin ({ymin:g}) must be below ymax ({ymax:g}).", "ymin")
    return Axes(xscale, ymin, ymax)


def _position(pdfs: Sequence[PdfSet], which: int | str, key: str) -> int:
    if isinstance(which, int):
        if not 1 <= which <= len(pdfs):
            raise InputError(f"{key}: {which} is not a position among the {len(pdfs)} sets, which count from 1.", key)
        return which - 1
    for names in (
        [pdf.files.request if pdf.files else pdf.name for pdf in pdfs],
        [p.name for p in pdfs],
        [p.label for p in pdfs],
    ):
        if which in names:
            return names.index(which)
    raise InputError(f"{key}: '{which}' is not one of the sets.{did_you_mean(which, [pdf.name for pdf in pdfs])}", key)


def reference_position(pdfs: list[PdfSet], normalize_to: int | str | None) -> int | None:
    return None if normalize_to is None else _position(pdfs, normalize_to, "normalize_to")


def bands(
    pdfs: list[PdfSet], pdfs_noband: list[int | str] | None, show_mc_errors: bool, legend_stat_labels: bool
) -> Bands:
    return Bands(
        frozenset(_position(pdfs, which, "pdfs_noband") for which in pdfs_noband or ()),
        show_mc_errors,
        legend_stat_labels,
    )


def compared_sets(pdfs: list[PdfSet], reference_position: int | None) -> list[tuple[PdfSet, PdfSet]]:
    """Each set with the reference, which is the first by default."""
    if len(pdfs) < 2:
        raise InputError("A comparison needs at least two `pdfs`.", "pdfs")
    for pdf in pdfs:
        pdf.require_uncertainty()
    reference = reference_position or 0
    return [(pdf, pdfs[reference]) for position, pdf in enumerate(pdfs) if position != reference]


def pulled_sets(scope: Scope) -> list[tuple[PdfSet, PdfSet]]:
    """validphys takes them from `pdfs_list`, a list of namespaces with two `pdfs` each."""
    if scope.depth("pdfs_list") is None:
        return compared_sets(scope["pdfs"], reference_position(scope["pdfs"], scope["normalize_to"]))
    scope["normalize_to"]  # validphys needs it, but a pull is the same either way round
    return [(b, a) for inner in scope.enter("pdfs_list") for a, b in compared_sets(inner["pdfs"], 0)]


def uncertain_pdf(pdf: PdfSet) -> PdfSet:
    pdf.require_uncertainty()
    return pdf


def refits(scope: Scope) -> list[Pairing]:
    if not scope.has("methodologies"):
        return [pair for pair in scope["pairs"] if pair.why_not_refits() is None]
    groups: list[Pairing] = scope["methodologies"]
    for group in groups:
        if group.mode == "verified" and (reason := group.why_not_refits()):
            message = f"{group.label} are not independent refits of one methodology: {reason}."
            raise InputError(f"{message} To treat them as such regardless, set `pairing: replica_id`.", "methodologies")
    return groups


def scanned_scales(scope: Scope, pair: Pairing, Q0_scan: list[float], extrapolate: bool) -> list[float]:
    domain = Domain.common(pdf.domain for pdf in pair.sets)
    if scope.depth("Q0_scan") is None:
        return [q for q in Q0_scan if domain.holds_q(q)] or [domain.qmin]
    _require_scales(pair.sets, Q0_scan, extrapolate, "Q0_scan")
    return Q0_scan


def _require_scales(sets: Sequence[PdfSet], scales: Sequence[float], extrapolate: bool, key: str) -> None:
    try:
        for pdf in sets:
            for q in scales:
                pdf.domain.require(pdf.name, np.array([pdf.domain.xmax]), q, extrapolate)
    except InputError as error:
        raise InputError(error.message, key) from None


def luminosity(
    scope: Scope,
    lumi_channel: str,
    sqrts: float,
    y_cut: float | None,
    nbins_m: int,
    mxmin: float,
    mxmax: float | None,
    scale: str,
) -> Observable:
    return open_luminosity(scope)


def combination(pdf: PdfSet) -> DerivedSet:
    if not isinstance(pdf, DerivedSet) or pdf.definition.operation != "combine":
        raise InputError(f"This action needs a set made with `combine`, and {pdf.name} is not one.", "pdf")
    return pdf


def correlated_combination(combination: DerivedSet) -> DerivedSet:
    if combination.definition.method == "pdf4lhc":
        raise InputError(
            f"This action needs `method: average` or `method: blue`, and {combination.name} is a union.",
            "pdf",
        )
    if combination.size is not None:
        require_enough_replicas(Pairing(combination.sources, combination.definition["pairing"], combination.name))
    return combination


def combined_pairing(pdfs: list[PdfSet], methods: list[str], pairing: str, accept: list[str]) -> Pairing | None:
    """For combinations of predictions; None when only the union, which pairs nothing, is asked for."""
    compared_sets(pdfs, 0)
    require_compatible(pdfs, accept)
    if set(methods) == {"pdf4lhc"}:
        return None
    paired = Pairing.checked(pdfs, pairing)
    if "blue" in methods and not any(pdf.sources for pdf in pdfs):
        require_enough_replicas(paired)
    return paired


@dataclass(frozen=True)
class Reduction:
    reduced: PdfSet
    prior: PdfSet
    scales: tuple[float, ...]


def reduction(scope: Scope, pdf: PdfSet, prior: PdfSet | None, fidelity_scales: list[float]) -> Reduction:
    if prior is None:
        if not isinstance(pdf, DerivedSet) or pdf.definition.operation != "compress":
            raise InputError(f"{pdf.name} was not made here with `compress`, so give its `prior`.", "pdf")
        prior = pdf.sources[0]
    for each in (pdf, prior):
        each.require_uncertainty()
    domain = Domain.common([pdf.domain, prior.domain])
    if scope.depth("fidelity_scales") is None:
        fidelity_scales = np.unique(np.clip(fidelity_scales, domain.qmin, domain.qmax)).tolist()
    _require_scales([pdf, prior], fidelity_scales, False, "fidelity_scales")
    return Reduction(pdf, prior, tuple(fidelity_scales))


def fidelity_window(reduction: Reduction, window: Window) -> Window:
    return replace(window, q=max(reduction.scales))


@dataclass(frozen=True)
class Destination:
    pdf: PdfSet
    folder: Path


def destination(scope: Scope, pdf: PdfSet, set_name: str | None) -> Destination:
    context, name = context_of(scope), check_set_name(set_name or pdf.name)
    if any(isinstance(part, DerivedSet) and part.definition.method == "blue" for part in pdf.ancestry()):
        raise InputError(
            f"{pdf.name} cannot be written: BLUE's weights depend on flavour, x and scale, so the result obeys neither the "
            "sum rules nor DGLAP evolution and is no PDF set. Use `method: pdf4lhc`, or combine at the level of observables."
        )
    if pdf.domain.qmin == pdf.domain.qmax:
        raise InputError(f"{pdf.name} cannot be written: it exists at one scale only. Run evolven3fit and postfit.")
    method = pdf.definition.method if isinstance(pdf, DerivedSet) else None
    has_twin = method in ("affinity", "weighted") or (method is None and pdf.errors.weights is not None)
    has_twin |= method == "average" and any(part.sources or part.errors.weights is not None for part in pdf.sources)
    for taken, key in [(name, pdf.key), *[(f"{name}_hessian", f"twin of {pdf.key}")] * has_twin]:
        clashes = (
            other for other, its in context.written_sets.items() if other.lower() == taken.lower() and its != key
        )
        if next(clashes, None):
            raise InputError(f"Two different sets would both be written as {taken}. Give one another `set_name`.")
        context.written_sets[taken] = key
    return Destination(pdf.labelled(name), context.output.staging / "sets" / name)
