"""Drawing two versions of a figure over one another, from the numbers that their reports keep."""

import re

import numpy as np

from partonlab.app.verdicts.sizes import error_of, shift, with_names_of
from partonlab.app.verdicts.tables import Table, as_numbers
from partonlab.arrays import Array
from partonlab.plots.description import Curve, Panel, Plot

_PART_OF_A_CURVE = re.compile(r".*: (low|high|sigma|member \d+)|ratio: .*")
_MOST_CURVES = 6  # of each version; more could not be told apart
_LOG_FROM = 100  # the ratio of the largest x to the smallest


def _panels(table: Table) -> dict[str, Table]:
    """A figure of several panels names each row's in its first column."""
    names = table.columns.get(("panel", 0))
    if names is None:
        return {"": table}
    rest = table.without(lambda column: column == "panel")
    rows_of = {name: [row for row, cell in enumerate(names) if cell == name] for name in dict.fromkeys(names)}
    return {name: rest.with_rows(rows) for name, rows in rows_of.items()}


def _curve_names(table: Table) -> list[str]:
    names = [name for name, _ in table.columns][1:]
    return [name for name in names if not _PART_OF_A_CURVE.fullmatch(name) and not _is_blank(table, name)]


def _is_blank(table: Table, name: str) -> bool:
    values = table.numbers(name)
    return values is None or not np.isfinite(values).any()


def _curves(table: Table, x: Array, names: list[str], version: str, dash: int, style: str) -> list[Curve]:
    """Each version has its own dashes, and each of its curves its own colour."""
    curves = []
    for position, name in enumerate(names):
        y = table.numbers(name)
        if y is None or _is_blank(table, name):
            continue
        shown = np.isfinite(y) & np.isfinite(x)
        low = table.numbers(f"{name}: low")
        high = table.numbers(f"{name}: high")
        band = None if low is None or high is None else (low[shown], high[shown])
        colour = 2 * position + dash
        curves.append(Curve(f"{version}: {name}", x[shown], y[shown], colour, band, dash=dash, style=style))
    return curves


def _shifts(old: Table, new: Table, x: Array, names: list[str], style: str) -> Panel | None:
    """How far each curve moved, over its error: a change that is small beside the curve shows only here."""
    curves = []
    for position, name in enumerate(names):
        error = error_of(old, name)
        moved = None if error is None else shift(old, with_names_of(new, old), name, error)
        if moved is not None and np.isfinite(moved).any():
            shown = np.isfinite(moved)
            curves.append(Curve(f"B: {name}", x[shown], moved[shown], 2 * position + 1, dash=1, style=style))
    return Panel("(B − A) / error", tuple(curves), reference=0) if curves else None


def _overlay(name: str, title: str, caption: str, old: Table, new: Table) -> Plot | None:
    """None unless both are curves over one x axis, of numbers or of categories."""
    old_names = _curve_names(old)
    new_names = _curve_names(new)
    if not old_names or not new_names or max(len(old_names), len(new_names)) > _MOST_CURVES:
        return None
    old_axis, new_axis = (next(iter(table.columns.values())) for table in (old, new))
    categories = () if ("x", 0) in old.columns else tuple(dict.fromkeys([*old_axis, *new_axis]))
    if categories:
        old_x, new_x = (np.array([categories.index(cell) for cell in axis], float) for axis in (old_axis, new_axis))
    else:
        old_numbers = as_numbers(old_axis)
        new_numbers = as_numbers(new_axis)
        if old_numbers is None or new_numbers is None or ("y", 0) in old.columns:
            return None
        old_x = old_numbers
        new_x = new_numbers
    style = "points" if categories else "line"
    layers = (*_curves(old, old_x, old_names, "A", 0, style), *_curves(new, new_x, new_names, "B", 1, style))
    if not all(len(layer.x) for layer in layers):
        return None
    x = np.concatenate([layer.x for layer in layers])
    y = np.concatenate([layer.y for layer in layers])
    xscale = "log" if not categories and 0 < _LOG_FROM * x.min() < x.max() else "linear"
    yscale = "log" if 0 < _LOG_FROM**2 * y.min() < y.max() and not any(layer.band for layer in layers) else "linear"
    below = _shifts(old, new, old_x, old_names, style)
    return Plot(name, title, caption, "", "", layers, xscale, yscale, categories=categories, below=below)


def overlays(name: str, caption: str, old: Table, new: Table) -> list[Plot]:
    """A plot for each panel that differs; none for a figure that is not made of a few curves, such as a matrix."""
    old_panels = _panels(old)
    new_panels = _panels(new)
    plots = []
    for number, (panel, before) in enumerate(old_panels.items(), 1):
        after = new_panels.get(panel)
        if after is not None and after != before:
            plot = _overlay(f"{name}_{number}" if panel else name, panel, caption, before, after)
            if plot is None:
                return []
            plots.append(plot)
    return plots
