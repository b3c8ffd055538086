"""Cuts on the points of a measurement, such as `Q2 > 3.49 and bin != 7`. They are parsed, and never executed."""

import ast
import re
from collections.abc import Callable, Iterable, Mapping
from dataclasses import replace
from typing import Any

import numpy as np

from partonlab import formulas
from partonlab.arrays import Array
from partonlab.bins import Dimension
from partonlab.errors import InputError
from partonlab.measurements.data import Data


def _equal(left: Array, right: Array) -> Array:
    """The centre of a bin is computed, so it is not exactly the number that one would type."""
    return np.isclose(left, right, rtol=1e-12, atol=0)


_COMPARISONS: dict[type[ast.cmpop], Callable[[Array, Array], Any]] = {
    ast.Lt: lambda left, right: (left < right) & ~_equal(left, right),
    ast.Gt: lambda left, right: (left > right) & ~_equal(left, right),
    ast.LtE: lambda left, right: (left < right) | _equal(left, right),
    ast.GtE: lambda left, right: (left > right) | _equal(left, right),
    ast.Eq: _equal,
    ast.NotEq: lambda left, right: ~_equal(left, right),
}


def variable_name(heading: str) -> str:
    r"""A heading as a cut spells it, without its unit: "$|\eta|$" is eta, and "M(P=3) [GeV]" is M_P_3."""
    return re.sub(r"\W+", "_", re.sub(r"\[.*?\]", "", heading)).strip("_")


def variables_of(dimensions: Iterable[Dimension]) -> dict[str, Array]:
    """The centre of each bin and, where it has them, its edges."""
    found = {}
    for dimension in dimensions:
        name = variable_name(dimension.name)
        found[name] = dimension.limits.mean(axis=1)
        if not dimension.is_points:
            found |= {f"{name}_low": dimension.limits[:, 0], f"{name}_high": dimension.limits[:, 1]}
    return found


def _number(node: ast.expr, variables: Mapping[str, Array]) -> Array:
    formula = formulas.parse(f"{ast.unparse(node)} + 0*bin", variables, ["abs"], slices=False)
    values: Array = formula.evaluate(variables, {"abs": lambda value, *_: np.abs(value)})
    if np.isnan(values).any():
        raise InputError(f"{ast.unparse(node)} has no value at point {np.isnan(values).argmax() + 1}.")
    return values


def _holds(node: ast.expr, variables: Mapping[str, Array]) -> Array:
    match node:
        case ast.BoolOp(op=operator, values=terms):
            together = np.all if isinstance(operator, ast.And) else np.any
            return np.asarray(together([_holds(term, variables) for term in terms], axis=0))
        case ast.UnaryOp(op=ast.Not(), operand=term):
            return ~_holds(term, variables)
        case ast.Compare(left=first, ops=signs, comparators=others) if all(type(s) in _COMPARISONS for s in signs):
            sides = [_number(side, variables) for side in (first, *others)]
            steps = zip(signs, sides, sides[1:], strict=False)
            return np.asarray(np.all([_COMPARISONS[type(sign)](left, right) for sign, left, right in steps], axis=0))
    raise InputError(f"'{ast.unparse(node):.60}' is no comparison. Join comparisons with `and`, `or` and `not`.")


def with_cuts(data: Data, cuts: str | None) -> Data:
    """Only the points that pass."""
    if cuts is None:
        return data
    variables = {**data.variables, "bin": data.numbers.astype(float)}
    try:
        is_kept = _holds(formulas.syntax_tree(" ".join(cuts.split())), variables)
    except InputError as error:
        cause = error.message.replace(" + 0 * bin", "").replace(" + 0*bin", "")
        raise InputError(f"In `cuts`: {cause} The data's variables are: {', '.join(variables)}.") from None
    if not is_kept.any():
        raise InputError(f"No point passes the cuts '{cuts}'.")
    sentence = f"The cuts {cuts} keep {is_kept.sum()} of {len(is_kept)} points."
    return replace(data.selected(is_kept), reading=(*data.reading, sentence))
