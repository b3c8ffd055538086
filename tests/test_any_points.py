"""`xfxQ` and event weights, against LHAPDF."""

import tracemalloc

import numpy as np
import pandas as pd
import pytest
import synthetic

from partonlab.api import API, InputError


def scattered(pdf, count=300):
    """With the knots' ends, thresholds, and a flavour that the set lacks."""
    rng = np.random.default_rng(0)
    domain = pdf.domain
    x = np.exp(rng.uniform(np.log(domain.xmin), 0, count))
    q = np.exp(rng.uniform(np.log(domain.qmin), np.log(domain.qmax), count))
    x[:2] = domain.xmin, 1
    q[:4] = domain.qmax, domain.qmin, 4.5, 4.75
    return rng.choice([*pdf.flavours, 0, 6], count), x, q


def by_lhapdf(library, codes, x, q):
    return np.array([list(map(each.xfxQ, codes.tolist(), x, q)) for each in library.mkPDFs()])


@pytest.mark.parametrize("positive", [0, 1, 2])
def test_values_are_lhapdf_s(positive, lhapdf_set):
    values = synthetic.tables(6, spread=0.6) - 0.3
    folder = synthetic.write_set(f"scattered{positive}", values=values, ForcePositive=positive)
    pdf = API.pdf(pdf=folder)
    codes, x, q = scattered(pdf)
    x[5], q[6] = pdf.domain.xmin / 3, 2 * pdf.domain.qmax
    expected = by_lhapdf(lhapdf_set(folder), codes, x, q)
    is_present = codes != 6
    found = pdf.xfxQ(codes, x, q, extrapolate=True)
    np.testing.assert_allclose(found[:, is_present], expected[:, is_present], rtol=1e-10, atol=1e-13)
    assert not found[:, ~is_present].any()
    with pytest.raises(InputError, match="range of"):
        pdf.xfxQ(codes, x, q)


@pytest.mark.parametrize("name", ["NNPDF30_nlo_as_0118", "CT14nlo", "MMHT2014nlo68cl"])
def test_real_sets_are_lhapdf_s(name, data, lhapdf_set):
    pdf = API.pdf(pdf=name)
    points = scattered(pdf)
    np.testing.assert_allclose(pdf.xfxQ(*points), by_lhapdf(lhapdf_set(data / name), *points), rtol=1e-10, atol=1e-13)


@pytest.mark.parametrize(
    "definition",
    [
        {"sample": "h", "size": 9},
        {"sample": "h", "size": 9, "method": "lognormal"},
        {"combine": ["h", "r"], "size": 12},
        {"compress": "r", "size": 4},
        {"compress": "r", "method": "mc2h", "size": 3},
        {"combine": ["r", "other"], "method": "blue", "pairing": "member"},
    ],
)
def test_a_derived_set_is_the_same_as_at_one_scale(definition):
    synthetic.write_set("h", 5, x=np.geomspace(1e-5, 1, 11), ErrorType="hessian", ForcePositive=1)
    synthetic.write_set("r", values=synthetic.tables(13, spread=0.6), ForcePositive=1)
    synthetic.write_set("other", 13, 1)
    pdf = API.pdf(pdf=definition)
    x = np.geomspace(2e-5, 0.9, 7)
    for q in (1.7, 4.5, 33):
        np.testing.assert_allclose(pdf.xfxQ(2, x, q), pdf.values([2], x, q)[:, 0], rtol=1e-10, atol=1e-13)


def test_memory_beside_the_result_does_not_grow():
    pdf = API.pdf(pdf=synthetic.write_set("s", 101))
    extra = []
    for count in (50_000, 400_000):
        points = scattered(pdf, count)
        tracemalloc.start()
        size = pdf.xfxQ(*points).nbytes
        extra.append(tracemalloc.get_traced_memory()[1] - size)
        tracemalloc.stop()
    assert extra[1] < extra[0] + 0.1 * size


def test_event_weights(lhapdf_set):
    new, old = synthetic.write_set("new_weights", 4, 1), synthetic.write_set("old_weights", 3, 2)
    events = pd.DataFrame({"id1": [21, 2], "id2": [0, -1], "x1": [0.1, 0.02], "x2": [0.003, 0.4], "Q": [91, 7]})

    def product(member):
        pairs = events.itertuples()
        return np.array(
            [member.xfxQ(e.id1, e.x1, e.Q) * member.xfxQ(e.id2, e.x2, e.Q) * member.alphasQ(e.Q) ** 2 for e in pairs]
        )

    expected = np.array(list(map(product, lhapdf_set(new).mkPDFs()))) / product(lhapdf_set(old).mkPDF(0))
    found = API.event_weights(pdf=new, generated_with=old, events=events, alphas_power=2)
    np.testing.assert_allclose(found, expected, rtol=1e-10)
    with pytest.raises(InputError, match="row 1, counted from 0"):
        API.event_weights(pdf=new, generated_with=old, events=events.assign(Q=[91, 1e9]))
