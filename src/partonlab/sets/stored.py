"""A set whose members are files."""

import copy
from abc import abstractmethod
from collections.abc import Iterator, Sequence
from pathlib import Path

from partonlab.arrays import Array
from partonlab.files import InputFiles
from partonlab.seeds import digest
from partonlab.sets.base import PdfSet, Request
from partonlab.sets.lhapdf.faults import reading
from partonlab.sets.lhapdf.layout import Evaluator, Layout
from partonlab.sets.scanning import Clipping, Scanner

__all__ = ["StoredSet", "reading"]

# For more than this share of the members it pays to read them all, since other tasks will want them all.
_MOST = 2 / 3


class StoredSet(PdfSet):
    """A subclass says how to read one member's table; a Scanner reads them all and interpolates."""

    files: InputFiles
    layout: Layout  # of the first file
    member_files: list[str]
    clipping = Clipping.AFTER_INTERPOLATION

    @abstractmethod
    def read_knots(self, member: int, scales: tuple[float, ...]) -> tuple[Evaluator, Array]:
        """A member's rules, and its table [Q knot, flavour, x knot] at the knots that `Evaluator.plan` asks for."""

    def path_of(self, member: int) -> Path:
        """The file that holds a member."""
        return self.files.paths[self.member_files[member]]

    def scanner(self) -> Scanner:
        """What evaluates all the files."""
        paths = [self.files.paths[name] for name in self.member_files]
        return Scanner(self.files.fingerprint, paths, self.read_knots, self.layout, self.clipping)

    def scan_members(
        self, members: list[int], layout: Layout, codes: Sequence[int], requests: Sequence[Request]
    ) -> Iterator[Array]:
        """x·f as [member, flavour, x] of only these members, which share `layout`, anywhere on its knots."""
        is_most = len(members) > _MOST * len(self.member_files)
        if is_most and len(self.own_layouts()) == 1:
            return (values[members] for values in self.scanner().scan(codes, requests, False))

        def read_knots(position: int, scales: tuple[float, ...]) -> tuple[Evaluator, Array]:
            return self.read_knots(members[position], scales)

        paths = [self.path_of(member) for member in members]
        scanner = Scanner(digest(self.files.fingerprint, members), paths, read_knots, layout, self.clipping)
        return scanner.scan(codes, requests, False)

    def own_layouts(self) -> list[Layout]:
        return list(dict.fromkeys(evaluator.layout for evaluator in self.scanner().rules()))

    def clipped_on_knots(self) -> PdfSet:
        if not self.is_clipped or self.has_other_interpolator:
            return self
        linear = copy.copy(self)
        linear.clipping = Clipping.ON_KNOTS
        linear.fingerprint = digest(self.fingerprint, "clipped on knots")
        return linear

    def scan(self, codes: Sequence[int], requests: Sequence[Request], extrapolate: bool = False) -> Iterator[Array]:
        return self.scan_files(codes, requests, extrapolate, None)

    def scan_files(
        self, codes: Sequence[int], requests: Sequence[Request], extrapolate: bool, sums: Array | None
    ) -> Iterator[Array]:
        """`Scanner.scan` of all the files, for requests that the set as a whole can meet."""
        for x, q in requests:
            self.domain.require(self.name, x, q, extrapolate)
        return self.scanner().scan(codes, requests, extrapolate, sums)
