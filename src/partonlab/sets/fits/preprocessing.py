"""The ranges from which an n3fit fit drew its preprocessing exponents, as its runcard gives them."""

import math
from dataclasses import dataclass
from typing import Any

from partonlab.errors import InputError
from partonlab.sets.base import PdfSet
from partonlab.sets.fits.provenance import FIT_RUNCARD, fit_runcard
from partonlab.sets.flavours import POLARISED_NAMES, Flavour, flavour

Range = tuple[float, float]


@dataclass(frozen=True)
class Preprocessing:
    """One fitted flavour is x^−α (1 − x)^β times the network. A range that the runcard leaves out is NaN."""

    flavour: Flavour
    alpha: Range
    beta: Range


def preprocessing_of(pdf: PdfSet) -> list[Preprocessing]:
    """Each flavour under `fitting: basis` in the fit's filter.yml; none if the set is not a fit with that list."""
    card = fit_runcard(pdf.files)
    if pdf.files is None or card is None:
        return []
    try:
        fitting = card.get("fitting") or {}
        own_names = POLARISED_NAMES if str(fitting.get("fitbasis")).startswith("POLARIZED") else None
        return [
            Preprocessing(flavour(entry["fl"], own_names), _range(entry.get("smallx")), _range(entry.get("largex")))
            for entry in fitting.get("basis") or []
        ]
    except (AttributeError, KeyError, TypeError, ValueError, InputError):
        raise InputError(
            f"Cannot use {pdf.files.paths[FIT_RUNCARD]}: each entry of `fitting: basis` must name a flavour under "
            "`fl`, and give two numbers under `smallx` and `largex`."
        ) from None


def _range(ends: Any) -> Range:
    low, high = (math.nan, math.nan) if ends is None else ends
    return float(low), float(high)
