"""The pages, in a real browser, and users' text within them."""

import csv
import gzip
import re
from pathlib import Path

import pandas as pd
import pytest
from markdown_it import MarkdownIt
from playwright.sync_api import sync_playwright

from partonlab.api import API
from partonlab.report.blocks import Report
from partonlab.report.front_matter import report_of

HOSTILE = (
    r"$\alpha_s$ 50% <low> <img src=x onerror=alert(1)> [a](http://localhost/) *b* | $\text{<script>}$ $\nope$ _c_"
)
CARD = rf"""meta: {{title: '{HOSTILE}', author: </title><script>alert(1)</script>}}
pairs:
  - {{fits: [a, b], label: '{HOSTILE}'}}
  - {{fits: [b, a], label: '=HYPERLINK("x")'}}
odd: [{{name: ../../outside}}]
flavours: [g, u]
template_text: |
  # Head {{#chosen}}
  $x^{{{{2}}}}$ and $$\frac{{a}}{{b}}$$ at $Q = {{@Q0@}}$; {{{{ 7*7 }}}} {{% raw %}}

  <script>document.title = "ran"</script><iframe src="http://localhost:1/"></iframe><link rel=stylesheet href=x.css>
  <a href="javascript:alert(1)" title="{{@pairing_table@}}" style="background:url(x)">link</a> ![picture](http://localhost:1/p.png)

  {{@with pairs@}}
  ## {{@pair@}}
  {{@endwith@}}
  {{@odd name@}}
  {{@plot_s_correlations@}}
  {{@pairing_table@}}
  {{@odd::pairs s_correlation_table(npoints=900)@}}
  {{@odd::pairs s_correlation_matrix_table(npoints=12)@}}
"""


@pytest.fixture
def report(fits, run):
    assert run(CARD)[0] == 0
    return Path("output")


@pytest.fixture
def page(report, chromium):
    """The page by itself, as if it had been mailed."""
    Path("mailed").mkdir()
    url = (report / "index.html").rename("mailed/index.html").absolute().as_uri()
    with sync_playwright() as playwright:
        flags = ["--disable-background-networking", "--disable-component-update", "--disable-sync", "--disable-quic"]
        page = playwright.chromium.launch(executable_path=chromium, args=flags).new_context(offline=True).new_page()
        events = []
        page.on("request", lambda request: request.url.startswith((url, "data:")) or events.append(request.url))
        page.on("console", lambda message: events.append(message.text))
        page.on("dialog", lambda dialog: events.append(dialog.message))
        page.goto(url)
        yield page
        assert events == []


def test_the_page_stands_alone_and_text_stays_text(page):
    assert page.locator("script, iframe, low, [onerror], [href^=javascript], main [style*=url]").count() == 0
    assert page.eval_on_selector_all("img", "all => all.map(image => image.naturalWidth > 500)") == [True, True]
    assert page.title() == HOSTILE
    for place in (".title", "h2", "td", "nav li.depth1"):
        element = page.locator(place).first
        assert "50% <low> <img src=x onerror=alert(1)> [a](http://localhost/) *b* |" in element.inner_text()
        assert element.locator("msub").count() == 1
    assert "{{ 7*7 }} {% raw %}" in page.inner_text("main") and page.locator("#chosen").inner_text() == "Head"
    assert page.locator("main msup").count() == 1 and page.locator("main mn", has_text="1.7").count() == 1
    above, below = (page.locator("mfrac > *").nth(n).bounding_box() for n in (0, 1))
    assert above["y"] < below["y"]
    assert page.eval_on_selector_all("a[href^='#']", "all => all.every(a => document.getElementById(a.hash.slice(1)))")


def test_figures_enlarge_and_downloads_are_the_files(page):
    image = page.locator("figure img").first
    width = image.bounding_box()["width"]
    assert image.bounding_box()["y"] == page.locator("figure img").nth(1).bounding_box()["y"]
    image.click()
    assert image.bounding_box()["width"] > 1.5 * width
    page.mouse.click(300, 300)
    assert image.bounding_box()["width"] == width
    links = page.locator("figure a[download]").all()
    assert len(links) == len(list(Path("output").glob("[tf]*/*.csv"))) + 1  # pairing_table is asked for twice
    for link in links[:1] + links[-2:]:
        with page.expect_download() as download:
            link.click()
        content, name = Path(download.value.path()).read_bytes(), link.get_attribute("data-file")
        assert (gzip.decompress(content) if name.endswith(".gz") else content) == Path(
            "output", name.removesuffix(".gz")
        ).read_bytes()


def test_the_page_fits_a_laptop_and_a_phone_and_prints(page):
    page.set_viewport_size({"width": 1200, "height": 700})
    assert page.eval_on_selector_all("html, .scroll", "all => all.every(box => box.scrollWidth <= box.clientWidth)")
    page.set_viewport_size({"width": 360, "height": 700})
    assert page.evaluate("document.documentElement.scrollWidth") <= 360
    assert page.locator("figure img").first.bounding_box()["width"] > 300
    page.emulate_media(media="print")
    assert page.eval_on_selector_all(".scroll", "all => all.every(box => box.scrollHeight <= box.clientHeight)")


def test_markdown_links_to_its_figures_and_escapes_labels(report):
    rendered = (
        MarkdownIt("commonmark")
        .enable("table")
        .render((report / "index.md").read_text().partition("<script>document")[0])
    )
    assert not re.search("<(low|img|script|em|a href)", rendered) and "50% &lt;low&gt;" in rendered
    targets = re.findall(r"\]\(((?:figures|tables)/[^)]+)\)", (report / "index.md").read_text())
    assert len(targets) > 6 and all((report / target).is_file() for target in targets)


def test_no_label_becomes_a_formula_or_a_path(report):
    for path in report.glob("[tf]*/*.csv"):
        with path.open(encoding="utf-8") as file:
            assert not any(cell.startswith("=") for row in csv.reader(file) for cell in row)
    assert "'=HYPERLINK" in (report / "tables/pairing_table.csv").read_text()
    assert {path.name for path in Path().iterdir()} == {"a", "b", "card.yaml", "output"}


@pytest.mark.parametrize(
    ("label", "drawn"), [(r"$\alpha_s$ 50% <low>",) * 2, ("_first", "_first"), (r"$\nope$ $5", r"\$\nope\$ \$5")]
)
def test_labels_show_in_figures(label, drawn, fits):
    (figure,) = API.plot_s_correlations(pair={"fits": fits, "label": label}, flavours="g")
    assert [text.get_text() for text in figure.legends[0].texts] == [drawn]
    assert figure._repr_png_().startswith(b"\x89PNG")


def test_a_figures_numbers_are_its_tables(fits, run):
    assert run("pair: [a, b]\nflavours: g\nactions_: [plot_s_correlations, s_correlation_table]")[0] == 0
    drawn, table = (
        pd.read_csv("output/figures/plot_s_correlations_g.csv"),
        pd.read_csv("output/tables/s_correlation_table.csv"),
    )
    expected = [table.x, table.rho, table.rho - 2 * table.rho_error, table.rho + 2 * table.rho_error]
    assert pytest.approx(pd.concat(expected, axis=1).to_numpy().T, rel=1e-7) == drawn.to_numpy().T


def test_a_templates_title_block_describes_the_page():
    head = "---\ntitle: Own\nauthor: [A, B]\nkeywords: [x]\n---\nText"
    assert report_of({}, [head]) == Report("Own", ["A, B"], ["Text"])
    assert report_of({"title": "Mine", "author": "Me"}, [head]) == Report("Mine", ["Me"], ["Text"])
    between_rules = "---\nNote: this is: prose\n---\n"
    assert report_of({}, [between_rules]).blocks == [between_rules]
