"""Learned likelihood ratios among any number of hypotheses."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import cast

import numpy as np
from numpy.typing import ArrayLike

from neyman.data.sample import real_numbers
from neyman.data.spellings import spelled
from neyman.errors import NeymanError
from neyman.io.sources import SampleLike
from neyman.model.fitted import Fitted
from neyman.text import listing

OUTPUT = "log_densities"
MOST_HYPOTHESES = 100
type Prior = ArrayLike | Mapping[str, float] | None


@dataclass(frozen=True, eq=False, repr=False)
class ManyModel(Fitted):
    """The densities of several hypotheses, up to a common factor, as one ONNX graph, from `ny.fit_many` or `ny.load`.

    Attributes
    ----------
    graph, schema, settings, summary
        As for `Model`.

    Examples
    --------
    >>> import numpy as np
    >>> import neyman as ny
    >>> low, middle, high = np.random.default_rng(0).normal([[-1], [0], [1]], 1, (3, 5000))
    >>> model = ny.fit_many({"low": low, "middle": middle, "high": high}, learner="fisher")
    >>> model.log_ratio([-1.0, 1.0], "high", "low").round().tolist()  # the truth is 2x
    [-2.0, 2.0]
    >>> model.posterior([0.0], prior=[0.1, 0.8, 0.1]).round(1).tolist()
    [[0.1, 0.9, 0.1]]
    """

    KIND = "many"

    @property
    def hypotheses(self) -> list[str]:
        """Their names, in the order of every result's columns."""
        return list(self.summary["hypotheses"])

    def log_densities(self, x: SampleLike) -> np.ndarray:
        """(row, hypothesis): the logarithm of each density over the mean of all. It is always finite.

        Parameters
        ----------
        x
            Rows: an array, a frame, a dict of columns, a path or a glob.
        """
        return self.output(OUTPUT, x)

    def log_ratio(self, x: SampleLike, numerator: object, denominator: object) -> np.ndarray:
        """The logarithm of one hypothesis's density over another's, for each row.

        Parameters
        ----------
        x
            Rows: an array, a frame, a dict of columns, a path or a glob.
        numerator, denominator
            The names of the two.
        """
        contrast = self._contrast(numerator, denominator)
        return self.log_densities(x) @ contrast

    def posterior(self, x: SampleLike, prior: Prior = None) -> np.ndarray:
        """(row, hypothesis): the probability of each.

        Parameters
        ----------
        x
            Rows: an array, a frame, a dict of columns, a path or a glob.
        prior
            Their probabilities or expected counts beforehand, in order or by name. By default they are equal.
        """
        shares = self.shares_of(prior)
        return posteriors_from(self.log_densities(x), shares)

    def explain(
        self, x: SampleLike, numerator: object, denominator: object, background: SampleLike | None = None
    ) -> np.ndarray:
        """Each column's share of each row's log-ratio, as (row, column) in the order of `columns`. A row's sum to it.

        Parameters
        ----------
        x, numerator, denominator
            As for `log_ratio`.
        background
            As for `Model.explain`.
        """
        contrast = self._contrast(numerator, denominator)
        return self._shares(lambda numbers, texts: self.runtime.run(OUTPUT, numbers, texts) @ contrast, x, background)

    def place_of(self, name: object) -> int:
        """Of a hypothesis, whatever the letter case of its name."""
        for form in (str, str.casefold):
            if (names := list(map(form, self.hypotheses))).count(own := form(spelled(name))) == 1:
                return names.index(own)
        raise NeymanError(f"There is no hypothesis {name!r:.80}, only {listing(self.hypotheses)}.")

    def in_order[Value](self, by_name: Mapping[str, Value], what: str) -> list[Value]:
        """One value for each hypothesis."""
        placed = {self.place_of(name): value for name, value in by_name.items()}
        if absent := [name for k, name in enumerate(self.hypotheses) if k not in placed]:
            raise NeymanError(f"{what} is given for {listing(absent)}.")
        return [placed[k] for k in range(len(placed))]

    def shares_of(self, prior: Prior) -> np.ndarray:
        """A prior as probabilities."""
        count = len(self.hypotheses)
        by_name = cast(Mapping[str, float], prior)  # or a pandas series
        listed = self.in_order(dict(by_name), "No prior") if hasattr(prior, "keys") else prior
        shares = np.ones(count) if prior is None else real_numbers(listed)
        if (
            shares is None
            or shares.shape != (count,)
            or not (np.isfinite(shares).all() and shares.min() >= 0 < shares.max())
        ):
            raise NeymanError(
                f"prior needs {count} numbers, none negative, for {listing(self.hypotheses)}; not {prior!r:.80}."
            )
        shares = shares / shares.max()
        return shares / shares.sum()

    def _contrast(self, numerator: object, denominator: object) -> np.ndarray:
        unit = np.eye(len(self.hypotheses))
        return unit[self.place_of(numerator)] - unit[self.place_of(denominator)]


def posteriors_from(log_densities: np.ndarray, shares: np.ndarray) -> np.ndarray:
    logs = np.where(shares > 0, log_densities, -np.inf)
    odds = shares * np.exp(logs - logs.max(axis=1, keepdims=True))
    return odds / odds.sum(axis=1, keepdims=True)
