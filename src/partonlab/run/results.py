"""The results of tasks: their kinds, their files, and the blocks that show them in a report."""

import logging
import numbers
import re
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, replace
from enum import Enum
from functools import partial
from typing import Any

import numpy as np
import pandas as pd

from partonlab.engine.graph import Task
from partonlab.engine.planning import Link, Part, Planner, Slot
from partonlab.engine.scheduling import Drawing
from partonlab.errors import InputError
from partonlab.plots.description import Description
from partonlab.report.blocks import Block, FigureBlock, Note, TableBlock, Text, WrittenFile, headings_of, sheets_of
from partonlab.report.latex import table_file, values_file
from partonlab.report.text import as_file_name, first_free, format_value
from partonlab.report.values import Value
from partonlab.run.figures import Look, rendered, stamped
from partonlab.run.output import OutputFolder, set_entry
from partonlab.run.tasks import uses_toys
from partonlab.sets.lhapdf.writing import WrittenSet

log = logging.getLogger(__name__)

_SUFFIX_LENGTH = 40  # in a file's name
_LATEX_ROWS = 200  # a longer table is cut short, as on the page
_DIGITS = 10  # of a number that a tag shows


class ResultKind(Enum):
    """What a rerun compares, with the place of each in the output folder."""

    TABLE = "tables/{}.csv"
    FIGURE = "figures/{}.csv"  # the numbers that one of our figures draws
    PICTURE = "figures/{}.png"  # a provider's own figure, which has no numbers
    VALUE = "input/values/{}.csv"  # the numbers and strings that an action returned
    NOTE = "input/notes/{}.csv"  # any other text that it returned
    FILE = "files/{}"
    SET = set_entry("{}")


@dataclass(frozen=True)
class Result:
    """One thing that a report has found."""

    kind: ResultKind
    name: str

    @staticmethod
    def at(path: str) -> "Result":
        """The result with this path. No other path is taken, so none from an archive can lead out of a folder."""
        for kind in ResultKind:
            before, after = map(re.escape, kind.value.split("{}"))
            match = re.fullmatch(rf"{before}(\w[\w.+-]*){after}", path)
            if match:
                return Result(kind, match[1])
        raise ValueError(f"no result has the path {path}")

    @property
    def path(self) -> str:
        """Within the output folder."""
        return self.kind.value.format(self.name)

    @property
    def numbers_path(self) -> str:
        """Its CSV file. For a set that is a summary, with a few numbers for each member."""
        return f"input/{self.path}.csv" if self.kind in (ResultKind.SET, ResultKind.FILE) else self.path


def as_list(result: Any) -> list[Any]:
    """A task gives one result or a list of them."""
    return result if isinstance(result, list) else [result]


def _with_suffix(item: Any) -> tuple[Any, str]:
    """A result, and what sets its files apart from the task's others."""
    if type(item) is tuple and len(item) == 2 and isinstance(item[0], pd.DataFrame):
        return item[0], str(item[1])
    if isinstance(item, Description | FigureBlock):
        return item, item.name
    return item, ""


def _array_table(values: Any) -> pd.DataFrame:
    """One row for each entry of all the axes but the last, which runs along the row."""
    if values.ndim == 1:
        return pd.DataFrame({"index_0": np.arange(len(values)), "value": values})
    names = [f"index_{axis}" for axis in range(values.ndim - 1)]
    index = pd.MultiIndex.from_product(map(range, values.shape[:-1]), names=names)
    return pd.DataFrame(values.reshape(len(index), -1), index)


def _is_table(item: Any) -> bool:
    return isinstance(item, pd.DataFrame | pd.Series | np.ndarray) and np.ndim(item) > 0


def _as_text(value: Any) -> str:
    if isinstance(value, list | tuple):
        return ", ".join(map(_as_text, value))
    if isinstance(value, Mapping):
        return ", ".join(f"{key}: {_as_text(item)}" for key, item in value.items())
    has_own_text = any("__str__" in vars(kind) for kind in type(value).__mro__[:-1])
    has_words = has_own_text or isinstance(value, numbers.Number) or value is None
    # A repr is for programmers, and may hold an address that differs from run to run.
    return format_value(value, _DIGITS) if has_words else f"(a {type(value).__name__}, which only Python can show)"


def _written_note(written: WrittenSet) -> Note:
    """What the page says of a set that was written."""
    domain = written.domain
    alphas = written.summary["alphas_mz"]
    couplings = " to ".join(dict.fromkeys(f"{value:.4f}" for value in (alphas.min(), alphas.max())))
    return Note(
        f"Written as the LHAPDF set sets/{written.name}: {len(alphas)} members with α_s(M_Z) = {couplings}, valid "
        f"for x from {domain.xmin:.3g} and Q from {domain.qmin:.4g} to {domain.qmax:.6g} GeV. "
        + " ".join([*written.remarks, written.assurance])
    )


def _prose(item: Any) -> Block:
    """The block for a result that is neither a table nor a figure."""
    if isinstance(item, WrittenSet):
        return _written_note(item)
    if item is None:
        return ""
    if isinstance(item, WrittenFile):
        return Note(item.note) if item.note else ""
    if isinstance(item, Value):
        return Text(item.text)
    if isinstance(item, Note | str):
        return item
    if hasattr(item, "as_markdown"):
        return str(item.as_markdown)
    return Text(_as_text(item))


def _is_note(item: Any) -> bool:
    """Whether it is shown as text, and no other kind of result."""
    shown, _ = _with_suffix(item)
    is_other = isinstance(shown, str | numbers.Number | Value | WrittenSet | WrittenFile | Description | FigureBlock)
    return shown is not None and not is_other and not _is_table(shown)


def _text_of(block: Block) -> str:
    return block.text if isinstance(block, Note | Text) else str(block)


def _known_value(value: Any) -> Block:
    """The block for a tag that needs no task, such as a key of the runcard."""
    if isinstance(value, Note):
        return value
    # A bare number is safe as Markdown, and so works inside a formula or a link.
    if type(value) in (int, float):
        return _as_text(value)
    return Text(_as_text(value))


class Presenter:
    """Takes results as they come, writes their files, and in the end fills the outline with their blocks."""

    def __init__(self, output: OutputFolder, look: Look, planner: Planner) -> None:
        self._output = output
        self._look = look
        self._planner = planner
        self.stems = {task: planner.stems[task] for task in planner.shown()}
        self._macros: list[Value] = []
        self._blocks: dict[Task, list[Block]] = {}
        self._warned: set[str] = set()
        self.results: dict[Result, Task] = {}  # with the task behind each
        self.for_archive: dict[str, bytes] = {}  # by path, the numbers of the results that are no table or figure

    def finished(self, task: Task, result: Any) -> Iterator[Drawing]:
        """Take a task's result, and give the figures that remain to be drawn."""
        items = as_list(result)
        for item in items:
            if isinstance(item, WrittenSet):
                self._keep(Result(ResultKind.SET, item.name), task, item.summary)
            elif isinstance(item, WrittenFile):
                self._keep(Result(ResultKind.FILE, item.name), task, item.numbers)
                self._output.write(Result(ResultKind.FILE, item.name).path, item.content)
        if task not in self.stems:
            return
        yield from self._present(task, items)
        if isinstance(result, Value):
            self._keep(Result(ResultKind.VALUE, self.stems[task]), task, [result.cells])
            self._macros += [result] if result.macro else []
        values = [item for item in items if isinstance(item, str | numbers.Number)]
        if values:
            self._keep(Result(ResultKind.VALUE, self.stems[task]), task, {"value": values})
        notes = [_text_of(_prose(item)) for item in items if _is_note(item)]
        if notes:
            self._keep(Result(ResultKind.NOTE, self.stems[task]), task, {"note": notes})

    def _keep(self, result: Result, task: Task, columns: Any) -> None:
        self.results[result] = task
        self.for_archive[result.numbers_path] = TableBlock.of("", pd.DataFrame(columns)).csv

    def _present(self, task: Task, items: list[Any]) -> Iterator[Drawing]:
        blocks: list[Block] = []
        self._blocks[task] = blocks
        is_toy = uses_toys(task)
        taken: set[str] = set()
        has_exact_name = task in self._planner.exactly_named and len(items) == 1
        for item, suffix in map(_with_suffix, items):
            if not isinstance(item, Description | FigureBlock) and not _is_table(item):
                if blocks:
                    blocks.append(" ")
                blocks.append(_prose(item))
                continue

            base = "_".join(
                filter(None, [self.stems[task], "" if has_exact_name else as_file_name(suffix, _SUFFIX_LENGTH)])
            )
            name = first_free(base, lambda candidate: candidate.lower() in taken)
            taken.add(name.lower())
            if _is_table(item):
                self.results[Result(ResultKind.TABLE, name)] = task
                blocks.append(self._table(name, item, is_toy))
                continue

            blocks.append("")  # keeps the figure's place until it is drawn
            place = partial(self._place_figure, blocks, len(blocks) - 1)
            if isinstance(item, FigureBlock):
                self.results[Result(ResultKind.PICTURE, name)] = task
                place(replace(item, name=name))
            else:
                self.results[Result(ResultKind.FIGURE, name)] = task
                yield Drawing(partial(rendered, stamped(item, is_toy), name, self._look), place)

    def _table(self, name: str, item: Any, is_toy: bool) -> TableBlock:
        frame = _array_table(item) if isinstance(item, np.ndarray) else pd.DataFrame(item)
        frame.attrs = getattr(item, "attrs", {})
        remark = "Toy fits." if is_toy else ""
        table = TableBlock.of(name, frame, remark)
        sheets, extent = sheets_of(frame, _LATEX_ROWS) if table.extent else (table.sheets, "")
        self._output.write(f"tables/{name}.csv", table.csv)
        self._output.write(f"tables/{name}.tex", table_file(sheets, f"{extent} {remark}".strip()))
        return table

    def _place_figure(self, blocks: list[Block], position: int, figure: FigureBlock) -> None:
        for extension, content in figure.files.items():
            self._output.write(f"figures/{figure.name}.{extension}", content)
        for warning in figure.warnings:
            if warning not in self._warned:
                self._warned.add(warning)
                log.warning(warning)
        # Only what the page embeds stays in memory.
        kept = {kind: content if kind in ("png", "csv") else b"" for kind, content in figure.files.items()}
        blocks[position] = replace(figure, files=kept)

    def _blocks_of(self, part: Part) -> list[Block]:
        if not isinstance(part, Slot):
            return [part] if isinstance(part, str) else []
        if not isinstance(part.value, Task):
            return [_known_value(part.value)]
        return [
            replace(block, own_caption=part.caption) if isinstance(block, FigureBlock | TableBlock) else block
            for block in self._blocks[part.value]
        ]

    def _linked(self, link: Link, headings: Mapping[str, str]) -> str:
        """Markdown such as [Figure 2](#gluon), or for several figures of one name [Figures 2–4](#gluon_g)."""
        name = next(name for name in link.names if name in self._planner.named)
        blocks = self._blocks.get(self._planner.named[name], [])
        targets = [block.name for block in blocks if isinstance(block, FigureBlock | TableBlock)]
        if not targets:
            raise InputError(f"'{name}' gives no figure or table of its own to refer to.", where=link.where)
        word, first = headings[targets[0]].split()
        *_, last = (headings[target].split()[1] for target in targets if headings[target].startswith(word))
        return f"[{word} {first}](#{targets[0]})" if first == last else f"[{word}s {first}–{last}](#{targets[0]})"

    def blocks(self) -> list[Block]:
        """The whole report, once every task has finished. Call it once: it also writes values.tex."""
        if self._macros:
            self._output.write("values.tex", values_file(self._macros))
        outline = self._planner.outline
        headings = headings_of([block for part in outline for block in self._blocks_of(part)])
        found: list[Block] = []
        for part in outline:
            for block in [self._linked(part, headings)] if isinstance(part, Link) else self._blocks_of(part):
                if isinstance(block, FigureBlock):
                    _drop_space_after_figure(found)
                found.append(block)
        return found


def _is_space(block: Block) -> bool:
    return isinstance(block, str) and not block.strip()


def _drop_space_after_figure(blocks: list[Block]) -> None:
    """Figures with nothing but white space between them share a grid."""
    end = len(blocks)
    while end and _is_space(blocks[end - 1]):
        end -= 1
    if end and isinstance(blocks[end - 1], FigureBlock):
        del blocks[end:]
