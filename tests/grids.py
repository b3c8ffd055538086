"""Small PineAPPL grids for the tests, and PineAPPL's own results for them."""

import numpy as np
import pineappl
from pineappl import boc, convolutions, interpolation, pids, subgrid

CHANNELS = [[([0, 21], 1.0), ([22, 2], 3.0)], [([2, -1], 0.5), ([1, 1], 2.0), ([3, 1], 2.0)]]
# The powers of α_s, ln ξ_R² and ln ξ_F².
WITH_LOGARITHMS = ((1, 0, 0), (2, 0, 0), (2, 1, 0), (2, 0, 1), (3, 0, 0), (3, 2, 0), (3, 1, 1))


def write_grid(
    path,
    beams=(2212, 2212),
    x=(0.01, 0.1, 0.4),
    weights=None,
    seed=0,
    limits=(((0, 2),), ((2, 7),)),
    orders=WITH_LOGARITHMS,
    scales=([100.0, 900.0],),
    forms=None,
    **metadata,
):
    """Random weights in gluon, photon and quark channels. `limits` is [bin, dimension, 2]; `forms` are μ_R and μ_F."""
    variables = [*map(boc.Kinematics.Scale, range(len(scales))), *map(boc.Kinematics.X, range(len(beams)))]
    widths = [float(np.prod([high - low or 1 for low, high in own])) for own in limits]
    grid = pineappl.grid.Grid(
        pids.PidBasis.Pdg,
        [boc.Channel([(partons[: len(beams)], factor) for partons, factor in channel]) for channel in CHANNELS],
        [boc.Order(power, 0, log_r, log_f, 0) for power, log_r, log_f in orders],
        boc.BinsWithFillLimits.from_limits_and_normalizations([list(own) for own in limits], widths),
        [convolutions.Conv(convolutions.ConvType(False, False), beam) for beam in beams],
        [interpolation.Interp(1e2, 1e8, 4, 3) for _ in scales] + [interpolation.Interp(1e-7, 1, 4, 3) for _ in beams],
        variables,
        boc.Scales(*(forms or [boc.ScaleFuncForm.Scale(0)] * 2), boc.ScaleFuncForm.NoScale(0)),
    )
    rng = np.random.default_rng(seed)
    for order, bin_, channel in np.ndindex(len(orders), len(limits), len(CHANNELS)):
        nodes = [*map(list, scales), *[list(x)] * len(beams)]
        array = rng.random([len(own) for own in nodes]) * (1 if weights is None else np.outer(weights, weights))
        grid.set_subgrid(order, bin_, channel, subgrid.ImportSubgridV1(array, nodes).into())
    for key, value in metadata.items():
        grid.set_metadata(key, value)
    grid.write_lz4(str(path))
    return str(path)


def convolved(path, library, members=None, factors=((1, 1),), xfx=None):
    """[member, bin] from `Grid.convolve` and LHAPDF; [choice of factors, member, bin] for several choices."""
    grid = pineappl.grid.Grid.read(str(path))
    proton = convolutions.Conv(convolutions.ConvType(False, False), 2212)
    xi = [(float(ren), float(fac), 1.0) for ren, fac in factors]
    pdfs = map(library.mkPDF, range(library.size) if members is None else members)
    found = np.array([grid.convolve([proton], [xfx(pdf) if xfx else pdf.xfxQ2], pdf.alphasQ2, xi=xi) for pdf in pdfs])
    return found if len(xi) == 1 else found.reshape(len(found), -1, len(xi)).transpose(2, 0, 1)
