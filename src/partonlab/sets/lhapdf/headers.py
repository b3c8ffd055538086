"""The .info file and the member headers of a written set, which LHAPDF, NeoPDF and validphys must all read alike."""

import re
from collections.abc import Mapping
from functools import lru_cache
from typing import Any

import numpy as np
import yaml

from partonlab.errors import InputError
from partonlab.sets.base import PdfSet
from partonlab.sets.coupling import Couplings, Knots
from partonlab.sets.derived import DerivedSet
from partonlab.sets.lhapdf.grid_set import GridSet
from partonlab.sets.lhapdf.info import NOTICES_KEY, SET_WIDE_KEYS, texts
from partonlab.sets.lhapdf.interpolation import Domain, blocks_of
from partonlab.sets.lhapdf.plan import Batch, Copy, Plan
from partonlab.sets.origin import update_keys
from partonlab.sets.theory import MIXED_ORDERS, MIXED_ORDERS_KEY, alphas_at_z, perturbative_order, physics_keys
from partonlab.statistics.uncertainty import ONE_SIGMA

# --- The default SetDesc: what a set is and what its members are, in plain sentences.


_ORDERS = {0: "LO", 1: "NLO", 2: "NNLO", 3: "N3LO"}
# First words that lose their capital within a sentence. Others, such as the name of a set, keep it.
_OPENINGS = ("A", "An", "The", "Made")
TOY_SENTENCE = "Made from toy fits; not for physics."


def description(pdf: PdfSet) -> str:
    """A copy keeps its source's. A derived set says how it was made, step by step."""
    if not isinstance(pdf, DerivedSet):
        return str(pdf.info.get("SetDesc", pdf.name))
    last, *earlier = [step for step in pdf.ancestry() if isinstance(step, DerivedSet)]
    sentences = [f"{_what(last)}."]
    for step in earlier:
        first_word, _, rest = _what(step).partition(" ")
        what = f"{first_word.lower()} {rest}" if first_word in _OPENINGS else _what(step)
        sentences.append(f"Here {step.definition.name} is {what}.")
    return " ".join([*dict.fromkeys(sentences), *_theory(pdf), _members(pdf)])


def _what(step: DerivedSet) -> str:
    return step.definition.method.describe(step.definition)


def _fitted_couplings(pdf: PdfSet) -> set[float]:
    """α_s(M_Z) of the sets on disk that give `pdf` its core members."""
    if pdf.sources:
        sources = pdf.sources[:1] if pdf.variations else pdf.sources
        return {coupling for source in sources for coupling in _fitted_couplings(source)}
    coupling = alphas_at_z(pdf)
    return set() if coupling is None else {round(coupling, 4)}


def _theory(pdf: PdfSet) -> list[str]:
    """A sentence on the order and α_s, as far as they are known."""
    facts = []
    order = perturbative_order(pdf)
    if order in _ORDERS:
        facts.append(f"is at {_ORDERS[order]}")
    known = sorted(_fitted_couplings(pdf))
    if len(known) == 1:
        facts.append(f"has alpha_s(MZ) = {known[0]:g}")
    elif known:
        facts.append(f"mixes alpha_s(MZ) from {known[0]:g} to {known[-1]:g}")
    return [f"It {' and '.join(facts)}."] if facts else []


def _span(first: int, last: int, noun: str) -> str:
    """Such as "members 1-30 are eigenvectors"."""
    return f"member {first} is its one {noun}" if first == last else f"members {first}-{last} are {noun}s"


def _members(pdf: PdfSet) -> str:
    """What each member is."""
    errors = pdf.errors
    if errors.is_monte_carlo:
        weighted = "" if errors.weights is None else "weighted "
        parts = [f"Member 0 is the {weighted}mean", _span(1, errors.count, f"{weighted}Monte Carlo replica")]
    else:
        noun = "symmetric eigenvector" if errors.kind == "symmhessian" else "paired error member"
        parts = ["Member 0 is the central value", f"{_span(1, errors.count, noun)} at 68% CL"]
    if errors.variations:
        varied = "alpha_s" if errors.variations == ("as",) else "parameter"
        parts.append(_span(errors.count + 1, pdf.members - 1, f"{varied} variation"))
    return f"{'; '.join(parts)}."


# --- Which keys of its sources' headers a written set keeps.


# Lists the keys, unknown to LHAPDF, that a set of ours took from its sources. The rest of ours describe that set only.
KEPT_KEY = "KeptFromSources"

# The writer makes these from the data.
_COMPUTED = frozenset(
    {
        *SET_WIDE_KEYS,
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


# --- The headers.

_FORCE_POSITIVE = {None: 0, 0.0: 1, 1e-10: 2}  # by the least value that LHAPDF then gives


def as_yaml(keys: Mapping[str, Any]) -> bytes:
    """A header. LHAPDF wants one line a key, which only lists in flow style give."""
    lines = (
        yaml.dump(
            {key: value},
            Dumper=yaml.CSafeDumper,
            default_flow_style=None if isinstance(value, list) else False,
            width=2**30,
            allow_unicode=True,
        )
        for key, value in keys.items()
    )
    return "".join(lines).encode()


def error_type(pdf: PdfSet) -> str:
    """The ErrorType. LHAPDF refuses uncertainties for a type that it does not know, rather than ignore weights."""
    if pdf.errors.weights is not None:
        return "+".join(("weighted_replicas", *pdf.variations))
    return str(pdf.info.get("ErrorType", pdf.kind)).lower()


def _error_keys(pdf: PdfSet) -> dict[str, Any]:
    """The keys that say how the members express an uncertainty."""
    keys: dict[str, Any] = {"ErrorType": error_type(pdf)}
    if pdf.errors.weights is not None:
        keys["ReplicaWeights"] = pdf.errors.weights.tolist()
    # validphys rejects a level on replicas, and takes a Hessian set without one for 68.0%, not 1σ.
    if pdf.kind != "replicas" and "ErrorConfLevel" in pdf.info:
        keys["ErrorConfLevel"] = float(pdf.info["ErrorConfLevel"])
    elif pdf.kind in ("hessian", "symmhessian"):
        keys["ErrorConfLevel"] = 100 * ONE_SIGMA
    return keys


def _range_keys(domain: Domain) -> dict[str, Any]:
    return {"XMin": domain.xmin, "XMax": domain.xmax, "QMin": domain.qmin, "QMax": domain.qmax}


def _theory_keys(pdf: PdfSet) -> dict[str, Any]:
    """The physics. NeoPDF refuses a negative order, so a mixture has its lowest one and a key that says so."""
    keys = physics_keys([pdf])
    if keys.get("OrderQCD") == MIXED_ORDERS:
        orders = {perturbative_order(part) for part in pdf.ancestry()}
        keys["OrderQCD"] = min((order for order in orders if order is not None and order >= 0), default=0)
        keys[MIXED_ORDERS_KEY] = True
    return keys


def _origin_keys(pdf: PdfSet) -> dict[str, Any]:
    """How the set was made, from whose work, and what its users must be told."""
    steps = [step for step in pdf.ancestry() if isinstance(step, DerivedSet)]
    stored = [source for source in pdf.ancestry() if source.files]
    credits = [
        f"{source.name}: {source.info.get('Authors', 'authors not given')} "
        f"({source.info.get('Reference', 'no reference')})"
        for source in stored
    ]
    credits += [credit for source in stored for credit in texts(source.info, "Sources")]
    notices = [notice for step in steps for notice in step.definition.method.notices(step)]
    notices += [notice for source in stored for notice in texts(source.info, NOTICES_KEY)]
    lists = {"Derivation": [str(step.definition) for step in steps], "Sources": credits, NOTICES_KEY: notices}
    keys: dict[str, Any] = {
        key: [" ".join(text.split()) for text in dict.fromkeys(texts)] for key, texts in lists.items() if texts
    }
    if stored:
        keys |= update_keys(pdf)
    return keys | ({"Toy": True} if pdf.is_toy else {})


@lru_cache(maxsize=16)
def _coupling_lines(knots: Knots, values: tuple[float, ...]) -> bytes:
    """A table of α_s. LHAPDF reads past the end of a block with fewer than three knots, so none has."""
    q: list[float] = []
    alphas: list[float] = []
    for block in blocks_of(np.array(knots)):
        q += knots[block]
        alphas += values[block]
        if block.stop - block.start == 2:
            q.insert(-1, float(np.sqrt(q[-2] * q[-1])))
            alphas.insert(-1, (alphas[-2] + alphas[-1]) / 2)
    # Every member may have its own table, and YAML's emitter would take longer over it than over the member's numbers.
    rounded = [float(f"{value:.12g}") for value in alphas]
    return f"AlphaS_Qs: {list(map(float, q))}\nAlphaS_Vals: {rounded}\n".encode()


def _whole_couplings(pdf: PdfSet) -> Couplings:
    """Every member's α_s. A variation member's broken table, which predictions can do without, is refused here."""
    couplings = pdf.couplings()
    if np.isnan(couplings.at_z).any():
        for source in pdf.ancestry():
            for member in range(source.errors.count + 1, source.members):
                if isinstance(source, GridSet):
                    source.headers.coupling_of(member)
        raise InputError(f"{pdf.name} cannot be written: the α_s of a member is not a number.")
    return couplings


class Headers:
    """`remarks` are further keys, and `given` are the runcard's, which replace any others."""

    def __init__(self, pdf: PdfSet, plan: Plan, remarks: Mapping[str, Any], given: Mapping[str, Any]) -> None:
        self._pdf = pdf
        self._errors = pdf.errors
        self.couplings = _whole_couplings(pdf)
        self._data_replicas = pdf.data_replicas() if self._errors.is_monte_carlo else None
        self._tables = [
            _coupling_lines(knots, tuple(values.tolist()))
            for knots, values in zip(self.couplings.knots, self.couplings.values, strict=True)
        ]
        # NeoPDF reads a member's own table only if the .info file has none.
        self._shares_table = len(set(self._tables)) == 1
        self._keys = self._set_keys(plan, remarks, given)

    def info(self) -> bytes:
        """The .info file."""
        return as_yaml(self._keys) + (self._tables[0] if self._shares_table else b"")

    def _set_keys(self, plan: Plan, remarks: Mapping[str, Any], given: Mapping[str, Any]) -> dict[str, Any]:
        pdf = self._pdf
        # A warning is not the runcard's to leave out.
        sentences = [given.get("SetDesc", description(pdf)), remarks.get("Warning", "")]
        if pdf.is_toy and (pdf.sources or "SetDesc" in given):
            sentences.insert(0, TOY_SENTENCE)
        # ForcePositive is the set's only if every member but a mean is a copy that has it.
        floors = {copy.term.rules.floor for copy in plan.copies}
        is_all_copied = len(plan.copies) >= pdf.members - self._errors.is_monte_carlo
        keys = {
            "SetDesc": " ".join(" ".join(sentences).split()),
            **{key: value for key, value in given.items() if key != "SetDesc"},
            "WrittenBy": "partonlab",
            **_origin_keys(pdf),
            **remarks,
            "Format": "lhagrid1",
            "DataVersion": given.get("DataVersion", 1),
            "NumMembers": pdf.members,
            **_error_keys(pdf),
            "Flavors": list(pdf.flavours),
            **_range_keys(pdf.domain),
            "ForcePositive": _FORCE_POSITIVE[floors.pop()] if is_all_copied and len(floors) == 1 else 0,
            **_theory_keys(pdf),
            **(pdf.provenance.as_info() if pdf.provenance else {}),
            "AlphaS_Type": "ipol",
            "AlphaS_MZ": self._alphas_at_z(0),
        }
        further = {key: value for key, value in own_keys(pdf).items() if key not in keys}
        unknown = [key for key in heritable_keys(pdf) if key in further and not is_theory(key)]
        if unknown:
            further[KEPT_KEY] = unknown
        return keys | further

    def _alphas_at_z(self, member: int) -> float:
        return float(f"{self.couplings.at_z[member]:.12g}")

    def of_copy(self, copy: Copy, codes: tuple[int, ...]) -> bytes:
        """The header of a copied member, whose blocks have the flavours `codes`."""
        rules = copy.term.rules
        keys = _source_keys(copy.source, copy.source_member) | _range_keys(rules.layout.domain)
        keys |= {"ForcePositive": _FORCE_POSITIVE[rules.floor], "Extrapolator": rules.extrapolator}
        if set(codes) != set(self._pdf.flavours):
            keys["Flavors"] = list(codes)
        return self._member(copy.member, keys)

    def of_computed(self, batch: Batch, position: int) -> bytes:
        """The header of one member of a batch. It has the theory of its source, if it has only one."""
        member = int(batch.members[position])
        terms = batch.expansion.terms
        keys = _range_keys(batch.layout.domain)
        if len(terms) == 1 and isinstance(terms[0].source, GridSet):
            keys |= theory_keys(terms[0].source.info)
            keys["Extrapolator"] = terms[0].rules.extrapolator
        if member > self._errors.count:
            keys |= _varied_keys(batch, position)
        return self._member(member, keys)

    def _member(self, member: int, keys: Mapping[str, Any]) -> bytes:
        """A member's header, with those of `keys` that differ from the set's."""
        kind = "central"
        data_replica = ""
        if 0 < member <= self._errors.count:
            kind = "replica" if self._errors.is_monte_carlo else "error"
            if self._data_replicas is not None:
                data_replica = f"FromMCReplica: {self._data_replicas[member - 1]}\n"
        keys = {**keys, "AlphaS_MZ": self._alphas_at_z(member)}
        shared = {"Extrapolator": "continuation"} | self._keys
        own = as_yaml({key: value for key, value in keys.items() if shared.get(key) != value})
        table = b"" if self._shares_table else self._tables[member]
        return f"PdfType: {kind}\n{data_replica}Format: lhagrid1\n".encode() + own + table + b"---\n"


def _source_keys(source: GridSet, member: int) -> dict[str, Any]:
    """A stored member's theory, and whatever else its own header says."""
    return theory_keys(source.set_keys) | typed(source.headers.all_own()[member])


def _varied_keys(batch: Batch, position: int) -> dict[str, Any]:
    """What the stored variation behind a computed one says of itself: another quark mass, for instance."""
    found = []
    for term in batch.expansion.terms:
        members = term.members[term.matrix[[position]].indices]
        if isinstance(term.source, GridSet):
            found += [term.source.headers.own(member) for member in members if member > term.source.errors.count]
    return typed(found[0]) if len(found) == 1 else {}
