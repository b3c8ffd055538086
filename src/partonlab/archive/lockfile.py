"""The lockfile, and how one of an earlier release is brought up to date as it is read."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any, TypeAlias

import yaml

from partonlab.errors import InputError
from partonlab.run.results import Result, ResultKind

FORMAT = 3
LOCKFILE = "input/lockfile.yaml"
RUNCARD = "input/runcard.yaml"
PAGE = "index.html"
STYLE_FILES = ("style.mplstyle", "user.mplstyle")

Lock: TypeAlias = dict[str, Any]

# An archive records every default that its run used, so a default that changes needs nothing here. A new key or option
# does, if its default is not what partonlab did before it existed: give the value that does that, under the name that
# the lockfile's `defaults` would have, as in {"profile.t0": False}.
FORMER_DEFAULTS: dict[str, Any] = {
    "shared": [],
    **{f"{method}.draws": "random" for method in ("watt_thorne", "asymmetric", "lognormal", "pdf4lhc")},
    **dict.fromkeys(["profile.t0", "reweight.t0", "profile.finite_sample", "profile.iterate"], False),
}

# Each section: its type, and that of its entries.
_SECTIONS = {
    "versions": (dict, object),
    "templates": (dict, str),
    "styles": (list, str),
    "formats": (list, str),
    "providers": (list, str),
    "modules": (dict, dict),
    "defaults": (dict, object),
    "methods": (dict, int),
    "actions": (dict, int),
    "searches": (list, dict),
    "inputs": (list, dict),
    "results": (dict, str),
    "files": (dict, str),
}


def sample_path(path: str) -> str:
    """Where the archive keeps some rows of a table that is too large for the page."""
    return f"input/samples/{path}"


def name_of_input(entry: Mapping[str, Any]) -> str:
    """A fit's logs are asked for by the name of the fit, but are an input of their own."""
    return f"{entry['name']} (logs)" if entry["kind"] == "logs" else str(entry["name"])


def _from_format_1(lock: Lock) -> None:
    """Release 0.1.0 locked no search, sealed no page, and recorded no revision."""
    lock |= {"build": None, "renderer": None, "searches": [], "shown": {}}
    sampling = ["watt_thorne", "asymmetric", "lognormal"]
    combination = ["pdf4lhc", "average", "blue"]
    compression = ["cmc", "weighted", "affinity", "mc2h", "smpdf", "meta"]
    lock["methods"] = dict.fromkeys([*sampling, *combination, *compression], 1)
    # These changed before actions had revisions, which start at 1.
    tables = ["combination_criteria", "error_function", "sets", "sum_rules", "sum_rule_violation"]
    figures = ["arc_lengths", "flavours", "kinematic_coverage", "pdf_uncertainties"]
    lock["actions"] = {f"{name}_table": 0 for name in tables} | {f"plot_{name}": 0 for name in figures}


def _from_format_2(lock: Lock) -> None:
    """Release 0.2.0 recorded no revisions of actions, and no checksums of modules. It carried inputs under their names.

    Tarballs were results, and providers' own pictures were not.
    """
    lock.setdefault("actions", {})
    lock["modules"] = {}
    for entry in lock["inputs"]:
        if entry.get("carried"):
            entry["carried"] = entry["name"]
    results = lock["results"]
    files = lock["files"] = lock.pop("shown")
    lock["seal"] = files.pop(PAGE, None)
    for result in list(map(Result.at, results)):
        tarball = f"{result.path}.tar.gz"
        if tarball in results:
            files[tarball] = results.pop(tarball)
    for picture in [Result.at(path) for path in files if path.endswith(".png")]:
        if Result(ResultKind.FIGURE, picture.name).path not in results:
            results[picture.path] = files.pop(picture.path)


# Each turns a lockfile of its format into one of the next.
_MIGRATIONS = {1: _from_format_1, 2: _from_format_2}


def _is_well_formed(lock: Lock) -> bool:
    for section, (kind, entry_kind) in _SECTIONS.items():
        if not isinstance(lock[section], kind):
            return False
        entries = lock[section].values() if kind is dict else lock[section]
        if not all(isinstance(entry, entry_kind) for entry in entries):
            return False
        if kind is dict and not all(isinstance(name, str) for name in lock[section]):
            return False
    return {"build", "renderer", "seal"} <= lock.keys() and all(
        isinstance(entry["name"], str) and entry["kind"] in ("set", "logs", "file") and isinstance(entry["files"], dict)
        for entry in lock["inputs"]
    )


def parse_lock(content: bytes, report: Path) -> Lock:
    """The lockfile in the present format, with each Result in place of its path. Only `format` tells its age."""
    try:
        lock: Lock = yaml.load(content, yaml.CSafeLoader)
        if lock["format"] > FORMAT:
            raise InputError(f"{report} has archive format {lock['format']}, which needs a newer partonlab.")
        for number in range(lock["format"], FORMAT):
            _MIGRATIONS[number](lock)
        if _is_well_formed(lock):
            lock["defaults"] = FORMER_DEFAULTS | lock["defaults"]
            lock["results"] = {Result.at(path): checksum for path, checksum in lock["results"].items()}
            return lock
    except (yaml.YAMLError, ValueError, KeyError, TypeError, AttributeError, RecursionError):
        pass
    raise InputError(f"The archive in {report} is damaged.")


class _Dumper(yaml.CSafeDumper):
    """Spells out repeated values, so that the lockfile does not depend on which of them are one object."""

    def ignore_aliases(self, data: Any) -> bool:
        return True


def dump_lock(lock: Mapping[str, Any]) -> bytes:
    """The content of the file."""
    return yaml.dump(lock, Dumper=_Dumper, sort_keys=False, allow_unicode=True, width=200).encode()
