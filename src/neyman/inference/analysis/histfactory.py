"""The statistical model in pyhf's JSON form of HistFactory (Cranmer et al., 2012), which is also how it is saved."""

from collections.abc import Sequence
from copy import deepcopy
from typing import Literal, TypedDict

import numpy as np

SIGNAL_STRENGTH = "mu"
STAT_ERRORS = "staterror_background", "staterror_signal"
_CHANNEL = "events"


class Modifier(TypedDict):
    name: str
    type: Literal["normfactor", "normsys", "histosys", "staterror"]
    data: dict[str, float] | dict[str, list[float]] | list[float] | None


class Template(TypedDict):
    """What pyhf calls a sample."""

    name: str
    data: list[float]
    modifiers: list[Modifier]


def is_signal(template: Template) -> bool:
    return any(own["type"] == "normfactor" for own in template["modifiers"])


def workspace(templates: Sequence[Template], counts: np.ndarray, start: float, most: float) -> dict[str, object]:
    """A fit of μ starts at `start`, and stays from 0 to `most`."""
    strength = {"name": SIGNAL_STRENGTH, "inits": [start], "bounds": [[0.0, most]]}
    return {
        "version": "1.0.0",
        "channels": [{"name": _CHANNEL, "samples": deepcopy(templates)}],
        "observations": [{"name": _CHANNEL, "data": counts.tolist()}],
        "measurements": [{"name": "signal strength", "config": {"poi": SIGNAL_STRENGTH, "parameters": [strength]}}],
    }
