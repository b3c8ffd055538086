"""NNPDF's data sets by name, through the package nnpdf-data."""

from functools import lru_cache
from pathlib import Path
from typing import Any

import numpy as np
from ruamel.yaml.error import YAMLError

from partonlab.bins import Dimension
from partonlab.errors import InputError, did_you_mean, nearest
from partonlab.measurements.data import Data, Part, Systematic, require_few_points, require_positive_definite

# The types of uncertainty. Any other type names a systematic that is shared with the other data sets that have it.
_UNCORRELATED = ("UNCORR", "THEORYUNCORR")
_CORRELATED = ("CORR", "THEORYCORR")
_UNUSED = "SKIP"
_MULTIPLICATIVE = "MULT"


def _metadata(name: str, variants: tuple[str, ...]) -> Any:
    """The package's own `load_dataset_metadata` needs validphys, so this finds the file in the package itself."""
    try:
        from nnpdf_data import commondataparser, legacy_to_new_map, utils
    except ImportError:
        raise InputError(
            f"'{name}' has no extension, so it is taken for one of NNPDF's data sets. Those need the package "
            "nnpdf-data: pip install 'partonlab[nnpdf]'"
        ) from None
    name, old_variant = legacy_to_new_map(name)
    files = {path.parent.name: path for path in utils.DEFAULT_PATH_VPDATA.glob("*/metadata.yaml")}
    # A name is that of a folder, followed by that of one of its observables.
    folders = [folder for folder in (name.rpartition("_")[0], name) if folder in files] or nearest(name, files)
    offered: dict[str, tuple[Path, str]] = {}
    for folder in folders:
        try:
            observables = commondataparser.parse_set_metadata(files[folder]).allowed_observables
        except YAMLError:
            if name.startswith(folder):
                raise InputError(f"nnpdf-data cannot load {name}: its {files[folder]} is not valid YAML.") from None
            continue
        offered |= {f"{folder}_{observable}": (files[folder], observable) for observable in observables}
    if name not in offered:
        raise InputError(
            f"nnpdf-data has no data set '{name}'.{did_you_mean(name, offered)} For a file with no extension, "
            f"write ./{name}"
        )
    metadata = commondataparser.parse_new_metadata(*offered[name])
    if metadata.is_nnpdf_special:
        raise InputError(f"{name} is a constraint of NNPDF's fits, not a measurement.")
    known = ", ".join(metadata.variants) or "none"
    for variant in variants or filter(None, [old_variant]):
        if variant not in metadata.variants:
            raise InputError(f"{name} has no variant '{variant}'. It has: {known}.")
        metadata = metadata.apply_variant(variant)
    if not metadata.data_uncertainties or metadata.data_central is None:
        raise InputError(f"{name} needs a `variant`. It has: {known}.")
    return metadata


def _dimensions(metadata: Any) -> tuple[Dimension, ...]:
    """The kinematic variables that are given as ranges."""
    from nnpdf_data.utils import quick_yaml_load

    bins = quick_yaml_load(metadata.path_kinematics)["bins"]
    found = []
    for name in bins[0]:
        limits = np.array([[own.get(name, {}).get(end) for end in ("min", "max")] for own in bins], dtype=float)
        if len(limits) == metadata.ndata and (limits[:, 0] < limits[:, 1]).all():
            found.append(Dimension(name, metadata.kinematics.get_label(name), limits))
    return tuple(found)


@lru_cache(maxsize=32)
def read_data_set(name: str, variants: tuple[str, ...]) -> Data:
    """With the experimental covariance, as validphys builds it, and no cuts."""
    metadata = _metadata(name, variants)
    require_few_points(metadata.ndata)
    try:
        values = metadata.load_data_central().to_numpy(dtype=float)[:, 0]
        frame = metadata.load_uncertainties()
        dimensions = _dimensions(metadata)
    except (OSError, ValueError, KeyError) as error:
        raise InputError(f"nnpdf-data cannot load {name}: {error}") from None
    shifts = frame.to_numpy(dtype=float)  # [point, uncertainty], all in the units of the data
    if not (np.isfinite(values).all() and np.isfinite(shifts).all()):
        raise InputError(f"In nnpdf-data, {name} has values or uncertainties that are not numbers.")
    types = frame.columns.get_level_values("type").to_numpy(dtype=str)
    scales = frame.columns.get_level_values("treatment").to_numpy(dtype=str) == _MULTIPLICATIVE
    is_uncorrelated = np.isin(types, _UNCORRELATED)
    correlated = {}
    shared = set()
    for position in np.flatnonzero(~is_uncorrelated & (types != _UNUSED)).tolist():
        kind = str(types[position])
        if kind in _CORRELATED:
            label = f"{metadata.name}: {frame.columns.get_level_values(0)[position]}"
        else:
            # A type may stand for several systematics of a data set. Each is one with that of its rank in another.
            label = kind + "′" * types[:position].tolist().count(kind)
            shared.add(label)
        correlated[label] = Systematic(shifts[:, position], np.full(len(values), scales[position]))
    variant = f", variant {metadata.applied_variant}" if metadata.applied_variant else ""
    part = Part(metadata.name, len(values), dimensions, metadata.plotting.y_label or "")
    reading = f"{metadata.name} is from nnpdf-data, with NNPDF's experimental covariance{variant}."
    remainder = np.diag(np.sum(shifts[:, is_uncorrelated] ** 2, axis=1))
    scaling_variance = np.sum(shifts[:, is_uncorrelated & scales] ** 2, axis=1)
    data = Data(values, remainder, (part,), (reading,), correlated, frozenset(shared), scaling_variance)
    require_positive_definite(data, f"NNPDF's {name}")
    return data
