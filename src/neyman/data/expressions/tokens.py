"""The words of an expression, and the values of its literals."""

import re
from typing import NamedTuple

import numpy as np

from neyman.data.expressions.values import EXACT_END

_LETTER = r"(?:[A-Za-z_]|[^\x00-\x7f\s])"
NAME = rf"{_LETTER}(?:{_LETTER}|[0-9])*"
_TOKEN = re.compile(
    r"(?P<number>0[xX]\w*|\.?[0-9](?:[eE][-+]|'(?=[0-9])|[\w.])*)"
    r"|(?P<sign>(?:and|or|not)(?![\w.])|\*\*|&&|\|\||<<|>>|[<>=!]=)"
    rf"|(?P<name>{NAME}(?:::{NAME})*(?:\.{NAME}(?!{_LETTER}|[0-9]|\s*\())*)"  # jet.pt, but not jet.size()
    r"|(?P<quoted>`[^`]+`)"
    r"""|(?P<text>"(?:[^"\\]|\\.)*"|'(?:[^'\\]|\\.)*')"""
    r"|\S"
)
_ESCAPES = {"n": "\n", "t": "\t", "\\": "\\", "'": "'", '"': '"'}


class Token(NamedTuple):
    kind: str  # number, name, quoted, text, sign or end
    text: str
    start: int
    end: int


def tokens_of(text: str) -> list[Token]:
    found = [Token(match.lastgroup or "sign", match[0], *match.span()) for match in _TOKEN.finditer(text)]
    return [*found, Token("end", "", len(text), len(text))]


def number_of(text: str) -> int | float | None:
    """None for what is no number. That includes 010, which is eight in C++ and ten to its writer."""
    text = text.replace("'", "").lower()
    try:
        if re.fullmatch(r"[\d_]*[.e][-+\d_e]*[fl]?", text):
            with np.errstate(over="ignore"):
                return float(np.float32(text[:-1])) if text.endswith("f") else float(text.removesuffix("l"))
        number = int(re.sub(r"(ul{0,2}|ll?u?)$", "", text), 0)
    except ValueError:
        return None
    return number if number < EXACT_END else None


def text_of(literal: str) -> str:
    return re.sub(r"\\(.)", lambda match: _ESCAPES.get(match[1], match[0]), literal[1:-1])
