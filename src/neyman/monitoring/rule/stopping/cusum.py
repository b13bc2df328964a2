"""Page's (1954) CUSUM, S = max(S, 0) + increment: the log-likelihood ratio of the likeliest onset.

With exact increments on independent rows, no rule has a shorter worst mean delay at its period (Moustakides, 1986).
"""

from neyman.numerics.compiled import inlined


@inlined
def carried(total: float) -> float:
    return max(total, 0.0)
