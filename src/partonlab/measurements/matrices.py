"""Correlation and covariance matrices: a square of numbers, or a list with one entry a row."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from partonlab.arrays import Array
from partonlab.bins import Dimension
from partonlab.errors import InputError
from partonlab.measurements.headings import Meaning, Role
from partonlab.measurements.tables import Source, chosen, measured_rows, plain_sheet, published_columns, rows_not_lines
from partonlab.spreadsheet import Sheet, as_number, is_number, printed_rounding

# Correlations are often published to two decimals.
_CORRELATION_ROUNDING = 0.011
_ROUGHEST = 0.005  # the rounding of an entry, as a correlation

BinName = tuple[Any, ...]  # what names a bin: the low and high end of each of its variables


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


def _bin_names(sheet: Sheet, meanings: Sequence[Meaning]) -> list[list[BinName]]:
    """For each of the two axes, the bin of each row. The first half of the variables name the first."""
    lows = [position for position, meaning in enumerate(meanings) if meaning.side == -1 and meaning.role is Role.EDGE]
    variables = [(low, low + 1) for low in lows]
    for position, meaning in enumerate(meanings):
        is_centre = position + 1 in lows and meanings[position + 1].name == meaning.name
        if meaning.role is Role.BIN and not is_centre:
            variables.append((position, position))
    if not variables or len(variables) % 2:
        raise InputError(f"{sheet.path} is not a matrix: each of its rows must name two bins.")
    variables.sort()
    half = len(variables) // 2

    def end(cell: str) -> float | str:
        return as_number(cell) if is_number(cell) else cell

    return [
        [tuple((end(row[low]), end(row[high])) for low, high in axis) for row in sheet.rows.values()]
        for axis in (variables[:half], variables[half:])
    ]


def _by_edges(ends: Array, dimensions: Sequence[Dimension]) -> Array | None:
    """The point of the data that each bin [bin, variable, low and high] is, if each has the edges of its own one."""
    if len(dimensions) != ends.shape[1]:
        return None
    of_data = np.stack([dimension.limits for dimension in dimensions], axis=1)
    agreements = (np.isclose(own, of_data, rtol=1e-3, atol=0) | np.isinf(of_data) for own in ends)
    positions = [np.flatnonzero(agrees.all(axis=(1, 2))) for agrees in agreements]
    are_single = all(len(found) == 1 for found in positions)
    return np.concatenate(positions) if are_single and len(np.unique(positions)) == len(ends) else None


def _points_of(names: list[BinName], points: int, dimensions: Sequence[Dimension], path: str) -> dict[BinName, int]:
    """The point of the data that each bin of an axis is: by its edges, by its number, or else as they first come."""
    names = list(dict.fromkeys(names))
    if len(names) not in (points, points - 1):
        raise _wrong_size(path, f"a matrix of {len(names)} bins", points)
    positions: Array | None = None
    if all(isinstance(end, float) for name in names for ends in name for end in ends):
        ends = np.array(names)  # [bin, variable, low and high]
        widths = np.diff(ends, axis=2)
        positions = _by_edges(ends, dimensions) if widths.any() else None
        # Bins are numbered as 1, 2, … or as the ranges of a histogram's axis, 0.5 to 1.5 and so on.
        numbers = ends[:, 0, 1] - ends[:, 0, 1].min()
        is_count = ends.shape[1] == 1 and np.isin(widths, (0, 1)).all() and np.isin(numbers, range(points)).all()
        if positions is None and is_count:
            lacks_the_first = len(names) < points and int(ends[:, 0, 1].min()) == 2 and numbers.max() < points - 1
            positions = numbers.astype(int) + lacks_the_first
        elif positions is None and widths.any() and len(dimensions) == ends.shape[1]:
            raise InputError(f"The bins of {path} do not have the edges of the data's.")
    return dict(zip(names, range(len(names)) if positions is None else positions.tolist(), strict=True))


def _from_list(whole: Sheet, meanings: Sequence[Meaning], points: int, dimensions: Sequence[Dimension]) -> Array:
    """An entry may be given more than once, with one value."""
    position = [meaning.role for meaning in meanings].index(Role.VALUE)
    sheet = measured_rows(whole, position)
    axes = _bin_names(sheet, meanings)
    places = [_points_of(names, points, dimensions, sheet.path) for names in axes]
    if places[0] != places[1] and places[0].keys() == places[1].keys():
        raise InputError(f"The two axes of {sheet.path} list the bins in different orders, so neither can be trusted.")
    rows, columns = ([place[name] for name in names] for place, names in zip(places, axes, strict=True))
    entries = _entries(sheet, [position])[:, 0]
    matrix = np.full((points, points), np.nan)
    matrix[rows, columns] = entries
    overwritten = np.flatnonzero((matrix[rows, columns] != entries) & ~np.isnan(entries))
    if len(overwritten):
        first = overwritten[0]
        raise InputError(f"{sheet.path} gives two values for points {rows[first] + 1} and {columns[first] + 1}.")
    return matrix


def _from_square(sheet: Sheet, points: int) -> Array:
    """The bins may be named in a first column, and numbered in a first row."""
    rows = list(sheet.rows.items())
    size = len(rows) - 1
    first = [cell for cell in rows[0][1][-size:] if is_number(cell)]
    if (
        size
        and any(first == [str(start + number) for number in range(size)] for start in (0, 1))
        and size >= points - 1
    ):
        rows = rows[1:] if len(rows) != points or sheet.width != points else rows
    size = len(rows)
    if size not in (points, points - 1) or sheet.width not in (size, size + 1):
        raise _wrong_size(sheet.path, f"a table of {size} rows and {sheet.width} columns", points)
    return _entries(replace(sheet, rows=dict(rows)), list(range(sheet.width - size, sheet.width)))


def _as_given(source: Source, points: int, dimensions: Sequence[Dimension]) -> Array:
    """The matrix in any of its layouts, with NaN for entries that are not given. A square may lack the last point."""
    columns = published_columns(source)
    with rows_not_lines(source):
        if columns is None:
            sheet = plain_sheet(source, {})
            if sheet.width != 3 or len(sheet.rows) <= 3:
                return _from_square(sheet, points)
            meanings = [Meaning(Role.BIN), Meaning(Role.BIN), Meaning(Role.VALUE)]
            return _from_list(replace(sheet, header=["i", "j", "entry"]), meanings, points, dimensions)
        is_square = all(len(column.sheet.rows) == len(columns) for column in columns)
        if is_square and len(columns) in (points, points - 1) and not source.columns:
            return np.hstack([_entries(column.sheet, [column.position]) for column in columns])
        wanted = chosen(columns, source)
        if len(wanted) > 1:
            raise InputError(f"Choose one `column` of the matrix {source.path}.")
        return _from_list(wanted[0].sheet, wanted[0].meanings({}), points, dimensions)


@dataclass(frozen=True)
class Matrix:
    """A symmetric matrix as it was published."""

    entries: Array  # [point, point]
    rounding: Array  # by how much each may be off, for the digits that it was given to
    dropped: tuple[int, ...] = ()  # the points that it lacks


def _symmetric(given: Array) -> Array:
    """Either triangle is enough, and an entry that neither gives is zero."""
    matrix = given.copy()
    for triangle in (np.triu(np.ones_like(matrix, bool), 1), np.tril(np.ones_like(matrix, bool), -1)):
        if not np.nan_to_num(matrix[triangle]).any():
            matrix[triangle] = matrix.T[triangle]  # a triangle padded with zeros
    return np.asarray(np.nan_to_num(np.where(np.isnan(matrix), matrix.T, matrix)))


def read_matrix(source: Source, points: int, dimensions: Sequence[Dimension], may_drop_a_point: bool) -> Matrix:
    """That of a normalised distribution may lack one point, which the others fix."""
    path = source.path
    given = _as_given(source, points, dimensions)
    given = np.pad(given, (0, points - len(given)), constant_values=np.nan)
    lacking = np.flatnonzero(np.isnan(given.diagonal())).tolist()
    is_dropped_whole = len(lacking) == 1 and np.isnan(given[lacking]).all() and np.isnan(given[:, lacking]).all()
    if lacking and not (may_drop_a_point and is_dropped_whole):
        raise _wrong_size(path, f"a matrix with no diagonal entry for point {lacking[0] + 1}", points)
    matrix = _symmetric(given)
    if (matrix.diagonal() < 0).any():
        raise InputError(f"The matrix in {path} is not positive definite: its diagonal has a negative entry.")
    scale = np.sqrt(np.outer(matrix.diagonal(), matrix.diagonal()))
    lopsided = np.abs(matrix - matrix.T) > _CORRELATION_ROUNDING * scale
    if lopsided.any():
        first, second = np.argwhere(lopsided)[0] + 1
        raise InputError(f"The matrix in {path} is not symmetric: see points {first} and {second}.")
    # Nobody publishes a matrix to less than two digits, so one that is typed as [[4, 1], [1, 1]] is not that rough.
    rounding = np.minimum(printed_rounding(matrix), _ROUGHEST * scale)
    matrix = (matrix + matrix.T) / 2
    # Rounding n × n entries moves the eigenvalues by about √n times as much as each entry.
    lowest = np.linalg.eigvalsh(matrix / np.where(scale > 0, scale, 1))[0]
    if lowest < -_CORRELATION_ROUNDING * np.sqrt(points):
        raise InputError(
            f"The matrix in {path} is not positive definite: as correlations it has the eigenvalue {lowest:.3g}."
        )
    return Matrix(matrix, rounding, tuple(lacking))


def as_covariance(correlations: Matrix, sigma: Array, path: str) -> Matrix:
    """Correlations, with 1 or 100 on their diagonal, times `sigma` [point] on both sides."""
    diagonal = correlations.entries.diagonal()
    given = np.delete(diagonal, list(correlations.dropped))
    if not any(np.allclose(given, unit, rtol=_CORRELATION_ROUNDING) for unit in (1, 100)):
        raise InputError(
            f"{path} is not a correlation matrix: its diagonal is neither 1 nor 100. If it is a covariance, "
            "give it as `covariance`."
        )
    norms = np.sqrt(np.outer(diagonal, diagonal)) + (np.outer(diagonal, diagonal) == 0)
    rounding = correlations.rounding * (1 - np.eye(len(sigma)))  # a correlation of 1 is exact
    scale = np.outer(sigma, sigma)
    return replace(correlations, entries=scale * (correlations.entries / norms), rounding=scale * rounding / norms)
