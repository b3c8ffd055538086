"""Combinations of sets, where `pdf` is made with `combine`, and of their predictions."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np
import pandas as pd

from partonlab import parsers
from partonlab.actions._context import context_of
from partonlab.actions._tables import bin_labels
from partonlab.actions.comparison import compared_sets
from partonlab.arrays import Array, defined_mean, ratio, rms
from partonlab.engine.registry import Key, production, revision
from partonlab.engine.scope import Scope
from partonlab.errors import InputError
from partonlab.methods import averages
from partonlab.methods.averages import WARNING, blue_of, require_enough_replicas
from partonlab.methods.base import COMBINE
from partonlab.methods.combination import (
    CRITERIA,
    Combination,
    Estimates,
    Value,
    agree,
    combination_method,
    require_compatible,
)
from partonlab.methods.pdf4lhc import Pdf4lhc, union_sigma
from partonlab.observables import integrals
from partonlab.observables.base import Observable
from partonlab.parsers import choice, list_of
from partonlab.plots.description import Curve, Panels, Plot
from partonlab.plots.series import Axes, binned, error_band, over_bins, per_flavour
from partonlab.plots.slices import on_real_axes
from partonlab.report.blocks import Note, table
from partonlab.report.columns import Label, Number, flavour_label
from partonlab.sets.base import PdfSet
from partonlab.sets.derived import DerivedSet
from partonlab.sets.fits.pairing import Pairing
from partonlab.sets.flavours import codes_of, flavour
from partonlab.sets.lhapdf.info import number, word
from partonlab.sets.window import Points, Window
from partonlab.statistics import combination as estimators
from partonlab.statistics import distances, moments

KEYS = {
    "methods": Key(
        "The combinations of predictions to show beside pdf4lhc: average, blue.",
        list_of("methods", parsers.text),
        ["pdf4lhc"],
    ),
    "accept": Key(
        "The differences between sets whose predictions are combined regardless.",
        list_of("accept", choice(CRITERIA), 0),
        [],
    ),
}


@production
def combination(pdf: PdfSet) -> DerivedSet:
    """`pdf`, which must be made with `combine`."""
    if not isinstance(pdf, DerivedSet) or pdf.definition.method.operation != COMBINE:
        raise InputError(f"This action needs a set made with `combine`, and {pdf.name} is not one.", "pdf")
    return pdf


@production
def correlated_combination(combination: DerivedSet) -> DerivedSet:
    """That combination, whose method must pair the replicas of its inputs."""
    if not combination.traits.is_correlated:
        raise InputError(
            f"This action needs `method: average` or `method: blue`, and {combination.name} is a union.",
            "pdf",
        )
    if combination.size is not None:
        require_enough_replicas(Pairing(combination.sources, combination.definition["pairing"], combination.name))
    return combination


@production
def combination_methods(scope: Scope, methods: list[str]) -> list[Combination]:
    """Those that the runcard's `methods` name, in the registry's order."""
    offered = context_of(scope).methods.of(COMBINE)
    names = {parsers.parse("methods", parsers.choice(offered), name) for name in methods}
    return [method for name, method in offered.items() if name in names and isinstance(method, Combination)]


@production
def combined_pairing(
    pdfs: list[PdfSet], combination_methods: list[Combination], pairing: str, accept: list[str]
) -> Pairing | None:
    """For combinations of predictions; None when no method that pairs replicas is asked for."""
    compared_sets(pdfs, 0)
    require_compatible(pdfs, accept)
    correlated = [method for method in combination_methods if method.traits.is_correlated]
    if not correlated:
        return None
    paired = Pairing.checked(pdfs, pairing)
    if not any(pdf.sources for pdf in pdfs):  # the replicas of a derived set may take a search to know
        for method in correlated:
            method.require_pairing(paired)
    return paired


_WELL_ABOVE_THRESHOLD = {4: 10.0, 5: 30.0, 6: 1000.0}  # in GeV, by the code of the quark: about six times its mass
_CRITERION_NAMES = {"MCharm": "$m_c$ (GeV)", "MBottom": "$m_b$ (GeV)", "NumFlavors": "flavours in the header"}


def _as_text(value: Value) -> str:
    if value is None:
        return "—"
    return value if isinstance(value, str) else f"{value:.10g}"


def _header_rows(sources: Sequence[PdfSet]) -> list[list[str]]:
    """For each criterion of the theory: its name, each input's value, and a verdict."""
    found = {criterion.description: criterion.values(sources) for criterion in CRITERIA.values()}
    for key in ("MCharm", "MBottom", "NumFlavors"):
        found[key] = [number(pdf.info, key) for pdf in sources]
    rows = []
    for name, values in found.items():
        verdict = "same" if agree(values) else "differs"
        cells = [_as_text(value) for value in values]
        rows.append([name, *cells, "not recorded" if None in values else verdict])
    schemes = [word(pdf.info, "FlavorScheme", "—") for pdf in sources]
    rows.append(["flavour scheme", *schemes, "same" if len(set(schemes)) == 1 else "differs"])
    rows.append(["error type", *(pdf.kind for pdf in sources), ""])
    return rows


def _agreement_rows(sources: Sequence[PdfSet], points: Points) -> list[list[str]]:
    """Whether the inputs' σ lie within a factor of two, and their central values within 2σ, of one another."""
    samples = [(pdf.errors, points.values(pdf)) for pdf in sources]
    sigmas = np.array([errors.sigma(values) for errors, values in samples])
    sizes = [float(defined_mean(share)) for share in ratio(sigmas, sigmas.mean(axis=0))]
    pulls = []
    for own in samples:
        from_others = [distances.pull(own, other) for other in samples if other is not own]
        pulls.append(rms(np.array(from_others)))

    def row(name: str, values: list[float], is_similar: bool) -> list[str]:
        return [name, *(f"{value:.2f}" for value in values), "similar" if is_similar else "differs"]

    return [
        row("σ over the inputs' mean σ", sizes, max(sizes) < 2 * min(sizes)),
        row("RMS pull from the others", pulls, max(pulls) < 2),
    ]


def _away_from_thresholds(region: Window) -> Window:
    """Near its threshold a heavy quark is almost nothing, and tells only what mass each group took."""
    near = {code for code, scale in _WELL_ABOVE_THRESHOLD.items() if region.q < scale}
    kept = [element for element in region.flavours if not {abs(code) for code in codes_of([element])} <= near]
    return replace(region, flavours=tuple(kept) or region.flavours)


@revision(2)
def combination_criteria_table(combination: DerivedSet, region: Window) -> pd.DataFrame:
    """The inputs against the criteria of section 3.1 of the correlation paper.

    Columns: criterion, each SET, verdict.
    """
    sources = combination.sources
    points = _away_from_thresholds(region).on([combination])
    rows = _header_rows(sources) + _agreement_rows(sources, points)
    for name in ("global data set", "functional uncertainty included"):
        rows.append([name, *("—" for _ in sources), "not recorded"])
    frame = pd.DataFrame(rows, columns=["criterion", *(pdf.label for pdf in sources), "verdict"])
    caption = f"The inputs of {combination.label} against the PDF4LHC15 criteria. σ and pulls are for {points}."
    show = [
        Label("criterion", "Criterion", _CRITERION_NAMES),
        *(Label(pdf.label, pdf.label) for pdf in sources),
        Label("verdict", "Verdict"),
    ]
    return table(frame, caption, show if frame.columns.is_unique else ())


_MOST_INPUTS_DRAWN = 4
_SCALING_LABELS = {
    "pdf4lhc": "PDF4LHC",
    "average": "average",
    "blue": "BLUE, Eq. 23",
    "blue_cross_validated": "BLUE, cross-validated",
}


def _points_shown(points: Points) -> list[Label | Number]:
    return [flavour_label(points.flavours), Label("x", "$x$")]


def _uncertainties(combination: DerivedSet, points: Points) -> tuple[Array, dict[str, Array]]:
    """The union's central value, and the σ of the union and of the combination."""
    central, union = union_sigma(combination.sources, [points.values(pdf) for pdf in combination.sources])
    return central, {"sigma_pdf4lhc": union, "sigma": combination.errors.sigma(points.values(combination))}


def combination_uncertainty_table(combination: DerivedSet, window: Window) -> pd.DataFrame:
    """The combination's σ against that of the PDF4LHC combination of the same inputs (Eq. 20).

    Columns: flavour, x, sigma_pdf4lhc, sigma, ratio.
    """
    points = window.on([combination])
    columns = {name: sigma.ravel() for name, sigma in _uncertainties(combination, points)[1].items()}
    columns["ratio"] = ratio(columns["sigma"], columns["sigma_pdf4lhc"])
    return table(
        points.index_columns() | columns,
        f"σ of {combination.label} at {points.q:g} GeV, against the PDF4LHC combination.",
        [
            *_points_shown(points),
            Number("sigma", "σ"),
            Number("sigma_pdf4lhc", "σ of PDF4LHC"),
            Number("ratio", "Ratio"),
        ],
    )


def plot_combination_uncertainties(combination: DerivedSet, window: Window, axes: Axes) -> list[Plot]:
    """The relative uncertainty of the combination, of the PDF4LHC one, and of up to four inputs (Figs. 8 and 9)."""
    points = window.on([combination])
    central, sigmas = _uncertainties(combination, points)
    drawn = [
        ("PDF4LHC combination (Eq. 20)", None, sigmas["sigma_pdf4lhc"]),
        (f"{combination.label} ({combination_method(combination).title})", combination.label, sigmas["sigma"]),
    ]
    if len(combination.sources) <= _MOST_INPUTS_DRAWN:
        drawn += [(pdf.label, pdf.label, pdf.errors.sigma(points.values(pdf))) for pdf in combination.sources]
    return per_flavour(
        points,
        axes,
        f"the uncertainty of {combination.label} against the PDF4LHC combination.",
        "σ / central value",
        lambda row: (
            Curve(label, points.x, ratio(sigma[row], np.abs(central[row])), n, dash=n, owner=owner)
            for n, (label, owner, sigma) in enumerate(drawn)
        ),
        denominators=central,
        frame_middle=True,
        ymin=0,
    )


def _partons(combination: DerivedSet, window: Window) -> Points:
    """BLUE's weights belong to the flavour basis, so another basis shows those of the flavours in it."""
    if any(not element.is_parton for element in window.flavours):
        window = replace(
            window,
            flavours=tuple(flavour(code) for code in codes_of(window.flavours) if code in combination.flavours),
        )
    return window.on([combination])


def blue_estimate(correlated_combination: DerivedSet, window: Window) -> estimators.Blue:
    """BLUE for the inputs of a correlated combination: `.weights`, `.variance`, `.cross_validated_variance`."""
    pairing = averages.pairing_of(correlated_combination.definition)
    points = _partons(correlated_combination, window)
    return blue_of([points.values(pdf) for pdf in pairing.sets], pairing)


def _weights(combination: DerivedSet, window: Window) -> tuple[Points, Array]:
    """The points, and the weights [input, flavour, x]."""
    points = _partons(combination, window)
    values = [points.values(pdf) for pdf in combination.sources]
    pairing = averages.pairing_of(combination.definition) if combination.traits.is_correlated else None
    return points, combination_method(combination).input_weights(values, pairing)


def combination_weights_table(combination: DerivedSet, window: Window) -> pd.DataFrame:
    """The weight of each input: Eq. 22 for BLUE, and equal otherwise.

    Columns: flavour, x, weight_N_SET for each input.
    """
    points, weights = _weights(combination, window)
    columns = {
        f"weight_{n}_{pdf.name}": own.ravel()
        for n, (pdf, own) in enumerate(zip(combination.sources, weights, strict=True), 1)
    }
    shown = [Number(name, pdf.label, decimals=2) for name, pdf in zip(columns, combination.sources, strict=True)]
    caption = f"Weights in {combination.label} at {points.q:g} GeV."
    return table(points.index_columns() | columns, caption, [*_points_shown(points), *shown])


def plot_combination_weights(combination: DerivedSet, window: Window, axes: Axes) -> list[Plot]:
    """Those weights, one figure a flavour."""
    points, weights = _weights(combination, window)
    return per_flavour(
        points,
        axes,
        f"the weight of each input of {combination.label}.",
        "weight",
        lambda row: (
            Curve(pdf.label, points.x, weights[n, row], n, dash=n) for n, pdf in enumerate(combination.sources)
        ),
        reference=1 / len(weights),
    )


def blue_variance_table(
    correlated_combination: DerivedSet, window: Window, blue_estimate: estimators.Blue
) -> pd.DataFrame:
    """Eq. 23, which is fitted to the sample that it is evaluated on, beside a leave-one-out variance.

    Columns: flavour, x, variance, cross_validated_variance.
    """
    columns = {
        "variance": blue_estimate.variance.ravel(),
        "cross_validated_variance": blue_estimate.cross_validated_variance.ravel(),
    }
    points = _partons(correlated_combination, window)
    return table(
        points.index_columns() | columns,
        f"BLUE's variance for the inputs of {correlated_combination.label} at {points.q:g} GeV.",
        [
            *_points_shown(points),
            Number("variance", "Variance, Eq. 23"),
            Number("cross_validated_variance", "Cross-validated"),
        ],
    )


def plot_blue_variance(
    correlated_combination: DerivedSet, window: Window, blue_estimate: estimators.Blue, axes: Axes
) -> list[Plot]:
    """Those two as σ, in units of the PDF4LHC combination's."""
    points = _partons(correlated_combination, window)
    union = _uncertainties(correlated_combination, points)[1]["sigma_pdf4lhc"]
    drawn = {
        "BLUE, Eq. 23": blue_estimate.variance,
        "BLUE, cross-validated": blue_estimate.cross_validated_variance,
    }
    return per_flavour(
        points,
        axes,
        "BLUE's σ on the replicas that its weights were fitted to, and on replicas left out.",
        "σ / σ(PDF4LHC)",
        lambda row: (
            Curve(label, points.x, ratio(np.sqrt(v[row]), union[row]), n, dash=n)
            for n, (label, v) in enumerate(drawn.items())
        ),
        reference=1,
        ymin=0,
    )


def combination_scaling_table(correlated_combination: DerivedSet, region: Window) -> pd.DataFrame:
    """How the σ of each method changes as more of the inputs are combined, relative to one input's.

    Columns: sets, pdf4lhc, average, blue, blue_cross_validated.
    """
    pairing = averages.pairing_of(correlated_combination.definition)
    require_enough_replicas(pairing)
    points = region.on(pairing.sets)
    values, matching = points.paired(pairing)
    paired = np.stack(values)  # [input, replica, flavour, x]
    weights = matching.weights
    centrals = np.array([moments.mean(replicas, weights) for replicas in paired])
    sigmas = np.array([moments.sigma(replicas, weights) for replicas in paired])
    rows = []
    for count in range(1, len(paired) + 1):
        blue = estimators.blue(paired[:count], weights)
        found = {
            "pdf4lhc": estimators.union_moments(centrals[:count], sigmas[:count])[1],
            "average": moments.sigma(paired[:count].mean(axis=0), weights),
            "blue": np.sqrt(blue.variance),
            "blue_cross_validated": np.sqrt(blue.cross_validated_variance),
        }
        unit = np.sqrt(np.mean(sigmas[:count] ** 2, axis=0))
        rows.append({"sets": count} | {method: float(defined_mean(ratio(s, unit))) for method, s in found.items()})
    shown = [Number(column, label, decimals=2) for column, label in _SCALING_LABELS.items()]
    caption = f"σ of a combination over the RMS σ of its inputs, averaged over {points}."
    return table(rows, caption, [Label("sets", "Sets combined"), *shown])


def plot_combination_scaling(combination_scaling_table: pd.DataFrame) -> Plot:
    """That table as a figure."""
    frame = combination_scaling_table
    counts = frame["sets"].to_numpy(float)
    layers = tuple(
        Curve(label, counts, frame[column].to_numpy(), n, dash=n)
        for n, (column, label) in enumerate(_SCALING_LABELS.items())
    )
    title = "Uncertainty against the number of sets"
    return Plot("", title, frame.attrs["caption"], "sets combined", "σ / σ of one set", layers, ymin=0)


def sum_rule_violation_table(combination: DerivedSet, whole_range: Window) -> pd.DataFrame:
    """How far a combination is from the sum rules, beside how far its inputs are.

    Columns: rule, violation, sigma, inputs_violation, inputs_sigma.
    """
    q = whole_range.q
    extrapolate = whole_range.extrapolate
    xmin = integrals.lowest_x(combination, extrapolate)
    sets = (combination, *combination.sources)
    rules = [integrals.sum_rules(pdf, q, extrapolate, xmin) for pdf in sets]
    expected = integrals.expectation(combination.info, combination.errors.central(rules[0]))
    found = []
    for pdf, values in zip(sets, rules, strict=True):
        found.append((pdf.errors.central(values) - expected.values, pdf.errors.sigma(values)))
    violation, sigma = found[0]
    inputs_violation, inputs_sigma = np.mean(found[1:], axis=0)
    columns = {
        "rule": list(integrals.SUM_RULES),
        "violation": violation,
        "sigma": sigma,
        "inputs_violation": inputs_violation,
        "inputs_sigma": inputs_sigma,
    }
    caption = f"Sum rules of {combination.label} at {q:g} GeV, from x = {xmin:.3g}: deviations from the rules; "
    caption += expected.remark
    show: list[Label | Number] = [
        Label("rule", "Sum rule", integrals.SUM_RULE_LABELS),
        Number("violation", "The combination", error="sigma"),
        Number("inputs_violation", "Its inputs, on average", error="inputs_sigma"),
    ]
    return table(columns, caption, show)


def correlated_combination_notice(combination: DerivedSet) -> list[Note | pd.DataFrame]:
    """The warning and the table that every report with a correlated combination ends with."""
    ratios = averages.uncertainty_against_union(combination)
    inputs = ", ".join(pdf.name for pdf in combination.sources)
    caption = (
        f"σ of {combination.name} over that of the PDF4LHC combination: "
        f"the median for 0.001 < x < 0.4 at {combination.domain.qmin:g} GeV."
    )
    return [
        Note(
            f"{combination.name} ({combination.definition.method.name} of {inputs}) is {averages.WARNING}.",
            is_warning=True,
        ),
        table(
            {flavour(code).name: [value] for code, value in ratios.items()},
            caption,
            [Number(flavour(code).name, f"${flavour(code).tex}$", decimals=2) for code in ratios],
        ),
    ]


# --- Combining the predictions of several sets, bin by bin.


_UNION = Pdf4lhc()


def _combined(
    values: list[Array], pdfs: list[PdfSet], methods: list[Combination], pairing: Pairing | None
) -> Estimates:
    """The central value and σ by each method. The union comes first, since the others are measured against it."""
    found: Estimates = {}
    for method in (_UNION, *methods):
        found |= method.estimates(pdfs, values, pairing)
    return found


def _caption(pdfs: list[PdfSet], pairing: Pairing | None) -> str:
    warning = f" Each method but pdf4lhc is {WARNING}." if pairing else ""
    return f"{', '.join(pdf.label for pdf in pdfs)} combined bin by bin, with 1σ.{warning}"


def _spelled(estimate: str, methods: list[Combination]) -> str:
    """An estimate's name, which starts with its method's, with that method's title."""
    name, comma, variant = estimate.partition(",")
    titles = {method.name: method.title for method in methods} | {_UNION.name: "PDF4LHC"}
    return f"{titles.get(name, name)}{comma}{variant}"


def combined_predictions_table(
    observable: Observable,
    pdfs: list[PdfSet],
    combination_methods: list[Combination],
    combined_pairing: Pairing | None,
    extrapolate: bool,
) -> pd.DataFrame:
    """The sets' predictions combined bin by bin: as PDF4LHC, and by the other `methods`.

    Columns: method, bin and its VARIABLES, central, sigma, sigma_over_pdf4lhc.
    """
    observable, values = observable.for_sets(pdfs, extrapolate)
    found = _combined(values, pdfs, combination_methods, combined_pairing)
    _, union_sigma = found[_UNION.name]
    frames = []
    for method, (central, sigma) in found.items():
        columns = {"central": central, "sigma": sigma, "sigma_over_pdf4lhc": ratio(sigma, union_sigma)}
        frames.append(pd.DataFrame({"method": method} | observable.bins.index() | columns))
    show: list[Label | Number] = [*bin_labels(observable.bins), Number("central", "Prediction", error="sigma")]
    if len(found) > 1:
        show.append(Number("sigma_over_pdf4lhc", "σ over PDF4LHC's", decimals=2))
    methods = Label("method", "Method", {method: _spelled(method, combination_methods) for method in found})
    caption = f"{observable.label}: {_caption(pdfs, combined_pairing)}"
    return table(pd.concat(frames, ignore_index=True), caption, show, across=methods)


def plot_combined_predictions(
    observable: Observable,
    pdfs: list[PdfSet],
    combination_methods: list[Combination],
    combined_pairing: Pairing | None,
    axes: Axes,
    extrapolate: bool,
) -> Plot | Panels:
    """Those combinations, as ratios to the PDF4LHC one."""
    observable, values = observable.for_sets(pdfs, extrapolate)
    bins = observable.bins
    found = _combined(values, pdfs, combination_methods, combined_pairing)
    unit, _ = found[_UNION.name]
    curves = []
    for position, (method, (central, sigma)) in enumerate(found.items()):
        error = ratio(sigma, np.abs(unit))
        # The CSV file's columns are named after these labels, and there the union goes by its name.
        label = method if position == 0 else _spelled(method, combination_methods)
        curve = error_band(label, bins.centres, ratio(central, unit), error, position, dash=position)
        if position > 0 and len(bins) > 1:  # the bands would all but coincide, so only the first is shaded
            curve = replace(curve, band=None, sigma=error)
        curves.append(replace(curve, **binned(bins)))
    caption = _caption(pdfs, combined_pairing)
    ylabel = "Ratio to the PDF4LHC combination"
    plot = over_bins(observable, "", caption, ylabel, curves, axes, unit, frame_middle=bins.edges is None)
    return on_real_axes(plot, bins, axes)
