"""What the providers on pairs of fits share."""

from collections.abc import Sequence

from partonlab.report.columns import Label
from partonlab.sets.fits.pairing import Pairing
from partonlab.sets.window import Window

PAIR_COLUMN = Label("pair", "Pair")
X_COLUMN = Label("x", "$x$", digits=3)


def covered(region: Window, pairs: Sequence[Pairing]) -> str:
    """For captions: the points that are really used, which are those of `region` that each pair's sets have."""
    points = [region.on(pair.sets) for pair in pairs]
    others = [f"{own.span} for {pair}" for pair, own in zip(pairs, points, strict=True) if own.span != points[0].span]
    return f"{points[0]} ({'; '.join(others)})" if others else str(points[0])
