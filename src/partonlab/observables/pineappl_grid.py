"""Predictions from a PineAPPL grid (arXiv:2008.12789), contracted with all members at once."""

import math
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np

from partonlab import memo
from partonlab.arrays import Array
from partonlab.bins import Bins
from partonlab.errors import InputError
from partonlab.files import InputFiles
from partonlab.observables.base import Observable
from partonlab.sets.base import PdfSet
from partonlab.sets.flavours import GLUON, PHOTON
from partonlab.sets.theory import particle

# Nodes outside a set's range matter once they make up this part of a bin, far below any PDF uncertainty.
NEGLIGIBLE_SHARE = 1e-4
_MAGIC = (b"\x04\x22\x4d\x18", b"PineAPPL")
_loaded = memo.Memo(16)


@dataclass(frozen=True)
class _Term:
    """The weights of one bin, channel and power of α_s at one scale, on the nodes where they are not zero."""

    bin: int
    power: int
    channel: list[tuple[list[int], float]]
    x: list[Array]  # for each beam
    weights: Array  # to be folded with x·f


def _read(path: Path) -> Any:
    import pineappl

    try:
        grid = pineappl.grid.Grid.read(str(path))
    except BaseException as error:  # a Rust panic is no Exception
        if isinstance(error, KeyboardInterrupt | SystemExit):
            raise
        raise InputError(f"Cannot use {path}: it is damaged, or not a PineAPPL grid.") from None
    kinds = [convolution.convolution_types for convolution in grid.convolutions]
    if len(kinds) > 2 or any(kind.polarized or kind.time_like for kind in kinds):
        raise InputError(f"Cannot use {path}: it needs polarised PDFs or fragmentation functions.")
    if [type(variable).__name__ for variable in grid.kinematics] != ["Scale", *["X"] * len(kinds)]:
        raise InputError(f"Cannot use {path}: only grids with one scale are supported.")
    grid.rotate_pid_basis(pineappl.pids.PidBasis.Pdg)
    return grid


def _terms_by_scale(grid: Any) -> dict[float, list[_Term]]:
    summed: dict[tuple[Any, ...], Array] = {}
    channels = grid.channels()
    for order, (power, _, *logarithms) in enumerate(order.as_tuple() for order in grid.orders()):
        if any(logarithms):  # they vanish at the central scales
            continue
        for bin_, channel in np.ndindex(grid.bins(), len(channels)):
            if not (subgrid := grid.subgrid(order, bin_, channel)).is_empty():
                scales, *x = subgrid.node_values
                for q2, weights in zip(scales, subgrid.to_array(subgrid.shape), strict=True):
                    key = math.sqrt(q2), bin_, power, channel, *map(tuple, x)
                    summed[key] = summed.get(key, 0) + weights
    found = defaultdict(list)
    normalizations = grid.bin_normalizations()
    for (q, bin_, power, channel, *x), weights in summed.items():
        if weights.any():
            used = [np.unique(indices) for indices in np.nonzero(weights)]
            nodes = [np.array(beam)[indices] for beam, indices in zip(x, used, strict=True)]
            scaled = weights[np.ix_(*used)] / math.prod(np.ix_(*nodes)) / normalizations[bin_]
            found[q].append(_Term(bin_, power, channels[channel], nodes, scaled))
    return dict(sorted(found.items()))


def _axis_label(metadata: dict[str, str], axis: str, default: str) -> str:
    label, unit = (
        metadata.get(f"{axis}_label_tex") or metadata.get(f"{axis}_label", default),
        metadata.get(f"{axis}_unit"),
    )
    return f"{label} ({unit})" if unit else label


class PineapplGrid(Observable):
    def __init__(self, files: InputFiles) -> None:
        self.files, self.fingerprint = files, files.fingerprint
        ((file, self._path),) = files.paths.items()
        self.name = file.removesuffix(".lz4").removesuffix(".pineappl")
        self.label = self._grid.metadata.get("description") or self.name

    @staticmethod
    def recognises(files: InputFiles) -> bool:
        (name,) = files.paths
        return name.endswith((".lz4", ".pineappl")) or files.start(name, 8).startswith(_MAGIC)

    @property
    def _grid(self) -> Any:
        if not self.files.start(self._path.name, 8).startswith(_MAGIC):
            raise InputError(f"Cannot use {self._path}: it is not a PineAPPL grid.")
        return _loaded.remember(self.fingerprint, lambda: _read(self._path))

    def on(self, sets: Sequence[PdfSet], extrapolate: bool) -> Observable:
        for pdf in sets:
            for beam in (convolution.pid for convolution in self._grid.convolutions):
                if abs(beam) != abs(particle(pdf)):
                    message = f"{self.name} needs the PDFs of particle {beam}, but {pdf.name} is for {particle(pdf)}."
                    raise InputError(message, "observable")
        return self

    @property
    def bins(self) -> Bins:
        metadata, limits = self._grid.metadata, np.array(self._grid.bin_limits())
        columns: dict[str, Array] = {}
        for axis, (low, high) in enumerate(limits.transpose(1, 2, 0), 1):
            name = metadata.get(f"x{axis}_label", f"x{axis}")
            columns |= {name: low} if np.array_equal(low, high) else {f"{name}_low": low, f"{name}_high": high}
        y_label, edges = _axis_label(metadata, "y", "prediction"), limits[:, 0]
        if limits.shape[1] > 1 or len(limits) == 1 or (edges[:, 0] >= edges[:, 1]).any():
            numbers = np.arange(1.0, len(limits) + 1)
            return Bins(columns, "bin", y_label, numbers, numbers[:, None] + [-0.5, 0.5])
        scale = "log" if edges.min() > 0 and edges.max() > 8 * edges.min() else "linear"
        return Bins(columns, _axis_label(metadata, "x1", "bin"), y_label, edges.mean(axis=1), edges, scale)

    @property
    def _terms(self) -> dict[float, list[_Term]]:
        return _loaded.remember((self.fingerprint, "terms"), lambda: _terms_by_scale(self._grid))

    def bin_scales(self) -> Array:
        used = np.array(
            [[any(t.bin == b for t in terms) for terms in self._terms.values()] for b in range(self._grid.bins())]
        )
        return np.asarray(used @ list(self._terms) / np.maximum(used.sum(axis=1), 1))

    def _compute(self, pdf: PdfSet, extrapolate: bool) -> Array:
        by_scale = self._terms
        signs = [1 if convolution.pid == particle(pdf) else -1 for convolution in self._grid.convolutions]
        nodes = {q: np.unique(np.concatenate([x for term in terms for x in term.x])) for q, terms in by_scale.items()}
        needs_alphas = any(term.power for terms in by_scale.values() for term in terms)
        alphas = pdf.alphas(list(by_scale)).T if needs_alphas else np.ones((len(by_scale), 1))
        total, outside = np.zeros((2, self._grid.bins(), pdf.members))
        scan = pdf.scan(pdf.flavours, [(x, q) for q, x in nodes.items()], extrapolate=True)
        for (q, terms), coupling, values in zip(by_scale.items(), alphas, scan, strict=True):
            # [x, member] for each flavour, so that picking nodes copies whole rows.
            partons = dict(zip(pdf.flavours, np.ascontiguousarray(values.transpose(1, 2, 0)), strict=True))
            for term in terms:
                rows = [np.searchsorted(nodes[q], x) for x in term.x]
                total[term.bin] += coupling**term.power * _fold(term, term.weights, partons, rows, signs)
                inside = math.prod(np.ix_(*(pdf.domain.holds_x(x) * 1.0 for x in term.x))) * pdf.domain.holds_q(q)
                if not extrapolate and (beyond := term.weights * (1 - inside)).any():
                    outside[term.bin] += coupling**term.power * _fold(term, beyond, partons, rows, signs)
        self._require_inside(pdf, total, outside, nodes)
        return np.ascontiguousarray(total.T)

    def _require_inside(self, pdf: PdfSet, total: Array, outside: Array, nodes: dict[float, Array]) -> None:
        beyond, whole = np.abs(outside).max(axis=1), np.abs(total).mean(axis=1)
        if len(failing := np.flatnonzero(beyond > NEGLIGIBLE_SHARE * whole)):
            domain, first = pdf.domain, failing[0]
            raise InputError(
                f"{self.name} reaches x = {min(x[0] for x in nodes.values()):.3g} and Q = {min(nodes):.4g} to "
                f"{max(nodes):.4g} GeV, but {pdf.name} covers x from {domain.xmin:.3g} and Q = {domain.qmin:.4g} to "
                f"{domain.qmax:.4g} GeV. The rest makes up {beyond[first] / whole[first]:.2%} of bin {first + 1}. "
                "Set `extrapolate: true` to use LHAPDF's extrapolation.",
                "observable",
            )


def _fold(term: _Term, weights: Array, partons: dict[int, Array], rows: list[Array], signs: list[int]) -> Array:
    """[member]: the weights times the channel's sum of products of PDFs."""
    partners: dict[int, list[tuple[int, float]]] = defaultdict(list)
    for beams, factor in term.channel:
        codes = [
            GLUON if code in (0, GLUON) else code if code == PHOTON else sign * code
            for code, sign in zip(beams, signs, strict=True)
        ]
        if all(code in partons for code in codes):
            partners[codes[0]].append((codes[-1], factor))
    result = np.zeros(next(iter(partons.values())).shape[1])
    for first, others in partners.items():
        folded = weights.T @ partons[first][rows[0]]
        if weights.ndim == 1:
            result += folded * sum(factor for _, factor in others)
        else:
            result += np.einsum("xm,xm->m", folded, sum(factor * partons[code][rows[1]] for code, factor in others))
    return result
