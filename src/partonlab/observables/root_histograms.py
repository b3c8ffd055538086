"""Histograms in a ROOT file, one for each member of a set, read with uproot."""

import re
from collections.abc import Mapping
from dataclasses import replace
from typing import Any

import numpy as np

from partonlab import memo, parsers
from partonlab.errors import InputError, suggestion
from partonlab.files import InputFiles
from partonlab.observables.base import Inputs
from partonlab.observables.prediction_table import MemberTable, PredictionTable, accepted_mistakes, table_of_histograms
from partonlab.parsers import BadValue, entry
from partonlab.report.text import as_file_name

_MEMBER = re.compile(r"\{member(?::0\dd?)?\}")


def import_uproot() -> Any:
    try:
        import uproot
    except ImportError:
        raise InputError("ROOT files need the package uproot: pip install 'partonlab[root]'") from None
    return uproot


def _histogram(file: Any, name: str, axes: int, path: str) -> Any:
    if name not in file:
        raise InputError(f"{path} has no '{name}'.{suggestion(name, file.keys(cycle=False))}")
    if not file.classname_of(name).startswith(f"TH{axes}"):
        hint = " For one histogram a member, put {member} in the name." if axes == 2 else ""
        raise InputError(f"'{name}' in {path} is a {file.classname_of(name)}, not a TH{axes}.{hint}")
    return file[name]


def _numbered(file: Any, pattern: str, path: str) -> tuple[list[str], int]:
    """The names that the pattern gives, in order, and the first number."""
    before, after = map(re.escape, _MEMBER.split(pattern, 1))
    names = file.keys(cycle=False)
    found = sorted((int(match[1]), name) for name in names if (match := re.fullmatch(rf"{before}(\d+){after}", name)))
    if not found:
        raise InputError(f"{path} has no histograms '{pattern}'.{suggestion(_MEMBER.sub('1', pattern), names)}")
    first = min(found[0][0], 1)
    for expected, (number, _) in enumerate(found, first):
        if number != expected:
            raise InputError(f"In {path}, '{pattern}' must count from 0 or 1, but has {number} for {expected}.")
    return [name for _, name in found], first


def _read(files: InputFiles, pattern: str, nominal: str | None) -> MemberTable:
    ((name, path),) = files.paths.items()
    if files.start(name, 4) != b"root":
        raise InputError(f"Cannot use {path}: it is not a ROOT file.")
    uproot = import_uproot()
    try:
        with uproot.open({path: None}, handler=uproot.MemmapSource) as file:
            if _MEMBER.search(pattern):
                names, first = _numbered(file, pattern, str(path))
                histograms = [_histogram(file, each, 1, str(path)) for each in names]
                rows = [histogram.values() for histogram in histograms]
            else:
                histograms = [_histogram(file, pattern, 2, str(path))]
                rows, first = list(histograms[0].values()), 0
            if nominal:
                histograms.append(_histogram(file, nominal, 1, str(path)))
                rows, first = [histograms[-1].values(), *rows], 0
    except (OSError, ValueError, uproot.DeserializationError):
        raise InputError(f"Cannot use {path}: it is damaged.") from None
    axis = histograms[0].axes[-1]
    for other in histograms:
        if not np.array_equal(other.axes[-1].edges(), axis.edges()):
            raise InputError(f"In {path}, '{other.name}' and '{histograms[0].name}' have different bins.")
    own_name = as_file_name(_MEMBER.sub("", pattern))
    return table_of_histograms(f"'{pattern}' in {path}", own_name, np.array(rows), axis, first)


class RootHistograms(PredictionTable):
    """With a `nominal`, that is member 0 and the others follow it, however they are numbered."""

    marker = "histograms"
    other_keys = ("id", "nominal", "accept")

    @staticmethod
    def recognises(files: InputFiles) -> bool:
        return files.start(next(iter(files.paths)), 5) == b"root\0"

    @staticmethod
    def open(written: Mapping[str, Any], inputs: Inputs) -> "RootHistograms":
        if written.get("id") is None or written.get("histograms") is None:
            raise BadValue('a ROOT file with its histograms, as in {id: FILE, histograms: "ttbar_pdf{member}"}')
        files = inputs.file(entry(written, "id", parsers.text))
        names = entry(written, "histograms", parsers.text), entry(written, "nominal", parsers.text)
        table = memo.results.remember((files.fingerprint, *names), lambda: _read(files, *names))
        return RootHistograms({None: replace(table, accepted=accepted_mistakes(written))}, inputs.table_owners)
