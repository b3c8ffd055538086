"""The verdicts on index.html and index.md: whether they show what their run found, and what the rerun finds."""

import re
from itertools import zip_longest

from partonlab.app import mail
from partonlab.app.archive import RUNCARD, has_checksum, with_plain_lines
from partonlab.app.page import Exhibit, Page, squashed
from partonlab.app.verdicts import wording
from partonlab.app.verdicts.base import Case, Status, Verdict
from partonlab.app.verdicts.prose import Finding, Prose, judge_text
from partonlab.app.verdicts.tables import Table, as_numbers
from partonlab.files import joint_checksum

_LISTED = 12  # findings of one page
_SHOWN_BY_FORMAT_1 = (60, 24)  # rows and columns
_MARKDOWN_COLOPHON = "# How this report was made"
_EXTENT = re.compile(r" ?\b(First|Showing) [\w, ]{1,80} (rows|columns)\.$")
_NOISE = 1e-9  # of the largest number in a table: what is smaller may be rounding alone


def _first_unlike_cell(old: Exhibit, new: Exhibit, may_round: bool) -> str | None:
    """With `may_round`, a number may differ in its last digit, as it does when it lies near the middle of two."""
    largest = max((abs(float(n)) for row in new.rows for cell in row for n in wording.numbers_in(cell)), default=0)

    def is_close(first: str, second: str) -> bool:
        tolerance = max(wording.last_place(first), wording.last_place(second), _NOISE * largest)
        return abs(float(first) - float(second)) <= 1.5 * tolerance

    for number, (old_row, new_row) in enumerate(zip_longest(old.rows, new.rows, fillvalue=[""])):
        for before, after in zip_longest(old_row, new_row, fillvalue=""):
            if squashed(before) == squashed(after):
                continue
            has_same_words = wording.skeleton(before) == wording.skeleton(after)
            are_close = all(map(is_close, wording.numbers_in(before), wording.numbers_in(after)))
            if not (may_round and has_same_words and are_close):
                return f"row {number} shows '{before:.60}', and the rerun's '{after:.60}'"
    return None


def _shows_in_format_1(shown: str, cell: str) -> bool:
    """Whether release 0.1.0 showed a cell of a CSV file so: numbers with four digits, or whole from 1000 to 1e7."""
    if "$" in cell or squashed(shown) in (squashed(cell), squashed(cell.removeprefix("'"))):
        return True  # mathematics is typeset, and cannot be compared as text
    if cell in ("", "True", "False"):
        return shown in {"": ("", "—"), "True": ("yes",), "False": ("no",)}[cell]
    numbers = as_numbers([cell])
    if numbers is None:
        return False
    value = numbers[0]
    return squashed(shown) == (f"{value:.0f}" if 1e3 <= abs(value) < 1e7 else f"{value:.4g}")


def _first_cell_unlike_numbers(exhibit: Exhibit, content: bytes) -> str | None:
    """Format 1 has no seal, but its page shows each CSV file cell by cell, which is as good."""
    most_rows, most_columns = _SHOWN_BY_FORMAT_1
    columns = list(Table.read(content).columns.items())[:most_columns]
    header = [name.removeprefix("'").replace("_", " ") for (name, _), _ in columns]
    rows = [header, *zip(*(cells[:most_rows] for _, cells in columns), strict=True)]
    if [len(row) for row in rows] != [len(row) for row in exhibit.rows]:
        return "it has other rows or columns than its CSV file"
    for number, (shown_row, row) in enumerate(zip(exhibit.rows, rows, strict=True)):
        for shown, cell, name in zip(shown_row, row, header, strict=True):
            if not _shows_in_format_1(shown, cell):
                return f"row {number} of '{name}' shows '{shown:.60}', but its run found {cell:.60}"
    return None


def _judge_cells(case: Case, old: Exhibit, new: Exhibit | None, verdict: Verdict) -> Finding | None:
    """`verdict` is that on the table's CSV file."""
    where = f"table {old.name}: "
    content = case.old.in_page(old.numbers_file)
    if case.old.lock["format"] == 1 and content is not None:
        problem = _first_cell_unlike_numbers(old, content)
        return Finding(Status.DIFFERENT, where + problem) if problem else None
    if new is None or verdict.status in (Status.REVISED, Status.DIFFERENT):
        return None
    problem = _first_unlike_cell(old, new, may_round=not verdict.is_identical)
    if problem is None:
        return None
    if case.is_same_program:
        return Finding(Status.DIFFERENT, where + problem)
    return Finding(Status.REVISED, f"{where}laid out otherwise: {problem}")


def _judge_caption(case: Case, old: Exhibit, new: Exhibit) -> Finding | None:
    """How many rows a page shows of a table is a matter of its release's layout."""
    before, after = (each.caption if case.is_same_program else _EXTENT.sub("", each.caption) for each in (old, new))
    if wording.is_same(before, after, case.slack):
        return None
    return judge_text(case, before, after, case.task_of(old.numbers_file), f"caption of {old.name}: ")


def _judge_exhibits(case: Case, old_page: Page, new_page: Page, verdicts: dict[str, Verdict]) -> list[Finding]:
    """The cells and captions of the tables and figures, and their order."""
    new_by_file = {exhibit.numbers_file: exhibit for exhibit in new_page.exhibits}
    findings = []
    for old in old_page.exhibits:
        new = new_by_file.get(old.numbers_file)
        verdict = verdicts.get(old.numbers_file)
        if verdict is None and (old.rows or not old.pictures):
            if old != new:  # a template may hold a <figure> of its own
                findings.append(Finding(Status.DIFFERENT, f"{old.name} is on the page, but is no result of its run"))
        elif verdict and (old.is_table or old.rows):
            findings += filter(None, [_judge_cells(case, old, new, verdict)])
        if new:
            findings += filter(None, [_judge_caption(case, old, new)])

    old_order = [exhibit.numbers_file for exhibit in old_page.exhibits]
    for name in case.old.lock["results"]:
        if name in new_by_file and name not in old_order:
            findings.append(Finding(Status.DIFFERENT, f"{name} is missing from the page"))
    shared = set(old_order) & new_by_file.keys()
    new_order = [exhibit.numbers_file for exhibit in new_page.exhibits if exhibit.numbers_file in shared]
    if [name for name in old_order if name in shared] != new_order:
        findings.append(Finding(Status.DIFFERENT, "its tables and figures are in another order"))
    return findings


def _judge_colophon(case: Case, page: Page, new_page: Page) -> list[Finding]:
    """The runcard and inputs that the page names must be those that were rerun."""
    shown = squashed(page.colophon)
    findings = []
    runcard = squashed(case.old.text(RUNCARD))
    if runcard not in shown and runcard in squashed(new_page.colophon):  # no page can show control characters
        findings.append(Finding(Status.DIFFERENT, f"it shows another runcard than input/{RUNCARD}, which was rerun"))
    for entry in case.old.lock["inputs"]:
        if joint_checksum(entry["files"]) not in shown:
            findings.append(Finding(Status.DIFFERENT, f"it does not give the checksum of {entry['name']}"))
    return findings


def _summed_up(case: Case, name: str, findings: list[Finding], is_result: bool) -> Verdict:
    findings = sorted(findings, key=lambda finding: -finding.status)
    status = findings[0].status if findings else Status.REPRODUCED
    if status is Status.DIFFERENT:
        findings = [finding for finding in findings if finding.status is Status.DIFFERENT]
    details = [finding.text for finding in findings[:_LISTED]]
    if len(findings) > _LISTED:
        details.append(f"and {len(findings) - _LISTED} more, which `partonlab diff` shows")
    unconfirmed = sum(finding.status is Status.NOT_COMPARED for finding in findings)
    text = {
        Status.REPRODUCED: "shows what the rerun finds",
        Status.REVISED: f"shows what its run found, in wording or layout that was revised since {case.maker}",
        Status.NOT_COMPARED: f"revised since {case.maker}, so the first {unconfirmed} below are not confirmed",
        Status.DIFFERENT: "different",
    }[status]
    return Verdict(name, status, text, details, is_result)


def judge_page(case: Case, verdicts: dict[str, Verdict]) -> Verdict:
    """`verdicts` are those on the results, by name."""
    assert case.new.mailed is not None
    if case.old.mailed is None:
        if (case.old.folder / "index.html").exists():
            return Verdict("index.html", Status.DIFFERENT, "damaged: its archive cannot be read")
        return Verdict("index.html", Status.NOT_COMPARED, "not compared: it is missing", is_result=False)
    old = case.old.mailed.page
    new = case.new.mailed.page
    findings = _judge_exhibits(case, old, new, verdicts)
    findings += Prose(case).findings(old.passages, new.passages)
    findings += _judge_colophon(case, old, new)
    if case.old.lock["format"] > 1 and case.old.shown.get("index.html") != old.seal:
        findings = [Finding(Status.DIFFERENT, finding.text) for finding in findings if case.is_same_program]
        findings.insert(0, Finding(Status.DIFFERENT, "the page was edited after its run"))
    if case.old.mailed.seems_mailed and any(finding.status is Status.DIFFERENT for finding in findings):
        findings.insert(0, Finding(Status.DIFFERENT, mail.ADVICE))
    # A page counts as a result of its own if it has sentences that were computed.
    return _summed_up(case, "index.html", findings, any(task for task, _ in case.run.presenter.prose))


def judge_markdown(case: Case, all_identical: bool) -> list[Verdict]:
    """index.md is rendered from the same results as the page, so it is enough that it is as its run wrote it."""
    content = case.old.in_folder("index.md") if case.old.path.is_dir() else None
    if content is None:
        return []
    checksum = case.old.shown.get("index.md")
    if checksum and not has_checksum(content, checksum):
        return [Verdict("index.md", Status.DIFFERENT, "edited after its run")]
    old, new = (
        with_plain_lines(each).decode(errors="replace").rpartition(_MARKDOWN_COLOPHON)[0]
        for each in (content, case.new.in_folder("index.md") or b"")
    )
    if wording.is_same(old, new, case.slack):
        return []
    if case.is_same_program and all_identical:
        return [Verdict("index.md", Status.DIFFERENT, wording.contrast(*(re.sub(r"\s+", " ", t) for t in (old, new))))]
    if checksum:
        return []
    text = f"not compared: {case.maker} laid it out otherwise, and kept no checksum of it"
    return [Verdict("index.md", Status.NOT_COMPARED, text, is_result=False)]
