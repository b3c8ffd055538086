"""The numbers in the tables and figures of combinations, against plain NumPy on the members.

Equation numbers are those of arXiv:2110.08274.
"""

import numpy as np
import pytest
import synthetic
from scipy.integrate import trapezoid

from partonlab.api import API

X = [0.003, 0.05, 0.2]
POINTS = {"flavours": ["g"], "xgrid": X}
NAMES = ["narrow", "wide", "widest"]


@pytest.fixture
def inputs():
    """Three paired sets of unlike widths and centres, so that swapping two of them shows."""
    shared = np.random.default_rng(0).normal(size=(25, 4, 7))
    for n, name in enumerate(NAMES):
        own = np.random.default_rng(n + 1).normal(size=shared.shape)
        table = (1 + 0.05 * n) * synthetic.tables(25, draws=shared + own, spread=0.03 * (n + 1))
        synthetic.write_set(name, values=table, MCharm=1.4 + 0.1 * (n == 2))
    return np.array([replicas(name, **POINTS) for name in NAMES])


def replicas(name, **keys):
    return API.member_values(pdf=name, **keys)[1:].reshape(24, -1)


def combined(method):
    return {"sets": {"mix": {"combine": NAMES, "method": method, "pairing": "member"}}, "pdf": "mix"}


def union_sigma(inputs):
    return np.sqrt(inputs.var(axis=1, ddof=1).mean(axis=0) + inputs.mean(axis=1).var(axis=0))


def blue_weights(sample):
    """Eq. 22 at one point, from [set, replica]."""
    inverse = np.linalg.inv(np.atleast_2d(np.cov(sample)))
    return inverse.sum(axis=1) / inverse.sum()


def blue_variances(inputs):
    """Eq. 23, and the variance with each replica left out of the weights in turn, for each point."""
    found = []
    for sample in inputs.transpose(2, 0, 1):
        rests = [np.delete(sample, left, axis=1) for left in range(24)]
        misses = [blue_weights(rest) @ (sample[:, left] - rest.mean(axis=1)) for left, rest in enumerate(rests)]
        found.append([np.var(blue_weights(sample) @ sample, ddof=1), np.mean(np.square(misses)) * 23 / 24])
    return np.transpose(found)


def assert_columns(frame, expected):
    for column, values in expected.items():
        np.testing.assert_allclose(frame[column], values, rtol=1e-6, err_msg=column)


@pytest.mark.checks("combination_uncertainty_table", "plot_combination_uncertainties")
def test_the_uncertainties_of_an_average(inputs, shown):
    files = shown("combination_uncertainty_table", "plot_combination_uncertainties", **combined("average"), **POINTS)
    sigma, union, centre = inputs.mean(axis=0).std(axis=0, ddof=1), union_sigma(inputs), inputs.mean(axis=(0, 1))
    assert_columns(
        files["combination_uncertainty_table"], {"sigma": sigma, "sigma_pdf4lhc": union, "ratio": sigma / union}
    )
    curves = {"PDF4LHC combination (Eq. 20)": union, "mix (average)": sigma}
    curves |= dict(zip(NAMES, inputs.std(axis=1, ddof=1), strict=True))
    assert_columns(files["plot_combination_uncertainties_g"], {name: own / centre for name, own in curves.items()})


@pytest.mark.checks(
    "combination_weights_table", "plot_combination_weights", "blue_variance_table", "plot_blue_variance"
)
def test_blues_weights_and_variances(inputs, shown):
    actions = "combination_weights_table", "plot_combination_weights", "blue_variance_table", "plot_blue_variance"
    files = shown(*actions, **combined("blue"), **POINTS)
    weights = np.transpose([blue_weights(sample) for sample in inputs.transpose(2, 0, 1)])
    assert (weights[0] > weights[2] + 0.5).all()
    assert_columns(files["plot_combination_weights_g"], dict(zip(NAMES, weights, strict=True)))
    assert_columns(files["combination_weights_table"], {f"weight_{n + 1}_{NAMES[n]}": weights[n] for n in range(3)})
    fitted, left_out = blue_variances(inputs)
    assert_columns(files["blue_variance_table"], {"variance": fitted, "cross_validated_variance": left_out})
    curves = {"BLUE, Eq. 23": fitted, "BLUE, cross-validated": left_out}
    assert_columns(
        files["plot_blue_variance_g"], {name: np.sqrt(v) / union_sigma(inputs) for name, v in curves.items()}
    )
    equal = API.combination_weights_table(**combined("average"), **POINTS)
    np.testing.assert_allclose(equal.iloc[:, 2:], 1 / 3)


def in_region():
    x = np.geomspace(0.001, 0.4, 40, endpoint=False)
    return np.array([replicas(name, flavours="g", xgrid=x) for name in NAMES])


@pytest.mark.checks("combination_scaling_table", "plot_combination_scaling")
def test_how_sigma_scales_with_the_number_of_sets(inputs, shown):
    files = shown("combination_scaling_table", "plot_combination_scaling", **combined("average"), flavours="g")
    expected = []
    for count in (1, 2, 3):
        first = in_region()[:count]
        sigmas = [union_sigma(first), first.mean(axis=0).std(axis=0, ddof=1), *np.sqrt(blue_variances(first))]
        expected.append(np.mean(sigmas / np.sqrt(first.var(axis=1, ddof=1).mean(axis=0)), axis=1))
    expected = np.transpose(expected)
    columns = ["pdf4lhc", "average", "blue", "blue_cross_validated"]
    labels = ["PDF4LHC", "average", "BLUE, Eq. 23", "BLUE, cross-validated"]
    assert_columns(files["combination_scaling_table"], dict(zip(columns, expected, strict=True)))
    assert_columns(files["plot_combination_scaling"], dict(zip(labels, expected, strict=True)))


@pytest.mark.checks("combination_criteria_table")
def test_the_criteria(inputs, shown):
    frame = shown("combination_criteria_table", pdf={"combine": NAMES}, flavours="g")["combination_criteria_table"]
    rows = {name: list(row) for name, row in frame.set_index("criterion").iterrows()}
    means, sigmas = in_region().mean(axis=1), in_region().std(axis=1, ddof=1)
    pulls = (means[:, None] - means) ** 2 / (sigmas[:, None] ** 2 + sigmas**2)
    sizes = (sigmas / sigmas.mean(axis=0)).mean(axis=1)
    assert rows["σ over the inputs' mean σ"] == [*(f"{size:.2f}" for size in sizes), "differs"]
    assert rows["RMS pull from the others"] == [
        *(f"{p:.2f}" for p in np.sqrt(pulls.sum(axis=1).mean(axis=1) / 2)),
        "similar",
    ]
    assert rows["MCharm"] == ["1.4", "1.4", "1.5", "differs"]
    assert rows["quark flavours that are not zero"] == ["3", "3", "3", "same"]


@pytest.mark.checks("sum_rule_violation_table", "correlated_combination_notice")
def test_sum_rules_and_the_notice(inputs, shown):
    files = shown("sum_rule_violation_table", **combined("average"))
    x = np.geomspace(1e-5, 1, 4000)
    members = np.array([API.member_values(pdf=name, flavours=synthetic.CODES, xgrid=x)[1:] for name in NAMES])
    momentum = trapezoid(members.sum(axis=2), x)
    up = trapezoid((members[:, :, 5] - members[:, :, 1]) / x, x)
    rows = files["sum_rule_violation_table"].set_index("rule")
    for rule, values, expected in (("momentum", momentum, 1), ("uvalence", up, 2)):
        violation = values.mean() - expected
        spreads = values.mean(axis=0).std(ddof=1), values.std(axis=1, ddof=1).mean()
        found = rows.loc[rule, ["violation", "sigma", "inputs_violation", "inputs_sigma"]]
        np.testing.assert_allclose(found, [violation, spreads[0], violation, spreads[1]], rtol=1e-3)

    lowest = np.array([replicas(name, flavours="u", xgrid=np.geomspace(1e-3, 0.4, 30), Q0=1.5) for name in NAMES])
    median = np.median(lowest.mean(axis=0).std(axis=0, ddof=1) / union_sigma(lowest))
    assert files["mix_against_pdf4lhc"]["u"][0] == pytest.approx(median)


def test_a_combination_of_pions_is_held_to_a_pions_sum_rules():
    pions = [synthetic.write_set(name, seed=seed, Particle=211) for seed, name in enumerate(("one", "two"))]
    found = API.sum_rules_table(pdf={"combine": pions})["mean"].to_numpy()
    violation = API.sum_rule_violation_table(pdf={"combine": pions}).violation
    np.testing.assert_allclose(found - violation, [1, 1, -1, 0, 0], atol=1e-12)
