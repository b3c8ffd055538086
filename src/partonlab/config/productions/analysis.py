"""Measurements beside sets, sets before and after an update, and the matrices of derived sets."""

from dataclasses import dataclass
from typing import TypeGuard

from partonlab.errors import InputError
from partonlab.measurements.columns import numbered
from partonlab.measurements.measurement import Measurement
from partonlab.methods.base import UPDATE
from partonlab.observables.base import Observable
from partonlab.sets.base import PdfSet
from partonlab.sets.derived import DerivedSet, LinearSet


def compared_measurements(measurements: list[Measurement], pdfs: list[PdfSet], extrapolate: bool) -> list[Measurement]:
    """The measurements as they apply to all of `pdfs`."""
    if not measurements:
        raise InputError("There is nothing to compare with: give `measurements`, or a `measurement`.", "measurements")
    return [measurement.on(pdfs, extrapolate) for measurement in measurements]


def analysed_observables(observables: list[Observable], pdf: PdfSet, extrapolate: bool) -> list[Observable]:
    """The observables as they apply to `pdf`, which must have an uncertainty. Labels that repeat are numbered."""
    if not observables:
        raise InputError("Nuisance parameters need `observables`, or an `observable`.", "observables")
    pdf.require_uncertainty()
    labels = numbered([observable.label for observable in observables])
    distinct = [
        observable if label == observable.label else observable.labelled(label)
        for observable, label in zip(observables, labels, strict=True)
    ]
    return [observable.on([pdf], extrapolate) for observable in distinct]


@dataclass(frozen=True)
class Updating:
    """A set before and after, with the measurements as they apply to both."""

    before: PdfSet
    after: PdfSet
    measurements: list[Measurement]
    extrapolate: bool  # as in the set's definition


def _is_updated(pdf: PdfSet) -> TypeGuard[DerivedSet]:
    return isinstance(pdf, DerivedSet) and pdf.definition.method.operation == UPDATE


def has_update_section(pdf: PdfSet, pdfs: list[PdfSet]) -> bool:
    """Whether update.md reports on `pdf`. `pdfs` may hold priors too, but if none of them is updated, say so."""
    if not any(map(_is_updated, pdfs)):
        updating(pdf)
    return _is_updated(pdf)


def updating(pdf: PdfSet) -> Updating:
    if not _is_updated(pdf):
        raise InputError(f"{pdf.name} was not made here with `update`, so it has no before and after.", "pdf")
    (prior,) = pdf.sources
    extrapolate = pdf.definition["extrapolate"]
    measurements = [measurement.on([prior, pdf], extrapolate) for measurement in pdf.definition["measurements"]]
    return Updating(prior, pdf, measurements, extrapolate)


def linear_set(pdf: PdfSet, expand_sources: bool) -> LinearSet:
    """`pdf`, which must be a matrix over its sources' members; with `expand_sources`, so must they."""
    steps = [step for step in pdf.ancestry() if isinstance(step, DerivedSet)] if expand_sources else []
    for step in (pdf, *steps):
        if not isinstance(step, DerivedSet):
            raise InputError(f"{step.name} is not derived from other sets here, so it has no coefficients.", "pdf")
        if not (isinstance(step, LinearSet) and step.traits.is_linear):
            method = step.definition.method.name
            raise InputError(f"{step.name} has no coefficients: {method} is not linear in its sources' members.", "pdf")
    assert isinstance(pdf, LinearSet)
    return pdf
