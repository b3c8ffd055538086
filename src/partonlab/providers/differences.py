"""Whether one pair of fits is more correlated than another."""

import numpy as np
import pandas as pd

from partonlab.arrays import Array, ratio, without_noise
from partonlab.providers._pairs import covered
from partonlab.report.blocks import Note, table
from partonlab.report.columns import Label, Number, flavour_label
from partonlab.sets.fits.pairing import MINIMUM_REPLICAS, Pairing
from partonlab.sets.window import Points, Window
from partonlab.statistics import bootstrap
from partonlab.statistics.correlation import resampled_average

_NOTHING_TO_COMPARE = Note("No difference of S-correlations is shown: no two pairs share their data replicas.")


def _averages(pair: Pairing, points: Points, numbers: Array, counts: Array) -> Array:
    """A pair's mean S-correlation from the data replicas `numbers`, as [whole sample or resample, flavour]."""
    matching = pair.matching().restricted(numbers)
    a, b = matching.select([points.values(pdf) for pdf in pair.sets])
    rows = range(len(points.flavours))
    return np.column_stack([resampled_average(a[:, row], b[:, row], counts, matching.weights) for row in rows])


def s_correlation_difference_table(
    comparable_pairs: list[tuple[Pairing, Pairing]], region: Window, bootstrap_samples: int, seed: int
) -> pd.DataFrame | Note:
    """The difference between two pairs' mean S-correlations, with its error from one bootstrap of both.

    Pairs that were fitted to the same data replicas fluctuate together, so the error of their difference does not
    follow from their own errors. Both are computed from the data replicas that all their fits have, and resampled
    together. Every two pairs are compared or, of more than ten, each with the first that shares its replicas.
    """
    frames = []
    compared = []
    for first, second in comparable_pairs:
        numbers = np.intersect1d(first.matching().numbers, second.matching().numbers)
        if len(numbers) < MINIMUM_REPLICAS:
            continue
        both = Pairing((*first.sets, *second.sets), first.mode, f"{first} against {second}")
        points = region.on(both.sets)
        counts = bootstrap.resample_counts(len(numbers), bootstrap_samples, seed)
        rho_a = _averages(first, points, numbers, counts)
        rho_b = _averages(second, points, numbers, counts)
        difference = without_noise(rho_a - rho_b)
        error = bootstrap.standard_error(difference[1:])
        columns = {
            "pair_a": first.label,
            "pair_b": second.label,
            "flavour": [flavour.name for flavour in points.flavours],
            "mean_rho_a": rho_a[0],
            "mean_rho_b": rho_b[0],
            "difference": difference[0],
            "error": error,
            "significance": ratio(difference[0], error),
            "replicas": len(numbers),
        }
        frames.append(pd.DataFrame(columns))
        compared.append(both)
    if not frames:
        return _NOTHING_TO_COMPARE
    frame = pd.concat(frames, ignore_index=True)
    caption = (
        f"The mean S-correlation of pair A less that of pair B, for {covered(region, compared)}. Errors are 1σ, from "
        "one bootstrap of the data replicas that both have."
    )
    if frame["replicas"].min() < bootstrap.TRUSTED_REPLICAS:
        caption += f" With fewer than {bootstrap.TRUSTED_REPLICAS} of those, the error cannot be trusted."
    show: list[Label | Number] = [
        Label("pair_a", "Pair A"),
        Label("pair_b", "Pair B"),
        Label("replicas", "Replicas"),
        Number("difference", r"$\bar\rho_A - \bar\rho_B$", error="error"),
    ]
    return table(frame, caption, show, across=flavour_label(region.flavours))
