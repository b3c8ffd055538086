"""The numbers in the tables and figures that show sets, against closed forms and plain NumPy."""

from pathlib import Path

import numpy as np
import power_laws
import pytest
import synthetic
import yaml
from power_laws import CODES, Q, X
from scipy import integrate, stats

from partonlab.api import API
from partonlab.errors import InputError

KNOTS = X[[20, 55, 75, 110]]
AT_KNOTS = {"xgrid": KNOTS.tolist(), "Q0": Q}


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    return tmp_path_factory.mktemp("power_laws")


@pytest.fixture(scope="module")
def mc(folder):
    return power_laws.write(folder / "mc", 10, 1)


@pytest.fixture(scope="module")
def other(folder):
    return power_laws.write(folder / "other", 7, 2)


@pytest.fixture(scope="module")
def hessian(folder):
    return power_laws.write(folder / "hess", 5, 3, "hessian")


@pytest.fixture(scope="module")
def bundled(folder):
    return power_laws.write(folder / "pdfas", 5, 4, "symmhessian+as")


def close(found, expected, rtol=1e-5, atol=0.0):
    np.testing.assert_allclose(np.asarray(found, dtype=float), expected, rtol=rtol, atol=atol)


def column(frame, start, end=""):
    """A figure's column for the curve whose legend entry starts so, without the rows of other curves."""
    suffixes = (": low", ": high", ": sigma")
    (name,) = [
        name
        for name in frame
        if name.startswith(start) and (name.endswith(end) if end else not name.endswith(suffixes) and ":" not in name)
    ]
    return frame[name].dropna()


def assert_band(frame, label, pdf, values, **tolerance):
    low, high = pdf.band(values)
    close(column(frame, label), pdf.central(values), **tolerance)
    close(column(frame, label, ": low"), low, **tolerance)
    close(column(frame, label, ": high"), high, **tolerance)


def assert_members(frame, label, values, **tolerance):
    close(frame.filter(like=f"{label}: member ").T, values[1:], **tolerance)


@pytest.mark.checks("plot_pdfs", "plot_pdf_uncertainties", "plot_pdfreplicas", "plot_pdfs_mixed")
@pytest.mark.parametrize("is_ratio", [False, True])
def test_bands_uncertainties_and_members(shown, mc, other, hessian, is_ratio):
    """The absolute figures are of d/u, which must be taken member by member, and the ratios are of the gluon."""
    sets = {"mc": mc, "other": other, "hess": hessian}
    if is_ratio:
        values = {name: pdf.xf(21, KNOTS) / other.central(other.xf(21, KNOTS)) for name, pdf in sets.items()}
        keys, suffix = {"flavours": "g", "normalize_to": "other"}, "g"
    else:
        values = {name: pdf.xf(1, KNOTS) / pdf.xf(2, KNOTS) for name, pdf in sets.items()}
        keys, suffix = {"flavours": "d/u"}, "d_over_u"
    actions = ("plot_pdfs", "plot_pdf_uncertainties", "plot_pdfreplicas", "plot_pdfs_mixed")
    found = shown(*actions, pdfs=[pdf.folder for pdf in sets.values()], mixband_as_replicas=[2], **keys, **AT_KNOTS)
    bands, sigmas, members, mixed = (found[f"{action}_{suffix}"] for action in actions)

    close(bands.x, KNOTS)
    assert_band(bands, "mc", mc, values["mc"])
    assert_band(bands, "other", other, values["other"])
    close(column(bands, "mc", ": sigma"), mc.sigma(values["mc"]))
    shifts = (values["hess"][1:] - values["hess"][0]).reshape(2, 2, -1) / stats.norm.ppf(0.95)
    close(column(bands, "hess", ": high"), values["hess"][0] + np.linalg.norm(shifts.max(axis=1).clip(0), axis=0))
    for name, pdf in sets.items():
        close(sigmas[name], pdf.sigma(values[name]))
        assert_members(members, name, values[name])
        close(members[f"{name}: central"], pdf.central(values[name]))
    assert_band(mixed, "mc", mc, values["mc"])
    assert_members(mixed, "other", values["other"])
    assert not [name for name in mixed if name.startswith("other") and "member" not in name]


@pytest.mark.checks("plot_pdf_pulls", "plot_pdfdistances", "plot_pdfvardistances")
def test_pulls_and_distances(shown, mc, other):
    actions = ("plot_pdf_pulls", "plot_pdfdistances", "plot_pdfvardistances")
    found = shown(*actions, pdfs=[mc.folder, other.folder], flavours="dbar-ubar", **AT_KNOTS)
    a, b = (pdf.xf(-1, KNOTS)[1:] - pdf.xf(-2, KNOTS)[1:] for pdf in (mc, other))
    shift = np.abs(a.mean(axis=0) - b.mean(axis=0))
    var_a, var_b = a.var(axis=0, ddof=1), b.var(axis=0, ddof=1)
    spread = (stats.moment(a, 4) - var_a**2 * 6 / 8) / 9 + (stats.moment(b, 4) - var_b**2 * 3 / 5) / 6
    close(found["plot_pdf_pulls_dbar_minus_ubar"].iloc[:, 1], shift / np.sqrt(var_a + var_b))
    close(found["plot_pdfdistances_other"].iloc[:, 1], shift / np.sqrt(var_a / 9 + var_b / 6))
    close(found["plot_pdfvardistances_other"].iloc[:, 1], np.abs(var_a - var_b) / np.sqrt(spread))


@pytest.mark.checks("plot_flavours", "pdf_table", "sets_table", "replica_weights_table")
def test_one_sets_flavours_and_tables(shown, mc, hessian):
    actions = ("plot_flavours", "pdf_table", "sets_table", "replica_weights_table")
    found = shown(*actions, pdf=mc.folder, pdfs=[mc.folder, hessian.folder], flavours=["g", "u_V"], **AT_KNOTS)
    gluon, valence = mc.xf(21, KNOTS), mc.xf(2, KNOTS) - mc.xf(-2, KNOTS)
    assert_band(found["plot_flavours"], "$g/10$", mc, gluon / 10)
    assert_band(found["plot_flavours"], "$u_V$", mc, valence)
    table, values = found["pdf_table"], np.hstack([gluon, valence])
    assert table.flavour.tolist() == ["g"] * 4 + ["u_V"] * 4
    close(table[["central", "sigma", "low", "high"]].T, [mc.central(values), mc.sigma(values), *mc.band(values)])
    assert found["sets_table"].values.tolist() == [
        ["mc", "replicas", 9, 1e-6, 1.5, 1000],
        ["hess", "hessian", 4, 1e-6, 1.5, 1000],
    ]
    close(found["replica_weights_table"], [[member, 1 / 9] for member in range(1, 10)])


def test_weights_are_those_of_the_header():
    synthetic.write_set("set", 4, ErrorType="weighted_replicas", ReplicaWeights=[1, 5, 2])
    close(API.replica_weights_table(pdf="set").weight, [1 / 8, 5 / 8, 2 / 8])


@pytest.mark.checks("pdf_table", "plot_pdf_uncertainties", "plot_flavours", "sum_rules_table")
def test_a_set_with_alphas_members_gives_three_uncertainties(shown, bundled):
    actions = ("pdf_table", "plot_pdf_uncertainties", "plot_flavours", "sum_rules_table", "sets_table")
    found = shown(*actions, pdf=bundled.folder, flavours="u", **AT_KNOTS)
    values = bundled.xf(2, KNOTS)
    expected = [bundled.sigma(values), *bundled.alphas_errors(values)]
    close(found["pdf_table"][["sigma", "sigma_alphas", "sigma_total"]].T, expected)
    close(found["plot_pdf_uncertainties_u"].iloc[:, 1:].T, expected)
    close((found["plot_flavours"]["$u$: high"] - found["plot_flavours"]["$u$: low"]) / 2, expected[2])
    momentum = sum(bundled.integral(code, 0) for code in CODES)
    close(found["sum_rules_table"].loc[0, ["sigma_alphas", "sigma_total"]], bundled.alphas_errors(momentum), 1e-3)
    assert found["sets_table"].error_type[0] == "symmhessian+as"


def test_a_set_without_uncertainty_gets_a_sentence_and_no_empty_curve(shown, mc):
    synthetic.write_set("custom", ErrorType="custom")
    synthetic.write_set("lone", 1)
    found = shown("plot_pdf_uncertainties", pdfs=["custom", mc.folder, "lone"], flavours="g", npoints=3)
    assert list(found["plot_pdf_uncertainties_g"]) == ["x", "mc"]
    page = Path("output/index.html").read_text()
    assert "uncertainties. custom has no uncertainty" in page
    assert "lone has no uncertainty: it has too few members" in page
    with pytest.raises(InputError, match="custom has no uncertainty"):
        API.plot_pdf_uncertainties(pdfs=["custom", "lone"])


@pytest.mark.checks("sum_rules_table", "unknown_sum_rules_table")
def test_integrals(shown, mc):
    found = shown("sum_rules_table", "unknown_sum_rules_table", pdf=mc.folder, Q0=Q)
    number = {code: mc.integral(code, -1) for code in CODES}
    plus = {quark: number[quark] + number[-quark] for quark in (1, 2, 3)}
    zero = np.zeros(10)
    expected = {
        "sum_rules_table": [sum(mc.integral(c, 0) for c in CODES), *(number[q] - number[-q] for q in (2, 1, 3)), zero],
        "unknown_sum_rules_table": [
            *(mc.integral(code, 0) for code in (2, -2, 1, -1, 3, -3)),
            *(zero, zero, mc.integral(21, 0), plus[2] - plus[1], plus[2] + plus[1] - 2 * plus[3]),
        ],
    }
    for name, rows in expected.items():
        values = np.transpose(rows)
        statistics = [mc.central(values), mc.sigma(values), values[1:].min(axis=0), values[1:].max(axis=0)]
        close(found[name][["mean", "std", "min", "max"]].T, statistics, 1e-3, 1e-4)
    assert found["unknown_sum_rules_table"].rule[[1, 8, 10]].tolist() == [
        "ubar momentum fraction",
        "g momentum fraction",
        "T8",
    ]


def with_valence(name, up, down, **keys):
    """A set with these valence numbers."""
    shape = X**0.5 * (1 - X) ** 3 * 35 / 32  # its first moment is 1
    table = np.array([up, down]) * shape[:, None, None] * np.ones((2, 1))
    return synthetic.write_set(name, x=X, blocks=([1.5, 10.0],), codes=(2, 1), values=[table] * 3, **keys)


NONE = [np.nan] * 5


@pytest.mark.parametrize(
    ("keys", "expected", "words"),
    [
        ({"Particle": None}, [1, 2, 1, 0, 0], "a proton"),
        ({"Particle": -2212}, [1, -2, -1, 0, 0], "an antiproton"),
        ({"Particle": 2112}, [1, 1, 2, 0, 0], "a neutron"),
        ({"Particle": 211}, [1, 1, -1, 0, 0], "π⁺"),
        ({"Particle": -211}, [1, -1, 1, 0, 0], "π⁻"),
        ({"Particle": 111}, [1, 0, 0, 0, 0], "π⁰"),
        ({"Particle": 321}, [1, 1, 0, -1, 0], "K⁺"),
        ({"Particle": 421}, [1, -1, 0, 0, 1], "hadron 421"),
        ({"Particle": 3122}, [1, 1, 1, 1, 0], "hadron 3122"),
        ({"Particle": 1000822080}, [1, 1 + 82 / 208, 2 - 82 / 208, 0, 0], "Z = 82 and A = 208"),
        ({"Particle": 22}, [np.nan, 0, 0, 0, 0], "a photon"),
        ({"Particle": 11}, NONE, "no expected values for the particle 11"),
        ({"Particle": "lead"}, NONE, "no expected values"),
        ({"Particle": 211, "SetType": "fragfn"}, NONE, "fragmentation"),
        ({"Polarized": True}, NONE, "polarised"),
    ],
)
def test_each_particle_has_its_own_sum_rules(keys, expected, words):
    table = API.sum_rules_table(pdf=with_valence("set", *np.nan_to_num(expected[1:3]), **keys))
    close(table.expected, expected)
    assert words in table.attrs["caption"]


def test_a_nucleus_whose_header_says_proton_is_not_held_to_the_protons_numbers():
    table = API.sum_rules_table(pdf=with_valence("lead", 1.39, 1.61))
    close(table["mean"].iloc[1:3], [1.39, 1.61], 3e-3)  # 0.2% lies below the first knot
    close(table.expected, [1, np.nan, np.nan, 0, 0])
    assert "as in a nucleus" in table.attrs["caption"]
    close(API.sum_rules_table(pdf=with_valence("wrong", 1.39, 1)).expected, [1, 2, 1, 0, 0])


@pytest.mark.parametrize(
    "action",
    ["sum_rules_table", "unknown_sum_rules_table", "arc_length_table", "plot_pdfs", "lumi1d_table", "plot_lumi2d"],
)
def test_structure_functions_are_not_taken_for_partons_that_vanish(action):
    synthetic.write_set("set", codes=(900, 901))
    with pytest.raises(InputError, match="holds no partons"):
        getattr(API, action)(pdf="set", **({"lumi_channel": "gg"} if "lumi" in action else {}))
    assert API.pdf_table(pdf="set", flavours="f901/f900", npoints=2).central.notna().all()


def test_alphas_is_extrapolated_only_on_request():
    synthetic.write_set("set")
    close(API.alphas_values(pdf="set", Q0=10), [0.18] * 6)
    for q in (1, 2000):
        with pytest.raises(InputError, match="extrapolate: true"):
            API.alphas_values(pdf="set", Q0=q)
    close(API.alphas_values(pdf="set", Q0=2000, extrapolate=True), [0.088] * 6)


@pytest.mark.checks("arc_length_table", "plot_arc_lengths")
def test_arc_lengths(shown, mc, other):
    def lengths(pdf):
        x = np.linspace(1e-6, 1, 50_000)
        return np.hypot(np.diff(x), np.diff(x * pdf.xf(21, x))).sum(axis=1)

    keys = {"pdf": mc.folder, "pdfs": [mc.folder, other.folder], "normalize_to": 2, "flavours": "g", "Q0": Q}
    found = shown("arc_length_table", "plot_arc_lengths", **keys)
    own = lengths(mc)
    statistics = [mc.central(own), mc.sigma(own), own[1:].min(), own[1:].max()]
    close(found["arc_length_table"][["mean", "std", "min", "max"]].iloc[0], statistics, 0, 3e-5)
    assert_band(found["plot_arc_lengths"], "mc", mc, own / other.central(lengths(other)), rtol=3e-5)
    assert API.arc_length_table(pdf=mc.folder, flavours="u/(u + d)", Q0=Q)["mean"].iloc[0] > 1


@pytest.mark.checks("plot_pdfs_kinetic_energy", "plot_pdfreplicas_kinetic_energy", "plot_pdfs_mixed_kinetic_energy")
def test_kinetic_energies(shown, mc, other):
    actions = ("plot_pdfs_kinetic_energy", "plot_pdfreplicas_kinetic_energy", "plot_pdfs_mixed_kinetic_energy")
    keys = {"flavours": "g", "Q0": Q, "xmin": 0.01, "xmax": 0.5, "npoints": 400, "mixband_as_replicas": ["other"]}
    found = shown(*actions, pdfs=[mc.folder, other.folder], **keys)
    bands, members, mixed = (found[f"{action}_g"] for action in actions)
    x = np.geomspace(0.01, 0.5, 400, endpoint=False)

    def energy(pdf):
        _, a, b = pdf.parameters[21]
        return np.hypot(1, pdf.xf(21, x) * (a - b * x / (1 - x)))

    assert_band(bands, "mc", mc, energy(mc), rtol=5e-3)
    assert_members(members, "mc", energy(mc), rtol=5e-3)
    assert_band(mixed, "mc", mc, energy(mc), rtol=5e-3)
    assert_members(mixed, "other", energy(other), rtol=5e-3)
    for wrong, cause in (({"npoints": 2}, "at least 3"), ({"xgrid": [0.1, 0.3, 0.2]}, "increases")):
        with pytest.raises(InputError, match=cause):
            API.plot_pdfs_kinetic_energy(pdf=mc.folder, **wrong)


@pytest.mark.checks("plot_alpha_asy", "plot_beta_asy", "asymptotic_exponents_table")
def test_asymptotic_exponents(shown, mc):
    found = shown("plot_alpha_asy", "plot_beta_asy", "asymptotic_exponents_table", pdf=mc.folder, flavours="u")
    _, a, b = mc.parameters[2]
    small, large = np.geomspace(1e-6, 1e-3, 100, endpoint=False), np.linspace(0.6, 0.9, 100, endpoint=False)
    alpha, beta = b * small / (1 - small) - a, b - a * (1 - large) / large
    # LHAPDF's cubics take a one-sided slope at the first knot.
    assert_band(found["plot_alpha_asy_u"], "mc", mc, alpha, rtol=0.04)
    assert_band(found["plot_beta_asy_u"], "mc", mc, beta, rtol=0.01)
    table, ends = found["asymptotic_exponents_table"], np.column_stack([alpha[:, 0], beta[:, -1]])
    close(table.x, [1e-6, 0.897])
    close(table[["mean", "low", "high"]].T, [mc.central(ends), *mc.band(ends)], 0.04)
    close(table["std"], mc.sigma(ends), 0.08)
    inner = API.asymptotic_exponents_table(pdf=mc.folder, flavours="u", x_alpha=1e-5, x_beta=0.8, npoints=200, Q=3)
    close(inner["mean"], [-a[1:].mean(), (b - a * 0.201 / 0.799)[1:].mean()], 2e-3)


def test_default_points_of_exponents_give_way_to_the_set_and_given_ones_do_not():
    synthetic.write_set("set", blocks=([2.0, 5.0, 10.0, 50.0],))
    table = API.asymptotic_exponents_table(pdf="set", flavours="g")
    assert table.x[0] == pytest.approx(1e-5)
    assert "at 2 GeV" in table.attrs["caption"]
    for given in ({"x_alpha": 1e-6}, {"Q": 1.65}):
        with pytest.raises(InputError, match="extrapolate: true"):
            API.asymptotic_exponents_table(pdf="set", **given)


@pytest.mark.checks(
    "plot_alpha_eff",
    "plot_beta_eff",
    "effective_exponents_table",
    "next_effective_exponents_table",
    "previous_effective_exponents_table",
)
def test_effective_exponents_and_their_ranges(shown, mc):
    fit = power_laws.write("fit/postfit/fit", 9, 5)
    basis = [{"fl": "g", "smallx": [0.7, 1.1], "largex": [2.8, 5.6]}, {"fl": "u", "smallx": [0.1, 0.4]}]
    Path("fit/filter.yml").write_text(yaml.safe_dump({"fitting": {"fitbasis": "FLAVOUR", "basis": basis}}))
    tables = ("effective_exponents_table", "next_effective_exponents_table", "previous_effective_exponents_table")
    found = shown("plot_alpha_eff", "plot_beta_eff", *tables, fits=["fit"], flavours="g", npoints=5)

    def alpha(code, x, q):
        return np.log(fit.xf(code, x, q) / x) / np.log(1 / x)

    def beta(code, x, q):
        return np.log(fit.xf(code, x, q) / x) / np.log(1 - x)

    def widened(values):
        low, high = 2 * fit.band(values) - fit.central(values)
        return [low.min(), high.max()]

    small, large = np.array([1e-6, 1e-3]), np.array([0.65, 0.95])
    ranges = [alpha(21, small[:1], 1.5), beta(21, large, 1.5), alpha(2, small, 1.5), beta(2, large, 1.5)]
    following = [widened(values) for values in ranges]
    previous = [[0.7, 1.1], [2.8, 5.6], [0.1, 0.4], [np.nan, np.nan]]
    close(found["effective_exponents_table"].iloc[:, 2:], np.hstack([previous, following]), 1e-4)
    close(found["next_effective_exponents_table"].iloc[:, 2:], following[:2], 1e-4)
    close(found["previous_effective_exponents_table"].iloc[:, 2:], previous)
    curves = {
        "alpha": alpha(21, np.geomspace(1e-6, 1e-3, 5, endpoint=False), 1.65),
        "beta": beta(21, np.linspace(0.6, 0.9, 5, endpoint=False), 1.65),
    }
    for row, (name, values) in enumerate(curves.items()):
        figure = found[f"plot_{name}_eff_g"]
        assert_band(figure, "fit", fit, values, rtol=2e-4)
        close(figure.filter(like="previous range").dropna().iloc[0], previous[row])
        close(figure.filter(like="next range").dropna().iloc[0], following[row], 1e-4)
    with pytest.raises(InputError, match="not an n3fit fit"):
        API.effective_exponents_table(pdf=mc.folder)


def differential(pdf, pairs, mass, y, sqrts):
    """[member, y]: (1/s) Σ f_a(x₁) f_b(x₂)."""
    x_1, x_2 = np.minimum(mass / sqrts * np.exp(y), 1), np.minimum(mass / sqrts * np.exp(-y), 1)
    return sum(pdf.xf(a, x_1, mass) * pdf.xf(b, x_2, mass) for a, b in pairs) / (x_1 * x_2 * sqrts**2)


def integrated(pdf, pairs, masses, sqrts):
    """[member, mass]."""
    rapidities = [np.log(sqrts / mass) * np.linspace(-1, 1, 801) for mass in masses]
    integrals = [
        integrate.simpson(differential(pdf, pairs, m, y, sqrts), x=y) for m, y in zip(masses, rapidities, strict=True)
    ]
    return np.transpose(integrals)


QUARKS = [code for code in CODES if code != 21]
PAIRS = {
    "gg": [(21, 21)],
    "gq": [(21, quark) for quark in QUARKS] + [(quark, 21) for quark in QUARKS],
    "qq": [(a, b) for a in QUARKS for b in QUARKS],
    "qqbar": [(quark, -quark) for quark in QUARKS],
    "wlum1": [(2, -1), (-1, 2), (1, -2), (-2, 1)],
}


@pytest.mark.parametrize("channel", PAIRS)
def test_luminosity_channels(mc, channel):
    found = API.prediction_values(
        pdf=mc.folder, observable={"lumi_channel": channel}, sqrts=5000, mxmax=1000, nbins_m=3
    )
    close(found, integrated(mc, PAIRS[channel], [10, 100, 1000], 5000), 1e-3)


def test_a_last_knot_just_below_one_loses_nothing():
    short = power_laws.write("short", 4, 6, x=X[:-1], XMax=0.99)
    keys = {"pdf": "short", "lumi_channel": "qq", "sqrts": 2000, "mxmin": 100, "mxmax": 1000, "nbins_m": 2}
    close(API.lumi1d_table(**keys).central, short.central(integrated(short, PAIRS["qq"], [100, 1000], 2000)), 1e-3)
    assert API.lumi2d_table(**keys).central.notna().all()
    table = API.sum_rules_table(pdf="short", Q0=Q)
    close(table["mean"].iloc[0], short.central(sum(short.integral(code, 0) for code in CODES)), 1e-3)
    assert "to 0.99" in table.attrs["caption"]
    with pytest.raises(InputError, match="last knot"):
        API.pdf_table(pdf="short", xgrid=[0.995])


@pytest.mark.checks("plot_lumi1d_replicas", "lumi2d_table", "plot_lumi2d", "plot_lumi2d_uncertainty")
def test_luminosities_by_member_and_by_rapidity(shown, mc, other):
    actions = ("plot_lumi1d_replicas", "lumi2d_table", "plot_lumi2d", "plot_lumi2d_uncertainty")
    keys = {"lumi_channel": "gq", "sqrts": 5000, "mxmax": 1000, "nbins_m": 3, "nbins_y": 4, "y_lim": 4.5}
    found = shown(*actions, pdf=mc.folder, pdfs=[mc.folder, other.folder], normalize_to=2, **keys)
    own, reference = (integrated(pdf, PAIRS["gq"], [10, 100, 1000], 5000) for pdf in (mc, other))
    assert_members(found["plot_lumi1d_replicas"], "mc", own / other.central(reference), rtol=1e-3)

    def expected(masses, rapidities):
        cells = zip(masses, rapidities, strict=True)
        return np.hstack([differential(mc, PAIRS["gq"], mass, np.array([y]), 5000) for mass, y in cells])

    table = found["lumi2d_table"]
    close(table[["mass", "y"]].T, [[10] * 4 + [100] * 3 + [1000] * 2, [0, 1.5, 3, 4.5, 0, 1.5, 3, 0, 1.5]])
    values = expected(table.mass, table.y)
    close(table[["central", "sigma"]].T, [mc.central(values), mc.sigma(values)], 2e-3)
    for action in actions[2:]:
        y, mass, value = found[action].dropna().to_numpy().T
        assert len(value) == 7 + 5 + 3
        values = expected(mass, y)
        central = mc.central(values)
        close(value, central if action == "plot_lumi2d" else 100 * mc.sigma(values) / central, 2e-3)


def test_a_map_stays_within_the_set_unless_told_otherwise():
    synthetic.write_set("set")
    keys = {"pdf": "set", "lumi_channel": "gg", "nbins_m": 5}
    table = API.lumi2d_table(**keys)
    assert "from 10 to 1000 GeV. Points that need x below the set's lowest, 1e-05," in table.attrs["caption"]
    assert (table.mass / 13000 * np.exp(-table.y)).min() >= 1e-5
    for given in ({"y_lim": 5}, {"mxmax": 2000}):
        with pytest.raises(InputError, match="extrapolate: true"):
            API.lumi2d_table(**keys, **given)
    wider = API.lumi2d_table(**keys, extrapolate=True)
    assert wider.mass.max() > 1000
    assert wider.y[wider.mass == 10].max() == 5
    with pytest.raises(InputError, match="limit"):
        API.lumi2d_table(**keys | {"nbins_m": 1000, "nbins_y": 1000})
