"""The toy fits on offer, their made-up data, and how they are fitted."""

from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np
import platformdirs

from partonlab.arrays import Array
from partonlab.seeds import generator
from partonlab.sets.flavours import GLUON

# --- The toy fits on offer. Archives name them, so a toy never changes: a better one gets a new name.


NOMINAL_ALPHAS = 0.118  # at M_Z. The made-up data have it, whatever a fit assumes


@dataclass(frozen=True)
class Methodology:
    name: str
    features: int  # for each flavour
    roughness: float  # of the features, in ln x
    restlessness: float  # the size of the random starting point, which the data only partly overrule


EFFICIENT = Methodology("efficient", 16, 0.45, 1.0)
BASIC = Methodology("basic", 16, 0.7, 4.0)


@dataclass(frozen=True)
class ToyFit:
    description: str
    methodology: Methodology
    nnseed: int
    preprocessing_seed: int
    data_seed: int = 1
    replicas: int = 200
    alphas: float = NOMINAL_ALPHAS


FITS = {
    "demo_a": ToyFit("the efficient methodology", EFFICIENT, 1, 1),
    "demo_b": ToyFit("a refit of demo_a", EFFICIENT, 2, 2),
    "demo_basic_a": ToyFit("the less efficient methodology", BASIC, 3, 3),
    "demo_basic_b": ToyFit("a refit of demo_basic_a", BASIC, 4, 4),
    "demo_same_preprocessing": ToyFit("a refit of demo_a with its preprocessing exponents", EFFICIENT, 5, 1),
    "demo_other_architecture": ToyFit(
        "demo_a with a wider network", replace(EFFICIENT, name="wide", features=24), 6, 6
    ),
    "demo_other_data": ToyFit("demo_a on other data replicas", EFFICIENT, 7, 7, data_seed=2),
} | {
    f"demo_refit_{number}": ToyFit("a small refit of demo_a", EFFICIENT, 10 + number, 10 + number, replicas=60)
    for number in range(1, 11)
}
FITS |= {
    f"{name}_as_0{1000 * alphas:.0f}": replace(
        FITS[name], description=f"{name} at alpha_s(MZ) = {alphas}", alphas=alphas
    )
    for name in ("demo_a", "demo_basic_a")
    for alphas in (0.117, 0.119)
}
# How many replicas of each toy fail the vetoes, which lets a runcard be checked without fitting it.
VETOED = {
    "demo_a": 6, "demo_b": 4, "demo_basic_a": 4, "demo_basic_b": 5, "demo_same_preprocessing": 4,
    "demo_other_architecture": 4, "demo_other_data": 5,
    "demo_refit_1": 1, "demo_refit_2": 2, "demo_refit_3": 1, "demo_refit_4": 1, "demo_refit_5": 2,
    "demo_refit_6": 2, "demo_refit_7": 2, "demo_refit_8": 1, "demo_refit_9": 2, "demo_refit_10": 2,
    "demo_a_as_0117": 7, "demo_a_as_0119": 5, "demo_basic_a_as_0117": 6, "demo_basic_a_as_0119": 4,
}  # fmt: skip


def folder_of(name: str) -> Path:
    return platformdirs.user_cache_path("partonlab") / "demo" / name


# --- The toys' made-up measurements: leading-order DIS structure functions with the kinematics of real experiments.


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


# --- Toy fits: x^α (1−x)^β times a network whose hidden layer is random and whose output layer has a closed form.


# g, u valence, d valence, ubar, dbar and s = sbar, with the true α and β of each.
EXPONENTS = np.array([(-0.05, 5.0), (0.7, 3.2), (0.72, 4.2), (-0.14, 7.5), (-0.14, 6.8), (-0.15, 7.5)])
NORMS = np.array([2.3, 4.0, 2.4, 0.14, 0.15, 0.085])
SUM_RULES = np.array([1.0, 2.0, 1.0])  # momentum, u valence, d valence
_SPREAD = np.array([0.1, 0.5])  # of the random exponents
_TRAINING_FRACTION = 0.75
_PENALTIES = np.array([0.3, 0.6, 1.2])  # on the squared step from the starting point
_VETO_SIGMAS = 2.5  # a replica this far above the mean χ² or arc-length is dropped, as postfit would


@dataclass(frozen=True)
class ToyProblem:
    """The linear maps are [..., function, x knot]."""

    x: Array
    predictions: Array  # in units of each measurement's error
    sum_rules: Array
    data: Array  # in the same units


def shapes(x: Array, exponents: Array) -> Array:
    """[function, x]: N x^α (1 − x)^β, from `exponents` [function, α and β]."""
    return np.asarray(NORMS[:, None] * x ** exponents[:, :1] * (1 - x) ** exponents[:, 1:])


def _network(x: Array, fit: ToyFit, replica: int, rng: np.random.Generator) -> tuple[Array, Array]:
    """A replica's preprocessing [function, x], and its hidden layer times that, [function, feature, x]."""
    methodology = fit.methodology
    functions = len(NORMS)
    draws = generator(fit.preprocessing_seed, "exponents", replica).uniform(-1, 1, (functions, 2))
    preprocessing = shapes(x, EXPONENTS + _SPREAD * draws)

    # Each feature is a smooth step, somewhere along an axis that is logarithmic at small x and linear at large x.
    position = np.log(x) + 4 * x
    shape = (functions, methodology.features, 1)
    steepness = methodology.roughness * rng.normal(size=shape)
    midpoint = rng.uniform(-13, 4, shape)
    hidden = np.tanh(steepness * (position - midpoint))
    return preprocessing, preprocessing[:, None] * hidden / np.sqrt(methodology.features)


def _fit_replica(problem: ToyProblem, fit: ToyFit, replica: int) -> tuple[Array, float]:
    """The fitted functions [function, x], and their χ² per point to the data replica.

    Each function is its preprocessing plus Σ θ_h basis_h. The data and the sum rules are linear in θ, so training is
    a ridge regression about a random starting point.
    """
    points = len(problem.data)
    pseudodata = problem.data + generator(fit.data_seed, "pseudodata", replica).standard_normal(points)
    training = generator(fit.data_seed, "split", replica).random(points) < _TRAINING_FRACTION
    rng = generator(fit.nnseed, "network", replica)
    preprocessing, basis = _network(problem.x, fit, replica, rng)

    def response(operator: Array) -> tuple[Array, Array]:
        """What a linear map gives at θ = 0, [row], and its slopes [row, parameter]."""
        slopes = (operator.swapaxes(0, 1) @ basis.mT).swapaxes(0, 1)
        return np.tensordot(operator, preprocessing), slopes.reshape(len(operator), -1)

    # Start at random, step onto the sum rules, and from there move only along them.
    integrals, constraints = response(problem.sum_rules)
    onto = np.linalg.pinv(constraints)
    start = 0.4 * fit.methodology.restlessness * rng.normal(size=len(onto))
    start += onto @ (SUM_RULES - integrals - constraints @ start)
    offset, design = response(problem.predictions)
    residual = pseudodata - offset - design @ start
    design = design - (design @ onto) @ constraints

    # The validation set chooses the penalty, as it would choose when to stop training.
    normal = design[training].T @ design[training]
    gradient = design[training].T @ residual[training]
    steps = np.linalg.solve(normal + _PENALTIES[:, None, None] * np.eye(len(start)), gradient[:, None])[..., 0]
    squares = (residual - steps @ design.T) ** 2
    best = np.argmin(squares[:, ~training].mean(axis=1))
    parameters = (start + steps[best]).reshape(len(NORMS), -1)
    return preprocessing + np.einsum("fh,fhx->fx", parameters, basis), float(squares[best].mean())


def fit_replicas(problem: ToyProblem, fit: ToyFit) -> tuple[Array, Array]:
    """[replica, function, x] for those that pass the vetoes on χ² and arc-length, and their data replicas."""
    numbers = np.arange(1, fit.replicas + 1)
    fitted = [_fit_replica(problem, fit, int(number)) for number in numbers]
    functions = np.array([replica for replica, _ in fitted])
    chi2 = np.array([value for _, value in fitted])
    lengths = np.hypot(np.diff(problem.x), np.diff(problem.x * functions)).sum(axis=(1, 2))
    passed = np.all([score < score.mean() + _VETO_SIGMAS * score.std() for score in (chi2, lengths)], axis=0)
    return functions[passed], numbers[passed]
