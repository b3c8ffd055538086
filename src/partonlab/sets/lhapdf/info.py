"""The YAML of `.info` files and member headers, read as LHAPDF reads it: every value is text."""

import math
from collections.abc import Mapping
from functools import lru_cache
from typing import Any, TypeAlias

import numpy as np
import yaml

from partonlab.errors import InputError
from partonlab.statistics.uncertainty import ErrorModel, count_variation_members, to_one_sigma

Info: TypeAlias = Mapping[str, Any]
MASS_KEYS = ("MDown", "MUp", "MStrange", "MCharm", "MBottom", "MTop")


@lru_cache(maxsize=64)
def parse_info(content: bytes) -> Info:
    try:
        # Descriptions in other encodings exist, and must not stop the numbers from being read.
        loaded = yaml.load(content.decode("utf-8-sig", errors="replace"), yaml.CBaseLoader)
    except yaml.YAMLError as error:
        line = getattr(getattr(error, "problem_mark", None), "line", 0) + 1
        raise InputError(f"its header is not valid YAML near line {line}") from None
    if not isinstance(loaded, dict | None):
        raise InputError("its header is not a list of `Key: value` lines")
    return {key: value for key, value in (loaded or {}).items() if value not in ("", "null", "~")}


def _finite(key: str, text: Any) -> float:
    try:
        if math.isfinite(value := float(text)):
            return value
    except (TypeError, ValueError):
        pass
    raise InputError(f"{key} holds {text!r:.40}, which is not a number")


def number(info: Info, key: str) -> float | None:
    return _finite(key, info[key]) if key in info else None


def numbers(info: Info, key: str) -> list[float]:
    if not isinstance(info.get(key), list):
        raise InputError(f"{key} is missing or is not a list")
    return [_finite(key, text) for text in info[key]]


def word(info: Info, key: str, default: str) -> str:
    return str(info.get(key, default)).strip().lower()


def error_model(info: Info, members: int) -> ErrorModel:
    core, *variations = (part.strip() for part in word(info, "ErrorType", "unknown").split("+"))
    count = members - 1 - count_variation_members(variations)
    varied = tuple(variations)
    if count < 0 or (core == "hessian" and count % 2):
        raise InputError(f"NumMembers: {members} does not fit ErrorType: {info['ErrorType']}")
    if core == "weighted_replicas":
        weights = np.array(numbers(info, "ReplicaWeights"))
        if len(weights) != count or (weights < 0).any() or not weights.any():
            raise InputError(f"ReplicaWeights must hold {count} weights, none of them negative")
        return ErrorModel("replicas", count, weights=weights / weights.sum(), variations=varied)
    if core == "replicas":
        return ErrorModel(core, count, variations=varied)
    if core not in ("hessian", "symmhessian"):
        return ErrorModel("unknown", count, variations=varied)
    level = number(info, "ErrorConfLevel")
    if level is not None and not 0 < level < 100:
        raise InputError(f"ErrorConfLevel: {level:g} is not a percentage")
    return ErrorModel(core, count, 1.0 if level is None else to_one_sigma(level), variations=varied)
