"""Judging reduced sets.

`pdf` is the reduced set. Its prior is the set that it was compressed from, or `prior`.
"""

from collections.abc import Hashable, Iterator, Sequence
from dataclasses import dataclass, replace
from enum import Enum
from typing import Any

import numpy as np
import pandas as pd

from partonlab import limits
from partonlab.actions._context import open_set
from partonlab.actions._limits import require_scales
from partonlab.actions._specs import set_spec
from partonlab.actions.comparison import plot_pdfs
from partonlab.actions.predictions import plot_predictions
from partonlab.arrays import Array, evenly
from partonlab.engine.registry import Key, collect, production, revision
from partonlab.engine.scope import Scope
from partonlab.errors import InputError
from partonlab.methods.base import COMPRESS
from partonlab.methods.compression import error_function, families, fidelity, quantities, sampled_points
from partonlab.methods.compression.base import Compression, stretch
from partonlab.methods.compression.families import Family, Landmark
from partonlab.methods.compression.fidelity import MEASURES, Errors, Judgement, Summary
from partonlab.methods.compression.quantities import JUDGED_XMAX, FlavourScan, Survey
from partonlab.observables import integrals
from partonlab.observables.base import Observable
from partonlab.observables.luminosity import Luminosity
from partonlab.parsers import integer, list_of, number
from partonlab.plots.description import Curve, MemberCurves, Panel, Panels, Plot
from partonlab.plots.options import as_panels
from partonlab.plots.series import Axes, Bands, at_scale, binned, over_bins, over_x, per_flavour
from partonlab.report.blocks import Note, table
from partonlab.report.columns import Label, Number
from partonlab.report.numbers import percentage, rounded
from partonlab.sets.base import PdfSet
from partonlab.sets.derived import DerivedSet, LinearSet
from partonlab.sets.flavours import flavour
from partonlab.sets.lhapdf.interpolation import Domain
from partonlab.sets.window import Limit, Window

KEYS = {
    "prior": Key(
        "What reduced sets are judged against; by default the set each was compressed from.",
        set_spec,
        None,
        open_set,
    ),
    "random_subsets": Key("The number of random subsets beside a reduced set.", integer(2, limits.RESAMPLES), 50),
    "fidelity_scales": Key(
        "The scales at which reduced sets are judged. Those of the default move into the sets' range.",
        list_of("fidelity_scales", number(0), 1, limits.SCALES),
        [2, 100],
    ),
}


_JUDGED_FLAVOURS = ("g", "u", "s", "dbar-ubar", "s-sbar", "d/u")


@dataclass(frozen=True)
class Reduction:
    """A reduced set, what it is judged against, and the scales of that."""

    reduced: PdfSet
    prior: PdfSet
    scales: tuple[float, ...]

    @property
    def domain(self) -> Domain:
        return Domain.common([self.prior.domain, self.reduced.domain])

    @property
    def about(self) -> dict[str, Any]:
        """The first columns of a table's row."""
        return {"set": self.reduced.label, "size": self.reduced.errors.count}


@production
def reduction(scope: Scope, pdf: PdfSet, prior: PdfSet | None, fidelity_scales: list[float]) -> Reduction:
    """`pdf` with its prior. The default `fidelity_scales` move into the range of both."""
    if prior is None:
        if not isinstance(pdf, DerivedSet) or pdf.definition.method.operation != COMPRESS:
            raise InputError(f"{pdf.name} was not made here with `compress`, so give its `prior`.", "pdf")
        prior = pdf.sources[0]
    for each in (pdf, prior):
        each.require_uncertainty()
    domain = Domain.common([pdf.domain, prior.domain])
    if scope.depth("fidelity_scales") is None:
        fidelity_scales = np.unique(np.clip(fidelity_scales, domain.qmin, domain.qmax)).tolist()
    require_scales([pdf, prior], fidelity_scales, False, "fidelity_scales")
    return Reduction(pdf, prior, tuple(fidelity_scales))


@production
def fidelity_window(reduction: Reduction, window: Window) -> Window:
    """The window at the highest of `fidelity_scales`."""
    return replace(window, q=max(reduction.scales))


@production
def judged_window(
    scope: Scope, window: Window, pdfs: list[PdfSet], prior: PdfSet | None, fidelity_scales: list[float]
) -> Window:
    """The window at the highest scale at which all of `pdfs` are judged.

    It has differences and ratios among its flavours unless the runcard chooses them.
    """
    highest = min(max(reduction(scope, pdf, prior, fidelity_scales).scales) for pdf in pdfs)
    xmax = replace(window.xmax, value=JUDGED_XMAX) if window.xmax.is_default else window.xmax
    window = replace(window, q=highest, xmax=xmax)
    if scope.depth("flavours") is None and scope.depth("basis") is None:
        return replace(window, flavours=tuple(flavour(name) for name in _JUDGED_FLAVOURS))
    return window


# --- The opening of a fidelity report: how far each of `pdfs` can be trusted, on what people compute with it.


_HEADINGS = {
    Family.FLAVOURS: "Flavours",
    Family.COMBINATIONS: "Their combinations",
    Family.LUMINOSITIES: "LHC luminosities",
    Family.SHAPES: "Their ratios and shapes",
    Family.DIS: "DIS",
    Family.DRELL_YAN: "Fixed-target and Tevatron Drell-Yan",
    Family.OBSERVABLES: "Observables",
}
# A set is good for a family if its worst errors are within these, and fair if its RMS errors are within the second
# pair. Each is a relative error of σ, and a shift of the centre in units of σ. Fair is about what 100 random
# replicas give.
_GOOD = (0.10, 1 / 3)
_FAIR = (0.07, 0.15)
_FAIR_CORRELATIONS = 0.1  # RMS
_COVERAGE = "It was judged on those only, through leading-order stand-ins."
_TAIL_QUANTITIES = 150  # of each family


def _own_observables(reduction: Reduction) -> tuple[Sequence[Observable], bool]:
    """Those that the reduced set was made for, and whether they may reach outside its range."""
    if not isinstance(reduction.reduced, DerivedSet):
        return (), False
    options = reduction.reduced.definition.options
    return options.get("observables", ()), options.get("extrapolate", False)


def _judge(reduction: Reduction, observables: Sequence[Observable], sqrts: float, extrapolate: bool) -> Judgement:
    """On the runcard's observables or, if it has none, on the set's own."""
    if not observables:
        observables, extrapolate = _own_observables(reduction)
    return fidelity.judge(reduction.reduced, reduction.prior, reduction.scales, sqrts, observables, extrapolate)


def _judge_survey(reduction: Reduction, sqrts: float) -> Judgement:
    """On flavours and luminosities alone."""
    return fidelity.judge(reduction.reduced, reduction.prior, reduction.scales, sqrts)


def _seen_observables(reduction: Reduction, judgement: Judgement) -> list[Observable]:
    """Those that the set is judged on although it was made for them."""
    own, _ = _own_observables(reduction)
    fingerprints = {observable.fingerprint for observable in own}
    return [observable for observable in judgement.quantities.observables if observable.fingerprint in fingerprints]


def _columns(name: str, errors: Errors) -> dict[str, float]:
    return {f"{name}_rms": errors.rms, f"{name}_worst": errors.worst}


def _shown(name: str, heading: str, **style: Any) -> Number:
    return Number(f"{name}_rms", heading, beside=f"{name}_worst", **style)


@revision(2)
def fidelity_by_family_table(
    reductions: list[Reduction], observables: list[Observable], sqrts: float, extrapolate: bool
) -> pd.DataFrame:
    """One row for each of `pdfs`: the RMS and the worst error of σ in each family of quantities, against its prior.

    The families are flavours, their combinations, LHC luminosities, their ratios and shapes, deep-inelastic
    scattering, Drell-Yan before the LHC, and the `observables`. Further columns give the errors of correlations, and
    the shifts of central values.

    Columns: set, size, and NAME_rms and NAME_worst for flavours, combinations, luminosities, shapes, dis, drell_yan,
    observables, correlations, shift and asymmetric.
    """
    rows = []
    left_out = 0.0
    made_for_them = []
    for reduction in reductions:
        judgement = _judge(reduction, observables, sqrts, extrapolate)
        row = reduction.about
        for family, errors in judgement.by_family(judgement.sigma_errors).items():
            row |= _columns(family.value, errors)
        row |= _columns("correlations", judgement.correlation_errors)
        row |= _columns("shift", Errors.of(judgement.shifts))
        shortfall = fidelity.below_lhapdf(judgement.prior, judgement.reduced.sigma)
        if shortfall is not None:
            row |= _columns("asymmetric", Errors.of(shortfall))
        rows.append(row)
        if _seen_observables(reduction, judgement):
            made_for_them.append(reduction.reduced.label)
        left_out = max(left_out, judgement.quantities.share_left_out)

    names = [*(family.value for family in Family), "correlations", "shift", "asymmetric"]
    order = ["set", "size", *(column for name in names for column in _columns(name, Errors(0, 0)))]
    frame = pd.DataFrame(rows)
    frame = frame[[column for column in order if column in frame]]

    caption = (
        "Each cell is the RMS error / the worst error against the prior, at points that no optimiser saw. "
        "Percentages are relative errors of σ, and errors of correlations are absolute."
    )
    if made_for_them:
        caption += f" Only the observables were seen, in making {' and '.join(made_for_them)}."
    if "asymmetric_rms" in frame:
        caption += (
            " The last column compares σ with the mean of an asymmetric prior's errors up and down, as in LHAPDF."
        )
    if left_out:
        caption += (
            f" {percentage(left_out, 1)} of the points are left out as far from linear in the PDFs, "
            "mostly ratios whose denominators near zero."
        )
    show: list[Label | Number] = [
        Label("set", "Set"),
        Label("size", "Size"),
        *(_shown(family.value, heading, percent=True, decimals=1) for family, heading in _HEADINGS.items()),
        _shown("correlations", "Correlations", decimals=2),
        _shown("shift", r"Shift in $\sigma$", decimals=2),
        _shown("asymmetric", "Against asymmetric errors", percent=True, decimals=1),
    ]
    return table(frame, caption, show)


def _listed(words: Sequence[str]) -> str:
    """As "a, b, and c". Some of the words have an "and" of their own."""
    *first, last = words
    return f"{', '.join(first)}, and {last}" if first else last


class Grade(Enum):
    GOOD = "✓ good"
    FAIR = "~ fair"
    BAD = "✗ do not use"


def _grade(errors: Errors, shift: Errors) -> Grade:
    """From a family's errors of σ, and the shifts of its central values."""
    if errors.worst <= _GOOD[0] and shift.worst <= _GOOD[1]:
        return Grade.GOOD
    return Grade.FAIR if errors.rms <= _FAIR[0] and shift.rms <= _FAIR[1] else Grade.BAD


def fidelity_uses_table(
    reductions: list[Reduction], observables: list[Observable], sqrts: float, extrapolate: bool
) -> pd.DataFrame:
    """Each of `pdfs` against each use: good, fair, or not to be used.

    Columns: set, use, grade.
    """
    rows = []
    for reduction in reductions:
        judgement = _judge(reduction, observables, sqrts, extrapolate)
        shifts = judgement.by_family(judgement.shifts)
        of_sigma = judgement.by_family(judgement.sigma_errors)
        grades = {family.value: _grade(errors, shifts[family]) for family, errors in of_sigma.items()}
        correlations = judgement.correlation_errors
        is_fair = correlations.rms <= _FAIR_CORRELATIONS
        is_good = correlations.worst <= _FAIR_CORRELATIONS
        grades["correlations"] = Grade.GOOD if is_good else Grade.FAIR if is_fair else Grade.BAD
        rows += [
            {"set": reduction.reduced.label, "use": use, "grade": each.name.lower()} for use, each in grades.items()
        ]
    uses = {family.value: family.words[0].upper() + family.words[1:] for family in Family}
    show: list[Label | Number] = [
        Label("use", "Use", uses | {"correlations": "Correlations"}),
        Number("grade", "", names={each.name.lower(): each.value for each in Grade}),
    ]
    caption = (
        f"Good: every σ is within {_GOOD[0]:.0%} of the prior's, and every central value within σ/3. Fair: as 100 "
        "random replicas, with some larger errors. Other uses were not judged."
    )
    return table(rows, caption, show, across=Label("set", "Set"))


def _uses(reduction: Reduction, judgement: Judgement) -> list[str]:
    """Sentences on what the set is good for, fair for, and not to be used for."""
    was_fitted = bool(_seen_observables(reduction, judgement))
    shifts = judgement.by_family(judgement.shifts)

    good = []
    fair = []
    bad = []
    for family, errors in judgement.by_family(judgement.sigma_errors).items():
        words = family.words
        if family is Family.OBSERVABLES:
            words = "the observables (which its optimiser saw)" if was_fitted else "the observables"
        shift = shifts[family]
        grade = _grade(errors, shift)
        if grade is Grade.GOOD:
            good.append((words, errors.worst))
        elif grade is Grade.FAIR:
            fair.append((words, errors.rms, shift.rms))
        elif errors.rms > _FAIR[0]:
            bad.append(f"{words} (σ is off by {percentage(errors.rms)} RMS)")
        else:
            bad.append(f"{words} (the centre is off by {shift.rms:.2f}σ RMS)")
    if judgement.correlation_errors.rms > _FAIR_CORRELATIONS:
        bad.append(f"correlations (off by {judgement.correlation_errors.rms:.2f} RMS)")

    clauses = []
    if good:
        names, worst = zip(*good, strict=True)
        clauses.append(f"is good for {_listed(names)}: every σ is within {max(worst):.1%} of the prior's")
    if fair:
        names, typical, typical_shifts = zip(*fair, strict=True)
        clauses.append(
            f"is fair for {_listed(names)}: with some exceptions, σ is within {max(typical):.1%} and the centre within "
            f"{max(typical_shifts):.2f}σ (RMS)"
        )
    if bad:
        clauses.append(f"should not be used for {_listed(bad)}")
    first, *others = clauses
    return [f"{reduction.reduced.label} {first}.", *(f"It {clause}." for clause in others)]


def _worst_cases(judgement: Judgement) -> list[str]:
    """Sentences on where σ and the centre are furthest from the prior's, unless they are nowhere far."""
    sentences = []
    errors = np.nan_to_num(np.abs(judgement.sigma_errors), nan=np.inf)
    worst = int(errors.argmax())
    if errors[worst] >= 0.0005:
        ratio = 1 + judgement.sigma_errors[worst]
        result = f"σ is {rounded(ratio)} times the prior's" if np.isfinite(ratio) else "a member has no value"
        sentences.append(f"It is worst for {judgement.quantities.described(worst)}, where {result}.")
    shifts = np.nan_to_num(np.abs(judgement.shifts))
    if shifts.max() > _GOOD[1]:
        place = judgement.quantities.described(int(shifts.argmax()))
        sentences.append(f"Its centre is furthest off, by {shifts.max():.2f}σ, for {place}.")
    return sentences


def _limits_of_the_method(reduction: Reduction, judgement: Judgement) -> list[str]:
    """Sentences on the stretch of a Hessian set, and on what it loses of an asymmetric prior."""
    sentences = []
    reduced = reduction.reduced
    if isinstance(reduced, DerivedSet) and isinstance(reduced.definition.method, Compression):
        directions = reduced.definition.method.directions(reduced)
        factor = 1 if directions is None else round(stretch(directions), 2)
        if factor > 1 and reduced.traits.is_linear:
            sentences.append(f"Nothing linear in the PDFs can have over {factor:.2f} times the prior's σ.")
    shortfall = fidelity.below_lhapdf(judgement.prior, judgement.reduced.sigma)
    if shortfall is not None and shortfall.max() > 0:
        sentences.append(
            f"{reduction.prior.label} has asymmetric errors, and σ is on average {shortfall.mean():.1%}, and at worst "
            f"{shortfall.max():.1%}, below those that LHAPDF quotes for it."
        )
    return sentences


@revision(2)
def fidelity_verdict(reduction: Reduction, observables: list[Observable], sqrts: float, extrapolate: bool) -> Note:
    """In words, what the reduced set `pdf` is good for, and where it is worst and by how much."""
    judgement = _judge(reduction, observables, sqrts, extrapolate)
    sentences = _uses(reduction, judgement) + _worst_cases(judgement) + _limits_of_the_method(reduction, judgement)
    return Note(" ".join([*sentences, _COVERAGE]))


def _tails(summary: Summary) -> Array:
    """[lower end of the 95% interval, upper end, or skewness; quantity]."""
    skewness, _ = summary.shape
    return np.vstack([fidelity.interval_ends(summary), skewness])


def _tail_errors(judgement: Judgement, family: Family, trials: int, seed: int) -> dict[str, float]:
    """The columns of `fidelity_tails_table` for one set and family."""
    positions = np.flatnonzero(judgement.quantities.of(family))
    positions = positions[evenly(len(positions), _TAIL_QUANTITIES)]
    prior = judgement.prior.at(positions)
    expected = _tails(prior)
    errors = fidelity.cleaned(_tails(judgement.reduced.at(positions)) - expected)
    subsets = fidelity.random_subsets(prior, judgement.reduced.errors.count, trials, seed)
    by_chance = [fidelity.cleaned(_tails(subset) - expected) for subset in subsets]

    columns: dict[str, float] = {}
    for name, rows in (("interval", slice(0, 2)), ("skewness", slice(2, 3))):
        columns |= _columns(name, Errors.of(errors[rows].ravel()))
        typical = [Errors.of(each[rows].ravel()).rms for each in by_chance]
        columns[f"{name}_random"] = float(np.median(typical)) if typical else np.nan
    return columns


@revision(2)
def fidelity_tails_table(
    reductions: list[Reduction],
    observables: list[Observable],
    sqrts: float,
    extrapolate: bool,
    random_subsets: int,
    seed: int,
) -> pd.DataFrame | None:
    """Errors of the 95% interval and of the skewness, for those of `pdfs` that are replicas of a Monte Carlo prior.

    Columns: set, size, family, interval_rms, interval_worst, interval_random, skewness_rms, skewness_worst,
    skewness_random.
    """
    rows = []
    for reduction in reductions:
        if reduction.reduced.kind == reduction.prior.kind == "replicas":
            judgement = _judge(reduction, observables, sqrts, extrapolate)
            for family in judgement.quantities.families:
                errors = _tail_errors(judgement, family, random_subsets, seed)
                rows.append(reduction.about | {"family": family.value} | errors)
    if not rows:
        return None
    caption = (
        "The tails of the Monte Carlo sets: the RMS error / the worst error against the prior, beside the median RMS "
        f"error of random subsets of the same size, at up to {_TAIL_QUANTITIES} points of each family."
    )
    show: list[Label | Number] = [
        Label("set", "Set"),
        Label("family", "Family", {family.value: family.words.capitalize() for family in Family}),
        _shown("interval", r"Ends of the 95% interval, in $\sigma$", decimals=2),
        Number("interval_random", "Random subsets", decimals=2),
        _shown("skewness", "Skewness", decimals=2),
        Number("skewness_random", "Random subsets", decimals=2),
    ]
    return table(rows, caption, show)


# --- The main figure of a fidelity report: σ over the prior's σ, with the shift of the centre below it.


_SIGMA_LABEL = r"$\sigma$ / prior's"
_SHIFT_LABEL = r"shift / $\sigma$"
_CAPTION = (
    "σ of each set over its prior's σ and, below, the shift of its central value in units of the prior's σ. "
    "There is a gap where the prior has no uncertainty, or where a denominator nears zero."
)
# The name and title of each panel, and the label and scale of its x axis.
_COLLIDER_PANELS = {
    Landmark.GG: ("lumi_gg", "$gg$ luminosity", "$M$ (GeV)", "log"),
    Landmark.QQBAR: ("lumi_Z", r"$q\bar{q} \to Z$ luminosity", "$M$ (GeV)", "log"),
    Landmark.W_CHARGE_RATIO: ("W_leptons", r"$W^+/W^-$ leptons", r"$\eta$", "linear"),
}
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
    slices = tuple(
        FlavourScan(families.FLAVOURS, (each,), tuple(points.x.tolist()), points.q) for each in points.flavours
    )
    survey = Survey(slices, (), ())
    priors = {reduction.prior.fingerprint: reduction.prior for reduction in reductions}
    measured = {key: quantities.measure(prior, survey, extrapolate=points.extrapolate) for key, prior in priors.items()}
    judgements = [Judgement.of(measured[each.prior.fingerprint], each.prior, each.reduced) for each in reductions]

    plots = []
    for row, element in enumerate(points.flavours):
        pairs = [
            _curves(position, reduction.reduced.label, points.x, *_of_series(judgement, row))
            for position, (reduction, judgement) in enumerate(zip(reductions, judgements, strict=True))
        ]
        ratios, shifts = zip(*pairs, strict=True)
        if any(np.isfinite(curve.y).any() for curve in ratios):
            title = at_scale(element.tex, points.q)
            plot = over_x(element.file_name, title, _CAPTION, _SIGMA_LABEL, ratios, points, axes, flavour=element.tex)
            plots.append(_with_shifts(plot, shifts))
    return plots


def _collider_plots(reductions: Sequence[Reduction], sqrts: float, axes: Axes) -> list[Plot]:
    """Those of _COLLIDER_PANELS that the sets have."""
    judgements = [_judge_survey(reduction, sqrts) for reduction in reductions]
    plots = []
    for landmark, (name, title, xlabel, xscale) in _COLLIDER_PANELS.items():
        pairs = []
        for position, (reduction, judgement) in enumerate(zip(reductions, judgements, strict=True)):
            row = judgement.quantities.position_of(landmark)
            if row is not None and judgement.quantities.about(landmark).any():
                x = judgement.quantities.blocks[row].coordinates
                pairs.append(_curves(position, reduction.reduced.label, x, *_of_series(judgement, row)))
        if pairs:
            ratios, shifts = zip(*pairs, strict=True)
            heading = f"{title}, {sqrts / 1000:g} TeV"
            plot = Plot(name, heading, _CAPTION, xlabel, _SIGMA_LABEL, ratios, xscale, **axes.limits())
            plots.append(_with_shifts(plot, shifts))
    return plots


def _observable_plot(reductions: Sequence[Reduction], observable: Observable, axes: Axes, extrapolate: bool) -> Plot:
    observable = observable.on([pdf for each in reductions for pdf in (each.prior, each.reduced)], extrapolate)
    bins = observable.bins
    pairs = []
    for position, reduction in enumerate(reductions):
        measured = quantities.measure(reduction.prior, Survey((), (), ()), [observable], extrapolate)
        numbers = _of_series(Judgement.of(measured, reduction.prior, reduction.reduced), 0)
        pairs.append(_curves(position, reduction.reduced.label, bins.centres, *numbers, **binned(bins)))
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


# --- Further views of the same judgement: by scale, by size and by observable.


reductions = collect("reduction", ("pdfs",))

_MEASURE_HEADINGS = {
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
_LUMINOSITY_ROWS: dict[Hashable, tuple[str, str]] = {
    Landmark.GG: ("lumi_gg", "$gg$ luminosity"),
    Landmark.GQ: ("lumi_gq", "$gq$ luminosity"),
    Landmark.QQBAR: ("lumi_Z", r"$q\bar{q} \to Z$ luminosity"),
}
_GREY = 7  # a position in the style's cycle of colours


def _beside_random(prior: Summary, reduced: Summary, trials: int, seed: int) -> dict[str, dict[str, float]]:
    """For each of MEASURES, the reduced set's RMS error and the spread of that of random subsets."""
    errors = fidelity.errors_against(prior, reduced)
    by_chance = fidelity.random_subset_errors(prior, reduced.errors.count, trials, seed)
    return {
        measure: {"error": error, "random_low": low, "random_median": median, "random_high": high}
        for measure, error, (low, median, high) in zip(MEASURES, errors, by_chance.T, strict=True)
    }


@revision(2)
def fidelity_table(reduction: Reduction, sqrts: float, random_subsets: int, seed: int) -> pd.DataFrame:
    """RMS errors of means, σ, skewness, kurtosis and correlations, beside those of random subsets of the same size.

    Columns: Q, measure, error, random_low, random_median, random_high.
    """
    judgement = _judge_survey(reduction, sqrts)
    rows = [
        {"Q": q, "measure": measure} | errors
        for q in reduction.scales
        for measure, errors in _beside_random(*judgement.flavours_at(q), random_subsets, seed).items()
    ]
    caption = (
        f"RMS errors of the flavours of {reduction.reduced.label} against {reduction.prior.label}, at x that no "
        "optimiser sees, beside the median and 68% interval for random subsets."
    )
    show: list[Label | Number] = [
        _SCALE_COLUMN,
        Label("measure", "Error of", _MEASURE_HEADINGS),
        Number("error", "This set", digits=2),
        Number("random_median", "Random subsets", interval=("random_low", "random_high")),
    ]
    return table(rows, caption, show)


@revision(2)
def fidelity_summary_table(reductions: list[Reduction], sqrts: float) -> pd.DataFrame:
    """Those errors for all of `pdfs`, one row a set and scale.

    Columns: set, size, Q, mean, sigma, skewness, kurtosis, correlation.
    """
    rows = []
    for reduction in reductions:
        for q in reduction.scales:
            errors = fidelity.errors_against(*_judge_survey(reduction, sqrts).flavours_at(q))
            rows.append(reduction.about | {"Q": q} | dict(zip(MEASURES, errors, strict=True)))
    show = [
        *_SET_COLUMNS,
        _SCALE_COLUMN,
        *(Number(name, heading, decimals=3) for name, heading in _MEASURE_HEADINGS.items()),
    ]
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
    whole = sampled_points.evaluate(prior, error_function.partons(prior), x, [q])
    chosen = sampled_points.evaluate(reduced, error_function.partons(prior), x, [q])
    kept = sampled_points.informative(prior, whole).any(axis=1)
    function = error_function.ErrorFunction(whole[: prior.errors.count + 1, kept], reduced.errors.count, seed)
    return function(reduced.errors.core(chosen)[:, kept]), function.random_median


def error_function_table(reductions: list[Reduction], seed: int) -> pd.DataFrame:
    """The published error function of CMC-PDF, for those of `pdfs` that are equally weighted replicas.

    Columns: set, size, error_function, random_median.
    """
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


@revision(2)
def plot_fidelity_by_size(reduction: Reduction, sqrts: float, random_subsets: int, seed: int) -> list[Plot]:
    """The errors of the same method at other sizes, against random subsets, at the highest of `fidelity_scales`."""
    reduced = reduction.reduced
    q = max(reduction.scales)
    made = {reduced.errors.count: reduced} | _at_other_sizes(reduced)
    sizes = sorted(made)
    parts = [_judge_survey(replace(reduction, reduced=made[size]), sqrts).flavours_at(q) for size in sizes]
    prior, _ = parts[0]
    # [size, measure], and [size, percentile, measure].
    errors = np.array([fidelity.errors_against(*part) for part in parts])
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


def _gluon_luminosity(reduction: Reduction, sqrts: float) -> list[Observable]:
    """At 12 masses, if the sets reach high enough."""
    if reduction.domain.qmax <= _LEAST_LUMINOSITY_SCALE:
        return []
    return [Luminosity("gg", sqrts, None, 12, Limit(10, is_default=True), Limit(sqrts / 3, is_default=True), "log")]


def _judged_predictions(judgement: Judgement) -> Iterator[tuple[Hashable, str, str]]:
    """The subject, name and label of three of its luminosities, with their range of masses, and of its observables."""
    for block in judgement.quantities.blocks:
        if block.subject in _LUMINOSITY_ROWS and block.kept.any():
            masses = block.coordinates[block.kept]
            name, label = (
                f"{text}, {masses[0]:.0f} to {masses[-1]:.0f} GeV" for text in _LUMINOSITY_ROWS[block.subject]
            )
            yield block.subject, name, label
    for observable in judgement.quantities.observables:
        if judgement.quantities.about(observable.fingerprint).any():
            yield observable.fingerprint, observable.name, observable.label


@revision(2)
def prediction_fidelity_table(
    reductions: list[Reduction],
    observables: list[Observable],
    sqrts: float,
    extrapolate: bool,
    random_subsets: int,
    seed: int,
) -> pd.DataFrame | None:
    """RMS errors of the mean and σ of three luminosities and of the `observables`, beside those of random subsets.

    Columns: set, size, observable, mean, random_mean, sigma, random_sigma, worst_sigma.
    """
    rows = []
    labels = {}
    for reduction in reductions:
        judgement = _judge(reduction, observables, sqrts, extrapolate)
        for subject, name, label in _judged_predictions(judgement):
            errors = _beside_random(*judgement.part(subject), random_subsets, seed)
            row = reduction.about | {"observable": name}
            labels[name] = label
            for measure in ("mean", "sigma"):
                row[measure] = errors[measure]["error"]
                row[f"random_{measure}"] = errors[measure]["random_median"]
            row["worst_sigma"] = Errors.of(judgement.sigma_errors[judgement.quantities.about(subject)]).worst
            rows.append(row)
    show = [
        *_SET_COLUMNS,
        Label("observable", "Observable", labels),
        Number("mean", _MEASURE_HEADINGS["mean"], decimals=3),
        Number("random_mean", "Random subsets", decimals=3),
        Number("sigma", r"$\sigma$", beside="worst_sigma", percent=True, decimals=1),
        Number("random_sigma", "Random subsets", percent=True, decimals=1),
    ]
    caption = "RMS errors of predictions over bins (for σ, the RMS / the worst), beside the median for random subsets."
    if not rows:
        return None
    return table(rows, caption, show)


def sum_rule_fidelity_table(reductions: list[Reduction]) -> pd.DataFrame:
    """The sum rules of each reduced set beside its prior's, at the lowest of `fidelity_scales`.

    Columns: set, Q, rule, prior, prior_sigma, reduced, reduced_sigma.
    """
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
    return plot_pdfs([reduction.prior, reduction.reduced], fidelity_window, 0, Bands(), axes)


def plot_predictions_against_prior(
    reduction: Reduction, observables: list[Observable], sqrts: float, axes: Axes, extrapolate: bool
) -> list[Plot | Panels]:
    """The `observables`, or else the gg luminosity, as ratios to the prior."""
    sets = [reduction.prior, reduction.reduced]
    plots = []
    for observable in observables or _gluon_luminosity(reduction, sqrts):
        plot = plot_predictions(observable, sets, 0, Bands(), axes, extrapolate)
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

    def bundles(row: int) -> list[MemberCurves]:
        return [
            MemberCurves(f"cluster {number + 1}", points.x, values[replicas, row], replicas + 1, number)
            for number, replicas in enumerate(groups)
        ]

    caption = f"the replicas of {prior.label}, coloured by their cluster among {len(groups)}; colours repeat after ten."
    return per_flavour(points, axes, caption, "$xFLAVOUR(x)$", bundles)
