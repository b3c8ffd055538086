"""Flavours, x and Q."""

from typing import Any

from partonlab import limits, parsers
from partonlab.config.definitions import fraction
from partonlab.config.keys._shared import axis_scale
from partonlab.engine.registry import Key
from partonlab.parsers import BadValue, choice, integer, list_of, number, optional
from partonlab.sets.bases import BASES, OTHER_SPELLINGS, POLARISED_NAMES
from partonlab.sets.flavours import flavour


def _flavour_name(value: Any) -> str:
    """A flavour of any basis; `elements` checks it against the basis in force."""
    flavour(parsers.text(value), POLARISED_NAMES)
    return str(value)


def _x_range(value: Any) -> list[float]:
    low, high = list_of("x_range", fraction, 2, 2)(value)
    if low >= high:
        raise BadValue("[lowest x, highest x]")
    return [low, high]


KEYS = {
    "Q0": Key("The scale in GeV. `Q` is the same key.", number(0), 1.7, aliases=("Q",)),
    "flavours": Key(
        "Names (g, ubar, T3, u_V, c+, Rs), PDG codes, or formulas such as d/u and dbar-ubar, which are evaluated "
        "member by member. By default those of `basis`.",
        optional(list_of("flavours", _flavour_name)),
        None,
    ),
    "basis": Key(
        "Which flavours are shown when `flavours` is not given: flavour (sbar, ubar, dbar, g, d, u, s, c), evolution "
        "(Sigma, V, T3, V3, T8, V8, T15, g), or any other of validphys's, such as pdg, LUX or NN31IC.",
        choice(BASES, **OTHER_SPELLINGS),
        "flavour",
    ),
    "xgrid": Key(
        "A list of x, instead of the next four keys.",
        optional(list_of("xgrid", fraction, 1, limits.POINTS)),
        None,
    ),
    "xmin": Key(
        "The first x. If it is not given and a set starts above it, the grid starts with the set.", fraction, 1e-5
    ),
    "xmax": Key("The end of the x grid, which is left out.", fraction, 1),
    "npoints": Key("The number of x values.", integer(1, limits.POINTS), 200),
    "scale": Key("log or linear: the spacing of x, or of a luminosity's masses.", axis_scale, "log"),
    "x_range": Key("The range of x that averages, rankings and the permutation test cover.", _x_range, [0.001, 0.4]),
    "extrapolate": Key("Allow points outside a set's range, by LHAPDF's rule.", parsers.boolean, False),
}
