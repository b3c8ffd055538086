import hashlib
import os
import platform
import shutil
import subprocess
import sys
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest
import yaml
from hypothesis import given
from hypothesis import strategies as st

from partonlab import memo
from partonlab.archive.tables import CsvTable, compare
from partonlab.methods.compression.weighted import Weighted
from partonlab.run.tasks import REGISTRY
from partonlab.sets.derived import Recipe

CARD = """sets: {small: {compress: a, method: weighted, size: 4}}
pair: [a, b]
pdf: small
flavours: [g]
observable: numbers/a.csv
template: page.md
"""


@pytest.fixture
def archived(fits, run):
    Path("numbers").mkdir()
    Path("numbers/a.csv").write_text("W\n" + "".join(f"{n}.5\n" for n in range(59)))
    Path("page.md").write_text("{@plot_s_correlations@} {@s_correlation_table(npoints=2000)@} {@include more.md@}")
    Path("more.md").write_text("{@predictions_table(pdfs=[a, small])@} {@write_set@}")
    assert run(CARD, "--style", "ggplot")[0] == 0
    return yaml.safe_load(Path("output/input/lockfile.yaml").read_text())


def test_the_lockfile_records_defaults_versions_and_checksums(archived, tmp_path):
    assert (archived["format"], archived["seeds"]) == (3, [0]) and {"partonlab", "numpy"} <= archived["versions"].keys()
    assert (
        archived["defaults"].items() >= {"Q0": 1.7, "bootstrap_samples": 200, "seed": 0, "pairing": "verified"}.items()
    )
    files = {entry["name"]: entry["files"] for entry in archived["inputs"]}
    for name, file, path in (
        ("b", "b_0007.dat", "b/postfit/b/b_0007.dat"),
        ("a", "filter.yml", "a/filter.yml"),
        ("numbers/a.csv", "a.csv", "numbers/a.csv"),
    ):
        assert files[name][file] == hashlib.sha256(Path(path).read_bytes()).hexdigest()
    assert not any(str(tmp_path).encode() in path.read_bytes() for path in Path("output").rglob("*") if path.is_file())


@pytest.mark.parametrize("what", ["output", "output/index.html"])
def test_a_rerun_elsewhere_is_identical_even_with_other_defaults(what, archived, run, monkeypatch, tmp_path_factory):
    elsewhere, figure = (
        tmp_path_factory.mktemp("elsewhere"),
        Path("output/figures/plot_s_correlations_g.png").read_bytes(),
    )
    (elsewhere / "inputs").mkdir()
    for name in ("a", "b", "numbers/a.csv"):
        shutil.move(name, elsewhere / "inputs")
    shutil.move(what, elsewhere / "received")
    monkeypatch.chdir(elsewhere)
    memo.results.clear()
    for key, default in {"Q0": 3, "seed": 5, "npoints": 7}.items():
        monkeypatch.setitem(REGISTRY.keys, key, replace(REGISTRY.keys[key], default=default))
    monkeypatch.setitem(Weighted.options, "xmin", replace(Weighted.options["xmin"], default=0.1))
    status, printed = run.command("rerun", "received")
    assert status == 1 and "a is missing" in printed and "numbers/a.csv is missing" in printed
    status, printed = run.command("rerun", "received", "--path", "inputs")
    assert status == 0 and printed.count(": identical") == 6 and "sets/small: identical" in printed
    assert Path("rerun/figures/plot_s_correlations_g.png").read_bytes() == figure


def test_a_changed_input_is_named_before_any_work(archived, run):
    path = Path("b/postfit/b/b_0009.dat")
    path.write_text(path.read_text().replace("e-01", "e-02", 1))
    status, printed = run.command("rerun", "output")
    assert status == 1 and "b has changed" in printed and "b_0009.dat" in printed and not Path("rerun").exists()


def test_it_says_where_each_input_came_from_and_what_it_passed_over(fits, run):
    assert run("pdf: a\nactions_: [sets_table]")[0] == 0
    shutil.copytree("a", "near/a", symlinks=True)
    Path("near/a/filter.yml").write_text(Path("a/filter.yml").read_text() + "# mine\n")
    status, printed = run.command("rerun", "output", "--path", "near")
    assert status == 0 and f"Input a: {Path('a').absolute()}\n" in printed
    assert f"passed over because it differs: in {Path('near/a').absolute()}" in printed


def test_a_rerun_never_writes_over_its_archive(archived, run):
    for what in ("output", "output/index.html"):
        assert "which this rerun would replace" in run.command("rerun", what, "-o", "./output/")[1]
    assert run.command("rerun", "output", "-o", "again")[0] == 0
    assert "is an input of this run" in run.command("rerun", "again", "-o", "again")[1]


@pytest.mark.parametrize(
    ("factor", "status", "verdict"), [(1e-8, 0, "equal within rounding"), (1e-3, 1, "different: row")]
)
def test_rounding_is_told_from_a_real_change(factor, status, verdict, archived, run, monkeypatch):
    selection = Recipe.selection

    def with_other_weights(source, copies, weights, **details):
        changed = weights * (1 + factor * np.arange(len(weights)))
        return selection(source, copies, changed / changed.sum(), **details)

    monkeypatch.setattr(Recipe, "selection", staticmethod(with_other_weights))
    found, printed = run.command("rerun", "output/index.html")
    assert found == status and f"sets/small: {verdict}" in printed and f"predictions_table.csv: {verdict}" in printed


def difference(old, new):
    return str(compare(CsvTable.read(old), CsvTable.read(new)))


@pytest.mark.parametrize(
    ("new", "expected"),
    [
        ("n,v,w\na,1.0000000001,9\nb,,9\n", ""),
        ("n,v\na,1.5\nb,\n", "row 1 of 'v' changed by 0.5 (0.33 relative)"),
        ("n,v\na,1\nb,0\n", "row 2 of 'v' is '0', not ''"),
        ("n,v\nc,1\nb,\n", "row 1 of 'n' is 'c', not 'a'"),
        ("n,v\r\na,1\r\nb,\r\n", ""),
        ("n,v\na,1\nb,inf\n", "row 2 of 'v' is 'inf', not ''"),
        ("n,v\na,1\n", "it has 1 rows, not 2"),
        ("n\na\nb\n", "there is no column 'v'"),
    ],
)
def test_tables_are_compared_cell_by_cell(new, expected):
    assert difference(b"n,v\na,1\nb,\n", new.encode()) == expected


def test_an_edited_table_does_not_pass(archived, run):
    path = Path("output/tables/npoints-2000_s_correlation_table.csv")
    path.write_text(path.read_text().replace("0.6", "0.9"))
    status, printed = run.command("rerun", "output")
    assert status == 1 and "was edited after its run" in printed


def test_an_archive_runs_no_code_and_reads_no_other_file(archived, run):
    lock = Path("output/input/lockfile.yaml")
    Path("output/evil.py").write_text("open('owned', 'w')")
    Path("secret.md").write_text("classified")
    for change, message in [
        ({"providers": ["output/evil.py"]}, "pass them with -x"),
        ({"templates": {"page.md": "../../secret.md"}}, "has lost"),
        ({"templates": {}}, "Cannot find the template"),
        ({"inputs": []}, "which its lockfile does not list"),
        ({"format": 4}, "needs a newer partonlab"),
        ({"inputs": 3}, "is damaged"),
    ]:
        lock.write_text(yaml.dump(archived | change))
        assert message in run.command("rerun", "output")[1]
    lock.write_text(yaml.dump(archived))
    Path("output/input/templates/more.md").unlink()
    Path("output/input/templates/more.md").symlink_to(Path("secret.md").absolute())
    Path("output/index.html").unlink()  # or its copy would serve
    assert "has lost" in run.command("rerun", "output")[1] and not Path("owned").exists()
    assert "holds no partonlab archive" in run.command("rerun", "secret.md")[1]


def test_infinities_of_either_sign_differ():
    assert difference(b"v\n1\ninf\n", b"v\n1\n-inf\n")
    assert not difference(b"v\n1\ninf\n", b"v\n1.0\ninf\n")


@given(st.binary(max_size=60) | st.text(',\n"1e.-a', max_size=30).map(str.encode), st.binary(max_size=30))
def test_any_bytes_can_be_compared_and_equal_themselves(first, second):
    assert not difference(first, first)
    assert isinstance(difference(first, second), str)


def test_the_tail_of_a_falling_column_counts():
    assert difference(b"v\n10\n1e-4\n1e-8\n1e-11\n", b"v\n10\n1e-4\n1e-8\n2e-11\n")


def test_a_providers_value_is_compared(run):
    Path("mine.py").write_text("def answer(): return 1.5")
    assert (
        run("actions_: [answer]", "-x", "mine.py")[0]
        == 0
        == run.command("rerun", "output/index.html", "-x", "mine.py")[0]
    )
    Path("other.py").write_text("def answer(): return 2.5")
    status, printed = run.command("rerun", "output/index.html", "-x", "other.py")
    assert status == 1 and "changed by 1" in printed


@pytest.mark.skipif(platform.machine() != "x86_64", reason="names an x86 kernel of OpenBLAS")
def test_compression_reproduces_under_other_rounding(run):
    sets = ", ".join(
        f"{{compress: demo_refit_1, method: {method}, size: 12}}" for method in ("cmc", "weighted", "mc2h")
    )
    assert run(f"pdfs: [{sets}]\nactions_: [fidelity_summary_table, pdfs sum_rules_table, pdfs write_set]")[0] == 0
    command = [sys.executable, "-m", "partonlab", "rerun", "output"]
    finished = subprocess.run(
        command, env=os.environ | {"OPENBLAS_CORETYPE": "Sandybridge"}, capture_output=True, text=True
    )
    assert finished.returncode == 0, finished.stdout
