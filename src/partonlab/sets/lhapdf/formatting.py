"""Rows of numbers as `%.8e` would print them, for a whole table at once."""

import numpy as np

from partonlab.arrays import Array

_LARGEST_EXPONENT = 99


def _words(texts: list[str]) -> Array:
    """Texts of four characters, each as one 32-bit word."""
    return np.frombuffer("".join(texts).encode(), np.uint32)


# A number with its leading space is 16 characters, such as " -1.", "2345", "6789", "e-03": four machine words,
# each looked up in a table.
_EXPONENTS = range(-_LARGEST_EXPONENT, _LARGEST_EXPONENT + 1)
_LEADS = _words([f" {sign}{digit}." for sign in " -" for digit in range(10)])
_DIGITS = _words([f"{number:04d}" for number in range(10_000)])
_TAILS = _words([f"e{exponent:+03d}" for exponent in _EXPONENTS])
_TO_NINE_DIGITS = np.array([float(f"1e{8 - exponent}") for exponent in _EXPONENTS])


def format_rows(table: Array) -> bytes:
    """The text of a table, with a newline before each row. Magnitudes below 1e-99 are written as zero."""
    size = np.abs(table)
    if not size.max() < 9.9e99:
        raise ValueError("the values are not all finite")
    zero = size < 1.0000001e-99
    size[zero] = 1

    # size = digits × 10^(exponent − 8), with nine digits; `exponent` counts from the smallest one.
    exponent = (np.log10(size) + _LARGEST_EXPONENT).astype(np.intp)
    digits = (size * _TO_NINE_DIGITS[exponent] + 0.5).astype(np.int32)
    carried = digits >= 10**9  # 9.999999996 rounds to 10.0000000
    digits[carried] //= 10
    exponent[carried] += 1
    digits[zero] = 0

    first_five = digits // 10_000
    lead = first_five // 10_000
    is_negative = (table < 0) & ~zero
    words = np.empty((*table.shape, 4), np.uint32)
    words[..., 0] = _LEADS[lead + 10 * is_negative]
    words[..., 1] = _DIGITS[first_five - 10_000 * lead]
    words[..., 2] = _DIGITS[digits - 10_000 * first_five]
    words[..., 3] = _TAILS[exponent]
    words.view(np.uint8)[:, 0, 0] = ord("\n")
    return words.tobytes()
