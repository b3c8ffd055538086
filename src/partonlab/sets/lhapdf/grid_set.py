"""An LHAPDF set: a folder with NAME.info and NAME_0000.dat onward."""

import re
from collections.abc import Iterator, Sequence
from pathlib import Path

import numpy as np

from partonlab import limits, memo
from partonlab.arrays import Array
from partonlab.errors import InputError
from partonlab.files import InputFiles
from partonlab.seeds import digest
from partonlab.sets.base import Request
from partonlab.sets.coupling import Couplings
from partonlab.sets.fits.provenance import Provenance
from partonlab.sets.lhapdf import info as header
from partonlab.sets.lhapdf import library
from partonlab.sets.lhapdf.faults import FileFault
from partonlab.sets.lhapdf.layout import Evaluator, Layout
from partonlab.sets.lhapdf.member_file import SEPARATOR, MemberFile, split_header
from partonlab.sets.stored import StoredSet, reading
from partonlab.statistics.uncertainty import ErrorModel

FIT_RUNCARD = "filter.yml"
# The least x·f that LHAPDF gives, for each value of ForcePositive.
_FLOORS = {"0": None, "false": None, "1": 0.0, "true": 0.0, "2": 1e-10}
_HEADER_BYTES = 1024  # most members' headers end within this


def _info_path(folder: Path) -> Path:
    """The set's .info file. The only one in a folder serves, so that a folder may be renamed."""
    named = folder / f"{folder.name}.info"
    others = [path for path in folder.glob("*.info") if not path.name.startswith(".")]
    return others[0] if len(others) == 1 else named


class GridSet(StoredSet):
    """Opening it reads the .info file and member 0; the other members are read when values are asked for."""

    def __init__(self, folder: Path, request: str, hashing: bool = False, backend: str = "numpy") -> None:
        info_path = _info_path(folder)
        self.name = self.label = info_path.stem
        with reading(info_path):
            self.info = header.parse_info(InputFiles("set", request, {"": info_path}).read(""))
            members = header.number(self.info, "NumMembers")
            if members is None or not members.is_integer() or not 1 <= members <= limits.MEMBERS + 1:
                raise FileFault(f"NumMembers must be a whole number from 1 to {limits.MEMBERS + 1}")
            self._errors = header.error_model(self.info, int(members))
        self.member_files = [f"{self.name}_{member:04d}.dat" for member in range(int(members))]
        paths = {info_path.name: info_path} | {name: folder / name for name in self.member_files}
        # A fit's set lies in FIT/postfit/FIT, and LHAPDF's folders often link there.
        postfit = folder.resolve().parent
        if postfit.name == "postfit" and (postfit.parent / FIT_RUNCARD).exists():
            paths[FIT_RUNCARD] = postfit.parent / FIT_RUNCARD
        self.files = InputFiles("set", request, paths, hashing)

        with reading(self.path_of(0)):
            first = MemberFile(self.files.read(self.member_files[0]))
        self.layout = first.layout
        self.domain = first.layout.domain
        self.flavours = tuple(first.layout.column_of)
        self.kind = self._errors.kind
        self.size = self._errors.count
        self.provenance = fit_provenance(self.files) or Provenance.from_info(self.info)
        keys = {**self.info, **first.header}
        self.is_clipped = _FLOORS.get(header.word(keys, "ForcePositive", "0")) is not None
        self.has_other_interpolator = header.word(keys, "Interpolator", "logcubic") != "logcubic"
        self.uses_library = backend == "lhapdf" or self.has_other_interpolator
        if self.has_other_interpolator:
            library.require(f"{self.name} asks for `Interpolator: {keys['Interpolator']}`")
        elif self.uses_library:
            library.require("`backend: lhapdf` was asked for")
        self.fingerprint = digest(self.files.fingerprint, self.uses_library)
        self.identity = digest(self.info.get("SetDesc"), self.kind, self.size, self.layout.q.tolist())

    @property
    def errors(self) -> ErrorModel:
        return self._errors

    @property
    def members(self) -> int:
        return len(self.member_files)

    def scan(self, codes: Sequence[int], requests: Sequence[Request], extrapolate: bool = False) -> Iterator[Array]:
        # With the library too, our reader goes first: LHAPDF does not notice every kind of damage.
        ours = super().scan(codes, requests, extrapolate)
        for (x, q), values in zip(requests, ours, strict=True):
            yield library.values(self.files, self.member_files, codes, x, q) if self.uses_library else values

    def _open(self, member: int) -> tuple[MemberFile, Evaluator]:
        """A member's file, and the rules that its header and the set's give for evaluating it."""
        file = MemberFile(self.files.read(self.member_files[member]))
        if file.layout is not self.layout:
            self._compare_with_first(file.layout)
        keys = {**self.info, **file.header}
        if header.word(keys, "Format", "lhagrid1") != "lhagrid1":
            raise FileFault(f"its Format is {keys['Format']}, not lhagrid1")
        if header.word(keys, "Interpolator", "logcubic") != "logcubic" and not self.uses_library:
            raise FileFault(f"it asks for `Interpolator: {keys['Interpolator']}`, which needs `backend: lhapdf`")
        positivity = header.word(keys, "ForcePositive", "0")
        if positivity not in _FLOORS:
            raise FileFault("ForcePositive must be 0, 1 or 2")
        return file, Evaluator(file.layout, header.word(keys, "Extrapolator", "continuation"), _FLOORS[positivity])

    def _compare_with_first(self, layout: Layout) -> None:
        """Members may have their own knots, but these two differences mean damage."""
        if layout.column_of.keys() != self.layout.column_of.keys():
            raise FileFault(f"its flavours are not those of {self.path_of(0)}")
        shorter, longer = sorted((layout.q, self.layout.q), key=len)
        if len(shorter) < len(longer) and np.array_equal(shorter, longer[: len(shorter)]):
            raise FileFault(f"it or {self.path_of(0)} is cut short: one has only the first Q blocks of the other")

    def read_knots(self, member: int, scales: tuple[float, ...]) -> tuple[Evaluator, Array]:
        file, evaluator = self._open(member)
        needed, _ = evaluator.plan(scales)
        return evaluator, file.rows(needed)

    def member_blocks(self, member: int) -> bytes | None:
        with reading(self.path_of(member)):
            file, evaluator = self._open(member)
        plain = evaluator.floor is None and not self.has_other_interpolator and file.layout.codes == self.flavours
        return file.body if plain else None

    def _headers(self) -> list[header.Info]:
        """Each member's own keys."""
        return memo.results.remember(
            (self.files.fingerprint, "headers"), lambda: [self._read_header(member) for member in range(self.members)]
        )

    def _read_header(self, member: int) -> header.Info:
        """A member's own keys, from the start of its file if they end there."""
        name = self.member_files[member]
        content = self.files.start(name, _HEADER_BYTES)
        if not SEPARATOR.search(content):
            content = self.files.read(name)
        with reading(self.path_of(member)):
            keys, _ = split_header(content)
        return keys

    def _is_tabulated(self) -> bool:
        """Whether every member's α_s is a table, and none a formula."""
        kinds = {keys.get("AlphaS_Type", self.info.get("AlphaS_Type")) for keys in self._headers()}
        return all(str(kind).lower() == "ipol" for kind in kinds)

    def couplings(self) -> Couplings:
        if not self._is_tabulated():
            library.require(f"{self.name} has no α_s table (`AlphaS_Type: ipol`)")
            return library.tabulated_couplings(self.files, self.member_files, self.domain)
        with reading(self.path_of(0).with_name(f"{self.name}.info")):
            return Couplings.declared([{**self.info, **keys} for keys in self._headers()])

    def alphas(self, scales: Sequence[float]) -> Array:
        if self.uses_library or not self._is_tabulated():
            library.require(f"{self.name} has no α_s table (`AlphaS_Type: ipol`)")
            return library.alphas(self.files, self.member_files, scales)
        return super().alphas(scales)

    def data_replicas(self) -> Array | None:
        def read() -> list[int | None]:
            return [self._data_replica(member) for member in range(1, self.errors.count + 1)]

        numbers = memo.results.remember((self.files.fingerprint, "data replicas"), read)
        if all(number is None for number in numbers):
            return None
        if None in numbers:
            path = self.path_of(numbers.index(None) + 1)
            raise InputError(f"{path} has no FromMCReplica, although other members of {self.name} have.")
        return np.array(numbers)

    def _data_replica(self, member: int) -> int | None:
        """The data replica that a member's header names, or that of the fit's folder which its file links to."""
        path = self.path_of(member)
        linked = replica_number(path.readlink().parent) if path.is_symlink() else None
        with reading(path):
            declared = header.number(self._headers()[member], "FromMCReplica")
            if declared is not None and linked not in (None, declared):
                raise FileFault(f"it says FromMCReplica: {declared:g} but links to replica_{linked}")
        return linked if declared is None else int(declared)


def replica_number(folder: Path) -> int | None:
    """N, for a folder nnfit/replica_N."""
    match = re.fullmatch(r"replica_(\d+)", folder.name)
    return int(match[1]) if match and folder.parent.name == "nnfit" else None


def fit_provenance(files: InputFiles) -> Provenance | None:
    """What a fit's runcard says of its data, if that is among the files."""
    if FIT_RUNCARD not in files.paths:
        return None
    with reading(files.paths[FIT_RUNCARD]):
        return Provenance.from_runcard(files.read(FIT_RUNCARD))
