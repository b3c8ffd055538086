"""The values of a META-style set: members in the form of `meta_form.py`, evolved as the prior was."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from itertools import pairwise

import numpy as np

from partonlab import memo
from partonlab.arrays import Array
from partonlab.errors import InputError
from partonlab.methods.compression import meta_form, sample
from partonlab.methods.compression.positive_centre import CentreShift, positive_shift
from partonlab.sets import dglap
from partonlab.sets.base import PdfSet, Request
from partonlab.sets.content import partons_present
from partonlab.sets.coupling import Couplings, scales_of_knots
from partonlab.sets.definition import Definition
from partonlab.sets.derived import DerivedSet, LinearSet, apply
from partonlab.sets.flavours import GLUON, flavour
from partonlab.sets.lhapdf import info as header
from partonlab.sets.lhapdf.layout import Layout
from partonlab.sets.tables import scan_table
from partonlab.sets.theory import perturbative_order
from partonlab.statistics.quadrature import dense_x
from partonlab.statistics.uncertainty import ErrorModel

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
    return header.number(prior.info, f"Threshold{name}") or header.number(prior.info, f"M{name}")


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
        x = sample.mixed_grid(self.domain.xmin, min(_LARGEST_FITTED_X, prior.domain.xmax), 60, 40)
        fine = dense_x(self.domain.xmin, 1, _FINE_POINTS)
        members = self.linear.values(dglap.CODES, x, SCALE)[:count]
        fitted = meta_form.fit(x, members, prior.values(dglap.CODES, x, SCALE), prior.errors, fine)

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
