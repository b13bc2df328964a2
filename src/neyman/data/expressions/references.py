"""Which columns an expression uses."""

from neyman.data.expressions.operations import CONSTANTS
from neyman.data.expressions.syntax import Node, parse
from neyman.data.table import Table
from neyman.errors import NeymanError

# For each operation that passes a factor on, the first operand that can be one.
_FACTORS_FROM = {"*": 0, "/": 0, "div": 0, "float": 0, "double": 0, "?": 1}


def names_in(text: str) -> list[str]:
    """The names that may be columns, `pi` among them. None in what is no expression: computing that will say why."""
    return list(dict.fromkeys(node.name for node in _names(text)))


def lacking(table: Table, text: str) -> list[str]:
    needed = (node.name for node in _names(text) if node.kind == "quoted" or not is_constant(node.name))
    return [name for name in dict.fromkeys(needed) if not has_column(table, name)]


def compared_with_text(text: str) -> list[str]:
    """The names that are compared with a text in quotes, as x is in `x == "2.50"`."""
    nodes = parse(text).walk() if is_expression(text) else ()
    quoting = (node for node in nodes if any(isinstance(own.literal, str) for own in node.operands))
    return [own.name for node in quoting for own in node.operands if own.name]


def factors_in(text: str) -> list[str]:
    """The names that multiply or divide the whole: w and sf in `w * sf * (pt > 20) * sqrt(n)`."""
    found, waiting = [], [parse(text)] if is_expression(text) else []
    while waiting:
        node = waiting.pop()
        if node.kind in ("name", "quoted"):
            found.append(node.name)
        elif node.kind in _FACTORS_FROM or (node.kind in ("+", "-") and len(node.operands) == 1):
            waiting += node.operands[_FACTORS_FROM.get(node.kind, 0) :]
    return found[::-1]


def has_column(table: Table, name: str) -> bool:
    """Of single values or of lists."""
    return bool(table.find(name) or table.find(f"{name}[0]"))


def is_expression(text: str) -> bool:
    try:
        return bool(parse(text))
    except NeymanError:
        return False


def is_constant(name: str) -> bool:
    return name.lower() in CONSTANTS


def _names(text: str) -> list[Node]:
    return [node for node in parse(text).walk() if node.kind in ("name", "quoted")] if is_expression(text) else []
