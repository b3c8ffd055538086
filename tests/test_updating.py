"""Profiling and reweighting, against the closed form of a linear Gaussian model."""

import numpy as np
import pytest
import synthetic
from grids import write_grid
from hypothesis import given, settings
from hypothesis import strategies as st

from partonlab.api import API, InputError
from partonlab.statistics import gaussian

POINTS = {"flavours": ["g", "u"], "xgrid": [1e-3, 0.01, 0.1, 0.4], "Q0": 10}
KINDS = {
    "replicas": {},
    "symmhessian": {"ErrorType": "symmhessian"},
    "hessian": {"ErrorType": "hessian", "ErrorConfLevel": 90},
}


def write_prior(kind="replicas", members=41, name="prior", **keys):
    draws = np.random.default_rng(3).normal(size=(members, 4, 7)) / (1 if kind == "replicas" else 5)
    draws[0] = draws[1:].mean(axis=0) if kind == "replicas" else 0
    if kind == "hessian":
        draws[2::2] = -draws[1::2]
    return synthetic.write_set(name, values=synthetic.tables(members, draws=draws), **KINDS[kind] | keys)


def flat(pdf):
    values = API.member_values(pdf=pdf, **POINTS)
    return values.reshape(len(values), -1)


def moments(values, kind, scale=1, weights=None):
    """The centre and the covariance, by LHAPDF's formulas."""
    if kind == "replicas":
        ddof = 1 if weights is None else 0
        return np.average(values[1:], axis=0, weights=weights), np.cov(values[1:].T, aweights=weights, ddof=ddof)
    steps = scale * ((values[1::2] - values[2::2]) / 2 if kind == "hessian" else values[1:] - values[0])
    return values[0], steps.T @ steps


def measured(pdf, seed=0, error=0.1, pull=0.1):
    """A grid with one beam is linear in the PDFs. The data lie off its predictions, and share a normalisation."""
    grid = write_grid(f"grid{seed}.pineappl.lz4", beams=(2212,), seed=seed)
    predictions = API.prediction_values(pdf=pdf, observable=grid)
    values = predictions[0] * (1 + pull * np.array([1, 0.3]))
    covariance = np.outer(values, values) * error**2 * np.array([[1, 0.6], [0.6, 1]])
    return {"data": {"value": values}, "covariance": covariance, "observable": grid}, predictions


def posterior(centre, covariance, measurement, delta_chi2=1):
    """Of all but the last two variables, which are measured: the conditional Gaussian."""
    gain = covariance[:-2, -2:] @ np.linalg.inv(covariance[-2:, -2:] + delta_chi2 * measurement["covariance"])
    residuals = measurement["data"]["value"] - centre[-2:]
    return centre[:-2] + gain @ residuals, covariance[:-2, :-2] - gain @ covariance[-2:, :-2]


@pytest.mark.parametrize("kind", KINDS)
def test_profiling_is_the_closed_form_and_lhapdf_reads_it(kind, lhapdf_set):
    prior = write_prior(kind)
    measurement, predictions = measured(prior, error=0.02)
    before = moments(np.hstack([flat(prior), predictions]), kind, 1 / 1.6448536269514722 if kind == "hessian" else 1)
    centre, covariance = posterior(*before, measurement, 4)
    assert (covariance.diagonal() < 0.8 * before[1].diagonal()[:-2]).any()

    after = API.pdf(pdf={"update": prior, "measurements": [measurement], "delta_chi2": 4, "finite_sample": False})
    assert (after.kind, after.members, after.is_weighted) == (kind, 41, False)
    found = moments(flat(after), kind)
    np.testing.assert_allclose(found[0], centre, rtol=1e-9)
    np.testing.assert_allclose(found[1], covariance, rtol=1e-7, atol=1e-12)

    library = lhapdf_set(API.write_set(pdf=after, set_name=f"profiled_{kind}"))
    read = library.uncertainty([library.mkPDF(member).xfxQ(21, 0.1, 10) for member in range(library.size)])
    assert (read.central, read.errsymm) == pytest.approx((centre[2], covariance[2, 2] ** 0.5), rel=1e-5)


@settings(max_examples=25)
@given(st.integers(0, 1000), st.integers(1, 8), st.integers(1, 8))
def test_the_profile_is_the_symmetric_root(seed, directions, points):
    rng = np.random.default_rng(seed)
    deviations = rng.normal(size=(directions, points))
    residuals = rng.normal(size=points)
    covariance = np.cov(rng.normal(size=(points, 30))).reshape(points, points)
    found = gaussian.profile(deviations, residuals, covariance)
    hessian = np.eye(directions) + deviations @ np.linalg.solve(covariance, deviations.T)
    root = np.eye(directions) - deviations @ found.pullback
    np.testing.assert_allclose(root, root.T, atol=1e-10)
    np.testing.assert_allclose(root @ root, np.linalg.inv(hessian), atol=1e-10)
    np.testing.assert_allclose(hessian @ found.shift, deviations @ np.linalg.solve(covariance, residuals), atol=1e-9)


@pytest.mark.parametrize("options", [{"finite_sample": False}, {"method": "reweight", "min_replicas": 10}])
def test_two_measurements_together_are_the_two_in_turn(options):
    prior = write_prior()
    first, second = (measured(prior, seed, pull=pull)[0] for seed, pull in ((0, 0.05), (1, -0.03)))
    together = {"update": prior, "measurements": [first, second], **options}
    in_turn = together | {"update": together | {"measurements": [first]}, "measurements": [second]}
    one, other = (
        moments(flat(pdf), "replicas", weights=API.pdf(pdf=pdf).errors.weights) for pdf in (together, in_turn)
    )
    np.testing.assert_allclose(one[0], other[0], rtol=1e-9)
    np.testing.assert_allclose(one[1], other[1], rtol=1e-7, atol=1e-12)


def test_reweighting_agrees_with_profiling_for_many_replicas():
    hessian = write_prior("symmhessian")
    measurement, predictions = measured(hessian, error=0.04, pull=0.06)
    before = moments(np.hstack([flat(hessian), predictions]), "symmhessian")
    centre, covariance = posterior(*before, measurement)
    sigma = np.sqrt(covariance.diagonal())
    assert np.abs((centre - before[0][:-2]) / sigma).max() > 0.3
    for method in ("profile", "reweight"):
        update = {"update": {"sample": hessian, "size": 2000}, "measurements": [measurement], "delta_chi2": 1}
        pdf = API.pdf(pdf=update | {"method": method})
        assert np.abs((pdf.errors.central(flat(pdf)) - centre) / sigma).max() < 0.15
        np.testing.assert_allclose(pdf.errors.sigma(flat(pdf)), sigma, rtol=0.08)


@pytest.mark.parametrize(("form", "power"), [("likelihood", 0), ("nnpdf", 0.5)])
def test_the_weights_and_the_effective_number_of_replicas(form, power, caplog):
    prior = write_prior()
    measurement, predictions = measured(prior, error=0.05)
    residuals = measurement["data"]["value"] - predictions[1:]
    chi2 = np.einsum("ki,ij,kj->k", residuals, np.linalg.inv(measurement["covariance"]), residuals) / 2
    weights = chi2**power * np.exp(-chi2 / 2)
    weights /= weights.sum()
    effective = np.exp(-weights @ np.log(weights))
    update = {"update": prior, "measurements": [measurement], "method": "reweight", "weights": form, "delta_chi2": 2}
    with pytest.raises(InputError, match="`min_replicas` is 50"):
        flat(update)
    update["min_replicas"] = 10
    np.testing.assert_allclose(API.pdf(pdf=update).errors.weights, weights)
    flat(update)
    assert f"has {effective:.0f} effective replicas of 40" in caplog.text and "not already in the fit" in caplog.text
    with pytest.raises(InputError, match=f"leaves {effective:.3g} effective replicas of the 40"):
        flat(update | {"min_replicas": 39})
    with pytest.raises(InputError, match="too few for an uncertainty"):
        flat(update | {"delta_chi2": 1e-3})


def test_profiling_keeps_the_weights_of_a_weighted_set():
    prior = write_prior()
    first, second = (measured(prior, seed, error=0.05)[0] for seed in (0, 1))
    weighted = API.pdf(pdf={"update": prior, "method": "reweight", "measurements": [first], "min_replicas": 2})
    weights = weighted.errors.weights
    before = moments(np.hstack([flat(prior), measured(prior, 1)[1]]), "replicas", weights=weights)
    update = {"update": weighted, "measurements": [second], "finite_sample": False}
    found = moments(flat(update), "replicas", weights=weights)
    for own, expected in zip(found, posterior(*before, second), strict=True):
        np.testing.assert_allclose(own, expected, rtol=1e-7, atol=1e-12)


def test_profiling_is_refused_where_the_predictions_are_not_linear():
    prior = write_prior()
    measurement, predictions = measured(prior)
    observable = {"formula": f"(g/{predictions[0, 0]})**6", "of": {"g": measurement["observable"]}}
    data = {"value": 3 * (predictions[0] / predictions[0, 0]) ** 6, "stat": "3%"}
    update = API.pdf(
        pdf={"update": prior, "measurements": [{"data": data, "observable": observable}], "iterate": False}
    )
    for _ in range(2):  # the set that failed must not be remembered
        with pytest.raises(InputError, match=r"not linear enough in the PDFs. At point \d of data the real central"):
            API.prediction_values(pdf=update, observable=observable)


def test_a_table_profiles_as_its_grid_does_but_unchecked(caplog):
    prior = write_prior()
    measurement, predictions = measured(prior)
    from_table = flat({"update": prior, "measurements": [measurement | {"observable": predictions}]})
    assert "could not be checked that they are linear" in caplog.text
    np.testing.assert_allclose(from_table, flat({"update": prior, "measurements": [measurement]}), rtol=1e-9)


def test_delta_chi2_has_no_default_for_what_is_made_from_a_hessian_set():
    hessian = write_prior("hessian", 9, "hessian")
    replicas = write_prior(name="replicas")
    sampled = {"sample": hessian, "size": 12}
    measurement, _ = measured(hessian)
    priors = [
        hessian,
        sampled,
        {"combine": [replicas, hessian], "size": 20},
        API.write_set(pdf=sampled, set_name="sampled"),
        API.write_set(pdf=API.write_set(pdf=sampled, set_name="first"), set_name="copied"),
        write_prior(name="published", SetDesc="Replicas of a Hessian set"),
    ]
    for prior in priors:
        with pytest.raises(InputError, match=r"needs `delta_chi2`: the rise in the original fit's χ²"):
            API.pdf(pdf={"update": prior, "measurements": [measurement]})
    after = API.write_set(pdf={"update": replicas, "measurements": [measured(replicas, 1)[0]]}, set_name="after")
    assert API.pdf(pdf={"update": after, "measurements": [measurement]}).definition["delta_chi2"] == 1
    with pytest.raises(InputError, match="reweight weights replicas"):
        API.pdf(pdf={"update": hessian, "measurements": [measurement], "method": "reweight"})


def test_data_that_would_count_twice_are_refused():
    prior = write_prior()
    measurement, _ = measured(prior)
    after = {"update": prior, "measurements": [measurement]}
    card = synthetic.FIT_CARD.replace("ONE", "CMS_WPWM_8TEV_MUON_Y")
    fitted = {"data": "CMS_WPWM_8TEV_MUON_Y", "observable": measurement["observable"]}
    for source, measurements, message in [
        (prior, [measurement, measurement], "This update has"),
        (after, [measurement], "has been updated with"),
        (API.write_set(pdf=after, set_name="after"), [measurement], "has been updated with"),
        (synthetic.write_fit("fit", range(1, 5), 1, card=card), [fitted], "fit was fitted to the data of CMS_WPWM"),
    ]:
        with pytest.raises(InputError, match=f"{message}.* already, so they would count twice"):
            API.pdf(pdf={"update": source, "measurements": measurements})


def test_draws_from_an_updated_set_do_not_depend_on_the_names_of_files():
    prior = write_prior("symmhessian", 9)
    measurement, _ = measured(prior)
    samples = []
    for name in ("one.csv", "other.csv"):
        np.savetxt(name, measurement["data"]["value"])
        update = {"update": prior, "measurements": [measurement | {"data": name}], "delta_chi2": 1}
        samples.append(flat({"sample": update, "size": 5}))
    np.testing.assert_array_equal(*samples)
