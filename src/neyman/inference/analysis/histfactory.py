"""The statistical model in pyhf's JSON form of HistFactory (Cranmer et al., 2012), which is also how it is saved."""

from collections.abc import Mapping, Sequence
from copy import deepcopy
from typing import Literal, TypedDict, cast

import numpy as np

SIGNAL_STRENGTH = "mu"
STAT_ERRORS = "staterror_background", "staterror_signal"
_CHANNEL = "events"
_FARTHEST = 3.0  # standard deviations, beyond which a parabola is no better a guess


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


def bent_further(templates: Sequence[Template], pulls: Mapping[str, float]) -> list[Template]:
    """Templates whose shapes are parabolas at these pulls, where that is beyond 1.

    HistFactory goes on straight from there. Of the mean a of the two changes, it has a|ν| where a parabola has aν².
    """
    bent = deepcopy(list(templates))
    for template in bent:
        for own in (own for own in template["modifiers"] if own["type"] == "histosys"):
            sides = cast(dict[str, list[float]], own["data"])
            bend = np.mean(list(sides.values()), axis=0) - template["data"]
            more = bend * (np.clip(abs(pulls[own["name"]]), 1, _FARTHEST) - 1)
            own["data"] = {key: (values + more).tolist() for key, values in sides.items()}
    return bent


def workspace(templates: Sequence[Template], counts: np.ndarray, start: float, most: float) -> dict[str, object]:
    """A fit of μ starts at `start`, and stays from 0 to `most`."""
    strength = {"name": SIGNAL_STRENGTH, "inits": [start], "bounds": [[0.0, most]]}
    return {
        "version": "1.0.0",
        "channels": [{"name": _CHANNEL, "samples": deepcopy(templates)}],
        "observations": [{"name": _CHANNEL, "data": counts.tolist()}],
        "measurements": [{"name": "signal strength", "config": {"poi": SIGNAL_STRENGTH, "parameters": [strength]}}],
    }
