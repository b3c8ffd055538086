"""Judging reduced sets. `pdf` is the reduced set; its prior is the set it was compressed from, or `prior`."""

from collections.abc import Iterator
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
from partonlab.plots.description import Bundle, Curve, Plot
from partonlab.plots.series import Axes, Bands, per_flavour
from partonlab.providers import comparison, predictions
from partonlab.report.blocks import Note, table
from partonlab.sets.base import PdfSet
from partonlab.sets.derived import DerivedSet, LinearSet
from partonlab.sets.lhapdf.layout import Domain
from partonlab.sets.window import Limit, Window

_AXIS_LABELS = {
    "mean": "RMS error of the mean / σ",
    "sigma": "RMS relative error of σ",
    "correlation": "RMS error of correlations",
}
reductions = collect("reduction", ("pdfs",))


def _summaries(reduction: Reduction, q: float) -> tuple[Summary, Summary]:
    sets = reduction.prior, reduction.reduced
    x, elements = (
        unseen_x(Domain.common(pdf.domain for pdf in sets)),
        sample.partons(reduction.prior, 5),
    )
    prior, reduced = (sample.evaluate(pdf, elements, x, [q]) for pdf in sets)
    kept = sample.informative(reduction.prior, prior)
    return Summary(reduction.prior.errors, prior[:, kept]), Summary(reduction.reduced.errors, reduced[:, kept])


def _judged(
    about: dict[str, Any], prior: Summary, reduced: Summary, trials: int, seed: int, measures: tuple[str, ...]
) -> Iterator[dict[str, Any]]:
    errors, random = (
        fidelity.errors_against(prior, reduced),
        fidelity.random_subset_errors(prior, reduced.errors.count, trials, seed),
    )
    for column, measure in enumerate(MEASURES):
        if measure in measures:
            spread = dict(zip(("random_low", "random_median", "random_high"), random[:, column], strict=True))
            yield about | {"measure": measure, "error": errors[column]} | spread


def _about(reduction: Reduction) -> dict[str, Any]:
    return {"set": reduction.reduced.label, "size": reduction.reduced.errors.count}


def fidelity_table(reduction: Reduction, random_subsets: int, seed: int) -> pd.DataFrame:
    """RMS errors of means, σ, skewness, kurtosis and correlations, beside those of random subsets of the same size."""
    rows = [
        row
        for q in reduction.scales
        for row in _judged({"Q": q}, *_summaries(reduction, q), random_subsets, seed, MEASURES)
    ]
    caption = (
        f"RMS errors of {reduction.reduced.label} against {reduction.prior.label}, at x that no optimiser sees, "
        "beside the median and 68% interval for random subsets. The mean's is in units of σ; σ's is relative."
    )
    return table(rows, caption)


def fidelity_summary_table(reductions: list[Reduction]) -> pd.DataFrame:
    """Those errors for all of `pdfs`, one row a set and scale."""
    rows = [
        _about(reduction)
        | {"Q": q}
        | dict(zip(MEASURES, fidelity.errors_against(*_summaries(reduction, q)), strict=True))
        for reduction in reductions
        for q in reduction.scales
    ]
    return table(rows, "RMS errors of each set against its prior. The mean's is in units of σ; σ's is relative.")


def error_function_table(reductions: list[Reduction], seed: int) -> pd.DataFrame:
    """The published error function of CMC-PDF, for those of `pdfs` that are equally weighted replicas."""
    rows = []
    for reduction in reductions:
        prior, reduced, row = (
            reduction.prior,
            reduction.reduced,
            _about(reduction) | {"error_function": np.nan, "random_median": np.nan},
        )
        if (
            all(pdf.kind == "replicas" and pdf.errors.weights is None for pdf in (prior, reduced))
            and reduced.errors.count < prior.errors.count
        ):
            domain = Domain.common([prior.domain, reduced.domain])
            x, q = (
                error_function.X_GRID[domain.holds_x(error_function.X_GRID)],
                min(max(error_function.SCALE, domain.qmin), domain.qmax),
            )
            whole, chosen = (sample.evaluate(pdf, error_function.partons(prior), x, [q]) for pdf in (prior, reduced))
            kept = sample.informative(prior, whole).any(axis=1)
            function = error_function.ErrorFunction(whole[: prior.errors.count + 1, kept], reduced.errors.count, seed)
            row |= {
                "error_function": function(reduced.errors.core(chosen)[:, kept]),
                "random_median": function.random_median,
            }
        rows.append(row)
    return table(rows, "The published error function, which is defined for equally weighted replicas only.")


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
    reduced, prior, q = reduction.reduced, reduction.prior, max(reduction.scales)
    size, summary = reduced.errors.count, _summaries(reduction, q)[0]
    others = _at_other_sizes(reduced)
    sizes = sorted({size, *others})
    made = sorted(({size: reduced} | others).items())
    errors = np.array([fidelity.errors_against(*_summaries(replace(reduction, reduced=pdf), q)) for _, pdf in made])
    random = np.array([fidelity.random_subset_errors(summary, n, random_subsets, seed) for n in sizes])
    plots = []
    for measure, ylabel in _AXIS_LABELS.items():
        column = MEASURES.index(measure)
        if errors[:, column].max() < 1e-10:  # a Hessian set keeps the mean exactly
            continue
        layers = (
            Curve(
                "random subsets (68%)",
                np.array(sizes, float),
                random[:, 1, column],
                7,
                (random[:, 0, column], random[:, 2, column]),
                dash=1,
            ),
            Curve(
                reduced.label if len(made) == 1 else f"the method of {reduced.label}",
                np.array([n for n, _ in made], float),
                errors[:, column],
                style="points",
            ),
        )
        caption = f"{ylabel} against {prior.label} at {q:g} GeV, as a function of size."
        plots.append(Plot(measure, reduced.label, caption, "members", ylabel, layers, "log", "log"))
    return plots


def _luminosities(sqrts: float) -> list[Observable]:
    return [
        Luminosity(channel, sqrts, None, 12, Limit(10, True), Limit(sqrts / 3, True), "log")
        for channel in ("gg", "gq", "qqbar")
    ]


def _described(observable: Observable) -> str:
    is_luminosity = isinstance(observable, Luminosity)
    return observable.name + (
        f", {observable.bins.centres[0]:.0f} to {observable.bins.centres[-1]:.0f} GeV" if is_luminosity else ""
    )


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
    for reduction in reductions:
        sets = reduction.prior, reduction.reduced
        evolved = all(pdf.domain.qmax > 20 for pdf in sets)
        for observable in (*(_luminosities(sqrts) if evolved else ()), *observables):
            fitted, values = observable.for_sets(sets, extrapolate)
            prior, reduced = (Summary(pdf.errors, own) for pdf, own in zip(sets, values, strict=True))
            mean, sigma = _judged({}, prior, reduced, random_subsets, seed, ("mean", "sigma"))
            errors = {
                "mean": mean["error"],
                "random_mean": mean["random_median"],
                "sigma": sigma["error"],
                "random_sigma": sigma["random_median"],
            }
            worst = pd.Series(np.abs(ratio(reduced.sigma, prior.sigma) - 1)).max()
            rows.append(_about(reduction) | {"observable": _described(fitted)} | errors | {"worst_sigma": worst})
    return table(
        rows,
        "RMS errors of predictions over bins, beside the median for random subsets. "
        "The mean's is in units of σ; σ's is relative.",
    )


def sum_rule_fidelity_table(reductions: list[Reduction]) -> pd.DataFrame:
    """The sum rules of each reduced set beside its prior's, at the lowest of `fidelity_scales`."""
    rows = []
    for reduction in reductions:
        sets, q = {"prior": reduction.prior, "reduced": reduction.reduced}, min(reduction.scales)
        xmin = max(integrals.lowest_x(pdf, False) for pdf in sets.values())
        values = {name: integrals.sum_rules(pdf, q, False, xmin) for name, pdf in sets.items()}
        for column, rule in enumerate(list(integrals.SUM_RULES)[:3]):
            row = {"set": reduction.reduced.label, "Q": q, "rule": rule}
            for name, pdf in sets.items():
                row |= {
                    name: pdf.errors.central(values[name])[column],
                    f"{name}_sigma": pdf.errors.sigma(values[name])[column],
                }
            rows.append(row)
    return table(rows, "Sum rules, over the range of x that both sets cover.")


def plot_pdfs_against_prior(reduction: Reduction, fidelity_window: Window, axes: Axes) -> list[Plot]:
    """The reduced set as a ratio to its prior, at the highest of `fidelity_scales`."""
    return comparison.plot_pdfs([reduction.prior, reduction.reduced], fidelity_window, 0, Bands(), axes)


def plot_predictions_against_prior(
    reduction: Reduction, observables: list[Observable], sqrts: float, axes: Axes, extrapolate: bool
) -> list[Plot]:
    """The `observables`, or else the gg luminosity, as ratios to the prior."""
    sets = [reduction.prior, reduction.reduced]
    drawn = observables or (_luminosities(sqrts)[:1] if all(pdf.domain.qmax > 20 for pdf in sets) else [])
    return [replace(predictions.plot_predictions(o, sets, 0, Bands(), axes, extrapolate), name=o.name) for o in drawn]


def plot_clusters(pdf: PdfSet, window: Window, axes: Axes) -> list[Plot] | Note:
    """The prior's replicas coloured by their cluster, for a set made with `method: affinity`."""
    if not isinstance(pdf, LinearSet) or (clusters := pdf.recipe.clusters) is None:
        return Note(f"{pdf.label} was not made by clustering, so it has no clusters to show.")
    (prior,), points = pdf.sources, window.on([pdf])
    values: Array = prior.errors.core(points.values(prior))
    groups = [np.flatnonzero(clusters == cluster) for cluster in range(pdf.errors.count)]
    return per_flavour(
        points,
        axes,
        f"the replicas of {prior.label}, coloured by their cluster among {len(groups)}; colours repeat after ten.",
        "$xFLAVOUR(x)$",
        lambda row: (
            Bundle(f"cluster {n + 1}", points.x, values[members, row], members + 1, n)
            for n, members in enumerate(groups)
        ),
    )
