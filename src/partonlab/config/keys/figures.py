"""Figures."""

from typing import Any

from partonlab import parsers
from partonlab.config.keys._shared import axis_scale
from partonlab.engine.registry import Key
from partonlab.parsers import list_of, number, optional


def _position_or_name(value: Any) -> int | str:
    return value if type(value) is int else parsers.text(value)


KEYS = {
    "normalize_to": Key("The set to divide by: its name, label or position from 1.", optional(_position_or_name), None),
    "xscale": Key("log or linear: the axis only.", optional(axis_scale), None),
    "ymin": Key("The bottom of the axis.", optional(number()), None),
    "ymax": Key("The top of the axis.", optional(number()), None),
    "pdfs_noband": Key(
        "The sets to draw as a line only, by name or position.",
        optional(list_of("pdfs_noband", _position_or_name, 0)),
        None,
    ),
    "show_mc_errors": Key("Draw ±1σ dashed beside the 68% band of replicas.", parsers.boolean, True),
    "legend_stat_labels": Key("Say in the legend what the bands are.", parsers.boolean, True),
}
