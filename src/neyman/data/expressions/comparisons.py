"""Comparisons. A row's fields alone decide, though one word in another row makes their column text."""

import operator
import re
from contextlib import suppress
from datetime import UTC, datetime, time

import numpy as np

from neyman.data.expressions.arithmetic import OnArrays, Operation
from neyman.data.expressions.values import INTEGER, Unfit, Value, aligned
from neyman.data.spellings import IN_DOUBT, NUMBER, TRUTHS, kind_of

_EQUALITIES = operator.eq, operator.ne
_ISO = "Times compare only in ISO 8601, as 2027-02-01, 2027-02-01T09:30 or 09:30"


def comparing(function: OnArrays) -> Operation:
    """A missing value passes no comparison."""

    def apply(left: Value, right: Value) -> Value:
        a, b = aligned(left, right)
        literal = next((own.data[0] for own in (left, right) if _is_literal(own) and len(own.data)), None)
        if a.times is not None and b.times is not None:
            passed = function(a.times, b.times)
        elif literal is not None and not _as_time(literal):
            return Value(_as_written(function, a, b, literal), a.counts)
        elif a.is_text or b.is_text:
            return Value(_by_field(function, a, b), a.counts)
        else:
            passed = function(a.data, b.data) if a.is_integer and b.is_integer else function(a.reals(), b.reals())
        return Value(passed & ~(a.missing | b.missing), a.counts)

    return apply


def _is_literal(value: Value) -> bool:
    return value.is_text and not value.as_text


def _as_written(function: OnArrays, a: Value, b: Value, literal: str) -> np.ndarray:
    """So `ok == "yes"` and `code == "01"` hold whatever else the batch has."""
    timed, ordering = a.times is not None or b.times is not None, function not in _EQUALITIES
    if (timed and literal) or (ordering and kind_of(literal) == "time"):
        raise Unfit(f"it has {literal!r:.40} for a time. {_ISO}")
    if ordering and not (a.is_text and b.is_text):
        raise Unfit("it orders text against numbers")
    a, b = (Value(own.as_text(), is_text=True) if own.as_text else own for own in (a, b))
    return function(a.data, b.data) & ~(a.missing | b.missing)


def _by_field(function: OnArrays, a: Value, b: Value) -> np.ndarray:
    """Beside a word, a missing field is the text that spells it."""
    (first, first_words, first_gaps), (second, second_words, second_gaps) = _fields(a), _fields(b)
    present = ~(first_gaps | second_gaps)
    if function in _EQUALITIES:
        present |= first_words & second_words & (first.astype(bool) | second.astype(bool))
    elif words := [*first[first_words & present][:1], *second[second_words & present][:1]]:
        raise Unfit(f"it orders the text {words[0]!r:.40}" + f". {_ISO}" * (kind_of(words[0]) == "time"))
    passed = np.zeros(len(present), bool)
    try:
        passed[present] = function(first[present], second[present])
    except TypeError:
        raise Unfit("it orders values of two kinds, such as times and numbers") from None
    return passed


def _fields(value: Value) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Each as a number, a time or text; which of them are text; and which are missing."""
    if not value.is_text:
        data = value.data if value.times is None else value.times.astype("M8[us]")
        return np.where(value.missing, "", data.astype(object)), value.missing, value.missing
    texts: dict[str, int] = {}
    codes = np.array([texts.setdefault(own, len(texts)) for own in value.data], int)
    meanings = np.array(list(map(_meaning, texts)), object)
    words = np.array([isinstance(own, str) for own in meanings], bool)
    return meanings[codes], words[codes], np.array([kind_of(own) == "gap" for own in texts], bool)[codes]


def _meaning(text: str) -> object:
    """What the field would be in a column of its like."""
    if (kind := kind_of(text)) == "truth":
        return int(TRUTHS[text.lower()])
    if kind != "number":
        return _as_time(text) or text
    if re.fullmatch(IN_DOUBT, text) or not re.fullmatch(NUMBER, text):  # a column of text has no decimal mark
        raise Unfit(f"it has {text!r:.40} in a column with text. Clean the column, or compare it with text in quotes")
    return int(text) if INTEGER.fullmatch(text) else float(text)


def _as_time(text: str) -> datetime | time | None:
    """In UTC, if it has a zone."""
    with suppress(ValueError, OverflowError):
        if re.match(r"\d{4}-\d\d-\d\d($|[T ])", text):
            moment = datetime.fromisoformat(text)
            return moment.astimezone(UTC).replace(tzinfo=None) if moment.tzinfo else moment
        if re.fullmatch(r"\d\d:\d\d[:.\d]*", text):
            return time.fromisoformat(text)
    return None
