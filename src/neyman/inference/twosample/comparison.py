"""A reference and a sample, as one matrix of features that was made without their labels."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from neyman.data.describing.description import Description
from neyman.data.sample import Sample
from neyman.errors import NeymanError
from neyman.fitting import Encoder, blind_encoder
from neyman.inference.twosample.views.coordinates import CODE_STEP

MAX_FEATURES = 2000  # a judgement: whitening costs the cube of this


@dataclass(frozen=True)
class Comparison:
    described: Description
    encoder: Encoder
    x: np.ndarray  # the reference's rows, then the sample's; features, then a code for each column of many categories
    missing: float | None = None  # the number that stands for a gap
    expected: float | None = None  # events in the sample, if their number is tested too
    variance_of_expected: float = 0.0

    @property
    def reference(self) -> Sample:
        return self.described.samples[0]

    @property
    def sample(self) -> Sample:
        return self.described.samples[1]

    @property
    def in_sample(self) -> np.ndarray:
        return self.described.y

    @property
    def code_counts(self) -> list[int]:
        return [known.count + 1 for known in self.encoder.categories if known.numbers is not None]

    @property
    def width(self) -> int:
        """Of x, without the codes."""
        return self.x.shape[1] - len(self.code_counts)

    def features_of(self) -> dict[str, list[int]]:
        """The places in x that each column that varies has become."""
        schema = self.described.schema
        coded = [schema.text[known.column] for known in self.encoder.categories if known.numbers is not None]
        sources = [*self.encoder.feature_sources(schema), *coded]
        return {name: [k for k, source in enumerate(sources) if source == name] for name in dict.fromkeys(sources)}

    def as_given(self, x: np.ndarray, feature: int) -> np.ndarray:
        """One numeric feature of these encoded rows, back on its column's own scale."""
        name = self.encoder.feature_sources(self.described.schema)[feature]
        column = self._with_gaps(self._columns[name][: len(self.x)])
        if column.dtype == object or not (present := np.isfinite(column)).any():
            return x[:, feature]
        return np.interp(x[:, feature], np.sort(self.x[present, feature]), np.sort(column[present]))

    def raw(self, names: Sequence[str]) -> list[dict[str, np.ndarray]]:
        """These columns of the reference and of the sample, with NaN in their gaps."""
        return [{name: self._with_gaps(side[name]) for name in names} for side in self.described.by_class()]

    @cached_property
    def _columns(self) -> dict[str, np.ndarray]:
        return self.described.features()

    def _with_gaps(self, column: np.ndarray) -> np.ndarray:
        if self.missing is None or column.dtype == object:
            return column
        return np.where(column == self.missing, np.nan, column)


def encode_both(described: Description, missing: float | None, rng: np.random.Generator) -> Comparison:
    numbers, texts = described.matrices()
    encoder = blind_encoder(numbers, texts, missing, rng)
    return Comparison(described, encoder, features_and_codes(encoder, numbers, texts), missing)


def features_and_codes(encoder: Encoder, numbers: np.ndarray, texts: np.ndarray) -> np.ndarray:
    x = encoder.transform(numbers, texts)
    if x.shape[1] > MAX_FEATURES:
        raise NeymanError(f"The GLRT takes at most {MAX_FEATURES:,} features, not {x.shape[1]:,}.")
    codes = [own.coded(texts) % (own.count + 1) * CODE_STEP for own in encoder.categories if own.numbers is not None]
    return np.hstack([x, *codes]) if codes else x
