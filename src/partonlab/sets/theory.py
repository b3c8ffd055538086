"""The physics that a set's header declares."""

import statistics
from collections.abc import Sequence
from typing import Any

from partonlab.sets.base import PdfSet
from partonlab.sets.coupling import Couplings
from partonlab.sets.lhapdf import info as header

PROTON = 2212


def particle(pdf: PdfSet) -> int:
    return int(header.number(pdf.info, "Particle") or 0) if "Particle" in pdf.info else PROTON


def perturbative_order(pdf: PdfSet) -> int | None:
    order = header.number(pdf.info, "OrderQCD" if "OrderQCD" in pdf.info else "AlphaS_OrderQCD")
    return None if order is None else int(order)


def alphas_at_z(pdf: PdfSet) -> float | None:
    """As the header declares it, or else from its table."""
    if "AlphaS_MZ" not in pdf.info and {"AlphaS_Qs", "AlphaS_Vals"} <= pdf.info.keys():
        return float(Couplings.declared([pdf.info]).at_z[0])
    return header.number(pdf.info, "AlphaS_MZ")


def physics_keys(sources: Sequence[PdfSet]) -> dict[str, Any]:
    """The header keys that describe the theory. A mixture has `Particle: 0` or `OrderQCD: -1`."""
    particles, orders = set(map(particle, sources)), set(map(perturbative_order, sources))
    keys: dict[str, Any] = {"Particle": particles.pop() if len(particles) == 1 else 0}
    if known := orders - {None}:
        keys["OrderQCD"] = known.pop() if len(known) == 1 else -1
    for key in ("AlphaS_OrderQCD", "NumFlavors", "MZ", *header.MASS_KEYS):
        if given := [number for pdf in sources if (number := header.number(pdf.info, key)) is not None]:
            value = statistics.median_high(given)
            keys[key] = int(value) if key in ("AlphaS_OrderQCD", "NumFlavors") else value
    if couplings := [each for each in map(alphas_at_z, sources) if each is not None]:
        keys["AlphaS_MZ"] = statistics.mean(couplings)
    schemes = {header.word(pdf.info, "FlavorScheme", "variable") for pdf in sources}
    return keys | {"FlavorScheme": schemes.pop() if len(schemes) == 1 else "variable"}
