"""One pass over the rows of a process, which finds its yield on the way."""

from collections.abc import Iterator
from dataclasses import dataclass, field, replace

import numpy as np

from neyman.data.column_subset import ColumnSubset
from neyman.data.expressions import Typed, as_typed, passing
from neyman.data.process_rows import ProcessRows
from neyman.data.row_selection import FittedCut
from neyman.data.sample import Sample, weighted
from neyman.data.table import Table
from neyman.errors import NeymanError
from neyman.io.files import Files, Selection
from neyman.io.plain_rows import plain_table
from neyman.io.process import LEAST, Process
from neyman.io.reservoir import Piece, Reservoir, pieces_of


@dataclass
class ProcessReading:
    name: str
    process: Process
    subset: ColumnSubset
    _generated: float = 0.0  # the sum of weights before any cut
    _given: float = 0.0  # and after the rows' own
    _squares: float = 0.0  # of the weights after every cut
    _weight_columns: dict[str, None] = field(default_factory=dict)
    _cuts: dict[str, None] = field(default_factory=dict)
    _typed: dict[str, str] = field(default_factory=dict)  # the first piece settles what an expression means

    def pieces(self) -> Iterator[Piece]:
        """With the weights as they were given."""
        process, later = self.process, self.process.later_cut
        for table, passed, kept in self._selections():
            self._cuts |= dict.fromkeys(filter(None, [table.cut]))
            if process.sums_all_rows:
                self._generated += self._weighted(table, process.sum_of_weights or process.weights).yields.sum()
            if process.shared_cut:
                passed = passed & self._passing(table, process.shared_cut)
            sample, kept = self._weighted(table.where(passed), process.weights), kept[passed]
            self._given += sample.yields.sum()
            if process.other_weights is not None:
                sample = self._weighted(sample.table, process.other_weights)
            if later:
                passed = self._passing(sample.table, later)
                sample, kept = sample.where(passed), kept[passed]
            self._squares += sample.yields @ sample.yields
            yield from pieces_of(sample, kept)

    def sample(self, reservoir: Reservoir) -> Sample:
        """Once all pieces have gone into the reservoir. Its weights are yields."""
        rows, later, total = self.process.rows, self.process.later_cut, reservoir.total
        sample = reservoir.sample(*((rows.origin, len(rows.paths)) if isinstance(rows, Files) else (self.name, 0)))
        if (reservoir.set_aside or sample.drawn_from) and total and np.sign(sample.weights.sum()) != np.sign(total):
            raise NeymanError(
                f"A holdout or a draw leaves the process {self.name!r} {len(sample):,} rows, which cannot stand for "
                "its yield. Give it more rows, or leave it out."
            )
        # A yield that is scaled to a total varies only with the share of that total which passes the cuts.
        whole = self._given if self.process.expected else self._generated
        variance = float(
            self._squares * self._factor() ** 2 * np.clip(round(1 - total / whole, 9) if whole else 1, 0, 1)
        )
        places, columns = np.zeros(len(sample), np.int32), tuple(self._weight_columns)
        known = ProcessRows((self.name,), places, columns, tuple(self._cuts), variance=variance)
        table = replace(sample.table, cut=later.text if isinstance(later, FittedCut) else later)
        return replace(sample, table=table, weights=sample.yields * self._factor(), scale=1.0, processes=known)

    def _factor(self) -> float:
        process = self.process
        if process.expected is not None:
            target, total = process.expected, self._given
        elif process.cross_section is not None and process.luminosity is not None:
            target = process.cross_section * process.luminosity
            total = self._generated if process.sums_all_rows else float(process.sum_of_weights or 0)
        else:
            return 1.0
        if not total >= LEAST:
            raise NeymanError(f"The weights of the process {self.name!r} sum to {total:g}, so they give no yield.")
        return float(target) / total

    def _selections(self) -> Iterator[Selection]:
        process, later = self.process, self.process.later_cut
        needed = [process.weights, process.other_weights, process.shared_cut, later]
        needed += [process.sum_of_weights] * process.sums_all_rows
        subset = self.subset.plus(needed).comparing(needed)
        subset = subset.perhaps_for(later.texts) if isinstance(later, FittedCut) else subset
        if isinstance(process.rows, Files) and not process.has_array:
            yield from process.rows.counted(subset)
        else:
            rows = process.rows.table if isinstance(process.rows, Sample) else process.rows
            table = plain_table(rows, self.name, subset)
            yield Selection(table, *np.ones((2, len(table)), bool))

    def _weighted(self, table: Table, weights: object) -> Sample:
        rows = self.process.rows
        if isinstance(rows, Sample) and weights is None:
            sample = rows
        else:
            sample = weighted(
                Sample.of(table), self._typed.get(weights, weights) if isinstance(weights, str) else weights
            )
        if isinstance(sample.weight_column, Typed) and isinstance(weights, str):
            self._typed[weights] = sample.weight_column
        alike = sample.columns_like_weights() if self.process.has_array and table.named else []
        columns = [table.find(sample.weight_column or ""), *sample.weight_factors, *alike]
        self._weight_columns |= dict.fromkeys(filter(None, columns))
        return sample

    def _passing(self, table: Table, cut: str | FittedCut) -> np.ndarray:
        if isinstance(cut, FittedCut):
            self._cuts[cut.text] = None
            return cut.passing(table)
        self._typed[cut] = typed = as_typed(self._typed.get(cut, cut), table)
        self._cuts[typed] = None
        return passing(table, typed)
