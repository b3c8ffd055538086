"""The main figure of a fidelity report: σ over the prior's σ, with the shift of the centre below it."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from partonlab.arrays import Array, ratio
from partonlab.config.productions.scales import Reduction
from partonlab.methods.compression import judging
from partonlab.methods.compression.fidelity import Summary
from partonlab.methods.compression.judging import Judgement
from partonlab.methods.compression.quantities import series
from partonlab.methods.compression.quantities.measuring import measure
from partonlab.methods.compression.quantities.survey import Slice, Survey
from partonlab.observables.base import Observable
from partonlab.plots.description import Curve, Panel, Panels, Plot
from partonlab.plots.series import Axes, as_panels, at_scale, binned, over_bins, over_x
from partonlab.sets.window import Window

_SIGMA_LABEL = r"$\sigma$ / prior's"
_SHIFT_LABEL = r"shift / $\sigma$"
_CAPTION = (
    "σ of each set over its prior's σ and, below, the shift of its central value in units of the prior's σ. "
    "There is a gap where the prior has no uncertainty, or where a denominator nears zero."
)
# Of the list of quantities: a series's name, the name and title of its panel, and the label and scale of its x axis.
_COLLIDER_PANELS = (
    ("the total $gg$ luminosity", "lumi_gg", "$gg$ luminosity", "$M$ (GeV)", "log"),
    ("the total $Z$ luminosity", "lumi_Z", r"$q\bar{q} \to Z$ luminosity", "$M$ (GeV)", "log"),
    ("the charge ratio of $W$ leptons", "W_leptons", r"$W^+/W^-$ leptons", r"$\eta$", "linear"),
)
# Axes never show less than this much, so that a faithful set looks flat.
_LEAST_SIGMA_RANGE = 0.05
_LEAST_SHIFT_RANGE = 0.1


def _curves(position: int, label: str, x: Array, ratios: Array, shifts: Array, **style: Any) -> tuple[Curve, Curve]:
    """One set's curves for the upper panel and for the lower."""
    upper = Curve(label, x, ratios, position, dash=position, owner=label, **style)
    return upper, replace(upper, y=shifts)


def _range(curves: Sequence[Curve], middle: float, least: float) -> tuple[float, float]:
    """Ends of a y axis that hold all of the curves."""
    values = np.concatenate([curve.y for curve in curves]) - middle
    values = values[np.isfinite(values)]
    return middle + 1.1 * values.min(initial=-least), middle + 1.1 * values.max(initial=least)


def _with_shifts(plot: Plot, shifts: Sequence[Curve]) -> Plot:
    """The plot of σ's ratios, with the shifts below it and a range for each."""
    ratios = [layer for layer in plot.layers if isinstance(layer, Curve)]
    # The ratios may have been moved to stand side by side.
    lower = tuple(replace(curve, y=shift.y) for curve, shift in zip(ratios, shifts, strict=True))
    low, high = _range(lower, 0, _LEAST_SHIFT_RANGE)
    below = Panel(_SHIFT_LABEL, lower, reference=0, ymin=low, ymax=high, name="shift")
    low, high = _range(ratios, 1, _LEAST_SIGMA_RANGE)
    return replace(plot, reference=1, ymin=low, ymax=high, below=below)


def _of_series(judgement: Judgement, position: int) -> tuple[Array, Array]:
    """σ's ratio and the shift at every point of one series; NaN where it has no quantity."""
    quantities = judgement.quantities
    return 1 + quantities.along(position, judgement.sigma_errors), quantities.along(position, judgement.shifts)


def _flavour_plots(reductions: Sequence[Reduction], window: Window, axes: Axes) -> list[Plot]:
    """One for each flavour that has an uncertainty."""
    points = window.on(pdf for reduction in reductions for pdf in (reduction.prior, reduction.reduced))
    # A slice for each, so that a flavour is shown even if it equals another.
    slices = tuple(Slice(series.FLAVOURS, (each,), tuple(points.x.tolist()), points.q) for each in points.flavours)
    survey = Survey(slices, (), ())
    priors = {reduction.prior.fingerprint: reduction.prior for reduction in reductions}
    measured = {key: measure(prior, survey, extrapolate=points.extrapolate) for key, prior in priors.items()}
    judgements = [Judgement.of(measured[each.prior.fingerprint], each.prior, each.reduced) for each in reductions]

    plots = []
    for row, flavour in enumerate(points.flavours):
        pairs = [
            _curves(position, reduction.reduced.label, points.x, *_of_series(judgement, row))
            for position, (reduction, judgement) in enumerate(zip(reductions, judgements, strict=True))
        ]
        ratios, shifts = zip(*pairs, strict=True)
        if any(np.isfinite(curve.y).any() for curve in ratios):
            title = at_scale(flavour.tex, points.q)
            plot = over_x(flavour.file_name, title, _CAPTION, _SIGMA_LABEL, ratios, points, axes, flavour=flavour.tex)
            plots.append(_with_shifts(plot, shifts))
    return plots


def _collider_plots(reductions: Sequence[Reduction], sqrts: float, axes: Axes) -> list[Plot]:
    """Those of _COLLIDER_PANELS that the sets have."""
    judgements = [judging.judge(each.reduced, each.prior, each.scales, sqrts) for each in reductions]
    plots = []
    for series_name, name, title, xlabel, xscale in _COLLIDER_PANELS:
        pairs = []
        for position, (reduction, judgement) in enumerate(zip(reductions, judgements, strict=True)):
            for row, block in enumerate(judgement.quantities.blocks):
                if block.name == series_name and block.kept.any():
                    label = reduction.reduced.label
                    pairs.append(_curves(position, label, block.coordinates, *_of_series(judgement, row)))
        if pairs:
            ratios, shifts = zip(*pairs, strict=True)
            heading = f"{title}, {sqrts / 1000:g} TeV"
            plot = Plot(name, heading, _CAPTION, xlabel, _SIGMA_LABEL, ratios, xscale, **axes.limits())
            plots.append(_with_shifts(plot, shifts))
    return plots


def _observable_plot(reductions: Sequence[Reduction], observable: Observable, axes: Axes, extrapolate: bool) -> Plot:
    observable = observable.on([pdf for each in reductions for pdf in (each.prior, each.reduced)], extrapolate)
    pairs = []
    for position, reduction in enumerate(reductions):
        prior = Summary(reduction.prior.errors, observable.values(reduction.prior, extrapolate))
        reduced = Summary(reduction.reduced.errors, observable.values(reduction.reduced, extrapolate))
        sigma_ratio = ratio(reduced.sigma, prior.sigma)
        shift = judging.cleaned(ratio(reduced.central - prior.central, prior.sigma))
        label = reduction.reduced.label
        pairs.append(_curves(position, label, observable.bins.centres, sigma_ratio, shift, **binned(observable.bins)))
    ratios, shifts = zip(*pairs, strict=True)
    return _with_shifts(over_bins(observable, observable.name, _CAPTION, _SIGMA_LABEL, ratios, axes), shifts)


def plot_sigma_ratios(reductions: list[Reduction], judged_window: Window, sqrts: float, axes: Axes) -> Panels:
    """σ of each of `pdfs` over its prior's σ, with the shift of its central value in units of that σ.

    There is a panel for each of `flavours`, at the highest of `fidelity_scales`, and for three luminosities.
    """
    return as_panels(_flavour_plots(reductions, judged_window, axes) + _collider_plots(reductions, sqrts, axes))


def plot_prediction_sigma_ratios(
    reductions: list[Reduction], observables: list[Observable], axes: Axes, extrapolate: bool
) -> list[Plot]:
    """The same for each of the `observables`, bin by bin."""
    return [_observable_plot(reductions, observable, axes, extrapolate) for observable in observables]
