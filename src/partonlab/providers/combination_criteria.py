"""Whether the inputs of a combination are alike. `pdf` is a set made with `combine`."""

from collections.abc import Sequence

import numpy as np
import pandas as pd

from partonlab.arrays import defined_mean, ratio, rms
from partonlab.methods.combination import criteria
from partonlab.report.blocks import table
from partonlab.report.columns import Label
from partonlab.sets.base import PdfSet
from partonlab.sets.derived import DerivedSet
from partonlab.sets.lhapdf import info as header
from partonlab.sets.window import Points, Window
from partonlab.statistics import distances

_CRITERION_NAMES = {"MCharm": "$m_c$ (GeV)", "MBottom": "$m_b$ (GeV)", "NumFlavors": "flavours in the header"}


def _as_text(value: criteria.Value) -> str:
    if value is None:
        return "—"
    return value if isinstance(value, str) else f"{value:.10g}"


def _header_rows(sources: Sequence[PdfSet]) -> list[list[str]]:
    """For each criterion of the theory: its name, each input's value, and a verdict."""
    found = {criterion.description: criterion.values(sources) for criterion in criteria.CRITERIA.values()}
    for key in ("MCharm", "MBottom", "NumFlavors"):
        found[key] = [header.number(pdf.info, key) for pdf in sources]
    rows = []
    for name, values in found.items():
        verdict = "same" if criteria.agree(values) else "differs"
        cells = [_as_text(value) for value in values]
        rows.append([name, *cells, "not recorded" if None in values else verdict])
    schemes = [header.word(pdf.info, "FlavorScheme", "—") for pdf in sources]
    rows.append(["flavour scheme", *schemes, "same" if len(set(schemes)) == 1 else "differs"])
    rows.append(["error type", *(pdf.kind for pdf in sources), ""])
    return rows


def _agreement_rows(sources: Sequence[PdfSet], points: Points) -> list[list[str]]:
    """Whether the inputs' σ lie within a factor of two, and their central values within 2σ, of one another."""
    samples = [(pdf.errors, points.values(pdf)) for pdf in sources]
    sigmas = np.array([errors.sigma(values) for errors, values in samples])
    sizes = [float(defined_mean(share)) for share in ratio(sigmas, sigmas.mean(axis=0))]
    pulls = []
    for own in samples:
        from_others = [distances.pull(own, other) for other in samples if other is not own]
        pulls.append(rms(np.array(from_others)))

    def row(name: str, values: list[float], is_similar: bool) -> list[str]:
        return [name, *(f"{value:.2f}" for value in values), "similar" if is_similar else "differs"]

    return [
        row("σ over the inputs' mean σ", sizes, max(sizes) < 2 * min(sizes)),
        row("RMS pull from the others", pulls, max(pulls) < 2),
    ]


def combination_criteria_table(combination: DerivedSet, region: Window) -> pd.DataFrame:
    """The inputs against the criteria of section 3.1 of the correlation paper."""
    sources = combination.sources
    points = region.on([combination])
    rows = _header_rows(sources) + _agreement_rows(sources, points)
    for name in ("global data set", "functional uncertainty included"):
        rows.append([name, *("—" for _ in sources), "not recorded"])
    frame = pd.DataFrame(rows, columns=["criterion", *(pdf.label for pdf in sources), "verdict"])
    caption = f"The inputs of {combination.label} against the PDF4LHC15 criteria. σ and pulls are for {points}."
    show = [
        Label("criterion", "Criterion", _CRITERION_NAMES),
        *(Label(pdf.label, pdf.label) for pdf in sources),
        Label("verdict", "Verdict"),
    ]
    return table(frame, caption, show if frame.columns.is_unique else ())
