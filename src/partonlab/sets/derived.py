"""Sets made from other sets. Nothing is computed until their values are asked for."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from itertools import pairwise
from typing import Any

import numpy as np

from partonlab import memo
from partonlab.arrays import Array, columns
from partonlab.errors import InputError
from partonlab.seeds import digest, generator
from partonlab.sets.base import PdfSet, Request
from partonlab.sets.coupling import Couplings, scales_of_knots
from partonlab.sets.lhapdf.knots import plain_knots, writing_knots
from partonlab.sets.lhapdf.layout import Domain, Evaluator, Layout
from partonlab.sets.theory import physics_keys
from partonlab.sets.window import Limit
from partonlab.statistics.moments import uniform
from partonlab.statistics.uncertainty import ErrorModel

SELECTIONS = ("affinity", "cmc", "weighted")  # the methods whose replicas are some of their prior's


@dataclass(frozen=True)
class Definition:
    """An entry of the runcard's `sets`, with every default filled in."""

    name: str
    operation: str  # sample, combine or compress
    method: str
    sources: tuple[PdfSet, ...]
    options: Mapping[str, Any]

    def __getitem__(self, option: str) -> Any:
        return self.options[option]

    def changed(self, **options: Any) -> "Definition":
        return replace(self, options={**self.options, **options})

    def random(self, *purpose: object) -> np.random.Generator:
        return generator(self["seed"], self.method, [pdf.identity for pdf in self.sources], *purpose)

    def settings(self, attribute: str) -> list[tuple[str, Any]]:
        """The options as plain values, with each flavour or observable replaced by one of its attributes."""

        def plain(value: Any) -> Any:
            if isinstance(value, list | tuple):
                return [plain(item) for item in value]
            if isinstance(value, Limit):
                return f"{value.value:g} by default" if value.is_default else value.value
            return getattr(value, attribute, getattr(value, "name", value))

        return [(key, plain(value)) for key, value in sorted(self.options.items()) if value not in (None, (), [])]

    def __str__(self) -> str:
        settings = "; ".join(f"{key}: {value}" for key, value in [("method", self.method), *self.settings("name")])
        return f"{self.name} = {self.operation} {', '.join(pdf.name for pdf in self.sources)} ({settings})"


class DerivedSet(PdfSet):
    def __init__(self, definition: Definition, kind: str, size: int | None) -> None:
        self.definition, self.kind, self.size = definition, kind, size
        self.name = self.label = definition.name
        self.sources = definition.sources
        self.fingerprint = digest(
            definition.method, definition.settings("fingerprint"), [pdf.fingerprint for pdf in self.sources]
        )
        settings = [(key, value) for key, value in definition.settings("name") if key != "observables"]
        self.identity = digest(definition.method, settings, [pdf.identity for pdf in self.sources])
        self.info = physics_keys(self.sources)
        self.flavours = tuple(sorted({code for pdf in self.sources for code in pdf.flavours}))
        self.domain = Domain.common(pdf.domain for pdf in self.sources)
        if self.domain.xmin >= self.domain.xmax or self.domain.qmin > self.domain.qmax:
            raise InputError(f"The sets that make up {self.name} have no range of x and Q in common.")

    def scan_sources(
        self, codes: Sequence[int], requests: Sequence[Request], extrapolate: bool
    ) -> Iterator[tuple[Array, ...]]:
        return zip(*(pdf.scan(codes, requests, extrapolate) for pdf in self.sources), strict=True)


@dataclass(frozen=True)
class Recipe:
    """The members of a set as combinations of its sources' members, those of all sources in one row."""

    matrix: Any  # [member, source member]; dense or sparse
    weights: Array | None = None
    copies: Array | None = None  # for a selection, the source member that each replica is
    data_replicas: Array | None = None
    clusters: Array | None = None  # for each replica of the prior, the selected replica that stands for it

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
        from scipy import sparse

        shape = len(copies), source.members
        picks = sparse.csr_array((np.ones(len(copies)), (np.arange(len(copies)), copies)), shape=shape)
        return Recipe.of_replicas(picks, weights, copies=copies, **details)

    @staticmethod
    def eigenvectors(prior: PdfSet, directions: Array) -> "Recipe":
        """A symmetric Hessian set along unit directions in the space of the prior's deviations."""
        return Recipe(prior.errors.displaced(np.vstack([np.zeros(directions.shape[1]), directions]), prior.members))


class LinearSet(DerivedSet):
    """Sampling, union, averaging, selection, MC2H and SMPDF differ only in their Recipe."""

    def __init__(
        self, definition: Definition, kind: str, size: int | None, make_recipe: Callable[[Definition], Recipe]
    ) -> None:
        super().__init__(definition, kind, size)
        self._make_recipe = make_recipe

    @property
    def recipe(self) -> Recipe:
        return memo.results.remember((self.fingerprint, "recipe"), lambda: self._make_recipe(self.definition))

    @property
    def errors(self) -> ErrorModel:
        return ErrorModel(self.kind, self.recipe.matrix.shape[0] - 1, weights=self.recipe.weights)

    def scan(self, codes: Sequence[int], requests: Sequence[Request], extrapolate: bool = False) -> Iterator[Array]:
        if layouts := self.own_layouts():
            return self._through_knots(Evaluator(layouts[0]), codes, requests, extrapolate)
        return map(self.combine, self.scan_sources(codes, requests, extrapolate))

    def combine(self, parts: Sequence[Array]) -> Array:
        """From the members of each source to those of this set."""
        return apply(self.recipe.matrix, parts[0] if len(parts) == 1 else np.concatenate(parts))

    @property
    def is_tabulated(self) -> bool:
        """Clipping does not commute with interpolation. So that the set is the same in memory and on disk,
        it is made on the source's knots and interpolated from there."""
        return len(self.sources) == 1 and self.sources[0].is_clipped and not self.sources[0].has_other_interpolator

    def own_layouts(self) -> list[Layout]:
        def layouts() -> list[Layout]:
            (source,), own = self.sources, self.sources[0].own_layouts()
            x, q = plain_knots(own[0]) if len(own) == 1 else writing_knots(source)
            return [Layout(x, q, self.flavours)]

        return memo.results.remember((self.fingerprint, "layouts"), layouts) if self.is_tabulated else []

    def _through_knots(
        self, evaluator: Evaluator, codes: Sequence[int], requests: Sequence[Request], extrapolate: bool
    ) -> Iterator[Array]:
        layout, scales = evaluator.layout, scales_of_knots(evaluator.layout.q.tolist())
        for x, q in requests:
            layout.domain.require(self.name, x, q, extrapolate)
        plans = [evaluator.plan((q,)) for _, q in requests]
        # Neighbouring scales share most of their knots, so each request adds only those that the one before lacked.
        wanted: list[list[int]] = [needed.tolist() for needed, _ in plans]
        added = [[knot for knot in now if knot not in before] for before, now in pairwise([list[int](), *wanted])]
        sources = self.scan_sources(codes, [(layout.x, scales[knot]) for knots in added for knot in knots], False)
        tables: dict[int, Array] = {}
        for (x, q), knots, (_, ((_, weights),)) in zip(requests, wanted, plans, strict=True):
            tables = {knot: tables[knot] if knot in tables else self.combine(next(sources)) for knot in knots}
            yield evaluator.evaluate(np.einsum("ak,kmfx->mafx", weights, list(tables.values())), x, q)

    def couplings(self) -> Couplings:
        return Couplings.joined([pdf.couplings() for pdf in self.sources]).combined(self.recipe.matrix)

    def data_replicas(self) -> Array | None:
        return self.recipe.data_replicas

    def member_blocks(self, member: int) -> bytes | None:
        if self.recipe.copies is None or member == 0:
            return None
        return self.sources[0].member_blocks(int(self.recipe.copies[member - 1]))


def apply(matrix: Any, values: Array) -> Array:
    """Combine members by a matrix whose rows sum to one."""
    flat = columns(values)
    if not isinstance(matrix, np.ndarray):
        return np.asarray(matrix @ flat).reshape(-1, *values.shape[1:])
    # Combining differences keeps a point with no uncertainty free of rounding noise.
    return np.asarray(flat[0] + matrix @ (flat - flat[0])).reshape(-1, *values.shape[1:])


def scan_table(
    pdf: PdfSet,
    layout: Layout,
    table: Array,
    codes: Sequence[int],
    requests: Sequence[Request],
    extrapolate: bool,
) -> Iterator[Array]:
    """`PdfSet.scan` for a table [member, Q knot, flavour, x knot] that is in memory."""
    evaluator = Evaluator(layout)
    present = [row for row, code in enumerate(codes) if code in layout.column_of]
    wanted = table[:, :, [layout.column_of[codes[row]] for row in present]]
    for x, q in requests:
        layout.domain.require(pdf.name, x, q, extrapolate)
        anchors = evaluator.anchor_weights(q) @ wanted.reshape(*wanted.shape[:2], len(present) * len(layout.x))
        values = np.zeros((len(table), len(codes), len(x)))
        if present:
            values[:, present] = evaluator.evaluate(anchors.reshape(len(table), -1, *wanted.shape[2:]), x, q)
        yield values
