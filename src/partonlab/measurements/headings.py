"""What the headings of a table of data mean. docs/analysis.md gives this grammar; a heading outside it is refused."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from enum import Enum, auto
from fnmatch import fnmatchcase

from partonlab.errors import InputError, did_you_mean


class Role(Enum):
    """What a column holds."""

    VALUE = auto()
    BIN = auto()  # the name, number or centre of a bin
    EDGE = auto()
    STATISTICAL = auto()
    SYSTEMATIC = auto()
    TOTAL = auto()  # the whole uncertainty
    IGNORED = auto()


UNCERTAINTIES = (Role.STATISTICAL, Role.SYSTEMATIC, Role.TOTAL)
PERCENT = "%"
FRACTION = "fraction"
ABSOLUTE = "absolute"


@dataclass(frozen=True)
class Meaning:
    """How one column is taken."""

    role: Role
    name: str = ""  # the variable of an edge, or the label of an uncertainty
    side: int = 0  # +1 for an upper edge or side, −1 for a lower one
    unit: str = ""
    is_declared: bool = False  # by the runcard's `headings`
    alias: str = ""  # of an uncertainty that is declared: the label that it was declared as


_GAP = r"[ _.]*"
_ERROR = r"(?:err|errors?|unc|uncertainty|uncertainties)"


def _uncertainty(word: str) -> str:
    """A kind of uncertainty, perhaps with "error" or the like before or after it."""
    return rf"(?:{word})(?:{_GAP}{_ERROR})?\.?|{_ERROR}{_GAP}(?:{word})"


_NAMES = {
    Role.VALUE: r"values?|data|central([ _]value)?|measured([ _]value)?|measurement|observed",
    Role.BIN: r"bin|point|index|name|label|",
    Role.STATISTICAL: _uncertainty("stat|statistical"),
    Role.SYSTEMATIC: _uncertainty(rf"(?:sys|syst|systematic)(?:{_GAP}\d+)?|lumi") + r"|sys,.+",
    Role.TOTAL: _uncertainty("tot|total") + f"|{_ERROR}",
}
_UNIT = re.compile(r"(.*?)\s*(?:\[([^\[\]]*)\]|\(([^()]*)\))")
_IN_PERCENT = re.compile(r"%[ _]*(.*)|(.*?)[ _]*%|(.*?)[ _](?:pct|percent)", re.I)
_SIDES = {
    +1: re.compile(r"\+ ?(.+)|(.+?)[ _]*(?:\+|up|plus|high|hi)", re.I),
    -1: re.compile(r"[-−] ?(.+)|(.+?)[ _]*(?:[-−]|down|dn|minus|low|lo)", re.I),
}
_EDGES = {
    +1: re.compile(r"(.*?)[ _]?(?:high|upper|(?<![a-z])hi|max)(?:[ _]edge)?", re.I),
    -1: re.compile(r"(.*?)[ _]?(?:low|lower|(?<![a-z])lo|min)(?:[ _]edge)?", re.I),
}


def _first_group(match: re.Match[str]) -> str:
    return next(group for group in match.groups() if group is not None)


def _without_unit(heading: str) -> tuple[str, str]:
    """A heading's name, and its unit."""
    if match := _UNIT.fullmatch(heading):
        unit = (match[2] or match[3] or "").strip()
        return match[1], PERCENT if unit.lower() in ("percent", "pct") else unit
    if match := _IN_PERCENT.fullmatch(heading):
        return _first_group(match), PERCENT
    return heading, ""


def role_of(name: str) -> Role | None:
    """For a name with no unit and no side."""
    return next((role for role, names in _NAMES.items() if re.fullmatch(names, name, re.I)), None)


def meaning_of(heading: str) -> Meaning | None:
    """None if the grammar does not have it."""
    name, unit = _without_unit(heading.strip())
    for side, pattern in _SIDES.items():
        match = pattern.fullmatch(name)
        role = role_of(_first_group(match)) if match else None
        if match and role in UNCERTAINTIES:
            return Meaning(role, _first_group(match), side, unit)
    role = role_of(name)
    if role is not None:
        return Meaning(role, name, unit=unit)
    for side, pattern in _EDGES.items():
        match = pattern.fullmatch(name)
        if match and role_of(match[1]) in (None, Role.BIN):  # `value_low` may be the end of an error bar
            return Meaning(Role.EDGE, match[1] if role_of(match[1]) is None else "", side, unit)
    return None


def declared_meaning(words: str) -> Meaning:
    """What an entry of the runcard's `headings` says that a column is."""
    meaning = Meaning(Role.IGNORED) if words == "ignore" else meaning_of(words)
    if meaning is None:
        raise InputError(
            f"Under `headings`, '{words}' says nothing that partonlab knows. Write value, bin, low, high, stat, sys, "
            'total or ignore, with a side or a unit if need be, as in "sys,jes up [%]".'
        )
    return replace(meaning, is_declared=True)


def declaration_for(heading: str, declared: Mapping[str, Meaning]) -> Meaning | None:
    """The entry of `headings` for a column: by its heading, with or without the unit, or else by a pattern."""
    name, unit = _without_unit(heading)
    patterns = (meaning for pattern, meaning in declared.items() if fnmatchcase(name, pattern))
    meaning = declared.get(heading) or declared.get(name) or next(patterns, None)
    if meaning is None:
        return None
    meaning = replace(meaning, unit=meaning.unit or unit)
    # A lone column keeps its own heading as its label, so that several can be declared as `sys`.
    return meaning if meaning.side else replace(meaning, name=name, alias=meaning.name)


def implied_by_labels(ignored: Sequence[str], others: Sequence[str]) -> dict[str, Meaning]:
    """What the runcard's lists of labels say of headings that the grammar lacks.

    A single word, such as `jes`, has no room for a unit or a side, so to say how it is correlated says all.
    """
    words = [
        label
        for label in others
        if re.fullmatch(r"([A-Z]?[a-z]+|[A-Z]+)\d*", label)
        and not any(side.fullmatch(label) for side in _SIDES.values())
    ]
    implied = dict.fromkeys(ignored, declared_meaning("ignore")) | dict.fromkeys(words, declared_meaning("sys"))
    return {label: meaning for label, meaning in implied.items() if meaning_of(label) is None and "*" not in label}


def require_used(declared: Mapping[str, Meaning], headings: Sequence[str], paths: str) -> None:
    """An entry of `headings` that is about no column is a slip."""
    for key, meaning in declared.items():
        if not any(declaration_for(heading, {key: meaning}) for heading in headings):
            raise InputError(f"`headings` names '{key}', which is no column of {paths}.{did_you_mean(key, headings)}")


def _unknown(path: str, headings: Sequence[str]) -> InputError:
    listed = ", ".join(f"'{heading}'" for heading in headings[:10])
    return InputError(
        f"Cannot tell what these columns of {path} are: {listed}. Say so under `headings`, as in "
        f'headings: {{"{headings[0]}": WHAT}}, where WHAT is value, bin, low, high, stat, sys, total or ignore. An '
        'uncertainty is absolute unless it says otherwise, as in "stat [%]" or "sys [fraction]".'
    )


def meanings_of(header: Sequence[str], declared: Mapping[str, Meaning], path: str) -> list[Meaning]:
    """For each column of a table of the user's own. Exactly one is the value."""
    found = [declaration_for(heading, declared) or meaning_of(heading) for heading in header]
    values = [position for position, meaning in enumerate(found) if meaning and meaning.role is Role.VALUE]
    variables = {meaning.name for meaning in found if meaning and meaning.role is Role.EDGE}
    for position, meaning in enumerate(found):
        is_after_value = bool(values) and position > values[0]
        if meaning is None and _without_unit(header[position])[0] in variables:
            found[position] = Meaning(Role.BIN)
        # After the value, `low` and `high` may be the ends of an error bar, and a column with no heading anything.
        elif (
            meaning
            and is_after_value
            and not meaning.is_declared
            and (meaning.role is Role.EDGE or not header[position])
        ):
            found[position] = None
    unknown = [heading for heading, meaning in zip(header, found, strict=True) if meaning is None]
    if unknown:
        raise _unknown(path, unknown)
    if len(values) != 1:
        raise InputError(
            f"{path} needs one column of measured values, and has {len(values)} among: {', '.join(header)}. "
            "Under `headings`, call one `value`, and any other `ignore`."
        )
    return [meaning for meaning in found if meaning]
