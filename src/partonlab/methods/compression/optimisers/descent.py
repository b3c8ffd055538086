"""Gradient descent, for the optimisers of directions."""

from collections.abc import Callable, Mapping

import numpy as np
from threadpoolctl import threadpool_limits

from partonlab.arrays import Array


def minimum_of(objective: Callable[[Array], tuple[float, Array]], start: Array, options: Mapping[str, float]) -> Array:
    """Where SciPy's L-BFGS-B, with these `options`, ends. `objective` gives its value and gradient [parameter]."""
    from scipy.optimize import minimize

    # SciPy brings a BLAS of its own, which a task's limit on threads misses if it is only loaded here. On a busy
    # machine its threads wait for one another, which makes these small steps ten times slower.
    with threadpool_limits(1):
        return np.asarray(minimize(objective, start, jac=True, method="L-BFGS-B", options=options).x)
