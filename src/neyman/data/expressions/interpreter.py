"""The values of an expression in a table. They depend on the table's values alone, and not on their types."""

from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from functools import partial, reduce

import numpy as np

from neyman.data.expressions.operations import CONSTANTS, OPERATIONS
from neyman.data.expressions.references import has_column, is_constant, lacking
from neyman.data.expressions.syntax import Node, parse
from neyman.data.expressions.values import INT64_END, INTEGER, Unfit, Value
from neyman.data.jagged import Lists
from neyman.data.spellings import MISSING
from neyman.data.table import Table
from neyman.errors import NeymanError


def evaluate_expression(text: str, table: Table) -> np.ndarray:
    """One number for each row. `/` is real division; see `as_typed` for C++'s."""
    value = Evaluation(table).numbers(text)
    if value.counts is not None:
        raise NeymanError(
            f"The expression {text!r:.200} gives a list in each row of {table.origin}, where one value is needed. "
            "Choose an element, as in x[0], or use Any, All, Sum or Max."
        )
    return value.stored()


def passing(table: Table, cut: str) -> np.ndarray:
    return Value.of(evaluate_expression(cut, table)).truths()


def with_definitions(table: Table, definitions: Mapping[str, str]) -> Table:
    """The table with a column for each expression, of numbers or of lists. Each may use those before it."""
    for name, text in definitions.items():
        if name in table.columns or table.has_lists(name):
            raise NeymanError(f"Cannot define {name!r}: {table.origin} already has that column.")
        value = Evaluation(table).numbers(text)
        if value.counts is not None and table.jagged:
            table = replace(table, jagged=table.jagged.plus(name, Lists(value.counts, value.stored())))
        else:
            table = replace(table, columns={**table.columns, name: value.stored()}, matrix=None)
        table = replace(table, definitions={**table.definitions, name: text})
    return table


def with_derivable(table: Table, definitions: Mapping[str, str], strict: bool = False) -> Table:
    """With those of the definitions that the table lacks. One that it has no columns for is an error if `strict`."""
    for name, text in definitions.items():
        if not has_column(table, name) and (strict or not lacking(table, text)):
            table = with_definitions(table, {name: text})
    return table


@dataclass
class Evaluation:
    table: Table
    defined: dict[str, Value] = field(default_factory=dict)  # derived columns, whose integers may have gaps here

    def numbers(self, text: str) -> Value:
        tree, stack = parse(text), list[Value | None]()
        node = tree
        try:
            with np.errstate(all="ignore"):
                for node in tree.walk():
                    first = len(stack) - len(node.operands)
                    stack[first:] = [self._value(node, stack[first:])]
                result = self._found(tree, stack[0])
                return Value(result.reals(), result.counts) if result.is_text else result
        except Unfit as error:
            part, whole = text[node.start : node.end], f" in {text!r:.200}" * (node is not tree)
            where = "" if error.row is None else f" in {self.table.row_name(error.row)}"
            advice = " For a power, write pow(x, y)." * (node.kind == "^")
            raise NeymanError(
                f"Cannot compute {part!r:.200}{whole} for {self.table.origin}: {error}{where}.{advice}"
            ) from None

    def apply(self, node: Node, operands: list[Value]) -> Value:
        if node.kind != "chain":
            return OPERATIONS[node.kind, len(operands)](*operands)
        links = (OPERATIONS[sign, 2](a, b) for sign, a, b in zip(node.signs, operands, operands[1:]))
        return reduce(OPERATIONS["&&", 2], links)

    def _value(self, node: Node, operands: list[Value | None]) -> Value | None:
        """None for a name, which is looked up when it is used: in `x[0]`, the column may be called just that."""
        if not node.operands:
            return None if node.literal is None else self._constant(node.literal)
        if node.kind == "[" and operands[0] is None and isinstance(position := node.operands[1].literal, int):
            name = node.operands[0].name
            if not self.table.has_lists(name) and (flat := self.table.find(f"{name}[{position}]")):
                return Value.of(self.table[flat])
        return self.apply(node, list(map(self._found, node.operands, operands)))

    def _found(self, node: Node, value: Value | None) -> Value:
        table, name = self.table, node.name
        if value is not None:
            return value
        own = name if table.has_lists(name) else table.find(name)
        if own in self.defined:
            return self.defined[own]
        if table.has_lists(name):
            counts, values = table.lists(name)
            return Value.of(values, counts.astype(np.int64, copy=False))
        if node.kind == "name" and is_constant(name) and not own:
            return self._constant(CONSTANTS[name.lower()])
        return _of_column(table, name)

    def _constant(self, value: float | str) -> Value:
        value = "" if value in MISSING else value
        kind = (
            float if isinstance(value, float) else np.int64 if isinstance(value, int) and value < INT64_END else object
        )
        return Value(np.broadcast_to(np.array(value, kind), len(self.table)), is_text=isinstance(value, str))


def _of_column(table: Table, name: str) -> Value:
    """Integers that no type of number can hold, such as large ones with gaps, are in a table as text."""
    column = table[name]
    if column.dtype == object and len(column) and all(INTEGER.fullmatch(text) for text in column if text):
        value = Value(np.array([int(text or 0) for text in column], object), gaps=column == "")
    else:
        value = Value.of(column)
    return value._replace(as_text=partial(table.text, name))
