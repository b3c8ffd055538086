"""Correlation and covariance matrices: a square of numbers, or HEPData's list with one entry a row."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from partonlab.arrays import Array
from partonlab.bins import Dimension
from partonlab.errors import InputError
from partonlab.measurements.columns import Column, bin_keys, measured_rows
from partonlab.measurements.reading import Source, chosen, plain_sheet, published_columns, rows_not_lines
from partonlab.spreadsheet import Sheet, is_number

# Correlations are often published to two decimals.
_ROUNDING = 0.011

Key = tuple[Any, ...]  # what names a bin: the low and high end of each of its variables


def _entries(sheet: Sheet, positions: list[int]) -> Array:
    """[row, position], with NaN for an empty cell or a dash, as in a matrix of which only a triangle is given."""
    cells = {line: [row[position].rstrip("% ") for position in positions] for line, row in sheet.rows.items()}
    is_missing = np.array([[cell in ("", "-") for cell in row] for row in cells.values()])
    filled = {line: ["0" if cell in ("", "-") else cell for cell in row] for line, row in cells.items()}
    return np.where(is_missing, np.nan, replace(sheet, rows=filled).numbers(list(range(len(positions)))))


def _wrong_size(path: str, found: str, points: int) -> InputError:
    return InputError(
        f"{path} is {found}, but it must cover {points} points of data. If it is for several tables together, list "
        "them all under `data`, in its order, and `join` their observables."
    )


def _order_of(keys: list[Key], dimensions: Sequence[Dimension], path: str) -> list[Key]:
    """The matrix's bins in the order of the data's: by their edges, by their numbers, or else as they first come."""
    keys = list(dict.fromkeys(keys))
    if not all(isinstance(end, float) for key in keys for ends in key for end in ends):
        return keys
    ends = np.array(keys)  # [bin, variable, low and high]
    if (ends[..., 0] == ends[..., 1]).all():
        numbers = np.sort(ends[:, 0, 0])
        return sorted(keys) if ends.shape[1] == 1 and (np.diff(numbers) == 1).all() else keys
    if len(dimensions) != ends.shape[1] or len(dimensions[0].limits) != len(keys):
        return keys
    of_data = np.stack([dimension.limits for dimension in dimensions], axis=1)
    agreements = (np.isclose(ends, own, rtol=1e-3, atol=0) | np.isinf(own) for own in of_data)
    positions = [np.flatnonzero(agrees.all(axis=(1, 2))) for agrees in agreements]
    if any(len(found) != 1 for found in positions) or len({int(found[0]) for found in positions}) < len(keys):
        raise InputError(f"The bins of {path} do not have the edges of the data's.")
    return [keys[found[0]] for found in positions]


def _from_list(column: Column, points: int, dimensions: Sequence[Dimension]) -> Array:
    """The first half of the variables name one bin, and the second half the other."""
    sheet = measured_rows(column)
    variables = bin_keys(replace(column, cells=lambda: sheet))
    if not variables or len(variables) % 2:
        raise InputError(f"{sheet.path} is not a matrix: each of its rows must name two bins.")
    half = len(variables) // 2
    axes = [list(zip(*own, strict=True)) for own in (variables[:half], variables[half:])]
    orders = [_order_of(keys, dimensions, sheet.path) for keys in axes]
    if any(len(order) != points for order in orders):
        raise _wrong_size(sheet.path, f"a {len(orders[0])} × {len(orders[1])} matrix", points)
    if orders[0] != orders[1] and set(orders[0]) == set(orders[1]):
        raise InputError(f"The two axes of {sheet.path} list the bins in different orders, so neither can be trusted.")
    places = [{key: place for place, key in enumerate(order)} for order in orders]
    rows, columns = ([place[key] for key in keys] for place, keys in zip(places, axes, strict=True))
    if len(set(zip(rows, columns, strict=True))) < len(rows):
        raise InputError(f"{sheet.path} gives some entries of the matrix twice.")
    matrix = np.full((points, points), np.nan)
    matrix[rows, columns] = _entries(sheet, [column.position])[:, 0]
    return matrix


def _from_square(sheet: Sheet, points: int) -> Array:
    """The bins may be named in a first column, and numbered in a first row."""
    rows = list(sheet.rows.items())
    if len(rows) == points + 1:
        first = [cell for cell in rows[0][1][-points:] if is_number(cell)]
        if any(first == [str(start + number) for number in range(points)] for start in (0, 1)):
            rows = rows[1:]
    if len(rows) != points or sheet.width not in (points, points + 1):
        raise _wrong_size(sheet.path, f"a table of {len(rows)} rows and {sheet.width} columns", points)
    return _entries(replace(sheet, rows=dict(rows)), list(range(sheet.width - points, sheet.width)))


def _as_given(source: Source, points: int, dimensions: Sequence[Dimension]) -> Array:
    """The matrix in any of its layouts, with NaN for entries that are not given."""
    columns = published_columns(source)
    sheet = plain_sheet(source) if columns is None else columns[0].sheet
    with rows_not_lines(source):
        if columns is None and sheet.width == 3 and len(sheet.rows) in (points**2, points * (points + 1) // 2):
            headed = replace(sheet, header=["first", "second", "entry"])
            return _from_list(Column(lambda: headed, 2, "entry"), points, dimensions)
        if columns is None:
            return _from_square(sheet, points)
        is_square = len(columns) == points and all(len(column.sheet.rows) == points for column in columns)
        if is_square and not source.columns:
            return np.hstack([_entries(column.sheet, [column.position]) for column in columns])
        wanted = chosen(columns, source)
        if len(wanted) > 1:
            raise InputError(f"Choose one `column` of the matrix {source.path}.")
        return _from_list(wanted[0], points, dimensions)


def read_matrix(source: Source, points: int, dimensions: Sequence[Dimension]) -> Array:
    """A symmetric matrix [point, point] with a positive diagonal. Either triangle is enough."""
    matrix = _as_given(source, points, dimensions)
    for triangle in (np.triu(np.ones_like(matrix, bool), 1), np.tril(np.ones_like(matrix, bool), -1)):
        if not np.nan_to_num(matrix[triangle]).any() and not np.isnan(matrix.T[triangle]).any():
            matrix[triangle] = matrix.T[triangle]  # a triangle padded with zeros
    matrix = np.where(np.isnan(matrix), matrix.T, matrix)
    if np.isnan(matrix).any():
        first, second = np.argwhere(np.isnan(matrix))[0] + 1
        raise InputError(f"{source.path} has no entry for points {first} and {second}.")
    if (matrix.diagonal() < 0).any():
        raise InputError(f"The matrix in {source.path} is not positive definite: its diagonal has a negative entry.")
    scale = np.sqrt(np.outer(matrix.diagonal(), matrix.diagonal()))
    lopsided = np.abs(matrix - matrix.T) > _ROUNDING * scale
    if lopsided.any():
        first, second = np.argwhere(lopsided)[0] + 1
        raise InputError(f"The matrix in {source.path} is not symmetric: see points {first} and {second}.")
    matrix = (matrix + matrix.T) / 2
    # Rounding n × n entries moves the eigenvalues by about √n times as much as each entry.
    lowest = np.linalg.eigvalsh(matrix / np.where(scale > 0, scale, 1))[0]
    if lowest < -_ROUNDING * np.sqrt(points):
        raise InputError(
            f"The matrix in {source.path} is not positive definite: as correlations it has the eigenvalue {lowest:.3g}."
        )
    return np.asarray(matrix)


def as_correlations(matrix: Array, path: str) -> Array:
    """With ones on the diagonal, where the file may have 100."""
    for unit in (1, 100):
        if np.allclose(matrix.diagonal(), unit, rtol=_ROUNDING):
            return np.asarray(matrix / np.sqrt(np.outer(matrix.diagonal(), matrix.diagonal())))
    raise InputError(
        f"{path} is not a correlation matrix: its diagonal is neither 1 nor 100. If it is a covariance, "
        "give it as `covariance`."
    )
