"""The data-driven and functional parts of the uncertainty."""

from dataclasses import replace
from functools import reduce

import numpy as np
import pandas as pd

from partonlab.actions._context import open_group
from partonlab.actions._specs import group_parser, groups_parser, set_spec
from partonlab.actions._tables import X_COLUMN
from partonlab.arrays import Array, ratio
from partonlab.engine.registry import Key, production, reads, revision
from partonlab.engine.scope import Scope
from partonlab.errors import InputError
from partonlab.parsers import alone
from partonlab.plots.description import Curve, Plot
from partonlab.plots.series import Axes, error_band, per_flavour
from partonlab.report.blocks import Note, table
from partonlab.report.columns import Label, Number, flavour_label
from partonlab.sets.fits.pairing import Pairing
from partonlab.sets.window import Points, Window
from partonlab.statistics import bootstrap
from partonlab.statistics.variance_split import VarianceSplit, split_variance

_refits = group_parser(set_spec, 100)


KEYS = {
    "methodology": Key(
        "Two or more fits, written like a pair, that you declare to be refits of one methodology.",
        _refits,
        bind=open_group,
    ),
    "methodologies": Key(
        "A list of them. Without it, those `pairs` that are refits of one methodology.",
        groups_parser("methodologies", _refits),
        element="methodology",
        alternatives={"methodology": alone},
    ),
}


@production
@reads("pairs", "methodologies")
def refits(scope: Scope) -> list[Pairing]:
    """The groups of refits whose variance is split: `methodologies`, or else those `pairs` that are refits.

    To list fits under `methodologies` is to declare them one methodology, whatever their settings.
    """
    if not scope.has("methodologies"):
        if not scope.has("pairs"):
            raise InputError(
                "Splitting a variance takes two fits to the same data replicas: give `pairs` or `methodologies`."
            )
        return [pair for pair in scope["pairs"] if pair.why_not_refits() is None]
    groups = [
        replace(group, is_declared_refits=bool(group.why_not_one_methodology())) for group in scope["methodologies"]
    ]
    for group in groups:
        reason = group.why_not_refits()
        if group.mode == "verified" and reason:
            raise InputError(
                f"{group.label} are not independent refits of one methodology: {reason}. What they share would be "
                "counted as data-driven. Refit one without it, or take their S-correlation as a pair.",
                "methodologies",
            )
    return groups


_NO_REFITS = Note(
    "The variance is not split: no pair is two independent refits of one methodology to the same pseudodata, as far "
    "as their records show. List refits that have no record under `methodologies`."
)
# A band of a variance that reaches zero is drawn down to this share of the total, which is 1% of σ.
_LOWEST_SHARE_DRAWN = 1e-4
_METHODOLOGY_COLUMN = Label("methodology", "Methodology")


def _splits(refits: list[Pairing], points: Points, samples: int, seed: int) -> list[VarianceSplit]:
    """One bootstrap of all the data replicas serves every methodology, so their errors are rightly correlated."""
    numbers = reduce(np.union1d, [group.matching().numbers for group in refits])
    counts = bootstrap.resample_counts(len(numbers), samples, seed)
    found = []
    for group in refits:
        values, matching = points.paired(group)
        found.append(split_variance(values, counts[:, np.searchsorted(numbers, matching.numbers)], matching.weights))
    return found


def _points(refits: list[Pairing], window: Window) -> Points:
    """Those that all the refits cover."""
    return window.on(pdf for group in refits for pdf in group.sets)


@revision(2)
def variance_splits(refits: list[Pairing], window: Window, bootstrap_samples: int, seed: int) -> list[VarianceSplit]:
    """For each methodology `.data`, `.functional` and `.share`, as arrays [value or error, flavour, x]."""
    return [_splits([group], _points(refits, window), bootstrap_samples, seed)[0] for group in refits]


def variance_split_table(
    refits: list[Pairing], window: Window, variance_splits: list[VarianceSplit]
) -> pd.DataFrame | Note:
    """The data-driven and the functional variance, and the data's share, each with its 1σ bootstrap error.

    Columns: methodology, flavour, x, data, data_error, functional, functional_error, share, share_error.
    """
    if not refits:
        return _NO_REFITS
    points = _points(refits, window)
    index = points.index_columns()
    frames = []
    for group, split in zip(refits, variance_splits, strict=True):
        parts = {}
        for name, (value, error) in {"data": split.data, "functional": split.functional, "share": split.share}.items():
            parts[name] = value.ravel()
            parts[f"{name}_error"] = error.ravel()
        frames.append(pd.DataFrame({"methodology": group.label} | index | parts))
    caption = f"The variance of {points.quantity} at {points.q:g} GeV, split by its origin. Errors are 1σ."
    show: list[Label | Number] = [
        _METHODOLOGY_COLUMN,
        flavour_label(points.flavours),
        X_COLUMN,
        Number("data", "Data-driven variance", error="data_error"),
        Number("functional", "Functional variance", error="functional_error"),
        Number("share", "Data-driven share", error="share_error", percent=True),
    ]
    return table(pd.concat(frames, ignore_index=True), caption, show)


def _root_with_band(part: Array, total: Array) -> tuple[Array, tuple[Array, Array]]:
    """√V and its 1σ band, for a part of the variance [value or error, x]. A negative estimate leaves a gap."""
    value = np.where(part[0] > 0, part[0], np.nan)
    error = part[1]
    floor = np.minimum(value, _LOWEST_SHARE_DRAWN * total)
    low = np.maximum(value - error, floor)
    return np.sqrt(value), (np.sqrt(low), np.sqrt(value + error))


def plot_variance_split(
    refits: list[Pairing], window: Window, variance_splits: list[VarianceSplit], axes: Axes
) -> list[Plot] | Note:
    """The data-driven and the functional part of σ, one figure a flavour."""
    if not refits:
        return _NO_REFITS
    points = _points(refits, window)

    def curves(row: int) -> list[Curve]:
        found = []
        for colour, (group, split) in enumerate(zip(refits, variance_splits, strict=True)):
            total = split.data[0, row] + split.functional[0, row]
            for dash, (name, part) in enumerate((("data-driven", split.data), ("functional", split.functional))):
                value, band = _root_with_band(part[:, row], total)
                curve = Curve(f"{group.label}: {name}", points.x, value, dash, band, dash=dash)
                # With one methodology the colour can tell the parts apart; with more it tells the methodologies.
                found.append(curve if len(refits) == 1 else replace(curve, colour=colour, owner=group.label))
        return found

    return per_flavour(
        points,
        axes,
        "the two parts of σ, with 1σ bootstrap bands.",
        "part of σ of $xFLAVOUR$",
        curves,
        yscale="log",
        frame_middle=True,
    )


def plot_data_driven_share(
    refits: list[Pairing], window: Window, variance_splits: list[VarianceSplit], axes: Axes
) -> list[Plot] | Note:
    """The data's share of the variance, one figure a flavour. For two refits it is the S-correlation."""
    if not refits:
        return _NO_REFITS
    points = _points(refits, window)
    return per_flavour(
        points,
        axes,
        "the data's share of the variance, with 2σ bootstrap bands.",
        "data-driven share",
        lambda row: (
            error_band(group.label, points.x, split.share[0, row], 2 * split.share[1, row], colour, dash=colour)
            for colour, (group, split) in enumerate(zip(refits, variance_splits, strict=True))
        ),
        ymax=1.05,
        reference=0,
    )


@revision(2)
def methodology_ranking_table(
    refits: list[Pairing], region: Window, bootstrap_samples: int, seed: int
) -> pd.DataFrame | Note:
    """Methodologies by their data-driven share in `x_range`, with the significance of each one's lead over the next.

    Columns: methodology, refits, data_driven_share, error, lead_over_next, lead_error, significance.
    """
    if not refits:
        return _NO_REFITS
    points = _points(refits, region)
    shares = [split.average_shares for split in _splits(refits, points, bootstrap_samples, seed)]
    order = np.argsort([-share[0] for share in shares], kind="stable").tolist()
    rows = []
    for position, following in zip(order, [*order[1:], None], strict=True):
        share: Array = shares[position]
        lead = share - (np.nan if following is None else shares[following])
        lead_error = float(bootstrap.standard_error(lead[1:]))
        rows.append(
            {
                "methodology": refits[position].label,
                "refits": len(refits[position].sets),
                "data_driven_share": share[0],
                "error": float(bootstrap.standard_error(share[1:])),
                "lead_over_next": lead[0],
                "lead_error": lead_error,
                "significance": float(ratio(lead[0], lead_error)),
            }
        )
    frame = pd.DataFrame(rows)
    if len(rows) == 1:
        frame = frame.drop(columns=["lead_over_next", "lead_error", "significance"])
    show: list[Label | Number] = [
        _METHODOLOGY_COLUMN,
        Number("refits", "Refits"),
        Number("data_driven_share", "Data-driven share", error="error", percent=True),
        Number("lead_over_next", "Lead over the next", error="lead_error", percent=True),
        Number("significance", "Significance (σ)", decimals=1),
    ]
    return table(frame, f"The data-driven share of the variance, averaged over {points}. Errors are 1σ.", show)


def data_driven_share_notes(
    methodology_ranking_table: pd.DataFrame | Note, refits: list[Pairing], region: Window
) -> list[Note]:
    """Each methodology's data-driven share, in words."""
    if isinstance(methodology_ranking_table, Note):
        return []
    shares = (
        f"{row.methodology}: {100 * row.data_driven_share:.0f} ± {100 * row.error:.0f}%"
        for row in methodology_ranking_table.itertuples()
    )
    points = _points(refits, region)
    return [Note(f"The data-driven share of the variance, averaged over {points}. {'. '.join(shares)}.")]
