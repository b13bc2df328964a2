"""What a user's text means for one source, written out so that it means the same for every other."""

from collections.abc import Mapping
from dataclasses import dataclass, field

from neyman.data.expressions.interpreter import Evaluation, with_definitions
from neyman.data.expressions.operations import OPERATIONS
from neyman.data.expressions.references import is_constant
from neyman.data.expressions.syntax import Node, parse
from neyman.data.expressions.values import Value
from neyman.data.table import Table
from neyman.errors import NeymanError, warn


class Typed(str):
    """An expression whose meaning is settled, as a model's are: `as_typed` leaves it alone."""

    given: str | None = None  # the user's own text


def as_typed(text: str, table: Table, definitions: Mapping[str, str] | None = None) -> Typed:
    """In a ROOT source an integer over an integer becomes `div(a, b)`, which truncates as C++ does.

    `definitions` are those that the text may use, beside the table's own, and are typed already.
    """
    if isinstance(text, Typed):
        return text
    _require_masked_complements(text)
    nodes, table = list(parse(text).walk()), with_definitions(table, definitions or {})
    shadowing = [node for node in nodes if node.kind == "name" and is_constant(node.name) and table.find(node.name)]
    divisions = _integer_divisions(text, table) if table.from_root and any(n.kind == "/" for n in nodes) else []
    letters = list(text)
    for node in shadowing:  # a column named pi must not become 3.14 in a source that lacks it
        start = text.index(node.name, node.start)
        letters[start] = "`" + letters[start]
        letters[start + len(node.name) - 1] += "`"
    for node in divisions:  # inner ones first
        left, right = node.operands
        letters[left.start] = "div(" + letters[left.start]
        letters[left.end : right.start] = [", "] + [""] * (right.start - left.end - 1)
        letters[right.end - 1] += ")"
    if divisions:
        a, b = (text[side.start : side.end] for side in divisions[0].operands)
        warn(
            f"{text!r:.200} divides integers of a ROOT file, which drops the fraction as in C++: 3/2 is 1. "
            f"For a fraction write {a}/double({b}); to drop it with no warning, div({a}, {b})."
        )
    typed = Typed("".join(letters))
    typed.given = text
    return typed


def all_as_typed(table: Table, definitions: Mapping[str, str], cut: str | None) -> tuple[dict[str, str], str | None]:
    """A source's definitions and its cut, by its first rows."""
    for name, text in definitions.items():
        table = with_definitions(table, {name: as_typed(text, table)})
    return {name: table.definitions[name] for name in definitions}, cut and as_typed(cut, table)


def _require_masked_complements(text: str) -> None:
    """~1 is -2, which is true. Once `&` has masked it, it means the same for bits and for truths."""
    tree, unmasked = parse(text), set[Node]()
    for node in tree.walk():
        if node.kind == "~" or (all if node.kind == "&" else any)(own in unmasked for own in node.operands):
            unmasked.add(node)
            if node is tree or node.kind not in ("~", "&", "|", "^", "<<", ">>"):
                raise NeymanError(
                    f"Cannot read the expression {text!r:.200}: ~ flips bits, so ~true is true as well. "
                    "For a logical not write !x; for bits, mask them, as in ~x & 0xFF."
                )


@dataclass
class _Truncating(Evaluation):
    divisions: list[Node] = field(default_factory=list)

    def apply(self, node: Node, operands: list[Value]) -> Value:
        if node.kind == "/" and all(side.is_integer for side in operands):
            self.divisions.append(node)
            return OPERATIONS["div", 2](*operands)
        return super().apply(node, operands)


def _integer_divisions(text: str, table: Table) -> list[Node]:
    """Derived columns are computed anew, since a table holds integers as floats once one of them is missing."""
    defined: dict[str, Value] = {}
    for name, own in table.definitions.items():
        defined[name] = Evaluation(table, defined).numbers(own)
    (evaluation := _Truncating(table, defined)).numbers(text)
    return evaluation.divisions
