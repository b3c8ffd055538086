"""The numbers in the lines that open a report, and in the figures of a release."""

import numpy as np
import pytest
import synthetic

from partonlab.api import API


def test_the_comparison_gives_the_pull_and_the_ratio_of_sigmas():
    values = synthetic.tables(41, spread=0.02)
    mean = values[1:].mean(axis=0)
    first = synthetic.write_set("first", values=values)
    wider = synthetic.write_set("wider", values=1.1 * mean + 2 * (values - mean))
    keys = {"flavours": "g", "Q0": 10, "x_range": [0.01, 0.1]}
    gluon = API.member_values(pdf=first, flavours="g", Q0=10, xgrid=np.geomspace(0.01, 0.1, 40, endpoint=False))[1:, 0]
    pull = np.max(0.1 * gluon.mean(axis=0) / gluon.std(axis=0, ddof=1)) / 5**0.5
    (text,) = API.comparison_summary(pdfs=[first, wider], **keys)
    assert f"wider differs from first by at most {pull:.1f}σ" in text and "typically 2.0 times as large" in text


def test_the_summaries_of_a_measurement_and_its_update():
    prior = synthetic.write_set("prior", 3, ErrorType="symmhessian")
    table = np.array([[10.0], [11], [10]])
    near, far = ({"data": {"value": [value], "stat": 1}, "observable": table} for value in (12, 20))
    assert (
        "per point 2.00, with its uncertainty. That is agreement." in API.chi2_summary(pdf=prior, measurement=near)[0]
    )
    assert "50.00, with its uncertainty. It disagrees with data" in API.chi2_summary(pdf=prior, measurement=far)[0]
    text = API.update_summary(pdf={"update": prior, "measurements": [near], "delta_chi2": 1})
    assert "goes from 4.0 to 1.0" in text


@pytest.mark.checks("fidelity_uses_table")
def test_the_grid_of_uses():
    values = synthetic.tables(41, spread=0.02)
    mean = values[1:].mean(axis=0)
    sets = [
        synthetic.write_set(f"s{n}", values=mean + factor * (values - mean)) for n, factor in enumerate([1, 0.95, 0.7])
    ]
    keys = {"pdfs": sets[1:], "prior": sets[0]}
    grades = API.fidelity_uses_table(**keys).set_index(["set", "use"]).grade
    assert set(grades["s1"]) == {"good"} and grades["s2", "correlations"] == "good"
    assert set(grades["s2"].drop("correlations")) == {"bad"}
    assert API.compression_summary(**keys).endswith("For some uses, do not use s2.")


@pytest.mark.checks("plot_prediction_ellipses")
def test_an_ellipse_holds_68_percent_of_a_gaussian():
    from matplotlib.path import Path

    root = np.array([[3.0, 1], [0, 0.5]])
    table = np.vstack([[0, 0], root]) + np.array([100, 50])
    (figure,) = API.plot_prediction_ellipses(pdf=synthetic.write_set("s", 3, ErrorType="symmhessian"), observable=table)
    outline = Path(figure.axes[0].lines[0].get_xydata())
    draws = [100, 50] + np.random.default_rng(0).normal(size=(20_000, 2)) @ root
    assert outline.contains_points(draws).mean() == pytest.approx(0.683, abs=0.01)
