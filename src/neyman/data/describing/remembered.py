"""What a model remembers of its samples, as the defaults for others."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Literal

from neyman.data.column_subset import ColumnSubset
from neyman.data.describing.choices import Choices
from neyman.data.describing.recorded import DescribedRecord
from neyman.data.expressions import Typed, is_expression, lacking, names_in, with_derivable
from neyman.data.row_selection import FittedCut, Holdout
from neyman.data.sample import Sample, weighted
from neyman.data.schema import Schema
from neyman.errors import NeymanError, warn
from neyman.text import listing


@dataclass(frozen=True)
class Remembered:
    schema: Schema  # the features, less any event number
    weight_columns: tuple[str | None, ...]  # or expressions
    group: list[str] | Literal[False] | None  # False for rows declared independent; None if the order was judged
    counts: bool | None
    cut: FittedCut | None
    holdout: Holdout

    @classmethod
    def of(cls, schema: Schema, summary: DescribedRecord) -> Remembered:
        own = summary["description"]
        cut = FittedCut(Typed(own["cut"]), schema.definitions) if own["cut"] else None
        weights = tuple(side["weight_column"] and Typed(side["weight_column"]) for side in summary["samples"])
        return cls(schema, weights, own["group"], own["counts"], cut, Holdout(**own["holdout"]))

    def with_cut(self, cut: object) -> Remembered:
        """Another expression, or False for none. None keeps the fit's."""
        if not (cut is None or cut is False or isinstance(cut, str)):
            raise NeymanError(f"cut takes an expression as text, or False for none; not {cut!r:.80}.")
        return self if cut is None else replace(self, cut=FittedCut(cut, self.schema.definitions) if cut else None)

    @property
    def subset(self) -> ColumnSubset:
        texts = [*self.weight_columns, self.cut.text if self.cut else None]
        used = [name for text in texts if text for name in names_in(text)]
        return self.schema.subset.perhaps([*self.weight_columns, *(self.group or ()), *used]).comparing(texts)

    def weighted(self, sample: Sample, side: int) -> Sample:
        """With the weights of the fit's column or expression, if it was given no others."""
        name, table = self.weight_columns[side], sample.table
        if name is None or sample.weighted:
            return sample
        if table.named and not table.find(name):
            table = with_derivable(table, self.schema.definitions)
        computed = is_expression(name) and not name.isdecimal()  # digits would be taken for a position
        absent = [] if table.find(name) else lacking(table, name) if computed else [name]
        if not absent and (table.named or len(table.columns) == self.schema.unnamed_width):
            return weighted(replace(sample, table=table), name)
        if table.named:
            warn(f"{table.origin} lacks the column {listing(absent)} that weighted the fit, so its rows count equally.")
        return sample

    def passing(self, sample: Sample) -> Sample:
        """The rows that pass the fit's cut, unless a cut of their own has chosen them."""
        if self.cut is None or sample.table.cut is not None:
            return sample
        if not (passed := self.cut.passing(sample.table)).any() and len(sample):
            raise NeymanError(
                f"No row of {sample.table.origin} passes the cut {self.cut.text!r} that the model was fitted with. "
                "To use them all, give cut=False."
            )
        return sample.where(passed)

    def completed(self, choices: Choices, samples: Sequence[Sample]) -> Choices:
        known = self.group and any(all(map(side.table.find, self.group)) for side in samples)
        group = self.group if choices.group is None and (known or self.group is False) else choices.group
        counts = self.counts if choices.counts is None and any(side.weighted for side in samples) else choices.counts
        return replace(choices, group=group, counts=counts)
