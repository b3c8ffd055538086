"""Taking the weights out of a PineAPPL grid (arXiv:2008.12789), in the form that `folding` needs."""

import math
from collections import defaultdict
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np

from partonlab.arrays import Array
from partonlab.bins import Bins, Dimension
from partonlab.errors import InputError
from partonlab.observables.folding import Block, Order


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


def blocks_of(grid: Any, with_logarithms: bool) -> list[Block]:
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
    return [Block(*scales[variables], *fields) for variables, *fields in found]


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
