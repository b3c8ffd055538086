"""Combinations of sets. `pdf` is a set made with `combine`."""

from dataclasses import replace

import numpy as np
import pandas as pd

from partonlab.arrays import Array, defined_mean, ratio
from partonlab.methods.combination import correlated
from partonlab.methods.combination.base import combination_method
from partonlab.methods.combination.blue import blue_of, require_enough_replicas
from partonlab.methods.combination.pdf4lhc import union_sigma
from partonlab.observables import integrals, particles
from partonlab.plots.description import Curve, Plot
from partonlab.plots.series import Axes, per_flavour
from partonlab.report.blocks import Note, table
from partonlab.report.columns import Label, Number, flavour_label
from partonlab.sets.derived import DerivedSet
from partonlab.sets.flavours import codes_of, flavour
from partonlab.sets.window import Points, Window
from partonlab.statistics import combination as estimators
from partonlab.statistics import moments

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
    """The combination's σ against that of the PDF4LHC combination of the same inputs (Eq. 20)."""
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
    pairing = correlated.pairing_of(correlated_combination.definition)
    points = _partons(correlated_combination, window)
    return blue_of([points.values(pdf) for pdf in pairing.sets], pairing)


def _weights(combination: DerivedSet, window: Window) -> tuple[Points, Array]:
    """The points, and the weights [input, flavour, x]."""
    points = _partons(combination, window)
    values = [points.values(pdf) for pdf in combination.sources]
    pairing = correlated.pairing_of(combination.definition) if combination.traits.is_correlated else None
    return points, combination_method(combination).input_weights(values, pairing)


def combination_weights_table(combination: DerivedSet, window: Window) -> pd.DataFrame:
    """The weight of each input: Eq. 22 for BLUE, and equal otherwise."""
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
    """Eq. 23, which is fitted to the sample that it is evaluated on, beside a leave-one-out variance."""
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
    """How the σ of each method changes as more of the inputs are combined, relative to one input's."""
    pairing = correlated.pairing_of(correlated_combination.definition)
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
    """How far a combination is from the sum rules, beside how far its inputs are."""
    q = whole_range.q
    extrapolate = whole_range.extrapolate
    xmin = integrals.lowest_x(combination, extrapolate)
    sets = (combination, *combination.sources)
    rules = [integrals.sum_rules(pdf, q, extrapolate, xmin) for pdf in sets]
    expected = particles.expectation(combination.info, combination.errors.central(rules[0]))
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
    ratios = correlated.uncertainty_against_union(combination)
    inputs = ", ".join(pdf.name for pdf in combination.sources)
    caption = (
        f"σ of {combination.name} over that of the PDF4LHC combination: "
        f"the median for 0.001 < x < 0.4 at {combination.domain.qmin:g} GeV."
    )
    return [
        Note(
            f"{combination.name} ({combination.definition.method.name} of {inputs}) is {correlated.WARNING}.",
            is_warning=True,
        ),
        table(
            {flavour(code).name: [value] for code, value in ratios.items()},
            caption,
            [Number(flavour(code).name, f"${flavour(code).tex}$", decimals=2) for code in ratios],
        ),
    ]
