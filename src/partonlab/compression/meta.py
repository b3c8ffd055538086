"""A META-style set: one functional form at 8 GeV, diagonalised and evolved (after arXiv:1401.0013).

Each flavour is x^a (1−x)^b times the exponential of Chebyshev polynomials in cos(π x^¼). The prior's
centre is fitted in that form. Its members are fitted in the form linearised about that centre, which
is what a Hessian set describes and, unlike the logarithm, exists for replicas that go negative.
"""

from collections.abc import Iterator, Sequence

import numpy as np

from partonlab import memo
from partonlab.arrays import Array
from partonlab.compression.mc2h import leading_directions
from partonlab.compression.sample import mixed_grid
from partonlab.errors import InputError
from partonlab.observables.integrals import dense_x
from partonlab.sets import dglap
from partonlab.sets import info as header
from partonlab.sets.base import Request
from partonlab.sets.coupling import Couplings
from partonlab.sets.derived import Definition, DerivedSet, perturbative_order, scan_table
from partonlab.sets.flavours import GLUON
from partonlab.sets.layout import Layout
from partonlab.statistics import moments
from partonlab.statistics.uncertainty import ErrorModel

SCALE = 8.0
_POLYNOMIALS = 10
# The partons that share each fitted function, and the x up to which it is fitted.
_FUNCTIONS = {
    (GLUON,): 0.8, (2,): 0.9, (1,): 0.8, (-2,): 0.6, (-1,): 0.6, (3,): 0.5, (-3,): 0.5, (4, -4): 0.5, (5, -5): 0.5,
}  # fmt: skip
PARAMETERS = len(_FUNCTIONS) * (3 + _POLYNOMIALS)
# A pull towards x^0 (1−x)^7 and no polynomials, which decides only what the prior leaves open.
_DAMPING, _TYPICAL_FALL = 0.3, 7.0


def _form(x: Array) -> Array:
    """[x, parameter]: ln(x·f) is linear in the parameters."""
    polynomials = np.polynomial.chebyshev.chebvander(np.cos(np.pi * x**0.25), _POLYNOMIALS)
    return np.column_stack([np.log(np.maximum(1 - x, 1e-12)), np.log(x), polynomials])


def _solve(design: Array, targets: Array) -> Array:
    damping = np.diag([_DAMPING, 0, 0, *[_DAMPING * 10] * _POLYNOMIALS])
    return np.asarray(np.linalg.solve(design.T @ design + damping**2, design.T @ targets))


def fit_function(x: Array, central: Array, deviations: Array, fine: Array) -> tuple[Array, Array, Array]:
    """The fitted centre and deviations on the `fine` grid, and those deviations in units of σ on `x`."""
    sigma = moments.norms(deviations)
    usable = central > 0
    if usable.sum() < 3:
        return np.zeros(len(fine)), np.zeros((len(deviations), len(fine))), deviations[:, :0]
    x, central, deviations = x[usable], central[usable], deviations[:, usable]
    sigma, form = np.maximum(sigma[usable], 1e-3 * central), _form(x)
    weights = central / sigma
    parameters = _solve(form * weights[:, None], (np.log(central) - _TYPICAL_FALL * form[:, 0]) * weights)
    parameters[0] = max(parameters[0] + _TYPICAL_FALL, 1)
    design = form * (np.exp(form @ parameters) / sigma)[:, None]
    shifts = _solve(design, (deviations / sigma).T)
    centre = np.exp(_form(fine) @ parameters)
    return centre, (_form(fine) @ shifts).T * centre, (design @ shifts).T


class MetaSet(DerivedSet):
    def __init__(self, definition: Definition) -> None:
        super().__init__(definition, "symmhessian", definition["size"])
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
        q = [np.exp(np.geomspace(np.log(a), np.log(b), 20)) for a, b in zip(edges, edges[1:], strict=False)]
        for knots, low, high in zip(q, edges, edges[1:], strict=False):
            knots[[0, -1]] = low, high
        self.flavours = dglap.CODES if has_top else dglap.CODES[1:-1]
        self._layout = Layout(dense_x(max(prior.domain.xmin, 1e-6), 1, 140), np.concatenate(q), self.flavours)
        self.domain = self._layout.domain
        self.info = {**self.info, "NumFlavors": 6 if has_top else 5}

    @property
    def errors(self) -> ErrorModel:
        return ErrorModel("symmhessian", self.definition["size"])

    def _evolved(self) -> tuple[Array, Array]:
        return memo.results.remember((self.key, "table"), self._fit_and_evolve)

    def _fit_and_evolve(self) -> tuple[Array, Array]:
        (prior,), size = self.sources, self.definition["size"]
        fine = dense_x(self.domain.xmin, 1, 600)
        x = mixed_grid(self.domain.xmin, min(0.9, prior.domain.xmax), 60, 40)
        values = dict(zip(dglap.CODES, prior.values(dglap.CODES, x, SCALE).swapaxes(0, 1), strict=True))
        fits = []
        for partons, reach in _FUNCTIONS.items():
            function = np.mean([values[code] for code in partons], axis=0)[:, x <= reach]
            fits.append(
                fit_function(x[x <= reach], prior.errors.central(function), prior.errors.deviations(function), fine)
            )
        directions = leading_directions(np.hstack([scaled for _, _, scaled in fits]), size)
        initial = np.zeros((size + 1, len(dglap.CODES), len(fine)))
        for partons, (centre, deviations, _) in zip(_FUNCTIONS, fits, strict=True):
            members = np.vstack([centre, centre + directions @ deviations])
            initial[:, [dglap.CODES.index(code) for code in partons]] = members[:, None]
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
