"""`positive: true`, and the least-distance problem behind it."""

import numpy as np
import pytest
import synthetic
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy.optimize import minimize

from partonlab.api import API, InputError
from partonlab.methods.compression.positive_centre import least_shift

X = np.concatenate([np.geomspace(1e-5, 0.1, 15)[:-1], np.linspace(0.1, 1, 37)])
BETWEEN = {"flavours": synthetic.CODES, "xgrid": np.linspace(0.0013, 0.899, 211), "Q0": 47}


@settings(max_examples=15)
@given(st.integers(0, 10**6), st.integers(2, 12))
def test_the_shift_is_the_least_that_a_general_optimiser_finds(seed, quantities):
    rng = np.random.default_rng(seed)
    judged, responses = rng.normal(size=(6, quantities)), rng.normal(size=(6, 300))
    rises = rng.normal(size=6) @ responses - rng.random(300)  # some shift meets all of these
    metric = judged @ judged.T + 0.01 * np.eye(6)
    constraint = {"type": "ineq", "fun": lambda c: c @ responses - rises, "jac": lambda c: responses.T}
    best = minimize(lambda c: c @ metric @ c, np.zeros(6), method="SLSQP", constraints=constraint, tol=1e-12)
    np.testing.assert_allclose(least_shift(judged, 0.01, responses, rises), best.x, atol=1e-4)


def test_demands_that_contradict_each_other_have_no_shift():
    assert least_shift(np.eye(2), 0.01, np.array([[1.0, -1.0], [0, 0]]), np.array([1.0, 1.0])) is None


def write_prior(name="prior", dip=0.002, spread=0.01):
    """Its s̄ has a bump at x = 0.75 whose height is −`dip` ± `spread`. All its members have the same ∫(s − s̄)."""
    values = synthetic.tables(41, x=X, spread=0.05)
    heights = np.random.default_rng(3).normal(size=41)
    heights = spread * (heights - heights[1:].mean()) - dip
    values[..., 0] *= (1 - X[:, None]) ** 3
    values[..., 0] += heights[:, None, None] * np.exp(-(((X[:, None] - 0.75) / 0.1) ** 2))
    values[..., -1] = values[..., 0]
    return synthetic.write_set(name, values=values, x=X, number="{:.14e}")


@pytest.mark.parametrize(
    "method",
    [{"method": "mc2h", "size": 8}, {"method": "smpdf", "observables": {"lumi_channel": "qqbar", "nbins_m": 3}}],
)
def test_the_centre_becomes_positive_and_little_else_changes(method, caplog):
    plain = {"compress": write_prior(), **method}
    moved = plain | {"positive": True}
    prior = API.pdf_table(pdf="prior", **BETWEEN)
    assert (prior.central / prior.sigma).min() < -0.1
    folder = API.write_set(pdf=moved, set_name="moved")
    assert "was moved so that no parton is negative for 1e-05 ≤ x ≤ 0.9 and 10 ≤ Q ≤ 1000 GeV" in caplog.text
    before, after = (API.member_values(pdf=pdf, **BETWEEN) for pdf in (plain, folder))
    assert after[0].min() > 0
    shifts = (after[0] - before[0]).ravel() / prior.sigma
    assert np.abs(shifts).max() < 0.4 and np.abs(shifts[prior.flavour == "g"]).max() < 0.03
    np.testing.assert_allclose(after[1:] - after[0], before[1:] - before[0], atol=1e-7)
    np.testing.assert_allclose(after[:, 0], after[:, -1], atol=1e-12)  # what all the prior's members obey still holds
    assert 0 < float(API.pdf(pdf=folder).info["PositiveCentreShift"]) < 0.1


def test_a_centre_that_is_positive_stays_where_it_is(caplog):
    plain = {"compress": write_prior(dip=-0.02), "method": "mc2h", "size": 3}
    values = [API.member_values(pdf=pdf, **BETWEEN) for pdf in (plain, plain | {"positive": True})]
    np.testing.assert_array_equal(*values)
    assert "was not moved" in caplog.text


@pytest.mark.parametrize(("dip", "spread"), [(0.05, 0.01), (0.05, 0)])
def test_a_positive_centre_that_is_far_away_is_refused(dip, spread):
    with pytest.raises(InputError, match="no positive centre near that of prior"):
        API.pdf_table(
            pdf={"compress": write_prior(dip=dip, spread=spread), "method": "mc2h", "size": 3, "positive": True}
        )
