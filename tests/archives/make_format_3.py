"""Makes format-3.zip: `python tests/archives/make_format_3.py`.

Run it only until release 0.3.0 is out. From then on the file stands for the archives that users have.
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

RUNCARD = """meta: {title: Archive of format 3}
sets:
  union: {combine: [fit_a, hessian], size: 10}
  principal: {compress: union, method: mc2h, size: 3}
  after: {update: fit_a, measurements: [&measured {data: {value: [101, 31], stat: 5%}, observable: predictions.csv}]}
pair: [fit_a, fit_b]
flavours: [g, u]
npoints: 4
carry: [predictions.csv]
analysis:
  pdf: fit_a
  measurement: *measured
  observable: {id: predictions.csv, channel: SR, sample: bosons}
  workspace: {channels: [{name: SR, samples: [{name: bosons, data: [1000, 300], modifiers: []}]}]}
template: page.md
"""
TEMPLATE = """{@value(of=mean_s_correlation_table, column=mean_rho, row=g, macro=rhoGluon)@}: {@ref(to=gluon)@}.

{@plot_s_correlations(flavours=g, figure_name=gluon, caption="The *gluon*.")@}
{@pdf_table(pdf=after)@} {@write_set(pdf=principal)@}
{@analysis chi2_table@} {@analysis chi2_summary@} {@analysis write_workspace@}
"""


def write_inputs():
    synthetic.write_fit("fit_a", range(1, 9), 1)
    synthetic.write_fit("fit_b", range(2, 10), 2)
    synthetic.write_set("hessian", members=5, seed=3, ErrorType="symmhessian")


def make(target):
    with tempfile.TemporaryDirectory() as scratch, contextlib.chdir(scratch):
        Path("inputs").mkdir()
        with contextlib.chdir("inputs"):
            write_inputs()
        predictions = np.random.default_rng(0).normal([100, 30], [3, 1], (8, 2))
        rows = [f"{member},{w:.6f},{z:.6f}\n" for member, (w, z) in enumerate(predictions, 1)]
        Path("predictions.csv").write_text("member,W,Z\n" + "".join(rows))
        Path("card.yaml").write_text(RUNCARD)
        Path("page.md").write_text(TEMPLATE)
        assert main(["card.yaml", "-o", "report", "--path", "inputs", "--formats", "png", "--jobs", "1"]) == 0
        with zipfile.ZipFile(target, "w", zipfile.ZIP_DEFLATED, compresslevel=9) as archive:
            for path in sorted([*Path("inputs").rglob("*"), *Path("report").rglob("*")]):
                # A zip file has no links, so each member of a fit is stored once, in its postfit folder.
                if path.is_file() and not {"nnfit", ".partonlab"} & set(path.parts):
                    archive.writestr(zipfile.ZipInfo(path.as_posix()), path.read_bytes(), zipfile.ZIP_DEFLATED)


if __name__ == "__main__":
    make(Path(__file__).absolute().with_name("format-3.zip"))
