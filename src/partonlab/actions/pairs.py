"""How fits are paired, and whether the pairing is real."""

import logging

import numpy as np
import pandas as pd

from partonlab import limits
from partonlab.actions._context import open_group
from partonlab.actions._specs import group_parser, groups_parser, pairing_mode, set_spec
from partonlab.actions._tables import PAIR_COLUMN, covered
from partonlab.arrays import Array
from partonlab.engine.registry import Key, collect
from partonlab.parsers import alone, integer, only
from partonlab.plots.description import Curve, Plot
from partonlab.report.blocks import Note, table
from partonlab.report.columns import Label, Number
from partonlab.sets.fits.pairing import MODES, Pairing, saved_pseudodata
from partonlab.sets.window import Window
from partonlab.statistics import correlation

_pair = group_parser(set_spec, 2)


KEYS = {
    "pair": Key(
        "Two fits to the same data replicas: `[A, B]` or `{fits: [A, B], label: …, pairing: …}`. A fit from "
        "another code is `{id: A, data_replicas: FILE}`, with the data replica of each member.",
        _pair,
        bind=open_group,
        alternatives={"pairs": only("pairs")},
    ),
    "pairs": Key(
        "A list of pairs; a lone `pair` serves too.",
        groups_parser("pairs", _pair),
        element="pair",
        alternatives={"pair": alone},
    ),
    "pairing": Key(
        "verified: by data replica, with proof that the fits shared their pseudodata. On your word: replica_id (the "
        "same without proof) or member (by position).",
        pairing_mode,
        "verified",
    ),
    "permutations": Key("The number of random pairings in the permutation test.", integer(1, limits.RESAMPLES), 999),
}


log = logging.getLogger(__name__)

_SIGNIFICANT = 0.01  # the p-value at or below which a pairing counts as real
_HISTOGRAM_BINS = 20


def pairing_table(pairs: list[Pairing]) -> pd.DataFrame:
    """How many replicas each fit has and shares, how they were paired, and what else the fits share.

    Columns: pair, fit_a, fit_b, replicas_a, replicas_b, common, paired, shared_beyond_data.
    """
    rows = []
    for pair in pairs:
        a, b = pair.sets
        shared = pair.shared_seeds()
        saved = saved_pseudodata(a, b)
        if saved.agreeing and not saved.disagreement:
            # It is not on the page because those files are no inputs of the archive: a rerun may lack them.
            log.info(f"{pair}: the pseudodata that both fits saved agree ({saved.agreeing} of {saved.common} replicas)")
        rows.append(
            {
                "pair": pair.label,
                "fit_a": a.name,
                "fit_b": b.name,
                "replicas_a": a.errors.count,
                "replicas_b": b.errors.count,
                "common": len(pair.matching().numbers),
                "paired": MODES[pair.mode],
                "shared_beyond_data": "unknown" if shared is None else ", ".join(shared) or "nothing",
            }
        )
    show: list[Label | Number] = [
        PAIR_COLUMN,
        Label("fit_a", "Fit A"),
        Label("fit_b", "Fit B"),
        Number("replicas_a", "Replicas of A"),
        Number("replicas_b", "Replicas of B"),
        Number("common", "In both"),
        Number("paired", "Paired"),
        Number("shared_beyond_data", "Shared besides the data"),
    ]
    caption = "The pairs. A ○ B pairs their replicas; only data replicas that survive in both fits are used."
    return table(rows, caption, show)


def pairing_notes(pairs: list[Pairing]) -> list[Note]:
    """Warnings about pairs that are unproven, share more than their data, or are too small for the bootstrap."""
    return [Note(text, is_warning=True) for text in dict.fromkeys(text for pair in pairs for text in pair.warnings())]


def shuffled_correlations(pair: Pairing, region: Window, permutations: int, seed: int) -> Array:
    """The S-correlation averaged over flavours and `x_range`: first as paired, then for random pairings."""
    (a, b), matching = region.on(pair.sets).paired(pair)
    return correlation.shuffled_averages(a, b, permutations, seed, matching.weights)


all_shuffled_correlations = collect("shuffled_correlations", ("pairs",))


def _verdict(p_value: float) -> str:
    if np.isnan(p_value):
        return "undefined"
    return "real pairing" if p_value <= _SIGNIFICANT else "no evidence of pairing"


def permutation_test_table(
    pairs: list[Pairing], region: Window, all_shuffled_correlations: list[Array]
) -> pd.DataFrame:
    """Whether each pair is more correlated than its replicas paired at random.

    Columns: pair, mean_rho, shuffled_spread, p_value, verdict.
    """
    rows = []
    for pair, averages in zip(pairs, all_shuffled_correlations, strict=True):
        p_value = correlation.permutation_p_value(averages)
        rows.append(
            {
                "pair": pair.label,
                "mean_rho": averages[0],
                "shuffled_spread": averages[1:].std(),
                "p_value": p_value,
                "verdict": _verdict(p_value),
            }
        )
    count = len(all_shuffled_correlations[0]) - 1
    points = covered(region, pairs)
    caption = f"Permutation test of the S-correlation averaged over {points}, against {count} random pairings."
    show: list[Label | Number] = [
        PAIR_COLUMN,
        Number("mean_rho", r"Mean $\rho$", decimals=3),
        Number("shuffled_spread", "Spread when paired at random", decimals=3),
        Number("p_value", "$p$-value", digits=2),
        Number("verdict", "Verdict"),
    ]
    return table(rows, caption, show)


def plot_permutation_test(pairs: list[Pairing], region: Window, all_shuffled_correlations: list[Array]) -> Plot:
    """Each pair's mean S-correlation against the distribution for random pairings."""
    layers = []
    for position, (pair, averages) in enumerate(zip(pairs, all_shuffled_correlations, strict=True)):
        counts, edges = np.histogram(np.nan_to_num(averages[1:]), _HISTOGRAM_BINS)
        bins = np.column_stack([edges[:-1], edges[1:]])
        layers.append(
            Curve(
                f"{pair.label}: at random",
                bins.mean(axis=1),
                counts / counts.sum(),
                position,
                style="bins",
                edges=bins,
                owner=pair.label,
            )
        )
        layers.append(
            Curve(
                f"{pair.label}: as paired",
                averages[[0, 0]],
                np.array([0, counts.max() / counts.sum()]),
                position,
                dash=1,
                owner=pair.label,
            )
        )
    caption = (
        f"The S-correlation averaged over {covered(region, pairs)}: of each pair (dashed), and of its replicas paired "
        "at random (histogram)."
    )
    return Plot(
        "",
        "Permutation test",
        caption,
        "mean S-correlation",
        "share of random pairings",
        tuple(layers),
        ymin=0,
        margin=0.04,
    )
