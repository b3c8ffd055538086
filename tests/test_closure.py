"""Errors that cover the truth: quick closure tests of updates, unions and nuisance parameters."""

import numpy as np
import pytest
import synthetic
from grids import write_grid
from scipy.optimize import least_squares

from partonlab.api import API, InputError
from partonlab.statistics import gaussian
from partonlab.statistics.uncertainty import ErrorModel

POINTS = {"flavours": ["g", "u"], "xgrid": [1e-3, 0.01, 0.1, 0.4], "Q0": 10}


def flat(pdf):
    values = API.member_values(pdf=pdf, **POINTS)
    return values.reshape(len(values), -1)


def gentle(name, members=41, spread=0.02, seed=0, **keys):
    return synthetic.write_set(name, values=synthetic.tables(members, seed, spread=spread), **keys)


def updated(prior, data, observable, measurement=None, **options):
    measurements = [{"data": data, "observable": observable, **(measurement or {})}]
    return API.pdf(pdf={"update": prior, "measurements": measurements, "delta_chi2": 1, **options})


def precise(table, error):
    return {"value": table[0], "stat": error * table[0]}


def many_directions(members, bins=60):
    """[member, bin]: predictions with a 3% spread, in which every member is a direction of its own."""
    table = 100 * (1 + 0.03 * np.random.default_rng(0).normal(size=(members, bins)))
    table[0] = table[1:].mean(axis=0)
    return table


# --- A finite number of replicas.


def test_the_corrected_variance_is_that_of_leaving_each_replica_out_and_refitting():
    rng = np.random.default_rng(0)
    replicas = 12
    bins = rng.normal(size=(replicas, 5))
    values = bins @ rng.normal(size=5) + rng.normal(size=replicas)
    errors = ErrorModel("replicas", replicas)
    a, d = (errors.deviations(np.concatenate([each[:1], each])) for each in (bins, values))
    found = gaussian.profile(a, np.zeros(5), 0.1 * np.eye(5))
    root = gaussian.finite_sample_root(found, errors.probabilities, np.ones(replicas, bool))

    def gain(rows):
        centred = bins[rows] - bins[rows].mean(axis=0)
        return np.linalg.solve(centred.T @ centred + 0.1 * (replicas - 1) * np.eye(5), centred.T @ values[rows])

    misses = []
    for left_out in range(replicas):
        rows = np.arange(replicas) != left_out
        misses.append(values[left_out] - values[rows].mean() - (bins[left_out] - bins[rows].mean(axis=0)) @ gain(rows))
    from_noise = 0.1 * np.sum(gain(slice(None)) ** 2)
    # Each miss holds the error of the others' mean too, which a set's σ does not.
    spread = np.sum(np.square(misses)) / (replicas - 1) * ((replicas - 1) / replicas) ** 2
    assert np.sum((root @ d) ** 2) == pytest.approx(spread + from_noise, rel=0.02)


def test_a_profile_covers_a_truth_that_the_replicas_do_not_hold():
    rng = np.random.default_rng(1)
    draws = rng.normal(size=(241, 4, 7))
    population = synthetic.write_set("population", values=synthetic.tables(241, draws=draws, spread=0.02))
    prior = synthetic.write_set("prior", values=synthetic.tables(31, draws=draws[:31], spread=0.02))
    table = 100 + draws.reshape(241, -1) @ rng.normal(size=(28, 20)) / 2
    table[0] = table[1:31].mean(axis=0)

    def rms_pull(**options):
        pulls = []
        for bins, truth in list(zip(table, flat(population), strict=True))[31::3]:
            after = updated(
                prior, {"value": rng.normal(bins, 0.3), "stat": 0.3}, table[:31], accept=["pull"], **options
            )
            pulls.append((after.errors.central(flat(after)) - truth) / after.errors.sigma(flat(after)))
        return np.sqrt(np.mean(np.square(pulls)))

    assert rms_pull() == pytest.approx(1, abs=0.2) and rms_pull(finite_sample=False) > 2


# --- t0.


def normalisation_bias(prior, measurement=None, **options):
    """The mean pull of a bin for data that scatter about the prior's centre, and have a common 10% error."""
    table = 100 * (1 + np.vstack([np.zeros(8), 0.1 * np.eye(8)[0], 0.001 * np.eye(8)[1:]]) @ np.ones((8, 30)))
    scatter = 100 + 3 * np.resize([1, -1], 30)
    data = {"value": scatter, "stat": 3, "lumi": "10%"}
    after = updated(prior, data, table, {"correlated": ["lumi"], **(measurement or {})}, **options)
    values = after.recipe.matrix @ table[:, 0]
    return (values[0] - 100) / after.errors.sigma(values)


def test_t0_removes_the_bias_of_a_normalisation():
    prior = gentle("prior", 9, ErrorType="symmhessian")
    assert abs(normalisation_bias(prior)) < 1e-6
    assert normalisation_bias(prior, {"additive": ["lumi"]}) == normalisation_bias(prior, t0=False) < -1


@pytest.mark.parametrize(
    ("values", "stat", "scales"),
    [
        ([1e4, 300, 10, -0.1], [100, 10, 1, 0.2], True),
        ([0.002, 0.05, 0.1, 0.2], [0.004, 0.004, 0.005, 0.01], False),
        ([-0.1, 0.05, 0.1, 0.2], [0.004, 0.004, 0.005, 0.01], False),
    ],
    ids=["a spectrum's tail", "an asymmetry from zero", "an asymmetry through zero"],
)
def test_systematics_are_multiplicative_unless_the_values_pass_zero(values, stat, scales):
    prior = gentle("prior", 3, ErrorType="symmhessian")
    theory = 1.1 * np.array(values)
    data = {"value": values, "stat": stat, "sys": "5%"}
    observable = np.outer([1, 1.001, 0.999], theory)
    row = API.chi2_table(pdf=prior, measurement={"data": data, "observable": observable, "correlated": ["sys"]}).iloc[0]
    shift = 0.05 * np.array(theory if scales else values)
    residuals = values - theory
    covariance = np.diag(np.square(stat)) + np.outer(shift, shift)
    assert row.chi2_t0 == pytest.approx(residuals @ np.linalg.solve(covariance, residuals), rel=2e-3)


# --- Sets with too few members for the data.


def test_a_reduced_set_is_not_updated_with_data_that_see_what_it_lost():
    prior = gentle("prior", 101)
    table = many_directions(101)
    reduced = API.pdf(pdf={"compress": prior, "method": "mc2h", "size": 10})
    on_disk = str(API.write_set(pdf=reduced, set_name="reduced"))
    published = gentle("PDF4LHC_like", 11, ErrorType="symmhessian")
    own = reduced.recipe.matrix @ table
    for pdf in (reduced, on_disk, published):
        with pytest.raises(InputError, match="Update the set that it was reduced from, and compress the result"):
            flat(updated(pdf, precise(own, 0.003), own))
        assert np.isfinite(flat(updated(pdf, precise(own, 0.3), own))).all()
        tight, loose = ({"data": precise(own, error), "observable": own} for error in (0.003, 0.3))
        found = API.chi2_table(pdf=pdf, measurements=[tight, loose])
        assert found.p_value.isna().tolist() == [True, False] and "is a reduced set" in found.attrs["caption"]
    assert np.isfinite(flat(updated(gentle("a_fit", 11, ErrorType="symmhessian"), precise(own, 0.003), own))).all()


def test_replicas_that_are_too_few_give_no_p_value():
    table = many_directions(41)
    found = API.chi2_table(pdf=gentle("prior"), measurement={"data": precise(table, 0.01), "observable": table})
    assert found.p_value.isna().all() and "too few replicas" in found.attrs["caption"]


def test_a_specialised_set_is_refused_outside_its_observables():
    own, other = (str(write_grid(f"grid{seed}.pineappl.lz4", beams=(2212,), seed=seed)) for seed in (0, 1))
    special = API.pdf(pdf={"compress": gentle("prior"), "method": "smpdf", "observables": [own]})
    for pdf in (special, str(API.write_set(pdf=special, set_name="special"))):
        data = [precise(API.prediction_values(pdf=pdf, observable=grid), 0.2) for grid in (own, other)]
        assert np.isfinite(flat(updated(pdf, data[0], own))).all()
        with pytest.raises(InputError, match="is valid only for"):
            updated(pdf, data[1], other)


# --- Strong pulls.


def test_profiling_finds_the_minimum_of_the_real_chi2():
    prior = gentle("prior", 9, spread=0.05, ErrorType="symmhessian")
    grid = write_grid("grid.pineappl.lz4", beams=(2212,))
    linear = API.prediction_values(pdf=prior, observable=grid)
    scale = linear[0, 0]
    observable = {"formula": f"(g/{scale})**3", "of": {"g": grid}}
    values = 1.6 * (linear[0] / scale) ** 3

    def residuals(step):
        real = ((linear[0] + step @ (linear[1:] - linear[0])) / scale) ** 3
        return np.append(step, (real - values) / (0.02 * values))

    best = least_squares(residuals, np.zeros(8))
    deviations = flat(prior)[1:] - flat(prior)[0]
    sigma = np.sqrt(np.diag(deviations.T @ np.linalg.inv(best.jac.T @ best.jac) @ deviations))
    data = {"value": values, "stat": "2%"}
    after = updated(prior, data, observable)
    assert np.abs((flat(after)[0] - flat(prior)[0] - best.x @ deviations) / sigma).max() < 0.05
    np.testing.assert_allclose(after.errors.sigma(flat(after)), sigma, rtol=0.02)
    with pytest.raises(InputError, match="not linear enough"):
        flat(updated(prior, data, observable, iterate=False))


def test_data_that_drag_a_set_far_are_refused_unless_accepted():
    prior = gentle("prior", 9, ErrorType="symmhessian")
    grid = write_grid("grid.pineappl.lz4", beams=(2212,))
    data = precise(API.prediction_values(pdf=prior, observable=grid) / 3, 0.01)
    with pytest.raises(InputError, match=r"by \d+ times its own uncertainty.*`accept: \[pull\]`"):
        flat(updated(prior, data, grid))
    after = updated(prior, data, grid, accept=["pull"])
    assert (API.prediction_values(pdf=after, observable=grid)[0] < 2 * data["value"]).all()


# --- Matched draws.


@pytest.mark.parametrize("size", [9, 16, 41])
def test_matched_draws_have_their_source_s_mean_and_covariance(size):
    source = gentle("source", 9, ErrorType="symmhessian")
    members = flat(source)
    expected = (members[1:] - members[0]).T @ (members[1:] - members[0])
    matched, random = (flat({"sample": source, "size": size, "draws": draws})[1:] for draws in ("matched", "random"))
    np.testing.assert_allclose(matched.mean(axis=0), members[0])
    np.testing.assert_allclose(np.cov(matched.T), expected, atol=1e-12)
    assert np.abs(random.var(axis=0, ddof=1) / expected.diagonal() - 1).max() > 0.05


def test_a_union_has_the_sigma_of_equation_20():
    sets = [gentle(name, 9, seed=seed, ErrorType="symmhessian") for seed, name in enumerate("ab")] + [gentle("c", 61)]
    values = [flat(pdf) for pdf in sets]
    variances = [np.sum((each[1:] - each[0]) ** 2, axis=0) for each in values[:2]] + [values[2][1:].var(axis=0, ddof=1)]
    centres = [values[0][0], values[1][0], values[2][1:].mean(axis=0)]
    exact = np.sqrt(np.mean(variances, axis=0) + np.var(centres, axis=0))
    np.testing.assert_allclose(flat({"combine": sets})[1:].std(axis=0, ddof=1), exact, rtol=0.003)


# --- Nuisance parameters for a fit.


def test_the_shifts_that_data_can_see_give_a_fit_its_true_error():
    rng = np.random.default_rng(0)
    x = np.linspace(-1, 1, 200)
    shapes = np.polynomial.chebyshev.chebvander(x, 29).T * 0.6 ** np.arange(30)[:, None]
    table = 1e6 * (1 + 0.03 * np.vstack([np.zeros(30), rng.normal(size=(60, 30))]) @ shapes)
    table[0] = table[1:].mean(axis=0)
    deviations = (table[1:] - table[0]) / 59**0.5
    slope = 1e3 * np.exp(-((x / 0.2) ** 2))

    def errors(shifts):
        weighted = np.linalg.solve(np.diag(table[0]) + shifts.T @ shifts, slope)
        estimator = weighted / (weighted @ slope)
        return (weighted @ slope) ** -0.5, np.sqrt(estimator**2 @ table[0] + np.sum((deviations @ estimator) ** 2))

    def shifts(**keys):
        return API.nuisance_table(pdf=prior, **keys).filter(like="shift_").to_numpy().T

    prior = gentle("prior", 61)
    seen = shifts(measurement={"data": {"value": table[0], "stat": np.sqrt(table[0])}, "observable": table})
    assert len(seen) < 20
    np.testing.assert_allclose(errors(seen), errors(deviations)[0], rtol=0.02)
    quoted, true = errors(shifts(observable=table, tolerance=0.2))
    assert true > 1.2 * quoted
