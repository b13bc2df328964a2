"""The profile likelihood of one outcome."""

from dataclasses import dataclass, field
from functools import cached_property

import numpy as np

from neyman.inference.analysis.likelihood import Fit, Likelihood


@dataclass(frozen=True)
class Profile:
    likelihood: Likelihood
    outcome: np.ndarray
    _fits: dict[float, Fit] = field(default_factory=dict)

    @cached_property
    def null(self) -> Fit:
        """At the lowest μ."""
        return self.likelihood.fit(
            self.outcome, np.zeros(1 + len(self.likelihood.nuisances)), {0: self.likelihood.lowest}
        )

    @cached_property
    def best(self) -> Fit:
        return self.likelihood.best(self.outcome, self.null)

    @property
    def estimate(self) -> float:
        return float(self.best.parameters[0])

    def given(self, mu: float) -> Fit:
        """Each starts from the best fit, so that no answer depends on what was asked before."""
        if mu == self.likelihood.lowest:
            return self.null
        if mu not in self._fits:
            self._fits[mu] = self.likelihood.fit(self.outcome, self.best.parameters, {0: mu})
        return self._fits[mu]

    def statistic(self, mu: float) -> float:
        """Twice the log-likelihood ratio of the best fit to that at μ: t̃ of Cowan et al. (2011)."""
        return max(2 * (self.given(mu).value - self.best.value), 0.0)

    def means(self, mu: float) -> np.ndarray:
        """Of an outcome at μ, with the nuisances that then fit best."""
        return self.likelihood.at(self.given(mu).parameters, self.outcome).means

    @cached_property
    def without_signal(self) -> Profile:
        """That of the Asimov outcome at the lowest μ."""
        return Profile(self.likelihood, self.means(self.likelihood.lowest))
