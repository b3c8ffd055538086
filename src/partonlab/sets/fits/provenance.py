"""What a fit was fitted to, and how: the evidence on which replicas are paired."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any, TypeAlias

from ruamel.yaml import YAML
from ruamel.yaml.error import YAMLError

from partonlab.sets.fits import settings
from partonlab.sets.fits.settings import HASHED, UNSET, Settings
from partonlab.sets.lhapdf.faults import FileFault
from partonlab.sets.lhapdf.info import Info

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
    toys do and the sets written by partonlab 0.1."""

    data: Entries
    seeds: frozenset[str]  # such as "nnseed=1": two fits with one in common share more than their data
    methodology: str
    resolved: Resolved | None = None

    def settings(self) -> Settings:
        """All that is known to bear on the pseudodata and their split."""
        return dict(self.resolved.data) if self.resolved else settings.settings_of_fingerprint(dict(self.data))

    def differences(self, other: "Provenance") -> list[Difference]:
        """The settings, of those that may bear on the data, in which two fits differ."""
        if self.resolved and other.resolved:
            return _differences(self.settings(), other.settings())
        ours, theirs = (settings.settings_of_fingerprint(dict(record.data)) for record in (self, other))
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
    def from_runcard(content: bytes) -> "Provenance":
        """From a fit's filter.yml."""
        try:
            card = YAML(typ="safe").load(content)
        except YAMLError as error:
            raise FileFault(f"it is not valid YAML ({' '.join(str(error).split())})") from None
        if not isinstance(card, dict):
            raise FileFault("it is not an n3fit runcard")
        keys = settings.in_force(card)
        data = settings.data_settings(keys)

        literal = _literal(card)
        fingerprint = {key: value for key, value in literal.items() if key not in (*_IN_METHODOLOGY, *_IN_NEITHER)}
        methodology = settings.summary({key: literal.get(key) for key in _IN_METHODOLOGY})

        without_fitting = settings.data_settings(settings.in_force(literal | {"fitting": None}))
        in_fitting = _differing_keys(data, without_fitting)
        resolved = Resolved(_sorted(data), settings.methodology(keys), tuple(in_fitting))
        return Provenance(_sorted(settings.summaries(fingerprint)), settings.seeds(keys), methodology, resolved)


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


def _differences(ours: Settings, theirs: Settings) -> list[Difference]:
    found = []
    for key in _differing_keys(ours, theirs):
        values = [ours.get(key, UNSET), theirs.get(key, UNSET)]
        is_hashed = any(value.startswith(HASHED) for value in values)
        text = key if is_hashed else f"{key} ({' against '.join(values)})"
        found.append(Difference(text, settings.is_decisive(key, ours, theirs)))
    return found


def _sorted(found: Settings) -> Entries:
    return tuple(sorted(found.items()))


def _listed(info: Info, key: str) -> tuple[str, ...]:
    return tuple(map(str, info[key])) if isinstance(info.get(key), list) else ()


def _as_lines(entries: Entries) -> list[str]:
    return [f"{key}={value}" for key, value in entries]


def _as_entries(lines: tuple[str, ...]) -> Entries:
    return tuple((key, value) for key, _, value in (line.partition("=") for line in lines))
