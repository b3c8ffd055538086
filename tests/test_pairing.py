import shutil
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import synthetic

from partonlab.api import API, InputError

KEYS = {"flavours": list(synthetic.CODES), "npoints": 5}


def test_replicas_are_paired_by_data_replica_not_by_position():
    (
        synthetic.write_fit("a", set(range(1, 30)) - {10}, 1, rho=1),
        synthetic.write_fit("b", set(range(1, 30)) - {2, 5}, 2, rho=1),
    )
    table = API.s_correlation_table(pair=["a", "b"], **KEYS)
    assert list(table.columns) == ["flavour", "x", "rho", "rho_error", "replicas"] and set(table.replicas) == {26}
    np.testing.assert_allclose(table.rho, 1, atol=1e-9)
    assert API.s_correlation_table(pair=["a", "b"], pairing="member", **KEYS).rho.mean() < 0.7
    row = API.pairing_table(pair=["a", "b"]).iloc[0]
    assert (row.replicas_a, row.replicas_b, row.common, row.shared_beyond_data) == (28, 27, 26, "nothing")
    assert "cannot be trusted" in API.pairing_notes(pair=["a", "b"])[0]


@pytest.mark.parametrize(
    ("old", "new", "named"),
    [
        ("mcseed: 11", "mcseed: 12", r"mcseed \(11 against 12\)"),
        ("trvlseed: 22", "trvlseed: 23", "trvlseed"),
        ("ONE, frac: 0.75", "ONE, frac: 0.5", "dataset_inputs"),
        ("ONE, frac: 0.75}\n- {dataset: TWO", "TWO, frac: 0.75}\n- {dataset: ONE", "dataset_inputs"),
        ("q2min: 3.49", "q2min: 5", "datacuts.q2min"),
        ("T0", "T1", "t0pdfset"),
        ("genrep: true", "genrep: false", "no data replicas"),
        ("genrep: true", "same_trvl_per_replica: true", "same_trvl_per_replica"),
        ("genrep: true", "sampling: {separate_multiplicative: true}", "sampling.separate_multiplicative"),
        ("mcseed: 11", "", "does not give mcseed"),
    ],
)
def test_other_pseudodata_is_refused_by_name(old, new, named):
    (
        synthetic.write_fit("a", range(1, 6), 1),
        synthetic.write_fit("b", range(1, 6), 2, card=synthetic.FIT_CARD.replace(old, new)),
    )
    with pytest.raises(InputError, match=f"{named}.*pairing: replica_id"):
        API.pair(pair=["a", "b"])
    assert "runcard's word" in API.pairing_notes(pair={"fits": ["a", "b"], "pairing": "replica_id"})[0]


def test_methodology_and_spelling_do_not_matter():
    card = (
        synthetic.FIT_CARD.replace("[25, 20, 8]", "[9]")
        .replace("40_000_000", "40000000")
        .replace("genrep: true", "maxcores: 4")
    )
    card = card.replace("mcseed: 11", "fitting: {mcseed: 11}").replace("\n", "\r\n")
    synthetic.write_fit("a", range(1, 6), 1), synthetic.write_fit("b", range(1, 6), 1, card=card)
    assert API.pairing_table(pair=["a", "b"]).shared_beyond_data[0] == "nnseed"


def test_sets_without_proof_or_numbers_say_what_is_missing(fits):
    shutil.copytree("a/postfit/a", "copy")
    synthetic.write_set("plain", 9)
    with pytest.raises(InputError, match=r"neither a filter\.yml.*pairing: replica_id"):
        API.pair(pair=["copy", "b"])
    for mode in ("verified", "replica_id"):
        with pytest.raises(InputError, match="pairing: member"):
            API.pair(pair=["plain", "b"], pairing=mode)
    assert API.pairing_table(pair=["plain", "b"], pairing="member").common[0] == 8
    with pytest.raises(InputError, match="not a Monte Carlo set"):
        API.pair(pair=[synthetic.write_set("hessian", 5, ErrorType="hessian"), "b"], pairing="member")


def test_a_repeated_data_replica_is_paired_once():
    for name, numbers in (("a", [1, 2, 2, 3, 4]), ("b", [4, 3, 2, 1, 9])):
        synthetic.write_set(name, 6, headers=["", *(f"FromMCReplica: {number}\n" for number in numbers)])
    matching = API.pair(pair=["a", "b"], pairing="replica_id").matching()
    assert [members.tolist() for members in matching.members] == [[1, 2, 4, 5], [4, 3, 2, 1]]


def test_a_header_that_contradicts_its_link_is_refused(fits):
    path = Path("a/nnfit/replica_5/a.dat")
    path.write_text(path.read_text().replace("FromMCReplica: 5", "FromMCReplica: 6"))
    with pytest.raises(InputError, match="links to replica_5"):
        API.pair(pair=fits)


def test_written_sets_carry_their_proof(fits):
    written = API.write_set(pdf="a", set_name="shared_copy")
    pd.testing.assert_frame_equal(*(API.s_correlation_table(pair=[first, "b"], **KEYS) for first in (written, "a")))


def test_real_fits_give_the_reference_correlation(data, reference):
    expected = pd.read_csv(reference / "dis_s_correlation.csv")
    keys = {"flavours": list(expected.flavour.unique()), "xgrid": list(expected.x.unique())}
    table = API.s_correlation_table(pair=["dis_a", "dis_b"], **keys)
    pd.testing.assert_frame_equal(
        table[["flavour", "x", "replicas"]], expected[["flavour", "x", "replicas"]], check_dtype=False
    )
    np.testing.assert_allclose(table.rho, expected.rho, atol=1e-8, rtol=0)
    # A standard error from B resamples is itself uncertain by at least 1/√(2B): 5% here, 1% for the reference.
    np.testing.assert_allclose(table.rho_error, expected.rho_error, rtol=0.2)
    many = API.s_correlation_table(pair=["dis_a", "dis_b"], bootstrap_samples=5000, **keys)
    np.testing.assert_allclose(many.rho_error, expected.rho_error, rtol=0.06)


def test_real_fits_to_other_pseudodata_are_refused_or_uncorrelated(data):
    with pytest.raises(InputError, match=r"mcseed.*trvlseed"):
        API.pair(pair=["dis_a", "dis_other"])
    table = API.s_correlation_table(pair=["dis_a", "dis_other"], pairing="replica_id", npoints=30)
    assert 0.5 < np.sqrt(np.mean((table.rho / table.rho_error) ** 2)) < 1.4
    assert "not split" in API.methodology_ranking_table(pair=["dis_a", "dis_other"], pairing="replica_id")
    verdicts = API.permutation_test_table(
        pairs=[["dis_a", "dis_b"], ["dis_a", "dis_other"]], pairing="replica_id"
    ).verdict
    assert list(verdicts) == ["real pairing", "no evidence of pairing"]
