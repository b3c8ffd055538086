"""What the headers of a written set say, as LHAPDF and NeoPDF read them, and its archive."""

import os
import subprocess
import sys
import tarfile
from pathlib import Path

import numpy as np
import pytest
import synthetic
import yaml

from partonlab.api import API, InputError

MASSES = "MCharm: 1.4\nMBottom: 4.9\nAlphaS_OrderQCD: 2\n"
REDUCED = {"compress": "source", "method": "mc2h", "size": 2}


def info_of(folder):
    return yaml.safe_load((folder / f"{folder.name}.info").read_text(encoding="utf-8"))


@pytest.mark.parametrize("pdf", ["source", REDUCED], ids=["copy", "derived"])
def test_the_keys_of_the_source_and_of_its_members_are_kept(pdf, lhapdf_set, request):
    extra = {"AlphaS_Lambda5": 0.22, "ThresholdCharm": 2.8, "Polarized": "false", "Tags": "[a b, 1e-06]"}
    synthetic.write_set("source", headers=[MASSES] * 6, AlphaS_OrderQCD=None, Authors="A. Müller", **extra)
    folder = API.write_set(pdf=pdf, set_name=f"keys_{request.node.callspec.id}")
    member = lhapdf_set(folder).mkPDF(1)
    assert (member.quarkMass(4), member.quarkMass(5), member.quarkThreshold(4)) == (1.4, 4.9, 2.8)
    info = info_of(folder)
    assert [info[key] for key in ("AlphaS_OrderQCD", *extra)] == [2, 0.22, 2.8, False, ["a b", 1e-6]]
    assert info.get("Authors") == ("A. Müller" if pdf == "source" else None)
    again = info_of(API.write_set(pdf={"sample": API.write_set(pdf=REDUCED), "size": 3}, set_name="again"))
    assert again["Tags"] == ["a b", 1e-6] and again["ThresholdCharm"] == 2.8


@pytest.mark.parametrize("pdf", ["source", REDUCED], ids=["copy", "derived"])
def test_a_variation_of_a_mass_keeps_its_mass(pdf, lhapdf_set, request):
    headers = [MASSES] * 5 + ["MCharm: 1.3\n", "MCharm: 1.5\n"]
    synthetic.write_set("source", 7, headers=headers, ErrorType="replicas+mc")
    members = lhapdf_set(API.write_set(pdf=pdf, set_name=f"mass_{request.node.callspec.id}")).mkPDFs()
    assert [member.quarkMass(4) for member in members[-3:]] == [1.4, 1.3, 1.5]


def test_a_combination_keeps_only_the_unknown_keys_on_which_its_inputs_agree():
    synthetic.write_set("one", Shared="yes indeed", Own=1)
    synthetic.write_set("two", seed=1, Shared="yes indeed", Own=2)
    info = info_of(API.write_set(pdf={"combine": ["one", "two"]}))
    assert info["Shared"] == "yes indeed" and "Own" not in info


def test_the_proof_of_a_fit_is_not_handed_on_to_what_is_derived_from_it(fits):
    copy = API.write_set(pdf="a", set_name="copy")
    assert "FitSeeds" in info_of(copy)
    assert "FitSeeds" not in info_of(API.write_set(pdf={"compress": copy, "method": "mc2h", "size": 2}))


@pytest.mark.parametrize(("kind", "floor"), [("hessian", 1), ("replicas", 2)])
def test_a_copy_stays_positive(kind, floor, lhapdf_set):
    synthetic.write_set("source", values=synthetic.tables(5, spread=1), ErrorType=kind, ForcePositive=floor)
    folder = API.write_set(pdf="source", set_name=f"positive_{kind}")
    x = np.geomspace(1e-5, 0.99, 200)
    found = [[member.xfxQ(2, point, 7) for point in x] for member in lhapdf_set(folder).mkPDFs()]
    assert info_of(folder)["ForcePositive"] == floor and np.min(found) == [0, 1e-10][floor - 1]
    np.testing.assert_allclose(
        found[1:], API.member_values(pdf="source", flavours="u", xgrid=x, Q0=7)[1:, 0], atol=1e-13
    )


@pytest.mark.parametrize("extrapolator", ["nearest", "continuation"])
def test_a_written_set_extrapolates_as_the_report_did(extrapolator, lhapdf_set):
    synthetic.write_set("source", Extrapolator=extrapolator)
    members = lhapdf_set(API.write_set(pdf=REDUCED, set_name=f"beyond_{extrapolator}")).mkPDFs()
    for x, q in ((1e-8, 10), (0.01, 5000), (0.01, 1.1)):
        expected = API.member_values(pdf=REDUCED, flavours="g", xgrid=[x], Q0=q, extrapolate=True).ravel()
        np.testing.assert_allclose([member.xfxQ(21, x, q) for member in members], expected, rtol=1e-6)


def test_a_hessian_set_states_its_level_and_replicas_do_not(lhapdf_set):
    synthetic.write_set("source", ErrorConfLevel=68)
    assert "ErrorConfLevel" not in info_of(API.write_set(pdf="source"))
    folder = API.write_set(pdf=REDUCED, set_name="level")
    assert info_of(folder)["ErrorConfLevel"] == pytest.approx(68.268949)
    assert API.pdf(pdf=folder).errors.to_one_sigma == 1


def test_a_coupling_from_a_formula_is_tabulated_across_its_thresholds(lhapdf_set):
    formula = {"AlphaS_Type": "analytic", "AlphaS_Lambda3": 0.33, "AlphaS_Lambda4": 0.29, "AlphaS_Lambda5": 0.2}
    masses = {"MUp": 0, "MDown": 0, "MStrange": 0.1, "MCharm": 1.7, "MBottom": 4.75, "MTop": 173}
    source = synthetic.write_set("by_formula", 3, AlphaS_Qs=None, AlphaS_Vals=None, **formula, **masses)
    original = lhapdf_set(source).mkPDF(0)
    written = lhapdf_set(API.write_set(pdf=source, set_name="by_table")).mkPDF(0)
    scales = [1.5, 1.699, 1.701, 3, 4.749, 4.751, 91.1876, 172.9, 173.1, 2000]
    np.testing.assert_allclose([*map(written.alphasQ, scales)], [*map(original.alphasQ, scales)], rtol=1e-5)


def test_no_block_of_a_table_of_alphas_is_too_short_for_lhapdf(lhapdf_set):
    table = {"AlphaS_Qs": [1.5, 4.5, 4.5, 4.5, 91.1876, 1000], "AlphaS_Vals": [0.35, 0.22, 0.5, 0.221, 0.118, 0.088]}
    folder = API.write_set(pdf=synthetic.write_set("source", **table), set_name="short_block")
    assert info_of(folder)["AlphaS_Qs"] == pytest.approx([1.5, 6.75**0.5, 4.5, 4.5, 91.1876, 1000])
    assert lhapdf_set(folder).mkPDF(0).alphasQ(2) == pytest.approx(0.35 - 0.13 * np.log(2 / 1.5) / np.log(3))


def test_a_broken_alphas_of_a_variation_is_named_when_the_set_is_written():
    synthetic.write_set("source", 7, headers=[""] * 6 + ["AlphaS_Vals: [0.3]\n"], ErrorType="replicas+as")
    with pytest.raises(InputError, match=r"source_0006\.dat: AlphaS_Qs must"):
        API.write_set(pdf=REDUCED)


def test_neopdf_reads_a_union_of_unlike_sets():
    pytest.importorskip("neopdf")
    synthetic.write_set("one", 4)
    coupling = {"AlphaS_MZ": 0.12, "AlphaS_Qs": [1, 3, 10, 91.1876, 500], "AlphaS_Vals": [0.4, 0.3, 0.2, 0.12, 0.1]}
    synthetic.write_set(
        "two", 4, 1, x=np.geomspace(1e-4, 1, 23), codes=(-3, -2, -1, 1, 2, 3, 21), OrderQCD=2, **coupling
    )
    pdf = {"combine": ["one", "two"], "accept": ["alphas", "order"]}
    folder = API.write_set(pdf=pdf, set_name="for_neopdf")
    # What NeoPDF cannot read aborts its process.
    program = """from neopdf.pdf import PDF
for member in PDF.mkPDFs("for_neopdf"):
    print(member.xfxQ2(21, 0.02, 100), member.alphasQ2(100))"""
    environment = os.environ | {"NEOPDF_DATA_PATH": str(folder.parent)}
    gluons, couplings = np.loadtxt(
        subprocess.check_output([sys.executable, "-c", program], env=environment).splitlines()
    ).T
    expected = API.member_values(pdf=folder, flavours="g", xgrid=[0.02], Q0=10).ravel()
    np.testing.assert_allclose(gluons, expected, rtol=1e-9)
    np.testing.assert_allclose(couplings, [0.19, *np.repeat([0.18, 0.2], 3)], rtol=1e-4)
    with pytest.raises(InputError, match=r"perturbative order.*-1"):
        API.pdf(pdf={"combine": [folder, "one"], "accept": "alphas"})


def test_the_runcard_sets_the_header(run, lhapdf_set):
    synthetic.write_set("source")
    status, printed = run("""
pdf: source
set_name: with_header
header:
  SetDesc: |
    Two lines: with
    ---
    # and Ω
  Authors: [A. One, B. Two]
  Reference: 1510.03860
  SetIndex: 93000
actions_: [write_set]
""")
    assert status == 0, printed
    folder = Path("output/sets/with_header")
    library = lhapdf_set(folder)
    assert (library.description.strip('"'), library.lhapdfID) == ("Two lines: with --- # and Ω", 93000)
    assert (info_of(folder)["Authors"], info_of(folder)["Reference"]) == ("A. One, B. Two", "1510.03860")


@pytest.mark.parametrize(
    ("header", "message"),
    [({"NumMembers": 3}, "takes no 'NumMembers'"), ({"Author": "x"}, "Authors"), ({"SetIndex": -1}, "SetIndex")],
)
def test_the_header_cannot_contradict_the_set(header, message):
    with pytest.raises(InputError, match=message):
        API.write_set(pdf=synthetic.write_set("source"), header=header)


def test_a_description_cannot_hide_that_a_set_is_a_toy():
    info = info_of(API.write_set(pdf=synthetic.write_set("source", Toy="true"), header={"SetDesc": "Our best fit"}))
    assert info["SetDesc"] == "Made from toy fits; not for physics. Our best fit"


def test_two_sets_cannot_share_an_index(run):
    synthetic.write_set("one")
    synthetic.write_set("two")
    status, printed = run("pdfs: [one, two]\nheader: {SetIndex: 7}\nactions_: [pdfs write_set]")
    assert status == 1 and "one and two would both have SetIndex: 7" in printed


def test_the_archive_holds_the_set_and_is_the_same_each_time():
    synthetic.write_set("source")
    first = API.write_set(pdf=REDUCED, set_name="packed", tarball=True, output_path="first")
    umask = os.umask(0o077)
    try:
        API.write_set(pdf=REDUCED, set_name="packed", tarball=True, output_path="second")
    finally:
        os.umask(umask)
    assert Path("first/sets/packed.tar.gz").read_bytes() == Path("second/sets/packed.tar.gz").read_bytes()
    with tarfile.open("first/sets/packed.tar.gz") as tar:
        assert {entry.mtime for entry in tar} == {946_684_800}
        contents = {entry.name: tar.extractfile(entry).read() for entry in tar if entry.isfile()}
    assert contents == {f"packed/{path.name}": path.read_bytes() for path in first.iterdir()}
    with pytest.raises(InputError, match=r"packed\.tar\.gz holds the packed that this would replace"):
        API.write_set(pdf="source", set_name="packed", output_path="first")


def test_the_report_shows_the_check(run):
    synthetic.write_set("source")
    assert run("pdf: source\ntarball: true\nactions_: [write_set]")[0] == 0
    page = Path("output/index.html").read_text(encoding="utf-8")
    assert "read back and compared with the set in memory at 1050 points: every member agreed" in page
    assert run.command("rerun", "output")[0] == 0
