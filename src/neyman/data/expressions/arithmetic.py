"""Operations on single values, which apply to lists element by element. Integers are exact, and never wrap around."""

from collections.abc import Callable
from functools import reduce

import numpy as np

from neyman.data.expressions.values import EXACT_END, Unfit, Value, aligned, held_exactly, largest

Operation = Callable[..., Value]
OnArrays = Callable[..., np.ndarray]
_BITS = 64


def real(function: OnArrays) -> Operation:
    def apply(*values: Value) -> Value:
        sides = aligned(*values)
        return Value(function(*(side.reals() for side in sides)), sides[0].counts)

    return apply


def logical(function: OnArrays) -> Operation:
    def apply(*values: Value) -> Value:
        sides = aligned(*values)
        return Value(function(*(side.truths() for side in sides)), sides[0].counts)

    return apply


def exact(
    function: OnArrays, bound: Callable[..., int] = lambda *sizes: 0, on_reals: OnArrays | None = None
) -> Operation:
    """Integers give an integer. `bound` limits its size, given theirs, if it can be larger than they are."""

    def apply(*values: Value) -> Value:
        sides = aligned(*values)
        if all(side.is_integer for side in sides):
            sizes = [largest(side.data) for side in sides]
            if (room := max(bound(*sizes), *sizes)) < EXACT_END:
                result = Value(function(*(held_exactly(side.data, room) for side in sides)), sides[0].counts)
                return reduce(Value.without, (side.gaps for side in sides if side.gaps is not None), result)
        return real(on_reals or function)(*sides)

    return apply


def dividing(function: OnArrays, on_reals: OnArrays) -> Operation:
    """A quotient or a remainder, which is missing for a divisor of 0."""

    def apply(dividend: Value, divisor: Value) -> Value:
        a, b = aligned(dividend, divisor)
        if a.is_integer != b.is_integer and not (a.fractions().size or b.fractions().size):  # as in event % 1e6
            return real(np.positive)(apply(a.truncated(), b.truncated()))
        zero = b.reals() == 0
        b = b._replace(data=np.where(b.data == 0, 1, b.data)) if b.is_integer else b
        return exact(function, on_reals=on_reals)(a, b).without(zero)

    return apply


def quotient(a: np.ndarray, b: np.ndarray) -> np.ndarray:
    """Toward zero."""
    return np.sign(a) * np.sign(b) * (np.abs(a) // np.abs(b))


def whole(value: Value) -> Value:
    """Floats will do if they are whole, as a text file's integers are when one is missing."""
    if (odd := value.fractions()).size:
        raise Unfit(f"it needs whole numbers, and has {odd[0]:g}")
    return value.truncated()


def bitwise(function: OnArrays) -> Operation:
    return lambda *values: exact(function)(*map(whole, values))


def shifting(operation: Operation) -> Operation:
    """A shift is an operation with a power of two. One that C++ leaves undefined is missing."""

    def apply(value: Value, places: Value) -> Value:
        places = whole(places)
        valid = (places.data >= 0) & (places.data < _BITS)
        factor = np.uint64(1) << np.where(valid, places.data, 0).astype(np.uint64)
        return operation(whole(value), Value.of(factor, places.counts).without(places.missing | ~valid))

    return apply


def choose(condition: Value, then: Value, otherwise: Value) -> Value:
    test, a, b = aligned(condition, then, otherwise)
    first = test.truths()
    if not (a.is_integer and b.is_integer):
        return Value(np.where(first, a.reals(), b.reals()), test.counts)
    room = max(largest(a.data), largest(b.data))
    chosen = np.where(first, held_exactly(a.data, room), held_exactly(b.data, room))
    return Value(chosen, test.counts).without(np.where(first, a.missing, b.missing))


def rounded(x: np.ndarray) -> np.ndarray:
    """Halves go away from zero. Adding a half first would also round up the number just below it."""
    return np.trunc(x) + np.copysign(np.abs(x - np.trunc(x)) >= 0.5, x)


def delta_phi(first: np.ndarray, second: np.ndarray) -> np.ndarray:
    turn = np.fmod(second - first, 2 * np.pi)
    return turn - np.where(np.abs(turn) > np.pi, np.copysign(2 * np.pi, turn), 0)
