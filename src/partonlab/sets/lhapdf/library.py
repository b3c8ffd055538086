"""Evaluation through the LHAPDF library itself."""

import importlib.util
import sys
import tempfile
import threading
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from itertools import pairwise
from pathlib import Path
from typing import Any

import numpy as np

from partonlab import memo
from partonlab.arrays import Array
from partonlab.errors import InputError
from partonlab.files import InputFiles
from partonlab.sets.coupling import Z_MASS, Couplings
from partonlab.sets.lhapdf.interpolation import Domain

# A tabulated coupling goes this factor beyond the set's largest Q, for variations of the renormalisation scale.
_HEADROOM = 4
_FEWEST_KNOTS = 12
_KNOTS_PER_LOG_LOG = 200
_LAMBDA = 0.1  # GeV; it only spaces the knots
_INSIDE = 1e-12  # the ends of a block are evaluated this far inside it

_loaded = memo.Memo(4_000_000_000)
_MEMORY_PER_FILE_BYTE = 3  # LHAPDF holds five doubles for each number, which a file writes in about 15 characters
_search_path_lock = threading.Lock()


def require(reason: str) -> None:
    """Refuse, giving `reason`, if the library is not installed."""
    if importlib.util.find_spec("lhapdf") is None:
        raise InputError(
            f"{reason}, which needs the LHAPDF library with its Python bindings. Install `lhapdf` from conda-forge.",
            "backend",
        )


@contextmanager
def _reported(files: InputFiles) -> Iterator[None]:
    """Turn the library's errors into ours."""
    try:
        yield
    except RuntimeError as error:
        raise InputError(f"LHAPDF cannot evaluate {files.request}: {error}.") from None


def _members(files: InputFiles, member_files: Sequence[str]) -> list[Any]:
    """The library's PDF object for each member."""
    import lhapdf

    def load() -> list[Any]:
        # LHAPDF finds and caches sets by name alone, so this set gets a name that no other can have.
        alias = f"partonlab_{files.fingerprint[:24]}"
        with _search_path_lock, tempfile.TemporaryDirectory() as scratch:
            folder = Path(scratch, alias)
            folder.mkdir()
            info = next(path for name, path in files.paths.items() if name.endswith(".info"))
            (folder / f"{alias}.info").symlink_to(info.resolve())
            for member, name in enumerate(member_files):
                (folder / f"{alias}_{member:04d}.dat").symlink_to(files.paths[name].resolve())
            paths = lhapdf.paths()
            lhapdf.setPaths([scratch, *paths, *(f"{prefix}/share/LHAPDF" for prefix in (sys.prefix, sys.base_prefix))])
            verbosity = lhapdf.verbosity()
            lhapdf.setVerbosity(0)
            try:
                # mkPDFs would abort the process on an error that mkPDF raises.
                return [lhapdf.mkPDF(alias, member) for member in range(len(member_files))]
            finally:
                lhapdf.setPaths(paths)
                lhapdf.setVerbosity(verbosity)

    return _loaded.remember(files.fingerprint, load, _MEMORY_PER_FILE_BYTE * files.total_bytes)


def values(files: InputFiles, member_files: Sequence[str], codes: Sequence[int], x: Array, q: float) -> Array:
    """x·f as [member, flavour, x]."""
    points = x.tolist()
    scales = [q] * len(x)
    with _reported(files):
        found = [pdf.xfxQ(list(codes), points, scales) for pdf in _members(files, member_files)]
    return np.reshape(found, (len(found), len(x), len(codes))).swapaxes(1, 2)


def alphas(files: InputFiles, member_files: Sequence[str], scales: Sequence[float]) -> Array:
    """α_s as [member, scale]."""
    with _reported(files):
        return np.array([[pdf.alphasQ(q) for q in scales] for pdf in _members(files, member_files)])


def tabulated_couplings(files: InputFiles, member_files: Sequence[str], domain: Domain) -> Couplings:
    """A table, for derived and written sets, of a coupling that LHAPDF computes from a formula.

    The formula has a kink or a step wherever a quark becomes active, so a block of the table starts there.
    """
    highest = _HEADROOM * domain.qmax
    with _reported(files):
        members = _members(files, member_files)
        switches = {pdf.quarkMass(code) for pdf in members for code in range(1, 7)}
        switches |= {pdf.quarkThreshold(code) for pdf in members for code in range(1, 7)}
    edges = [domain.qmin, *sorted(q for q in switches if domain.qmin < q < highest), highest]
    knots: list[float] = []
    scales: list[float] = []
    for low, high in pairwise(edges):
        # Even steps in ln ln(Q/Λ) follow the running.
        count = _FEWEST_KNOTS + int(_KNOTS_PER_LOG_LOG * np.log(np.log(high / _LAMBDA) / np.log(low / _LAMBDA)))
        inner = _LAMBDA * np.exp(np.geomspace(np.log(low / _LAMBDA), np.log(high / _LAMBDA), count)[1:-1])
        knots += [low, *inner.tolist(), high]
        scales += [low * (1 + _INSIDE), *inner.tolist(), high * (1 - _INSIDE)]
    table = alphas(files, member_files, [*scales, Z_MASS])
    return Couplings((tuple(knots),) * len(table), tuple(table[:, :-1]), table[:, -1])
