"""Tables of predictions, as users save them or hand them over from Python, and which sets they serve."""

from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import synthetic
from hypothesis import given
from hypothesis import strategies as st

from partonlab.api import API, InputError

CLEAN = [[2.5, 20], [1.25, 10], [3.75, 30]]
SAVED = {
    "bare": "2.5,20\n1.25,10\n3.75,30\n",
    "header": "W,Z\n2.5,20\n1.25,10\n3.75,30\n",
    "excel": "\ufeffmember;W;Z\r\n0;2,5;20\r\n1;1,25;10\r\n2;3,75;30\r\n;;\r\n",
    "titled": 'Run 7, final\n\n"member","W (pb, LO)","Z",\n0, 2.5 ,20,\n\n1,1.25,1e1,\n2,3.75,30,',
    "pandas": ",0,1\n0,2.5,20\n1,1.25,10\n2,3.75,30\n",
    "pandas without index": "0,1\n2.5,20\n1.25,10\n3.75,30\n",
    "savetxt": "# W Z\n  2.5   2.0D+01\n  1.25  10\n  3.75  30\n",
    "tabs, sorted": "W\tZ\tReplica\n3.75\t30\t2\n2.5\t20\t0\n1.25\t10\t1\n",
    "shuffled, commented header": "# member W Z\n2 3.75 30\n0 2.5 20\n1 1.25 10\n",
    "members last, commented header": "# W Z member\n# in pb\n3.75,30,2\n2.5,20,0\n1.25,10,1\n",
    "units": "W,Z,member\npb,pb,-\n3.75,30,2\n2.5,20,0\n1.25,10,1\n",
    "title with a number": "W production at 13 TeV\nW Z\n2.5 20\n1.25 10\n3.75 30\n",
    "title with a number, no header": "W production at 13 TeV\n2.5 20\n1.25 10\n3.75 30\n",
    "padded title with a number": "Run,7,\nmember,W,Z\n0,2.5,20\n1,1.25,10\n2,3.75,30\n",
    "bins named by numbers": "member,0.5,1.5\n0,2.5,20\n1,1.25,10\n2,3.75,30\n",
    "wrapped heading": 'member,"W\n(pb)",Z\n0,2.5,20\n1,1.25,10\n2,3.75,30\n',
    "decimal commas and spaces": "2,5 20\n1,25 10\n3,75 30\n",
    "files run together, with a note": "W,Z\n2.5,20\nW,Z\n1.25,10\n3.75,30\nMade with MCFM\n",
    "pandas with members": ",Replica number,W,Z\n0,1,1.25,10\n1,0,2.5,20\n2,2,3.75,30\n",
    "no member 0": "member,W,Z\n1,1.25,10\n2,3.75,30\n",
}


@pytest.fixture(scope="module")
def three(tmp_path_factory):
    return synthetic.write_set(tmp_path_factory.mktemp("sets") / "three", 3)


@pytest.mark.parametrize("text", SAVED.values(), ids=SAVED)
def test_tables_read_as_they_are_saved(text, three):
    Path("é table.csv").write_bytes(text.encode())
    np.testing.assert_array_equal(API.prediction_values(observable="é table.csv", pdf=three), CLEAN)


@given(st.permutations(range(3)), st.permutations(range(3)), st.sampled_from(",;\t| "), st.data())
def test_the_order_of_rows_and_the_place_of_the_members_do_not_matter(three, rows, columns, delimiter, data):
    table = [["member", "W", "Z"], ["-", "pb", "pb"], *([row, *CLEAN[row]] for row in rows)]
    lines = [delimiter.join(str(row[column]) for column in columns) for row in table]
    lines[0] = data.draw(st.sampled_from(["", "# ", "Table 3: 13 TeV, 139/fb at NLO\n"])) + lines[0]
    name = f"{len(list(Path().iterdir()))}.txt"
    Path(name).write_text("\n".join(lines))
    expected = np.array(CLEAN)[:, [column - 1 for column in columns if column]]
    np.testing.assert_array_equal(API.prediction_values(observable=name, pdf=three), expected)


def test_whole_numbers_are_not_taken_for_the_members(three):
    Path("table.csv").write_text("W,Z\n10,100\n11,101\n9,102\n")
    assert API.prediction_values(observable="table.csv", pdf=three).tolist() == [[10, 100], [11, 101], [9, 102]]


def test_a_row_of_units_does_not_name_the_bins(three):
    Path("table.csv").write_text("W,Z\n(pb),fb/GeV\n2.5,20\n1.25,10\n3.75,30\n")
    assert list(API.predictions_table(observable="table.csv", pdf=three).name) == ["W", "Z"]


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("W\n1.5\n2.5\n", "has 2 rows"),
        ("1.5,2.5,3.5\n4.5,5.5,6.5\n7.5,8.5,9.5\n1.5,1.5,1.5\n1.5,1.5,1.5\n", "transpose"),
        ("W,Z\n1.5,2\n2.5\n3.5,4\n", r"table.csv:3: This row has 1 cells"),
        ("W,Z\n1.5,2\n2.5,\n3.5,4\n", r"table.csv:3: '' is not"),
        ("W,Z\nfailed,2\n1.5,2\n2.5,7\n3.5,4\n", r"table.csv:2: 'failed' is not"),
        ("W,Z\n1.5,2\n2.5,nan\n3.5,4\n", "'nan' is not a finite number"),
        ("member,W\n0,1.5\n1,2.5\n2,3.5\nTotal,7.5\n", r"table.csv:5: 'Total' is not.*start it with #"),
        ("W;Z\n1,234;2\n2,345;3\n3,456;4\n", "decimal mark or group thousands"),
        ("W\n1,5\n2,5\n3,5\n", "decimal marks or separate columns"),
        ("12,43\n12,51\n12,62\n", "decimal marks or separate columns"),
        ("W production, 13 TeV\n12,43\n12,51\n12,62\n", "decimal marks or separate columns"),
        ("Cross section, total\nW\n12,43\n12,51\n12,62\n", "decimal marks or separate columns"),
        ("sigma,pb\n12,43\n12,51\n12,62\n", "decimal marks or separate columns"),
        ("lhaid,W\n260002,3.5\n260000,1.5\n260001,2.5\n", "Column 1 of .* seems to number the rows"),
        ("12,43,7,5\n12,51,7,6\n12,62,7,4\n", "decimal marks or separate columns"),
        ("member,W\n0,1.5\n1,2.5\n1,3.5\n", "none missing or repeated"),
        ("member,replica,W\n0,1,1.5\n1,2,2.5\n2,3,3.5\n", "both 'member' and 'replica'"),
        ("3.5 2\n1.5 0\n2.5 1\n", "Column 2 of .* seems to number the rows"),
        ("W,variation\n3.5,2\n1.5,0\n2.5,1\n", r"Column 2 of .*'variation'.* seems to number"),
        ("260000 1.5\n260001 2.5\n260002 3.5\n", "Column 1 of .* seems to number the rows"),
        ("0 1.5\n1 2.5\n3 3.5\n4 4.5\n", "Column 1 of .* seems to number the rows"),
        ("W,note\n1.5,ok\n2.5,ok\n3.5,ok\n", "Column 2 of .* holds no numbers"),
        ("W,Z\n1.5,2\n#DIV/0!,2\n2.5,7\n3.5,4\n", "#DIV/0!. is not a finite number"),
        ("", "no rows of numbers"),
    ],
)
def test_ambiguous_or_damaged_tables_are_refused(text, message, three):
    Path("table.csv").write_text(text)
    with pytest.raises(InputError, match=message):
        API.prediction_values(observable="table.csv", pdf=three)


def test_arrays_and_data_frames_are_observables(three):
    array = np.array(CLEAN)
    frame = pd.DataFrame(array, columns=["W", "Z"])
    with_members = frame.assign(member=[0, 1, 2]).sort_values("W")
    for observable in (
        array,
        frame,
        frame.sort_values("W"),
        with_members.reset_index(drop=True),
        with_members.set_index("member").drop(0),
        {"id": frame, "label": "Mine"},
        {"tables": {three: array}},
        {"formula": "join(w, z)", "of": {"w": array[:, 0], "z": frame.Z}},
        API.observable(observable=frame),
    ):
        np.testing.assert_array_equal(API.prediction_values(observable=observable, pdf=three), CLEAN)
    assert list(API.predictions_table(observables=frame, pdf=three).name) == ["W", "Z"]
    assert list(API.predictions_table(observables=array, pdf=three).central) == [2.5, 20]
    # No column of an array is taken for the members' numbers.
    counting = np.array([[2, 7], [0, 8], [1, 9]])
    np.testing.assert_array_equal(API.prediction_values(observable=counting, pdf=three), counting)


@pytest.mark.parametrize(
    ("table", "message"),
    [
        (np.ones((3, 2, 2)), "shape"),
        (np.ones((2, 3)), "has 2 rows"),
        (np.array([1, np.nan, 2]), "not finite in row 1"),
        (np.ma.masked_equal([1, 0, 2], 0), "not finite in row 1"),
        (pd.DataFrame({"W": ["a", "b", "c"]}), "other than real numbers"),
        (np.ones(3) * 1j, "other than real numbers"),
        (pd.Series([1, None, 2], dtype="Int64"), "not finite in row 1"),
        (pd.DataFrame({"W": [1.5, 2.5, 3.5]}, index=[0, 1, 5]), "none missing or repeated"),
    ],
)
def test_unusable_arrays_are_refused(table, message, three):
    with pytest.raises(InputError, match=message):
        API.prediction_values(observable=table, pdf=three)


def test_sets_of_one_name_get_their_own_tables():
    pdfs = [synthetic.write_set("set", 3), synthetic.write_set("new/set", 3)]
    for number in (1, 2):
        np.savetxt(f"{number}.txt", np.full(3, number))
    table = API.predictions_table(pdfs=pdfs, observable={"tables": {"set": "1.txt", "new/set": "2.txt"}})
    assert list(table.central) == [1, 2]
    with pytest.raises(InputError, match="would serve two sets"):
        API.predictions_table(pdfs=pdfs, observable={"tables": {"set": "1.txt"}})
    with pytest.raises(InputError, match="One table cannot hold"):
        API.predictions_table(pdfs=pdfs, observable="1.txt")


@pytest.mark.parametrize(
    "observable", ["t.txt", "{formula: 2*t, of: {t: t.txt}}", "{tables: {one: t.txt, two: ./t.txt}}"]
)
def test_one_table_does_not_serve_two_sets_in_a_loop(observable, run):
    synthetic.write_set("one", 3, seed=1)
    synthetic.write_set("two", 3, seed=2)
    np.savetxt("t.txt", CLEAN)
    status, printed = run(f"pdfs: [one, two]\nobservable: {observable}\nactions_: [pdfs bin_correlation_table]")
    assert status != 0
    assert "would serve two sets, one and two" in printed


def _gluon(pdf):
    """[member, 2]: an observable that is exactly linear in the PDFs."""
    return API.member_values(pdf=pdf, flavours="g", xgrid=[0.01, 0.3])[:, 0]


@pytest.mark.parametrize(
    "pdf",
    [
        {"compress": "mc", "method": "cmc", "size": 5},
        {"compress": "mc", "method": "mc2h", "size": 3},
        {"sample": "hessian", "size": 10},
        {"compress": {"combine": ["mc", "hessian"], "size": 12}, "method": "mc2h", "size": 3},
    ],
)
def test_tables_serve_every_linear_set_made_from_theirs(pdf):
    synthetic.write_set("mc", 13, seed=1)
    synthetic.write_set("hessian", 7, seed=2, ErrorType="hessian", ErrorConfLevel=90)
    tables = {name: _gluon(name) for name in ("mc", "hessian")}
    np.testing.assert_allclose(API.prediction_values(observable={"tables": tables}, pdf=pdf), _gluon(pdf), rtol=1e-12)


def test_a_lone_table_goes_to_the_set_whose_members_it_has():
    synthetic.write_set("mc", 13)
    small = {"compress": "mc", "method": "mc2h", "size": 3}
    np.testing.assert_allclose(API.prediction_values(observable=_gluon("mc"), pdf=small), _gluon(small))
    own = np.arange(1.0, 5)[:, None]
    np.testing.assert_array_equal(API.prediction_values(observable=own, pdf=small), own)

    synthetic.write_set("hessian", 7, ErrorType="hessian")
    as_many = {"sample": "hessian", "size": 6}
    with pytest.raises(InputError, match=r"could hold the predictions of .* or of hessian"):
        API.prediction_values(observable=_gluon("hessian"), pdf=as_many)
    both = API.predictions_table(observable=_gluon("hessian"), pdfs=[as_many, "hessian"])
    np.testing.assert_allclose(both.central, [*_gluon(as_many)[1:].mean(axis=0), *_gluon("hessian")[0]])


def test_a_table_does_not_serve_a_set_that_is_not_linear():
    synthetic.write_set("hessian", 7, ErrorType="hessian")
    pdf = {"sample": "hessian", "method": "lognormal", "size": 10}
    with pytest.raises(InputError, match="not a linear combination"):
        API.prediction_values(observable={"tables": {"hessian": _gluon("hessian")}}, pdf=pdf)
