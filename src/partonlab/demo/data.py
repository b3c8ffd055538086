"""The toys' made-up measurements: leading-order DIS structure functions with the kinematics of real experiments."""

from dataclasses import dataclass

import numpy as np

from partonlab.sets.flavours import GLUON

Content = dict[int, float]  # the coefficient of each parton in a structure function


@dataclass(frozen=True)
class Experiment:
    content: Content
    relative_error: float
    x_range: tuple[float, float]
    q2_range: tuple[float, float]  # GeV²
    energy_squared: float  # s, or 2·E·M on a fixed target, in GeV²
    x_count: int
    q2_count: int


def _f2(up: float, down: float) -> Content:
    """F₂ = Σ e² x(q + q̄), with these squared charges for the first generation."""
    charges = {1: down, 2: up, 3: 1 / 9, 4: 4 / 9, 5: 1 / 9}
    return charges | {-code: value for code, value in charges.items()}


_SUM = dict.fromkeys((1, 2, 3, 4, -1, -2, -3, -4), 1.0)
EXPERIMENTS = {
    "collider F2": Experiment(_f2(4 / 9, 1 / 9), 0.025, (1e-4, 0.4), (3.5, 2e4), 1e5, 18, 12),
    "collider FL": Experiment({GLUON: 1.0}, 0.25, (3e-4, 5e-3), (5, 100), 1e5, 4, 3),
    "collider W+": Experiment({1: 1.0, 3: 1.0, -2: 1.0, -4: 1.0}, 0.06, (8e-3, 0.4), (300, 1.5e4), 1e5, 7, 4),
    "collider W-": Experiment({2: 1.0, 4: 1.0, -1: 0.5, -3: 0.5}, 0.06, (8e-3, 0.4), (300, 1.5e4), 1e5, 7, 4),
    "proton F2": Experiment(_f2(4 / 9, 1 / 9), 0.02, (8e-3, 0.6), (3.5, 200), 600, 12, 6),
    "deuteron F2": Experiment(_f2(5 / 18, 5 / 18), 0.02, (8e-3, 0.6), (3.5, 200), 600, 12, 6),
    "neutrino F2": Experiment(_SUM, 0.04, (0.02, 0.55), (3.5, 80), 400, 8, 4),
    "neutrino xF3": Experiment({code: float(np.sign(code)) for code in _SUM}, 0.06, (0.02, 0.55), (3.5, 80), 400, 8, 4),
    "dimuon": Experiment({3: 1.0, -3: 1.0}, 0.2, (0.02, 0.3), (4, 50), 400, 5, 3),
}


def points() -> list[tuple[str, float, float]]:
    """The data set, x and Q² of each measurement."""
    found = []
    for name, experiment in EXPERIMENTS.items():
        for x in np.geomspace(*experiment.x_range, experiment.x_count).tolist():
            for q2 in np.geomspace(*experiment.q2_range, experiment.q2_count).tolist():
                inelasticity = q2 / (x * experiment.energy_squared)
                if 0.005 < inelasticity < 0.95:
                    found.append((name, x, q2))
    return found
