"""Rows of numbers in a member file: from text to an array, and back."""

import re
from functools import cache

import numpy as np

from partonlab.arrays import Array

# --- Rows of numbers, from text to an array.
#
# Nearly every set prints its numbers as `%.5e` to `%.8e` would. Those are converted all at once, by integer arithmetic
# on the bytes round each decimal point, three times faster than `numpy.loadtxt`, which reads everything else.


_FIRST_NUMBER = re.compile(rb"\s*-?\d\.(\d{4,8})[eE][-+]\d\d\s")
# A number is cut out with the three bytes before its point: " -1.23456789e-03" is the longest.
_BEFORE_POINT = 3
_CELL_BYTES = 16
_SPACE = ord(" ")
_EVERY_BYTE = 0x0101010101010101


def parse_rows(text: bytes, rows: int, columns: int) -> Array | None:
    """[row, column], if `text` is `rows` lines of `columns` finite numbers each; None if it is anything else."""
    table = _scientific_rows(text, rows, columns)
    return _any_rows(text, rows, columns) if table is None else table


def _any_rows(text: bytes, rows: int, columns: int) -> Array | None:
    """The numbers, however they are printed."""
    lines = text.decode("latin-1").split("\n")[:-1]
    try:
        table = np.loadtxt(lines, comments=None, ndmin=2) if lines[0].strip() else np.empty(0)
    except ValueError:
        return None
    return table if table.shape == (rows, columns) and np.isfinite(table).all() else None


def _pairs(texts: list[str]) -> Array:
    """Texts of two characters, each as the 16-bit number that its bytes spell."""
    return np.frombuffer("".join(texts).encode(), "<u2")


def _lookup(texts: list[str], values: Array) -> Array:
    """A table from any two bytes to a value; to −1 unless they are one of `texts`."""
    table = np.full(2**16, -1, np.int16)
    table[_pairs(texts)] = values
    return table


_TWO_DIGITS = _lookup([f"{number:02d}" for number in range(100)], np.arange(100))
# The exponents +00 to +99 are numbered 0 to 99, and −00 to −99 are 100 to 199. A negative number adds 200.
_EXPONENT_SIGN = _lookup(["e+", "E+", "e-", "E-"], np.array([0, 0, 100, 100]))
_NEGATIVE = 200


@cache
def _scalings(decimals: int) -> tuple[Array, Array]:
    """What a whole mantissa is divided by, and then multiplied by, for each numbered exponent and sign."""
    powers = [sign * size - decimals for sign in (1, -1) for size in range(100)]
    divisors = np.array([float(f"1e{max(-power, 0)}") for power in powers])
    factors = np.array([float(f"1e{max(power, 0)}") for power in powers])
    return np.concatenate([divisors, -divisors]), np.concatenate([factors, factors])


def _points(characters: Array) -> Array:
    """The positions of the decimal points, provided that no two share a word of eight bytes."""
    words = (characters == ord(".")).view("<u8")
    marked = np.flatnonzero(words != 0)
    # A word whose only 1 is in byte k, times this constant, has k in its top byte.
    within_word = (words.take(marked) * np.uint64(0x0001020304050607)) >> np.uint64(56)
    return np.asarray(8 * marked + within_word.view(np.int64))


def _eight_digits(digits: Array) -> Array:
    """The numbers that words of eight decimal digits spell, one digit a byte and the leading one lowest.

    Neighbouring digits are joined into pairs, those into fours, and those into the eight. Each step is one
    product, which adds 10, 100 or 10,000 times a group to the next.
    """
    pairs = ((digits * (10 * 2**8 + 1)) >> 8) & 0x00FF00FF00FF00FF
    fours = ((pairs * (100 * 2**16 + 1)) >> 16) & 0x0000FFFF0000FFFF
    return np.asarray((fours * (10_000 * 2**32 + 1)) >> 32)


def _scientific_rows(text: bytes, rows: int, columns: int) -> Array | None:
    """The numbers, if all are printed alike as [-]d.ddd…e±dd. All else in the text must be blank."""
    first = _FIRST_NUMBER.match(text)
    if not first:
        return None
    decimals = len(first[1])
    count = rows * columns
    padded = b"".join([b" " * 8, text, b" " * (_CELL_BYTES + -len(text) % 8)])
    characters = np.frombuffer(padded, np.uint8)

    points = _points(characters)
    line_ends = np.flatnonzero(characters == ord("\n"))
    if len(points) != count or len(line_ends) != rows:
        return None
    if (points[columns - 1 :: columns] > line_ends).any() or (points[columns::columns] < line_ends[:-1]).any():
        return None

    cell_at_each_byte = np.ndarray(len(padded) - _CELL_BYTES, f"V{_CELL_BYTES}", padded, strides=(1,))
    cells = cell_at_each_byte[points - _BEFORE_POINT]

    def field(kind: str, offset: int) -> Array:
        """The bytes of each cell that start `offset` after its decimal point, as an integer."""
        return np.ndarray(count, kind, cells, _BEFORE_POINT + offset, (_CELL_BYTES,)).copy()

    before_digit = field("u1", -2)
    is_negative = before_digit == ord("-")
    is_separate = (before_digit <= _SPACE) | (is_negative & (field("u1", -3) <= _SPACE))
    lead = field("u1", -1) - np.uint8(ord("0"))
    # The eight bytes that end with the last decimal, with those before the first decimal cleared.
    kept_bytes = 2**64 - 2 ** (8 * (8 - decimals))
    digits = (field("<u8", decimals - 7) ^ (ord("0") * _EVERY_BYTE)) & kept_bytes
    exponent_sign = _EXPONENT_SIGN.take(field("<u2", decimals + 1))
    exponent_size = _TWO_DIGITS.take(field("<u2", decimals + 3))

    # A byte above 9 has its top bit set, or gets it when 118 is added.
    has_other_bytes = np.bitwise_or.reduce(digits | (digits + 118 * _EVERY_BYTE)) & (128 * _EVERY_BYTE)
    if has_other_bytes or lead.max() > 9 or min(exponent_sign.min(), exponent_size.min()) < 0 or not is_separate.all():
        return None
    in_numbers = count * (len("0.e+00") + decimals) + np.count_nonzero(is_negative)
    if np.count_nonzero(characters > _SPACE) != in_numbers:
        return None

    # The mantissa is an exact integer, and so are the powers of ten up to 10²², which makes the result the nearest
    # float, as `float` gives it. Beyond those it may be the next one.
    mantissa = _eight_digits(digits).view(np.int64).astype(float) + lead * 10.0**decimals
    scaling = (exponent_sign + exponent_size + is_negative * np.int16(_NEGATIVE)).astype(np.intp)
    divisors, factors = _scalings(decimals)
    values = mantissa / divisors.take(scaling)
    if exponent_size.max() > decimals:
        values *= factors.take(scaling)
    return np.asarray(values.reshape(rows, columns))


# --- Rows of numbers as `%.8e` or a shorter format would print them, for a whole table at once.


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
