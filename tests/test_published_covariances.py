"""Matrices and errors as experiments publish them."""

from pathlib import Path

import numpy as np
import pytest
import synthetic
import yaml
from scipy import stats
from test_measurements import CSV, EDGES, RHO, STAT, VALUES, listed_matrix, read, written

from partonlab.api import API, InputError

COVARIANCE = np.outer(STAT, STAT) * np.array([[1, 0.5, 0], [0.5, 1, 0.3], [0, 0.3, 1]])
ALL = list(np.ndindex(3, 3))
NUMBERS = [{"value": number} for number in (1, 2, 3)]
LOW, HIGH = np.transpose(EDGES)
TABLE = {"low": LOW, "high": HIGH, "value": VALUES, "stat": STAT}


@pytest.mark.parametrize(
    ("names", "pairs"),
    [
        ([{"low": number - 0.5, "high": number + 0.5} for number in (1, 2, 3)], ALL[::-1]),
        ([{"low": number, "high": number + 1} for number in (0, 1, 2)], ALL),
        (NUMBERS, ALL * 3),
        (NUMBERS, [pair for pair in ALL if pair[0] >= pair[1]]),
        (NUMBERS, [pair for pair in ALL if COVARIANCE[pair]]),
        (NUMBERS, [pair for pair in ALL if COVARIANCE[pair] and pair[0] <= pair[1]]),
    ],
    ids=["ranges", "ranges from 0", "repeated", "triangle", "no zeros", "triangle with no zeros"],
)
def test_layouts_of_a_list(names, pairs):
    np.testing.assert_allclose(read(TABLE, covariance=listed_matrix(COVARIANCE, names, pairs)).covariance, COVARIANCE)


def test_lists_that_are_refused():
    with pytest.raises(InputError, match="two values for points 1 and 2"):
        read(TABLE, covariance=written("twice.csv", "i,j,c\n1,1,4\n2,2,2.25\n3,3,1\n1,2,0.5\n1,2,0.7\n"))
    with pytest.raises(InputError, match="must cover 3 points"):
        read(TABLE, covariance=listed_matrix(COVARIANCE, NUMBERS, ALL[:-1]))
    with pytest.raises(InputError, match="must cover 3 points"):  # these values do not add up to one
        read(TABLE, covariance=COVARIANCE[:2, :2])


@pytest.mark.parametrize("factors", [[1.5] * 3, [1, 1, 1.3], [0.8] * 3])
def test_a_diagonal_that_contradicts_the_table_is_refused(factors):
    matrix = COVARIANCE * np.outer(factors, factors)
    with pytest.raises(InputError, match="contradicts the table"):
        read(TABLE, covariance=matrix)
    np.testing.assert_allclose(read(TABLE, covariance=matrix, ignore="stat").covariance, matrix)


def test_a_matrix_whose_digits_cannot_show_it_to_be_positive_definite_is_refused():
    shifts = np.array([[2.0, 1.5, 1.0], [0.33, -0.47, 0.19]])
    singular = shifts.T @ shifts
    for digits in (4, 5, 6):
        rounded = [[float(f"{entry:.{digits}g}") for entry in row] for row in singular * np.pi]
        with pytest.raises(InputError, match="not positive definite"):
            read({"value": VALUES}, covariance=rounded)
    for regular in ([[4, 1], [1, 1]], [[1, 0.97], [0.97, 1]]):
        np.testing.assert_array_equal(read({"value": [5, 7]}, covariance=regular).covariance, regular)
    assert read(TABLE, correlation=RHO).degrees_of_freedom == 3


@pytest.fixture
def normalised():
    """A normalised density in 5 bins, its covariance, and predictions of 20 replicas."""
    rng = np.random.default_rng(0)
    edges = np.array([0, 1, 3, 4, 8, 10.0])
    widths = np.diff(edges)
    truth = np.array([0.2, 0.15, 0.2, 0.06, 0.03])
    derivative = np.eye(5) - np.outer(truth, widths)
    covariance = derivative @ np.diag((0.02 * truth) ** 2) @ derivative.T
    values = truth + derivative @ (0.02 * truth * rng.normal(size=5))
    replicas = truth * (1 + 0.01 * rng.normal(size=(21, 5)))
    synthetic.write_set("s", 21)
    data = {"low": edges[:-1], "high": edges[1:], "value": values}
    return data, covariance, replicas / (replicas @ widths)[:, None]


@pytest.mark.parametrize(
    "form", ["3 digits", "4 digits", "6 digits", "7 digits", "correlations", "no last", "no first"]
)
def test_a_normalised_distribution_has_one_degree_of_freedom_fewer_however_it_is_given(normalised, form):
    data, covariance, replicas = normalised
    sigma = np.sqrt(covariance.diagonal())
    if form == "correlations":
        data = data | {"stat": sigma}
        keys = {"correlation": np.round(covariance / np.outer(sigma, sigma), 2)}
    elif form == "no last":
        keys = {"covariance": covariance[:4, :4]}
    elif form == "no first":
        pairs = [(row, column) for row in range(1, 5) for column in range(1, 5)]
        keys = {"covariance": listed_matrix(covariance, [{"value": number} for number in range(1, 6)], pairs)}
    else:
        keys = {"covariance": [[float(f"{entry:.{form[0]}g}") for entry in row] for row in covariance]}
    measurement = {"data": data, "observable": replicas, **keys}
    (row,) = API.chi2_table(pdf="s", measurement=measurement).itertuples()

    residuals = (data["value"] - replicas[1:].mean(axis=0))[1:]
    spread = np.cov(replicas[1:, 1:].T)
    expected = [residuals @ np.linalg.solve(covariance[1:, 1:] + extra, residuals) for extra in (0, spread)]
    assert (row.points, row.dof) == (5, 4)
    assert [row.chi2, row.chi2_with_pdf] == pytest.approx(expected, rel=0.01)
    assert row.p_value == pytest.approx(stats.chi2.sf(row.chi2_with_pdf, 4))


def test_the_prediction_of_a_normalised_distribution_must_be_normalised(normalised):
    data, covariance, replicas = normalised
    by_the_nominal = replicas * (1 + 0.01 * np.cos(np.arange(21)))[:, None]
    for predictions in (1.02 * replicas, by_the_nominal):
        with pytest.raises(InputError, match="Normalise each member"):
            API.chi2_table(pdf="s", measurement={"data": data, "covariance": covariance, "observable": predictions})


@pytest.mark.parametrize(
    ("table", "matrix", "freedom"),
    [
        ("ATLAS_ttbar_8TEV_Table_1", "ATLAS_ttbar_8TEV_Table_13", 4),
        ("CMS_ttbar_2l_d01", "CMS_ttbar_2l_d01_cov", 6),
        ("CMS_ttbar_2l_d02", "CMS_ttbar_2l_d02_cov", 5),
        ("CMS_ttbar_lj_parton_abs_ttm", "CMS_ttbar_lj_parton_abs_ttm_covariance", 15),
        ("CMS_ttbar_lj_parton_norm_ttm", "CMS_ttbar_lj_parton_norm_ttm_covariance", 14),
    ],
)
def test_real_top_pair_tables(data, table, matrix, freedom):
    table, matrix = (data / f"analysis/hepdata/{name}.yaml" for name in (table, matrix))
    found = read(table, covariance=matrix)
    first = yaml.safe_load(matrix.read_text())["dependent_variables"][0]["values"][0]["value"]
    assert found.degrees_of_freedom == freedom and found.covariance[0, 0] == float(first)


def test_hepdatas_own_csv_equals_its_yaml(data):
    forms = [read(data / f"analysis/hepdata/ATLAS_ttbar_Table166.{kind}", correlated="*") for kind in ("csv", "yaml")]
    np.testing.assert_allclose(forms[0].covariance, forms[1].covariance)


def test_signs_as_hepdata_writes_them():
    text = CSV.replace("100,2,-2,4,-2", "100,+2%,-+2%,4,1").replace("1,-1,0.5,-0.5", "1,-1,-0.5,--0.5")
    found = read(
        written("signs.csv", text.replace("sys +,sys -", "RelativeStatFSR +,RelativeStatFSR -")), correlated="*"
    )
    np.testing.assert_allclose(found.correlated["RelativeStatFSR"].shifts, [1.5, -2, -0.5])
    assert "stat" not in found.correlated and found.sigma[0] == pytest.approx(np.linalg.norm([2, 1.5, 2]))


def test_two_shared_systematics_of_one_name_both_count():
    from nnpdf_data import commondataparser, utils

    variant = "legacy_10"
    names = [f"CMS_WCHARM_7TEV_WPWM-{kind}" for kind in ("TOT", "RATIO")]
    file = utils.DEFAULT_PATH_VPDATA / "CMS_WCHARM_7TEV/metadata.yaml"
    shifts = []
    for kind in ("WPWM-TOT", "WPWM-RATIO"):
        frame = commondataparser.parse_new_metadata(file, kind).apply_variant(variant).load_uncertainties()
        shifts.append(frame.loc[:, frame.columns.get_level_values("type") == "SCALEVAR"].to_numpy())
    assert shifts[0].shape[1] == 2
    np.testing.assert_allclose(read(names, variant=variant).covariance[:5, 5:], shifts[0] @ shifts[1].T)


def test_a_label_that_two_measurements_of_an_update_have_needs_a_say():
    synthetic.write_set("s", 31)
    predictions = 10 + 0.2 * np.random.default_rng(0).normal(size=(31, 2))

    def measurement(bins):
        data = {"value": np.array([10.1, 10.2])[bins], "stat": 0.1, "lumi": 0.3}
        return {"data": data, "observable": predictions[:, bins], "correlated": "lumi"}

    def gluon(measurements, top=None, **keys):
        pdf = {"update": "s", "measurements": measurements, **keys}
        return API.member_values(pdf=pdf, flavours="g", xgrid=[0.1], **(top or {}))

    apart = [measurement([0]), measurement([1])]
    for keys in ({}, {"shared": ["lumni"]}):
        with pytest.raises(InputError, match=r'called "lumi".*`shared: \[\]`'):
            gluon(apart, **keys)
    together = gluon([measurement([0, 1])])
    np.testing.assert_allclose(gluon(apart, shared="lumi"), together)
    np.testing.assert_allclose(gluon(apart, top={"shared": ["lumi"]}), together)
    assert not np.allclose(gluon(apart, shared=[]), together, rtol=1e-4)


def test_a_file_of_another_kind_is_not_told_to_become_csv():
    Path("events.root").write_bytes(b"root\0\0\xf3\x02")
    for keys in ({"data": "events.root", "observable": np.ones(3)}, {"data": TABLE, "observable": "events.root"}):
        with pytest.raises(InputError, match=r"it is a binary file|a ROOT file with its histograms"):
            API.measurement(measurement=keys)
