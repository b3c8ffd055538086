"""The covariance of data, from their tables' uncertainties and from published matrices."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from fnmatch import fnmatchcase
from typing import Any

import numpy as np

from partonlab.arrays import Array
from partonlab.bins import Dimension
from partonlab.errors import InputError
from partonlab.measurements.data import Data, Part, require_few_points, require_positive_definite, spans
from partonlab.measurements.tables import (
    DataColumn,
    DataTable,
    Source,
    bin_keys,
    chosen,
    is_statistical,
    measured_rows,
    plain_sheet,
    published_columns,
    rows_not_lines,
)
from partonlab.spreadsheet import Sheet, is_number

# --- Correlation and covariance matrices: a square of numbers, or HEPData's list with one entry a row.


# Correlations are often published to two decimals.
_CORRELATION_ROUNDING = 0.011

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


def _from_list(column: DataColumn, points: int, dimensions: Sequence[Dimension]) -> Array:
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
            return _from_list(DataColumn(lambda: headed, 2, "entry"), points, dimensions)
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
    lopsided = np.abs(matrix - matrix.T) > _CORRELATION_ROUNDING * scale
    if lopsided.any():
        first, second = np.argwhere(lopsided)[0] + 1
        raise InputError(f"The matrix in {source.path} is not symmetric: see points {first} and {second}.")
    matrix = (matrix + matrix.T) / 2
    # Rounding n × n entries moves the eigenvalues by about √n times as much as each entry.
    lowest = np.linalg.eigvalsh(matrix / np.where(scale > 0, scale, 1))[0]
    if lowest < -_CORRELATION_ROUNDING * np.sqrt(points):
        raise InputError(
            f"The matrix in {source.path} is not positive definite: as correlations it has the eigenvalue {lowest:.3g}."
        )
    return np.asarray(matrix)


def as_correlations(matrix: Array, path: str) -> Array:
    """With ones on the diagonal, where the file may have 100."""
    for unit in (1, 100):
        if np.allclose(matrix.diagonal(), unit, rtol=_CORRELATION_ROUNDING):
            return np.asarray(matrix / np.sqrt(np.outer(matrix.diagonal(), matrix.diagonal())))
    raise InputError(
        f"{path} is not a correlation matrix: its diagonal is neither 1 nor 100. If it is a covariance, "
        "give it as `covariance`."
    )


# --- From tables' labelled uncertainties to their covariance, as the runcard says that they are correlated.


_TOTAL = re.compile(r"(?<![a-z])tot(al)?(?![a-z])", re.I)
_UNSPECIFIED = re.compile(r"(abs|y|value|data)?[ _]?(err(or)?s?|unc(ert|ertainty)?|sigma|σ|std|sd|dy)", re.I)
# How far a σ may lie from the one that it should equal, since uncertainties are published to a digit or two.
_SIGMA_ROUNDING = 0.15
# A covariance whose σ is this many times the table's is in other units, or holds correlations.
_FAR_LARGER = 30


@dataclass(frozen=True)
class Treatment:
    """The runcard's words. A matrix is one file for all the tables or one for each; under None it is for all labels
    that are not named elsewhere.
    """

    correlated: Sequence[str] | None = None
    uncorrelated: Sequence[str] | None = None
    ignore: Sequence[str] | None = None
    correlation: Mapping[str | None, Sequence[Source]] = field(default_factory=dict)
    covariance: Mapping[str | None, Sequence[Source]] = field(default_factory=dict)


def _quoted(labels: Sequence[str]) -> str:
    return ", ".join(f'"{label}"' for label in labels)


def _roles(labels: list[str], treatment: Treatment, paths: str) -> dict[str, str]:
    """The key under which the runcard names each label that it names. A label's own name comes before a pattern."""
    lists = {
        "correlation": [label for label in treatment.correlation if label is not None],
        "covariance": [label for label in treatment.covariance if label is not None],
        "ignore": treatment.ignore or [],
        "uncorrelated": treatment.uncorrelated or [],
        "correlated": treatment.correlated or [],
    }
    roles: dict[str, str] = {}
    by_pattern: dict[str, str] = {}
    for role, entries in lists.items():
        for entry in entries:
            if entry in labels:
                if roles.setdefault(entry, role) != role:
                    raise InputError(f'"{entry}" is under both `{roles[entry]}` and `{role}`.')
                continue
            matches = [label for label in labels if fnmatchcase(label, entry) and not is_statistical(label)]
            if not matches or role in ("correlation", "covariance"):
                hint = " Put quotes round a label that holds a comma." if any("," in each for each in labels) else ""
                known = f"The labels are {_quoted(labels)}." if labels else "There is none."
                raise InputError(f'`{role}` names "{entry}", which is no uncertainty of {paths}. {known}{hint}')
            by_pattern = dict.fromkeys(matches, role) | by_pattern
    return by_pattern | roles


def _require_no_total(shifts: dict[str, Array], paths: str) -> None:
    """Refuse a total that stands beside its own parts, since they would count twice."""
    for total in filter(_TOTAL.search, shifts):
        others = [label for label in shifts if not _TOTAL.search(label)]
        subtotals = [label for label in shifts if label != total and (is_statistical(label) or _TOTAL.search(label))]
        for parts in (others, [label for label in others if not is_statistical(label)], subtotals):
            summed = np.sqrt(sum(shifts[label] ** 2 for label in parts))
            if len(parts) > 1 and np.mean(np.isclose(summed, np.abs(shifts[total]), _SIGMA_ROUNDING, 0)) > 0.8:
                raise InputError(
                    f'In {paths}, "{total}" is the sum of {_quoted(parts)}, so they would count twice. '
                    f'Add `ignore: ["{total}"]`.'
                )


def _require_a_say(rest: list[str], tables: Sequence[DataTable], treatment: Treatment, paths: str) -> None:
    """The labels that the runcard does not name are uncorrelated, but only if that is plainly what it means."""
    unfamiliar = [label for label in rest if any(label in table.unfamiliar for table in tables)]
    if unfamiliar:
        raise InputError(
            f"Cannot tell whether {_quoted(unfamiliar)} in {paths} are uncertainties. List each under `correlated`, "
            "`uncorrelated` or `ignore`."
        )
    if None in (*treatment.correlation, *treatment.covariance):
        return
    if treatment.correlated is not None and treatment.uncorrelated is None:
        return
    systematic = [label for label in rest if not is_statistical(label)]
    is_lone_error = all(len(table.uncertainties) == 1 for table in tables) and all(map(_UNSPECIFIED.fullmatch, rest))
    if systematic and not is_lone_error:
        advice = "List those that are under `correlated`, or write `correlated: []` if none is."
        if treatment.uncorrelated is not None:
            advice = "List each under `correlated` or `uncorrelated`."
        raise InputError(
            f"{paths} does not say whether these uncertainties are correlated between bins: {_quoted(systematic)}. "
            f"The paper does. {advice}"
        )


def _matrix(sources: Sequence[Source], tables: Sequence[DataTable], is_correlation: bool) -> Array:
    """Over all the points: from one file, or from one for each table, with no correlation between tables."""
    sizes = [len(table.values) for table in tables]
    if len(sources) == len(tables):
        blocks = [(span, table.dimensions) for span, table in zip(spans(sizes), tables, strict=True)]
    elif len(sources) == 1:
        blocks = [(slice(0, sum(sizes)), ())]
    else:
        raise InputError(f"There are {len(sources)} matrices for {len(tables)} tables. Give one, or one for each.")
    matrix = np.zeros((sum(sizes), sum(sizes)))
    for source, (span, dimensions) in zip(sources, blocks, strict=True):
        block = read_matrix(source, span.stop - span.start, dimensions)
        matrix[span, span] = as_correlations(block, source.path) if is_correlation else block
    return matrix


def _require_like_size(matrix: Array, sigma: Array, labels: list[str], path: str) -> None:
    """A covariance stands in for some of the table's uncertainties, so it cannot be smaller, nor far larger."""
    if not sigma.any():
        return
    factor = np.median(np.sqrt(matrix.diagonal())[sigma > 0] / sigma[sigma > 0])
    if not 1 - _SIGMA_ROUNDING < factor < _FAR_LARGER:
        raise InputError(
            f"The covariance in {path} gives {factor:.3g} times the σ of {_quoted(labels)}, for which it stands. "
            "It must be in the data's units, squared. If it covers one uncertainty only, write "
            "`covariance: {LABEL: FILE}`; if it holds correlations, give it as `correlation`."
        )


def _joined_shifts(tables: Sequence[DataTable]) -> dict[str, Array]:
    """Each label's shift of all the points. The same label in two tables is the same source of uncertainty."""
    labels = dict.fromkeys(label for table in tables for label in table.uncertainties)
    return {
        label: np.concatenate([table.uncertainties.get(label, np.zeros_like(table.values)) for table in tables])
        for label in labels
    }


def _paths(things: Sequence[DataTable] | Sequence[Source]) -> str:
    return ", ".join(dict.fromkeys(thing.path for thing in things))


def _in_words(groups: dict[str, list[str]]) -> str:
    """How the uncertainties were taken."""
    clauses = []
    for role, labels in groups.items():
        if labels:
            clauses.append(f"{_quoted(labels) if len(labels) <= 6 else f'{len(labels)} sources'} {role}")
    return "; ".join(clauses) or "the covariance as given"


def data_of(tables: Sequence[DataTable], treatment: Treatment) -> Data:
    """C = Σ diag(s²) over the uncorrelated + Σ s·sᵀ over the correlated + Σ |s|·ρ·|s| + the covariances given."""
    values = np.concatenate([table.values for table in tables])
    require_few_points(len(values))
    paths = _paths(tables)
    if None in treatment.correlation and None in treatment.covariance:
        raise InputError("Give `correlation` or `covariance` for the whole uncertainty, not both.")
    shifts = _joined_shifts(tables)
    if not shifts and None not in treatment.covariance:
        raise InputError(f"{paths} has no uncertainties. Add a column such as `stat`, or give a `covariance`.")
    roles = _roles(list(shifts), treatment, paths)
    rest = [label for label in shifts if label not in roles]
    _require_no_total({label: own for label, own in shifts.items() if roles.get(label) != "ignore"}, paths)
    _require_a_say(rest, tables, treatment, paths)
    others = "correlation" if None in treatment.correlation else "covariance" if None in treatment.covariance else ""
    roles |= dict.fromkeys(rest, others or "uncorrelated")

    def labels_under(*wanted: str) -> list[str]:
        return [label for label in shifts if roles[label] in wanted]

    def in_quadrature(labels: list[str]) -> Array:
        return np.asarray(np.sqrt(sum((shifts[label] ** 2 for label in labels), np.zeros_like(values))))

    covariance = np.diag(in_quadrature(labels_under("uncorrelated")) ** 2)
    correlated = np.reshape([shifts[label] for label in labels_under("correlated")], (-1, len(values)))
    covariance += correlated.T @ correlated
    for label, sources in treatment.correlation.items():
        sigma = in_quadrature(rest if label is None else [label])
        covariance += np.outer(sigma, sigma) * _matrix(sources, tables, is_correlation=True)
    for label, sources in treatment.covariance.items():
        labels = rest if label is None else [label]
        matrix = _matrix(sources, tables, is_correlation=False)
        _require_like_size(matrix, in_quadrature(labels), labels, _paths(sources))
        covariance += matrix

    matrices = [source for own in (*treatment.correlation.values(), *treatment.covariance.values()) for source in own]
    require_positive_definite(covariance, _paths(matrices) or paths)
    groups = {
        "uncorrelated": labels_under("uncorrelated"),
        "fully correlated": labels_under("correlated"),
        "from a matrix": labels_under("correlation", "covariance"),
        "left out": labels_under("ignore"),
    }
    parts = tuple(Part(table.path, len(table.values), table.dimensions, table.quantity) for table in tables)
    return Data(values, covariance, parts, _in_words(groups))
