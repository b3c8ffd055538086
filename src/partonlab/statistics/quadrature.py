"""Nodes and weights for integrals over x."""

import numpy as np

from partonlab.arrays import Array


def gauss_panels(edges: Array, order: int) -> tuple[Array, Array]:
    """Gauss-Legendre nodes and weights on each interval between the edges."""
    nodes, weights = np.polynomial.legendre.leggauss(order)
    half = np.diff(edges)[:, None] / 2
    return (edges[:-1, None] + half * (1 + nodes)).ravel(), (half * weights).ravel()


def dense_x(low: float, high: float, count: int) -> Array:
    """Points evenly spaced in ln x + 6x: logarithmic at small x, linear at large x."""
    fine = np.geomspace(low, high, 2000)
    position = np.log(fine) + 6 * fine
    return np.interp(np.linspace(position[0], position[-1], count), position, fine)


def quadrature(low: float, high: float) -> tuple[Array, Array]:
    """Nodes and weights for ∫dx."""
    logs, weights = gauss_panels(np.log(dense_x(low, high, 101)), 4)
    return np.exp(logs), weights * np.exp(logs)
