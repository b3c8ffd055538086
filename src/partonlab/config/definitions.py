"""The grammar of sets: names, labels, and the derived sets of `sets:`."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

from partonlab import limits, parsers
from partonlab.config.specs import SetSpec, entry, observable_spec, pairing_mode, placed_list
from partonlab.engine.runcard import place, rename_scale
from partonlab.errors import InputError, did_you_mean
from partonlab.methods.combination.criteria import CRITERIA
from partonlab.parsers import BadValue, parse, require_keys
from partonlab.sets.base import PdfSet
from partonlab.sets.flavours import flavour

seed_value = parsers.integer(0, 2**63)
fraction = parsers.number(0, 1)

OPTIONS: dict[str, tuple[str, parsers.Parser]] = {
    "size": (
        "The replicas or eigenvectors of the result. For pdf4lhc the default is the number of sets times the smallest "
        "Monte Carlo input, or 300 each if there is none; affinity finds its own.",
        parsers.integer(1, limits.MEMBERS),
    ),
    "seed": ("By default the runcard's top-level `seed`.", seed_value),
    "pairing": ("By default the runcard's top-level `pairing`.", pairing_mode),
    "extrapolate": (
        "For the observables. By default the runcard's top-level `extrapolate`.",
        parsers.boolean,
    ),
    "accept": (
        "The differences between the sets to combine regardless: particle, order, alphas.",
        parsers.list_of("accept", parsers.choice(CRITERIA), 0),
    ),
    "tolerance": (
        "weighted: the largest RMS error of the mean (in σ) and of σ, instead of a size. "
        "smpdf: the largest relative error of any bin's σ.",
        parsers.number(0, 0.99),
    ),
    "observables": (
        "Those to reproduce (smpdf) or to favour (weighted).",
        placed_list("observables", observable_spec),
    ),
    "objective": (
        "sigma: errors in units of σ. published: CMC-PDF's error function.",
        parsers.choice(["sigma", "published"]),
    ),
    "distance": (
        "arclength, or euclidean between the replicas themselves.",
        parsers.choice(["arclength", "euclidean"]),
    ),
    "scaled": ("Divide each point by its σ; false is the published form.", parsers.boolean),
    "algorithm": (
        "minimal: all bins at once. published: bin after bin.",
        parsers.choice(["minimal", "published"]),
    ),
    "Q0": (
        "The scale at which the prior is sampled; 1.65 GeV for the published objective.",
        parsers.number(0),
    ),
    "flavours": (
        "Those sampled: all of the prior's, or the published methods' own choice.",
        parsers.list_of("flavours", flavour),
    ),
    "xmin": ("The smallest x sampled. This default and those of Q0 and xmax give way to the prior's range.", fraction),
    "xmax": ("The largest x sampled; 1 for the published forms.", fraction),
}
INHERITED = ("seed", "pairing", "extrapolate")
_NEEDED = "required"
YIELDING = ("Q0", "xmin", "xmax")  # their defaults give way to the prior's range
_SAMPLED = {"Q0": 1.7, "flavours": None, "xmin": 1e-5, "xmax": 0.92, "seed": None}
METHODS: dict[str, dict[str, dict[str, Any]]] = {
    "sample": {method: {"size": 300, "seed": None} for method in ("watt_thorne", "asymmetric", "lognormal")},
    "combine": {
        "pdf4lhc": {"size": None, "accept": [], "seed": None},
        "average": {"accept": [], "pairing": None, "seed": None},
        "blue": {"accept": [], "pairing": None, "seed": None},
    },
    "compress": {
        "cmc": {"size": _NEEDED, "objective": "sigma", **_SAMPLED},
        "weighted": {"size": None, "tolerance": None, "observables": [], "extrapolate": None, **_SAMPLED},
        "affinity": {"size": None, "distance": "arclength", **_SAMPLED},
        "mc2h": {"size": _NEEDED, "scaled": True, **_SAMPLED},
        "smpdf": {
            "observables": _NEEDED,
            "tolerance": 0.05,
            "algorithm": "minimal",
            "extrapolate": None,
            "seed": None,
        },
        "meta": {"size": 30, "seed": None},
    },
}


@dataclass(frozen=True, eq=False)
class DerivedSpec:
    operation: str
    method: str | None
    sources: tuple[SetSpec, ...]
    options: Mapping[str, Any]  # those given


def _derived_spec(operation: str, value: dict[str, Any]) -> DerivedSpec:
    rename_scale(value)
    methods = METHODS[operation]
    method = entry(value, "method", parsers.choice(methods))
    assumed = method or next(iter(methods))
    require_keys(value, (operation, "method", "label", *methods[assumed]), f"`{operation}` with `method: {assumed}`")
    for name, default in methods[assumed].items():
        if default == _NEEDED and value.get(name) is None:
            raise InputError(f"`{operation}` with `method: {assumed}` needs `{name}`.")
    fewest, most = (2, limits.SOURCES) if operation == "combine" else (1, 1)
    sources = parse(
        operation,
        parsers.list_of(operation, set_spec, fewest, most),
        value[operation],
        place(value, operation),
    )
    options = {name: entry(value, name, OPTIONS[name][1]) for name in methods[assumed] if value.get(name) is not None}
    return DerivedSpec(
        operation,
        method,
        tuple(SetSpec(s.target, s.label, place(value, operation)) for s in sources),
        options,
    )


def set_spec(value: Any) -> SetSpec:
    if isinstance(value, PdfSet):
        return SetSpec(value)
    if parsers.is_list(value) or value is None or value == "":
        raise BadValue("one set")
    if not isinstance(value, dict):
        return SetSpec(parsers.text(value).strip())
    label = entry(value, "label", parsers.text)
    if operation := next((key for key in value if key in METHODS), None):
        return SetSpec(_derived_spec(operation, value), label)
    if "id" not in value:
        hint = next((hint for key in value if "Did" in (hint := did_you_mean(key, ["id", *METHODS]))), "")
        raise BadValue("a name, {id: NAME, label: …}, or have one of the keys sample, combine and compress", hint)
    require_keys(value, ("id", "label"), "A set")
    inner = parse("id", set_spec, value["id"], place(value, "id"))
    return SetSpec(inner.target, label or inner.label)


def named_sets(value: Any) -> dict[str, SetSpec]:
    if not isinstance(value, Mapping):
        raise BadValue("a mapping from names to derived sets")
    specs = {
        str(name): (parse(f"sets.{name}", set_spec, value[name], place(value, name)), place(value, name))
        for name in value
    }
    return {name: SetSpec(spec.target, spec.label, where) for name, (spec, where) in specs.items()}
