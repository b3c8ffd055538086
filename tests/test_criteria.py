"""Sets that differ in their flavour content, and unions past the limit."""

import numpy as np
import pytest
import synthetic

from partonlab.api import API, InputError

ALL_CODES = (-6, -5, -4, -3, -2, -1, 21, 1, 2, 3, 4, 5, 6, 22)


def with_all_columns(name, zero, seed=0):
    """As evolven3fit writes a set: 14 columns, those of absent partons holding zeros or rounding."""
    values = synthetic.tables(7, seed, codes=ALL_CODES)
    values[..., -1] *= 0.01
    values[..., [ALL_CODES.index(code) for code in zero]] *= 1e-9
    return synthetic.write_set(name, values=values, codes=ALL_CODES)


@pytest.mark.parametrize("method", [{}, {"method": "average", "pairing": "member"}])
def test_a_photon_that_one_input_lacks_is_refused_or_left_out(method, caplog):
    names = [with_all_columns("qed", (6, -6)), with_all_columns("plain", (6, -6, 22), 1)]
    with pytest.raises(InputError, match=r"photon content \(qed: yes, plain: no\).*accept: \[photon\]"):
        API.pdf(pdf={"combine": names, **method})
    pdf = {"combine": names, "accept": "photon", **method}
    photon, gluon = API.member_values(pdf=pdf, flavours=["photon", "g"]).swapaxes(0, 1)
    assert not photon.any() and gluon.all() and "has no photon" in caplog.text
    criteria = API.combination_criteria_table(pdf=pdf).set_index("criterion")
    assert list(criteria.loc["photon content"]) == ["yes", "no", "differs"]

    written = API.pdf(pdf=API.write_set(pdf=pdf, set_name="both"))
    assert 22 not in written.flavours
    assert not API.member_values(pdf=written, flavours="photon").any()
    np.testing.assert_allclose(API.member_values(pdf=written, flavours="g")[:, 0], gluon, rtol=1e-7)


def test_a_photon_that_all_inputs_have_is_kept():
    names = [with_all_columns("one", (6, -6)), with_all_columns("two", (6, -6), 1)]
    centres = [API.pdf_table(pdf=pdf, flavours="photon").central for pdf in (*names, {"combine": names})]
    np.testing.assert_allclose(centres[2], (centres[0] + centres[1]) / 2)


def test_flavours_are_counted_by_their_values_even_through_a_derived_set(caplog):
    three = with_all_columns("three", (4, -4, 5, -5, 6, -6, 22))
    five = with_all_columns("five", (6, -6, 22), 1)
    assert API.pdf(pdf={"combine": [three, synthetic.write_set("seven_columns")]}).errors.count == 10
    for other in (five, {"compress": five, "size": 3}):
        with pytest.raises(InputError, match=r"three: 3, five\w*: 5.*accept: \[flavours\]"):
            API.pdf(pdf={"combine": [three, other]})
    API.pdf_table(pdf={"combine": [three, five], "accept": "flavours"})
    assert "mixes sets with 3 and 5 quark flavours" in caplog.text


def test_a_union_past_the_limit_is_refused_at_once():
    synthetic.write_set("hessian", 5, ErrorType="hessian")
    large = [{"sample": "hessian", "size": 20_000, "seed": seed} for seed in (1, 2)]
    with pytest.raises(InputError, match=r"40,000 replicas.*lower `size`"):
        API.pdf(pdf={"combine": large})
