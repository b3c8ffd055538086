"""Predictions from a PineAPPL grid (arXiv:2008.12789), contracted with all members at once."""

import math
from collections import defaultdict
from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np

from partonlab import memo
from partonlab.arrays import Array, defined_mean
from partonlab.bins import Bins
from partonlab.errors import InputError
from partonlab.files import InputFiles
from partonlab.observables import grid_reading
from partonlab.observables.base import Observable, ScaleFactors
from partonlab.observables.folding import Block, Channel, Order, Products, fold
from partonlab.sets.base import PdfSet
from partonlab.sets.flavours import GLUON, PHOTON
from partonlab.sets.theory import particle

# Nodes outside a set's range matter once they make up this part of a bin, far below any PDF uncertainty.
NEGLIGIBLE_SHARE = 1e-4
_CENTRAL = ScaleFactors(1, 1)
_MAGIC = (b"\x04\x22\x4d\x18", b"PineAPPL")  # how a file starts, with and without LZ4
_loaded = memo.Memo(1_000_000_000)
_MEMORY_PER_FILE_BYTE = 3  # of the library's object, whose size Python cannot see


class PineapplGrid(Observable):
    """With all its orders, and each member's own α_s."""

    def __init__(self, files: InputFiles) -> None:
        self.files = files
        self.fingerprint = files.fingerprint
        ((file, self._path),) = files.paths.items()
        self.name = file.removesuffix(".lz4").removesuffix(".pineappl")
        grid = self._grid()
        self.label = grid.metadata.get("description") or self.name
        self._bins = grid_reading.bins_of(grid)
        self._orders = grid_reading.orders_of(grid)
        self._channels: list[Channel] = grid.channels()
        self._beams: list[int] = [convolution.pid for convolution in grid.convolutions]

    @staticmethod
    def recognises(files: InputFiles) -> bool:
        (name,) = files.paths
        return name.endswith((".lz4", ".pineappl")) or files.start(name, 8).startswith(_MAGIC)

    def _grid(self) -> Any:
        if not self.files.start(self._path.name, 8).startswith(_MAGIC):
            raise InputError(f"Cannot use {self._path}: it is not a PineAPPL grid.")
        size = _MEMORY_PER_FILE_BYTE * self.files.total_bytes
        return _loaded.remember(self.fingerprint, lambda: grid_reading.read_grid(self._path), size)

    def _blocks(self, with_logarithms: bool = False) -> list[Block]:
        key = (self.fingerprint, "blocks", with_logarithms)
        return memo.results.remember(key, lambda: grid_reading.blocks_of(self._grid(), with_logarithms))

    def on(self, sets: Sequence[PdfSet], extrapolate: bool) -> Observable:
        for pdf in sets:
            for beam in self._beams:
                if abs(beam) != abs(particle(pdf)):
                    message = f"{self.name} needs the PDFs of particle {beam}, but {pdf.name} is for {particle(pdf)}."
                    raise InputError(message, "observable")
            if not any(self._channels_in(pdf)):
                codes = ", ".join(map(str, pdf.flavours))
                message = f"{pdf.name} has none of the partons that {self.name} needs. Its codes are {codes}."
                raise InputError(message, "observable")
        return self

    def _channels_in(self, pdf: PdfSet) -> list[Channel]:
        """In the set's own codes, and without the entries that need a parton which it lacks."""
        is_conjugate = [beam != particle(pdf) for beam in self._beams]
        found = []
        for channel in self._channels:
            entries = [(list(map(_code_in_set, partons, is_conjugate)), factor) for partons, factor in channel]
            found.append([(partons, factor) for partons, factor in entries if set(partons) <= set(pdf.flavours)])
        return found

    @property
    def bins(self) -> Bins:
        return self._bins

    def bin_scales(self) -> Array:
        """The mean of the factorisation scales at which each bin has weights."""
        scales: list[set[float]] = [set() for _ in range(len(self.bins))]
        for block in self._blocks():
            scales[block.bin].add(block.factorisation_scale)
        return np.array([math.fsum(own) / max(len(own), 1) for own in scales])

    def _compute(self, pdf: PdfSet, extrapolate: bool) -> Array:
        return np.asarray(self._predictions(pdf, self._blocks(), [_CENTRAL], extrapolate)[0])

    def require_scale_dependence(self) -> None:
        missing = _missing_logarithms(self._orders)
        if missing:
            raise InputError(f"The scales of {self.name} cannot be varied: it lacks {missing}.", "observable")

    def at_scales(self, pdf: PdfSet, factors: Sequence[ScaleFactors], extrapolate: bool) -> Array:
        self.require_scale_dependence()
        key = (self.fingerprint, pdf.fingerprint, extrapolate, tuple(factors))
        blocks = self._blocks(with_logarithms=True)
        return memo.results.remember(key, lambda: self._predictions(pdf, blocks, factors, extrapolate)).copy()

    def _predictions(
        self, pdf: PdfSet, blocks: list[Block], factors: Sequence[ScaleFactors], extrapolate: bool
    ) -> Array:
        """[choice of factors, member, bin]. Choices with the same ξ_F share their folding."""
        self.on([pdf], extrapolate)
        if not extrapolate:
            self._require_some_scale_inside(pdf, blocks, factors)
        products = Products.of(self._channels_in(pdf), len(self._beams))
        couplings = _couplings(pdf, blocks, factors)
        total = np.zeros((len(factors), len(self.bins), pdf.members))
        outside = np.zeros_like(total)  # the part of it that comes from beyond the set's range

        for block, factorisation, partons in _partons_at_nodes(pdf, products.codes, blocks, factors):
            folded, folded_outside = _fold_in_range(pdf, block, factorisation, products, partons, extrapolate)
            for row, choice in enumerate(factors):
                if choice.factorisation == factorisation:
                    coefficient: Any = block.order.logarithms(*choice)
                    if block.order.alphas:
                        coupling = couplings[choice.renormalisation * block.renormalisation_scale]
                        coefficient = coefficient * coupling**block.order.alphas
                    total[row, block.bin] += coefficient * folded
                    outside[row, block.bin] += coefficient * folded_outside
        self._require_inside(pdf, blocks, factors, total, outside)
        return np.ascontiguousarray(total.transpose(0, 2, 1))

    def _require_inside(
        self, pdf: PdfSet, blocks: list[Block], factors: Sequence[ScaleFactors], total: Array, outside: Array
    ) -> None:
        # A variation member with an unusable α_s table has NaN, which must not switch the check off.
        beyond = np.nan_to_num(np.abs(outside)).max(axis=2)
        whole = defined_mean(np.abs(total), axis=2)
        failing = np.argwhere(beyond > NEGLIGIBLE_SHARE * whole)
        if len(failing):
            row, bin_ = failing[0].tolist()
            share = beyond[row, bin_] / max(whole[row, bin_], beyond[row, bin_])
            raise self._out_of_range(pdf, blocks, factors, bin_, share)

    def _require_some_scale_inside(self, pdf: PdfSet, blocks: list[Block], factors: Sequence[ScaleFactors]) -> None:
        """A bin with no scale in the set's range can be refused before the set is read."""
        reached = {block.bin for block in blocks if pdf.domain.holds_q(block.factorisation_scale)}
        unreached = {block.bin for block in blocks} - reached
        if unreached:
            raise self._out_of_range(pdf, blocks, factors, min(unreached), 1)

    def _out_of_range(
        self, pdf: PdfSet, blocks: list[Block], factors: Sequence[ScaleFactors], bin_: int, share: float
    ) -> InputError:
        x = np.concatenate([nodes for block in blocks for nodes in block.x])
        scales = [choice.factorisation * block.factorisation_scale for block in blocks for choice in factors]
        domain = pdf.domain
        return InputError(
            f"{self.name} reaches x = {x.min():.3g} to {x.max():.3g} and Q = {min(scales):.4g} to {max(scales):.4g} "
            f"GeV, but {pdf.name} covers x = {domain.xmin:.3g} to {domain.xmax:.3g} and Q = {domain.qmin:.4g} to "
            f"{domain.qmax:.4g} GeV. The rest makes up {share:.2%} of bin {bin_ + 1}. "
            "Set `extrapolate: true` to use LHAPDF's extrapolation, and 0 above the last x.",
            "observable",
        )


def _code_in_set(code: int, is_conjugate: bool) -> int:
    """A quark in an antiproton is the antiquark in the proton."""
    if code in (0, GLUON):
        return GLUON
    return -code if is_conjugate and code != PHOTON else code


def _missing_logarithms(orders: Sequence[Order]) -> str | None:
    """What a grid lacks for its scales to be varied.

    Each QCD correction has a logarithm of μ_F, and one of μ_R too unless the order before it is free of α_s.
    """
    if not any(order.has_logarithms for order in orders):
        return "their logarithms, as FK tables and grids converted from APPLgrid do"
    leading_alpha = min(order.alpha for order in orders)
    tower = [order for order in orders if order.alpha == leading_alpha]
    for power in sorted({order.alphas for order in tower})[1:]:
        own = [order for order in tower if order.alphas == power]
        if not any(order.log_factorisation for order in own):
            return f"the logarithms of μ_F at order α_s^{power}"
        if power > 1 and not any(order.log_renormalisation for order in own):
            return f"the logarithms of μ_R at order α_s^{power}"
    return None


def _couplings(pdf: PdfSet, blocks: list[Block], factors: Sequence[ScaleFactors]) -> dict[float, Array]:
    """α_s [member] at each renormalisation scale. A grid with no power of α_s asks nothing of the set's."""
    central = {block.renormalisation_scale for block in blocks if block.order.alphas}
    scales = sorted({choice.renormalisation * scale for scale in central for choice in factors})
    return dict(zip(scales, pdf.alphas(scales).T, strict=True)) if scales else {}


def _partons_at_nodes(
    pdf: PdfSet, codes: Sequence[int], blocks: list[Block], factors: Sequence[ScaleFactors]
) -> Iterator[tuple[Block, float, list[Array]]]:
    """Each block at each ξ_F, with x·f [parton, x, member] for each beam. The set is asked once for each scale.

    A node above the set's last x gets the value at that last x, for `_fold_in_range` to judge.
    """
    by_scale: dict[float, list[tuple[Block, float]]] = defaultdict(list)
    for factor in dict.fromkeys(choice.factorisation for choice in factors):
        for block in blocks:
            by_scale[factor * block.factorisation_scale].append((block, factor))
    nodes = {q: np.unique(np.concatenate([x for block, _ in by_scale[q] for x in block.x])) for q in sorted(by_scale)}
    requests = [(np.minimum(x, pdf.domain.xmax), q) for q, x in nodes.items()]
    for (q, x), values in zip(nodes.items(), pdf.scan(codes, requests, extrapolate=True), strict=True):
        partons = np.ascontiguousarray(values.transpose(1, 2, 0))
        for block, factor in by_scale[q]:
            yield block, factor, [partons.take(np.searchsorted(x, own), axis=1) for own in block.x]


def _fold_in_range(
    pdf: PdfSet, block: Block, factor: float, products: Products, partons: list[Array], extrapolate: bool
) -> tuple[Array, Array | float]:
    """[member]: the block folded with x·f = 0 above the set's last x; and the part from outside the set's range.

    The second is 0 if extrapolation is allowed. Above the last x it is estimated with the PDFs at that x.
    """
    domain = pdf.domain

    def folded(share: Array | float) -> Array:
        return fold(block.weights * share, block.channels, products, partons)

    def at_both_beams(holds: list[Array]) -> Array:
        return np.asarray(math.prod(np.ix_(*(each.astype(float) for each in holds))))

    has_scale = domain.holds_q(factor * block.factorisation_scale)
    if has_scale and all(domain.xmin <= x[0] and x[-1] <= domain.xmax for x in block.x):
        return fold(block.weights, block.channels, products, partons), 0.0
    value = folded(at_both_beams([domain.holds_x(np.maximum(x, domain.xmin)) for x in block.x]))
    if extrapolate:
        return value, 0.0
    return value, folded(1 - has_scale * at_both_beams([domain.holds_x(x) for x in block.x]))
