"""The README's figures that are not times, on real sets and grids. No optimiser sees these grids."""

import json

import numpy as np
import pytest

from partonlab.api import API
from partonlab.methods.compression import error_function

JAM = "JAM21PDF_proton_nlo"
COMBINED = {"combine": ["NNPDF30_nlo_as_0118", "CT14nlo", "MMHT2014nlo68cl"], "size": 300, "accept": ["alphas"]}


def test_30_eigenvectors_keep_the_sigma_of_lhc_cross_sections_where_the_published_50_do_not(data):
    grids = [*data.glob("grids/*"), *data.glob("lhc/grids/*")]
    grids = [grid for grid in grids if not grid.name.startswith(("HERA", "H1"))]
    prior = API.pdf(pdf=COMBINED)

    def predictions(pdf):
        return np.hstack([API.prediction_values(observable=grid, pdf=pdf, extrapolate=True) for grid in grids])

    expected = predictions(prior)[1:].std(axis=0, ddof=1)
    assert len(expected) == 191

    def worst_error(**options):
        values = predictions(API.pdf(pdf={"compress": prior, "method": "mc2h", **options}))
        return np.abs(np.linalg.norm(values[1:] - values[0], axis=0) / expected - 1).max()

    assert worst_error(size=30) < 0.02
    assert worst_error(size=50, scaled=False) == pytest.approx(0.23, abs=0.01)


def test_8_shifts_stand_in_for_100_replicas_on_22_w_bins_and_their_asymmetry(data):
    grids = [data / f"lhc/grids/CMS_W{charge}_8TEV.pineappl.lz4" for charge in "PM"]
    replicas = np.hstack([API.prediction_values(pdf="NNPDF30_nlo_as_0118", observable=grid) for grid in grids])
    table = API.nuisance_table(pdf="NNPDF30_nlo_as_0118", observable=replicas)
    shifts = table.filter(like="shift_").to_numpy().T
    assert replicas.shape == (101, 22) and len(shifts) <= 8

    def with_asymmetry(values):
        plus, minus = np.split(values, 2, axis=-1)
        return np.concatenate([values, (plus - minus) / (plus + minus)], axis=-1)

    central = table.central.to_numpy()
    sigma = np.linalg.norm(with_asymmetry(central + shifts) - with_asymmetry(central), axis=0)
    np.testing.assert_allclose(sigma, with_asymmetry(replicas[1:]).std(axis=0, ddof=1), rtol=0.015)


def test_cmc_has_at_most_half_of_pycompressors_errors_of_means_sigmas_and_correlations_and_better_tails(
    data, reference
):
    peer = json.loads((reference / "pycompressor.json").read_text())[JAM]
    ours = API.pdf(pdf={"compress": JAM, "size": 100}).recipe.copies
    between = np.sqrt(error_function.X_GRID[1:] * error_function.X_GRID[:-1])
    for x, q in ((error_function.X_GRID, 1.65), (between, 100)):
        values = API.member_values(pdf=JAM, xgrid=x, Q0=q, flavours=peer["flavours"]).reshape(1007, -1)
        ratios = errors(values[ours], values[1:]) / errors(values[peer["members"]], values[1:])
        assert (ratios <= [0.5, 0.5, 0.5, 0.85, 0.9]).all()


def errors(chosen, whole):
    sigma = whole.std(axis=0, ddof=1)
    differences = (
        (chosen.mean(axis=0) - whole.mean(axis=0)) / sigma,
        chosen.std(axis=0, ddof=1) / sigma - 1,
        np.corrcoef(chosen.T) - np.corrcoef(whole.T),
        *((np.percentile(chosen, ends, 0) - np.percentile(whole, ends, 0)) / sigma for ends in ([16, 84], [2.5, 97.5])),
    )
    return np.array([np.sqrt(np.mean(difference**2)) for difference in differences])
