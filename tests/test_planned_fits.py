"""`partonlab pair`, and what a report says of how fits were made."""

import json
import shutil
from pathlib import Path

import numpy as np
import pytest
import synthetic
from ruamel.yaml import YAML

from partonlab.api import API

CARD = synthetic.FIT_CARD


def test_the_refit_s_runcard_differs_only_in_its_seed_and_pairs(run, capsys):
    Path("a.yml").write_text("# mine\n" + CARD)
    status, text = run.command("pair", "a.yml")
    assert status == 0 and text == "# mine\n" + CARD.replace("nnseed: 33", "nnseed: 34")
    Path("b.yml").write_text(text)
    status, printed = run.command("pair", "a.yml", "b.yml")
    assert status == 0 and "their variance will be split" in printed


@pytest.mark.parametrize(
    ("change", "status", "words"),
    [
        ({}, 0, "share more than their data (nnseed)"),
        ({"mcseed": 999}, 1, "will NOT pair: their pseudodata or training split differ, by mcseed"),
        ({"unheard_of": 1}, 1, "may NOT pair"),
        ({"nnseed": 1, "parameters": {"epochs": 7}}, 0, "parameters.epochs (unset against 7)"),
        ({"genrep": False}, 1, "no data replicas"),
    ],
)
def test_two_runcards_foretell_what_their_fits_do(change, status, words, run):
    Path("a.yml").write_text(CARD)
    Path("b.yml").write_text(json.dumps(YAML(typ="safe").load(CARD) | change))
    found, printed = run.command("pair", "a.yml", "b.yml")
    assert found == status and words in printed


def write_logs(fit):
    for folder in Path(fit, "nnfit").iterdir():
        n = int(folder.name.partition("_")[2])
        (folder / f"{fit}.exportgrid").touch()
        (folder / f"{fit}.json").write_text(json.dumps({"chi2": n, "erf_tr": 2 * n, "erf_vl": 3, "best_epoch": n**2}))


@pytest.mark.checks("fits_table")
def test_the_logs_of_the_replicas_that_passed_are_summarised_and_archived(fits, run):
    shutil.copytree("a/nnfit/replica_1", "a/nnfit/replica_7")  # which postfit vetoed
    write_logs("a")
    numbers = np.setdiff1d(np.arange(1, 61), [7, 20])
    row = API.fits_table(pair=["a", "b"]).set_index("fit").loc["a"]
    expected = [58, numbers.mean(), numbers.std(ddof=1), 2 * numbers.mean(), 3, np.mean(numbers**2)]
    np.testing.assert_allclose(
        row[["replicas", "chi2", "chi2_spread", "training_loss", "validation_loss", "training_length"]], expected
    )
    assert run("pdfs: [a]\nactions_: [fits_table]")[0] == 0 == run.command("rerun", "output/index.html")[0]
    Path("a/nnfit/replica_3/a.json").write_text("{}")
    assert "checksum differs for replica_3" in run.command("rerun", "output/index.html")[1]
    assert "no log with chi2" in run("pdfs: [a]\nactions_: [fits_table]")[1]


def test_the_report_says_how_the_fits_of_a_pair_differ(fits):
    card = Path("b/filter.yml")
    card.write_text(card.read_text() + "sum_rules: false\n")
    (note,) = API.pair_differences_notes(pair=["a", "b"])
    assert "variance is not split: their settings differ in sum_rules (true against false)" in note
