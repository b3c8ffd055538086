"""What the ways of updating a set share. The set that is updated is called the prior."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from partonlab import parsers
from partonlab.arrays import Array
from partonlab.errors import InputError
from partonlab.measurements.comparison import data_together
from partonlab.measurements.data import Data, require_positive_definite
from partonlab.measurements.measurement import Measurement, with_shared
from partonlab.measurements.resolution import outside_its_observables, too_few_eigenvectors
from partonlab.methods.base import UPDATE, Default, LinearMethod, Option
from partonlab.methods.options import EXTRAPOLATE
from partonlab.seeds import digest
from partonlab.sets.base import PdfSet
from partonlab.sets.definition import Definition
from partonlab.sets.derived import REFINEMENTS, DerivedSet, LinearSet
from partonlab.sets.origin import added_data, fitted_data_sets, hessian_origin
from partonlab.statistics import gaussian

OPTIONS = {
    "measurements": Option("Those to add. They must not be in the fit already.", None, Default.REQUIRED),
    "delta_chi2": Option(
        "The rise in the original fit's χ² that its 1σ errors stand for. It is 1 for replicas that were fitted as "
        "such, and must be given for a Hessian set or one made from Hessian sets.",
        parsers.number(0),
        None,
    ),
    "t0": Option(
        "Take multiplicative uncertainties as shares of the prior's prediction; false takes them of the data.",
        parsers.boolean,
        True,
    ),
    "shared": Option("The labels that are one systematic across the measurements.", None, Default.FROM_RUNCARD),
    "scale_covariance": Option("Add the covariance of the prior's scale variations.", None, Default.FROM_RUNCARD),
    "extrapolate": EXTRAPOLATE,
}
# Data whose p-value against the prior is below this get a warning.
_IMPLAUSIBLE = 1e-3


@dataclass(frozen=True)
class Evidence:
    """All the measurements of an update as one."""

    data: Data
    covariance: Array  # of the data, times `delta_chi2`
    predictions: Array  # [member of the prior, point]


def predictions(definition: Definition, pdf: PdfSet) -> Array:
    """[member, point of every measurement]."""
    return np.hstack([each.predictions(pdf, definition["extrapolate"]) for each in definition["measurements"]])


def evidence(definition: Definition) -> Evidence:
    (prior,) = definition.sources
    of_prior = predictions(definition, prior)
    data = data_together(definition["measurements"], prior, definition["extrapolate"], definition["scale_covariance"])
    if definition["t0"]:
        data = data.with_t0(prior.errors.central(of_prior))
    require_positive_definite(data, f"{measured(definition)} together")
    return Evidence(data, definition["delta_chi2"] * data.invertible_covariance, of_prior)


def measured(definition: Definition) -> str:
    """The measurements, in words."""
    return ", ".join(measurement.label for measurement in definition["measurements"])


def _delta_chi2(definition: Definition) -> float:
    if definition["delta_chi2"] is not None:
        return float(definition["delta_chi2"])
    (prior,) = definition.sources
    origin = hessian_origin(prior)
    if origin is None:
        return 1.0
    what = "is a Hessian set" if origin.kind != "replicas" else "seems to be made from Hessian sets"
    subject = prior.name if origin is prior else f"{prior.name} is made from {origin.name}, which"
    raise InputError(
        f"{subject} {what}, so `update` needs `delta_chi2`: the rise in the original fit's χ² that its 1σ errors "
        "stand for. No header records it. It is 1 for NNPDF, HERAPDF and ABMP, and roughly 10 for MMHT and MSHT and 37 "
        "for CT; the fit's paper has the value. Taking 1 for a fit with a larger one overstates what "
        "a measurement does."
    )


def _require_new(measurements: list[Measurement], prior: PdfSet) -> None:
    """Refuse data that would count twice, as far as that can be seen from here."""
    holders = dict.fromkeys(added_data(prior), f"{prior.name} has been updated with")
    for fit in prior.ancestry():
        holders |= dict.fromkeys(fitted_data_sets(fit), f"{fit.name} was fitted to")
    for measurement in measurements:
        for part, identity in zip(measurement.data.parts, measurement.part_identities, strict=True):
            holder = holders.get(identity) or holders.get(part.name)
            if holder:
                raise InputError(f"{holder} the data of {part.name} already, so they would count twice.")
            holders[identity] = "This update has"


def _tension(pdf: DerivedSet) -> list[str]:
    """A warning if the data are implausible under the update's own model, in which r has the covariance Δχ²·C + P."""
    (prior,) = pdf.sources
    given = evidence(pdf.definition)
    deviations = prior.errors.deviations(given.predictions)
    residuals = given.data.values - prior.errors.central(given.predictions)
    chi2 = float(gaussian.chi2(residuals, given.covariance + deviations.T @ deviations))
    if gaussian.p_value(chi2, given.data.degrees_of_freedom) >= _IMPLAUSIBLE:
        return []
    return [
        f"The data of {pdf.name} disagree with {prior.name}: χ² is {chi2:.0f} for {len(residuals)} points, even with "
        "its uncertainty and Δχ². The update takes all of that for an effect of the PDFs, and shrinks their "
        "uncertainty regardless. Check the order of the bins, the correlations and the accuracy of the predictions."
    ]


class Update(LinearMethod):
    operation = UPDATE
    past_tense: str  # what was done to the prior, as in "profiled"

    def known_size(self, definition: Definition) -> int | None:
        return definition.sources[0].size

    def checked(self, definition: Definition) -> Definition:
        (prior,) = definition.sources
        prior.require_uncertainty()
        _require_new(definition["measurements"], prior)
        delta_chi2 = _delta_chi2(definition)
        measurements = [each.on([prior], definition["extrapolate"]) for each in definition["measurements"]]
        for measurement in measurements:
            if definition["scale_covariance"]:
                measurement.observable.require_scale_dependence()
            problem = outside_its_observables(prior, measurement.observable)
            if problem:
                raise InputError(f"{problem}. Update the set that it was reduced from, and compress the result.")
        measurements = with_shared(measurements, definition["shared"])
        return definition.changed(measurements=measurements, delta_chi2=delta_chi2)

    def build(self, definition: Definition) -> LinearSet:
        pdf = super().build(definition)
        (prior,) = definition.sources
        pdf.provenance = prior.provenance  # each replica still goes with its data replica
        # Measurements are named after their files, and random draws must not depend on those.
        settings = [(key, value) for key, value in definition.settings("identity") if key not in REFINEMENTS]
        pdf.identity = digest(self.name, settings, prior.identity)
        return pdf

    def describe(self, definition: Definition) -> str:
        (prior,) = definition.sources
        how = f"{self.past_tense} with {measured(definition)} at Delta chi2 = {definition['delta_chi2']:g}"
        return f"An update, {how}, of {prior.name}"

    def header_keys(self, pdf: DerivedSet) -> dict[str, Any]:
        labels = [measurement.label for measurement in pdf.definition["measurements"]]
        return {"UpdatedWith": labels, "DeltaChi2": pdf.definition["delta_chi2"]}

    def notices(self, pdf: DerivedSet) -> list[str]:
        (prior,) = pdf.sources
        return [
            f"The set {pdf.label} is {prior.label} {self.past_tense} with {measured(pdf.definition)}, at "
            f"Δχ² = {pdf.definition['delta_chi2']:g}. That is right only if these data are not already in the fit of "
            f"{prior.label}: otherwise they count twice.",
            *_tension(pdf),
        ]


def require_enough_members(definition: Definition, given: Evidence) -> None:
    """Refuse to update a reduced set with data that see what it has lost."""
    shortfall = too_few_eigenvectors(definition.sources[0], given.predictions, given.covariance)
    if shortfall:
        raise InputError(
            f"{shortfall}. Data so precise see what the reduction left out, and σ would come out over 10% too small. "
            "Update the set that it was reduced from, and compress the result."
        )
