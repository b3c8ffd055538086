"""From the results of tasks to the blocks of a report and their files."""

import numbers
import sys
from collections.abc import Callable, Iterator
from contextlib import nullcontext
from dataclasses import dataclass, field, replace
from functools import partial
from types import GeneratorType
from typing import Any

import numpy as np
import pandas as pd
from threadpoolctl import threadpool_limits

from partonlab.app.archive import set_summary_name
from partonlab.app.output import OutputFolder
from partonlab.engine.graph import Task, is_shipped, leaves
from partonlab.engine.planning import Slot
from partonlab.engine.scheduling import Drawing
from partonlab.files import joint_checksum
from partonlab.plots.description import Description
from partonlab.plots.styles import styled
from partonlab.report.blocks import Block, FigureBlock, Note, TableBlock, Text
from partonlab.report.text import as_file_name, first_free, format_value
from partonlab.sets.base import PdfSet
from partonlab.sets.lhapdf.writing import WrittenSet

TOY_STAMP = "toy fits"


@dataclass(frozen=True)
class Look:
    styles: tuple[str, ...]
    formats: tuple[str, ...]  # png first: the pages show it


def uses_toys(value: Any) -> bool:
    return any(isinstance(leaf, PdfSet) and leaf.is_toy for leaf in leaves(value))


def call_provider(
    look: Look, function: Callable[..., Any], arguments: dict[str, Any], save_figures: bool = True
) -> Any:
    # BLAS rounds differently on different numbers of threads, and results must not depend on the machine's.
    with threadpool_limits(1), nullcontext() if is_shipped(function) else styled(look.styles):
        result = function(**arguments)
        finish: Callable[[Any], Any] = partial(_saved, look) if save_figures else lambda item: item
        return [finish(item) for item in result] if isinstance(result, GeneratorType | list) else finish(result)


def _saved(look: Look, item: Any) -> Any:
    """A user's own matplotlib figure as a block, at once, so that a generator never has two in memory."""
    figure, name = item if type(item) is tuple and len(item) == 2 else (item, "")
    if not hasattr(figure, "savefig"):
        return item
    from partonlab.plots.drawing import save

    block = FigureBlock(str(name), str(name), {kind: save(figure, kind, crop=True) for kind in look.formats})
    if pyplot := sys.modules.get("matplotlib.pyplot"):
        pyplot.close(figure)
    return block


def _render(description: Description, name: str, look: Look) -> FigureBlock:
    from partonlab.plots.drawing import draw, save

    with styled(look.styles):
        figure = draw(description)
        images = {kind: save(figure, kind) for kind in look.formats}
    return FigureBlock(name, description.caption, images | {"csv": description.numbers()})


def _with_suffix(item: Any) -> tuple[Any, str]:
    """A result, and what sets its files apart from the task's others."""
    if type(item) is tuple and len(item) == 2 and isinstance(item[0], pd.DataFrame):
        return item[0], str(item[1])
    return item, item.name if isinstance(item, Description | FigureBlock) else ""


def _array_table(values: Any) -> pd.DataFrame:
    """One row for each entry of all the axes but the last, which runs along the row."""
    if values.ndim == 1:
        return pd.DataFrame({"index_0": np.arange(len(values)), "value": values})
    index = pd.MultiIndex.from_product(
        map(range, values.shape[:-1]), names=[f"index_{n}" for n in range(values.ndim - 1)]
    )
    return pd.DataFrame(values.reshape(len(index), -1), index)


def _as_text(value: Any) -> str:
    if isinstance(value, list | tuple):
        return ", ".join(map(_as_text, value))
    return format_value(value, 10)


@dataclass
class Presenter:
    output: OutputFolder
    look: Look
    outline: list[str | Slot]
    # What a rerun compares besides tables and figures, by its name within the archive.
    evidence: dict[str, bytes] = field(default_factory=dict)
    _blocks: dict[Task, list[Block]] = field(default_factory=dict)

    def __post_init__(self) -> None:
        slots = [part for part in self.outline if isinstance(part, Slot)]
        self._stems = {slot.value: slot.stem for slot in slots if isinstance(slot.value, Task)}

    def finished(self, task: Task, result: Any) -> Iterator[Drawing]:
        items = result if isinstance(result, list) else [result]
        for written in (item for item in items if isinstance(item, WrittenSet)):
            self.output.adopt(f"sets/{written.name}", joint_checksum(written.checksums))
            self.evidence[set_summary_name(written.name)] = TableBlock.of("", pd.DataFrame(written.summary)).csv
        if task not in self._stems:
            return
        blocks = self._blocks[task] = []
        is_toy, names = uses_toys(task), set[str]()
        for item in items:
            item, suffix = _with_suffix(item)
            base = "_".join(filter(None, [self._stems[task], as_file_name(suffix, 40)]))
            name = first_free(base, lambda candidate: candidate.lower() in names)
            if isinstance(item, Description):
                blocks.append("")
                stamped = replace(item, stamp=TOY_STAMP) if is_toy else item
                yield Drawing(partial(_render, stamped, name, self.look), partial(self._place, blocks, len(blocks) - 1))
            elif isinstance(item, FigureBlock):
                blocks.append("")
                self._place(blocks, len(blocks) - 1, replace(item, name=name))
            elif isinstance(item, pd.DataFrame | pd.Series | np.ndarray) and np.ndim(item):
                frame = _array_table(item) if isinstance(item, np.ndarray) else pd.DataFrame(item)
                frame.attrs = getattr(item, "attrs", {})
                table = TableBlock.of(name, frame, "Toy fits." if is_toy else "")
                self.output.write(f"tables/{name}.csv", table.csv)
                blocks.append(table)
            else:
                blocks += [" "] * bool(blocks) + [self._plain(item)]
                continue
            names.add(name.lower())
        if values := [item for item in items if isinstance(item, str | numbers.Number)]:
            self.evidence[f"values/{self._stems[task]}.csv"] = TableBlock.of("", pd.DataFrame({"value": values})).csv

    @staticmethod
    def _plain(item: Any) -> Block:
        if isinstance(item, WrittenSet):
            domain, alphas = item.domain, item.summary["alphas_mz"]
            couplings = " to ".join(dict.fromkeys(f"{value:.4f}" for value in (alphas.min(), alphas.max())))
            return Note(
                f"Written as the LHAPDF set sets/{item.name}: {len(alphas)} members with α_s(M_Z) = {couplings}, valid "
                f"for x from {domain.xmin:.3g} and Q from {domain.qmin:.4g} to {domain.qmax:.6g} GeV."
            )
        if item is None or isinstance(item, Note | str):
            return item or ""
        return str(item.as_markdown) if hasattr(item, "as_markdown") else Text(_as_text(item))

    def _place(self, blocks: list[Block], position: int, figure: FigureBlock) -> None:
        for extension, content in figure.files.items():
            self.output.write(f"figures/{figure.name}.{extension}", content)
        # Only what the page embeds stays in memory.
        kept = {kind: content if kind in ("png", "csv") else b"" for kind, content in figure.files.items()}
        blocks[position] = replace(figure, files=kept)

    def blocks(self) -> list[Block]:
        found: list[Block] = []
        for part in self.outline:
            if isinstance(part, str):
                new: list[Block] = [part]
            elif isinstance(part.value, Task):
                new = self._blocks[part.value]
            elif isinstance(part.value, Note):
                new = [part.value]
            else:
                # A bare number is safe as Markdown, and so works inside a formula or a link.
                is_number = type(part.value) in (int, float)
                new = [_as_text(part.value) if is_number else Text(_as_text(part.value))]
            for block in new:
                if isinstance(block, FigureBlock):
                    _drop_space_after_figure(found)
                found.append(block)
        return found


def _drop_space_after_figure(blocks: list[Block]) -> None:
    """Figures with nothing but white space between them share a grid."""
    end = len(blocks)
    while end and isinstance(last := blocks[end - 1], str) and not last.strip():
        end -= 1
    if end and isinstance(blocks[end - 1], FigureBlock):
        del blocks[end:]
