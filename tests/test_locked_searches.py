"""An archive locks what its searches found, and a rerun takes that from it."""

import copy
import hashlib
from pathlib import Path

import numpy as np
import pytest
import synthetic
import yaml

from partonlab.api import API
from partonlab.methods.compression.affinity import Affinity
from partonlab.methods.compression.cmc import Cmc
from partonlab.methods.compression.mc2h import Mc2h

CARD = """sets:
  clusters: {compress: s, method: affinity}
  published: {compress: s, method: cmc, objective: published, size: 5}
  principal: {compress: published, method: mc2h, size: 2, scaled: false}
pdfs: [clusters, published, principal]
flavours: [g]
xgrid: [0.1]
actions_: [pdfs pdf_table]
"""
LOCKFILE = Path("output/input/lockfile.yaml")


@pytest.fixture
def locked(run):
    synthetic.write_set("s", members=25)
    status, printed = run(CARD)
    assert status == 0, printed
    return yaml.safe_load(LOCKFILE.read_text())


def perturb_searches(monkeypatch):
    """As another processor might: each finds something else."""
    monkeypatch.setattr(Cmc, "search", lambda _, definition: {"replicas": np.arange(definition["size"])})
    clusters = {"replicas": np.arange(3), "weights": np.full(3, 1 / 3), "clusters": np.arange(24) % 3}
    monkeypatch.setattr(Affinity, "search", lambda *_: clusters)


def tables(folder):
    return {path.name: path.read_bytes() for path in Path(folder).glob("tables/*")}


def test_a_rerun_is_identical_after_the_searches_are_perturbed_and_a_run_is_not(locked, run, monkeypatch):
    assert locked["methods"] == {"affinity": Affinity.revision, "cmc": Cmc.revision, "mc2h": Mc2h.revision}
    perturb_searches(monkeypatch)
    # The order matters: whatever one run leaves in this process's memo must not reach the next.
    assert run(CARD, "-o", "afresh")[0] == 0
    status, printed = run.command("rerun", "output/index.html")
    assert status == 0 and printed.count(": identical") == 4
    assert "taken from the archive" in printed and "clusters (affinity), principal (mc2h), published (cmc)" in printed
    assert Path("rerun/index.html").read_bytes() == Path("output/index.html").read_bytes()
    assert run(CARD, "-o", "again")[0] == 0
    assert tables("again") == tables("afresh") and not tables("again").items() & tables("output").items()


def test_a_search_that_python_made_earlier_is_locked_too(run):
    synthetic.write_set("s", members=25)
    keys = {"pdf": {"compress": "s", "method": "mc2h", "size": 2, "scaled": False}, "flavours": ["g"]}
    API.pdf_table(**keys)
    API.report(**keys, actions_=["pdf_table"])
    assert [search["set"] for search in yaml.safe_load(LOCKFILE.read_text())["searches"]] == ["s_mc2h2"]


def test_sets_that_an_action_makes_for_itself_are_locked(run, monkeypatch):
    synthetic.write_set("s", members=25)
    Path("mine.py").write_text(
        "def by_size(pdf):\n"
        "    sets = [pdf.definition.method.build(pdf.definition.changed(size=size)) for size in (3, 4)]\n"
        "    return [int(copy) for each in sets for copy in each.recipe.copies]"
    )
    assert run("pdf: {compress: s, objective: published, size: 5}\nactions_: [by_size]", "-x", "mine.py")[0] == 0
    perturb_searches(monkeypatch)
    assert "by_size.csv: identical" in run.command("rerun", "output", "-x", "mine.py")[1]


def test_a_revised_method_keeps_its_lock_and_without_one_gets_its_own_verdict(locked, run, monkeypatch):
    perturb_searches(monkeypatch)
    monkeypatch.setattr(Cmc, "revision", Cmc.revision + 1)
    assert run.command("rerun", "output")[1].count(".csv: identical") == 3
    kept = [search for search in locked["searches"] if search["set"] != "published"]
    LOCKFILE.write_text(yaml.dump(locked | {"searches": kept}))
    status, printed = run.command("rerun", "output")
    assert status == 0 and printed.count(f"(cmc is now revision {Cmc.revision}, not {Cmc.revision - 1}): row") == 2
    # The directions were among replicas that are no longer chosen.
    assert "afresh, as the archive locks no outcome that still applies: principal (mc2h), published (cmc)" in printed


IMPOSSIBLE = [
    ("published", "replicas", lambda old: old + 24, "not all below 24"),
    ("published", "replicas", lambda old: old - 24, "not all below 24"),
    ("published", "replicas", lambda old: old[:4], "4 replicas, not 5"),
    ("published", "replicas", lambda old: old * 0, "a replica twice"),
    ("published", "replicas", lambda old: old + 0.5, "not a list of integers"),
    ("published", "replicas", lambda old: old.astype(object), "are damaged"),
    ("clusters", "weights", lambda old: 2 * old, "do not sum to one"),
    ("clusters", "weights", lambda old: np.nan * old, "not all finite"),
    ("principal", "directions", lambda old: 50 * old, "stretch σ by 50"),
    ("principal", "directions", lambda old: old[:, 1:], "do not have the 5 components"),
]


def test_an_outcome_that_no_search_could_give_is_refused(locked, run):
    for name, key, change, message in IMPOSSIBLE:
        lock = copy.deepcopy(locked)
        entry = next(search for search in lock["searches"] if search["set"] == name)["outcome"][key]
        path = Path("output/input", entry["file"])
        original = path.read_bytes()
        np.save(path, change(np.load(path)))
        LOCKFILE.write_text(yaml.dump(lock))
        assert "was changed after its run" in run.command("rerun", "output")[1]
        entry["sha256"] = hashlib.sha256(path.read_bytes()).hexdigest()
        LOCKFILE.write_text(yaml.dump(lock))
        status, printed = run.command("rerun", "output")
        assert status == 1 and message in printed and not Path("rerun").exists()
        path.write_bytes(original)
