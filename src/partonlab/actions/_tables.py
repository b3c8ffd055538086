"""The columns and captions that tables of several topics share."""

from collections.abc import Sequence

from partonlab.arrays import Array
from partonlab.bins import PART, Bins
from partonlab.report.columns import Label, Number
from partonlab.sets.base import PdfSet
from partonlab.sets.fits.pairing import Pairing
from partonlab.sets.window import Window


def described(pdf: PdfSet, values: Array, extremes: bool = True) -> dict[str, Array]:
    """Columns for `values` [member, row]: the central value, σ, the extremes, and the errors from any variations.

    Member 0 of a Monte Carlo set is their mean, not a replica, so it is left out unless it is the only member.
    """
    errors = pdf.errors
    columns = {"mean": errors.central(values), "std": errors.sigma(values)}
    if extremes:
        first = 1 if errors.is_monte_carlo and errors.count > 0 else 0
        members = values[first : errors.count + 1]
        columns |= {"min": members.min(axis=0), "max": members.max(axis=0)}
    return columns | errors.variation_columns(values)


def described_numbers(heading: str, digits: int = 4) -> list[Number]:
    """How the page shows the columns of `described`."""
    extremes = [Number("min", "Lowest member", digits=digits), Number("max", "Highest member", digits=digits)]
    return [Number("mean", heading, error="std"), *variation_numbers(), *extremes]


def interval_numbers() -> list[Number]:
    """How the page shows the ends of the 68% interval."""
    return [Number("low", "68% from", digits=4), Number("high", "68% to", digits=4)]


def variation_numbers() -> list[Number]:
    """How the page shows the columns that only a set with variations has."""
    return [
        Number("sigma_alphas", r"$\alpha_s$ error", digits=2),
        Number("sigma_parameters", "Parameters' error", digits=2),
        Number("sigma_total", "Combined error", digits=2),
    ]


def without_uncertainty(pdfs: Sequence[PdfSet]) -> str:
    """Sentences to end a caption with, one for each set that has no uncertainty to show."""
    sentences = []
    for pdf in pdfs:
        if pdf.kind == "unknown":
            sentences.append(f" {pdf.label} has no uncertainty: {pdf.kind_unknown_because}.")
        elif not pdf.errors.is_defined:
            sentences.append(f" {pdf.label} has no uncertainty: it has too few members.")
    return "".join(sentences)


def without_mean(masks: Sequence[Array]) -> str:
    """A sentence to end a caption with, if any of these marks a point at which a ratio has no mean."""
    if not any(mask.any() for mask in masks):
        return ""
    return " Where its denominator reaches zero within the uncertainty, a ratio has no mean or σ: its median is given."


def bin_labels(bins: Bins) -> list[Label]:
    """For the columns of `bins.index()`: the number, and then each variable's range in one cell."""
    if bins.edges is None:  # points on a curve need no numbers
        return [Label(name, bins.x_label) for name in bins.columns]
    labels = [Label("bin", "Bin")]
    if PART in bins.columns:
        labels.append(Label(PART, "Part"))
    for dimension in bins.dimensions:
        if len(bins) == 1:  # a total's limits are mostly placeholders
            break
        if dimension.name in bins.columns:
            labels.append(Label(dimension.name, dimension.label, digits=6))
        else:
            labels.append(Label(f"{dimension.name}_low", dimension.label, upto=f"{dimension.name}_high", digits=6))
    if not bins.dimensions:
        labels += [Label(name, name.capitalize()) for name in bins.columns if name != PART]
    return labels


PAIR_COLUMN = Label("pair", "Pair")
X_COLUMN = Label("x", "$x$", digits=3)


def covered(region: Window, pairs: Sequence[Pairing]) -> str:
    """For captions: the points that are really used, which are those of `region` that each pair's sets have."""
    points = [region.on(pair.sets) for pair in pairs]
    others = [f"{own.span} for {pair}" for pair, own in zip(pairs, points, strict=True) if own.span != points[0].span]
    return f"{points[0]} ({'; '.join(others)})" if others else str(points[0])
