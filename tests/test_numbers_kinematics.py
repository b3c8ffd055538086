"""The figure of the data points behind a fit."""

from pathlib import Path

import numpy as np
import pytest
import synthetic

from partonlab.api import API, InputError

POINTS = "HERA NC,0.001,10\nHERA NC,0.01,100\nBCDMS,0.5,20\n"


@pytest.mark.checks("plot_kinematic_coverage")
@pytest.mark.parametrize(
    "text",
    [
        POINTS,
        "Points of 2024\nQ² (GeV²);Data set;x\nGeV2;-;-\n10;HERA NC;0,001\n100;HERA NC;0,01\n20;BCDMS;0,5\n",
        '# x Q2 dataset\n0.001 10 "HERA NC"\n0.01 100 "HERA NC"\n0.5 20 BCDMS\n',
    ],
)
def test_each_point_is_drawn_in_its_data_set(text, shown):
    Path("points.csv").write_text(text, encoding="utf-8")
    (figure,) = shown("plot_kinematic_coverage", kinematics="points.csv").values()
    assert figure[["x", "HERA NC"]].dropna().to_numpy().tolist() == [[0.001, 10], [0.01, 100]]
    assert figure[["x", "BCDMS"]].dropna().to_numpy().tolist() == [[0.5, 20]]


@pytest.mark.parametrize("name", ["Total", "Grand total:", "HERA NC Total", "average", ""])
def test_a_row_that_sums_up_the_others_is_no_data_point(name):
    Path("points.csv").write_text(f"dataset,x,Q2\n{POINTS}{name},0.511,130\n")
    with pytest.raises(InputError, match=r"points.csv:5: .*start its line with #"):
        API.plot_kinematic_coverage(kinematics="points.csv")


def test_a_total_cross_section_is_a_data_set():
    Path("points.csv").write_text(f"{POINTS}ttbar total,0.03,30000\n")
    assert API.kinematics(kinematics="points.csv")[-1] == ("ttbar total", 0.03, 30000)


def test_many_data_sets_keep_every_point_but_not_every_name(shown):
    rows = [f"set {number},{(number + 1) / 2000},{number + 1}.0" for number in range(1500)]
    Path("points.csv").write_text("\n".join([*rows, "set 1499,0.9,2000"]))
    (figure,) = shown("plot_kinematic_coverage", kinematics="points.csv").values()
    assert len(figure.columns) == 21
    assert figure["set 1499"].dropna().tolist() == [1500, 2000]
    np.testing.assert_array_equal(np.sort(figure.iloc[:, 1:].sum(axis=1)), [*range(1, 1501), 2000])


def test_the_toys_points_are_not_shown_for_real_fits(run):
    synthetic.write_set("mine", 2)
    card = "sets: {{a: {}}}\nsection: {{pdfs: [a]}}\ntemplate_text: '{{@plot_kinematic_coverage@}}'"
    assert run(card.format("mine"))[0] == 0
    assert "gives no `kinematics` table" in Path("output/index.html").read_text(encoding="utf-8")
    assert not list(Path("output").glob("figures/*"))
    assert run(card.format("demo_a"))[0] == 0
    assert "made-up data points" in Path("output/index.html").read_text(encoding="utf-8")
