"""The opening of a fidelity report: how far each of `pdfs` can be trusted, on what people compute with it."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import pandas as pd

from partonlab.arrays import Array, evenly
from partonlab.config.productions.scales import Reduction
from partonlab.methods.compression import fidelity, judging
from partonlab.methods.compression.base import Compression
from partonlab.methods.compression.fidelity import Summary
from partonlab.methods.compression.judging import Errors, Judgement
from partonlab.methods.compression.optimisers.stretching import stretch
from partonlab.methods.compression.quantities.series import Family
from partonlab.observables.base import Observable
from partonlab.report.blocks import Note, table
from partonlab.report.columns import Label, Number
from partonlab.report.numbers import percentage, rounded
from partonlab.sets.derived import DerivedSet

_HEADINGS = {
    Family.FLAVOURS: "Flavours",
    Family.COMBINATIONS: "Their combinations",
    Family.LUMINOSITIES: "Luminosities",
    Family.SHAPES: "Their ratios and shapes",
    Family.OBSERVABLES: "Observables",
}
# A set is good for a family if its worst errors are within these, and fair if its RMS errors are within the second
# pair. Each is a relative error of σ, and a shift of the centre in units of σ. Fair is about what 100 random
# replicas give.
_GOOD = (0.10, 1 / 3)
_FAIR = (0.07, 0.15)
_FAIR_CORRELATIONS = 0.1  # RMS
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
    return judging.judge(reduction.reduced, reduction.prior, reduction.scales, sqrts, observables, extrapolate)


def _seen_observables(reduction: Reduction, judgement: Judgement) -> list[Observable]:
    """Those that the set is judged on although it was made for them."""
    own, _ = _own_observables(reduction)
    fingerprints = {observable.fingerprint for observable in own}
    return [observable for observable in judgement.quantities.observables if observable.fingerprint in fingerprints]


def _columns(name: str, errors: Errors) -> dict[str, float]:
    return {f"{name}_rms": errors.rms, f"{name}_worst": errors.worst}


def _shown(name: str, heading: str, **style: Any) -> Number:
    return Number(f"{name}_rms", heading, beside=f"{name}_worst", **style)


def fidelity_by_family_table(
    reductions: list[Reduction], observables: list[Observable], sqrts: float, extrapolate: bool
) -> pd.DataFrame:
    """One row for each of `pdfs`: the RMS and the worst error of σ in each family of quantities, against its prior.

    The families are flavours, their combinations, luminosities, their ratios and shapes, and the `observables`.
    Further columns give the errors of correlations, and the shifts of central values.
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
        shortfall = judging.below_lhapdf(judgement.prior, judgement.reduced.sigma)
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
        if errors.worst <= _GOOD[0] and shift.worst <= _GOOD[1]:
            good.append((words, errors.worst))
        elif errors.rms <= _FAIR[0] and shift.rms <= _FAIR[1]:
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
    shortfall = judging.below_lhapdf(judgement.prior, judgement.reduced.sigma)
    if shortfall is not None and shortfall.max() > 0:
        sentences.append(
            f"{reduction.prior.label} has asymmetric errors, and σ is on average {shortfall.mean():.1%}, and at worst "
            f"{shortfall.max():.1%}, below those that LHAPDF quotes for it."
        )
    return sentences


def fidelity_verdict(reduction: Reduction, observables: list[Observable], sqrts: float, extrapolate: bool) -> Note:
    """In words, what the reduced set `pdf` is good for, and where it is worst and by how much."""
    judgement = _judge(reduction, observables, sqrts, extrapolate)
    sentences = _uses(reduction, judgement) + _worst_cases(judgement) + _limits_of_the_method(reduction, judgement)
    return Note(" ".join(sentences))


def _tails(summary: Summary) -> Array:
    """[lower end of the 95% interval, upper end, or skewness; quantity]."""
    skewness, _ = summary.shape
    return np.vstack([judging.interval_ends(summary), skewness])


def _tail_errors(judgement: Judgement, family: Family, trials: int, seed: int) -> dict[str, float]:
    """The columns of `fidelity_tails_table` for one set and family."""
    positions = np.flatnonzero(judgement.quantities.of(family))
    positions = positions[evenly(len(positions), _TAIL_QUANTITIES)]
    prior = judgement.prior.at(positions)
    expected = _tails(prior)
    errors = judging.cleaned(_tails(judgement.reduced.at(positions)) - expected)
    subsets = fidelity.random_subsets(prior, judgement.reduced.errors.count, trials, seed)
    by_chance = [judging.cleaned(_tails(subset) - expected) for subset in subsets]

    columns: dict[str, float] = {}
    for name, rows in (("interval", slice(0, 2)), ("skewness", slice(2, 3))):
        columns |= _columns(name, Errors.of(errors[rows].ravel()))
        typical = [Errors.of(each[rows].ravel()).rms for each in by_chance]
        columns[f"{name}_random"] = float(np.median(typical)) if typical else np.nan
    return columns


def fidelity_tails_table(
    reductions: list[Reduction],
    observables: list[Observable],
    sqrts: float,
    extrapolate: bool,
    random_subsets: int,
    seed: int,
) -> pd.DataFrame | None:
    """Errors of the 95% interval and of the skewness, for those of `pdfs` that are replicas of a Monte Carlo prior."""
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
