"""What the figures that show several sets against x have in common."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass, replace

import numpy as np

from partonlab.actions._tables import without_mean, without_uncertainty
from partonlab.arrays import Array, ratio
from partonlab.errors import InputError, did_you_mean
from partonlab.plots.description import Curve, MemberCurves, Plot
from partonlab.plots.series import Axes, Bands, per_flavour
from partonlab.sets.base import PdfSet
from partonlab.sets.window import Members, Points


def position_among(pdfs: Sequence[PdfSet], which: int | str, key: str) -> int:
    """The index of the set that `key` names: by its position from 1, or else by its path, name or label."""
    if isinstance(which, int):
        if not 1 <= which <= len(pdfs):
            raise InputError(f"{key}: {which} is not a position among the {len(pdfs)} sets, which count from 1.", key)
        return which - 1
    as_requested = [pdf.files.request if pdf.files else pdf.name for pdf in pdfs]
    names = [pdf.name for pdf in pdfs]
    labels = [pdf.label for pdf in pdfs]
    for spellings in (as_requested, names, labels):
        if which in spellings:
            return spellings.index(which)
    raise InputError(f"{key}: '{which}' is not one of the sets.{did_you_mean(which, names)}", key)


@dataclass(frozen=True)
class Compared:
    """One quantity for several sets."""

    pdfs: Sequence[PdfSet]
    points: Points
    values: list[Array]  # for each set, [member, flavour, x]
    ylabel: str  # as `per_flavour` takes it
    unit: Array | None = None  # [flavour, x]: what the values have been divided by
    masks: list[Array] | None = None  # for each set [flavour, x]: where a ratio has no mean

    def has_no_mean(self, position: int) -> Array:
        """[flavour, x], for the set at this position."""
        return np.zeros(self.values[position].shape[1:], bool) if self.masks is None else self.masks[position]

    def with_means(self, position: int) -> Array:
        """The values of the set at this position, with NaN where they have no mean."""
        return Members(self.values[position], self.has_no_mean(position)).with_means

    def relative_to(self, reference: int | None) -> "Compared":
        """Divided by the central value of the set at this position, if there is one."""
        if reference is None:
            return self
        pdf = self.pdfs[reference]
        unit = pdf.errors.summary(self.values[reference], self.has_no_mean(reference)).central
        values = [ratio(own, unit) for own in self.values]
        return replace(self, values=values, ylabel=f"Ratio to {pdf.label}", unit=unit)


def compared_values(pdfs: Sequence[PdfSet], points: Points) -> Compared:
    """x·f of each set."""
    values, masks = zip(*(points.members(pdf) for pdf in pdfs), strict=True)
    return Compared(pdfs, points, list(values), "$xFLAVOUR(x)$", masks=list(masks))


def plain_band(pdf: PdfSet, position: int, x: Array, values: Array, has_no_mean: Array | bool = False) -> Curve:
    """The central value and the band of `values` [member, x], under the set's bare label."""
    return Bands(dashed_sigma=False, explained=False).curve(pdf, position, x, values, has_no_mean=has_no_mean)


def band_remarks(pdfs: Sequence[PdfSet]) -> str:
    """Sentences to end a caption with, where the legend does not say what each set's band is."""
    varied = [f" The uncertainty of {pdf.label} includes that of its variations." for pdf in pdfs if pdf.variations]
    return "".join(varied) + without_uncertainty(pdfs)


def members_bundle(pdf: PdfSet, position: int, x: Array, values: Array) -> list[MemberCurves]:
    """The replicas or error members among `values` [member, x]; nothing if the set has none."""
    count = pdf.errors.count
    return [MemberCurves(pdf.label, x, pdf.errors.core(values), np.arange(1, count + 1), position)] if count else []


def members_and_centres(
    pdfs: Sequence[PdfSet], x: Array, values: Sequence[Array], masks: Sequence[Array] = ()
) -> list[Curve | MemberCurves]:
    """Every member of each set, under their central values. `values` holds [member, x] for each set."""
    members = []
    centres = []
    for position, (pdf, own) in enumerate(zip(pdfs, values, strict=True)):
        members += members_bundle(pdf, position, x, own)
        central = pdf.errors.summary(own, masks[position] if masks else False).central
        centres.append(Curve(f"{pdf.label}: central", x, central, position, owner=pdf.label))
    return [*members, *centres]


def band_figures(
    compared: Compared, bands: Bands, axes: Axes, what: str = "", as_members: Collection[int] = ()
) -> list[Plot]:
    """One figure a flavour, with a band for each set, or its members if its position is in `as_members`.

    `what` names the quantity in the caption, unless it is x·f itself.
    """
    x = compared.points.x

    def layers(row: int) -> list[Curve | MemberCurves]:
        found: list[Curve | MemberCurves] = []
        for position, pdf in enumerate(compared.pdfs):
            values = compared.values[position][:, row]
            bundle = members_bundle(pdf, position, x, values) if position in as_members else []
            found += bundle or [bands.curve(pdf, position, x, values, has_no_mean=compared.has_no_mean(position)[row])]
        return found

    caption = f"{what}central values and 68% bands{'' if compared.unit is None else ', as ratios'}."
    if as_members:
        labels = [compared.pdfs[position].label for position in sorted(as_members)]
        caption += f" Each member is drawn for {', '.join(labels)}."
    caption += without_uncertainty(compared.pdfs) + without_mean(compared.masks or [])
    is_ratio = compared.unit is not None
    return per_flavour(
        compared.points, axes, caption, compared.ylabel, layers, denominators=compared.unit, frame_middle=is_ratio
    )


def member_figures(compared: Compared, axes: Axes, what: str = "") -> list[Plot]:
    """One figure a flavour, with every member of each set."""

    def layers(row: int) -> list[Curve | MemberCurves]:
        masks = [mask[row] for mask in compared.masks or ()]
        return members_and_centres(compared.pdfs, compared.points.x, [own[:, row] for own in compared.values], masks)

    return per_flavour(
        compared.points,
        axes,
        f"{what}all members.",
        compared.ylabel,
        layers,
        denominators=compared.unit,
        frame_middle=compared.unit is not None,
    )
