"""Untidy sets read as clean ones do, and damaged ones give the right values or an error that names the file."""

import re
import shutil
import tempfile
from pathlib import Path

import numpy as np
import pytest
import synthetic
from hypothesis import given
from hypothesis import strategies as st

from partonlab.api import API, InputError

KEYS = {"npoints": 12, "flavours": list(synthetic.CODES)}


def edit(path, change):
    Path(path).write_bytes(change(Path(path).read_bytes()))


TIDY_ENOUGH = {
    "crlf": lambda text: text.replace(b"\n", b"\r\n"),
    "byte-order mark": lambda text: b"\xef\xbb\xbf" + text,
    "leading spaces": lambda text: re.sub(rb"(?m)^(?=.)", b" ", text),
    "trailing spaces": lambda text: text.replace(b"\n", b"  \n"),
    "no final newline": bytes.rstrip,
    "blank lines at the end": lambda text: text + b"\n \n",
    "comments": lambda text: (
        b"# first\n" + text.replace(b"---\n", b"---\n# a block\n").replace(b"e+00\n", b"e+00\n # row\n\n", 3)
    ),
    "unequal widths": lambda text: text.replace(b"e+00", b"").replace(b"e-0", b"E-"),
    "tabs": lambda text: re.sub(rb"(?<=\d) (?=[\d-])", b"\t", text),
}


@pytest.mark.parametrize("change", TIDY_ENOUGH.values(), ids=TIDY_ENOUGH)
def test_untidy_files_read_as_clean_ones(change):
    clean, untidy = synthetic.write_set("clean"), synthetic.write_set("un tidy é/set")
    for path in Path(untidy).iterdir():
        edit(path, change)
    np.testing.assert_array_equal(API.member_values(pdf=untidy, **KEYS), API.member_values(pdf=clean, **KEYS))


def test_num_members_decides_and_side_files_are_ignored():
    synthetic.write_set("set", 6, NumMembers=4)
    for name in ("._set_0000.dat", "._set.info"):
        Path("set", name).write_bytes(b"\0\5\26\7")
    Path("set").rename("renamed")
    assert len(API.member_values(pdf="renamed")) == 4


def test_member_zero_is_no_replica():
    values = synthetic.tables(5)
    values[0] *= 3
    synthetic.write_set("set", values=values)
    np.testing.assert_allclose(
        API.pdf_table(pdf="set", **KEYS).central, API.member_values(pdf="set", **KEYS)[1:].mean(axis=0).ravel()
    )


def test_missing_empty_and_oddly_spelled_keys():
    synthetic.write_set(
        "set", Particle="", SetIndex="", ErrorConfLevel="", XMin="1e-06", QMax=5, ErrorType="SYMMHESSIAN", NumMembers=3
    )
    edit("set/set.info", lambda text: text.replace(b"synthetic", "Kovařík, ".encode() + b"M\xfcller"))
    values = API.member_values(pdf="set", Q0=50, **KEYS)
    np.testing.assert_allclose(
        API.pdf_table(pdf="set", Q0=50, **KEYS).sigma, np.hypot(*(values[1:] - values[0])).ravel()
    )


def test_a_set_without_an_error_type_has_values_but_no_uncertainty():
    synthetic.write_set("set", ErrorType=None)
    assert API.pdf_table(pdf="set").sigma.isna().all()
    with pytest.raises(InputError, match="no ErrorType"):
        API.f_correlation_table(pdf="set")


@pytest.mark.parametrize(("codes", "column"), [((0, 1, 2), 0), ((1, 21, 2), 1), ((0, 1, 21), 2), ((22, 900, 21), 2)])
def test_the_files_own_flavour_line_decides(codes, column):
    table = synthetic.tables(2, codes=codes)
    synthetic.write_set("set", values=table, codes=codes, Flavors=[5, 6, 21])
    values = API.member_values(pdf="set", Q0=2, xgrid=[synthetic.X[3]], flavours=["gluon", "c"])
    np.testing.assert_allclose(values[..., 0], np.transpose([table[:, 3, 1, column], [0, 0]]), rtol=1e-8)


def test_other_codes_can_be_asked_for_only_where_they_exist():
    synthetic.write_set("set", codes=(900, 942))
    assert API.member_values(pdf="set", flavours=942).all()
    with pytest.raises(InputError, match="no flavour 901"):
        API.member_values(pdf="set", flavours=901)


def test_repeated_x_knots_are_an_error_only_where_they_matter():
    synthetic.write_set("set", x=np.insert(synthetic.X, 0, 1e-5))
    assert np.isfinite(API.member_values(pdf="set", xmin=1e-3)).all()
    with pytest.raises(InputError, match=r"set_0000.dat.*repeated x knot"):
        API.member_values(pdf="set")


def test_each_member_is_read_on_its_own_knots():
    blocks = ([1.5, 2.2, 5.0], [5.0, 20.0, 200.0, 1000.0])
    synthetic.write_set("set"), synthetic.write_set("other", blocks=blocks)
    shutil.copy("other/other_0002.dat", "set/set_0002.dat")
    for q in (4.7, 33):
        np.testing.assert_allclose(*(API.member_values(pdf=name, Q0=q)[2] for name in ("set", "other")), rtol=1e-14)


def test_a_derived_set_does_not_inherit_force_positive():
    synthetic.write_set("set", values=synthetic.tables(5, spread=1), ErrorType="hessian", ForcePositive=1)
    assert API.member_values(pdf="set").min() == 0
    written = API.write_set(pdf={"sample": "set", "size": 20})
    assert API.member_values(pdf=written).min() < 0


@pytest.mark.parametrize(
    ("damage", "message"),
    [
        (lambda: Path("set/set_0003.dat").unlink(), "set_0003.dat: No such file"),
        (
            lambda: (Path("set/set_0003.dat").unlink(), Path("set/set_0003.dat").symlink_to("gone")),
            "set_0003.dat: it is a link",
        ),
        (lambda: Path("set/set.info").unlink(), "set.info: No such file"),
        (lambda: edit("set/set.info", lambda text: text[:40]), "set.info: its header is not valid YAML"),
        (
            lambda: edit("set/set.info", lambda text: text.replace(b"Members: 6", b"Members: 99999999")),
            "from 1 to 20001",
        ),
        (lambda: edit("set/set_0002.dat", lambda text: b""), "set_0002.dat: it has no `---`"),
        (
            lambda: edit("set/set_0002.dat", lambda text: b"---\n".join(text.split(b"---\n")[:2]) + b"---\n"),
            "set_0002.dat.*cut short",
        ),
        (
            lambda: edit("set/set_0000.dat", lambda text: b"---\n".join(text.split(b"---\n")[:2]) + b"---\n"),
            "set_0000.dat is cut short",
        ),
    ],
)
def test_an_incomplete_set_names_the_file(damage, message):
    synthetic.write_set("set")
    damage()
    with pytest.raises(InputError, match=message):
        API.member_values(pdf="set")


def damaged(text, kind, position, word):
    lines = text.split("\n")
    at = 3 + int(position * (len(lines) - 5))
    cells = lines[at].split()
    if kind == "truncate":
        return text[: int(position * len(text))]
    lines[at : at + 1] = {
        "lose row": [],
        "repeat row": [lines[at]] * 2,
        "blank row": [""],
        "comment out row": ["#" + lines[at][1:]],
        "join rows": [lines[at] + " " + lines.pop(at + 1)] if kind == "join rows" else [],
        "split row": [" ".join(cells[:2]), " ".join(cells[2:])],
        "lose column": [" ".join(cells[1:])],
        "add column": [" ".join([*cells, cells[-1]])],
        "stray line": [lines[at], word],
        "stray cell": [" ".join([word, *cells[1:]])],
    }[kind]
    return "\n".join(lines)


@pytest.mark.parametrize("number", ["{:.8e}", "{:.7g}"], ids=["even rows", "uneven rows"])
@pytest.mark.parametrize(
    "kind",
    [
        "truncate",
        "lose row",
        "repeat row",
        "blank row",
        "comment out row",
        "join rows",
        "split row",
        "lose column",
        "add column",
        "stray line",
        "stray cell",
    ],
)
def test_damage_never_gives_wrong_values(kind, number):
    synthetic.write_set("clean/set", 2, number=number)
    outcomes = set()

    @given(
        st.floats(0, 1, exclude_max=True),
        st.sampled_from([0, 1]),
        st.sampled_from(["nan", "inf", "oops", "1,5", "\0"]),
        st.sampled_from([1.7, 3.0, 4.5, 500]),
    )
    def check(position, member, word, q):
        path = Path(shutil.copytree("clean/set", Path(tempfile.mkdtemp(dir="."), "set")), f"set_{member:04d}.dat")
        path.write_text(damaged(path.read_text(), kind, position, word))
        try:
            values = API.member_values(pdf=path.parent, Q0=q, extrapolate=True, **KEYS)
        except InputError as error:
            outcomes.add("refused")
            assert path.name in str(error)
        else:
            np.testing.assert_array_equal(values, API.member_values(pdf="clean/set", Q0=q, **KEYS))

    check()
    assert "refused" in outcomes


def test_a_set_that_changes_is_read_again():
    synthetic.write_set("set")
    before = API.member_values(pdf="set")
    shutil.copy("set/set_0001.dat", "set/set_0002.dat")
    np.testing.assert_array_equal(API.member_values(pdf="set")[2], before[1])


def test_real_files_without_an_info_are_refused(data):
    with pytest.raises(InputError, match=r"pythia_no_info\.info"):
        API.member_values(pdf=data / "oddities/pythia_no_info")
