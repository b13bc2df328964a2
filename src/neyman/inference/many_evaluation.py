"""How well a model of many hypotheses tells them apart, on rows that it has not seen."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import combinations
from typing import Self

import numpy as np

from neyman.data.describing.choices import GroupLike
from neyman.data.describing.description import Description
from neyman.inference.evaluation import notes_on_seen_rows
from neyman.io.described import Inputs
from neyman.io.hypotheses import inputs_of_many
from neyman.model.many import MOST_HYPOTHESES, ManyModel
from neyman.stats.roc import area_under_roc, mean_and_terms, roc_curve
from neyman.stats.units import Units
from neyman.text import aligned

_PAIRS_SHOWN = 15


class _ByPair(dict[tuple[str, str], tuple[float, float]]):
    """Each pair stands once, and is found in either order and any letter case."""

    def __init__(self, model: ManyModel, items: list[tuple[tuple[str, str], tuple[float, float]]]) -> None:
        super().__init__(items)
        self._model = model

    def __missing__(self, pair: tuple[str, str]) -> tuple[float, float]:
        first, second = (self._model.hypotheses[k] for k in sorted(map(self._model.place_of, pair)))
        return dict(self)[first, second]


@dataclass(frozen=True, eq=False, repr=False)
class ManyEvaluation:
    """Every figure counts the hypotheses equally, whatever the sizes and weights of their samples."""

    model: ManyModel
    described: Description
    scores: list[np.ndarray]  # each sample's log-densities
    notes: list[str]

    @classmethod
    def of(cls, model: ManyModel, described: Description) -> Self:
        samples = described.samples
        return cls(model, described, [model.log_densities(own) for own in samples], notes_on_seen_rows(model, samples))

    @cached_property
    def confusion(self) -> np.ndarray:
        sides = zip(self.scores, self.described.samples)
        count = len(self.scores)
        return np.array([np.bincount(own.argmax(axis=1), s.weights / s.weights.sum(), count) for own, s in sides])

    @cached_property
    def _accuracy(self) -> tuple[float, float]:
        return self._balanced([own.argmax(axis=1) == k for k, own in enumerate(self.scores)])

    @cached_property
    def _cross_entropy(self) -> tuple[float, float]:
        return self._balanced([np.log(len(self.scores)) - own[:, k] for k, own in enumerate(self.scores)])

    accuracy = property(lambda self: self._accuracy[0])
    accuracy_error = property(lambda self: self._accuracy[1])
    cross_entropy = property(lambda self: self._cross_entropy[0])
    cross_entropy_error = property(lambda self: self._cross_entropy[1])

    @cached_property
    def pairs(self) -> dict[tuple[str, str], tuple[float, float]]:
        names = self.model.hypotheses
        found = {
            (names[a], names[b]): area_under_roc(*self._sides(b, a), self._units(a, b))
            for a, b in combinations(range(len(names)), 2)
        }
        return _ByPair(self.model, sorted(found.items(), key=lambda item: item[1]))

    def roc(self, signal: object, background: object) -> tuple[np.ndarray, np.ndarray]:
        """The false-positive rates and the efficiencies of one pair, as the cut on their ratio falls.

        Parameters
        ----------
        signal, background
            The names of the two.
        """
        return roc_curve(*self._sides(self.model.place_of(signal), self.model.place_of(background)))

    def to_dict(self) -> dict[str, object]:
        figures = ("accuracy", "accuracy_error", "cross_entropy", "cross_entropy_error", "notes")
        return {name: getattr(self, name) for name in figures} | {
            "hypotheses": self.model.hypotheses,
            "confusion": self.confusion.tolist(),
            "pairs": [{"pair": pair, "auc": auc, "auc_error": error} for pair, (auc, error) in self.pairs.items()],
            **self.described.record(),
        }

    def figures(self) -> list[tuple[str, str]]:
        """The results as labelled lines."""
        hardest = list(self.pairs.items())[:_PAIRS_SHOWN]
        return [
            *self.described.figures(self.model.hypotheses),
            ("accuracy", "{:.4f} ± {:.4f}".format(*self._accuracy)),
            ("cross-entropy", "{:.4f} ± {:.4f}".format(*self._cross_entropy)),
            *((f"AUC of {a} and {b}", f"{auc:.4f} ± {error:.4f}") for (a, b), (auc, error) in hardest),
        ]

    def __repr__(self) -> str:
        names = self.model.hypotheses
        table = [
            ["", *names],
            *([name, *(f"{share:.3f}" for share in row)] for name, row in zip(names, self.confusion)),
        ]
        title = "Where each hypothesis's rows have their greatest density"
        return "\n".join(["Evaluation", aligned(self.figures()), title, aligned(table), *self.notes])

    def _sides(self, signal: int, background: int) -> tuple[np.ndarray, np.ndarray, np.ndarray, np.ndarray]:
        """The background's log-ratios and weights, and then the signal's."""
        first, second = (self.scores[k][:, signal] - self.scores[k][:, background] for k in (background, signal))
        return first, self.described.samples[background].weights, second, self.described.samples[signal].weights

    def _units(self, first: int, second: int) -> Units:
        return self.described.units.take(np.isin(self.described.labels, (first, second)))

    def _balanced(self, values: list[np.ndarray]) -> tuple[float, float]:
        """The mean over the hypotheses of each one's own mean, and its standard error."""
        means, terms = zip(*(mean_and_terms(1.0 * own, s.weights) for own, s in zip(values, self.described.samples)))
        return float(np.mean(means)), float(np.sqrt(self.described.units.variance(np.concatenate(terms)))) / len(means)


def inputs_for(
    model: ManyModel, samples: object, weights: object, group: object, label: str | None
) -> tuple[Inputs, GroupLike]:
    """In the model's order. Samples that are not given by name are one table, by default with the fit's label."""
    if isinstance(samples, Mapping) and label is None:
        samples = dict(zip(model.hypotheses, model.in_order(samples, "No sample")))
        weights, group = (
            {model.hypotheses[model.place_of(name)]: value for name, value in own.items()}
            if isinstance(own, Mapping)
            else own
            for own in (weights, group)
        )
    elif label is None:
        label = model.summary["samples"][0]["label_column"]
    inputs, groups = inputs_of_many(samples, weights, group, label, MOST_HYPOTHESES)
    return replace(inputs, names=model.hypotheses), groups
