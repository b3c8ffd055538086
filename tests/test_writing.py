from pathlib import Path

import numpy as np
import pytest
import synthetic
import yaml
from hypothesis import given
from hypothesis import strategies as st

from partonlab.api import API, InputError
from partonlab.sets.lhapdf.rows import format_rows


def info_of(folder):
    return yaml.safe_load((folder / f"{folder.name}.info").read_text())


@given(
    st.lists(
        st.floats(-9e99, 9e99) | st.sampled_from([0.0, 1.0, 9.9999999996, 1e-5, 1e22, -0.1]), min_size=1, max_size=9
    ),
    st.integers(6, 9),
)
def test_numbers_are_written_as_printf_would(numbers, digits):
    text = format_rows(np.array([numbers]), digits)
    assert len(text) == len(numbers) * (digits + 7)
    expected = [float(f"{number:.{digits - 1}e}") if abs(number) >= 1.0000001e-99 else 0 for number in numbers]
    np.testing.assert_allclose(
        np.array(text.split(), float), expected, rtol=11 * 10.0**-digits
    )  # a tie goes either way
    rounded = [number if abs(number) > 2e-99 else 0 for number in expected]
    np.testing.assert_array_equal(np.array(format_rows(np.array([rounded]), digits).split(), float), rounded)


def test_the_header_is_made_from_the_data():
    synthetic.write_set(
        "source", 5, ErrorType="hessian", ErrorConfLevel=90, SetIndex=13100, SetDesc='"two\\n---\\nlines: #"'
    )
    folder = API.write_set(pdf={"sample": "source", "size": 7}, set_name="sampled")
    info = info_of(folder)
    assert (info["ErrorType"], info["NumMembers"], info["SetIndex"]) == ("replicas", 8, 0)
    assert "ErrorConfLevel" not in info
    assert info["SetDesc"].startswith("Monte Carlo replicas sampled from the Hessian set source")
    assert info["SetDesc"].endswith("Member 0 is the mean; members 1-7 are Monte Carlo replicas.")
    assert "sample source (method: watt_thorne; draws: matched; seed: 0; size: 7)" in info["Derivation"][0]
    assert [path.read_text().split()[1] for path in sorted(folder.glob("*.dat"))] == ["central"] + ["replica"] * 7
    values = API.member_values(pdf=folder, Q0=4.4)
    np.testing.assert_allclose(values[0], values[1:].mean(axis=0), rtol=1e-7)
    np.testing.assert_allclose(values, API.member_values(pdf={"sample": "source", "size": 7}, Q0=4.4), rtol=1e-7)
    copy = info_of(API.write_set(pdf="source", set_name="copy"))
    assert (copy["ErrorType"], copy["ErrorConfLevel"], copy["SetDesc"]) == ("hessian", 90, "two --- lines: #")


def test_both_sides_of_a_threshold_are_kept():
    values = synthetic.tables(5)
    values[:, :, 4:] *= 2
    synthetic.write_set("source", values=values, ErrorType="hessian")
    pdf = {"sample": "source", "size": 3}
    folder = API.write_set(pdf=pdf)
    for q in (4.499, 4.5):
        np.testing.assert_allclose(*(API.member_values(pdf=each, Q0=q) for each in (folder, pdf)), rtol=1e-7)


def test_selected_members_are_copied_to_the_last_digit():
    synthetic.write_set("source", 12, number="{!r}")
    pdf = {"compress": "source", "size": 4}
    members = API.replica_weights_table(pdf=pdf).prior_member
    knots = {"xgrid": synthetic.X, "Q0": 3}
    written = API.member_values(pdf=API.write_set(pdf=pdf), **knots)
    np.testing.assert_array_equal(written[1:], API.member_values(pdf="source", **knots)[members])


def test_a_weighted_set_is_safe_in_lhapdf_and_has_a_twin(lhapdf_set):
    synthetic.write_set("source", 40)
    pdf, keys = {"compress": "source", "method": "weighted", "size": 8}, {"xgrid": [0.01, 0.3], "flavours": ["g", "u"]}
    folder = API.write_set(pdf=pdf, set_name="weighted_eight")
    ours = API.pdf_table(pdf=pdf, **keys)
    for written in (folder, f"{folder}_hessian"):
        np.testing.assert_allclose(
            API.pdf_table(pdf=written, **keys)[["central", "sigma"]], ours[["central", "sigma"]], rtol=1e-6
        )
        np.testing.assert_allclose(
            *(API.f_correlation_matrix_table(pdf=each, **keys) for each in (written, pdf)), atol=1e-6
        )
    weighted, twin = lhapdf_set(folder), lhapdf_set(f"{folder}_hessian")
    with pytest.raises(RuntimeError):
        weighted.uncertainty([member.xfxQ(21, 0.01, 1.7) for member in weighted.mkPDFs()])
    found = twin.uncertainty([member.xfxQ(21, 0.01, 1.7) for member in twin.mkPDFs()])
    assert (found.central, found.errsymm) == pytest.approx((ours.central[0], ours.sigma[0]), rel=1e-6)


def test_an_input_is_never_overwritten():
    folder = API.write_set(pdf=synthetic.write_set("source"))
    before = {path: path.read_bytes() for path in folder.iterdir()}
    with pytest.raises(InputError, match="is an input of this run"):
        API.write_set(pdf={"compress": folder, "size": 3}, set_name="source")
    assert before == {path: path.read_bytes() for path in folder.iterdir()}


def test_a_set_appears_whole_or_not_at_all():
    synthetic.write_set("source")
    path = Path("source/source_0004.dat")
    path.write_text(path.read_text()[:-19] + "not_a_number  \n---\n")
    with pytest.raises(InputError, match=r"source_0004\.dat"):
        API.write_set(pdf="source")
    assert not Path("output").exists()


@pytest.mark.parametrize("name", ["../escape", "a/b", ".hidden", "new\nline"])
def test_a_name_cannot_be_a_path(name):
    with pytest.raises(InputError, match="cannot name a set"):
        API.write_set(sets={name: {"compress": synthetic.write_set("source"), "size": 3}}, pdf=name)


@pytest.mark.parametrize("keys", [{"method": "lognormal"}, {"method": "watt_thorne"}], ids=str)
def test_sets_that_are_not_linear_in_their_source_are_the_same_on_disk(keys):
    synthetic.write_set("source", values=synthetic.tables(5, spread=0.7), ErrorType="hessian", ForcePositive=1)
    pdf = {"sample": "source", "size": 9, **keys}
    for q in (1.7, 4.5, 50):
        np.testing.assert_allclose(
            *(API.member_values(pdf=each, Q0=q) for each in (API.write_set(pdf=pdf), pdf)), atol=1e-6
        )


def test_another_interpolator_is_not_approximated(lhapdf):
    with pytest.raises(InputError, match="has its own Interpolator"):
        API.write_set(pdf=synthetic.write_set("source", Interpolator="log"))


def test_a_twin_is_not_left_describing_another_set():
    synthetic.write_set("source", 12)
    API.write_set(pdf={"compress": "source", "method": "weighted", "size": 4}, set_name="small")
    with pytest.raises(InputError, match="is the twin of"):
        API.write_set(pdf={"compress": "source", "size": 4}, set_name="small")
