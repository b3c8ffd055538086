"""Flavours, x and Q: where sets are looked at."""

from typing import Any

from partonlab import limits, parsers
from partonlab.actions._context import limit
from partonlab.engine.registry import Key, production
from partonlab.engine.scope import Scope
from partonlab.errors import InputError
from partonlab.parsers import BadValue, axis_scale, choice, fraction, integer, list_of, number, optional
from partonlab.sets.flavours import BASES, OTHER_SPELLINGS, POLARISED_NAMES, Flavour, flavour
from partonlab.sets.window import Limit, Window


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


_REGION_POINTS = 40


@production
def elements(scope: Scope, flavours: list[str] | None, basis: str) -> tuple[Flavour, ...]:
    """The flavours that are asked for, or the usual ones of the basis."""
    try:
        names = flavours or scope.session.defaults.get(f"flavours.{basis}", BASES[basis].defaults.split())
        return BASES[basis].flavours(names)
    except InputError as error:
        raise InputError(error.message, "flavours") from None


def _xgrid_is_overruled(scope: Scope) -> bool:
    """Whether `xmin`, `xmax` or `npoints` is set in a namespace further in than `xgrid`."""
    depths = [scope.depth(key) for key in ("xmin", "xmax", "npoints")]
    xgrid_depth = scope.depth("xgrid") or 0
    return any(depth is not None and depth < xgrid_depth for depth in depths)


@production
def window(
    scope: Scope,
    elements: tuple[Flavour, ...],
    Q0: float,
    xgrid: list[float] | None,
    xmin: float,
    xmax: float,
    npoints: int,
    scale: str,
    extrapolate: bool,
) -> Window:
    """The flavours, x values and scale of figures and tables."""
    listed = tuple(xgrid) if xgrid and not _xgrid_is_overruled(scope) else None
    return Window(
        elements,
        Q0,
        listed,
        limit(scope, "xmin", xmin),
        limit(scope, "xmax", xmax),
        npoints,
        scale,
        extrapolate,
    )


@production
def region(scope: Scope, elements: tuple[Flavour, ...], Q0: float, x_range: list[float], extrapolate: bool) -> Window:
    """A coarse grid over the range in which results are averaged."""
    return Window(
        elements,
        Q0,
        None,
        limit(scope, "x_range", x_range[0]),
        limit(scope, "x_range", x_range[1]),
        _REGION_POINTS,
        "log",
        extrapolate,
    )


@production
def whole_range(elements: tuple[Flavour, ...], Q0: float, extrapolate: bool) -> Window:
    """For integrals, which choose their own x."""
    return Window(elements, Q0, None, Limit(1e-6, True), Limit(1, True), 2, "log", extrapolate)


@production
def parton_range(Q0: float, extrapolate: bool) -> Window:
    """For integrals that choose their own flavours too."""
    return whole_range((), Q0, extrapolate)


@production
def matrix_window(window: Window) -> Window:
    """The window of a matrix between all its points, which must not be too large."""
    x_count = len(window.xgrid) if window.xgrid else window.npoints
    side = len(window.flavours) * x_count
    if side > limits.MATRIX_SIDE:
        raise InputError(
            f"The matrix would have {side} rows; the limit is {limits.MATRIX_SIDE}. Ask for fewer.", "npoints"
        )
    return window
