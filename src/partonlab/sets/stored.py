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
from partonlab.sets.lhapdf.layout import Evaluator, Layout

_MEMBERS_PER_JOB = 16
# A pass over the files serves as many scales as fit in the first size, or up to 8 within the second.
_PASS_BYTES = 64_000_000, 180_000_000


@contextmanager
def reading(path: Path) -> Iterator[None]:
    """Complete a reader's clause with the name of its file."""
    try:
        yield
    except InputError as error:
        if not error.message.endswith("."):
            raise InputError(f"Cannot use {path}: {error.message}.") from None
        raise


@dataclass(frozen=True)
class _Group:
    """Members with the same knots and rules, reduced to the anchors of one scale."""

    evaluator: Evaluator
    members: list[int]
    row_of: dict[int, int]  # by flavour code
    anchors: Array  # [member, anchor, flavour, x knot]


class StoredSet(PdfSet):
    files: InputFiles
    layout: Layout  # of the first file
    member_files: list[str]

    @abstractmethod
    def read_knots(self, member: int, scales: tuple[float, ...]) -> tuple[Evaluator, Array]:
        """[Q knot, flavour, x knot], for the knots that `Evaluator.plan` asks for."""

    def path_of(self, member: int) -> Path:
        return self.files.paths[self.member_files[member]]

    def own_layouts(self) -> list[Layout]:
        (groups,) = self._groups([self.domain.qmin], None).values()
        return list(dict.fromkeys(group.evaluator.layout for group in groups))

    def scan(self, codes: Sequence[int], requests: Sequence[Request], extrapolate: bool = False) -> Iterator[Array]:
        for x, q in requests:
            self.domain.require(self.name, x, q, extrapolate)
        flavour_bytes = 8 * len(self.member_files) * len(self.layout.x)
        # A scan that cannot be remembered whole would only push out everything else, so it keeps just what it uses.
        only = None if len(requests) * flavour_bytes * len(self.flavours) <= _PASS_BYTES[1] else set(codes)
        scale_bytes = flavour_bytes * max(1, len(self.flavours if only is None else only.intersection(self.flavours)))
        step = max(1, _PASS_BYTES[0] // scale_bytes, min(8, _PASS_BYTES[1] // scale_bytes))
        step = len(requests) + 1 if only is None else step
        for start in range(0, len(requests), step):
            batch = requests[start : start + step]
            groups = self._groups(list(dict.fromkeys(float(q) for _, q in batch)), only)
            for x, q in batch:
                yield self._evaluate(groups[q], codes, np.asarray(x, dtype=float), float(q), extrapolate)
            del groups

    def _groups(self, scales: list[float], only: set[int] | None) -> dict[float, list[_Group]]:
        """With every flavour, and remembered; or with `only` some."""
        found = {q: memo.grids.get((self.files.fingerprint, q)) for q in scales}
        if missing := tuple(q for q in scales if found[q] is None):
            members = range(len(self.member_files))
            jobs = [members[start : start + _MEMBERS_PER_JOB] for start in members[::_MEMBERS_PER_JOB]]
            read = in_threads(lambda job: self._read_groups(job, missing, only), jobs)
            for position, q in enumerate(missing):
                found[q] = [by_scale[position] for job in read for by_scale in job]
                if only is None:
                    memo.grids.put(
                        (self.files.fingerprint, q), found[q], sum(group.anchors.nbytes for group in found[q])
                    )
        return found

    def _read_groups(self, members: range, scales: tuple[float, ...], only: set[int] | None) -> list[list[_Group]]:
        """For each kind of member among these, a group for each scale."""
        alike: dict[Evaluator, dict[int, Array]] = {}
        for member in members:
            with reading(self.path_of(member)):
                evaluator, knots = self.read_knots(member, scales)
            alike.setdefault(evaluator, {})[member] = knots
        found = []
        for evaluator, read in alike.items():
            kept = {code: column for code, column in evaluator.layout.column_of.items() if only is None or code in only}
            table = np.stack([knots[:, list(kept.values())] for knots in read.values()])
            flat, row_of = (
                table.reshape(*table.shape[:2], len(kept) * table.shape[3]),
                {code: row for row, code in enumerate(kept)},
            )
            anchors = (
                (weights @ flat[:, span]).reshape(len(table), len(weights), *table.shape[2:])
                for span, weights in evaluator.plan(scales)[1]
            )
            found.append([_Group(evaluator, list(read), row_of, each) for each in anchors])
        return found

    def _evaluate(self, groups: list[_Group], codes: Sequence[int], x: Array, q: float, extrapolate: bool) -> Array:
        values = np.zeros((len(self.member_files), len(codes), len(x)))
        checked = set()
        for group in groups:
            layout, path = group.evaluator.layout, self.path_of(group.members[0])
            with reading(path):
                if group.evaluator not in checked:
                    checked.add(group.evaluator)
                    layout.domain.require(str(path), x, q, extrapolate)
                    inside = layout.domain.holds_q(q) and layout.domain.holds_x(x).all()
                    if not inside and group.evaluator.extrapolator not in ("continuation", "nearest"):
                        raise InputError(f"it sets `Extrapolator: {group.evaluator.extrapolator}`")
                if present := [row for row, code in enumerate(codes) if code in group.row_of]:
                    anchors = group.anchors[:, :, [group.row_of[codes[row]] for row in present]]
                    values[np.ix_(group.members, present)] = group.evaluator.evaluate(anchors, x, q)
        return values
