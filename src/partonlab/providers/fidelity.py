"""Judging reduced sets in detail. `pdf` is the reduced set; its prior is the set it was compressed from, or `prior`."""

from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd

from partonlab.arrays import Array, ratio
from partonlab.config.productions.scales import Reduction
from partonlab.engine.registry import collect
from partonlab.methods.compression import error_function, fidelity, sample
from partonlab.methods.compression.base import Compression
from partonlab.methods.compression.fidelity import MEASURES, Summary
from partonlab.methods.compression.quantities.survey import unseen_x
from partonlab.observables import integrals
from partonlab.observables.base import Observable
from partonlab.observables.luminosity import Luminosity
from partonlab.plots.description import Bundle, Curve, Panels, Plot
from partonlab.plots.series import Axes, Bands, per_flavour
from partonlab.providers import comparison, predictions
from partonlab.report.blocks import Note, table
from partonlab.report.columns import Label, Number
from partonlab.sets.base import PdfSet
from partonlab.sets.derived import DerivedSet, LinearSet
from partonlab.sets.window import Limit, Window

reductions = collect("reduction", ("pdfs",))

_HEADINGS = {
    "mean": r"Mean / $\sigma$",
    "sigma": r"$\sigma$ (relative)",
    "skewness": "Skewness",
    "kurtosis": "Kurtosis",
    "correlation": "Correlations",
}
_AXIS_LABELS = {
    "mean": "RMS error of the mean / σ",
    "sigma": "RMS relative error of σ",
    "correlation": "RMS error of correlations",
}
_SET_COLUMNS: list[Label | Number] = [Label("set", "Set"), Label("size", "Size")]
_SCALE_COLUMN = Label("Q", "$Q$ (GeV)")
_LEAST_LUMINOSITY_SCALE = 20.0  # in GeV: a set that ends below it has no luminosities to show
_GREY = 7  # a position in the style's cycle of colours


def _summaries(reduction: Reduction, q: float) -> tuple[Summary, Summary]:
    """The prior and the reduced set, for every parton up to b at x that no optimiser sees."""
    x = unseen_x(reduction.domain)
    elements = sample.partons(reduction.prior, heaviest=5)
    prior = sample.evaluate(reduction.prior, elements, x, [q])
    reduced = sample.evaluate(reduction.reduced, elements, x, [q])
    kept = sample.informative(reduction.prior, prior)
    return Summary(reduction.prior.errors, prior[:, kept]), Summary(reduction.reduced.errors, reduced[:, kept])


def _beside_random(prior: Summary, reduced: Summary, trials: int, seed: int) -> dict[str, dict[str, float]]:
    """For each of MEASURES, the reduced set's RMS error and the spread of that of random subsets."""
    errors = fidelity.errors_against(prior, reduced)
    by_chance = fidelity.random_subset_errors(prior, reduced.errors.count, trials, seed)
    return {
        measure: {"error": error, "random_low": low, "random_median": median, "random_high": high}
        for measure, error, (low, median, high) in zip(MEASURES, errors, by_chance.T, strict=True)
    }


def fidelity_table(reduction: Reduction, random_subsets: int, seed: int) -> pd.DataFrame:
    """RMS errors of means, σ, skewness, kurtosis and correlations, beside those of random subsets of the same size."""
    rows = [
        {"Q": q, "measure": measure} | errors
        for q in reduction.scales
        for measure, errors in _beside_random(*_summaries(reduction, q), random_subsets, seed).items()
    ]
    caption = (
        f"RMS errors of the flavours of {reduction.reduced.label} against {reduction.prior.label}, at x that no "
        "optimiser sees, beside the median and 68% interval for random subsets."
    )
    show: list[Label | Number] = [
        _SCALE_COLUMN,
        Label("measure", "Error of", _HEADINGS),
        Number("error", "This set", digits=2),
        Number("random_median", "Random subsets", interval=("random_low", "random_high")),
    ]
    return table(rows, caption, show)


def fidelity_summary_table(reductions: list[Reduction]) -> pd.DataFrame:
    """Those errors for all of `pdfs`, one row a set and scale."""
    rows = []
    for reduction in reductions:
        for q in reduction.scales:
            errors = fidelity.errors_against(*_summaries(reduction, q))
            rows.append(reduction.about | {"Q": q} | dict(zip(MEASURES, errors, strict=True)))
    show = [*_SET_COLUMNS, _SCALE_COLUMN, *(Number(name, heading, decimals=3) for name, heading in _HEADINGS.items())]
    return table(rows, "RMS errors of the flavours of each set against its prior.", show)


def _error_function(reduction: Reduction, seed: int) -> tuple[float, float]:
    """The reduced set's, and the median of random subsets'; NaN unless both sets are equally weighted replicas."""
    prior = reduction.prior
    reduced = reduction.reduced
    are_plain_replicas = all(pdf.kind == "replicas" and not pdf.is_weighted for pdf in (prior, reduced))
    if not are_plain_replicas or reduced.errors.count >= prior.errors.count:
        return np.nan, np.nan
    domain = reduction.domain
    x = error_function.X_GRID[domain.holds_x(error_function.X_GRID)]
    q = min(max(error_function.SCALE, domain.qmin), domain.qmax)
    whole = sample.evaluate(prior, error_function.partons(prior), x, [q])
    chosen = sample.evaluate(reduced, error_function.partons(prior), x, [q])
    kept = sample.informative(prior, whole).any(axis=1)
    function = error_function.ErrorFunction(whole[: prior.errors.count + 1, kept], reduced.errors.count, seed)
    return function(reduced.errors.core(chosen)[:, kept]), function.random_median


def error_function_table(reductions: list[Reduction], seed: int) -> pd.DataFrame:
    """The published error function of CMC-PDF, for those of `pdfs` that are equally weighted replicas."""
    rows = []
    for reduction in reductions:
        own, by_chance = _error_function(reduction, seed)
        rows.append(reduction.about | {"error_function": own, "random_median": by_chance})
    show = [*_SET_COLUMNS, Number("error_function", "Error function"), Number("random_median", "Random subsets")]
    return table(rows, "The published error function, which is defined for equally weighted replicas only.", show)


def _at_other_sizes(reduced: PdfSet) -> dict[int, PdfSet]:
    """The same compression to a quarter, half and twice the size, where that is still a compression."""
    if not isinstance(reduced, DerivedSet):
        return {}
    definition = reduced.definition
    if not isinstance(definition.method, Compression) or "size" not in definition.options:
        return {}
    _, largest = definition.method.size_range(definition.sources[0])
    sizes = [round(factor * reduced.errors.count) for factor in (0.25, 0.5, 2)]
    return {
        size: definition.method.build(definition.changed(size=size, tolerance=None))
        for size in sizes
        if 4 <= size <= 0.6 * largest
    }


def plot_fidelity_by_size(reduction: Reduction, random_subsets: int, seed: int) -> list[Plot]:
    """The errors of the same method at other sizes, against random subsets, at the highest of `fidelity_scales`."""
    reduced = reduction.reduced
    q = max(reduction.scales)
    made = {reduced.errors.count: reduced} | _at_other_sizes(reduced)
    sizes = sorted(made)
    prior, _ = _summaries(reduction, q)
    # [size, measure], and [size, percentile, measure].
    errors = np.array([fidelity.errors_against(*_summaries(replace(reduction, reduced=made[n]), q)) for n in sizes])
    by_chance = np.array([fidelity.random_subset_errors(prior, size, random_subsets, seed) for size in sizes])

    x = np.array(sizes, float)
    label = reduced.label if len(made) == 1 else f"the method of {reduced.label}"
    plots = []
    for measure, ylabel in _AXIS_LABELS.items():
        column = MEASURES.index(measure)
        if errors[:, column].max() < 1e-10:  # a Hessian set keeps the mean exactly
            continue
        low, median, high = by_chance[:, :, column].T
        layers = (
            Curve("random subsets (68%)", x, median, _GREY, (low, high), dash=1),
            Curve(label, x, errors[:, column], style="points", owner=reduced.label),
        )
        caption = f"{ylabel} against {reduction.prior.label} at {q:g} GeV, as a function of size."
        plots.append(Plot(measure, reduced.label, caption, "members", ylabel, layers, "log", "log"))
    return plots


def _luminosities(reduction: Reduction, sqrts: float) -> list[Observable]:
    """gg, gq and qq̄ at 12 masses, if the sets reach high enough."""
    if reduction.domain.qmax <= _LEAST_LUMINOSITY_SCALE:
        return []
    lightest = Limit(10, is_default=True)
    heaviest = Limit(sqrts / 3, is_default=True)
    return [Luminosity(channel, sqrts, None, 12, lightest, heaviest, "log") for channel in ("gg", "gq", "qqbar")]


def _described(observable: Observable, name: str) -> str:
    """The observable's name or label, with a luminosity's range of masses."""
    if not isinstance(observable, Luminosity):
        return name
    masses = observable.bins.centres
    return f"{name}, {masses[0]:.0f} to {masses[-1]:.0f} GeV"


def prediction_fidelity_table(
    reductions: list[Reduction],
    observables: list[Observable],
    sqrts: float,
    extrapolate: bool,
    random_subsets: int,
    seed: int,
) -> pd.DataFrame:
    """RMS errors of the mean and σ of three luminosities and of the `observables`, beside those of random subsets."""
    rows = []
    labels = {}
    for reduction in reductions:
        for observable in (*_luminosities(reduction, sqrts), *observables):
            fitted, (of_prior, of_reduced) = observable.for_sets([reduction.prior, reduction.reduced], extrapolate)
            prior = Summary(reduction.prior.errors, of_prior)
            reduced = Summary(reduction.reduced.errors, of_reduced)
            errors = _beside_random(prior, reduced, random_subsets, seed)
            row = reduction.about | {"observable": _described(fitted, fitted.name)}
            labels[row["observable"]] = _described(fitted, fitted.label)
            for measure in ("mean", "sigma"):
                row[measure] = errors[measure]["error"]
                row[f"random_{measure}"] = errors[measure]["random_median"]
            row["worst_sigma"] = pd.Series(np.abs(ratio(reduced.sigma, prior.sigma) - 1)).max()
            rows.append(row)
    show = [
        *_SET_COLUMNS,
        Label("observable", "Observable", labels),
        Number("mean", _HEADINGS["mean"], decimals=3),
        Number("random_mean", "Random subsets", decimals=3),
        Number("sigma", r"$\sigma$", beside="worst_sigma", percent=True, decimals=1),
        Number("random_sigma", "Random subsets", percent=True, decimals=1),
    ]
    caption = "RMS errors of predictions over bins (for σ, the RMS / the worst), beside the median for random subsets."
    return table(rows, caption, show)


def sum_rule_fidelity_table(reductions: list[Reduction]) -> pd.DataFrame:
    """The sum rules of each reduced set beside its prior's, at the lowest of `fidelity_scales`."""
    rows = []
    for reduction in reductions:
        sets = {"prior": reduction.prior, "reduced": reduction.reduced}
        q = min(reduction.scales)
        xmin = max(integrals.lowest_x(pdf, False) for pdf in sets.values())
        values = {name: integrals.sum_rules(pdf, q, False, xmin) for name, pdf in sets.items()}
        for column, rule in enumerate(list(integrals.SUM_RULES)[:3]):
            row: dict[str, Any] = {"set": reduction.reduced.label, "Q": q, "rule": rule}
            for name, pdf in sets.items():
                row[name] = pdf.errors.central(values[name])[column]
                row[f"{name}_sigma"] = pdf.errors.sigma(values[name])[column]
            rows.append(row)
    show: list[Label | Number] = [
        Label("set", "Set"),
        _SCALE_COLUMN,
        Number("reduced", "This set", error="reduced_sigma"),
        Number("prior", "Its prior", error="prior_sigma"),
    ]
    rules = Label("rule", "Sum rule", integrals.SUM_RULE_LABELS)
    return table(rows, "Sum rules, over the range of x that both sets cover.", show, across=rules)


def plot_pdfs_against_prior(reduction: Reduction, fidelity_window: Window, axes: Axes) -> list[Plot]:
    """The reduced set as a ratio to its prior, at the highest of `fidelity_scales`."""
    return comparison.plot_pdfs([reduction.prior, reduction.reduced], fidelity_window, 0, Bands(), axes)


def plot_predictions_against_prior(
    reduction: Reduction, observables: list[Observable], sqrts: float, axes: Axes, extrapolate: bool
) -> list[Plot | Panels]:
    """The `observables`, or else the gg luminosity, as ratios to the prior."""
    sets = [reduction.prior, reduction.reduced]
    plots = []
    for observable in observables or _luminosities(reduction, sqrts)[:1]:
        plot = predictions.plot_predictions(observable, sets, 0, Bands(), axes, extrapolate)
        plots.append(replace(plot, name=observable.name))
    return plots


def plot_clusters(pdf: PdfSet, window: Window, axes: Axes) -> list[Plot] | Note:
    """The prior's replicas coloured by their cluster, for a set made with `method: affinity`."""
    clusters = pdf.recipe.clusters if isinstance(pdf, LinearSet) else None
    if clusters is None:
        return Note(f"{pdf.label} was not made by clustering, so it has no clusters to show.")
    (prior,) = pdf.sources
    points = window.on([pdf])
    values: Array = prior.errors.core(points.values(prior))  # [replica, flavour, x]
    groups = [np.flatnonzero(clusters == cluster) for cluster in range(pdf.errors.count)]

    def bundles(row: int) -> list[Bundle]:
        return [
            Bundle(f"cluster {number + 1}", points.x, values[replicas, row], replicas + 1, number)
            for number, replicas in enumerate(groups)
        ]

    caption = f"the replicas of {prior.label}, coloured by their cluster among {len(groups)}; colours repeat after ten."
    return per_flavour(points, axes, caption, "$xFLAVOUR(x)$", bundles)
