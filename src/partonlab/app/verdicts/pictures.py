"""The verdicts on pictures. Only one program, with one renderer, draws the same numbers alike."""

from partonlab.app.archive import has_checksum
from partonlab.app.verdicts.base import Case, Status, Verdict
from partonlab.app.verdicts.results import not_archived, not_produced
from partonlab.files import sha256
from partonlab.plots.pixels import visible_difference

_NAMED = 3  # of the pictures that could not be compared


def _alterations(case: Case, on_page: dict[str, bytes]) -> list[Verdict]:
    """The picture files of an output folder must be those that its run wrote, and that its page shows."""
    checksums = {name: sha256(picture) for name, picture in on_page.items()} | case.old.shown
    verdicts = []
    for name, checksum in checksums.items():
        if not name.startswith("figures/"):
            continue
        in_folder = case.old.in_folder(name) if case.old.path.is_dir() else None
        copies = {"the archived file": in_folder, "the page's copy": on_page.get(name)}
        edited = [which for which, content in copies.items() if content and not has_checksum(content, checksum)]
        if edited:
            verdicts.append(Verdict(name, Status.DIFFERENT, f"{edited[0]} was edited after its run"))
    return verdicts


def _is_same_renderer(case: Case) -> bool:
    """Format 1 recorded only matplotlib's version."""
    old = case.old.lock
    new = case.new.lock
    is_same_version = old["versions"].get("matplotlib") == new["versions"]["matplotlib"]
    return bool(is_same_version and old.get("renderer", new["renderer"]) == new["renderer"])


def _judge_own_figure(case: Case, name: str, old: bytes) -> Verdict:
    """A provider's own figure has no numbers, so its picture is the result."""
    new = case.new.file(name)
    if new is None:
        return not_produced(case, name)
    if new == old:
        return Verdict(name, Status.REPRODUCED, "identical")
    difference = visible_difference(old, new)
    if difference is None:
        return Verdict(name, Status.REPRODUCED, "the same to the eye")
    reasons = case.wholly_revised(case.task_of(name))
    if reasons:
        return case.revised(name, reasons, difference)
    if _is_same_renderer(case):
        return Verdict(name, Status.DIFFERENT, f"different: {difference}")
    text = f"not compared: it has no numbers, and was drawn with another matplotlib or font; {difference}"
    return Verdict(name, Status.NOT_COMPARED, text)


def judge_pictures(case: Case, numbers: dict[str, Verdict]) -> list[Verdict]:
    """`numbers` has the verdicts on the CSV files. A picture of numbers that agree gets its own only if it does not."""
    on_page = case.old.mailed.page.pictures if case.old.mailed else {}
    verdicts = _alterations(case, on_page)
    altered = {verdict.name for verdict in verdicts}
    names = [name for name in {**on_page, **case.old.shown} if name.endswith(".png") and name not in altered]
    not_compared = []
    for name in names:
        old = on_page.get(name) or case.old.in_folder(name)
        of_numbers = numbers.get(name.removesuffix(".png") + ".csv")
        if old is None:
            not_compared.append(name)
        elif of_numbers is None:
            verdicts.append(_judge_own_figure(case, name, old))
        elif of_numbers.status is Status.REPRODUCED:
            difference = visible_difference(old, case.new.file(name) or b"")
            is_binding = case.is_same_program and _is_same_renderer(case) and of_numbers.is_identical
            if difference and is_binding:
                verdicts.append(Verdict(name, Status.DIFFERENT, f"its numbers are the same, but {difference}"))
            elif difference:
                not_compared.append(name)

    for name in case.new.shown:
        is_own = name.endswith(".png") and name.removesuffix(".png") + ".csv" not in case.new.lock["results"]
        if is_own and name not in names and name not in altered:
            verdicts.append(not_archived(case, name))
    if not_compared:
        more = f" and {len(not_compared) - _NAMED} more" if len(not_compared) > _NAMED else ""
        cause = "another machine" if case.is_same_program else case.maker
        text = f"compared by their numbers only, as {cause} drew them otherwise: {', '.join(not_compared[:_NAMED])}"
        verdicts.append(Verdict("pictures", Status.NOT_COMPARED, text + more, is_result=False))
    return verdicts
