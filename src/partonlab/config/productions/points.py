"""Where sets are looked at."""

from partonlab import limits
from partonlab.config.context import limit
from partonlab.engine.scope import Scope
from partonlab.errors import InputError
from partonlab.sets.bases import BASES
from partonlab.sets.flavours import Flavour
from partonlab.sets.window import Limit, Window

_REGION_POINTS = 40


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


def whole_range(elements: tuple[Flavour, ...], Q0: float, extrapolate: bool) -> Window:
    """For integrals, which choose their own x."""
    return Window(elements, Q0, None, Limit(1e-6, True), Limit(1, True), 2, "log", extrapolate)


def parton_range(Q0: float, extrapolate: bool) -> Window:
    """For integrals that choose their own flavours too."""
    return whole_range((), Q0, extrapolate)


def matrix_window(window: Window) -> Window:
    """The window of a matrix between all its points, which must not be too large."""
    x_count = len(window.xgrid) if window.xgrid else window.npoints
    side = len(window.flavours) * x_count
    if side > limits.MATRIX_SIDE:
        raise InputError(
            f"The matrix would have {side} rows; the limit is {limits.MATRIX_SIDE}. Ask for fewer.", "npoints"
        )
    return window
