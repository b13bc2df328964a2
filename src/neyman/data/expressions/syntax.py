"""From text to a tree, by precedence climbing."""

import difflib
import re
from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import lru_cache
from typing import NoReturn

from neyman.data.expressions.operations import COMPARISONS, CONSTANT_FUNCTIONS, OPERATIONS, TYPES
from neyman.data.expressions.tokens import Token, number_of, text_of, tokens_of
from neyman.errors import NeymanError

LONGEST = 10_000
_DEEPEST = 200  # at three calls a level, well within Python's stack
_LARGEST_EXACT_EXPONENT = 127  # past it, not even a power of 2 is held exactly

# From the loosest to the tightest. All are as in C++, but for Python's `not` and `**`.
_LEVELS = ["?", "|| or", "&& and", "not", "|", "^", "&", "== !=", "< <= > >=", "<< >>", "+ -", "* / %", "! ~", "**"]
PRECEDENCE = {sign: level for level, signs in enumerate(_LEVELS) for sign in signs.split()}
_INFIX = PRECEDENCE.keys() - {"not", "!", "~"}
_WORDS = {"and": "&&", "or": "||", "not": "!"}
_NAMESPACES = re.compile(r"^(std|tmath|root::vecops|vecops|root::math)::")


@dataclass(frozen=True, eq=False)
class Node:
    kind: str  # a key of OPERATIONS; or literal, name, quoted, or chain (of comparisons)
    start: int  # in the text, with any parentheses around it
    end: int
    operands: tuple[Node, ...] = ()
    literal: float | str | None = None
    name: str = ""  # of a column
    signs: tuple[str, ...] = ()  # of a chain

    def walk(self) -> Iterator[Node]:
        """Each node after its operands. A long sum is a deep tree, so this does not recurse."""
        order, waiting = [], [self]
        while waiting:
            order.append(node := waiting.pop())
            waiting += node.operands
        return reversed(order)


def parse(text: str) -> Node:
    if not isinstance(text, str) or len(text) > LONGEST:
        raise NeymanError(f"An expression is text of at most {LONGEST:,} characters, not {text!r:.80}.")
    return _parsed(text)


@lru_cache(maxsize=256)  # each piece of a file asks again
def _parsed(text: str) -> Node:
    parser = _Parser(text)
    tree = parser.expression()
    parser.expect("")
    return tree


class _Parser:
    def __init__(self, text: str) -> None:
        self.text, self.tokens, self.place, self.depth = text, tokens_of(text), 0, 0

    def expression(self, loosest: int = 0) -> Node:
        self.depth += 1
        if self.depth > _DEEPEST:
            self.refuse(f"it is nested more than {_DEEPEST} deep")
        left = self.operand()
        while self.peek().text in _INFIX and PRECEDENCE[self.peek().text] >= loosest:
            left = self.infix(left)
        self.depth -= 1
        return left

    def infix(self, left: Node) -> Node:
        before, token, after = self.peek(-1), self.take(), self.peek(self.peek().text in ("+", "-"))
        sign, level = _WORDS.get(token.text, token.text), PRECEDENCE[token.text]
        if sign == "?":
            then = self.expression()
            self.expect(":")
            return self.node(sign, left.start, left, then, self.expression())
        right = self.expression(level + (sign != "**"))
        if sign in COMPARISONS and PRECEDENCE.get(self.peek().text) == level:
            return self.chain([left, right], [sign])
        if sign == "^" and not {left.kind, right.kind} <= {*COMPARISONS, "chain"}:
            beside = [own.text for own in (before, after) if own.kind == "number"]
            beside += [self.text[own.start : own.end].strip("( )") for own in (left, right) if own.kind == "literal"]
            if not all(number.lower().startswith(("0x", "0b")) for number in beside):
                self.refuse("^ is not a power. Write pow(x, 2) or x**2; or for an exclusive or, x ^ 0x2")
        if sign == "**" and not (isinstance(right.literal, int) and right.literal <= _LARGEST_EXACT_EXPONENT):
            sign = "pow"
        return self.node(sign, left.start, left, right)

    def chain(self, sides: list[Node], signs: list[str]) -> Node:
        """20 < pt < 50 is a range. C++ would compare 50 with true or false, which nobody means."""
        if signs[0] in ("==", "!="):
            self.refuse("a == b == c has two meanings. Write a == b && b == c, or (a == b) == c")
        while PRECEDENCE.get(self.peek().text) == PRECEDENCE["<"]:
            signs.append(self.take().text)
            sides.append(self.expression(PRECEDENCE["<"] + 1))
        return replace(self.node("chain", sides[0].start, *sides), signs=tuple(signs))

    def operand(self) -> Node:
        token = self.take()
        start, word = token.start, token.text
        if word in ("+", "-", "!", "~", "not"):
            return self.node(
                _WORDS.get(word, word), start, self.expression(PRECEDENCE["not" if word == "not" else "!"])
            )
        if word == "(" and (conversion := self.cast()):
            return self.node(conversion, start, self.expression(PRECEDENCE["!"]))
        if word == "(":
            inner = self.expression()
            node = replace(inner, start=start, end=self.expect(")").end)
        elif word.lower() == "static_cast" and self.accept("<"):
            conversion = self.type_before(">") or self.unexpected(self.peek(), "a type such as double")
            self.expect("(")
            node = self.call(conversion, start, self.arguments())
        elif token.kind == "name" and self.accept("("):
            node = self.call(word, start, self.arguments())
        else:
            node = self.leaf(token)
        while self.peek().text in ("[", "."):
            node = self.postfix(node)
        return node

    def leaf(self, token: Token) -> Node:
        if token.kind in ("name", "quoted"):
            return replace(self.node(token.kind, token.start), name=token.text.strip("`"))
        if token.kind not in ("number", "text"):
            self.unexpected(token, "a value")
        if (value := text_of(token.text) if token.kind == "text" else number_of(token.text)) is None:
            advice = "Drop a leading zero, give a huge number as 1e40, and put an odd name in `backticks`"
            self.refuse(f"{token.text!r:.50} is not a number. {advice}")
        return self.node("literal", token.start, literal=value)

    def postfix(self, node: Node) -> Node:
        if self.take().text == ".":
            if (method := self.take()).kind != "name":
                self.unexpected(method, "a method such as size()")
            self.expect("(")
            return self.call(method.text, node.start, [node, *self.arguments()])
        key = self.expression()
        self.expect("]")
        if key.kind == "-" and [own.kind for own in key.operands] == ["literal"]:
            self.refuse("a position cannot be negative. The last element of x is x.back()")
        return self.node("[", node.start, node, key)

    def arguments(self) -> list[Node]:
        found: list[Node] = []
        while not self.accept(")"):
            if found and not self.accept(","):
                self.unexpected(self.peek(), "')'")
            found.append(self.expression())
        return found

    def call(self, spelled: str, start: int, arguments: list[Node]) -> Node:
        name = TYPES.get(_bare(spelled), _bare(spelled))
        if name in CONSTANT_FUNCTIONS and not arguments:
            return self.node("literal", start, literal=CONSTANT_FUNCTIONS[name])
        if (name, len(arguments)) not in OPERATIONS:
            if counts := [str(count) for own, count in OPERATIONS if own == name]:
                self.refuse(f"{spelled} takes {' or '.join(sorted(counts))} argument(s), not {len(arguments)}")
            alike = difflib.get_close_matches(name, [own for own, _ in OPERATIONS], 1)
            self.refuse(f"there is no function {spelled!r:.50}" + "".join(f". The nearest is {own}" for own in alike))
        return self.node(name, start, *arguments)

    def cast(self) -> str | None:
        """The conversion in `(double)n`, after its first parenthesis. `(long) * 2` has a column of that name."""
        place, word, conversion = self.place, self.peek().text, self.type_before(")")
        after = self.peek()
        if conversion and after.text in ("+", "-") and word.lower() in ("long", "short", "signed", "char"):
            self.refuse(f"({word}) may be a type or a column. Write int(...) for one, or `{word}` for the other")
        if conversion and (after.kind not in ("sign", "end") or after.text in ("(", "+", "-", "!", "~")):
            return conversion
        self.place = place
        return None

    def type_before(self, closing: str) -> str | None:
        words = 0
        while _bare(self.peek(words).text) in TYPES:  # as in unsigned long long
            words += 1
        if not words or self.peek(words).text != closing:
            return None
        self.place += words + 1
        return TYPES[_bare(self.peek(-2).text)]

    def node(self, kind: str, start: int, *operands: Node, literal: float | str | None = None) -> Node:
        return Node(kind, start, self.peek(-1).end, operands, literal)

    def peek(self, ahead: int = 0) -> Token:
        return self.tokens[min(self.place + ahead, len(self.tokens) - 1)]

    def take(self) -> Token:
        self.place += 1
        return self.peek(-1)

    def accept(self, text: str) -> Token | None:
        return self.take() if self.peek().text == text else None

    def expect(self, text: str) -> Token:
        return self.accept(text) or self.unexpected(self.peek(), repr(text) if text else "an operator")

    def unexpected(self, token: Token, expected: str) -> NoReturn:
        found = f"{token.text!r:.50} at character {token.start + 1}" if token.text else "the end"
        self.refuse(f"expected {expected}, and found {found}" + ". To compare, write ==" * (token.text == "="))

    def refuse(self, reason: str) -> NoReturn:
        raise NeymanError(f"Cannot read the expression {self.text!r:.200}: {reason}.")


def _bare(name: str) -> str:
    return _NAMESPACES.sub("", name.lower())
