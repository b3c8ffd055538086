"""The archives that users already have. Once their release is out, the fixtures are never made again."""

import re
import shutil
from dataclasses import replace
from pathlib import Path

import pytest
import synthetic

import partonlab
from partonlab.errors import InputError
from partonlab.methods import combination
from partonlab.methods.compression.mc2h import Mc2h
from partonlab.methods.registry import METHODS

ARCHIVES = Path(__file__).with_name("archives")
# All that the report of format 1 holds, and whether it depends on a method that release 0.2.0 revised.
FORMAT_1 = {
    "figures/g_plot_s_correlations_g.csv": False,
    "tables/best_against_pdf4lhc.csv": False,
    "tables/best_blue_variance_table.csv": False,
    "tables/fit_a_predictions_table.csv": False,
    "tables/permutation_test_table.csv": False,
    "tables/s_correlation_table.csv": False,
    "tables/variance_split_table.csv": False,
    "tables/small_gg_nbins_m-3_lumi1d_table.csv": True,
    "tables/union_pdf_table.csv": True,
    "sets/principal": True,
    "sets/small": True,
    "sets/small_hessian": True,
    "sets/union": True,
}


def rerun(run, what):
    status, printed = run.command("rerun", Path("fixture", what), "--path", "fixture/inputs")
    return status, dict(re.findall(r"^(\S+): (.*)", printed, re.MULTILINE)), printed


@pytest.mark.parametrize("what", ["report", "report/index.html"])
def test_format_1_reruns_and_tells_revised_methods_apart(what, run):
    shutil.unpack_archive(ARCHIVES / "format-1.zip", "fixture")
    status, verdicts, printed = rerun(run, what)
    assert status == 0, printed
    for name, is_revised in FORMAT_1.items():
        revised = r"revised since partonlab 0\.1\.0 \(\w+ is now revision \d+, not 1.*\): changed by \d"
        assert re.match(revised if is_revised else "identical|equal within rounding", verdicts[name]), name


def test_no_edit_of_a_format_1_page_hides_behind_the_new_look(run):
    shutil.unpack_archive(ARCHIVES / "format-1.zip", "fixture")
    page = Path("fixture/report/index.html")
    text = page.read_text(encoding="utf-8")
    # The second is in a table that is revised, whose numbers the rerun cannot confirm.
    edits = {
        ">0.9275<": ">0.9999<",
        ">12.28<": ">12.29<",
        "5 members with": "6 members with",
        ">Archive of": ">Proof of",
    }
    for old, new in edits.items():
        assert old in text
        text = text.replace(old, new)
    page.write_text(text, encoding="utf-8")
    status, verdicts, printed = rerun(run, "report/index.html")
    assert status == 1 and verdicts["index.html"] == "different"
    assert "shows '0.9999'" in printed and "shows '12.29'" in printed and "Proof of" in printed


@pytest.mark.parametrize("what", ["report", "report/index.html"])
def test_format_2_reruns_with_no_search(what, run, monkeypatch):
    for method in METHODS:
        monkeypatch.setattr(type(method), "search", None, raising=False)
    shutil.unpack_archive(ARCHIVES / "format-2.zip", "fixture")
    status, verdicts, printed = rerun(run, what)
    assert status == 0, printed
    results = [text for name, text in verdicts.items() if name.startswith(("tables/", "figures/", "sets/"))]
    assert len(results) == 8
    assert all(re.match("identical|equal within rounding|as sets/", text) for text in results), printed


@pytest.mark.parametrize("number", [1, 2])
def test_each_format_unpacks_and_diffs(number, run):
    shutil.unpack_archive(ARCHIVES / f"format-{number}.zip", "fixture")
    assert run.command("unpack", "fixture/report/index.html")[0] == 0
    assert run.command("unpacked/runcard.yaml", "--path", "fixture/inputs", "--dry")[0] == 0
    assert "\n0 of " in "\n" + run.command("diff", "fixture/report", "fixture/report/index.html")[1]


def refuse(*_):
    raise InputError("It was never right.")


@pytest.mark.parametrize("step", ["checked", "recipe"])
def test_what_a_later_release_refuses_does_not_block_the_other_results(step, run, monkeypatch):
    synthetic.write_set("s")
    card = """pdf: s
sets: {small: {compress: s, method: mc2h, size: 2}}
template_text: |
  First {@pdf_table(pdf=small)@} and then {@write_set(pdf=small)@}

  {@pdf_table@}
"""
    assert run(card)[0] == 0
    monkeypatch.setattr(Mc2h, step, refuse)
    status, printed = run.command("rerun", "output")
    assert status != 0 and "error: " in printed  # the release that made a report has no reason to refuse it

    monkeypatch.setattr(partonlab, "__version__", "9.0.0")
    status, printed = run.command("rerun", "output")
    assert status == 0 and "tables/pdf_table.csv: identical" in printed, printed
    for name in ("tables/small_pdf_table.csv", "sets/small"):
        assert re.search(f"{name}: not compared: .* now refused. It was never right", printed)
    assert "Reproduced: 1 of" in printed and "Not compared in full: " in printed


def test_a_rerun_lets_pass_a_difference_that_its_release_did_not_know(run, monkeypatch):
    synthetic.write_set("five", codes=(*synthetic.CODES, 4, -4, 5, -5))
    synthetic.write_set("three", seed=1)
    card = "pdf: {combine: [five, three]}\nactions_: [pdf_table]"
    with monkeypatch.context() as earlier:
        earlier.delitem(combination.CRITERIA, "flavours")
        assert run(card)[0] == 0
    monkeypatch.setitem(combination.CRITERIA, "flavours", replace(combination.CRITERIA["flavours"], since=(9, 0, 0)))
    monkeypatch.setattr(partonlab, "__version__", "9.0.0")
    assert "accept: [flavours]" in run(card, "--dry")[1]
    status, printed = run.command("rerun", "output")
    assert status == 0 and "tables/pdf_table.csv: identical" in printed, printed
