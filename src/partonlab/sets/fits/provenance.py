"""What a fit was fitted to, and how: the evidence on which replicas are paired."""

import json
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

from ruamel.yaml import YAML
from ruamel.yaml.error import YAMLError

from partonlab.seeds import digest
from partonlab.sets.lhapdf.faults import FileFault
from partonlab.sets.lhapdf.info import Info

# Keys of an n3fit runcard that are known to leave the pseudodata and their split alone.
# Every other key must agree, so a setting that n3fit gains later errs towards refusal.
_METHODOLOGY = ("parameters", "fitting", "positivity", "integrability", "positivity_bound", "fiatlux", "load")
_INCIDENTAL = (
    "description", "meta", "nnseed", "debug", "debug_options", "maxcores", "parallel_models", "double_precision",
    "save", "tensorboard", "lhagrid", "actions_",
)  # fmt: skip
_N3FIT_DEFAULTS = {"genrep": True, "same_trvl_per_replica": False}
_SEEDS = ("mcseed", "trvlseed", "nnseed", "genrep")


@dataclass(frozen=True)
class Provenance:
    data: tuple[tuple[str, str], ...]  # the settings that fix the pseudodata and the training split
    seeds: frozenset[str]  # such as "nnseed=1": two fits with one in common share more than their data
    methodology: str

    def differences(self, other: "Provenance") -> list[str]:
        ours, theirs = dict(self.data), dict(other.data)
        found = []
        for key in sorted(ours.keys() | theirs.keys()):
            a, b = ours.get(key, "unset"), theirs.get(key, "unset")
            if a != b:
                found.append(key if "sha256:" in a + b else f"{key} ({a} against {b})")
        return found

    def as_info(self) -> dict[str, Any]:
        return {
            "DataFingerprint": [f"{key}={value}" for key, value in self.data],
            "FitSeeds": sorted(self.seeds),
            "Methodology": self.methodology,
        }

    @staticmethod
    def from_info(info: Info) -> "Provenance | None":
        if not isinstance(entries := info.get("DataFingerprint"), list) or not entries:
            return None
        data = tuple((key, value) for key, _, value in (str(entry).partition("=") for entry in entries))
        return Provenance(data, frozenset(map(str, info.get("FitSeeds", []))), str(info.get("Methodology", "")))

    @staticmethod
    def from_runcard(content: bytes) -> "Provenance":
        """From a fit's filter.yml."""
        try:
            card = YAML(typ="safe").load(content)
        except YAMLError as error:
            raise FileFault(f"it is not valid YAML ({' '.join(str(error).split())})") from None
        if not isinstance(card, dict):
            raise FileFault("it is not an n3fit runcard")
        if isinstance(fitting := card.get("fitting"), dict):
            fitting.pop("savepseudodata", None)
            # Older runcards keep their seeds under `fitting`.
            card |= {key: fitting.pop(key) for key in _SEEDS if key in fitting}
        data: dict[str, str] = {}
        for key, value in (_N3FIT_DEFAULTS | card).items():
            if key not in _METHODOLOGY + _INCIDENTAL:
                nested = value.items() if isinstance(value, Mapping) else [(None, value)]
                data |= {f"{key}.{inner}" if inner else str(key): _summary(v) for inner, v in nested if v is not None}
        seeds = [f"nnseed={_summary(card['nnseed'])}"] if "nnseed" in card else []
        methodology = _summary({key: card.get(key) for key in _METHODOLOGY})
        return Provenance(tuple(sorted(data.items())), frozenset(seeds), methodology)


def _canonical(value: Any) -> Any:
    if isinstance(value, Mapping):
        return {str(key): _canonical(inner) for key, inner in value.items() if inner is not None}
    if isinstance(value, list):
        return [_canonical(inner) for inner in value]
    return int(value) if isinstance(value, float) and value.is_integer() else value


def _summary(value: Any) -> str:
    """A short value as it is, so that messages can show it; otherwise its hash."""
    text = json.dumps(_canonical(value), sort_keys=True, default=str).strip('"')
    return text if len(text) <= 40 and not set(text) & set('[]{},"') else f"sha256:{digest(text)[:32]}"
