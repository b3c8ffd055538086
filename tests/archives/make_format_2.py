"""Makes format-2.zip: `python tests/archives/make_format_2.py`.

Run it only until release 0.2.0 is out. From then on the file stands for the archives that users have.
"""

import contextlib
import sys
import tempfile
import zipfile
from pathlib import Path

import numpy as np

sys.path.insert(0, str(Path(__file__).parents[1]))
import synthetic

from partonlab.cli import main

RUNCARD = """meta: {title: Archive of format 2}
sets:
  union: {combine: [fit_a, hessian], size: 16}
  clusters: {compress: union, method: affinity}
  published: {compress: union, method: cmc, objective: published, size: 5}
  principal: {compress: fit_a, method: mc2h, size: 3}
  tuned: {compress: fit_a, method: smpdf, observables: [predictions.csv], tolerance: 0.1}
pair: [fit_a, fit_b]
flavours: [g, u]
npoints: 4
observable: predictions.csv
template: page.md
"""
TEMPLATE = """# At {@Q0@} GeV

{@s_correlation_table@} {@plot_s_correlations(flavours=g)@}
{@pdf_table(pdf=clusters)@} {@pdf_table(pdf=published)@} {@predictions_table(pdf=tuned)@}
{@write_set(pdf=principal, tarball=true)@} {@write_set(pdf=published)@}
"""


def write_inputs():
    synthetic.write_fit("fit_a", range(1, 9), 1)
    synthetic.write_fit("fit_b", range(2, 10), 2)
    synthetic.write_set("hessian", members=5, seed=3, ErrorType="symmhessian")
    predictions = np.random.default_rng(0).normal([100, 30], [3, 1], (8, 2))
    rows = [f"{member},{w:.6f},{z:.6f}\n" for member, (w, z) in enumerate(predictions, 1)]
    Path("predictions.csv").write_text("member,W,Z\n" + "".join(rows))


def make(target):
    with tempfile.TemporaryDirectory() as scratch, contextlib.chdir(scratch):
        Path("inputs").mkdir()
        with contextlib.chdir("inputs"):
            write_inputs()
        Path("card.yaml").write_text(RUNCARD)
        Path("page.md").write_text(TEMPLATE)
        assert main(["card.yaml", "-o", "report", "--path", "inputs", "--formats", "png", "--jobs", "1"]) == 0
        with zipfile.ZipFile(target, "w", zipfile.ZIP_DEFLATED, compresslevel=9) as archive:
            for path in sorted([*Path("inputs").rglob("*"), *Path("report").rglob("*")]):
                # A zip file has no links, so each member of a fit is stored once, in its postfit folder.
                if path.is_file() and not {"nnfit", ".partonlab"} & set(path.parts):
                    archive.writestr(zipfile.ZipInfo(path.as_posix()), path.read_bytes(), zipfile.ZIP_DEFLATED)


if __name__ == "__main__":
    make(Path(__file__).absolute().with_name("format-2.zip"))
