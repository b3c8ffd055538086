"""Predictions from a PineAPPL grid (arXiv:2008.12789), contracted with all members at once."""

import copy
import math
from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any, NamedTuple, TypeAlias

import numpy as np

from partonlab import memo, parsers
from partonlab.arrays import Array, defined_mean
from partonlab.bins import Bins, Dimension
from partonlab.errors import InputError
from partonlab.files import InputFiles
from partonlab.observables.base import Inputs, Observable, ScaleFactors
from partonlab.parsers import entry
from partonlab.seeds import digest
from partonlab.sets.base import PdfSet
from partonlab.sets.flavours import GLUON, PHOTON
from partonlab.sets.theory import particle

# --- Folding the weights of an interpolation grid with the PDFs of all members at once.
#
# With the notation of arXiv:2008.12789, the prediction for a bin is
#
#     σ = Σ α_s^k(ξ_R μ_R) ln^m(ξ_R²) ln^n(ξ_F²) Σ_c Σ_ij w_cij Σ_ab C_cab f_a(x_i, ξ_F μ_F) f_b(x_j, ξ_F μ_F),
#
# where the first sum runs over the orders (k, m, n) and the nodes of the scales, c over the channels, i and j over the
# nodes in x, and a and b over the partons. In DIS there is no second beam.


Channel: TypeAlias = list[tuple[list[int], float]]  # each entry has a parton of each beam, and a factor


class Order(NamedTuple):
    """The powers of α_s, α, ln ξ_R² and ln ξ_F²."""

    alphas: int
    alpha: int
    log_renormalisation: int
    log_factorisation: int

    @property
    def has_logarithms(self) -> bool:
        return self.log_renormalisation > 0 or self.log_factorisation > 0

    def logarithms(self, renormalisation: float, factorisation: float) -> float:
        """Their product, at these factors ξ_R and ξ_F."""
        first = math.log(renormalisation**2) ** self.log_renormalisation
        return first * math.log(factorisation**2) ** self.log_factorisation


@dataclass(frozen=True)
class WeightBlock:
    """The weights of one bin and order at one node of the scales, on the channels and x where any is not zero."""

    renormalisation_scale: float  # GeV
    factorisation_scale: float
    bin: int
    order: Order
    channels: Array  # their positions in the grid
    x: list[Array]  # for each beam, increasing
    weights: Array  # [channel, x of each beam], to be folded with x·f


@dataclass(frozen=True)
class Products:
    """The channels as sums of few products: Σ_ab C_cab f_a f_b = Σ_p (first_p · f)(second_p · f), over c's own p."""

    codes: tuple[int, ...]  # the partons in use
    factors: list[Array]  # for each beam, [product, parton]
    of_channel: list[list[int]]  # the products of each channel

    @staticmethod
    def of(channels: Sequence[Channel], beams: int) -> "Products":
        """Partons of the first beam that meet the same combination from the second share one product."""
        codes = sorted({code for channel in channels for partons, _ in channel for code in partons})
        factors: list[list[Array]] = [[] for _ in range(beams)]
        of_channel = []
        for channel in channels:
            coefficients = np.zeros([len(codes)] * beams)
            for partons, factor in channel:
                coefficients[tuple(map(codes.index, partons))] += factor
            products = [(coefficients,)] if beams == 1 else _grouped_rows(coefficients)
            of_channel.append(list(range(len(factors[0]), len(factors[0]) + len(products))))
            for product in products:
                for own, vector in zip(factors, product, strict=True):
                    own.append(vector)
        return Products(tuple(codes), [np.reshape(own, (-1, len(codes))) for own in factors], of_channel)


def _grouped_rows(matrix: Array) -> list[tuple[Array, ...]]:
    """Pairs of vectors whose outer products add up to the matrix: one for each distinct row that is not zero."""
    distinct = dict.fromkeys(tuple(row) for row in matrix.tolist() if any(row))
    return [((matrix == row).all(axis=1).astype(float), np.array(row)) for row in distinct]


def fold(weights: Array, channels: Array, products: Products, partons: Sequence[Array]) -> Array:
    """[member]: Σ_c Σ_ij w_cij Σ_ab C_cab f_a(x_i) f_b(x_j).

    `weights` and `channels` are a Block's, and `partons` has x·f [parton, x, member] at its nodes, for each beam.
    """
    own_products = [products.of_channel[channel] for channel in channels.tolist()]
    used = [product for own in own_products for product in own]
    weights = np.repeat(weights, [len(own) for own in own_products], axis=0)  # [product, x of each beam]

    combinations = []  # [product, x, member] for each beam
    for factors, values in zip(products.factors, partons, strict=True):
        flat = factors[used] @ values.reshape(len(values), -1)
        combinations.append(flat.reshape(len(used), *values.shape[1:]))
    if len(combinations) == 1:
        return np.asarray(np.tensordot(weights, combinations[0], axes=2))
    first, second = combinations
    return np.asarray(np.einsum("pxm,pxm->m", first, weights @ second))


# --- Taking the weights out of the grid, in that form.


def read_grid(path: Path) -> Any:
    """The library's own object, with channels in PDG codes."""
    import pineappl

    try:
        grid = pineappl.grid.Grid.read(str(path))
    except BaseException as error:  # a Rust panic is no Exception
        if isinstance(error, KeyboardInterrupt | SystemExit):
            raise
        raise InputError(f"Cannot use {path}: it is damaged, or not a PineAPPL grid.") from None
    kinds = [convolution.convolution_types for convolution in grid.convolutions]
    if not 1 <= len(kinds) <= 2 or any(kind.polarized or kind.time_like for kind in kinds):
        raise InputError(f"Cannot use {path}: it needs polarised PDFs or fragmentation functions.")
    variables = [type(variable).__name__ for variable in grid.kinematics]
    if variables != ["Scale"] * (len(variables) - len(kinds)) + ["X"] * len(kinds):
        raise InputError(f"Cannot use {path}: its variables must be its scales, and then one x for each beam.")
    grid.rotate_pid_basis(pineappl.pids.PidBasis.Pdg)
    return grid


def _axis_label(metadata: dict[str, str], axis: str, default: str) -> str:
    label = metadata.get(f"{axis}_label_tex") or metadata.get(f"{axis}_label", default)
    unit = metadata.get(f"{axis}_unit")
    if unit and "$" not in unit:
        unit = unit.replace("^2", "²")
    return f"{label} ({unit})" if unit else label


def bins_of(grid: Any) -> Bins:
    """With the names and units that the grid's metadata gives."""
    metadata = grid.metadata
    limits = np.array(grid.bin_limits())  # [bin, dimension, low and high]
    dimensions = []
    for position in range(limits.shape[1]):
        axis = f"x{position + 1}"
        name = metadata.get(f"{axis}_label", axis)
        dimensions.append(Dimension(name, _axis_label(metadata, axis, axis), limits[:, position]))
    widths = np.array(grid.bin_normalizations())
    # Grids converted from fastNLO have no normalisations, whether or not their weights are per unit of the variables.
    lacks_widths = (widths == 1).all() and not (np.diff(limits) == 1).all()
    return Bins.with_limits(dimensions, _axis_label(metadata, "y", "prediction"), None if lacks_widths else widths)


def orders_of(grid: Any) -> list[Order]:
    """In the grid's own sequence. The fifth power, of the fragmentation scale's logarithm, has no use here."""
    return [Order(*order.as_tuple()[:4]) for order in grid.orders()]


def blocks_of(grid: Any, with_logarithms: bool) -> list[WeightBlock]:
    """All weights that are not zero. The orders with logarithms of the scales vanish at the central ones."""
    found: list[Any] = []  # as Block's fields, but with the grid's scale variables in place of μ_R and μ_F
    for position, order in enumerate(orders_of(grid)):
        if grid.orders()[position].as_tuple()[4] or (order.has_logarithms and not with_logarithms):
            continue
        for bin_, width in enumerate(grid.bin_normalizations()):
            for variables, channels, x, weights in _weights_by_scale(grid, position, bin_):
                # The grid's weights go with f, and a set gives x·f.
                found.append((variables, bin_, order, channels, x, weights / (width * math.prod(np.ix_(*x)))))
    scales = _physical_scales(grid, list(dict.fromkeys(variables for variables, *_ in found)))
    return [WeightBlock(*scales[variables], *fields) for variables, *fields in found]


def _weights_by_scale(grid: Any, order: int, bin_: int) -> list[tuple[tuple[float, ...], Array, list[Array], Array]]:
    """For each node of the scale variables: its values, the channels in use, each beam's x, and [channel, x…]."""
    beams = len(grid.convolutions)
    subgrids = {channel: grid.subgrid(order, bin_, channel) for channel in range(len(grid.channels()))}
    subgrids = {channel: subgrid for channel, subgrid in subgrids.items() if not subgrid.is_empty()}
    nodes = {channel: subgrid.node_values for channel, subgrid in subgrids.items()}
    if not nodes:
        return []
    # The channels' nodes may differ, as an optimised grid keeps only those that each one uses.
    x = [np.unique(np.concatenate([own[beam] for own in nodes.values()])) for beam in range(-beams, 0)]

    shape = (len(subgrids), *map(len, x))
    by_scale: dict[tuple[float, ...], Array] = defaultdict(lambda: np.zeros(shape))
    for row, (channel, subgrid) in enumerate(subgrids.items()):
        scale_nodes = nodes[channel][:-beams]
        places = np.ix_(*(np.searchsorted(every, own) for every, own in zip(x, nodes[channel][-beams:], strict=True)))
        weights = subgrid.to_array(subgrid.shape)
        for index in np.argwhere(weights.any(axis=tuple(range(-beams, 0)))).tolist():
            variables = tuple(values[i] for values, i in zip(scale_nodes, index, strict=True))
            by_scale[variables][row][places] += weights[tuple(index)]

    channels = np.array(list(subgrids))
    found = []
    for variables, weights in by_scale.items():
        used_channels, *used_x = _used_along_each_axis(weights)
        used_nodes = [every[used] for every, used in zip(x, used_x, strict=True)]
        found.append((variables, channels[used_channels], used_nodes, weights[np.ix_(used_channels, *used_x)]))
    return found


def _used_along_each_axis(weights: Array) -> list[Array]:
    is_used = weights != 0
    axes = set(range(weights.ndim))
    return [np.flatnonzero(is_used.any(axis=tuple(axes - {axis}))) for axis in sorted(axes)]


def _physical_scales(grid: Any, nodes: Sequence[tuple[float, ...]]) -> dict[tuple[float, ...], tuple[float, float]]:
    """μ_R and μ_F, in GeV, at each node of the grid's squared scale variables."""
    if all(len(node) == 1 for node in nodes):
        return {node: (math.sqrt(node[0]),) * 2 for node in nodes}
    renormalisation, factorisation = np.sqrt(_probed_scales(grid, nodes)).tolist()
    return dict(zip(nodes, zip(renormalisation, factorisation, strict=True), strict=True))


def _probed_scales(grid: Any, nodes: Sequence[tuple[float, ...]]) -> list[Array]:
    """μ_R² and μ_F² [node] of a grid with several scale variables, such as Q² and p_T².

    PineAPPL does not tell Python how it makes the two from the variables. So it is given a grid with the same rule,
    one bin for each node and a weight of 1 at x = 1, to convolve with "α_s" = μ_R², and then with "x·f" = μ_F².
    """
    from pineappl import boc, pids, subgrid
    from pineappl.grid import Grid

    beams = len(grid.convolutions)
    has_coupling = any(order.alphas for order in orders_of(grid))
    probe = Grid(
        pids.PidBasis.Pdg,
        [boc.Channel([([21] * beams, 1.0)])],
        [boc.Order(int(has_coupling), 0, 0, 0, 0)],
        boc.BinsWithFillLimits.from_fill_limits(np.arange(len(nodes) + 1.0).tolist()),
        grid.convolutions,
        grid.interpolations,
        grid.kinematics,
        grid.scales,
    )
    for bin_, node in enumerate(nodes):
        values = [[value] for value in (*node, *[1.0] * beams)]
        probe.set_subgrid(0, bin_, 0, subgrid.ImportSubgridV1(np.ones([1] * len(values)), values).into())
    factorisation = probe.convolve(grid.convolutions, [lambda code, x, q2: q2] * beams, lambda q2: 1.0) ** (1 / beams)
    if not has_coupling:
        return [factorisation, factorisation]
    return [probe.convolve(grid.convolutions, [lambda code, x, q2: 1.0] * beams, lambda q2: q2), factorisation]


# --- The observable.

# Nodes outside a set's range matter once they make up this part of a bin, far below any PDF uncertainty.
NEGLIGIBLE_SHARE = 1e-4
ORDERS = ("all", "qcd", "lo", "nlo", "nnlo")
_CENTRAL = ScaleFactors(1, 1)
_MAGIC = (b"\x04\x22\x4d\x18", b"PineAPPL")  # how a file starts, with and without LZ4
_loaded = memo.Memo(1_000_000_000)
_MEMORY_PER_FILE_BYTE = 3  # of the library's object, whose size Python cannot see


class PineapplGrid(Observable):
    """With each member's own α_s."""

    other_keys = ("id", "orders")

    def __init__(self, files: InputFiles, orders: str = "all") -> None:
        self.files = files
        self.fingerprint = digest(files.fingerprint, orders)
        ((file, self._path),) = files.paths.items()
        self.name = file.removesuffix(".lz4").removesuffix(".pineappl")
        grid = self._grid()
        self.label = grid.metadata.get("description") or self.name
        self._bins = bins_of(grid)
        self._orders = _chosen_orders(orders_of(grid), orders, self.name)
        self._has_a_choice = orders != "all" or len({order.alpha for order in self._orders}) > 1
        self._is_needed = np.ones(len(self._bins), bool)
        self._channels: list[Channel] = grid.channels()
        self._beams: list[int] = [convolution.pid for convolution in grid.convolutions]

    @staticmethod
    def recognises(files: InputFiles) -> bool:
        (name,) = files.paths
        return name.endswith((".lz4", ".pineappl")) or files.start(name, 8).startswith(_MAGIC)

    @staticmethod
    def open(written: Mapping[str, Any], inputs: Inputs) -> "PineapplGrid":
        orders = entry(written, "orders", parsers.choice(ORDERS)) or "all"
        return PineapplGrid(inputs.file(entry(written, "id", parsers.text)), orders)

    def _grid(self) -> Any:
        if not self.files.start(self._path.name, 8).startswith(_MAGIC):
            raise InputError(f"Cannot use {self._path}: it is not a PineAPPL grid.")
        size = _MEMORY_PER_FILE_BYTE * self.files.total_bytes
        return _loaded.remember(self.files.fingerprint, lambda: read_grid(self._path), size)

    def _blocks(self, with_logarithms: bool = False) -> list[WeightBlock]:
        key = (self.files.fingerprint, "blocks", with_logarithms)
        blocks = memo.results.remember(key, lambda: blocks_of(self._grid(), with_logarithms))
        return [block for block in blocks if self._is_needed[block.bin] and block.order in self._orders]

    def needing(self, is_needed: Array) -> Observable:
        if is_needed.all():
            return self
        fewer = copy.copy(self)
        fewer._is_needed = is_needed
        fewer.fingerprint = digest(self.fingerprint, is_needed.tolist())
        return fewer

    def notices(self, sets: Sequence[PdfSet]) -> list[str]:
        powers = sorted({(order.alphas + order.alpha, order.alpha, order.alphas) for order in self._orders})
        listed = ", ".join(rf"$\alpha_s^{{{alphas}}} \alpha^{{{alpha}}}$" for _, alpha, alphas in powers)
        is_mixed = len({order.alpha for order in self._orders}) > 1
        hint = " Some are electroweak corrections, which `orders: qcd` leaves out." if is_mixed else ""
        return [f"The predictions of {self.name} add the orders {listed}.{hint}"] if self._has_a_choice else []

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

    def compute(self, pdf: PdfSet, extrapolate: bool) -> Array:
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
        self, pdf: PdfSet, blocks: list[WeightBlock], factors: Sequence[ScaleFactors], extrapolate: bool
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
        self, pdf: PdfSet, blocks: list[WeightBlock], factors: Sequence[ScaleFactors], total: Array, outside: Array
    ) -> None:
        # A variation member with an unusable α_s table has NaN, which must not switch the check off.
        beyond = np.nan_to_num(np.abs(outside)).max(axis=2)
        whole = defined_mean(np.abs(total), axis=2)
        failing = np.argwhere(beyond > NEGLIGIBLE_SHARE * whole)
        if len(failing):
            row, bin_ = failing[0].tolist()
            share = beyond[row, bin_] / max(whole[row, bin_], beyond[row, bin_])
            raise self._out_of_range(pdf, blocks, factors, bin_, share)

    def _require_some_scale_inside(
        self, pdf: PdfSet, blocks: list[WeightBlock], factors: Sequence[ScaleFactors]
    ) -> None:
        """A bin with no scale in the set's range can be refused before the set is read."""
        reached = {block.bin for block in blocks if pdf.domain.holds_q(block.factorisation_scale)}
        unreached = {block.bin for block in blocks} - reached
        if unreached:
            raise self._out_of_range(pdf, blocks, factors, min(unreached), 1)

    def _out_of_range(
        self, pdf: PdfSet, blocks: list[WeightBlock], factors: Sequence[ScaleFactors], bin_: int, share: float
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


def _chosen_orders(orders: list[Order], choice: str, name: str) -> list[Order]:
    """Those of QCD are the ones with the lowest power of α."""
    if choice == "all":
        return orders
    lowest = min(order.alpha for order in orders)
    tower = [order for order in orders if order.alpha == lowest]
    if choice == "qcd":
        return tower
    highest = min(order.alphas for order in tower) + choice.count("n")
    if all(order.alphas < highest for order in tower):
        raise InputError(f"{name} has no orders at {choice.upper()}.")
    return [order for order in tower if order.alphas <= highest]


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


def _couplings(pdf: PdfSet, blocks: list[WeightBlock], factors: Sequence[ScaleFactors]) -> dict[float, Array]:
    """α_s [member] at each renormalisation scale. A grid with no power of α_s asks nothing of the set's."""
    central = {block.renormalisation_scale for block in blocks if block.order.alphas}
    scales = sorted({choice.renormalisation * scale for scale in central for choice in factors})
    return dict(zip(scales, pdf.alphas(scales).T, strict=True)) if scales else {}


def _partons_at_nodes(
    pdf: PdfSet, codes: Sequence[int], blocks: list[WeightBlock], factors: Sequence[ScaleFactors]
) -> Iterator[tuple[WeightBlock, float, list[Array]]]:
    """Each block at each ξ_F, with x·f [parton, x, member] for each beam. The set is asked once for each scale.

    A node above the set's last x gets the value at that last x, for `_fold_in_range` to judge.
    """
    by_scale: dict[float, list[tuple[WeightBlock, float]]] = defaultdict(list)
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
    pdf: PdfSet, block: WeightBlock, factor: float, products: Products, partons: list[Array], extrapolate: bool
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
