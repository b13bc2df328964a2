"""The one exception and the one warning that the package raises."""

import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from numbers import Integral, Real
from typing import TypeGuard

_LONGEST_MESSAGE = 960  # characters: twelve lines of a terminal


class NeymanError(ValueError):
    """Input that cannot be used. The message names the cause.

    Examples
    --------
    >>> import neyman as ny
    >>> try:
    ...     ny.read("absent.csv")
    ... except ny.NeymanError as error:
    ...     print(error)
    No file matches absent.csv.
    """

    def __init__(self, message: str) -> None:
        """A message that quotes a huge input keeps its start, which says what is wrong, and its end, which advises."""
        kept = _LONGEST_MESSAGE // 2
        super().__init__(f"{message[:kept]} … {message[-kept:]}" if len(message) > _LONGEST_MESSAGE + 3 else message)


class NeymanWarning(UserWarning):
    """Something about the data that the user should know.

    Examples
    --------
    >>> import warnings
    >>> from pathlib import Path
    >>> import neyman as ny
    >>> _ = Path("log.csv").write_text("flow,heat\\nl/s,K\\n1.5,280\\n2.5,290\\n")
    >>> with warnings.catch_warnings(record=True, action="always", category=ny.NeymanWarning) as caught:
    ...     table = ny.read("log.csv")
    >>> print(caught[0].message)
    Line 2 of log.csv is taken for units, not data: 'l/s,K'.
    """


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


@contextmanager
def within(place: str) -> Iterator[None]:
    """Says where an error inside the block arose."""
    try:
        yield
    except NeymanError as error:
        raise NeymanError(f"{place}: {error}") from None


def require_probability(name: str, value: object) -> None:
    if not (_is_real(value) and 0 < value < 1):
        raise NeymanError(f"{name} must lie strictly between 0 and 1, not {value!r:.80}.")


def require_count(name: str, value: object, least: int = 1, most: int = 2**31 - 1) -> None:
    if not (_is_real(value) and isinstance(value, int | Integral) and least <= int(value) <= most):
        raise NeymanError(f"{name} must be a whole number from {least} to {most:,}, not {value!r:.80}.")


def require_number(name: str, value: object, least: float, most: float) -> None:
    if not (_is_real(value) and least <= (value.item() if hasattr(value, "item") else value) <= most):
        raise NeymanError(f"{name} must be a number from {least:g} to {most:g}, not {value!r:.80}.")


def require_seed(value: object) -> None:
    require_count("seed", value, least=0, most=2**63 - 1)


def require_switch(name: str, value: object) -> None:
    if not (value is None or (isinstance(value, int) and value in (0, 1))):
        raise NeymanError(f"{name} must be True or False, not {value!r:.80}.")


def require_choice(name: str, value: object, choices: tuple[str, ...]) -> None:
    if not (isinstance(value, str) and value in choices):
        raise NeymanError(f"{name} must be one of {', '.join(choices)}; not {value!r:.80}.")


def _is_real(value: object) -> TypeGuard[float]:
    return isinstance(value, Real) and not isinstance(value, bool)
