"""What a fit was fitted to, and how: the evidence on which replicas are paired."""

import json
import posixpath
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from itertools import combinations
from typing import Any, TypeAlias

from ruamel.yaml import YAML
from ruamel.yaml.error import YAMLError

from partonlab.files import InputFiles
from partonlab.seeds import digest
from partonlab.sets.lhapdf.info import FileFault, Info, reading

FIT_RUNCARD = "filter.yml"


def fit_runcard(files: InputFiles | None) -> dict[str, Any] | None:
    """The runcard of an n3fit fit; None for any other set."""
    if files is None or FIT_RUNCARD not in files.paths:
        return None
    with reading(files.paths[FIT_RUNCARD]):
        try:
            card = YAML(typ="safe").load(files.read(FIT_RUNCARD))
        except YAMLError as error:
            raise FileFault(f"it is not valid YAML ({' '.join(str(error).split())})") from None
        if not isinstance(card, dict):
            raise FileFault("it is not an n3fit runcard")
    return card


# --- An n3fit runcard as n3fit 4.1 resolves it, sorted into what fixes the pseudodata and what fixes the methodology.
#
# Settings are compared as short strings. Any key that is not listed here counts among the data's, so one that n3fit
# gains later errs towards refusing a pair.


Settings: TypeAlias = dict[str, str]

HASHED = "sha256:"
UNSET = "unset"
_LONGEST_SHOWN = 40  # characters; a longer value is hashed

# n3fit fits within these namespaces, outermost first. A key takes effect in any of them, and the innermost wins.
NAMESPACES = ("datacuts", "theory", "closuretest", "fitting")
# Whatever the top level of a runcard says of these, n3fit overwrites it.
_OVERWRITTEN = (
    "use_cuts", "use_t0", "allow_legacy_names", "use_thcovmat_in_fitting", "use_thcovmat_in_sampling",
)  # fmt: skip
# Messages name these keys with the namespace in which they are usually written.
_USUAL_NAMES = {
    "q2min": "datacuts.q2min",
    "w2min": "datacuts.w2min",
    "maxTau": "datacuts.maxTau",
    "t0pdfset": "datacuts.t0pdfset",
    "theoryid": "theory.theoryid",
}
# From validphys's config.py, n3fit_data.py, pseudodata.py, covmats.py and cuts/defaults.yaml, and from n3fit_exec.py.
_DATA_DEFAULTS = {
    "genrep": True,
    "same_trvl_per_replica": False,
    "separate_multiplicative": False,
    "use_t0_sampling": True,
    "resample_negative_pseudodata": False,
    "diagonal_basis": True,
    "diagonal_frac": 0.75,
    "threshold": 0,
    "use_weights_in_covmat": True,
    "use_thcovmat_in_fitting": False,
    "use_thcovmat_in_sampling": False,
    "use_cuts": "internal",
    "use_t0": True,
    "allow_legacy_names": False,
    "fakedata": False,
    "datacuts.q2min": 3.49,
    "datacuts.w2min": 12.5,
    "datacuts.maxTau": 0.08,
}
_DATASET_DEFAULTS = {"cfac": [], "weight": 1, "custom_group": "unset"}
_METHODOLOGY_DEFAULTS = {"sum_rules": True}

# These change nothing that is fitted. The folds of `kfold` act only in a hyperparameter scan, which leaves no fit.
_INCIDENTAL = (
    "description", "meta", "debug", "debug_options", "maxcores", "parallel_models", "double_precision", "save",
    "savepseudodata", "tensorboard", "lhagrid", "actions_", "kfold", "hyperscan_config", "hyperscan",
)  # fmt: skip
# These change how the data are fitted, and leave the data alone.
_METHODOLOGY = (
    "parameters", "fitbasis", "basis", "sum_rules", "positivity", "posdatasets", "integrability", "integdatasets",
    "positivity_bound", "trial_specs",
)  # fmt: skip
# These too, but refits of one methodology differ in them, or else share more than their data.
_STARTING_POINTS = ("nnseed", "load", "load_weights_from_fit", "fiatlux")
_HARMLESS = (*_INCIDENTAL, *_METHODOLOGY, *_STARTING_POINTS)
# These matter only in a closure test, with `fakedata: true`.
_CLOSURE_TEST = ("filterseed", "fakepdf", "fakenoise", "faketheoryid")
_RULE_LISTS = ("added_filter_rules", "filter_rules", "drop_internal_rules")
# How n3fit tells positivity and integrability sets from data.
_CONSTRAINT_PREFIXES = ("NNPDF_POS", "NNPDF_INTEG", "POS", "INTEG")

# A difference in one of these changes the pseudodata or their split. For any other it may or may not.
_DECISIVE = (
    "mcseed", "trvlseed", "genrep", "same_trvl_per_replica", "dataset_inputs", "separate_multiplicative",
    "use_t0_sampling", "resample_negative_pseudodata", "diagonal_basis", "diagonal_frac", "use_thcovmat_in_sampling",
    "datacuts.q2min", "datacuts.w2min", "datacuts.maxTau", "datacuts.t0pdfset", "fakedata", *_CLOSURE_TEST,
)  # fmt: skip
_FRACTIONS = "dataset_inputs.frac"


def _canonical(value: Any) -> Any:
    """A value without what is only spelling: 2.0 is 2, and a key with no value is no key."""
    if isinstance(value, Mapping):
        return {str(key): _canonical(inner) for key, inner in value.items() if inner is not None}
    if isinstance(value, list):
        return [_canonical(inner) for inner in value]
    return int(value) if isinstance(value, float) and value.is_integer() else value


def summary(value: Any) -> str:
    """A short value as it is, so that messages can show it; otherwise its hash."""
    text = json.dumps(_canonical(value), sort_keys=True, default=str).strip('"')
    is_short = len(text) <= _LONGEST_SHOWN and not set(text) & set('[]{},"')
    return text if is_short else f"{HASHED}{digest(text)[:32]}"


def summaries(keys: Mapping[str, Any]) -> Settings:
    """Each key's summary. A mapping gives one for each of its entries, named `outer.inner`."""
    found: Settings = {}
    for key, value in keys.items():
        if isinstance(value, Mapping):
            found |= {f"{key}.{inner}": summary(item) for inner, item in value.items() if item is not None}
        elif value is not None:
            found[str(key)] = summary(value)
    return found


def in_force(card: Mapping[str, Any]) -> dict[str, Any]:
    """The keys as the fit saw them: those of its namespaces over those of the top level."""
    keys = {key: value for key, value in card.items() if key not in (*NAMESPACES, *_OVERWRITTEN)}
    covmat = keys.pop("theorycovmatconfig", None)
    if isinstance(covmat, Mapping):
        uses = {key: covmat.get(key, True) for key in ("use_thcovmat_in_fitting", "use_thcovmat_in_sampling")}
        keys |= uses
        if any(uses.values()):
            keys["theorycovmatconfig"] = {key: value for key, value in covmat.items() if key not in uses}
    for namespace in NAMESPACES:
        if isinstance(card.get(namespace), Mapping):
            keys |= card[namespace]
    return {_USUAL_NAMES.get(key, str(key)): value for key, value in keys.items()}


def _is_on_a_constraint(rule: Any) -> bool:
    """Whether a filter rule, or the name of a set whose rules are dropped, concerns no data."""
    target = rule.get("dataset") or rule.get("process_type") if isinstance(rule, Mapping) else rule
    return str(target).startswith(_CONSTRAINT_PREFIXES)


def _rules(keys: Mapping[str, Any], on_constraints: bool) -> dict[str, list[str]]:
    """The filter rules on positivity and integrability sets, or the others, without their order and `reason`."""
    found = {}
    for key in _RULE_LISTS:
        listed = keys.get(key) or []
        rules = [rule for rule in _as_list(listed) if _is_on_a_constraint(rule) == on_constraints]
        texts = sorted(summary(_without(rule, ("reason",))) for rule in rules)
        # `filter_rules` replaces n3fit's own, so an empty list is not the same as none.
        if texts or (key == "filter_rules" and keys.get(key) is not None):
            found[key] = texts
    return found


def _as_list(value: Any) -> list[Any]:
    return value if isinstance(value, list) else [value]


def _without(value: Any, keys: tuple[str, ...]) -> Any:
    return {key: item for key, item in value.items() if key not in keys} if isinstance(value, Mapping) else value


def _datasets(listed: Any) -> dict[str, Any]:
    """`dataset_inputs`, in order since that seeds the draws, with the training fractions set apart."""
    entries = [entry if isinstance(entry, Mapping) else {"dataset": entry} for entry in _as_list(listed)]
    return {
        "dataset_inputs": [_without({**_DATASET_DEFAULTS, **entry}, ("frac",)) for entry in entries],
        _FRACTIONS: [entry.get("frac", 1) for entry in entries],
    }


def _completed(given: Settings) -> Settings:
    """With n3fit's defaults, and without the settings that others switch off."""
    settings = summaries(_DATA_DEFAULTS) | given
    idle: list[str] = []
    if settings["diagonal_basis"] == "false":
        idle += ["diagonal_frac", "threshold"]
    if settings["fakedata"] == "false":
        idle += _CLOSURE_TEST
    if not _uses_t0(settings):
        idle.append("datacuts.t0pdfset")
    return {key: value for key, value in settings.items() if key not in idle}


def _uses_t0(settings: Settings) -> bool:
    """Predictions enter the covariance from which pseudodata are drawn, and the one whose eigenmodes are split."""
    return settings["use_t0_sampling"] != "false" or settings["diagonal_basis"] != "false"


def data_settings(keys: Mapping[str, Any]) -> Settings:
    """Of the keys `in_force`, all that may bear on the pseudodata and their split."""
    data = {key: value for key, value in keys.items() if key not in (*_HARMLESS, *_RULE_LISTS)}
    data |= _rules(keys, on_constraints=False)
    if data.get("dataset_inputs") is not None:
        data |= _datasets(data["dataset_inputs"])
    # A switch that is left empty does not take its default: n3fit reads it as None.
    empty = {key: "null" for key, value in data.items() if value is None and isinstance(_DATA_DEFAULTS.get(key), bool)}
    return _completed(summaries(data) | empty)


def settings_of_fingerprint(fingerprint: Settings) -> Settings:
    """The same, as far as a DataFingerprint tells: it names each key with its namespace, and hashes lists whole."""
    given = {}
    for written, value in fingerprint.items():
        namespace, _, rest = written.partition(".")
        key = rest if namespace in NAMESPACES else written
        if key.partition(".")[0] not in _HARMLESS:
            given[_USUAL_NAMES.get(key, key)] = value
    return _completed(given)


def is_decisive(key: str, ours: Settings, theirs: Settings) -> bool:
    """Whether fits that differ in this setting are sure to differ in their pseudodata or their split."""
    if key == _FRACTIONS:
        # In the diagonal basis n3fit ignores `frac`, but a runcard does not show whether its n3fit had that basis.
        return "false" in (ours["diagonal_basis"], theirs["diagonal_basis"])
    if key == "theory.theoryid":
        return _uses_t0(ours)
    return key in _DECISIVE


def _methodology_parts(keys: Mapping[str, Any]) -> tuple[dict[str, Any], dict[str, list[str]], list[str]]:
    """Its settings, its rules on positivity and integrability, and the kinds of starting point that it has."""
    chosen = {key: keys[key] for key in (*_METHODOLOGY, "datacuts.t0pdfset") if keys.get(key) is not None}
    starts = [key for key in ("load", "load_weights_from_fit", "fiatlux") if keys.get(key)]
    return _METHODOLOGY_DEFAULTS | chosen, _rules(keys, on_constraints=True), starts


def methodology(keys: Mapping[str, Any]) -> str:
    """A hash that is equal for refits of one methodology."""
    return summary(list(_methodology_parts(keys)))


def methodology_differences(*cards: Mapping[str, Any]) -> list[str]:
    """The settings of their `methodology` in which two runcards differ."""
    parts = [_methodology_parts(in_force(card)) for card in cards]
    ours, theirs = (summaries(chosen | rules | dict.fromkeys(starts, "given")) for chosen, rules, starts in parts)
    return [_worded(key, ours, theirs) for key in _differing_keys(ours, theirs)]


def seeds(keys: Mapping[str, Any]) -> frozenset[str]:
    """What replica N has in common with replica N of any other fit that has the same entry, as "key=value"."""
    found = [f"{key}={summary(keys[key])}" for key in ("nnseed", "load_weights_from_fit") if _is_given(keys, key)]
    if _is_given(keys, "load"):
        found.append(f"load={summary(posixpath.normpath(str(keys['load'])))}")  # ./w.h5 is w.h5
    # The photon of replica N comes from member N of `luxset` and from `luxseed`; its hyperparameters from one scan.
    for key, entries in (("fiatlux", ("luxset", "luxseed")), ("trial_specs", ("hyperscan",))):
        if keys.get(key):
            block = keys[key] if isinstance(keys[key], Mapping) else {}
            parts = [f"{entry}:{summary(block[entry])}" for entry in entries if _is_given(block, entry)]
            found += [f"{key}={part}" for part in parts or [summary(keys[key])]]
    return frozenset(found)


def _is_given(keys: Mapping[str, Any], key: str) -> bool:
    """Zero is a seed, but `load: false` loads nothing."""
    return keys.get(key) is not None and keys[key] is not False


# --- The record of a fit, and how two differ.

Entries: TypeAlias = tuple[tuple[str, str], ...]
# These define DataFingerprint and Methodology, which sets on disk hold, so they can never change.
_IN_METHODOLOGY = ("parameters", "fitting", "positivity", "integrability", "positivity_bound", "fiatlux", "load")
_IN_NEITHER = (
    "description", "meta", "nnseed", "debug", "debug_options", "maxcores", "parallel_models", "double_precision",
    "save", "tensorboard", "lhagrid", "actions_",
)  # fmt: skip
_FINGERPRINT_DEFAULTS = {"genrep": True, "same_trvl_per_replica": False}
_TAKEN_FROM_FITTING = ("mcseed", "trvlseed", "nnseed", "genrep")


@dataclass(frozen=True)
class Difference:
    """A setting in which two fits differ."""

    text: str  # such as "mcseed (1 against 2)"
    is_decisive: bool  # it is sure to change the pseudodata or their split


@dataclass(frozen=True)
class Resolved:
    """A fit's runcard as n3fit resolves it."""

    data: Entries  # the settings that may bear on the pseudodata and their split
    methodology: str
    in_fitting: tuple[str, ...]  # those of `data` that only the namespace `fitting` changes


@dataclass(frozen=True)
class Provenance:
    """`data` and `methodology` take the runcard literally. They serve where one of two fits lacks `resolved`, as the
    toys do and any written set with no DataSettings in its header."""

    data: Entries
    seeds: frozenset[str]  # such as "nnseed=1": two fits with one in common share more than their data
    methodology: str
    resolved: Resolved | None = None

    def settings(self) -> Settings:
        """All that is known to bear on the pseudodata and their split."""
        return dict(self.resolved.data) if self.resolved else settings_of_fingerprint(dict(self.data))

    def differences(self, other: "Provenance") -> list[Difference]:
        """The settings, of those that may bear on the data, in which two fits differ."""
        if self.resolved and other.resolved:
            return _differences(self.settings(), other.settings())
        ours, theirs = (settings_of_fingerprint(dict(record.data)) for record in (self, other))
        found = _differences(ours, theirs)
        # A DataFingerprint says nothing of `fitting`, but equal methodologies mean that it is the same in both.
        resolved = self.resolved or other.resolved
        if resolved and self.methodology != other.methodology:
            found += [Difference(f"fitting.{key}", is_decisive=False) for key in resolved.in_fitting]
        return found

    def has_methodology_of(self, other: "Provenance") -> bool:
        """Whether the two were fitted in the same way, but for their seeds."""
        if self.resolved and other.resolved:
            return self.resolved.methodology == other.resolved.methodology
        # A literal methodology leaves out some of what a literal fingerprint holds, such as `trial_specs`.
        return self.methodology == other.methodology and self.data == other.data

    def combined(self, seeds: frozenset[str], methodology: str) -> "Provenance":
        """That of a combination of fits to this one's data."""
        resolved = self.resolved and Resolved(self.resolved.data, methodology, self.resolved.in_fitting)
        return Provenance(self.data, seeds, methodology, resolved)

    def as_info(self) -> dict[str, Any]:
        """The keys of a written set's .info file."""
        info: dict[str, Any] = {
            "DataFingerprint": _as_lines(self.data),
            "FitSeeds": sorted(self.seeds),
            "Methodology": self.methodology,
        }
        if self.resolved:
            info["DataSettings"] = _as_lines(self.resolved.data)
            info["FitSettings"] = self.resolved.methodology
            if self.resolved.in_fitting:
                info["DataSettingsInFitting"] = list(self.resolved.in_fitting)
        return info

    @staticmethod
    def from_info(info: Info) -> "Provenance | None":
        """From the .info file of a set that partonlab wrote; None for any other."""
        fingerprint = _as_entries(_listed(info, "DataFingerprint"))
        if not fingerprint:
            return None
        resolved = None
        if _listed(info, "DataSettings"):
            data = _as_entries(_listed(info, "DataSettings"))
            resolved = Resolved(data, str(info.get("FitSettings", "")), _listed(info, "DataSettingsInFitting"))
        return Provenance(fingerprint, frozenset(_listed(info, "FitSeeds")), str(info.get("Methodology", "")), resolved)

    @staticmethod
    def from_runcard(card: dict[str, Any]) -> "Provenance":
        """From a fit's filter.yml."""
        keys = in_force(card)
        data = data_settings(keys)

        literal = _literal(card)
        fingerprint = {key: value for key, value in literal.items() if key not in (*_IN_METHODOLOGY, *_IN_NEITHER)}
        literal_methodology = summary({key: literal.get(key) for key in _IN_METHODOLOGY})

        without_fitting = data_settings(in_force(literal | {"fitting": None}))
        in_fitting = _differing_keys(data, without_fitting)
        resolved = Resolved(_sorted(data), methodology(keys), tuple(in_fitting))
        return Provenance(_sorted(summaries(fingerprint)), seeds(keys), literal_methodology, resolved)


def shared_seeds(fits: Sequence[tuple[str, Provenance]]) -> list[str]:
    """What any two of these fits, each with its name, share beyond their data, by n3fit's keys."""
    # A fit that starts from the weights of another has those in common with it.
    with_own = [record.seeds | {f"load_weights_from_fit={summary(name)}"} for name, record in fits]
    given = {seed for _, record in fits for seed in record.seeds}
    return sorted({seed.partition("=")[0] for a, b in combinations(with_own, 2) for seed in a & b & given})


def fit_provenance(files: InputFiles) -> Provenance | None:
    """That of an n3fit fit; None for any other set."""
    card = fit_runcard(files)
    return None if card is None else Provenance.from_runcard(card)


def _literal(card: dict[str, Any]) -> dict[str, Any]:
    """The runcard with its seeds, which older ones keep under `fitting`, at the top level."""
    literal: dict[str, Any] = _FINGERPRINT_DEFAULTS | card
    fitting = card.get("fitting")
    if isinstance(fitting, Mapping):
        literal |= {key: fitting[key] for key in _TAKEN_FROM_FITTING if key in fitting}
        moved = (*_TAKEN_FROM_FITTING, "savepseudodata")
        literal["fitting"] = {key: value for key, value in fitting.items() if key not in moved}
    return literal


def _differing_keys(ours: Settings, theirs: Settings) -> list[str]:
    return [key for key in sorted(ours.keys() | theirs.keys()) if ours.get(key) != theirs.get(key)]


def _worded(key: str, ours: Settings, theirs: Settings) -> str:
    values = [ours.get(key, UNSET), theirs.get(key, UNSET)]
    return key if any(value.startswith(HASHED) for value in values) else f"{key} ({' against '.join(values)})"


def _differences(ours: Settings, theirs: Settings) -> list[Difference]:
    keys = _differing_keys(ours, theirs)
    return [Difference(_worded(key, ours, theirs), is_decisive(key, ours, theirs)) for key in keys]


def _sorted(found: Settings) -> Entries:
    return tuple(sorted(found.items()))


def _listed(info: Info, key: str) -> tuple[str, ...]:
    return tuple(map(str, info[key])) if isinstance(info.get(key), list) else ()


def _as_lines(entries: Entries) -> list[str]:
    return [f"{key}={value}" for key, value in entries]


def _as_entries(lines: tuple[str, ...]) -> Entries:
    return tuple((key, value) for key, _, value in (line.partition("=") for line in lines))
