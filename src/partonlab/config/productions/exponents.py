"""Where exponents and derivatives are taken. As in validphys, exponents have their own default x and Q."""

from typing import Any

import numpy as np

from partonlab.config.context import limit
from partonlab.engine.registry import reads
from partonlab.engine.scope import Scope
from partonlab.errors import InputError
from partonlab.sets.base import PdfSet
from partonlab.sets.fits.preprocessing import Preprocessing, preprocessing_of
from partonlab.sets.flavours import Flavour
from partonlab.sets.window import Limit, Window

_SCALE = 1.65  # GeV, at which NNPDF's fits are parametrised
_SMALL_X = (1e-6, 1e-3)
_LARGE_X = (0.6, 0.9)
_EFFECTIVE_POINTS = 200
_ASYMPTOTIC_POINTS = 100
_FEWEST_POINTS = 3  # for a derivative of second order


def _given_or(scope: Scope, key: str, name: str, default: Any) -> Any:
    """The runcard's value of a key, or else a default that is not the key's usual one."""
    return scope[key] if scope.has(key) else scope.session.defaults.get(f"{name}.{key}", default)


def _window(scope: Scope, flavours: tuple[Flavour, ...], low: Limit, high: Limit, count: int, spacing: str) -> Window:
    q = _given_or(scope, "Q0", "exponents", _SCALE)
    return Window(flavours, q, None, low, high, count, spacing, scope["extrapolate"], q_is_default=not scope.has("Q0"))


def _plotted(scope: Scope, flavours: tuple[Flavour, ...], exponent: str, count: int) -> Window:
    """The window of a figure of α, which is logarithmic at small x, or of β, which is linear at large x."""
    low, high = _SMALL_X if exponent == "alpha" else _LARGE_X
    xmin = limit(scope, "xmin", _given_or(scope, "xmin", exponent, low))
    xmax = limit(scope, "xmax", _given_or(scope, "xmax", exponent, high))
    return _window(scope, flavours, xmin, xmax, count, "log" if exponent == "alpha" else "linear")


def _effective_points(scope: Scope) -> int:
    count: int = _given_or(scope, "npoints", "effective", _EFFECTIVE_POINTS)
    return count


def _asymptotic_points(scope: Scope) -> int:
    count: int = _given_or(scope, "npoints", "asymptotic", _ASYMPTOTIC_POINTS)
    _require_enough_for_derivative(count, "npoints")
    return count


def _require_enough_for_derivative(count: int, key: str) -> None:
    if count < _FEWEST_POINTS:
        raise InputError(f"A derivative needs at least {_FEWEST_POINTS} values of x, and `{key}` gives {count}.", key)


_PLOTTED_KEYS = ("Q0", "xmin", "xmax", "npoints", "extrapolate")


@reads(*_PLOTTED_KEYS)
def alpha_eff_window(scope: Scope, elements: tuple[Flavour, ...]) -> Window:
    return _plotted(scope, elements, "alpha", _effective_points(scope))


@reads(*_PLOTTED_KEYS)
def beta_eff_window(scope: Scope, elements: tuple[Flavour, ...]) -> Window:
    return _plotted(scope, elements, "beta", _effective_points(scope))


@reads(*_PLOTTED_KEYS)
def alpha_asy_window(scope: Scope, elements: tuple[Flavour, ...]) -> Window:
    return _plotted(scope, elements, "alpha", _asymptotic_points(scope))


@reads(*_PLOTTED_KEYS)
def beta_asy_window(scope: Scope, elements: tuple[Flavour, ...]) -> Window:
    return _plotted(scope, elements, "beta", _asymptotic_points(scope))


def derivative_window(window: Window) -> Window:
    """The usual window, if a derivative can be taken along its x."""
    if window.xgrid is None:
        _require_enough_for_derivative(window.npoints, "npoints")
        return window
    _require_enough_for_derivative(len(window.xgrid), "xgrid")
    if not (np.diff(window.xgrid) > 0).all():
        raise InputError("A derivative needs an `xgrid` that increases.", "xgrid")
    return window


def _require_order(low_key: str, low: float, high_key: str, high: float) -> None:
    if low >= high:
        raise InputError(f"{low_key} ({low:g}) must be below {high_key} ({high:g}).", low_key)


@reads("Q0", "npoints", "extrapolate")
def alpha_table_window(scope: Scope, elements: tuple[Flavour, ...], x_alpha: float) -> Window:
    """The grid at whose first point the asymptotic α is tabulated."""
    _, end = _SMALL_X
    _require_order("x_alpha", x_alpha, "the end of its grid", end)
    return _window(scope, elements, limit(scope, "x_alpha", x_alpha), Limit(end), _asymptotic_points(scope), "log")


@reads("Q0", "npoints", "extrapolate")
def beta_table_window(scope: Scope, elements: tuple[Flavour, ...], x_beta: float) -> Window:
    """The grid at whose last point the asymptotic β is tabulated."""
    start, _ = _LARGE_X
    if x_beta <= start:
        raise InputError(f"x_beta ({x_beta:g}) must be above the start of its grid ({start:g}).", "x_beta")
    return _window(scope, elements, Limit(start), limit(scope, "x_beta", x_beta), _asymptotic_points(scope), "linear")


def _range_window(scope: Scope, flavours: tuple[Flavour, ...], exponent: str) -> Window:
    """Two values of x, at each set's lowest scale, which for a fit is the one at which it was parametrised."""
    first = f"x1_{exponent}"
    second = f"x2_{exponent}"
    _require_order(first, scope[first], second, scope[second])
    low = limit(scope, first, scope[first])
    high = limit(scope, second, scope[second])
    return Window(flavours, 0, None, low, high, 2, "linear", scope["extrapolate"], q_is_default=True, includes_end=True)


@reads("x1_alpha", "x2_alpha", "extrapolate")
def alpha_range_window(scope: Scope, elements: tuple[Flavour, ...]) -> Window:
    return _range_window(scope, elements, "alpha")


@reads("x1_beta", "x2_beta", "extrapolate")
def beta_range_window(scope: Scope, elements: tuple[Flavour, ...]) -> Window:
    return _range_window(scope, elements, "beta")


def fitted_preprocessing(pdf: PdfSet) -> list[Preprocessing]:
    """What the runcard of the fit `pdf` says of its exponents."""
    found = preprocessing_of(pdf)
    if not found:
        raise InputError(
            f"{pdf.name} is not an n3fit fit whose filter.yml lists `fitting: basis`, so it has no previous exponents. "
            "next_effective_exponents_table needs only a set.",
            "pdf",
        )
    return found


@reads("x1_alpha", "x2_alpha", "extrapolate")
def fitted_alpha_window(scope: Scope, fitted_preprocessing: list[Preprocessing]) -> Window:
    return _range_window(scope, tuple(entry.flavour for entry in fitted_preprocessing), "alpha")


@reads("x1_beta", "x2_beta", "extrapolate")
def fitted_beta_window(scope: Scope, fitted_preprocessing: list[Preprocessing]) -> Window:
    return _range_window(scope, tuple(entry.flavour for entry in fitted_preprocessing), "beta")
