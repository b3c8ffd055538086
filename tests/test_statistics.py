"""The estimators against closed forms, NumPy and SciPy."""

import numpy as np
import pytest
import synthetic
from hypothesis import given
from hypothesis import strategies as st
from scipy import stats

from partonlab.api import API
from partonlab.statistics import bootstrap, correlation, distances, moments
from partonlab.statistics.uncertainty import ErrorModel
from partonlab.statistics.variance_split import split_variance

seeds = st.integers(0, 10**6)


def refits(rng, count, replicas, points, rho):
    """A linear-Gaussian model: each refit is the shared data's part plus its own."""
    return (
        5
        + rho**0.5 * rng.normal(size=(replicas, points))
        + (1 - rho) ** 0.5 * rng.normal(size=(count, replicas, points))
    )


@pytest.mark.parametrize("rho", [0, 0.6, 0.9])
def test_a_known_correlation_is_recovered_and_covered(rho):
    a, b = refits(np.random.default_rng(0), 2, 500, 4000, rho)
    found = correlation.paired_correlation(a, b, bootstrap.resample_counts(500, 200, 0))
    assert found.rho.mean() == pytest.approx(rho, abs=3e-3)
    assert found.error.mean() == pytest.approx((1 - rho**2) / 500**0.5, rel=0.03)
    assert np.mean(np.abs(found.rho - rho) < 2 * found.error) == pytest.approx(0.9545, abs=0.015)
    assert np.mean(2 * found.error / found.half_interval) == pytest.approx(1.03, abs=0.03)


@given(seeds, st.integers(12, 40), st.booleans())
def test_the_matrix_bootstrap_equals_a_loop(seed, replicas, weighted):
    rng = np.random.default_rng(seed)
    a, b = 1e6 + rng.lognormal(size=(2, replicas, 3))
    counts, weights = (
        bootstrap.resample_counts(replicas, 20, seed),
        rng.dirichlet(np.full(replicas, 5)) if weighted else None,
    )

    def pearson(times, point):
        matrix = np.cov(a[:, point], b[:, point], fweights=times, aweights=weights)
        return matrix[0, 1] / np.sqrt(matrix[0, 0] * matrix[1, 1])

    found = correlation.paired_correlation(a, b, counts, weights)
    looped = np.array([[pearson(times, point) for point in range(3)] for times in counts])
    assert (counts.sum(axis=1) == replicas).all()
    np.testing.assert_allclose(found.rho, [pearson(None, point) for point in range(3)], atol=1e-8)
    np.testing.assert_allclose(found.error, looped.std(axis=0, ddof=1), atol=1e-8)
    np.testing.assert_allclose(
        found.half_interval, np.diff(np.quantile(looped, [0.025, 0.975], axis=0), axis=0)[0] / 2, atol=1e-8
    )


def test_an_undefined_correlation_is_nan(fits):
    values = np.column_stack([np.zeros(30), np.full(30, 0.1), np.arange(30.0)])
    found = correlation.paired_correlation(values, values, bootstrap.resample_counts(30, 10, 0))
    np.testing.assert_array_equal(np.isnan([found.rho, found.error]), [[True, True, False]] * 2)
    assert API.s_correlation_table(pair=fits, flavours="t").rho.isna().all()
    assert np.isnan(API.plot_s_correlations(pair=fits, flavours="t")[0].axes[0].lines[-1].get_ydata()).all()


def test_a_points_error_does_not_depend_on_its_company(fits):
    alone = API.s_correlation_table(pair=fits, flavours="u", xgrid=[0.1])
    among = API.s_correlation_table(pair={"fits": fits[::-1], "label": "other"}, flavours=["g", "u"], xgrid=[0.01, 0.1])
    assert alone.rho_error[0] == pytest.approx(among.rho_error[3], rel=1e-12)
    assert alone.rho_error[0] != API.s_correlation_table(pair=fits, flavours="u", xgrid=[0.1], seed=1).rho_error[0]


def test_cross_correlations_and_matrices_match_numpy(fits):
    keys = {"xgrid": [0.01, 0.3], "flavours": ["u", "d"], "pair": fits}
    sets = [API.pdf(pdf=name) for name in fits]
    common = sorted(set(sets[0].data_replicas()) & set(sets[1].data_replicas()))
    a, b = (
        API.member_values(pdf=pdf, **keys)[[1 + list(pdf.data_replicas()).index(n) for n in common]].reshape(-1, 4)
        for pdf in sets
    )
    expected = np.corrcoef(a.T, b.T)[:4, 4:]
    np.testing.assert_allclose(API.s_correlation_matrix_table(**keys), expected, atol=1e-12)
    np.testing.assert_allclose(API.cross_correlation_table(**keys).rho, np.diagonal(expected, 2), atol=1e-12)
    whole = API.member_values(pdf="a", **keys)[1:].reshape(-1, 4)
    np.testing.assert_allclose(API.f_correlation_matrix_table(pdf="a", **keys), np.corrcoef(whole.T), atol=1e-12)


def test_the_permutation_test_is_calibrated():
    rng = np.random.default_rng(0)
    p_values = [
        correlation.permutation_p_value(correlation.shuffled_averages(*refits(rng, 2, 30, 5, 0), 99, seed))
        for seed in range(200)
    ]
    assert stats.kstest(p_values, "uniform").pvalue > 0.01
    assert correlation.permutation_p_value(correlation.shuffled_averages(*refits(rng, 2, 30, 5, 0.6), 99, 0)) == 0.01


@given(seeds)
def test_two_refits_split_into_covariance_and_half_the_variance_of_their_difference(seed):
    a, b = np.random.default_rng(seed).lognormal(size=(2, 20, 1))
    split = split_variance([a, b], bootstrap.resample_counts(20, 5, 0))
    assert split.data[0, 0] == pytest.approx(np.cov(a.T, b.T)[0, 1], abs=1e-10)
    assert split.functional[0, 0] == pytest.approx(np.var(a - b, ddof=1) / 2)


def test_many_refits_recover_the_share_with_honest_errors():
    split = split_variance(
        list(refits(np.random.default_rng(0), 5, 300, 1000, 0.3)), bootstrap.resample_counts(300, 200, 0)
    )
    assert split.share[0].mean() == pytest.approx(0.3, abs=0.005)
    for part in (split.data, split.functional, split.share):
        assert part[1].mean() == pytest.approx(part[0].std(), rel=0.08)


def test_methodologies_are_ranked_on_a_shared_bootstrap(fits):
    weak = [
        synthetic.write_fit(f"weak{seed}", range(1, 61), seed, rho=0.2, card=synthetic.FIT_CARD.replace("25", "9"))
        for seed in (3, 4)
    ]
    table = API.methodology_ranking_table(pairs=[weak, list(fits), ["a", "weak3"]], flavours=list(synthetic.CODES))
    assert list(table.methodology) == ["a ○ b", "weak3 ○ weak4"]
    np.testing.assert_allclose(table.data_driven_share, [0.6, 0.2], atol=0.08)
    assert table.significance[0] > 5
    same = API.methodology_ranking_table(methodologies=[list(fits), list(fits)[::-1]])
    assert same.lead_error[0] < 1e-12 < same.error[0]


def test_scale_and_replica_scans_end_at_the_plain_average(fits):
    plain = API.mean_s_correlation_table(pair=fits, flavours="g").mean_rho[0]
    assert API.convergence_table(pair=fits, flavours="g").iloc[-1].mean_rho == pytest.approx(plain)
    scan = API.scale_dependence_table(pair=fits, flavours="g")
    assert scan.Q0.max() == 100
    np.testing.assert_allclose(scan.mean_rho, plain, atol=1e-6)  # these fits' Q dependence is one common factor


def test_distances_between_samples_of_one_distribution_are_of_order_one():
    rng = np.random.default_rng(0)
    a, b = ((ErrorModel("replicas", count), rng.gamma(8, size=(count + 1, 4000))) for count in (200, 400))
    for distance in (distances.mean_distance, distances.variance_distance):
        assert np.sqrt(np.mean(distance(a, b) ** 2)) == pytest.approx(1, abs=0.06)
    welch = stats.ttest_ind(a[1][1:], b[1][1:], equal_var=False).statistic
    np.testing.assert_allclose(distances.mean_distance(a, b), np.abs(welch), atol=1e-10)


@given(seeds)
def test_weights_act_as_repeated_replicas(seed):
    rng = np.random.default_rng(seed)
    values, times = rng.normal(size=(8, 3)), rng.integers(1, 5, 7)
    errors, repeated = ErrorModel("replicas", 7, weights=times / times.sum()), np.repeat(values[1:], times, axis=0)
    np.testing.assert_allclose(
        [errors.central(values), errors.sigma(values)], [repeated.mean(axis=0), repeated.std(axis=0)], atol=1e-12
    )
    np.testing.assert_allclose(
        moments.quantiles(values, [0.16, 0.84], moments.uniform(8)), np.quantile(values, [0.16, 0.84], axis=0)
    )


def test_a_weighted_band_follows_the_weights():
    grid = np.linspace(-6, 6, 2001)
    errors = ErrorModel("replicas", len(grid), weights=stats.norm.pdf(grid) / stats.norm.pdf(grid).sum())
    np.testing.assert_allclose(errors.band(np.append(0, grid)[:, None]), [[-1], [1]], atol=1e-3)


def test_shuffles_and_resamples_are_the_same_in_blocks(monkeypatch):
    a, b = refits(np.random.default_rng(3), 2, 31, 4, 0.5)
    whole = correlation.shuffled_averages(a, b, 20, 0), bootstrap.resample_counts(31, 9, 0)
    monkeypatch.setattr(correlation, "_BLOCK_NUMBERS", 100)
    monkeypatch.setattr(bootstrap, "_BLOCK_NUMBERS", 100)
    np.testing.assert_allclose(correlation.shuffled_averages(a, b, 20, 0), whole[0], atol=1e-14)
    np.testing.assert_array_equal(bootstrap.resample_counts(31, 9, 0), whole[1])
