"""How figures are drawn."""

from collections.abc import Iterator, Mapping
from dataclasses import replace
from typing import Any

from partonlab import parsers
from partonlab.actions._figures import position_among
from partonlab.engine.registry import Key, production
from partonlab.errors import InputError, place
from partonlab.parsers import BadValue, axis_scale, list_of, number, optional
from partonlab.plots.colours import is_colour
from partonlab.plots.description import Panels, Single
from partonlab.plots.options import MOST_PANELS, FigureOptions, Wording, as_panels
from partonlab.plots.series import Axes, Bands
from partonlab.sets.base import PdfSet

_MOST_COLUMNS = 6
# The arithmetic of ticks overflows for limits much larger than this.
_limit = optional(number(-1e100, 1e100))


def _position_or_name(value: Any) -> int | str:
    return value if type(value) is int else parsers.text(value)


def _panels(value: Any) -> bool | int:
    """True or false, or a number of columns."""
    try:
        return parsers.integer(1, _MOST_COLUMNS)(value) if type(value) is int else parsers.boolean(value)
    except BadValue:
        raise BadValue(f"true, false, or a number of columns from 1 to {_MOST_COLUMNS}") from None


def _wording(value: Any) -> str | dict[str, str]:
    """One text, or texts by the names of figures."""
    if not isinstance(value, Mapping):
        return parsers.text(value)
    if None in value.values():
        raise BadValue("text, or texts by flavour", " Put quotes round a text that starts with a brace.")
    return {str(name): parsers.text(text) for name, text in value.items()}


def _colours(value: Any) -> dict[str, str]:
    """Colours by the names or labels of sets and pairs."""
    if not isinstance(value, Mapping):
        raise BadValue("a mapping such as {CT18NNLO: red}")
    for name, colour in value.items():
        if colour is None or not is_colour(str(colour)):
            shown = "empty" if colour is None else f"{colour!r:.40}"
            raise InputError(
                f"The colour of {name} is {shown}. Give a name such as red, or a code in quotes: '#0072B2'.",
                where=place(value, name),
            )
    return {str(name): str(colour) for name, colour in value.items()}


KEYS = {
    "normalize_to": Key("The set to divide by: its name, label or position from 1.", optional(_position_or_name), None),
    "xscale": Key("log or linear: the axis only.", optional(axis_scale), None),
    "ymin": Key("The bottom of the axis.", _limit, None, aliases=("ybottom",)),
    "ymax": Key("The top of the axis.", _limit, None, aliases=("ytop",)),
    "ratio_ymin": Key("The bottom of the axis of a ratio panel.", _limit, None),
    "ratio_ymax": Key("The top of the axis of a ratio panel.", _limit, None),
    "pdfs_noband": Key(
        "The sets to draw as a line only, by name or position.",
        optional(list_of("pdfs_noband", _position_or_name, 0)),
        None,
    ),
    "mixband_as_replicas": Key(
        "The sets that a mixed figure draws member by member, by name or position.",
        list_of("mixband_as_replicas", _position_or_name, 0),
        [],
    ),
    "show_mc_errors": Key("Draw ±1σ dashed beside the 68% band of replicas.", parsers.boolean, True),
    "legend_stat_labels": Key("Say in the legend what the bands are.", parsers.boolean, True),
    "panels": Key(
        "Draw an action's figures as the panels of one, with one legend: true, or the number of columns.",
        _panels,
        False,
    ),
    "figure_title": Key(
        "The title of figures; '' for none. It may hold {flavour} and {default}, or be a mapping such as {g: Gluon}.",
        optional(_wording),
        None,
    ),
    "xlabel": Key("The label of the x axis, written like `figure_title`.", optional(_wording), None),
    "ylabel": Key("The label of the y axis, written like `figure_title`.", optional(_wording), None),
    "colours": Key(
        "The colours of sets and pairs, by name or label: {CT18NNLO: red}.",
        optional(_colours),
        None,
        top_level_only=True,
        aliases=("colors",),
    ),
}


# Floating-point numbers cannot put ticks on an axis narrower than this share of its limits, or than that.
_NARROWEST_SHARE = 1e-9
_NARROWEST = 1e-100


def _require_range(low: float | None, high: float | None, prefix: str = "") -> None:
    """Refuses limits between which no axis can be drawn."""
    if low is None or high is None:
        return
    if low >= high:
        raise InputError(f"{prefix}ymin ({low:g}) must be below {prefix}ymax ({high:g}).", f"{prefix}ymin")
    if high - low <= max(_NARROWEST_SHARE * abs(low), _NARROWEST):
        raise InputError(f"{prefix}ymin and {prefix}ymax are too close together to draw an axis.", f"{prefix}ymin")


@production
def axes(xscale: str | None, ymin: float | None, ymax: float | None) -> Axes:
    """The scale of the x axis and the range of the y axis."""
    _require_range(ymin, ymax)
    return Axes(xscale, ymin, ymax)


@production
def figure_options(
    panels: bool | int,
    figure_title: Wording,
    xlabel: Wording,
    ylabel: Wording,
    ratio_ymin: float | None,
    ratio_ymax: float | None,
    colours: dict[str, str] | None,
) -> FigureOptions:
    """What every action named plot_… takes, besides the parameters of its provider."""
    _require_range(ratio_ymin, ratio_ymax, "ratio_")
    return FigureOptions(panels, figure_title, xlabel, ylabel, (ratio_ymin, ratio_ymax), colours or {})


@production
def bands(
    pdfs: list[PdfSet], pdfs_noband: list[int | str] | None, show_mc_errors: bool, legend_stat_labels: bool
) -> Bands:
    """Which of `pdfs` get a band, and what is drawn and said beside it."""
    without = frozenset(position_among(pdfs, which, "pdfs_noband") for which in pdfs_noband or ())
    return Bands(without, show_mc_errors, legend_stat_labels)


def _flattened(result: Any) -> Iterator[Any]:
    if isinstance(result, list):
        for item in result:
            yield from _flattened(item)
    elif isinstance(result, Panels):
        yield from result.parts
    else:
        yield result


def subplots(enclosed: list[Any], panels: bool | int) -> list[Any]:
    """The figures of all the tags between {@subplots@} and {@endsubplots@}, as the panels of one.

    `panels` may give the number of columns, and the tag's `figure_name` names the file. Any result that cannot be a
    panel, such as a table, follows the figure.
    """
    results = list(_flattened(enclosed))
    figures = [result for result in results if isinstance(result, Single)]
    if len({figure.name for figure in figures}) < len(figures):  # the CSV file tells panels apart by their names
        figures = [replace(figure, name=f"{n} {figure.name}".strip()) for n, figure in enumerate(figures, 1)]
    columns = None if isinstance(panels, bool) else panels
    pages = [figures[start : start + MOST_PANELS] for start in range(0, len(figures), MOST_PANELS)]
    others = [result for result in results if not isinstance(result, Single)]
    return [*(as_panels(page, columns=columns) for page in pages), *others]
