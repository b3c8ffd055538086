"""The archives that users already have. Once their release is out, the fixtures are never made again."""

import re
import shutil
from dataclasses import replace
from pathlib import Path

import pytest
import synthetic
import yaml

import partonlab
from partonlab.archive.lockfile import FORMER_DEFAULTS
from partonlab.errors import InputError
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
        revised = r"revised since partonlab 0\.1\.0 \(\w+ is now revision \d+, not 1.*\): row \d"
        assert re.match(revised if is_revised else "identical|equal within rounding", verdicts[name]), name


def test_a_format_1_page_has_no_seal_and_is_not_vouched_for(run):
    shutil.unpack_archive(ARCHIVES / "format-1.zip", "fixture")
    _, verdicts, printed = rerun(run, "report/index.html")
    assert verdicts["index.html"].startswith("compared by its numbers only") and "Not compared in full: " in printed


@pytest.mark.parametrize("what", ["report", "report/index.html"])
@pytest.mark.parametrize(("number", "count"), [(2, 7), (3, 5)])
def test_later_formats_rerun_with_no_search(number, count, what, run, monkeypatch):
    for method in METHODS:
        monkeypatch.setattr(type(method), "search", None, raising=False)
    shutil.unpack_archive(ARCHIVES / f"format-{number}.zip", "fixture")
    status, verdicts, printed = rerun(run, what)
    assert status == 0, printed
    results = [text for name, text in verdicts.items() if name.startswith(("tables/", "figures/", "sets/", "files/"))]
    assert len(results) == count
    assert all(re.match("identical|equal within rounding", text) for text in results), printed


@pytest.mark.parametrize("number", [1, 2, 3])
def test_each_format_unpacks_and_diffs(number, run):
    shutil.unpack_archive(ARCHIVES / f"format-{number}.zip", "fixture")
    assert run.command("unpack", "fixture/report/index.html")[0] == 0
    assert run.command("unpacked/runcard.yaml", "--path", "fixture/inputs", "--dry")[0] == 0
    assert "\n0 of " in "\n" + run.command("diff", "fixture/report", "fixture/report/index.html")[1]


def refuse(*_):
    raise InputError("It was never right.")


@pytest.mark.parametrize("step", ["checked", "recipe"])
def test_what_is_now_refused_stops_a_rerun_and_names_the_release_but_still_opens(step, run, monkeypatch):
    synthetic.write_set("s")
    assert run("pdf: {compress: s, method: mc2h, size: 2}\nactions_: [pdf_table]")[0] == 0
    release = partonlab.__version__
    monkeypatch.setattr(Mc2h, step, refuse)
    monkeypatch.setattr(partonlab, "__version__", "9.0.0")
    status, printed = run.command("rerun", "output")
    assert status == 1 and "It was never right" in printed and f"made by partonlab {release}" in printed
    assert run.command("unpack", "output/index.html")[0] == 0 == run.command("diff", "output", "output")[0]
    assert Path("unpacked/tables/pdf_table.csv").read_bytes() == Path("output/tables/pdf_table.csv").read_bytes()


def test_an_archive_that_predates_an_option_gets_its_former_value(run, monkeypatch):
    synthetic.write_set("s", members=20)
    card = "pdf: {compress: s, method: mc2h, size: 2}\nactions_: [pdf_table]"
    with monkeypatch.context() as earlier:
        earlier.setitem(Mc2h.options, "scaled", replace(Mc2h.options["scaled"], default=False))
        assert run(card)[0] == 0
    path = Path("output/input/lockfile.yaml")
    lock = yaml.safe_load(path.read_text())
    del lock["defaults"]["mc2h.scaled"]
    path.write_text(yaml.dump(lock))
    assert run.command("rerun", "output")[0] == 1
    monkeypatch.setitem(FORMER_DEFAULTS, "mc2h.scaled", False)
    assert "tables/pdf_table.csv: identical" in run.command("rerun", "output")[1]
