"""All the verdicts on a rerun, and what they add up to."""

from collections.abc import Sequence

from partonlab.app.verdicts.base import Case, Status, Verdict
from partonlab.app.verdicts.pages import judge_markdown, judge_page
from partonlab.app.verdicts.pictures import judge_pictures
from partonlab.app.verdicts.results import judge_numbers, not_archived, not_produced
from partonlab.app.verdicts.sets import TARBALL, judge_set, judge_tarball

_NAMED = 5  # of what could not be compared, in the conclusion


def judge(case: Case) -> list[Verdict]:
    """One for each result of either run, and for the page; the worst last."""
    old = case.old.lock["results"]
    new = case.new.lock["results"]
    verdicts: dict[str, Verdict] = {}
    for name in sorted({*old, *new}):  # so a set comes before its tarball
        if name not in new:
            verdicts[name] = not_produced(case, name)
        elif name not in old:
            verdicts[name] = not_archived(case, name)
        elif not name.startswith("sets/"):
            verdicts[name] = judge_numbers(case, name)
        elif name.endswith(TARBALL) and name.removesuffix(TARBALL) in verdicts:
            verdicts[name] = judge_tarball(case, name, verdicts[name.removesuffix(TARBALL)])
        else:
            verdicts[name] = judge_set(case, name)
    page = judge_page(case, verdicts)
    all_identical = old == new and page.status is Status.REPRODUCED
    found = [*verdicts.values(), *judge_pictures(case, verdicts), page, *judge_markdown(case, all_identical)]
    return sorted(found, key=lambda verdict: verdict.status)


def conclusion(verdicts: Sequence[Verdict], release: str) -> tuple[bool, str]:
    """Whether the rerun vouches for the report, and a few sentences that say how far."""
    counted = [verdict for verdict in verdicts if verdict.is_result or verdict.status is Status.DIFFERENT]
    count = {status: sum(verdict.status is status for verdict in counted) for status in Status}
    is_confirmed = count[Status.DIFFERENT] == 0 and count[Status.REPRODUCED] > 0
    if count[Status.DIFFERENT]:
        sentences = [f"NOT reproduced: {count[Status.DIFFERENT]} of {len(counted)} results."]
    elif not counted:
        sentences = ["NOT confirmed: the report has no result to compare."]
    elif not is_confirmed:
        sentences = [f"NOT confirmed: none of its {len(counted)} results could be shown to reproduce."]
    elif count[Status.REPRODUCED] == len(counted):
        sentences = [f"Reproduced: all {len(counted)} results."]
    else:
        sentences = [f"Reproduced: {count[Status.REPRODUCED]} of {len(counted)} results."]

    if count[Status.REVISED]:
        sentences.append(
            f"Revised since the report was made: {count[Status.REVISED]}. To reproduce those, use partonlab {release}."
        )
    names = [verdict.name for verdict in verdicts if verdict.status is Status.NOT_COMPARED]
    if names:
        more = f" and {len(names) - _NAMED} more" if len(names) > _NAMED else ""
        sentences.append(f"Not compared in full: {', '.join(names[:_NAMED])}{more}.")
    return is_confirmed, " ".join(sentences)
