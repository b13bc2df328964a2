"""The laws of the profile likelihood ratio for many events, with a bound on μ (Cowan et al., 2011).

Below, t is the statistic at μ, and a is the same for the Asimov outcome at the bound, which is (μ − bound)²/σ².
"""

from dataclasses import dataclass
from typing import ClassVar

import numpy as np
from scipy import special

from neyman.inference.analysis.profile import Profile


@dataclass(frozen=True)
class Asymptotic:
    PRECISION: ClassVar = 1e-4  # to which a p-value's crossing is worth finding, in about standard deviations
    profile: Profile

    @property
    def z(self) -> float:
        return self.profile.statistic(0) ** 0.5

    def pvalue(self, mu: float) -> float:
        """Φ(−√t) for an estimate above μ, and as much for one below, unless the bound holds that back."""
        if not (t := self.profile.statistic(mu)):
            return 1.0
        return float(special.ndtr(-(t**0.5)) + special.ndtr(-self._below(t, mu)))

    def cls(self, mu: float, deviations: float | None = None) -> float:
        """The observed CLs; or that of a background which lies so many standard deviations high."""
        reach = self.profile.without_signal.statistic(mu) ** 0.5
        if deviations is not None:
            below = reach - deviations
        else:
            below = self._below(self.profile.statistic(mu), mu) if mu > self.profile.estimate else 0.0
        return float(np.exp(special.log_ndtr(-below) - special.log_ndtr(reach - below)))

    def _below(self, t: float, mu: float) -> float:
        """(μ − μ̂)/σ for an unbounded estimate that gives this t."""
        a = self.profile.without_signal.statistic(mu)
        return t**0.5 if t <= a else (t + a) / (2 * a**0.5 + 1e-9)
