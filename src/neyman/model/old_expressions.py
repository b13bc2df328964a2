"""The expressions of formats 1 and 2, which had Python's grammar, in today's language."""

import ast
import re
from itertools import pairwise

from neyman.data.expressions import is_constant
from neyman.data.expressions.operations import TYPES
from neyman.data.expressions.syntax import LONGEST, PRECEDENCE
from neyman.data.expressions.tokens import NAME
from neyman.data.joining import EXACT_IN_FLOATS
from neyman.errors import NeymanError

_SIGNS: dict[type, str] = {
    **{ast.Add: "+", ast.Sub: "-", ast.Mult: "*", ast.Div: "/", ast.Pow: "**", ast.UAdd: "+", ast.USub: "-"},
    **{ast.Lt: "<", ast.LtE: "<=", ast.Gt: ">", ast.GtE: ">=", ast.Eq: "==", ast.NotEq: "!="},
    **{ast.Not: "!", ast.And: "&&", ast.Or: "||"},
}
_ATOM = max(PRECEDENCE.values()) + 1


def translated(text: str) -> str:
    """With the same values: `!` was as loose as `not`, `%` was floored, and all comparisons made chains."""
    quoted: dict[str, str] = {}

    def as_python(match: re.Match[str]) -> str:
        if match[0].startswith("`"):
            quoted[name := f"_quoted{len(quoted)}"] = match[0]
            return name
        return {"&&": " and ", "||": " or ", "!": " not "}.get(match[0], match[0])

    def written(node: ast.AST, loosest: int = 0) -> str:
        own, level = with_level(node)
        if len(own) > LONGEST:  # a chain repeats its middle, so nested ones double
            raise ValueError(own)
        return f"double({own})" if node in reals else own if level >= loosest else f"({own})"

    def with_level(node: ast.AST) -> tuple[str, int]:
        match node:
            case ast.Constant(value=str() as word):
                return '"' + re.sub(r'(["\\])', r"\\\1", word) + '"', _ATOM
            case ast.Constant(value=int() | float() as number):
                exact = isinstance(number, int) and number <= EXACT_IN_FLOATS
                return str(int(number)) if exact else repr(float(number)).replace("inf", "1e999"), _ATOM
            case ast.Name(id=name):
                plain = re.fullmatch(NAME, name) and not is_constant(name) and name.lower() not in TYPES
                return quoted.get(name, name if plain else f"`{name}`"), _ATOM
            case ast.Subscript(value=branch, slice=position):
                return f"{written(branch, _ATOM)}[{written(position)}]", _ATOM
            case ast.Call(func=ast.Name(id=name), args=arguments):
                return f"{name}({', '.join(map(written, arguments))})", _ATOM
            case ast.BinOp(op=ast.Mod()):
                return f"mod({written(node.left)}, {written(node.right)})", _ATOM
            case ast.UnaryOp():
                return _SIGNS[type(node.op)] + written(node.operand, PRECEDENCE["!"]), PRECEDENCE["!"]
            case ast.BinOp():
                level = PRECEDENCE[sign := _SIGNS[type(node.op)]]
                return f"{written(node.left, level + (sign == '**'))} {sign} {written(node.right, level + 1)}", level
            case ast.BoolOp():
                level = PRECEDENCE[sign := _SIGNS[type(node.op)]]
                return f" {sign} ".join(written(side, level) for side in node.values), level
            case ast.Compare():
                sides = pairwise([written(side, PRECEDENCE["<"] + 1) for side in (node.left, *node.comparators)])
                links = [f"{a} {_SIGNS[type(op)]} {b}" for op, (a, b) in zip(node.ops, sides)]
                return " && ".join(links), PRECEDENCE["&&" if len(links) > 1 else "=="]
        raise ValueError(node)

    try:
        source = re.sub(r"""`[^`]+`|"[^"]*"|'[^']*'|&&|\|\||!(?!=)""", as_python, text).strip()
        reals = _may_give_minus_zero(tree := ast.parse(source, mode="eval").body)
        return written(tree)
    except SyntaxError, TypeError, ValueError, KeyError, OverflowError, RecursionError, MemoryError:
        raise NeymanError(f"The saved expression {text!r:.200} cannot be read. Fit the model again.") from None


def _may_give_minus_zero(tree: ast.AST) -> set[ast.AST]:
    """Operands that must stay floats, as all were: for an integer y of 0, atan2(-y, -1) would turn from −π to π."""
    found, waiting = set[ast.AST](), [(tree, False)]
    while waiting:
        node, shows = waiting.pop()
        match node:
            case ast.UnaryOp(op=ast.USub(), operand=own) | ast.BinOp(op=ast.Mult() | ast.Mod(), left=own) if shows:
                found.add(own)
            case ast.Call(func=ast.Name(id="atan2")):
                shows = True
        divisor = node.right if isinstance(node, ast.BinOp) and isinstance(node.op, ast.Div) else None
        waiting += [(child, shows or child is divisor) for child in ast.iter_child_nodes(node)]
    return found
