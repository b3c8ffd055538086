"""Nuisance parameters: SMPDF's eigenvectors as shifts of the bins, with no set in between."""

from dataclasses import dataclass

import numpy as np

from partonlab.arrays import Array
from partonlab.methods.compression.smpdf import (
    Guarantee,
    Smpdf,
    SubspaceSearch,
    eigenvectors,
    fewest,
    guarantee_for,
    relative_error,
)
from partonlab.methods.searches import Outcome, outcome_of
from partonlab.observables.base import Observable
from partonlab.sets.base import PdfSet
from partonlab.sets.definition import Definition
from partonlab.statistics.gaussian import alphas_shift, whitened

_MOST_SIZES = 20  # at which the errors are shown
# A direction is left out if it moves the data by less than this many of their σ. Whatever is then fitted to the data
# has a true variance of at most 1 + 0.2² times the quoted one, so its error is right within 2%.
_VISIBLE = 0.2
_FURTHER = 3  # parameters beyond those chosen, to show what more would gain


@dataclass(frozen=True)
class NuisanceParameters:
    """A prediction is central + θ·shifts, with each θ a standard normal number."""

    pdf: PdfSet
    observables: list[Observable]
    tolerance: float | None  # None if they are those that some data can see
    central: Array  # [bin of every observable]
    sigma: Array  # [bin], of the whole set
    shifts: Array  # [parameter, bin]
    alphas_shift: Array | None  # [bin], for a set with α_s members
    sizes: Array  # numbers of parameters
    worst_errors: Array  # [size, bins or ratios]: the largest |σ/σ_set − 1| with only that many, to first order


def _further_shifts(guarantee: Guarantee, directions: Array) -> Array:
    """[parameter, column]: the principal components of what the directions leave out."""
    span, _ = np.linalg.qr(directions.T)
    left = guarantee.deviations - span @ (span.T @ guarantee.deviations)
    variances, components = eigenvectors(left * guarantee.inverse_sigma)
    return np.asarray(components[:_FURTHER][variances[:_FURTHER] > 1e-12] @ left)


def _worst_errors(guarantee: Guarantee, shifts: Array) -> list[float]:
    changes = guarantee.first_order_changes(shifts)
    of_bins = changes.diagonal().copy()
    np.fill_diagonal(changes, 0)
    return [np.abs(relative_error(np.array([own.min(), own.max()]))).max() for own in (of_bins, changes)]


def nuisance_parameters(
    pdf: PdfSet, observables: list[Observable], tolerance: float, extrapolate: bool
) -> NuisanceParameters:
    """The fewest shifts that keep SMPDF's guarantee for the observables, which have been put `on` the set."""
    guarantee = guarantee_for(observables, pdf, extrapolate)

    def search(_: Definition) -> Outcome:
        return {"directions": fewest(SubspaceSearch(guarantee, tolerance))}

    # An archive locks the search under these options. The total tells apart observables of one name.
    options = {"observables": observables, "tolerance": tolerance, "total": f"{guarantee.central.sum():.5g}"}
    definition = Definition(f"nuisance parameters of {pdf.name}", Smpdf(), (pdf,), options)
    return _along(outcome_of(definition, search)["directions"], guarantee, pdf, observables, tolerance, extrapolate)


def visible_directions(in_errors: Array) -> Array:
    """[direction, deviation]: the principal components of `in_errors` [deviation, quantity] that count, or the first.

    Each is made to raise the quantity that it moves most.
    """
    directions, strengths, patterns = np.linalg.svd(in_errors, full_matrices=False)
    count = max(1, int(np.sum(strengths > _VISIBLE)))
    signs = np.sign(patterns[np.arange(count), np.abs(patterns[:count]).argmax(axis=1)])
    return np.asarray(directions[:, :count].T * signs[:, None])


def visible_parameters(
    pdf: PdfSet, observables: list[Observable], covariance: Array, extrapolate: bool
) -> NuisanceParameters:
    """The fewest shifts that data with this `covariance` [bin, bin] can see: principal components in units of it."""
    guarantee = guarantee_for(observables, pdf, extrapolate)
    in_errors = whitened(guarantee.deviations[:, : guarantee.bins], covariance)
    return _along(visible_directions(in_errors), guarantee, pdf, observables, None, extrapolate)


def _along(
    directions: Array,
    guarantee: Guarantee,
    pdf: PdfSet,
    observables: list[Observable],
    tolerance: float | None,
    extrapolate: bool,
) -> NuisanceParameters:
    """From `directions` [parameter, deviation of the set]."""
    shifts = directions @ guarantee.deviations
    # A parameter's sign is arbitrary. Each is made to raise the bin that it moves by the most σ.
    pulls = (shifts * guarantee.inverse_sigma)[:, : guarantee.bins]
    strongest = np.argmax(np.abs(pulls) > (1 - 1e-6) * np.abs(pulls).max(axis=1, keepdims=True), axis=1)
    shifts *= np.sign(pulls[np.arange(len(pulls)), strongest])[:, None]

    extended = np.vstack([shifts, _further_shifts(guarantee, directions)])
    spread = np.linspace(1, len(shifts), _MOST_SIZES - _FURTHER).round().astype(int)
    sizes = np.union1d(spread, np.arange(len(shifts), len(extended) + 1))
    bins = slice(guarantee.bins)
    return NuisanceParameters(
        pdf=pdf,
        observables=observables,
        tolerance=tolerance,
        central=guarantee.central[bins],
        sigma=np.linalg.norm(guarantee.deviations[:, bins], axis=0),
        shifts=shifts[:, bins],
        alphas_shift=alphas_shift(pdf.errors, np.hstack([each.values(pdf, extrapolate) for each in observables])),
        sizes=sizes,
        worst_errors=np.array([_worst_errors(guarantee, extended[:size]) for size in sizes]),
    )
