"""Sets made from other sets. Nothing is computed until their values are asked for."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from itertools import pairwise
from typing import Any

import numpy as np

from partonlab import memo
from partonlab.arrays import Array, columns
from partonlab.errors import InputError
from partonlab.seeds import digest
from partonlab.sets.base import PdfSet, Request
from partonlab.sets.coupling import Couplings, scales_of_knots
from partonlab.sets.definition import Definition, Weights
from partonlab.sets.expansion import Expansion
from partonlab.sets.lhapdf.interpolation import Domain, Evaluator, Layout
from partonlab.sets.lhapdf.knots import one_layout
from partonlab.sets.locks import note_definition
from partonlab.sets.theory import physics_keys
from partonlab.statistics.moments import uniform
from partonlab.statistics.uncertainty import ErrorModel, count_variation_members

# Options that refine a method's published form. Sets made with and without them take the same random draws.
REFINEMENTS = ("draws", "t0", "finite_sample", "iterate", "scale_covariance")
_NOT_IN_IDENTITY = ("observables", "measurements", "extrapolate", *REFINEMENTS)


class DerivedSet(PdfSet):
    """`size` is its number of replicas or eigenvectors, or None if it takes heavy work to know."""

    def __init__(self, definition: Definition, size: int | None) -> None:
        self.definition = definition
        self.traits = definition.method.traits
        self.sources = definition.sources
        self.kind = self.traits.kind or self.sources[0].kind
        self.size = size
        self.name = self.label = definition.name

        method = definition.method
        fingerprints = [pdf.fingerprint for pdf in self.sources]
        options = definition.settings("fingerprint")
        self.fingerprint = digest(method.name, method.revision, options, fingerprints, definition.locks.run)
        note_definition(definition)
        # Observables and measurements are named by their files, and random draws must not depend on a path.
        settings = [(key, value) for key, value in definition.settings("name") if key not in _NOT_IN_IDENTITY]
        self.identity = digest(method.name, settings, [pdf.identity for pdf in self.sources])

        self.info = physics_keys(self.sources)
        if self.variations:
            self.info["ErrorType"] = "+".join((self.kind, *self.variations))
        self.flavours = tuple(sorted({code for pdf in self.sources for code in pdf.flavours}))
        self._left_out: set[int] = set()
        self.domain = Domain.common(pdf.domain for pdf in self.sources)
        if self.domain.xmin >= self.domain.xmax or self.domain.qmin > self.domain.qmax:
            raise InputError(f"The sets that make up {self.name} have no range of x and Q in common.")

    @property
    def is_weighted(self) -> bool:
        if self.traits.weights is Weights.IF_A_SOURCE_HAS:
            return any(pdf.is_weighted for pdf in self.sources)
        if self.traits.weights is Weights.IF_THE_FIRST_SOURCE_HAS:
            return self.sources[0].is_weighted
        return self.traits.weights is Weights.ALWAYS

    @property
    def variations(self) -> tuple[str, ...]:
        """A set made from one other keeps its variations. A combination has none."""
        return self.sources[0].variations if len(self.sources) == 1 else ()

    def evaluated_sources(self) -> Sequence[PdfSet]:
        """The sources, in the form in which their values are taken."""
        return self.sources

    def scan_sources(
        self, codes: Sequence[int], requests: Sequence[Request], extrapolate: bool
    ) -> Iterator[tuple[Array, ...]]:
        """For each request, the values [member, flavour, x] of each source."""
        scans = zip(*(pdf.scan(codes, requests, extrapolate) for pdf in self.evaluated_sources()), strict=True)
        is_kept = np.array([code not in self._left_out for code in codes])
        if is_kept.all():
            return scans
        return (tuple(np.where(is_kept[:, None], values, 0.0) for values in parts) for parts in scans)

    def leave_out(self, codes: set[int]) -> None:
        """Make these partons zero, although a source has them. For a method to call as it builds the set."""
        self._left_out = self._left_out | codes
        self.flavours = tuple(code for code in self.flavours if code not in codes)


@dataclass(frozen=True)
class Recipe:
    """The members of a set as combinations of its sources' members, those of all sources in one row."""

    matrix: Any  # [member, source member]; dense or sparse
    weights: Array | None = None
    copies: Array | None = None  # for a selection, the source member that each replica is
    data_replicas: Array | None = None
    clusters: Array | None = None  # for each replica of the prior, the selected replica that stands for it
    is_matched: Array | None = None  # [replica]: it is among draws that have a Hessian set's covariance exactly
    directions: Array | None = None  # for eigenvectors, [eigenvector, deviation of the prior]

    @property
    def centre_row(self) -> Array:
        """[source member]: member 0."""
        first = self.matrix[:1]
        return np.asarray(first[0] if isinstance(first, np.ndarray) else first.toarray()[0])

    def with_rows(self, rows: Array) -> "Recipe":
        """With further members, [member, source member], after the present ones."""
        from scipy import sparse

        if sparse.issparse(self.matrix):
            return replace(self, matrix=sparse.vstack([self.matrix, sparse.csr_array(rows)], "csr"))
        return replace(self, matrix=np.vstack([self.matrix, rows]))

    @staticmethod
    def of_replicas(replicas: Any, weights: Array | None = None, **details: Any) -> "Recipe":
        """With the mean added as member 0."""
        from scipy import sparse

        mean = (uniform(replicas.shape[0]) if weights is None else weights) @ replicas
        if sparse.issparse(replicas):
            return Recipe(sparse.vstack([sparse.csr_array([mean]), replicas], "csr"), weights, **details)
        return Recipe(np.vstack([mean, replicas]), weights, **details)

    @staticmethod
    def selection(source: PdfSet, copies: Array, weights: Array | None = None, **details: Any) -> "Recipe":
        """Replicas that are the members `copies` of `source`."""
        from scipy import sparse

        shape = (len(copies), source.members)
        picks = sparse.csr_array((np.ones(len(copies)), (np.arange(len(copies)), copies)), shape=shape)
        return Recipe.of_replicas(picks, weights, copies=copies, **details)

    @staticmethod
    def eigenvectors(prior: PdfSet, directions: Array, centre: Array | float = 0) -> "Recipe":
        """A symmetric Hessian set along directions in the space of the prior's deviations.

        `centre` [deviation] is a step that all its members take from the prior's central value.
        """
        steps = centre + np.vstack([np.zeros(directions.shape[1]), directions])
        return Recipe(prior.errors.displaced(steps, prior.members), directions=directions)


def variation_shifts(source: PdfSet) -> Array:
    """[variation member, member of `source`]: each variation minus the central value, at 1σ.

    A derived set adds these to its own centre, so it has its source's α_s uncertainty even where its centre has moved.
    """
    errors = source.errors
    positions = np.arange(errors.count + 1, source.members)
    picks = np.zeros((len(positions), source.members))
    picks[np.arange(len(positions)), positions] = 1
    return errors.to_one_sigma * (picks - errors.centre_row(source.members))


class LinearSet(DerivedSet):
    """Sampling, union, averaging, selection, MC2H and SMPDF differ only in their Recipe."""

    def __init__(self, definition: Definition, size: int | None, make_recipe: Callable[[Definition], Recipe]) -> None:
        super().__init__(definition, size)
        self._make_recipe = make_recipe

    @property
    def recipe(self) -> Recipe:
        return memo.results.remember((self.fingerprint, "recipe"), self._whole_recipe)

    def _whole_recipe(self) -> Recipe:
        """A method makes member 0 and the core members. The source's variations are added here, for all methods."""
        recipe = self._make_recipe(self.definition)
        if len(self.sources) == 1 and self.variations:
            return recipe.with_rows(recipe.centre_row + variation_shifts(self.sources[0]))
        return recipe

    @property
    def errors(self) -> ErrorModel:
        count = self.recipe.matrix.shape[0] - 1 - count_variation_members(self.variations)
        return ErrorModel(self.kind, count, weights=self.recipe.weights, variations=self.variations)

    def scan(self, codes: Sequence[int], requests: Sequence[Request], extrapolate: bool = False) -> Iterator[Array]:
        if self.is_tabulated:
            return self._scan_on_knots(self.own_layouts()[0], codes, requests, extrapolate)
        # LHAPDF's extrapolation is not linear. So that a set is the same in memory and on disk, it comes last.
        is_outside = any(not self.domain.holds_q(q) or x.min() < self.domain.xmin for x, q in requests)
        if extrapolate and is_outside and len(self.sources) == 1 and self.domain.qmin < self.domain.qmax:
            layout = Expansion.of(self).exact_layout()
            if layout is not None:
                return self._scan_on_knots(layout.plain(self.flavours), codes, requests, extrapolate)
        return map(self.combine, self.scan_sources(codes, requests, extrapolate))

    def scan_sums(
        self, sums: Sequence[Sequence[int]], requests: Sequence[Request], extrapolate: bool = False
    ) -> Iterator[Array]:
        if self.is_tabulated or extrapolate:
            return super().scan_sums(sums, requests, extrapolate)
        kept = [[code for code in terms if code in self.flavours] for terms in sums]
        scans = [pdf.scan_sums(kept, requests) for pdf in self.evaluated_sources()]
        return map(self.combine, zip(*scans, strict=True))

    def evaluated_sources(self) -> Sequence[PdfSet]:
        """ForcePositive does not commute with interpolation, so a mixture of clipped members could not be written
        exactly. Where a source's members are mixed, not just picked, they are clipped on their knots instead."""
        if not any(pdf.is_clipped for pdf in self.sources):
            return self.sources
        from scipy import sparse

        core = sparse.csc_array(self.errors.core(self.recipe.matrix))
        found = []
        start = 0
        for pdf in self.sources:
            is_picked = np.isin(core[:, start : start + pdf.members].data, (0, 1)).all()
            found.append(pdf if is_picked else pdf.clipped_on_knots())
            start += pdf.members
        return found

    def linear_combination(self) -> tuple[Sequence[PdfSet], Any] | None:
        return None if self.is_tabulated else (self.evaluated_sources(), self.recipe.matrix)

    def combine(self, parts: Sequence[Array]) -> Array:
        """From the members of each source to those of this set."""
        return apply(self.recipe.matrix, parts[0] if len(parts) == 1 else np.concatenate(parts))

    @property
    def is_tabulated(self) -> bool:
        """Whether `combine` is not linear. So that such a set is the same in memory and on disk, it is made on the
        source's knots and interpolated from there."""
        return False

    def own_layouts(self) -> list[Layout]:
        if not self.is_tabulated:
            return []
        return [memo.results.remember((self.fingerprint, "layout"), self._layout_of_source)]

    def _layout_of_source(self) -> Layout:
        (source,) = self.sources
        return one_layout(source).plain(self.flavours)

    def _scan_on_knots(
        self, layout: Layout, codes: Sequence[int], requests: Sequence[Request], extrapolate: bool
    ) -> Iterator[Array]:
        """Combine the source's members on the knots of `layout`, then interpolate as LHAPDF would."""
        evaluator = Evaluator(layout, self.extrapolator)
        knot_scales = scales_of_knots(layout.q.tolist())
        for x, q in requests:
            evaluator.require(self.name, x, q, extrapolate)
        knots_by_request = [evaluator.knots_of(q) for _, q in requests]

        # Neighbouring scales share most of their Q knots, so each request adds only those that the one before lacked.
        steps = pairwise([(), *knots_by_request])
        added = [knot for before, knots in steps for knot in knots if knot not in before]
        source_values = self.scan_sources(codes, [(layout.x, knot_scales[knot]) for knot in added], False)

        tables: dict[int, Array] = {}  # [member, flavour, x knot] at each Q knot in use
        for (x, q), knots in zip(requests, knots_by_request, strict=True):
            tables = {knot: tables[knot] if knot in tables else self.combine(next(source_values)) for knot in knots}
            yield evaluator.evaluate(evaluator.anchors(q, tables.__getitem__), x, q)

    def couplings(self) -> Couplings:
        return Couplings.joined([pdf.couplings() for pdf in self.sources]).combined(self.recipe.matrix)

    def recorded_replicas(self) -> Array | None:
        return self.recipe.data_replicas


def apply(matrix: Any, values: Array) -> Array:
    """`matrix` [member, source member] times `values` [source member, …]. Its rows sum to one."""
    flat = columns(values)
    if not isinstance(matrix, np.ndarray):
        return np.asarray(matrix @ flat).reshape(-1, *values.shape[1:])
    # Combining differences keeps a point with no uncertainty free of rounding noise.
    return np.asarray(flat[0] + matrix @ (flat - flat[0])).reshape(-1, *values.shape[1:])
