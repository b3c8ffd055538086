"""The toys as sets: each is fitted, evolved, and left in the cache as an ordinary LHAPDF set."""

import logging
import tempfile
from collections.abc import Iterator, Sequence
from dataclasses import replace
from functools import cache
from pathlib import Path

import numpy as np
from threadpoolctl import threadpool_limits

from partonlab.arrays import Array
from partonlab.demo import fits
from partonlab.errors import InputError
from partonlab.seeds import generator
from partonlab.sets import dglap
from partonlab.sets.base import PdfSet, Request
from partonlab.sets.coupling import Z_MASS, Couplings
from partonlab.sets.expansion import scan_table
from partonlab.sets.finding import publish
from partonlab.sets.fits.provenance import Provenance
from partonlab.sets.lhapdf.interpolation import Layout, log_weights, scale_weights
from partonlab.sets.lhapdf.writing import write_lhapdf
from partonlab.statistics.quadrature import quadrature
from partonlab.statistics.uncertainty import ErrorModel

log = logging.getLogger(__name__)

_THEORY = dglap.Theory(loops=2, alphas=fits.NOMINAL_ALPHAS, alphas_scale=Z_MASS, masses=(1.4, 4.75, 1e10))
_LAYOUT = Layout(
    np.concatenate([np.geomspace(1e-7, 1e-3, 14)[:-1], np.geomspace(1e-3, 0.2, 22)[:-1], np.linspace(0.2, 1, 21)]),
    np.array([1.5, 1.7, 2.1, 2.7, 3.5, 4.75, 4.75, 7, 12, 25, 70, 250, 1200, 10_000]),
    dglap.CODES[1:-1],
)
# The partons that each fitted function goes into.
_PARTONS = ((21,), (2,), (1,), (2, -2), (1, -1), (3, -3))
_CONTENT = np.array([[code in partons for code in dglap.CODES] for partons in _PARTONS], dtype=float)


@cache
def _evolution(alphas_at_z: float) -> tuple[Array, Array]:
    """The evolution operator [function, x, Q knot, flavour, x knot], and α_s at the Q knots."""
    x = _LAYOUT.x
    # Evolution is linear, so evolving one bump at each knot serves every replica of every toy.
    bumps = np.einsum("fc,ij->ficj", _CONTENT, np.eye(len(x))).reshape(-1, len(dglap.CODES), len(x))
    evolved, alphas = dglap.evolve(bumps, x, _LAYOUT, replace(_THEORY, alphas=alphas_at_z))
    evolved[:, 0] = bumps[:, 1:-1]  # the starting scale, free of hoppet's interpolation
    return evolved.reshape(len(_PARTONS), len(x), *evolved.shape[1:]), alphas


def _measurements(operator: Array) -> tuple[Array, list[float]]:
    """The map from the fitted functions to the data, [data point, function, x], and each point's relative error."""
    weights = []
    errors = []
    for name, x, q2 in fits.points():
        experiment = fits.EXPERIMENTS[name]
        in_q = scale_weights(_LAYOUT.q, q2**0.5)[0]
        in_flavour = np.array([experiment.content.get(code, 0.0) for code in _LAYOUT.codes])
        in_x = log_weights(_LAYOUT.x, np.array([x]))[0]
        weights.append(np.einsum("q,c,x->qcx", in_q, in_flavour, in_x))
        errors.append(experiment.relative_error)
    return np.tensordot(weights, operator, axes=([1, 2, 3], [2, 3, 4])), errors


def _sum_rules_and_truth() -> tuple[Array, Array]:
    """The sum rules [rule, function, x], and the true functions [function, x], normalised to obey them."""
    x = _LAYOUT.x
    nodes, steps = quadrature(x[0], 1)
    momentum = steps @ log_weights(x, nodes)  # ∫ x·f dx, from x·f at the knots
    number = (steps / nodes) @ log_weights(x, nodes)  # ∫ f dx
    sum_rules = np.zeros((3, len(_PARTONS), len(x)))
    sum_rules[0] = np.outer(_CONTENT.sum(axis=1), momentum)
    sum_rules[1, 1] = number
    sum_rules[2, 2] = number

    truth = fits.shapes(x, fits.EXPONENTS)
    truth[1:3] *= (fits.SUM_RULES[1:] / (truth[1:3] @ number))[:, None]
    missing_momentum = 1 - np.tensordot(sum_rules[0], truth)
    truth[0] *= 1 + missing_momentum / (truth[0] @ momentum)  # the gluon makes it up
    return sum_rules, truth


@cache
def _problem(alphas_at_z: float) -> fits.ToyProblem:
    """The same data for every toy, to be fitted with the evolution for this α_s."""
    sum_rules, truth = _sum_rules_and_truth()
    nominal, relative_errors = _measurements(_evolution(fits.NOMINAL_ALPHAS)[0])
    errors = (np.tensordot(nominal, truth) * relative_errors)[:, None, None]
    noise = generator(0, "measurement").standard_normal(len(errors))
    measured = np.tensordot(nominal / errors, truth) + noise
    predictions, _ = _measurements(_evolution(alphas_at_z)[0])
    return fits.ToyProblem(_LAYOUT.x, predictions / errors, sum_rules, measured)


class ToyOutline(PdfSet):
    """All that is known of a toy before it is fitted, which is enough to check a runcard."""

    def __init__(self, name: str) -> None:
        fit = fits.FITS[name]
        self._alphas_at_z = fit.alphas
        self.name = self.label = self.fingerprint = self.identity = name
        self.kind = "replicas"
        self.size = fit.replicas - fits.VETOED[name]
        self._numbers = np.arange(1, self.size + 1)  # which were vetoed is not known yet
        self.domain = _LAYOUT.domain
        self.flavours = _LAYOUT.codes
        self.info = {
            "SetDesc": f"A toy fit to made-up data, not for physics: {fit.description}.",
            "Toy": "true", "OrderQCD": 1, "AlphaS_OrderQCD": 1, "NumFlavors": 5, "MZ": Z_MASS,
            "MCharm": _THEORY.masses[0], "MBottom": _THEORY.masses[1], "AlphaS_MZ": fit.alphas,
        }  # fmt: skip
        settings = {
            "dataset_inputs": "toy",
            "genrep": "true",
            "mcseed": fit.data_seed,
            "trvlseed": fit.data_seed,
        }
        seeds = frozenset({f"nnseed={fit.nnseed}", f"preprocessing={fit.preprocessing_seed}"})
        self.provenance = Provenance(tuple((k, str(v)) for k, v in settings.items()), seeds, fit.methodology.name)

    @property
    def errors(self) -> ErrorModel:
        return ErrorModel("replicas", len(self._numbers))

    def scan(self, codes: Sequence[int], requests: Sequence[Request], extrapolate: bool = False) -> Iterator[Array]:
        raise InputError(f"This check needs the values of the toy {self.name}, which a dry run does not fit.")

    def couplings(self) -> Couplings:
        _, alphas = _evolution(self._alphas_at_z)
        return Couplings.shared(_LAYOUT.q, alphas, self._alphas_at_z, self.members)

    def own_layouts(self) -> list[Layout]:
        return [_LAYOUT]

    def recorded_replicas(self) -> Array:
        return self._numbers


class _Toy(ToyOutline):
    """A toy that is fitted, in memory."""

    def __init__(self, name: str) -> None:
        super().__init__(name)
        # The writer adds it from the coupling. Given here it would stand on another line, and a toy never changes.
        self.info = {key: value for key, value in self.info.items() if key != "AlphaS_MZ"}
        fit = fits.FITS[name]
        operator, _ = _evolution(fit.alphas)
        functions, self._numbers = fits.fit_replicas(_problem(fit.alphas), fit)
        members = np.concatenate([functions.mean(axis=0)[None], functions])
        self._table = np.tensordot(members, operator)  # [member, Q knot, flavour, x knot]
        for quark in (3, 4, 5):  # equal to their antiquarks at NLO, but for rounding that differs by processor
            self._table[:, :, _LAYOUT.column_of[-quark]] = self._table[:, :, _LAYOUT.column_of[quark]]
        self.size = len(functions)

    def scan(self, codes: Sequence[int], requests: Sequence[Request], extrapolate: bool = False) -> Iterator[Array]:
        return scan_table(self, _LAYOUT, self._table, codes, requests, extrapolate)


def build(name: str) -> None:
    """Fit a toy aside and move it into the cache whole, since another run may be fitting it too."""
    target = fits.folder_of(name)
    target.parent.mkdir(parents=True, exist_ok=True)
    log.info("Fitting the toy %s (only this once)", name)
    with threadpool_limits(1), tempfile.TemporaryDirectory(dir=target.parent, prefix=".fitting-") as scratch:
        write_lhapdf(_Toy(name), Path(scratch, name))
        publish(Path(scratch, name), target)


class Toys:
    names = fits.FITS.keys()

    def folder_of(self, name: str) -> Path:
        return fits.folder_of(name)

    def build(self, name: str) -> None:
        # Imported late: most runs fit no toy.
        pass

        build(name)

    def outline(self, name: str) -> PdfSet:
        pass

        return ToyOutline(name)


TOYS = Toys()
