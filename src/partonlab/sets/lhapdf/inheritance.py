"""Which keys of its sources' headers a written set keeps."""

import re
from collections.abc import Mapping
from typing import Any

from partonlab.sets.base import PdfSet
from partonlab.sets.derived import DerivedSet
from partonlab.sets.lhapdf import info as header
from partonlab.sets.theory import MIXED_ORDERS_KEY

# Lists the keys, unknown to LHAPDF, that a set of ours took from its sources. The rest of ours describe that set only.
KEPT_KEY = "KeptFromSources"

# The writer makes these from the data.
_COMPUTED = frozenset(
    {
        *header.SET_WIDE_KEYS,
        *("WrittenBy", "Toy", "Format", "ReplicaWeights", "Flavors", "XMin", "XMax", "QMin", "QMax", "PdfType"),
        *("ForcePositive", "Interpolator", "Extrapolator", "FromMCReplica", MIXED_ORDERS_KEY, KEPT_KEY),
        *("AlphaS_Type", "AlphaS_MZ", "AlphaS_Qs", "AlphaS_Vals"),
    }
)
# These are about one set and its makers, not about what is derived from it.
_CREDITS = frozenset({"Authors", "Reference", "Note", "Year", "Date"})
_THEORY = re.compile(
    r"(M|Threshold)(Down|Up|Strange|Charm|Bottom|Top)|MZ|MW|AlphaS_\w+|OrderQCD|NumFlavors|FlavorScheme|Particle"
)
_WHOLE_NUMBER = re.compile(r"-?(0|[1-9]\d{0,17})")
_DECIMAL = re.compile(r"[-+]?(\d+\.\d*|\.\d+|\d+(?=[eE]))([eE][-+]?\d{1,2})?")


def is_theory(key: str) -> bool:
    """Whether LHAPDF reads the key as part of the physics."""
    return _THEORY.fullmatch(key) is not None


def typed(keys: Mapping[str, Any]) -> dict[str, Any]:
    """The keys that may be handed on, with numbers as numbers: headers are read as text, which YAML would quote."""
    found = {}
    for key, value in keys.items():
        items = value if isinstance(value, list) else [value]
        if key not in _COMPUTED and all(isinstance(item, str | int | float) for item in items):
            scalars = [_scalar(item, key in _CREDITS) for item in items]
            found[key] = scalars if isinstance(value, list) else scalars[0]
    return found


def theory_keys(keys: Mapping[str, Any]) -> dict[str, Any]:
    """Those of the `typed` keys that are part of the physics."""
    return typed({key: value for key, value in keys.items() if is_theory(key)})


def _scalar(value: Any, is_text: bool) -> Any:
    """The number or truth value that a text spells, or else the text on one line."""
    if not isinstance(value, str):
        return value
    if not is_text and _WHOLE_NUMBER.fullmatch(value):
        return int(value)
    if not is_text and _DECIMAL.fullmatch(value):
        return float(value)
    return {"true": True, "false": False}.get(value.lower(), " ".join(value.split()))


def heritable_keys(pdf: PdfSet) -> dict[str, Any]:
    """The keys that hold for whatever is made from this set: those on which all that it is made from agree."""
    if isinstance(pdf, DerivedSet):
        # Sources that only give variation members have no say.
        first, *others = map(heritable_keys, pdf.sources[:1] if pdf.variations else pdf.sources)
        return {key: value for key, value in first.items() if all(other.get(key) == value for other in others)}
    keys = {key: value for key, value in typed(pdf.info).items() if key not in _CREDITS}
    if pdf.info.get("WrittenBy") == "partonlab":
        return {key: value for key, value in keys.items() if is_theory(key) or key in pdf.info.get(KEPT_KEY, ())}
    return keys


def own_keys(pdf: PdfSet) -> dict[str, Any]:
    """What the set says of itself: all that its header does, or what its method adds to the heritable keys."""
    if not isinstance(pdf, DerivedSet):
        return typed(pdf.info)
    keys = heritable_keys(pdf)
    only_adds_variations = len(pdf.sources) > 1 and pdf.variations
    if only_adds_variations:
        keys |= {key: value for key, value in own_keys(pdf.sources[0]).items() if key not in _CREDITS}
    return keys | pdf.definition.method.header_keys(pdf)
