"""META's evolution must be its prior's. The priors here are evolved by hoppet directly, with no code of partonlab's."""

import json
import subprocess
import sys

import numpy as np
import pytest
import synthetic

from partonlab.api import API, InputError

X = np.concatenate([np.geomspace(1e-5, 0.1, 30)[:-1], np.linspace(0.1, 1, 19)])
CODES = (-6, -5, -4, -3, -2, -1, 21, 1, 2, 3, 4, 5, 6)
POINTS = {"Q0": 900, "xmin": 1e-4, "xmax": 0.3, "npoints": 12}
# hoppet keeps global state, so it runs apart. Its LO evolution takes any coupling through the scale: ∫α_s d ln Q.
EVOLVE = """
import json, sys, hoppet, numpy as np
x, scales, masses, loops, coupling_loops = json.loads(sys.argv[1])
def start(loops):
    hoppet.SetPoleMassVFN(*masses)
    hoppet.StartExtended(12.0, 0.2, 1.0, 1e5, 0.05, loops, -6, hoppet.factscheme_MSbar)
    hoppet.PreEvolve(0.118, 91.1876, loops, 1.0, 5.0)
    logs = np.linspace(np.log(5), np.log(1e5), 2000)
    return logs, np.cumsum([0] + [hoppet.AlphaS(q) for q in np.exp(logs[1:])])
logs, wanted = start(coupling_loops)
alphas = [hoppet.AlphaS(q) for q in scales]
if coupling_loops != loops:
    _, own = start(loops)
    scales = np.exp(np.interp(np.interp(np.log(scales), logs, wanted), own, logs))
tables = []
for gluon, sea, valence in ((1, 1, 1), (1.03, 1, 1), (1, 1.03, 1), (1, 1, 1.03)):
    def initial(x, q):
        g, s, v = gluon * 2 * x**-0.2 * (1 - x)**5, sea * 0.2 * x**-0.15 * (1 - x)**7, valence * 3 * x**0.7 * (1 - x)**3
        c, b = (0.2 * s * (mass < 5) for mass in masses[:2])
        return [0, b, c, s / 2, s, s, g, s + v / 2, s + v, s / 2, c, b, 0]
    hoppet.CachedEvolve(initial)
    tables.append([[hoppet.Eval(each, q) if each < 1 else [0] * 13 for q in scales] for each in x])
np.savez("evolved.npz", tables=tables, alphas=alphas)
"""


def evolved_prior(flavours=5, loops=2, coupling_loops=2, **keys):
    """With all thirteen columns and a header that says six flavours, whatever it has."""
    masses = [mass if flavours >= quark else 1e9 * quark for quark, mass in ((4, 1.4), (5, 4.75), (6, 173.0))]
    blocks = (np.geomspace(5, 173, 14).tolist(), np.geomspace(173, 1500, 9).tolist())
    blocks[0][-1] = blocks[1][0] = 173.0
    scales = [*blocks[0][:-1], 173 - 1e-7, 173 + 1e-7, *blocks[1][1:]]
    job = json.dumps([X.tolist(), scales, masses, loops, coupling_loops])
    subprocess.run([sys.executable, "-c", EVOLVE, job], check=True, capture_output=True)
    evolved = np.load("evolved.npz")
    header = {
        "ErrorType": "symmhessian", "OrderQCD": loops - 1, "AlphaS_OrderQCD": coupling_loops - 1, "NumFlavors": 6,
        "MCharm": 1.4, "MBottom": 4.75, "MTop": 173.0,
        "AlphaS_Qs": [*blocks[0], *blocks[1]], "AlphaS_Vals": evolved["alphas"].tolist(),
    }  # fmt: skip
    return synthetic.write_set("prior", values=evolved["tables"], x=X, blocks=blocks, codes=CODES, **header | keys)


@pytest.mark.parametrize(("flavours", "loops"), [(3, 2), (4, 1), (6, 2)])
def test_meta_has_its_priors_flavours_and_coupling(flavours, loops):
    prior = evolved_prior(flavours, loops)
    pdf = API.pdf(pdf={"compress": prior, "method": "meta", "size": 3})
    keys = POINTS | {"flavours": ["g", "u", "sbar", "c", "b", "t"]}
    ours, expected = (API.pdf_table(pdf=each, **keys) for each in (pdf, prior))
    assert (expected.central > 0).sum() == 12 * flavours
    np.testing.assert_allclose(ours.central, expected.central, rtol=0.015)
    np.testing.assert_allclose(ours.sigma, expected.sigma, rtol=0.03)
    np.testing.assert_allclose(API.alphas_values(pdf=pdf, Q0=91.1876), 0.118, rtol=1e-3)


def test_meta_refuses_a_prior_that_does_not_evolve_as_its_header_says():
    prior = evolved_prior(loops=2, OrderQCD=0)
    with pytest.raises(InputError, match=r"META cannot evolve prior as it was evolved. With 1-loop QCD.*5 flavours"):
        API.pdf_table(pdf={"compress": prior, "method": "meta", "size": 3}, **POINTS)


def test_meta_keeps_variations_and_can_have_a_positive_centre():
    bundle = {"bundle": "demo_a", "alphas": ["demo_a_as_0117", "demo_a_as_0119"]}
    pdf = API.pdf(pdf={"compress": bundle, "method": "meta", "size": 12, "positive": True})
    ours, expected = (API.pdf_table(pdf=each, flavours=["g", "u"], **POINTS) for each in (pdf, bundle))
    np.testing.assert_allclose(ours.sigma_alphas, expected.sigma_alphas, rtol=0.02, atol=1e-5)
    np.testing.assert_allclose(API.alphas_values(pdf=pdf, Q0=91.1876)[[0, -2, -1]], [0.118, 0.117, 0.119], rtol=1e-3)
    table = API.pdf_table(pdf=pdf, Q0=10, xmin=0.1, xmax=0.9, scale="linear")
    assert (table.central >= -0.02 * table.sigma).all()
