"""Figures."""

from collections.abc import Mapping
from typing import Any

from partonlab import parsers
from partonlab.config.keys._shared import axis_scale
from partonlab.engine.registry import Key
from partonlab.errors import InputError
from partonlab.parsers import BadValue, list_of, number, optional
from partonlab.places import place
from partonlab.plots.colours import is_colour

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
