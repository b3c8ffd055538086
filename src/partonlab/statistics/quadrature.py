"""Nodes and weights for integrals over x."""

import numpy as np

from partonlab.arrays import Array

# dense_x spaces its points evenly in ln x + 6x, so the spacing turns from logarithmic to linear at x = 1/6.
_LINEAR_WEIGHT = 6
_INVERSION_POINTS = 2000  # of the table by which that function is inverted
# An integral over x is a Gauss-Legendre rule of this order on each of this many panels.
_PANELS = 100
_ORDER = 4


def gauss_panels(edges: Array, order: int) -> tuple[Array, Array]:
    """Gauss-Legendre nodes and weights on each interval between the edges, both [interval × order]."""
    nodes, weights = np.polynomial.legendre.leggauss(order)  # on [−1, 1]
    half_widths = np.diff(edges)[:, None] / 2
    panel_nodes = edges[:-1, None] + half_widths * (1 + nodes)
    panel_weights = half_widths * weights
    return panel_nodes.ravel(), panel_weights.ravel()


def dense_x(low: float, high: float, count: int) -> Array:
    """Points evenly spaced in ln x + 6x: logarithmic at small x, linear at large x."""
    fine = np.geomspace(low, high, _INVERSION_POINTS)
    position = np.log(fine) + _LINEAR_WEIGHT * fine
    return np.interp(np.linspace(position[0], position[-1], count), position, fine)


def quadrature(low: float, high: float) -> tuple[Array, Array]:
    """Nodes and weights for ∫dx from `low` to `high`, taken as ∫ x d(ln x)."""
    edges = np.log(dense_x(low, high, _PANELS + 1))
    logs, weights = gauss_panels(edges, _ORDER)
    x = np.exp(logs)
    return x, weights * x
