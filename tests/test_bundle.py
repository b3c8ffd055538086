"""α_s variation members: bundling them, keeping them, and their uncertainties against LHAPDF's."""

import numpy as np
import pytest
import synthetic

from partonlab.api import API, InputError
from partonlab.statistics.uncertainty import ErrorModel, to_one_sigma

KEYS = {"flavours": ["g", "u"], "xgrid": [0.003, 0.2], "Q0": 20}
ALPHAS = np.array([0.35, 0.3, 0.22, 0.221, 0.18, 0.118, 0.088])


def write_at(name, alphas, seed=0, members=13, factor=1.0, **keys):
    """A fit whose values grow by 3% for each 0.001 of α_s."""
    values = factor * (1 + 30 * (alphas - 0.118)) * synthetic.tables(members, seed)
    table = (ALPHAS * alphas / 0.118).tolist()
    return synthetic.write_set(name, values=values, AlphaS_MZ=alphas, AlphaS_Vals=table, **keys)


def family(name, seed=0, **keys):
    return [
        write_at(f"{name}{end}", alphas, seed, **keys) for end, alphas in (("", 0.118), ("_lo", 0.117), ("_hi", 0.119))
    ]


def values(pdf):
    return API.member_values(pdf=pdf, **KEYS).reshape(-1, 4)


def library_errors(library):
    members = library.mkPDFs()
    points = [(code, x) for code in (21, 2) for x in KEYS["xgrid"]]
    return [library.uncertainty([member.xfxQ(code, x, 20) for member in members]) for code, x in points], members


@pytest.mark.parametrize(
    ("kind", "level"),
    [("replicas+as", None), ("hessian+as", 90), ("symmhessian+as+$mb", 95), ("replicas+as*#mc", None)],
)
def test_variation_errors_are_lhapdfs(kind, level, lhapdf_set):
    name = "errors_" + "".join(filter(str.isalpha, kind))
    synthetic.write_set(name, 11, ErrorType=kind, ErrorConfLevel=level)
    expected, _ = library_errors(lhapdf_set(name))
    errors = API.pdf(pdf=name).errors
    found = [*errors.total_errors(values(name)), *errors.variation_columns(values(name)).values()]
    for ours, attribute in zip(found, ("errminus", "errplus", "err_par", "errsymm"), strict=True):
        np.testing.assert_allclose(ours, [getattr(each, attribute) for each in expected], rtol=1e-7)


def test_a_variation_of_a_combination_is_the_mean_of_the_inputs_centres(lhapdf_set):
    a, a_lo, a_hi = family("a")
    b, b_lo, b_hi = family("b", 1, ErrorType="symmhessian", AlphaS_Qs=[1.5, 2.2, 4.0, 4.0, 12, 91.1876, 900])
    prior = {"combine": [a, b]}
    pdf = {"bundle": prior, "alphas": [[a_lo, b_lo], [a_hi, b_hi]], "accept": "one_sided"}
    found = values(pdf)
    np.testing.assert_allclose(found[:-2], values(prior))
    for member, (replicas, hessian) in zip(found[-2:], ((a_lo, b_lo), (a_hi, b_hi)), strict=True):
        np.testing.assert_allclose(member, (values(replicas)[1:].mean(axis=0) + values(hessian)[0]) / 2)

    library = lhapdf_set(API.write_set(pdf=pdf, set_name="bundled_union"))
    expected, members = library_errors(library)
    assert library.errorType == "replicas+as"
    np.testing.assert_allclose([member.alphasQ(91.1876) for member in members[-3:]], [0.118, 0.117, 0.119], rtol=1e-4)
    table = API.pdf_table(pdf=pdf, **KEYS)
    for column, attribute in {"sigma": "errsymm_pdf", "sigma_alphas": "err_par", "sigma_total": "errsymm"}.items():
        np.testing.assert_allclose(table[column], [getattr(each, attribute) for each in expected], rtol=1e-6)


def test_a_hessian_set_is_bundled_at_one_sigma():
    name, low, high = family("wide", ErrorType="hessian", ErrorConfLevel=90)
    table = API.pdf_table(pdf={"bundle": name, "alphas": [low, high]}, **KEYS)
    members = values(name)
    sigma = np.linalg.norm(members[1::2] - members[2::2], axis=0) / 2 / 1.6448536
    np.testing.assert_allclose([table.sigma, table.sigma_alphas], [sigma, 0.03 * members[0]], rtol=1e-6)


@pytest.mark.parametrize(
    "derivation",
    [
        {"sample": "both", "size": 9},
        {"sample": "both", "size": 9, "method": "lognormal"},
        {"compress": "both", "method": "mc2h", "size": 3},
        {"compress": {"sample": "both", "size": 30}, "method": "cmc", "size": 5},
        {"compress": {"sample": "both", "size": 30}, "method": "weighted", "size": 5},
    ],
)
def test_derived_sets_keep_the_uncertainty_from_alphas(derivation):
    table = synthetic.tables(13)
    table[-2:] = [0.96 * table[0], 1.02 * table[0]]
    synthetic.write_set("both", values=table, ErrorType="hessian+as", ErrorConfLevel=90)
    expected = to_one_sigma(90) * np.outer([0.04, 0.02], values("both")[0])
    written = API.write_set(pdf=derivation, set_name="derived")
    for pdf in (derivation, *written.parent.iterdir()):
        errors = API.pdf(pdf=pdf).errors
        assert errors.variations == ("as",)
        np.testing.assert_allclose(errors.variation_errors(values(pdf)), expected, rtol=1e-5)


def test_a_set_without_variations_adds_no_columns():
    assert ErrorModel("replicas", 3).variation_columns(np.ones((4, 2))) == {}


@pytest.mark.parametrize(
    ("keys", "message"),
    [
        ({"alphas": ["a_hi", "a_lo"]}, "on either side of the α_s.* 0.119 and 0.117"),
        ({"alphas": ["a", "a_hi"]}, "on either side of the α_s"),
        ({"alphas": ["a_lo"]}, r"must be \[LOW, HIGH\]"),
        ({}, "needs `alphas`"),
        ({"alphas": [["a_lo", "lower"], "a_hi"]}, "averaged into one variation"),
        ({"alphas": ["a_lo", "nnlo"]}, r"accept: \[order\]"),
        ({"alphas": ["other_lo", "other_hi"]}, r"do not lie on either side of the centre.*accept: \[one_sided\]"),
        ({"bundle": {"bundle": "a", "alphas": ["a_lo", "a_hi"]}, "alphas": ["a_lo", "a_hi"]}, "already has variation"),
    ],
)
def test_variations_that_would_mislead_are_refused(keys, message):
    family("a"), family("other", factor=1.3), write_at("lower", 0.115), write_at("nnlo", 0.119, OrderQCD=2)
    with pytest.raises(InputError, match=message):
        values({"bundle": "a"} | keys)


def test_a_spread_in_alphas_is_not_counted_twice_unasked(caplog):
    name, low, high = family("a")
    mixed = {"combine": [name, write_at("b", 0.1185)], "accept": "alphas"}
    written = API.write_set(pdf=mixed, set_name="mixed")
    for pdf in (mixed, {"compress": mixed, "method": "mc2h", "size": 4}, written):
        with pytest.raises(InputError, match=r"already spread from .* 0.118 to 0.1185.*accept: \[alphas\]"):
            API.pdf(pdf={"bundle": pdf, "alphas": [low, high]})
    assert len(values({"bundle": mixed, "alphas": [low, high], "accept": "alphas"})) == 27
    assert "counts the uncertainty from α_s twice" in caplog.text
