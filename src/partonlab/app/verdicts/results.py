"""The verdicts on tables, on the numbers behind figures, and on the values that providers return."""

from partonlab.app.archive import has_checksum, sample_name
from partonlab.app.packing import sampled_rows
from partonlab.app.verdicts import wording
from partonlab.app.verdicts.base import Case, Status, Verdict
from partonlab.app.verdicts.sizes import size_of_change
from partonlab.app.verdicts.tables import Table, compare
from partonlab.engine.graph import is_shipped


def not_produced(case: Case, name: str) -> Verdict:
    """For a result that only the archive has."""
    refusal = case.refusal_of(name)
    if refusal:
        return Verdict(
            name, Status.NOT_COMPARED, f"not compared: {case.maker} gave it, but it is now refused. {refusal}"
        )
    reasons = case.wholly_revised(case.task_of(name))
    if reasons:
        return case.revised(name, reasons, "no longer produced")
    return Verdict(name, Status.DIFFERENT, "not produced")


def not_archived(case: Case, name: str) -> Verdict:
    """For a result that the lockfile does not list. A later release may give more, but the report cannot show more."""
    if case.old.in_page(name) is not None:
        return Verdict(name, Status.DIFFERENT, "on the archived page, but not in its lockfile")
    task = case.task_of(name)
    if case.wholly_revised(task) or (not case.is_same_program and task and is_shipped(task.function)):
        return Verdict(name, Status.REVISED, f"new since {case.maker}", is_result=False)
    return Verdict(name, Status.DIFFERENT, "the rerun gives this, and the archive does not")


def judge_difference(case: Case, name: str, old: Table, new: Table) -> Verdict:
    """Rounding, a recorded revision, or a real difference."""
    is_same, text = compare(old, new, case.slack)
    if is_same:
        return Verdict(name, Status.REPRODUCED, text)
    task = case.task_of(name)
    methods = case.revised_methods(task)
    changes = case.changes(task)
    reasons = methods + [change.what for change in changes]
    if methods:
        return case.revised(name, reasons, size_of_change(old, new, case.slack))
    if not changes:
        return Verdict(name, Status.DIFFERENT, text)

    binding = old.without(lambda column: any(change.excuses(column) for change in changes))
    rows = new.with_rows_of(old) if any(change.adds_rows for change in changes) else new
    is_same, text = compare(binding, rows, case.slack)
    if is_same:
        return case.revised(name, reasons, size_of_change(old, new, case.slack))
    return Verdict(name, Status.DIFFERENT, text)


def _judge_values(case: Case, name: str, old: Table, new: Table) -> Verdict:
    """Values may be sentences, which have numbers within them, and which a later release may reword."""
    verdict = judge_difference(case, name, old, new)
    before, after = (" ".join(table.columns.get(("value", 0), [])) for table in (old, new))
    if verdict.status is not Status.DIFFERENT or old.numbers("value") is not None:
        return verdict
    if wording.is_same(before, after, case.slack):
        return Verdict(name, Status.REPRODUCED, "equal within rounding")
    task = case.task_of(name)
    is_ours = task is not None and is_shipped(task.function)
    if is_ours and not case.is_same_program and not wording.lost_numbers(before, after):
        return case.revised(name, ["its wording"], wording.contrast(before, after))
    return Verdict(name, Status.DIFFERENT, f"different: {wording.contrast(before, after)}")


def _judge_sample(case: Case, name: str, new: bytes) -> Verdict:
    """For a table that was too large for the page, which has only its checksum and some of its rows."""
    sample = case.old.file(f"input/{sample_name(name)}")
    if sample is None:
        return Verdict(name, Status.DIFFERENT, "different, and the archived file is missing, so by how much is unknown")
    rows = len(sample.splitlines()) - 1
    verdict = judge_difference(case, name, Table.read(sample), Table.read(sampled_rows(new, rows)))
    if verdict.status is Status.REPRODUCED:
        text = f"only {rows} rows compared, which are equal within rounding; the rest are in the report's folder"
        return Verdict(name, Status.NOT_COMPARED, text)
    return Verdict(name, verdict.status, f"{verdict.text} (of the {rows} rows that the page has)")


def judge_numbers(case: Case, name: str) -> Verdict:
    """The verdict on one CSV file that both runs list."""
    checksum = case.old.lock["results"][name]
    is_identical = case.new.lock["results"][name] == checksum
    copies = {"the page's copy": case.old.in_page(name)}
    if case.old.path.is_dir():
        copies["the archived file"] = case.old.in_folder(name)
    for which, content in copies.items():
        if content is not None and not has_checksum(content, checksum):
            outcome = "reproduces" if is_identical else "differs from"
            return Verdict(name, Status.DIFFERENT, f"{which} was edited after its run, which the rerun {outcome}")
    if is_identical:
        return Verdict(name, Status.REPRODUCED, "identical", is_identical=True)

    old = case.old.file(name)
    new = case.new.file(name) or b""
    if old is None or not has_checksum(old, checksum):
        return _judge_sample(case, name, new)
    judge = _judge_values if name.startswith("input/values/") else judge_difference
    return judge(case, name, Table.read(old), Table.read(new))
