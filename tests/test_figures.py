"""How figures are drawn: what the runcard and the style decide, and what the reader can tell from them."""

import io
from dataclasses import replace
from pathlib import Path

import matplotlib
import numpy as np
import pandas as pd
import pytest
import synthetic
from hypothesis import given
from hypothesis import strategies as st
from matplotlib.colors import to_rgba
from matplotlib.figure import Figure
from PIL import Image

from partonlab.api import API, InputError
from partonlab.plots.axes import gaps, x_range, y_range
from partonlab.plots.colours import Palette, colours_of
from partonlab.plots.description import ColourMap, Curve, Heatmap, Panel, Plot
from partonlab.plots.figures import draw, draw_into, render, save
from partonlab.plots.options import as_panels
from partonlab.plots.series import data_points, error_band, with_ratio
from partonlab.plots.styles import default_style, read_style, styled

X = np.geomspace(1e-4, 0.8, 60)
LONG = (
    "NNPDF40_nnlo_as_01180_1000 (68% c.l. + 1σ)",
    "MSHT20nnlo_as118 with a label that is far too long for a line",
    "C",
)
BLUE, ORANGE, GREEN = map(to_rgba, ("#0072B2", "#D55E00", "#009E73"))


def bands(labels=("A", "B", "C"), **fields):
    layers = tuple(error_band(label, X, 1 + 0 * X, 0.5 + 0 * X, n, dash=n) for n, label in enumerate(labels))
    return replace(Plot("g", "$g$ at 2 GeV", "$g$: bands.", "$x$", "$xg(x)$", layers, "log"), **fields)


def drawn(description, style=""):
    return draw(description, (default_style(), style), Palette())


@pytest.fixture
def sets():
    return [synthetic.write_set(name, 6, seed) for seed, name in enumerate("abc")]


def test_panels_have_the_curves_and_numbers_of_the_single_figures_and_one_legend(sets, shown):
    keys = {"pdfs": sets[:2], "flavours": ["g", "u", "d"], "npoints": 7}
    singles = API.plot_pdfs(**keys)
    (figure,) = API.plot_pdfs(**keys, panels=3, figure_title={"u": "Up: {default}"}, ylabel="{flavour} in %")
    assert [axes.get_title() for axes in figure.axes] == ["$g$ at 1.7 GeV", "Up: $u$ at 1.7 GeV", "$d$ at 1.7 GeV"]
    assert [axes.get_ylabel() for axes in figure.axes] == ["$g$ in %", "$u$ in %", "$d$ in %"]
    assert len({axes.get_position().y0 for axes in figure.axes}) == 1
    assert [len(legend.texts) for legend in figure.legends] == [2]
    for axes, single in zip(figure.axes, singles, strict=True):
        assert np.array_equal(axes.lines[0].get_xydata(), single.axes[0].lines[0].get_xydata())
    files = shown("plot_pdfs(flavours=u)", "plot_pdfs(panels=true)", **keys)
    together = next(frame for frame in files.values() if "panel" in frame)
    up = together[together.panel == "u"].drop(columns="panel").reset_index(drop=True)
    pd.testing.assert_frame_equal(up, files["u_plot_pdfs_u"])
    assert "$g$, $u$, $d$: central values" in Path("output/index.md").read_text()


def test_a_set_keeps_its_colour_through_a_report(sets, run):
    card = "flavours: g\nnpoints: 5\ncolors: {c: magenta, cc: red}\n"
    card += "actions_: ['plot_pdfs(pdfs=[a, b])', 'plot_pdf_uncertainties(pdfs=[b, c])']"
    status, printed = run(card, "--formats", "svg")
    assert status == 0 and "`colours` names 'cc'" in printed
    (svg,) = (path.read_text() for path in Path("output/figures").glob("*uncertainties*.svg"))
    assert "#d55e00" in svg and "#ff00ff" in svg and "#0072b2" not in svg


def test_different_things_in_a_figure_never_share_a_colour():
    def colours(*plots, **palette):
        found = colours_of(plots, Palette(**palette), [BLUE, ORANGE, GREEN])
        return [found[id(layer)] for plot in plots for layer in plot.layers]

    assert colours(bands(("mean", "A")), positions={"A": 0}) == [ORANGE, BLUE]
    assert colours(bands(("A", "A", "B")), positions={"A": 0, "B": 1}) == [BLUE, GREEN, ORANGE]
    assert colours(bands(("A", "B")), positions={"A": 0, "B": 3}) == [BLUE, ORANGE]
    assert colours(bands(("A", "B")), positions={"A": 0, "B": 1}, chosen={"B": "#0072B2"}) == [ORANGE, BLUE]
    assert colours(bands(("same", "u")), bands(("same", "d"))) == [BLUE, ORANGE, BLUE, GREEN]


def test_figures_go_into_the_users_axes(sets):
    figure = Figure()
    axes = figure.subplots(1, 3)
    used = API.plot_pdfs(pdfs=sets[:2], flavours=["g", "u"], npoints=5, ax=axes, colours={"b": "red"})
    assert used == list(axes[:2]) and not axes[2].lines
    assert axes[1].get_title() == "$u$ at 1.7 GeV" and len(axes[0].get_legend().texts) == 2
    assert {to_rgba(line.get_color()) for line in axes[1].lines} == {BLUE, to_rgba("red")}
    assert axes[0].xaxis.label.get_fontsize() == matplotlib.rcParams["font.size"]
    with pytest.raises(InputError, match="2 figures to draw, but `ax` has only 1"):
        API.plot_pdfs(pdfs=sets[:1], flavours=["g", "u"], npoints=5, ax=axes[2])
    draw_into(axes[2], [with_ratio(bands(), 2 + 0 * X, "Ratio")], (default_style(),), Palette())
    assert figure.axes[-1].get_ylabel() == "Ratio" and (figure.axes[-1].lines[1].get_ydata() == 0.5).all()


def test_a_ratio_panel_divides_curves_and_data_and_only_adds_columns():
    x, unit = np.array([1.0, 2.0]), np.array([-2.0, -4.0])
    layers = (error_band("T", x, unit, np.ones(2), 0), data_points("D", x, 2 * unit, (np.ones(2), 2 * np.ones(2))))
    plot = Plot("", "", "", "", "", layers)
    alone, both = (pd.read_csv(io.BytesIO(p.numbers())) for p in (plot, with_ratio(plot, unit, "")))
    pd.testing.assert_frame_equal(both[alone.columns], alone)
    assert both.iloc[0, len(alone.columns) :].tolist() == [1, 0.5, 1.5, 2, 1, 2.5]


def test_a_colour_map_has_real_axes_and_contours():
    x, y = np.linspace(-2, 2, 41), np.geomspace(10, 1000, 30)
    chart = ColourMap("", "", "", "y", "m", x, y, x[None] + np.log10(y)[:, None], yscale="log", contours=(2, 99))
    axes = drawn(chart).axes[0]
    assert (axes.get_xlim(), axes.get_ylim(), axes.get_yscale()) == ((-2, 2), (10, 1000), "log")
    (contour,) = axes.collections[-1].get_paths()
    assert contour.vertices[:, 0] + np.log10(contour.vertices[:, 1]) == pytest.approx(2, abs=0.01)
    cells = pd.read_csv(io.BytesIO(chart.numbers()))
    assert cells.value.to_numpy() == pytest.approx(cells.x + np.log10(cells.y), abs=1e-6)


def test_the_style_governs_sizes_ticks_and_the_legend():
    style = "font.size: 24\nfigure.figsize: 9, 7\nlegend.loc: upper left\nxtick.minor.visible: True\n"
    usual, large = drawn(bands()), drawn(bands(), style + "ytick.minor.visible: True")

    def sizes(figure, legend):
        axes = figure.axes[0]
        texts = (axes.title, axes.xaxis.label, axes.get_xticklabels()[0], axes.get_yticklabels()[0], legend.texts[0])
        return np.array([text.get_fontsize() for text in texts])

    axes = large.axes[0]
    assert sizes(large, axes.get_legend()) == pytest.approx(2 * sizes(usual, usual.legends[0]))
    assert tuple(large.get_size_inches()) == (9, 7) and not large.legends
    legend = axes.get_legend().get_window_extent().transformed(axes.transAxes.inverted())
    assert 0 < legend.x0 < 0.1 and 0.9 < legend.y1 < 1
    assert len(axes.xaxis.get_minorticklocs()) > 20 and len(axes.yaxis.get_minorticklocs()) > 5
    assert not len(usual.axes[0].xaxis.get_minorticklocs())


CROWDED = {
    "plot": with_ratio(
        bands(LONG, title="W" * 50, ylabel=f"Ratio to {LONG[0]}", stamp="toy fits"), 1e-7 + 0 * X, "Ratio"
    ),
    "panels": as_panels([bands(LONG)] * 3, title="Above all"),
    "matrix": Heatmap("", LONG[0], "", "a", "b", np.eye(12), X[:1], tuple(f"flavour {n}" for n in range(12))),
}


@pytest.mark.parametrize(("kind", "style"), [*((kind, "paper") for kind in CROWDED), ("plot", "seaborn-v0_8-poster")])
def test_no_text_is_cut_off_or_runs_into_the_legend(kind, style):
    figure = drawn(CROWDED[kind], read_style(style))
    if style == "paper":
        assert figure.get_figwidth() == pytest.approx(6.78 if kind == "panels" else 3.39)
    with styled(figure.styles):  # as when it is saved
        figure.set_dpi(300)
        whole = figure.get_tightbbox()
        assert min(whole.p0) >= 0 and (whole.p1 <= figure.get_size_inches()).all()
        for legend in figure.legends:
            assert all(legend.get_window_extent().y1 <= axes.get_tightbbox().y0 for axes in figure.axes)


def test_pdf_files_for_a_paper_embed_truetype_and_do_not_depend_on_earlier_figures():
    paper = read_style("paper")
    figure = drawn(bands(), paper)
    first = save(figure, "pdf")
    save(drawn(bands(("Ж",)), paper), "pdf")
    assert save(drawn(bands(), paper), "pdf") == first
    by_the_user = io.BytesIO()
    figure.savefig(by_the_user, format="pdf")
    for file in (first, by_the_user.getvalue()):
        assert b"/FontFile2" in file and b"/Type3" not in file


def test_a_missing_character_or_font_is_reported_once(sets, run):
    Path("my.mplstyle").write_text("font.family: No Such Font")
    card = "pdf: {id: a, label: 中 σ○}\nflavours: [g, u]\nnpoints: 5\nactions_: [plot_pdfs]"
    status, printed = run(card, "--style", "my.mplstyle")
    assert status == 0 and printed.count("font has no") == printed.count("'中'") == printed.count("No Such Font") == 1


def test_bands_differ_without_colour():
    figure = drawn(bands(), "axes.prop_cycle: cycler('color', ['0.3', '0.31', '0.32'])\nlines.linewidth: 0")
    areas = figure.axes[0].collections
    patches = []
    for shown in areas:
        for area in areas:
            area.set_visible(area is shown)
        picture = np.asarray(Image.open(io.BytesIO(save(figure, "png"))).convert("L"), float)
        patches.append(picture[120:200, 250:450].ravel())
    for n, patch in enumerate(patches):
        assert all(np.mean(np.abs(patch - other) > 25) > 0.1 for other in patches[:n])


def test_a_ratio_has_a_gap_at_a_zero_of_its_denominator_and_keeps_its_numbers():
    unit = np.log(X / 0.01)
    plot = bands(layers=(Curve("A", X, (unit + 0.2) / unit, denominator=unit),), frame_middle=True)
    axes = drawn(plot).axes[0]
    hidden = X[np.isnan(axes.lines[0].get_ydata())]
    assert 0.004 < hidden.min() < 0.01 < hidden.max() < 0.025
    assert 0.6 < axes.get_ylim()[0] < 0.92 and 1.08 < axes.get_ylim()[1] < 1.4
    block = render(plot, "", (default_style(),), [], Palette())
    assert pd.read_csv(io.BytesIO(block.files["csv"])).A.to_numpy() == pytest.approx(1 + 0.2 / unit)
    assert "crosses zero" in block.caption


@given(st.lists(st.floats(-1e6, 1e6).filter(bool), min_size=2, max_size=12))
def test_no_line_crosses_a_zero_of_the_denominator(values):
    unit = np.array(values)
    kept = ~gaps(Curve("", np.arange(len(unit), dtype=float), unit, denominator=unit))
    crosses = np.diff(np.sign(unit)) != 0
    assert not (kept[1:] & kept[:-1] & crosses).any()
    assert crosses.any() or kept.all()


@given(st.lists(st.floats(-1e6, 1e6), min_size=1, max_size=9), st.booleans(), st.sampled_from([None, 0]))
def test_no_point_sits_on_the_frame(values, frame_middle, ymin):
    y = np.array(values)
    plot = Plot("", "", "", "", "", (Curve("", y, y, style="points"),), ymin=ymin, frame_middle=frame_middle)
    for low, high in (x_range(plot, "linear", 0), y_range(plot.panels[0], "linear", 0)):
        assert low + 0.03 * (high - low) <= y.min() and y.max() <= high - 0.03 * (high - low)


@pytest.mark.parametrize("limits", [(-1e100, 1e100), (1e90, None), (None, -5), (0, 1e-90), (1, 1 + 1e-8)])
def test_extreme_limits_are_obeyed(limits):
    figure = drawn(bands(asked=limits))
    assert save(figure, "png")
    low, high = figure.axes[0].get_ylim()
    assert low < high and all(asked in (None, found) for asked, found in zip(limits, (low, high), strict=True))
    low, high = y_range(Panel("", bands().layers, yscale="log", asked=limits), "log", 0.05)
    assert 0 < low < high


@pytest.mark.parametrize(
    ("keys", "style", "message"),
    [
        ("ymin: -1e308\nymax: 1e308", "", "`ymin` must be a number above -1e+100"),
        ("ymin: 1\nymax: 1.0000000000001", "", "too close together"),
        ("colours:\n  a: #ff0000", "", "in quotes"),
        ("panels: 0", "", "true, false, or a number of columns"),
        ("", "axes.prop_cycle: cycler('color', [])", "`axes.prop_cycle` is empty"),
        ("", "savefig.dpi: 1e6", "`savefig.dpi` times"),
        ("", "image.cmap: virdis", "viridis"),
    ],
)
def test_what_cannot_be_drawn_is_refused(keys, style, message, sets, run):
    Path("my.mplstyle").write_text(style)
    status, printed = run(f"pdf: a\n{keys}\nactions_: [plot_pdfs]", "--style", "my.mplstyle")
    assert status != 0 and message in printed


def test_the_caption_of_panels_says_each_thing_once():
    captions = [f"{flavour}: {what} (Eq. 2). Errors are 1σ." for what in ("means", "widths") for flavour in "ud"]
    joint = as_panels([bands(caption=caption) for caption in captions]).caption
    assert joint == "u, d: means (Eq. 2); widths (Eq. 2). Errors are 1σ."
