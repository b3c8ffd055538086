"""The list of quantities, and the Hessian directions that are fitted to it."""

from pathlib import Path

import numpy as np
import pytest
import synthetic
import yaml
from scipy.optimize import approx_fprime

from partonlab.api import API, InputError
from partonlab.methods.compression import fidelity
from partonlab.methods.compression.eigenvectors import Components, _loss, best_rotated, fitted_directions
from partonlab.methods.compression.families import Family
from partonlab.methods.compression.quantities import (
    CHECKED,
    FITTED,
    JUDGED_SCALES,
    JUDGED_SQRTS,
    fitted_quantities,
    for_judging,
    for_optimisers,
)

GG = {"lumi_channel": "gg", "mxmin": 50, "mxmax": 900, "nbins_m": 6}
EVERY_FAMILY = [Family.FLAVOURS, Family.COMBINATIONS, Family.LUMINOSITIES, Family.SHAPES, Family.DIS, Family.DRELL_YAN]


def mc2h(prior, **options):
    return API.pdf(pdf={"compress": prior, "method": "mc2h", **options})


def gentle(name, members=41, codes=synthetic.CODES, blocks=synthetic.BLOCKS, **keys):
    """A prior with errors of a few percent."""
    values = synthetic.tables(members, codes=codes, blocks=blocks, spread=0.02)
    return synthetic.write_set(name, values=values, codes=codes, blocks=blocks, **keys)


@pytest.mark.parametrize(
    ("keys", "families"),
    [
        ({"Particle": 211}, EVERY_FAMILY[:2]),
        ({"Particle": 1000822080}, EVERY_FAMILY[:4]),
        ({"blocks": ([1.65, 1.7],)}, EVERY_FAMILY[:2]),
        ({"blocks": ([1.5, 10.0, 100.0, 316.0],)}, EVERY_FAMILY),
        ({"codes": (*synthetic.CODES, 22)}, EVERY_FAMILY),
        ({"codes": (908, 909)}, EVERY_FAMILY[:1]),
        ({"AlphaS_Type": None, "AlphaS_Qs": None, "AlphaS_Vals": None, "AlphaS_MZ": None}, EVERY_FAMILY),
    ],
    ids=["pion", "lead", "one scale", "ends early", "photon", "structure functions", "no coupling"],
)
def test_the_list_follows_what_a_set_has(keys, families):
    pdf = mc2h(gentle("prior", 13, **keys), size=7)
    judgement = fidelity.judge(pdf, pdf.sources[0])
    assert judgement.quantities.families == fitted_quantities(pdf.definition, True).families == families
    assert np.abs(judgement.sigma_errors).mean() < 0.05
    names = {block.name for block in judgement.quantities.blocks if block.kept.any()}
    assert (r"the total $\gamma\gamma$ luminosity" in names) == (22 in keys.get("codes", ()))


def test_the_report_and_the_optimisers_share_no_point():
    pdf = mc2h(gentle("prior", 5), size=2)
    judged = for_judging(pdf, pdf.domain, JUDGED_SCALES, JUDGED_SQRTS)

    def x_of(points):
        return np.concatenate([each.x for each in (*points.slices, *points.collisions)])

    for points in (FITTED, CHECKED):
        seen = x_of(for_optimisers(pdf.definition, points))
        assert np.abs(np.log(x_of(judged)[:, None] / seen)).min() > 1e-7


def test_the_options_narrow_the_list():
    pdf = mc2h(gentle("prior"), size=4, flavours=["g", "d/u"], xmin=1e-3, xmax=0.3, Q0=3)
    points = for_optimisers(pdf.definition)
    assert points.beam == (21,) and min(each.q for each in points.slices) == 3
    assert all(min(each.x) >= 1e-3 and max(each.x) <= 0.3 for each in (*points.slices, *points.collisions))
    with pytest.raises(InputError, match="no uncertainty in the flavours"):
        API.pdf_table(pdf=mc2h("prior", size=2, scaled=False, flavours=["u/t"]))


def test_a_ratio_whose_denominator_nears_zero_is_left_out():
    values = synthetic.tables(41, spread=0.02)
    values[..., 1] *= 1 + np.random.default_rng(0).normal(size=(41, 1, 1))  # ū, known to 100%
    quantities = fitted_quantities(mc2h(synthetic.write_set("prior", values=values), size=3).definition, False)
    kept = {block.name: block.kept.any() for block in quantities.blocks}
    assert kept["$d/u$"] and not kept[r"$\bar{d}/\bar{u}$"] and quantities.left_out > 0


def unit_columns(rng, deviations, count):
    z = rng.normal(size=(deviations, count)) * 0.8 ** np.arange(deviations)[:, None]
    return (z / np.linalg.norm(z, axis=0)).astype(np.float32)


def test_the_loss_is_its_formula_and_has_its_gradient():
    rng = np.random.default_rng(0)
    z = unit_columns(rng, 6, 30)
    weights = rng.dirichlet(np.ones(30))
    components = Components.of(z, weights)

    def formula(flat):
        rows = flat.reshape(3, 6)
        images = rows @ components.axes @ z
        errors = np.linalg.norm(images, axis=0) - 1
        squares = np.linalg.svd(rows, compute_uv=False) ** 2
        covariance = weights @ (images.T @ images - z.T @ z) ** 2 @ weights
        bounds = 1e-4 * np.mean((squares - 1) ** 2) + (0.01 + 30 * 0.05**4) * np.sum(
            np.maximum(squares - 1.5**2, 0) ** 2
        )
        return weights @ (errors**2 + 8 * errors**4 / (errors**2 + 0.05**2)) + 0.15 * covariance + bounds

    rows = np.eye(3, 6) + 0.4 * rng.normal(size=(3, 6))
    loss, gradient = _loss(rows, components.quantities, components.weights, components.variances, 0.05)
    assert loss == pytest.approx(formula(rows.ravel()), rel=1e-5)
    np.testing.assert_allclose(gradient.ravel(), approx_fprime(rows.ravel(), formula), rtol=1e-3, atol=1e-3)


@pytest.mark.parametrize(("deviations", "count"), [(20, 200), (700, 20)])
@pytest.mark.parametrize("size", [1, 6])
def test_fitted_directions_beat_principal_components_within_the_stretch(deviations, count, size):
    z = unit_columns(np.random.default_rng(size), deviations, count)
    directions = fitted_directions(Components.of(z, np.full(count, 1 / count)), size)
    cut = np.linalg.svd(z)[0][:, :size].T
    ours, plain = (np.linalg.norm(np.linalg.norm(rows @ z, axis=0) - 1) for rows in (directions, cut))
    assert ours < 0.9 * plain and np.linalg.norm(directions, 2) <= 1.5 + 1e-6


def test_turning_mends_products_and_changes_no_covariance():
    rng = np.random.default_rng(0)
    first, second = 0.1 * rng.normal(size=(2, 6, 4))

    def products(steps):
        return (1 + steps @ first) * (1 + steps @ second) - 1

    sigma = products(rng.normal(size=(100_000, 6))).std(axis=0)
    directions = best_rotated(np.eye(6), np.full(4, 0.25), lambda steps: products(steps) / sigma)
    before, after = (
        np.abs(np.linalg.norm(products(rows), axis=0) / sigma - 1).max() for rows in (np.eye(6), directions)
    )
    assert after < 0.002 and before > 0.03
    np.testing.assert_allclose(directions.T @ directions, np.eye(6), atol=1e-12)


def test_a_tolerance_gives_a_set_that_meets_it_and_says_so_in_its_header():
    prior = gentle("prior")
    loose, tight = (mc2h(prior, tolerance=tolerance) for tolerance in (0.2, 0.04))
    assert loose.errors.count < tight.errors.count < 28
    keys = {"flavours": ["g", "u", "sbar", "dbar-ubar"], "Q0": 20, "xmin": 1e-4, "xmax": 0.5}
    errors = np.abs(API.pdf_table(pdf=tight, **keys).sigma / API.pdf_table(pdf=prior, **keys).sigma - 1)
    assert errors.max() < 0.04

    info = yaml.safe_load(Path(API.write_set(pdf=loose, set_name="loose"), "loose.info").read_text())
    row = API.fidelity_by_family_table(pdf=loose).iloc[0]
    for family in EVERY_FAMILY:
        assert info[f"WorstSigmaError{family.value.title().replace('_', '')}"] == pytest.approx(
            row[f"{family.value}_worst"], abs=1e-4
        )
    members, whole = (API.member_values(pdf=pdf, **keys).reshape(-1, 800) for pdf in (loose, prior))
    deviations = (whole[1:] - whole[1:].mean(axis=0)) / 39**0.5
    directions = np.linalg.lstsq(deviations.T, (members[1:] - members[0]).T, rcond=1e-6)[0]
    assert 1 < np.linalg.norm(directions, 2) <= info["LargestStretch"] + 1e-3 <= 1.502


@pytest.mark.parametrize(("method", "size"), [("mc2h", 3), ("cmc", 12)])
def test_observables_are_favoured(method, size):
    plain = {"compress": gentle("prior", 101), "method": method, "size": size}
    table = API.fidelity_by_family_table(pdfs=[plain, plain | {"observables": [GG]}], observables=[GG])
    assert table.observables_rms[1] < table.observables_rms[0] / 2
    assert table.attrs["caption"].count(f"Only the observables were seen, in making {table.set[1]}.") == 1


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"method": "mc2h"}, "either a `size` or a `tolerance`"),
        ({"method": "mc2h", "size": 3, "tolerance": 0.1}, "either a `size` or a `tolerance`"),
        ({"method": "mc2h", "tolerance": 0.1, "scaled": False}, "takes a `size`"),
        ({"size": 3, "objective": "published", "observables": [GG]}, "knows no `observables`"),
    ],
)
def test_options_that_contradict_each_other_are_refused(options, message):
    with pytest.raises(InputError, match=message):
        API.pdf(pdf={"compress": gentle("prior", 9), **options})
