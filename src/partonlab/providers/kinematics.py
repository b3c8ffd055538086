"""The data behind a fit."""

import pandas as pd

from partonlab.demo import data
from partonlab.plots.description import Curve, Plot


def plot_kinematic_coverage(kinematics: list[tuple[str, float, float]] | None) -> Plot:
    """The data points in the plane of x and Q² (Fig. 1)."""
    frame = pd.DataFrame(kinematics or data.points(), columns=["dataset", "x", "q2"])
    layers = tuple(
        Curve(str(name), part["x"].to_numpy(), part["q2"].to_numpy(), colour, style="points")
        for colour, (name, part) in enumerate(frame.groupby("dataset", sort=False))
    )
    caption = f"Kinematic coverage of {len(frame)} {'' if kinematics else 'made-up '}data points."
    return Plot(
        "",
        "Kinematic coverage",
        caption,
        "$x$",
        "$Q^2$ (GeV²)",
        layers,
        "log",
        "log",
        stamp="" if kinematics else "toy data",
    )
