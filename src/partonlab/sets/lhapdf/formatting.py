"""Rows of numbers as `%.8e` or a shorter format would print them, for a whole table at once."""

import numpy as np

from partonlab.arrays import Array

_LARGEST_EXPONENT = 99
FEWEST_DIGITS = 6
MOST_DIGITS = 9
_OTHER_CHARACTERS = len(" -.e-00")  # a number's width, less its digits


def _words(texts: list[str]) -> Array:
    """Texts of four characters, each as one 32-bit word."""
    return np.frombuffer("".join(texts).encode(), np.uint32)


# A number with its leading space is 16 characters, such as " -1.", "2345", "6789", "e-03": four machine words,
# each looked up in a table.
_EXPONENTS = range(-_LARGEST_EXPONENT, _LARGEST_EXPONENT + 1)
_LEADS = _words([f" {sign}{digit}." for sign in " -" for digit in range(10)])
_DIGITS = _words([f"{number:04d}" for number in range(10_000)])
_TAILS = _words([f"e{exponent:+03d}" for exponent in _EXPONENTS])
_POWERS_OF_TEN = {
    digits: np.array([float(f"1e{digits - 1 - exponent}") for exponent in _EXPONENTS])
    for digits in range(FEWEST_DIGITS, MOST_DIGITS + 1)
}
_NUMBERS_AT_ONCE = 16_000  # which the processor's cache can hold


def digits_within(width: int) -> int:
    """The significant digits of numbers that take about this many bytes each."""
    return min(max(width - _OTHER_CHARACTERS, FEWEST_DIGITS), MOST_DIGITS)


def format_rows(table: Array, digits: int = MOST_DIGITS) -> bytes:
    """The text of a table, with a newline before each row. Magnitudes below 1e-99 are written as zero."""
    width = digits + _OTHER_CHARACTERS
    numbers = table.ravel()
    cells = np.empty((len(numbers), width), np.uint8)
    for start in range(0, len(numbers), _NUMBERS_AT_ONCE):
        part = slice(start, start + _NUMBERS_AT_ONCE)
        _fill(cells[part], numbers[part], digits)
    cells[:: table.shape[1], 0] = ord("\n")
    return cells.tobytes()


def _fill(cells: Array, numbers: Array, digits: int) -> None:
    """Write each number into its row of `cells` [number, character]."""
    size = np.abs(numbers)
    if not size.max() < 9.9e99:
        raise ValueError("the values are not all finite")
    zero = size < 1.0000001e-99
    size[zero] = 1

    # size = mantissa × 10^(exponent + 1 − digits), with a whole mantissa; `exponent` counts from the smallest one.
    exponent = (np.log10(size) + _LARGEST_EXPONENT).astype(np.intp)
    mantissa = (size * _POWERS_OF_TEN[digits].take(exponent) + 0.5).astype(np.intp)
    carried = mantissa >= 10**digits  # 9.999999996 rounds to 10.0000000
    mantissa[carried] //= 10
    exponent[carried] += 1
    mantissa[zero] = 0

    nine_digits = mantissa * 10 ** (MOST_DIGITS - digits)
    first_five = nine_digits // 10_000
    lead = first_five // 10_000
    is_negative = (numbers < 0) & ~zero

    def word_at(offset: int) -> Array:
        return cells[:, offset : offset + 4].view(np.uint32)[:, 0]

    word_at(0)[:] = _LEADS.take(lead + 10 * is_negative)
    word_at(4)[:] = _DIGITS.take(first_five - 10_000 * lead)
    word_at(8)[:] = _DIGITS.take(nine_digits - 10_000 * first_five)
    word_at(cells.shape[1] - 4)[:] = _TAILS.take(exponent)  # this covers the zeros that padded the digits to nine
