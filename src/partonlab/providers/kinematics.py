"""The data behind a fit."""

from collections import defaultdict

import numpy as np

from partonlab.demo import data
from partonlab.plots.description import Curve, Plot
from partonlab.report.blocks import Note

# As many as a legend holds. Each is also a column of the CSV file, which would grow as their square.
_MOST_DATA_SETS = 20


def plot_kinematic_coverage(kinematics: list[tuple[str, float, float]] | None, has_only_toys: bool) -> Plot | Note:
    """The data points of `kinematics` in the plane of x and Q² (Fig. 1). For the toy fits, their own by default."""
    if kinematics is None and not has_only_toys:
        return Note("The kinematic coverage of these fits is not shown: the runcard gives no `kinematics` table.")
    points = kinematics or data.points()
    by_data_set: dict[str, list[tuple[float, float]]] = defaultdict(list)
    for name, x, q2 in points:
        by_data_set[name].append((x, q2))

    caption = f"Kinematic coverage of {len(points)} {'' if kinematics else 'made-up '}data points."
    if len(by_data_set) > _MOST_DATA_SETS:
        caption += f" Of the {len(by_data_set)} data sets, the {_MOST_DATA_SETS - 1} with most points are named."
        by_data_set = _with_the_smallest_merged(by_data_set)
    layers = []
    for colour, (name, own) in enumerate(by_data_set.items()):
        all_x, all_q2 = np.transpose(own)
        layers.append(Curve(name, all_x, all_q2, colour, style="points"))
    stamp = "" if kinematics else "toy data"
    return Plot("", "Kinematic coverage", caption, "$x$", "$Q^2$ (GeV²)", tuple(layers), "log", "log", stamp=stamp)


def _with_the_smallest_merged(points: dict[str, list[tuple[float, float]]]) -> dict[str, list[tuple[float, float]]]:
    """The merged ones come first, so that they are drawn beneath the others."""
    by_size = sorted(points, key=lambda name: -len(points[name]))
    smallest = by_size[_MOST_DATA_SETS - 1 :]
    largest = set(by_size) - set(smallest)
    merged = {f"{len(smallest)} other data sets": [point for name in smallest for point in points[name]]}
    return merged | {name: own for name, own in points.items() if name in largest}
