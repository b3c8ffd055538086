"""The numbers in the tables and figures on pairs of fits, against plain NumPy on the values that the files hold.

The points are knots, so that no interpolation comes between the files and the expected numbers. Averages are taken
between knots, and there the members' values come from the API.
"""

import re
from pathlib import Path

import numpy as np
import pytest
import synthetic

from partonlab import seeds
from partonlab.api import API
from partonlab.archive.runcards import report_run
from partonlab.run.figures import Look
from partonlab.run.runs import Extensions

KNOTS = [4, 8, 12]
X = synthetic.X[KNOTS]
Q = synthetic.BLOCKS[0][1]
SAMPLES = 30
CODES = {"g": 21, "u": 2, "d": 1}
KEYS = {"xgrid": X.tolist(), "Q0": float(Q), "flavours": ["g", "u"], "bootstrap_samples": SAMPLES}
AVERAGE = {"Q0": float(Q), "flavours": ["g", "u"], "bootstrap_samples": SAMPLES, "x_range": [0.002, 0.3]}
AVERAGED_X = np.geomspace(0.002, 0.3, 40, endpoint=False)
# Each fit's data replicas, seed, and share of the variance that is data-driven. `c` and `d` are another methodology.
FITS = {
    "a": (set(range(1, 41)) - {7}, 1, 0.8),
    "b": (set(range(1, 41)) - {3, 20}, 2, 0.8),
    "c": (set(range(1, 41)) - {11}, 3, 0.3),
    "d": (set(range(1, 41)), 4, 0.3),
}
AB, CD, AC = "a ○ b", "c ○ d", "a ○ c"


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    folder = tmp_path_factory.mktemp("fits")
    for name, (numbers, seed, share) in FITS.items():
        card = synthetic.FIT_CARD.replace("25", str(int(100 * share)))
        synthetic.write_fit(folder / name, numbers, seed, share, card)
    return folder


@pytest.fixture(autouse=True)
def linked_fits(folder, in_scratch_folder):
    for name in FITS:
        Path(name).symlink_to(folder / name)


def common(*fits):
    return sorted(set.intersection(*(FITS[fit][0] for fit in fits)))


def at_knots(fit, flavour, numbers):
    """[replica, x], read from n3fit's own folder of each data replica."""
    rows = []
    for number in numbers:
        block = Path(fit, f"nnfit/replica_{number}/{fit}.dat").read_text().split("---")[1]
        table = np.loadtxt(block.strip().splitlines()[3:]).reshape(len(synthetic.X), len(synthetic.BLOCKS[0]), -1)
        rows.append(table[KNOTS, 1, synthetic.CODES.index(CODES[flavour])])
    return np.array(rows)


def in_range(fit, flavour, numbers, q=Q):
    """[replica, x] on the points of an average. postfit sorts replicas as text."""
    values = API.member_values(pdf=fit, flavours=flavour, xgrid=AVERAGED_X, Q0=q)[1:, 0]
    order = sorted(FITS[fit][0], key=str)
    return values[[order.index(number) for number in numbers]]


def rho(a, b):
    a, b = a - a.mean(axis=0), b - b.mean(axis=0)
    return (a * b).sum(axis=0) / np.sqrt((a * a).sum(axis=0) * (b * b).sum(axis=0))


def draws(count):
    """The bootstrap's resamples, as positions."""
    return seeds.generator(0, "bootstrap", count).integers(count, size=(SAMPLES, count))


def resampled(statistic, *arrays):
    return np.array([statistic(*(array[rows] for array in arrays)) for rows in draws(len(arrays[0]))])


def with_error(statistic, *arrays):
    return statistic(*arrays), resampled(statistic, *arrays).std(axis=0, ddof=1)


def paired_rho(first, second, flavours):
    numbers = common(first, second)
    return with_error(rho, at_knots(first, flavours[0], numbers), at_knots(second, flavours[-1], numbers))


def own_rho(fit):
    """The F-correlation of u and d, whose bootstrap takes the replicas in the order of the members."""
    numbers = sorted(FITS[fit][0], key=str)
    return with_error(rho, at_knots(fit, "u", numbers), at_knots(fit, "d", numbers))


def mean_rho(a, b):
    return rho(a, b).mean()


def same(shown, expected):
    np.testing.assert_allclose(shown, expected, rtol=1e-6, atol=1e-9)


def same_band(figure, label, value, error):
    same(figure[[label, f"{label}: low", f"{label}: high"]].T, [value, value - error, value + error])


def two_sigma(estimate):
    return estimate[0], 2 * estimate[1]


@pytest.mark.checks("s_correlation_table", "plot_s_correlations", "bootstrap_check_table", "plot_bootstrap_check")
def test_s_correlations(shown):
    actions = "pairs s_correlation_table", "plot_s_correlations(flavours=u)", "bootstrap_check_table"
    found = shown(*actions, "plot_bootstrap_check(pair=[a, c])", pairs=[["a", "b"], ["a", "c"]], **KEYS)
    for second, label in (("b", AB), ("c", AC)):
        table = found[f"a_{second}_s_correlation_table"]
        assert set(table.replicas) == {len(common("a", second))}
        for flavour in "gu":
            same(table[table.flavour == flavour][["x", "rho", "rho_error"]].T, [X, *paired_rho("a", second, flavour)])
        same_band(found["u_plot_s_correlations_u"], label, *two_sigma(paired_rho("a", second, "u")))
    samples = resampled(rho, *(at_knots(fit, "u", common("a", "c")) for fit in "ac"))
    ratios = 4 * samples.std(axis=0, ddof=1) / np.diff(np.quantile(samples, [0.025, 0.975], axis=0), axis=0)[0]
    same(found["a-c_plot_bootstrap_check"]["$u$"], ratios)
    row = found["bootstrap_check_table"].set_index(["pair", "flavour"]).loc[AC, "u"]
    same(row[["lowest", "median", "highest"]], np.sort(ratios))


@pytest.mark.checks(
    "cross_correlation_table",
    "plot_cross_correlations",
    "f_correlation_table",
    "plot_f_correlations",
    "plot_correlation_kinds",
)
def test_correlations_between_flavours(shown):
    actions = "cross_correlation_table", "plot_cross_correlations", "pdfs f_correlation_table", "plot_f_correlations"
    found = shown(*actions, "plot_correlation_kinds", pair=["a", "c"], **KEYS)
    cross = paired_rho("a", "c", "ud")
    table = found["cross_correlation_table"]
    assert (set(table.flavour_a), set(table.flavour_b)) == ({"u"}, {"d"})
    same(table[["rho", "rho_error"]].T, cross)
    same_band(found["plot_cross_correlations_u_d"], AC, *two_sigma(cross))
    for fit in "ac":
        same(found[f"{fit}_f_correlation_table"][["rho", "rho_error"]].T, own_rho(fit))
        same_band(found["plot_f_correlations_u_d"], fit, *two_sigma(own_rho(fit)))
    for kind in "sf":
        same_band(found[f"plot_correlation_kinds_u_d_{kind}"], "cross-correlation", *two_sigma(cross))
    for flavour in "ud":
        expected = two_sigma(paired_rho("a", "c", flavour))
        same_band(found["plot_correlation_kinds_u_d_s"], f"S-correlation of ${flavour}$", *expected)
    same_band(found["plot_correlation_kinds_u_d_f"], "F-correlation in a", *two_sigma(own_rho("a")))


@pytest.mark.checks(
    "s_correlation_matrix_table", "plot_s_correlation_matrix", "f_correlation_matrix_table", "plot_f_correlation_matrix"
)
def test_correlations_between_different_x(shown):
    actions = [
        action.format(kind) for kind in "sf" for action in ("{}_correlation_matrix_table", "plot_{}_correlation_matrix")
    ]
    found = shown(*actions, pair=["a", "c"], pdf="c", **KEYS)

    def points(fit, numbers):
        return np.hstack([at_knots(fit, flavour, numbers) for flavour in "gu"]).T

    between = np.corrcoef(points("a", common("a", "c")), points("c", common("a", "c")))[:6, 6:]
    for kind, expected in (("s", between), ("f", np.corrcoef(points("c", common("c"))))):
        table = found[f"{kind}_correlation_matrix_table"]
        assert list(table.flavour) == list("ggguuu")
        same(table.iloc[:, 2:], expected)
        same(found[f"plot_{kind}_correlation_matrix"].iloc[:, -6:], expected)


@pytest.mark.checks("mean_s_correlation_table", "s_correlation_difference_table", "pairing_table")
def test_averages_and_their_differences(shown):
    actions = "mean_s_correlation_table", "s_correlation_difference_table", "pairing_table"
    found = shown(*actions, pairs=[["a", "b"], ["a", "c"]], **AVERAGE)
    assert found["pairing_table"].iloc[:, 1:6].to_numpy().tolist() == [["a", "b", 39, 38, 37], ["a", "c", 39, 39, 38]]
    means = found["mean_s_correlation_table"].set_index(["pair", "flavour"])
    differences = found["s_correlation_difference_table"].set_index(["pair_a", "pair_b", "flavour"])
    assert len(differences) == 2
    for flavour in "gu":
        same(means.loc[AC, flavour], with_error(mean_rho, *(in_range(fit, flavour, common("a", "c")) for fit in "ac")))
        a, b, c = (in_range(fit, flavour, common(*"abc")) for fit in "abc")
        difference, error = with_error(lambda a, b, c: mean_rho(a, b) - mean_rho(a, c), a, b, c)
        expected = [mean_rho(a, b), mean_rho(a, c), difference, error, difference / error, 36]
        same(differences.loc[AB, AC, flavour], expected)


def test_only_pairs_with_the_same_data_replicas_are_compared(run):
    for name, seed in (("e", 5), ("f", 6)):
        synthetic.write_fit(name, range(1, 9), seed, card=synthetic.FIT_CARD.replace("mcseed: 11", "mcseed: 12"))
    by_position = {"fits": ["a", "a"], "pairing": "member"}
    table = API.s_correlation_difference_table(pairs=[["a", "b"], ["e", "f"], by_position, ["c", "d"]], flavours="g")
    assert table[["pair_a", "pair_b"]].to_numpy().tolist() == [[AB, CD]]
    assert "no two pairs" in API.s_correlation_difference_table(pairs=[["a", "b"], ["e", "f"]])
    many = API.s_correlation_difference_table(pairs=[["a", "b"], ["b", "a"]] * 6, flavours="g", bootstrap_samples=2)
    assert len(many) == 11 and set(many.difference) == {0}


def test_the_standard_report_compares_pairs_only_when_it_can(run):
    for pairs, tasks in (("[[a, b]]", 0), ("[[a, b], [a, c]]", 1)):
        Path("card.yaml").write_text(f"pairs: {pairs}")
        planned = report_run(Path("card.yaml"), Path("output"), Look.of(None, ["png"]), Extensions.load([])).tasks
        assert sum(task.name == "s_correlation_difference_table" for task in planned) == tasks


@pytest.mark.checks("scale_dependence_table", "plot_scale_dependence", "convergence_table", "plot_convergence")
def test_dependence_on_the_scale_and_on_the_replicas(shown):
    # The members of `t` are those of `a` at the lowest scale, and turn into those of `c` as the scale rises.
    a, c = (synthetic.tables(31, seed) for seed in (1, 2))
    turn = np.linspace(0, 1, a.shape[2])[:, None]
    synthetic.write_set("s", values=a), synthetic.write_set("t", values=(1 - turn) * a + turn * c)
    actions = "scale_dependence_table", "plot_scale_dependence", "convergence_table", "plot_convergence"
    found = shown(*actions, pair=["s", "t"], pairing="member", Q0_scan=[3, 50], **AVERAGE | {"Q0": 10})

    def estimate(flavour, q, rows):
        values = (API.member_values(pdf=pdf, flavours=flavour, xgrid=AVERAGED_X, Q0=q)[1:, 0] for pdf in "st")
        return with_error(mean_rho, *(each[rows] for each in values))

    counts = found["convergence_table"].replicas.unique()
    assert (counts[0], counts[-1], len(counts)) == (10, 30, 10)
    order = seeds.generator(0, "convergence", 30).permutation(30)
    for flavour in "gu":
        by_scale = np.transpose([estimate(flavour, q, slice(None)) for q in (3, 50)])
        by_count = np.transpose([estimate(flavour, 10, np.sort(order[:count])) for count in counts])
        assert by_scale[0, 0] > by_scale[0, 1] + 0.2
        for name, steps, expected in (("scale_dependence", [3, 50], by_scale), ("convergence", counts, by_count)):
            table = found[f"{name}_table"]
            same(table[table.flavour == flavour].drop(columns="flavour").T, [steps, *expected])
            same(found[f"plot_{name}"].iloc[:, 0], steps)
            same_band(found[f"plot_{name}"], f"${flavour}$", *expected)


@pytest.mark.checks("permutation_test_table", "plot_permutation_test")
def test_the_permutation_test(shown):
    pairs = [["a", "b"], {"fits": ["c", "d"], "pairing": "member"}]
    keys = {key: value for key, value in AVERAGE.items() if key != "bootstrap_samples"}
    found = shown("permutation_test_table", "plot_permutation_test", pairs=pairs, permutations=99, **keys)
    by_position = {fit: sorted(FITS[fit][0], key=str)[:39] for fit in "cd"}
    figure = found["plot_permutation_test"]
    for label, numbers in ((AB, dict.fromkeys("ab", common("a", "b"))), (CD, by_position)):
        a, b = (np.hstack([in_range(fit, flavour, own) for flavour in "gu"]) for fit, own in numbers.items())
        rng = seeds.generator(0, "permutation", len(a))
        shuffled = np.array([mean_rho(a, b[rng.permutation(len(a))]) for _ in range(99)])
        p_value = (1 + np.sum(shuffled >= mean_rho(a, b))) / 100
        row = found["permutation_test_table"].set_index("pair").loc[label]
        same(row[:3].astype(float), [mean_rho(a, b), shuffled.std(), p_value])
        assert row.verdict == ("real pairing" if label == AB else "no evidence of pairing")
        histogram = series(figure, f"{label}: at random")
        counts, edges = np.histogram(shuffled, 20)
        same(histogram, [(edges[1:] + edges[:-1]) / 2, counts / 99])
        same(series(figure, f"{label}: as paired")[0], mean_rho(a, b))


def series(figure, label):
    """The x and y of one curve of a figure whose curves have x of their own."""
    columns = list(figure.columns[: figure.columns.get_loc(label)])
    x = next(name for name in reversed(columns) if re.fullmatch(r"x(\.\d+)?|.*: x", name))
    return figure[[x, label]].dropna().to_numpy().T


def data_driven(a, b):
    return np.array([np.cov(one, other)[0, 1] for one, other in zip(a.T, b.T, strict=True)])


def functional(a, b):
    return np.var(a - b, axis=0, ddof=1) / 2


def share(a, b):
    return data_driven(a, b) / (data_driven(a, b) + functional(a, b))


@pytest.mark.checks("variance_split_table", "plot_variance_split", "plot_data_driven_share")
def test_the_split_of_the_variance(shown):
    actions = "variance_split_table", "plot_variance_split", "plot_data_driven_share"
    found = shown(*actions, pairs=[["a", "b"], ["a", "c"], ["c", "d"]], **KEYS | {"flavours": ["u"]})
    table = found["variance_split_table"]
    assert list(table.methodology.unique()) == [AB, CD]
    for label, fits in ((AB, "ab"), (CD, "cd")):
        values = [at_knots(fit, "u", common(*fits)) for fit in fits]
        rows = table[table.methodology == label]
        for column, statistic in {"data": data_driven, "functional": functional, "share": share}.items():
            same(rows[[column, f"{column}_error"]].T, with_error(statistic, *values))
        same_band(found["plot_data_driven_share_u"], label, *two_sigma(with_error(share, *values)))
        for name, statistic in {"data-driven": data_driven, "functional": functional}.items():
            variance, error = with_error(statistic, *values)
            drawn = found["plot_variance_split_u"][[f"{label}: {name}{end}" for end in ("", ": low", ": high")]]
            is_clear = variance > 1.1 * error
            assert is_clear.any()
            same(drawn[is_clear].T ** 2, np.array([variance, variance - error, variance + error])[:, is_clear])


@pytest.mark.checks("methodology_ranking_table", "data_driven_share_notes")
def test_the_ranking_of_methodologies(shown):
    found = shown("methodology_ranking_table", "data_driven_share_notes", pairs=[["c", "d"], ["a", "b"]], **AVERAGE)
    # Each resample draws from the data replicas of either methodology, and each uses those that it has.
    either = np.array(sorted({*common("a", "b"), *common("c", "d")}))
    estimates = {}
    for fits in ("ab", "cd"):
        numbers = common(*fits)
        a, b = (np.hstack([in_range(fit, flavour, numbers) for flavour in "gu"]) for fit in fits)
        samples = [[numbers.index(n) for n in either[rows] if n in numbers] for rows in draws(len(either))]
        estimates[fits] = np.array([share(a[rows], b[rows]).mean() for rows in (slice(None), *samples)])
    lead = estimates["ab"] - estimates["cd"]
    table = found["methodology_ranking_table"]
    assert list(table.methodology) == [AB, CD] and list(table.refits) == [2, 2]
    same(table[["data_driven_share", "error"]], [[each[0], each[1:].std(ddof=1)] for each in estimates.values()])
    same(table.iloc[0, 4:].astype(float), [lead[0], lead[1:].std(ddof=1), lead[0] / lead[1:].std(ddof=1)])
    sentence = f"{CD}: {100 * estimates['cd'][0]:.0f} ± {100 * estimates['cd'][1:].std(ddof=1):.0f}%"
    assert sentence in Path("output/index.md").read_text().replace("\\", "")


def test_captions_give_the_range_that_was_used():
    for name in "st":
        synthetic.write_set(name, 9, ord(name), x=np.geomspace(0.01, 1, 8))
    keys = {"pair": ["s", "t"], "pairing": "member", "flavours": "g", "bootstrap_samples": 2}
    keys["methodologies"] = [keys["pair"]]
    for action in ("mean_s_correlation", "permutation_test", "methodology_ranking", "convergence", "scale_dependence"):
        assert "0.01 < x < 0.4" in API(f"{action}_table", **keys).attrs["caption"]
    assert "0.01 < x < 0.4" in API.data_driven_share_notes(**keys)[0]
    for name in "uv":
        synthetic.write_set(name, 9, ord(name))
    both = API.mean_s_correlation_table(pairs=[["u", "v"], ["s", "t"]], pairing="member", flavours="g")
    assert "0.001 < x < 0.4 at 1.7 GeV (0.01 < x < 0.4 for s ○ t)" in both.attrs["caption"]
