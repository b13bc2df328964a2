"""Stopping rules. Each keeps a sum S = carried(S) + increment for each alternative, from 0, and stops when it is high.

A rule is a module of this folder with an inlined function `carried`, and its name in `RULES`. Then `fit_detector` takes
that name as `rule`, simulates the threshold with it, and saves it.
"""

from collections.abc import Callable
from importlib import import_module

from neyman.numerics.compiled import inlined

RULES = ("cusum",)
DEFAULT_RULE = RULES[0]
# A flag for each rule. Unlike a number, its type changes when one is added, so Numba does not use a step that it kept.
type Choice = tuple[bool, ...]


def choice_of(rule: str) -> Choice:
    if rule not in RULES:
        raise KeyError(rule)
    return tuple(rule == own for own in RULES)


def _carried_among(count: int) -> Callable[[Choice, float], float]:
    """One compiled function for the first so many rules. A step that took a function could not be kept on disk."""
    last, place = import_module(f"{__name__}.{RULES[count - 1]}").carried, count - 1
    if not place:
        return inlined(lambda choice, total: last(total))
    others = _carried_among(place)
    return inlined(lambda choice, total: last(total) if choice[place] else others(choice, total))


carried = _carried_among(len(RULES))
