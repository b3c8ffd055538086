"""Reading data as they are published, and what is refused."""

from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import synthetic
from grids import write_grid

from partonlab.api import API, InputError

VALUES = np.array([100.0, 50.0, 20.0])
STAT = np.array([2.0, 1.5, 1.0])
SYS = np.array([3.0, -2.0, 0.5])  # the mean size of the two sides, with their sign
LUMI = 0.02 * VALUES
RHO = np.array([[1, 0.5, -0.2], [0.5, 1, 0.3], [-0.2, 0.3, 1]])
EDGES = [(0, 1.5), (1.5, 2), (2, 7)]
EXPECTED = np.diag(STAT**2 + SYS**2) + np.outer(LUMI, LUMI)

YAML = """dependent_variables:
- header: {name: SIG, units: PB}
  qualifiers: [{name: '', value: BORN}]
  values:
  - errors: [{label: stat, symerror: 2}, {label: sys, asymerror: {plus: 4, minus: -2}}, {label: 'sys,lumi', symerror: 2%}]
    value: 1e2
  - errors: [{label: stat, symerror: 3%}, {label: sys, asymerror: {plus: -4, minus: ''}}, {label: 'sys,lumi', symerror: 2%}]
    value: 50.0
  - errors: [{label: 'sys,lumi', symerror: 0.4}, {label: stat, symerror: 1}, {label: sys, symerror: 0.5}]
    value: '20'
  - {value: '-'}
- header: {name: THEORY}
  values: [{value: 1}, {value: 2}, {value: 3}, {value: 4}]
independent_variables:
- header: {name: Y}
  values: [{low: 0, high: 1.5}, {low: 1.5, high: 2}, {low: 2, high: 7}, {low: 7, high: 9}]
"""  # noqa: E501
CSV = """#: table_doi: 10.17182/hepdata.0.v1/t1
#: name: Table 1
#: description: Made up, with a comma
and a second line, 1, 2

#: data_file: Table1.yaml
#: keyword cmenergies: 7000.0
#: ,,,BORN
Y,Y LOW,Y HIGH,SIG [PB],stat +,stat -,sys +,sys -,"sys,lumi +","sys,lumi -"
0.75,0,1.5,100,2,-2,4,-2,2%,-2%
1.75,1.5,2,50,3%,-3%,-4,-,2%,-2%
4.5,2,7,20,1,-1,0.5,-0.5,0.4,-0.4
8,7,9,-,-,-,-,-,-,-

Y,Y LOW,Y HIGH,THEORY
0.75,0,1.5,1
1.75,1.5,2,2
4.5,2,7,3
8,7,9,4
"""
PLAIN = 'low,high,value,stat,sys,"sys,lumi"\n0,1.5,100,2,3,2%\n1.5,2,50,1.5,-2,2%\n2,7,20,1,0.5,2%\n'
FILES = {
    "table.yaml": YAML,
    "table.csv": CSV,
    "old.csv": CSV.replace("Y,Y LOW", "'Y','Y LOW'").replace('"', "'"),
    "plain.csv": PLAIN,
    "european.csv": "Results\nmin;max;Value (pb);stat;sys_up;sys_down;sys,lumi (%)\n"
    "0;1,5;100;2;4;2;2\n1,5;2;50;1,5;2;2;2\n2;7;20;1;0,5;0,5;2\n",
}
LUMINOSITY = {"lumi_channel": "gg", "nbins_m": 3, "mxmin": 100, "mxmax": 500}


def read(data, **keys):
    for name, text in FILES.items():
        if not Path(name).exists():
            Path(name).write_text(text)
    return API.measurement(measurement={"data": data, "observable": LUMINOSITY, **keys}).data


def written(name, text):
    Path(name).write_text(text)
    return name


def listed_matrix(matrix, names, pairs):
    """As HEPData lists a matrix: one entry a row."""
    axes = [{"header": {"name": "bin"}, "values": [names[pair[axis]] for pair in pairs]} for axis in (0, 1)]
    entries = {"header": {"name": ""}, "values": [{"value": float(matrix[pair])} for pair in pairs]}
    return written("matrix.yaml", f"dependent_variables: {[entries]}\nindependent_variables: {axes}\n")


@pytest.mark.parametrize("name", FILES)
def test_every_kind_of_file_gives_the_same_data(name):
    data = read(name, correlated=["sys,lumi"])
    np.testing.assert_allclose(data.values, VALUES)
    np.testing.assert_allclose(data.covariance, EXPECTED)
    np.testing.assert_array_equal(data.parts[0].dimensions[0].limits, EDGES)


def test_data_and_their_covariance_can_be_given_in_place():
    frame = pd.DataFrame({"value": VALUES, "stat": STAT, "sys": SYS})
    np.testing.assert_allclose(read(frame, correlated="sys").covariance, np.diag(STAT**2) + np.outer(SYS, SYS))
    np.testing.assert_allclose(read({"value": VALUES}, covariance=EXPECTED).covariance, EXPECTED)
    np.testing.assert_allclose(read({"value": [1, 2], "error": "10%"}).covariance, np.diag([0.01, 0.04]))


@pytest.mark.parametrize("name", ["table.yaml", "table.csv"])
def test_correlated_shifts_keep_their_signs_across_joined_tables(name):
    data = read([name, {"id": name, "column": "BORN"}], correlated="sys*", uncorrelated="sys,lumi")
    shifts = np.tile(SYS, 2)
    np.testing.assert_allclose(data.covariance, np.diag(np.tile(STAT**2 + LUMI**2, 2)) + np.outer(shifts, shifts))
    np.testing.assert_allclose(read(name, column=2, covariance=np.eye(4)).values, [1, 2, 3, 4])


@pytest.mark.parametrize("layout", ["numbered", "edges", "square", "pandas", "triangle", "list"])
def test_every_layout_of_a_correlation_matrix(layout):
    backwards = list(np.ndindex(3, 3))[::-1]
    name = "matrix.csv"
    if layout == "numbered":
        name = listed_matrix(100 * RHO, [{"value": number} for number in (1, 2, 3)], backwards)
    elif layout == "edges":
        ends = [{"low": low, "high": high} for low, high in EDGES]
        name = listed_matrix(RHO, ends, [(row, column) for row, column in backwards if row <= column])
    elif layout == "pandas":
        pd.DataFrame(RHO).to_csv(name)
    elif layout == "list":
        written(name, "i,j,rho\n" + "".join(f"{row},{column},{RHO[row, column]}\n" for row, column in backwards))
    else:
        np.savetxt(name, RHO if layout == "square" else np.tril(RHO))
    data = read("table.yaml", correlated=["sys,lumi"], correlation={"sys": name})
    expected = np.diag(STAT**2) + np.outer(LUMI, LUMI) + RHO * np.abs(np.outer(SYS, SYS))
    np.testing.assert_allclose(data.covariance, expected)


def test_a_matrix_with_no_label_stands_for_all_that_is_not_named():
    total = np.hypot(STAT, SYS)
    expected = RHO * np.outer(total, total)
    for keys in ({"correlation": RHO}, {"covariance": expected}):
        np.testing.assert_allclose(
            read("plain.csv", correlated="sys,lumi", **keys).covariance, expected + np.outer(LUMI, LUMI)
        )
    blocks = read(
        ["plain.csv"] * 2, ignore="sys,lumi", covariance=[written("c.csv", pd.DataFrame(expected).to_csv())] * 2
    )
    np.testing.assert_allclose(blocks.covariance, np.kron(np.eye(2), expected))


@pytest.mark.parametrize(
    ("data", "keys", "message"),
    [
        ("table.yaml", {}, 'does not say whether .* correlated between bins: "sys", "sys,lumi"'),
        ("table.csv", {"correlation": {"sys": RHO}}, 'between bins: "sys,lumi"'),
        ("plain.csv", {"correlated": ["sys", "lumi"]}, 'names "lumi".*Put quotes round'),
        ("plain.csv", {"correlated": "sys", "ignore": "sys"}, "under both"),
        (
            "plain.csv",
            {"correlated": ["stat", "sys"], "ignore": "sys,lumi"},
            "from .*plain.csv is not positive definite",
        ),
        ("plain.csv", {"correlation": np.eye(2)}, "must cover 3 points"),
        ("plain.csv", {"correlation": EXPECTED}, "not a correlation matrix"),
        ("plain.csv", {"correlation": RHO + np.eye(3, k=1) / 4}, "not symmetric: see points 1 and 2"),
        ("plain.csv", {"covariance": np.diag(STAT**2)}, "If it covers one uncertainty only"),
        ("plain.csv", {"variant": "legacy"}, "only for NNPDF's"),
        ("table.yaml", {"column": "dressed"}, r"no column 'dressed'. It has 1: SIG \[PB\] \(BORN\); 2: THEORY"),
        ("table.yaml", {"column": 2}, "has no uncertainties"),
        ({"value": [1, 2], "stat": 0.3, "sys": 0.4, "total": 0.5}, {"correlated": []}, "would count twice"),
        (
            {"value": [1, 2], "stat": 0.3, "theory": [1, 2]},
            {"correlated": []},
            "Cannot tell what these columns .* are: 'theory'",
        ),
        ({"a": [1, 2], "b": [1, 2]}, {}, "Cannot tell what these columns .* are: 'a', 'b'"),
        ({"value": [1, "two"], "stat": 0.3}, {}, "In row 2 of the runcard's table: 'two' is not a finite number"),
        ({"value": [1, 2], "stat": [0.3, ""]}, {}, "In row 2 .* 'stat' is empty"),
        ({"low": [0, "n/a"], "high": [1, 2], "value": [1, 2], "stat": 0.3}, {}, "In row 2 .* edges of this bin"),
        ("CMS_WPWM_8TEV_MUON_X", {}, "Did you mean 'CMS_WPWM_8TEV_MUON_Y'"),
        ("CMS_WPWM_8TEV_MUON_Y", {"variant": "new"}, "has no variant 'new'"),
    ],
)
def test_refusals(data, keys, message):
    with pytest.raises(InputError, match=message):
        read(data, **keys)


def test_files_that_are_refused_by_name():
    with pytest.raises(InputError, match=r"bad\.csv is not positive definite"):
        read({"value": [1, 2]}, covariance=written("bad.csv", "1.0,2.0\n2.0,1.0\n"))
    with pytest.raises(InputError, match=r"2 columns. Choose with `column`. 1: SIG \[PB\] \(BORN\); 2: THEORY"):
        read(written("two.yaml", YAML.replace("[{value: 1}", "[{value: 1, errors: [{label: stat, symerror: 1}]}")))
    with pytest.raises(InputError, match=r"submission\.yaml is not a HEPData table"):
        read(written("submission.yaml", "name: Table 1\ndata_file: table.yaml\n"))
    with pytest.raises(InputError, match="do not all have the same number of values"):
        read(written("short.yaml", YAML.replace(", {low: 7, high: 9}", "")))


def test_bins_edges_and_units_must_agree():
    pdf = synthetic.write_set("set", 11)
    grid = write_grid("grid.pineappl.lz4", limits=[[ends] for ends in EDGES])
    central = API.predictions_table(pdf=pdf, observable=grid).central.to_numpy()

    def chi2(edges=EDGES, factor=1, **keys):
        low, high = np.transpose(edges)
        data = {"low": low, "high": high, "value": factor * central[: len(edges)], "stat": "5%"}
        return API.chi2_table(pdf=pdf, measurement={"data": data, "observable": grid, **keys}).chi2[0]

    moved = [(0, 1.5), (1.5, 2.5), (2.5, 7)]
    assert chi2([(0, 1.51), (1.51, 2), (2, np.inf)]) == chi2(moved, check_edges=False) == pytest.approx(0, abs=1e-20)
    assert chi2(factor=2) == pytest.approx(300)
    with pytest.raises(InputError, match=r"has 2 points, but its observable grid has 3 bins"):
        chi2(EDGES[:2])
    with pytest.raises(InputError, match=r"Point 2 .* from 1.5 to 2.5, but bin 2 of grid .* from 1.5 to 2\."):
        chi2(moved)
    with pytest.raises(InputError, match=r"0.001 times the predictions .* different units.*formula: p/1000"):
        chi2(factor=1e-3)


def grid_in(data, name):
    return next(data.glob(f"**/grids/{name}.pineappl.lz4"))


def test_chi2_is_validphys_s(data, reference):
    for row in pd.read_csv(reference / "lhc_chi2.csv").itertuples():
        grids = {name: grid_in(data, grid) for name, grid in (entry.split("=") for entry in row.of.split())}
        measurement = {"data": row.data, "observable": {"formula": row.formula, "of": grids}}
        measurement |= {} if pd.isna(row.variant) else {"variant": row.variant}
        (found,) = API.chi2_table(measurement=measurement, pdf=row.set).itertuples()
        assert (found.points, found.chi2, found.chi2_with_pdf) == pytest.approx(row[-3:], abs=1e-5)


def test_the_cms_w_tables_run_as_downloaded_and_agree_with_nnpdf_s_copy(data):
    tables = {number: data / f"lhc/hepdata/HEPData-ins1426517-v1-Table_{number}.yaml" for number in (1, 2, 4, 5)}
    ours = read([tables[1], tables[2]], correlated=["sys,lumi"], correlation={"sys": tables[4], "stat": tables[5]})
    theirs = read("CMS_WPWM_8TEV_MUON_Y")  # in fb
    np.testing.assert_allclose(1e3 * ours.values, theirs.values)
    np.testing.assert_allclose(1e6 * ours.covariance, theirs.covariance, rtol=0.01)


def test_nnpdf_data_sets_share_their_named_systematics():
    first, second = "CMS_TTBAR_8TEV_TOT_X-SEC", "CMS_WPWM_8TEV_MUON_Y"
    luminosity = [read(name).correlated["CMSLUMI12"].shifts[0] for name in (first, second)]
    assert read([first, second]).covariance[0, 1] == pytest.approx(np.prod(luminosity)) and min(luminosity) > 0
    assert read([first, "ATLAS_TTBAR_7TEV_TOT_X-SEC"]).covariance[0, 1] == 0


def test_data_files_are_inputs_of_the_archive(run):
    synthetic.write_set("set", 11)
    central = API.predictions_table(pdf="set", observable=LUMINOSITY).central
    pd.DataFrame({"value": 1.1 * central}).to_csv("mine.csv", index=False)
    np.savetxt("cov.csv", np.diag((0.1 * central) ** 2))
    card = f"pdf: set\nmeasurement: {{data: mine.csv, covariance: cov.csv, observable: {LUMINOSITY}}}\n"
    assert run(card)[0] == 0
    assert pd.read_csv("output/tables/chi2_table.csv").chi2[0] == pytest.approx(3)
    assert run.command("rerun", "output", "-o", "again")[0] == 0
    np.savetxt("cov.csv", np.diag((0.2 * central) ** 2))
    status, printed = run.command("rerun", "output", "-o", "changed")
    assert status != 0 and "cov.csv" in printed
