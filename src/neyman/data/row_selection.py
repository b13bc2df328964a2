"""The rules by which a fit chose its rows, so that a model can choose others alike."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field

import numpy as np

from neyman.data.expressions import as_typed, lacking, passing, with_derivable
from neyman.data.table import Table
from neyman.errors import warn
from neyman.numerics.hashing import row_hashes
from neyman.text import listing


@dataclass(frozen=True)
class Holdout:
    """What is held out whole: so many adjacent rows, or all rows with equal values in some columns."""

    rows: int = 1
    columns: Sequence[str] = ()

    def held(self, table: Table, numbers: np.ndarray, every: int) -> np.ndarray:
        """`numbers` counts the table's rows through its file or glob."""
        if not self.columns or (not table.named and not all(map(table.find, self.columns))):
            return (numbers // self.rows + 1) % every == 0
        return (row_hashes((table[name] for name in self.columns), len(table)) >> np.uint64(32)) % every == 0


@dataclass(frozen=True)
class FittedCut:
    text: str
    definitions: Mapping[str, str] = field(default_factory=dict)

    @property
    def texts(self) -> list[str]:
        return [self.text, *self.definitions.values()]

    def passing(self, table: Table) -> np.ndarray:
        """All rows, with a warning, if the table lacks what the cut needs."""
        table = with_derivable(table, self.definitions)
        if absent := lacking(table, self.text):
            if table.named:
                warn(f"The model's cut is not applied: {table.origin} lacks {listing(absent)}, for {self.text!r}.")
            return np.ones(len(table), bool)
        return passing(table, as_typed(self.text, table))
