"""Tables as the page shows them."""

import json

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

from partonlab.report import numbers
from partonlab.report.blocks import TableBlock, table
from partonlab.report.columns import Label, Number
from partonlab.report.text import format_value, with_symbols


def read_back(text):
    """The numbers in a text such as (1.23 ± 0.05)×10⁻⁵."""
    mantissas, _, power = text.replace("−", "-").partition("×10")
    exponent = power.translate(str.maketrans("⁻⁰¹²³⁴⁵⁶⁷⁸⁹", "-0123456789")) or "0"
    return [float(f"{part.strip('() ')}e{exponent}") for part in mantissas.split("±")]


def cells(frame):
    block = TableBlock.of("", frame)
    return [{column.full_heading: column.cells for column in sheet} for sheet in block.sheets]


@pytest.mark.parametrize(
    ("value", "error", "text"),
    [
        (0.5576, 0.02882, "0.558 ± 0.029"),
        (0.5576, 0.0996, "0.56 ± 0.10"),
        (-0.0001, 0.25, "0.00 ± 0.25"),
        (-12345.6, 432, "−12350 ± 430"),
        (1.2341e-5, 5.6e-7, "(1.234 ± 0.056)×10⁻⁵"),
        (3.2e7, 1.1e6, "(3.20 ± 0.11)×10⁷"),
        (0.5576, np.nan, "0.5576"),
        (1.0, 2e-16, "1.000"),
        (np.nan, 0.1, "—"),
        (-np.inf, 0.1, "−∞"),
    ],
)
def test_the_error_sets_the_digits(value, error, text):
    assert numbers.with_error(value, error) == text


@given(st.floats(-9, 9), st.floats(1e-6, 1e3), st.integers(-200, 200))
def test_rounding_moves_a_value_by_under_a_twentieth_of_its_error(mantissa, relative, exponent):
    value, error = mantissa * 10.0**exponent, relative * 10.0**exponent
    shown, shown_error = read_back(numbers.with_error(value, error))
    assert abs(shown - value) <= 0.0503 * error and abs(shown_error - error) <= 0.0503 * error
    assert read_back(numbers.rounded(error, 3)) == [pytest.approx(error, rel=5e-3, abs=0)]


@pytest.mark.parametrize(
    ("value", "digits", "text"),
    [
        (1234.5678, 10, "1234.5678"),
        (1234.5678, 4, "1235"),
        (123456.0, 4, "123456"),
        (13000.0, 10, "13000"),
        (1e-5, 10, "1e-05"),
    ],
)
def test_a_value_in_a_sentence_keeps_the_digits_asked_for(value, digits, text):
    assert format_value(value, digits) == text


def test_the_page_shows_columns_as_asked_and_the_file_has_every_digit():
    rows = {"low": [0.0, 0.5], "high": [0.5, 1.0], "y": [0.123456789, 2.0], "dy": [0.0123, 0.5], "hidden": [1, 2]}
    show = [
        Label("low", "Bin", upto="high"),
        Number("y", "Value", error="dy"),
        Number("dy", "Share", percent=True),
        Number("y", "Range", interval=("low", "high")),
        Number("y", "Fixed", decimals=1),
        Number("absent", "Skipped"),
    ]
    frame = table(rows, "", show)
    assert cells(frame) == [
        {
            "Bin": ["0 – 0.5", "0.5 – 1"],
            "Value": ["0.123 ± 0.012", "2.00 ± 0.50"],
            "Share": ["1.2%", "50%"],
            "Range": ["0.12 [0.00, 0.50]", "2.00 [0.50, 1.00]"],
            "Fixed": ["0.1", "2.0"],
        }
    ]
    assert TableBlock.of("", frame).csv == pd.DataFrame(rows).to_csv(index=False).encode()
    assert json.loads(json.dumps(frame.attrs))["caption"] == ""  # as to_parquet does
    assert list(cells(frame.assign(mine=1))[0]) == [*rows, "mine"]


def test_a_grid_puts_each_number_under_its_heading_and_hides_none():
    rows = [("B", "u", 1.0), ("B", "g", 2.0), ("A", "g", 3.0), ("B", "g", 4.0)]
    frame = pd.DataFrame(rows, columns=["set", "flavour", "y"]).set_index("set")
    shown = table(frame, "", [Label("set", "Set"), Number("y", "Y")], across=Label("flavour", "", {"g": "$g$"}))
    assert cells(shown) == [{"Set": ["B", "A", "B"], "Y: u": ["1.00", "—", "—"], "Y: $g$": ["2.00", "3.00", "4.00"]}]


def test_a_long_scan_is_thinned_and_a_wide_grid_folded():
    x, flavour = np.meshgrid(np.arange(1.0, 201), np.arange(14))
    rows = {"flavour": flavour.ravel(), "x": x.ravel(), "y": (x + flavour / 100).ravel(), "dy": 0.1}
    frame = table(rows, "", [Label("x", "x"), Number("y", "", error="dy")], across=Label("flavour", ""))
    sheets = cells(frame)
    assert len(sheets) == 2 and sheets[0]["x"] == sheets[1]["x"] == [str(n) for n in range(1, 201, 4)]
    assert sheets[1]["13"][-1] == "197.13 ± 0.10"
    assert TableBlock.of("", frame).extent == "Showing one in 4 of the 200 rows."


def test_plain_spellings_are_typeset_but_not_within_names_or_formulas():
    assert with_symbols("α_s(M_Z) from 1e-05 to 2.5e-04.") == r"$\alpha_s(M_Z)$ from 10⁻⁵ to 2.5×10⁻⁴."
    for text in ("fit_α_s_1e-05", "1e-05.csv", "$α_s = 1e-05$"):
        assert with_symbols(text) == text


def test_a_plain_frame_with_two_levels_of_names_has_two_rows_of_headings():
    names = pd.MultiIndex.from_tuples([("g", 10**-2.5), ("u", 0.5)], names=["flavour", "x"])
    assert cells(pd.DataFrame([[1, 1 / 3], [1 / 3, 1]], names, names)) == [
        {"flavour": ["g", "u"], "x": ["0.003162", "0.5"], "g: 0.003162": ["1", "0.3333"], "u: 0.5": ["0.3333", "1"]}
    ]
