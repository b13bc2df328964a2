"""Giving each row of some files an answer, a piece at a time."""

import re
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from functools import partial
from itertools import chain

import numpy as np

from neyman.cluster import has_cluster, spread
from neyman.data.column_subset import ColumnSubset
from neyman.data.expressions import with_derivable
from neyman.data.sample import Sample
from neyman.data.spellings import CODE
from neyman.data.table import Table
from neyman.errors import NeymanError, silenced, warn
from neyman.io.files import Files
from neyman.io.processes import Processes
from neyman.progress import progress

Columns = dict[str, np.ndarray]


@dataclass(frozen=True)
class RowResults:
    selected: np.ndarray  # by the cut and the holdout
    results: Columns  # for the selected rows
    kept: Columns  # input columns, for all rows

    def columns(self, padded: bool) -> Columns:
        """The selected rows; or if `padded`, one row for each input row, as a friend tree needs."""
        if clash := self.kept.keys() & self.results.keys():
            raise NeymanError(f"Cannot keep the column {min(clash)!r}: a result has the same name.")
        if not padded:
            return {name: column[self.selected] for name, column in self.kept.items()} | self.results
        filled = {name: np.full(len(self.selected), np.nan) for name in self.results}
        for name, values in self.results.items():
            filled[name][self.selected] = values
        return self.kept | filled


def results_by_row(
    files: Files | Processes, compute: Callable[[Sample], Columns], subset: ColumnSubset, keep: Sequence[str] = ()
) -> Iterator[RowResults]:
    """In the order of the input. On a cluster, each worker reads whole files and sends back their answers."""
    subset = subset.plus_listed(keep)
    if isinstance(files, Processes):
        sample = files.sample(subset)
        yield of_processes(sample, compute(sample), kept_columns(sample.table, keep))
        return
    pieces_of = partial(_pieces, compute, subset, keep)
    pieces = (
        chain.from_iterable(spread(lambda share: list(pieces_of(share)), files.shares(subset)))
        if has_cluster()
        else pieces_of(files)
    )
    warned = set()
    with progress("Scoring", None, "rows") as bar:
        for piece, messages in pieces:
            for message in messages:
                if (subject := message.partition(":")[0]) not in warned:  # else each piece would repeat it
                    warned.add(subject)
                    warn(message)
            yield piece
            bar.update(len(piece.selected))


def kept_columns(table: Table, keep: Sequence[str]) -> Columns:
    """Text stays text where the source says that it is, and so does a column with codes such as 007, +44 or 1E5."""
    columns = {table.resolve(name): table[name] for name in table.listed(keep)}
    written = {name: table.written[name] for name in columns if name in table.written}
    texts = {name for name in written if table.typed or columns[name].dtype == object}
    return columns | {
        k: own for k, own in written.items() if k in texts or any(map(re.compile(CODE).fullmatch, set(own)))
    }


def of_processes(sample: Sample, results: Columns, kept: Columns) -> RowResults:
    """All at once, since no yield is known before the last row of its process."""
    assert sample.processes
    own = {"process": np.array(sample.processes.names, object)[sample.processes.of_row], "yield": sample.yields}
    return RowResults(np.ones(len(sample), bool), own | results, kept)


def _pieces(
    compute: Callable[[Sample], Columns], subset: ColumnSubset, keep: Sequence[str], files: Files
) -> Iterator[tuple[RowResults, list[str]]]:
    derived = files.fitted_definitions if keep else {}
    for table, selected in files.pieces(subset):
        with silenced() as messages:
            results = compute(Sample.of(table.where(selected)))
        yield RowResults(selected, results, kept_columns(with_derivable(table, derived), keep)), messages
