"""Correlations between different x."""

import pandas as pd

from partonlab.arrays import Array
from partonlab.plots.description import Heatmap
from partonlab.plots.series import flavour_heatmap
from partonlab.report.blocks import table
from partonlab.sets.base import PdfSet
from partonlab.sets.fits.pairing import Pairing
from partonlab.sets.window import Points, Window
from partonlab.statistics.correlation import correlation_matrix, paired_deviations


def _between(pair: Pairing, points: Points) -> Array:
    """[point of the first fit, point of the second]."""
    (a, b), matching = points.paired(pair)
    return correlation_matrix(paired_deviations(a, matching.weights), paired_deviations(b, matching.weights))


def _within(pdf: PdfSet, points: Points) -> Array:
    """[point, point] of one set."""
    deviations = pdf.errors.deviations(points.values(pdf))
    return correlation_matrix(deviations, deviations)


def _framed(matrix: Array, points: Points, caption: str) -> pd.DataFrame:
    """The matrix as a table, with a flavour and an x for each row and column."""
    index = pd.MultiIndex.from_frame(pd.DataFrame(points.index_columns()))
    return table(pd.DataFrame(matrix, index, index), f"{caption} at {points.q:g} GeV.")


def s_correlation_matrix_table(pair: Pairing, matrix_window: Window) -> pd.DataFrame:
    """Every flavour and x of the first fit (rows) against every flavour and x of the second."""
    points = matrix_window.on(pair.sets)
    return _framed(_between(pair, points), points, f"Correlations between the fits of {pair.label}")


def plot_s_correlation_matrix(pair: Pairing, window: Window, matrix_size: int) -> Heatmap:
    """That matrix as a heat map. Its diagonal is the S-correlation."""
    points = window.on(pair.sets).thinned(matrix_size)
    a, b = pair.sets
    caption = f"{pair.label}: the correlation of each flavour and x of one fit with each of the other."
    return flavour_heatmap(pair.label, caption, a.label, b.label, _between(pair, points), points)


def f_correlation_matrix_table(uncertain_pdf: PdfSet, matrix_window: Window) -> pd.DataFrame:
    """Every flavour and x of one set against every other."""
    points = matrix_window.on([uncertain_pdf])
    return _framed(_within(uncertain_pdf, points), points, f"Correlations within {uncertain_pdf.label}")


def plot_f_correlation_matrix(uncertain_pdf: PdfSet, window: Window, matrix_size: int) -> Heatmap:
    """That matrix as a heat map."""
    points = window.on([uncertain_pdf]).thinned(matrix_size)
    label = uncertain_pdf.label
    caption = f"{label}: the F-correlation of each flavour and x with every other."
    return flavour_heatmap(label, caption, "$x$", "$x'$", _within(uncertain_pdf, points), points)
