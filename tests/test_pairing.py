import shutil
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import synthetic
from ruamel.yaml import YAML

from partonlab.api import API, InputError
from partonlab.sets.fits.pairing import Saved, saved_pseudodata
from partonlab.sets.fits.provenance import Provenance

KEYS = {"flavours": list(synthetic.CODES), "npoints": 5}


def test_replicas_are_paired_by_data_replica_not_by_position():
    (
        synthetic.write_fit("a", set(range(1, 30)) - {10}, 1, rho=1),
        synthetic.write_fit("b", set(range(1, 30)) - {2, 5}, 2, rho=1),
    )
    table = API.s_correlation_table(pair=["a", "b"], **KEYS)
    assert list(table.columns) == ["flavour", "x", "rho", "rho_error", "replicas"] and set(table.replicas) == {26}
    np.testing.assert_allclose(table.rho, 1, atol=1e-9)
    with pytest.raises(InputError, match="cannot be paired by position"):
        API.s_correlation_table(pair=["a", "b"], pairing="member", **KEYS)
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


def two_fits(first="", second="", replicas=5):
    """Fits `a` and `b` whose runcards end in these lines."""
    synthetic.write_fit("a", range(1, replicas + 1), 1, card=synthetic.FIT_CARD + first)
    synthetic.write_fit("b", range(1, replicas + 1), 2, card=synthetic.FIT_CARD + second)
    return ["a", "b"]


def doubt_about(first, second):
    """What the runcards alone show: None, or whether the pseudodata are sure to differ."""
    records = [
        Provenance.from_runcard(YAML(typ="safe").load(synthetic.FIT_CARD + ending)) for ending in (first, second)
    ]
    differences = records[0].differences(records[1])
    return any(difference.is_decisive for difference in differences) if differences else None


DATA_SETTINGS = {
    "separate_multiplicative": ("false", "true"),
    "use_t0_sampling": ("true", "false"),
    "same_trvl_per_replica": ("false", "true"),
    "diagonal_basis": ("true", "false"),
    "diagonal_frac": ("0.75", "0.5"),
    "resample_negative_pseudodata": ("false", "true"),
    "w2min": ("12.5", "6"),
}


@pytest.mark.parametrize("key", DATA_SETTINGS)
def test_settings_are_compared_as_n3fit_resolves_them(key):
    default, other = (f"{key}: {value}" for value in DATA_SETTINGS[key])
    for place in ("{}\n", "fitting: {{{}}}\n", "closuretest: {{{}}}\n"):
        assert doubt_about("", place.format(other)) is True
        assert doubt_about("", place.format(default)) is None
        assert doubt_about(other, place.format(other)) is None
    assert doubt_about("", f"{other}\nfitting: {{{default}}}") is None
    assert doubt_about(other, f"{other}\nfitting: {{{default}}}") is True


def test_a_data_setting_under_fitting_is_refused_by_name():
    with pytest.raises(InputError, match=r"did not share.*diagonal_frac \(0.75 against 0.5\)"):
        API.pair(pair=two_fits(second="fitting: {fitbasis: EVOL, diagonal_frac: 0.5}"))


@pytest.mark.parametrize(
    ("ending", "is_one_methodology"),
    [
        ("trial_specs: {hyperscan: scan, number_of_trials: 5}", False),
        ("load_weights_from_fit: earlier", False),
        ("sum_rules: MSR", False),
        ("fitting: {sum_rules: false}", False),
        ("added_filter_rules: [{dataset: NNPDF_POS_2P24GEV_XGL, rule: x > 0.1}]", False),
        ("drop_internal_rules: [NNPDF_INTEG_3GEV_XT3]", False),
        ("kfold: {partitions: [{datasets: [ONE]}]}", True),
        ("sum_rules: true\ndiagonal_basis: True\nadded_filter_rules: []\nuse_cuts: nocuts", True),
        ("theorycovmatconfig: {use_thcovmat_in_fitting: false, use_thcovmat_in_sampling: false, pdf: T}", True),
        ("closuretest: {fakedata: false, filterseed: 3}", True),
    ],
)
def test_what_leaves_the_data_alone_may_differ(ending, is_one_methodology):
    pair = API.pair(pair=two_fits(second=ending))
    assert pair.shared_seeds() == [] and (pair.why_not_refits() is None) == is_one_methodology


@pytest.mark.parametrize(
    ("ending", "named"),
    [
        ("new_in_n3fit: 1", "new_in_n3fit"),
        ("fitting: {new_in_n3fit: 1}", "new_in_n3fit"),
        ("added_filter_rules: [{dataset: ONE, rule: x > 0.1}]", "added_filter_rules"),
    ],
)
def test_of_an_unknown_key_nothing_is_claimed(ending, named):
    with pytest.raises(InputError, match=f"cannot be shown.*{named}") as refusal:
        API.pair(pair=two_fits(second=ending))
    assert "did not share" not in str(refusal.value) and "mean nothing" not in str(refusal.value)


def test_the_t0_set_matters_only_where_n3fit_uses_it():
    plain = "use_t0_sampling: false\ndiagonal_basis: false\n"
    assert doubt_about(plain, plain + "fitting: {t0pdfset: OTHER}") is None
    assert doubt_about("use_t0_sampling: false", "use_t0_sampling: false\nfitting: {t0pdfset: OTHER}") is True


@pytest.mark.parametrize(
    ("first", "second", "shared"),
    [
        ("load: w.h5", "fitting: {load: w.h5}", "load"),
        ("load: w.h5", "load: ./w.h5", "load"),
        ("load_weights_from_fit: old", "load_weights_from_fit: old", "load_weights_from_fit"),
        ("", "load_weights_from_fit: a", "load_weights_from_fit"),
        ("fiatlux: {luxset: L, luxseed: 1}", "fiatlux: {luxset: L, luxseed: 2}", "fiatlux"),
        ("trial_specs: {hyperscan: scan}", "trial_specs: {hyperscan: scan}", "trial_specs"),
    ],
)
def test_what_fits_share_besides_their_data_is_not_called_data_driven(first, second, shared):
    pair = two_fits(first, second)
    assert API.pairing_table(pair=pair).shared_beyond_data[0] == shared
    assert "not split" in API.methodology_ranking_table(pair=pair)
    with pytest.raises(InputError, match=f"share more than their data \\({shared}\\)"):
        API.methodology_ranking_table(methodologies=[pair])


def test_fits_are_declared_one_methodology_without_losing_the_proof(caplog):
    pair = two_fits(second="fitting: {fitbasis: FLAVOUR}", replicas=8)
    assert "not split" in API.methodology_ranking_table(pair=pair)
    assert len(API.methodology_ranking_table(methodologies=[pair], flavours="g")) == 1
    assert "taken as refits of one methodology" in caplog.text and "runcard's word" not in caplog.text
    Path("b/filter.yml").write_text(Path("b/filter.yml").read_text().replace("mcseed: 11", "mcseed: 12"))
    with pytest.raises(InputError, match="did not share"):
        API.methodology_ranking_table(methodologies=[pair])


def save_pseudodata(fit, replicas, change=lambda rows: rows, is_diagonal=True, digits=17, training=range(30)):
    """The files that n3fit leaves in each replica's folder, for 40 points."""
    for replica in replicas:
        values = change(np.random.default_rng(replica).normal(size=40) * np.geomspace(1e-3, 1e3, 40))
        names = [f"eigenmode {n}" if is_diagonal else f"GROUP_{fit}\tONE\t{n}" for n in range(40)]
        header = f"\treplica {replica}" if is_diagonal else f"group\tdataset\tid\treplica {replica}"
        for part, rows in {"training": training, "validation": set(range(40)) - set(training)}.items():
            lines = [header, *(f"{names[n]}\t{values[n]:.{digits}g}" for n in rows)]
            path = Path(fit, f"nnfit/replica_{replica}/datacuts_theory_fitting_{part}_pseudodata.csv")
            path.write_text("\n".join(lines) + "\n")


def flipped(values):
    return values * (-1) ** np.arange(40)


@pytest.mark.parametrize(
    ("is_diagonal", "saved", "refusal"),
    [
        (True, {"digits": 6, "change": flipped}, None),
        (False, {"digits": 6, "training": range(29, -1, -1)}, None),
        (False, {"change": flipped}, "15 of 30 values differ"),
        (True, {"change": lambda values: values + 0.5 * (np.arange(40) == 20)}, "1 of 30 values differ"),
        (True, {"training": range(1, 31)}, "different points"),
        (False, {"training": range(1, 31)}, "different points"),
        (False, {"is_diagonal": True}, "only one is in the diagonal basis"),
    ],
)
def test_saved_pseudodata_that_disagree_refuse_a_pair(is_diagonal, saved, refusal):
    pair = two_fits()
    for fit in pair:
        save_pseudodata(fit, range(1, 6), is_diagonal=is_diagonal)
    save_pseudodata("b", [4], **{"is_diagonal": is_diagonal} | saved)
    if refusal is None:
        assert API.pair(pair=pair).doubt() is None
        return
    with pytest.raises(InputError, match=f"did not share.*replica_4/.*training_pseudodata.csv.*{refusal}"):
        API.pair(pair=pair)
    assert "did not share" in API.pairing_notes(pair=pair, pairing="replica_id")[0]


def test_a_disagreement_in_a_data_set_of_small_values_refuses_a_pair():
    pair = two_fits()
    for fit, jet in zip(pair, (1.2e-5, 1.5e-5), strict=True):
        rows = [f"DY\tW\t{point}\t{5e5 + point}" for point in range(5)] + [f"JETS\tJET\t0\t{jet}"]
        path = Path(fit, "nnfit/replica_1/datacuts_theory_fitting_training_pseudodata.csv")
        path.write_text("\n".join(["group\tdataset\tid\treplica 1", *rows]))
    with pytest.raises(InputError, match="1 of 6 values differ"):
        API.pair(pair=pair)


def test_two_of_three_fits_disagree_although_the_first_saved_nothing():
    fits = [synthetic.write_fit(name, range(1, 6), seed) for seed, name in enumerate("abc")]
    save_pseudodata("b", [2])
    save_pseudodata("c", [2], change=lambda values: values + 1)
    with pytest.raises(InputError, match="b and c did not share"):
        API.methodology(methodology=fits)


def test_saved_pseudodata_that_agree_are_proof():
    pair = two_fits(second="new_in_n3fit: 1\n")
    for fit in pair:
        Path(fit, "nnfit/replica_2/datacuts_theory_fitting_training_pseudodata.csv").write_text("")
    with pytest.raises(InputError, match="cannot be shown"):
        API.pair(pair=pair)
    for fit in pair:
        save_pseudodata(fit, [1])
    assert API.pair(pair=pair).doubt() is None
    # Replica 1 has the same split with this setting or without, so it takes all the replicas to outweigh it.
    Path("b/filter.yml").write_text(Path("b/filter.yml").read_text() + "same_trvl_per_replica: true\n")
    with pytest.raises(InputError, match="did not share"):
        API.pair(pair=pair)
    for fit in pair:
        save_pseudodata(fit, range(1, 6))
    assert API.pair(pair=pair).doubt() is None


def test_a_damaged_file_of_pseudodata_is_named(caplog):
    pair = two_fits()
    for fit in pair:
        save_pseudodata(fit, [3])
    Path("b/nnfit/replica_3/datacuts_theory_fitting_training_pseudodata.csv").write_text("")
    assert API.pair(pair=pair).doubt() is None
    assert "b/nnfit/replica_3/datacuts_theory_fitting_training_pseudodata.csv is not a table" in caplog.text


def test_real_fits_saved_the_same_pseudodata_or_other_ones(data):
    a, b, other = (API.pdf(pdf=name) for name in ("dis_a", "dis_b", "dis_other"))
    assert saved_pseudodata(a, b) == Saved(common=192, agreeing=3)
    assert "different points" in saved_pseudodata(a, other).disagreement


def test_a_written_set_keeps_the_settings_under_fitting():
    two_fits(first="fitting: {separate_multiplicative: true}")
    written = API.write_set(pdf="a", set_name="shared_copy")
    with pytest.raises(InputError, match=r"did not share.*separate_multiplicative"):
        API.pair(pair=[written, "b"])


# What partonlab 0.1 wrote for a fit with synthetic.FIT_CARD and `nnseed: 1`.
FIRST_RELEASE_KEYS = {
    "DataFingerprint": [
        "datacuts.q2min=3.49",
        "datacuts.t0pdfset=T0",
        "dataset_inputs=sha256:fdf39aae736766a37db839bf6cf237f3",
        "genrep=true",
        "mcseed=11",
        "same_trvl_per_replica=false",
        "theory.theoryid=40000000",
        "trvlseed=22",
    ],
    "FitSeeds": ["nnseed=1"],
    "Methodology": "sha256:7a9db41d7858589320c9634b22883b80",
}


def test_a_set_written_by_the_first_release_still_pairs():
    headers = ["", *(f"FromMCReplica: {number}\n" for number in range(1, 61))]
    synthetic.write_set("old", 61, headers=headers, **FIRST_RELEASE_KEYS)
    for name, ending in {
        "refit": "",
        "other": "fitting: {fitbasis: F}",
        "hidden": "fitting: {diagonal_frac: 1}",
    }.items():
        synthetic.write_fit(name, range(1, 61), 2, card=synthetic.FIT_CARD + ending)
    for second in ("refit", API.write_set(pdf="refit", set_name="written_now")):
        pair = API.pair(pair=["old", second])
        assert pair.warnings() == [] and pair.why_not_refits() is None
    assert "no DataSettings in its header" in API.pairing_notes(pair=["old", "other"])[0]
    with pytest.raises(InputError, match=r"cannot be shown.*fitting.diagonal_frac"):
        API.pair(pair=["old", "hidden"])


def test_a_weighted_pair_tells_its_effective_number_from_its_replicas():
    weights = [1] * 10 + [0] * 50
    for name in "ab":
        synthetic.write_set(name, 61, seed=ord(name), ErrorType="weighted_replicas", ReplicaWeights=weights)
    warning = API.pairing_notes(pair=["a", "b"], pairing="member")[-1]
    assert "60 replicas in common" in warning and "effective number is only 10" in warning
