"""From tables' uncertainties and matrices to their covariance, with the correlations that the runcard gives."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from fnmatch import fnmatchcase
from pathlib import Path

import numpy as np

from partonlab.errors import InputError
from partonlab.measurements.cuts import with_cuts
from partonlab.measurements.data import (
    Data,
    Part,
    Systematic,
    common_variables,
    require_few_points,
    require_positive_definite,
    spans,
)
from partonlab.measurements.headings import Role
from partonlab.measurements.matrices import Matrix, as_covariance, read_matrix
from partonlab.measurements.normalised import candidate_weights, completed, fixed_sums, unit_sum_weights
from partonlab.measurements.tables import DataTable, Source, Uncertainty

# A label that may be the sum of others. Whether it is, their numbers tell.
_SUBTOTAL = re.compile(r"(?<![a-z])tot(al)?(?![a-z])|^error(_\d+)?$", re.I)
_SUM_ROUNDING = 0.15  # uncertainties are published to a digit or two
# Beyond the rounding of a table's errors, the σ of a covariance may differ from them by this share.
_SIGMA_SLACK = 0.05

Sources = dict[str, Uncertainty]  # by label, over all the points


@dataclass(frozen=True)
class Treatment:
    """The runcard's words. A matrix is one file for all the tables or one for each; under None it is for all labels
    that are not named elsewhere.
    """

    correlated: Sequence[str] | None = None
    uncorrelated: Sequence[str] | None = None
    ignore: Sequence[str] | None = None
    additive: Sequence[str] | None = None  # correlated, but no share of the true value
    correlation: Mapping[str | None, Sequence[Source]] = field(default_factory=dict)
    covariance: Mapping[str | None, Sequence[Source]] = field(default_factory=dict)


def _quoted(labels: Sequence[str]) -> str:
    return ", ".join(f'"{label}"' for label in labels)


def _matching(entry: str, sources: Sources) -> list[str]:
    """The labels that an entry of one of the runcard's lists names. No pattern matches a statistical error."""
    return [
        label
        for label, source in sources.items()
        if entry in (label, source.alias) or (fnmatchcase(label, entry) and source.role is not Role.STATISTICAL)
    ]


def _passes_zero(table: DataTable) -> bool:
    """As an asymmetry may. The tail of a falling spectrum does not count: its errors fall with it."""
    shifts = [np.zeros_like(table.values), *(each.shifts for each in table.uncertainties.values())]
    sigma = np.linalg.norm(shifts, axis=0)
    outside_tail = sigma >= sigma.max() / 30
    signs = np.where(np.abs(table.values) > 2 * sigma, np.sign(table.values), 0)
    return bool(abs(signs[outside_tail].mean()) < 1)


def _roles(sources: Sources, treatment: Treatment, headings: Sequence[str], paths: str) -> dict[str, str]:
    """The key under which the runcard names each label that it names. A label's own name comes before a pattern."""
    lists = {
        "correlation": [label for label in treatment.correlation if label is not None],
        "covariance": [label for label in treatment.covariance if label is not None],
        "ignore": treatment.ignore or [],
        "uncorrelated": treatment.uncorrelated or [],
        "correlated": [*(treatment.correlated or ()), *(treatment.additive or ())],
    }
    labels = list(sources)
    roles: dict[str, str] = {}
    by_pattern: dict[str, str] = {}
    for role, entries in lists.items():
        for entry in entries:
            if entry in labels:
                if roles.setdefault(entry, role) != role:
                    raise InputError(f'"{entry}" is under both `{roles[entry]}` and `{role}`.')
                continue
            matches = _matching(entry, sources)
            is_other_column = role == "ignore" and entry in headings
            if not (matches or is_other_column) or role in ("correlation", "covariance"):
                hint = " Put quotes round a label that holds a comma." if any("," in each for each in labels) else ""
                known = f"The labels are {_quoted(labels)}." if labels else "There is none."
                raise InputError(f'`{role}` names "{entry}", which is no uncertainty of {paths}. {known}{hint}')
            by_pattern = dict.fromkeys(matches, role) | by_pattern
    return by_pattern | roles


def _require_no_total(table: DataTable, ignored: Sequence[str]) -> None:
    """Refuse a total that stands beside its own parts, since they would count twice."""
    sources = {label: source for label, source in table.uncertainties.items() if label not in ignored}
    for total, source in sources.items():
        others = [label for label in sources if label != total]
        if source.role is Role.TOTAL and others:
            raise InputError(
                f'In {table.path}, "{total}" stands for the whole uncertainty, so {_quoted(others[:6])} would count '
                f'twice. `ignore` one or the other; or, if it is only a part, add `headings: {{"{total}": sys}}`.'
            )
        if not _SUBTOTAL.search(total):
            continue
        plain = [label for label in others if not _SUBTOTAL.search(label)]
        systematic = [label for label in plain if sources[label].role is not Role.STATISTICAL]
        for parts in (plain, systematic, [label for label in others if label not in systematic]):
            summed = np.sqrt(sum(sources[label].shifts ** 2 for label in parts))
            if len(parts) > 1 and np.mean(np.isclose(summed, np.abs(source.shifts), _SUM_ROUNDING, 0)) > 0.8:
                raise InputError(
                    f'In {table.path}, "{total}" is the sum of {_quoted(parts)}, so they would count twice. '
                    f'Add `ignore: ["{total}"]`.'
                )


def _require_a_say(rest: Sources, treatment: Treatment, paths: str) -> None:
    """The labels that the runcard does not name are uncorrelated, but only if that is plainly what it means."""
    if None in (*treatment.correlation, *treatment.covariance):
        return
    if treatment.correlated is not None and treatment.uncorrelated is None:
        return
    systematic = [label for label, source in rest.items() if source.role is Role.SYSTEMATIC]
    if systematic:
        advice = "List those that are under `correlated`, or write `correlated: []` if none is."
        if treatment.uncorrelated is not None:
            advice = "List each under `correlated` or `uncorrelated`."
        raise InputError(
            f"{paths} does not say whether these uncertainties are correlated between bins: {_quoted(systematic)}. "
            f"The paper does. {advice}"
        )


def _require_diagonal(covariance: Matrix, parts: Sources, span: slice, path: str) -> None:
    """A covariance stands in for some of the table's uncertainties, so its diagonal must be their sum of squares."""
    if not parts:
        return
    sizes = np.abs([source.shifts[span] for source in parts.values()])  # [label, point]
    rounding = np.array([source.rounding[span] for source in parts.values()])
    lowest = np.linalg.norm(np.maximum(sizes - rounding, 0), axis=0) * (1 - _SIGMA_SLACK)
    highest = np.linalg.norm(sizes + rounding, axis=0) * (1 + _SIGMA_SLACK)
    sigma = np.sqrt(covariance.entries.diagonal())
    is_outside = sizes.any(axis=0) & ((sigma < lowest) | (sigma > highest))
    contradicted = np.setdiff1d(np.flatnonzero(is_outside), covariance.dropped)
    if len(contradicted):
        point = contradicted[0]
        raise InputError(
            f"The covariance in {path} contradicts the table: at point {point + 1} its σ is {sigma[point]:.3g}, and "
            f"that of {_quoted(list(parts)[:6])}, for which it stands, is {np.linalg.norm(sizes[:, point]):.3g}. It "
            "must be in the data's units, squared. If it covers one uncertainty only, write "
            "`covariance: {LABEL: FILE}`; if it holds correlations, give it as `correlation`; if it covers more than "
            "the table has, `ignore` the table's."
        )


def _from_matrices(
    files: Sequence[Source], tables: Sequence[DataTable], parts: Sources, is_correlation: bool
) -> Matrix:
    """The covariance that stands for `parts`: from one file, or from one for each table with none between tables."""
    sizes = [len(table.values) for table in tables]
    if len(files) == len(tables):
        blocks = [(span, [table]) for span, table in zip(spans(sizes), tables, strict=True)]
    elif len(files) == 1:
        blocks = [(slice(0, sum(sizes)), list(tables))]
    else:
        raise InputError(f"There are {len(files)} matrices for {len(tables)} tables. Give one, or one for each.")
    sigma = np.sqrt(sum((source.shifts**2 for source in parts.values()), np.zeros(sum(sizes))))
    entries, rounding = np.zeros((2, sum(sizes), sum(sizes)))
    dropped = []
    for file, (span, own) in zip(files, blocks, strict=True):
        weights = unit_sum_weights(own)
        matrix = read_matrix(file, len(sigma[span]), own[0].dimensions if len(own) == 1 else (), weights is not None)
        if is_correlation:
            matrix = as_covariance(matrix, sigma[span], file.path)
        _require_diagonal(matrix, parts, span, file.path)
        entries[span, span] = matrix.entries
        if matrix.dropped and weights is not None:
            entries[span, span] = completed(matrix.entries, matrix.dropped[0], weights)
            dropped.append(span.start + matrix.dropped[0])
        rounding[span, span] = matrix.rounding
    return Matrix(entries, rounding, tuple(dropped))


def _joined_sources(tables: Sequence[DataTable]) -> Sources:
    """The same label in two tables is the same source of uncertainty."""
    sources: Sources = {}
    points = sum(len(table.values) for table in tables)
    for table, span in zip(tables, spans([len(table.values) for table in tables]), strict=True):
        for label, own in table.uncertainties.items():
            source = sources.setdefault(label, replace(own, shifts=np.zeros(points), rounding=np.zeros(points)))
            source.shifts[span] = own.shifts
            source.rounding[span] = own.rounding
    return sources


def _paths(things: Sequence[DataTable] | Sequence[Source]) -> str:
    return ", ".join(dict.fromkeys(thing.path for thing in things))


def _names(things: Sequence[DataTable] | Sequence[Source]) -> str:
    """For the page, which must not depend on the folders of one machine."""
    return ", ".join(dict.fromkeys(Path(thing.path).name for thing in things))


_ROLE_WORDS = {Role.STATISTICAL: "statistical", Role.SYSTEMATIC: "systematic", Role.TOTAL: "total"}


def _reading(table: DataTable, correlations: Mapping[str, str]) -> str:
    """How each column was taken, in words. `correlations` says for each label how it enters the covariance."""
    groups = dict(table.others)
    for label, source in table.uncertainties.items():
        words = f"{_ROLE_WORDS[source.role]} uncertainty, {source.form}, {correlations[label]}"
        groups[words] = [*groups.get(words, []), label]
    return f"In {_names([table])}, " + "; ".join(f"{_quoted(own)}: {words}" for words, own in groups.items()) + "."


def data_of(tables: Sequence[DataTable], treatment: Treatment, cuts: str | None = None) -> Data:
    """C = Σ diag(s²) over the uncorrelated + Σ s·sᵀ over the correlated + Σ |s|·ρ·|s| + the covariances given."""
    values = np.concatenate([table.values for table in tables])
    require_few_points(len(values))
    paths = _paths(tables)
    if None in treatment.correlation and None in treatment.covariance:
        raise InputError("Give `correlation` or `covariance` for the whole uncertainty, not both.")
    sources = _joined_sources(tables)
    if not sources and None not in treatment.covariance:
        raise InputError(f"{paths} has no uncertainties. Add a column such as `stat`, or give a `covariance`.")
    roles = _roles(sources, treatment, [heading for table in tables for heading in table.headings], paths)
    rest = {label: source for label, source in sources.items() if label not in roles}
    for table in tables:
        _require_no_total(table, [label for label, role in roles.items() if role == "ignore"])
    _require_a_say(rest, treatment, paths)
    if None not in (*treatment.correlation, *treatment.covariance):
        roles |= dict.fromkeys(rest, "uncorrelated")

    uncorrelated = [source.shifts for label, source in sources.items() if roles.get(label) == "uncorrelated"]
    remainder = np.diag(np.sum(np.square([np.zeros_like(values), *uncorrelated]), axis=0))
    rounding = np.zeros_like(remainder)
    words = {"uncorrelated": "uncorrelated", "correlated": "fully correlated", "ignore": "left out"}
    correlations = {label: words.get(role, "") for label, role in roles.items()}
    remarks = []
    dropped: tuple[int, ...] = ()
    for kind, by_label in (("correlation", treatment.correlation), ("covariance", treatment.covariance)):
        for label, files in by_label.items():
            parts = rest if label is None else {label: sources[label]}
            matrix = _from_matrices(files, tables, parts, is_correlation=kind == "correlation")
            remainder += matrix.entries
            rounding += matrix.rounding
            correlations |= dict.fromkeys(parts, f"with the {kind} in {_names(files)}")
            if not parts:
                remarks.append(f"The covariance is that in {_names(files)}.")
            remarks += [
                f"The matrix lacks one point, which is taken to be point {each + 1}." for each in matrix.dropped
            ]
            dropped += matrix.dropped

    # A table does not say which systematics are shares of the true value. Most are, unless they exceed it
    # or it may be zero.
    additive = {label for entry in treatment.additive or () for label in _matching(entry, sources)}
    may_scale = np.concatenate([np.full(len(table.values), not _passes_zero(table)) for table in tables])
    correlated = {}
    for label in (label for label in sources if roles.get(label) == "correlated"):
        shifts = sources[label].shifts
        correlated[label] = Systematic(shifts, may_scale & (np.abs(shifts) < np.abs(values)) & (label not in additive))
        correlations[label] += " and multiplicative" if correlated[label].scales.any() else " and additive"

    parts_of_data = tuple(Part(table.path, len(table.values), table.dimensions, table.quantity) for table in tables)
    reading = (*(_reading(table, correlations) for table in tables), *remarks)
    variables = common_variables([table.variables for table in tables])
    data = Data(values, remainder, parts_of_data, reading, correlated, dropped=dropped, variables=variables)
    data = with_cuts(replace(data, fixed_sums=fixed_sums(data.covariance, candidate_weights(tables))), cuts)
    matrices = [file for own in (*treatment.correlation.values(), *treatment.covariance.values()) for file in own]
    require_positive_definite(data, _paths(matrices) or paths, rounding[np.ix_(data.numbers - 1, data.numbers - 1)])
    return data
