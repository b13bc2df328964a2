"""A text column as indicators of its common values, whatever their letter case."""

from collections import Counter
from dataclasses import dataclass
from typing import Any

import numpy as np

from neyman.model import symbolic

_MOST_INDICATORS = 100
_LEAST_COUNT = 3  # rarer texts teach nothing, and may identify a row


@dataclass(frozen=True)
class Categories:
    names: list[str]
    codes: dict[str, int]  # every spelling that the graph knows
    complete: bool  # whether every training value has a code

    def one_hot(self, texts: Any) -> Any:
        xp = texts.__array_namespace__()
        if isinstance(texts, symbolic.Tensor):
            codes: Any = symbolic.category_codes(texts, self.codes)
        else:
            codes = np.array([self.codes.get(text, -1) for text in texts[:, 0]], np.float32)[:, None]
        return xp.astype(xp.equal(codes, np.arange(len(self.names), dtype=np.float32)), np.float32)


def fit_categories(texts: np.ndarray) -> Categories:
    spellings = Counter(texts)
    counts: Counter[str] = Counter()
    for text, count in sorted(spellings.items()):
        counts[text.lower()] += count
    names = [name for name, count in counts.most_common(_MOST_INDICATORS) if count >= _LEAST_COUNT] or [""]
    cases = (str.lower, str.upper, str.title, str.capitalize)
    codes = {case(name): code for code, name in enumerate(names) for case in cases}
    codes |= {text: codes[text.lower()] for text in sorted(spellings) if text.lower() in codes}
    return Categories(names, codes, spellings.keys() <= codes.keys())
