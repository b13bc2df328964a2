"""A reference and a sample, as one matrix of features that was made without their labels."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from neyman.data.sample import Sample, as_sample
from neyman.data.schema import Schema, choose_features
from neyman.errors import warn
from neyman.learners.encoding import Encoder, fit_encoder


@dataclass(frozen=True)
class Comparison:
    reference: Sample
    sample: Sample
    schema: Schema
    encoder: Encoder
    x: np.ndarray  # the reference's rows, then the sample's
    notes: list[str]

    @property
    def in_sample(self) -> np.ndarray:
        return np.arange(len(self.x)) >= len(self.reference)

    def features_of(self) -> dict[str, list[int]]:
        """The features that each column became."""
        sources = self.encoder.feature_sources(self.schema)
        return {name: [k for k, source in enumerate(sources) if source == name] for name in self.schema.columns}

    def raw(self, side: Sample, names: Sequence[str]) -> dict[str, np.ndarray]:
        every = self.schema.raw(side.table)
        return {name: every[name] for name in names}


def encode_both(
    reference: Any,
    sample: Any,
    weights: Any,
    columns: Any,
    exclude: Any,
    missing: float | None,
    rng: np.random.Generator,
) -> Comparison:
    sides = as_sample(reference, weights, "reference"), as_sample(sample, None, "tested")
    schema, notes = choose_features(*sides, columns, exclude)
    for note in notes:
        warn(note)
    numbers, texts = (np.concatenate(parts) for parts in zip(*(schema.extract(side.table) for side in sides)))
    encoder = fit_encoder(numbers, texts, rng.permutation(len(numbers)) % 2 == 0, missing, reshape=True, image=False)
    return Comparison(*sides, schema, encoder, encoder.transform(numbers, texts), notes)
