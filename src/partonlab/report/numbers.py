"""Numbers as a paper prints them: rounded by their errors, with true minus signs and powers of ten."""

import math

MISSING = "—"
_SUPERSCRIPTS = str.maketrans("-0123456789", "⁻⁰¹²³⁴⁵⁶⁷⁸⁹")
# Numbers from 0.001 to 999999 are written out; others get a power of ten.
_PLAIN_EXPONENTS = range(-3, 6)
_ERROR_DIGITS = 2
# An error below this part of its value is the rounding of floating-point arithmetic, not an uncertainty.
_NEGLIGIBLE_ERROR = 1e-11


def power_of_ten(exponent: int) -> str:
    """10⁻⁵, in plain text."""
    return "10" + str(exponent).translate(_SUPERSCRIPTS)


def _exponent(value: float, digits: int) -> int:
    """The power of ten of the leading digit after rounding, so that 0.0996 to two digits has that of 0.10."""
    return int(f"{value:.{digits - 1}e}".partition("e")[2])


def fixed(value: float, decimals: int) -> str:
    """The value rounded to `decimals` places, or to tens, hundreds, … if that is negative."""
    if math.isnan(value):
        return MISSING
    text = f"{round(value, decimals):z.{max(decimals, 0)}f}"
    return text.replace("-", "−").replace("inf", "∞")


def rounded(value: float, digits: int = 3, keep_zeros: bool = True) -> str:
    """The value to `digits` significant digits. Those before the decimal point are all kept."""
    if value == 0 or not math.isfinite(value):
        return fixed(value, 0)
    exponent = _exponent(value, digits)
    if exponent in _PLAIN_EXPONENTS:
        text = fixed(value, max(digits - 1 - exponent, 0))
        power = ""
    else:
        text = f"{value:.{digits - 1}e}".partition("e")[0].replace("-", "−")
        power = f"×{power_of_ten(exponent)}"
    if not keep_zeros and "." in text:
        text = text.rstrip("0").rstrip(".")
    return power.removeprefix("×") if power and text == "1" else text + power


def percentage(fraction: float, digits: int = 2) -> str:
    """0.0314 as 3.1%. Less than a millionth of a per cent is rounding, and shows as 0%."""
    if math.isnan(fraction):
        return MISSING
    return f"{rounded(100 * fraction if abs(fraction) >= 1e-8 else 0, digits)}%"


def _is_uncertainty(error: float, value: float) -> bool:
    """Whether an error can set the digits of its value."""
    return math.isfinite(value) and math.isfinite(error) and error > max(_NEGLIGIBLE_ERROR * abs(value), 1e-300)


def _to_the_error(values: list[float], error: float) -> tuple[list[str], str]:
    """The values to the decimal place of the error's second digit, and the power of ten that they share, if any."""
    decimals = _ERROR_DIGITS - 1 - _exponent(error, _ERROR_DIGITS)
    exponent = _exponent(max(map(abs, values)), _ERROR_DIGITS)
    if exponent in _PLAIN_EXPONENTS:
        return [fixed(value, decimals) for value in values], ""
    mantissas = [fixed(value / 10.0**exponent, decimals + exponent) for value in values]
    return mantissas, f"×{power_of_ten(exponent)}"


def with_error(value: float, error: float, percent: bool = False, digits: int = 4) -> str:
    """0.558 ± 0.029: the error to two digits, and the value to the same place; or to `digits` if it has no error."""
    if not _is_uncertainty(error, value):
        return percentage(value, digits) if percent else rounded(value, digits)
    factor = 100 if percent else 1
    (shown, shown_error), power = _to_the_error([factor * value, factor * error], factor * error)
    text = f"{shown} ± {shown_error}"
    if power:
        text = f"({text}){power}"
    return f"{text}%" if percent else text


def with_interval(value: float, low: float, high: float, percent: bool = False, digits: int = 4) -> str:
    """0.558 [0.531, 0.590]: all three to the place that half the interval's width has as an error."""
    half_width = (high - low) / 2
    if not _is_uncertainty(half_width, value):
        return percentage(value, digits) if percent else rounded(value, digits)
    factor = 100 if percent else 1
    (shown, start, end), power = _to_the_error([factor * value, factor * low, factor * high], factor * half_width)
    text = f"{shown} [{start}, {end}]"
    if power:
        text = f"({text}){power}"
    return f"{text}%" if percent else text
