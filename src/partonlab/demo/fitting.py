"""Toy fits: x^α (1−x)^β times a network whose hidden layer is random and whose output layer has a closed form."""

from dataclasses import dataclass

import numpy as np

from partonlab.arrays import Array
from partonlab.demo.catalogue import ToyFit
from partonlab.seeds import generator

# g, u valence, d valence, ubar, dbar and s = sbar, with the true α and β of each.
EXPONENTS = np.array([(-0.05, 5.0), (0.7, 3.2), (0.72, 4.2), (-0.14, 7.5), (-0.14, 6.8), (-0.15, 7.5)])
NORMS = np.array([2.3, 4.0, 2.4, 0.14, 0.15, 0.085])
SUM_RULES = np.array([1.0, 2.0, 1.0])  # momentum, u valence, d valence
_SPREAD = np.array([0.1, 0.5])  # of the random exponents
_TRAINING_FRACTION = 0.75
_PENALTIES = np.array([0.3, 0.6, 1.2])  # on the squared step from the starting point
_VETO_SIGMAS = 2.5  # a replica this far above the mean χ² or arc-length is dropped, as postfit would


@dataclass(frozen=True)
class Problem:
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


def _fit_replica(problem: Problem, fit: ToyFit, replica: int) -> tuple[Array, float]:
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


def fit_replicas(problem: Problem, fit: ToyFit) -> tuple[Array, Array]:
    """[replica, function, x] for those that pass the vetoes on χ² and arc-length, and their data replicas."""
    numbers = np.arange(1, fit.replicas + 1)
    fitted = [_fit_replica(problem, fit, int(number)) for number in numbers]
    functions = np.array([replica for replica, _ in fitted])
    chi2 = np.array([value for _, value in fitted])
    lengths = np.hypot(np.diff(problem.x), np.diff(problem.x * functions)).sum(axis=(1, 2))
    passed = np.all([score < score.mean() + _VETO_SIGMAS * score.std() for score in (chi2, lengths)], axis=0)
    return functions[passed], numbers[passed]
