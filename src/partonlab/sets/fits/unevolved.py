"""An n3fit fit that has only its exportgrids, at the one scale where it was fitted."""

import math
import re
from collections.abc import Iterable, Iterator, Sequence
from functools import lru_cache
from pathlib import Path

import numpy as np

from partonlab.arrays import Array
from partonlab.errors import InputError
from partonlab.files import InputFiles
from partonlab.seeds import digest
from partonlab.sets.base import Request
from partonlab.sets.coupling import Couplings
from partonlab.sets.fits.provenance import FIT_RUNCARD, fit_provenance
from partonlab.sets.lhapdf.grid_set import replica_number
from partonlab.sets.lhapdf.info import FileFault, number, numbers, parse_info, reading
from partonlab.sets.lhapdf.interpolation import Evaluator, Layout
from partonlab.sets.stored import StoredSet
from partonlab.statistics.uncertainty import ErrorModel

# The PDG code of each of an exportgrid's labels.
_QUARKS = {"D": 1, "U": 2, "S": 3, "C": 4, "B": 5, "T": 6}
_ANTIQUARKS = {f"{quark}BAR": -code for quark, code in _QUARKS.items()}
_CODES = {"GLUON": 21, "PHT": 22, **_QUARKS, **_ANTIQUARKS}
_FEWEST_KNOTS = 4  # for cubic interpolation in x
# Rows in YAML's flow style, as n3fit writes them, are parsed 20 times faster by NumPy than by YAML.
_FLOW_TABLE = re.compile(rb"^pdfgrid:\s*((?:-\s*\[[^\]]*\]\s*)+)", re.MULTILINE)
_ROW = re.compile(rb"\[([^\]]*)\]")


@lru_cache(maxsize=16)
def _layout(x: tuple[float, ...], q20: float, labels: tuple[str, ...]) -> Layout:
    """The knots of an exportgrid. All replicas of a fit have the same, and so share one object."""
    if len(x) < _FEWEST_KNOTS or x[0] <= 0 or list(x) != sorted(x) or q20 <= 0 or not set(labels) <= _CODES.keys():
        raise FileFault("its xgrid, q20 or labels are not those of an exportgrid")
    return Layout(np.array(x), np.array([math.sqrt(q20)]), tuple(_CODES[label] for label in labels))


def _parse(content: bytes) -> tuple[Layout, Array, float | None]:
    """An exportgrid's knots, its x·f as [flavour, x], and the number of its replica if it gives one."""
    flow = _FLOW_TABLE.search(content)
    keys = parse_info(content[: flow.start()] + content[flow.end() :] if flow else content)
    labels = tuple(map(str, keys.get("labels", ())))
    layout = _layout(tuple(numbers(keys, "xgrid")), number(keys, "q20") or 0, labels)
    try:
        rows = [row.split(b",") for row in _ROW.findall(flow[1])] if flow else keys.get("pdfgrid", [])
        table = np.array(rows, dtype=float)
    except (ValueError, TypeError):
        table = np.empty(0)
    if table.shape != (len(layout.x), len(labels)) or not np.isfinite(table).all():
        raise FileFault(f"its pdfgrid should hold {len(layout.x)} rows of {len(labels)} finite numbers")
    return layout, table.T, number(keys, "replica")


def _exportgrids(replicas: Iterable[Path], are_links: bool) -> dict[int, Path]:
    """The exportgrid of each data replica. postfit's links must all lead to one; a fit that crashed leaves none."""
    found = {}
    for replica in replicas:
        grids = [path for path in replica.glob("*.exportgrid") if not path.name.startswith(".")]
        number = replica_number(replica.resolve() if are_links else replica)
        if grids and number is not None:
            found[number] = grids[0]
        elif are_links:
            raise InputError(f"{replica} should be a link to a folder nnfit/replica_N with an exportgrid.")
    return found


class UnevolvedFit(StoredSet):
    """Its replicas are those that postfit kept or, before postfit, all that finished. Member 0 is their mean."""

    def __init__(self, folder: Path, request: str, hashing: bool = False) -> None:
        self.name = self.label = folder.name
        passed = list(folder.glob("postfit/replica_*"))
        self.is_vetted = bool(passed)
        found = _exportgrids(passed or folder.glob("nnfit/replica_*"), are_links=self.is_vetted)
        if not found:
            raise InputError(f"{folder} has neither a set in postfit/ nor any nnfit/replica_N/*.exportgrid.")
        self._numbers = sorted(found)
        paths = {f"replica_{number}/{found[number].name}": found[number] for number in self._numbers}
        self.member_files = list(paths)
        if (folder / FIT_RUNCARD).exists():
            paths[FIT_RUNCARD] = folder / FIT_RUNCARD
        self.files = InputFiles("set", request, paths, hashing)
        with reading(self.path_of(0)):
            self.layout = _parse(self.files.read(self.member_files[0]))[0]
        self.domain = self.layout.domain
        self.flavours = self.layout.codes
        self.info = {}
        self.kind = "replicas"
        self.size = len(found)
        self.provenance = fit_provenance(self.files)
        self.fingerprint = self.files.fingerprint
        network_seed = self.provenance and [seed for seed in self.provenance.seeds if seed.startswith("nnseed=")]
        self.identity = digest(self._numbers, network_seed)

    @property
    def errors(self) -> ErrorModel:
        """Equally weighted replicas."""
        return ErrorModel("replicas", len(self._numbers))

    def read_knots(self, member: int, scales: tuple[float, ...]) -> tuple[Evaluator, Array]:
        """The one table of a replica. Here `member` counts from the first replica, since no file holds their mean."""
        layout, table, number = _parse(self.files.read(self.member_files[member]))
        if number not in (None, self._numbers[member]):
            raise FileFault(f"it says replica: {number:g} but lies in replica_{self._numbers[member]}")
        return Evaluator(layout), table[None]

    def scan(self, codes: Sequence[int], requests: Sequence[Request], extrapolate: bool = False) -> Iterator[Array]:
        """The replicas' values, with their mean put first as member 0."""
        for replicas in super().scan(codes, requests, extrapolate):
            yield np.concatenate([replicas.mean(axis=0, keepdims=True), replicas])

    def couplings(self) -> Couplings:
        """Refused: exportgrids hold no α_s."""
        raise InputError(f"{self.name} is not evolved, so it has no α_s. Run evolven3fit and postfit.")

    def recorded_replicas(self) -> Array | None:
        """The N of each replica's folder nnfit/replica_N."""
        return np.array(self._numbers)
