"""The evaluator that flavours and observables share."""

import pickle
import re

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from partonlab import formulas
from partonlab.errors import InputError

P, M = np.array([3.0, 5.0, 7.0, 2.0]), np.array([1.0, 4.0, 2.0, 0.5])
FUNCTIONS = {"sum": np.sum, "join": lambda *parts: np.concatenate(parts)}


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("(p - m)/(p + m)", (P - M) / (P + M)),
        ("−p × 2", -2 * P),
        ("-p**2 + +m/4/2", -(P**2) + M / 8),
        ("p**-(1/2)", P**-0.5),
        ("p/sum(p)", P / 17),
        ("join(p[0:2],\n m[-1:], p[::-2])", [3, 5, 0.5, 2, 5]),
        ("(p + m)[1]", 9),
    ],
)
def test_values(text, expected):
    formula = pickle.loads(pickle.dumps(formulas.parse(text, ["p", "m"], FUNCTIONS)))
    np.testing.assert_allclose(formula.evaluate({"p": P, "m": M}, FUNCTIONS), expected)


def test_spelling_does_not_matter():
    assert formulas.parse("((m))/ (p+m)") == formulas.parse("m/(p + m)")
    assert formulas.parse("m/(p + m)").names == ("m", "p")


@pytest.mark.parametrize("text", ["1/a", "1/(1/a)", "a**-1", "(a - 1)**0.5"])
def test_what_has_no_value_is_nan(text):
    values = formulas.parse(text).evaluate_arrays({"a": np.array([0.0, 2.0])})
    assert np.isnan(values).tolist() == [True, False]


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("p + mm", "unknown name 'mm'. Did you mean 'm'?"),
        ("summ(p)", "Did you mean 'sum'?"),
        ("p.real", "not allowed"),
        ("p if m else m", "not allowed"),
        ("p // m", "not allowed"),
        ("p + 'a'", "not allowed"),
        ("p + True", "not allowed"),
        ("sum(p, axis=0)", "not allowed"),
        ("sum(*p)", "not allowed"),
        ("sum()", "needs an argument"),
        ("sum(2)", "only a number"),
        ("p # - m", "'#'"),
        ("p^2", "**"),
        ("2 p", "product"),
        ("", "cannot be read"),
        ("1 + 2", "only numbers"),
        ("p**m", "exponent"),
        ("p**9**9**9", "exponent"),
        ("p/(1 - 1)", "divides by zero"),
        ("p*(-1)**0.5", "real number"),
        ("p*1e999", "finite"),
        ("p[m]", "whole numbers"),
        ("p[::0]", "step"),
        ("-" * 900 + "p", "inside one another"),
        ("p+" * 600 + "p", "limit is 1000"),
    ],
)
def test_refusals_name_the_cause(text, cause):
    with pytest.raises(InputError, match=re.escape(cause)):
        formulas.parse(text, ["p", "m"], FUNCTIONS)


@given(st.text("pm019.e+-*/()[]:, '", max_size=12))
def test_any_text_is_refused_or_keeps_its_meaning(text):
    try:
        formula = formulas.parse(text, ["p", "m"], slices=False)
    except InputError:
        return
    assert formulas.parse(formula.text) == formula
    assert formula.evaluate_arrays({"p": P, "m": M}).shape == P.shape
