"""The fast paths of the reader give what the plain ones give."""

import re

import numpy as np
import pytest
import synthetic
from hypothesis import example, given
from hypothesis import strategies as st

from partonlab import memo
from partonlab.api import API
from partonlab.sets import scanning
from partonlab.sets.lhapdf import parsing

NUMBERS = st.floats(-9e99, 9e99).filter(lambda number: number == 0 or abs(number) > 1e-99)


def as_text(table, number, gap=" "):
    return "".join(gap.join(map(number.format, row)) + "\n" for row in table).encode()


@given(
    st.lists(st.tuples(NUMBERS, NUMBERS, st.floats(1e-9, 1e4)), min_size=1, max_size=4),
    st.sampled_from(["{:.4e}", "{:.5E}", "{:15.7E}", "{:.8e}"]),
    st.sampled_from([" ", "\t", "  "]),
)
def test_scientific_notation_is_read_as_float_reads_it(table, number, gap):
    text = as_text(table, number, gap)
    expected = np.array([float(word) for word in text.split()]).reshape(-1, 3)
    found = parsing._scientific_rows(text, len(table), 3)
    np.testing.assert_allclose(found, expected, rtol=3e-16)
    np.testing.assert_array_equal(found[:, 2], expected[:, 2])


@given(st.integers(0, 10**6), st.binary(max_size=2), st.integers(0, 2))
@example(14, b"", 1)
def test_the_fast_parser_accepts_nothing_that_the_plain_one_reads_otherwise(position, inserted, removed):
    clean = as_text([[1.5, -2e-7, 30], [-4, 0, 6e11]], "{:.8e}")
    for at in range(position % 3, len(clean) - 3, 3):
        text = clean[:at] + inserted + clean[at + removed :]
        fast = parsing._scientific_rows(text, 2, 3)
        if fast is not None:
            np.testing.assert_allclose(
                fast, parsing._any_rows(re.sub(rb"[\0-\t\v-\x1f]", b" ", text), 2, 3), rtol=3e-16
            )


@pytest.mark.parametrize("small_set_bytes", [0, 10**9])
@pytest.mark.parametrize("pass_bytes", [1, 30_000, 10**9])
def test_values_do_not_depend_on_passes_or_on_what_is_remembered(small_set_bytes, pass_bytes, monkeypatch):
    pdf = API.pdf(pdf=synthetic.write_set("set", 6))
    x = np.geomspace(1e-6, 0.9, 70)
    requests = [(x, q) for q in (1.2, 1.7, 3.0, 3.3, 500.0, 4.5, 1.7, 20.0, 21.0, 22.0, 23.0, 24.0, 2000.0)]
    codes = [2, 21, 5, -1, 1, -2, 3]
    expected = []
    for request in requests:
        memo.grids.clear()
        expected += pdf.scan(codes, [request], True)
    monkeypatch.setattr(scanning, "_SMALL_SET_BYTES", small_set_bytes)
    monkeypatch.setattr(scanning, "_PASS_BYTES", pass_bytes)
    for part in (slice(1, 3), slice(None), slice(4, 9)):
        np.testing.assert_array_equal(list(pdf.scan(codes, requests[part], True)), expected[part])


@pytest.mark.parametrize("keys", [{}, {"ForcePositive": 1}], ids=str)
@pytest.mark.parametrize("derived", [False, True])
def test_sums_of_flavours_are_the_sums_of_their_values(keys, derived):
    synthetic.write_set("set", values=synthetic.tables(5, spread=1), **keys)
    pdf = API.pdf(pdf={"compress": "set", "method": "mc2h", "size": 2} if derived else "set")
    requests = [(np.geomspace(1e-5, 1, 9), 7.0), (np.geomspace(1e-7, 1, 9), 7.0), (np.array([0.1]), 5000.0)]
    sums = pdf.scan_sums([[21], [1, -1, 2, 6, 2]], requests, True)
    for found, values in zip(sums, pdf.scan([21, 1, -1, 2], requests, True), strict=True):
        gluon, down, antidown, up = values.swapaxes(0, 1)
        np.testing.assert_allclose(found.swapaxes(0, 1), [gluon, down + antidown + 2 * up], rtol=1e-11, atol=1e-13)
