"""One `lhagrid1` member file. Every block's rows are counted, but only the rows asked for are parsed."""

import re
from collections.abc import Iterable
from dataclasses import dataclass
from functools import cached_property, lru_cache

import numpy as np

from partonlab.arrays import Array
from partonlab.sets.lhapdf.info import FileFault, Info, parse_info
from partonlab.sets.lhapdf.interpolation import Layout
from partonlab.sets.lhapdf.rows import (
    parse_rows,
)

SEPARATOR = re.compile(rb"^[ \t]*---[ \t\r]*(?:\n|\Z)", re.MULTILINE)
_BLOCK_HEAD = re.compile(rb"(.*)\n(.*)\n(.*)\n")
_COMMENT_OR_BLANK = re.compile(rb"^[ \t\r]*(?:#.*)?\n", re.MULTILINE)
_END = re.compile(rb"\s*\Z")
_NEWLINE = ord("\n")

BlockHead = tuple[bytes, ...]  # a block's first three lines


def split_header(content: bytes) -> tuple[Info, int]:
    """The header, and where the first block starts."""
    separator = SEPARATOR.search(content)
    if not separator:
        raise FileFault("it has no `---` line after its header")
    return parse_info(content[: separator.start()]), separator.end()


@lru_cache(maxsize=256)
def _parse_head(head: BlockHead) -> tuple[Array, Array, tuple[int, ...]]:
    """A block's x knots, Q knots and flavour codes."""
    try:
        x = np.array(head[0].split(), dtype=float)
        q = np.array(head[1].split(), dtype=float)
        codes = tuple(int(code) for code in head[2].split())
    except ValueError:
        raise FileFault("a block does not start with its x knots, Q knots and flavour codes") from None
    if len(x) < 4 or len(q) < 2 or not codes or len(set(codes)) < len(codes):
        raise FileFault("a block needs at least 4 x knots, 2 Q knots, and distinct flavour codes")
    return x, q, codes


@lru_cache(maxsize=256)
def _layout(heads: tuple[BlockHead, ...]) -> Layout:
    """The knots of all the blocks. Most members have the same heads, which are parsed once."""
    blocks = [_parse_head(head) for head in heads]
    x, _, codes = blocks[0]
    if any(not np.array_equal(block[0], x) or block[2] != codes for block in blocks):
        raise FileFault("its blocks differ in their x knots or flavours")
    q = np.concatenate([block[1] for block in blocks])
    for name, knots in (("x", x), ("Q", q)):
        if not (np.isfinite(knots).all() and 0 < knots[0] < knots[-1] and (np.diff(knots) >= 0).all()):
            raise FileFault(f"its {name} knots are not positive numbers in increasing order")
    return Layout(x, q, codes)


@lru_cache(maxsize=256)
def _runs(block_sizes: tuple[int, ...], knots: tuple[int, ...]) -> list[tuple[int, int, int]]:
    """Neighbouring Q knots of one block, as the block and the range of positions within it."""
    places = [(block, position) for block, size in enumerate(block_sizes) for position in range(size)]
    runs: list[tuple[int, int, int]] = []
    for knot in knots:
        block, position = places[knot]
        continues_last = bool(runs) and (runs[-1][0], runs[-1][2]) == (block, position)
        low = runs.pop()[1] if continues_last else position
        runs.append((block, low, position + 1))
    return runs


@dataclass(frozen=True)
class _Block:
    """Where a block lies in its file. It has a row for each x and Q knot, and Q varies fastest."""

    head: BlockHead
    scales: int
    row_starts: Array  # with the end of the last row


class MemberFile:
    """A header, and blocks of numbers that end in `---` lines. What is wrong with it raises a FileFault."""

    def __init__(self, content: bytes) -> None:
        self.header, start = split_header(content)
        self._content = content
        self._start = start
        try:
            self._blocks = self._find_blocks()
        except FileFault:
            # Comments and blank lines are legal but rare, and removing them costs more than all the rest.
            self._content = _COMMENT_OR_BLANK.sub(b"", content[start:] + b"\n")
            self._start = 0
            self.__dict__.pop("_line_starts", None)
            self._blocks = self._find_blocks()
        self.layout = _layout(tuple(block.head for block in self._blocks))

    @property
    def body(self) -> bytes:
        """The blocks, as they are written."""
        return self._content[self._start :]

    @property
    def bytes_per_number(self) -> int:
        """The width of its numbers on average, with their separators, rounded down."""
        row_bytes = sum(int(block.row_starts[-1] - block.row_starts[0]) for block in self._blocks)
        return row_bytes // (len(self.layout.x) * len(self.layout.q) * len(self.layout.codes))

    @cached_property
    def _line_starts(self) -> Array:
        """The position of each line after the first."""
        return np.flatnonzero(np.frombuffer(self._content, np.uint8) == _NEWLINE) + 1

    def _find_blocks(self) -> list[_Block]:
        """Find every row, and check that no block has lost or gained one."""
        blocks: list[_Block] = []
        position = self._start
        while not (blocks and _END.match(self._content, position)):
            head = _BLOCK_HEAD.match(self._content, position)
            if not head:
                raise FileFault(f"it is cut short, or has stray text, where block {len(blocks) + 1} would start")
            x, q, codes = _parse_head(head.groups())
            rows = len(x) * len(q)
            starts = self._even_rows(head.end(), rows)
            if starts is None:
                starts = self._uneven_rows(head.end(), rows, len(codes))
            separator = None if starts is None else SEPARATOR.match(self._content, starts[-1])
            if starts is None or not separator:
                raise FileFault(
                    f"block {len(blocks) + 1} should have {rows} rows of {len(codes)} numbers and then `---`; "
                    "the file is cut short, or has lost or gained a line"
                )
            blocks.append(_Block(head.groups(), len(q), starts))
            position = separator.end()
        return blocks

    def _even_rows(self, start: int, rows: int) -> Array | None:
        """Most writers give all rows one width, and then there is no need to look for their ends."""
        width = self._content.find(b"\n", start) + 1 - start
        end = start + rows * width
        if width <= 1 or not SEPARATOR.match(self._content, end):
            return None
        even = self._content[start + width - 1 : end : width].count(b"\n") == rows
        return np.arange(start, end + 1, width) if even else None

    def _uneven_rows(self, start: int, rows: int, columns: int) -> Array | None:
        """The starts of a block's rows, whatever their widths; None if they are not all there."""
        first = np.searchsorted(self._line_starts, start)
        starts = self._line_starts[first : first + rows + 1]
        # A comment or a blank line must not be counted in place of a lost row.
        if len(starts) <= rows or np.diff(starts).min() < 2 * columns:
            return None
        return starts if self._content.find(b"#", start, starts[-1]) < 0 else None

    def rows(self, knots: Array) -> Array:
        """[knot, flavour, x], for increasing positions in `layout.q`."""
        runs = _runs(tuple(block.scales for block in self._blocks), tuple(knots.tolist()))
        x_knots = len(self.layout.x)
        flavours = len(self.layout.codes)
        text = b"".join([self._content[begin:end] for run in runs for begin, end in self._stretches(*run)])
        numbers = parse_rows(text, x_knots * len(knots), flavours)
        if numbers is None:
            lines = text.split(b"\n")[:-1]
            culprit = next((line for line in lines if parse_rows(line + b"\n", 1, flavours) is None), b"")
            shown = culprit.decode("latin-1").strip()
            raise FileFault(f"a row should hold {flavours} finite numbers but reads {shown!r:.200}")

        tables = []
        start = 0
        for _, low, high in runs:
            stop = start + x_knots * (high - low)
            tables.append(numbers[start:stop].reshape(x_knots, high - low, flavours))
            start = stop
        table = tables[0] if len(tables) == 1 else np.concatenate(tables, axis=1)
        return table.transpose(1, 2, 0)

    def _stretches(self, position: int, low: int, high: int) -> Iterable[tuple[int, int]]:
        """Where the rows lie, x knot by x knot, of a block's Q knots from `low` up to but not including `high`."""
        block = self._blocks[position]
        if high - low == block.scales:
            return [(block.row_starts[0], block.row_starts[-1])]
        begins = block.row_starts[low : -1 : block.scales].tolist()
        ends = block.row_starts[high :: block.scales].tolist()
        return zip(begins, ends, strict=True)
