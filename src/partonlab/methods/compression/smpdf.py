"""Specialised minimal PDFs (arXiv:1602.00005)."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from partonlab import parsers
from partonlab.arrays import Array
from partonlab.errors import InputError
from partonlab.methods.base import Default, Option
from partonlab.methods.compression import sample
from partonlab.methods.compression.base import HessianReduction
from partonlab.methods.compression.given_directions import along_directions
from partonlab.methods.compression.optimisers import bin_after_bin, subspace
from partonlab.methods.compression.optimisers.guarantee import Guarantee, require_few_bins
from partonlab.methods.compression.positive_centre import POSITIVE
from partonlab.methods.compression.trials import Trials
from partonlab.methods.options import EXTRAPOLATE, SEED, tolerance_option
from partonlab.methods.searches import Outcome
from partonlab.observables.base import Observable
from partonlab.sets.base import PdfSet
from partonlab.sets.definition import Definition, Traits, Weights
from partonlab.sets.derived import DerivedSet
from partonlab.sets.window import Limit


def _predictions(observables: Sequence[Observable], pdf: PdfSet, extrapolate: bool) -> Array:
    """[member, bin of every observable]."""
    values = [observable.values(pdf, extrapolate) for observable in observables]
    for observable, own in zip(observables, values, strict=True):
        if not np.isfinite(own).all():
            raise InputError(f"With {pdf.name}, some predictions for {observable.name} are not numbers.", "observables")
    return np.hstack(values)


def guarantee_for(observables: Sequence[Observable], prior: PdfSet, extrapolate: bool) -> Guarantee:
    """What is to be kept of these observables, which have been put `on` the prior."""
    all_bins = [observable.bins for observable in observables]
    widths = [np.ones(len(bins)) if bins.widths is None else bins.widths for bins in all_bins]
    return Guarantee(prior.errors, _predictions(observables, prior, extrapolate), widths)


def _minimal(definition: Definition) -> Array:
    (prior,) = definition.sources
    observables = definition["observables"]
    guarantee = guarantee_for(observables, prior, definition["extrapolate"])
    search = subspace.Search(guarantee, definition["tolerance"])
    trials = Trials(prior, search.space, observables, definition["extrapolate"])
    return subspace.fewest(search, trials.predictions)


def _published(definition: Definition) -> Array:
    (prior,) = definition.sources
    observables = definition["observables"]
    guarantee = guarantee_for(observables, prior, definition["extrapolate"])
    varying = np.flatnonzero(guarantee.inverse_sigma[: guarantee.bins])
    units = guarantee.inverse_sigma[varying]

    def real_responses(directions: Array) -> Array:
        trial = along_directions(f"{definition.name}_trial", prior, directions, "trial")
        values = _predictions(observables, trial, definition["extrapolate"])
        return np.asarray(trial.errors.deviations(values)[:, varying] * units)

    # The paper samples the light flavours from x = 1e-5 to 1, at each bin's own scale.
    scales = np.concatenate([observable.bin_scales() for observable in observables])[varying]
    distinct, positions = np.unique(np.clip(scales, prior.domain.qmin, prior.domain.qmax), return_inverse=True)
    whole_range = definition.changed(xmin=Limit(1e-5, is_default=True), xmax=Limit(1, is_default=True), flavours=None)
    at_scales = sample.published_deviations(prior, whole_range, distinct.tolist())
    points = [at_scales[position] for position in positions]
    responses = guarantee.deviations[:, varying] * units
    return bin_after_bin.published(responses, points, definition["tolerance"], real_responses)


def _names(definition: Definition) -> list[str]:
    return [observable.label for observable in definition["observables"]]


class Smpdf(HessianReduction):
    """The fewest symmetric eigenvectors that keep the uncertainties of given observables, and of their bins' ratios."""

    name = "smpdf"
    revision = 2
    traits = Traits(
        kind="symmhessian",
        weights=Weights.NEVER,
        is_selection=False,
        is_linear=True,
        is_correlated=False,
        unwritable_because=None,
    )
    options = {
        "observables": Option("Those to reproduce.", None, Default.REQUIRED),
        "tolerance": tolerance_option("The largest relative error of the σ of any bin, or ratio of bins.", 0.05),
        "algorithm": Option(
            "minimal: all bins and their ratios at once. published: bin after bin, and no ratios.",
            parsers.choice(["minimal", "published"]),
            "minimal",
        ),
        "positive": POSITIVE,
        "extrapolate": EXTRAPOLATE,
        "seed": SEED,
    }

    def checked(self, definition: Definition) -> Definition:
        if definition["algorithm"] == "published" and any(each.is_tabulated for each in definition["observables"]):
            raise InputError(
                "`algorithm: published` needs each bin's scale, which a table does not give. Leave it out."
            )
        definition = super().checked(definition)
        require_few_bins(sum(len(observable.bins) for observable in definition["observables"]))
        return definition

    def search(self, definition: Definition) -> Outcome:
        return {"directions": _minimal(definition) if definition["algorithm"] == "minimal" else _published(definition)}

    def differs_from(self, revision: int, definition: Definition) -> bool:
        return bool(definition["algorithm"] != "published")

    def describe(self, definition: Definition) -> str:
        names = "; ".join(_names(definition))
        return f"A specialised minimal set, valid only for {names}, made from {definition.sources[0].name}"

    def header_keys(self, pdf: DerivedSet) -> dict[str, Any]:
        return super().header_keys(pdf) | {"ValidFor": _names(pdf.definition), "Tolerance": pdf.definition["tolerance"]}

    def notices(self, pdf: DerivedSet) -> list[str]:
        definition = pdf.definition
        ratios = "and of ratios of bins" if definition["algorithm"] == "minimal" else "but not of ratios of bins,"
        sentence = (
            f"{pdf.name} is valid only for: {'; '.join(_names(definition))}. It keeps the σ of their bins {ratios} "
            f"within {100 * definition['tolerance']:g}%. For anything else its uncertainty is too small."
        )
        tables = [observable.label for observable in definition["observables"] if observable.is_tabulated]
        if tables:
            sentence += (
                f" A table cannot be computed again, so {'; '.join(tables)} had to be taken as linear in the PDFs."
            )
        return [sentence, *super().notices(pdf)]
