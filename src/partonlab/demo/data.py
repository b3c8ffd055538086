"""The toys' made-up measurements: leading-order DIS structure functions with the kinematics of real experiments."""

import numpy as np

from partonlab.sets.flavours import GLUON

Content = dict[int, float]


def _f2(up: float, down: float) -> Content:
    charges = {1: down, 2: up, 3: 1 / 9, 4: 4 / 9, 5: 1 / 9}
    return charges | {-code: value for code, value in charges.items()}


_SUM = dict.fromkeys((1, 2, 3, 4, -1, -2, -3, -4), 1.0)
# name: PDF content, relative error, x range, Q² range in GeV², 2·E·M or s in GeV², and the numbers of x and Q²
EXPERIMENTS: dict[str, tuple[Content, float, tuple[float, float], tuple[float, float], float, int, int]] = {
    "collider F2": (_f2(4 / 9, 1 / 9), 0.025, (1e-4, 0.4), (3.5, 2e4), 1e5, 18, 12),
    "collider FL": ({GLUON: 1.0}, 0.25, (3e-4, 5e-3), (5, 100), 1e5, 4, 3),
    "collider W+": ({1: 1.0, 3: 1.0, -2: 1.0, -4: 1.0}, 0.06, (8e-3, 0.4), (300, 1.5e4), 1e5, 7, 4),
    "collider W-": ({2: 1.0, 4: 1.0, -1: 0.5, -3: 0.5}, 0.06, (8e-3, 0.4), (300, 1.5e4), 1e5, 7, 4),
    "proton F2": (_f2(4 / 9, 1 / 9), 0.02, (8e-3, 0.6), (3.5, 200), 600, 12, 6),
    "deuteron F2": (_f2(5 / 18, 5 / 18), 0.02, (8e-3, 0.6), (3.5, 200), 600, 12, 6),
    "neutrino F2": (_SUM, 0.04, (0.02, 0.55), (3.5, 80), 400, 8, 4),
    "neutrino xF3": ({code: float(np.sign(code)) for code in _SUM}, 0.06, (0.02, 0.55), (3.5, 80), 400, 8, 4),
    "dimuon": ({3: 1.0, -3: 1.0}, 0.2, (0.02, 0.3), (4, 50), 400, 5, 3),
}


def points() -> list[tuple[str, float, float]]:
    """The data set, x and Q² of each measurement."""
    return [
        (name, x, q2)
        for name, (_, _, x_range, q2_range, energy, x_count, q2_count) in EXPERIMENTS.items()
        for x in np.geomspace(*x_range, x_count).tolist()
        for q2 in np.geomspace(*q2_range, q2_count).tolist()
        if 0.005 < q2 / (x * energy) < 0.95
    ]
