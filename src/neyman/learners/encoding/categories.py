"""A text column as indicators of its commonest values and numbers for all the rest, whatever their letter case."""

from collections import Counter
from dataclasses import dataclass, replace
from typing import cast
from unicodedata import normalize

import numpy as np

from neyman.data.spellings import folded
from neyman.hints import AnyArray
from neyman.model import symbolic

LEAST_STORED = 5  # rows; a rarer text teaches little, and may identify a person
_MOST_INDICATORS = 100  # more would crowd out the other columns, and each would have few rows
_INDICATORS_OF_MANY = 24  # beside the number, which then does most of the work
_MOST_NUMBERS = 16  # one for each of the largest classes, where they are many


@dataclass(frozen=True)
class Categories:
    column: int  # among the text columns
    names: list[str]  # those with an indicator, the commonest first
    codes: dict[str, int]  # every spelling that the graph knows
    complete: bool  # whether every training value has a code
    marks_rare: bool  # whether the values with no code have an indicator
    shares: np.ndarray  # of the rows, for each indicator: what a value that training never saw counts as
    numbers: np.ndarray | None  # (code, number), with no code last; None if all values have indicators

    @property
    def count(self) -> int:
        return max(self.codes.values()) + 1

    def feature_names(self, name: str) -> list[str]:
        names = [f"{name} is {value!r}" for value in self.names] + [f"{name} is rare"] * self.marks_rare
        return names + [f"{name}'s number"] * (0 if self.numbers is None else self.numbers.shape[1])

    def coded(self, texts: AnyArray) -> AnyArray:
        """(row, 1), from all the text columns; −1 for a value with no code."""
        if isinstance(texts, symbolic.Tensor):
            return cast(AnyArray, symbolic.category_codes(symbolic.take(texts, [self.column], axis=1), self.codes))
        known, column = self.codes.get, np.asarray(texts)[:, self.column]
        return cast(AnyArray, np.array([known(text, -1) for text in column.tolist()], np.float32)[:, None])

    def features(self, texts: AnyArray) -> list[AnyArray]:
        xp, marked = (codes := self.coded(texts)).__array_namespace__(), len(self.names)
        codes = xp.reshape(codes, (-1,))
        # A row for each value that has an indicator, one for the other codes, and the last for no code.
        table = np.eye(marked + 2, marked + self.marks_rare, dtype=np.float32)
        table[marked], table[-1] = 0, np.arange(marked + 1) == marked if self.marks_rare else self.shares[:marked]
        parts = [xp.take(table, xp.astype(xp.minimum(codes, float(marked)), np.int32), axis=0)]
        return parts if self.numbers is None else [*parts, xp.take(self.numbers, xp.astype(codes, np.int32), axis=0)]

    def with_numbers(self, values: np.ndarray) -> Categories:
        return replace(self, numbers=values.astype(np.float32))


def fit_categories(texts: np.ndarray, column: int, least: int, classes: int = 2) -> Categories:
    """Values of under `least` rows get no code. A value's number is how rare it is, until a fit gives a better one."""
    spellings = Counter(texts[:, column].tolist())
    counts: Counter[str] = Counter()
    for text, count in sorted(spellings.items()):
        counts[folded(text)] += count
    known = [name for name, count in counts.most_common() if count >= least] or [""]
    cases = (str.lower, str.upper, str.title, str.capitalize)
    codes = {case(name): code for code, name in enumerate(known) for case in cases}
    codes |= {normalize("NFD", text): code for text, code in codes.items()}  # accents as macOS stores them
    codes |= {text: codes[folded(text)] for text in sorted(spellings) if folded(text) in codes}
    rare = sum(count for name, count in counts.items() if name not in codes)
    shares = np.array([counts[name] / max(len(texts), 1) for name in known], np.float32)
    own = Categories(column, known, codes, not rare, rare >= least, shares, None)
    if len(known) <= _MOST_INDICATORS:
        return own
    width = 1 if classes == 2 else min(classes, _MOST_NUMBERS)
    logs = np.log([*(counts[name] for name in known), least / 2])
    numbers = np.clip((logs - logs.mean()) / (logs.std() + 0.1), -4, 4)
    return replace(own, names=known[:_INDICATORS_OF_MANY]).with_numbers(np.tile(numbers[:, None], width))
