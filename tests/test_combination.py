"""Sampling and combination. Equation numbers are those of arXiv:2110.08274."""

import tempfile
from itertools import combinations
from pathlib import Path

import numpy as np
import pytest
import synthetic
from hypothesis import given, settings
from hypothesis import strategies as st

from partonlab.api import API, InputError
from partonlab.statistics.combination import blue, union_moments

KEYS = {"flavours": ["g", "u"], "xgrid": [0.003, 0.2]}


def replicas(pdf, **keys):
    values = API.member_values(pdf=pdf, **KEYS | keys)
    return values[1:].reshape(len(values) - 1, -1)


def covariance(a, b):
    return (a - a.mean(axis=0)).T @ (b - b.mean(axis=0)) / len(a)


@settings(max_examples=15)
@given(st.integers(0, 10**6), st.integers(2, 4), st.integers(3, 8))
def test_equations_17_to_20_and_26_to_30(seed, count, size):
    folder = tempfile.mkdtemp(dir=".")
    names = [
        synthetic.write_set(f"{folder}/set{n}", values=(1 + 0.1 * n) * synthetic.tables(size + 1, seed + n))
        for n in range(count)
    ]
    inputs = [replicas(name) for name in names]
    means = [values.mean(axis=0) for values in inputs]
    union, average = (
        replicas({"combine": names}),
        replicas({"combine": names, "method": "average", "pairing": "member"}),
    )

    for combined in (union, average):
        np.testing.assert_allclose(combined.mean(axis=0), np.mean(means, axis=0))
    spread = sum(np.outer(a - b, a - b) for a, b in combinations(means, 2)) / count**2
    np.testing.assert_allclose(
        covariance(union, union), np.mean([covariance(v, v) for v in inputs], axis=0) + spread, atol=1e-12
    )
    np.testing.assert_allclose(
        covariance(average, average), sum(covariance(a, b) for a in inputs for b in inputs) / count**2, atol=1e-12
    )
    sigmas = np.std(inputs, axis=1)
    chain = [average.var(axis=0), sigmas.mean(axis=0) ** 2, np.mean(sigmas**2, axis=0), union.var(axis=0)]
    assert (np.diff(chain, axis=0) >= -1e-15).all()
    np.testing.assert_allclose(union_moments(np.array(means), sigmas)[1], union.std(axis=0))


@given(st.integers(0, 10**6))
def test_equation_27_and_equal_weights_for_equal_variances(seed):
    paired = np.random.default_rng(seed).normal(size=(2, 12, 1))
    paired /= paired.std(axis=1, ddof=1, keepdims=True)
    found = blue(paired)
    np.testing.assert_allclose(found.weights, 0.5)
    assert found.variance[0] == pytest.approx((1 + np.corrcoef(paired[..., 0])[0, 1]) / 2)


@given(st.integers(0, 10**6), st.integers(2, 5))
def test_blue_is_equations_22_and_23_and_leaves_one_out(seed, count):
    rng = np.random.default_rng(seed)
    paired = rng.normal(size=(count, count)) @ rng.normal(size=(count, 15)) + rng.normal(size=(count, 15)) + 3

    def weights_of(sample):
        inverse = np.linalg.inv(np.cov(sample))
        return inverse.sum(axis=1) / inverse.sum()

    found, weights = blue(paired[..., None]), weights_of(paired)
    np.testing.assert_allclose(found.weights[:, 0], weights, atol=1e-9)
    assert found.variance[0] == pytest.approx(weights @ np.cov(paired) @ weights)
    rests = [np.delete(paired, left, axis=1) for left in range(15)]
    errors = [weights_of(rest) @ (paired[:, left] - rest.mean(axis=1)) for left, rest in enumerate(rests)]
    assert found.cross_validated_variance[0] == pytest.approx(np.mean(np.square(errors)) * 14 / 15)


def test_cross_validation_exposes_the_bias_of_equation_23():
    rng = np.random.default_rng(0)
    found = blue(0.6**0.5 * rng.normal(size=(43, 3000)) + 0.4**0.5 * rng.normal(size=(10, 43, 3000)))
    true = 0.6 + 0.4 * np.mean(np.sum(found.weights**2, axis=0))
    assert found.variance.mean() == pytest.approx(0.64 * 33 / 42, rel=0.02)
    assert found.cross_validated_variance.mean() == pytest.approx(true, rel=0.03)


def test_blue_copes_with_singular_covariances(fits):
    np.testing.assert_allclose(
        np.sort(replicas({"combine": ["a", "a"], "method": "blue"}), axis=0), np.sort(replicas("a"), axis=0)
    )
    np.testing.assert_allclose(
        *(replicas({"combine": names, "method": "blue"}) for names in (["a", "b", "a"], ["a", "b"]))
    )
    assert not replicas({"combine": fits, "method": "blue"}, flavours="t").any()


def test_blue_in_another_basis_is_a_rotation(fits):
    pdf = {"combine": fits, "method": "blue"}
    u, ubar, d, dbar = API.member_values(pdf=pdf, flavours=[2, -2, 1, -1]).swapaxes(0, 1)
    np.testing.assert_allclose(
        API.member_values(pdf=pdf, basis="evolution", flavours="T3")[:, 0], u + ubar - d - dbar, atol=1e-13
    )
    table = API.blue_variance_table(pdf=pdf, **KEYS)
    np.testing.assert_allclose(table.variance, replicas(pdf).var(axis=0, ddof=1))


def test_blue_needs_enough_replicas_and_cannot_be_written(fits):
    small = [synthetic.write_fit(f"small{n}", range(1, 6), n) for n in range(3)]
    with pytest.raises(InputError, match="at least 6 paired replicas"):
        API.pdf(pdf={"combine": small, "method": "blue"})
    for pdf in ({"combine": fits, "method": "blue"}, {"compress": {"combine": fits, "method": "blue"}, "size": 5}):
        with pytest.raises(InputError, match="neither the sum rules nor DGLAP"):
            API.write_set(pdf=pdf)


@pytest.mark.parametrize(("kind", "level"), [("hessian", 90), ("hessian+as", None), ("symmhessian", 95)])
@pytest.mark.parametrize("method", ["watt_thorne", "asymmetric", "lognormal"])
def test_sampling_keeps_the_centre_and_the_covariance(kind, level, method):
    draws = np.random.default_rng(0).normal(size=(9, 4, 7))
    draws[0], draws[2::2] = 0, -draws[1::2]
    synthetic.write_set(
        "set", values=synthetic.tables(9, draws=draws, spread=0.02), ErrorType=kind, ErrorConfLevel=level
    )
    pdf = {"sample": "set", "size": 6000, "method": method}
    ours, theirs = API.pdf_table(pdf=pdf, **KEYS), API.pdf_table(pdf="set", **KEYS)
    np.testing.assert_allclose(ours.sigma, theirs.sigma, rtol=0.04)
    assert (np.abs(ours.central - theirs.central) < (0.05 if method == "watt_thorne" else 1e-9) * theirs.sigma).all()
    np.testing.assert_allclose(*(API.f_correlation_matrix_table(pdf=each, **KEYS) for each in (pdf, "set")), atol=0.05)


def test_the_variants_keep_asymmetry_and_positivity():
    centre = synthetic.tables(1)[0]
    synthetic.write_set("set", values=np.array([centre, 2 * centre, 0.5 * centre]), ErrorType="hessian")
    unit = API.member_values(pdf="set", **KEYS)[0, 0, 0]
    plain, skewed, positive = (
        replicas({"sample": "set", "size": 20_000, "method": m})[:, 0] / unit
        for m in ("watt_thorne", "asymmetric", "lognormal")
    )
    assert plain.std() == pytest.approx(0.75, rel=0.02) and plain.min() < 0
    assert skewed.var() == pytest.approx(0.75**2 + 2 * 0.25**2, rel=0.05)  # of 0.75 r + 0.25 r²
    assert np.log(positive).std() == pytest.approx(np.log(2), rel=0.02)


def test_draws_depend_on_the_seed_but_not_on_names_paths_or_labels():
    for folder in ("one/set", "two/other"):
        synthetic.write_set(folder, 5, ErrorType="hessian")
    first = replicas({"sample": "one/set", "size": 5})
    np.testing.assert_array_equal(
        replicas("mine", sets={"mine": {"sample": {"id": "two/other", "label": "L"}, "size": 5}}), first
    )
    assert not np.allclose(replicas({"sample": "one/set", "size": 5, "seed": 1}), first)


@pytest.mark.parametrize(
    ("keys", "word"), [({"Particle": 211}, "particle"), ({"OrderQCD": 2}, "order"), ({"AlphaS_MZ": 0.12}, "alphas")]
)
def test_unlike_sets_must_be_accepted(keys, word):
    names = [synthetic.write_set("one", Particle=None, AlphaS_MZ=0.117997), synthetic.write_set("two", **keys)]
    with pytest.raises(InputError, match=rf"accept: \[{word}\]"):
        API.pdf(pdf={"combine": names})
    assert (API.combination_criteria_table(pdf={"combine": names, "accept": word}).verdict == "differs").sum() == 1


def test_a_union_takes_equal_distinct_shares_and_no_replica_numbers(fits):
    synthetic.write_set("hessian", 5, ErrorType="hessian")
    pdf = API.pdf(pdf={"combine": ["a", "b", "hessian"]})
    assert pdf.errors.count == 3 * 58 and pdf.data_replicas() is None and pdf.provenance is None
    rows = replicas({"combine": fits, "size": 20})[:, 0]
    assert [len(np.intersect1d(rows, replicas(name)[:, 0])) for name in fits] == [10, 10]
    for size, message in ((21, "Use 22 or 20"), (118, "a has 58")):
        with pytest.raises(InputError, match=message):
            API.pdf(pdf={"combine": fits, "size": size})


def test_no_template_can_hide_a_correlated_combination(fits, run):
    status, _ = run(
        "sets: {mean: {combine: [a, b], method: average}}\npdf: {compress: mean, size: 5}\nactions_: [write_set]"
    )
    texts = [Path("output", name).read_text() for name in ("index.md", "sets/mean_cmc5/mean_cmc5.info")]
    assert status == 0 and all("underestimates the uncertainty" in text for text in texts)
    assert "that of the PDF4LHC combination" in texts[0] and "UncertaintyOverPDF4LHC" in texts[1]
    ratios = API.combination_uncertainty_table(pdf={"combine": fits, "method": "average"}, **KEYS).ratio
    np.testing.assert_allclose(ratios, np.sqrt((1 + 0.6) / 2), atol=0.05)


def test_written_combinations_still_say_what_they_are(fits, run):
    folder = API.write_set(pdf={"combine": fits, "method": "average"}, set_name="mean", output_path="earlier")
    assert run(f"pdf: {{compress: '{folder}', size: 5}}\nactions_: [write_set]")[0] == 0
    for name in ("index.md", "sets/mean_cmc5/mean_cmc5.info"):
        assert "underestimates the uncertainty" in Path("output", name).read_text()


def test_differences_cannot_hide_in_a_table_or_a_mixture():
    synthetic.write_set("old/set", 5), synthetic.write_set("new/set", 9, OrderQCD=0)
    synthetic.write_set("strong", AlphaS_MZ=None, AlphaS_Vals=[0.4, 0.33, 0.25, 0.25, 0.2, 0.13, 0.09])
    mixture = API.write_set(pdf={"combine": ["old/set", "new/set"], "accept": "order"})
    assert API.pdf(pdf=mixture).errors.count == 8
    for other, word in ((mixture, "order"), ("strong", "alphas")):
        with pytest.raises(InputError, match=rf"accept: \[{word}\]"):
            API.pdf(pdf={"combine": ["old/set", other]})
