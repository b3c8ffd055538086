"""The archives that users already have. Once their release is out, the fixtures are never made again."""

import re
import shutil
from pathlib import Path

import pytest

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
