"""Cuts and derived columns. An expression is parsed and walked here, and never handed to Python to run."""

import ast
import keyword
import re
from collections.abc import Callable, Mapping
from dataclasses import replace
from functools import reduce
from typing import Any

import numpy as np

from neyman.data.table import Table
from neyman.errors import NeymanError

_LONGEST = 2000
_OPERATORS: dict[type, Callable[..., Any]] = {
    ast.Add: np.add,
    ast.Sub: np.subtract,
    ast.Mult: np.multiply,
    ast.Div: np.divide,
    ast.Mod: np.mod,
    ast.Pow: np.power,
    ast.USub: np.negative,
    ast.UAdd: np.positive,
    ast.Lt: np.less,
    ast.LtE: np.less_equal,
    ast.Gt: np.greater,
    ast.GtE: np.greater_equal,
    ast.Eq: np.equal,
    ast.NotEq: lambda a, b: (
        np.not_equal(a, b) & np.equal(a, a) & np.equal(b, b)
    ),  # a missing value passes no comparison
    ast.Not: lambda a: np.equal(a, 0),
    ast.And: lambda a, b: _true(a) & _true(b),
    ast.Or: lambda a, b: _true(a) | _true(b),
}
_PLAIN_FUNCTIONS = "abs sqrt exp log log10 sin cos tan sinh cosh tanh atan2 hypot isnan"
_FUNCTIONS = {name: getattr(np, name) for name in _PLAIN_FUNCTIONS.split()} | {"min": np.minimum, "max": np.maximum}


def names_in(text: str) -> list[str]:
    """The columns that an expression mentions."""
    found = re.findall(r"""`([^`]+)`|"[^"]*"|'[^']*'|(?<![\w.])([^\W\d]\w*)\b(?!\s*\()""", str(text)[:_LONGEST])
    return [quoted or name for quoted, name in found if quoted or (name and not keyword.iskeyword(name))]


def with_definitions(table: Table, definitions: Mapping[str, str]) -> Table:
    """The table with a column for each expression. Each may use those before it."""
    for name, text in definitions.items():
        if name in table.columns:
            raise NeymanError(f"Cannot define {name!r}: {table.origin} already has that column.")
        columns = {**table.columns, name: evaluate_expression(text, table).astype(float)}
        table = replace(table, columns=columns, matrix=None, definitions={**table.definitions, name: text})
    return table


def passing(table: Table, cut: str) -> np.ndarray:
    return _true(evaluate_expression(cut, table))


def evaluate_expression(text: str, table: Table) -> np.ndarray:
    if not isinstance(text, str) or len(text) > _LONGEST:
        raise NeymanError(f"An expression is text of at most {_LONGEST} characters, not {text!r:.80}.")
    quoted: dict[str, str] = {}

    def as_python(match: re.Match[str]) -> str:
        if match[0].startswith("`"):
            quoted[f"_quoted{len(quoted)}"] = match[0][1:-1]
            return f"_quoted{len(quoted) - 1}"
        return {"&&": " and ", "||": " or ", "!": " not "}.get(match[0], match[0])

    def value(node: ast.AST) -> Any:
        match node:
            case ast.Constant(value=str() as word):
                return np.array(word, object)
            case ast.Constant(value=int() | float() as number):
                return np.float64(number)
            case ast.Name(id=name):
                return _column(table, quoted.get(name, name))
            case ast.Subscript(value=ast.Name(id=name), slice=ast.Constant(value=int() as position)):
                return _column(table, f"{quoted.get(name, name)}[{position}]")
            case ast.UnaryOp() if type(node.op) in _OPERATORS:
                return _OPERATORS[type(node.op)](value(node.operand))
            case ast.BinOp() if type(node.op) in _OPERATORS:
                return _OPERATORS[type(node.op)](*(np.asarray(value(side), float) for side in (node.left, node.right)))
            case ast.BoolOp():
                return reduce(_OPERATORS[type(node.op)], map(value, node.values))
            case ast.Compare() if all(type(op) in _OPERATORS for op in node.ops):
                sides = [value(side) for side in (node.left, *node.comparators)]
                return reduce(
                    np.logical_and, (_OPERATORS[type(op)](a, b) for op, a, b in zip(node.ops, sides, sides[1:]))
                )
            case ast.Call(func=ast.Name(id="len" | "sum" as name), args=[ast.Name(id=branch)], keywords=[]):
                lists = table.lists(quoted.get(branch, branch))
                return lists.counts if name == "len" else lists.sums()
            case ast.Call(func=ast.Name(id=name), keywords=[]) if (
                name in _FUNCTIONS and len(node.args) == _FUNCTIONS[name].nin
            ):
                return _FUNCTIONS[name](*(np.asarray(value(argument), float) for argument in node.args))
        raise NeymanError(
            f"{ast.unparse(node)!r} is not allowed in the expression {text!r}. Use arithmetic, comparisons, "
            f"&&, ||, !, branch[0], len(branch), sum(branch) and {', '.join(_FUNCTIONS)}."
        )

    try:
        source = re.sub(r"""`[^`]+`|"[^"]*"|'[^']*'|&&|\|\||!(?!=)""", as_python, text).strip()
        with np.errstate(all="ignore"):
            return np.broadcast_to(np.asarray(value(ast.parse(source, mode="eval").body), float), len(table))
    except NeymanError:
        raise
    except (SyntaxError, TypeError, ValueError, OverflowError, RecursionError, MemoryError) as error:
        raise NeymanError(f"Cannot compute the expression {text!r}: {error}") from None


def _column(table: Table, name: str) -> np.ndarray:
    column = table[name]
    return column if column.dtype == object else column.astype(float)


def _true(values: Any) -> np.ndarray:
    return np.abs(np.asarray(values, float)) > 0
