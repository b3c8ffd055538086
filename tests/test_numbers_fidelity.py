"""The numbers of the fidelity report, against LHAPDF's values and plain NumPy."""

from pathlib import Path

import numpy as np
import pytest
import synthetic
from scipy.stats import kurtosis, skew

from partonlab.api import API

CODES = [-3, -2, -1, 21, 1, 2, 3]
# The report's own x: a fraction 1/π of each step along 22 logarithmic and 22 linear ones.
_GRID = np.append(np.geomspace(1e-5, 0.1, 23)[:-1], np.linspace(0.1, 0.9, 23)[:-1])
X = _GRID[:-1] + np.diff(_GRID) / np.pi
GG = {"lumi_channel": "gg", "mxmin": 50, "mxmax": 900, "nbins_m": 4}
KEPT = np.arange(3, 15)  # the members of the prior that make up the subset


def rms(values):
    return np.sqrt(np.mean(np.square(values)))


def with_mean(replicas):
    return np.concatenate([replicas.mean(axis=0)[None], replicas])


def skewed_replicas():
    return synthetic.tables(40, spread=0.005, draws=np.random.default_rng(1).gamma(2, size=(40, 4, 7)))


@pytest.fixture(scope="module")
def sets(tmp_path_factory):
    """A skewed prior, a subset of it, and sets with all its deviations, or only the gluon's, scaled."""
    replicas = skewed_replicas()
    mean = replicas.mean(axis=0)
    gluon_only = np.where(np.array(CODES) == 21, 0.6, 1)
    made = {
        "judged_prior": replicas,
        "subset": replicas[KEPT - 1],
        "wide": mean + 1.2 * (replicas - mean),
        "narrow_gluon": mean + gluon_only * (replicas - mean),
    }
    base = tmp_path_factory.mktemp("judged")
    return {name: synthetic.write_set(base / name, values=with_mean(values)) for name, values in made.items()}


@pytest.fixture
def replicas_at(sets, lhapdf_set):
    """x·f [replica, flavour, x] of the prior."""
    members = lhapdf_set(sets["judged_prior"]).mkPDFs()[1:]
    return lambda x, q, codes=CODES: np.array([[[m.xfxQ(c, each, q) for each in x] for c in codes] for m in members])


def sigma_ratio(values):
    return values[KEPT - 1].std(axis=0, ddof=1) / values.std(axis=0, ddof=1)


def shift(values):
    return (values[KEPT - 1].mean(axis=0) - values.mean(axis=0)) / values.std(axis=0, ddof=1)


def rms_errors(values, rows=KEPT - 1):
    values = values.reshape(len(values), -1)
    subset = values[rows]
    pairs = np.triu_indices(values.shape[1], 1)
    return {
        "mean": rms((subset.mean(axis=0) - values.mean(axis=0)) / values.std(axis=0, ddof=1)),
        "sigma": rms(subset.std(axis=0, ddof=1) / values.std(axis=0, ddof=1) - 1),
        "skewness": rms(skew(subset) - skew(values)),
        "kurtosis": rms(kurtosis(subset) - kurtosis(values)),
        "correlation": rms((np.corrcoef(subset.T) - np.corrcoef(values.T))[pairs]),
    }


def luminosity(sets, **keys):
    return API.prediction_values(pdf=sets["judged_prior"], observable=GG | keys)[1:]


@pytest.mark.checks("fidelity_by_family_table")
def test_errors_by_family(sets, replicas_at, shown):
    pdfs = [sets[name] for name in ("subset", "wide", "narrow_gluon")]
    table = shown("fidelity_by_family_table", pdfs=pdfs, prior=sets["judged_prior"], observables=[GG])
    subset, wide, narrow = (row for _, row in table["fidelity_by_family_table"].iterrows())

    sbar, ubar, dbar, _, d, u, s = replicas_at(X[(X > 1e-4) & (X < 0.5)], 100).swapaxes(0, 1)
    differences = [dbar - ubar, s - sbar, u - ubar, d - dbar, u + ubar - d - dbar]
    families = {
        "flavours": np.hstack([replicas_at(X, 2), replicas_at(X, 100)]),
        "combinations": np.hstack([*differences, d / u, dbar / ubar, (s + sbar) / (ubar + dbar)]),
        "observables": luminosity(sets),
    }
    for family, values in families.items():
        errors = sigma_ratio(values) - 1
        expected = (rms(errors), np.abs(errors).max())
        assert (subset[f"{family}_rms"], subset[f"{family}_worst"]) == pytest.approx(expected, rel=1e-4)
    assert subset.shift_worst >= np.abs(shift(families["flavours"])).max() - 1e-6 > subset.shift_rms > 0.1
    assert subset.correlations_rms == pytest.approx(rms_errors(families["flavours"])["correlation"], rel=0.15)

    for family in (*families, "luminosities", "shapes"):
        assert (wide[f"{family}_rms"], wide[f"{family}_worst"]) == pytest.approx((0.2, 0.2), abs=0.02)
    assert wide.correlations_rms < 0.005 and wide.shift_rms < 0.01
    assert (narrow.flavours_rms, narrow.flavours_worst) == pytest.approx((0.4 / 7**0.5, 0.4), rel=1e-4)
    assert narrow.combinations_worst < 1e-5 and narrow.observables_rms == pytest.approx(0.4, abs=0.005)


def test_the_verdict_names_what_a_set_is_bad_for_and_its_worst_place(sets):
    text = API.fidelity_verdict(pdf=sets["narrow_gluon"], prior=sets["judged_prior"])
    assert text.startswith("narrow_gluon is good for flavour combinations") and "judged on those only" in text
    assert "should not be used for flavours (σ is off by 15% RMS)" in text
    worst = text.partition("It is worst for ")[2]
    assert worst.startswith(r"the $t\bar{t}$ luminosity at $y$ = ") and "where σ is 0.5" in worst
    assert "should not" not in API.fidelity_verdict(pdf=sets["judged_prior"], prior=sets["judged_prior"])


def test_a_shifted_centre_does_not_pass(sets):
    moved = synthetic.write_set("moved", values=1.02 * with_mean(skewed_replicas()))
    text = API.fidelity_verdict(pdf=moved, prior=sets["judged_prior"])
    assert "flavours (the centre is off by" in text and "Its centre is furthest off" in text


@pytest.mark.checks("fidelity_by_family_table")
def test_the_loss_of_an_asymmetric_prior_is_shown(shown, lhapdf_set, caplog):
    draws = np.random.default_rng(2).normal(size=(9, 4, 7))
    draws[0] = 0
    draws[2::2] = 0.5 * draws[1::2]  # both members on one side: σ is 1/4 of the step, and LHAPDF's errsymm 1/2 or more
    prior = synthetic.write_set("one_sided", values=synthetic.tables(9, spread=0.01, draws=draws), ErrorType="hessian")
    pdf = {"compress": prior, "method": "mc2h", "size": 4}
    row = shown("fidelity_by_family_table", pdf=pdf, observables=[GG])["fidelity_by_family_table"].iloc[0]
    library = lhapdf_set(prior)
    errors = [library.uncertainty([m.xfxQ(c, x, 100) for m in library.mkPDFs()]) for c in (21, 2) for x in X[::4]]
    losses = [1 - each.errsymm_pdf / each.errsymm for each in errors]
    assert row.flavours_worst < 1e-5 and row.asymmetric_worst >= max(losses) - 1e-6
    assert row.asymmetric_rms == pytest.approx(rms(losses), abs=0.04) and 0.5 <= row.asymmetric_rms < 0.65
    assert "below the mean of the errors up and down" in Path("output/index.html").read_text()
    assert "below those that LHAPDF quotes" in API.fidelity_verdict(pdf=pdf)


@pytest.mark.checks("fidelity_tails_table")
def test_tails(sets, shown):
    keys = {"pdfs": [sets["subset"]], "prior": sets["judged_prior"], "observables": [GG]}
    row = shown("fidelity_tails_table", **keys)["fidelity_tails_table"].set_index("family").loc["observables"]
    values = luminosity(sets)

    def errors(rows):
        ends = np.percentile(values[rows], [2.5, 97.5], axis=0) - np.percentile(values, [2.5, 97.5], axis=0)
        return {"interval": ends / values.std(axis=0, ddof=1), "skewness": skew(values[rows]) - skew(values)}

    rng = np.random.default_rng(0)
    by_chance = [errors(rng.choice(40, 12, replace=False)) for _ in range(200)]
    for name, own in errors(KEPT - 1).items():
        assert (row[f"{name}_rms"], row[f"{name}_worst"]) == pytest.approx((rms(own), np.abs(own).max()), rel=1e-4)
        assert row[f"{name}_random"] == pytest.approx(np.median([rms(each[name]) for each in by_chance]), rel=0.3)
    assert API.fidelity_tails_table(pdf={"compress": sets["subset"], "method": "mc2h", "size": 3}) is None


@pytest.mark.checks("plot_sigma_ratios", "plot_prediction_sigma_ratios")
def test_figures_of_sigma_ratios(sets, replicas_at, shown):
    x = [1e-3, 0.03, 0.3]
    keys = {"pdfs": [sets["subset"]], "prior": sets["judged_prior"], "flavours": ["d/u", "c"], "xgrid": x}
    figures = shown("plot_sigma_ratios", "plot_prediction_sigma_ratios", observables=[GG], **keys)
    panels = dict(list(figures["plot_sigma_ratios"].groupby("panel", sort=False)))
    ratio, gluons, *others = panels.values()
    assert len(others) == 2  # the prior has no charm

    d, u = replicas_at(x, 100, [1, 2]).swapaxes(0, 1)
    masses = gluons.x.to_numpy()[2:]  # lighter ones reach below the set's smallest x
    totals = luminosity(sets, mxmin=masses[0], mxmax=masses[-1], nbins_m=len(masses), y_cut=5)
    bins = figures["plot_prediction_sigma_ratios_lumi_gg"]
    for drawn, values, precision in ((ratio, d / u, 1e-5), (gluons[2:], totals, 0.01), (bins, luminosity(sets), 1e-5)):
        np.testing.assert_allclose(drawn["subset"], sigma_ratio(values), atol=precision)
        np.testing.assert_allclose(drawn["shift: subset"], shift(values), atol=precision)


@pytest.mark.checks("fidelity_table", "fidelity_summary_table", "plot_fidelity_by_size")
def test_errors_of_flavours(sets, replicas_at, shown):
    keys = {"pdf": sets["subset"], "prior": sets["judged_prior"], "fidelity_scales": [30], "random_subsets": 25}
    found = shown("fidelity_table", "fidelity_summary_table", "plot_fidelity_by_size", **keys)
    values = replicas_at(X, 30)
    rng = np.random.default_rng(0)
    by_chance = [rms_errors(values, rng.choice(40, 12, replace=False)) for _ in range(25)]
    table = found["fidelity_table"].set_index("measure")
    for measure, expected in rms_errors(values).items():
        row = table.loc[measure]
        assert row.error == pytest.approx(expected, rel=1e-4) == found["fidelity_summary_table"][measure][0]
        assert row.random_median == pytest.approx(np.median([each[measure] for each in by_chance]), rel=0.2)
        assert row.random_low < row.random_median < row.random_high
        if measure in ("mean", "sigma", "correlation"):
            drawn = found[f"plot_fidelity_by_size_{measure}"].iloc[0].tolist()
            assert drawn == pytest.approx([12, row.random_median, row.random_low, row.random_high, expected], rel=1e-4)


@pytest.mark.checks("prediction_fidelity_table", "sum_rule_fidelity_table")
def test_errors_of_predictions_and_sum_rules(sets, replicas_at, shown):
    keys = {"pdfs": [sets["subset"]], "prior": sets["judged_prior"], "observables": [GG]}
    found = shown("prediction_fidelity_table", "sum_rule_fidelity_table", **keys)
    row = found["prediction_fidelity_table"].iloc[-1]
    values = luminosity(sets)
    errors = sigma_ratio(values) - 1
    assert (row["mean"], row.sigma, row.worst_sigma) == pytest.approx(
        (rms(shift(values)), rms(errors), np.abs(errors).max()), rel=1e-4
    )
    # Drawing 12 of 40 leaves the mean an error of √(1/12 − 1/40) = 0.24σ, and σ a smaller one.
    assert 0.12 < row.random_mean < 0.3 and 0.08 < row.random_sigma < 0.3

    x = np.geomspace(1e-5, 1, 200)
    xf = replicas_at(x, 2)
    integrands = (xf.sum(axis=1) * x, xf[:, 5] - xf[:, 1], xf[:, 4] - xf[:, 2])
    for (_, rule), integrand in zip(found["sum_rule_fidelity_table"].iterrows(), integrands, strict=True):
        whole = np.trapezoid(integrand, np.log(x))
        for name, own in (("prior", whole), ("reduced", whole[KEPT - 1])):
            assert (rule[name], rule[f"{name}_sigma"]) == pytest.approx((own.mean(), own.std(ddof=1)), rel=1e-3)


@pytest.mark.checks("plot_pdfs_against_prior", "plot_predictions_against_prior")
def test_bands_against_the_prior(sets, replicas_at, shown):
    keys = {"pdf": sets["subset"], "prior": sets["judged_prior"], "flavours": ["g"], "xgrid": [0.01, 0.2]}
    found = shown("plot_pdfs_against_prior", "plot_predictions_against_prior", observables=[GG], **keys)
    expected = {
        "plot_pdfs_against_prior_g": replicas_at([0.01, 0.2], 100, [21])[:, 0],
        "plot_predictions_against_prior_lumi_gg": luminosity(sets),
    }
    for name, values in expected.items():
        centre, _, _, sigma = found[name].filter(regex="^subset").to_numpy().T
        np.testing.assert_allclose(centre, values[KEPT - 1].mean(axis=0) / values.mean(axis=0), rtol=1e-6)
        np.testing.assert_allclose(sigma, values[KEPT - 1].std(axis=0, ddof=1) / values.mean(axis=0), rtol=1e-4)


@pytest.mark.checks("error_function_table")
def test_the_error_function(shown, lhapdf_set):
    """From its definition, with pycompressor's draws, for a set with the gluon alone."""
    noise = np.random.default_rng(3).normal(size=(30, len(synthetic.X), 1, 1))
    replicas = synthetic.tables(30, codes=[21]) * (1 + 0.05 * noise)
    prior = synthetic.write_set("gluons", values=with_mean(replicas), codes=[21])
    subset = synthetic.write_set("few_gluons", values=with_mean(replicas[:8]), codes=[21])
    row = shown("error_function_table", pdfs=[subset], prior=prior, seed=4)["error_function_table"].iloc[0]

    x = np.append(10 ** (-9 + 8 * np.arange(50, 100, 2) / 99), 0.1 + 0.9 * np.arange(45) / 49)
    values = np.array([[member.xfxQ(21, each, 1.65) for each in x] for member in lhapdf_set(prior).mkPDFs()])
    marked = [14, 28, 42, 56, 0]
    inverse = np.linalg.inv(np.corrcoef(values[:, marked].T))

    def estimators(rows):
        mean, sigma = rows.mean(axis=0), rows.std(axis=0, ddof=1)
        z = (rows - mean) / sigma
        regions = np.diff([(z <= edge).mean(axis=0) for edge in (-np.inf, -2, -1, 0, 1, 2, np.inf)], axis=0)
        trace = np.trace(np.corrcoef(rows[:, marked].T) @ inverse)
        return mean, sigma, (z**3).mean(axis=0), (z**4).mean(axis=0), regions, np.array([trace])

    targets = estimators(values)

    def terms(rows):
        return [np.sum((c[g != 0] / g[g != 0] - 1) ** 2) for c, g in zip(estimators(rows), targets, strict=True)]

    rng = np.random.default_rng(4)
    trials = np.array([terms(values[rng.choice(31, 8, replace=False)]) for _ in range(1001)])[1:]
    norms = np.sort(trials, axis=0)[840]
    assert row.error_function == pytest.approx(np.mean(terms(values[1:9]) / norms), rel=1e-4)
    assert row.random_median == pytest.approx(np.median(np.mean(trials / norms, axis=1)), rel=1e-4)


@pytest.mark.checks("plot_clusters")
def test_clusters(shown):
    """Replicas that come in three well separated sizes."""
    sizes = np.repeat([1.0, 2.0, 4.0], 4)[np.random.default_rng(0).permutation(12)]
    replicas = synthetic.tables(12, spread=0.005) * sizes[:, None, None, None]
    pdf = {"compress": synthetic.write_set("three", values=with_mean(replicas)), "method": "affinity", "size": 3}
    drawn = shown("plot_clusters", pdf=pdf, flavours=["g"], xgrid=[float(synthetic.X[4])], Q0=2)["plot_clusters_g"]
    clusters = {}
    for column in drawn.columns[1:]:
        cluster, member = column.split(": member ")
        assert drawn[column][0] == pytest.approx(replicas[int(member) - 1, 4, 1, 3], rel=1e-6)
        clusters.setdefault(cluster, []).append(sizes[int(member) - 1])
    assert sorted(clusters.values()) == [[1] * 4, [2] * 4, [4] * 4]


def test_the_detailed_tables_are_views_of_the_one_by_family(sets):
    keys = {"pdf": sets["subset"], "prior": sets["judged_prior"], "observables": [GG], "fidelity_scales": [30]}
    whole = API.fidelity_by_family_table(**keys).iloc[0]
    assert API.fidelity_summary_table(**keys).sigma.item() == pytest.approx(whole.flavours_rms)
    *luminosities, observable = API.prediction_fidelity_table(**keys).itertuples()
    assert (observable.sigma, observable.worst_sigma) == pytest.approx((whole.observables_rms, whole.observables_worst))
    assert len(luminosities) == 3 and max(row.worst_sigma for row in luminosities) <= whole.luminosities_worst
