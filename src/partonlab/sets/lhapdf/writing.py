"""Writing any set in LHAPDF's format, one member at a time."""

import gzip
import hashlib
import math
import re
import tarfile
from collections.abc import Mapping
from dataclasses import dataclass
from functools import partial
from itertools import pairwise
from pathlib import Path
from typing import Any

import numpy as np

from partonlab.arrays import Array
from partonlab.errors import InputError
from partonlab.files import in_threads, sha256
from partonlab.sets.base import PdfSet, Request
from partonlab.sets.lhapdf.grid_set import GridSet
from partonlab.sets.lhapdf.headers import Headers, error_type
from partonlab.sets.lhapdf.info import reading
from partonlab.sets.lhapdf.interpolation import Domain, Layout, blocks_of
from partonlab.sets.lhapdf.knots import TOLERANCE, tolerance_unit
from partonlab.sets.lhapdf.plan import Batch, Copy, Plan, Tables, member_tables
from partonlab.sets.lhapdf.rows import (
    MOST_DIGITS,
    format_rows,
)

# --- Reading a written set back, and comparing it with the one in memory.


# The points are fixed by the set's range alone, and are nobody's knots. The scales are these fractions of its ln Q.
_SCALE_FRACTIONS = (0.031, 0.377, 0.853)
_LOG_POINTS = 30
_LINEAR_POINTS = 20
# A written number is rounded by up to five units of the next digit, and interpolation adds those of sixteen knots,
# which may be several times larger than the value between them.
_ROUNDING_UNITS = 100
_SMALLEST_SIZE = 1e-4  # of the largest at that scale: towards x = 1, a value can be far below its neighbouring knots
# The common grid is tested on other points, and on combinations that only stand for the members.
_EXCESS = 3
_ORDINARY_DISTANCE = 3  # of a member from the centre, in σ
_ALPHAS_AGREEMENT = 1e-9
_WEIGHT_AGREEMENT = 1e-12


@dataclass(frozen=True)
class ReadBack:
    """How well the files agree with the set in memory."""

    points: int  # of flavour, x and Q, for each member
    exact_members: int  # which agree to the digits written
    common_members: int  # on the common grid
    common_knots: tuple[int, int]  # in x and in Q
    worst_shift: float  # of the members on the common grid, in σ
    worst_sigma_error: float  # relative; NaN for a set with no uncertainty

    def __str__(self) -> str:
        """Its figures are rounded up coarsely, so that they are the same on any machine."""
        findings = []
        if self.exact_members:
            which = f"{self.exact_members} of its members" if self.common_members else "every member"
            findings.append(f"{which} agreed to the digits written")
        if self.common_members:
            which = "one member" if self.common_members == 1 else f"{self.common_members} members"
            x_knots, q_knots = self.common_knots
            shift = _rounded_up(self.worst_shift, 0.01)
            findings.append(f"{which} on a common grid of {x_knots} × {q_knots} knots agreed within {shift:g}σ")
        if not math.isnan(self.worst_sigma_error):
            findings.append(f"σ agreed within {_rounded_up(100 * self.worst_sigma_error, 0.1):g}%")
        return (
            f"It was read back and compared with the set in memory at {self.points} points: {'; '.join(findings)}; "
            "and α_s and the error type were the same."
        )


def _rounded_up(value: float, step: float) -> float:
    return step * max(1, math.ceil(value / step))


def check_points(domain: Domain) -> list[Request]:
    """Where a written set is compared, and where the summary of its values is taken."""
    high = min(domain.xmax, 1)
    turn = max(domain.xmin, high / 10)
    edges = np.append(np.geomspace(domain.xmin, turn, _LOG_POINTS + 1), np.linspace(turn, high, _LINEAR_POINTS + 1)[1:])
    x = 0.618 * edges[:-1] + 0.382 * edges[1:]
    return [(x, domain.qmin * (domain.qmax / domain.qmin) ** fraction) for fraction in _SCALE_FRACTIONS]


def values_at_check_points(pdf: PdfSet) -> Array:
    """x·f as [member, scale, flavour, x], with the central value as member 0."""
    values = np.stack(list(pdf.scan(pdf.flavours, check_points(pdf.domain))), axis=1)
    values[0] = pdf.errors.central(values)
    return values


def read_back(pdf: PdfSet, expected: Array, folder: Path, plan: Plan, tolerance: float) -> ReadBack:
    """Refuse the files in `folder` unless they give `expected`, the values of `pdf` at the check points."""
    written = GridSet(folder, folder.name)
    requests = check_points(pdf.domain)
    found = np.stack(list(written.scan(pdf.flavours, requests)), axis=1)
    _require_same_headers(pdf, written, [q for _, q in requests])

    digits = np.full(pdf.members, MOST_DIGITS)
    for batch in plan.batches:
        digits[batch.members] = batch.digits
    common = plan.common
    mixed = common.members if common else np.array([], int)
    exact = np.setdiff1d(np.arange(pdf.members), mixed).tolist()
    for member in exact:
        if not _relative_error(found[member], expected[member]) <= _ROUNDING_UNITS * 10.0 ** -digits[member]:
            raise _not_published(folder.name, f"member {member} differs by more than the rounding of its digits")

    sigma = pdf.errors.sigma(expected)
    unit = tolerance_unit(expected[0], sigma)
    shifts = [float((np.abs(found[member] - expected[member]) / unit).max()) for member in mixed]
    for member, shift in zip(mixed, shifts, strict=True):
        # The error of interpolation grows with a member's distance from the centre, so outliers are allowed more.
        distance = (np.abs(expected[member] - expected[0]) / unit).max() if member <= pdf.errors.count else 0
        if not shift <= _EXCESS * tolerance * max(1, distance / _ORDINARY_DISTANCE):
            raise _not_published(
                folder.name,
                f"on the common grid it differs by up to {max(shifts):.2g}σ, although `grid_tolerance` is "
                f"{tolerance:g}. A source may jump between its knots. If that does not matter, raise `grid_tolerance`",
            )
    return ReadBack(
        points=expected[0].size,
        exact_members=len(exact),
        common_members=len(mixed),
        common_knots=(len(common.layout.x), len(common.layout.q)) if common else (0, 0),
        worst_shift=max(shifts, default=0),
        worst_sigma_error=float((np.abs(written.errors.sigma(found) - sigma) / unit).max()),
    )


def _relative_error(found: Array, expected: Array) -> float:
    """The worst difference in [scale, flavour, x], over the largest |x·f| of any flavour there or one x before."""
    size = np.abs(expected).max(axis=1, keepdims=True)
    size[..., 1:] = np.maximum(size[..., 1:], size[..., :-1])
    size = np.maximum(size, _SMALLEST_SIZE * size.max(axis=2, keepdims=True)) + np.finfo(float).tiny
    return float((np.abs(found - expected) / size).max())


def _require_same_headers(pdf: PdfSet, written: GridSet, scales: list[float]) -> None:
    """Refuse files whose members have another meaning, or another α_s, than those in memory."""
    ours = pdf.errors
    theirs = written.errors
    is_alike = (theirs.kind, theirs.count, theirs.variations) == (ours.kind, ours.count, ours.variations)
    if not is_alike or not math.isclose(theirs.to_one_sigma, ours.to_one_sigma):
        raise _not_published(written.name, "its header gives another error type")
    if ours.count and not np.allclose(theirs.probabilities, ours.probabilities, rtol=_WEIGHT_AGREEMENT, atol=0):
        raise _not_published(written.name, "its header gives other weights")
    if not np.allclose(written.alphas(scales), pdf.couplings().at(scales), rtol=_ALPHAS_AGREEMENT, atol=0):
        raise _not_published(written.name, "its headers give another α_s")


def _not_published(name: str, cause: str) -> InputError:
    return InputError(f"{name} was not written: read back, it is not the set in memory, since {cause}.")


# --- The NAME.tar.gz in which LHAPDF distributes a set.


# On tables of digits, higher levels take several times as long to save a tenth.
_COMPRESSION_LEVEL = 4
# 1 January 2000. tar warns of the date 0, and any other fixed one serves.
_DATE = 946_684_800


def pack(folder: Path, archive: Path) -> str:
    """Write the archive and give its SHA-256. It holds no date, owner or path, so the same set gives the same bytes."""

    def without_circumstances(entry: tarfile.TarInfo) -> tarfile.TarInfo:
        mode = 0o755 if entry.isdir() else 0o644
        return entry.replace(mtime=_DATE, mode=mode, uid=0, gid=0, uname="", gname="", deep=False)

    with (
        archive.open("wb") as file,
        gzip.GzipFile("", "wb", _COMPRESSION_LEVEL, file, mtime=0) as compressed,
        tarfile.open(fileobj=compressed, mode="w", format=tarfile.GNU_FORMAT) as tar,
    ):
        tar.add(folder, folder.name, filter=without_circumstances)  # it adds a folder's files in sorted order
    with archive.open("rb") as content:
        return hashlib.file_digest(content, "sha256").hexdigest()


# --- Writing the files.

# A written set's summary has one sum for each of these ranges of x.
_X_REGIONS = (0, 1e-3, 0.1, np.inf)
_MEMBERS_AT_ONCE = 16


@dataclass(frozen=True)
class WrittenSet:
    """What a report and its archive keep of a set that was written."""

    name: str
    checksums: dict[str, str]  # by file name
    # A few numbers for each member, from which a rerun tells rounding from a real change.
    summary: dict[str, Array]
    domain: Domain
    read_back: ReadBack
    size: int  # of all its files, in bytes
    tarball_checksum: str | None = None
    remarks: tuple[str, ...] = ()  # sentences for the page

    @property
    def assurance(self) -> str:
        """The sentences in which a report gives its size and its check."""
        packed = f" It is also packed as sets/{self.name}.tar.gz." if self.tarball_checksum else ""
        return f"Its files take {float(f'{self.size / 1e6:.2g}'):g} MB.{packed} {self.read_back}"


def check_set_name(name: str) -> str:
    """Refuse a name that could not be a folder's, or that would lead out of one."""
    if not re.fullmatch(r"\w[\w.+-]{0,119}", name):
        raise InputError(
            f"'{name}' cannot name a set: use up to 120 letters, digits and _ . + -, a letter or digit first."
        )
    return name


def write_lhapdf(
    pdf: PdfSet,
    folder: Path,
    remarks: Mapping[str, Any] | None = None,
    header: Mapping[str, Any] | None = None,
    tolerance: float = TOLERANCE,
) -> WrittenSet:
    """Write the set into a new folder, whose name it takes, and check it. The caller moves it into place.

    `remarks` and `header` are as in `Headers`; `tolerance`, in σ, is for members on a common grid.
    """
    plan = Plan.of(pdf, tolerance)
    writer = _MemberWriter(pdf, folder, Headers(pdf, plan, remarks or {}, header or {}))
    folder.mkdir(parents=True)
    writer.save(f"{folder.name}.info", writer.headers.info())
    in_threads(writer.copy, plan.copies)
    for batch in plan.batches:
        with member_tables(batch, folder) as tables:
            in_threads(partial(writer.compute, batch, tables), range(0, len(batch.members), _MEMBERS_AT_ONCE))

    expected = values_at_check_points(pdf)
    agreement = read_back(pdf, expected, folder, plan, tolerance)
    summary = writer.sums() | _described(pdf, writer.headers.couplings.at_z) | _sums_of_values(expected)
    size = sum(path.stat().st_size for path in folder.iterdir())
    return WrittenSet(folder.name, dict(sorted(writer.checksums.items())), summary, pdf.domain, agreement, size)


class _MemberWriter:
    """Writes member files, from any thread, and keeps their checksums and the sums of their tables."""

    def __init__(self, pdf: PdfSet, folder: Path, headers: Headers) -> None:
        self.headers = headers
        self.checksums: dict[str, str] = {}
        self._codes = pdf.flavours
        self._folder = folder
        self._by_region = np.zeros((pdf.members, len(_X_REGIONS) - 1))
        self._by_flavour = np.zeros((pdf.members, len(pdf.flavours)))

    def save(self, name: str, content: bytes) -> None:
        (self._folder / name).write_bytes(content)
        self.checksums[name] = sha256(content)

    def copy(self, copy: Copy) -> None:
        """Write a stored member as it stands or, if the set has other flavours, with the same numbers in those."""
        with reading(copy.source.path_of(copy.source_member)):
            file, rules = copy.source.open_member(copy.source_member)
            stored = file.rows(np.arange(len(file.layout.q))).transpose(2, 0, 1)
        layout = file.layout
        table = np.zeros((len(layout.x), len(layout.q), len(self._codes)))
        for position, code in enumerate(self._codes):
            if code in copy.term.codes and code in layout.column_of:
                table[..., position] = stored[..., layout.column_of[code]]
        self._add_up(copy.member, table if rules.floor is None else np.maximum(table, rules.floor), layout.x)

        has_same_flavours = copy.term.codes == set(self._codes) == set(copy.source.flavours)
        # Files that give the gluon the code 0, or both 0 and 21, are not read alike by all programs.
        if has_same_flavours and 0 not in layout.codes:
            head = self.headers.of_copy(copy, layout.codes)
            room = copy.source.path_of(copy.source_member).stat().st_size - len(head)
            self._save_member(copy.member, [head, _fitted(file.body.rstrip() + b"\n", room)])
        else:
            q_knots = np.concatenate([np.arange(block.start, block.stop) for block in blocks_of(layout.q)])
            kept = Layout(layout.x, layout.q[q_knots], self._codes)
            blocks = self._blocks(copy.member, table[:, q_knots], kept, MOST_DIGITS)
            self._save_member(copy.member, [self.headers.of_copy(copy, self._codes), *blocks])

    def compute(self, batch: Batch, tables: Tables, start: int) -> None:
        """Write a few members of a batch, from the one at `start`."""
        for position, table in enumerate(tables(slice(start, start + _MEMBERS_AT_ONCE)), start):
            member = int(batch.members[position])
            self._add_up(member, table, batch.layout.x)
            blocks = self._blocks(member, table, batch.layout, batch.digits)
            self._save_member(member, [self.headers.of_computed(batch, position), *blocks])

    def _save_member(self, member: int, parts: list[bytes]) -> None:
        self.save(f"{self._folder.name}_{member:04d}.dat", b"".join(parts))

    def _blocks(self, member: int, table: Array, layout: Layout, digits: int) -> list[bytes]:
        """The pieces of the text of a member's blocks, from its table [x knot, Q knot, flavour]."""
        x_line = " ".join(map(repr, layout.x.tolist()))
        codes_line = " ".join(map(str, layout.codes))
        parts = []
        for block in blocks_of(layout.q):
            q_line = " ".join(map(repr, layout.q[block].tolist()))
            try:
                rows = format_rows(table[:, block].reshape(-1, len(layout.codes)), digits)
            except ValueError as error:
                raise InputError(f"Cannot write member {member} of {self._folder.name}: {error}.") from None
            parts += [f"{x_line}\n{q_line}\n{codes_line}".encode(), rows, b"\n---\n"]
        return parts

    def _add_up(self, member: int, table: Array, x: Array) -> None:
        """Sum a table [x knot, Q knot, flavour] by region of x and by flavour."""
        sums = np.ones(table.shape[1]) @ _sizes(table)  # [x knot, flavour]
        self._by_region[member] = [sums[(low < x) & (x <= high)].sum() for low, high in pairwise(_X_REGIONS)]
        self._by_flavour[member] = sums.sum(axis=0)

    def sums(self) -> dict[str, Array]:
        """Each member's sums over its knots, for the summary."""
        names = [f"x_{low:g}_to_{high:g}" for low, high in pairwise(_X_REGIONS)]
        names += [f"flavour_{code}" for code in self._codes]
        return dict(zip(names, np.hstack([self._by_region, self._by_flavour]).T, strict=True))


def _fitted(blocks: bytes, room: int) -> bytes:
    """A member's header may have gained a table of α_s. Spaces that pad its rows, if it has any, make up for that."""
    for padded in (b" \n", b"\n "):
        if len(blocks) > room:
            blocks = blocks.replace(padded, b"\n")
    return blocks


def _sizes(values: Array) -> Array:
    """|x·f| + x·f/2. A sum of these sees a change of sign, yet nothing in it cancels."""
    return np.asarray(np.maximum(1.5 * values, -0.5 * values))


def _sums_of_values(values: Array) -> dict[str, Array]:
    """Sums that do not depend on the knots, from `values` [member, scale, flavour, x] at fixed points.

    There is one for each scale and third of the points. Each flavour has another weight, so that a swap shows.
    """
    weighted = np.linspace(1, 2, values.shape[2]) @ _sizes(values)  # [member, scale, x]
    sums = {}
    for scale in range(values.shape[1]):
        for region, part in enumerate(np.array_split(weighted[:, scale], 3, axis=1)):
            sums[f"value_q{scale + 1}_x{region + 1}"] = part.sum(axis=1)
    return sums


def _described(pdf: PdfSet, alphas_at_z: Array) -> dict[str, Array]:
    """What the headers say of each member, for the summary."""
    errors = pdf.errors
    weights = np.zeros(pdf.members)
    if errors.count:
        weights[1 : errors.count + 1] = errors.probabilities
    return {
        "alphas_mz": alphas_at_z,
        "weight": weights,
        "error_scale": np.full(pdf.members, errors.to_one_sigma),
        "error_type": np.full(pdf.members, error_type(pdf)),
    }
