"""A META-style set (after arXiv:1401.0013): eigenvectors in one functional form at 8 GeV, evolved upwards.

The directions are found as for mc2h. The members of that linear reduction are fitted in a functional form,
and evolved with as many flavours as the prior has, each with its own α_s.
"""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from itertools import pairwise
from typing import NamedTuple, TypeAlias

import numpy as np

from partonlab import memo
from partonlab.arrays import Array
from partonlab.errors import InputError
from partonlab.methods.compression import sampled_points
from partonlab.methods.compression.base import FAVOURED, HessianReduction
from partonlab.methods.compression.eigenvectors import hessian_directions
from partonlab.methods.compression.positive_centre import POSITIVE, CentreShift, positive_shift
from partonlab.methods.options import SEED, size_option
from partonlab.methods.searches import Outcome
from partonlab.seeds import digest
from partonlab.sets import dglap
from partonlab.sets.base import PdfSet, Request
from partonlab.sets.coupling import Couplings, scales_of_knots
from partonlab.sets.definition import Definition, Traits, Weights
from partonlab.sets.derived import DerivedSet, LinearSet, apply
from partonlab.sets.expansion import scan_table
from partonlab.sets.flavours import GLUON, PHOTON, flavour
from partonlab.sets.lhapdf.info import number
from partonlab.sets.lhapdf.interpolation import Layout
from partonlab.sets.stored import partons_present
from partonlab.sets.theory import perturbative_order
from partonlab.statistics.quadrature import dense_x
from partonlab.statistics.uncertainty import ErrorModel

# --- The functional form of a META-style set (after arXiv:1401.0013), and its fit to a set at one scale.
#
# Each function is x^a (1−x)^b times the exponential of Chebyshev polynomials in cos(π x^¼), so its logarithm is linear
# in the parameters. The centre is fitted in that form. The eigenvectors are fitted in the form linearised about an
# envelope, which is what a Hessian set describes and, unlike the logarithm, exists where members go negative. The
# envelope is the centre, or σ where that is larger, as it is at large x.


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


# --- The values of a META-style set: members in that form, evolved as the prior was.


SCALE = 8.0
_SMALLEST_X = 1e-6
_LARGEST_FITTED_X = 0.97
_X_KNOTS = 140
_Q_KNOTS = 20  # between each two thresholds
_FINE_POINTS = 600  # of x, at which the form is handed to the evolution
_HEAVY_QUARKS = {4: "Charm", 5: "Bottom", 6: "Top"}

# The prior's own centre is evolved too, and compared with the prior at the last Q knot below this scale.
_CHECKED_SCALE = 2000.0
_CHECKED_X = (1e-4, 0.5)
_CHECKED_PARTONS = (-3, -2, -1, GLUON, 1, 2, 3)
# The two may differ by the larger of these shares of the prior's σ and of its value. Truncated and exact
# solutions of the evolution differ by about 1%.
_ALLOWED_SIGMAS = 0.5
_ALLOWED_SHARE = 0.02


def _declared_threshold(prior: PdfSet, quark: int) -> float | None:
    name = _HEAVY_QUARKS[quark]
    return number(prior.info, f"Threshold{name}") or number(prior.info, f"M{name}")


def _layout(prior: PdfSet) -> Layout:
    """Knots from SCALE to the prior's highest Q, with a new block at each threshold that it may have there."""
    declared = [_declared_threshold(prior, quark) for quark in _HEAVY_QUARKS if quark in prior.flavours]
    thresholds = sorted({q for q in declared if q is not None and SCALE < q < prior.domain.qmax})
    blocks = []
    for low, high in pairwise([SCALE, *thresholds, prior.domain.qmax]):
        knots = np.exp(np.geomspace(np.log(low), np.log(high), _Q_KNOTS))
        knots[[0, -1]] = (low, high)  # exactly
        blocks.append(knots)
    x = dense_x(max(prior.domain.xmin, _SMALLEST_X), 1, _X_KNOTS)
    return Layout(x, np.concatenate(blocks), tuple(code for code in dglap.CODES if code in prior.flavours))


def _thresholds(prior: PdfSet) -> tuple[float, float, float]:
    """The scales at which c, b and t become active, judged by the prior's values: some sets have columns of zeros."""
    at_start = partons_present(prior, SCALE)
    at_end = partons_present(prior, prior.domain.qmax)
    scales = []
    for quark, name in _HEAVY_QUARKS.items():
        declared = _declared_threshold(prior, quark)
        if quark in at_start:
            scales.append(quark / 2)  # any scales below SCALE will do, if they are in order
        elif quark not in at_end:
            scales.append(quark * dglap.NEVER)
        elif declared is not None and SCALE < declared < prior.domain.qmax:
            scales.append(declared)
        else:
            raise InputError(
                f"META cannot evolve {prior.name}: its {name.lower()} quark appears above {SCALE:g} GeV, and its "
                f"M{name} does not say where. Use mc2h, which evolves nothing."
            )
    if scales != sorted(scales):
        raise InputError(f"META cannot evolve {prior.name}: it has a heavy quark but lacks a lighter one.")
    charm, bottom, top = scales
    return charm, bottom, top


class MetaSet(DerivedSet):
    """`linear` is the reduction whose members are put into the form."""

    def __init__(self, definition: Definition, linear: LinearSet) -> None:
        super().__init__(definition, definition["size"])
        self.linear = linear
        self._layout = _layout(self.sources[0])
        self.flavours = tuple(self._layout.codes)
        self.domain = self._layout.domain

    @property
    def errors(self) -> ErrorModel:
        return ErrorModel("symmhessian", self.definition["size"], variations=self.variations)

    def table(self) -> Array:
        """[member, Q knot, flavour, x knot]."""
        return memo.results.remember((self.fingerprint, "table"), self._make_table)

    def _make_table(self) -> Array:
        """Fit the members in the form, and evolve them."""
        (prior,) = self.sources
        count = 1 + self.errors.count
        x = sampled_points.mixed_grid(self.domain.xmin, min(_LARGEST_FITTED_X, prior.domain.xmax), 60, 40)
        fine = dense_x(self.domain.xmin, 1, _FINE_POINTS)
        members = self.linear.values(dglap.CODES, x, SCALE)[:count]
        fitted = fit(x, members, prior.values(dglap.CODES, x, SCALE), prior.errors, fine)

        # The last row to be evolved is the centre as it is, which tests the evolution apart from the form.
        unfitted = self._of_linear(dglap.CODES, fine, [SCALE])[0, 0]
        couplings = self.linear.alphas(dglap.following_scales(self._layout).tolist())
        loops = 1 + (perturbative_order(prior) or 0)
        theory = dglap.Theory(loops, float(couplings[0, 0]), SCALE, _thresholds(prior))
        evolved, _ = dglap.evolve(
            np.concatenate([fitted, unfitted[None]]), fine, self._layout, theory, couplings[[*range(count), 0]]
        )
        self._require_same_evolution(evolved[-1], theory)
        if not self.variations:
            return evolved[:count]

        # A variation keeps its distance from the centre, as in every other reduction.
        linear = self._of_linear(self.flavours, self._layout.x, scales_of_knots(self._layout.q.tolist()))
        return np.concatenate([evolved[:count], evolved[0] + linear[count:] - linear[0]])

    def _of_linear(self, codes: Sequence[int], x: Array, scales: Sequence[float]) -> Array:
        """[member, scale, code, x]; zero above the prior's largest x."""
        inside = x <= self.linear.domain.xmax
        values = np.zeros((self.members, len(scales), len(codes), len(x)))
        values[..., inside] = np.stack(list(self.linear.scan(codes, [(x[inside], q) for q in scales])), axis=1)
        return values

    def _require_same_evolution(self, evolved: Array, theory: dglap.Theory) -> None:
        """Refuse a prior whose centre is not what its own values at SCALE evolve to, `evolved` [Q knot, flavour, x]."""
        (prior,) = self.sources
        knot = np.flatnonzero(self._layout.q <= _CHECKED_SCALE)[-1]
        q = scales_of_knots(self._layout.q.tolist())[knot]
        checked = (_CHECKED_X[0] <= self._layout.x) & (self._layout.x <= min(_CHECKED_X[1], prior.domain.xmax))
        x = self._layout.x[checked]
        codes = [code for code in _CHECKED_PARTONS if code in self.flavours]

        expected = self.linear.values(codes, x, q)[0]
        sigma = prior.errors.sigma(prior.values(codes, x, q))
        found = evolved[knot, [self.flavours.index(code) for code in codes]][:, checked]
        allowed = np.maximum(_ALLOWED_SIGMAS * sigma, _ALLOWED_SHARE * np.abs(expected) + 1e-12)
        excess = np.abs(found - expected) / allowed
        if excess.max(initial=0) <= 1:
            return
        row, column = np.unravel_index(excess.argmax(), excess.shape)
        active = 3 + sum(threshold < q for threshold in theory.masses)
        raise InputError(
            f"META cannot evolve {prior.name} as it was evolved. With {theory.loops}-loop QCD (its OrderQCD), "
            f"{active} flavours and its own α_s, {flavour(codes[row]).name} at x = {x[column]:.2g} and Q = {q:.0f} GeV "
            f"comes to {found[row, column]:.4g}, where the set has {expected[row, column]:.4g} ± "
            f"{sigma[row, column]:.2g}. Its header may be wrong, or it has other physics, such as resummation. "
            "Use mc2h, which evolves nothing."
        )

    def scan(self, codes: Sequence[int], requests: Sequence[Request], extrapolate: bool = False) -> Iterator[Array]:
        return scan_table(self, self._layout, self.table(), codes, requests, extrapolate)

    def couplings(self) -> Couplings:
        return self.linear.couplings()

    def own_layouts(self) -> list[Layout]:
        return [self._layout]


class PositiveMetaSet(MetaSet):
    """The `plain` set with every member moved along its eigenvectors, so that the evolved centre is not negative."""

    def __init__(self, definition: Definition, plain: MetaSet) -> None:
        super().__init__(definition, plain.linear)
        self._plain = plain

    @property
    def shift(self) -> CentreShift:
        return positive_shift(replace(self.definition, sources=(self._plain,)))

    def _matrix(self) -> Array:
        """[member, member of the plain set]."""
        (moved_centre,) = self.errors.displaced(self.shift.steps[None], self.members)
        return np.asarray(np.eye(self.members) + moved_centre - self.errors.centre_row(self.members))

    def _make_table(self) -> Array:
        return apply(self._matrix(), self._plain.table())

    def couplings(self) -> Couplings:
        return self._plain.couplings().combined(self._matrix())


# --- The method.


class Meta(HessianReduction):
    """Symmetric eigenvectors of one functional form at 8 GeV, evolved upwards."""

    name = "meta"
    revision = 3
    traits = Traits(
        kind="symmhessian",
        weights=Weights.NEVER,
        is_selection=False,
        is_linear=False,
        is_correlated=False,
        unwritable_because=None,
    )
    options = {"size": size_option("The number of eigenvectors.", 30), "positive": POSITIVE, **FAVOURED, "seed": SEED}

    def size_range(self, prior: PdfSet) -> tuple[int, int]:
        fewest, most = super().size_range(prior)
        return fewest, min(most, PARAMETERS)

    def checked(self, definition: Definition) -> Definition:
        (prior,) = definition.sources
        prior.require_partons("META")
        if not prior.domain.qmin <= SCALE < prior.domain.qmax:
            raise InputError(f"META starts at {SCALE:g} GeV and evolves upwards, which {prior.name} does not cover.")
        if perturbative_order(prior) not in (0, 1, 2):
            raise InputError(f"META evolves at LO, NLO or NNLO, and the OrderQCD of {prior.name} is none of those.")
        return super().checked(definition)

    def search(self, definition: Definition) -> Outcome:
        # The form has no photon, so no direction is spent on it.
        partons = [each for each in sampled_points.partons(definition.sources[0]) if each != flavour(PHOTON)]
        return {"directions": hessian_directions(definition.changed(flavours=partons), default_scale=SCALE)}

    def build(self, definition: Definition) -> DerivedSet:  # type: ignore[override]
        # It is the evolved centre that must be positive, so that comes last.
        linear = super().build(definition.changed(positive=False))
        linear.fingerprint = digest(linear.fingerprint, "before the form")
        plain = MetaSet(linear.definition, linear)
        return PositiveMetaSet(linear.definition.changed(positive=True), plain) if definition["positive"] else plain

    def centre_shift(self, pdf: DerivedSet) -> CentreShift | None:
        return pdf.shift if isinstance(pdf, PositiveMetaSet) else None

    def directions(self, pdf: DerivedSet) -> Array | None:
        return super().directions(pdf.linear) if isinstance(pdf, MetaSet) else None

    def describe(self, definition: Definition) -> str:
        return f"A META-style symmetric Hessian set, for Q above {SCALE:g} GeV, made from {definition.sources[0].name}"
