"""An LHAPDF set: a folder with NAME.info and NAME_0000.dat onward."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

import numpy as np

from partonlab import limits, memo
from partonlab.arrays import Array
from partonlab.errors import InputError
from partonlab.files import InputFiles, sha256
from partonlab.seeds import digest
from partonlab.sets.base import Request, sum_matrix
from partonlab.sets.coupling import Couplings, MemberCoupling, contradicting_value, member_coupling
from partonlab.sets.fits.provenance import FIT_RUNCARD, Provenance, fit_provenance
from partonlab.sets.lhapdf import library
from partonlab.sets.lhapdf.info import (
    NOTICES_KEY,
    SET_WIDE_KEYS,
    FileFault,
    Info,
    error_model,
    has_known_error_type,
    number,
    parse_info,
    reading,
    texts,
    word,
)
from partonlab.sets.lhapdf.interpolation import Evaluator
from partonlab.sets.lhapdf.member_file import SEPARATOR, MemberFile, split_header
from partonlab.sets.stored import Clipping, StoredSet
from partonlab.statistics.uncertainty import ErrorModel

# --- The headers of a stored set's members, and the α_s that they and the .info file declare.


_COUPLING_KEYS = ("AlphaS_MZ", "AlphaS_Qs", "AlphaS_Vals")
_HEADER_BYTES = (1024, 16_384, -1)  # most members' headers end within the first, and one with α_s within the second


@dataclass(frozen=True)
class MemberHeaders:
    """LHAPDF looks a key up in a member's own header, and then in the set's."""

    files: InputFiles
    info_file: str
    member_files: Sequence[str]
    set_keys: Info
    first_variation: int  # the member after the last replica or error member

    def all_own(self) -> list[Info]:
        """Each member's own keys."""
        members = range(len(self.member_files))
        return memo.results.remember((self.files.fingerprint, "headers"), lambda: [self.own(each) for each in members])

    def own(self, member: int) -> Info:
        """A member's own keys, from the start of its file if they end there."""
        name = self.member_files[member]
        for size in _HEADER_BYTES:
            content = self.files.start(name, size)
            if SEPARATOR.search(content):
                break
        with reading(self.files.paths[name]):
            keys, _ = split_header(content)
        return keys

    def words(self, key: str, default: str) -> set[str]:
        """The values, in lower case, that a key has among the members."""
        shared = word(self.set_keys, key, default)
        return {word(keys, key, shared) for keys in self.all_own()}

    def couplings(self) -> Couplings:
        """Each member's table of α_s."""
        return memo.results.remember((self.files.fingerprint, "couplings"), self._read_couplings)

    def _read_couplings(self) -> Couplings:
        """A variation's broken table becomes NaN, so that the other members can be used."""
        tables: dict[str, MemberCoupling] = {}  # by the member's own keys, most often none
        found: list[MemberCoupling] = []
        for member, keys in enumerate(self.all_own()):
            own = repr([keys.get(key) for key in _COUPLING_KEYS])
            if own not in tables:
                try:
                    tables[own] = self.coupling_of(member)
                except InputError:
                    if member < self.first_variation:
                        raise
                    knots, values, _ = found[0]
                    tables[own] = (knots, np.full_like(values, np.nan), np.nan)
            found.append(tables[own])
        all_knots, all_values, at_z = zip(*found, strict=True)
        return Couplings(all_knots, all_values, np.array(at_z))

    def coupling_of(self, member: int) -> MemberCoupling:
        """A member's α_s. An error names the file that holds the table."""
        file, keys = self._coupling_keys(member)
        with reading(self.files.paths[file]):
            return member_coupling(keys)

    def _coupling_keys(self, member: int) -> tuple[str, Info]:
        """The name of the file that declares a member's α_s, and the keys that apply to the member."""
        own = self.own(member)
        keys = {**self.set_keys, **own}
        if "AlphaS_Vals" in own and "AlphaS_MZ" not in own:
            central_values = self.own(0).get("AlphaS_Vals", self.set_keys.get("AlphaS_Vals"))
            if own["AlphaS_Vals"] != central_values:
                keys.pop("AlphaS_MZ", None)  # it is the central member's
        return self.member_files[member] if own.keys() & _COUPLING_KEYS else self.info_file, keys

    def coupling_notices(self, name: str) -> list[str]:
        """What is wrong with the α_s of member 0 or of a variation. Reports travel, so these hold no path."""
        found = []
        for member in (0, *range(self.first_variation, len(self.member_files))):
            file, keys = self._coupling_keys(member)
            owner = f"Member {member} of {name}" if member else name
            try:
                member_coupling(keys)
            except FileFault as fault:
                found.append(f"{owner} has no usable α_s. In {file}, {fault.message}.")
                if member == 0:
                    break
                continue
            tabulated = contradicting_value(keys)
            if tabulated is not None and (member == 0 or file != self.info_file):
                found.append(
                    f"{owner} declares AlphaS_MZ: {keys['AlphaS_MZ']}, but its table of α_s gives {tabulated:.4f} at "
                    "M_Z. As in LHAPDF, the table is used."
                )
        return found


# --- The set.

# The least x·f that LHAPDF gives, for each value of ForcePositive.
_FLOORS = {"0": None, "false": None, "1": 0.0, "true": 0.0, "2": 1e-10}
_HEADER_ROUNDING = 1e-2  # a header may give QMax to three digits


def _info_path(folder: Path) -> Path:
    """The set's .info file. The only one in a folder serves, so that a folder may be renamed."""
    named = folder / f"{folder.name}.info"
    others = [path for path in folder.glob("*.info") if not path.name.startswith(".")]
    return others[0] if len(others) == 1 else named


class GridSet(StoredSet):
    """Opening it reads the .info file and member 0; the other members are read when values are asked for."""

    def __init__(self, folder: Path, request: str, hashing: bool = False, backend: str = "numpy") -> None:
        info_path = _info_path(folder)
        self.info_path = info_path
        self.name = self.label = info_path.stem
        with reading(info_path):
            self.set_keys = parse_info(InputFiles("set", request, {"": info_path}).read(""))
            members = number(self.set_keys, "NumMembers")
            if members is None or not members.is_integer() or not 1 <= members <= limits.MEMBERS + 1:
                raise FileFault(f"NumMembers must be a whole number from 1 to {limits.MEMBERS + 1}")
            self._errors = error_model(self.set_keys, int(members))
        self.member_files = [f"{self.name}_{member:04d}.dat" for member in range(int(members))]
        paths = {info_path.name: info_path} | {name: folder / name for name in self.member_files}
        # A fit's set lies in FIT/postfit/FIT, and LHAPDF's folders often link there.
        postfit = folder.resolve().parent
        if postfit.name == "postfit" and (postfit.parent / FIT_RUNCARD).exists():
            paths[FIT_RUNCARD] = postfit.parent / FIT_RUNCARD
        self.files = InputFiles("set", request, paths, hashing)
        self.headers = MemberHeaders(
            self.files, info_path.name, self.member_files, self.set_keys, self._errors.count + 1
        )

        with reading(self.path_of(0)):
            first = MemberFile(self.files.read(self.member_files[0]))
        self.layout = first.layout
        self.domain = first.layout.domain
        self.flavours = tuple(first.layout.column_of)
        self.kind = self._errors.kind
        self.size = self._errors.count
        if self.kind == "unknown" and has_known_error_type(self.set_keys):
            error_type = self.set_keys["ErrorType"]
            self.kind_unknown_because = f"NumMembers: {self.members} does not fit ErrorType: {error_type}"
        keys = {**self.set_keys, **first.header}
        # Some sets give their masses, order or α_s in each member's header. Member 0 speaks for the set.
        self.info = {**keys, **{key: self.set_keys[key] for key in SET_WIDE_KEYS if key in self.set_keys}}
        self.provenance = fit_provenance(self.files) or Provenance.from_info(self.info)
        self.has_other_interpolator = word(keys, "Interpolator", "logcubic") != "logcubic"
        self.uses_library = backend == "lhapdf" or self.has_other_interpolator
        if self.has_other_interpolator:
            library.require(f"{self.name} asks for `Interpolator: {keys['Interpolator']}`")
        elif self.uses_library:
            library.require("`backend: lhapdf` was asked for")
        self.fingerprint = digest(self.files.fingerprint, self.uses_library)
        self.identity = digest(self.info.get("SetDesc"), self.kind, self.size, self.layout.q.tolist())
        if self.kind in ("hessian", "symmhessian"):
            self.identity = digest(self.identity, self._content_digest())

    def _content_digest(self) -> str:
        """Tells apart Hessian sets with equal headers, so that their replicas come from different random draws.

        It goes by the numbers of member 0 and of the first and last error members, not by how they are printed.
        """
        tables = []
        for member in sorted({0, min(1, self._errors.count), self._errors.count}):
            with reading(self.path_of(member)):
                file = MemberFile(self.files.read(self.member_files[member]))
                table = file.rows(np.array([len(file.layout.q) // 2]))
            tables.append(sha256(np.ascontiguousarray(table + 0.0, "<f4").tobytes()))
        return digest(tables)

    @property
    def errors(self) -> ErrorModel:
        return self._errors

    @property
    def members(self) -> int:
        return len(self.member_files)

    @cached_property
    def _has_floor(self) -> bool:
        """Whether any member sets ForcePositive."""
        return any(_FLOORS.get(word) is not None for word in self.headers.words("ForcePositive", "0"))

    @property
    def is_clipped(self) -> bool:
        return self.clipping is Clipping.AFTER_INTERPOLATION and self._has_floor

    def scan(self, codes: Sequence[int], requests: Sequence[Request], extrapolate: bool = False) -> Iterator[Array]:
        # With the library too, our reader goes first: LHAPDF does not notice every kind of damage.
        ours = self.scan_files(codes, requests, extrapolate, None)
        for (x, q), values in zip(requests, ours, strict=True):
            if self._asks_library():
                tabulated = ~self.domain.is_above_last_knot(x)
                values[..., tabulated] = library.values(self.files, self.member_files, codes, x[tabulated], q)
            yield values

    def scan_sums(
        self, sums: Sequence[Sequence[int]], requests: Sequence[Request], extrapolate: bool = False
    ) -> Iterator[Array]:
        if self._asks_library():
            return super().scan_sums(sums, requests, extrapolate)
        codes, matrix = sum_matrix(sums)
        return self.scan_files(codes, requests, extrapolate, matrix)

    def _asks_library(self) -> bool:
        """The library can clip only after interpolating."""
        return self.uses_library and self.clipping is Clipping.AFTER_INTERPOLATION

    def open_member(self, member: int) -> tuple[MemberFile, Evaluator]:
        """A member's file, and the rules that its header and the set's give for evaluating it."""
        file = MemberFile(self.files.read(self.member_files[member]))
        keys = {**self.set_keys, **file.header}
        if file.layout != self.layout:
            self._compare_with_first(member, file)
        # Others' headers often give a range that is not the knots', but ours do not, and our members' knots may differ.
        if keys.get("WrittenBy") == "partonlab" and file.layout.domain.qmax < (number(keys, "QMax") or 0):
            raise FileFault(f"it is cut short: its last Q block ends below QMax: {keys['QMax']}")
        if word(keys, "Format", "lhagrid1") != "lhagrid1":
            raise FileFault(f"its Format is {keys['Format']}, not lhagrid1")
        if word(keys, "Interpolator", "logcubic") != "logcubic" and not self.uses_library:
            raise FileFault(f"it asks for `Interpolator: {keys['Interpolator']}`, which needs `backend: lhapdf`")
        positivity = word(keys, "ForcePositive", "0")
        if positivity not in _FLOORS:
            raise FileFault("ForcePositive must be 0, 1 or 2")
        return file, Evaluator(file.layout, word(keys, "Extrapolator", "continuation"), _FLOORS[positivity])

    def _compare_with_first(self, member: int, file: MemberFile) -> None:
        """Members may differ in knots and flavours, but two differences mean damage unless a header declares them."""
        layout = file.layout
        has_own_flavours = "Flavors" in file.header or member > self._errors.count
        if layout.column_of.keys() != self.layout.column_of.keys() and not has_own_flavours:
            raise FileFault(f"its flavours are not those of {self.path_of(0)}")
        is_shorter = len(layout.q) < len(self.layout.q)
        shorter, longer = (layout.q, self.layout.q) if is_shorter else (self.layout.q, layout.q)
        if len(shorter) < len(longer) and np.array_equal(shorter, longer[: len(shorter)]):
            declared = number({**self.set_keys, **file.header} if is_shorter else self.info, "QMax")
            if declared is None or not np.isclose(declared, shorter[-1], rtol=_HEADER_ROUNDING):
                raise FileFault(f"it or {self.path_of(0)} is cut short: one has only the first Q blocks of the other")

    def read_knots(self, member: int, scales: tuple[float, ...]) -> tuple[Evaluator, Array]:
        file, evaluator = self.open_member(member)
        needed, _ = evaluator.plan(scales)
        return evaluator, file.rows(needed)

    def _is_tabulated(self) -> bool:
        """Whether every member's α_s is a table, and none a formula."""
        return self.headers.words("AlphaS_Type", "analytic") == {"ipol"}

    def couplings(self) -> Couplings:
        if not self._is_tabulated():
            library.require(f"{self.name} has no α_s table (`AlphaS_Type: ipol`)")
            return library.tabulated_couplings(self.files, self.member_files, self.domain)
        return self.headers.couplings()

    def alphas(self, scales: Sequence[float], extrapolate: bool = True) -> Array:
        if not self._is_tabulated():
            library.require(f"{self.name} has no α_s table (`AlphaS_Type: ipol`)")
            return library.alphas(self.files, self.member_files, scales)
        ours = super().alphas(scales, extrapolate)
        return library.alphas(self.files, self.member_files, scales) if self.uses_library else ours

    def notices(self) -> list[str]:
        is_tabulated = word(self.info, "AlphaS_Type", "analytic") == "ipol"
        found = self.headers.coupling_notices(self.name) if is_tabulated else []
        if self.kind == "unknown" and has_known_error_type(self.set_keys):
            found.append(f"{self.name} has values but no uncertainty: {self.kind_unknown_because}.")
        found += texts(self.info, NOTICES_KEY)
        surplus = self._surplus_files()
        if surplus:
            names = surplus[0] if len(surplus) == 1 else f"{surplus[0]} to {surplus[-1]}"
            found.append(
                f"{self.name} has {self.members + len(surplus)} member files, but its header says NumMembers: "
                f"{self.members}. As in LHAPDF, the rest ({names}) are ignored."
            )
        return found

    def _surplus_files(self) -> list[str]:
        """The names of the member files beyond NumMembers."""
        pattern = re.compile(rf"{re.escape(self.name)}_(\d{{4,5}})\.dat")
        matches = (pattern.fullmatch(path.name) for path in self.info_path.parent.iterdir())
        return sorted(match[0] for match in matches if match and int(match[1]) >= self.members)

    def recorded_replicas(self) -> Array | None:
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
            declared = number(self.headers.all_own()[member], "FromMCReplica")
            if declared is not None and linked not in (None, declared):
                raise FileFault(f"it says FromMCReplica: {declared:g} but links to replica_{linked}")
        return linked if declared is None else int(declared)


def replica_number(folder: Path) -> int | None:
    """N, for a folder nnfit/replica_N."""
    match = re.fullmatch(r"replica_(\d+)", folder.name)
    return int(match[1]) if match and folder.parent.name == "nnfit" else None
