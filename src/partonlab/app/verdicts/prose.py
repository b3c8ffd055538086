"""Comparing the prose of two pages. The template's own text must agree; only what partonlab words may change."""

import difflib
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property

from partonlab.app.page import Passage, parse_page, squashed
from partonlab.app.verdicts import wording
from partonlab.app.verdicts.base import Case, Status
from partonlab.engine.graph import Task, is_shipped
from partonlab.report.blocks import Block, Report, Text
from partonlab.report.html import render_html

_ALIKE = 0.5  # the share of a passage's words that another must have, to count as a version of it
_NEIGHBOURS = 20  # how many unmatched passages are tried as another's counterpart


@dataclass(frozen=True)
class Finding:
    """One way in which the archived page is not the rerun's."""

    status: Status
    text: str


def unmatched(old: list[Passage], new: list[Passage], slack: float) -> Iterator[tuple[Passage | None, Passage | None]]:
    """The passages that differ: an old one with the new one in its place, or either alone."""
    old_texts = [squashed(passage.text) for passage in old]
    new_texts = [squashed(passage.text) for passage in new]
    matcher = difflib.SequenceMatcher(None, old_texts, new_texts, autojunk=False)
    before: list[Passage] = []
    after: list[Passage] = []
    for operation, old_start, old_end, new_start, new_end in matcher.get_opcodes():
        if operation != "equal":
            before += old[old_start:old_end]
            after += new[new_start:new_end]
    for passage in before:
        counterpart = _counterpart(passage, after[:_NEIGHBOURS])
        if counterpart:
            after.remove(counterpart)
        is_moved = counterpart is not None and squashed(passage.text) == squashed(counterpart.text)
        if is_moved or counterpart is None or not wording.is_same(passage.text, counterpart.text, slack):
            yield passage, counterpart
    for passage in after:
        yield None, passage


def _counterpart(passage: Passage, candidates: list[Passage]) -> Passage | None:
    """The candidate that keeps most of a passage's words. It may have many more, as when a note gains a sentence."""
    words = passage.text.split()

    def likeness(other: Passage) -> tuple[bool, float]:
        other_words = other.text.split()
        blocks = difflib.SequenceMatcher(None, words, other_words, autojunk=False).get_matching_blocks()
        has_same_words = wording.skeleton(other.text) == wording.skeleton(passage.text)
        return has_same_words, sum(block.size for block in blocks) / len(words)

    best = max(candidates, key=likeness, default=None)
    return best if best and likeness(best) >= (False, _ALIKE) else None


def judge_text(case: Case, old: str, new: str, task: Task | None, where: str = "") -> Finding:
    """For two versions of a text that a task wrote, or without one that partonlab adds to every report."""
    both = f"{where}{wording.contrast(old, new)}"
    if case.wholly_revised(task):
        return Finding(Status.REVISED, both)
    if case.is_same_program or (task and not is_shipped(task.function)):
        return Finding(Status.DIFFERENT, both)
    if not wording.lost_numbers(old, new):
        return Finding(Status.REVISED, both)
    # Other numbers in the same words are another result. In other words they may be other quantities.
    has_same_words = wording.skeleton(old) == wording.skeleton(new)
    return Finding(Status.DIFFERENT if has_same_words else Status.NOT_COMPARED, both)


def _as_shown(block: Block) -> list[str]:
    """The passages that a page makes of a block, without white space."""
    page = parse_page(render_html(Report("", [], [block]), None))
    return [squashed(passage.text) for passage in page.passages]


class Prose:
    """Judges the passages of the archived page, knowing which parts of the rerun's were computed, and by what."""

    def __init__(self, case: Case) -> None:
        self._case = case

    @cached_property
    def _computed(self) -> list[tuple[str, Task | None]]:
        """The text of each result that is prose, as the page shows it, the longest first."""
        found = []
        for task, block in self._case.run.presenter.prose:
            found += [(text, task) for text in _as_shown(block)]
        return sorted(found, key=lambda pair: -len(pair[0]))

    @cached_property
    def _refusals(self) -> list[str]:
        """What the page shows in place of the results that the rerun refused."""
        return [text for refusal in set(self._case.run.refusals.values()) for text in _as_shown(Text(str(refusal)))]

    def _may_change(self, task: Task | None) -> bool:
        if self._case.wholly_revised(task):
            return True
        return not self._case.is_same_program and (task is None or is_shipped(task.function))

    def _parts(self, passage: Passage) -> tuple[list[str], list[Task | None]]:
        """The pieces of a new passage that must be in the old one, and the tasks of the gaps between them."""
        text = squashed(passage.text)
        writers = [task for computed, task in self._computed if computed == text]
        if writers or passage.is_note:
            task = writers[0] if writers else None
            return (["", ""], [task]) if self._may_change(task) else ([text], [])
        tasks = []
        for computed, task in self._computed:
            if computed in text and self._may_change(task):
                text = text.replace(computed, "\n")
                tasks.append(task)
        return text.split("\n"), tasks

    def _judge(self, old: Passage | None, new: Passage | None) -> Finding:
        case = self._case
        if new is None:
            assert old is not None
            has_revised = any(case.revised_methods(task) for task, _ in case.run.presenter.prose)
            could_be_dropped = old.is_note and (has_revised or not case.is_same_program)
            status = Status.NOT_COMPARED if could_be_dropped or case.run.refusals else Status.DIFFERENT
            return Finding(status, f"only the archived page says {wording.quoted(old.text)}")
        # A refusal stands within its paragraph, where the table or figure that it replaces would have split that.
        if old and any(refusal in squashed(new.text) for refusal in self._refusals):
            return Finding(Status.NOT_COMPARED, wording.contrast(old.text, new.text))
        fixed, tasks = self._parts(new)
        if old is None:
            status = Status.DIFFERENT if any(fixed) else Status.REVISED
            return Finding(status, f"only the rerun says {wording.quoted(new.text)}")
        if squashed(old.text) == squashed(new.text):
            return Finding(Status.DIFFERENT if any(fixed) else Status.REVISED, f"{wording.quoted(old.text)} has moved")
        if not tasks or not _has_in_order(squashed(old.text), fixed):
            return Finding(Status.DIFFERENT, wording.contrast(old.text, new.text))
        findings = [judge_text(case, old.text, new.text, task) for task in tasks]
        return min(findings, key=lambda finding: finding.status)

    def _is_revision_of(self, new: Passage, old: Passage) -> bool:
        """Whether two passages differ only where revised results stand, however few words they have in common."""
        fixed, tasks = self._parts(new)
        is_revised = any(self._case.wholly_revised(task) for task in tasks)
        return is_revised and new.is_note == old.is_note and _has_in_order(squashed(old.text), fixed)

    def findings(self, old: list[Passage], new: list[Passage]) -> list[Finding]:
        """One for each passage that differs."""
        pairs = list(unmatched(old, new, self._case.slack))
        added = [after for before, after in pairs if before is None and after is not None]
        findings = []
        for before, after in pairs:
            if before is None:
                continue
            revisions = (passage for passage in added if self._is_revision_of(passage, before))
            counterpart = after or next(revisions, None)
            if after is None and counterpart is not None:
                added.remove(counterpart)
            findings.append(self._judge(before, counterpart))
        return findings + [self._judge(None, passage) for passage in added]


def _has_in_order(text: str, pieces: list[str]) -> bool:
    """Whether a text is these pieces, with anything between them."""
    first, *middle, last = pieces
    position = len(first)
    for piece in middle:
        position = text.find(piece, position)
        if position < 0:
            return False
        position += len(piece)
    return text.startswith(first) and text[position:].endswith(last)
