"""`positive: true`: the least move of a Hessian set's centre that makes every parton non-negative.

The centre moves along the deviations of a set that obeys the sum rules and DGLAP evolution. Both are linear, so the
moved centre obeys them too.
"""

from dataclasses import dataclass
from typing import Any

import numpy as np

from partonlab import memo, parsers
from partonlab.arrays import Array
from partonlab.errors import InputError
from partonlab.methods.base import Option
from partonlab.methods.compression.quantities import fitted_quantities
from partonlab.observables.positivity import partons_at, x_points
from partonlab.seeds import digest
from partonlab.sets.base import PdfSet
from partonlab.sets.definition import Definition
from partonlab.statistics import moments

# --- The smallest shift of a set's centre that lifts given points above given floors.


# Each round adds this many of the worst points to those that are held up. Neighbouring points mostly follow.
_POINTS_A_ROUND = 200
_ROUNDS = 100
# In units of σ: a point this little below its floor counts as on it.
_SLACK = 1e-6


def least_shift(judged: Array, ridge: float, responses: Array, rises: Array) -> Array | None:
    """The c [direction] that minimises cᵀ(ZZᵀ + ε)c subject to Rᵀc ≥ h; None if no c meets those.

    c is a step along a set's deviations. Z = `judged` [direction, quantity] holds the deviations of the quantities
    that should move little, and ε = `ridge` restrains the directions that they do not see. R = `responses`
    [direction, point] holds the deviations of the points to lift, and h = `rises` [point] how far each must rise,
    both in units of its σ.

    With y = (ZZᵀ + ε)^½ c this is the least-distance problem: minimise |y| subject to Gy ≥ h.
    """
    basis, singular_values, _ = np.linalg.svd(judged, full_matrices=False)
    change = 1 / np.sqrt(singular_values**2 + ridge) - 1 / np.sqrt(ridge)

    def inverse_root(vectors: Array) -> Array:
        """(ZZᵀ + ε)^−½ times `vectors` [direction, n], without that large matrix."""
        return np.asarray(vectors / np.sqrt(ridge) + basis @ (change[:, None] * (basis.T @ vectors)))

    shift = np.zeros(len(judged))
    held = np.empty(0, int)
    for _ in range(_ROUNDS):
        shortfall = rises - shift @ responses
        worst = np.argsort(-shortfall, kind="stable")[:_POINTS_A_ROUND]
        if shortfall.max(initial=0) <= _SLACK:
            return shift
        held = np.union1d(held, worst[shortfall[worst] > _SLACK])
        nearest = _least_distance(inverse_root(responses[:, held]).T, rises[held])
        if nearest is None:
            return None
        shift = inverse_root(nearest[:, None])[:, 0]
    return None


def _least_distance(constraints: Array, floors: Array) -> Array | None:
    """The shortest y with Gy ≥ h, for G = `constraints` [point, direction] and h = `floors`; None if there is none.

    As in Lawson and Hanson, Solving Least Squares Problems, chapter 23: with E = [Gᵀ; hᵀ] and e the last unit vector,
    the u ≥ 0 that minimises |Eu − e| leaves a residual r, and y = −r[:-1]/r[-1]. No residual means no solution.
    """
    from scipy.optimize import nnls

    stacked = np.vstack([constraints.T, floors])
    target = np.zeros(len(stacked))
    target[-1] = 1
    multipliers, residual_norm = nnls(stacked, target, maxiter=50 * len(floors))
    # The norm is 1/√(1 + |y|²), so one this small is a shift of 10⁴σ, or rounding.
    if residual_norm < 1e-4:
        return None
    residual = stacked @ multipliers - target
    return np.asarray(-residual[:-1] / residual[-1])


# --- The points at which a set must not be negative, and the shift of its centre.

POSITIVE = Option(
    "Move the centre as little as possible so that no parton is negative, from 10 GeV to 5 TeV and up to x = 0.9.",
    parsers.boolean,
    False,
)

# In GeV. Near the scale of a fit, MSbar distributions need not be positive.
_SCALES = (10.0, 5000.0)
_SCALE_COUNT = 10
_X_STEP = 0.005
# In units of σ: how far above zero the centre is held, which leaves room for interpolation between the points.
_MARGIN = 0.015
# The cost of a step of 1σ along a direction that no quantity sees, where that of moving all of them by 1σ is 1.
_RIDGE = 1e-4
# In units of σ, RMS over the quantities. A centre further away than this is another fit.
_FURTHEST = 0.25
# A point whose centre and σ are both below this part of its flavour's largest value holds only rounding.
_ROUNDING = 1e-14


@dataclass(frozen=True)
class CentreShift:
    steps: Array  # [deviation of the set]
    covered: str  # the range of x and Q, in words
    rms: float  # the shift of the quantities that people compute, in units of their σ
    largest: float

    def header_keys(self) -> dict[str, Any]:
        covered = self.covered.replace("≤", "<=")
        return {"PositiveCentre": covered, "PositiveCentreShift": round(self.rms, 4)}

    def sentence(self, name: str) -> str:
        if not self.steps.any():
            return f"The centre of {name} is not negative for {self.covered}, so it was not moved."
        return (
            f"The centre of {name} was moved so that no parton is negative for {self.covered}. Flavours, their "
            f"combinations and luminosities moved by {self.rms:.3f}σ RMS, and by {self.largest:.2f}σ at most."
        )


def positive_shift(definition: Definition) -> CentreShift:
    """The shift of the centre of a compression's source along its own deviations.

    The quantities that the compression keeps move least. Raises InputError if no positive centre is near.
    """
    (pdf,) = definition.sources
    # Reductions of one prior to different sizes share their centre.
    settings = [setting for setting in definition.settings("fingerprint") if setting[0] != "size"]
    return memo.results.remember((pdf.fingerprint, "positive centre", digest(settings)), lambda: _search(definition))


def _constraints(pdf: PdfSet, x: Array, scales: list[float]) -> tuple[Array, Array]:
    """The points' deviations [deviation, point] and how far each must rise [point], both in units of its σ."""
    codes = partons_at(pdf, scales[-1])
    responses = []
    rises = []
    for q, table in zip(scales, pdf.scan(codes, [(x, q) for q in scales]), strict=True):
        values = table[:, np.isin(codes, partons_at(pdf, q))]
        centre = pdf.errors.central(values)  # [flavour, x]
        deviations = pdf.errors.deviations(values)
        sigma = moments.norms(deviations)
        rounding = _ROUNDING * np.abs(centre).max(axis=1, keepdims=True)
        if ((sigma <= rounding) & (centre < -rounding)).any():
            raise _no_centre_near(pdf, f"at {q:g} GeV it is negative at a point where it has no uncertainty")
        # A shift near the centre cannot take a point that is many σ above zero below it.
        at_risk = (sigma > rounding) & (centre < 10 * sigma)
        responses.append(deviations[:, at_risk] / sigma[at_risk])
        rises.append(_MARGIN - centre[at_risk] / sigma[at_risk])
    return np.hstack(responses), np.concatenate(rises)


def _search(definition: Definition) -> CentreShift:
    (pdf,) = definition.sources
    pdf.require_partons("`positive: true`")
    low, high = np.clip(_SCALES, pdf.domain.qmin, pdf.domain.qmax).tolist()
    scales = np.unique(np.geomspace(low, high, _SCALE_COUNT)).tolist()
    x = x_points(pdf.domain, _X_STEP)
    covered = f"{x[0]:.3g} ≤ x ≤ {x[-1]:.3g} and {low:g} ≤ Q ≤ {high:g} GeV"
    responses, rises = _constraints(pdf, x, scales)
    if (rises <= _MARGIN).all():
        return CentreShift(np.zeros(len(responses)), covered, 0.0, 0.0)

    quantities = fitted_quantities(definition, linearised=True, precision=np.float64)
    judged = quantities.values * np.sqrt(quantities.weights)
    steps = least_shift(judged, _RIDGE, responses, rises)
    if steps is None:
        raise _no_centre_near(pdf, f"no combination of its members is positive for {covered}")
    rms = float(np.linalg.norm(steps @ judged))
    if rms > _FURTHEST:
        raise _no_centre_near(pdf, f"the nearest is {rms:.2g}σ away (RMS), and the limit is {_FURTHEST:g}σ")
    return CentreShift(steps, covered, rms, float(np.abs(steps @ quantities.values).max()))


def _no_centre_near(pdf: PdfSet, cause: str) -> InputError:
    return InputError(
        f"`positive: true` finds no positive centre near that of {pdf.name}: {cause}. "
        "`positivity_table` shows where it is negative."
    )
