"""How networks are trained. It lies apart from the loop, so that planning needs no JAX."""

import math
from dataclasses import dataclass

import numpy as np


@dataclass(frozen=True)
class Schedule:
    batch: int | None  # as many from each class; None for all rows
    rate: float
    l2: float | np.ndarray
    steps_per_round: int  # held-out rows are scored after each round
    rounds: int
    patience: int | None  # rounds without a gain before a network stops; None keeps the last round
    averaged: bool
    dropout: float = 0.0  # the share of inputs that are zeroed at each step
    deadline: float = math.inf  # in seconds since 1970; no round starts after it
