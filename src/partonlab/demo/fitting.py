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
_PENALTIES = np.array([0.3, 0.6, 1.2])
_VETO_SIGMAS = 2.5


@dataclass(frozen=True)
class Problem:
    """The linear maps are [..., function, x knot]."""

    x: Array
    predictions: Array  # in units of each measurement's error
    sum_rules: Array
    data: Array  # in the same units


def shapes(x: Array, exponents: Array) -> Array:
    return np.asarray(NORMS[:, None] * x ** exponents[:, :1] * (1 - x) ** exponents[:, 1:])


def _fit_replica(problem: Problem, fit: ToyFit, replica: int) -> tuple[Array, float]:
    """The fitted functions, and their χ² per point to the data replica."""
    x, method, functions = problem.x, fit.methodology, len(NORMS)
    pseudodata = problem.data + generator(fit.data_seed, "pseudodata", replica).standard_normal(len(problem.data))
    training = generator(fit.data_seed, "split", replica).random(len(pseudodata)) < _TRAINING_FRACTION
    exponents = EXPONENTS + _SPREAD * generator(fit.preprocessing_seed, "exponents", replica).uniform(
        -1, 1, (functions, 2)
    )
    rng = generator(fit.nnseed, "network", replica)
    size = functions, method.features, 1
    position = np.log(x) + 4 * x
    hidden = np.tanh(method.roughness * rng.normal(size=size) * (position - rng.uniform(-13, 4, size)))
    preprocessing = shapes(x, exponents)
    basis = preprocessing[:, None] * hidden / np.sqrt(method.features)

    def response(operator: Array) -> tuple[Array, Array]:
        slopes = (operator.swapaxes(0, 1) @ basis.mT).swapaxes(0, 1)
        return np.tensordot(operator, preprocessing), slopes.reshape(len(operator), -1)

    # Start at random, step onto the sum rules, and from there move only along them.
    integrals, constraints = response(problem.sum_rules)
    onto = np.linalg.pinv(constraints)
    start = 0.4 * method.restlessness * rng.normal(size=len(onto))
    start += onto @ (SUM_RULES - integrals - constraints @ start)
    offset, design = response(problem.predictions)
    residual = pseudodata - offset - design @ start
    design = design - (design @ onto) @ constraints

    # The validation set chooses the penalty, as it would choose when to stop training.
    normal, gradient = design[training].T @ design[training], design[training].T @ residual[training]
    steps = np.linalg.solve(normal + _PENALTIES[:, None, None] * np.eye(len(start)), gradient[:, None])[..., 0]
    squares = (residual - steps @ design.T) ** 2
    best = np.argmin(squares[:, ~training].mean(axis=1))
    parameters = (start + steps[best]).reshape(functions, -1)
    return preprocessing + np.einsum("fh,fhx->fx", parameters, basis), float(squares[best].mean())


def fit_replicas(problem: Problem, fit: ToyFit) -> tuple[Array, Array]:
    """[replica, function, x] for those that pass the vetoes on χ² and arc-length, and their data replicas."""
    numbers = np.arange(1, fit.replicas + 1)
    functions, chi2 = map(np.array, zip(*(_fit_replica(problem, fit, int(n)) for n in numbers), strict=True))
    lengths = np.hypot(np.diff(problem.x), np.diff(problem.x * functions)).sum(axis=(1, 2))
    passed = np.all([score < score.mean() + _VETO_SIGMAS * score.std() for score in (chi2, lengths)], axis=0)
    return functions[passed], numbers[passed]
