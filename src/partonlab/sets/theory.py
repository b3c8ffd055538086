"""The physics that a set's header declares."""

import statistics
from collections.abc import Iterable, Sequence
from contextlib import suppress
from typing import Any

from partonlab.sets.base import PdfSet
from partonlab.sets.coupling import Couplings, contradicting_value
from partonlab.sets.lhapdf.info import MASS_KEYS, FileFault, number, word

PROTON = 2212
FIRST_NUCLEUS = 1_000_000_000  # a nucleus has the code 10LZZZAAAI, where L counts its Λ baryons
# The order of a set that mixes orders. NeoPDF refuses a negative OrderQCD, so on disk a key of ours says it.
MIXED_ORDERS = -1
MIXED_ORDERS_KEY = "MixesOrders"


def particle(pdf: PdfSet) -> int:
    """The PDG code of the hadron. As in LHAPDF, it is the proton's unless the header says otherwise."""
    code = number(pdf.info, "Particle")
    return PROTON if code is None else int(code)


def perturbative_order(pdf: PdfSet) -> int | None:
    """0 for LO, 1 for NLO and so on; None if the header does not say."""
    if word(pdf.info, MIXED_ORDERS_KEY, "false") == "true":
        return MIXED_ORDERS
    order = number(pdf.info, "OrderQCD" if "OrderQCD" in pdf.info else "AlphaS_OrderQCD")
    return None if order is None else int(order)


def alphas_at_z(pdf: PdfSet) -> float | None:
    """As the header declares it, or else from its table."""
    if "AlphaS_MZ" not in pdf.info and {"AlphaS_Qs", "AlphaS_Vals"} <= pdf.info.keys():
        with suppress(FileFault):  # a broken table is refused where α_s is needed
            return float(Couplings.declared([pdf.info]).at_z[0])
    return number(pdf.info, "AlphaS_MZ")


def alphas_in_use(pdf: PdfSet) -> float | None:
    """α_s(M_Z) as LHAPDF computes it: the declared one, unless the header's table contradicts that."""
    with suppress(FileFault):
        return contradicting_value(pdf.info) or alphas_at_z(pdf)
    return alphas_at_z(pdf)


def physics_keys(sources: Sequence[PdfSet]) -> dict[str, Any]:
    """The header keys that describe the theory. A mixture has `Particle: 0` or `OrderQCD: -1`."""
    particles = {particle(pdf) for pdf in sources}
    keys: dict[str, Any] = {"Particle": particles.pop() if len(particles) == 1 else 0}

    orders = {perturbative_order(pdf) for pdf in sources} - {None}
    if orders:
        keys["OrderQCD"] = orders.pop() if len(orders) == 1 else MIXED_ORDERS

    for key in ("AlphaS_OrderQCD", "NumFlavors", "MZ", *MASS_KEYS):
        given = _known(number(pdf.info, key) for pdf in sources)
        if given:
            value = statistics.median_high(given)
            keys[key] = int(value) if key in ("AlphaS_OrderQCD", "NumFlavors") else value

    couplings = _known(alphas_at_z(pdf) for pdf in sources)
    if couplings:
        keys["AlphaS_MZ"] = statistics.mean(couplings)

    schemes = {word(pdf.info, "FlavorScheme", "variable") for pdf in sources}
    keys["FlavorScheme"] = schemes.pop() if len(schemes) == 1 else "variable"
    extrapolators = {pdf.extrapolator for pdf in sources}
    if len(extrapolators) == 1 and extrapolators != {"continuation"}:
        keys["Extrapolator"] = extrapolators.pop()
    return keys


def _known(numbers: Iterable[float | None]) -> list[float]:
    """Without the numbers that a header does not give."""
    return [number for number in numbers if number is not None]
