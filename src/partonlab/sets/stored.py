"""A set whose members are files."""

import copy
import math
from abc import abstractmethod
from collections.abc import Callable, Hashable, Iterator, Sequence
from dataclasses import dataclass, field, replace
from enum import Enum, auto
from functools import partial
from pathlib import Path

import numpy as np

from partonlab import memo
from partonlab.arrays import Array
from partonlab.files import InputFiles, in_threads
from partonlab.seeds import digest
from partonlab.sets.base import PdfSet, Request
from partonlab.sets.lhapdf.info import reading
from partonlab.sets.lhapdf.interpolation import Evaluator, Layout

# --- Evaluating many member files at many scales, with each number parsed once and members sharing one matrix product.


# Members are read, remembered and interpolated in batches: enough for the threads, and small enough for their caches.
_FEWEST_BATCHES = 4
_LARGEST_BATCH = 64
# One pass over the files keeps at most this much of their tables.
_PASS_BYTES = 180_000_000
# A scale needs four Q knots, which later scales may share. They are worth keeping for a set no larger than this.
_SMALL_SET_BYTES = 50_000_000


class Clipping(Enum):
    """When a member's ForcePositive is applied."""

    AFTER_INTERPOLATION = auto()  # as in LHAPDF
    ON_KNOTS = auto()  # which keeps interpolation linear in the members


@dataclass(frozen=True)
class _Group:
    """What has been read of those members of a batch that have the same knots and rules."""

    evaluator: Evaluator
    positions: list[int]  # among the scanner's members
    row_of: dict[int, int]  # by flavour code
    by_knot: dict[int, Array] = field(default_factory=dict)  # [member, flavour, x knot] at a Q knot
    by_scale: dict[float, Array] = field(default_factory=dict)  # [member, anchor, flavour, x knot] at a scale

    @property
    def nbytes(self) -> int:
        return sum(table.nbytes for table in (*self.by_knot.values(), *self.by_scale.values()))

    def serves(self, q: float) -> bool:
        """Whether this scale needs nothing more from the files."""
        return q in self.by_scale or all(knot in self.by_knot for knot in self.evaluator.knots_of(q))

    def anchors(self, q: float, rows: list[int]) -> Array:
        """[member, anchor, flavour, x knot] at a scale, for the flavours in `rows`."""
        flavours = slice(None) if rows == list(range(len(self.row_of))) else rows
        if q in self.by_scale:
            return self.by_scale[q][:, :, flavours]
        return self.evaluator.anchors(q, lambda knot: self.by_knot[knot][:, flavours])

    def reduced_to(self, scales: Sequence[float]) -> "_Group":
        """With only the Q knots that these scales need."""
        needed = {knot for q in scales for knot in self.evaluator.knots_of(q)}
        return replace(self, by_knot={knot: table for knot, table in self.by_knot.items() if knot in needed})


@dataclass(frozen=True)
class _Pass:
    """One reading of the files, for some of a scan's requests."""

    requests: Sequence[Request]
    scales: tuple[float, ...]
    keeps_knots: bool  # or else the anchors of the scales, which are smaller when the scales are few


@dataclass(frozen=True)
class Scanner:
    """Evaluates some or all of a set's member files."""

    key: Hashable  # under which what is read is remembered
    paths: Sequence[Path]
    # From a position in `paths` and scales, to the member's rules and its [Q knot, flavour, x knot] for those scales.
    read_knots: Callable[[int, tuple[float, ...]], tuple[Evaluator, Array]]
    typical: Layout  # by which memory is estimated
    clipping: Clipping = Clipping.AFTER_INTERPOLATION

    def rules(self) -> list[Evaluator]:
        """Each member's knots and rules. Every file is looked at, unless an earlier scan has done so."""
        lowest = _Pass((), (self.typical.domain.qmin,), keeps_knots=True)

        def groups_of(batch: range) -> list[_Group]:
            return memo.grids.get(self._key_of(batch)) or self._remembered(lowest, batch)

        by_position = {
            position: group.evaluator
            for groups in in_threads(groups_of, self._batches())
            for group in groups
            for position in group.positions
        }
        return [by_position[position] for position in range(len(self.paths))]

    def scan(
        self, codes: Sequence[int], requests: Sequence[Request], extrapolate: bool, sums: Array | None = None
    ) -> Iterator[Array]:
        """x·f as [member, flavour, x] for each request; with `sums` [sum, flavour], as [member, sum, x]."""
        passes = self._passes(requests, len(self.typical.codes))
        # A scan that cannot be remembered whole would only push out everything else, so it keeps just what it uses.
        only = set(codes) if len(passes) > 1 else None
        if only is not None:
            passes = self._passes(requests, len(only & self.typical.column_of.keys()))
        held: dict[range, list[_Group]] = {batch: [] for batch in self._batches()}

        def read(current: _Pass, batch: range) -> None:
            if only is None:
                held[batch] = self._remembered(current, batch)
            else:
                held[batch] = self._completed(held[batch], current, batch, only)

        for current in passes:
            for batch, groups in held.items():
                held[batch] = [replace(group.reduced_to(current.scales), by_scale={}) for group in groups]
            self._in_turn_or_threads(partial(read, current), current, only is None)
            for x, q in current.requests:
                groups = [group for batch_groups in held.values() for group in batch_groups]
                yield self._evaluate(groups, codes, np.asarray(x, dtype=float), float(q), extrapolate, sums)
            del groups

    def _in_turn_or_threads(self, read: Callable[[range], None], current: _Pass, may_be_known: bool) -> None:
        """Call `read` for every batch. Threads take longer to start than the memo takes to answer."""
        batches = self._batches()
        if may_be_known and not _missing(memo.grids.get(self._key_of(batches[-1])) or [], current.scales):
            for batch in batches:
                read(batch)
        else:
            in_threads(read, batches)

    def _batches(self) -> list[range]:
        """The positions of the members, in nearly equal runs."""
        members = len(self.paths)
        size = min(_LARGEST_BATCH, math.ceil(members / _FEWEST_BATCHES))
        return [range(start, min(start + size, members)) for start in range(0, members, size)]

    def _passes(self, requests: Sequence[Request], flavours: int) -> list[_Pass]:
        """Divide the requests, in their order, among as few passes as fit in memory."""
        evaluator = Evaluator(self.typical, "nearest")  # which can place any scale
        table_bytes = 8 * len(self.paths) * max(1, flavours) * len(self.typical.x)  # at one knot or scale
        most_tables = max(1, _PASS_BYTES // table_bytes)
        is_small = table_bytes * len(self.typical.q) <= _SMALL_SET_BYTES
        passes = []
        start = 0
        while start < len(requests):
            scales: dict[float, None] = {}
            knots: set[int] = set()
            stop = start
            while stop < len(requests):
                q = float(requests[stop][1])
                more_knots = knots.union(evaluator.knots_of(q))
                if q not in scales and min(len(more_knots), len(scales) + 1) > most_tables:
                    break
                scales[q] = None
                knots = more_knots
                stop += 1
            passes.append(_Pass(requests[start:stop], tuple(scales), is_small or len(knots) <= len(scales)))
            start = stop
        return passes

    def _key_of(self, batch: range) -> Hashable:
        return self.key, self.clipping, batch

    def _remembered(self, current: _Pass, batch: range) -> list[_Group]:
        """The groups of a batch with every flavour, from the memo as far as it has them."""
        known = memo.grids.get(self._key_of(batch)) or []
        groups = self._completed(known, current, batch, None)
        if groups is not known:
            memo.grids.put(self._key_of(batch), groups, sum(group.nbytes for group in groups))
        return groups

    def _completed(self, known: list[_Group], current: _Pass, batch: range, only: set[int] | None) -> list[_Group]:
        """The groups of a batch, with what is `known` of them and whatever else this pass needs."""
        scales = _missing(known, current.scales)
        if not scales:
            return known
        alike: dict[Evaluator, dict[int, Array]] = {}
        for position in batch:
            with reading(self.paths[position]):
                evaluator, table = self.read_knots(position, scales)
            alike.setdefault(evaluator, {})[position] = table
        before = {tuple(group.positions): group for group in known}
        groups = []
        for evaluator, tables in alike.items():
            group = self._group(evaluator, tables, scales, only)
            if not current.keeps_knots:
                rows = list(group.row_of.values())
                group = replace(group, by_knot={}, by_scale={q: group.anchors(q, rows) for q in scales})
            old = before.get(tuple(group.positions), group)
            groups.append(replace(group, by_knot=group.by_knot | old.by_knot, by_scale=group.by_scale | old.by_scale))
        return groups

    def _group(
        self, evaluator: Evaluator, tables: dict[int, Array], scales: tuple[float, ...], only: set[int] | None
    ) -> _Group:
        """From each member's table [Q knot, flavour, x knot]."""
        layout = evaluator.layout
        kept = {code: column for code, column in layout.column_of.items() if only is None or code in only}
        columns = slice(None) if list(kept.values()) == list(range(len(layout.codes))) else list(kept.values())
        knots, _ = evaluator.plan(scales)
        by_knot = {}
        for row, knot in enumerate(knots.tolist()):
            by_knot[knot] = np.array([table[row, columns] for table in tables.values()])
            if self.clipping is Clipping.ON_KNOTS and evaluator.floor is not None:
                np.maximum(by_knot[knot], evaluator.floor, out=by_knot[knot])
        if self.clipping is not Clipping.AFTER_INTERPOLATION:
            evaluator = replace(evaluator, floor=None)
        return _Group(evaluator, list(tables), {code: row for row, code in enumerate(kept)}, by_knot)

    def _evaluate(
        self, groups: list[_Group], codes: Sequence[int], x: Array, q: float, extrapolate: bool, sums: Array | None
    ) -> Array:
        """One request of `scan`. A flavour that a member lacks is zero, as in LHAPDF."""
        values = np.empty((len(self.paths), len(codes if sums is None else sums), len(x)))
        is_inside: dict[Evaluator, bool] = {}
        for group in groups:
            evaluator = group.evaluator
            path = self.paths[group.positions[0]]
            present = [column for column, code in enumerate(codes) if code in group.row_of]
            with reading(path):
                if evaluator not in is_inside:  # a member's range may be smaller than the first one's
                    is_inside[evaluator] = evaluator.require(str(path), x, q, extrapolate)
                anchors = group.anchors(q, [group.row_of[codes[column]] for column in present])
                if sums is None:
                    found = evaluator.evaluate(anchors, x, q)
                elif is_inside[evaluator] and evaluator.floor is None:
                    # Interpolation is linear, so the flavours can be summed first, on the knots.
                    found = evaluator.evaluate(sums[:, present] @ anchors, x, q)
                else:
                    found = sums[:, present] @ evaluator.evaluate(anchors, x, q)
            if found.shape[1] == values.shape[1]:
                values[group.positions] = found
            else:
                values[group.positions] = 0
                values[np.ix_(group.positions, present)] = found
        return values


def _missing(groups: list[_Group], scales: tuple[float, ...]) -> tuple[float, ...]:
    """The scales for which the files must be read."""
    return tuple(q for q in scales if not groups or not all(group.serves(q) for group in groups))


# --- The set.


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


# --- Which partons a set really has. Its columns do not say: evolven3fit writes all 14, and fills some with zeros.


# A column below this part of the sum of all holds only rounding. A real photon, or a top quark at twice its mass,
# is a hundred times larger.
_ROUNDING = 1e-5
# Below this x the gluon and the sea would swamp a photon.
_SMALLEST_X = 1e-3


def partons_present(pdf: PdfSet, q: float) -> frozenset[int]:
    """The codes whose central member is not zero at the scale `q`. It reads one file of each set on disk."""
    if pdf.sources:
        in_sources = [partons_present(source, q) for source in pdf.sources]
        return frozenset(pdf.flavours) & frozenset().union(*in_sources)
    if not isinstance(pdf, StoredSet):
        return frozenset(pdf.flavours)
    return memo.results.remember((pdf.fingerprint, "partons", q), lambda: _in_first_file(pdf, q))


def _in_first_file(pdf: StoredSet, q: float) -> frozenset[int]:
    with reading(pdf.path_of(0)):
        evaluator, knots = pdf.read_knots(0, (q,))
    _, ((_, weights),) = evaluator.plan((q,))
    table = np.tensordot(weights[0], knots, axes=1)  # [flavour, x knot]
    x = evaluator.layout.x
    sizes = np.abs(table[:, x >= min(_SMALLEST_X, x[-1])]).sum(axis=1)
    is_present = sizes > _ROUNDING * sizes.sum()
    return frozenset(code for code, column in evaluator.layout.column_of.items() if is_present[column])
