"""The scales and ticks of axes. Powers of ten are plain text: typesetting them would be most of a figure's cost."""

from typing import Any

import matplotlib
import numpy as np
from matplotlib import ticker
from matplotlib.axis import Axis

from partonlab.arrays import Array
from partonlab.report.numbers import power_of_ten, rounded


class _LinearLabels(ticker.ScalarFormatter):
    """Writes a common factor as ×10⁻⁵, not as 1e−5."""

    def get_offset(self) -> str:
        text = super().get_offset()
        exponent = text.removeprefix("1e").replace("−", "-")
        return f"×{power_of_ten(int(exponent))}" if text.startswith("1e") and exponent.lstrip("-").isdigit() else text


def _power_label(value: float, _: Any) -> str:
    return power_of_ten(round(np.log10(value)))


def _plain_label(value: float, _: Any) -> str:
    return rounded(value, 10, keep_zeros=False)


def set_ticks(axis: Axis, scale: str) -> None:
    """As many round values as there is room for, on an axis whose scale and limits are set."""
    if scale != "log":
        axis.set_major_formatter(_LinearLabels())
        return
    low, high = np.log10(sorted(axis.get_view_interval()))
    decades = high - low
    if decades >= 2:
        axis.set_major_formatter(_power_label)
    else:
        # From 1 to 2 is 0.3 decades, the least distance between ticks at 1, 2 and 5.
        has_room = axis.get_tick_space() * 0.3 > decades
        in_each_decade = ticker.LogLocator(subs=(1, 2, 5) if has_room else (1, 3))
        axis.set_major_locator(in_each_decade if decades > 0.8 else ticker.MaxNLocator("auto", steps=[1, 2, 5, 10]))
        axis.set_major_formatter(_plain_label)
    axis.set_minor_formatter(ticker.NullFormatter())
    if not matplotlib.rcParams[f"{axis.axis_name}tick.minor.visible"]:  # type: ignore[attr-defined, index]
        axis.set_minor_locator(ticker.NullLocator())


def set_named_ticks(axis: Axis, positions: list[float], names: list[str]) -> None:
    """Ticks with these names, and no others."""
    axis.set_major_locator(ticker.FixedLocator(positions))
    axis.set_major_formatter(ticker.FixedFormatter(names))
    axis.set_minor_locator(ticker.NullLocator())


def position_ticks(positions: Array) -> tuple[list[float], list[str]]:
    """Ticks for the rows of a matrix: powers of ten where x spans several, and otherwise about six of the rows."""
    is_momentum_fraction = positions[0] > 0 and positions[-1] <= 1
    if is_momentum_fraction:
        logarithms = np.log10(positions)
        powers = range(int(np.ceil(logarithms[0] - 1e-9)), int(np.floor(logarithms[-1])) + 1)
        if len(powers) > 2:
            rows = np.interp(powers, logarithms, range(len(positions)))
            return rows.tolist(), [power_of_ten(power) for power in powers]
    chosen = range(0, len(positions), int(np.ceil(len(positions) / 6)))
    digits = 2 if is_momentum_fraction else 6
    return list(chosen), [rounded(positions[row], digits, keep_zeros=False) for row in chosen]


def tick_labels(axis: Axis) -> list[str]:
    """The labels that an axis will show at its present size."""
    positions = axis.get_majorticklocs()
    labels = axis.get_major_formatter().format_ticks(list(positions))
    low, high = sorted(axis.get_view_interval())
    slack = 1e-10 * (high - low)
    return [label for position, label in zip(positions, labels, strict=True) if low - slack <= position <= high + slack]
