import json
from itertools import combinations

import numpy as np
import pytest
import synthetic
from scipy.optimize import minimize
from sklearn.cluster import AffinityPropagation

from partonlab.api import API, InputError
from partonlab.methods.compression import affinity, error_function, selection, weighted
from partonlab.methods.compression.selection import error_kernel
from partonlab.statistics.moments import uniform

LUMINOSITY = {"lumi_channel": "gg", "mxmin": 50, "mxmax": 900, "nbins_m": 6}
OPTIONS = {
    "affinity": {"size": 6}, "cmc": {"size": 6}, "weighted": {"size": 6}, "mc2h": {"size": 6},
    "smpdf": {"observables": [LUMINOSITY], "tolerance": 0.4},
}  # fmt: skip


def standardised(replicas, points, seed=0):
    rng = np.random.default_rng(seed)
    values = rng.gamma(4, size=(replicas, points)) @ rng.normal(size=(points, points))
    return (values - values.mean(axis=0)) / values.std(axis=0)


def kernel_of(z):
    every = np.arange(z.shape[1])
    return error_kernel(z, uniform(len(every)), 0.35 * uniform(len(every)), uniform(len(z)), 1, every, every)


def test_the_kernel_is_the_squared_error_of_a_slightly_reweighted_prior(monkeypatch):
    monkeypatch.setattr("partonlab.methods.compression.selection._SKEWNESS", 0)
    z = standardised(50, 4)
    weights = uniform(50) + 1e-6 * (np.eye(50)[3] - np.eye(50)[8])
    covariance = np.cov(z.T, aweights=weights, ddof=0)
    sigma = np.sqrt(np.diag(covariance))
    rho_error = covariance / np.outer(sigma, sigma) - np.corrcoef(z.T)
    expected = 0.35 * np.mean((weights @ z) ** 2) + np.mean((sigma - 1) ** 2) + 0.24 * np.mean(rho_error**2)
    assert weights @ kernel_of(z) @ weights == pytest.approx(expected, rel=2e-3, abs=0)


@pytest.mark.parametrize("seed", range(4))
def test_the_searches_find_the_optimum_of_a_small_problem(seed):
    kernel, rng = kernel_of(standardised(13, 5, seed)), np.random.default_rng(0)
    blocks = {subset: kernel[np.ix_(subset, subset)] for subset in combinations(range(13), 4)}
    assert tuple(selection.select_equal(kernel, 4, rng, np.zeros((13, 0)))) == min(
        blocks, key=lambda subset: blocks[subset].sum()
    )
    chosen, weights = weighted.select_weighted(kernel, 4, rng, np.zeros((13, 0)))
    solutions = (np.linalg.solve(block, np.ones(4)) for block in blocks.values())
    optimum = min(1 / solution.sum() for solution in solutions if solution.min() > 0)
    block = blocks[tuple(chosen)]
    assert weights @ block @ weights == pytest.approx(optimum, rel=1e-3)
    constraint = {"type": "eq", "fun": lambda w: w.sum() - 1}
    best = minimize(lambda w: w @ block @ w, uniform(4), bounds=[(0, 1)] * 4, constraints=constraint, tol=1e-12)
    np.testing.assert_allclose(weights, best.x, atol=1e-3)


@pytest.mark.parametrize("seed", range(3))
def test_affinity_propagation_agrees_with_scikit_learn(seed):
    rng = np.random.default_rng(seed)
    points = (rng.normal(scale=6, size=(7, 1, 3)) + rng.normal(size=(7, 30, 3))).reshape(-1, 3)
    theirs = AffinityPropagation(damping=0.9, max_iter=2000, convergence_iter=50, random_state=0).fit(points)
    exemplars, clusters = affinity.cluster(points, uniform(len(points)), None, rng)
    np.testing.assert_array_equal(exemplars, theirs.cluster_centers_indices_)
    np.testing.assert_array_equal(clusters, theirs.labels_)


def test_affinity_never_returns_an_unconverged_result(monkeypatch):
    monkeypatch.setattr(affinity, "_ATTEMPTS", ((0.9, 5),))
    with pytest.raises(InputError, match="did not converge"):
        affinity.cluster(standardised(30, 2), uniform(30), None, np.random.default_rng(0))


@pytest.mark.parametrize("distance", ["arclength", "euclidean"])
@pytest.mark.parametrize("size", [None, 2, 25, 60])
def test_affinity_weights_are_the_shares_of_the_clusters(distance, size):
    pdf = API.pdf(
        pdf={"compress": synthetic.write_set("prior", 61), "method": "affinity", "distance": distance, "size": size}
    )
    assert pdf.errors.count == (size or pdf.errors.count) > 1
    np.testing.assert_allclose(pdf.errors.weights, np.bincount(pdf.recipe.clusters) / 60)
    np.testing.assert_array_equal(pdf.recipe.clusters[pdf.recipe.copies - 1], range(pdf.errors.count))


@pytest.mark.parametrize(
    "options", [*({"method": m} | o for m, o in OPTIONS.items()), {"size": 6, "objective": "published"}], ids=str
)
def test_every_method_copes_with_an_awkward_prior(options):
    codes = (*synthetic.CODES, 4, -4, 5)
    values = synthetic.tables(41, codes=codes)
    values[..., -2], values[..., -1] = values[..., -3], 0
    values[10:20] = values[1]
    values[30] += 10 * (values[30] - values[1:].mean(axis=0))
    pdf = {"compress": synthetic.write_set("prior", values=values, codes=codes), **options}
    assert np.isfinite(API.fidelity_table(pdf=pdf, random_subsets=3).error).all()
    weights = API.replica_weights_table(pdf=pdf)
    if len(weights):
        assert (
            weights.prior_member.nunique() == 6
            and weights.weight.min() > 0
            and weights.weight.sum() == pytest.approx(1)
        )


@pytest.mark.parametrize(
    ("method", "size"), [("cmc", 1), ("cmc", 11), ("weighted", 11), ("affinity", 11), ("mc2h", 10)]
)
def test_an_impossible_size_is_refused(method, size):
    with pytest.raises(InputError, match=f"size: {size} is impossible"):
        API.pdf(pdf={"compress": synthetic.write_set("prior", 11), "method": method, "size": size})


@pytest.mark.parametrize("method", ["cmc", "weighted"])
def test_selections_beat_random_subsets_at_unseen_points(method):
    table = API.fidelity_table(pdf={"compress": synthetic.write_set("prior", 301), "method": method, "size": 40})
    table = table[table.measure.isin(["mean", "sigma", "correlation"])]
    assert (table.error < np.where(table.measure == "correlation", 0.85, 0.5) * table.random_median).all()


def test_weighted_finds_the_smallest_size_for_a_tolerance():
    prior = synthetic.write_set("prior", 201)
    loose, tight = (API.pdf(pdf={"compress": prior, "method": "weighted", "tolerance": t}) for t in (0.1, 0.03))
    assert loose.errors.count < tight.errors.count < 100
    assert API.fidelity_summary_table(pdf=tight)[["mean", "sigma"]].max(axis=None) < 0.04
    smaller = {"compress": prior, "method": "weighted", "size": tight.errors.count * 2 // 3}
    assert API.fidelity_summary_table(pdf=smaller)[["mean", "sigma"]].max(axis=None) > 0.03


def test_weighted_can_favour_observables():
    plain = {"compress": synthetic.write_set("prior", 201), "method": "weighted", "size": 10}
    table = API.prediction_fidelity_table(pdfs=[plain, plain | {"observables": [LUMINOSITY]}], observable=LUMINOSITY)
    errors = np.hypot(table["mean"], table.sigma)[[3, 7]]
    assert errors[7] < errors[3] / 2


@pytest.mark.parametrize("kind", ["replicas", "hessian", "symmhessian"])
@pytest.mark.parametrize("scaled", [True, False])
def test_mc2h_is_exact_at_the_rank_of_the_prior(kind, scaled):
    prior = synthetic.write_set("prior", 61, ErrorType=kind, ErrorConfLevel=90)
    full, cut = ({"compress": prior, "method": "mc2h", "size": size, "scaled": scaled} for size in (28, 10))
    assert API.fidelity_summary_table(pdf=full)[["mean", "sigma", "correlation"]].max(axis=None) < 1e-6
    bound = 1.5 if scaled else 1
    assert (API.pdf_table(pdf=cut).sigma <= bound * API.pdf_table(pdf=prior).sigma * (1 + 1e-6)).all()


def test_smpdf_meets_its_tolerance_on_real_predictions(data):
    grids = [data / f"grids/{name}.pineappl.lz4" for name in ("ATLAS_WP_7TEV", "ATLAS_TTB_13TEV_TOT", "LHCB_WP_7TEV")]
    sizes = {}
    for algorithm in ("minimal", "published"):
        pdf = API.pdf(
            pdf={"compress": "NNPDF30_nlo_as_0118", "method": "smpdf", "observables": grids, "algorithm": algorithm}
        )
        sizes[algorithm] = pdf.errors.count
        for grid in grids:
            reduced, prior = (API.prediction_values(observable=grid, pdf=each) for each in (pdf, "NNPDF30_nlo_as_0118"))
            assert (
                np.abs(np.linalg.norm(reduced[1:] - reduced[0], axis=0) / prior[1:].std(axis=0, ddof=1) - 1).max()
                <= 0.0501
            )
    assert sizes["minimal"] <= min(sizes["published"], 8)


def test_the_published_error_function_is_pycompressors(data, reference):
    peer = json.loads((reference / "pycompressor.json").read_text())["JAM21PDF_proton_nlo"]
    prior = API.member_values(
        pdf="JAM21PDF_proton_nlo", flavours=peer["flavours"], Q0=1.65, xgrid=error_function.X_GRID
    )
    assert error_function.ErrorFunction(prior, 100, 0)(prior[peer["members"]]) == pytest.approx(
        peer["error_function"], abs=1e-5
    )
    table = API.fidelity_summary_table(pdf={"compress": "JAM21PDF_proton_nlo", "size": 100})
    assert table["mean"].max() < 0.022 and table.sigma.max() < 0.034


def test_the_published_objective_is_minimised():
    prior = synthetic.write_set("prior", 101)
    pdfs = [{"compress": prior, "size": 15, "objective": objective} for objective in ("published", "sigma")]
    table = API.error_function_table(pdfs=pdfs)
    assert table.error_function[0] < min(table.error_function[1], table.random_median[0] / 2)


def test_meta_follows_its_prior_through_its_own_evolution():
    pdf = API.pdf(pdf={"compress": "demo_a", "method": "meta", "size": 30})
    assert pdf.domain.qmin == 8
    keys = {"Q0": 300, "xmin": 1e-4, "xmax": 0.3, "npoints": 20, "flavours": ["g", "u", "dbar", "s", "b"]}
    ours, prior = API.pdf_table(pdf=pdf, **keys), API.pdf_table(pdf="demo_a", **keys)
    np.testing.assert_allclose(ours.central, prior.central, rtol=0.01)
    np.testing.assert_allclose(ours.sigma, prior.sigma, rtol=0.15)
    np.testing.assert_allclose(API.sum_rules_table(pdf=pdf, Q0=300)["mean"], [1, 2, 1, 0, 0], atol=0.01)
    np.testing.assert_allclose(API.alphas_values(pdf=pdf, Q0=91.1876), 0.118, rtol=1e-3)


def test_weights_reach_pairs_unions_and_further_compression(fits):
    small = API.pdf(pdf={"compress": "a", "method": "weighted", "size": 20})
    keys = {"flavours": "g", "xgrid": [0.1]}
    partner = dict(zip(API.pdf(pdf="b").data_replicas(), API.member_values(pdf="b", **keys)[1:, 0, 0], strict=True))
    rows = [
        (own, partner[n], w)
        for own, n, w in zip(
            API.member_values(pdf=small, **keys)[1:, 0, 0], small.data_replicas(), small.errors.weights, strict=True
        )
        if n in partner
    ]
    matrix = np.cov(np.transpose(rows)[:2], aweights=np.transpose(rows)[2])
    assert API.s_correlation_table(pair=[small, "b"], **keys).rho[0] == pytest.approx(
        matrix[0, 1] / np.sqrt(matrix[0, 0] * matrix[1, 1])
    )
    expected = API.pdf_table(pdf=small, **keys)[["central", "sigma"]]
    for pdf in ({"combine": [small, small], "size": 4000}, {"compress": small, "method": "mc2h", "size": 19}):
        np.testing.assert_allclose(API.pdf_table(pdf=pdf, **keys)[["central", "sigma"]], expected, rtol=3e-3)
