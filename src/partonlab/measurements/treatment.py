"""From tables' labelled uncertainties to their covariance, as the runcard says that they are correlated."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from fnmatch import fnmatchcase

import numpy as np

from partonlab.arrays import Array
from partonlab.errors import InputError
from partonlab.measurements.columns import Table, is_statistical
from partonlab.measurements.data import Data, Part, require_few_points, require_positive_definite, spans
from partonlab.measurements.matrices import as_correlations, read_matrix
from partonlab.measurements.reading import Source

_TOTAL = re.compile(r"(?<![a-z])tot(al)?(?![a-z])", re.I)
_UNSPECIFIED = re.compile(r"(abs|y|value|data)?[ _]?(err(or)?s?|unc(ert|ertainty)?|sigma|σ|std|sd|dy)", re.I)
# How far a σ may lie from the one that it should equal, since uncertainties are published to a digit or two.
_ROUNDING = 0.15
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
            if len(parts) > 1 and np.mean(np.isclose(summed, np.abs(shifts[total]), _ROUNDING, 0)) > 0.8:
                raise InputError(
                    f'In {paths}, "{total}" is the sum of {_quoted(parts)}, so they would count twice. '
                    f'Add `ignore: ["{total}"]`.'
                )


def _require_a_say(rest: list[str], tables: Sequence[Table], treatment: Treatment, paths: str) -> None:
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


def _matrix(sources: Sequence[Source], tables: Sequence[Table], is_correlation: bool) -> Array:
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
    if not 1 - _ROUNDING < factor < _FAR_LARGER:
        raise InputError(
            f"The covariance in {path} gives {factor:.3g} times the σ of {_quoted(labels)}, for which it stands. "
            "It must be in the data's units, squared. If it covers one uncertainty only, write "
            "`covariance: {LABEL: FILE}`; if it holds correlations, give it as `correlation`."
        )


def _joined_shifts(tables: Sequence[Table]) -> dict[str, Array]:
    """Each label's shift of all the points. The same label in two tables is the same source of uncertainty."""
    labels = dict.fromkeys(label for table in tables for label in table.uncertainties)
    return {
        label: np.concatenate([table.uncertainties.get(label, np.zeros_like(table.values)) for table in tables])
        for label in labels
    }


def _paths(things: Sequence[Table] | Sequence[Source]) -> str:
    return ", ".join(dict.fromkeys(thing.path for thing in things))


def _in_words(groups: dict[str, list[str]]) -> str:
    """How the uncertainties were taken."""
    clauses = []
    for role, labels in groups.items():
        if labels:
            clauses.append(f"{_quoted(labels) if len(labels) <= 6 else f'{len(labels)} sources'} {role}")
    return "; ".join(clauses) or "the covariance as given"


def data_of(tables: Sequence[Table], treatment: Treatment) -> Data:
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
