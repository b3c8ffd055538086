"""How the S-correlation depends on the scale and on the number of replicas."""

from collections.abc import Iterator
from typing import Any

import numpy as np
import pandas as pd

from partonlab.arrays import Array
from partonlab.plots.description import Plot
from partonlab.plots.series import error_band
from partonlab.providers._pairs import PAIR_COLUMN, covered
from partonlab.report.blocks import table
from partonlab.report.columns import Label, Number, flavour_label
from partonlab.seeds import generator
from partonlab.sets.fits.pairing import Matching, Pairing
from partonlab.sets.window import Window

# Convergence is shown for this many numbers of replicas, evenly spaced in their logarithm, from the fewest to all.
_CONVERGENCE_STEPS = 10
_FEWEST_REPLICAS = 10
_MEAN_RHO = Number("mean_rho", r"Mean $\rho$", error="error")


def _averages(
    matching: Matching, a: Array, b: Array, region: Window, samples: int, seed: int
) -> Iterator[dict[str, Any]]:
    """A row for each flavour, from the paired replicas `a` and `b` [replica, flavour, x]."""
    for row, flavour in enumerate(region.flavours):
        result = matching.correlation(a[:, row], b[:, row], samples, seed)
        yield {"flavour": flavour.name, "mean_rho": result.average, "error": result.average_error}


def mean_s_correlation_table(pairs: list[Pairing], region: Window, bootstrap_samples: int, seed: int) -> pd.DataFrame:
    """Each flavour's S-correlation averaged over `x_range`, with its 1σ bootstrap error."""
    rows = []
    for pair in pairs:
        (a, b), matching = region.on(pair.sets).paired(pair)
        rows += [{"pair": pair.label} | row for row in _averages(matching, a, b, region, bootstrap_samples, seed)]
    caption = f"S-correlation averaged in ln x, for {covered(region, pairs)}. Errors are 1σ."
    return table(rows, caption, [PAIR_COLUMN, _MEAN_RHO], across=flavour_label(region.flavours))


def scale_dependence_table(
    pair: Pairing, region: Window, scanned_scales: list[float], bootstrap_samples: int, seed: int
) -> pd.DataFrame:
    """That average at each scale of `Q0_scan`."""
    points = region.on(pair.sets)
    matching = pair.matching()
    scans = [points.scan(pdf, scanned_scales) for pdf in pair.sets]
    rows = []
    for q, *values in zip(scanned_scales, *scans, strict=True):
        a, b = matching.select(values)
        rows += [{"Q0": q} | row for row in _averages(matching, a, b, region, bootstrap_samples, seed)]
    caption = f"{pair.label}: the S-correlation averaged over {points.span}, against the scale. Errors are 1σ."
    return table(rows, caption, [Label("Q0", "$Q$ (GeV)"), _MEAN_RHO], across=flavour_label(points.flavours))


def convergence_table(pair: Pairing, region: Window, bootstrap_samples: int, seed: int) -> pd.DataFrame:
    """That average from ever more of the replicas, taken in a random order."""
    points = region.on(pair.sets)
    (a, b), matching = points.paired(pair)
    order = generator(seed, "convergence", len(a)).permutation(len(a))
    counts = np.geomspace(min(_FEWEST_REPLICAS, len(a)), len(a), _CONVERGENCE_STEPS).round().astype(int)
    rows = []
    for count in np.unique(counts).tolist():
        used = np.sort(order[:count])
        part = matching.restricted(matching.numbers[used])
        rows += [
            {"replicas": count} | row for row in _averages(part, a[used], b[used], region, bootstrap_samples, seed)
        ]
    caption = (
        f"{pair.label}: the S-correlation averaged over {points.span} at {points.q:g} GeV, against the number of "
        "replicas. Errors are 1σ."
    )
    return table(rows, caption, [Label("replicas", "Replicas"), _MEAN_RHO], across=flavour_label(points.flavours))


def _trend(frame: pd.DataFrame, pair: Pairing, region: Window, xlabel: str) -> Plot:
    """One of the tables above as a figure: a band for each flavour, against the table's first column."""
    layers = []
    for row, flavour in enumerate(region.flavours):
        part = frame.iloc[row :: len(region.flavours)]
        steps = part.iloc[:, 0].to_numpy(float)
        rho = part["mean_rho"].to_numpy()
        layers.append(error_band(f"${flavour.tex}$", steps, rho, part["error"].to_numpy(), row, dash=row))
    caption = frame.attrs["caption"]
    return Plot("", pair.label, caption, xlabel, "mean S-correlation", tuple(layers), "log", ymax=1.0, reference=0)


def plot_scale_dependence(scale_dependence_table: pd.DataFrame, pair: Pairing, region: Window) -> Plot:
    """The mean S-correlation of each flavour against the scale."""
    return _trend(scale_dependence_table, pair, region, "$Q_0$ (GeV)")


def plot_convergence(convergence_table: pd.DataFrame, pair: Pairing, region: Window) -> Plot:
    """The mean S-correlation of each flavour against the number of replicas."""
    return _trend(convergence_table, pair, region, "replicas")
