"""A META-style set: one functional form at 8 GeV, diagonalised and evolved (after arXiv:1401.0013).

Each function is x^a (1−x)^b times the exponential of Chebyshev polynomials in cos(π x^¼). The prior's
centre is fitted in that form. Its members are fitted in the form linearised about that centre, which
is what a Hessian set describes and, unlike the logarithm, exists for replicas that go negative. Where σ
exceeds the centre, as at large x, the curve that they are linearised about follows σ instead.
"""

from collections.abc import Callable, Iterator, Sequence
from itertools import pairwise

import numpy as np

from partonlab import memo
from partonlab.arrays import Array
from partonlab.errors import InputError
from partonlab.methods.compression.base import Compression
from partonlab.methods.compression.optimisers.directions import leading_directions
from partonlab.methods.compression.sample import mixed_grid
from partonlab.methods.options import SEED, size_option
from partonlab.methods.searches import Outcome
from partonlab.sets import dglap
from partonlab.sets.base import PdfSet, Request
from partonlab.sets.coupling import Couplings
from partonlab.sets.definition import Definition, Traits, Weights
from partonlab.sets.derived import DerivedSet, scan_table
from partonlab.sets.flavours import GLUON
from partonlab.sets.lhapdf import info as header
from partonlab.sets.lhapdf.layout import Layout
from partonlab.sets.theory import perturbative_order
from partonlab.statistics import moments
from partonlab.statistics.quadrature import dense_x
from partonlab.statistics.uncertainty import ErrorModel

SCALE = 8.0
_POLYNOMIALS = 12
_LARGEST_X = 0.9
# Each fitted function: what it is in partons, and the partons that it adds to.
# Fitting valence quarks, rather than q and q̄ apart, is what keeps the number sum rules.
_FUNCTIONS: list[tuple[dict[int, float], tuple[int, ...]]] = [
    ({GLUON: 1}, (GLUON,)),
    *(({quark: 1.0, -quark: -1.0}, (quark,)) for quark in (1, 2)),
    *(({-quark: 1.0}, (quark, -quark)) for quark in (1, 2)),
    *(({quark: 0.5, -quark: 0.5}, (quark, -quark)) for quark in (3, 4, 5)),
]
PARAMETERS = (len(_FUNCTIONS) + 1) * (3 + _POLYNOMIALS)
# A pull towards (1−x)^7 and no polynomials, which decides only what the prior leaves open.
_DAMPING, _TYPICAL_FALL = 0.3, 7.0


def _form(x: Array) -> Array:
    """[x, parameter]: ln(x·f) is linear in the parameters."""
    polynomials = np.polynomial.chebyshev.chebvander(np.cos(np.pi * x**0.25), _POLYNOMIALS)
    return np.column_stack([np.log(np.maximum(1 - x, 1e-12)), np.log(x), polynomials])


def _solve(design: Array, targets: Array) -> Array:
    damping = np.diag([_DAMPING, 1e-3, 1e-3, *[_DAMPING * 3] * _POLYNOMIALS])
    return np.asarray(np.linalg.solve(design.T @ design + damping**2, design.T @ targets))


def _fit_curve(x: Array, central: Array, sigma: Array) -> Callable[[Array], Array]:
    usable = central > 0
    if usable.sum() < 3:
        return np.zeros_like
    form, weights = _form(x[usable]), (central / sigma)[usable]
    parameters = _solve(form * weights[:, None], (np.log(central[usable]) - _TYPICAL_FALL * form[:, 0]) * weights)
    parameters[0] = max(parameters[0] + _TYPICAL_FALL, 1)
    return lambda points: np.exp(_form(points) @ parameters)


def _fit_around(
    centre: Callable[[Array], Array], x: Array, curves: Array, sigma: Array, fine: Array
) -> tuple[Array, Array]:
    """`curves` in the form linearised about `centre`: on the `fine` grid, and on `x` in units of σ."""
    design = _form(x) * (centre(x) / sigma)[:, None]
    shifts = _solve(design, (curves / sigma).T)
    return (_form(fine) @ shifts).T * centre(fine), (design @ shifts).T


def _fit_prior(definition: Definition, fine: Array) -> list[tuple[dict[int, int], Array, Array, Array]]:
    """For each function: the partons that it goes into, its centre, its deviations, and those in units of σ."""
    (prior,) = definition.sources
    errors = prior.errors
    x = mixed_grid(max(prior.domain.xmin, 1e-6), min(_LARGEST_X, prior.domain.xmax), 60, 40)
    values = prior.values(dglap.CODES, x, SCALE)

    def sampled(content: dict[int, float]) -> tuple[Array, Array, Array, Callable[[Array], Array]]:
        function = np.array([content.get(code, 0) for code in dglap.CODES]) @ values
        central, deviations = errors.central(function), errors.deviations(function)
        sigma = np.maximum(moments.norms(deviations), 1e-3 * np.abs(central) + 1e-12)
        magnitude = np.hypot(central, sigma) * deviations.any(axis=0)
        return central, deviations, sigma, _fit_curve(x, magnitude, 0.02 * magnitude + 1e-15)

    parts = []
    for content, partons in _FUNCTIONS:
        central, deviations, sigma, envelope = sampled(content)
        centre = _fit_curve(x, central, sigma)(fine)
        parts.append((dict.fromkeys(partons, 1), centre, *_fit_around(envelope, x, deviations, sigma, fine)))

    # s − s̄ changes sign, so its centre too takes the linearised form.
    central, deviations, sigma, envelope = sampled({3: 0.5, -3: -0.5})
    fitted, scaled = _fit_around(envelope, x, np.vstack([central, deviations]), sigma, fine)
    parts.append(({3: 1, -3: -1}, fitted[0], fitted[1:], scaled[1:]))
    return parts


def _members(definition: Definition, directions: Array, fine: Array) -> Array:
    """[member, parton, fine x]: the centre, and a step of 1σ along each direction."""
    parts = _fit_prior(definition, fine)
    members = np.zeros((len(directions) + 1, len(dglap.CODES), len(fine)))
    for signs, centre, deviations, _ in parts:
        for code, sign in signs.items():
            members[:, dglap.CODES.index(code)] += sign * np.vstack([centre, centre + directions @ deviations])
    return members


class MetaSet(DerivedSet):
    def __init__(self, definition: Definition) -> None:
        super().__init__(definition, definition["size"])
        (prior,) = definition.sources
        order = perturbative_order(prior)
        if not prior.domain.qmin <= SCALE < prior.domain.qmax or order not in (0, 1, 2) or 5 not in prior.flavours:
            raise InputError(
                f"META needs a five-flavour prior at LO, NLO or NNLO (OrderQCD) that covers {SCALE:g} GeV; "
                f"{prior.name} is not one."
            )
        self._loops = int(order or 0) + 1
        top = header.number(prior.info, "MTop") or np.inf
        has_top = 6 in prior.flavours and header.number(prior.info, "NumFlavors") == 6 and top < prior.domain.qmax
        self._top = top if has_top else 1e10
        edges = [SCALE, *([top] if has_top else []), prior.domain.qmax]
        q = [np.exp(np.geomspace(np.log(a), np.log(b), 20)) for a, b in pairwise(edges)]
        for knots, ends in zip(q, pairwise(edges), strict=True):
            knots[[0, -1]] = ends
        self.flavours = dglap.CODES if has_top else dglap.CODES[1:-1]
        self._layout = Layout(dense_x(max(prior.domain.xmin, 1e-6), 1, 140), np.concatenate(q), self.flavours)
        self.domain = self._layout.domain
        self.info = {**self.info, "NumFlavors": 6 if has_top else 5}

    @property
    def errors(self) -> ErrorModel:
        return ErrorModel("symmhessian", self.definition["size"])

    def _evolved(self) -> tuple[Array, Array]:
        return memo.results.remember((self.fingerprint, "table"), self._fit_and_evolve)

    def _fit_and_evolve(self) -> tuple[Array, Array]:
        (prior,) = self.sources
        fine = dense_x(self.domain.xmin, 1, 600)
        initial = _members(self.definition, Meta().outcome(self.definition)["directions"], fine)
        alphas = float(prior.errors.central(prior.alphas([SCALE]))[0])
        return dglap.evolve(
            initial, fine, self._layout, dglap.Theory(self._loops, alphas, SCALE, (1.4, 4.75, self._top))
        )

    def scan(self, codes: Sequence[int], requests: Sequence[Request], extrapolate: bool = False) -> Iterator[Array]:
        return scan_table(self, self._layout, self._evolved()[0], codes, requests, extrapolate)

    def couplings(self) -> Couplings:
        return Couplings.declared(
            [{"AlphaS_Qs": self._layout.q.tolist(), "AlphaS_Vals": self._evolved()[1].tolist()}] * self.members
        )

    def own_layouts(self) -> list[Layout]:
        return [self._layout]


class Meta(Compression):
    """Symmetric eigenvectors of one functional form at 8 GeV, evolved upwards."""

    name = "meta"
    revision = 1
    traits = Traits(
        kind="symmhessian",
        weights=Weights.NEVER,
        is_selection=False,
        is_linear=False,
        is_correlated=False,
        unwritable_because=None,
    )
    options = {"size": size_option("The number of eigenvectors.", 30), "seed": SEED}

    def size_range(self, prior: PdfSet) -> tuple[int, int]:
        fewest, most = super().size_range(prior)
        return fewest, min(most, PARAMETERS)

    def search(self, definition: Definition) -> Outcome:
        # Only the deviations in units of σ are wanted, so any fine grid will do.
        scaled = [part[3] for part in _fit_prior(definition, np.array([0.5]))]
        return {"directions": leading_directions(np.hstack(scaled), definition["size"])}

    def build(self, definition: Definition) -> DerivedSet:
        return MetaSet(self.checked(definition))
