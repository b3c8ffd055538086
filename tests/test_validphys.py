"""validphys's example runcards, and its conversions between Monte Carlo and Hessian sets."""

import re
from pathlib import Path

import numpy as np
import pytest
import synthetic

from partonlab.api import API
from partonlab.errors import InputError

BLOCKS = ([1.0, 2.0, 3.0, 4.5], [4.5, 10.0, 100.0, 1000.0, 20000.0])
CODES = (-4, -3, -2, -1, 21, 1, 2, 3, 4)
# Each example, with the number of figures and of tables or sets that it makes of one flavour.
EXAMPLES = {
    "asy_exponents_plots": (2, 0),
    "asy_exponents_table": (0, 1),
    "eff_exponents_plots": (2, 0),
    "hessian_2mc": (0, 1),
    "mc2hessian": (0, 1),
    "mixbandreplicas": (2, 0),
    "pdf_flavour_plot": (1, 0),
    "pdf_lumi_plots": (6, 0),
    "pdfdistanceplots": (4, 0),
    "plot_pdfs": (12, 0),
    "simple_runcard": (7, 0),
}


@pytest.fixture(scope="module")
def stand_ins(tmp_path_factory):
    """Small sets under the names of those that the examples use."""
    folder = tmp_path_factory.mktemp("stand_ins")
    shape = {"blocks": BLOCKS, "codes": CODES}
    synthetic.write_set(folder / "NNPDF40_nnlo_as_01180", 101, 1, **shape)
    synthetic.write_set(folder / "NNPDF40_nlo_as_01180", 5, 2, **shape)
    synthetic.write_set(folder / "NNPDF40_nnlo_lowprecision", 4, 3, **shape)
    synthetic.write_set(folder / "MSTW2008nlo68cl", 5, 4, ErrorType="hessian", **shape)
    return folder


@pytest.mark.parametrize("name", EXAMPLES)
def test_the_examples_run_as_they_are(name, run, reference, stand_ins, monkeypatch):
    """Only `flavours` is added, so that fewer figures are drawn."""
    monkeypatch.setenv("LHAPDF_DATA_PATH", str(stand_ins))
    text = (reference / "validphys_examples" / f"{name}.yaml").read_text()
    one_flavour = "" if name in ("hessian_2mc", "mc2hessian", "pdf_lumi_plots", "pdf_flavour_plot") else "flavours: g"
    status, printed = run(f"{text}\n{one_flavour}\n")
    assert status == 0, printed
    output = Path("output")
    others = [*output.glob("tables/*.csv"), *output.glob("sets/*/*.info")]
    assert (len(list(output.glob("figures/*.png"))), len(others)) == EXAMPLES[name]
    assert not re.search(r"<(p|h\d)\b[^>]*>title:", (output / "index.html").read_text())  # pandoc's title block
    assert len(list(stand_ins.iterdir())) == 4  # nothing was installed


def grid_values(pdf, x):
    """[member, point], for the flavours and at the scale of the conversions below."""
    values = API.member_values(pdf=pdf, xgrid=x.tolist(), flavours=[-3, -2, -1, 21, 1, 2, 3, 4], Q0=3)
    return values.reshape(len(values), -1)


def test_mc2hessian_keeps_the_leading_components_on_its_grid(run):
    synthetic.write_set("prior", 13, codes=CODES)
    keys = "pdf: prior\nQ: 3\nNeig: 4\nxmin: 1e-3\nxminlin: 0.2\nxmax: 0.8\nnplog: 3\nnplin: 2\ninstallgrid: true"
    status, printed = run(f"{keys}\nactions_: [mc2hessian]")
    assert status == 0, printed
    assert "was not installed" in Path("output/index.html").read_text()
    x = np.append(np.geomspace(1e-3, 0.2, 4)[:-1], [0.2, 0.5])
    replicas, members = grid_values("prior", x)[1:], grid_values("output/sets/prior_hessian_4", x)
    variances, vectors = np.linalg.eigh(np.cov(replicas.T))
    leading = vectors[:, -4:] * variances[-4:] @ vectors[:, -4:].T
    shifts = members[1:] - members[0]
    np.testing.assert_allclose(members[0], replicas.mean(axis=0), rtol=1e-5)
    np.testing.assert_allclose(shifts.T @ shifts, leading, atol=1e-4 * leading.max())


def test_as_many_eigenvectors_as_replicas_keep_every_uncertainty():
    synthetic.write_set("prior", 7, codes=CODES)
    written = API.mc2hessian(pdf="prior", Q=3, Neig=6, mc2hname="whole", output_path="out")
    assert Path(written) == Path("out/sets/whole").absolute()
    theirs, ours = (API.pdf_table(pdf=pdf, Q0=50, npoints=9).sigma for pdf in ("prior", written))
    np.testing.assert_allclose(ours, theirs, rtol=1e-4)


def test_watt_thorne_is_the_method_of_that_name(run):
    synthetic.write_set("source", 5, ErrorType="hessian", ErrorConfLevel=90)
    keys = "pdf: source\nmc_pdf_name: drawn\nnum_members: 7\nwatt_thorne_rnd_seed: 5"
    assert run(f"{keys}\nactions_: [write_hessian_to_mc_watt_thorne]")[0] == 0
    sampled = {"sample": "source", "method": "watt_thorne", "size": 7, "draws": "random", "seed": 5}
    written, expected = (API.member_values(pdf=pdf, npoints=5) for pdf in ("output/sets/drawn", sampled))
    np.testing.assert_allclose(written, expected, rtol=1e-5)


@pytest.mark.parametrize(
    ("action", "keys", "cause"),
    [
        ("mc2hessian", {"pdf": "hessian", "Neig": 2}, "needs a Monte Carlo set"),
        ("mc2hessian", {"pdf": "replicas", "Neig": 6}, "more than the 5 replicas"),
        ("mc2hessian", {"pdf": "replicas", "Neig": 2, "Q": 1}, "extrapolate: true"),
        ("mc2hessian", {"pdf": "replicas", "Neig": 2, "xmin": 0.2}, "xmin < xminlin"),
        ("mc2hessian", {"pdf": "replicas", "Neig": 2, "mc2hname": "../up"}, "name"),
        ("write_hessian_to_mc_watt_thorne", {"pdf": "replicas", "mc_pdf_name": "a", "num_members": 3}, "Only a Hess"),
        ("write_hessian_to_mc_watt_thorne", {"pdf": "hessian", "mc_pdf_name": "sub/a", "num_members": 3}, "name"),
    ],
)
def test_conversions_refuse_with_the_cause(action, keys, cause):
    synthetic.write_set("replicas")
    synthetic.write_set("hessian", 5, ErrorType="hessian")
    with pytest.raises(InputError, match=cause):
        getattr(API, action)(**keys, output_path="out")
    assert not list(Path().glob("out/sets/*"))
