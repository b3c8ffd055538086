"""The pseudodata that n3fit saves with each replica, compared between two fits.

A file is a table with a header, whose last column is the value. The others name a row: "eigenmode N" for a fit in the
diagonal basis, and otherwise the group, the data set and the number of a point.
"""

import logging
import re
from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from partonlab import memo
from partonlab.arrays import Array
from partonlab.files import InputFiles

log = logging.getLogger(__name__)

# Five significant digits survive any way of saving, and another machine's linear algebra. Other draws differ by σ.
_RELATIVE_ROUNDING = 1e-4
# A value near zero is a difference of larger ones. An eigenmode is in units of the points' errors; a point has
# units of its own, so there this is a share of the typical value in its data set.
_EIGENMODE_ROUNDING = 1e-4
_POINT_ROUNDING = 1e-6
_SEPARATOR = re.compile(r"[\t,]")
_TRAINING = "training"
_VALIDATION = "validation"
_WHOLE = "whole"


@dataclass(frozen=True)
class Comparison:
    """What the saved pseudodata of two fits show."""

    agreeing: frozenset[int] = frozenset()  # the data replicas whose values and training split are shown to be equal
    disagreement: str | None = None  # the first, as a clause


def _saved_files(fit: Path, replica: int) -> dict[str, Path]:
    """A replica's files by what they hold: its training points, its validation points, or all of them."""
    found = {}
    for path in sorted((fit / "nnfit" / f"replica_{replica}").glob("[!.]*.csv")):
        if "pseudodata" in path.name and path.is_file():
            part = next((word for word in (_TRAINING, _VALIDATION) if word in path.name), _WHOLE)
            found[part] = path
    return found


def _rows(content: bytes) -> dict[tuple[str, ...], float] | None:
    """The value of each row by its name, which leaves out the group. None for a file that is not such a table."""
    rows = {}
    for line in content.decode("utf-8-sig", errors="replace").splitlines()[1:]:
        *names, value = (cell.strip(' "') for cell in _SEPARATOR.split(line))
        if value:  # pandas may give the names of the index a line of their own
            try:
                rows[tuple(names[-2:])] = float(value)
            except ValueError:
                return None
    return rows or None


def _is_in_eigenmodes(rows: dict[tuple[str, ...], float]) -> bool:
    return "".join(next(iter(rows))).startswith("eigenmode")


def _difference(ours: dict[tuple[str, ...], float], theirs: dict[tuple[str, ...], float]) -> str | None:
    """How two tables differ, as a clause; None if only by rounding, the order of rows, or the signs of eigenmodes."""
    is_diagonal = _is_in_eigenmodes(ours)
    if is_diagonal != _is_in_eigenmodes(theirs):
        return "only one is in the diagonal basis"
    if ours.keys() == theirs.keys():
        a = np.array(list(ours.values()))
        b = np.array([theirs[name] for name in ours])
        typical = _typical_sizes(ours)
    elif len(ours) == len(theirs) and _point_numbers(ours) == _point_numbers(theirs) and not is_diagonal:
        # NNPDF has renamed its data sets, so the same points may go by other names.
        a = np.sort(list(ours.values()))
        b = np.sort(list(theirs.values()))
        typical = _typical_sizes(ours)[np.argsort(list(ours.values()))]
    else:
        return "they hold different points"
    if is_diagonal:
        is_equal = np.isclose(np.abs(a), np.abs(b), _RELATIVE_ROUNDING, _EIGENMODE_ROUNDING)
    else:
        is_equal = np.isclose(a, b, _RELATIVE_ROUNDING, _POINT_ROUNDING * typical)
    return None if is_equal.all() else f"{np.sum(~is_equal)} of {len(a)} values differ"


def _typical_sizes(rows: dict[tuple[str, ...], float]) -> Array:
    """[row]: the median size of the values in its data set. Those of one fit span ten powers of ten."""
    by_data_set: dict[tuple[str, ...], list[float]] = {}
    for name, value in rows.items():
        by_data_set.setdefault(name[:-1], []).append(abs(value))
    medians = {data_set: np.median(sizes) for data_set, sizes in by_data_set.items()}
    return np.array([medians[name[:-1]] for name in rows])


def _point_numbers(rows: dict[tuple[str, ...], float]) -> list[tuple[str, ...]]:
    return sorted(name[-1:] for name in rows)


def _compared(files: InputFiles, parts: list[tuple[int, str]]) -> Comparison:
    """`files` holds both fits' copies of each part of a replica. One that cannot be understood shows nothing."""
    agreeing: set[int] = set()
    for replica, part in parts:
        first, second = (files.read(f"{side}/{replica}/{part}") for side in "ab")
        if first == second and b"\n" in first.strip() and first.rstrip()[-1:].isdigit():
            difference = None  # the usual case, in which parsing would take most of the time
        else:
            ours = _rows(first)
            theirs = _rows(second)
            if ours is None or theirs is None:
                if first != second:  # a fit with no validation points saves an empty table
                    path = files.paths[f"{'a' if ours is None else 'b'}/{replica}/{part}"]
                    log.warning(f"{path} is not a table of pseudodata as n3fit saves it, so it was not compared.")
                continue
            difference = _difference(ours, theirs)
        if difference:
            name = files.paths[f"a/{replica}/{part}"].name
            return Comparison(frozenset(agreeing), f"in replica_{replica}/{name} {difference}")
        if part == _TRAINING:
            agreeing.add(replica)
    return Comparison(frozenset(agreeing))


def compare(first: Path, second: Path, replicas: Iterable[int]) -> Comparison:
    """All the pseudodata that two fits' folders both hold for these data replicas."""
    parts = []
    paths = {}
    for replica in replicas:
        ours = _saved_files(first, replica)
        theirs = _saved_files(second, replica) if ours else {}
        for part in sorted(ours.keys() & theirs.keys()):
            parts.append((replica, part))
            paths[f"a/{replica}/{part}"] = ours[part]
            paths[f"b/{replica}/{part}"] = theirs[part]
    files = InputFiles("file", "pseudodata", paths)
    return memo.results.remember((files.fingerprint, "pseudodata"), lambda: _compared(files, parts))
