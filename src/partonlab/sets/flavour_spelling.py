"""How a formula of flavours is spelled: as users type it, in tables, in TeX and in the names of files."""

import ast
import re
from collections.abc import Mapping

# c+, c^+ and c^{+}. Without the ^, a sign belongs to the quark only if no operand follows it: c+ - c-, but c+ s.
_SIGNED_QUARK = re.compile(r"\b([udscbt])(?:\^([+-])|([+-])(?=\s*(?:$|[-+*/)])))", re.IGNORECASE)
_TEX_ANTIQUARK = re.compile(r"\\bar\s*\{(\w)\}")
_TEX_MARKS = str.maketrans({"\\": "", "{": "", "}": "", "−": "-", "⁺": "^+", "⁻": "^-"})
_SIGN_WORDS = {"+": "plus", "-": "minus"}
_FILE_WORDS = {"**": "_to_", "+": "_plus_", "-": "_minus_", "*": "_times_", "/": "_over_", "(": "_", ")": "_"}

# How tightly each kind of node binds. A part that binds less tightly than its place needs is put in brackets.
_SUM, _PRODUCT, _POWER, _ATOM = range(4)
_OPERATORS: dict[type[ast.operator], tuple[str, int]] = {
    ast.Add: ("+", _SUM),
    ast.Sub: ("-", _SUM),
    ast.Mult: ("*", _PRODUCT),
    ast.Div: ("/", _PRODUCT),
    ast.Pow: ("**", _POWER),
}


def with_plain_names(text: str) -> str:
    r"""The text with each flavour as one word that a formula can hold: \bar{d} as dbar, u_{v} as u_v, c+ as cplus."""
    text = _TEX_ANTIQUARK.sub(r"\1bar", text.strip()).translate(_TEX_MARKS)
    return _SIGNED_QUARK.sub(lambda match: match[1] + _SIGN_WORDS[match[2] or match[3]], text)


def as_file_word(name: str) -> str:
    """A flavour's name with its signs in words, so that d/u and d-u get different files."""
    if name.removeprefix("-").isdecimal():
        return name
    for sign, word in _FILE_WORDS.items():
        name = name.replace(sign, word)
    return re.sub("_+", "_", name).strip("_")


def spelled(node: ast.expr, names: Mapping[str, str], tex: bool, place: int = _SUM) -> str:
    """A formula with the fewest brackets, as text or as TeX. `names` gives the spelling of each operand."""
    match node:
        case ast.Name(id=name):
            return names[name]
        case ast.Constant(value=int() | float() as number):
            return repr(float(number)).removesuffix(".0")
        case ast.UnaryOp(op=ast.UAdd()):
            return spelled(node.operand, names, tex, place)
        case ast.UnaryOp():
            text = "-" + spelled(node.operand, names, tex, _PRODUCT)
            binding = _SUM
        case ast.BinOp():
            text = _spelled_operation(node, names, tex)
            _, binding = _OPERATORS[type(node.op)]
        case _:
            raise AssertionError(f"{ast.dump(node)} cannot be part of a flavour")
    return f"({text})" if binding < place else text


def _spelled_operation(node: ast.BinOp, names: Mapping[str, str], tex: bool) -> str:
    sign, binding = _OPERATORS[type(node.op)]
    if binding == _POWER:
        base = spelled(node.left, names, tex, _ATOM)
        if tex:
            return f"{{{base}}}^{{{spelled(node.right, names, tex)}}}"
        return f"{base}**{spelled(node.right, names, tex, _ATOM)}"
    left = spelled(node.left, names, tex, binding)
    right = spelled(node.right, names, tex, binding + 1)
    if tex and sign == "*":
        sign = r"\,"
        if isinstance(node.left, ast.BinOp) and isinstance(node.left.op, ast.Div):
            left = f"({left})"  # 4/9 u would be read as 4/(9u)
        elif right[0].isdigit():
            sign = r"\cdot "
    return f"{left}{sign}{right}"
