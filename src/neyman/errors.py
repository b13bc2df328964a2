"""The one exception and the one warning that the package raises."""

import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from numbers import Integral, Real


class NeymanError(ValueError):
    """Input that cannot be used. The message names the cause."""


class NeymanWarning(UserWarning):
    """Something about the data that the user should know."""


_held_back: ContextVar[list[str] | None] = ContextVar("held_back", default=None)


def warn(message: str) -> None:
    if (held := _held_back.get()) is None:
        warnings.warn(message, NeymanWarning, stacklevel=3)
    else:
        held.append(message)


@contextmanager
def silenced() -> Iterator[list[str]]:
    """Collects this thread's warnings, which would repeat others or name columns that the user never gave."""
    token = _held_back.set(held := list[str]())
    try:
        yield held
    finally:
        _held_back.reset(token)


def require_probability(name: str, value: object) -> None:
    if not (isinstance(value, Real) and 0 < float(value) < 1):
        raise NeymanError(f"{name} must lie strictly between 0 and 1, not {value!r}.")


def require_count(name: str, value: object, least: int = 1, most: int = 2**31 - 1) -> None:
    if not (isinstance(value, Integral) and least <= int(value) <= most):
        raise NeymanError(f"{name} must be a whole number from {least} to {most:,}, not {value!r}.")


def require_number(name: str, value: object, least: float, most: float) -> None:
    if not (isinstance(value, Real) and least <= float(value) <= most):
        raise NeymanError(f"{name} must be a number from {least:g} to {most:g}, not {value!r}.")


def require_choice(name: str, value: object, choices: tuple[str, ...]) -> None:
    if not (isinstance(value, str) and value in choices):
        raise NeymanError(f"{name} must be one of {', '.join(choices)}; not {value!r}.")
