"""The functional form of a META-style set (after arXiv:1401.0013), and its fit to a set at one scale.

Each function is x^a (1−x)^b times the exponential of Chebyshev polynomials in cos(π x^¼), so its logarithm is linear
in the parameters. The centre is fitted in that form. The eigenvectors are fitted in the form linearised about an
envelope, which is what a Hessian set describes and, unlike the logarithm, exists where members go negative. The
envelope is the centre, or σ where that is larger, as it is at large x.
"""

from collections.abc import Callable
from typing import NamedTuple, TypeAlias

import numpy as np

from partonlab.arrays import Array
from partonlab.sets import dglap
from partonlab.sets.flavours import GLUON
from partonlab.statistics.uncertainty import ErrorModel

Curve: TypeAlias = Callable[[Array], Array]


class _Function(NamedTuple):
    """One fitted function. Both mappings are from PDG codes to coefficients."""

    content: dict[int, float]  # what it is in partons
    adds_to: dict[int, float]  # what each parton gets of it
    is_positive: bool = True  # otherwise its centre too takes the linearised form


def _both(quark: int, antiquark_sign: int = 1, factor: float = 1) -> dict[int, float]:
    return {quark: factor, -quark: antiquark_sign * factor}


# Fitting valence quarks, rather than q and q̄ apart, is what keeps the number sum rules.
_FUNCTIONS = [
    _Function({GLUON: 1}, {GLUON: 1}),
    *(_Function(_both(quark, -1), {quark: 1}) for quark in (1, 2)),
    *(_Function({-quark: 1}, _both(quark)) for quark in (1, 2)),
    *(_Function(_both(quark, 1, 0.5), _both(quark)) for quark in (3, 4, 5)),
    _Function(_both(3, -1, 0.5), _both(3, -1), is_positive=False),
]
_POLYNOMIALS = 18
PARAMETERS = len(_FUNCTIONS) * (3 + _POLYNOMIALS)

# The fits pull each parameter towards zero with these strengths, per unit, against residuals in units of σ. That
# decides only what the prior leaves open: a fall like (1−x)^7, and no polynomials.
_TYPICAL_FALL = 7.0
_PULLS = np.array([0.3, 1e-3, 1e-3, *[0.4] * _POLYNOMIALS])  # on b − 7, a, the norm, and the polynomials
_SLOWEST_FALL = 1.0  # the least b, so that every function vanishes at x = 1
_LEAST_SIGMA = 1e-3  # of the centre: no point may outweigh the others by more
_ENVELOPE_PRECISION = 0.02  # relative


def _form(x: Array) -> Array:
    """[x, parameter]: ln(1−x), ln x, 1, and the polynomials."""
    polynomials = np.polynomial.chebyshev.chebvander(np.cos(np.pi * x**0.25), _POLYNOMIALS)
    return np.column_stack([np.log(np.maximum(1 - x, 1e-12)), np.log(x), polynomials])


def _solve(design: Array, targets: Array, pulls: Array = _PULLS) -> Array:
    """The p [parameter, …] that minimises |design·p − targets|² + Σ (pull·p)², for `design` [x, parameter]."""
    return np.asarray(np.linalg.solve(design.T @ design + np.diag(pulls**2), design.T @ targets))


def _fit_curve(x: Array, values: Array, sigma: Array) -> Curve:
    """The form fitted to ln `values` where they are positive, with the errors σ/values."""
    usable = values > 0
    if usable.sum() < 3:
        return np.zeros_like
    form = _form(x[usable])
    weights = (values / sigma)[usable]
    design = form * weights[:, None]
    targets = np.log(values[usable]) * weights

    parameters = _solve(design, targets - _TYPICAL_FALL * design[:, 0])
    parameters[0] += _TYPICAL_FALL
    if parameters[0] < _SLOWEST_FALL:
        others = _solve(design[:, 1:], targets - _SLOWEST_FALL * design[:, 0], _PULLS[1:])
        parameters = np.append(_SLOWEST_FALL, others)
    return lambda points: np.exp(_form(points) @ parameters)


def _fit_around(envelope: Curve, x: Array, curves: Array, sigma: Array, fine: Array) -> Array:
    """`curves` [member, x] as the envelope times a sum of the form's terms, on the `fine` grid."""
    design = _form(x) * (envelope(x) / sigma)[:, None]
    parameters = _solve(design, (curves / sigma).T)
    return np.asarray((_form(fine) @ parameters).T * envelope(fine))


def _row(coefficients: dict[int, float]) -> Array:
    return np.array([coefficients.get(code, 0) for code in dglap.CODES])


def fit(x: Array, members: Array, prior: Array, errors: ErrorModel, fine: Array) -> Array:
    """[member, parton, fine x]: a symmetric Hessian set's `members` [member, parton, x] in the form.

    The points are weighted by the σ of the `prior` [member, parton, x], whose error model is `errors`.
    """
    fitted = np.zeros((len(members), len(dglap.CODES), len(fine)))
    for function in _FUNCTIONS:
        values = _row(function.content) @ members
        centre = values[0]
        true_sigma = errors.sigma(_row(function.content) @ prior)
        sigma = np.maximum(true_sigma, _LEAST_SIGMA * np.abs(centre) + 1e-12)
        magnitude = np.hypot(centre, sigma) * (true_sigma > 0)
        envelope = _fit_curve(x, magnitude, _ENVELOPE_PRECISION * magnitude + 1e-15)

        if function.is_positive:
            curves = _fit_curve(x, centre, sigma)(fine) + _fit_around(envelope, x, values - centre, sigma, fine)
        else:
            curves = _fit_around(envelope, x, values, sigma, fine)
        fitted += _row(function.adds_to)[:, None] * curves[:, None, :]
    return fitted
