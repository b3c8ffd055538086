"""Where LHAPDF gives values, so do we. Only what needs a broken part is refused, and oddities are reported."""

import shutil
from pathlib import Path

import numpy as np
import pytest
import synthetic

from partonlab.api import API, InputError

SQUARED = [q**2 for q in (1.5, 2.0, 4.5, 4.5, 10.0, 91.1876, 1000.0)]


def test_a_table_of_alphas_in_q_squared_is_refused_where_alphas_is_needed():
    pdf = API.pdf(pdf=synthetic.write_set("set", AlphaS_Qs=SQUARED))
    assert API.member_values(pdf="set").any()
    assert "no usable α_s" in pdf.notices()[0]
    for action in (API.alphas_values, API.write_set):
        with pytest.raises(InputError, match=r"set\.info: its table of α_s gives 0\.18\d\d at M_Z.*not Q²"):
            action(pdf="set", Q0=50)


def test_a_table_that_disagrees_a_little_is_used_and_reported():
    pdf = API.pdf(pdf=synthetic.write_set("set", AlphaS_MZ=0.12))
    assert "declares AlphaS_MZ: 0.12, but its table of α_s gives 0.1180" in pdf.notices()[0]
    assert float(API.pdf(pdf=API.write_set(pdf="set")).info["AlphaS_MZ"]) == 0.118


def test_sets_whose_tables_differ_are_not_combined_because_their_headers_agree():
    synthetic.write_set("one")
    synthetic.write_set("two", AlphaS_Vals=[0.4, 0.33, 0.25, 0.25, 0.2, 0.125, 0.09])
    with pytest.raises(InputError, match=r"differ in α_s\(M_Z\) \(one: 0\.118, two: 0\.125\)"):
        API.pdf(pdf={"combine": ["one", "two"]})


def test_the_page_shows_what_is_odd_about_a_set_without_its_path(run, tmp_path):
    synthetic.write_set("set", 7, NumMembers=4, AlphaS_Qs=SQUARED)
    assert run("pdf: set\nnpoints: 2\nactions_: [pdf_table]")[0] == 0
    text = Path("output/index.md").read_text(encoding="utf-8")
    assert "are ignored" in text and "no usable" in text and str(tmp_path) not in text


@pytest.mark.parametrize("keys", [{}, {"AlphaS_MZ": 0.1184}, {"AlphaS_MZ": 0.124, "NumFlavors": 4}], ids=str)
def test_rounding_and_fixed_flavour_numbers_are_no_contradiction(keys):
    assert API.pdf(pdf=synthetic.write_set("set", **keys)).notices() == []


def test_real_sets_have_nothing_to_report(data):
    names = ["CT14nlo", "MMHT2014nlo68cl", "NNPDF30_nlo_as_0118", "dis_a", "oddities/myCT14llo_NF3", "oddities/q_gap"]
    assert [API.pdf(pdf=data / name).notices() for name in names] == [[]] * len(names)


def test_alphas_is_extrapolated_only_when_asked():
    pdf = API.pdf(pdf=synthetic.write_set("set"))
    for q in (1.0, 1001):
        with pytest.raises(InputError, match=r"outside the table of α_s of set, 1\.5 to 1000 GeV"):
            pdf.alphas([q], extrapolate=False)
    assert pdf.alphas([5000], extrapolate=True)[0, 0] == pdf.alphas([1000], extrapolate=False)[0, 0] == 0.088


def test_a_member_with_its_own_table_has_its_own_alphas_at_z():
    headers = ["", "", "", "AlphaS_Vals: [0.35, 0.3, 0.22, 0.221, 0.18, 0.1182, 0.088]\n"]
    pdf = API.pdf(pdf=synthetic.write_set("set", 4, headers=headers))
    np.testing.assert_allclose(pdf.couplings().at_z, [0.118, 0.118, 0.118, 0.1182])


def test_a_broken_alphas_in_a_variation_spoils_only_that_member():
    headers = ["", "", "", "", "AlphaS_Vals: [0.3, 0.2]\n"]
    pdf = API.pdf(pdf=synthetic.write_set("set", 5, headers=headers, ErrorType="replicas+as"))
    np.testing.assert_allclose(API.alphas_values(pdf="set", Q0=10), [0.18, 0.18, 0.18, 0.18, np.nan])
    assert "set_0004.dat" in pdf.notices()[0]


def test_a_broken_alphas_in_a_replica_names_that_replica():
    synthetic.write_set("set", 3, headers=["", "", "AlphaS_Vals: [0.3, 0.2]\n"])
    with pytest.raises(InputError, match=r"set_0002\.dat: AlphaS_Qs must"):
        API.alphas_values(pdf="set")


def test_a_member_may_declare_other_flavours(lhapdf_set):
    codes = (*synthetic.CODES, 22)
    synthetic.write_set("photon", 5, 1, codes=codes, headers=[f"Flavors: {list(codes)}\n"] * 5)
    folder = synthetic.write_set("own_flavours", 5, ErrorType="replicas+as")
    shutil.copy("photon/photon_0004.dat", "own_flavours/own_flavours_0004.dat")
    expected = [[member.xfxQ(code, 0.02, 7) for code in (21, 22)] for member in lhapdf_set(folder).mkPDFs()]
    found = API.member_values(pdf=folder, flavours=["g", "photon"], xgrid=[0.02], Q0=7)
    np.testing.assert_allclose(found[..., 0], expected, rtol=1e-12)


def test_a_changed_flavour_line_in_a_replica_is_damage():
    synthetic.write_set("set")
    path = Path("set/set_0002.dat")
    path.write_text(path.read_text().replace("-1 21 1", "-1 22 1"))
    with pytest.raises(InputError, match=r"set_0002\.dat: its flavours are not those of"):
        API.member_values(pdf="set")


@pytest.mark.parametrize("kind", ["hessian", "replicas+as"])
def test_a_set_cut_to_two_members_has_values_but_no_uncertainty(kind):
    table = synthetic.tables(2)
    pdf = API.pdf(pdf=synthetic.write_set("set", values=table, ErrorType=kind))
    found = API.member_values(pdf="set", flavours="g", xgrid=synthetic.X, Q0=2)
    np.testing.assert_allclose(found[:, 0], table[:, :, 1, 3], rtol=1e-8)
    assert "NumMembers: 2 does not fit" in pdf.notices()[0]
    with pytest.raises(InputError, match="no uncertainty: NumMembers: 2 does not fit ErrorType"):
        API.f_correlation_table(pdf="set")


def test_member_files_beyond_the_count_are_reported():
    (notice,) = API.pdf(pdf=synthetic.write_set("set", 7, NumMembers=4)).notices()
    assert "7 member files" in notice and "set_0004.dat to set_0006.dat" in notice


@pytest.mark.parametrize("backend", ["numpy", "lhapdf"])
def test_beyond_a_last_knot_just_below_one_a_set_is_zero(backend, lhapdf):
    x = np.append(synthetic.X[:-1], 0.99)
    table = synthetic.tables(3, x=x)
    pdf = API.pdf(pdf=synthetic.write_set("set", values=table, x=x), backend=backend)
    values = pdf.values([21], np.array([0.99, 0.995, 1]), 2.0)
    np.testing.assert_allclose(values[:, 0], table[:, -1, 1, 3, None] * [1, 0, 0], rtol=1e-8)


def test_a_set_that_ends_well_below_one_is_not_taken_for_zero_there():
    pdf = API.pdf(pdf=synthetic.write_set("set", x=synthetic.X[:-1]))
    with pytest.raises(InputError, match=r"above the last knot of set, 0\.85"):
        pdf.values([21], np.array([0.9]), 2.0, extrapolate=True)


def test_hessian_sets_with_equal_headers_get_different_draws_and_a_copy_gets_the_same():
    def draws(name, seed, number):
        table = synthetic.tables(3, seed)
        table[0] = synthetic.tables(1)[0]
        table[2] = 2 * table[0] - table[1]
        synthetic.write_set(name, values=table.round(5), number=number, SetDesc="alike", ErrorType="hessian")
        keys = {"flavours": "g", "xgrid": [0.1]}
        centre, up, _ = API.member_values(pdf=name, **keys).ravel()
        return (API.member_values(pdf={"sample": name, "size": 8}, **keys).ravel()[1:] - centre) / (up - centre)

    first = draws("first", 1, "{:.8e}")
    assert np.abs(first - draws("second", 2, "{:.8e}")).max() > 0.5
    np.testing.assert_allclose(first, draws("reprinted", 1, "{!r}"), rtol=1e-9)


def test_a_set_without_partons_says_so():
    with pytest.raises(InputError, match="holds no partons, only the codes 900, 901, so it cannot give a sum rule"):
        API.pdf(pdf=synthetic.write_set("set", codes=(900, 901))).require_partons("a sum rule")
