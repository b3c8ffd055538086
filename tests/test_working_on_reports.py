"""Editing someone's report, comparing two, and making one from Python."""

import shutil
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import synthetic
import yaml

from partonlab.api import API, InputError
from partonlab.archive.tables import CsvTable, largest_change
from partonlab.run import progress

CARD = "pdf: s\nflavours: [g]\nxgrid: [0.01, 0.1]\ntemplate: comparison.md\n"


@pytest.fixture
def report(run):
    """Its template has a shipped one's name, and includes one from another folder by a path that leaves its own."""
    synthetic.write_set("data/s")
    Path("parts").mkdir()
    Path("comparison.md").write_text(f"# My own section\n{{@include parts/one.md@}} {{@include {Path.cwd()}/two.md@}}")
    Path("parts/one.md").write_text("{@pdf_table@}")
    Path("two.md").write_text("The second part.")
    assert run(CARD, "--path", "data", "--style", "ggplot")[0] == 0
    for name in ("comparison.md", "parts/one.md", "two.md"):
        Path(name).unlink()


def body(folder):
    return Path(folder, "index.md").read_text().partition("# How this report")[0]


def test_the_archived_runcard_uses_the_templates_and_style_beside_it(report, run):
    assert run.command("output/input/runcard.yaml", "-o", "again", "--path", "data")[0] == 0
    assert body("again") == body("output") and "My own section" in body("again")
    assert Path("again/input/user.mplstyle").read_bytes() == Path("output/input/user.mplstyle").read_bytes()
    assert "is not a folder" in run.command("output/input/runcard.yaml", "--path", "nowhere")[1]


@pytest.mark.parametrize("copy", ["kept", "other/input.old"])
def test_a_copy_of_the_archive_under_another_name_is_its_own_archive(copy, report, run):
    assert run("pdf: data/s\nactions_: [sets_table]", "-o", "other")[0] == 0
    shutil.copytree("output/input", copy)
    assert run.command(f"{copy}/runcard.yaml", "-o", "again", "--path", "data")[0] == 0
    assert body("again") == body("output")
    status, printed = run.command("rerun", copy, "--path", "data")
    assert status == 0 and "tables/pdf_table.csv: identical" in printed and "Not compared in full: index" in printed


def test_a_diff_does_not_replace_a_third_report(report, run):
    shutil.copytree("output", "third")
    status, printed = run.command("diff", "output", "output", "-o", "third")
    assert status == 1 and "which this diff would replace" in printed and Path("third/input/runcard.yaml").exists()


def test_an_unpacked_page_runs_and_has_its_tables(report, run):
    Path("output/index.html").rename("page.html")
    status, printed = run.command("unpack", "page.html")
    assert status == 0 and "partonlab unpacked/runcard.yaml --style unpacked/user.mplstyle" in printed
    assert Path("unpacked/tables/pdf_table.csv").read_bytes() == Path("output/tables/pdf_table.csv").read_bytes()
    assert run.command("unpacked/runcard.yaml", "-o", "again", "--path", "data")[0] == 0
    assert body("again") == body("output")
    Path("unpacked/parts/one.md").write_text("edited")
    status, printed = run.command("unpack", "page.html", "-o", "unpacked")
    assert status == 1 and "would be overwritten" in printed and Path("unpacked/parts/one.md").read_text() == "edited"


def test_unpacking_writes_only_plain_names_within_its_folder(report, run):
    lockfile = Path("output/input/lockfile.yaml")
    lock = yaml.safe_load(lockfile.read_text())
    names = ["../up.md", str(Path("absolute.md").absolute()), ".hidden/x.md", "mine.py", "runcard.yaml"]
    lock["templates"] = dict.fromkeys(names, "templates/one.md")
    lockfile.write_text(yaml.dump(lock | {"results": {"tables/../../up.csv": ""}}))
    assert "is damaged" in run.command("unpack", "output", "-o", "box/in")[1]
    lockfile.write_text(yaml.dump(lock))
    before = set(Path().rglob("*"))
    assert run.command("unpack", "output", "-o", "box/in")[0] == 0
    written = {path.as_posix().removeprefix("box/in/") for path in set(Path().rglob("*")) - before if path.is_file()}
    written = {name for name in written if not name.startswith(".partonlab/")}
    templates = {"up.md", "absolute.md", "x.md", "mine.md", "runcard.md"}
    assert written == {"runcard.yaml", "style.mplstyle", "user.mplstyle", "tables/pdf_table.csv", *templates}


def test_a_diff_lists_what_changed_and_overlays_the_largest_change_first(run):
    values = synthetic.tables(40)
    values[0] = values[1:].mean(axis=0)
    synthetic.write_set("one/s", values=values)
    moved = values.copy()
    for code, factor in ((21, 1.01), (2, 1.2)):
        moved[..., synthetic.CODES.index(code)] *= factor
    synthetic.write_set("two/s", values=moved)
    card = "pdf: s\nflavours: [g, u]\nnpoints: 5\nactions_: [plot_pdfs, sets_table]\nmeta: {title: %s}"
    assert run(card % "Old", "--path", "one", "-o", "A")[0] == 0 == run(card % "New", "--path", "two", "-o", "B")[0]
    status, printed = run.command("diff", "A", "B/index.html")
    assert status == 0 and "key meta.title: Old → New" in printed and "input s: " in printed
    assert "sets_table" not in printed and printed.index("plot_pdfs_u") < printed.index("plot_pdfs_g")
    page = Path("diff/index.html").read_text()
    assert page.index('<figure id="plot_pdfs_u"') < page.index('<figure id="plot_pdfs_g"')

    old, new = (pd.read_csv(f"{folder}/figures/plot_pdfs_u.csv") for folder in "AB")
    name = old.columns[1]
    overlay = pd.read_csv("diff/figures/plot_pdfs_u.csv")
    assert np.allclose(overlay[f"A: {name}"], old[name]) and np.allclose(overlay[f"B: {name}"], new[name])
    expected = (0.2 * old[f"{name}: high"] / old[f"{name}: sigma"]).max()
    assert pd.read_csv("diff/tables/results.csv")["change over error"][0] == pytest.approx(expected, 1e-4)
    assert "0 of 3 results differ" in run.command("diff", "A", "A")[1]
    assert "which this diff would replace" in run.command("diff", "A", "B", "-o", "B")[1]


def test_a_change_is_measured_across_other_names_and_other_x():
    old = CsvTable.read(b"x,one,one: sigma\n1,1,0.5\n10,2,0.5\n100,3,0.5\n1000,4,0.5\n")
    new = CsvTable.read(b"x,two,two: sigma\n1,1,0.5\n100,5,0.5\n")
    assert largest_change(old, new.with_names_of(old)) == (pytest.approx(4), "'one' moves by up to 4 times its error")


def test_a_change_of_the_error_is_not_called_a_move_of_the_value():
    old = CsvTable.read(b"central,sigma\n1,0.5\n")
    size, text = largest_change(old, CsvTable.read(b"central,sigma\n1,0.75\n"))
    assert size == 0.5 and text.startswith("the error of 'central' moves")


def test_a_changed_label_is_no_changed_number(run):
    synthetic.write_set("s")
    card = "pdf: {id: s, label: %s}\nflavours: [g]\nnpoints: 5\nactions_: [plot_pdfs, sets_table]"
    assert run(card % "Old", "-o", "A")[0] == 0 == run(card % "New", "-o", "B")[0]
    assert (
        "0 of 2 results differ in their numbers by more than rounding, 2 only in labels"
        in run.command("diff", "A", "B")[1]
    )


def test_a_report_from_python_holds_its_objects_and_reruns_without_them(run):
    synthetic.write_set("s", members=12)
    stored = API.pdf(pdf={"id": "s", "label": "yes"})
    small = API.pdf(pdf={"compress": stored, "method": "mc2h", "size": 2, "scaled": False, "xmin": 1e-3})
    frame = pd.DataFrame(np.random.default_rng(0).normal(5, 1, (12, 2)), columns=["W, forward", "Z"])
    keys = {"pdfs": [stored, small], "observable": frame}
    page = API.report(**keys, xgrid=np.array([1e-3]), template_text="{@predictions_table@}\n\n{@pdf_table(pdf=s)@}")
    shown = pd.read_csv("output/tables/predictions_table.csv")
    direct = API.predictions_table(**keys).reset_index()
    assert np.allclose(shown.sigma, direct.sigma, 1e-14, 0) and shown.set.tolist() == direct.set.tolist()
    assert shown.name[0] == "W, forward"

    shutil.move(page, "page.html")
    shutil.rmtree("output")
    status, printed = run.command("rerun", "page.html")
    assert status == 0 and "Input data/table.csv: from the archive" in printed
    assert run.command("unpack", "page.html")[0] == 0
    assert API.report("unpacked/runcard.yaml", formats="png") == page
    with pytest.raises(InputError, match=r"`meta\.title` is a object, which a report's archive cannot hold"):
        API.report(pdf="s", meta={"title": object()})


def test_a_dry_run_fits_no_toy_yet_knows_its_size(run, monkeypatch):
    card = "pair: [demo_refit_1, demo_refit_2]\npdf: {compress: demo_refit_2, size: %d}\n"
    card += "actions_: [s_correlation_table, write_set]"
    fitted = API.pdf(pdf="demo_refit_2").size
    monkeypatch.setenv("XDG_CACHE_HOME", str(Path("cache").absolute()))
    assert run(card % fitted, "--dry")[0] == 0
    assert "is impossible" in run(card % (fitted + 1), "--dry")[1]
    assert list(Path().iterdir()) == [Path("card.yaml")]


def test_a_dry_run_knows_the_couplings_of_toys_that_are_not_fitted(run, monkeypatch):
    monkeypatch.setenv("XDG_CACHE_HOME", str(Path("cache").absolute()))
    assert run.command(Path(__file__).parents[1] / "runcards/release.yaml", "--dry")[0] == 0
    assert "accept: [alphas]" in run("pdf: {combine: [demo_a, demo_a_as_0117]}\nactions_: [pdf_table]", "--dry")[1]
    assert not Path("cache").exists()


def test_long_steps_print_a_line_each_without_a_terminal(run, monkeypatch):
    monkeypatch.setattr(progress, "LONG_STEP_SECONDS", 0)
    Path("mine.py").write_text(
        "import threading\n"
        "def slow():\n"
        "    for thread in threading.enumerate():\n"
        "        if isinstance(thread, threading.Timer):\n"
        "            thread.join()\n"
    )
    assert "step 1 of 2: slow\n" in run("actions_: [slow]", "-x", "mine.py")[1]
    monkeypatch.setattr(progress, "LONG_STEP_SECONDS", 100)
    synthetic.write_set("s")
    printed = run("pdf: s\nset_name: t\nactions_: [sets_table, write_set]")[1]
    assert ": write_set sets/t\n" in printed and "sets_table" not in printed
