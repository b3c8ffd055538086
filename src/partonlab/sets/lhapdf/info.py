"""The YAML of `.info` files and member headers, read as LHAPDF reads it: every value is text."""

import math
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from functools import lru_cache
from pathlib import Path
from typing import Any, TypeAlias

import numpy as np
import yaml

from partonlab.errors import InputError
from partonlab.statistics.uncertainty import ONE_SIGMA, ErrorModel, count_variation_members, to_one_sigma

# --- What a parser says about a file whose name it does not know.


class FileFault(InputError):
    """The message is a clause such as "it has no `---` line". `reading` adds the file's name."""


@contextmanager
def reading(path: Path) -> Iterator[None]:
    """Complete a reader's clause with the name of its file."""
    try:
        yield
    except FileFault as fault:
        raise InputError(f"Cannot use {path}: {fault.message}.") from None


# --- Headers.

Info: TypeAlias = Mapping[str, Any]
MASS_KEYS = ("MDown", "MUp", "MStrange", "MCharm", "MBottom", "MTop")
NOTICES_KEY = "Notices"  # what the methods that made a written set say of it
# LHAPDF reads these from the .info file alone.
SET_WIDE_KEYS = ("SetDesc", "SetIndex", "NumMembers", "ErrorType", "ErrorConfLevel", "DataVersion")


@lru_cache(maxsize=512)
def parse_info(content: bytes) -> Info:
    """The keys of a header, without those that have no value."""
    try:
        # Descriptions in other encodings exist, and must not stop the numbers from being read.
        loaded = yaml.load(content.decode("utf-8-sig", errors="replace"), yaml.CBaseLoader)
    except yaml.YAMLError as error:
        line = getattr(getattr(error, "problem_mark", None), "line", 0) + 1
        raise FileFault(f"its header is not valid YAML near line {line}") from None
    if not isinstance(loaded, dict | None):
        raise FileFault("its header is not a list of `Key: value` lines")
    return {key: value for key, value in (loaded or {}).items() if value not in ("", "null", "~")}


def _finite(key: str, text: Any) -> float:
    """The finite number that `text`, found under `key`, spells."""
    try:
        value = float(text)
    except (TypeError, ValueError):
        value = math.nan
    if not math.isfinite(value):
        raise FileFault(f"{key} holds {text!r:.40}, which is not a number")
    return value


def number(info: Info, key: str) -> float | None:
    """The value of a key as a number; None if the key is absent."""
    return _finite(key, info[key]) if key in info else None


def numbers(info: Info, key: str) -> list[float]:
    """The value of a key as a list of numbers."""
    if not isinstance(info.get(key), list):
        raise FileFault(f"{key} is missing or is not a list")
    return [_finite(key, text) for text in info[key]]


def texts(info: Info, key: str) -> list[str]:
    """The entries of a list; none if the key is absent or holds anything else."""
    entries = info.get(key)
    return [str(entry) for entry in entries] if isinstance(entries, list) else []


def word(info: Info, key: str, default: str) -> str:
    """The value of a key in lower case."""
    return str(info.get(key, default)).strip().lower()


def has_known_error_type(info: Info) -> bool:
    """Whether the header names a way to compute uncertainties."""
    core, *_ = word(info, "ErrorType", "unknown").split("+")
    return core.strip() in ("replicas", "weighted_replicas", "hessian", "symmhessian")


def error_model(info: Info, members: int) -> ErrorModel:
    """The ErrorType, such as `symmhessian+as`: a core of replicas or eigenvectors, and then variations.

    A variation takes the two next members, or one if its name starts with # or $. `*` joins those of one envelope.
    """
    core, *variations = (part.strip() for part in word(info, "ErrorType", "unknown").split("+"))
    count = members - 1 - count_variation_members(variations)
    varied = tuple(variations)
    if count < 0 or (core == "hessian" and count % 2):
        # As in LHAPDF, a set that was cut short still has values.
        return ErrorModel("unknown", members - 1)
    if core == "weighted_replicas":
        weights = np.array(numbers(info, "ReplicaWeights"))
        if len(weights) != count or (weights < 0).any() or not weights.any():
            raise FileFault(f"ReplicaWeights must hold {count} weights, none of them negative")
        return ErrorModel("replicas", count, weights=weights / weights.sum(), variations=varied)
    if core == "replicas":
        return ErrorModel(core, count, variations=varied)
    if core not in ("hessian", "symmhessian"):
        return ErrorModel("unknown", count, variations=varied)
    level = number(info, "ErrorConfLevel")
    if level is not None and not 0 < level < 100:
        raise FileFault(f"ErrorConfLevel: {level:g} is not a percentage")
    is_one_sigma = level is None or level == 100 * ONE_SIGMA
    return ErrorModel(core, count, 1.0 if is_one_sigma else to_one_sigma(level or 0), variations=varied)
