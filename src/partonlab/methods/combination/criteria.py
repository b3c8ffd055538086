"""Whether sets are alike enough to be combined (arXiv:2110.08274, section 3.1)."""

from collections.abc import Collection, Sequence

from partonlab.errors import InputError
from partonlab.sets.base import PdfSet
from partonlab.sets.theory import alphas_at_z, particle, perturbative_order

# Headers give one nominal α_s(M_Z) with different rounding: 0.118, 0.117997, 0.1180024.
_SAME = 5e-5

CRITERIA = {
    "particle": ("particle", particle),
    "order": ("perturbative order (0 is LO)", perturbative_order),
    "alphas": ("α_s(M_Z)", alphas_at_z),
}


def agree(values: Sequence[float | None]) -> bool:
    known = [value for value in values if value is not None]
    return not known or max(known) - min(known) <= _SAME


def require_compatible(sets: Sequence[PdfSet], accepted: Collection[str]) -> None:
    found = {}
    for key, (description, read) in CRITERIA.items():
        values = [read(pdf) for pdf in sets]
        if key not in accepted and not agree(values):
            listed = ", ".join(f"{pdf.name}: {value}" for pdf, value in zip(sets, values, strict=True))
            found[key] = f"{description} ({listed})"
    if found:
        keys = ", ".join([*accepted, *found])
        raise InputError(
            f"The sets differ in {' and in '.join(found.values())}. To combine them anyway, add `accept: [{keys}]`."
        )
