"""Writing any set in LHAPDF's format, one member at a time."""

import re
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
from partonlab.sets.base import PdfSet
from partonlab.sets.lhapdf import checking, formatting
from partonlab.sets.lhapdf.faults import reading
from partonlab.sets.lhapdf.headers import Headers, error_type
from partonlab.sets.lhapdf.interpolation import blocks_of
from partonlab.sets.lhapdf.knots import TOLERANCE
from partonlab.sets.lhapdf.layout import Domain, Layout
from partonlab.sets.lhapdf.member_tables import Tables, member_tables
from partonlab.sets.lhapdf.plan import Batch, Copy, Plan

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
    read_back: checking.ReadBack
    size: int  # of all its files, in bytes
    tarball_checksum: str | None = None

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
    writer = _Writer(pdf, folder, Headers(pdf, plan, remarks or {}, header or {}))
    folder.mkdir(parents=True)
    writer.save(f"{folder.name}.info", writer.headers.info())
    in_threads(writer.copy, plan.copies)
    for batch in plan.batches:
        with member_tables(batch, folder) as tables:
            in_threads(partial(writer.compute, batch, tables), range(0, len(batch.members), _MEMBERS_AT_ONCE))

    expected = checking.values_at_check_points(pdf)
    read_back = checking.read_back(pdf, expected, folder, plan, tolerance)
    summary = writer.sums() | _described(pdf, writer.headers.couplings.at_z) | _sums_of_values(expected)
    size = sum(path.stat().st_size for path in folder.iterdir())
    return WrittenSet(folder.name, dict(sorted(writer.checksums.items())), summary, pdf.domain, read_back, size)


class _Writer:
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
            blocks = self._blocks(copy.member, table[:, q_knots], kept, formatting.MOST_DIGITS)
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
                rows = formatting.format_rows(table[:, block].reshape(-1, len(layout.codes)), digits)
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
