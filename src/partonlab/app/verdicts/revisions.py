"""The changes to partonlab's own actions that give other results for the same runcard.

An old archive's result may differ only as far as an entry here, or a method's `revision`, allows. So each entry is as
narrow as it can be: whatever it does not cover must still reproduce.
"""

import inspect
import re
from collections.abc import Callable
from dataclasses import dataclass

from partonlab.app.application import REGISTRY, of_type, sets_of
from partonlab.app.archive import Archive
from partonlab.engine.graph import Task, is_shipped
from partonlab.methods.combination import unshared_photon
from partonlab.sets.base import PdfSet
from partonlab.sets.fits.pairing import Pairing
from partonlab.sets.theory import PROTON

_EVERY_COLUMN = ".*"
_NO_COLUMN = "(?!)"
_DATA_SETS_NAMED_IN_0_2 = 20
_FIRST_RELEASE_OF_FORMAT = {1: (0, 1, 0), 2: (0, 2, 0)}


@dataclass(frozen=True)
class Change:
    release: tuple[int, int, int]  # the first with the change
    what: str  # for the verdict
    actions: str | None  # a pattern for the names of shipped actions; None for users' providers
    columns: str = _EVERY_COLUMN  # a pattern for the CSV columns that may differ
    adds_rows: bool = False  # rows are then matched by their first cell
    applies: Callable[[Task], bool] = lambda task: True

    def reaches(self, task: Task) -> bool:
        """Whether the task is one of these actions, or takes the result of one."""
        return any(self._is_about(step) and self.applies(step) for step in of_type(Task, task))

    def _is_about(self, task: Task) -> bool:
        if self.actions is None:
            return not is_shipped(task.function)
        return is_shipped(task.function) and bool(re.fullmatch(self.actions, task.name))

    @property
    def is_unlimited(self) -> bool:
        return self.columns == _EVERY_COLUMN

    def excuses(self, column: str) -> bool:
        return bool(re.fullmatch(self.columns, column))


def _has_variations(task: Task) -> bool:
    return any(pdf.variations for pdf in sets_of(task))


def _has_no_uncertainty(task: Task) -> bool:
    return any(pdf.kind == "unknown" or pdf.size in (0, 1) for pdf in of_type(PdfSet, task))


def _is_no_proton(task: Task) -> bool:
    return any(str(pdf.info.get("Particle", PROTON)) != str(PROTON) for pdf in sets_of(task))


def _lacks_kinematics(task: Task) -> bool:
    return task.arguments["kinematics"] is None and not task.arguments["has_only_toys"]


def _has_many_data_sets(task: Task) -> bool:
    return len({name for name, *_ in task.arguments["kinematics"] or ()}) > _DATA_SETS_NAMED_IN_0_2


def _shares_a_starting_point(task: Task) -> bool:
    """Release 0.1.0 knew only of shared seeds."""
    shared = {key for pair in of_type(Pairing, task) for key in pair.shared_seeds() or ()}
    return bool(shared & {"load", "load_weights_from_fit", "fiatlux", "trial_specs"})


def _loses_a_photon(task: Task) -> bool:
    return any(unshared_photon(pdf.sources) for pdf in sets_of(task) if len(pdf.sources) > 1)


def _has_default_for_a_key(task: Task) -> bool:
    parameters = inspect.signature(task.function).parameters.values()
    defaults = {each.name: each.default for each in parameters if isinstance(each.default, str | int | float)}
    used = [name for name, default in defaults.items() if task.arguments.get(name) == default]
    return any(REGISTRY.canonical(name) in REGISTRY.keys for name in used)


_0_2 = (0, 2, 0)
CHANGES = [
    Change(_0_2, "it has rows for the flavour content", "combination_criteria_table", _NO_COLUMN, adds_rows=True),
    # A nucleus may have a proton's header, so this one cannot be narrowed by the header.
    Change(_0_2, "sum rules follow the set's particle", "sum_rules_table", "expected"),
    Change(
        _0_2,
        "sum rules follow the set's particle",
        "sum_rule_violation_table",
        "(inputs_)?violation",
        applies=_is_no_proton,
    ),
    Change(_0_2, "the error type names the α_s members", "sets_table", "error_type", applies=_has_variations),
    Change(
        _0_2,
        "bands include the α_s uncertainty",
        "plot_.*",
        r".*(: low|: high|c\.l\.\)|σ\))(: sigma)?",
        applies=_has_variations,
    ),
    Change(
        _0_2,
        "a set with no uncertainty has no empty columns",
        "plot_(pdf_uncertainties|flavours|arc_lengths)",
        applies=_has_no_uncertainty,
    ),
    Change(_0_2, "real fits are not shown with the toys' data", "plot_kinematic_coverage", applies=_lacks_kinematics),
    Change(_0_2, "its correlation term keeps more digits", "error_function_table", "error_function|random_median"),
    Change(_0_2, "small data sets are merged", "plot_kinematic_coverage", applies=_has_many_data_sets),
    Change(
        _0_2,
        "fits that share a starting point are no refits",
        ".*(pairing|variance|methodolog).*",
        applies=_shares_a_starting_point,
    ),
    Change(_0_2, "a photon that only some inputs have is left out", ".*", applies=_loses_a_photon),
    Change(_0_2, "a provider's own default now holds for partonlab's keys too", None, applies=_has_default_for_a_key),
]


def release_of(archive: Archive) -> tuple[int, ...]:
    """As numbers. No archive counts as older than its format."""
    numbers = tuple(int(part) for part in re.findall(r"\d{1,9}", archive.release)[:3])
    return max(numbers, _FIRST_RELEASE_OF_FORMAT.get(archive.lock["format"], ()))


def changes_since(archive: Archive, task: Task) -> list[Change]:
    return [change for change in CHANGES if release_of(archive) < change.release and change.reaches(task)]
