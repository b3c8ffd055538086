"""Where a set is negative, on a set whose strange quark crosses zero at a known x."""

from pathlib import Path

import numpy as np
import pytest
import synthetic

from partonlab.api import API, InputError

X = np.concatenate([np.geomspace(1e-5, 0.1, 9)[:-1], np.linspace(0.1, 1, 91)])
OFFSETS = np.array([0, -0.2, -0.1, 0.1, 0.2])  # member 0 first
SIGMA = OFFSETS[1:].std(ddof=1)


def write_crossing(name="crossing", **keys):
    """s is 0.505 − x plus each member's offset; every other parton is positive."""
    values = synthetic.tables(5, x=X, spread=0.02)
    values[..., -1] = (0.505 - X[:, None]) + OFFSETS[:, None, None]
    return synthetic.write_set(name, values=values, x=X, **keys)


@pytest.mark.checks("positivity_table", "plot_positivity")
def test_where_the_centre_and_the_members_are_negative(shown):
    files = shown("positivity_table", "plot_positivity", pdf=write_crossing(), positivity_scales=20, sqrts=1100)
    rows = files["positivity_table"].set_index("quantity")
    found = rows.loc["s", ["Q", "negative_from", "negative_to", "lowest_pull", "lowest_at", "negative_share"]]
    np.testing.assert_allclose(found.astype(float), [20, 0.51, 0.9, -0.395 / SIGMA, 0.9, 1], rtol=1e-6)
    assert np.isnan(rows.negative_from["g"]) and rows.negative_share["g"] == 0 and len(rows) == 7 + 4

    curves = files["plot_positivity_20_GeV"].query("x >= 0.2")
    np.testing.assert_allclose(curves["$s$"], (0.505 - curves.x) / SIGMA, atol=1e-6)
    expected = (0.505 - curves.x.to_numpy() + OFFSETS[1:, None] < 0).mean(axis=0)
    np.testing.assert_allclose(curves["negative share: $s$"], expected)

    curves = files["plot_positivity_luminosities"]
    gq = {"lumi_channel": "gq", "sqrts": 1100, "mxmin": 10, "mxmax": 990, "nbins_m": 25, "scale": "linear"}
    members = API.prediction_values(pdf="crossing", observable=gq)[1:]
    pulls = members.mean(axis=0) / members.std(axis=0, ddof=1)
    np.testing.assert_allclose(
        [curves["$gq$"], curves["negative share: $gq$"]], [pulls, (members < 0).mean(axis=0)], rtol=1e-6
    )
    assert rows.lowest_pull["gq luminosity"] == pytest.approx(pulls.min()) and pulls.min() < 0


def test_weights_count_in_the_share():
    write_crossing(ErrorType="weighted_replicas", ReplicaWeights=[0.7, 0.1, 0.1, 0.1])
    (signs, *_) = API.set_signs(pdf="crossing", flavours="s", positivity_scales=20)
    assert signs.share[np.isclose(signs.points, 0.35)] == pytest.approx(0.7)


def test_the_note_names_only_what_is_negative():
    (note,) = API.positivity_notes(pdf=write_crossing(), positivity_scales=20)
    assert f"negative at 20 GeV for s (down to −{0.395 / SIGMA:.2f}σ, for s at x = 0.9)" in note
    assert API.positivity_notes(pdf=synthetic.write_set("positive", values=synthetic.tables(5, x=X), x=X)) == []
    with pytest.raises(InputError, match="outside the range"):
        API.positivity_table(pdf="crossing", positivity_scales=5000)


def test_a_report_that_writes_a_negative_set_opens_by_saying_so(run):
    assert run(f"pdf: {write_crossing()}\nset_name: copy\ntemplate_text: '# Mine\n\n  {{@write_set@}}'")[0] == 0
    page = Path("output/index.md").read_text()
    assert 0 < page.index("The central value of") < page.index("# Mine")
