"""Formulas in runcards, such as `(p - m)/(p + m)`: the one evaluator for flavours and for observables.

A formula is parsed with the standard `ast` and then walked node by node; it is never executed. It may hold numbers,
names, `+ - * / **`, brackets, slices such as `p[0:4]`, and calls of the functions that the caller lists.
"""

import ast
import math
import operator
from collections.abc import Callable, Collection, Mapping
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from partonlab.arrays import Array, ratio, without_noise
from partonlab.errors import InputError, did_you_mean

MAX_LENGTH = 1000  # characters
MAX_DEPTH = 100  # operations inside one another; each term of a sum adds one
MAX_POWER = 16  # the largest exponent, of either sign


def _clean_sum(a: Any, b: Any) -> Array:
    """a + b. What is left of an exact cancellation is zero, so that dividing by it gives NaN and not 1e16."""
    return without_noise(a + b, 0.01 * (np.abs(a) + np.abs(b)))


def _clean_difference(a: Any, b: Any) -> Array:
    return _clean_sum(a, -b)


_OPERATIONS: dict[type[ast.operator], Callable[[Any, Any], Any]] = {
    ast.Add: operator.add,
    ast.Sub: operator.sub,
    ast.Mult: operator.mul,
    ast.Div: operator.truediv,
    ast.Pow: operator.pow,
}
_ARRAY_OPERATIONS = _OPERATIONS | {ast.Add: _clean_sum, ast.Sub: _clean_difference, ast.Div: ratio}
# Signs that come with a formula copied from a paper.
_TYPESET_SIGNS = str.maketrans({"−": "-", "–": "-", "×": "*", "·": "*"})


@dataclass(frozen=True)
class Formula:
    """A formula that has been checked. Two that differ only in spaces or needless brackets are equal."""

    text: str  # in a standard spelling, fit for a fingerprint
    names: tuple[str, ...]  # its operands, once each, in order of appearance

    @cached_property
    def tree(self) -> ast.expr:
        """Its syntax tree. This is no field, so that two equal formulas make one task of a run."""
        return ast.parse(self.text, mode="eval").body

    @property
    def is_linear(self) -> bool:
        """Whether it is a sum of its operands, each times a number."""
        return _is_linear(self.tree)

    @cached_property
    def denominators(self) -> list["Formula"]:
        """All that it divides by, or raises to a negative power, other than plain numbers."""
        found = []
        for node in ast.walk(self.tree):
            if isinstance(node, ast.BinOp) and isinstance(node.op, ast.Div):
                found.append(node.right)
            elif (
                isinstance(node, ast.BinOp)
                and isinstance(node.op, ast.Pow)
                and _value(node.right, {}, {}, _OPERATIONS) < 0
            ):
                found.append(node.left)
        with_names = [node for node in found if any(isinstance(part, ast.Name) for part in ast.walk(node))]
        return [Formula(ast.unparse(node), self.names) for node in with_names]

    def evaluate(self, operands: Mapping[str, Any], functions: Mapping[str, Callable[..., Any]] | None = None) -> Any:
        """The formula's value, for operands of any type that has Python's operators.

        Numbers arrive as floats, on either side of an operator. `p[0:4]` hands a `slice` to the operand, and `p[2]`
        an `int`: the operand checks the range. NumPy is silent about overflow and invalid values meanwhile.
        """
        with np.errstate(all="ignore"):
            return _value(self.tree, operands, functions or {}, _OPERATIONS)

    def evaluate_arrays(self, operands: Mapping[str, Array]) -> Array:
        """The value for plain arrays. It is NaN where a denominator is zero or a power has no finite, real value."""
        with np.errstate(all="ignore"):
            values = _value(self.tree, operands, {}, _ARRAY_OPERATIONS)
        return np.asarray(np.where(np.isfinite(values), values, np.nan))


def parse(
    text: str, names: Collection[str] | None = None, functions: Collection[str] = (), slices: bool = True
) -> Formula:
    """Check a formula, or raise InputError with the cause.

    `names` are the operands that it may use (any, if None), `functions` those that it may call, and `slices` says
    whether an operand may be indexed.
    """
    source = " ".join(text.translate(_TYPESET_SIGNS).split())
    try:
        tree = syntax_tree(source)
        checker = _Checker(names, functions, slices)
        if checker.check(tree, depth=1) is not None:
            raise InputError("it has only numbers, and needs at least one name.")
    except InputError as error:
        shown = source if len(source) <= 80 else f"{source[:80]}…"
        raise InputError(f"In the formula '{shown}': {error.message}") from None
    return Formula(ast.unparse(tree), tuple(checker.used))


def syntax_tree(source: str) -> ast.expr:
    if len(source) > MAX_LENGTH:
        raise InputError(f"it has {len(source)} characters, and the limit is {MAX_LENGTH}.")
    if "#" in source:  # Python would drop the rest as a comment
        raise InputError("'#' is not allowed.")
    if "^" in source:
        raise InputError("write a power with **, not with ^.")
    try:
        return ast.parse(source, mode="eval").body
    except (SyntaxError, ValueError, RecursionError, MemoryError):
        raise InputError("it cannot be read. Check its brackets, and write a product with *, as in 2*a.") from None


class _Checker:
    """Walks a syntax tree, refuses whatever is not on the short list, and collects the names."""

    def __init__(self, names: Collection[str] | None, functions: Collection[str], slices: bool) -> None:
        self.names = names
        self.functions = functions
        self.slices = slices
        self.used: list[str] = []

    def check(self, node: ast.expr, depth: int) -> float | None:
        """Check a node and all below it. The result is its value if it has only numbers, and otherwise None."""
        if depth > MAX_DEPTH:
            raise InputError(f"it has more than {MAX_DEPTH} operations inside one another.")
        match node:
            case ast.Constant(value=int() | float() as number) if not isinstance(number, bool):
                return _finite(node, float, number)
            case ast.Name(id=name):
                self._check_name(name)
            case ast.UnaryOp(op=ast.UAdd() | ast.USub()):
                value = self.check(node.operand, depth + 1)
                return -value if value is not None and isinstance(node.op, ast.USub) else value
            case ast.BinOp() if type(node.op) in _OPERATIONS:
                return self._check_operation(node, depth)
            case ast.Subscript() if self.slices:
                _index(node.slice)
                self._check_operand(node.value, depth)
            case ast.Call(func=ast.Name(id=function), keywords=[]):
                self._check_call(function, node.args, depth)
            case _:
                raise InputError(f"'{ast.unparse(node):.60}' is not allowed. Use numbers, names, + - * / ** and ( ).")
        return None

    def _check_name(self, name: str) -> None:
        if self.names is not None and name not in self.names:
            raise InputError(f"unknown name '{name}'.{did_you_mean(name, self.names)}")
        if name not in self.used:
            self.used.append(name)

    def _check_operation(self, node: ast.BinOp, depth: int) -> float | None:
        left = self.check(node.left, depth + 1)
        right = self.check(node.right, depth + 1)
        if isinstance(node.op, ast.Pow) and (right is None or abs(right) > MAX_POWER):
            raise InputError(f"an exponent must be a number from -{MAX_POWER} to {MAX_POWER}.")
        if isinstance(node.op, ast.Div) and right == 0:
            raise InputError("it divides by zero.")
        if left is None or right is None:
            return None
        return _finite(node, _OPERATIONS[type(node.op)], left, right)

    def _check_call(self, function: str, arguments: list[ast.expr], depth: int) -> None:
        if function not in self.functions:
            hint = did_you_mean(function, self.functions) or " Write a product with *."
            raise InputError(f"there is no function '{function}'.{hint}")
        if not arguments:
            raise InputError(f"{function}() needs an argument.")
        for argument in arguments:
            self._check_operand(argument, depth)

    def _check_operand(self, node: ast.expr, depth: int) -> None:
        """Check what is sliced or given to a function."""
        if self.check(node, depth + 1) is not None:
            raise InputError(f"{ast.unparse(node)} is only a number: it cannot be sliced or given to a function.")


def _finite(node: ast.expr, operation: Callable[..., Any], *numbers: float) -> float:
    """The result of an operation on plain numbers, which must be real and finite."""
    try:
        value = operation(*numbers)
    except ArithmeticError:
        value = math.nan
    if not isinstance(value, float) or not math.isfinite(value):
        raise InputError(f"{ast.unparse(node):.60} is not a finite, real number.")
    return value


def _index(node: ast.expr) -> int | slice:
    """What stands between square brackets."""
    if not isinstance(node, ast.Slice):
        return _whole_number(node)
    parts = [None if part is None else _whole_number(part) for part in (node.lower, node.upper, node.step)]
    if parts[2] == 0:
        raise InputError("the step of a slice cannot be 0.")
    return slice(*parts)


def _whole_number(node: ast.expr) -> int:
    match node:
        case ast.Constant(value=int() as number) if not isinstance(number, bool):
            return number
        case ast.UnaryOp(op=ast.USub(), operand=ast.Constant() as operand):
            return -_whole_number(operand)
    raise InputError("square brackets take whole numbers, as in p[2] or p[0:4].")


def _is_number(node: ast.expr) -> bool:
    return not any(isinstance(inner, ast.Name) for inner in ast.walk(node))


def _is_linear(node: ast.expr) -> bool:
    match node:
        case ast.Name():
            return True
        case ast.UnaryOp():
            return _is_linear(node.operand)
        case ast.BinOp(op=ast.Add() | ast.Sub()):
            return _is_linear(node.left) and _is_linear(node.right)
        case ast.BinOp(op=ast.Mult()) if _is_number(node.left):
            return _is_linear(node.right)
        case ast.BinOp(op=ast.Mult() | ast.Div()) if _is_number(node.right):
            return _is_linear(node.left)
    return False


def _value(
    node: ast.expr,
    operands: Mapping[str, Any],
    functions: Mapping[str, Callable[..., Any]],
    operations: Mapping[type[ast.operator], Callable[[Any, Any], Any]],
) -> Any:
    """The value of a node that has passed the checks."""

    def value_of(inner: ast.expr) -> Any:
        return _value(inner, operands, functions, operations)

    match node:
        case ast.Constant(value=int() | float() as number):
            return float(number)
        case ast.Name(id=name):
            return operands[name]
        case ast.UnaryOp(op=ast.UAdd()):
            return value_of(node.operand)
        case ast.UnaryOp(op=ast.USub()):
            return -1.0 * value_of(node.operand)
        case ast.BinOp():
            return operations[type(node.op)](value_of(node.left), value_of(node.right))
        case ast.Subscript():
            return value_of(node.value)[_index(node.slice)]
        case ast.Call(func=ast.Name(id=function)):
            return functions[function](*[value_of(argument) for argument in node.args])
    raise AssertionError(f"{ast.dump(node)} should not have passed the checks")
