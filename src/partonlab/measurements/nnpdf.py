"""NNPDF's data sets by name, through the package nnpdf-data."""

import re
from functools import lru_cache
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import yaml
from ruamel.yaml.error import YAMLError

from partonlab.arrays import Array
from partonlab.bins import Dimension
from partonlab.errors import InputError, did_you_mean, nearest
from partonlab.measurements.cuts import variables_of
from partonlab.measurements.data import Data, Part, Systematic, require_few_points
from partonlab.spreadsheet import as_number

# The types of uncertainty. Any other type names a systematic that is shared with the other data sets that have it.
_UNCORRELATED = ("UNCORR", "THEORYUNCORR")
_CORRELATED = ("CORR", "THEORYCORR")
_UNUSED = "SKIP"
_MULTIPLICATIVE = "MULT"


@lru_cache(maxsize=64)
def metadata_of(name: str, variants: tuple[str, ...]) -> Any:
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


def _load(path: Path) -> Any:
    """With every entry as text. The package's own reader takes ten times as long over these large files."""
    return yaml.load(path.read_bytes(), yaml.CBaseLoader)


def _uncertainties(metadata: Any) -> tuple[Array, list[tuple[str, str, str]]]:
    """[point, uncertainty], all in the units of the data; and the name, treatment and type of each."""
    files = list(map(_load, metadata.paths_uncertainties))
    shifts = np.hstack([pd.DataFrame(file["bins"]).to_numpy(dtype=float) for file in files])
    kinds = [(name, own["treatment"], own["type"]) for file in files for name, own in file["definitions"].items()]
    if shifts.shape != (metadata.ndata, len(kinds)):
        raise ValueError("its uncertainties do not match its points or their definitions")
    return shifts, kinds


def _kinematics(metadata: Any) -> tuple[tuple[Dimension, ...], dict[str, Array]]:
    """The variables, with the one that NNPDF draws against after those that it slices by; and their values for cuts."""
    bins = _load(metadata.path_kinematics)["bins"]
    dimensions = {}
    middles = {}
    for name in bins[0] if len(bins) == metadata.ndata else ():
        ends = [[as_number(own.get(name, {}).get(end, "")) for end in ("min", "mid", "max")] for own in bins]
        low, middle, high = np.transpose(ends)
        middles[name] = np.where(np.isnan(middle), (low + high) / 2, middle)
        limits = np.column_stack([low, high] if (low < high).all() else [middles[name]] * 2)
        if np.isfinite(limits).all():
            dimensions[name] = Dimension(name, metadata.kinematics.get_label(name).replace("$Q2$", "$Q^2$"), limits)
    plotting = metadata.plotting
    order = dict.fromkeys([*(plotting.figure_by or ()), *(plotting.line_by or ()), plotting.plot_x, *dimensions])
    ordered = tuple(dimensions[name] for name in order if name in dimensions)
    return ordered, variables_of(ordered) | middles


def part_names(metadata: Any) -> Array | None:
    """[point]: what else NNPDF slices by, such as the boson."""
    plotting = metadata.plotting
    for name in [*(plotting.figure_by or ()), *(plotting.line_by or ())]:
        labels = (plotting.extra_labels or {}).get(name, ())
        if len(labels) == metadata.ndata and all(isinstance(label, str) for label in labels):
            return np.array(labels)
    return None


@lru_cache(maxsize=32)
def read_data_set(name: str, variants: tuple[str, ...]) -> Data:
    """With the experimental covariance, as validphys builds it, and no cuts."""
    metadata = metadata_of(name, variants)
    require_few_points(metadata.ndata)
    try:
        values = metadata.load_data_central().to_numpy(dtype=float)[:, 0]
        shifts, kinds = _uncertainties(metadata)
        dimensions, variables = _kinematics(metadata)
    except (OSError, ValueError, KeyError, yaml.YAMLError) as error:
        raise InputError(f"nnpdf-data cannot load {name}: {error}") from None
    if not (np.isfinite(values).all() and np.isfinite(shifts).all()):
        raise InputError(f"In nnpdf-data, {name} has values or uncertainties that are not numbers.")
    names, treatments, types = np.transpose(kinds)
    scales = treatments == _MULTIPLICATIVE
    is_uncorrelated = np.isin(types, _UNCORRELATED)
    correlated = {}
    shared = set()
    for position in np.flatnonzero(~is_uncorrelated & (types != _UNUSED)).tolist():
        kind = str(types[position])
        if kind in _CORRELATED:
            label = f"{metadata.name}: {names[position]}"
            label += "′" * names[:position].tolist().count(names[position])  # two files may use one name
        else:
            # A type may stand for several systematics of a data set. Each is one with that of its rank in another.
            label = kind + "′" * types[:position].tolist().count(kind)
            shared.add(label)
        correlated[label] = Systematic(shifts[:, position], np.full(len(values), scales[position]))
    variant = f", variant {metadata.applied_variant}" if metadata.applied_variant else ""
    # NNPDF spreads the slices of one figure out by powers of ten, and we do not.
    quantity = re.sub(r"10\^\{[^$]*?bin\}*\s*", "", metadata.plotting.y_label or "")
    part = Part(metadata.name, len(values), dimensions, quantity)
    reading = f"{metadata.name} is from nnpdf-data, with NNPDF's experimental covariance{variant}."
    remainder = np.diag(np.sum(shifts[:, is_uncorrelated] ** 2, axis=1))
    scaling_variance = np.sum(shifts[:, is_uncorrelated & scales] ** 2, axis=1)
    return Data(
        values, remainder, (part,), (reading,), correlated, frozenset(shared), scaling_variance, variables=variables
    )
