"""The headers of a stored set's members, and the α_s that they and the .info file declare."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from partonlab import memo
from partonlab.errors import InputError
from partonlab.files import InputFiles
from partonlab.sets.coupling import Couplings, MemberCoupling, contradicting_value, member_coupling
from partonlab.sets.lhapdf import info as header
from partonlab.sets.lhapdf.faults import FileFault, reading
from partonlab.sets.lhapdf.member_file import SEPARATOR, split_header

_COUPLING_KEYS = ("AlphaS_MZ", "AlphaS_Qs", "AlphaS_Vals")
_HEADER_BYTES = (1024, 16_384, -1)  # most members' headers end within the first, and one with α_s within the second


@dataclass(frozen=True)
class MemberHeaders:
    """LHAPDF looks a key up in a member's own header, and then in the set's."""

    files: InputFiles
    info_file: str
    member_files: Sequence[str]
    set_keys: header.Info
    first_variation: int  # the member after the last replica or error member

    def all_own(self) -> list[header.Info]:
        """Each member's own keys."""
        members = range(len(self.member_files))
        return memo.results.remember((self.files.fingerprint, "headers"), lambda: [self.own(each) for each in members])

    def own(self, member: int) -> header.Info:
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
        shared = header.word(self.set_keys, key, default)
        return {header.word(keys, key, shared) for keys in self.all_own()}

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

    def _coupling_keys(self, member: int) -> tuple[str, header.Info]:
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
