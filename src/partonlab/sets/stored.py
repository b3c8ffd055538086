"""Evaluation of a set whose members are files, with all members sharing one matrix product."""

from abc import abstractmethod
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from partonlab import memo
from partonlab.arrays import Array
from partonlab.errors import InputError
from partonlab.files import InputFiles, in_threads
from partonlab.sets.base import PdfSet, Request
from partonlab.sets.lhapdf.faults import FileFault
from partonlab.sets.lhapdf.layout import Evaluator, Layout

_MEMBERS_PER_JOB = 16
# A pass over the files serves as many scales as fit in the usual size, or a few more within the largest size.
_USUAL_PASS_BYTES = 64_000_000
_LARGEST_PASS_BYTES = 180_000_000
_FEW_SCALES = 8


@contextmanager
def reading(path: Path) -> Iterator[None]:
    """Complete a reader's clause with the name of its file."""
    try:
        yield
    except FileFault as fault:
        raise InputError(f"Cannot use {path}: {fault.message}.") from None


@dataclass(frozen=True)
class _Group:
    """Members with the same knots and rules, reduced to the anchors of one scale."""

    evaluator: Evaluator
    members: list[int]
    row_of: dict[int, int]  # by flavour code
    anchors: Array  # [member, anchor, flavour, x knot]


class StoredSet(PdfSet):
    """A subclass says how to read one member's table; this class reads them all and interpolates."""

    files: InputFiles
    layout: Layout  # of the first file
    member_files: list[str]

    @abstractmethod
    def read_knots(self, member: int, scales: tuple[float, ...]) -> tuple[Evaluator, Array]:
        """A member's rules, and its table [Q knot, flavour, x knot] at the knots that `Evaluator.plan` asks for."""

    def path_of(self, member: int) -> Path:
        """The file that holds a member."""
        return self.files.paths[self.member_files[member]]

    def own_layouts(self) -> list[Layout]:
        (groups,) = self._groups([self.domain.qmin], None).values()
        return list(dict.fromkeys(group.evaluator.layout for group in groups))

    def scan(self, codes: Sequence[int], requests: Sequence[Request], extrapolate: bool = False) -> Iterator[Array]:
        for x, q in requests:
            self.domain.require(self.name, x, q, extrapolate)
        only, per_pass = self._plan_passes(codes, len(requests))
        for start in range(0, len(requests), per_pass):
            batch = requests[start : start + per_pass]
            scales = list(dict.fromkeys(float(q) for _, q in batch))
            groups = self._groups(scales, only)
            for x, q in batch:
                yield self._evaluate(groups[q], codes, np.asarray(x, dtype=float), float(q), extrapolate)
            del groups  # before the next pass is read

    def _plan_passes(self, codes: Sequence[int], requests: int) -> tuple[set[int] | None, int]:
        """The flavours to keep, or None for all, and how many requests one pass over the files serves."""
        flavour_bytes = 8 * len(self.member_files) * len(self.layout.x)
        if requests * flavour_bytes * len(self.flavours) <= _LARGEST_PASS_BYTES:
            return None, max(1, requests)
        # A scan that cannot be remembered whole would only push out everything else, so it keeps just what it uses.
        only = set(codes)
        scale_bytes = flavour_bytes * max(1, len(only.intersection(self.flavours)))
        usual = _USUAL_PASS_BYTES // scale_bytes
        few = min(_FEW_SCALES, _LARGEST_PASS_BYTES // scale_bytes)
        return only, max(1, usual, few)

    def _groups(self, scales: list[float], only: set[int] | None) -> dict[float, list[_Group]]:
        """The groups at each scale: with every flavour, and remembered; or with `only` some."""
        found = {q: memo.grids.get((self.files.fingerprint, q)) for q in scales}
        missing = tuple(q for q in scales if found[q] is None)
        if not missing:
            return found
        members = range(len(self.member_files))
        jobs = [members[start : start + _MEMBERS_PER_JOB] for start in members[::_MEMBERS_PER_JOB]]
        read = in_threads(lambda job: self._read_groups(job, missing, only), jobs)
        for position, q in enumerate(missing):
            found[q] = [by_scale[position] for job in read for by_scale in job]
            if only is None:
                size = sum(group.anchors.nbytes for group in found[q])
                memo.grids.put((self.files.fingerprint, q), found[q], size)
        return found

    def _read_groups(self, members: range, scales: tuple[float, ...], only: set[int] | None) -> list[list[_Group]]:
        """For each kind of member among these, a group for each scale."""
        alike: dict[Evaluator, dict[int, Array]] = {}
        for member in members:
            with reading(self.path_of(member)):
                evaluator, knots = self.read_knots(member, scales)
            alike.setdefault(evaluator, {})[member] = knots
        return [_anchored(evaluator, tables, scales, only) for evaluator, tables in alike.items()]

    def _evaluate(self, groups: list[_Group], codes: Sequence[int], x: Array, q: float, extrapolate: bool) -> Array:
        """x·f as [member, flavour, x]. A flavour that a member lacks is zero, as in LHAPDF."""
        values = np.zeros((len(self.member_files), len(codes), len(x)))
        checked = set()
        for group in groups:
            path = self.path_of(group.members[0])
            with reading(path):
                if group.evaluator not in checked:
                    checked.add(group.evaluator)
                    _require_reach(group.evaluator, path, x, q, extrapolate)
                present = [row for row, code in enumerate(codes) if code in group.row_of]
                if present:
                    anchors = group.anchors[:, :, [group.row_of[codes[row]] for row in present]]
                    values[np.ix_(group.members, present)] = group.evaluator.evaluate(anchors, x, q)
        return values


def _anchored(
    evaluator: Evaluator, tables: dict[int, Array], scales: tuple[float, ...], only: set[int] | None
) -> list[_Group]:
    """A group for each scale, from each member's table [Q knot, flavour, x knot]."""
    kept = {code: column for code, column in evaluator.layout.column_of.items() if only is None or code in only}
    row_of = {code: row for row, code in enumerate(kept)}
    table = np.stack([knots[:, list(kept.values())] for knots in tables.values()])
    members, q_knots, flavours, x_knots = table.shape
    flat = table.reshape(members, q_knots, flavours * x_knots)
    _, steps = evaluator.plan(scales)
    groups = []
    for span, weights in steps:
        anchors = (weights @ flat[:, span]).reshape(members, len(weights), flavours, x_knots)
        groups.append(_Group(evaluator, list(tables), row_of, anchors))
    return groups


def _require_reach(evaluator: Evaluator, path: Path, x: Array, q: float, extrapolate: bool) -> None:
    """Refuse points that a member cannot give. Its range may be smaller than the first member's."""
    domain = evaluator.layout.domain
    domain.require(str(path), x, q, extrapolate)
    inside = domain.holds_q(q) and domain.holds_x(x).all()
    if not inside and evaluator.extrapolator not in ("continuation", "nearest"):
        raise FileFault(f"it sets `Extrapolator: {evaluator.extrapolator}`")
