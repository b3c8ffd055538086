"""Comparing texts that have numbers in them."""

import re
from decimal import Decimal, InvalidOperation

from partonlab.app.page import squashed
from partonlab.app.verdicts.tables import RELATIVE_ROUNDING

_NUMBER = re.compile(r"(?:(?<![\w)])[-−])?\d+(?:\.\d+)?(?:e[-+]?\d+)?")
_POWER = re.compile(r"(\s?×\s?)?10(⁻?[⁰¹²³⁴⁵⁶⁷⁸⁹]+)")
_SUPERSCRIPTS = str.maketrans("⁻⁰¹²³⁴⁵⁶⁷⁸⁹", "-0123456789")
# Below this, two numbers in a sentence may both be the rounding errors of a quantity that is zero.
_NOISE = 1e-13
_CONTEXT = 40  # characters quoted before a difference
_QUOTED = 160


def _with_plain_powers(text: str) -> str:
    """3×10⁻⁵ as 3e-5."""
    return _POWER.sub(lambda power: f"{'' if power[1] else '1'}e{power[2].translate(_SUPERSCRIPTS)}", text)


def numbers_in(text: str) -> list[str]:
    return [number.replace("−", "-") for number in _NUMBER.findall(_with_plain_powers(text))]


def skeleton(text: str) -> str:
    """The words alone."""
    return squashed(_NUMBER.sub("#", _with_plain_powers(text)))


def last_place(number: str) -> float:
    """One unit of the last digit that is shown."""
    try:
        return 10.0 ** int(Decimal(number).as_tuple().exponent)
    except (InvalidOperation, OverflowError):
        return 0.0


def is_rounding_of(shown: str, value: float) -> bool:
    """Whether `value`, cut to the digits that are shown, could read like that."""
    return abs(float(shown) - value) <= last_place(shown) / 2 + RELATIVE_ROUNDING * abs(value)


def _are_close(first: float, second: float, slack: float) -> bool:
    size = max(abs(first), abs(second))
    return abs(first - second) <= slack * RELATIVE_ROUNDING * size or size < _NOISE


def is_same(old: str, new: str, slack: float = 1) -> bool:
    """Whether two texts are equal but for white space, and for rounding in their numbers."""
    if squashed(old) == squashed(new):
        return True
    if skeleton(old) != skeleton(new):
        return False
    pairs = zip(numbers_in(old), numbers_in(new), strict=False)
    # Whole numbers are counts, names or dates, which no rounding changes.
    return all(a == b or (not (a + b).isdecimal() and _are_close(float(a), float(b), slack)) for a, b in pairs)


def lost_numbers(old: str, new: str) -> list[str]:
    """The numbers of `old` that `new` does not have, with more digits or with fewer."""
    present = numbers_in(new)
    lost = []
    for number in numbers_in(old):
        same = (other for other in present if is_rounding_of(number, float(other)) or _has_fewer_digits(other, number))
        match = next(same, None)
        if match is None:
            lost.append(number)
        else:
            present.remove(match)
    return lost


def _has_fewer_digits(short: str, long: str) -> bool:
    """One digit is too few to tell: 1 would then stand for anything from 0.5 to 1.5."""
    digits = short.partition("e")[0].replace(".", "").lstrip("-0")
    return len(digits) > 1 and is_rounding_of(short, float(long))


def _excerpt(text: str, start: int) -> str:
    end = start + _QUOTED
    return f"{'…' if start else ''}{text[start:end]}{'…' if len(text) > end else ''}"


def quoted(text: str) -> str:
    """The start of a text, short enough for one line."""
    return f"'{_excerpt(text, 0)}'"


def excerpts(old: str, new: str) -> tuple[str, str]:
    """Two texts, from shortly before their first difference if they are long."""
    same = next((n for n, (a, b) in enumerate(zip(old, new, strict=False)) if a != b), min(len(old), len(new)))
    start = max(0, same - _CONTEXT) if max(len(old), len(new)) > _QUOTED else 0
    return _excerpt(old, start), _excerpt(new, start)


def contrast(old: str, new: str) -> str:
    before, after = excerpts(old, new)
    return f"'{before}' is now '{after}'"
